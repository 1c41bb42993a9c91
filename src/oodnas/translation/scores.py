"""Translating a corpus and scoring it: BLEU and chrF++ on detokenised text, beside the score of copying."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import compress
from typing import Any, cast

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from oodnas.corpora.languages import standard_code, usual_script
from oodnas.corpora.text import WORD, Pair
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.tokenizer import tokenize
from oodnas.translation.translator import BaseTranslator, Options
from oodnas.translation.usability import failure_rates

DEFAULT = "13a"
_VALIDATION_PAIRS = 1000  # the most that are translated to make a choice

_SAMPLE = 200  # references
_OF_SACREBLEU = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}  # as the sacrebleu command chooses with -l
_NOT_SPACED = {"Hani", "Hans", "Hant", "Jpan", "Hira", "Kana", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Lana", "Yiii"}
_KOREAN = {"Kore", "Hang"}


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
    def tokenizer(signature: str) -> str:
        return signature.partition("tok:")[2].partition("|")[0]

    return tokenizer(signature) == tokenizer(bleu_signature(language, references))
