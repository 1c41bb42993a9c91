"""Results as plain-text tables."""

from typing import Any

from oodnas.model.architecture import Architecture
from oodnas.report.tables import text_table
from oodnas.runs.folder import RunFolder

_SAMPLES_PER_TEST = 2


def score_table(tests: dict[str, dict[str, Any]]) -> str:
    rows = [
        [
            _test_label(name, test),
            test["pairs"],
            *(f"{test[key]:.1f}" for key in ("bleu", "moses_bleu", "chrf", "copy_chrf")),
        ]
        for name, test in tests.items()
    ]
    return text_table(rows, ["Test", "Pairs", "BLEU", "Moses-tokenised BLEU", "chrF++", "chrF++ of copying"])


def _test_label(name: str, test: dict[str, Any]) -> str:
    return f"{name} (out of domain)" if test.get("in_domain") is False else name


def run_summary(folder: RunFolder) -> str:
    """The scores, or how far the run has come, and where its products are."""
    if results := folder.read_results():
        whereabouts = f"The model ({results['parameters']:,} parameters) is in {folder.model}"
        return f"{score_table(results['tests'])}\n\n{whereabouts}"
    if folder.model.is_dir():
        return f"The model is in {folder.model}"
    if folder.architecture.is_file():
        return f"The architecture is in {folder.architecture}"
    return f"The data is ready. The run is in {folder.path}"


def side_by_side(runs: dict[str, RunFolder]) -> str:
    """Finished runs that share their tests: scores, architectures, the leader, and sample translations."""
    results = {label: folder.read_results() or {} for label, folder in runs.items()}
    tests = next(iter(results.values()))["tests"]
    rows = [
        [
            _test_label(name, test),
            *(f"{run['tests'][name]['bleu']:.1f} / {run['tests'][name]['chrf']:.1f}" for run in results.values()),
            f"{test['copy_bleu']:.1f} / {test['copy_chrf']:.1f}",
        ]
        for name, test in tests.items()
    ]
    rows.append(["parameters", *(f"{run['parameters']:,}" for run in results.values()), "-"])
    lines = [text_table(rows, ["BLEU / chrF++", *runs, "copying the source"]), ""]
    lines += [f"{label}: {Architecture.read(folder.architecture)}" for label, folder in runs.items()]
    return "\n".join([*lines, *_leaders(results), *_samples(runs, list(tests))])


def _leaders(results: dict[str, dict[str, Any]]) -> list[str]:
    lines = []
    for where, in_domain in (("In domain", True), ("Out of domain", False)):
        scores = {
            label: [test["chrf"] for test in run["tests"].values() if test["in_domain"] == in_domain]
            for label, run in results.items()
        }
        means = sorted(((sum(chrf) / len(chrf), label) for label, chrf in scores.items() if chrf), reverse=True)
        if len(means) > 1:
            lead = means[0][0] - means[1][0]
            verdict = f"{means[0][1]} leads by {lead:.1f} chrF++" if lead >= 0.05 else "it is a tie"
            lines.append(f"{where}, {verdict}.")
    return ["", *lines, "One run each cannot tell a small lead from luck."] if lines else []


def _samples(runs: dict[str, RunFolder], tests: list[str]) -> list[str]:
    lines = []
    for name in tests:
        translations = {label: folder.read_test(name)[1] for label, folder in runs.items()}
        pairs = next(iter(runs.values())).read_test(name)[0]
        for row in range(0, len(pairs), -(-len(pairs) // _SAMPLES_PER_TEST)):
            texts = {"source": pairs[row][0], "reference": pairs[row][1]}
            texts |= {label: translated[row] for label, translated in translations.items()}
            width = max(map(len, texts))
            lines += [
                "",
                f"{name}, line {row + 1}",
                *(f"  {who:<{width}}  {text}" for who, text in texts.items()),
            ]
    return lines
