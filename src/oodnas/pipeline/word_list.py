"""`data.dictionary`: choosing from a bilingual word list the dictionary that a model ships with.

Training on the entries gained nothing, and forcing every entry lowers BLEU. So only unseen words are looked up.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from oodnas.corpora.prepared import PreparedData
from oodnas.data.text import Pair
from oodnas.pipeline.word_entries import count_words
from oodnas.progress import log
from oodnas.text.dictionary import MOST_WORDS, WHOLE_WORD, Dictionary


def dictionary_for(data: PreparedData, entries: Iterable[Pair]) -> Dictionary | None:
    """Keep the entries with a word that the training text lacks. Of several senses, prefer one word, often listed."""
    sources, targets = (set(map(str.lower, side)) for side in count_words(data.training_text()))
    senses: dict[str, Counter[str]] = defaultdict(Counter)
    for source, target in entries:
        words = WHOLE_WORD.findall(source.lower())
        if len(words) <= MOST_WORDS and not sources.issuperset(words):
            senses[source][target] += 1

    def best(counts: Counter[str]) -> str:
        return max(counts, key=lambda sense: (" " not in sense, counts[sense], sense.lower() in targets))

    log.info("The dictionary has %s words and phrases that the training text lacks.", f"{len(senses):,}")
    return Dictionary({source: best(counts) for source, counts in senses.items()}) if senses else None
