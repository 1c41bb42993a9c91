"""Time and memory from a large mined corpus to the first training step, which includes cleaning and the lexicon."""

import argparse
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.measure import machine
from benchmarks.noise import KINDS, noise
from oodnas.config.settings import Source
from oodnas.corpora.sources import open_source
from oodnas.corpora.text import Pair
from oodnas.report.tables import text_table


def write_corpus(prefix: Path, count: int, good: list[Pair], foreign: list[Pair]) -> None:
    """Write one good pair to four bad ones. Few real corpora are this large, so a number tells copies apart."""
    rng = random.Random(0)
    with Path(f"{prefix}.en").open("w") as sources, Path(f"{prefix}.xx").open("w") as targets:
        for row in range(count):
            kind = rng.choice(["good", *KINDS])
            source, target = rng.choice(good) if kind == "good" else noise(kind, good, foreign, rng)
            print(f"{row} {source}", file=sources)
            print(
                target if kind == "repeated" else f"{row if kind != 'shuffled' else count + row} {target}", file=targets
            )


def watch(arguments: list[str], cache: Path, until: Path | None = None) -> tuple[float, int]:
    """Seconds until the run ends or writes to `until`, and the peak resident bytes of all its processes together."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "oodnas", "run", *arguments]
    with psutil.Popen(command, env=os.environ | {"OODNAS_CACHE": str(cache)}, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (until and until.exists() and until.stat().st_size):
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(recursive=True))))
            time.sleep(0.2)
        if process.returncode:
            sys.exit("The run failed.")
        if process.poll() is None:
            process.kill()
    return time.perf_counter() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("good", help="CORPUS:CODE, a clean corpus from English")
    parser.add_argument("foreign", help="the same, into another language")
    parser.add_argument("--pairs", type=int, nargs="+", default=[500_000, 5_000_000])
    options, rows = parser.parse_args(), []
    named = (text.rpartition(":") for text in (options.good, options.foreign))
    good, foreign = (list(open_source(Source.from_argument(path), "en", code).pairs()) for path, _, code in named)
    for pairs in options.pairs:
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_corpus(folder / "train", pairs, good, foreign)
            size = sum(path.stat().st_size for path in folder.glob("train.*"))
            line = ["data=files", "data.src=en", "data.tgt=xx", f"data.train={folder}/train", "log_every=1"]
            line += ["architecture=recommended", f"out={folder}/run"]
            seconds, peak = watch(line, folder / "cache", folder / "run/metrics.jsonl")
        rows.append([f"{pairs:,}", f"{size / 1e9:.2f} GB", f"{seconds:.0f} s", f"{peak / 1e9:.2f} GB"])
        print(text_table(rows, ["Pairs", "Text", "To the first step", "Peak memory"]), flush=True)
    print(machine())


if __name__ == "__main__":
    main()
