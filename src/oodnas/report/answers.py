"""A report's sentences: how good the model is, what is wrong with it, and what the search did for it."""

from collections import defaultdict
from statistics import mean

from oodnas.report.comparison import LEVEL, Comparison, differ_only_in, families, t_test, training_differences
from oodnas.report.study import Run, System
from oodnas.report.tables import FEWEST_PAIRS
from oodnas.search.trials import ranking
from oodnas.translation.scores import GO_ON, find_faults, usability_warnings

SCALE = (
    "chrF++ runs from 0 to 100, and counts the characters and words that a translation shares with a person's. As a "
    "rough guide, under 30 only some words come through, around 40 the gist does, and over 55 most sentences are "
    "usable. Scores on different tests cannot be compared."
)

_TIE = 0.05  # chrF++; a smaller lead rounds to nothing
_OF_LEVEL_TWO = ("method.name", "method.shift", "method.judge_on")
_YARDSTICKS = {"word_for_word_chrf": "a word-for-word table", "copy_chrf": "copying the source"}


def how_good(comparison: Comparison) -> str:
    """Say what the best system scores, beside a word-for-word table and copying. Small tests count only if all are."""
    system, validation = comparison.best, comparison.choices[0]
    sentences, who = [], system.label if comparison.systems[1:] else "the model"
    if len(validation.scored) > len(validation.runs(system)) and validation.facts["pairs"] >= FEWEST_PAIRS:
        sentences, who = [f"On validation text, {system.label} scores highest."], "it"
        if len({entry["chrf"] for _, entry in validation.scored}) == 1:
            sentences, who = ["On validation text, all the systems tie."], system.label
    for where, in_domain in (("Out of domain", False), ("In domain", True)):
        tests = [test for test in comparison.tests if test.runs(system) and test.facts["in_domain"] == in_domain]
        if tests := [test for test in tests if test.facts["pairs"] >= FEWEST_PAIRS] or tests:
            scores = {key: [test.scores(system, key) for test in tests] for key in ("chrf", *_YARDSTICKS)}
            means = {key: f"{mean(map(mean, own)):.1f}" for key, own in scores.items() if all(own)}
            others = " and ".join(f"{means[key]} for {name}" for key, name in _YARDSTICKS.items() if key in means)
            sentences.append(f"{where}, {who} scores {means['chrf']} chrF++, against {others}.")
    return " ".join(sentences)


def warnings(comparison: Comparison) -> list[str]:
    """Return one sentence for each kind of fault, with every system that has it in some seed."""
    runs = [run for system in comparison.systems for run in system.runs]
    if len(runs) == 1:
        return usability_warnings(runs[0].results)
    places: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))  # by fault, then by system
    for system in comparison.systems:
        for run in system.runs:
            for fault, tests in find_faults(run.results).items():
                places[fault][system.label] |= tests
    sentences = []
    for fault, systems in places.items():
        *others, last = systems
        if not others:
            who = f"A model of {last}"
        elif len(systems) == len(comparison.systems):
            who = "Every system"
        else:
            who = f"Each of {', '.join(others)} and {last} has a model that"
        where = (" or " if others else ", ").join({name: "" for own in systems.values() for name in own})
        sentences.append(f"{who} {fault} on {where}." if where else f"{who} {fault}. {GO_ON}")
    return sentences


def answer_questions(systems: list[System]) -> dict[str, list[str]]:
    """Return the sentences that answer each question. Questions that no run tests share the last entry."""
    if not (searched := [system for system in systems if system.runs[0].search]):
        return {}
    transformers = [system for system in systems if system.runs[0].is_transformer]
    draws = [system for system in systems if system.runs[0].strategy == "random"]
    learned = [system for system in searched if system.runs[0].config["method"]["shift"] == "learned"]
    has_indirect_part = any(run.search and run.search.indirect_share for system in searched for run in system.runs)
    questions = {  # each with its answer, and what to add if it has none
        "Did the search beat the Transformer?": (
            _against(searched, transformers) or _by_halving(searched),
            "experiment=baseline for the Transformer",
        ),
        "Did it beat random draws?": (_against(searched, draws), "method=random for random draws"),
        "Did level II matter?": (
            _of_level_two(learned, searched),
            f"{'method.shift=none' if learned else 'method=ood'} for level II",
        ),
        "Did lambda change the architecture or the score?": (_of_setting(searched, "lambda_mmd"), "another lambda_mmd"),
        "Did the hypergradient matter?": (
            _of_setting(searched, "hypergradient"),
            "hypergradient=first_order" if has_indirect_part else "another hypergradient",
        ),
    }
    answers = {question: sentences for question, (sentences, _) in questions.items() if sentences}
    missing = [cure for sentences, cure in questions.values() if not sentences]
    return answers | ({"Not tested": [f"Add a run with {'; one with '.join(missing)}."]} if missing else {})


def _against(searched: list[System], controls: list[System]) -> list[str]:
    """Compare each search with the control whose training settings are closest to its own."""
    sentences = []
    for system in searched if controls and controls[0].runs[0].results else ():
        control = min(controls, key=lambda control: len(training_differences(system, control)))
        sentences.append(verdict(system, control))
    return sentences


