"""A gettext catalogue as lines, of which only those that must change are rewritten.

polib reads and checks a catalogue, but it would write it back without some comments and header fields.
"""

import re
from dataclasses import dataclass, field

import polib

_KEYWORD = re.compile(r'\s*(msg[\w\[\]]+)?\s*"(.*)"\s*')


@dataclass
class Entry:
    """An entry that is not obsolete, with the comments before it."""

    comments: list[str] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=dict)  # the lines of each, by keyword

    def text(self, keyword: str) -> str:
        parts = (_KEYWORD.fullmatch(line) for line in self.fields.get(keyword, ()))
        return str(polib.unescape("".join(part[2] for part in parts if part)))

    def set_text(self, keyword: str, text: str) -> None:
        """A text of several lines is written a line at a time, as gettext does."""
        parts = [f'"{polib.escape(part)}"' for part in re.findall(r"[^\n]*\n|[^\n]+", text)]
        others = [line for line in self.fields.get(keyword, ()) if not _KEYWORD.fullmatch(line)]
        lines = [f"{keyword} {parts[0]}"] if len(parts) == 1 else [f'{keyword} ""', *parts]
        self.fields[keyword] = [*lines, *others]

    @property
    def translations(self) -> list[str]:
        """The keywords of its translations."""
        return [keyword for keyword in self.fields if keyword.startswith("msgstr")]

    @property
    def flags(self) -> list[str]:
        lines = (self.comments[place] for place in self._own_comments("#,"))
        return [flag.strip() for line in lines for flag in line.strip()[2:].split(",") if flag.strip()]

    def mark_fuzzy(self) -> None:
        if "fuzzy" in self.flags:
            return
        if places := self._own_comments("#,"):
            last = places[-1]  # msgfmt heeds no earlier one
            self.comments[last] = f"#, fuzzy,{self.comments[last].strip()[2:]}".rstrip(", ")
        else:
            self.comments.insert([*self._own_comments("#|"), len(self.comments)][0], "#, fuzzy")

    def unmark_fuzzy(self) -> None:
        for place in reversed(self._own_comments("#,")):
            others = re.sub(r",\s*fuzzy\s*(?=,|$)", "", self.comments[place].strip())
            self.comments[place : place + 1] = [others] * (others != "#")

    def lines(self) -> list[str]:
        return [*self.comments, *(line for lines in self.fields.values() for line in lines)]

    def _own_comments(self, mark: str) -> list[int]:
        """Return the places of those with this mark. Any before an obsolete entry are that entry's."""
        lines = [line.lstrip() for line in self.comments]
        start = max((place + 1 for place, line in enumerate(lines) if line.startswith("#~")), default=0)
        return [place for place in range(start, len(lines)) if lines[place].startswith(mark)]


def split_entries(lines: list[str]) -> list[Entry]:
    """The last entry has no fields, and holds what follows the last message."""
    entries, loose, keyword = [Entry()], [], ""
    for line in lines:
        if not (found := _KEYWORD.fullmatch(line)):
            loose.append(line)
            continue
        if found[1] in ("msgctxt", "msgid") and entries[-1].translations:
            entries.append(Entry())
        entry = entries[-1]
        (entry.fields[keyword] if entry.fields else entry.comments).extend(loose)
        keyword, loose = found[1] or keyword, []
        entry.fields.setdefault(keyword, []).append(line)
    return [*entries, Entry(loose)]
