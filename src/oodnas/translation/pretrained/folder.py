"""Reading a transformers folder's model and tokeniser. None of its code is run, and no pickle is loaded unsafely."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil
import torch

from oodnas.config import MAX_BEAM
from oodnas.corpora.languages import same_language
from oodnas.corpora.text import tidy
from oodnas.errors import DamagedError, OodnasError, SettingsError, StorageError
from oodnas.model.fast import speed_up_linear_layers
from oodnas.storage.files import read_versioned_json
from oodnas.translation.model_config import TUNED_FILE, TextConfig, transformers_type
from oodnas.translation.pretrained.languages import Direction, LanguageTokens

FORMAT = 1  # of TUNED_FILE

_CLASSES = {"marian": "MarianMTModel", "m2m_100": "M2M100ForConditionalGeneration", "t5": "T5ForConditionalGeneration"}
_MAX_TOKENS = 256
_SPARE_POSITIONS = 12  # for the tokens that name the languages
_BYTES_TO_TRANSLATE = 4 * 1.25  # for each parameter: fp32, and room for activations
_BYTES_TO_TRAIN = 4 * 7  # the weights, gradients and Adam's two moments, and a copy of all but the gradients to save
_BYTES_TO_TRAIN_ON_A_GPU = 4 * 5


@dataclass(frozen=True)
class PretrainedTokenizer:
    """A transformers tokeniser, behind the interface of ours."""

    original: Any
    direction: Direction

    def pieces(self) -> list[str]:
        vocabulary = self.original.get_vocab()
        return sorted(vocabulary, key=vocabulary.__getitem__)

    def encode(self, sentences: Iterable[str], side: int = 0) -> list[list[int]]:
        """Return each sentence's ids, with the end token and without the languages. `side` 1 is target text."""
        if not (texts := list(map(tidy, sentences))):
            return []
        plain = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}  # a user's </s> is text
        encoded = self.original(**{"text_target" if side else "text": texts}, **plain)["input_ids"]
        return [[*ids, self.original.eos_token_id] for ids in encoded]

    def decode(self, ids: Sequence[int]) -> str:
        return tidy(self.original.decode(list(ids), skip_special_tokens=True))

    def with_languages(self, ids: Sequence[int], side: int = 0) -> list[int]:
        """Return the result of `encode` as the model reads or writes it."""
        own = self.direction
        return [*own.before_target, *ids] if side else [*own.before_source, *ids, *own.after_source]


