"""The best weights that validation has seen: early stopping and checkpoint averaging."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from oodnas.errors import DamagedError
from oodnas.model.seq2seq import Trainable
from oodnas.progress import log
from oodnas.storage.checkpoints import StateDict, load_state, numbered_files, save_state


class BestWeights:
    """Keeps the `count` snapshots with the lowest validation loss, as files in `folder`."""

    def __init__(self, folder: Path, count: int) -> None:
        self.folder = folder
        self.count = count
        self.ranking: list[tuple[float, int]] = []  # (loss, step), best first
        self.since_best = 0  # validations since the best one
        self.last_step = 0

    def consider(self, model: Trainable, step: int, loss: float) -> None:
        self.last_step = step
        loss = loss if math.isfinite(loss) else math.inf
        self.ranking = sorted([*self.ranking, (loss, step)])[: self.count]
        self.since_best = 0 if self.ranking[0] == (loss, step) else self.since_best + 1
        if (loss, step) in self.ranking:
            save_state(self._path(step), model.state_dict())

    def load_average(self, model: Trainable, validate: Callable[[], float]) -> tuple[float, list[int]]:
        """Load the mean of the best k snapshots, for the k that validates best. Return its loss and steps."""
        snapshots = self._whole_snapshots()
        if (first := next(snapshots, None)) is None:
            return validate(), [self.last_step]
        best_loss, steps, best, best_count = first[0], [first[1]], first[2], 1
        mean = best
        for _, step, weights in snapshots:
            steps.append(step)
            mean = {name: mean[name].lerp(value, 1 / len(steps)) for name, value in weights.items()}
            model.load_state_dict(mean)
            if (loss := validate()) < best_loss:
                best, best_loss, best_count = mean, loss, len(steps)
        model.load_state_dict(best)
        return best_loss, sorted(steps[:best_count])

    def _whole_snapshots(self) -> Iterator[tuple[float, int, StateDict]]:
        for loss, step in self.ranking:
            try:
                yield loss, step, load_state(self._path(step))
            except DamagedError:
                log.warning("%s is missing or damaged, so the final model is made without it.", self._path(step))

    def prune(self, states: list[StateDict]) -> None:
        """Delete the snapshots that are in none of `states`, which are results of `state_dict`."""
        needed = {self._path(step) for state in states for _, step in state["ranking"]}
        for path in set(numbered_files(self.folder, "weights")) - needed:
            path.unlink()

    def state_dict(self) -> StateDict:
        return {"ranking": list(self.ranking), "since_best": self.since_best, "last_step": self.last_step}

    def load_state_dict(self, state: StateDict) -> None:
        self.ranking, self.since_best, self.last_step = state["ranking"], state["since_best"], state["last_step"]

    def _path(self, step: int) -> Path:
        return self.folder / f"weights-{step:09d}.safetensors"
