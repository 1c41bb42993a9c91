"""Choosing the architecture: a strategy searches and proposes, and a selector picks one proposal."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oodnas.errors import SettingsError
from oodnas.model.architecture import Architecture
from oodnas.model.plugin_checks import check_plugin_parts
from oodnas.progress import log
from oodnas.search.result import SearchResult
from oodnas.search.selection import without_equivalents
from oodnas.search.selectors import Selector
from oodnas.search.strategies import Proposal, Strategy
from oodnas.search.trials import Standings
from oodnas.storage.checkpoints import numbered_files
from oodnas.storage.files import remove, replacing, write_json
from oodnas.storage.run_folder import RunFolder
from oodnas.training.job import Job


@dataclass(frozen=True)
class Choice:
    """The architecture, and how it was found."""

    architecture: Architecture | None  # None for a pretrained model
    search: SearchResult | None = None
    standings: Standings | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the choice's entries in `results.json`."""
        return {
            "architecture": self.architecture and self.architecture.to_json(),
            "search": self.search and self.search.to_json(),
        } | ({"halving": self.standings.to_json()} if self.standings else {})


def is_chosen(job: Job) -> bool:
    """Return whether the stored architecture was chosen after as many search steps as the settings ask for."""
    if job.settings.tunes_pretrained:
        return True
    stored = job.folder.read_config()
    return bool(stored and stored["search"]["steps"] == job.settings.search.steps) and job.folder.architecture.is_file()


def stored_choice(job: Job) -> Choice | None:
    if not is_chosen(job):
        return None
    if job.settings.tunes_pretrained:
        return Choice(None)
    folder = job.folder
    architecture = Architecture.read(folder.architecture)
    architecture.check(job.settings.model.layers, folder.architecture)
    return Choice(architecture, SearchResult.read(folder), Standings.read(folder))


def choose(job: Job, strategy: Strategy, selector: Selector) -> Choice:
    folder, proposal = job.folder, strategy.propose(job)
    # Store the search now, in case the selector fails. Keep an earlier `search.json` until `architecture.json` changes.
    if proposal.search and not folder.architecture.is_file():
        write_json(folder.search, proposal.search.to_json())
    earlier = Architecture.read(folder.architecture) if folder.architecture.is_file() else None
    selection = selector.select(job, _checked(proposal, job))
    choice = Choice(selection.architecture, proposal.search, selection.standings)
    if earlier and earlier != choice.architecture:
        set_model_aside(folder)
    elif results := folder.read_results():  # the longer search chose the same, so the model is kept
        write_json(folder.results, results | choice.to_json())
    if choice.search:
        write_json(folder.search, choice.search.to_json())
    if choice.standings:
        write_json(folder.halving, choice.standings.to_json())
    write_json(folder.architecture, selection.architecture.to_json())
    return choice


def _checked(proposal: Proposal, job: Job) -> Iterator[Architecture]:
    origin, architecture = f"method.strategy={job.settings.method.strategy}", None
    for architecture in without_equivalents(proposal.architectures):
        architecture.check(job.settings.model.layers, origin)
        check_plugin_parts(architecture.candidates(), architecture.applied_to(job.settings).model)
        yield architecture
    if architecture is None:
        raise SettingsError(f"{origin} proposed no architecture. It must propose at least one.")


def set_model_aside(folder: RunFolder) -> None:
    """Move all that was trained for the stored architecture to a run folder of its own, under `superseded/`."""
    config = folder.read_config()
    assert config is not None
    snapshots = [path for kind in ("train", "weights") for path in numbered_files(folder.checkpoints, kind)]
    products = (folder.results, folder.report, folder.translations, folder.model, *snapshots)
    records = (folder.config, folder.architecture, folder.search, folder.metrics.path, folder.references, folder.seen)
    target = folder.superseded / f"search.steps-{config['search']['steps']}"
    if moving := [path for path in products if path.exists()]:
        if not target.exists():
            with replacing(target) as draft:
                (draft / folder.checkpoints.name).mkdir(parents=True)
                for path in filter(Path.exists, (*records, folder.validation)):
                    (shutil.copytree if path.is_dir() else shutil.copy)(path, draft / path.name)
                if standings := folder.read_halving():
                    write_json(draft / folder.halving.name, standings)
        for path in moving:
            path.replace(target / path.relative_to(folder.path))
        log.warning("The longer search chose another architecture. What was made of the earlier one is in %s", target)
    if not RunFolder(folder.reverse).model.is_dir():  # a half-trained reverse model has the earlier architecture
        remove(folder.reverse)
    folder.metrics.rewind("train", 0)
