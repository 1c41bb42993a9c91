"""`report.html`, one self-contained file without scripts, and saving a report without losing a user's edits."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from oodnas.model.architecture import FIXED_NODES
from oodnas.progress import log
from oodnas.report.comparison import compare
from oodnas.report.outline import Block, outline
from oodnas.report.study import read_study
from oodnas.storage import edits
from oodnas.storage.files import write_bytes


def write_page(folders: Sequence[Path], target: Path) -> None:
    study = read_study(folders)
    save_or_warn(as_html(study.title, outline(study, compare(study))), target)


def as_html(title: str, blocks: Sequence[Block]) -> bytes:
    page = _template().render(title=title, blocks=blocks, fixed_nodes=FIXED_NODES)
    return edits.sealed(f"{page}\n", "report").encode()


def save_or_warn(report: bytes, target: Path, force: bool = False) -> bool:
    if not (saved := save_report(report, target, force)):
        log.warning("%s may have been edited, so it was left as it is. oodnas report --force replaces it.", target)
    return saved


def save_report(report: bytes, target: Path, force: bool = False) -> bool:
    """Write the report. Return False, and write nothing, if `target` holds anything but an unedited report."""
    if target.is_char_device() or target.is_fifo():  # such as /dev/stdout
        target.write_bytes(report)
    elif force or edits.is_unedited(target, "report"):
        write_bytes(target, report)
        edits.record(target, "report")
    else:
        return False
    return True


@cache
def _template() -> Template:
    loader = PackageLoader("oodnas.report", ".")
    options: Any = {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    return Environment(loader=loader, autoescape=True, **options).get_template("page.html")
