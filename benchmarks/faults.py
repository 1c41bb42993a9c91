"""SIGKILL at seeded random moments of a small P-DARTS run. Each time, the resumed run must equal an unbroken one."""

import argparse
import logging
import multiprocessing
import os
import random
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from oodnas.config.request import compose_settings
from oodnas.config.settings import Settings
from oodnas.pipeline.run import run
from oodnas.progress import log
from oodnas.storage.run_folder import RunFolder

SMALL_RUN = """data=toy data.held_out=20 data.tests.abroad.pairs=20 search=pdarts search.steps=15 select.size=2
    search.batch_tokens=64 model.width=16 model.ffn=24 model.heads=2 model.layers=1 train.steps=60
    train.batch_tokens=128 train.validate_every=10 checkpoint_every=3 log_every=1"""

# Every process is forked from one that has already imported torch, so that the moments fall within the run.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["oodnas.pipeline.run", "torch._dynamo", "sacremoses", "sklearn.feature_extraction"])


def _run_in(settings: Settings, place: Path) -> None:
    os.environ["OODNAS_CACHE"] = str(place / "cache")  # its own, so that a kill can land in preparing the data
    torch.set_num_threads(1)
    log.setLevel(logging.ERROR)
    run(settings.model_copy(update={"out": str(place / "run")}))


def attempt(settings: Settings, place: Path, kill_after: float | None = None) -> float:
    """Run, or be killed. Gives the seconds taken."""
    process = _PROCESSES.Process(target=_run_in, args=(settings, place))
    process.start()
    started = time.perf_counter()
    process.join(kill_after)
    process.kill()
    process.join()
    return time.perf_counter() - started


def outcome(folder: RunFolder) -> dict[str, bytes]:
    """All that must be the same in two runs that are the same."""
    paths = [folder.architecture, folder.metrics.path, folder.model / "model.safetensors"]
    return {path.name: path.read_bytes() for path in [*paths, *folder.translations.glob("[!.]*")] if path.exists()}


def _reached(folder: RunFolder) -> str:
    marks = {"end": folder.results, "evaluation": folder.model, "retraining": folder.architecture}
    marks |= {"halving": folder.search}
    return next((name for name, path in (marks | {"search": folder.config}).items() if path.exists()), "data")


def trials(kills: int, root: Path, seed: int = 0) -> list[tuple[str, bool]]:
    """For each kill, the phase that it hit and whether all ended the same. There is one in each slice of the run."""
    settings, rng, found = compose_settings(SMALL_RUN.split()), random.Random(seed), []
    seconds = attempt(settings, root / "unbroken")
    expected = outcome(RunFolder(root / "unbroken/run"))
    if len(expected) != 5:
        raise RuntimeError("The unbroken run failed.")
    for kill in range(kills):
        share, phase = (kill + rng.random()) / kills, "end"
        while phase == "end":  # a run that finished before its kill shows nothing, but how long a run now takes
            place = root / f"{kill}-{seconds}"
            taken = attempt(settings, place, share * seconds)
            phase = _reached(RunFolder(place / "run"))
            seconds = 0.97 * taken if phase == "end" else seconds
        attempt(settings, place)
        found.append((phase, outcome(RunFolder(place / "run")) == expected))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    with TemporaryDirectory() as folder:
        found = trials(parser.parse_args().kills, Path(folder))
    print("Kills by phase:", ", ".join(f"{phase} {n}" for phase, n in Counter(phase for phase, _ in found).items()))
    print(f"{sum(same for _, same in found)} of {len(found)} resumed runs equal the unbroken one, byte for byte.")
    sys.exit(not all(same for _, same in found))


if __name__ == "__main__":
    main()
