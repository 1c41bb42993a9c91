"""`make table`: train the rows that are not yet recorded, and print what the table shows. The same command resumes."""

import argparse
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import loky

from benchmarks.table import CORPORA, HAND_MADE, REPEATED, RESULTS, SEEDS, TRAINING, add_row, draws, read_rows, settled
from benchmarks.table.report import report
from benchmarks.table.rows import train_row
from benchmarks.table.supernets import SEARCHES, probe_search
from oodnas.errors import OodnasError
from oodnas.model.architecture import SHIPPED, find_architecture


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("--corpora", type=Path, help="a folder of en-ig/ and en-de/; without it, nothing is trained")
    parser.add_argument("--most", type=int, help="train no more than this many rows")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these rows; NAME=FILE adds an architecture")
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, metavar="NAME", help="run these searches, not rows")
    parser.add_argument("--seed", type=int, help="only this seed")
    parser.add_argument("--jobs", type=int, default=loky.cpu_count(), help="processes, of one thread each")
    parser.add_argument("--out", type=Path, default=Path("runs/table"), help="for the searches' run folders")
    parser.add_argument("--results", type=Path, default=RESULTS, help="for the records")
    return parser.parse_args()


def submit(pool: ProcessPoolExecutor, options: argparse.Namespace, record: Path) -> list[Future]:
    corpus, done = CORPORA[options.corpus], {(row["name"], row["seed"]) for row in read_rows(record)}
    overrides = [*corpus.overrides(options.corpora), *TRAINING]
    settings = settled(*overrides, "out=unused")
    drawn = draws(settings, corpus.draws)
    architectures = {name: SHIPPED[name] for name in HAND_MADE} | drawn
    if options.searches:
        seed, out = options.seed or 0, options.out / options.corpus
        return [
            pool.submit(probe_search, [*overrides, f"seed={seed}"], corpus, name, architectures, out / f"{name}-{seed}")
            for name in options.searches
            if (name, seed) not in done
        ]
    wanted = [(name, 0) for name in architectures] + [
        (name, seed) for name in list(drawn)[:REPEATED] for seed in SEEDS[1:]
    ]
    if options.only:
        named = dict(text.partition("=")[::2] for text in options.only)
        architectures |= {
            name: find_architecture(file or name, settings.model.layers, "--only")
            for name, file in named.items()
            if name not in architectures
        }
        wanted = [(name, options.seed or 0) for name in named]
    wanted = [key for key in wanted if key not in done and options.seed in (None, key[1])]
    return [
        pool.submit(train_row, settings.with_values({"seed": seed}), corpus, name, architectures[name])
        for name, seed in wanted[: options.most]
    ]


def main() -> None:
    options = parse()
    rows, searches = (options.results / f"{options.corpus}{ending}.jsonl" for ending in ("", "-searches"))
    if options.corpora:
        pool, record = ProcessPoolExecutor(options.jobs, get_context("spawn")), searches if options.searches else rows
        try:
            for finished in as_completed(submit(pool, options, record)):
                add_row(record, row := finished.result())
                print(f"Recorded {row['name']}, seed {row['seed']}, after {row['seconds']} s", flush=True)
        except OodnasError as error:
            raise SystemExit(error) from None
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C, start no further row
    print(report(CORPORA[options.corpus], read_rows(rows), read_rows(searches)))


if __name__ == "__main__":
    main()
