"""Rendering a report as terminal text, Markdown, LaTeX or CSV. Corpus text and names are escaped in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from statistics import mean, stdev
from typing import Any

from tabulate import tabulate

from oodnas.report.answers import answer_questions
from oodnas.report.comparison import Comparison
from oodnas.report.contents import (
    COSTS,
    METRICS,
    all_tables,
    architecture_table,
    choice_sets,
    choosing_tables,
    costs,
    left_out_tables,
)
from oodnas.report.study import Study, System
from oodnas.report.tables import Table
from oodnas.report.usability import warnings
from oodnas.translation.text.escaping import markdown, plain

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
}
_CSV_COLUMNS = "languages system test metric value deviation seeds baseline lead t_test_p bootstrap_p line text"


def _latex(text: str) -> str:
    return plain(text).translate(str.maketrans(_LATEX))


def _grid(table: Table, escape: Callable[[str], str], style: str) -> str:
    rows, headers = [[escape(cell) for cell in row] for row in table.rows], [escape(cell) for cell in table.headers]
    figures = [all(re.match(r"[-+<\d]", cell) for cell in column) for column in zip(*table.rows, strict=True)]
    alignment = ["right" if figure and not table.prose else "left" for figure in figures]
    return tabulate(rows, headers, style, disable_numparse=True, colalign=alignment)


def _document(
    escape: Callable[[str], str], style: str, section: str, subsection: str
) -> Callable[[Study, list[Comparison]], str]:
    def blocks(tables: list[Table]) -> Iterator[str]:
        for table in tables:
            yield from (subsection.format(escape(table.title)), _grid(table, escape, style), escape(table.note))

    def answers(systems: list[System]) -> Iterator[str]:
        for question, sentences in answer_questions(systems).items():
            yield from (subsection.format(escape(question)), *map(escape, sentences))

    def render(study: Study, comparisons: list[Comparison]) -> str:
        parts = []
        for comparison in comparisons:
            tables = all_tables(comparison)
            parts += [section.format(escape(comparison.languages)), *answers(comparison.systems), *blocks(tables[:2])]
            parts += [*map(escape, warnings(comparison)), *blocks(tables[2:]), *map(escape, comparison.verdicts())]
        for languages, systems in study.unscored.items():
            parts += [section.format(escape(f"{languages}, not trained")), *answers(systems)]
            parts += blocks([architecture_table(systems), *choosing_tables(systems)])
        return "\n\n".join(filter(None, [*parts, *blocks(left_out_tables(study))])) + "\n"

    return render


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
            for (name, label), entries in choice_sets(comparison).items():
                if values := [entry["chrf"] for entry in entries.get(system.label, ())]:
                    yield own | {"test": label, "metric": f"{name}_chrf"} | summary(values)
        for sample in comparison.samples():
            place = {"languages": comparison.languages, "test": sample.test.label, "line": sample.line}
            for who, text in (("source", sample.pair[0]), ("reference", sample.pair[1]), *sample.translations.items()):
                yield place | {"system": who, "metric": "sample", "text": text}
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


FORMATS = {
    "text": _document(plain, "simple", "== {} ==", "{}"),
    "markdown": _document(markdown, "pipe", "## {}", "### {}"),
    "latex": _document(_latex, "latex_raw", r"\section*{{{}}}", r"\subsection*{{{}}}"),
    "csv": as_csv,
}
