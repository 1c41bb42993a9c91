"""Tables that name the interchangeable parts of one kind."""

from typing import TypeVar

from oodnas.errors import SettingsError, suggest

Part = TypeVar("Part")


class Registry(dict[str, Part]):
    """A part is registered by assigning it to its name."""

    def __init__(self, kind: str, parts: dict[str, Part]) -> None:
        super().__init__(parts)
        self.kind = kind
        self.shipped = frozenset(parts)

    def find(self, name: str, where: object) -> Part:
        """Return the part called `name`. `where` is the setting or file that asks for it, for the error message."""
        if name not in self:
            raise SettingsError(
                f"{where}: there is no {self.kind} '{name}'. {suggest(name, self)} If it is your own, load the file "
                "that registers it: plugins=[FILE.py] in a run, or --plugin FILE.py with another command."
            )
        return self[name]
