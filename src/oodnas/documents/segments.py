"""The design that every format shares: a document yields segments of text and inline codes, and takes them back."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import regex

from oodnas.corpora.formats.lines import decode
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import UNSPACED, Languages
from oodnas.errors import DataError
from oodnas.translation.text.layout import CODE, CODE_END, CODE_SIGNS
from oodnas.translation.text.spans import Kind

MAX_SIZE = 2**28  # bytes
_LINE_END = regex.compile(r"\r{0,2}\n")  # a file that was converted twice has two CRs
_QUOTED = 40  # characters of a passage that name its place
_TAKE_NO_ROOM = (Kind.OPEN, Kind.CLOSE, Kind.ANCHOR)
_LETTERS = rf"[[\p{{L}}\p{{M}}\d]--[{UNSPACED}]]*"
_FIRST_LETTERS, _LAST_LETTERS = regex.compile(f"(?V1){_LETTERS}"), regex.compile(rf"(?V1r){_LETTERS}\Z")
_AMOUNT = regex.compile(r"(?r)(?<!\S)\d[\d.,]*(?<=\d)\p{Zs}\Z")  # before a unit, as in 10 m²
_WORD = regex.compile(r"[\p{L}\p{M}]{3,}|[aeiou]\p{Ll}|\p{L}[aeiouy]")  # unlike the H of H₂O and the km of km²


@dataclass(eq=False)
class Code:
    """A piece of a segment that is not text. Its `kind` says how it moves, and its `value` is the format's own."""

    kind: Kind
    value: Any = ""
    name: str = ""  # the same for an OPEN and its CLOSE
    role: str = ""  # "sub" or "sup" for the OPEN of lowered or raised text, and "symbol" for letters in a symbol font
    alone: Kind = Kind.BREAK  # the kind of an OPEN or a CLOSE that has no partner


Content = list[str | Code]


class _Group(Content):
    """Several parts that the translator sees as one code. They are unpacked again in the translation."""


def grouped(kind: Kind, content: Iterable[str | Code] = ()) -> Code:
    """Return one code that stands for all of this content, which is therefore not translated."""
    return Code(kind, _Group(content))


def _ungrouped(content: Content) -> Iterator[str | Code]:
    for part in content:
        yield from _ungrouped(part.value) if isinstance(part, Code) and isinstance(part.value, _Group) else [part]


@dataclass(eq=False)
class Segment:
    """A paragraph, a cell or a message: the most text that a sentence can reach across."""

    source: Content
    translation: Content | None = None
    line: int | None = None  # where it begins in the file

    def __post_init__(self) -> None:
        self._sent = list(_with_items_apart(_with_formulas_whole(balanced(self.source))))
        self.source = list(_ungrouped(self.source))
        if "\n" in self.text:  # without a code, the translator would take it a line at a time
            self._sent.append(grouped(Kind.BREAK))

    @cached_property
    def text(self) -> str:
        """Its words, with a space for each code that parts them."""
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
        return "".join(
            part if isinstance(part, str) else f"{CODE_SIGNS[part.kind]}{number}{CODE_END}"
            for number, part in enumerate(self._sent)
        )

    def take(self, line: str) -> bool:
        """Accept the translation of `as_line`, if it has every code once and its pairs are nested."""
        if sorted(CODE.findall(line)) != sorted(CODE.findall(self.as_line())):
            return False
        content: Content = []
        for index, part in enumerate(CODE.split(line)):  # text, a sign and a number, in turn
            if index % 3 != 1 and part:
                content.append(self._sent[min(int(part), len(self._sent) - 1)] if index % 3 else part)
        if _pairs(content) != _pairs(self._sent) or len(_codes(content)) != len(_codes(self._sent)):
            return False
        self.translation = list(_ungrouped(content))
        return True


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


def balanced(content: Content) -> Content:
    """Change each OPEN or CLOSE without a partner to its `alone` kind, which is usually BREAK."""
    paired = {code for pair in _pairs(content).items() for code in pair}
    for code in _codes(content):
        if code.kind in (Kind.OPEN, Kind.CLOSE) and code not in paired:
            code.kind = code.alone
    return content


