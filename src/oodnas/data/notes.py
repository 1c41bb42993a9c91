"""What the readers of one corpus have to say about it."""

from dataclasses import dataclass, field

from oodnas.progress import log


@dataclass
class Notes:
    """A corpus is read several times, and each note is kept once."""

    sides: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def took(self, description: str) -> None:
        """Record what was taken as each side."""
        if description not in self.sides:
            self.sides.append(description)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            log.warning("%s", message)
