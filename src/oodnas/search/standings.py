"""How each candidate stood after each round of successive halving, and its file `halving.json`."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from oodnas.errors import StorageError
from oodnas.model.architecture import Architecture
from oodnas.runs.folder import HALVING_FORMAT, RunFolder
from oodnas.settings.search import Criterion

CRITERIA = {
    "loss": ("NLL", "Lower is better."),
    "reliance": ("reliance", "That is how far the NLL rises under another sentence's source, so higher is better."),
    "chrf": ("chrF++", "Higher is better."),
}
JudgedText = Literal["valid", "shifted", "ood_valid", "pseudo_ood"]
_TEXTS = {
    "valid": "the validation text",
    "shifted": "validation text with invented words",
    "ood_valid": "data.ood_valid",
    "pseudo_ood": "the pseudo out-of-domain split",
}


class Standing(BaseModel):
    architecture: dict[str, Any]
    control: bool  # it was not proposed, and stays to the end
    parameters: int
    steps: int
    seconds: float  # of all those steps
    nll: float | None  # on the text that decides; None if its training diverged
    reliance: float | None = None  # on the source of that text, where that decides in the NLL's place
    chrf: float | None = None  # likewise

    def __str__(self) -> str:
        if self.nll is None:
            return "diverged"
        if self.chrf is not None:
            return f"{self.chrf:.1f}"
        return f"{self.nll:.3f}" if self.reliance is None else f"{self.reliance:.3f} (NLL {self.nll:.3f})"

    @property
    def loss(self) -> float | None:
        """The figure that decides, with the sign that makes less of it better."""
        merit = self.reliance if self.chrf is None else self.chrf
        return self.nll if merit is None else -merit

    @property
    def candidate(self) -> Architecture:
        return Architecture.from_json(self.architecture, "halving.json")


class Standings(BaseModel):
    judged_on: JudgedText
    judged_by: Criterion = "loss"
    rounds: list[list[Standing]] = []

    @property
    def text(self) -> str:
        return _TEXTS[self.judged_on]

    @property
    def criterion(self) -> str:
        return CRITERIA[self.judged_by][0]

    @property
    def legend(self) -> str:
        name, meaning = CRITERIA[self.judged_by]
        return f"Candidates are judged by {name} on {self.text}. {meaning}"

    @property
    def seconds(self) -> float:
        return sum({one.candidate: one.seconds for standings in self.rounds for one in standings}.values())

    @classmethod
    def from_json(cls, content: dict[str, Any] | None, origin: object) -> Standings | None:
        try:
            return cls.model_validate(content) if content else None
        except ValidationError as error:
            raise StorageError(f"The record of the halving in {origin} is damaged. Restore it from a copy.") from error

    @classmethod
    def read(cls, folder: RunFolder) -> Standings | None:
        return cls.from_json(folder.read_halving(), folder.path)

    def to_json(self) -> dict[str, Any]:
        return {"format": HALVING_FORMAT, **self.model_dump()}


def ranking(standings: list[Standing]) -> list[tuple[float, Standing]]:
    """Return those that have not diverged, best first, with their losses. A tie goes to the earlier one."""
    losses = ((loss, one) for one in standings if (loss := one.loss) is not None)
    return sorted(losses, key=lambda pair: pair[0])
