"""Reading `data.dictionary`, a bilingual word list, as each word with each of its senses."""

from collections import Counter
from collections.abc import Iterable, Iterator

import regex

from oodnas.corpora.prepared import PreparedData
from oodnas.corpora.sources import open_source
from oodnas.data.text import Pair
from oodnas.errors import DataError
from oodnas.pipeline.held_out import HeldOut
from oodnas.settings import DataSettings, Source
from oodnas.text.dictionary import WHOLE_WORD

_NOTE = regex.compile(r"\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>|\{[^{}]*\}|(?<!\S)/[^/\s][^/]*/(?!\S)")
_BETWEEN_SENSES = regex.compile(r"[,;|،、，；]|\s/\s|(?<=\w\w)/(?=\w\w)|(?<!\S)\d{1,2}[.)](?!\S)")
_PLAIN = regex.compile(r"(?=.*\p{L})[\p{L}\p{M}\d '’\u200c\u200d-]+")  # not a pattern such as "blind sb./sth."
_SAMPLE = 20_000  # training pairs, by which the list's columns are checked
_SIGNS_OF_A_SWAP = 3

Words = tuple[Counter[str], Counter[str]]  # how often each occurs, on each side


def read_word_list(settings: DataSettings, data: PreparedData) -> list[Pair]:
    """Return each word or phrase with each of its senses, without the notes."""
    assert settings.dictionary
    try:
        rows = _rows(settings, settings.dictionary)
    except DataError as error:
        raise DataError(f"data.dictionary: {error}") from error
    entries = [(word, sense) for words, senses in rows for word in _senses(words) for sense in _senses(senses)]
    if not entries:
        raise DataError("data.dictionary has no entries. Write a word, a tab and its translation on each line.")
    words = count_words(data.train.sample(_SAMPLE).decode(data.tokenizer))
    if settings.check_languages:
        _check_direction(entries, words, settings)
    sources, targets = (_as_in_text([entry[side] for entry in entries], words[side]) for side in (0, 1))
    held_out = HeldOut(data)
    return [entry for entry in zip(sources, targets, strict=True) if not all(map(held_out.is_in, entry))]


def _rows(settings: DataSettings, source: Source) -> list[Pair]:
    """Unlike a corpus, a list without a header may have further columns of text. They are notes."""

    def read(source: Source) -> list[Pair]:
        corpus = open_source(source, settings.src, settings.tgt, settings.encoding, settings.check_hashes)
        return list(corpus.pairs())

    try:
        return read(source)
    except DataError as error:
        if source.src_column or "columns" not in str(error):
            raise
    return read(source.model_copy(update={"src_column": "1", "tgt_column": "2"}))


def _senses(cell: str) -> Iterator[str]:
    while (plain := _NOTE.sub(" ", cell)) != cell:
        cell = plain
    return filter(_PLAIN.fullmatch, (" ".join(sense.split()) for sense in _BETWEEN_SENSES.split(cell)))


def count_words(pairs: Iterable[Pair]) -> Words:
    counts: Words = Counter(), Counter()
    for pair in pairs:
        for side in (0, 1):
            counts[side].update(WHOLE_WORD.findall(pair[side]))
    return counts


def _check_direction(entries: list[Pair], words: Words, settings: DataSettings) -> None:
    known = [set(map(str.lower, side)) for side in words]
    listed = [{entry[side].lower() for entry in entries} for side in (0, 1)]
    right, wrong = (sum(len(listed[side] & known[side ^ swap]) for side in (0, 1)) for swap in (0, 1))
    if wrong >= _SIGNS_OF_A_SWAP and wrong > 2 * right:
        raise DataError(
            f"data.dictionary looks swapped: its {settings.src} column has {settings.tgt} words. Add a first line "
            "that gives each column its language code."
        )


def _as_in_text(column: list[str], words: Counter[str]) -> list[str]:
    """Some lists give every entry a capital. Undo that, unless the language writes these words so."""
    has_capitals = sum(entry[0].isupper() for entry in column) > 0.9 * len(column)
    if has_capitals and sum(words[entry.lower()] - words[entry] for entry in set(column)) >= 0:
        return [entry[0].lower() + entry[1:] if entry[1:] == entry[1:].lower() else entry for entry in column]
    return column
