"""Hashes of the text that a model is trained or selected on, and each test's overlap with that text."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from oodnas.config.settings import Settings
from oodnas.corpora.cleaning import Hashes, hashes_of, is_among
from oodnas.corpora.text import Pair
from oodnas.data.prepared import PreparedData
from oodnas.pipeline.back_translation import usable_lines
from oodnas.pipeline.held_out import Sentences, possible_sentences
from oodnas.storage.files import replacing
from oodnas.storage.run_folder import RunFolder
from oodnas.translation.loading import named_model

_UNKNOWN = np.zeros(1, np.uint64)  # a hash that stands for text of which there is no record
_OF_A_SENTENCE = np.uint64(0x5555_5555_5555_5555)  # sets the hashes of extra text apart from those of whole lines


@dataclass(frozen=True)
class Seen:
    """The hashes are stored with the run, not the model: they would let anyone test if a sentence was trained on."""

    parts: list[Hashes]  # each is sorted
    sentences: Sentences

    @classmethod
    def of_run(cls, settings: Settings, data: PreparedData, for_the_teacher: list[list[str]]) -> "Seen":
        """Collect the hashes. `data` must hold only the tests that the run began with."""
        chosen_on = [*data.valid, *(data.ood_valid if settings.learns_from_ood_valid else ())]
        parts = [data.sources, np.unique(hashes_of(source for source, _ in chosen_on))]
        extra = chain(*for_the_teacher, usable_lines(settings, data)[0] if settings.back_translation.text else ())
        parts.append(np.unique(_of_sentences(chain.from_iterable(map(possible_sentences, extra)))))
        if settings.init_from:
            model = named_model(settings.init_from, "init_from").resolve()
            run = RunFolder(model.parent)
            parts.append(np.load(run.seen) if run.model == model and run.seen.is_file() else _UNKNOWN)
        return cls(parts, Sentences(data))

    def count(self, pairs: list[Pair]) -> int | None:
        """Return how many of `pairs` have a source or a reference that was seen, or None if that cannot be told."""
        own = [self._hashes(pair) for pair in pairs]
        hashes, owners = np.concatenate(own), np.arange(len(pairs)).repeat(list(map(len, own)))
        count = len(set(owners[np.any([is_among(hashes, part) for part in self.parts], axis=0)]))
        return None if not count and any(is_among(_UNKNOWN, part).any() for part in self.parts) else count

    def _hashes(self, pair: Pair) -> Hashes:
        """Extra text is compared by sentence. Earlier runs stored its lines, with the bits inverted for a target."""
        return np.concatenate([hashes_of(pair[:1]), ~hashes_of(pair[1:]), _of_sentences(self.sentences.hashes(pair))])

    def counted_in(self, data: PreparedData) -> PreparedData:
        """Return `data` with each test's overlap in its summary."""
        overlap = dict(data.summary["overlap"])
        for name, pairs in data.tests.items():
            if (count := self.count(pairs)) != 0 or name in overlap:
                found = max(overlap.get(name, {}).get("found", 0), count or 0)
                overlap[name] = {"found": found, "left": count}
        return replace(data, summary=data.summary | {"overlap": overlap})

    def save(self, folder: RunFolder) -> None:
        with replacing(folder.seen) as draft, draft.open("wb") as file:
            np.save(file, np.unique(np.concatenate(self.parts)))


def _of_sentences(hashes: Iterable[int]) -> Hashes:
    return np.fromiter(hashes, np.uint64) ^ _OF_A_SENTENCE
