"""One run's scores, as its command prints them."""

from typing import Any

from oodnas.evaluation.usability import usability_warnings
from oodnas.report.tables import text_table
from oodnas.runs.folder import RunFolder


def score_table(tests: dict[str, dict[str, Any]]) -> str:
    rows = [
        [
            _test_label(name, test),
            test["pairs"],
            *(f"{test[key]:.1f}" for key in ("bleu", "chrf", "copy_chrf")),
        ]
        for name, test in tests.items()
    ]
    table = text_table(rows, ["Test", "Pairs", "BLEU", "chrF++", "chrF++ of copying"])
    handlings = dict.fromkeys(", ".join(test.get("text", ())) or "none" for test in tests.values())
    return f"{table}\nText handling: {'; '.join(handlings)}"


def _test_label(name: str, test: dict[str, Any]) -> str:
    return f"{name} (out of domain)" if test.get("in_domain") is False else name


def _choice(results: dict[str, Any]) -> list[str]:
    from oodnas.model.architecture import Architecture  # it brings in torch, which scoring an exported model must not
    from oodnas.report.choices import describe_halving
    from oodnas.search.standings import Standings

    standings = Standings.from_json(results.get("halving"), "the results")
    architecture = Architecture.from_json(results["architecture"], "the results")
    return ["", f"Architecture: {architecture.name}", *([describe_halving(standings)] if standings else [])]


def run_summary(folder: RunFolder) -> str:
    """Return the scores, or how far the run has come, and where its products are."""
    if results := folder.read_results():
        whereabouts = f"The model ({results['parameters']:,} parameters) is in {folder.model}"
        held_out = {"pseudo out-of-domain": results["stand_in"]} if "stand_in" in results else {}
        overlaps = [
            f"{test['overlap']:,} of the {test['pairs']:,} sources of {name} were trained on, which flatters its score."
            for name, test in results["tests"].items()
            if test.get("overlap")
        ]
        table = score_table(results["tests"] | held_out)
        warnings = [f"Warning: {warning}" for warning in usability_warnings(results)]
        return "\n".join(
            [table, *overlaps, *warnings, *_choice(results), "", f"The report is {folder.report}", whereabouts]
        )
    if folder.model.is_dir():
        return f"The model is in {folder.model}"
    if folder.architecture.is_file():
        return f"The report is {folder.report}\nThe architecture is in {folder.architecture}"
    return f"The data is ready. The run is in {folder.path}"
