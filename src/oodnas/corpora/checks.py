"""Previewing a corpus, and checking its sides: swapped languages, tokenised or lower-cased text, and copies."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from statistics import fmean

import regex

from oodnas.corpora.corpus import Corpus
from oodnas.corpora.languages import same_language, usual_script
from oodnas.corpora.text import WORD, WORD_OR_CHARACTER, Languages, Pair, excerpt, tidy
from oodnas.errors import DataError
from oodnas.progress import log
from oodnas.storage.files import cache_folder, fingerprint

_SAMPLE = 1000  # pairs
_WIDTH = 100  # characters of each side
_CHECKS = 3  # part of a cached preview's key: raise it whenever the warnings change

_UNICODE_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}
_ENGLISH = frozenset(["the", "and", "that", "with", "this", "you", "are", "have", "from", "they", "of", "is", "it"])
_ENOUGH = 10  # the fewest sentences, or matches, that a check needs
_FIRST_PAIRS = 100  # a longer sample of any language would quote most of the `_ENGLISH` words
_UNTRANSLATED = 0.05  # of the pairs


def announce(
    corpus: Corpus, languages: Languages, role: str | None = None, refuse_swapped: bool = False, quiet: bool = False
) -> None:
    """Log what is taken as each side, with a sample pair, and warn of text that looks wrong.

    `role`, such as `data.train`, is given for a run's corpora. Their previews are cached by content, so that a run
    whose prepared data is cached opens no archive again. `quiet` only refuses.
    """
    lines, warnings, is_swapped = _cached_preview(corpus, languages) if role else _preview(corpus, languages)
    if is_swapped or not quiet:
        log.info("%s%s", f"{role}: " if role else "", "\n".join(lines))
    if is_swapped and refuse_swapped:
        escape = " If they are right as they are, add data.check_languages=false." if role else ""
        raise DataError(
            f"{corpus.label}: the sides are swapped: its {languages[0]} side reads as {languages[1]}, or the other way "
            f"round. Exchange the files' names, the columns or the language codes.{escape}"
        )
    for warning in () if quiet else warnings:
        corpus.notes.warn(warning)


def doubts_about(sample: Sequence[Pair], languages: Languages) -> Iterator[str]:
    sides = [[pair[side] for pair in sample] for side in (0, 1)]
    source, target = ("\n".join(lines[:_FIRST_PAIRS]) for lines in sides)
    cure = "Check the files' names, the columns and the language codes."
    if _scripts_are_swapped(source, target, languages):
        yield f"the sides look swapped. Each is in the script of the other's language. {cure}"
    elif (own := _english_side(languages)) is not None:
        words = _english_words(source), _english_words(target)
        if words[1 - own] > 4 * words[own] + 2:
            yield f"the sides look swapped. It is the {languages[1 - own]} side that reads like English. {cure}"
    for lines, partner, code in zip(sides, sides[::-1], languages, strict=True):
        if _looks_tokenised(lines):
            yield (
                f"the {code} side looks tokenised already. A model would expect such text and write it, and its scores "
                "would not compare with others. Use the text as people write it."
            )
        # A few lines in lower case on both sides may be a transcript or a chat, and just as people wrote them.
        has_capitals = 2 * sum(line != line.lower() for line in partner) > len(partner)
        fewest = max(_ENOUGH if has_capitals else _FIRST_PAIRS, 0.9 * len(lines))
        if sum(len(line.split()) > 3 and line.islower() for line in lines) >= fewest:
            yield f"the {code} side looks lower-cased. A model would never learn its capitals. Use the original text."


def _are_surely_swapped(sample: Sequence[Pair], languages: Languages) -> bool:
    """Return whether many sentences are in the other side's script, or read like English on the wrong side."""
    if len(sample) < _ENOUGH:
        return False
    if fmean(_scripts_are_swapped(*pair, languages) for pair in sample[:_FIRST_PAIRS]) >= 0.8:
        return True
    if (own := _english_side(languages)) is None:
        return False
    lines = [sum(_english_words(pair[side]) >= 2 for pair in sample) for side in (0, 1)]
    words = [_english_words("\n".join(pair[side] for pair in sample)) for side in (0, 1)]  # for short strings
    are_many = lines[1 - own] >= max(_ENOUGH, 8 * lines[own], 0.05 * len(sample))
    return are_many or words[1 - own] >= max(8, 4 * words[own])


