"""From a line as people write it to the sentences that a model can translate, and back."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import regex

from oodnas.data.text import UNSPACED
from oodnas.text.casing import Recased, Truecaser
from oodnas.text.glossary import Glossary
from oodnas.text.sentences import parts_that_fit, sentence_ends
from oodnas.text.slots import ALL_SLOTS, HOLE, MaskedSentence, SlotVocabulary, have_slots, with_holes
from oodnas.text.spans import Kind, Span, UnseenScripts, find_spans, joined, without_overlaps

_AS_THE_SPLITTER_SEES_IT = {Kind.NUMBER: "1", Kind.NOUN: "X", Kind.MARK: " "}
_RESERVED = regex.compile(f"[{HOLE}{ALL_SLOTS}\ud800-\udfff]")
_INVISIBLE = regex.compile("[\u00ad\u200b\u2060\ufeff]")
_ENDS_WITHOUT_A_SPACE = regex.compile(rf"[{UNSPACED}。！？」』）]$|\s$")


@dataclass(frozen=True)
class TextOptions:
    split: bool = True
    protect: bool = True  # spans and numbers, and with them casing and no-break spaces
    glossary: Glossary | None = None


@dataclass(frozen=True)
class Sentence:
    ids: tuple[int, ...]
    masked: MaskedSentence
    recased: Recased


Part = Sentence | str  # a string is kept as it is


class TextHandler:
    def __init__(self, vocabulary: SlotVocabulary, language: str, max_tokens: int) -> None:
        self.vocabulary = vocabulary
        self.language = language
        self.max_tokens = max_tokens
        self.scripts = UnseenScripts(vocabulary.text_pieces)
        self.truecaser = Truecaser(vocabulary.tokenizer)

    def take_apart(self, line: str, options: TextOptions) -> list[Part]:
        spans = self._spans(line, options)
        text = unicodedata.normalize("NFC", with_holes(line, spans))
        holes = [found.start() for found in regex.finditer(HOLE, text)]
        kinds = (_AS_THE_SPLITTER_SEES_IT[span.kind] for span in spans)
        view = regex.sub(HOLE, lambda _: next(kinds), text)

        def spans_in(start: int, end: int) -> list[Span]:
            return spans[bisect_left(holes, start) : bisect_left(holes, end)]

        def kept(start: int, end: int) -> str:
            own = iter(spans_in(start, end))
            return regex.sub(HOLE, lambda _: next(own).text, text[start:end])

        def fits(part: str, start: int) -> bool:
            own = spans_in(start, start + len(part))
            return have_slots(own) and len(self._sentence(part, own, options).ids) <= self.max_tokens

        parts: list[Part] = []
        for start, end in pairwise([0, *(sentence_ends(view, self.language) if options.split else [len(text)])]):
            for number, part in enumerate(parts_that_fit(text[start:end], fits, start)):
                end = start + len(part)
                # Spaces and marks at either end stay where they are.
                first, last = end - len(view[start:end].lstrip()), start + len(view[start:end].rstrip())
                if first < last and (not options.protect or any(map(str.isalpha, text[first:last]))):
                    sentence = self._sentence(text[first:last], spans_in(first, last), options, number > 0)
                    parts += [kept(start, first), sentence, kept(last, end)]
                else:
                    parts.append(kept(start, end))
                start = end
        return [part for part in parts if part != ""]

    def write(self, sentence: Sentence, ids: list[int], options: TextOptions) -> str:
        """Return the text of the model's translation."""
        text = sentence.recased.restore(self.vocabulary.decode(ids, sentence.masked.fillings))
        return sentence.masked.restore(text, self._protected if options.protect else lambda _: ())

    def _protected(self, text: str) -> list[Span]:
        return without_overlaps(find_spans(text), self.scripts.find(text))

    def _spans(self, line: str, options: TextOptions) -> list[Span]:
        """A term may hold a number or another script, but no address or placeholder is searched for terms."""
        terms = list(options.glossary.find(line)) if options.glossary else []
        if not options.protect:
            reserved = (Span(*found.span(), found[0], Kind.MARK) for found in _RESERVED.finditer(line))
            return joined(without_overlaps(reserved, terms), line)
        found = list(find_spans(line))
        whole_terms = [t for t in terms if not any(_cuts(t, span) for span in found)]
        return joined(without_overlaps(whole_terms, found, self.scripts.find(line)), line)

    def _sentence(self, text: str, spans: list[Span], options: TextOptions, continues: bool = False) -> Sentence:
        if options.protect:
            text = regex.sub(r"\p{Zs}", " ", _INVISIBLE.sub("", text))
        masked = MaskedSentence(text, spans)
        recased = self.truecaser.recase(masked.text, continues) if options.protect else Recased(masked.text)
        return Sentence(tuple(self.vocabulary.encode(recased.text)), masked, recased)


def _cuts(term: Span, span: Span) -> bool:
    overlaps = term.start < span.end and span.start < term.end
    return overlaps and not (term.start <= span.start and span.end <= term.end)


def put_together(parts: Iterable[Part], translations: Iterator[str]) -> str:
    """Take a translation for each sentence. Two that had no space between them get one, if their script has it."""
    texts, follows_sentence = [""], False
    for part in parts:
        is_sentence = isinstance(part, Sentence)
        if is_sentence and follows_sentence and not _ENDS_WITHOUT_A_SPACE.search(texts[-1]):
            texts.append(" ")
        texts.append(part if isinstance(part, str) else next(translations))
        follows_sentence = is_sentence
    return "".join(texts)
