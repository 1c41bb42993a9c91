"""The stage that settles the architecture: a strategy proposes, and a selector chooses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from oodnas.errors import SettingsError
from oodnas.model.architecture import Architecture
from oodnas.phases.job import Job
from oodnas.phases.trials import Trial, read_trials, trials_to_json
from oodnas.pipeline.identity import record_settings
from oodnas.pipeline.revisions import set_model_aside
from oodnas.search.result import SearchResult
from oodnas.search.selection import without_equivalents
from oodnas.search.standings import Standings
from oodnas.selectors import Selector
from oodnas.storage.files import write_json
from oodnas.strategies import Proposal, Strategy


@dataclass(frozen=True)
class Choice:
    """The architecture, and how it was found."""

    architecture: Architecture
    search: SearchResult | None
    trials: Sequence[Trial]
    standings: Standings | None = None

    def to_json(self) -> dict[str, Any]:
        """Return its entries in `results.json`."""
        return {
            "architecture": self.architecture.to_json(),
            "search": self.search and self.search.to_json(),
            "shortlist": trials_to_json(self.trials),
        } | ({"halving": self.standings.to_json()} if self.standings else {})


def is_chosen(job: Job) -> bool:
    """Return whether the stored architecture was chosen after as many search steps as the settings ask for."""
    stored = job.folder.read_config()
    return bool(stored and stored["search"]["steps"] == job.settings.search.steps) and job.folder.architecture.is_file()


def choose_architecture(job: Job, strategy: Strategy, selector: Selector) -> Choice:
    folder = job.folder
    earlier = Architecture.read(folder.architecture) if folder.architecture.is_file() else None
    if earlier and is_chosen(job):
        earlier.check(job.settings.model.layers, folder.architecture)
        return Choice(earlier, SearchResult.read(folder), read_trials(folder), Standings.read(folder))

    proposal = strategy.propose(job)
    if proposal.search and not earlier:  # it outlasts a selector that fails, but must not contradict a stored choice
        write_json(folder.search, proposal.search.to_json())
    selection = selector.select(job, _checked(proposal, job))
    choice = Choice(selection.architecture, proposal.search, selection.trials, selection.standings)
    if earlier and earlier != choice.architecture:
        set_model_aside(folder)
    elif results := folder.read_results():  # the longer search chose as before, so the model stands
        write_json(folder.results, results | choice.to_json())
    if choice.search:
        write_json(folder.search, choice.search.to_json())
    if choice.trials:
        write_json(folder.shortlist, trials_to_json(choice.trials))
    if choice.standings:
        write_json(folder.halving, choice.standings.to_json())
    write_json(folder.architecture, choice.architecture.to_json())
    record_settings(folder, job.settings, "search.steps")
    folder.remove_trials()
    return choice


def _checked(proposal: Proposal, job: Job) -> Iterator[Architecture]:
    origin, architecture = f"method.strategy={job.settings.method.strategy}", None
    for architecture in without_equivalents(proposal.architectures):
        architecture.check(job.settings.model.layers, origin)
        yield architecture
    if architecture is None:
        raise SettingsError(f"{origin} proposed no architecture. It must propose at least one.")
