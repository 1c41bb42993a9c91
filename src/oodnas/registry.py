"""Tables that name the interchangeable parts of one kind."""

import re
from typing import TypeVar

from oodnas.errors import SettingsError, suggest

Part = TypeVar("Part")


class Registry(dict[str, Part]):
    """A part is registered by assigning it to its name."""

    def __init__(self, kind: str, parts: dict[str, Part]) -> None:
        super().__init__(parts)
        self.kind = kind
        self.shipped = frozenset(parts)

    def __setitem__(self, name: str, part: Part) -> None:
        if name in self.shipped:
            raise SettingsError(f"The {self.kind} '{name}' is ours, and stored files rely on it. Choose another name.")
        if not re.fullmatch(r"[\w-]+", name):
            raise SettingsError(f"'{name}' cannot name a {self.kind}. Use letters, digits, _ and -.")
        super().__setitem__(name, part)

    def find(self, name: str, where: object) -> Part:
        """Return the part called `name`. `where` is the setting or file that asks for it, for the error message."""
        if name not in self:
            raise SettingsError(
                f"{where}: there is no {self.kind} '{name}'. {suggest(name, self)} If it is your own, load the file "
                "that registers it: plugins=[FILE.py] in a run, or --plugin FILE.py with another command."
            )
        return self[name]
