"""Translating with a pretrained model's own `generate`, and saving the model as a transformers folder."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from oodnas.config.settings import DecodeSettings
from oodnas.errors import SettingsError
from oodnas.model.devices import running_on
from oodnas.storage.files import replacing, write_json
from oodnas.translation.beam import Beam, Hypothesis
from oodnas.translation.corrections import write_corrections
from oodnas.translation.model_card import Evidence, model_card, read_licence, write_card
from oodnas.translation.model_config import TUNED_FILE, TextConfig
from oodnas.translation.pretrained.folder import FORMAT, PretrainedFolder, PretrainedTokenizer, quietly
from oodnas.translation.text.slots import MaskedSentence
from oodnas.translation.text.vocabularies import SpelledVocabulary, Vocabulary
from oodnas.translation.translator import BaseTranslator, Found, Options

_MOST_HYPOTHESES, _MOST_TOKENS = 64, 3200  # at once. Each one's tokens hold every layer's keys and values
_CACHED_ROWS = 8  # of scores, so that their exponentials stay in the cache


@dataclass(frozen=True)
class PretrainedTranslator(BaseTranslator):
    model: Any
    tokenizer: PretrainedTokenizer
    config: TextConfig
    origin: PretrainedFolder  # where it was loaded from, or what it was tuned from
    corrections: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return SpelledVocabulary(self.tokenizer)

    def count_parameters(self) -> int:
        return int(self.model.num_parameters())

    def decode_settings(self, options: Options) -> DecodeSettings:
        if (decode := super().decode_settings(options)).repeat_penalty:
            raise SettingsError(
                f"{self.origin.name} decodes with transformers, which lacks our repeat penalty. Drop it."
            )
        return decode

    @contextmanager
    def running(self) -> Iterator[None]:
        with running_on(self.model.device), torch.inference_mode(), quietly():
            yield

    def search_batch(self, sources: list[Sequence[int]], masked: list[MaskedSentence] | None, beam: Beam) -> Found:
        framed = list(map(self.tokenizer.with_languages, sources))
        size = max(min(_MOST_HYPOTHESES, _MOST_TOKENS // max(map(len, framed))) // beam.size, 1)
        return [one for at in range(0, len(framed), size) for one in self._generate(framed[at : at + size], beam)]

    def _generate(self, sources: list[list[int]], beam: Beam) -> Found:
        original, forced = self.tokenizer.original, self.tokenizer.direction.before_target
        batch = original.pad({"input_ids": sources}, padding_side="right", return_tensors="pt").to(self.model.device)
        limits = [int(min(2 * len(source) + 10, self.origin.positions - 1)) for source in sources]
        scorer = _Scorer(limits, beam.size, original.eos_token_id)
        found = self.model.generate(
            **batch,
            do_sample=False,
            num_beams=beam.size,
            num_return_sequences=beam.n_best,
            max_new_tokens=max(limits) + 1,
            logits_processor=[scorer],
            return_dict_in_generate=False,
            **({"length_penalty": beam.length_penalty} if beam.size > 1 else {}),
            **({"forced_bos_token_id": forced[0]} if forced else {}),
        )

        def hypothesis(sentence: int, written: list[int]) -> Hypothesis:
            length = [*written, scorer.end].index(scorer.end, 1)  # the start token may be the end token too
            total = scorer.endings.get((sentence, *written[:length]), -torch.inf)
            return Hypothesis(total / length**beam.length_penalty, written[1 + len(forced) : length], total / length)

        ranked = found.view(len(sources), beam.n_best, -1).tolist()
        return [[hypothesis(sentence, written) for written in best] for sentence, best in enumerate(ranked)]

    def save(self, folder: Path, evidence: Evidence | None = None) -> None:
        """Any other files in the folder are kept."""
        if forced := self.tokenizer.direction.before_target:
            self.model.generation_config.forced_bos_token_id = forced[0]
        with TemporaryDirectory(dir=folder.parent, prefix=".saving-") as name, quietly():
            (draft := Path(name, "model")).mkdir()
            self.model.save_pretrained(draft)
            self.tokenizer.original.save_pretrained(draft)
            self.save_decoding(draft)
            write_corrections(draft, self.languages, self.corrections)
            for licence in filter(Path.is_file, self.origin.path.glob("LICENSE*")):
                shutil.copyfile(licence, draft / licence.name)
            for path in list(draft.iterdir()) if folder.is_dir() else [draft]:
                with replacing(folder / path.relative_to(draft)) as target:
                    path.replace(target)
        write_card(folder, self.card(evidence))

    def save_decoding(self, folder: Path) -> None:
        stored = self.config.model_dump(exclude={"max_tokens": True, "decode": {"real_text"}})
        write_json(folder / TUNED_FILE, {"format": FORMAT, **stored})

    def card(self, evidence: Evidence | None = None) -> str:
        design = f"It is {self.origin.name}, fine-tuned, with {self.count_parameters():,} parameters."
        if prefix := self.tokenizer.direction.before_source if self.model.config.model_type != "m2m_100" else ():
            text = self.tokenizer.original.convert_tokens_to_string(
                self.tokenizer.original.convert_ids_to_tokens(prefix)
            )
            design += f' To use it in transformers, begin each source with "{text.strip()} ".'
        elif list(self.tokenizer.direction.before_source) != getattr(self.tokenizer.original, "prefix_tokens", []):
            (first,) = self.tokenizer.original.convert_ids_to_tokens(self.tokenizer.direction.before_source)
            design += f" To use it in transformers, make {first} the first token of each source."
        about = {
            "library_name": "transformers",
            "base_model": self.origin.name,
            "license": read_licence(self.origin.path),
        }
        return model_card(design, self.config, evidence or Evidence(), about)


class _Scorer:
    """A logits processor that ends each sentence at its own limit, so that no translation depends on its batch.

    It also notes the log-probability of ending after each prefix. `generate` gives scores only by keeping all logits.
    """

    def __init__(self, limits: list[int], beam: int, end: int) -> None:
        self.limits, self.beam, self.end = limits, beam, end
        self.endings: dict[tuple[int, ...], float] = {}  # by the sentence's index, followed by the prefix
        self._rows: dict[tuple[int, ...], int] = {}  # of the previous step's prefixes
        self._scores = torch.zeros(0)  # of their extensions, [rows, vocabulary]
        self._offsets = torch.zeros(0)  # what turns each row of scores into log-probabilities of the whole prefix

    def __call__(self, tokens: Tensor, scores: Tensor) -> Tensor:
        keys = [(row // self.beam, *prefix) for row, prefix in enumerate(tokens.tolist())]
        if at_limit := [row for row, key in enumerate(keys) if tokens.size(1) >= self.limits[key[0]]]:
            scores[at_limit] = -torch.inf
            scores[at_limit, self.end] = 0
        offsets = scores.new_zeros(len(keys))  # a beam is given log-probabilities already
        if self.beam == 1:
            offsets -= torch.cat([rows.logsumexp(-1) for rows in scores.split(_CACHED_ROWS)])
        if self._rows:
            parents = [self._rows[key[:-1]] for key in keys]
            offsets += self._offsets[parents] + self._scores[parents, tokens[:, -1]]
        self._scores, self._offsets, self._rows = scores, offsets, {key: row for row, key in enumerate(keys)}
        self.endings.update(zip(keys, (offsets + scores[:, self.end]).tolist(), strict=True))
        return scores
