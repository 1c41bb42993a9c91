"""What a run knows of words beside its training pairs: `data.dictionary`, or the lexicon of `init_from`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial

from oodnas.config.settings import Settings
from oodnas.corpora.text import Pair
from oodnas.data.lexicon.learning import from_word_list
from oodnas.data.lexicon.table import WHOLE_WORD, Lexicon, read_lexicon
from oodnas.data.lexicon.words import MOST_WORDS
from oodnas.data.prepared import PreparedData
from oodnas.pipeline.word_entries import count_words
from oodnas.progress import log
from oodnas.translation.loading import locate

_SAMPLE = 50_000  # pairs, in which a listed sense's frequency is counted


def with_known_words(data: PreparedData, settings: Settings, word_list: list[Pair]) -> PreparedData:
    """Return the data with the entries on top of which its lexicon is learned."""
    known = read_lexicon(locate(settings.init_from)) if settings.init_from else None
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
