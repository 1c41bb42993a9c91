"""Translating lines of text, whichever engine runs the model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from oodnas.config import MAX_BATCH_SIZE, MAX_BEAM
from oodnas.config.settings import DecodeSettings
from oodnas.corpora.parallel import chunked
from oodnas.corpora.text import Languages, Pair
from oodnas.data.lexicon.completion import Completer
from oodnas.data.lexicon.offering import Offerer
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.token_store import Indices, Sentences, padded_offers
from oodnas.data.tokenizer import Subwords, Tokenizer
from oodnas.errors import SettingsError
from oodnas.progress import progress_bar
from oodnas.translation.beam import Beam, Constraints, Decoder, Hypothesis, TokenRules
from oodnas.translation.corrections import Corrector
from oodnas.translation.doubts import Judge, Translation, best_combinations
from oodnas.translation.model_config import TextConfig, TranslatorConfig
from oodnas.translation.text.glossary import Glossary
from oodnas.translation.text.handling import Sentence, TextHandler, TextOptions, put_together
from oodnas.translation.text.layout import typed_lines
from oodnas.translation.text.sentences import parts_that_fit
from oodnas.translation.text.slots import MaskedSentence
from oodnas.translation.text.vocabularies import SlotVocabulary, Vocabulary

if TYPE_CHECKING:
    from typing_extensions import Unpack

BATCH_SIZE = 64  # sentences
_MOST_HYPOTHESES = 2048  # at once, to bound memory. A translation does not depend on its batch

Found = list[list[Hypothesis]]  # for each source, the best first


class Options(TypedDict, total=False):
    """How to translate. What is left out, or None, is as the model's config says."""

    beam: int | None
    length_penalty: float | None
    repeat_penalty: float | None
    split: bool | None  # translate each sentence of a line alone
    protect: bool | None  # keep addresses, placeholders, tags, emoji and numbers; read capitals as plain text
    glossary: Glossary | Mapping[str, str | None] | str | PathLike[str] | None  # terms, or their file
    batch_size: int | None
    progress: str | None  # the title of a progress bar


