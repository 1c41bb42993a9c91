"""Sweeps with `-m`. Each job gets a folder, a failed job does not stop the others, and a table sums them up.

Jobs may run in other processes or on other machines, so each leaves its outcome in Hydra's launch folder.
"""

import math
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import loky
from filelock import FileLock, Timeout
from hydra.conf import HydraConf
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from oodnas.cli.main import plain_errors
from oodnas.config.naming import RUNS, folder_name
from oodnas.config.request import Request, keys_after_the_search
from oodnas.config.settings import Settings
from oodnas.config.settings.keys import FREE_KEYS, is_under, override_key
from oodnas.errors import OtherRunError, explain
from oodnas.progress import log
from oodnas.storage.files import write_text
from oodnas.storage.migrations import stored_command
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import JobRecord, add_jobs, read_jobs, write_jobs

_OUTCOME, _LAUNCH = "outcome.json", "launch.yaml"


class SweepJob:
    def __init__(self, config: DictConfig, hydra: HydraConf) -> None:
        typed = OmegaConf.to_container(hydra.overrides.task)
        assert isinstance(typed, list)
        values = {override_key(text): text.partition("=")[2] for text in typed}
        swept = _swept_keys(Path(hydra.sweep.dir))
        self.varied, self.sweep_size = {key: values.pop(key) for key in swept}, math.prod(swept.values())
        self._number = int(hydra.job.num)
        self._outcome = Path(hydra.runtime.output_dir) / _OUTCOME
        if "out" in self.varied:
            self.sweep, self.folder = Path(), Path(str(config.out)).expanduser()
        else:
            fixed = {key: value for key, value in values.items() if not is_under(key, FREE_KEYS)}
            name = folder_name(fixed.pop("experiment", None) or "-".join(["by", *sorted(self.varied)]), fixed)
            self.sweep = RUNS / "sweeps" / name if config.out is None else Path(str(config.out)).expanduser()
            self.folder = self.sweep / (folder_name(None, self.varied) or "job")
        self._after_the_search = keys_after_the_search(config.search.use_recipe is True)

    @property
    def search_folder(self) -> Path:
        """The folder of the `search_data` search. Jobs that differ only in their retraining or data share it."""
        after = self._after_the_search
        searched = {key: value for key, value in self.varied.items() if key != "data" and not is_under(key, after)}
        return self.sweep / "searches" / folder_name("search", searched)

    def narrowed(self, request: Request) -> Request:
        """Drop the overrides that have no effect on this job, so that jobs differing only in those share a folder."""
        narrow, needless = request.without_needless(self.folder)
        stored = RunFolder(self.folder).read_binding_config()
        if stored and needless.keys() & set(stored_command(stored, list(needless))):  # the stored run has them
            return request
        for override, reason in needless.items():
            log.info("This job leaves out %s: %s.", override, reason)
            self.varied.pop(override_key(override), None)
        if "out" not in self.varied:
            self.folder = self.sweep / (folder_name(None, self.varied) or "job")
        return narrow

    @contextmanager
    def recording_outcome(self) -> Iterator[None]:
        log.info("\nJob %s", " ".join(f"{key}={value}" for key, value in self.varied.items()) or self.folder)
        self._record("the job exited with no error message; it may have been killed")
        try:
            yield
        except Exception as error:
            message = explain(error)
            print(f"Error: {message}" if message else traceback.format_exc(), file=sys.stderr)
            self._record(message or f"{type(error).__name__}: {error}", isinstance(error, OtherRunError))
        else:
            self._record(None)

    def _record(self, error: str | None, refused: bool = False) -> None:
        write_jobs(self._outcome, [JobRecord(self._number, self.folder, self.varied, error, refused)])


def _swept_keys(launch_folder: Path) -> dict[str, int]:
    """Return how many values each swept key has. The command line overrides the experiment preset."""
    hydra = OmegaConf.load(launch_folder / _LAUNCH)
    preset = OmegaConf.to_container(hydra.sweeper.params) if hydra.sweeper.get("params") else {}
    typed = OmegaConf.to_container(hydra.overrides.task)
    assert isinstance(preset, dict) and isinstance(typed, list)  # noqa: PT018
    texts = [*(f"{key!s}={values}" for key, values in preset.items()), *typed]
    last = {override.key_or_group: override for override in OverridesParser.create().parse_overrides(texts)}
    trials = hydra.sweeper.get("n_trials", 1)  # of a sweeper that samples, such as Optuna's
    return {
        key: len(list(override.sweep_iterator())) if override.is_discrete_sweep() else trials
        for key, override in last.items()
        if override.is_sweep_override()
    }


class SweepSummary(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        """Store the whole command, since a job is told only its own values."""
        write_text(Path(config.hydra.sweep.dir) / _LAUNCH, OmegaConf.to_yaml(config.hydra))

    def on_multirun_end(self, config: DictConfig, **_: Any) -> None:
        from oodnas.report.page import write_page
        from oodnas.report.terminal import sweep_summary

        with plain_errors():
            outcomes = Path(config.hydra.sweep.dir).glob(f"*/{_OUTCOME}")
            jobs = [job for path in outcomes for job in read_jobs(path)]
            if not jobs:
                return
            jobs = list({job.folder: job for job in sorted(jobs, key=lambda job: job.number)}.values())
            print(f"\n{sweep_summary(jobs)}")
            if "out" not in jobs[0].varied:
                sweep = jobs[0].folder.parent
                add_jobs(sweep, jobs)
                write_page([sweep], sweep / "report.html")
                print(f"\nThe runs and report.html are in {os.path.relpath(sweep)}")
        if any(job.error for job in jobs):
            sys.exit(1)


def jobs_at_once(launcher: Any, jobs: int) -> int:
    """Return how many of a sweep's `jobs` share this machine. Slurm allocates cores and GPUs itself."""
    kind = launcher._target_.rpartition(".")[2]
    if kind == "JoblibLauncher":
        asked = launcher.n_jobs or 1
        return int(min(jobs, asked if asked > 0 else max(1, loky.cpu_count() + 1 + asked)))
    return jobs if kind == "LocalLauncher" else 1


@contextmanager
def own_share(settings: Settings, at_once: int, launch_folder: Path) -> Iterator[Settings]:
    """Take this job's share of the threads, and yield its settings with a GPU of its own, if there are enough."""
    if at_once == 1:
        yield settings
        return
    import torch

    from oodnas.model.devices import device_type

    share = max(1, loky.cpu_count(only_physical_cores=True) // at_once)
    torch.set_num_threads(min(share, torch.get_num_threads()) if "OMP_NUM_THREADS" in os.environ else share)
    slot, lock = _lock_free_slot(launch_folder)
    with lock:
        if settings.device in ("auto", "cuda") and device_type(settings.device) == "cuda" and torch.cuda.device_count():
            settings = settings.model_copy(update={"device": f"cuda:{slot % torch.cuda.device_count()}"})
        yield settings


def _lock_free_slot(folder: Path, slot: int = 0) -> tuple[int, AbstractContextManager[object]]:
    """Lock the lowest free slot. Jobs end in any order, so going by job number could put two on one GPU."""
    try:
        return slot, FileLock(folder / f".slot-{slot}", timeout=0).acquire()
    except Timeout:
        return _lock_free_slot(folder, slot + 1)
