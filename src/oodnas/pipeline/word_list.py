"""What a run knows of words beside its training pairs: `data.dictionary`, or the lexicon of `init_from`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from oodnas.config.settings import DataSettings, Settings
from oodnas.corpora.corpus import Corpus
from oodnas.corpora.formats.lists import word_senses
from oodnas.corpora.languages import standard_code
from oodnas.corpora.sources import open_source
from oodnas.corpora.text import Languages, Pair
from oodnas.data.lexicon.learning import Background, from_word_list
from oodnas.data.lexicon.table import WHOLE_WORD, Lexicon, read_lexicon
from oodnas.data.lexicon.words import MOST_WORDS
from oodnas.data.prepared import PreparedData
from oodnas.errors import DataError
from oodnas.pipeline.held_out import HeldOut
from oodnas.progress import log
from oodnas.storage.files import cache_folder, fingerprint, write_text
from oodnas.translation.loading import locate

_PARSING = 1  # part of the cache key: raise it whenever the same list would give other entries
_SAMPLE = 50_000  # training pairs and entries, by which the columns are checked and a sense's frequency is counted
_SIGNS_OF_A_SWAP = 3
_CAPITALISING_NOUNS = ("de", "lb", "gsw", "nds", "bar")  # languages

Words = tuple[Counter[str], Counter[str]]  # how often each occurs, on each side


def read_word_list(settings: DataSettings, data: PreparedData) -> list[Pair]:
    """Return each word or phrase with each of its senses, without the notes."""
    assert settings.dictionary
    languages = settings.src, settings.tgt
    try:
        corpus = open_source(settings.dictionary, *languages, settings.encoding, settings.check_hashes, "word list")
        entries = _cached_senses(corpus, languages)
    except DataError as error:
        raise DataError(f"data.dictionary: {error}") from error
    if not entries:
        raise DataError("data.dictionary has no entries. Write a word, a tab and its translation on each line.")
    words = count_words(data.train.sample(_SAMPLE).decode(data.tokenizer))
    if settings.check_languages:
        _check_direction(entries[:: len(entries) // _SAMPLE + 1], words, settings)
    sources, targets = (_as_in_text([entry[n] for entry in entries], words[n], languages[n]) for n in (0, 1))
    is_held_out = HeldOut(data).is_in
    held_out = set(filter(is_held_out, set(sources)))
    return [pair for pair in zip(sources, targets, strict=True) if not (pair[0] in held_out and is_held_out(pair[1]))]


def _cached_senses(corpus: Corpus, languages: Languages) -> list[Pair]:
    """A large list takes many seconds to parse, and every start of its run needs it."""
    path = cache_folder() / "word-lists" / f"{fingerprint([_PARSING, languages, corpus.identity()])}.json"
    with suppress(OSError, ValueError):  # a missing or damaged copy is made again
        return list(map(tuple, json.loads(path.read_bytes())))
    write_text(path, json.dumps(entries := word_senses(corpus.raw_pairs(), languages, corpus.label)))
    return entries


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


def _as_in_text(column: list[str], words: Counter[str], language: str) -> list[str]:
    """Some lists give every entry a capital. Undo that, if the training text has most of them in lower case."""
    has_capitals = sum(entry[0].isupper() for entry in column) > 0.9 * len(column)
    if not has_capitals or standard_code(language) in _CAPITALISING_NOUNS:
        return column
    lowered = {entry: entry[0].lower() + entry[1:] for entry in column if entry[1:] == entry[1:].lower()}
    names = {entry for entry, lower in lowered.items() if words[entry] and not words[lower]}
    if sum(words[lower] > 0 for lower in lowered.values()) <= len(names):
        return column
    return [entry if entry in names else lowered.get(entry, entry) for entry in column]


def with_known_words(data: PreparedData, settings: Settings, word_list: list[Pair]) -> PreparedData:
    """Return the data with the entries on top of which its lexicon is learned."""
    start = read_lexicon(locate(settings.init_from)) if settings.init_from else None
    known: Lexicon | None = start and Background(start.learned, start.fixed)
    if word_list:
        known = from_word_list(word_list, count_words(data.train.sample(_SAMPLE).decode(data.tokenizer))[1])
    return data.derived(partial(PreparedData.knowing, words=known)) if known else data


def fixed_entries(data: PreparedData, word_list: Iterable[Pair]) -> Lexicon | None:
    """Return the lexicon of a model that takes no offers: its start's, or the listed words that its text lacks.

    Such a model cannot weigh an entry, and forcing every entry lowers BLEU. Of several senses, one word is preferred.
    """
    if not word_list:
        return data.known_words
    sources, targets = (set(map(str.lower, side)) for side in count_words(data.training_text()))
    senses: dict[str, Counter[str]] = defaultdict(Counter)
    for source, target in word_list:
        words = WHOLE_WORD.findall(source.lower())
        if len(words) <= MOST_WORDS and not sources.issuperset(words):
            senses[source][target] += 1

    def best(counts: Counter[str]) -> str:
        return max(counts, key=lambda sense: (" " not in sense, counts[sense], sense.lower() in targets))

    log.info("The word list has %s words and phrases that the training text lacks.", f"{len(senses):,}")
    return Lexicon({}, {source: best(counts) for source, counts in senses.items()}) if senses else None
