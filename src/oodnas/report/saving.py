"""Saving a report without replacing any file but an earlier report."""

import re
from pathlib import Path

from oodnas.storage.files import write_text

_FIRST_TABLE = r"(chrF\+\+|Architectures|Runs that are in no table)"
_OPENINGS = (  # of each format
    r'(?s).*<meta name="generator" content="oodnas">',
    r"(== |## |\\section\*{).+ to .+\n\n(### |\\subsection\*{)?Did the search beat the Transformer\?",
    r"languages,system,test,metric,value,",
    rf"(== .+ to .+ ==\n\n)?{_FIRST_TABLE}\n\n(System|Run) ",
    rf"(## .+ to .+\n\n)?### {_FIRST_TABLE}\n\n\| (System|Run) ",
    rf"(\\section\*{{.+ to .+}}\n\n)?\\subsection\*{{{_FIRST_TABLE}}}\n\n\\begin{{tabular}}",
)


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1000).decode(errors="replace")
    return any(re.match(opening, head) for opening in _OPENINGS)


def save_report(report: str, target: Path) -> bool:
    """Return False, and write nothing, if `target` holds something else."""
    if target.is_char_device() or target.is_fifo():  # such as /dev/stdout
        target.write_bytes(report.encode())
    elif target.is_file() and target.stat().st_size and not is_report(target):
        return False
    else:
        write_text(target, report)
    return True
