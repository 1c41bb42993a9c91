"""`oodnas report`: compare runs, to show whether the search helped."""

import sys
from argparse import Namespace
from pathlib import Path

from oodnas.errors import StorageError
from oodnas.progress import log
from oodnas.report.comparison import compare
from oodnas.report.formats import FORMATS
from oodnas.report.page import as_html, save_page, save_report
from oodnas.report.study import read_study


def main(options: Namespace) -> None:
    folders = [Path(folder).expanduser() for folder in options.folders]
    study = read_study(folders)
    comparisons = compare(study, options.baseline)
    report = (FORMATS | {"html": as_html})[options.format](study, comparisons)
    if options.out:
        if not save_report(report, Path(options.out).expanduser(), options.force):
            raise StorageError(
                f"{options.out} is no report of ours, or has been edited, so it was left alone. Give --out another "
                "name, or add --force."
            )
        return
    sys.stdout.buffer.write(report.encode())
    sys.stdout.buffer.flush()
    if options.format == "text" and (comparisons or study.unscored):
        target = _report_folder(folders) / "report.html"
        try:
            if save_page(as_html(study, comparisons), target, options.force):
                log.info("\nThe page is %s", target)
        except OSError as error:
            log.warning("Cannot write %s: %s. Use --format html --out FILE.", target, error.strerror)


def _report_folder(folders: list[Path]) -> Path:
    """Return where report.html goes: the only folder, the folders' shared parent, or else the working folder."""
    parents = {folder.resolve().parent for folder in folders}
    return folders[0] if len(folders) == 1 else parents.pop() if len(parents) == 1 else Path()
