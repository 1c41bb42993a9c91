"""What the cues of subtitles say: their phrases between the marks, and which phrases make a sentence.

The marks are those of the subtitlers' style guides: a dash, `>>` or a name before a speaker's words, notes around a
lyric, and brackets around a sound.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import regex

TAG = regex.compile(r"</?[A-Za-z\d][^<>\n]*+>|\{(?:\\|[yY]:)[^{}\n]*+\}")
TIMESTAMP = regex.compile(r"<\d[\d:.]*+>")
_TAG_NAME = regex.compile(r"</?([A-Za-z]+)")
_VOICE = regex.compile(r"(?i)<(?:v\b|c\.|font\b)[^<>]*+>")  # a colour too stands for a speaker

# The patterns below read the text as `view_of` gives it.
_NOTES = "♪♫♬♩¶🎵🎶"
_NAME_WORD = r"\p{Lu}[\p{L}\p{M}\d.'’-]{0,20}+"
_HEADING = r"(?i:warning|caution|danger|attention|notice|note|tip|important|step|part|chapter|example|breaking)\b"
_NAME = rf"(?!{_HEADING}){_NAME_WORD}(?: (?:{_NAME_WORD}|#?\d{{1,3}}|&|and)){{0,3}}|[\p{{Lo}}\p{{M}}]{{1,12}}+"
_INITIALS = r"(?<=\()(?:\p{Lu}\.){2}(?=\))"  # as in "MAN (V.O.):"
_AFTER_A_NAME = r"(?=\0*+(?: ?[(\[][^()\[\]\n]{1,60}+[)\]])?\0*+ ?(?::(?!\d|/)|：))"
_LEAD = regex.compile(
    rf"(?:[\0\1\s{_NOTES}\[\]()（）:：>–—\u200e\u200f\ufe0f-]|\\N|&(?:gt|nbsp|lrm|rlm);|#(?![^\s\0])|"
    rf"{_INITIALS}|(?P<name>{_NAME}){_AFTER_A_NAME})*+"
)
_NEXT_TURN = rf"\0*+(?:[-–—(]|>>|&gt;|(?=\p{{Lu}}{{2}})(?:{_NAME}){_AFTER_A_NAME})"
_END = (
    rf"[\n\1\[\]{_NOTES}]|\\N|\Z|#(?=[\0 ]*+(?:\n|\Z))|\((?=[\p{{Lu}} ]{{5,40}}+\))|"
    rf" (?<=[\p{{STerm}}…]\0* )(?={_NEXT_TURN})"
)
_END_OF_SPEECH, _END_OF_A_SOUND = regex.compile(_END), regex.compile(rf"{_END}|[)）]")
_BRACKET = regex.compile(r"(?r)([\[(（])|[\])）]")
_NO_MARK = regex.compile(r"[\0\1\s\u200e\u200f]|\\N|&(?:nbsp|lrm|rlm);")

_STOP = regex.compile(r"\p{STerm}|…")
_FIRST_DOTS, _LAST_DOTS = regex.compile(r"(?:\.\.\.|…) ?"), regex.compile(r"(?r) ?(?:\.\.\.|…)$")
_UNFINISHED = regex.compile(r"(?r)(?:[\p{L}\p{M}\d%][\"'”’)]?|[,;:，、،][\"'”’]?| [-–—]|\b(?:Mrs?|Ms|Dr|Prof)\.)$")
_NEEDS_MORE = regex.compile(r"(?r)(?:[,，、،]|\b(?:an?|the|of|to|with|from|and|or|but|my|your|Mrs?\.|Ms\.|Dr\.))$")
_CONTINUES = regex.compile(r"[\"'“‘]?(?:[\p{Ll}\p{Lo}\d\p{Sc}]|I\b)")
_LONGEST_PAUSE = 2.0  # seconds between the cues of one sentence
_LONGEST_SENTENCE, _LONGEST_PASSAGE = 12, 60  # phrases
_MOST_REPEATED = 8  # phrases that stay on the screen from one cue to the next


@dataclass(eq=False)
class Cue:
    start: int  # of its text in the file
    end: int
    times: tuple[float, float]
    phrases: list[Phrase] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # of its speakers
    last_marks: str = ""  # those after its last phrase


@dataclass(eq=False)
class Phrase:
    """The words between two marks or line ends. Tags that enclose all of its words are not part of it."""

    cue: Cue
    start: int
    end: int
    words: str  # without tags
    marks: str  # those before it
    is_sound: bool
    voice: list[str]
    is_timed: bool  # whether its words have timestamps
    repeats: Phrase | None = None


def find_phrases(cue: Cue, text: str, view: str) -> None:
    """Fill in the cue's phrases and names. `view` is the file's `text` as `view_of` gives it."""
    done, is_sound = cue.start, False
    voice: list[str] = []
    while (lead := _LEAD.match(view, done, cue.end)) and (start := lead.end()) < cue.end:
        is_sound = bool(bracket[1]) if (bracket := _BRACKET.search(lead[0])) else is_sound
        stop = (_END_OF_A_SOUND if is_sound else _END_OF_SPEECH).search(view, start + 1, cue.end)
        assert stop
        done = start + len(view[start : stop.start()].rstrip("\0 \t"))
        own, voice = text[start:done], _VOICE.findall(text, *lead.span()) or voice
        marks = _NO_MARK.sub("", lead[0])
        cue.phrases.append(
            Phrase(cue, start, done, TAG.sub("", own), marks, is_sound, voice, bool(TIMESTAMP.search(own)))
        )
        cue.names += lead.captures("name")
    assert lead
    cue.names += lead.captures("name")
    cue.last_marks = _NO_MARK.sub("", lead[0])
    _include_partner_tags(cue, text)


def view_of(text: str) -> str:
    r"""Replace each character of a voice's tag with \1, and of any other tag with \0."""
    return TAG.sub(lambda tag: ("\1" if regex.match(r"<v\b", tag[0]) else "\0") * len(tag[0]), text)


