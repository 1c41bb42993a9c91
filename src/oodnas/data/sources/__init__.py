"""From a `Source` in the settings to a corpus."""

from oodnas.data.corpus import Corpus
from oodnas.data.sources.local import local_corpus
from oodnas.data.sources.toy import toy_corpus
from oodnas.data.sources.wheels import wheel_corpus
from oodnas.settings import Source


def open_source(source: Source, src: str, tgt: str) -> Corpus:
    if source.toy:
        return toy_corpus(source)
    if source.wheels:
        return wheel_corpus(source)
    return local_corpus(str(source.path), src, tgt)
