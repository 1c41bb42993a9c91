"""What a search's supernet says of the table's architectures."""

from pathlib import Path
from typing import Any

import torch

from benchmarks.table import Corpus, machine, on_one_thread, settled
from benchmarks.table.texts import Figures, Probe, Texts
from oodnas.data.prepare import prepare
from oodnas.model.architecture import DEFAULTS, SIDES, Architecture, Candidates
from oodnas.model.space import SearchSpace
from oodnas.model.stack import Mixture
from oodnas.phases.blueprints import SearchBlueprint
from oodnas.pipeline.run import run
from oodnas.runs.folder import RunFolder
from oodnas.search.result import SearchResult
from oodnas.search.stages import plan_stages
from oodnas.settings import Settings
from oodnas.storage.checkpoints import Checkpoints

_WORD_SHIFT = ["method=word_shift", "search.steps=1200", "log_every=25"]
# The others change its supernet, and the text that its upper levels see.
_SUPERNETS = {
    "paths": [],
    "mixture": ["search.paths=null", "search.judge_by=loss", "hypergradient=first_order", "search.steps=400"],
}
_NO_WORDS, _NO_LEVEL_2 = "perturbation.invented_words=0.0", "method.shift=none"
_JUDGED_ON = {
    "clean": [_NO_WORDS, _NO_LEVEL_2],
    "paper": [_NO_WORDS, "method.distance=mmd", "method.raises_loss=false", "perturbation.max_size=null"],
    "worst_case": [_NO_WORDS, "perturbation.max_size=0.5"],
    "words": [_NO_LEVEL_2],
    "pseudo_ood": [_NO_WORDS, _NO_LEVEL_2, "method.judge_on=pseudo_ood"],
}
SEARCHES = {"word_shift": _WORD_SHIFT} | {
    f"{supernet}-{text}": [*_WORD_SHIFT, *kind, *judged]
    for supernet, kind in _SUPERNETS.items()
    for text, judged in _JUDGED_ON.items()
}
SEARCHES |= {f"{name}-long": [*SEARCHES[name], "search.steps=3600"] for name in ("word_shift", "paths-pseudo_ood")}
_PAIRS = {"paths": 100, "masking": 30}  # of each text. A pass through the whole mixture is costly


def choices_of(architecture: Architecture, decisions: list[str]) -> dict[str, str]:
    """Spell `architecture` as one candidate for each of a wide space's decisions."""
    choices = {key: getattr(architecture, key) for key in DEFAULTS}
    for side in SIDES:
        names = getattr(architecture, side)
        nodes = [decision for decision in decisions if decision.startswith(side)]
        choices |= {decision: names[index % len(names)] for index, decision in enumerate(nodes)}
    return choices


def probe_search(
    overrides: list[str], corpus: Corpus, name: str, architectures: dict[str, Architecture], out: Path
) -> dict[str, Any]:
    """Run the search, or resume it. Return its weights, and the signal that suits its kind of supernet on each text."""
    settings = settled(*overrides, *SEARCHES[name], "until=search", f"out='{out}'")
    with on_one_thread(settings) as device:
        folder = run(settings)
        signal = _signal(settings, folder, corpus, architectures, device)
    result = SearchResult.read(folder)
    about = {"name": name, "seed": settings.seed, "overrides": SEARCHES[name], "seconds": round(result.seconds)}
    return about | {"machine": machine(settings), **search_figures(result), **signal}


def _signal(
    settings: Settings, folder: RunFolder, corpus: Corpus, architectures: dict[str, Architecture], device: torch.device
) -> dict[str, Any]:
    space, data = SearchSpace.of_run(settings), prepare(settings.data, quiet=True)
    (stage,) = plan_stages(settings.search, settings.model, space)
    program = SearchBlueprint(settings, space.candidates, stage).build(data, device)
    program.load_state_dict(Checkpoints(folder.checkpoints, "search").latest()["learner"])
    with torch.no_grad():
        mixture = program.architecture.present_choice()
    signal = "paths" if settings.search.paths else "masking"
    probes = Texts(settings, data, corpus.choose_on, _PAIRS[signal]).probes(program.model, mixture)
    found = {
        text: _paths(probe, space.candidates, architectures)
        if signal == "paths"
        else _masking(probe, space.candidates, mixture)
        for text, probe in probes.items()
    }
    return {signal: found}


def search_figures(result: SearchResult) -> dict[str, Any]:
    weights = {
        key: {name: round(weight, 6) for name, weight in own.items()} for key, own in result.operation_weights.items()
    }
    shifts = {"perturbation": result.shift, "words": result.word_shift, **result.domains}
    return {
        "converged": result.convergence.converged,
        "from_uniform": round(result.convergence.distance_from_uniform, 3),
        "indirect_share": result.indirect_share and round(result.indirect_share, 4),
        "shifts": {
            name: {key: round(own[key], 3) for key in ("nll_gap", "mmd")} for name, own in shifts.items() if own
        },
        "weights": weights,
    }


def _paths(probe: Probe, candidates: Candidates, architectures: dict[str, Architecture]) -> dict[str, Figures]:
    """Measure each architecture with the supernet's weights."""
    choices = {name: choices_of(architecture, list(candidates)) for name, architecture in architectures.items()}
    return {
        name: probe({key: names.index(own[key]) for key, names in candidates.items()}) for name, own in choices.items()
    }


def _masking(probe: Probe, candidates: Candidates, mixture: Mixture) -> dict[str, dict[str, Figures]]:
    """Measure the mixture without each candidate in turn (Wang et al., 2021). The others share its weight."""

    def without(decision: str, index: int) -> Mixture:
        weights = mixture[decision].index_fill(0, torch.tensor(index, device=mixture[decision].device), 0)
        return {**mixture, decision: weights / weights.sum()}

    return {
        key: {name: probe(without(key, index)) for index, name in enumerate(names)} for key, names in candidates.items()
    }