def _include_partner_tags(cue: Cue, text: str) -> None:
    """Extend each phrase over an adjacent tag whose partner is inside a phrase, as `<i>` in `<i>A dog</i> runs`."""
    inside = {name for one in cue.phrases if not one.is_timed for name in _TAG_NAME.findall(text, one.start, one.end)}
    if names := "|".join(inside - {"v"}):
        opening, closing = regex.compile(rf"(?r)(?:<(?:{names})\b[^<>]*>)*"), regex.compile(rf"(?:</(?:{names})>)*")
        for phrase in cue.phrases:
            before, after = opening.match(text, cue.start, phrase.start), closing.match(text, phrase.end, cue.end)
            assert before
            assert after
            phrase.start, phrase.end = before.start(), after.end()
            phrase.voice = [] if before[0] else phrase.voice


def find_repeats(cues: list[Cue], text: str) -> None:
    """A rolling caption begins with the last lines of the cue before it."""

    def is_repeat(old: Phrase, new: Phrase) -> bool:
        return text[new.start : new.end] in (old.words, text[old.start : old.end]) and old.is_sound == new.is_sound

    for first, second in pairwise(cue for cue in cues if cue.phrases):
        most = min(len(first.phrases), len(second.phrases), _MOST_REPEATED) if _is_soon(first, second) else 0
        for count in range(most, 0, -1):
            if all(map(is_repeat, first.phrases[-count:], second.phrases)):
                for old, new in zip(first.phrases[-count:], second.phrases, strict=False):
                    new.repeats = old.repeats or old
                break


def passages(cues: list[Cue]) -> Iterator[list[Phrase]]:
    """Group the phrases that a sentence runs through. It may run past a sound, which is a passage of its own."""
    sounds: list[Phrase] = []
    speech: list[Phrase] = []
    marks = ""  # since the last speech
    for cue in cues:
        for phrase in (phrase for phrase in cue.phrases if not phrase.repeats):
            marks += phrase.marks
            if phrase.is_sound:
                sounds.append(phrase)
            else:
                phrase.marks, marks = marks, ""
                speech.append(phrase)
        marks += cue.last_marks
    yield from _grouped(sounds, [one.cue is other.cue and not other.marks for one, other in pairwise(sounds)])
    yield from _grouped(speech, _links(speech))


