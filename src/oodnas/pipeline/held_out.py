"""Keeping validation and test sentences out of all extra text, and counting those that a model has seen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import regex

from oodnas.config.settings import Settings
from oodnas.corpora.cleaning import Hashes, folded_hash, hashes_of, is_among
from oodnas.corpora.text import Pair
from oodnas.data.prepared import PreparedData
from oodnas.storage.files import replacing
from oodnas.storage.run_folder import RunFolder
from oodnas.translation.loading import named_model
from oodnas.translation.text.sentences import SentenceSplitter

_POSSIBLE_END = regex.compile(r"[[\p{Terminal_Punctuation}…]--[,，、،]]+(?!$)", regex.VERSION1)
_MOST_PIECES = 6  # in one sentence, which abbreviations and colons may cut up
_UNKNOWN = np.zeros(1, np.uint64)  # a hash that stands for text of which there is no record
_OF_A_SENTENCE = np.uint64(0x5555_5555_5555_5555)  # sets the hashes of extra text apart from those of whole lines


class Sentences:
    """Cuts the lines of a run's two languages into sentences."""

    def __init__(self, data: PreparedData) -> None:
        self._splitters = [SentenceSplitter(own, data.tokenizer) for own in (data.settings.src, data.settings.tgt)]

    def of_line(self, line: str, side: int) -> Iterator[str]:
        ends = self._splitters[side].sentence_ends(line)
        return filter(None, (line[start:end].strip() for start, end in pairwise([0, *ends])))

    def hashes(self, pair: Pair) -> set[int]:
        """Return the hashes of both sides, and of each of their sentences that has a letter."""
        sentences = (one for side in (0, 1) for one in self.of_line(pair[side], side) if any(map(str.isalpha, one)))
        return set(map(folded_hash, (*pair, *sentences)))


def possible_sentences(line: str) -> set[int]:
    """Return the hashes of the line, and of every stretch between marks that may end a sentence.

    No splitter is asked, since it may cut a sentence differently in other company or in lower case.
    """
    hashes = {folded_hash(line)}
    if inner := [found.end() for found in _POSSIBLE_END.finditer(line)]:
        cuts = [0, *inner, len(line)]
        for index, start in enumerate(cuts):
            hashes.update(folded_hash(line[start:end]) for end in cuts[index + 1 : index + 1 + _MOST_PIECES])
    return hashes


class HeldOut:
    """The sentences of both sides of every validation and test set. Case, punctuation and spacing are ignored."""

    def __init__(self, main: PreparedData, other: PreparedData | None = None) -> None:
        """`other` is the same corpus without its pseudo out-of-domain split."""
        sets = (main.valid, main.ood_valid, main.pseudo_ood, *main.tests.values(), other.pseudo_ood if other else [])
        self.sentences = Sentences(main)
        self._hashes = {one for pairs in sets for pair in pairs for one in self.sentences.hashes(pair)}

    def is_in(self, line: str) -> bool:
        """Return whether `line` is a held-out sentence, or holds one."""
        return not self._hashes.isdisjoint(possible_sentences(line))


@dataclass(frozen=True)
class Seen:
    """The hashes are stored with the run, not the model: they would let anyone test if a sentence was trained on."""

    parts: list[Hashes]  # each is sorted
    sentences: Sentences

    @classmethod
    def of_run(cls, settings: Settings, data: PreparedData, extra: Iterable[str]) -> "Seen":
        """Collect the hashes. `data` must hold only the tests that the run began with. `extra` is untranslated text."""
        chosen_on = [*data.valid, *(data.ood_valid if settings.learns_from_ood_valid else ())]
        parts = [data.sources, np.unique(hashes_of(source for source, _ in chosen_on))]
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
