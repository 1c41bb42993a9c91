"""Failures that BLEU hides, such as loops and lost numbers, and warnings of them in plain words."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import regex

from oodnas.corpora.text import Pair
from oodnas.translation.text.placeholders import PLACEHOLDER

_LOOP = re.compile(r"(.{2,80}?)\1\1")
_PLACEHOLDER = regex.compile(rf"{PLACEHOLDER.pattern}|</?\w+/?>")  # or a tag
_NUMBER = re.compile(r"\d+(?:[.,:]\d+|[ \u00a0\u202f]\d{3}(?!\d))*")

_RATES = {  # by key of a test's scores: the percentage that is too much, and what it means
    "lost_placeholders": (1, "loses placeholders"),
    "lost_numbers": (5, "loses numbers"),
    "looping": (2, "loops"),
}
_SHORT = 0.8  # of the references' length
STILL_IMPROVING = "was still improving when its training ended"
GO_ON = "Raise train.steps to go on."


def failure_rates(translations: Sequence[str], pairs: Sequence[Pair]) -> dict[str, float | None]:
    looping = sum(loops(text) and not any(map(loops, pair)) for text, pair in zip(translations, pairs, strict=True))
    return {
        "looping": 100 * looping / len(pairs),
        "lost_numbers": _lost(_numbers, translations, pairs),
        "lost_placeholders": _lost(_PLACEHOLDER.findall, translations, pairs),
    }


def usability_warnings(results: dict[str, Any]) -> list[str]:
    """Return one sentence for each kind of fault."""
    return [
        f"The model {fault} on {', '.join(f'{name} ({figure})' for name, figure in tests.items())}."
        if tests
        else f"The model {fault}. {GO_ON}"
        for fault, tests in find_faults(results).items()
    ]


def find_faults(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Return each fault's figure on each test that shows it. `results` may have just the `tests` of results.json."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, scores in results["tests"].items():
        for fault, figure in _faults(scores):
            found[fault][name] = figure
    return found | ({STILL_IMPROVING: {}} if results.get("training", {}).get("still_improving") else {})


def loops(text: str) -> bool:
    """Whether some substring with a letter in it occurs three times in a row."""
    return any(any(map(str.isalpha, found[1])) for found in _LOOP.finditer(f"{text} "))


def _numbers(text: str) -> list[str]:
    """Return the text's numbers as bare digits, since languages write 1,000.5 in different ways."""
    return [re.sub(r"\D", "", number) for number in _NUMBER.findall(_PLACEHOLDER.sub(" ", text))]


def _lost(find: Callable[[str], list[str]], translations: Sequence[str], pairs: Sequence[Pair]) -> float | None:
    """Return the percentage lost of the items that are in both source and reference, or None if there are none."""
    lost = due = 0
    for translation, (source, reference) in zip(translations, pairs, strict=True):
        kept = Counter(find(source)) & Counter(find(reference))
        due += kept.total()
        lost += (kept - Counter(find(translation))).total()
    return 100 * lost / due if due else None


def _faults(scores: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if scores["chrf"] < scores["copy_chrf"]:
        yield "scores below copying the source", f"{scores['chrf']:.1f} chrF++ against {scores['copy_chrf']:.1f}"
    if scores["chrf"] < (table := scores.get("word_for_word_chrf", 0)):
        yield "scores below a word-for-word table", f"{scores['chrf']:.1f} chrF++ against {table:.1f}"
    for key, (limit, fault) in _RATES.items():
        if (scores.get(key) or 0) >= limit:
            yield fault, f"{scores[key]:.0f}%"
    if scores.get("length_ratio", 1) < _SHORT:
        yield "writes too little", f"{scores['length_ratio']:.0%} of the references' length"