def _grouped(phrases: list[Phrase], links: list[bool]) -> Iterator[list[Phrase]]:
    group = phrases[:1]
    for phrase, is_linked in zip(phrases[1:], links, strict=True):
        if not is_linked or len(group) == _LONGEST_PASSAGE:
            yield group
            group = []
        elif _LAST_DOTS.search(group[-1].words) and group[-1].cue is not phrase.cue:
            _leave_out_dots(group[-1], phrase)
        group.append(phrase)
    yield from [group] if group else []


def _leave_out_dots(first: Phrase, second: Phrase) -> None:
    """Dots that carry a sentence over to the next cue stay where they are."""
    last, next_ = _LAST_DOTS.search(first.words), _FIRST_DOTS.match(second.words)
    if last and first.end - first.start == len(first.words) > len(last[0]):
        first.end, first.words = first.end - len(last[0]), first.words[: last.start()]
    if next_ and second.end - second.start == len(second.words) > len(next_[0]):
        second.start, second.words = second.start + len(next_[0]), second.words[next_.end() :]


def _links(speech: list[Phrase]) -> list[bool]:
    """Say of each phrase but the last whether the next continues it.

    Only punctuation shows where a sentence ends. If no full stop follows soon, each cue's words stay in that cue.
    """
    stops = [bool(_STOP.search(_LAST_DOTS.sub("", phrase.words))) for phrase in speech]
    cues_per_stop = len({phrase.cue for phrase in speech}) / max(sum(stops), 1)
    is_punctuated = any(stops) and cues_per_stop <= (4 if speech[0].words.islower() else 8)
    before_capitals = [one for one, other in pairwise(speech) if not _CONTINUES.match(other.words)]
    has_every_stop = 10 * (1 + sum(bool(_UNFINISHED.search(one.words)) for one in before_capitals)) < sum(stops)
    links, to_a_stop = [], _LONGEST_SENTENCE
    for (first, second), has_stop in zip(reversed(list(pairwise(speech))), reversed(stops), strict=False):
        to_a_stop = 1 if has_stop or _LAST_DOTS.search(second.words) else to_a_stop + 1
        stops_soon = to_a_stop < _LONGEST_SENTENCE
        if second.marks.strip("[]()（）") or (second.voice and second.voice != first.voice):
            is_linked = False
        elif first.cue is second.cue and not second.marks:
            is_linked = stops_soon or _goes_on(first.words, second.words, False)
        else:
            may_cross = is_punctuated and stops_soon and _may_cross(first, second)
            is_linked = may_cross and _goes_on(first.words, second.words, has_every_stop)
        links.append(is_linked)
        to_a_stop = to_a_stop if is_linked else _LONGEST_SENTENCE
    return links[::-1]


def _may_cross(first: Phrase, second: Phrase) -> bool:
    """Words never move between cues that have timestamps, or that repeat a caption as it grows word by word."""
    grows = second.words.startswith(first.words)
    return _is_soon(first.cue, second.cue) and not (first.is_timed or second.is_timed or grows)


def _goes_on(first: str, second: str, has_every_stop: bool) -> bool:
    """Return whether `second` continues the sentence. If the file omits no full stop, its capital may be a name's."""
    is_lower_case = bool(_CONTINUES.match(second))
    if _LAST_DOTS.search(first):
        return bool(_FIRST_DOTS.match(second)) or second[0].islower()
    if not _UNFINISHED.search(first):
        return False
    if first.isupper() or second.isupper():
        return is_lower_case or first.isupper() == second.isupper()
    return is_lower_case or has_every_stop or bool(_NEEDS_MORE.search(first))


def _is_soon(first: Cue, second: Cue) -> bool:
    return second.times[0] - first.times[1] <= _LONGEST_PAUSE
