"""The jobs of a sweep that choose the same architecture train it once."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from oodnas.config.settings.keys import LOCATION_KEYS, flatten, is_under
from oodnas.errors import StorageError
from oodnas.model.architecture import Architecture
from oodnas.progress import log
from oodnas.storage.checkpoints import numbered_files
from oodnas.storage.files import fingerprint, replacing
from oodnas.storage.run_folder import RunFolder
from oodnas.training.job import Job
from oodnas.training.retraining import Retraining

# Every key that affects training, apart from the architecture. The fingerprints stand for the files.
_TRAINING_KEYS = (
    *("seed", "data", "fingerprints", "model", "recipe", "train", "back_translation", "distillation"),
    *("batching", "compute", "space.even_start", "method.trains_on_shift"),
)
_OF_CHOOSING = ("fingerprints.architecture", "fingerprints.stand_in")


@contextmanager
def sharing_the_training(job: Job, architecture: Architecture | None, sweep: Path | None) -> Iterator[None]:
    """If another job has done the same training, copy its last checkpoint, so that this job has no step left.

    Jobs that run side by side take turns here, so the first trains and the others find its checkpoint.
    """
    folder = job.folder
    is_own = job.settings.method.trains_on_shift or folder.model.is_dir() or _checkpoints(folder)
    if sweep is None or architecture is None or is_own:
        yield
        return
    terms = _training_inputs((folder.read_config() or {}) | job.settings.model_dump(mode="json"), architecture)
    with FileLock(sweep / f".training-{fingerprint(terms)}"):
        siblings = (RunFolder(path.parent) for path in sorted(sweep.glob("[!.]*/config.yaml")))
        if twin := next((sibling for sibling in siblings if _has_trained(sibling, terms)), None):
            log.info("%s has trained this architecture, so it is not trained again.", twin.path)
            _copy_training(twin, folder)
        yield


def _training_inputs(config: dict[str, Any], architecture: Architecture) -> dict[str, Any]:
    values = {key: value for key, value in flatten(config).items() if is_under(key, _TRAINING_KEYS)}
    values = {key: value for key, value in values.items() if not is_under(key, (*LOCATION_KEYS, *_OF_CHOOSING))}
    return values | {"architecture": architecture.to_json()}


def _checkpoints(folder: RunFolder) -> list[Path]:
    return numbered_files(folder.checkpoints, Retraining.name)


def _has_trained(folder: RunFolder, terms: dict[str, Any]) -> bool:
    with suppress(StorageError):
        if folder.model.is_dir() and _checkpoints(folder):
            return _training_inputs(folder.read_config() or {}, Architecture.read(folder.architecture)) == terms
    return False


def _copy_training(twin: RunFolder, folder: RunFolder) -> None:
    """Copy the training's files. The checkpoint comes last, so a job that is killed here copies again."""
    folder.metrics.rewind(Retraining.name, 0)
    for record in twin.metrics.read():
        if record["phase"] == Retraining.name:
            folder.metrics.write(record["phase"], record["step"], record)
    folders = filter(Path.is_dir, (twin.reverse, twin.back_translations))
    for path in (*folders, *numbered_files(twin.checkpoints, "weights"), _checkpoints(twin)[-1]):
        with replacing(folder.path / path.relative_to(twin.path)) as draft:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, draft)
