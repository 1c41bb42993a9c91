"""Time and memory of preparing large corpora, and how soon a second run on them takes its first step."""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.measure import machine
from oodnas.report.tables import text_table

WORDS, MEAN_LENGTH = 200_000, 22


def write_corpus(prefix: Path, pairs: int) -> None:
    """Invented words at Zipf's frequencies, in sentences about as long as WMT's."""
    for seed, language in enumerate(("en", "de")):
        rng, lengths = np.random.default_rng(seed), np.random.default_rng(2)
        letters = rng.choice(list("etaoinshrdlucmfwypvbgkäöü"), (WORDS, 12), p=np.arange(25, 0, -1) / 325)
        words = np.array(["".join(row[: 2 + int(np.log(rank + 1) * 0.7)]) for rank, row in enumerate(letters)], object)
        with Path(f"{prefix}.{language}").open("w", encoding="utf-8") as file:
            for start in range(0, pairs, 50_000):
                ends = (3 + lengths.poisson(MEAN_LENGTH - 3, min(50_000, pairs - start))).cumsum().tolist()
                text = words[(WORDS ** rng.random(ends[-1])).astype(int) - 1].tolist()
                file.writelines(" ".join(text[a:b]) + "\n" for a, b in zip([0, *ends], ends, strict=False))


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
    parser.add_argument("--pairs", type=int, nargs="+", default=[500_000, 5_000_000])
    rows = []
    for pairs in parser.parse_args().pairs:
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_corpus(folder / "train", pairs)
            size = sum(path.stat().st_size for path in folder.glob("train.*"))
            common = ["data=files", "data.src=en", "data.tgt=de", f"data.train={folder}/train", "scale=quick"]
            common += ["experiment=paper"]
            common += ["data.max_pairs=null", "data.vocab_size=32000", "method=transformer", "log_every=1"]
            seconds, peak = watch([*common, f"out={folder}/first", "until=data"], folder / "cache")
            again, _ = watch([*common, f"out={folder}/second"], folder / "cache", folder / "second/metrics.jsonl")
        rows.append(
            [f"{pairs:,}", f"{size / 1e9:.2f} GB", f"{seconds:.0f} s", f"{peak / 1e9:.2f} GB", f"{again:.1f} s"]
        )
    print(machine())
    print(text_table(rows, ["Pairs", "Text", "Preparation", "Peak memory", "Second run's first step"]))


if __name__ == "__main__":
    main()
