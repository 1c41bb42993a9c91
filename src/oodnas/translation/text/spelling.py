"""Spelling a sentence as the model knows it: with plain letters, and without CAPITALS or Title Case."""

import html
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

import regex

from oodnas.data.tokenizer import Subwords
from oodnas.translation.text.spans import Span, blanked, spliced

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’]\p{L}++)?")
_MINOR = 3  # letters; titles may leave words this short in lower case, and acronyms are seldom longer
_FEWEST_WORDS = 4  # of a line without capitals that is taken for a sentence

_ENTITY_IN_A_WORD = regex.compile(r"(?<=\p{L})&#?\w{2,8};|&#?\w{2,8};(?=\p{L})")
_PART_OF_A_WORD = regex.compile(r"[\p{L}\p{M}'’\u00ad\u2010\u2011-]")
# Other forms of letters: ligatures, Arabic letters in a fixed shape, and wide or mathematical letters.
_LETTER_FORM = r"[ĲĳſǄ-ǌǱ-ǳ\ufb00-\ufb4f\ufb50-\ufdc7\ufe70-\ufefcＡ-Ｚａ-ｚ]"
_IN_A_FONT = r"[\U0001d400-\U0001d6a3]"
_TYPED_STOP = r"::(?<=\p{Ethiopic} ?::)"  # for the Ethiopic full stop
_HAS_OTHER_FORMS = regex.compile(f"{_LETTER_FORM}|{_IN_A_FONT}{{3}}|{_TYPED_STOP}")
_OTHER_FORM = regex.compile(f"{_LETTER_FORM}|{_IN_A_FONT}|{_TYPED_STOP}")


def with_plain_letters(line: str, protected: Callable[[str], list[Span]]) -> str:
    """Write the letters of `caf&eacute;`, `ﬁsh` and the like in the usual way. `protected` finds what must stay."""
    line = _ENTITY_IN_A_WORD.sub(lambda e: own if _PART_OF_A_WORD.fullmatch(own := html.unescape(e[0])) else e[0], line)
    if line.isascii() or not _HAS_OTHER_FORMS.search(line):
        return line
    forms = _OTHER_FORM.finditer(blanked(line, protected(line)))
    plain = ((*form.span(), "።" if form[0] == "::" else unicodedata.normalize("NFKC", form[0])) for form in forms)
    return "".join(spliced(line, plain))


@dataclass(frozen=True)
class Recased:
    text: str
    is_capitals: bool = False
    changed: dict[str, str] = field(default_factory=dict)  # the source's own spelling of each word that was lowered

    def restore(self, translation: str) -> str:
        """Capitals come back as capitals. Otherwise, a word that was copied gets its own casing back."""
        if self.is_capitals:
            return translation.upper()
        return _WORD.sub(lambda word: self.changed.get(word[0], word[0]), translation)


class Truecaser:
    """A word's usual casing is the one that takes the fewest pieces, since the vocabulary merges what is frequent."""

    def __init__(self, tokenizer: Subwords) -> None:
        self.tokenizer = tokenizer
        self.knows_capitals = any(piece[:1] == "\u2581" and piece.istitle() for piece in tokenizer.pieces())

    def recase(self, sentence: str, continues: bool = False) -> Recased:
        """`continues` marks a later part of a sentence that was cut."""
        words = _WORD.findall(sentence)
        if sentence.isupper() and sum(map(len, words)) > 1:
            return Recased(self._recase_words(sentence, self._usual, capital_first=True).text, is_capitals=True)
        major = [word for word in words if len(word) > _MINOR]
        if sum(word[0].isupper() for word in words) > max(len(words) / 2, 1) and not any(map(str.islower, major)):
            return self._recase_words(sentence, lambda w: self._usual(w) if w.istitle() else w, capital_first=True)
        if sentence.islower() and not continues and len(words) >= _FEWEST_WORDS and sentence.startswith(words[0]):
            return Recased(self._recase_words(sentence, str, capital_first=True).text)
        return self._recase_words(sentence, self._without_emphasis, capital_first=False)

    def _recase_words(self, sentence: str, recase: Callable[[str], str], capital_first: bool) -> Recased:
        first, changed = _WORD.search(sentence), {}

        def replacement(found: regex.Match[str]) -> str:
            word = recase(found[0])
            if first and found.start() == first.start() and (capital_first or word != found[0]) and self.knows_capitals:
                word = word[0].upper() + word[1:]
            if word != found[0]:
                changed[word] = found[0]
            return word

        return Recased(_WORD.sub(replacement, sentence), changed=changed)

    def _usual(self, word: str) -> str:
        forms = [word.lower(), word.capitalize(), word]
        counts = list(map(len, self.tokenizer.encode(forms)))
        return "I" + word[1:].lower() if regex.fullmatch("I(['’].*)?", word) else forms[counts.index(min(counts))]

    def _without_emphasis(self, word: str) -> str:
        """A common word in capitals is stressed. Any other is an acronym."""
        if len(word) <= _MINOR or not word.isupper():
            return word
        lower, upper = map(len, self.tokenizer.encode([word.lower(), word]))
        return word.lower() if 2 * (lower - 1) <= upper - 1 and lower <= 3 else word
