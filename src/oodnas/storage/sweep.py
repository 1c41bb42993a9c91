"""`sweep.json`: which jobs a sweep has had, and how each ended."""

import os
from dataclasses import dataclass
from pathlib import Path

from oodnas.storage.files import read_versioned_json, write_json

FORMAT = 1
SWEEP_FILE = "sweep.json"


@dataclass(frozen=True)
class JobRecord:
    number: int
    folder: Path
    varied: dict[str, str]
    error: str | None
    refused: bool = False  # its folder holds another run


def write_jobs(path: Path, jobs: list[JobRecord]) -> None:
    """Write the jobs, with their folders relative to `path`, so that a sweep can be moved."""
    entries = [vars(job) | {"folder": os.path.relpath(job.folder.resolve(), path.parent.resolve())} for job in jobs]
    write_json(path, {"format": FORMAT, "jobs": entries})


def read_jobs(path: Path) -> list[JobRecord]:
    entries = read_versioned_json(path, FORMAT)["jobs"]
    return [JobRecord(**entry | {"folder": (path.parent / entry["folder"]).resolve()}) for entry in entries]


def add_jobs(sweep: Path, jobs: list[JobRecord]) -> None:
    """Add the jobs to `sweep.json`. A rerun replaces its record, unless it was refused and that record is a success."""
    path = sweep / SWEEP_FILE
    earlier = read_jobs(path) if path.is_file() else []
    sound = {job.folder for job in earlier if not job.error}
    jobs = [job for job in jobs if not (job.folder in sound and job.refused)]
    write_jobs(path, list({job.folder: job for job in [*earlier, *jobs]}.values()))
