"""Sentences that a person has corrected. A model gives them back as they are, and does not translate them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from operator import attrgetter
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
from oodnas.translation.text.spans import LETTER, Kind, blanked

FORMAT = 1

_CLOSES = regex.compile(rf"(?:{CODE_SIGNS[Kind.CLOSE]}\d+{CODE_END})*")
_OF_A_SENTENCE = "".join(CODE_SIGNS[kind] for kind in (Kind.OPEN, Kind.CLOSE, Kind.NOUN))
_EDGE = rf"(?:\s|(?![{_OF_A_SENTENCE}]){CODE.pattern})*"  # of a sentence: it stays put
_LEADING, _TRAILING = regex.compile(_EDGE), regex.compile(f"(?r){_EDGE}")
_NOUN = regex.compile(rf"{CODE_SIGNS[Kind.NOUN]}\d+{CODE_END}")
_IN_A_WORD = regex.compile(
    rf"[{''.join(CODE_SIGNS[kind] for kind in (Kind.OPEN, Kind.CLOSE, Kind.ANCHOR))}]\d+{CODE_END}"
)
_NEEDLESS_SPACE = regex.compile(rf"(?<!{LETTER}) | (?!{LETTER})", regex.VERSION1)
_STAND_IN = regex.compile(r"ǂ(\d+)ǂ")
_CODE_SPAN = regex.compile(r"(?<!`)(?:`[^`]++`|``.+?``)")
_EMPHASIS = r"(?<![\w*])(\*{1,3}|_{1,2})(?=\S)(?P<words>.+?)(?<=\S)\1(?!\w)"
_LINK = r"\[(?P<words>[^][]++)\]\([^()]*+\)"
_MARKDOWN = regex.compile(f"{_CODE_SPAN.pattern}|{_EMPHASIS}|{_LINK}")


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
    """Finds the corrected sentences in a line. A document's markup does not keep them from matching."""

    def __init__(self, corrections: Mapping[str, str], lexicon: Lexicon | None) -> None:
        self.corrections, self.lexicon = corrections, lexicon or Lexicon({})
        self._by_key = {key: own for source, own in corrections.items() if (key := _key(source))}
        self._in_markdown = {
            key: source
            for source in corrections
            if (key := _key(_CODE_SPAN.sub("`", _without_markdown(source)))) != _key(source)
        }
        self._longest = max(map(len, self._by_key), default=0)

    def whole(self, text: str) -> Translation | None:
        own = self.corrections.get(tidy(text)) or self._by_key.get(_key(text))
        if own and not _NOUN.search(text):
            return Translation(self._with_markup(text, own), 0.0)
        return self._as_markdown(text)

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
        sizes = [len(_key(line[start:end])) for start, end in pairwise(cuts)]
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

    def _as_markdown(self, text: str) -> Translation | None:
        """Match a correction that spells out the Markdown for which a document has codes. Any noun fits a code span."""
        if not (CODE.search(text) and (source := self._in_markdown.get(_key(_NOUN.sub("`", text))))):
            return None
        spans, codes, own = _CODE_SPAN.findall(source), _NOUN.findall(text), self.corrections[source]
        if len(codes) != len(spans) or sorted(_CODE_SPAN.findall(own)) != sorted(spans):
            return None
        phrases, own = dict(zip(_marked_words(source), _marked_words(own), strict=False)), _without_markdown(own)
        for number, (span, code) in enumerate(zip(spans, codes, strict=True)):
            word = f"ǂ{number}ǂ"  # markup is placed around words, and would split a code
            own, text = own.replace(span, word, 1), text.replace(code, word, 1)
        return Translation(_STAND_IN.sub(lambda one: codes[int(one[1])], self._with_markup(text, own, phrases)), 0.0)

    def _with_markup(self, text: str, correction: str, known: Mapping[str, str] = {}) -> str:
        """Put a segment's codes and line breaks into its correction. `known` phrases help to place them."""
        if not (CODE.search(text) or "\n" in text):
            return correction
        source, marks, done = "", [], 0
        for code in find_codes(text):
            source, done = source + text[done : code.start], code.end
            if code.kind is Kind.MARK:
                marks.append(Mark(len(source), f" {code.text}", Kind.ANCHOR))
            else:
                marks.append(Mark(len(source), code.text, Kind.WRAP if code.kind is Kind.BREAK else code.kind))
            source += " " * (marks[-1].kind is Kind.WRAP)
        source += text[done:]
        marks += [Mark(found.start(), "\n", Kind.WRAP) for found in regex.finditer("\n", source)]
        marks.sort(key=attrgetter("at"))
        phrases = (phrase_of(pair, source) for pair in nest(marks, source).descendants())
        translated = {phrase: known.get(phrase) or self.lexicon.word_for_word(phrase) for phrase in phrases}
        return Projection(source, correction, translated).write(marks, str)


def _key(text: str) -> str:
    """Return the text without codes, and with a space only between words: `Log in` is not `Login`."""
    return _NEEDLESS_SPACE.sub("", " ".join(tidy(CODE.sub(" ", _IN_A_WORD.sub("", text))).split()))


def _without_markdown(text: str) -> str:
    """Take out emphasis and links. Code spans stay."""
    plain = _MARKDOWN.sub(lambda found: found["words"] or found[0], text)
    return text if plain == text else _without_markdown(plain)


def _marked_words(text: str) -> list[str]:
    """Return the words of each emphasis and link, sorted by their marks, so that a translation's line up with them."""
    marked = (found for found in _MARKDOWN.finditer(text) if found["words"])
    return [found["words"] for found in sorted(marked, key=lambda found: found[0].replace(found["words"], "", 1))]


def _cuts(line: str, splitter: SentenceSplitter | None) -> list[int]:
    """Return the line's ends, and the places between its sentences. Markup that closes belongs to the earlier one."""
    codes = find_codes(line)
    view = _NOUN.sub(lambda code: "ǂ" * len(code[0]), blanked(line, [c for c in codes if c.kind is not Kind.NOUN], " "))
    cuts = {0, len(line), *(code.start for code in codes if code.kind is Kind.BREAK)}
    for start, end in pairwise([0, *splitter.sentence_ends(view)]) if splitter else ():
        cuts.add(_CLOSES.match(line, start + len(view[start:end].rstrip())).end())  # type: ignore[union-attr]
    return sorted(cuts)
