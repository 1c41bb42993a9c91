"""SRT and WebVTT. Only the cues' words are replaced, and a sentence that spans cues is translated whole.

Subtitle libraries would write the file anew, without WebVTT's notes, regions and cue settings.
"""

import html
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import regex

from oodnas.documents.cues import TAG, Cue, Phrase, find_phrases, find_repeats, passages, view_of
from oodnas.documents.segments import Code, Content, TextDocument, each_text, with_codes
from oodnas.documents.xml import role_of
from oodnas.translation.text.spans import Kind

_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)(?:[,.:](\d+))?"
_CUE = regex.compile(rf"(?:.*\n)??[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}(?:[ \t].*)?(?:\n|$)")
_LINE, _TIMES = r"[ \t]*+\S.*(?:\n|$)", rf"[ \t]*{_TIME}[ \t]*-->"
_HEAD = rf"(?m)^{_LINE}(?:(?={_TIMES}){_LINE})?"
_MORE = rf"(?!(?:\d+[ \t]*\n)?{_TIMES}){_LINE}"  # the next cue ends a block, even with no empty line before it
_NO_CUE = regex.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?!\S)")
_BROKEN_TIMES = regex.compile(r"(?m)\d:\d\S{0,9}[ \t]*+[-–—]+ ?>|-->[ \t]*+\d+:|^[ \t]*\d+:\d\d:\d\d[,.]\d")
_NUMBER = regex.compile(r"[ \t]*\d+[ \t]*(?:\n|$)")
_IN_A_LANGUAGE = regex.compile(r"<lang(?:\.[^\s<>]+)? ([^\s<>]+)>[^<\n]*+(?:<(?!/?lang)[^<\n]*+)*+</lang>")
_LANGUAGE_LABEL = regex.compile(r"(?:\AWEBVTT.*(?:\n.+)*?\nLanguage: *|<lang(?:\.[^\s<>]+)? )\K[\w-]+")


class Srt(TextDocument):
    name = "SRT"
    escape: Callable[[str], str] = staticmethod(str)
    unescape: Callable[[str], str] = staticmethod(str)
    blocks = regex.compile(rf"{_HEAD}(?:{_MORE})*")

    def read(self) -> None:
        self._text = text = self.text().replace("\r", "\n")
        view = view_of(_IN_A_LANGUAGE.sub(lambda one: "x" * len(one[0]) if self.is_foreign(one[1]) else one[0], text))
        self._line_starts = [found.start() for found in regex.finditer("(?m)^", text)]
        cues = self._cues(text)
        for cue in cues:
            find_phrases(cue, text, view)
        find_repeats(cues, text)
        self._phrases = [phrase for cue in cues for phrase in cue.phrases]
        self._passages = {
            self.segment(list(self._content(own)), self._line(own[0].start)): own for own in passages(cues)
        }
        self.segments.sort(key=lambda segment: self._passages[segment][0].start)
        self._count_doubtful_names(cues)

    def render(self) -> bytes:
        originals = {phrase.repeats for phrase in self._phrases}
        translated: dict[Phrase, Content] = {}
        for segment, phrases in self._passages.items():
            if segment.translation is not None:
                translated |= zip(phrases, _shared_out(segment.translation, phrases, originals), strict=True)
        parts, done = [], 0
        for phrase in self._phrases:
            if (content := translated.get(original := phrase.repeats or phrase)) is None:
                continue
            if self._source(phrase) != self._source(original):  # a repeat without the timestamps
                content = [part for part in content if isinstance(part, str)]
            before, words = self._text[done : phrase.start], self.written(content, self.escape).strip()
            if words or phrase is phrase.cue.phrases[0] or before.strip():
                parts += [before, words or "…"]  # an empty line would end the cue
            done = phrase.end
        self.pieces = [self.relabelled("".join([*parts, self._text[done:]]), _LANGUAGE_LABEL)]
        return super().render()

    def is_cue(self, block: str, is_first: bool) -> bool:
        return True

    def _cues(self, text: str) -> list[Cue]:
        """A block without times is the rest of the cue before it, unless it looks like a cue itself."""
        cues: list[Cue] = []
        is_in_a_cue = False
        for number, block in enumerate(self.blocks.finditer(text)):
            if _NUMBER.fullmatch(block[0]):  # a cue's number, with an empty line after it
                continue
            if not self.is_cue(block[0], not number):
                is_in_a_cue = False
                continue
            head = _CUE.match(text, *block.span())
            may_be_text = head or (is_in_a_cue and not _NUMBER.match(block[0]))
            if not may_be_text or _BROKEN_TIMES.search(text, head.end() if head else block.start(), block.end()):
                reason = f"line {self._line(block.start())} begins no cue with times like 00:01:02,500 --> 00:01:04,000"
                raise self.damaged(self.name, reason, "Correct the times, and put one empty line between cues.")
            if head:
                times = _seconds(*head.groups()[:4]), _seconds(*head.groups()[4:])
                cues.append(Cue(head.end(), block.end(), times))
            cues[-1].end, is_in_a_cue = block.end(), True
        return cues

    def _count_doubtful_names(self, cues: list[Cue]) -> None:
        """Count a label that may be prose, such as `Listen:`. A name recurs, or is the cue's only word in capitals."""
        counts = Counter(name for cue in cues for name in cue.names)
        for cue in cues:
            is_capitals = bool(cue.names) and " ".join(phrase.words for phrase in cue.phrases).isupper()
            for name in cue.names:
                if counts[name] == 1 and (is_capitals or not name.isupper()):
                    self.leave(f"{name}:", self._line(cue.start))

    def _source(self, phrase: Phrase) -> str:
        return self._text[phrase.start : phrase.end]

    def _line(self, place: int) -> int:
        return bisect_right(self._line_starts, place)

    def _content(self, phrases: list[Phrase]) -> Iterator[str | Code]:
        for phrase in phrases:
            yield from [Code(Kind.WRAP)] * (phrase is not phrases[0])
            content = with_codes([self._source(phrase)], _IN_A_LANGUAGE, self._kept)
            content = with_codes(content, TAG, partial(_tag_code, phrase))
            yield from each_text(content, lambda text: [self.unescape(text)])

    def _kept(self, element: regex.Match[str]) -> Code | str:
        return Code(Kind.NOUN, element[0]) if self.keeps({"lang": element[1]}) else element[0]


