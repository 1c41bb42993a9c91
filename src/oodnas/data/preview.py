"""Telling the user what was taken as each side of a corpus, before anything depends on it."""

import hashlib
import json
from contextlib import suppress
from itertools import islice

from oodnas.data.corpus import Corpus
from oodnas.data.doubts import doubts_about
from oodnas.data.messages import excerpt
from oodnas.data.text import Languages, tidy
from oodnas.progress import log
from oodnas.storage.files import cache_folder

_SAMPLE = 100  # pairs
_WIDTH = 100  # characters of each side
_CHECKS = 2  # part of a remembered preview's key: raise it whenever the warnings change


def announce(corpus: Corpus, languages: Languages, role: str | None = None) -> None:
    """Log what is taken as each side, with a sample pair, and warn of text that looks wrong.

    `role`, such as `data.train`, marks a run's corpus. What is said of those is remembered by content, so that a run
    whose prepared data is cached opens no archive again.
    """
    lines, warnings = _remembered(corpus, languages) if role else _look_at(corpus, languages)
    log.info("%s%s", f"{role}: " if role else "", "\n".join(lines))
    for warning in warnings:
        corpus.notes.warn(warning)


def _remembered(corpus: Corpus, languages: Languages) -> tuple[list[str], list[str]]:
    key = json.dumps([_CHECKS, corpus.label, languages, corpus.identity()], sort_keys=True)
    note = cache_folder() / "previews" / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError, ValueError, TypeError):  # one that is missing or damaged is made again
        lines, warnings = json.loads(note.read_bytes())
        return lines, warnings
    found = _look_at(corpus, languages)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(found))
    return found


def _look_at(corpus: Corpus, languages: Languages) -> tuple[list[str], list[str]]:
    """Return the lines to log, and the warnings."""
    tidied = ((tidy(source)[: 2 * _WIDTH], tidy(target)[: 2 * _WIDTH]) for source, target in corpus.raw_pairs())
    sample = list(islice(filter(all, tidied), _SAMPLE))
    lines = [": ".join([corpus.label, *corpus.notes.sides[:1]])]
    for pair in sample[:1]:
        lines += [f"  {code}  {excerpt(text, _WIDTH)}" for code, text in zip(languages, pair, strict=True)]
    warnings = list(corpus.notes.warnings)
    if not corpus.is_generated:
        warnings += [f"{corpus.label}: {doubt}" for doubt in doubts_about(sample, languages)]
    return lines, warnings
