"""From a request to a finished run. The command line and the Python interface both come through here."""

from collections.abc import Sequence
from pathlib import Path

from oodnas.composition.request import Request
from oodnas.pipeline.revisions import start_from_relative
from oodnas.pipeline.run import run
from oodnas.runs.folder import RunFolder
from oodnas.settings import Settings


def launch(
    request: Request,
    settings: Settings,
    neighbours: Sequence[Path],
    search_folder: Path | None,
    sweep: Path | None = None,
) -> RunFolder:
    """`settings` are the request's. A new run that only revises one of `neighbours` starts from a copy of it.

    `search_folder` is for the run that `search_data` asks for. Without it, that run gets its usual name.
    `sweep` is the folder of the sweep that this run is a job of.
    """
    settings, elsewhere = start_from_relative(settings, request.relatives(settings, neighbours)), None
    if search := request.search_request(settings):
        elsewhere = search.settings(search_folder or search.folder(), settings.scale)
        elsewhere = elsewhere.model_copy(update={"device": settings.device})  # which a sweep may have dealt to this job
        elsewhere = start_from_relative(
            elsewhere, search.relatives(elsewhere, [] if search_folder else search.neighbours())
        )
    return run(settings, elsewhere, wait=sweep is not None, sweep=sweep)