class PretrainedFolder:
    def __init__(self, path: Path, name: str, adds_languages: bool = False) -> None:
        """`name` stands for the model in messages and cards. For fine-tuning, it `adds_languages` that it lacks."""
        self.path, self.name, self.adds_languages = path, name, adds_languages
        self.languages: LanguageTokens | None = None  # set by `open_text`
        if (kind := transformers_type(path)) not in _CLASSES:
            raise StorageError(f"{name} is a '{str(kind)[:30]}' model. Give a Marian, M2M-100, NLLB or T5 model.")
        if not find_spec("transformers"):
            raise SettingsError(f"{name} needs transformers. In oodnas's folder, run: pip install '.[pretrained]'")
        import transformers

        self._class: Any = getattr(transformers, _CLASSES[kind])

    def config(self, **changes: Any) -> Any:
        """The attention is named here, since a stored name could make transformers fetch a kernel and run it."""
        with self._reading():
            config = self._class.config_class.from_pretrained(self.path, attn_implementation="sdpa")
        if getattr(config, "quantization_config", None):
            raise StorageError(f"{self.name} is quantised. Give the model that it was made from.")
        config.update(changes)
        return config

    @cached_property
    def parameters(self) -> int:
        with self._reading(), torch.device("meta"):
            return int(self._class(self.config()).num_parameters())

    @cached_property
    def positions(self) -> float:
        """The longest sequence that the model can read or write."""
        return getattr(self.config(), "max_position_embeddings", math.inf)

    def check_memory(self, device: torch.device, trains: bool = False) -> None:
        """Refuse a model that cannot fit. This needs only its config, so it comes before any download of weights."""
        needs = {"this machine": (psutil.virtual_memory().total, _BYTES_TO_TRAIN if trains else _BYTES_TO_TRANSLATE)}
        if device.type == "cuda":
            total = torch.cuda.get_device_properties(device).total_memory
            needs["the GPU"] = total, _BYTES_TO_TRAIN_ON_A_GPU if trains else _BYTES_TO_TRANSLATE
            needs["this machine"] = needs["this machine"][0], 4 * 3 if trains else 4
        for place, (total, each) in needs.items():
            if (needed := self.parameters * each) > total:
                raise SettingsError(
                    f"{self.name} has {self.parameters:,} parameters. {'Fine-tuning' if trains else 'Running'} it "
                    f"needs about {needed / 1e9:,.1f} GB of memory, and {place} has {total / 1e9:,.1f} GB. Choose a "
                    f"smaller model{', or use this one as distillation.teacher' * trains}."
                )

    def open_text(self, src: str | None, tgt: str | None) -> tuple[PretrainedTokenizer, TextConfig]:
        """Without languages, a tuned model takes those that it was tuned for. Decoding is the model's own."""
        from transformers import AutoTokenizer, GenerationConfig

        ours = read_versioned_json(self.path / TUNED_FILE, FORMAT) if (self.path / TUNED_FILE).is_file() else {}
        config = self.config()
        with self._reading():
            tokenizer = AutoTokenizer.from_pretrained(self.path, config=config, trust_remote_code=False)
            file = "generation_config.json" if (self.path / "generation_config.json").is_file() else "config.json"
            generation = GenerationConfig.from_pretrained(self.path, file)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:  # transformers makes an empty one without its files
            raise DamagedError(f"{self.name} lacks its tokeniser's files. Save the tokeniser beside the model.")
        src, tgt = src or ours.get("src"), tgt or ours.get("tgt")
        is_tuned_for_them = all(
            code and same_language(code, ours.get(side, "")) for side, code in (("src", src), ("tgt", tgt))
        )
        self.languages = LanguageTokens(self.name, config, tokenizer, self.adds_languages or is_tuned_for_them)
        direction = self.languages.direction(src, tgt)
        penalty = 1.0 if generation.length_penalty is None else generation.length_penalty
        decode = {"beam": min(generation.num_beams or 1, MAX_BEAM), "length_penalty": penalty, "repeat_penalty": 0.0}
        text = {
            "src": re.sub(r"[^\w@-]", "_", direction.src),
            "tgt": re.sub(r"[^\w@-]", "_", direction.tgt),
            "max_tokens": min(_MAX_TOKENS, self.positions - _SPARE_POSITIONS),
            "decode": ours.get("decode", decode),
        }
        return PretrainedTokenizer(tokenizer, direction), TextConfig.parse(text)

    def open_model(self, **changes: Any) -> Any:
        """Return the network, in fp32 on the CPU. `changes` are made to its config.

        Each token that `open_text` added starts as the mean of the other languages' tokens.
        """
        safely = {"weights_only": True, "use_kernels": False, "trust_remote_code": False, "local_files_only": True}
        with self._reading():
            model, notes = self._class.from_pretrained(
                self.path, config=self.config(**changes), dtype=torch.float32, output_loading_info=True, **safely
            )
        if missing := sorted(notes["missing_keys"]):  # transformers would fill them with random numbers
            raise DamagedError(f"{self.name} lacks weights, such as {missing[0]}. Restore it from a copy.")
        for new, others in self.languages.added.items() if self.languages else ():
            if new >= model.config.vocab_size:
                with self._reading():
                    model.resize_token_embeddings(new + 1, mean_resizing=False)
            for table in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
                if len(table) == model.config.vocab_size:  # a Marian model may have another vocabulary for its target
                    table.detach()[new] = table.detach()[others].mean(0)
        speed_up_linear_layers(model)
        return model.eval()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with quietly(), torch.random.fork_rng(devices=[]):
                yield
        except (OodnasError, MemoryError):
            raise
        except Exception as error:  # transformers passes on those of its many parsers
            cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
            raise DamagedError(f"{self.name} cannot be read: {cause}. Restore it, or download it again.") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the bars and advice of transformers for a while."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