def _by_halving(searched: list[System]) -> list[str]:
    finals = [run.standings.rounds[-1] for system in searched for run in system.runs if run.standings]
    finals = [final for final in finals if any(one.control for one in final)]
    if not finals:
        return []
    rivals = (
        [one for one in ranking(final) if not one.control or one.candidate.name == "transformer"] for final in finals
    )
    wins = sum(not ranked[0].control for ranked in rivals if ranked)
    outcome = f"In short trials, it did in {wins} of {len(finals)} runs." if finals[1:] else ""
    outcome = outcome or f"In short trials, it {'did' if wins else 'did not'}."
    return [f"{outcome} To compare final scores, add a run with experiment=baseline."]


def _of_level_two(learned: list[System], searched: list[System]) -> list[str]:
    return [
        f"{_agreement([ours, theirs])} {verdict(ours, theirs, answered=False)}".strip()
        for ours in learned
        for theirs in searched
        if theirs not in learned and differ_only_in(ours, theirs, _OF_LEVEL_TWO)
    ]


def _of_setting(searched: list[System], key: str) -> list[str]:
    """Compare the best and the worst of each family of systems that differ only in the settings under `key`."""
    sentences = []
    for family in families(searched, key):
        scores = _scores(family)[1] or [[0.0]] * len(family)
        best, *_, worst = sorted(family, key=lambda system: -mean(scores[family.index(system)]))
        sentences.append(f"{_agreement(family)} {verdict(best, worst, answered=False)}".strip())
    return sentences


def _agreement(systems: list[System]) -> str:
    """Say whether runs of the same seed chose the same architecture."""
    names = f"{', '.join(system.label for system in systems[:-1])} and {systems[-1].label}"
    by_seed = [{run.config["seed"]: run.architecture for run in system.runs} for system in systems]
    if not (seeds := set.intersection(*map(set, by_seed))):
        return f"{names} have no seed in common, so their architectures cannot be compared."
    counts = [len({found[seed] for found in by_seed}) for seed in seeds]
    if max(counts) == 1:
        return f"{names} chose the same architecture{' with every seed' * (len(seeds) > 1)}."
    if len(seeds) == 1:
        return f"{names} chose {counts[0]} different architectures."
    return f"{names} chose different architectures with {sum(count > 1 for count in counts)} of {len(seeds)} seeds."


def _scores(systems: list[System]) -> tuple[str, list[list[float]]]:
    """Return "out of domain" or "in domain", and each system's mean chrF++ per seed on those shared tests."""
    runs = [run for system in systems for run in system.runs]
    tests = [{(name, test["fingerprint"]) for name, test in run.results.get("tests", {}).items()} for run in runs]
    shared = sorted(name for name, _ in set.intersection(*tests))
    if not (names := [name for name in shared if runs[0].results["tests"][name]["pairs"] >= FEWEST_PAIRS]):
        return "", []
    abroad = [name for name in names if not runs[0].results["tests"][name]["in_domain"]]

    def score(run: Run) -> float:
        return float(mean(run.results["tests"][name]["chrf"] for name in abroad or names))

    return "out of domain" if abroad else "in domain", [[score(run) for run in system.runs] for system in systems]


def verdict(system: System, control: System, answered: bool = True) -> str:
    """Say how far `system` leads, and how it was trained unlike `control`: its lead then says nothing of the search."""
    keys = training_differences(system, control)
    terms = [f"{key} ({system.settings[key]} against {control.settings.get(key)})" for key in keys[:3]]
    terms += [f"and {len(keys) - 3} more"] if keys[3:] else []
    caveat = f" {system.label} also differs from {control.label} in {', '.join(terms)}." if keys else ""
    return _standing(system, control, answered) + caveat


def _standing(system: System, control: System, answered: bool) -> str:
    """With `answered`, begin with the answer to whether `system` is better."""
    where, scores = _scores([system, control])
    if not scores:
        why = f"{system.label} and {control.label} have no test in common with at least {FEWEST_PAIRS} pairs."
        return why if system.runs[0].results else ""
    lead, p = mean(scores[0]) - mean(scores[1]), t_test(*scores)
    figures = f"{mean(scores[0]):.1f} against {mean(scores[1]):.1f} chrF++ {where}"
    if abs(lead) < _TIE:
        return f"{'No. ' * answered}{system.label} ties with {control.label}: {figures}."
    if p is None:
        answer, evidence = "So it seems" if lead > 0 else "It seems not", "Without more seeds, that may be luck."
    elif p < LEVEL:
        answer, evidence = "Yes" if lead > 0 else "No", f"The seeds bear that out (p = {p:.2g})."
    else:
        answer, evidence = "Not clearly", f"That is within the noise of the seeds (p = {p:.2g})."
    standing = f"{system.label} {'leads' if lead > 0 else 'trails'} {control.label} by {abs(lead):.1f}"
    return f"{f'{answer}. ' * answered}{standing}: {figures}. {evidence}"
