"""BLEU and chrF++ on detokenised text, beside the score of copying the source."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from oodnas.data.moses import tokenize
from oodnas.data.text import Pair
from oodnas.evaluation.failures import failure_rates
from oodnas.evaluation.tokenizers import DEFAULT, bleu_for, bleu_tokenizer


def score(translations: Sequence[str], pairs: Sequence[Pair], language: str) -> dict[str, Any]:
    """`language` is the target's. It decides how BLEU finds words."""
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
