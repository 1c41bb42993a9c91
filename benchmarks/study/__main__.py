"""`make study`: run the parts, record each as it ends, and print the tables. The same command resumes it."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import loky

from benchmarks.study import COMMON, PARTS, RESULTS, SEEDS, SYSTEMS, UNSEARCHED
from benchmarks.study.tables import tables
from oodnas.model.cpu import cpu_name
from oodnas.storage.files import write_json
from oodnas.storage.run_folder import RunFolder

_IGBO_FILES = {
    "data.train": "mafand.train",
    "data.valid": "mafand.valid",
    "data.test": "mafand.test",
    "+data.tests.gnome": "gnome.test",
    "+data.tests.flores": "flores.test",
}


def data_overrides(corpus: str, igbo: Path | None) -> list[str]:
    if corpus == "demo":
        return ["data=demo"]
    if igbo is None:
        return ["data=mafand_ig"]
    return [
        "data=files",
        "data.src=en",
        "data.tgt=ig",
        *(f"{key}='{igbo / name}'" for key, name in _IGBO_FILES.items()),
    ]


def run_one(part: str, seed: int, options: argparse.Namespace) -> RunFolder | None:
    """On one thread, so that the result does not depend on the number of cores. None if it failed."""
    corpus, system = part.split("/")
    out = options.out / part / f"seed-{seed}"
    out.parent.mkdir(parents=True, exist_ok=True)
    overrides = [*data_overrides(corpus, options.igbo), *COMMON, *SYSTEMS[system], f"seed={seed}", f"out='{out}'"]
    overrides += [] if system in UNSEARCHED else ["hypergradient=first_order"]
    with out.with_suffix(".log").open("a") as log:
        command = [sys.executable, "-m", "oodnas", "run", *overrides]
        process = subprocess.run(
            command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=log, stderr=log, check=False
        )
    print(f"{part}, seed {seed}: {f'stopped; see {log.name}' if process.returncode else 'finished'}", flush=True)
    return None if process.returncode else RunFolder(out)


def record_of(folder: RunFolder) -> dict[str, Any]:
    """Figures only: no corpus text, and no path."""
    config, results = folder.read_config(), folder.read_results()
    assert config
    assert results
    search = results["search"] and {key: results["search"][key] for key in ("steps", "seconds", "warnings")}
    kept = {key: results[key] for key in ("architecture", "parameters", "training", "tests")}
    return {key: config[key] for key in ("seed", "versions", "fingerprints")} | {"search": search, **kept}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--igbo", type=Path, help=f"a folder with {', '.join(_IGBO_FILES.values())}, or data=mafand_ig")
    parser.add_argument("--out", type=Path, default=Path("runs/robustness"), help="for the run folders")
    parser.add_argument("--results", type=Path, default=RESULTS, help="for the parts' records")
    parser.add_argument("--tables", action="store_true", help="run nothing, and print what is recorded")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    failed = []
    pool = ThreadPoolExecutor(loky.cpu_count())
    try:
        parts = [] if options.tables else dict.fromkeys(options.parts or PARTS)
        started = {part: [pool.submit(run_one, part, seed, options) for seed in SEEDS] for part in parts}
        for part, runs in started.items():
            if len(folders := [folder for run in runs if (folder := run.result())]) < len(SEEDS):
                failed.append(part)
                continue
            about = {"format": 1, "machine": cpu_name(), "overrides": [*COMMON, *SYSTEMS[part.partition("/")[2]]]}
            write_json(options.results / f"{part}.json", about | {"runs": list(map(record_of, folders))})
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C, start no further run
    print(tables(options.results))
    if failed:
        sys.exit(f"Not finished: {', '.join(failed)}. The same command tries them again.")


if __name__ == "__main__":
    main()
