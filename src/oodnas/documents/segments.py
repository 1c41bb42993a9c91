"""The design that every format shares: a document yields segments of text and inline codes, and takes them back."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import Any

import regex
from regex import Match, Pattern

from oodnas.corpora.formats.lines import decode
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import is_language, same_language, standard_code, usual_script
from oodnas.corpora.text import Languages
from oodnas.errors import DataError
from oodnas.translation.text.formulas import SIGNS, find_formulas
from oodnas.translation.text.layout import CODE, CODE_END, CODE_SIGNS
from oodnas.translation.text.spans import LETTER, Kind, spliced

MAX_SIZE = 2**28  # bytes
_LINE_END = regex.compile(r"\r{0,2}\n")  # a file that was converted twice has two CRs
_WRAP = regex.compile(r"[ \t\f]*+\n[ \t\f\n]*+")
_QUOTED = 40  # characters of a passage that name its place
_TAKE_NO_ROOM = (Kind.OPEN, Kind.CLOSE, Kind.ANCHOR)
_LAST_WORD = regex.compile(rf"(?V1r){LETTER}+\Z")
_RIGHT_TO_LEFT = {"Adlm", "Arab", "Aran", "Hebr", "Mand", "Mend", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa", "Yezi"}


@dataclass(eq=False)
class Code:
    """A piece of a segment that is not text. Its `kind` says how it moves, and its `value` is the format's own."""

    kind: Kind
    value: Any = ""
    name: str = ""  # the same for an OPEN and its CLOSE
    role: str = ""  # "sub" or "sup" for the OPEN of lowered or raised text, and "symbol" for letters in a symbol font
    alone: Kind = Kind.BREAK  # the kind of an OPEN or a CLOSE that has no partner
    parts: "Content | None" = None  # what it stands for, untranslated. The translation gets these in its place


Content = list[str | Code]


def each_text(content: Iterable[str | Code], split: Callable[[str], Iterable[str | Code]]) -> Content:
    return [own for part in content for own in (split(part) if isinstance(part, str) else [part])]


def with_codes(content: Content, pattern: Pattern[str], code: Callable[[Match[str]], Code | str]) -> Content:
    """Replace each match in the content's text with a code."""
    return each_text(content, lambda text: spliced(text, ((*one.span(), code(one)) for one in pattern.finditer(text))))


def with_wraps(content: Content) -> Content:
    """Make a code of each line break, for markup in which it reads as a space."""
    return with_codes(content, _WRAP, lambda found: Code(Kind.WRAP, found[0]))


def with_texts_joined(content: Iterable[str | Code]) -> Content:
    runs = groupby(content, key=lambda part: isinstance(part, str))
    return [part for is_text, run in runs for part in (["".join(map(str, run))] if is_text else run)]


def _unpacked(content: Content) -> Iterator[str | Code]:
    for part in content:
        yield from [part] if isinstance(part, str) or part.parts is None else _unpacked(part.parts)


@dataclass(eq=False)
class Segment:
    """A paragraph, a cell or a message: the most text that a sentence can reach across."""

    source: Content
    translation: Content | None = None
    line: int | None = None  # where it begins in the file
    note: str = ""  # on the translation's confidence and doubts, for a format that has a place for one
    message: str = ""  # as its file spells it, if the translator is shown something else, as for an ICU choice
    correction: str = ""  # of that whole message, which takes the place of the translation

    def __post_init__(self) -> None:
        paired = {code for pair in _pairs(self.source).items() for code in pair}
        for code in _codes(self.source):
            code.kind = code.alone if code.kind in (Kind.OPEN, Kind.CLOSE) and code not in paired else code.kind
        self._sent = list(_with_items_apart(_with_formulas_whole(self.source)))
        self.source = list(_unpacked(self.source))
        if "\n" in self.text:  # without a code, the translator would take it a line at a time
            self._sent.append(Code(Kind.BREAK, parts=[]))

    @cached_property
    def text(self) -> str:
        """Its words, with a space for each code that separates them."""
        parts = (part if isinstance(part, str) else " " * (part.kind not in _TAKE_NO_ROOM) for part in self.source)
        return "".join(parts)

    @property
    def has_text(self) -> bool:
        return any(isinstance(part, str) and any(map(str.isalpha, part)) for part in self._sent)

    @property
    def place(self) -> str:
        """How a person can find it: its line, if the format has lines, and its first words."""
        words = " ".join(self.text.split())
        return f"line {self.line}: " * bool(self.line) + f'"{words[:_QUOTED]}{"..." * (len(words) > _QUOTED)}"'

    def as_line(self) -> str:
        """Return the text for the translator, in which each code is its number between two signs."""
        return "".join(part if isinstance(part, str) else _spelled(part, n) for n, part in enumerate(self._sent))

    def take(self, line: str) -> bool:
        """Accept the translation of `as_line`, if it has every code once and its pairs are nested."""
        codes = {_spelled(part, n): part for n, part in enumerate(self._sent) if isinstance(part, Code)}
        if sorted(found[0] for found in CODE.finditer(line)) != sorted(codes):
            return False
        content = list(filter(None, with_codes([line], CODE, lambda found: codes[found[0]])))
        translation = list(_unpacked(content))
        if _pairs(content) == _pairs(self._sent) and _pairs(translation) == _pairs(self.source):
            self.translation = translation
        return self.translation is not None


