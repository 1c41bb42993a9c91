"""One of our models in torch, and its folder, which holds everything that is needed to translate."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice, repeat
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from sacrebleu.metrics.chrf import CHRF
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from oodnas.corpora.text import Pair
from oodnas.data.lexicon.table import Lexicon, lexicon_path, read_lexicon, write_lexicon
from oodnas.data.token_store import Indices, TokenPairs
from oodnas.data.tokenizer import FILE_NAME, Tokenizer
from oodnas.errors import DamagedError, SettingsError, StorageError
from oodnas.model.architecture import DEFAULTS, SIDES, Architecture
from oodnas.model.devices import choose_device, running_on
from oodnas.model.precision import full_precision
from oodnas.model.seq2seq import Seq2Seq
from oodnas.progress import log
from oodnas.storage.files import read_versioned_json, replacing, write_bytes, write_json
from oodnas.translation.beam import Beam, Floats
from oodnas.translation.corrections import read_corrections, write_corrections
from oodnas.translation.likelihood import mean_nll
from oodnas.translation.model_card import Evidence, model_card, write_card
from oodnas.translation.model_config import (
    CONFIG_FILE,
    FORMAT,
    REQUIRED_KEYS,
    TranslatorConfig,
    find_model,
    read_config,
)
from oodnas.translation.translator import BeamTranslator, encode_in_parts

_WEIGHTS = "model.safetensors"
_CHECKSUMS = "oodnas_crc32"  # their key in that file's metadata
_SHORTEST_ROW = 8  # a row at least this long is all zeros only if the file is damaged
_LONGEST_PAIR = 2048  # characters; bits per character leaves out longer pairs, the same ones for every model
_BATCH_TOKENS = 1024
_FITTING_PAIRS = 400
_MOST_LENGTH = 1.03  # times the references' length. chrF++ alone would choose translations that are too long
_PUT_BACK = (0, *(round(10 ** (half / 2)) for half in range(10)), 10**9)  # times that a word was seen


@dataclass(frozen=True)
class Translator(BeamTranslator):
    model: Seq2Seq
    tokenizer: Tokenizer
    architecture: Architecture
    config: TranslatorConfig
    lexicon: Lexicon | None = None
    corrections: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str = "auto") -> Translator:
        """Open a model folder, or the run folder that holds it. Nothing that the files name is ever imported."""
        target, path = choose_device(device), find_model(Path(folder).expanduser())
        content, config = read_config(path)
        if "onnx" in content:
            raise StorageError(f"{path} is an ONNX export, which only translates. Give the model that it came from.")
        architecture = Architecture.from_json(content, path / CONFIG_FILE)
        try:
            architecture.check(config.model.layers, path / CONFIG_FILE)
        except SettingsError as error:
            raise StorageError(str(error)) from error
        tokenizer = Tokenizer.load(path, (config.src, config.tgt) if config.moses else None)
        weights = _read_weights(path / _WEIGHTS, _companions(tokenizer, architecture, config))
        mismatch = f"{path / _WEIGHTS} does not fit the {CONFIG_FILE} and {FILE_NAME} beside it. Restore all three."
        has_ffn = "ffn" in architecture.encoder + architecture.decoder
        if config.model.fewest_parameters(has_ffn) > sum(map(Tensor.numel, weights.values())):
            raise DamagedError(mismatch)  # before a huge model is allocated
        with torch.random.fork_rng(devices=[]):
            model = Seq2Seq(architecture.candidates(), config.model, len(tokenizer))
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise DamagedError(mismatch) from error
        words = read_lexicon(path, model.uses_lexicon), read_corrections(path, (config.src, config.tgt))
        return cls(model.to(target).eval(), tokenizer, architecture, config, *words)

    def save(self, folder: Path, evidence: Evidence | None = None) -> None:
        """Any other files in the folder are kept. So is a lexicon, since the user may have edited it."""
        path = folder / CONFIG_FILE
        if path.exists() and not read_versioned_json(path, FORMAT).keys() >= {*REQUIRED_KEYS, *SIDES}:
            raise StorageError(f"{path} is not one of our models, and saving would replace it. Move it.")
        weights = self.model.state_dict()
        sums = {"weights": _checksum(weights), **_companions(self.tokenizer, self.architecture, self.config)}
        with nullcontext(folder) if folder.is_dir() else replacing(folder) as target:
            write_bytes(target / _WEIGHTS, save(weights, metadata={_CHECKSUMS: json.dumps(sums)}))
            write_bytes(target / FILE_NAME, self.tokenizer.model)
            if self.lexicon and not lexicon_path(target).exists():
                write_lexicon(target, self.lexicon)
            write_corrections(target, self.languages, self.corrections)
            self.save_decoding(target)
        write_card(folder, self.card(evidence))

    def save_decoding(self, folder: Path) -> None:
        """Write `config.json`, keeping any keys that a user has added."""
        earlier = read_versioned_json(path, FORMAT) if (path := folder / CONFIG_FILE).is_file() else {}
        notes = {key: value for key, value in earlier.items() if key not in (*DEFAULTS, "onnx")}
        write_json(path, notes | self.architecture.to_json() | self.config.to_json())

    def count_parameters(self) -> int:
        return self.model.count_parameters()

    def card(self, evidence: Evidence | None = None) -> str:
        sizes = f"{self.config.model.layers} layers on each side, of width {self.config.model.width}"
        design = f"{self.architecture}. It has {sizes}, and {self.count_parameters():,} parameters."
        return model_card(design, self.config, evidence or Evidence())

    def bits_per_character(self, pairs: Sequence[Pair]) -> float | None:
        if not (pairs := [pair for pair in pairs if max(map(len, pair)) <= _LONGEST_PAIR]):
            return None
        tokens = TokenPairs.encode(pairs, self.tokenizer, max_tokens=2**31)
        tokens = tokens.offered_by(self.offerer) if self.uses_offers else tokens
        with full_precision():
            nats = mean_nll(self.model, tokens, _BATCH_TOKENS) * len(tokens.target.tokens)
        return nats / math.log(2) / sum(len(reference) for _, reference in pairs)

    def with_fitted_length(self, valid: Sequence[Pair]) -> Translator:
        """Return the translator with the `put_back` that scores best without making its translations too long."""
        pairs, decode = valid[:: len(valid) // _FITTING_PAIRS + 1], self.config.decode
        lines = [encode_in_parts(source, self.tokenizer, self.config.max_tokens) for source, _ in pairs]
        sources = [ids for line in lines for ids in line]
        beam = Beam(decode.beam, decode.length_penalty, decode.repeat_penalty)
        drafts = [best[0].tokens for best in self._search(sources, None, beam, {"progress": "Fitting the length"})]
        references = [reference for _, reference in pairs]
        chrf, length, best = CHRF(word_order=2, references=[references]), sum(map(len, references)), (-1.0, 0, 0.0)
        for level in _PUT_BACK:
            parts = map(self.tokenizer.decode, map(self._completed, sources, drafts, repeat(level)))
            texts = [" ".join(islice(parts, len(line))) for line in lines]
            if (ratio := sum(map(len, texts)) / length) > _MOST_LENGTH and level:
                break
            best = max(best, (chrf.corpus_score(texts, None).score, level, ratio))
        level, percent = best[1], 100 * best[2]
        which = "All words" if level == _PUT_BACK[-1] else f"Words seen up to {level:,} times"
        log.info("%s are put back if left out. On validation text, that gives %.0f%% of the length.", which, percent)
        return replace(self, config=self.config.model_copy(update={"put_back": level}))

    @contextmanager
    def running(self) -> Iterator[None]:
        with running_on(self.model.eval().device), torch.inference_mode():
            yield

    @property
    def uses_offers(self) -> bool:
        return self.model.uses_lexicon

    def start(self, source: Indices, offers: Indices | None) -> TorchDecoder:
        given = (torch.from_numpy(array).to(self.model.device) for array in (source, offers) if array is not None)
        return TorchDecoder(self.model, *given)


class TorchDecoder:
    """The model's cached decoder state, as a `Decoder`. Only each step's best few scores leave the device."""

    def __init__(self, model: Seq2Seq, source: Tensor, offers: Tensor | None = None) -> None:
        self.model = model
        self.state = model.start(source, offers)

    def step(self, previous: Indices) -> Tensor:
        log_probs, self.state = self.model.step(self.from_numpy(previous), self.state)
        return log_probs

    def select(self, hypotheses: Indices, sentences: Indices | None) -> None:
        kept = None if sentences is None else self.from_numpy(sentences)
        self.state = self.state.select(self.from_numpy(hypotheses), kept)

    def top(self, log_probs: Tensor, count: int) -> tuple[Floats, Indices]:
        values, places = log_probs.topk(count)
        return values.cpu().numpy(), places.cpu().numpy()

    def from_numpy(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.model.device)

    def to_numpy(self, values: Tensor) -> Floats:
        return values.cpu().numpy()


def _read_weights(path: Path, companions: dict[str, int]) -> dict[str, Tensor]:
    """Read and verify the weights. An early file without checksums is refused only if it is plainly damaged."""
    try:
        with safe_open(path, framework="pt") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  # it is no dict
            stored = json.loads((file.metadata() or {}).get(_CHECKSUMS, "null"))
        is_whole = stored["weights"] == _checksum(weights) if stored else all(map(_is_undamaged, weights.values()))
        others = [name for name, checksum in companions.items() if stored and stored[name] != checksum]
    except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
        raise DamagedError(f"{path} is missing or damaged. Restore it from a copy.") from error
    if not is_whole:
        raise DamagedError(f"{path} is damaged: these are not the weights that were saved. Restore it from a copy.")
    if others:
        raise DamagedError(
            f"{path.with_name(others[0])} is damaged: it does not fit the weights. Restore it from a copy."
        )
    return weights


def _companions(tokenizer: Tokenizer, architecture: Architecture, config: TranslatorConfig) -> dict[str, int]:
    """Return checksums of what the weights depend on. Their shapes do not show heads or norm placement."""
    design = f"{architecture.fingerprint()} {config.model.heads} {config.model.norm}"
    return {FILE_NAME: zlib.crc32(tokenizer.model), CONFIG_FILE: zlib.crc32(design.encode())}


def _checksum(weights: dict[str, Tensor]) -> int:
    total = 0
    for name in sorted(weights):
        total = zlib.crc32(weights[name].detach().cpu().reshape(-1).view(torch.uint8).numpy().data, total)
    return total


def _is_undamaged(tensor: Tensor) -> bool:
    has_rows = tensor.dim() == 2 and tensor.size(1) >= _SHORTEST_ROW
    return bool(tensor.isfinite().all()) and not (has_rows and bool(tensor.eq(0).all(1).any()))
