"""`make bench`: every speed and memory figure beside its target, printed and written as JSON."""

import argparse
from dataclasses import asdict
from pathlib import Path

from benchmarks import decoding, gpu, search_step, training
from benchmarks.measure import machine
from oodnas.model.devices import tune_allocator
from oodnas.report.tables import text_table
from oodnas.storage.files import write_json

PARTS = {
    "small": search_step.small_case,
    "paper": search_step.paper_case,
    "retraining": training.against_the_release,
    "training": training.against_joeynmt,
    "busy": search_step.beside_a_busy_program,
    "length": decoding.by_length,
    "decoding": decoding.against_peers,
    "start": decoding.first_translation,
    "memory": search_step.checkpointing,
    "launches": gpu.launches,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    tune_allocator()
    figures = []
    for name in options.parts or PARTS:
        print(f"Measuring: {name}", flush=True)
        figures += PARTS[name]()
        content = [asdict(figure) | {"met": figure.met} for figure in figures]
        write_json(options.json, {"format": 1, "machine": machine(), "figures": content})
    verdicts = {True: "met", False: "missed", None: None}
    rows = [[f.name, f"{f.value:.2f}", f.target, verdicts[f.met], f.detail] for f in figures]
    print(machine(), text_table(rows, ["What", "Figure", "Target", "", "From"]), f"Written to {options.json}", sep="\n")


if __name__ == "__main__":
    main()
