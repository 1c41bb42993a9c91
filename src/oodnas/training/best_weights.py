"""The best weights that validation has seen: early stopping and checkpoint averaging."""

import math
from collections.abc import Callable
from pathlib import Path

from oodnas.model.seq2seq import Seq2Seq
from oodnas.runs.checkpoints import State, load_state, save_state


class BestWeights:
    """Keeps the `count` snapshots with the lowest validation loss, as files in `folder`."""

    def __init__(self, folder: Path, count: int) -> None:
        self.folder = folder
        self.count = count
        self.ranking: list[tuple[float, int]] = []  # (loss, step), best first
        self.since_best = 0  # validations
        self.last_step = 0

    def consider(self, model: Seq2Seq, step: int, loss: float) -> None:
        self.last_step = step
        loss = loss if math.isfinite(loss) else math.inf
        self.ranking = sorted([*self.ranking, (loss, step)])[: self.count]
        self.since_best = 0 if self.ranking[0] == (loss, step) else self.since_best + 1
        if (loss, step) in self.ranking:
            save_state(self._path(step), model.state_dict())

    def load_average(self, model: Seq2Seq, validate: Callable[[], float]) -> tuple[float, list[int]]:
        """Load the mean of the best k snapshots, for the k that validates best. Gives its loss and steps."""
        steps = [step for _, step in self.ranking]
        best_loss, best_count = self.ranking[0][0], 1
        best = mean = load_state(self._path(steps[0]))
        for count, step in enumerate(steps[1:], 2):
            mean = {name: mean[name].lerp(value, 1 / count) for name, value in load_state(self._path(step)).items()}
            model.load_state_dict(mean)
            if (loss := validate()) < best_loss:
                best, best_loss, best_count = mean, loss, count
        model.load_state_dict(best)
        return best_loss, sorted(steps[:best_count])

    def prune(self, states: list[State]) -> None:
        """Delete the snapshots that none of these states of ours refers to."""
        needed = {self._path(step) for state in states for _, step in state["ranking"]}
        for path in set(self.folder.glob("weights-*.safetensors")) - needed:
            path.unlink()

    def state_dict(self) -> State:
        return {"ranking": list(self.ranking), "since_best": self.since_best, "last_step": self.last_step}

    def load_state_dict(self, state: State) -> None:
        self.ranking, self.since_best, self.last_step = (
            state["ranking"],
            state["since_best"],
            state["last_step"],
        )

    def _path(self, step: int) -> Path:
        return self.folder / f"weights-{step:09d}.safetensors"
