"""Cutting a line into the sentences that are translated alone, and keeping each one's final punctuation."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

import regex
import sentencex

from oodnas.corpora.languages import standard_code
from oodnas.corpora.text import UNSPACED
from oodnas.data.tokenizer import Subwords

_LAYOUT = re.compile(r"[\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]\s*")  # a tab or a line break ends a sentence
# Outside ASCII, a sentence ends at what Unicode's sentence-break property calls a terminal. Unicode lacks the Tibetan
# shad and the Ethiopic stop that is typed as two word spaces, and it includes the Burmese comma.
_STOP = r"(?:(?![!?၊])\p{Sentence_Break=STerm}|་?[།-༒]|፡፡)"
_KHMER_ETC = "។ល។"
_OTHER_END = regex.compile(rf"{_KHMER_ETC}(*SKIP)(*FAIL)|(?:{_STOP}[.!?\p{{Pe}}\p{{Pf}}]*+\s*+)++(?![,，、])")
_NO_END = regex.compile(r"(?!\p{Common})\p{Po}")  # sentencex takes some of these for ends, such as the Burmese ၏
_SENTENCE_END = regex.compile(rf"(?<=[.!?…])\s+|{_OTHER_END.pattern}")
_WEAKER_BREAKS = (re.compile(r"[,;:]\s+"), re.compile(r"\s+"))
_FULL_STOP = regex.compile(r"(?<![\w.])(\w[\w.]{0,15}?)\.\s++(?=(\w\.|\w+))")  # with the words on both sides
_ELLIPSIS = regex.compile(r"(?:…|\.\.\.)\s++(?=(\w+))")
_ORDINALS_WITH_A_STOP = regex.compile("bs|cs|da|de|et|fi|fo|hr|hu|is|lv|nb|nn|no|pl|sk|sl|sr|tr")  # languages
_ORDINAL = regex.compile(r"[1-9]\d{0,2}|[IVX]{1,5}")
_LONGEST_ABBREVIATION = 6
# Words without a vowel are abbreviations. So are these, before a quantity.
_ABBREVIATION = regex.compile(
    r"(?i)[b-df-hj-np-tv-xz]+|[бвгджзйклмнпрстфхцчшщ]+|appro?x?|ca|max|min|est|avg|(?:in|ex)[ck]l"
)
_NUMBER_AND_WORD = regex.compile(r"(?:[\d%/ –-]|(?:[.:]|, ?)(?=\d))++(\p{L}++)")

ENDING = regex.compile(rf"(?: *(?:[\p{{Sentence_Terminal}}…:;,：；，،؛]|{_STOP}))+")
_FINAL_ENDING = regex.compile(rf"(?r){ENDING.pattern}(?=[\"“”«»)\]]*$)")
_IN_ASCII = str.maketrans("。؟፧،၊؛", ".??,,;", " ")
_FULL_WIDTH = str.maketrans("?!:;,", "？！：；，")


class SentenceSplitter:
    """sentencex judges ASCII's marks. At a full stop after what may be an abbreviation, the vocabulary decides.

    Its most frequent pieces tell which words begin sentences in any language: "The" does, and "Jahrhundert" does not.
    """

    def __init__(self, language: str, tokenizer: Subwords) -> None:
        self.language = standard_code(language)
        words = [piece[1:] for piece in tokenizer.pieces() if piece[:1] == "\u2581" and piece[1:].isalpha()]
        self.ranks = {word: rank for rank, word in enumerate(words)}  # the most frequent come first

    def sentence_ends(self, text: str) -> list[int]:
        """Return where each sentence ends, with the spaces after it."""
        ends = {len(text)}
        if not text.isascii():
            ends |= {found.end() for found in _OTHER_END.finditer(text)}
            text = _NO_END.sub(",", text)
        for start, end in pairwise([0, *(found.end() for found in _LAYOUT.finditer(text)), len(text)]):
            found = sentencex.get_sentence_boundaries(self.language, text[start:end])
            ends |= {start + sentence["end_index"] for sentence in found}
            is_cased = not text[start:end].islower()
            for stop in _FULL_STOP.finditer(text, start, end):
                (ends.add if self._ends_sentence(stop, stop.end() in ends, is_cased) else ends.discard)(stop.end())
            ends |= {dots.end() for dots in _ELLIPSIS.finditer(text, start, end) if self._begins_sentences(dots[1])}
            ends.add(end)
        return sorted(ends)

    def _ends_sentence(self, stop: regex.Match[str], found: bool, is_cased: bool) -> bool:
        """Judge the full stop between two words. `found` is what sentencex made of it."""
        word, following = stop.groups()
        is_ordinal = _ORDINALS_WITH_A_STOP.fullmatch(self.language) and _ORDINAL.fullmatch(word)
        if is_ordinal or (len(word) == 1 and word.lower() != word.upper()):
            return self._begins_sentences(following)
        if word in _never_final(self.language):
            return word.isalpha() and word.islower() and self._begins_sentences(following)  # "etc." may be, not "Dr."
        if following[0].isdigit():
            return not _ABBREVIATION.fullmatch(word) and self._ends_before_a_number(stop, found)
        if not found:
            return self._begins_sentences(following)
        if not is_cased:
            return not _ABBREVIATION.fullmatch(word)
        is_abbreviation = word.isalpha() and len(word) <= _LONGEST_ABBREVIATION and word not in self.ranks
        return not (is_abbreviation and following[0].islower())

    def _ends_before_a_number(self, stop: regex.Match[str], found: bool) -> bool:
        """In doubt, cut: a wrong cut loses no words, but a model may drop a second sentence."""
        words = _NUMBER_AND_WORD.match(stop.string, stop.end())
        if found:
            return bool(words) or stop[1] in self.ranks or not stop[1].isalpha()
        # sentencex's abbreviations include plain words. Compare "fig. 4 of the book" and "a fig. 4 children run".
        return stop[1].isalpha() and stop[1].islower() and words is not None and len(words[1]) > 2

    def _begins_sentences(self, word: str) -> bool:
        """Return whether the word has a capital here, but is a common one that is usually written without."""
        usual, as_here = (self.ranks.get(form, len(self.ranks)) for form in (word.lower(), word))
        return word == "I" or (word[0].isupper() and usual < min(as_here, len(self.ranks) / 2))


@cache
def _never_final(language: str) -> frozenset[str]:
    """Return Moses's abbreviations that a sentence does not end with. English titles occur in any language."""
    from sacremoses.corpus import NonbreakingPrefixes  # slow to import

    return frozenset(word for own in (language, "en") for word in NonbreakingPrefixes().words(own))


