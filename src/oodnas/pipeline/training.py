"""The stage that trains the chosen architecture and stores the model."""

from dataclasses import replace

from oodnas.decoding.model_folder import read_model
from oodnas.decoding.translator import Translator
from oodnas.errors import DamagedError, StorageError
from oodnas.model.architecture import Architecture
from oodnas.phases.job import Job
from oodnas.phases.retraining import Retraining, TrainedModel, TrainingSummary
from oodnas.pipeline.evidence import gather_evidence
from oodnas.pipeline.identity import record_settings
from oodnas.pipeline.model_edits import with_edits
from oodnas.progress import log
from oodnas.report.saving import is_unedited
from oodnas.storage.checkpoints import numbered_files


def is_trained(job: Job) -> bool:
    return _stored_summary(job) is not None and _damage(job) is None


def train_model(job: Job, architecture: Architecture) -> TrainedModel:
    settings, folder, summary = job.settings, job.folder, _stored_summary(job)
    if summary and (damage := _damage(job)):
        if not numbered_files(folder.checkpoints, Retraining.name):
            raise damage
        log.warning("The model in %s is damaged, so it is made again from the checkpoints.", folder.model)
    elif summary:
        translator = Translator.load(folder.model, str(job.device))
        return TrainedModel(replace(translator, config=translator.config.decoding_with(settings.decode)), summary)

    retraining = Retraining(job, architecture)
    if folder.model.is_dir() and not retraining.resumed:
        raise StorageError(
            f"{folder.path} has a model but no checkpoint to go on from, and starting over would replace that model. "
            "Start a new run with out=FOLDER."
        )
    record_settings(folder, settings, "train.steps")
    trained = retraining.run()
    folder.results.unlink(missing_ok=True)  # they describe the model that is about to be replaced
    if folder.report.is_file() and is_unedited(folder.report) and not folder.report.is_symlink():
        folder.report.unlink()
    replace(trained.translator, config=with_edits(trained.translator.config, folder)).save(
        folder.model, gather_evidence(job)
    )
    return trained


def _stored_summary(job: Job) -> TrainingSummary | None:
    """Return the summary of the stored model's training, if that model has had the steps that are asked for."""
    results = job.folder.read_results()
    try:
        summary = TrainingSummary(**results["training"]) if results and job.folder.model.is_dir() else None
    except (KeyError, TypeError) as error:
        raise DamagedError(f"{job.folder.results} is damaged. Delete it, and it is made again.") from error
    return summary if summary and summary.planned_steps == job.settings.train.steps else None


def _damage(job: Job) -> DamagedError | None:
    try:
        read_model(job.folder.model)
    except DamagedError as error:
        return error
    return None
