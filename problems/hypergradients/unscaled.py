"""Betty's own finite difference, for comparing with work that used it."""

from types import SimpleNamespace

from betty.configs import Config
from betty.hypergradient.darts import darts

from oodnas.data.batching import Batch
from oodnas.model.precision import full_precision
from oodnas.problems.level import Hypergradient, Level
from oodnas.training.passes import Metrics, Vector, mean_over_micro_batches


class BettysDifference(Hypergradient):
    """Taken after the update, with new dropout masks on each side, and without the learning rate."""

    def pull_back(self, level: Level, vector: Vector, inputs: Vector) -> Vector:
        upper = SimpleNamespace(trainable_parameters=lambda: inputs)

        def difference(micro_batch: Batch) -> tuple[Metrics, Vector]:
            lower = SimpleNamespace(
                config=Config(darts_alpha=self.settings.radius),
                _strategy="default",
                cur_batch=micro_batch,
                meta_trainable_parameters=level.trainable_parameters,
                training_step_exec=lambda batch: level.training_step(batch)["loss"],
            )
            # Betty shifts the variables in place and back, which rounds them, so it gets copies.
            with level.placed_at([variable.detach().clone() for variable in level.trainable_parameters()]):
                return {}, list(darts(vector, lower, upper, sync=False))

        level.track(inputs)
        with full_precision():
            return mean_over_micro_batches(level.cur_batch, difference)[1]
