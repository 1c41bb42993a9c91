"""The questions that open a report, such as whether the search beat the Transformer, answered in sentences."""

from collections.abc import Sequence
from statistics import mean

from oodnas.config.settings.keys import is_under
from oodnas.report.comparison import LEVEL, TIE, t_test, training_differences
from oodnas.report.study import Run, System
from oodnas.report.tables import FEWEST_PAIRS
from oodnas.search.trials import ranking

_OF_LEVEL_TWO = ("method.name", "method.shift", "method.judge_on")


def answer_questions(systems: list[System]) -> dict[str, list[str]]:
    """Return the sentences that answer each question. A study without a search has no questions."""
    searched = [system for system in systems if system.runs[0].search]
    if not searched:
        return {}
    transformers = [system for system in systems if system.runs[0].is_transformer]
    draws = [system for system in systems if system.runs[0].strategy == "random"]
    return {
        "Did the search beat the Transformer?": _against(searched, transformers) or _by_halving(searched),
        "Did it beat random draws?": _against(searched, draws) or [_untested("method=random")],
        "Did level II matter?": _of_level_two(searched),
        "Did lambda change the architecture or the score?": _of_setting(searched, "lambda_mmd")
        or [_untested("another lambda_mmd")],
        "Did the hypergradient?": _of_setting(searched, "hypergradient") or _by_share(searched),
    }


def _untested(setting: str) -> str:
    return f"Not tested. Add a run with {setting}."


def _against(searched: list[System], controls: list[System]) -> list[str]:
    """Compare each search with the control whose training settings are closest to its own."""
    sentences = []
    for system in searched if controls and controls[0].runs[0].results else ():
        control = min(controls, key=lambda control: len(training_differences(system, control)))
        sentences.append(_verdict(system, control))
    return sentences


def _by_halving(searched: list[System]) -> list[str]:
    finals = [run.standings.rounds[-1] for system in searched for run in system.runs if run.standings]
    if not finals:
        return [_untested("experiment=baseline")]
    rivals = (
        [one for one in ranking(final) if not one.control or one.candidate.name == "transformer"] for final in finals
    )
    wins = sum(not ranked[0].control for ranked in rivals if ranked)
    outcome = f"In short trials, it did in {wins} of {len(finals)} runs." if finals[1:] else ""
    outcome = outcome or f"In short trials, it {'did' if wins else 'did not'}."
    return [f"{outcome} To compare final scores, add a run with experiment=baseline."]


def _of_level_two(searched: list[System]) -> list[str]:
    learned = [system for system in searched if system.runs[0].config["method"]["shift"] == "learned"]
    sentences = [
        f"{_agreement([ours, theirs])} {_verdict(ours, theirs, answered=False)}".strip()
        for ours in learned
        for theirs in searched
        if theirs not in learned and _differ_only_in(ours, theirs, _OF_LEVEL_TWO)
    ]
    return sentences or [_untested("method.shift=none" if learned else "method=ood")]


def _of_setting(searched: list[System], key: str) -> list[str]:
    """Describe each family of systems that differ only in the settings under `key`."""
    families: list[list[System]] = []
    for system in searched:
        if any(is_under(name, [key]) for name in system.settings):
            alike = (family for family in families if all(_differ_only_in(system, other, [key]) for other in family))
            if not (family := next(alike, [])):
                families.append(family)
            family.append(system)
    return [f"{_agreement(family)} {_range(family)}".strip() for family in families if family[1:]]


def _by_share(searched: list[System]) -> list[str]:
    shares = [run.search.indirect_share for system in searched for run in system.runs if run.search]
    if not (taken := [share for share in shares if share]):
        return [_untested("another hypergradient")]
    share = f"Its indirect part was {mean(taken):.1%} of the architecture's gradient."
    return [f"{_untested('hypergradient=first_order')} {share}"]


def _differ_only_in(first: System, second: System, keys: Sequence[str]) -> bool:
    """Whether two systems differ only under `keys`. Settings that only one of them uses do not count."""
    shared = first.settings.keys() & second.settings.keys()
    return all(first.settings[key] == second.settings[key] or is_under(key, keys) for key in shared)


def _agreement(systems: list[System]) -> str:
    """Say whether runs of the same seed chose the same architecture."""
    names = _listed([system.label for system in systems])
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


def _verdict(system: System, control: System, answered: bool = True) -> str:
    """Say how far `system` leads. With `answered`, begin with the answer to whether it is better."""
    where, scores = _scores([system, control])
    if not scores:
        return _untestable([system, control])
    lead, p = mean(scores[0]) - mean(scores[1]), t_test(*scores)
    figures = f"{mean(scores[0]):.1f} against {mean(scores[1]):.1f} chrF++ {where}"
    if abs(lead) < TIE:
        return f"{'No. ' * answered}{system.label} ties with {control.label}: {figures}."
    if p is None:
        answer, evidence = "So it seems" if lead > 0 else "It seems not", "Without more seeds, that may be luck."
    elif p < LEVEL:
        answer, evidence = "Yes" if lead > 0 else "No", f"The seeds bear that out (p = {p:.2g})."
    else:
        answer, evidence = "Not clearly", f"That is within the noise of the seeds (p = {p:.2g})."
    unequal = " They were not trained alike." if training_differences(system, control) else ""
    standing = f"{system.label} {'leads' if lead > 0 else 'trails'} {control.label} by {abs(lead):.1f}"
    return f"{f'{answer}. ' * answered}{standing}: {figures}. {evidence}{unequal}"


def _range(systems: list[System]) -> str:
    where, scores = _scores(systems)
    if not scores:
        return _untestable(systems)
    low, high = (extreme(scores, key=mean) for extreme in (min, max))
    if mean(high) - mean(low) < TIE:
        return f"They score the same, {mean(high):.1f} chrF++ {where}."
    span = f"They score from {mean(low):.1f} to {mean(high):.1f} chrF++ {where}"
    if (p := t_test(high, low)) is None:
        return f"{span}. Without more seeds, that may be luck."
    return f"{span}, which is {'beyond' if p < LEVEL else 'within'} the noise of the seeds (p = {p:.2g})."


def _untestable(systems: list[System]) -> str:
    names = _listed([system.label for system in systems])
    return f"{names} have no test in common with at least {FEWEST_PAIRS} pairs." if systems[0].runs[0].results else ""


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"
