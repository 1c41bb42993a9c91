"""Training the chosen architecture, unless that is already done, and storing the model and its card."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

from oodnas.errors import DamagedError, StorageError
from oodnas.model.architecture import Architecture
from oodnas.phases.job import Job
from oodnas.phases.retraining import Retraining, TrainedModel, TrainingSummary
from oodnas.pipeline.identity import record_settings
from oodnas.progress import log
from oodnas.report.page import is_unedited
from oodnas.settings import Source
from oodnas.storage.checkpoints import numbered_files
from oodnas.storage.run_folder import RunFolder
from oodnas.translation.model_card import Evidence
from oodnas.translation.model_config import CONFIG_FILE, TranslatorConfig, read_config
from oodnas.translation.model_folder import read_model
from oodnas.translation.torch_translator import Translator
from oodnas.translation.usability import usability_warnings


def train(job: Job, architecture: Architecture) -> TrainedModel:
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


def is_trained(job: Job) -> bool:
    return _stored_summary(job) is not None and _damage(job) is None


def with_edits(config: TranslatorConfig, folder: RunFolder) -> TranslatorConfig:
    """Return `config` with the user's edits to the stored model's config.json. A changed command overrides them."""
    stored = folder.read_config()
    try:
        if not (stored and (folder.model / CONFIG_FILE).is_file()):
            return config
        theirs = read_config(folder.model)[1]
    except StorageError:  # the model is about to be rebuilt
        return config
    ours, edited = config.decode.model_dump(), theirs.decode.model_dump(exclude={"real_text"})
    edits = {key: value for key, value in edited.items() if ours[key] == stored["decode"][key]}
    return config.model_copy(update={"decode": config.decode.model_copy(update=edits), "max_tokens": theirs.max_tokens})


def gather_evidence(job: Job, results: dict[str, Any] | None = None) -> Evidence:
    """Collect the facts for the model card. Cards get published, so files are named without their folders."""
    settings = job.settings
    corpora = ", ".join(dict.fromkeys(map(_name, settings.data.train)))
    data = [f"Trained on {job.data.summary['kept']:,} pairs from {corpora}, with recipe={settings.recipe.name}."]
    if settings.back_translation.text:
        data.append(f"Back-translations of {PurePath(settings.back_translation.text).name} were added.")
    if settings.init_from:
        data.append("It was fine-tuned from another model, whose own training text is not listed here.")
    if results is None:
        return Evidence(" ".join(data))
    return Evidence(" ".join(data), results["tests"], usability_warnings(results))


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


def _name(source: Source) -> str:
    if source.toy:
        return "generated text"
    if source.wheels:
        return f"the gettext catalogues of {', '.join(wheel.requirement for wheel in source.wheels)}"
    address = urlsplit(source.locations[0]) if source.url else None  # its login and query may be secrets
    return f"{address.hostname}{address.path}" if address else PurePath(source.locations[0]).name