def _with_formulas_whole(content: Content) -> Content:
    """Make one code of a formula such as H<sub>2</sub>O. A note's number, as in dog<sup>1</sup>, follows its word."""
    if not any(code.role for code in _codes(content)):
        return content
    runs = groupby(content, key=lambda part: isinstance(part, str))
    content = [part for is_text, run in runs for part in (["".join(map(str, run))] if is_text else run)]
    pairs, places = _pairs(content), {id(part): index for index, part in enumerate(content)}
    rest, result, index = [*content, ""], Content(), 0
    while index < len(content):
        code, start = rest[index], index
        if isinstance(code, str) or not (code.role == "symbol" or (code.role and code in pairs)):
            result.append(code)
            index += 1
            continue
        index = places[id(pairs.get(code, code))] + 1
        inside = "".join(part for part in rest[start:index] if isinstance(part, str))
        before = result.pop() if result and isinstance(result[-1], str) else ""
        after = rest[index] if isinstance(rest[index], str) else ""
        assert isinstance(before, str) and isinstance(after, str)  # noqa: PT018
        left, right = _LAST_LETTERS.search(before)[0], _FIRST_LETTERS.match(after)[0]  # type: ignore[index]
        follows_word = code.role != "sub" and bool(_WORD.fullmatch(left))
        if _WORD.search(inside) and (" " in inside.strip() or follows_word or not left):  # it is prose itself
            result += [before, *rest[start:index]]
            continue
        right = "" if follows_word or _WORD.fullmatch(right) else right
        head, own = before.removesuffix(left), rest[start:index]
        if follows_word:
            result += [head, grouped(Kind.OPEN), left, grouped(Kind.CLOSE, own)]
        else:
            kind = Kind.NOUN if left or right else code.kind if code.role == "symbol" else Kind.ANCHOR
            if kind is Kind.NOUN and (amount := _AMOUNT.search(head)):
                head, left = head[: amount.start()], amount[0] + left
            result += [head, grouped(kind, filter(None, [left, *own, right]))]
        rest[index] = after.removeprefix(right) if right else rest[index]
    return result


def _with_items_apart(content: Content) -> Iterator[str | Code]:
    """Put a BREAK between pairs that have no words between them, such as the links of a menu."""
    depth, depths = 0, []
    for part in content:
        depth += (getattr(part, "kind", None) is Kind.OPEN) - (getattr(part, "kind", None) is Kind.CLOSE)
        depths.append(depth)
    outermost = min((d for part, d in zip(content, depths, strict=True) if _has_words(part)), default=0)
    for part, depth in zip(content, depths, strict=True):
        yield part
        if isinstance(part, Code) and part.kind is Kind.CLOSE and depth < outermost:
            yield grouped(Kind.BREAK)


def _has_words(part: str | Code) -> bool:
    return isinstance(part, str) and bool(regex.search(r"[\p{L}\p{Sentence_Terminal}]", part))


class Document:
    """A subclass reads its file and lists its `segments`. Once those are translated, `render` gives the new file."""

    why_empty = "It holds no prose, or only what is translated already. Check the file, or --format."

    def __init__(self, file: InputFile, languages: Languages) -> None:
        self.file, self.languages = file, languages
        self.segments: list[Segment] = []
        self.untranslated: list[Segment] = []  # prose that stays in the source language. The user is told of it
        self.keeps_text = False  # whether some text is meant to stay: it is marked so, or `is_prose` refused it
        self.content = file.head(MAX_SIZE + 1)
        if len(self.content) > MAX_SIZE:
            raise DataError(f"{file} is over {MAX_SIZE >> 20} MiB, the limit for a document. Split it.")
        self.read()

    def read(self) -> None:
        raise NotImplementedError

    def render(self) -> bytes:
        raise NotImplementedError

    def is_prose(self, segment: Segment) -> bool:
        """A format overrides this to keep a whole passage that is not language, such as a date pattern."""
        return True

    def segment(self, content: Content, line: int | None = None) -> Segment:
        """Return a new segment, which will be translated if it has any letters and is prose."""
        segment = Segment(content, line=line)
        if segment.has_text and self.is_prose(segment):
            self.segments.append(segment)
        elif segment.has_text:
            self.keeps_text = True
        return segment

    def leave(self, text: str, line: int | None = None) -> None:
        """Count a passage of prose that stays in the source language. Text without letters is ignored."""
        if (segment := Segment([text], line=line)).has_text:
            self.untranslated.append(segment)

    def damaged(self, kind: str, reason: object, cure: str = "Correct it, or save it again.") -> DataError:
        return DataError(f"{self.file} is not valid {kind}: {str(reason)[:200].rstrip('.')}. {cure}")


@dataclass(eq=False)
class Passage:
    """A segment in a text file, with its original spelling and the way to write its translation."""

    segment: Segment
    write: Callable[[Content], str | None]  # None if the translation cannot be written safely
    original: list["Piece"] = field(default_factory=list)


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
