"""`select=shortlist`: a few architectures get equal short retrainings, and the stand-in domain chooses one."""

import math
import shutil
from dataclasses import replace
from typing import Any

from oodnas.model.architecture import SHIPPED, Architecture, find_architecture
from oodnas.phases.phase import Job
from oodnas.phases.retraining import Retraining
from oodnas.pipeline.evaluation import validate
from oodnas.progress import log
from oodnas.runs.folder import SHORTLIST_FORMAT, RunFolder
from oodnas.search.selection import without_equivalents
from oodnas.settings import SelectSettings
from oodnas.storage.files import write_json

Trial = dict[str, Any]  # an entry of shortlist.json


class _ShortRetraining(Retraining):
    name = "shortlist"
    title = "Trying"


def choose_from_shortlist(job: Job, found: list[Architecture]) -> Architecture:
    """`job` holds the stand-in domain out. Each trial is stored as it ends, so a resumed run repeats none."""
    candidates = without_equivalents(
        [SHIPPED["transformer"], *map(find_architecture, job.settings.select.also), *found]
    )
    folder = job.folder
    trials: list[Trial] = (folder.read_shortlist() or {"trials": []})["trials"]
    for number, architecture in list(enumerate(candidates, 1))[len(trials) :]:
        log.info("Shortlist, %d of %d: %s", number, len(candidates), architecture)
        trials.append(_try(job, architecture, RunFolder(folder.trials / str(number))))
        log.info("It scores %.1f chrF++ on the stand-in domain", trials[-1]["stand_in_chrf"])
        write_json(folder.shortlist, {"format": SHORTLIST_FORMAT, "trials": trials})
    shutil.rmtree(folder.trials, ignore_errors=True)
    return candidates[best_trial(trials, job.settings.select)]


def best_trial(trials: list[Trial], select: SelectSettings) -> int:
    """A tie goes to the earlier, and so to the plain Transformer."""
    merits = [trial["stand_in_chrf"] - select.penalty * math.log2(trial["costs"][select.cost]) for trial in trials]
    return merits.index(max(merits))


def _try(job: Job, architecture: Architecture, folder: RunFolder) -> Trial:
    train = job.settings.train.model_copy(update={"steps": job.settings.select.steps})
    folder.path.mkdir(parents=True, exist_ok=True)
    short = replace(job, settings=job.settings.model_copy(update={"train": train}), folder=folder)
    translator, training = _ShortRetraining(short, architecture).run()
    model = translator.model
    decoding = model.embedding.numel() + sum(parameter.numel() for parameter in model.decoder.parameters())
    return {
        "architecture": architecture.to_json(),
        "costs": {"parameters": model.count_parameters(), "decoding": decoding},
        "training": training,
        "stand_in_chrf": validate(translator, job.data.stand_in, "the stand-in domain")["chrf"],
    }
