"""Choosing, on validation text, which of the words that a model leaves out are put back."""

from collections.abc import Sequence
from dataclasses import replace

from sacrebleu.metrics.chrf import CHRF

from oodnas.corpora.text import Pair
from oodnas.progress import log
from oodnas.translation.torch_translator import Translator
from oodnas.translation.translator import encode_in_parts

_PAIRS = 400
_LONGEST = 1.03  # times the references' length. chrF++ alone would choose translations that are too long
_LEVELS = (0, *(round(10 ** (half / 2)) for half in range(10)), 10**9)  # times that a word was seen


def with_fitted_length(translator: Translator, valid: Sequence[Pair]) -> Translator:
    """Return the translator with the `put_back` that scores best without making its translations too long."""
    tokenizer, config, pairs = translator.tokenizer, translator.config, valid[:: len(valid) // _PAIRS + 1]
    lines = [encode_in_parts(source, tokenizer, config.max_tokens) for source, _ in pairs]
    drafts = translator.best_tokens([ids for parts in lines for ids in parts], progress="Fitting the length")
    references = [reference for _, reference in pairs]
    chrf, length = CHRF(word_order=2, references=[references]), sum(map(len, references))
    best = (-1.0, 0, 0.0)
    for level in _LEVELS:
        own = iter(drafts)
        texts = [" ".join(tokenizer.decode(translator.completed(ids, next(own), level)) for ids in x) for x in lines]
        if (ratio := sum(map(len, texts)) / length) > _LONGEST and level:
            break
        best = max(best, (chrf.corpus_score(texts, None).score, level, ratio))
    which = "All words" if best[1] == _LEVELS[-1] else f"Words seen up to {best[1]:,} times"
    log.info("%s are put back if left out. On validation text, that gives %.0f%% of the length.", which, 100 * best[2])
    return replace(translator, config=config.model_copy(update={"put_back": best[1]}))
