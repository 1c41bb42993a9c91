"""A pseudo out-of-domain split: the cluster of a corpus that lies furthest from the rest."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Normalizer

from oodnas.corpora.cleaning import Mask
from oodnas.corpora.parallel import chunked, parallel_map
from oodnas.corpora.text import WORD_OR_CHARACTER
from oodnas.errors import DataError

_CLUSTERS = 16
_TOPICS = 64  # dimensions that the words are reduced to
_FEWEST_SENTENCES = 200
_SHARES = (0.02, 0.2)  # the split's share of the corpus: enough to measure on, and small enough to spare


def find_pseudo_ood(sample: Sequence[str], sentences: Iterable[str]) -> Mask:
    """Cluster `sample` by its words, and mark those of `sentences` that fall in the most surprising cluster."""
    clustering = _cluster(sample)
    labels = clustering.predict(sample)
    shares = np.bincount(labels) / len(labels)
    fitting = [label for label, share in enumerate(shares) if _SHARES[0] <= share <= _SHARES[1]]
    if not fitting:
        raise _refusal("its sentences are too much alike to fall into clusters")
    surprise = _surprise(sample, labels)
    furthest = max(fitting, key=surprise.__getitem__)
    return np.concatenate([found == furthest for found in parallel_map(clustering.predict, chunked(sentences))])


def _cluster(sample: Sequence[str]) -> Pipeline:
    if len(sample) < _FEWEST_SENTENCES:
        raise _refusal(f"it has {len(sample)} training pairs, and that needs {_FEWEST_SENTENCES}")
    clustering = make_pipeline(
        TfidfVectorizer(analyzer=_words, sublinear_tf=True, max_features=50_000),
        TruncatedSVD(random_state=0),
        Normalizer(),
        KMeans(_CLUSTERS, n_init=3, random_state=0),
    )
    if (distinct := len({word for sentence in sample for word in _words(sentence)})) < _CLUSTERS:
        raise _refusal(f"its sources have only {distinct} different words")
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):  # too little variety, which the caller refuses
        warnings.simplefilter("ignore", ConvergenceWarning)
        return clustering.set_params(truncatedsvd__n_components=min(_TOPICS, distinct - 1)).fit(sample)


def _surprise(sample: Sequence[str], labels: NDArray[np.int32]) -> dict[int, float]:
    """Return, for each cluster, the mean negative log-frequency of its words in the other clusters."""
    counts = CountVectorizer(analyzer=_words).fit_transform(sample)
    total, surprise = np.ravel(counts.sum(0)), {}
    for label in np.unique(labels):
        inside = np.ravel(counts[labels == label].sum(0))
        outside = total - inside + 0.1  # so that an unseen word is rare, not impossible
        surprise[int(label)] = float(-inside @ np.log(outside / outside.sum()) / max(inside.sum(), 1))
    return surprise


def _words(sentence: str) -> list[str]:
    return WORD_OR_CHARACTER.findall(sentence.casefold())


def _refusal(cause: str) -> DataError:
    return DataError(
        f"No pseudo out-of-domain split can be cut from this corpus: {cause}. Bring more text, or add select=top to "
        "skip the shortlist, and do without method=held_out and data.pseudo_ood."
    )