def is_turned_round(pairs: Sequence[Pair], training: Sequence[Pair]) -> bool:
    """Return whether each side of `pairs` resembles the opposite side of `training`. This works for any languages."""
    ours, theirs = ([trigrams(pair[side] for pair in own) for side in (0, 1)] for own in (pairs, training))
    crossed = (likeness(ours[side], theirs[1 - side]) > 1.5 * likeness(ours[side], theirs[side]) for side in (0, 1))
    return len(pairs) >= _ENOUGH and all(crossed)


def untranslated_warning(copies: int, pairs: int) -> str | None:
    """Return a warning if too many pairs are `copies`, with the same text on both sides."""
    if copies < max(2, _UNTRANSLATED * pairs):
        return None
    return (
        f"{copies:,} of {pairs:,} pairs are untranslated, with the same text on both sides. In validation or test "
        "text they reward copying. Remove them."
    )


def trigrams(lines: Iterable[str]) -> Counter[str]:
    words = (f" {word} " for line in lines for word in WORD_OR_CHARACTER.findall(line.casefold()) if not word.isdigit())
    return Counter(word[start : start + 3] for word in words for start in range(len(word) - 2))


def likeness(first: Counter[str], second: Counter[str]) -> float:
    """Return the cosine of the counts: 0.5 to 1 between domains of one language, and 0.1 to 0.5 between languages."""
    norms = math.hypot(*first.values()) * math.hypot(*second.values())
    return sum(count * second[gram] for gram, count in first.items()) / norms if norms else 0.0


def _cached_preview(corpus: Corpus, languages: Languages) -> tuple[list[str], list[str], bool]:
    note = cache_folder() / "previews" / fingerprint([_CHECKS, corpus.label, languages, corpus.identity()])
    with suppress(OSError, ValueError, TypeError):  # a missing or damaged preview is made again
        lines, warnings, is_swapped = json.loads(note.read_bytes())
        return lines, warnings, is_swapped
    found = _preview(corpus, languages)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(found))
    return found


def _preview(corpus: Corpus, languages: Languages) -> tuple[list[str], list[str], bool]:
    """Return the lines to log, the warnings, and whether the sides are surely swapped."""
    tidied = ((tidy(source)[: 2 * _WIDTH], tidy(target)[: 2 * _WIDTH]) for source, target in corpus.raw_pairs())
    sample = list(islice(filter(all, tidied), _SAMPLE))
    lines = [": ".join(filter(None, [corpus.label, corpus.notes.sides]))]
    for pair in sample[:1]:
        lines += [f"  {code}  {excerpt(text, _WIDTH)}" for code, text in zip(languages, pair, strict=True)]
    warnings = list(corpus.notes.warnings)
    if not corpus.is_generated:
        warnings += [f"{corpus.label}: {doubt}" for doubt in doubts_about(sample, languages)]
    return lines, warnings, not corpus.is_generated and _are_surely_swapped(sample, languages)


def _english_side(languages: Languages) -> int | None:
    is_english = [same_language(code, "en") for code in languages]
    return is_english.index(True) if sum(is_english) == 1 else None


def _english_words(text: str) -> int:
    """Count the distinct common English words in `text`. Another language may share one or two."""
    return len(_ENGLISH.intersection(WORD.findall(text.lower())))


def _looks_tokenised(lines: Sequence[str]) -> bool:
    text = "\n".join(lines)
    apart, attached = (len(regex.findall(rf"\p{{L}}{gap}[.,](?!\S)", text)) for gap in (" ", ""))
    return apart >= max(_ENOUGH, 3 * attached) or len(regex.findall(r"\w@@ |\u2581\w", text)) >= _ENOUGH


def _scripts_are_swapped(source: str, target: str, languages: Languages) -> bool:
    """Return whether each side has more letters of the other's script than of its own."""
    scripts = [usual_script(code) or "" for code in languages]
    classes = ["".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(s, s).split()) for s in scripts]
    try:
        first, second = (regex.compile(f"[{letters}]").findall for letters in classes)
    except regex.error:  # a language or a script that Unicode does not know
        return False
    return len(second(source)) > len(first(source)) and len(first(target)) > len(second(target))
