"""Telling the user what was taken as each side of a corpus, before anything depends on it."""

import hashlib
import json
from contextlib import suppress
from itertools import islice

import regex

from oodnas.data.corpus import Corpus
from oodnas.data.languages import usual_script
from oodnas.data.messages import excerpt
from oodnas.data.text import Languages, Pair, tidy
from oodnas.progress import log
from oodnas.storage.files import cache_folder

_SAMPLE = 100  # pairs
_WIDTH = 100  # characters of each side
_UNICODE_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}


def announce(corpus: Corpus, languages: Languages, role: str | None = None) -> None:
    """Log what is taken as each side, with a sample pair, and warn if the sides look swapped.

    `role`, such as `data.train`, marks a run's corpus. What is said of those is remembered by content, so that a run
    whose prepared data is cached opens no archive again.
    """
    lines, warnings = _remembered(corpus, languages) if role else _look_at(corpus, languages)
    log.info("%s%s", f"{role}: " if role else "", "\n".join(lines))
    for warning in warnings:
        corpus.notes.warn(warning)


def _remembered(corpus: Corpus, languages: Languages) -> tuple[list[str], list[str]]:
    key = json.dumps([corpus.label, languages, corpus.identity()], sort_keys=True)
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
    if _looks_swapped(sample, languages):
        warnings.append(
            f"{corpus.label}: the sides look swapped. The {languages[0]} side is in the script of {languages[1]}, and "
            "the other way round. Check the files' names, the columns and the language codes."
        )
    return lines, warnings


def _looks_swapped(sample: list[Pair], languages: Languages) -> bool:
    """Whether each side has more letters of the other's script than of its own."""
    scripts = [usual_script(code) or "" for code in languages]
    classes = ["".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(s, s).split()) for s in scripts]
    try:
        first, second = (regex.compile(f"[{letters}]") for letters in classes)
    except regex.error:  # a language or a script that Unicode does not know
        return False
    source, target = (" ".join(pair[side] for pair in sample) for side in (0, 1))
    return len(second.findall(source)) > len(first.findall(source)) and len(first.findall(target)) > len(
        second.findall(target)
    )
