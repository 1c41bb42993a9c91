"""`oodnas report`: compare runs, to show how good they are and whether the search helped."""

import sys
from argparse import Namespace
from pathlib import Path

from oodnas.errors import SettingsError, StorageError, require
from oodnas.progress import log
from oodnas.report.comparison import Comparison, compare
from oodnas.report.figures import figure_files
from oodnas.report.formats import STYLES, as_csv, latex_float
from oodnas.report.outline import named_tables, outline
from oodnas.report.page import as_html, save_or_warn, save_report
from oodnas.report.study import Study, read_study

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown", ".csv": "csv", ".tex": "latex"}
_OTHER_FORMATS = {".pdf", ".docx", ".xlsx", ".json", ".tsv"}


def main(options: Namespace) -> None:
    options.format = options.format or _format_of(options.out or "")
    if options.table and options.format == "csv":
        raise SettingsError(
            "--table: a CSV report holds every figure. Filter its metric column, or use another format."
        )
    folders = [Path(folder).expanduser() for folder in options.folders]
    study = read_study(folders)
    study.relabel(options.label)
    comparisons = compare(study, options.baseline)
    tables = named_tables(comparisons, options.table) if options.table else []
    blocks = tables or outline(study, comparisons)
    if options.format == "html":
        report = as_html(study.title, blocks)
    elif options.format == "csv":
        report = as_csv(study, comparisons).encode()
    elif options.format == "latex" and tables:
        report = "\n".join(map(latex_float, tables)).encode()
    else:
        report = STYLES[options.format].document(blocks).encode()
    for name, reason in study.left_out if tables else ():
        log.warning("%s is not in the table: %s", name, reason)
    if options.figures:
        _save_figures(study, comparisons, Path(options.figures).expanduser(), options.force)
    if options.out:
        if not save_report(report, Path(options.out).expanduser(), options.force):
            raise StorageError(
                f"{options.out} is no report of ours, or has been edited, so it was left alone. Give --out another "
                "name, or add --force."
            )
        return
    sys.stdout.buffer.write(report)
    sys.stdout.buffer.flush()
    if options.format == "text" and not tables and (comparisons or study.unscored):
        target = _report_folder(folders) / "report.html"
        try:
            if save_or_warn(as_html(study.title, blocks), target, options.force):
                log.info("\nThe page is %s", target)
        except OSError as error:
            log.warning("Cannot write %s: %s. Use --out FILE.html.", target, error.strerror)


def _format_of(name: str) -> str:
    if (suffix := Path(name).suffix.lower()) in _OTHER_FORMATS:
        raise SettingsError(f"--out: a report cannot be written as {suffix}. Use .html, .md, .csv, .tex or .txt.")
    return _FORMATS.get(suffix, "text")


def _save_figures(study: Study, comparisons: list[Comparison], folder: Path, force: bool) -> None:
    require("vl_convert", "To write figures", "vl-convert-python")
    from vl_convert import svg_to_pdf

    for path, chart in figure_files(study, comparisons):
        for suffix, content in ((".svg", chart.svg.encode()), (".pdf", svg_to_pdf(chart.svg))):
            save_or_warn(content, folder / path.with_suffix(suffix), force)
    log.info("The figures are in %s", folder)


def _report_folder(folders: list[Path]) -> Path:
    """Return where report.html goes: the only folder, the folders' shared parent, or else the working folder."""
    parents = {folder.resolve().parent for folder in folders}
    return folders[0] if len(folders) == 1 else parents.pop() if len(parents) == 1 else Path()
