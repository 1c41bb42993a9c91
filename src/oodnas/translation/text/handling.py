"""From a line as people write it to the sentences that a model can translate, and back."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import regex

from oodnas.corpora.text import UNSPACED
from oodnas.data.lexicon.table import Lexicon
from oodnas.translation.text.formulas import with_formulas
from oodnas.translation.text.glossary import Glossary
from oodnas.translation.text.layout import BRACKETS, LIST_MARKER, QUOTES, find_codes, with_layout
from oodnas.translation.text.projection import Mark, Pair, Projection, nest, phrase_of
from oodnas.translation.text.sentences import ENDING, SentenceSplitter, parts_that_fit, plain_ending, with_ending
from oodnas.translation.text.slots import ALL_SLOTS, HOLE, SLOT, SLOTS, MaskedSentence, have_slots
from oodnas.translation.text.spans import Kind, Span, SpanFinder, blanked, find_spans, joined, without_overlaps
from oodnas.translation.text.spelling import Recased, Truecaser, with_plain_letters
from oodnas.translation.text.vocabularies import Vocabulary

_RESERVED = regex.compile(f"[{HOLE}{ALL_SLOTS}\ud800-\udfff]")
_INVISIBLE = regex.compile("[\u00ad\u200b\u2060\ufeff]")
_CURLY_APOSTROPHE = regex.compile(r"(?<=\p{L})’(?=\p{L})")
_ENDS_WITHOUT_A_SPACE = regex.compile(rf"[{UNSPACED}。！？」』）]$|\s$")
# What comes before a sentence's first word, and its last word. An apostrophe may belong to either.
_LEAD = regex.compile(rf"(?:{LIST_MARKER.pattern}|(?!['’]\p{{Ll}}|[_&]\p{{L}})[^\p{{L}}\d¿¡])*+")
_LAST_WORD = regex.compile(r"(?r)[\p{L}\p{M}\d]['’]?")
_ENCLOSING = frozenset([*BRACKETS, *BRACKETS.values(), *QUOTES])
_MOST_MARKS = 40  # in one sentence


@dataclass(frozen=True)
class TextOptions:
    split: bool = True
    protect: bool = True  # spans, numbers, layout and punctuation, and with them casing and no-break spaces
    glossary: Glossary | None = None
    lexicon: Lexicon | None = None  # its fixed entries become slots, but only with `protect`


@dataclass(frozen=True)
class Sentence:
    ids: tuple[int, ...]
    masked: MaskedSentence
    recased: Recased
    source: str = ""  # with its slots and its own ending, and without its marks
    ending: str = ""
    marks: tuple[Mark, ...] = ()
    phrases: Mapping[str, Sentence] = field(default_factory=dict)  # the words inside each pair of marks


Part = Sentence | str  # a string is kept as it is


class _Line:
    """A line with a hole for each protected span, and with its layout taken out as marks."""

    def __init__(self, line: str, spans: list[Span]) -> None:
        self.spans: list[Span] = []
        self.marks: list[Mark] = []
        texts, views, size, done = [], [], 0, 0
        for span in [*spans, Span(len(line), len(line), "", Kind.ANCHOR)]:
            before = unicodedata.normalize("NFC", line[done : span.start])
            size, done = size + len(before), span.end
            if span.kind in SLOTS:
                self.spans.append(span)
                own, seen = HOLE, _as_the_splitter_sees(span)
            else:
                self.marks.append(Mark(size, span.text, span.kind))
                own = seen = {Kind.WRAP: " ", Kind.BREAK: "\n"}.get(span.kind, "")
            texts += [before, own]
            views += [before, seen]
            size += len(own)
        self.marks.pop()
        self.text, self.view = "".join(texts), "".join(views)
        self._holes = [found.start() for found in regex.finditer(HOLE, self.text)]
        self._places = [mark.at for mark in self.marks]
        self.partners: dict[int, int] = {}  # by index among the marks, both ways
        opened = []
        for index, mark in enumerate(self.marks):
            if mark.kind is Kind.OPEN:
                opened.append(index)
            elif mark.kind is Kind.CLOSE:
                self.partners |= {index: opened[-1], opened.pop(): index}

    def spans_in(self, start: int, end: int) -> list[Span]:
        return self.spans[bisect_left(self._holes, start) : bisect_left(self._holes, end)]

    def marks_of(self, start: int, end: int) -> range:
        """Return the marks that move with the words of this sentence. One at its edge does if its partner is inside."""
        inside = range(bisect_right(self._places, start), bisect_left(self._places, end))
        touching = range(bisect_left(self._places, start), bisect_right(self._places, end))
        moving = [index for index in touching if self.partners.get(index, -1) in inside]
        return range(min([inside.start, *moving]), max([inside.stop, *(index + 1 for index in moving)]))

    def as_it_was(self, start: int, end: int, marks: range) -> str:
        spans, parts = iter(self.spans_in(start, end)), []
        for mark in [*(self.marks[index] for index in marks), Mark(end, "", Kind.ANCHOR)]:
            parts += [regex.sub(HOLE, lambda _: next(spans).text, self.text[start : mark.at]), mark.text]
            start = max(start, mark.at + (mark.kind in (Kind.WRAP, Kind.BREAK)))
        return "".join(parts)


class TextHandler:
    def __init__(self, vocabulary: Vocabulary, language: str, max_tokens: int) -> None:
        self.vocabulary = vocabulary
        self.max_tokens = max_tokens
        self.knows_curly_apostrophe = any("’" in piece for piece in vocabulary.text_pieces)
        self.finder = SpanFinder(vocabulary.text_pieces, language)
        self.truecaser = Truecaser(vocabulary.subwords)
        self.splitter = SentenceSplitter(language, vocabulary.subwords)

    def take_apart(self, text: str, options: TextOptions) -> list[Part]:
        text = with_plain_letters(text, self.finder.find) if options.protect else text
        line = _Line(text, self._spans(text, options))
        parts: list[Part] = []
        done = marks_done = 0
        for start, end in self._sentence_bounds(line, options):
            marks = line.marks_of(start, end)
            own = [replace(line.marks[index], at=line.marks[index].at - start) for index in marks]
            before = line.text[max(start - 9, 0) : start]
            sentence = self._sentence(line.text[start:end], line.spans_in(start, end), own, options, before)
            parts += [line.as_it_was(done, start, range(marks_done, marks.start)), sentence]
            done, marks_done = end, marks.stop
        parts.append(line.as_it_was(done, len(line.text), range(marks_done, len(line.marks))))
        return [part for part in parts if part != ""]

    def write(
        self, sentence: Sentence, ids: list[int], options: TextOptions, phrases: Mapping[str, list[int]] | None = None
    ) -> str:
        """Return the text of the model's translation. `phrases` holds its translations of `sentence.phrases`."""
        masked = sentence.masked
        text = sentence.recased.restore(self.vocabulary.decode(ids, masked.fillings))
        if not options.protect:
            return masked.filled(masked.arranged(text, lambda _: ()))
        text = with_ending(masked.arranged(text, self.finder.find), sentence.ending)
        if not sentence.marks:
            return masked.filled(text)
        marks = list(sentence.marks)
        if shown := _shown_to_the_model(sentence.marks, sentence.source):
            written = [character for character in text if character in _ENCLOSING]
            if sorted(map(_family, written)) == sorted(_family(mark.text) for mark in shown):  # it has kept them itself
                marks = [mark for mark in marks if mark not in shown]
            else:
                text = " ".join("".join(character for character in text if character not in _ENCLOSING).split())
        translated = {phrase: self.vocabulary.decode(tokens, {}) for phrase, tokens in (phrases or {}).items()}
        return Projection(sentence.source, text, translated).write(marks, masked.filled)

    def _spans(self, line: str, options: TextOptions) -> list[Span]:
        """Glossary terms never match inside URLs or placeholders, but may hold a number or another script."""
        if not options.protect:
            reserved = (Span(*found.span(), found[0], Kind.MARK) for found in _RESERVED.finditer(line))
            return joined(without_overlaps(reserved, options.glossary.find(line) if options.glossary else []), line)
        codes = find_codes(line)
        rest = blanked(line, codes)
        found = [_in_its_quotes(span, line) for span in find_spans(rest)]
        terms = options.glossary.find(rest) if options.glossary else []
        terms = [term for term in terms if not any(_cuts(term, span) for span in found)]
        words = [Span(*fixed, Kind.NOUN) for fixed in options.lexicon.find_fixed(rest)] if options.lexicon else []
        spans = without_overlaps(codes, terms, found, self.finder.names(rest), words, self.finder.scripts(rest))
        runs = groupby(with_formulas(line, with_layout(line, spans), self.splitter.ranks), lambda s: s.kind in SLOTS)
        return [span for has_slots, run in runs for span in (joined(run, line) if has_slots else run)]

    def _sentence_bounds(self, line: _Line, options: TextOptions) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each stretch that the model is to translate."""

        def fits(part: str, start: int) -> bool:
            spans = line.spans_in(start, start + len(part))
            if not have_slots(spans) or len(line.marks_of(start, start + len(part))) > _MOST_MARKS:
                return False
            return len(self._encoded(part, spans, options).ids) <= self.max_tokens

        ends = set(self.splitter.sentence_ends(line.view) if options.split else [len(line.text)])
        ends = _around_quotations(line, ends) | {mark.at + 1 for mark in line.marks if mark.kind is Kind.BREAK}
        if options.split:  # a label, as in "**Note:** Dogs run."
            ends |= {m.at for m in line.marks if m.kind is Kind.CLOSE and line.text[m.at - 1 : m.at + 1] == ": "}
        for start, end in pairwise([0, *sorted(ends)]):
            for part in parts_that_fit(line.text[start:end], fits, start):
                first, last = _trimmed(line.view, start, start + len(part), options.protect)
                letters = sum(map(str.isalpha, line.text[first:last]))
                is_label = letters == 1 and line.text[first].isascii() and line.text[first + 1 : last] == "."  # as "A."
                if first < last and (not options.protect or (letters and not is_label)):
                    yield first, last
                start += len(part)

    def _sentence(self, text: str, spans: list[Span], marks: list[Mark], options: TextOptions, before: str) -> Sentence:
        if not options.protect:
            return self._encoded(text, spans, options)
        slots = iter(MaskedSentence(text, spans).fillings)
        source = regex.sub(HOLE, lambda _: next(slots), text)
        words, ending = text, ""
        if (last := _LAST_WORD.search(text.replace(HOLE, "0"))) and ENDING.fullmatch(text, last.end()):
            words, ending = text[: last.end()], text[last.end() :]
        for mark in reversed(_shown_to_the_model(marks, source)):
            words = words[: mark.at] + mark.text + words[mark.at :]
        continues = bool(regex.search(r"(?r)[\w,;] *$", before))
        sentence = self._encoded(words + plain_ending(ending), spans, options, continues)
        whole, phrases = phrase_of(Pair(0, len(source)), source), {}
        for phrase in sorted({phrase_of(pair, source) for pair in nest(marks, source).descendants()} - {whole}):
            if words := SLOT.sub("", phrase).strip():
                phrases[phrase] = self._encoded(words, [], options, continues=True)
        return replace(sentence, source=source, ending=ending, marks=tuple(marks), phrases=phrases)

    def _encoded(self, text: str, spans: list[Span], options: TextOptions, continues: bool = False) -> Sentence:
        if options.protect:
            text = regex.sub(r"\p{Zs}", " ", _INVISIBLE.sub("", text))
            text = text if self.knows_curly_apostrophe else _CURLY_APOSTROPHE.sub("'", text)
        masked = MaskedSentence(text, spans)
        recased = self.truecaser.recase(masked.text, continues) if options.protect else Recased(masked.text)
        return Sentence(tuple(self.vocabulary.encode(recased.text, masked.fillings)), masked, recased)


def _as_the_splitter_sees(span: Span) -> str:
    """Return one character in its place: a digit for a number, and 0 unless the number could be an ordinal."""
    if span.kind is Kind.NUMBER:
        return "1" if regex.fullmatch(r"\d{1,3}(\.\d{1,2})*", span.text) else "0"
    return " " if span.kind is Kind.MARK else "ǂ"  # a letter that is neither a capital nor a word


def _in_its_quotes(span: Span, line: str) -> Span:
    """Extend a span over the single quotes around it, as in `'%s'`. Elsewhere they may be apostrophes."""
    start, end = span.start, span.end
    if span.kind is Kind.NOUN and line[start - 1 : start] + line[end : end + 1] in ("''", "‘’"):
        start, end = start - 1, end + 1
    return replace(span, start=start, end=end, text=line[start:end])


def _around_quotations(line: _Line, ends: set[int]) -> set[int]:
    """Add sentence ends around a quotation that has several sentences, or that follows a colon."""
    ordered = sorted(ends)
    for index, partner in line.partners.items():
        opening, start, end = line.marks[index], line.marks[index].at, line.marks[partner].at
        if index > partner or opening.text not in {*_ENCLOSING, "'", "‘"}:
            continue
        following = ordered[min(bisect_right(ordered, start), len(ordered) - 1)]
        ends_a_sentence = not line.view[end : max(following, end)].strip()
        if line.view[following:end].strip() and line.view[start:following].strip():
            ends |= {start, end}
        elif ends_a_sentence and line.view[following : following + 1].islower():  # as in: "Stop!" he said.
            ends.discard(following)
        elif ends_a_sentence and line.view[max(start - 3, 0) : start].rstrip().endswith((":", "：")):
            ends.add(start)
    return ends


def _trimmed(view: str, start: int, end: int, protect: bool) -> tuple[int, int]:
    """Leave out the spaces at both ends and, with `protect`, list markers and stray punctuation."""
    if not protect:
        return end - len(view[start:end].lstrip()), start + len(view[start:end].rstrip())
    lead, last = _LEAD.match(view, start, end), _LAST_WORD.search(view, start, end)
    if not (lead and last):
        return end, end
    ending = ENDING.match(view, last.end(), end)
    return lead.end(), (ending or last).end()


def _shown_to_the_model(marks: Iterable[Mark], source: str) -> list[Mark]:
    """Return the brackets and quotes around a part of the sentence. A good model needs them to read it rightly."""
    whole = phrase_of(Pair(0, len(source)), source)
    pairs = [pair for pair in nest(list(marks), source).descendants() if {pair.open, pair.close} <= _ENCLOSING]
    ends = {end for p in pairs if phrase_of(p, source) != whole for end in ((p.start, p.open), (p.end, p.close))}
    return [mark for mark in marks if (mark.at, mark.text) in ends]


def _family(mark: str) -> str:
    """Each language has its own quotes."""
    return '"' if mark in QUOTES else unicodedata.normalize("NFKC", mark)


def _cuts(term: Span, span: Span) -> bool:
    overlaps = term.start < span.end and span.start < term.end
    return overlaps and not (term.start <= span.start and span.end <= term.end)


def put_together(parts: Iterable[object], translations: Iterator[str]) -> str:
    """Take a translation for each part that is no string. Two that touched get a space, if their script has it."""
    texts, follows_sentence = [""], False
    for part in parts:
        is_sentence = not isinstance(part, str)
        if is_sentence and follows_sentence and not _ENDS_WITHOUT_A_SPACE.search(texts[-1]):
            texts.append(" ")
        texts.append(part if isinstance(part, str) else next(translations))
        follows_sentence = is_sentence
    return "".join(texts)
