"""A run's model beside its teacher, and beside the model that it started from."""

from collections.abc import Iterator
from typing import Any

from oodnas.report.tables import FEWEST_PAIRS, Table

_NOTE = "Speed is on one batch of validation text, with each model's own beam. The teacher may have seen the tests."


def side_by_side(results: dict[str, Any]) -> Iterator[Table]:
    tests = list(results["tests"])

    def row(label: str, model: dict[str, Any], *others: str) -> list[str]:
        size = f"{model['parameters']:,}" if model["parameters"] else "-"
        return [label, *(f"{model['tests'][name]['chrf']:.1f}" for name in tests), size, *others]

    def change(before: dict[str, Any], after: dict[str, Any]) -> str:
        return f"{after['chrf'] - before['chrf']:+.1f}" if after["pairs"] >= FEWEST_PAIRS else "too few pairs"

    if start := results.get("start"):
        changes = [change(start["tests"][name], results["tests"][name]) for name in tests]
        rows = [row(f"before ({start['name']})", start), row("after", results), ["change", *changes, ""]]
        yield Table("Before and after fine-tuning", ["chrF++", *tests, "Parameters"], rows)
    if teacher := results.get("teacher"):
        theirs, ours = (f"{teacher[f'{who}sentences_per_second']:,.1f}" for who in ("", "student_"))
        rows = [row(f"teacher ({teacher['name']})", teacher, theirs), row("student", results, ours)]
        yield Table("Teacher and student", ["chrF++", *tests, "Parameters", "Sentences a second"], rows, _NOTE)
