"""`make table`: train the rows that are not yet recorded, and print what the table shows. The same command resumes."""

import argparse
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import loky

from benchmarks.table import CORPORA, HAND_MADE, REPEATED, RESULTS, SEEDS, TRAINING, add_row, draws, read_rows, settled
from benchmarks.table.report import report
from benchmarks.table.rows import train_row
from benchmarks.table.runs import RUNS, chosen_row, whole_run
from oodnas.errors import OodnasError
from oodnas.model.architecture import find_architecture


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("--corpora", type=Path, help="a folder of en-ig/ and en-de/; without it, nothing is trained")
    parser.add_argument("--most", type=int, help="train no more than this many rows")
    parser.add_argument(
        "--only", nargs="+", metavar="NAME", help="only these rows; NAME=FILE adds one, and so does a run's name"
    )
    parser.add_argument("--runs", nargs="+", choices=RUNS, metavar="NAME", help=f"whole runs, of {', '.join(RUNS)}")
    parser.add_argument("--seed", type=int, help="only this seed")
    parser.add_argument("--device", default="cpu", help="the processes share it")
    parser.add_argument("--jobs", type=int, default=loky.cpu_count(), help="processes, of one thread each")
    parser.add_argument("--out", type=Path, default=Path("runs/table"), help="for the run folders")
    parser.add_argument("--results", type=Path, default=RESULTS, help="for the records")
    return parser.parse_args()


def submit(pool: ProcessPoolExecutor, options: argparse.Namespace, record: Path) -> list[Future]:
    corpus, done = CORPORA[options.corpus], {(row["name"], row["seed"]) for row in read_rows(record)}
    data, out = [*corpus.overrides(options.corpora), f"device={options.device}"], options.out / options.corpus
    settings = settled(*data, *TRAINING, "out=unused")
    drawn = draws(settings, corpus.draws)
    architectures = HAND_MADE | drawn

    def start(name: str, seed: int) -> Future:
        if options.runs:
            return pool.submit(whole_run, data, name, seed, out)
        seeded = settings.with_values({"seed": seed})
        if name in RUNS and not (name in architectures or named[name]):
            return pool.submit(chosen_row, data, seeded, corpus, name, out)
        architecture = architectures.get(name) or find_architecture(named[name] or name, seeded.model.layers, "--only")
        return pool.submit(train_row, seeded, corpus, name, architecture)

    named = dict(text.partition("=")[::2] for text in options.runs or options.only or [])
    repeats = [(name, seed) for name in list(drawn)[:REPEATED] for seed in SEEDS[1:]]
    wanted = [(name, options.seed or 0) for name in named] or [*((name, 0) for name in architectures), *repeats]
    wanted = [key for key in wanted if key not in done and options.seed in (None, key[1])]
    return [start(*key) for key in wanted[: options.most]]


def main() -> None:
    options = parse()
    rows, runs = (options.results / f"{options.corpus}{end}.jsonl" for end in ("", "-runs"))
    if options.corpora:
        pool = ProcessPoolExecutor(options.jobs, get_context("spawn"))
        record = runs if options.runs else rows
        try:
            for finished in as_completed(submit(pool, options, record)):
                add_row(record, row := finished.result())
                print(f"Recorded {row['name']}, seed {row['seed']}, after {row['seconds']} s", flush=True)
        except OodnasError as error:
            raise SystemExit(error) from None
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C, start no further row
    print(report(CORPORA[options.corpus], read_rows(rows), read_rows(runs)))


if __name__ == "__main__":
    main()
