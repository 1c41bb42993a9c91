"""The numbers of a report: each system's scores over its seeds, and how each stands against the baseline."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.chrf import CHRF

from oodnas.config.settings.keys import is_under
from oodnas.corpora.text import Pair
from oodnas.report.study import Run, Study, System, Tree
from oodnas.report.tables import FEWEST_PAIRS, SetLabels, choice_fingerprint
from oodnas.translation.scores import bleu_for

LEVEL = 0.05
TESTED_METRICS = ("chrf", "bleu")
RESAMPLES = 1000
FOR_CHOICES = {"validation": "Validation", "stand_in": "Pseudo out-of-domain"}

_SAMPLES_PER_TEST = 2
_TRAINING_KEYS = ("train", "recipe", "model", "data", "decode", "distillation", "fingerprints.train")

Scores = NDArray[np.float64]


def compare(study: Study, baseline: str | None = None) -> list[Comparison]:
    baseline = baseline and study.find_label(baseline, "--baseline")
    return [Comparison(languages, systems, baseline) for languages, systems in study.systems.items()]


class Test(NamedTuple):
    """A set that runs are scored on. Sets with the same name but different text are separate."""

    label: str
    name: str  # in results.json
    scored: list[tuple[Run, Tree]]  # each run that has it, with its scores; it may have been added to only some

    @property
    def facts(self) -> Tree:
        """The first run's entry, for what all runs share, such as `pairs`."""
        return self.scored[0][1]

    def runs(self, system: System) -> list[Run]:
        return [run for run, _ in self.scored if run in system.runs]

    def read(self, system: System) -> tuple[list[Pair], list[str]]:
        """Return the test's pairs, and their translations by the system's first seed."""
        return self.runs(system)[0].folder.read_test(self.name)

    def scores(self, system: System, metric: str) -> list[float]:
        return [entry[metric] for run, entry in self.scored if run in system.runs and entry.get(metric) is not None]


class Difference(NamedTuple):
    system: System
    test: Test
    metric: str
    lead: float
    t_test_p: float | None
    bootstrap: Bootstrap

    @property
    def verdict(self) -> str:
        """A difference is significant if it passes both the t-test and the bootstrap. One seed allows no t-test."""
        if self.bootstrap.p >= LEVEL or (self.t_test_p or 0) >= LEVEL:
            return "no clear difference"
        return ("better" if self.lead > 0 else "worse") + (", if not the seed's luck" if self.t_test_p is None else "")


class Sample(NamedTuple):
    test: Test
    line: int
    pair: Pair
    translations: dict[str, str]  # by system

    @property
    def texts(self) -> list[list[str]]:
        return [["source", self.pair[0]], ["reference", self.pair[1]], *map(list, self.translations.items())]


