"""The stage that trains the chosen architecture and stores the model."""

from dataclasses import replace

from oodnas.decoding.translator import Translator
from oodnas.errors import StorageError
from oodnas.model.architecture import Architecture
from oodnas.phases.job import Job
from oodnas.phases.retraining import Retraining, TrainedModel, TrainingSummary
from oodnas.pipeline.identity import record_settings
from oodnas.report.saving import is_report


def is_trained(job: Job) -> bool:
    return _stored_summary(job) is not None


def train_model(job: Job, architecture: Architecture) -> TrainedModel:
    settings, folder = job.settings, job.folder
    if summary := _stored_summary(job):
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
    if is_report(folder.report) and not folder.report.is_symlink():
        folder.report.unlink()
    trained.translator.save(folder.model)
    return trained


def _stored_summary(job: Job) -> TrainingSummary | None:
    """Return the summary of the stored model's training, if that model has had the steps that are asked for."""
    results = job.folder.read_results()
    summary = TrainingSummary(**results["training"]) if results and job.folder.model.is_dir() else None
    return summary if summary and summary.planned_steps == job.settings.train.steps else None
