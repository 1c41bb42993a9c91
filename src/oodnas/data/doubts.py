"""Signs that a corpus is not what its user takes it for."""

from collections.abc import Iterator, Sequence

import regex

from oodnas.data.languages import same_language, usual_script
from oodnas.data.likeness import likeness, trigrams
from oodnas.data.text import WORD, Languages, Pair

_UNICODE_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}
_ENGLISH = frozenset(["the", "and", "that", "with", "this", "you", "are", "have", "from", "they", "of", "is", "it"])
_ENOUGH = 10  # sentences, or signs of something
_FIRST_PAIRS = 100  # in more, any language has quoted most of those English words
_UNTRANSLATED = 0.05  # of the pairs


def doubts_about(sample: Sequence[Pair], languages: Languages) -> Iterator[str]:
    sides = [[pair[side] for pair in sample] for side in (0, 1)]
    source, target = ("\n".join(lines[:_FIRST_PAIRS]) for lines in sides)
    cure = "Check the files' names, the columns and the language codes."
    if _scripts_are_swapped(source, target, languages):
        yield (
            f"the sides look swapped. The {languages[0]} side is in the script of {languages[1]}, and the other way "
            f"round. {cure}"
        )
    elif (english := [same_language(code, "en") for code in languages]).count(True) == 1:
        own, other = (source, target) if english[0] else (target, source)
        if _english_words(other) > 4 * _english_words(own) + 2:
            yield f"the sides look swapped. It is the {languages[english[0]]} side that reads like English. {cure}"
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


def are_surely_swapped(sample: Sequence[Pair], languages: Languages) -> bool:
    """Return whether many sentences are in the other side's script, or read like English on the wrong side."""
    if len(sample) < _ENOUGH:
        return False
    if 10 * sum(_scripts_are_swapped(*pair, languages) for pair in sample[:_FIRST_PAIRS]) >= 8 * len(
        sample[:_FIRST_PAIRS]
    ):
        return True
    if (english := [same_language(code, "en") for code in languages]).count(True) != 1:
        return False
    counts = [sum(_english_words(pair[side]) >= 2 for pair in sample) for side in (0, 1)]
    words = [_english_words("\n".join(pair[side] for pair in sample)) for side in (0, 1)]  # for short strings
    (own, other), (own_words, other_words) = (counts, words) if english[0] else (counts[::-1], words[::-1])
    return other >= max(_ENOUGH, 8 * own, 0.05 * len(sample)) or other_words >= max(8, 4 * own_words)


def is_turned_round(pairs: Sequence[Pair], training: Sequence[Pair]) -> bool:
    """Return whether each side of `pairs` is more like the training text's other side. It needs no known language."""
    ours, theirs = ([trigrams(pair[side] for pair in own) for side in (0, 1)] for own in (pairs, training))
    crossed = (likeness(ours[side], theirs[1 - side]) > 1.5 * likeness(ours[side], theirs[side]) for side in (0, 1))
    return len(pairs) >= _ENOUGH and all(crossed)


def untranslated_warning(copies: int, pairs: int) -> str | None:
    """`copies` of these `pairs` have the same text on both sides."""
    if copies < max(2, _UNTRANSLATED * pairs):
        return None
    return (
        f"{copies:,} of {pairs:,} pairs are untranslated, with the same text on both sides. In validation or test "
        "text they reward copying. Remove them."
    )


def _english_words(text: str) -> int:
    """Count different ones, since another language may share one or two."""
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
