"""Betty's own finite difference, for comparing with work that used it."""

from types import SimpleNamespace

from betty.configs import Config
from betty.hypergradient.darts import darts

from oodnas.problems.level import Hypergradient, Level
from oodnas.problems.vectors import Vector


class BettysDifference(Hypergradient):
    """Taken after the update, with new dropout masks on each side, and without the learning rate."""

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        lower = SimpleNamespace(
            config=Config(darts_alpha=self.settings.radius),
            _strategy="default",
            cur_batch=level.cur_batch,
            meta_trainable_parameters=level.trainable_parameters,
            training_step_exec=lambda batch: level.training_step(batch)["loss"],
        )
        upper = SimpleNamespace(trainable_parameters=lambda: inputs)
        level.track(inputs)
        # Betty shifts the variables in place and back, which rounds them, so it gets copies.
        with level.placed_at([variable.detach().clone() for variable in level.trainable_parameters()]):
            return list(darts(vector, lower, upper, sync=False))
