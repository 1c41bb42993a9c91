"""From a `Source` in the settings to a corpus."""

from oodnas.data.corpus import Corpus
from oodnas.data.sources.stored import manual_files, manual_folder, stored_corpus
from oodnas.data.sources.toy import toy_corpus
from oodnas.data.sources.wheels import wheel_corpus
from oodnas.progress import log
from oodnas.settings import Source


def open_source(source: Source, src: str, tgt: str, encoding: str | None = None, check_hashes: bool = True) -> Corpus:
    """`encoding` is for a local file that names none of its own."""
    if source.note:
        log.info("Note: %s", source.note)
    if source.toy:
        return toy_corpus(source)
    if source.wheels:
        return wheel_corpus(source)
    if not (source.url or source.manual or source.encoding):
        source = source.model_copy(update={"encoding": encoding})
    return stored_corpus(source, (src, tgt), check_hashes)


def is_available(source: Source) -> bool:
    """False, with a warning, for a manual download that has not been made."""
    if source.manual and not manual_files(source):
        place = manual_folder() / str(source.path)
        log.warning(
            "Going on without a corpus that needs a manual download from %s. Save it as %s", source.manual, place
        )
        return False
    return True
