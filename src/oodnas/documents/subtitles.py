"""SRT and WebVTT. Only the cues' text is replaced, and a sentence that spans cues is translated whole.

Subtitle libraries would write the file anew, without WebVTT's notes, regions and cue settings.
"""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import regex

from oodnas.documents.segments import Code, Content, TextDocument
from oodnas.text.spans import Kind

_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)[,.](\d{1,3})"
_CUE = regex.compile(rf"(?:.*\n)?[ \t]*{_TIME}[ \t]*-->[ \t]*{_TIME}(?:[ \t].*)?(?:\n|$)(?:[ \t]+\n)*")
_LINE, _TIMES = r"[ \t]*\S.*(?:\n|$)", rf"[ \t]*{_TIME}[ \t]*-->"
_HEAD = rf"(?m)^{_LINE}(?:(?={_TIMES}){_LINE})?"
_MORE = rf"(?!(?:\d+[ \t]*\n)?{_TIMES}){_LINE}"  # the next cue ends a block, even with no empty line before it
_NO_CUE = regex.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)(?!\S)")
_TAG = r"</?[A-Za-z\d][^<>\n]*+>|\{(?:\\|[yY]:)[^{}\n]*+\}"
_STYLED = regex.compile(rf"(?s)((?:{_TAG})*+)(.*?)((?:{_TAG})*+\s*)")
_INSIDE = regex.compile(rf"({_TAG}|[ \t]*\n[ \t]*|\\N)")
_NEW_SPEAKER = regex.compile(rf"(?:(?!<v\b){_TAG})*+(?:[-–—]|>>|&gt;|<v\b|[\p{{Lu}} ]{{2,}}:)")
_LONGEST_PAUSE, _MOST_CUES = 2.0, 6  # seconds between the cues of one sentence; the cues that one may span


@dataclass(frozen=True)
class _Cue:
    start: int  # of its text in the file, inside any styling of the whole cue
    end: int
    text: str
    styling: str
    times: tuple[float, float]


class Srt(TextDocument):
    name = "SRT"
    blocks = regex.compile(rf"{_HEAD}(?:{_MORE})*")

    def read(self) -> None:
        text, done = self.text().replace("\r", "\n"), 0
        self.pieces = []
        for cues in _sentences(list(self._cues(text))):
            content = self._content(cues[0].text)
            for previous, cue in pairwise(cues):
                content += [Code(Kind.WRAP, text[previous.end : cue.start], "cue"), *self._content(cue.text)]
            start, end = cues[0].start, cues[-1].end
            self.pieces += [text[done:start], self.passage(content, self._write, text[start:end])]
            done = end
        self.pieces.append(text[done:])

    def escape(self, text: str) -> str:
        return text

    def unescape(self, text: str) -> str:
        return text

    def is_cue(self, block: str, is_first: bool) -> bool:
        return True

    def _cues(self, text: str) -> Iterator[_Cue]:
        for number, block in enumerate(self.blocks.finditer(text)):
            if not self.is_cue(block[0], not number):
                continue
            head = _CUE.match(text, *block.span())
            if not head or "-->" in text[head.end() : block.end()]:
                line = text.count("\n", 0, block.start()) + 1
                reason = f"line {line} begins no cue with times like 00:01:02,500 --> 00:01:04,000"
                raise self.damaged(self.name, reason, "Correct the times, and put one empty line between cues.")
            styled = _STYLED.fullmatch(text, head.end(), block.end())
            assert styled
            times = _seconds(*head.groups()[:4]), _seconds(*head.groups()[4:])
            has_own_tags = regex.search(_TAG, styled[2])  # which may be the partners of those at its ends
            start, end = (head.end(), head.end() + len(styled[0].rstrip())) if has_own_tags else styled.span(2)
            yield _Cue(start, end, text[start:end], "" if has_own_tags else styled[1], times)

    def _content(self, text: str) -> Content:
        content: Content = []
        parts = _INSIDE.split(text)
        for index, part in enumerate(parts):
            if not index % 2:
                content.append(self.unescape(part))
            elif "\n" in part:
                is_new = _NEW_SPEAKER.match("".join(parts[index + 1 : index + 6]))
                content.append(Code(Kind.BREAK if is_new else Kind.WRAP, "\n"))
            elif part == "\\N":
                content.append(Code(Kind.WRAP, part))
            elif tag := regex.match(r"<(/?)([A-Za-z]+)", part):
                content.append(Code(Kind.CLOSE if tag[1] else Kind.OPEN, part, tag[2].lower()))
            else:
                content.append(Code(Kind.ANCHOR, part))
        return content

    def _write(self, content: Content) -> str:
        """An empty line would end its cue. A cue for which no word is left shows an ellipsis."""
        cues: list[Content] = [[]]
        between = []
        for part in content:
            if isinstance(part, Code) and part.name == "cue":
                cues.append([])
                between.append(part.value)
            else:
                cues[-1].append(part)
        texts = (regex.sub(r"\n\s*\n", "\n", self.written(cue, self.escape)).strip() or "…" for cue in cues)
        return "".join(text + following for text, following in zip(texts, [*between, ""], strict=True))


class WebVtt(Srt):
    name = "WebVTT"
    # A line of spaces may be part of a cue, as in YouTube's captions.
    blocks = regex.compile(rf"{_HEAD}(?:(?:(?:[ \t]+\n)++(?!(?:.+\n)?.*-->|{_NO_CUE.pattern}))?{_MORE})*")

    def escape(self, text: str) -> str:
        return html.escape(text, quote=False)

    def unescape(self, text: str) -> str:
        return html.unescape(text)

    def is_cue(self, block: str, is_first: bool) -> bool:
        if is_first and (not block.startswith("WEBVTT") or "-->" in block):
            raise self.damaged(self.name, "it must begin with the line WEBVTT, and an empty line", "Add those.")
        return not _NO_CUE.match(block)


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * float(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _sentences(cues: list[_Cue]) -> Iterator[list[_Cue]]:
    """Group the cues that a sentence runs through."""
    group: list[_Cue] = []
    for cue in cues:
        if group and (len(group) == _MOST_CUES or not _goes_on(group[-1], cue)):
            yield group
            group = []
        group.append(cue)
    yield from [group] if group else []


def _goes_on(first: _Cue, second: _Cue) -> bool:
    if regex.search(_TAG, first.text + second.text) or second.times[0] - first.times[1] > _LONGEST_PAUSE:
        return False
    if _NEW_SPEAKER.match(second.text) or ("<v" in second.styling and second.styling != first.styling):
        return False
    is_unfinished = bool(regex.search(r"(?r)[\p{L}\p{M}\d,，、]$", first.text))
    return is_unfinished and (first.text.endswith(",") or bool(regex.match(r"[\p{Ll}\p{Lo}\d]|I\b", second.text)))