class BaseTranslator:
    """All that translators share: the options, and the handling of text. A subclass searches for the translations."""

    tokenizer: Subwords
    config: TextConfig
    lexicon: Lexicon | None = None
    corrections: Mapping[str, str] = {}  # by source: the sentences that people have corrected
    largest_batch = MAX_BATCH_SIZE

    @property
    def languages(self) -> Languages:
        return self.config.src, self.config.tgt

    @property
    def vocabulary(self) -> Vocabulary:
        raise NotImplementedError

    def running(self) -> AbstractContextManager[object]:
        """Get the engine ready for a number of batches."""
        return nullcontext()

    def search_batch(self, sources: list[Sequence[int]], masked: list[MaskedSentence] | None, beam: Beam) -> Found:
        """Return the best hypotheses for each source. `masked` holds their slots, unless the text is taken as it is."""
        raise NotImplementedError

    def translate(self, lines: Iterable[str], **options: Unpack[Options]) -> list[str]:
        """Return one translation for each line, in order. `Options` lists the keyword arguments.

        A text with line breaks in it is translated a line at a time, as a file is.
        """
        return [one.text for one in self.translate_with_doubts(lines, **options)]

    def translate_with_doubts(self, lines: Iterable[str], **options: Unpack[Options]) -> list[Translation]:
        """Return the same translations, each with its `text`, `confidence` and `doubts`."""
        return [best[0] for best in self.translate_n_best(lines, 1, **options)]

    def translate_n_best(self, lines: Iterable[str], n: int, **options: Unpack[Options]) -> list[list[Translation]]:
        """Return up to `n` different translations of each line, the best first, with their scores and doubts."""
        if isinstance(lines, str):
            raise TypeError("translate takes a list of sentences. For one, write translate([sentence])[0].")
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"There is no option '{min(unknown)}'. Choose from: {', '.join(Options.__annotations__)}.")
        decode, text = self.decode_settings(options), self.text_options(options)
        if not 1 <= n <= MAX_BEAM:
            raise SettingsError(f"The number of translations ({n}) must be from 1 to {MAX_BEAM}.")
        beam = Beam(max(decode.beam, n), decode.length_penalty, decode.repeat_penalty, n)
        texts = list(map(typed_lines, lines))
        lines = [line for parts in texts for line in parts[::2]]
        found = iter(self._as_real_text(lines, beam, text, options) if text else self._as_it_is(lines, beam, options))
        results = []
        for own in texts:
            best = best_combinations([next(found) for _ in own[::2]], n, partial(_with_line_ends, own[1::2]))
            results.append([one.as_spelled_in("".join(own)) for one in best])
        return results

    def bits_per_character(self, pairs: Sequence[Pair]) -> float | None:
        """Return how surprised the model is by the references, or None if its engine cannot tell."""
        return None

    def count_parameters(self) -> int | None:
        """Return the model's size, or None if its engine cannot tell."""
        return None

    def decode_settings(self, options: Options) -> DecodeSettings:
        own = self.config.decode.model_dump()
        if (beam := options.get("beam")) is not None and not 1 <= beam <= MAX_BEAM:
            raise SettingsError(f"beam ({beam}) must be from 1 to {MAX_BEAM}.")
        if (batch_size := options.get("batch_size")) is not None and batch_size < 1:
            raise SettingsError(f"batch_size ({batch_size}) must be at least 1.")
        return DecodeSettings.parse(own | {k: value for k, value in options.items() if k in own and value is not None})

    def text_options(self, options: Options) -> TextOptions | None:
        """Return None where lines go to the model as they are, which is how the paper's runs are scored."""
        default, glossary = self.config.decode.real_text, options.get("glossary")
        split, protect = (default if (own := options.get(key)) is None else bool(own) for key in ("split", "protect"))
        if not (split or protect or glossary is not None):
            return None
        if isinstance(glossary, str | PathLike):
            glossary = Glossary.read(glossary, self.languages)
        elif isinstance(glossary, Mapping):
            glossary = Glossary(glossary)
        elif not isinstance(glossary, Glossary | None):
            raise SettingsError("glossary: give a file's path, or a dict from terms to their translations.")
        return TextOptions(split, protect, glossary, self.lexicon)

    @cached_property
    def _handler(self) -> TextHandler:
        return TextHandler(self.vocabulary, self.config.src, self.config.max_tokens)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.lexicon, self.vocabulary.subwords)

    @cached_property
    def corrector(self) -> Corrector:
        return Corrector(self.corrections, self.lexicon)

    def _as_it_is(self, lines: list[str], beam: Beam, options: Options) -> list[list[Translation]]:
        parts = [encode_in_parts(line, self.tokenizer, self.config.max_tokens) for line in lines]
        sources = [ids for line in parts for ids in line]

        def translation(source: list[int], one: Hypothesis) -> Translation:
            text = self.tokenizer.decode(one.tokens)
            return Translation(text, one.score, *self._judge(self.tokenizer.decode(source), 0, text, one.log_prob))

        found = zip(sources, self._search(sources, None, beam, options), strict=True)
        texts = ([translation(source, one) for one in best] for source, best in found)
        ranked = [best_combinations([next(texts) for _ in line], beam.n_best, _with_spaces) for line in parts]
        return [[own] if own else best for own, best in zip(map(self.corrector.whole, lines), ranked, strict=True)]

    def _as_real_text(
        self, lines: list[str], beam: Beam, text: TextOptions, options: Options
    ) -> list[list[Translation]]:
        if text.glossary:
            text.glossary.check_direction(lines)
        pieces = [list(self.corrector.split(line, self._handler.splitter if text.split else None)) for line in lines]
        parts = [
            [part for one in line for part in (self._handler.take_apart(one, text) if isinstance(one, str) else [one])]
            for line in pieces
        ]
        sentences = [part for line in parts for part in line if isinstance(part, Sentence)]
        units = [unit for sentence in sentences for unit in (sentence, *sentence.phrases.values())]
        found = iter(self._search([one.ids for one in units], [one.masked for one in units], beam, options))

        def translations(sentence: Sentence) -> list[Translation]:
            best, phrases = next(found), {phrase: next(found)[0].tokens for phrase in sentence.phrases}
            kept = sum(len(filling.span.text) for filling in sentence.masked.fillings.values())
            written = ((one, self._handler.write(sentence, one.tokens, text, phrases)) for one in best)
            judge = partial(self._judge, sentence.masked.text, kept)
            return [Translation(own, one.score, *judge(own, one.log_prob)) for one, own in written]

        texts, results = map(translations, sentences), []
        for line, own in zip(pieces, parts, strict=True):
            choices = [next(texts) if isinstance(one, Sentence) else [one] for one in own if not isinstance(one, str)]
            uncorrected = "\n".join(one for one in line if isinstance(one, str) and text.protect)
            foreign = [span.text for span in self._handler.finder.scripts(uncorrected)]
            best = best_combinations(choices, beam.n_best, partial(put_together, own))
            results.append([one.having_copied(foreign) for one in best])
        return results

    def _search(
        self, sources: Sequence[Sequence[int]], masked: list[MaskedSentence] | None, beam: Beam, options: Options
    ) -> Found:
        results: dict[int, list[Hypothesis]] = {}
        longest_first = sorted(range(len(sources)), key=lambda row: -len(sources[row]))
        batch_size = min(options.get("batch_size") or BATCH_SIZE, _MOST_HYPOTHESES // beam.size, self.largest_batch)
        with self.running(), progress_bar(options.get("progress"), " sentences", len(sources)) as bar:
            for rows in chunked(longest_first, batch_size):
                slots = masked and [masked[row] for row in rows]
                found = self.search_batch([sources[row] for row in rows], slots, beam)
                results |= dict(zip(rows, found, strict=True))
                bar.update(len(rows))
        return [results[row] or [Hypothesis(-math.inf, [], -math.inf)] for row in range(len(sources))]


class BeamTranslator(BaseTranslator):
    """One of our own models, under our beam search. A subclass supplies the engine."""

    tokenizer: Tokenizer
    config: TranslatorConfig

    @property
    def uses_offers(self) -> bool:
        raise NotImplementedError

    def start(self, source: Indices, offers: Indices | None) -> Decoder:
        """Begin to decode a batch of sources, [sentences, length]."""
        raise NotImplementedError

    @property
    def vocabulary(self) -> Vocabulary:
        return self._rules.vocabulary

    @cached_property
    def _rules(self) -> TokenRules:
        return TokenRules(SlotVocabulary(self.tokenizer, self.config.slots))

    @cached_property
    def offerer(self) -> Offerer:
        return Offerer(self.lexicon or Lexicon({}), self.tokenizer)

    @cached_property
    def _completer(self) -> Completer:
        return Completer(self.offerer.lexicon)

    def search_batch(self, sources: list[Sequence[int]], masked: list[MaskedSentence] | None, beam: Beam) -> Found:
        source = Sentences.from_lists(sources).padded(np.arange(len(sources)))
        offers = padded_offers(list(map(self.offerer, sources))) if self.uses_offers else None
        constraints = Constraints(self._rules, masked, rewarded=not self.uses_offers) if masked else None
        found = beam.search(self.start(source, offers), source, None, constraints)
        if (most_seen := self.config.put_back) is None:
            return found
        return [
            [one._replace(tokens=self._completed(ids, one.tokens, most_seen)) for one in best]
            for ids, best in zip(sources, found, strict=True)
        ]

    def _completed(self, source: Sequence[int], tokens: list[int], most_seen: int) -> list[int]:
        """Return the translation's tokens, with the words that it left out put back."""
        ours, theirs = (self.tokenizer.spell(ids)[0].strip() for ids in (source, tokens))
        return self.tokenizer.encode_word(self._completer.completed(ours, theirs, most_seen), after_a_space=True)


def _with_spaces(texts: Iterator[str]) -> str:
    return " ".join(filter(None, texts))


def _with_line_ends(ends: list[str], lines: Iterator[str]) -> str:
    return "".join(map(str.__add__, lines, [*ends, ""]))


def encode_in_parts(line: str, tokenizer: Subwords, max_tokens: int) -> list[list[int]]:
    """Return the line's ids, in parts of at most `max_tokens`. A blank line has no parts."""
    parts = parts_that_fit(line, lambda part, _: len(tokenizer.encode([part])[0]) <= max_tokens)
    return [ids for ids in tokenizer.encode(parts) if len(ids) > 1]