class Comparison:
    """The systems of one language pair."""

    def __init__(self, languages: str, systems: list[System], baseline: str | None = None) -> None:
        self.languages = languages
        self.baseline = min(systems, key=lambda system: (system.label != baseline, *_baseline_rank(system)))
        self.systems = [self.baseline, *(system for system in systems if system is not self.baseline)]
        runs = [run for system in self.systems for run in system.runs]
        self.tests = _grouped(
            (name, name, test["fingerprint"], run, test) for run in runs for name, test in run.results["tests"].items()
        )
        self.choices = _grouped(  # the first is the baseline's validation set
            (title, name, choice_fingerprint(run.config, name), run, run.results[name])
            for name, title in FOR_CHOICES.items()
            for run in runs
            if name in run.results
        )

    @cached_property
    def differences(self) -> list[Difference]:
        tests = [test for test in self.tests if test.facts["pairs"] >= FEWEST_PAIRS]
        return [found for metric in TESTED_METRICS for test in tests for found in self._differences(test, metric)]

    def _differences(self, test: Test, metric: str) -> list[Difference]:
        rivals = [system for system in self.systems[1:] if test.runs(system)]
        if not rivals or not (theirs := test.scores(self.baseline, metric)):
            return []
        references = [reference for _, reference in test.read(self.baseline)[0]]
        resampler = Resampler(references, metric, self.baseline.runs[0].config["data"]["tgt"])
        baseline, *resampled = (
            resampler.scores([run.folder.read_test(test.name)[1] for run in test.runs(system)])
            for system in (self.baseline, *rivals)
        )
        found = []
        for system, scores in zip(rivals, resampled, strict=True):
            ours = test.scores(system, metric)
            lead = mean(ours) - mean(theirs)
            bootstrap = paired_bootstrap(scores, baseline, lead)
            found.append(Difference(system, test, metric, lead, t_test(ours, theirs), bootstrap))
        return found

    @cached_property
    def best(self) -> System:
        """The system with the best mean chrF++ on the baseline's validation text."""
        return max(self.systems, key=lambda system: mean(self.choices[0].scores(system, "chrf") or [-1]))

    def samples(self) -> Iterator[Sample]:
        """Yield evenly spaced test lines, as each system's first seed translated them."""
        for test in self.tests:
            read = {system.label: test.read(system) for system in self.systems if test.runs(system)}
            pairs = next(iter(read.values()))[0]
            for row in range(0, len(pairs), -(-len(pairs) // _SAMPLES_PER_TEST)):
                yield Sample(test, row + 1, pairs[row], {label: texts[row] for label, (_, texts) in read.items()})


def _grouped(found: Iterable[tuple[str, str, object, Run, Tree]]) -> list[Test]:
    """Group scores by their set. Each comes with its set's title, name and fingerprint, and with its run."""
    labels, tests = SetLabels(), dict[str, Test]()
    for title, name, fingerprint, run, entry in found:
        label = labels[title, fingerprint]
        tests.setdefault(label, Test(label, name, [])).scored.append((run, entry))
    return list(tests.values())


def families(systems: list[System], key: str) -> list[list[System]]:
    """Return each group of several systems that differ only in the settings under `key`."""
    found: list[list[System]] = []
    for system in systems:
        if any(is_under(name, [key]) for name in system.settings):
            alike = (family for family in found if all(differ_only_in(system, other, [key]) for other in family))
            if not (family := next(alike, [])):
                found.append(family)
            family.append(system)
    return [family for family in found if family[1:]]


def differ_only_in(first: System, second: System, keys: Sequence[str]) -> bool:
    """Whether two systems differ only under `keys`. Settings that only one of them uses do not count."""
    shared = first.settings.keys() & second.settings.keys()
    return all(first.settings[key] == second.settings[key] or is_under(key, keys) for key in shared)


def training_differences(first: System, second: System) -> list[str]:
    """Return the settings of training, data and decoding in which two systems differ."""
    ours, theirs = first.settings, second.settings
    return [
        key for key in ours if is_under(key, _TRAINING_KEYS) and key != "recipe.name" and ours[key] != theirs.get(key)
    ]


def t_test(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Return the p-value of Student's two-sided t-test, or None without two seeds a side or without variance."""
    from scipy.stats import ttest_ind_from_stats  # slow to import

    if min(len(first), len(second)) < 2:
        return None
    if len(set(first)) == len(set(second)) == 1:
        return 1.0 if first[0] == second[0] else None
    summaries: list[Any] = [x for v in (first, second) for x in (np.mean(v), np.std(v, ddof=1), len(v))]
    return float(ttest_ind_from_stats(*summaries).pvalue)


class Resampler:
    """Scores any system on the same seeded resamples of one test set."""

    def __init__(self, references: Sequence[str], metric: str, language: str) -> None:
        self.metric = (
            bleu_for(language, references) if metric == "bleu" else CHRF(word_order=2, references=[references])
        )
        count = len(references)
        self.counts = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)

    def scores(self, seeds: Sequence[Sequence[str]]) -> Scores:
        """Return the corpus score on each resample, averaged over the seeds' translations."""
        statistics = (np.array(self.metric._extract_corpus_statistics(lines, None), float) for lines in seeds)
        totals = ((self.counts @ sentences).astype(int).tolist() for sentences in statistics)
        scores = [[self.metric._compute_score_from_stats(row).score for row in rows] for rows in totals]
        return np.asarray(np.sort(scores, axis=0).mean(axis=0))  # sorted, so that seed order cannot affect rounding


class Bootstrap(NamedTuple):
    p: float
    low: float  # the 95% interval of the difference
    high: float


def paired_bootstrap(first: Scores, second: Scores, observed: float) -> Bootstrap:
    """A two-sided paired bootstrap test. Ties count against a difference, so identical systems get p = 1."""
    differences = first - second
    as_extreme = np.abs(differences - differences.mean()) >= abs(observed) - 1e-9
    low, high = np.percentile(differences, [2.5, 97.5])
    return Bootstrap((int(as_extreme.sum()) + 1) / (len(differences) + 1), float(low), float(high))


def _baseline_rank(system: System) -> tuple[bool, bool]:
    """A sort key for choosing the baseline: the Transformer with the plain recipe, then with another recipe."""
    run = system.runs[0]
    return not run.is_transformer, run.config["recipe"]["name"] != "plain"
