"""The one check that keeps validation and test sentences out of all extra text, such as back-translations."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from oodnas.corpora.cleaning import folded_hash
from oodnas.corpora.text import Pair
from oodnas.data.prepared import PreparedData
from oodnas.translation.text.sentences import SentenceSplitter

_POSSIBLE_END = regex.compile(r"[[\p{Terminal_Punctuation}…]--[,，、،]]+(?!$)", regex.VERSION1)
_MOST_PIECES = 6  # in one sentence, which abbreviations and colons may cut up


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
