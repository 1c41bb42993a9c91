"""The numbers of a report: each system's scores over its seeds, and how each stands against the baseline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.chrf import CHRF

from oodnas.config.settings.keys import is_under
from oodnas.corpora.text import Pair
from oodnas.errors import SettingsError
from oodnas.report.study import Run, Study, System
from oodnas.report.tables import FEWEST_PAIRS, SetLabels
from oodnas.translation.scores import bleu_for

LEVEL = 0.05
TIE = 0.05  # chrF++; a smaller lead rounds to nothing
TESTED_METRICS = ("chrf", "bleu")
RESAMPLES = 1000

_SAMPLES_PER_TEST = 2
_TRAINING_KEYS = ("train", "recipe", "model", "data", "decode", "distillation", "fingerprints.train")

Scores = NDArray[np.float64]


def compare(study: Study, baseline: str | None = None) -> list[Comparison]:
    labels = [system.label for systems in study.systems.values() for system in systems]
    baseline = baseline and _whole_label(baseline, labels)
    return [Comparison(languages, systems, baseline) for languages, systems in study.systems.items()]


@dataclass(frozen=True)
class Test:
    """One test set. Sets with the same name but different text are separate tests."""

    label: str
    name: str
    facts: dict[str, Any]  # the entry in the results of the first run that has it

    def runs(self, system: System) -> list[Run]:
        """Return the system's runs that were scored on this test, which may have been added to only some."""
        found = [(run, run.results["tests"].get(self.name, {})) for run in system.runs]
        return [run for run, entry in found if entry.get("fingerprint") == self.facts["fingerprint"]]

    def entries(self, system: System) -> list[dict[str, Any]]:
        return [run.results["tests"][self.name] for run in self.runs(system)]

    def scores(self, system: System, metric: str) -> list[float]:
        return [entry[metric] for entry in self.entries(system) if entry.get(metric) is not None]


@dataclass(frozen=True)
class Difference:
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


@dataclass(frozen=True)
class Sample:
    test: Test
    line: int
    pair: Pair
    translations: dict[str, str]  # by system


class Comparison:
    """The systems of one language pair."""

    def __init__(self, languages: str, systems: list[System], baseline: str | None = None) -> None:
        self.languages = languages
        self.baseline = min(systems, key=lambda system: (system.label != baseline, *_baseline_rank(system)))
        self.systems = [self.baseline, *(system for system in systems if system is not self.baseline)]
        labels, tests = SetLabels(), {}
        for run in (run for system in self.systems for run in system.runs):
            for name, facts in run.results["tests"].items():
                if (label := labels[name, facts["fingerprint"]]) not in tests:
                    tests[label] = Test(label, name, facts)
        self.tests = list(tests.values())

    @cached_property
    def differences(self) -> list[Difference]:
        tests = [test for test in self.tests if test.facts["pairs"] >= FEWEST_PAIRS]
        return [found for metric in TESTED_METRICS for test in tests for found in self._differences(test, metric)]

    def _differences(self, test: Test, metric: str) -> list[Difference]:
        rivals = [system for system in self.systems[1:] if test.entries(system)]
        if not rivals or not (theirs := test.scores(self.baseline, metric)):
            return []
        first = test.runs(self.baseline)[0]
        references = [reference for _, reference in first.folder.read_test(test.name)[0]]
        resampler = Resampler(references, metric, first.config["data"]["tgt"])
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

    def verdicts(self) -> list[str]:
        """Return a sentence for each rival, out of domain and in domain."""
        sentences = []
        for where, in_domain in (("Out of domain", False), ("In domain", True)):
            for system in self.systems[1:]:
                own = [d for d in self.differences if d.system is system and d.metric == "chrf"]
                if own := [d for d in own if d.test.facts["in_domain"] == in_domain]:
                    lead = mean(d.lead for d in own)
                    standing = f"{'leads' if lead > 0 else 'trails'} {self.baseline.label} by {abs(lead):.1f} chrF++"
                    standing = standing if abs(lead) >= TIE else f"ties with {self.baseline.label}"
                    sentences.append(f"{where}, {system.label} {standing}. {_evidence(own)}")
        return sentences + [caveat for system in self.systems[1:] if (caveat := self._training_caveat(system))]

    def _training_caveat(self, system: System) -> str | None:
        """Return a caveat if `system` was trained unlike the baseline: its lead then says nothing of the search."""
        ours, theirs = system.settings, self.baseline.settings
        keys = training_differences(system, self.baseline)
        terms = [f"{key} ({ours[key]} against {theirs.get(key)})" for key in keys[:3]]
        terms += [f"and {len(keys) - 3} more"] if keys[3:] else []
        return f"{system.label} also differs from {self.baseline.label} in {', '.join(terms)}." if keys else None

    def samples(self) -> list[Sample]:
        """Return evenly spaced test lines, as each system's first seed translated them."""
        samples = []
        for test in self.tests:
            read = {s.label: test.runs(s)[0].folder.read_test(test.name) for s in self.systems if test.entries(s)}
            pairs = next(iter(read.values()))[0]
            for row in range(0, len(pairs), -(-len(pairs) // _SAMPLES_PER_TEST)):
                samples.append(Sample(test, row + 1, pairs[row], {label: r[1][row] for label, r in read.items()}))
        return samples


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


def _evidence(differences: list[Difference]) -> str:
    if all(d.t_test_p is None for d in differences):
        return "Without a spread over seeds, that cannot be told from luck."
    clear = {word: [d.test.label for d in differences if d.verdict == word] for word in ("better", "worse")}
    parts = [f"{word} on {', '.join(tests)}" for word, tests in clear.items() if tests]
    return f"It is significantly {', and '.join(parts)}." if parts else "No test shows a significant difference."


def _whole_label(name: str, labels: list[str]) -> str:
    """Return the label that `name` means. Its first words are enough, if no other label begins with them."""
    begun = {label for label in labels if label.startswith(f"{name} ")}
    if name not in labels and len(begun) != 1:
        choices = ", ".join(f"'{label}'" for label in dict.fromkeys(labels))
        raise SettingsError(f"--baseline: no single system is called '{name}'. Choose from {choices}.")
    return name if name in labels else begun.pop()