def _spelled(code: Code, number: int) -> str:
    return f"{CODE_SIGNS[code.kind]}{number}{CODE_END}"


def _codes(content: Content) -> list[Code]:
    return [part for part in content if isinstance(part, Code)]


def _pairs(content: Content) -> dict[Code, Code]:
    """Return the CLOSE of each OPEN that has one, such that no two pairs cross."""
    opened: dict[str, list[int]] = {}  # by name: the places in the stack
    stack: list[Code] = []
    pairs = {}
    for code in _codes(content):
        if code.kind is Kind.OPEN:
            opened.setdefault(code.name, []).append(len(stack))
            stack.append(code)
        elif code.kind is Kind.CLOSE and opened.get(code.name):
            depth = opened[code.name][-1]
            pairs[stack[depth]] = code
            while len(stack) > depth:
                opened[stack.pop().name].pop()
    return pairs


def _with_formulas_whole(content: Content) -> Content:
    """Make one code of a formula such as H<sub>2</sub>O. A note's number, as in dog<sup>1</sup>, follows its word."""
    if not any(code.role for code in _codes(content)):
        return content
    units, result, done = each_text(content, list), Content(), 0  # each is a character or a code
    shape = "".join(unit if isinstance(unit, str) else _sign(unit) for unit in units)
    for start, end, kind in find_formulas(shape):
        own = with_texts_joined(units[start:end])
        if any(code.role for code in _codes(own)):
            word = _LAST_WORD.search(shape, done, start) if kind is Kind.MARK else None
            result += units[done : word.start() if word else start]
            if word:
                result += [Code(Kind.OPEN, parts=[]), word[0], Code(Kind.CLOSE, parts=own)]
            else:
                result += own if len(own) == 1 else [Code(Kind.ANCHOR if kind is Kind.MARK else Kind.NOUN, parts=own)]
            done = end
    return with_texts_joined(result + units[done:])


def _sign(code: Code) -> str:
    """Return the character that stands for a code where formulas are looked for."""
    has_role = code.role == "symbol" or (code.role and code.kind is Kind.OPEN)
    return SIGNS.get(code.role if has_role else code.kind, " ")


def _with_items_apart(content: Content) -> Iterator[str | Code]:
    """Put a BREAK between pairs that have no words between them, such as the links of a menu."""
    kinds = [getattr(part, "kind", None) for part in content]
    depths = list(accumulate((kind is Kind.OPEN) - (kind is Kind.CLOSE) for kind in kinds))
    outermost = min((d for part, d in zip(content, depths, strict=True) if _has_words(part)), default=0)
    for part, depth in zip(content, depths, strict=True):
        yield part
        if isinstance(part, Code) and part.kind is Kind.CLOSE and depth < outermost:
            yield Code(Kind.BREAK, parts=[])


def _has_words(part: str | Code) -> bool:
    return isinstance(part, str) and bool(regex.search(r"[\p{L}\p{Sentence_Terminal}]", part))


