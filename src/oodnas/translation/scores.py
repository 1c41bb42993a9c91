"""Scoring translations: BLEU, chrF++, and the failures that those hide, such as loops and lost numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import compress
from typing import Any, cast

import regex
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from oodnas.corpora.languages import standard_code, usual_script
from oodnas.corpora.text import WORD, Pair
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.tokenizer import tokenize
from oodnas.translation.text.placeholders import PLACEHOLDER
from oodnas.translation.translator import BaseTranslator, Options

DEFAULT = "13a"
_VALIDATION_PAIRS = 1000  # the most that are translated to make a choice

_SAMPLE = 200  # references
_OF_SACREBLEU = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}  # as the sacrebleu command chooses with -l
_NOT_SPACED = {"Hani", "Hans", "Hant", "Jpan", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Yiii"}
_KOREAN = {"Kore", "Hang"}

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


def translate_and_score(
    translator: BaseTranslator, pairs: Sequence[Pair], name: str, **decoding: Any
) -> tuple[list[str], dict[str, Any]]:
    """Translate and score `pairs`. Every source is translated, but a pair with an empty side is not scored."""
    decoding = {"progress": f"Translating {name}"} | decoding
    translations = translator.translate((source for source, _ in pairs), **decoding)
    whole = [pair for pair in pairs if all(pair)]
    scores = score(list(compress(translations, map(all, pairs))), whole, translator.config.tgt)
    text = translator.text_options(cast(Options, decoding))
    handling = [key for key in ("split", "protect", "glossary") if getattr(text, key, None)]
    return translations, scores | {"bits_per_character": translator.bits_per_character(whole), "text": handling}


def validation_scores(translator: BaseTranslator, pairs: Sequence[Pair], name: str) -> dict[str, Any]:
    return translate_and_score(translator, pairs[:_VALIDATION_PAIRS], name)[1]


def validation_chrf(translator: BaseTranslator, pairs: Sequence[Pair], name: str) -> float:
    pairs = pairs[:_VALIDATION_PAIRS]
    translations = translator.translate((source for source, _ in pairs), progress=f"Translating {name}")
    return float(score(translations, pairs, translator.config.tgt)["chrf"])


def score(translations: Sequence[str], pairs: Sequence[Pair], language: str) -> dict[str, Any]:
    """Return all scores of the translations. `language`, the target language, selects BLEU's tokeniser."""
    if len(translations) != len(pairs):  # sacrebleu would give a plausible score
        raise ValueError(f"{len(translations)} translations for {len(pairs)} references")
    sources, references = [source for source, _ in pairs], [[reference for _, reference in pairs]]
    bleu, chrf = bleu_for(language, references[0]), CHRF(word_order=2, references=references)
    tokenizer = bleu_tokenizer(language, references[0])
    after_moses = "none" if tokenizer == DEFAULT else tokenizer  # Moses finds no words in text without spaces
    tokenised = BLEU(
        tokenize=after_moses, force=True, references=[[tokenize(line, language) for line in references[0]]]
    )
    return {
        "pairs": len(pairs),
        "bleu": bleu.corpus_score(translations, None).score,
        "chrf": chrf.corpus_score(translations, None).score,
        "moses_bleu": tokenised.corpus_score([tokenize(line, language) for line in translations], None).score,
        "copy_bleu": bleu.corpus_score(sources, None).score,
        "copy_chrf": chrf.corpus_score(sources, None).score,
        "length_ratio": sum(map(len, translations)) / sum(map(len, references[0])),
        **failure_rates(translations, pairs),
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
        "moses_bleu_signature": f"pretok:moses-{language}|{tokenised.get_signature()}",
    }


def word_for_word_scores(lexicon: Lexicon, pairs: Sequence[Pair], language: str) -> dict[str, float]:
    """Score the simplest rival, which replaces each word by its likeliest translation."""
    translations, references = [lexicon.word_for_word(source) for source, _ in pairs], [own for _, own in pairs]
    metrics = {"chrf": CHRF(word_order=2, references=[references]), "bleu": bleu_for(language, references)}
    return {f"word_for_word_{key}": metric.corpus_score(translations, None).score for key, metric in metrics.items()}


def bleu_tokenizer(language: str, references: Sequence[str]) -> str:
    """Return the sacreBLEU tokeniser that suits a language. The default would take a Thai sentence for one word.

    If the code names no language, as `jp` and `tgt` do not, the references decide.
    """
    if (name := _of_language(language)) != DEFAULT:
        return name
    letters = [letter for letter in "".join(references[:_SAMPLE]) if letter.isalpha()]
    return "char" if 2 * sum(not WORD.match(letter) for letter in letters) > len(letters) else DEFAULT


@cache
def _of_language(language: str) -> str:
    """Return the default, or for Korean and unspaced scripts sacreBLEU's tokeniser if installed, else `char`."""
    if usual_script(language) not in _NOT_SPACED | _KOREAN:
        return DEFAULT
    if name := _OF_SACREBLEU.get(standard_code(language)):
        with suppress(RuntimeError):  # MeCab is missing
            BLEU(tokenize=name)
            return name
    return "char"


def bleu_for(language: str, references: Sequence[str]) -> BLEU:
    return BLEU(tokenize=bleu_tokenizer(language, references), force=True, references=[references])


def bleu_signature(language: str, references: Sequence[str]) -> str:
    """Return the signature that a score would have now."""
    return str(BLEU(tokenize=bleu_tokenizer(language, references), references=[["."]]).get_signature())


def is_tokenised_as_now(signature: str, language: str, references: Sequence[str]) -> bool:
    return re.findall(r"tok:[^|]*", signature) == re.findall(r"tok:[^|]*", bleu_signature(language, references))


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
