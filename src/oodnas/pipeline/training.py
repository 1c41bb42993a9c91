"""Training the model, unless that is already done, and storing the model and its card."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any, cast
from urllib.parse import urlsplit

from oodnas.config.recording import record_settings
from oodnas.config.settings import Source
from oodnas.corpora.text import Pair
from oodnas.data.lexicon.table import read_lexicon
from oodnas.errors import DamagedError, StorageError
from oodnas.model.architecture import Architecture
from oodnas.pipeline.word_list import fixed_entries
from oodnas.problems.baselines import training_blueprint
from oodnas.progress import log
from oodnas.storage.checkpoints import numbered_files
from oodnas.storage.edits import is_unedited
from oodnas.storage.run_folder import RunFolder
from oodnas.training.fine_tuning import FineTuning, PretrainedBlueprint
from oodnas.training.job import Job
from oodnas.training.retraining import Retraining, TrainingSummary
from oodnas.translation.corrections import read_corrections
from oodnas.translation.loading import load_translator, locate, public_name, text_config
from oodnas.translation.model_card import Evidence, licence_note, read_licence
from oodnas.translation.model_config import CONFIG_FILE, transformers_type
from oodnas.translation.pretrained.translator import PretrainedTranslator
from oodnas.translation.scores import usability_warnings
from oodnas.translation.torch_translator import Translator

Trained = Translator | PretrainedTranslator


def train(job: Job, architecture: Architecture | None, word_list: list[Pair]) -> tuple[Trained, TrainingSummary]:
    """Without an architecture, the pretrained model of `init_from` is tuned."""
    settings, folder, summary = job.settings, job.folder, _stored_summary(job)
    try:
        if summary:
            return _stored_model(job), summary
    except DamagedError:
        if not numbered_files(folder.checkpoints, Retraining.name):
            raise
        log.warning("The model in %s is damaged, so it is made again from the checkpoints.", folder.model)

    training = (
        Retraining(job, architecture, training_blueprint(settings, architecture)) if architecture else FineTuning(job)
    )
    if folder.model.is_dir() and not training.resumed:
        raise StorageError(
            f"{folder.path} has a model but no checkpoint to go on from, and starting over would replace that model. "
            "Start a new run with out=FOLDER."
        )
    record_settings(folder, settings, "train.steps")
    translator, summary = training.run()
    if isinstance(translator, Translator):  # a stored lexicon is this one, with the user's edits
        lexicon = read_lexicon(folder.model) or translator.lexicon or fixed_entries(job.data, word_list)
        translator = replace(translator, lexicon=lexicon)
    if settings.init_from:
        origin = folder.model if folder.model.is_dir() else locate(settings.init_from)
        translator = replace(translator, corrections=read_corrections(origin, translator.languages))
    folder.results.unlink(missing_ok=True)  # they describe the model that is about to be replaced
    if folder.report.is_file() and is_unedited(folder.report, "report") and not folder.report.is_symlink():
        folder.report.unlink()
    with_edits(translator, folder).save(folder.model, gather_evidence(job))
    return translator, summary


def is_trained(job: Job) -> bool:
    if _stored_summary(job) is None:
        return False
    try:
        load_translator(job.folder.model, "cpu")
    except DamagedError:
        return False
    return True


def with_edits(translator: Trained, folder: RunFolder) -> Trained:
    """Return the translator with the user's edits to the stored model's decoding. A changed command overrides them."""
    stored, config = folder.read_config(), translator.config
    try:
        if not (stored and (folder.model / CONFIG_FILE).is_file()):
            return translator
        theirs = text_config(folder.model)
    except StorageError:  # the model is about to be rebuilt
        return translator
    ours, edited = config.decode.model_dump(), theirs.decode.model_dump(exclude={"real_text"})
    edits = {key: value for key, value in edited.items() if ours[key] == stored["decode"][key]}
    changes = {"decode": config.decode.model_copy(update=edits), "max_tokens": theirs.max_tokens}
    return replace(translator, config=config.model_copy(update=changes))  # type: ignore[arg-type]


def gather_evidence(job: Job, results: dict[str, Any] | None = None) -> Evidence:
    """Collect the facts for the model card. Cards get published, so files are named without their folders."""
    settings = job.settings
    corpora = ", ".join(dict.fromkeys(map(_name, settings.data.train)))
    data = [f"Trained on {job.data.summary['kept']:,} pairs from {corpora}, with recipe={settings.recipe.name}."]
    if settings.back_translation.text:
        data.append(f"Back-translations of {PurePath(settings.back_translation.text).name} were added.")
    if settings.data.dictionary:
        data.append(f"Its lexicon holds entries of {_name(settings.data.dictionary)}, under that list's licence.")
    if settings.init_from:
        data.append("It was fine-tuned from another model, whose own training text is not listed here.")
    if settings.distillation.text:
        data.append(f"A teacher's translations of {PurePath(settings.distillation.text).name} were added.")
    others = {
        "It was fine-tuned from": settings.init_from,
        "Its teacher was": settings.distillation.teacher,
        "Its back-translations came from": settings.back_translation.model,
    }
    folders = {f"{how} {public_name(name)}": locate(name, with_weights=False) for how, name in others.items() if name}
    stated = {relation: read_licence(folder) for relation, folder in folders.items()}
    licences = [licence_note(how, own) for how, own in stated.items() if own or transformers_type(folders[how])]
    if results is None:
        return Evidence(" ".join(data), licences=licences)
    return Evidence(" ".join(data), results["tests"], usability_warnings(results), licences)


def _stored_summary(job: Job) -> TrainingSummary | None:
    """Return the summary of the stored model's training, if that model has had the steps that are asked for."""
    results = job.folder.read_results()
    try:
        summary = TrainingSummary(**results["training"]) if results and job.folder.model.is_dir() else None
    except (KeyError, TypeError) as error:
        raise DamagedError(f"{job.folder.results} is damaged. Delete it, and it is made again.") from error
    return summary if summary and summary.planned_steps == job.settings.train.steps else None


def _stored_model(job: Job) -> Trained:
    stored = cast(Trained, load_translator(job.folder.model, str(job.device)))
    if isinstance(stored, PretrainedTranslator):  # its card names the model that it came from
        stored = replace(stored, origin=PretrainedBlueprint(job.settings, {}).start)
    return replace(stored, config=stored.config.decoding_with(job.settings.decode))  # type: ignore[arg-type]


def _name(source: Source) -> str:
    if source.toy:
        return "generated text"
    if source.wheels:
        return f"the gettext catalogues of {', '.join(wheel.requirement for wheel in source.wheels)}"
    address = urlsplit(source.locations[0]) if source.url else None  # its login and query may be secrets
    return f"{address.hostname}{address.path}" if address else PurePath(source.locations[0]).name
