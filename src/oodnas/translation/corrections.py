"""Sentences that a person has corrected. A model gives them back as they are, and does not translate them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

import regex

from oodnas.corpora.languages import standard_code
from oodnas.corpora.text import Languages, tidy
from oodnas.data.lexicon.table import Lexicon
from oodnas.errors import StorageError
from oodnas.storage.files import read_versioned_json, write_json
from oodnas.translation.doubts import Translation
from oodnas.translation.text.layout import CODE, CODE_END, CODE_SIGNS, find_codes
from oodnas.translation.text.projection import Mark, Projection, nest, phrase_of
from oodnas.translation.text.sentences import SentenceSplitter
from oodnas.translation.text.spans import Kind, blanked

FORMAT = 1

_CLOSES = regex.compile(rf"(?:{CODE_SIGNS[Kind.CLOSE]}\d+{CODE_END})*")
_EDGE = rf"(?:\s|(?![{CODE_SIGNS[Kind.OPEN]}{CODE_SIGNS[Kind.CLOSE]}]){CODE.pattern})*"  # of a sentence: it stays put
_LEADING, _TRAILING = regex.compile(_EDGE), regex.compile(f"(?r){_EDGE}")


def corrections_path(folder: Path, languages: Languages) -> Path:
    """A pretrained model may have several pairs of languages."""
    return folder / f"corrections.{'-'.join(map(standard_code, languages))}.json"


def read_corrections(folder: Path, languages: Languages) -> dict[str, str]:
    if not (path := corrections_path(folder, languages)).is_file():
        return {}
    found = read_versioned_json(path, FORMAT).get("corrections")
    if not (isinstance(found, dict) and all(isinstance(own, str) and tidy(own) for own in found.values())):
        raise StorageError(f'{path} must map each source to its translation, under "corrections". Correct it.')
    return {tidy(source): tidy(own) for source, own in found.items()}


def write_corrections(folder: Path, languages: Languages, corrections: Mapping[str, str]) -> None:
    if corrections:
        write_json(corrections_path(folder, languages), {"format": FORMAT, "corrections": corrections})


class Corrector:
    """Finds the corrected sentences in a line. Spacing and a document's markup do not keep them from matching."""

    def __init__(self, corrections: Mapping[str, str], lexicon: Lexicon | None) -> None:
        self.corrections, self.lexicon = corrections, lexicon or Lexicon({})
        self._by_letters = {_letters(source): own for source, own in corrections.items() if _letters(source)}
        self._longest = max(map(len, self._by_letters), default=0)

    def whole(self, text: str) -> Translation | None:
        if not (own := self.corrections.get(tidy(text)) or self._by_letters.get(_letters(text))):
            return None
        return Translation(self._with_markup(text, own) if CODE.search(text) else own, 0.0)

    def split(self, line: str, splitter: SentenceSplitter | None) -> Iterator[str | Translation]:
        """Yield the line's corrections, and the text around them."""
        done = 0
        for start, end, correction in self.find(line, splitter):
            yield from (line[done:start], correction)
            done = end
        yield line[done:]

    def find(self, line: str, splitter: SentenceSplitter | None) -> Iterator[tuple[int, int, Translation]]:
        """Yield each correction with its place. One of several sentences wins over its parts."""
        cuts, first = _cuts(line, splitter) if self.corrections else [], 0
        sizes = [len(_letters(line[start:end])) for start, end in pairwise(cuts)]
        while first < len(sizes):
            last, size = first, 0
            while last < len(sizes) and (size := size + sizes[last]) <= self._longest:
                last += 1
            for stop in range(last, first, -1) if sizes[first] else ():
                start = _LEADING.match(line, cuts[first]).end()  # type: ignore[union-attr]
                end = _TRAILING.match(line, start, cuts[stop]).start()  # type: ignore[union-attr]
                if found := self.whole(line[start:end]):
                    yield start, end, found
                    first = stop - 1
                    break
            first += 1

    def _with_markup(self, text: str, correction: str) -> str:
        """Put the codes of a document's segment into its correction. The lexicon helps to find their words."""
        source, marks, done = "", [], 0
        for code in find_codes(text):
            source, done = source + text[done : code.start], code.end
            if code.kind in (Kind.NOUN, Kind.MARK):
                marks.append(Mark(len(source), f" {code.text}", Kind.ANCHOR))
            else:
                marks.append(Mark(len(source), code.text, Kind.WRAP if code.kind is Kind.BREAK else code.kind))
            source += " " * (marks[-1].kind is Kind.WRAP)
        source += text[done:]
        phrases = (phrase_of(pair, source) for pair in nest(marks, source).descendants())
        return Projection(source, correction, {own: self.lexicon.word_for_word(own) for own in phrases}).write(
            marks, str
        )


def _letters(text: str) -> str:
    return "".join(tidy(CODE.sub("", text)).split())


def _cuts(line: str, splitter: SentenceSplitter | None) -> list[int]:
    """Return the line's ends, and the places between its sentences. Markup that closes belongs to the earlier one."""
    view = blanked(line, codes := find_codes(line), " ")
    cuts = {0, len(line), *(code.start for code in codes if code.kind is Kind.BREAK)}
    for start, end in pairwise([0, *splitter.sentence_ends(view)]) if splitter else ():
        cuts.add(_CLOSES.match(line, start + len(view[start:end].rstrip())).end())  # type: ignore[union-attr]
    return sorted(cuts)