def _in_ascii(ending: str) -> str:
    """Return the ending in ASCII, with a full stop for that of any script."""
    return regex.sub(r"[^.?!:;,]+", ".", unicodedata.normalize("NFKC", ending).translate(_IN_ASCII))


def plain_ending(ending: str) -> str:
    """Return the ending for the model. A small one has seen few others than a single `.`, `?` or `!`."""
    if _in_ascii(ending) in ("", ".", "?", "!"):
        return ending
    return next((mark for mark in "?!" if mark in _in_ascii(ending)), ".")


def with_ending(translation: str, ending: str) -> str:
    """Make the translation end as the source does. The model's own mark stays if it means the same, as 。 and . do."""
    found = _FINAL_ENDING.search(translation)
    start, end = found.span() if found else (len(translation), len(translation))
    is_unspaced = bool(regex.match(f"[{UNSPACED}]", translation[start - 1 : start]))
    theirs, ours = _in_ascii(translation[start:end]), _in_ascii(ending)
    if theirs == ours or (ours, theirs) == ("?", ";") or (ours == "." and not theirs and is_unspaced):  # Greek; Thai
        return translation
    mark = ours.translate(_FULL_WIDTH) if is_unspaced else "…" if "…" in ending and ours == "..." else ours
    return translation[:start] + translation[end:] + mark


def parts_that_fit(text: str, fits: Callable[[str, int], bool], start: int = 0) -> Iterator[str]:
    """Cut at full stops, and then near the middle, until `fits` accepts each part with its place in the text."""
    if len(text) < 2 or fits(text, start):
        yield text
        return
    cuts = sorted({found.end() for found in _SENTENCE_END.finditer(text)} - {len(text)}) or [_middle(text)]
    for first, last in pairwise([0, *cuts, len(text)]):
        yield from parts_that_fit(text[first:last], fits, start + first)


def _middle(text: str) -> int:
    """Return a place near the middle: after a clause if one ends there, or else a word."""
    middle = len(text) // 2
    for pattern in _WEAKER_BREAKS:
        if places := [match.end() for match in pattern.finditer(text, middle // 2, middle + middle // 2)]:
            return min(places, key=lambda place: abs(place - middle))
    return middle
