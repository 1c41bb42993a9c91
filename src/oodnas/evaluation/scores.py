"""BLEU and chrF++ on detokenised text, beside the score of copying the source."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from oodnas.data.text import Pair


def score(translations: Sequence[str], pairs: Sequence[Pair]) -> dict[str, Any]:
    if len(translations) != len(pairs):  # sacrebleu would give a plausible score
        raise ValueError(f"{len(translations)} translations for {len(pairs)} references")
    sources, references = [source for source, _ in pairs], [[reference for _, reference in pairs]]
    bleu, chrf = BLEU(force=True, references=references), CHRF(word_order=2, references=references)
    return {
        "pairs": len(pairs),
        "bleu": bleu.corpus_score(translations, None).score,
        "chrf": chrf.corpus_score(translations, None).score,
        "copy_bleu": bleu.corpus_score(sources, None).score,
        "copy_chrf": chrf.corpus_score(sources, None).score,
        "bleu_signature": str(bleu.get_signature()),
        "chrf_signature": str(chrf.get_signature()),
    }
