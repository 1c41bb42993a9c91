"""People's corrections, kept as a corpus for `oodnas learn`. Each record states its languages."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from oodnas.corpora.formats.columns import SELF_DESCRIBED
from oodnas.corpora.text import Languages, tidy
from oodnas.documents.server.limits import MAX_SUGGESTIONS, Refusal
from oodnas.errors import SettingsError

_DELIMITERS = {".jsonl": "", ".tsv": "\t", ".csv": ","}
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1b\x7f]")
_FORMULA = re.compile("^(?=[-+=@])")  # a space before it keeps it text in a spreadsheet, and readers drop the space


class Suggestions:
    """The file is opened for each suggestion, so it may be edited or moved away while the server runs."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _DELIMITERS:
            raise SettingsError(f"--suggestions: give {path} one of the suffixes {', '.join(_DELIMITERS)}.")
        self.path, self._delimiter = path, _DELIMITERS[path.suffix.lower()]
        self._append([])  # so that a file which cannot take them is refused at the start

    def add(self, languages: Languages, source: str, translation: str) -> None:
        """Texts with equally many lines are kept a line at a time, as they are translated."""
        sides = [list(filter(None, map(tidy, _CONTROL.sub("", text).split("\n")))) for text in (source, translation)]
        if not all(sides):
            raise Refusal("Send the source text as q, and its translation as s. Neither may be blank.")
        pairs = zip(*sides, strict=True) if len(sides[0]) == len(sides[1]) else [map(" ".join, sides)]
        self._append([(*languages, *pair) for pair in pairs])

    def _append(self, rows: list[Sequence[str]]) -> None:
        with self.path.open("a+b", buffering=0) as file:
            if (size := file.tell()) > MAX_SUGGESTIONS:
                raise SettingsError(f"{self.path.name} is full. Learn from it, and move it away.")
            start = self._line(SELF_DESCRIBED) if self._delimiter else ""
            if size:
                file.seek(0)
                first = file.readline().decode(errors="replace").replace('"', "")
                if (self._delimiter.join(SELF_DESCRIBED) if self._delimiter else SELF_DESCRIBED[0]) not in first:
                    raise SettingsError(f"{self.path.name} holds other text, or has another layout. Name a new file.")
                file.seek(-1, 2)
                start = "" if file.read() == b"\n" else "\n"
            content = (start + "".join(map(self._line, rows))).encode()
            if file.write(content) < len(content):
                file.truncate(size)
                raise Refusal("The server's disk is full, so the suggestion is not saved.", 500)

    def _line(self, cells: Sequence[str]) -> str:
        if not self._delimiter:
            return json.dumps(dict(zip(SELF_DESCRIBED, cells, strict=True)), ensure_ascii=False) + "\n"
        return self._delimiter.join('"' + _FORMULA.sub(" ", cell).replace('"', '""') + '"' for cell in cells) + "\n"
