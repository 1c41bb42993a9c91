"""Ground truth for searches: architectures of the wide space, trained alike and scored out of domain."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import torch

from oodnas.config.auto import settle
from oodnas.config.request import compose_settings
from oodnas.config.settings import Settings
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.model.cpu import cpu_name
from oodnas.model.devices import choose_device, running_on, tune_allocator
from oodnas.model.space import Budget, SearchSpace

Row = dict[str, Any]

RESULTS = Path(__file__).with_name("results")
# Nothing is left to auto, so that rows stay comparable when the recipe's rules change.
TRAINING = [
    "space.exclude=[following,into_encoder,into_both]",  # the recorded rows were drawn without the lexicon
    "decode.beam=4",
    *("scale=quick", "space.include=[rotary]", "space.budget=null", "model=tiny", "model.dropout=0.1"),
    *("data.vocab_size=4000", "data.pseudo_ood=true", "train.steps=1200", "train.lr=0.006", "train.weight_decay=0.1"),
]
SIZES = (0.8, 1.2)  # of a draw without its embeddings, as multiples of the plain Transformer's
HAND_MADE = {name: SHIPPED[name] for name in ("transformer", "convolutional")}
HAND_MADE["convolutional_lexical_pointer"] = replace(SHIPPED["convolutional"], output_head="lexical_pointer")
REPEATED, SEEDS = 4, (0, 1, 2)  # the first draws are trained with every seed, to show the noise


@dataclass(frozen=True)
class Corpus:
    target: str
    name: str
    tests: dict[str, str]  # choices may use the first, and no other
    draws: int

    @property
    def choose_on(self) -> str:
        return next(iter(self.tests))

    @property
    def out_of_domain(self) -> list[str]:
        """The tests of the final report."""
        return [name for name, file in self.tests.items() if file.endswith(".test")]

    def overrides(self, corpora: Path) -> list[str]:
        files = {f"data.{split}": f"{self.name}.{split}" for split in ("train", "valid", "test")}
        files |= {f"+data.tests.{name}": file for name, file in self.tests.items()}
        paths = (f"{key}='{corpora / f'en-{self.target}' / file}'" for key, file in files.items())
        cleaning = "data.clean.near_copies=false"  # as for the recorded rows, which must all have the same text
        return ["data=files", "data.src=en", f"data.tgt={self.target}", cleaning, *paths]


CORPORA = {
    "igbo": Corpus("ig", "mafand", {"gnome": "gnome.test", "flores": "flores.test"}, 40),
    "german": Corpus("de", "wmtnews", {"it_valid": "it.valid", "it": "it.test", "medical": "medical.test"}, 20),
}


def settled(*overrides: str) -> Settings:
    settings = compose_settings(overrides)
    return settle(settings, choose_device(settings.device), None)


@contextmanager
def on_one_thread(settings: Settings) -> Iterator[torch.device]:
    torch.set_num_threads(1)
    tune_allocator()
    with running_on(device := choose_device(settings.device)):
        yield device


def machine(settings: Settings) -> str:
    device = choose_device(settings.device)
    return f"{cpu_name() if device.type == 'cpu' else torch.cuda.get_device_name(device)}, {settings.compute.precision}"


def draws(settings: Settings, number: int) -> dict[str, Architecture]:
    """Return the first draws that are of about the Transformer's size. `method=random seed=N` gives `draw-N`."""
    sizes = settings.model, settings.data.vocab_size
    space, budget = SearchSpace.with_budget(settings.space, *sizes), Budget(SIZES[1], settings.space.budget_on, *sizes)
    every = ((f"draw-{seed}", next(space.draws(seed))) for seed in count())
    return dict(islice(((name, draw) for name, draw in every if SIZES[0] <= budget.cost(draw) <= SIZES[1]), number))


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.is_file() else []


def add_row(path: Path, row: Row) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(row) + "\n")