class Document:
    """A subclass reads its file and lists its `segments`. Once those are translated, `render` gives the new file."""

    why_empty = "It holds no prose, or only what is translated already. Check the file, or --format."

    def __init__(self, file: InputFile, languages: Languages) -> None:
        self.file, self.languages = file, languages
        self.label = standard_code(languages[1], True).replace("_", "-")  # of the target language, such as pt-BR
        self.directions = ["rtl" if usual_script(language) in _RIGHT_TO_LEFT else "ltr" for language in languages]
        self.segments: list[Segment] = []
        self.untranslated: list[Segment] = []  # prose that stays in the source language. The user is told of it
        self.keeps_text = False  # whether some text is meant to stay: it is marked so, or is no prose
        self.content = file.head(MAX_SIZE + 1)
        if len(self.content) > MAX_SIZE:
            raise DataError(f"{file} is over {MAX_SIZE >> 20} MiB, the limit for a document. Split it.")
        self.read()

    def read(self) -> None:
        raise NotImplementedError

    def render(self) -> bytes:
        raise NotImplementedError

    def segment(self, content: Content, line: int | None = None) -> Segment:
        """Return a new segment, which will be translated if it has any letters."""
        if (segment := Segment(content, line=line)).has_text:
            self.segments.append(segment)
        return segment

    def leave(self, text: str, line: int | None = None) -> None:
        """Count a passage of prose that stays in the source language. Text without letters is ignored."""
        if (segment := Segment([text], line=line)).has_text:
            self.untranslated.append(segment)

    def is_foreign(self, label: str) -> bool:
        """Return whether a label names a language other than the source. A regional variety does not."""
        if not (is_language(label) and is_language(self.languages[0])) or label.lower().startswith(("x-", "mul")):
            return False
        return not same_language(standard_code(label), standard_code(self.languages[0]))

    def is_stale(self, label: str) -> bool:
        """Return whether a label names the source language, and so must name the target in the translation."""
        return same_language(label, self.languages[0]) and not same_language(*self.languages)

    def relabelled(self, text: str, labels: Pattern[str]) -> str:
        return labels.sub(lambda label: self.label if self.is_stale(label[0]) else label[0], text)

    def keeps(self, attributes: Mapping[str, str]) -> bool:
        """Return whether an element is marked not to be translated, or as another language, and note that it is."""
        is_marked = attributes.get("translate", "").lower() in ("no", "false") or attributes.get("mtype") == "protected"
        label = attributes.get("lang") or attributes.get("{http://www.w3.org/XML/1998/namespace}lang", "")
        is_kept = is_marked or "notranslate" in attributes.get("class", "").split() or self.is_foreign(label)
        self.keeps_text |= is_kept
        return is_kept

    def wrong_language(self, attribute: str, label: str) -> DataError:
        return DataError(
            f'{self.file} has {attribute}="{label[:40]}", and the model translates {self.languages[0]} to '
            f"{self.languages[1]}. Use another model, or correct the label."
        )

    def damaged(self, kind: str, reason: object, cure: str = "Correct it, or save it again.") -> DataError:
        return DataError(f"{self.file} is not valid {kind}: {str(reason)[:200].rstrip('.')}. {cure}")


@dataclass(eq=False)
class Passage:
    """A segment in a text file, with its original spelling and the way to write its translation."""

    segment: Segment
    write: Callable[[Content], str | None]  # None if the translation cannot be written safely
    original: list["Piece"]


Piece = str | Passage


class TextDocument(Document):
    """A text file as `pieces`. All that is not translated is written back as it was, with its line ends."""

    pieces: list[Piece]
    encoding = "utf-8"  # of the output

    def text(self) -> str:
        """Return the file's text, with LF for every line end. A bare CR is one only in a file with no LF."""
        text = "".join(decode(iter([self.content]), str(self.file), self.file.encoding))
        self._line_end = found[0] if (found := _LINE_END.search(text) or regex.search("\r", text)) else "\n"
        if self.content.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            self.encoding = "utf-8-sig" if self.content.startswith(codecs.BOM_UTF8) else "utf-16"
        return _LINE_END.sub("\n", text).replace(self._line_end, "\n")

    def passage(self, content: Content, write: Callable[[Content], str | None], *original: Piece) -> Passage:
        return Passage(self.segment(content), write, list(original))

    def render(self) -> bytes:
        _number_lines(self.pieces, 1)
        return self.encode(self.joined(self.pieces).replace("\n", self._line_end))

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding, "backslashreplace")

    def joined(self, pieces: Iterable[Piece]) -> str:
        return "".join(piece if isinstance(piece, str) else self._written(piece) for piece in pieces)

    def written(self, content: Content, escape: Callable[[str], str] = str) -> str:
        """Write content whose codes hold a string, or a list of pieces."""
        return "".join(escape(part) if isinstance(part, str) else self.joined(part.value) for part in content)

    def _written(self, passage: Passage) -> str:
        translation = passage.segment.translation
        text = None if translation is None else passage.write(translation)
        if translation is not None and text is None:
            self.untranslated.append(passage.segment)
        return self.joined(passage.original) if text is None else text


def _number_lines(pieces: Iterable[Piece], line: int) -> int:
    """Tell each passage its line, and return the line on which the pieces end."""
    for piece in pieces:
        if isinstance(piece, str):
            line += piece.count("\n")
        else:
            piece.segment.line = line
            line = _number_lines(piece.original, line)
    return line
