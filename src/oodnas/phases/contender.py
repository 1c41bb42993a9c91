"""One candidate's training in successive halving, which pauses after each round."""

import math
from dataclasses import replace

from oodnas.data.token_store import TokenPairs
from oodnas.errors import TrainingError
from oodnas.model.architecture import Architecture
from oodnas.phases.blueprints import TrainingBlueprint
from oodnas.phases.job import Job
from oodnas.phases.phase import Phase
from oodnas.runs.folder import RunFolder
from oodnas.search.standings import Standing
from oodnas.storage.checkpoints import StateDict
from oodnas.storage.files import write_json
from oodnas.training.reliance import mean_nll_and_reliance

_BLOWN_UP = 2  # times the NLL of an even guess. Such a model's logits are huge, and so is its reliance


class Contender(Phase):
    """All rounds together are one training of `select.steps` steps, under the run's recipe."""

    name = "halving"
    pauses = True

    def __init__(self, job: Job, architecture: Architecture) -> None:
        steps = job.settings.select.steps
        folder = RunFolder(job.folder.trials / f"{architecture.fingerprint()}-{steps}")
        folder.path.mkdir(parents=True, exist_ok=True)
        super().__init__(replace(job, settings=job.settings.with_values({"train.steps": steps}), folder=folder))
        self.architecture = architecture

    def own_state(self) -> StateDict:
        return {}

    def stand_at(self, steps: int, text: TokenPairs, is_control: bool) -> Standing:
        """Train on to step `steps`, and measure the model on `text`. A round that is over is not played again."""
        path = self.job.folder.path / f"step-{steps}.json"
        if not path.is_file():
            write_json(path, self._play(steps, text, is_control).model_dump())
        return Standing.model_validate_json(path.read_bytes())

    def _play(self, steps: int, text: TokenPairs, is_control: bool) -> Standing:
        blueprint = TrainingBlueprint(self.settings, self.architecture.candidates())
        learner = blueprint.build(self.job.data, self.job.device)
        try:
            self.run_steps(blueprint, learner, steps, "Trying")
            tokens = self.settings.train.batch_tokens, self.settings.compute.pass_tokens
            nll, reliance = mean_nll_and_reliance(learner.model, text, *tokens)
        except TrainingError:
            nll = reliance = math.nan
        is_sound = math.isfinite(reliance) and nll < _BLOWN_UP * math.log(len(self.job.data.tokenizer))
        return Standing(
            architecture=self.architecture.to_json(),
            control=is_control,
            parameters=learner.model.count_parameters(),
            steps=steps,
            seconds=self.seconds,
            nll=nll if is_sound else None,
            reliance=reliance if is_sound and self.settings.select.judge_by == "reliance" else None,
        )