class WebVtt(Srt):
    name = "WebVTT"
    escape, unescape = staticmethod(partial(html.escape, quote=False)), staticmethod(html.unescape)
    # A line of spaces may be part of a cue, as in YouTube's captions.
    blocks = regex.compile(rf"{_HEAD}(?:(?:(?:[ \t]+\n)++(?!(?:.+\n)?.*-->|{_NO_CUE.pattern}))?{_MORE})*")

    def is_cue(self, block: str, is_first: bool) -> bool:
        if is_first and (not block.startswith("WEBVTT") or "-->" in block):
            raise self.damaged(self.name, "it must begin with the line WEBVTT, and an empty line", "Add those.")
        return not _NO_CUE.match(block)


def _tag_code(phrase: Phrase, tag: regex.Match[str]) -> Code:
    """Among timestamps, every tag is an anchor, since YouTube puts a pair around each word."""
    if phrase.is_timed or not (name := regex.match(r"<(/?)([A-Za-z]+)", tag[0])):
        return Code(Kind.ANCHOR, tag[0])
    return Code(Kind.CLOSE if name[1] else Kind.OPEN, tag[0], name[2].lower(), role_of(name[2]))


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return 3600 * float(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _shared_out(translation: Content, phrases: list[Phrase], repeated: set[Phrase | None]) -> list[Content]:
    """Cut a translation into its phrases. Styling is closed at the end of a cue, and opened again in the next."""
    shares: list[Content] = [[]]
    opened: list[Code] = []
    for part in translation:
        if isinstance(part, Code) and part.kind is Kind.WRAP:
            first, second = phrases[len(shares) - 1 : len(shares) + 1]
            cut = opened if first.cue is not second.cue or {first, second} & repeated else []
            shares[-1] += [Code(Kind.CLOSE, f"</{code.name}>") for code in reversed(cut)]
            shares.append(list(cut))
            continue
        shares[-1].append(part)
        if isinstance(part, Code) and part.kind in (Kind.OPEN, Kind.CLOSE):
            opened = [*opened, part] if part.kind is Kind.OPEN else opened[:-1]
    return shares
