"""Tables of plain text cells, and their layout for the terminal."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

FEWEST_PAIRS = 30  # on fewer, a difference in score is mostly chance, and the bootstrap cannot tell


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""
    prose: bool = False  # its cells are sentences, and its headers say nothing new
    best: Collection[tuple[int, int]] = ()  # the row and column of each cell to set in bold

    @property
    def alignment(self) -> list[str]:
        """Columns of figures are aligned right, and all others left."""
        figures = [all(re.match(r"[-+<\d]|$", cell) for cell in column) for column in zip(*self.rows, strict=True)]
        return ["right" if figure and place and not self.prose else "left" for place, figure in enumerate(figures)]


def slug(title: str) -> str:
    """Return a title as a file's name or a LaTeX label."""
    return "-".join(re.findall("[a-z0-9]+", title.lower()))[:80]


def too_few_note(sizes: Iterable[tuple[str, int]]) -> str:
    """Name the sets, given with their sizes, that are too small to compare models on."""
    small = [f"{name} ({pairs})" for name, pairs in sizes if pairs < FEWEST_PAIRS]
    return f"Too few pairs to compare models, which takes {FEWEST_PAIRS}: {', '.join(small)}." if small else ""


def domain_distance(summary: dict[str, Any]) -> str:
    """Say how far `data.domain_text` is from the corpus, given the data's summary."""
    text = "In the {lines:,} lines of data.domain_text, {unknown:.1%} of the words are unknown, "
    text += "against {unknown_in_validation:.1%} in the validation text."
    return text.format(**summary["domain_text"]) if "domain_text" in summary else ""


class SetLabels(dict[tuple[str, object], str]):
    """A label for each name and fingerprint. Sets of one name with different text are numbered."""

    def __missing__(self, key: tuple[str, object]) -> str:
        namesakes = sum(name == key[0] for name, _ in self)
        return self.setdefault(key, f"{key[0]} #{namesakes + 1}" if namesakes else key[0])


def choice_fingerprint(config: dict[str, Any], name: str) -> object:
    """Identify the text behind a run's `validation` or `stand_in` score."""
    return config.get("fingerprints", {}).get("valid" if name == "validation" else name)


def text_table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    """Lay out a table with the first column aligned left, and the others right."""
    alignment = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, disable_numparse=True, colalign=alignment if rows else None, missingval="-")


def side_by_side(results: dict[str, Any]) -> Iterator[Table]:
    """Yield a run's model beside the model that it started from, and beside its teacher."""
    tests = list(results["tests"])

    def row(label: str, model: dict[str, Any], *others: str) -> list[str]:
        size = f"{model['parameters']:,}" if model["parameters"] else "-"
        return [label, *(f"{model['tests'][name]['chrf']:.1f}" for name in tests), size, *others]

    def change(before: dict[str, Any], after: dict[str, Any]) -> str:
        return f"{after['chrf'] - before['chrf']:+.1f}" if after["pairs"] >= FEWEST_PAIRS else "too few pairs"

    if start := results.get("start"):
        changes = [change(start["tests"][name], results["tests"][name]) for name in tests]
        rows = [row(f"before ({start['name']})", start), row("after", results), ["change", *changes, ""]]
        headers = ["chrF++", *tests, "Parameters"]
        if own := start.get("own_domain"):
            cells = f"{own['before']:.1f}", f"{own['after']:.1f}", f"{own['after'] - own['before']:+.1f}"
            for line, cell in zip((headers, *rows), ("its earlier domain", *cells), strict=True):
                line.insert(-1, cell)
        yield Table("Before and after fine-tuning", headers, rows)
    if teacher := results.get("teacher"):
        theirs, ours = (f"{teacher[f'{who}sentences_per_second']:,.1f}" for who in ("", "student_"))
        rows = [row(f"teacher ({teacher['name']})", teacher, theirs), row("student", results, ours)]
        note = "Speed is on one batch of validation text, with each model's beam. The teacher may have seen the tests."
        yield Table("Teacher and student", ["chrF++", *tests, "Parameters", "Sentences a second"], rows, note)
