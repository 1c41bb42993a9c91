"""Trials: candidates trained briefly and scored on the pseudo out-of-domain split. `shortlist.json` records them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from oodnas.model.architecture import Architecture
from oodnas.progress import log
from oodnas.search.blueprints import training_blueprint
from oodnas.storage.files import write_json
from oodnas.storage.migrations import upgrade_decoding, upgrade_trial_folder
from oodnas.storage.run_folder import SHORTLIST_FORMAT, RunFolder
from oodnas.training.job import Job
from oodnas.training.retraining import Retraining, TrainingSummary
from oodnas.translation.scores import validation_chrf


@dataclass(frozen=True)
class Trial:
    architecture: Architecture
    costs: dict[str, int]  # "parameters": all of them; "decoding": those that each output token passes through
    training: TrainingSummary
    chrf: float  # on the pseudo out-of-domain split
    decode: dict[str, Any] | None = None  # the decoding settings of that score; early files lack them

    def to_json(self) -> dict[str, Any]:
        described = {"architecture": self.architecture.to_json(), "costs": self.costs}
        return described | {"training": asdict(self.training), "stand_in_chrf": self.chrf, "decode": self.decode}


def try_architecture(job: Job, architecture: Architecture, steps: int) -> Trial:
    """Train `architecture` for `steps` steps with the run's recipe, and score it on the held-out pseudo-OOD split.

    A trial is stored under its architecture, steps and decoding, so a resumed run repeats none, whatever their order.
    """
    trials, decode = read_trials(job.folder), job.settings.decode.model_dump()
    unchanged = not job.folder.architecture.is_file()  # `decode` cannot change before the first choice is made
    for trial in trials:
        judged_alike = trial.decode == decode or unchanged
        if judged_alike and (trial.architecture, trial.training.planned_steps) == (architecture, steps):
            return trial
    job = job.holding_out_pseudo_ood()
    folder = RunFolder(job.folder.trials / f"{architecture.fingerprint()}-{steps}")
    upgrade_trial_folder(folder.path, finished=len(trials))
    folder.path.mkdir(parents=True, exist_ok=True)
    settings = job.settings.model_copy(update={"train": job.settings.train.model_copy(update={"steps": steps})})
    trained = _ShortRetraining(
        replace(job, settings=settings, folder=folder), architecture, training_blueprint(settings, architecture)
    ).run()
    model = trained.translator.model
    costs = {"parameters": model.count_parameters(), "decoding": model.count_decoding_parameters()}
    chrf = validation_chrf(trained.translator, job.data.pseudo_ood, "the pseudo out-of-domain split")
    log.info("It scores %.1f chrF++ on the pseudo out-of-domain split", chrf)
    trial = Trial(architecture, costs, trained.summary, chrf, decode)
    write_json(job.folder.shortlist, trials_to_json([*trials, trial]))
    return trial


class _ShortRetraining(Retraining):
    name = "shortlist"
    title = "Trying"


def read_trials(folder: RunFolder) -> list[Trial]:
    return [
        Trial(
            Architecture.from_json(entry["architecture"], folder.shortlist),
            entry["costs"],
            TrainingSummary(**entry["training"]),
            entry["stand_in_chrf"],
            entry.get("decode") and upgrade_decoding(entry["decode"]),
        )
        for entry in (folder.read_shortlist() or {"trials": []})["trials"]
    ]


def trials_to_json(trials: Sequence[Trial]) -> dict[str, Any] | None:
    return {"format": SHORTLIST_FORMAT, "trials": [trial.to_json() for trial in trials]} if trials else None
