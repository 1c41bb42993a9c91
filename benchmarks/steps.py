"""Steps of the paper's program on the demo's text. Each kind has a process, so the release can be set beside ours."""

import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

RELEASE = "258d772"
_ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Steps:
    """Some steps' means, and the process's peak memory so far."""

    seconds: float
    tokens: list[float]  # of level I's source and target, without padding
    memory: int
    launches: float
    parameters: int
    vocab_size: int

    @property
    def seconds_per_token(self) -> float:
        return self.seconds / self.tokens[1]


Stepper = Callable[[int], Steps]


@cache
def _release() -> Path:
    """Return a folder from which the release can be imported."""
    folder = _ROOT / "build/release"
    shutil.rmtree(folder, ignore_errors=True)
    for source, target in (("src/oodnas", "oodnas"), ("conf", "oodnas/conf"), ("problems", "oodnas/problems")):
        archive = subprocess.check_output(["git", "archive", f"{RELEASE}:{source}"], cwd=_ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder / target, filter="data")
    return folder


@contextmanager
def stepper(
    *overrides: str, release: bool = False, device: str = "cpu", operations: Sequence[str] | None = None
) -> Iterator[Stepper]:
    """`device` may be `fake`. `operations` narrows the supernet, as pruning does."""
    line = ["out=unused", *overrides]
    for group, default in (("data=", ["demo"]), ("experiment=", [] if release else ["paper"])):
        if not any(override.startswith(group) for override in overrides):
            line += [group + option for option in default]
    task = {"overrides": line, "device": device, "operations": operations}
    environment = (
        os.environ | {"PYTHONPATH": str(_release()), "OODNAS_BENCHMARK_RELEASE": "1"} if release else os.environ
    )
    command = [sys.executable, Path(__file__).with_name("stepper.py"), json.dumps(task)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, bufsize=1, **pipes) as process:

        def take(count: int) -> Steps:
            print(count, file=process.stdin)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"The steps of {' '.join(overrides)} failed; see above.")
            return Steps(**json.loads(answer))

        take(1)  # the first allocates the optimiser's state
        yield take


@contextmanager
def steppers(*kinds: tuple[Sequence[str], bool]) -> Iterator[list[Stepper]]:
    """Each kind is its overrides, and whether the release takes the steps."""
    with ExitStack() as stack:
        yield [stack.enter_context(stepper(*overrides, release=release)) for overrides, release in kinds]


def in_turn(takers: Sequence[Stepper], count: int, rounds: int) -> list[list[Steps]]:
    """They take turns, so that a machine whose speed drifts slows them alike."""
    return [list(column) for column in zip(*([take(count) for take in takers] for _ in range(rounds)), strict=True)]


def time_ratio(first: Sequence[Steps], second: Sequence[Steps]) -> float:
    """Return the first's time for a token over the second's. Rounds are summed, so a small batch counts for little."""
    slow, quick = (sum(one.seconds for one in own) / sum(one.tokens[1] for one in own) for own in (first, second))
    return slow / quick


def median_seconds(rounds: Sequence[Steps]) -> float:
    return statistics.median(steps.seconds for steps in rounds)
