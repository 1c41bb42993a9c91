"""Telling the user what was taken as each side of a corpus, before anything depends on it."""

import hashlib
import json
from contextlib import suppress
from itertools import islice

from oodnas.data.corpus import Corpus
from oodnas.data.doubts import are_surely_swapped, doubts_about
from oodnas.data.messages import excerpt
from oodnas.data.text import Languages, tidy
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.storage.files import cache_folder

_SAMPLE = 1000  # pairs
_WIDTH = 100  # characters of each side
_CHECKS = 3  # part of a remembered preview's key: raise it whenever the warnings change


def announce(corpus: Corpus, languages: Languages, role: str | None = None, refuse_swapped: bool = False) -> None:
    """Log what is taken as each side, with a sample pair, and warn of text that looks wrong.

    `role`, such as `data.train`, marks a run's corpus. What is said of those is remembered by content, so that a run
    whose prepared data is cached opens no archive again.
    """
    lines, warnings, is_swapped = _remembered(corpus, languages) if role else _look_at(corpus, languages)
    log.info("%s%s", f"{role}: " if role else "", "\n".join(lines))
    if is_swapped and refuse_swapped:
        escape = " If they are right as they are, add data.check_languages=false." if role else ""
        raise DataError(
            f"{corpus.label}: the sides are swapped: its {languages[0]} side reads as {languages[1]}, or the other way "
            f"round. Exchange the files' names, the columns or the language codes.{escape}"
        )
    for warning in warnings:
        corpus.notes.warn(warning)


def _remembered(corpus: Corpus, languages: Languages) -> tuple[list[str], list[str], bool]:
    key = json.dumps([_CHECKS, corpus.label, languages, corpus.identity()], sort_keys=True)
    note = cache_folder() / "previews" / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError, ValueError, TypeError):  # one that is missing or damaged is made again
        lines, warnings, is_swapped = json.loads(note.read_bytes())
        return lines, warnings, is_swapped
    found = _look_at(corpus, languages)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(found))
    return found


def _look_at(corpus: Corpus, languages: Languages) -> tuple[list[str], list[str], bool]:
    """Return the lines to log, the warnings, and whether the sides are surely swapped."""
    tidied = ((tidy(source)[: 2 * _WIDTH], tidy(target)[: 2 * _WIDTH]) for source, target in corpus.raw_pairs())
    sample = list(islice(filter(all, tidied), _SAMPLE))
    lines = [": ".join([corpus.label, *corpus.notes.sides[:1]])]
    for pair in sample[:1]:
        lines += [f"  {code}  {excerpt(text, _WIDTH)}" for code, text in zip(languages, pair, strict=True)]
    warnings = list(corpus.notes.warnings)
    if not corpus.is_generated:
        warnings += [f"{corpus.label}: {doubt}" for doubt in doubts_about(sample, languages)]
    return lines, warnings, not corpus.is_generated and are_surely_swapped(sample, languages)
