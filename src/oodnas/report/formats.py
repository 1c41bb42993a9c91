"""Rendering a report as terminal text, Markdown, LaTeX or CSV. Corpus text and names are escaped in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import mean, stdev
from typing import Any, NamedTuple

from tabulate import tabulate

from oodnas.corpora.text import markdown, plain
from oodnas.report.comparison import Comparison
from oodnas.report.contents import COSTS, METRICS, costs
from oodnas.report.outline import Block, Section, Text
from oodnas.report.study import Study, System
from oodnas.report.tables import Table, slug

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\, it would open an option
    "*": "{*}",
    "±": r"$\pm$",
    "α": r"$\alpha$",
    "δ": r"$\delta$",
    "λ": r"$\lambda$",
}
_LINE = 69  # characters that fit across a page, if the gap at each column counts as two
_BREAK = re.compile(r"(?<=[=_])|(?<=[a-z][./])(?=\w)")
_CSV_COLUMNS = "languages system test metric value deviation seeds baseline lead t_test_p bootstrap_p line text"


def _latex(text: str) -> str:
    return plain(text).translate(str.maketrans(_LATEX))


def _fit_to_page(table: Table, grid: str) -> str:
    """Let the longest columns of a LaTeX table wrap, between words and inside a setting such as `train.steps=900`."""
    cells = list(zip(table.headers, *table.rows, strict=True))
    widths, room = [max(map(len, column)) for column in cells], _LINE - 2 * len(cells)
    if sum(widths) <= room:
        return rf"\noindent{{\small{grid}}}"
    least = [max(map(len, _BREAK.sub(" ", " ".join(column)).split() or [""])) for column in cells]
    options = (
        [max(min(own, most), word) for own, word in zip(widths, least, strict=True)] for most in range(room, 0, -1)
    )
    fitted = zip(next((own for own in options if sum(own) <= room), least), widths, table.alignment, strict=True)
    columns = "".join(f"p{{{0.5 * width + 0.8:.1f}em}}" if width < own else side[0] for width, own, side in fitted)
    rows = _BREAK.sub(r"\\allowbreak{}", grid[grid.index("\n") :])
    return rf"\noindent{{\footnotesize\setlength\tabcolsep{{3pt}}\begin{{tabular}}{{{columns}}}{rows}}}"


class Style(NamedTuple):
    """A text format. `part`, `heading` and `bold` are templates for escaped text."""

    escape: Callable[[str], str]
    grid: str  # tabulate's name for it
    part: str
    heading: str
    bold: str = "{}"
    fit: Callable[[Table, str], str] = lambda table, grid: grid

    def document(self, blocks: Sequence[Block]) -> str:
        return "\n\n".join(filter(None, self._paragraphs(blocks))) + "\n"

    def table(self, table: Table) -> str:
        rows = [list(map(self.escape, row)) for row in table.rows]
        for row, column in table.best:
            rows[row][column] = self.bold.format(rows[row][column])
        headers = list(map(self.escape, table.headers))
        return self.fit(table, tabulate(rows, headers, self.grid, disable_numparse=True, colalign=table.alignment))

    def _paragraphs(self, blocks: Sequence[Block]) -> Iterator[str]:
        for block in blocks:
            if isinstance(block, Text):
                yield self.escape(block.text)
            elif isinstance(block, Table):
                yield from (self.heading.format(self.escape(block.title)), self.table(block), self.escape(block.note))
            elif isinstance(block, Section) and not block.page_only:
                heading = {"part": self.part, "question": self.heading}.get(block.layout, "")
                yield from (heading.format(self.escape(block.title)), *self._paragraphs(block.blocks))


STYLES = {
    "text": Style(plain, "simple", "== {} ==", "{}"),
    "markdown": Style(markdown, "pipe", "## {}", "### {}"),
    "latex": Style(_latex, "latex_raw", r"\section*{{{}}}", r"\subsection*{{{}}}", r"\textbf{{{}}}", _fit_to_page),
}


def latex_float(table: Table) -> str:
    """Return a table for a paper, with its caption and label. It needs no package."""
    caption = _latex(f"{table.title}. {'The best of each column is in bold. ' * bool(table.best)}{table.note}".strip())
    lines = (rf"\caption{{{caption}}}", rf"\label{{tab:{slug(table.title)}}}\smallskip", STYLES["latex"].table(table))
    return "\n".join((r"\begin{table}[htbp]", r"\centering\small", *lines, "\\end{table}\n"))


def _records(study: Study, comparisons: list[Comparison]) -> Iterator[dict[str, Any]]:
    def summary(values: list[float]) -> dict[str, Any]:
        return {"value": mean(values), "deviation": stdev(values) if values[1:] else None, "seeds": len(values)}

    for comparison in comparisons:
        tested = {(d.system.label, d.test.label, d.metric): d for d in comparison.differences}
        for system in comparison.systems:
            own = {"languages": comparison.languages, "system": system.label}
            for test in comparison.tests:
                for metric in (*METRICS, "copy_chrf", "copy_bleu", "word_for_word_chrf", "word_for_word_bleu"):
                    if values := test.scores(system, metric):
                        record = own | {"test": test.label, "metric": metric} | summary(values)
                        if found := tested.get((system.label, test.label, metric)):
                            record |= {"baseline": comparison.baseline.label, "lead": found.lead}
                            record |= {"t_test_p": found.t_test_p, "bootstrap_p": found.bootstrap.p}
                        yield record
            yield from (own | {"metric": name} | summary(v) for name in COSTS if (v := costs(system, name)))
            yield from (own | record for record in _search_records(system))
            for one in comparison.choices:
                if values := one.scores(system, "chrf"):
                    yield own | {"test": one.label, "metric": f"{one.name}_chrf"} | summary(values)
        for sample in comparison.samples():
            place = {"languages": comparison.languages, "test": sample.test.label, "line": sample.line}
            yield from (place | {"system": who, "metric": "sample", "text": text} for who, text in sample.texts)
    for languages, systems in study.unscored.items():
        yield from ({"languages": languages} | record for system in systems for record in _search_records(system))
    yield from ({"system": name, "metric": "left_out", "text": reason} for name, reason in study.left_out)


def _search_records(system: System) -> Iterator[dict[str, Any]]:
    for run in system.runs:
        own = {"system": system.label_of(run)}
        yield own | {"metric": "architecture", "text": str(run.architecture or run.design)}
        if run.search:
            convergence, shift = run.search.convergence, run.search.shift or {}
            figures = {
                key: getattr(convergence, key) + 0 for key in ("distance_from_uniform", "stable_since", "converged")
            }
            figures |= {} if run.search.indirect_share is None else {"indirect_share": run.search.indirect_share}
            figures |= {f"shift_{key}": value for key, value in shift.items() if isinstance(value, float)}
            yield from (own | {"metric": metric, "value": value} for metric, value in figures.items())


def as_csv(study: Study, comparisons: list[Comparison]) -> str:
    """Write one unrounded figure per row. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    output = io.StringIO()
    writer = csv.DictWriter(output, _CSV_COLUMNS.split(), lineterminator="\n")
    writer.writeheader()
    for record in _records(study, comparisons):
        texts = {key: plain(value) for key, value in record.items() if isinstance(value, str)}
        writer.writerow(record | {key: re.sub(r"^(?=\s*[=+\-@])", "'", text) for key, text in texts.items()})
    return output.getvalue()
