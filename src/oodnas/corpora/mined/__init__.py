"""Cleaning mined text: repeated sides, the wrong language, pairs that are no translation, and fragments."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from oodnas.config.settings import CleanSettings
from oodnas.corpora.cleaning import MOST_REPEATS, Mask, Survey, lowest, ranks_within
from oodnas.corpora.corpus import Corpus
from oodnas.corpora.parallel import CHUNK, chunked, parallel_map
from oodnas.progress import log, progress_bar
from oodnas.storage.files import cache_folder, fingerprint, replacing

Scores = NDArray[np.float32]

_FORMAT = 1  # part of the cache key: raise it whenever the same corpus would be cleaned differently
_RULES = ("empty", "length", "copies", "duplicates", "repeats", "language", "unaligned", "ratio")
_SOUND, _FIRST_RULE = 0, 2  # verdicts. Between them is that of a doubtful pair, which is trained on but never held out
_SAMPLE, _FEWEST = 100_000, 200  # pairs that the scorer learns from
_NOISY = 0.15  # the share of bad pairs from which a corpus's lengths are judged strictly
_FAR, _SUSPECT = 5.0, 2.0  # deviations of a pair's length ratio. The second counts where one side lacks its last stop


@dataclass(frozen=True)
class Sifted:
    verdicts: NDArray[np.uint8]  # for each raw pair
    size: int  # the bytes of the pairs that are kept
    is_unrelated: bool  # the pairs match no better than shuffled ones, so good ones could not be told from bad

    def __len__(self) -> int:
        return int((self.verdicts < _FIRST_RULE).sum())


def clean(survey: Survey, rules: CleanSettings, to_split: int | None = None) -> Mask:
    """Apply all the rules, and return a mask of the pairs that are sound enough to be held out."""
    if not rules.mined:
        survey.clean(rules, to_split)
        return survey.kept.copy()
    verdicts = np.concatenate([sift(corpus, rules, survey.max_tokens).verdicts for corpus in survey.corpora])
    for code, rule in enumerate(_RULES, _FIRST_RULE):
        survey.drop(rule, verdicts == code)
    survey.clean(rules.model_copy(update={"max_ratio": None}))  # of pairs that several corpora have
    return np.asarray(verdicts == _SOUND)


def sift(corpus: Corpus, rules: CleanSettings, max_tokens: int) -> Sifted:
    """Judge one corpus alone, so that a clean one does not suffer for a noisy one. The result is cached."""
    key = [_FORMAT, corpus.identity(), max_tokens, rules.max_ratio, rules.duplicates, rules.copies]
    path = cache_folder() / "sifted" / f"{fingerprint(key)}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile, zlib.error), path.open("rb") as stored:
        arrays = np.load(stored)
        return Sifted(arrays["verdicts"], int(arrays["size"]), bool(arrays["is_unrelated"]))
    with replacing(path) as draft, TemporaryFile(dir=path.parent) as spool:  # it was missing or damaged
        sifted = _sift(Survey([corpus], max_tokens, spool), rules)
        with draft.open("wb") as file:
            np.savez_compressed(file, **vars(sifted))
    return sifted


def warn_if_unrelated(corpus: Corpus, rules: CleanSettings, max_tokens: int) -> None:
    if sift(corpus, rules, max_tokens).is_unrelated:
        log.warning(
            "%s: its pairs match no better than shuffled ones, so it may hold hardly any translations. Read some of "
            "them, and check that the two sides are aligned.",
            corpus.label,
        )


def _sift(survey: Survey, rules: CleanSettings) -> Sifted:
    survey.clean(rules.model_copy(update={"max_ratio": None}))
    before, (is_foreign, scores, least, is_unrelated) = len(survey), _scores(survey)
    _drop_repeats(survey, scores)
    survey.drop("language", is_foreign)
    survey.drop("unaligned", scores < least)
    is_doubtful = np.zeros_like(survey.kept)
    if rules.max_ratio and len(survey):
        is_doubtful = _drop_by_length(survey, scores, rules.max_ratio, before)
    verdicts = np.select([survey.lost_to(rule) for rule in _RULES], _FIRST_RULE + np.arange(len(_RULES)), is_doubtful)
    return Sifted(verdicts.astype(np.uint8), int(survey.facts["size"][survey.kept].sum()), is_unrelated)


def _drop_repeats(survey: Survey, scores: Scores) -> None:
    for side, is_repeated in zip(("folded", "target"), survey.repeated_sides(), strict=True):
        if side == "folded" and not scores.any():  # with no way to tell, a source may have many true translations
            continue
        rows = np.flatnonzero(is_repeated & survey.kept)
        groups, is_spare = np.unique(survey.facts[side][rows], return_inverse=True)[1], np.zeros_like(is_repeated)
        is_stock_phrase = np.bincount(groups, np.sign(scores[rows])) > 0  # most of its pairs are translations
        is_spare[rows] = (ranks_within(groups, -scores[rows]) > 0) & ~is_stock_phrase[groups]
        survey.drop("repeats", is_spare)


def _drop_by_length(survey: Survey, scores: Scores, max_ratio: float, before: int) -> Mask:
    """Return the doubtful pairs, of which only a noisy corpus has any. It had `before` pairs before it was sifted.

    The best pairs show the usual ratio. It varies less the longer the sentences are (Gale and Church, 1993).
    """
    facts, best = survey.facts, survey.kept & (scores >= np.quantile(scores[survey.kept], 0.75, method="lower"))
    deviations = facts["log_ratio"].astype(np.float32) - np.median(facts["log_ratio"][best])
    survey.drop("ratio", abs(deviations) > np.log(max_ratio))
    spreads = abs(deviations) * np.sqrt(facts["size"])
    spreads /= max(1.48 * np.median(spreads[best]), 1)  # in standard deviations
    is_cut = spreads > np.where(facts["stops"] == np.sign(deviations), _SUSPECT, _FAR)
    if (survey.kept & ~is_cut).sum() >= (1 - _NOISY) * before:
        return np.zeros_like(survey.kept)
    survey.drop("ratio", is_cut)
    return np.asarray((spreads > _SUSPECT) | ~lowest(-scores, survey.kept, len(survey) * 3 // 4 + 1))


def _scores(survey: Survey) -> tuple[Mask, Scores, float, bool]:
    """Return which pairs are foreign, their scores, the least score of a translation, and whether none can be told."""
    facts, among = survey.facts, survey.kept.copy()
    is_foreign, scores = np.zeros_like(among), np.zeros(len(among), np.float32)
    for side in ("folded", "target"):
        among &= ranks_within(facts[side], ~among) < MOST_REPEATS
    if among.sum() < _FEWEST:
        return is_foreign, scores, -np.inf, False
    from oodnas.corpora.mined.scoring import PairScorer  # scipy is slow to import

    sample, rows = lowest(facts["pair"], among, _SAMPLE), np.flatnonzero(survey.kept)
    with progress_bar("Finding the translations", " pairs", len(rows)) as bar:
        scorer = PairScorer(list(survey.pairs(sample)), facts["pair"][sample])
        parts = np.split(rows, range(CHUNK, len(rows), CHUNK))
        chunks = zip(chunked(survey.pairs(survey.kept)), (facts["pair"][part] for part in parts), strict=True)
        for part, found in zip(parts, parallel_map(scorer, chunks), strict=True):
            is_foreign[part], scores[part] = found
            bar.update(len(part))
    return is_foreign, np.where(is_foreign, -np.inf, scores), scorer.least, scorer.is_unrelated
