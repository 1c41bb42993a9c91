"""`data.domain_text`: untranslated text from where the model will be used, and how far it is from the corpus."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from oodnas.config.settings import Settings
from oodnas.corpora.text import listing
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.lexicon.words import is_word, key_of
from oodnas.data.prepared import PreparedData
from oodnas.errors import DataError
from oodnas.pipeline.held_out import Sentences, possible_sentences
from oodnas.pipeline.monolingual import MonolingualText
from oodnas.progress import log
from oodnas.report.tables import domain_distance
from oodnas.storage.files import write_text
from oodnas.storage.run_folder import RunFolder

_MOST_LINES, _MOST_LISTED = 100_000, 1000


def domain_text(settings: Settings) -> MonolingualText:
    return MonolingualText(settings, "data.domain_text", str(settings.data.domain_text), side=0)


def with_domain_text(data: PreparedData, settings: Settings) -> PreparedData:
    """Return the data with the text's lines, apart from those of a test, and with their distance in its summary."""
    if not settings.data.domain_text:
        return data
    lines = domain_text(settings).lines()
    sentences, sample = Sentences(data), lines[:: len(lines) // _MOST_LINES + 1]
    tested = {one for pairs in data.tests.values() for pair in pairs for one in sentences.hashes(pair)}
    if not (lines := [own for own in sample if tested.isdisjoint(possible_sentences(own))]):
        raise DataError(
            "data.domain_text: all its lines are in a test, on which nothing may be chosen. Give other text."
        )
    if left_out := len(sample) - len(lines):
        log.warning("data.domain_text: lines left out because they are in a test: %d", left_out)
    texts = {"unknown": lines, "unknown_in_validation": [source for source, _ in data.valid]}
    distance = {key: round(_unknown_words(text, data.lexicon)[1], 4) for key, text in texts.items()}
    data = data.derived(partial(replace, domain_text=lines))
    return replace(data, summary=data.summary | {"domain_text": {"lines": len(lines), **distance}})


def list_unknown_words(data: PreparedData, folder: RunFolder) -> None:
    """Say how far the text is from the corpus, and write its commonest unknown words as a word list to fill in."""
    commonest = dict(_unknown_words(data.domain_text, data.lexicon)[0].most_common(_MOST_LISTED))
    if not folder.unknown_words.exists():  # the user may have filled it in
        rows = [(data.settings.src, data.settings.tgt, "count"), *((word, "", n) for word, n in commonest.items())]
        write_text(folder.unknown_words, "".join("\t".join(map(str, row)) + "\n" for row in rows))
    log.info("%s", domain_distance(data.summary))
    if commonest:
        log.info("The commonest are %s.", listing(commonest))
        log.info("Translate them in %s, and give that to a new run as data.dictionary.", folder.unknown_words)


def _unknown_words(lines: Iterable[str], lexicon: Lexicon) -> tuple[Counter[str], float]:
    """Count the words that the lexicon lacks, in lower case if they occur so. Also return their share of all words."""
    words = Counter(word for line in lines for _, word in lexicon.split(line) if is_word(word))
    unknown = Counter[str]()
    for word, count in words.items():
        if not lexicon.entry(key_of(word)):
            unknown[word.lower() if word.lower() in words else word] += count
    return unknown, unknown.total() / max(words.total(), 1)
