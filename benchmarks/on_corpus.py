"""Steps on a real corpus beside the release's and JoeyNMT's, and the rate at which the recipe's batches are made."""

import argparse
import time

import torch

from benchmarks.measure import Figure, machine
from benchmarks.steps import in_turn, median_seconds, steppers, time_ratio
from benchmarks.training import against_joeynmt
from oodnas.config.request import compose_settings
from oodnas.data.batching import BatchStream
from oodnas.data.prepare import prepare
from oodnas.training.rewriting import Rewriting

HEADS = "space.output_heads=[softmax,pointer,lexical,lexical_pointer]"  # the release has no lexicon
SEARCH = ["space=wide", HEADS, "model=tiny", "search.batch_tokens=2048", "hypergradient=darts"]


def _beside_the_release(name: str, line: list[str], count: int, rounds: int, target: float) -> list[Figure]:
    without_offers = ["space.offers=[nowhere]"] if HEADS in line else []
    with steppers((line, True), ([*line, *without_offers], False)) as takers:
        release, ours = in_turn(takers, count, rounds)
    assert ours[0].parameters == release[0].parameters
    times = f"{median_seconds(ours):.3f} s and {median_seconds(release):.3f} s"
    memory = f"{ours[-1].memory / 1e9:.2f} GB and {release[-1].memory / 1e9:.2f} GB"
    return [
        Figure(f"{name}, speed", time_ratio(release, ours), times, at_least=target),
        Figure(f"{name}, peak memory", ours[-1].memory / release[-1].memory, memory, at_most=1),
    ]


def search(data: list[str]) -> list[Figure]:
    return _beside_the_release("Search step", [*data, *SEARCH], 1, 6, 1.5)


def training(data: list[str]) -> list[Figure]:
    return _beside_the_release("Training step", [*data, "experiment=baseline"], 20, 10, 1.3)


def batches(data: list[str]) -> list[Figure]:
    """At the paper's batch size and vocabulary. The workers begin with two epochs, so the six after those are timed."""
    settings = compose_settings([*data, "scale=paper", "out=unused"])
    recipe, prepared, figures = compose_settings([*data, "out=unused"]).recipe, prepare(settings.data), []
    rewrite, cpu = Rewriting.of(prepared, recipe.invented_words, recipe.slots), torch.device("cpu")
    for workers in (0, 2):
        stream = BatchStream(prepared.train, settings.train.batch_tokens, (0,), cpu, rewrite=rewrite, workers=workers)
        ends = [time.perf_counter() for _ in stream_until(stream, 2)][-1:]
        ends += [time.perf_counter() for _ in stream_until(stream, 8)]
        rate = (len(ends) - 1) / (ends[-1] - ends[0])
        figures.append(Figure(f"Batches a second, {workers} workers", rate, f"{len(ends) - 1} batches", at_least=100))
    return figures


def stream_until(stream: BatchStream, epoch: int):
    while stream.state_dict()["epoch"] < epoch:
        yield next(stream)


def main() -> None:
    parts = {part.__name__: part for part in (search, training, batches, against_joeynmt)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="an English-German corpus, as in data.train")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    print(machine())
    for name in options.only:
        for figure in parts[name](["data=files", "data.src=en", "data.tgt=de", f"data.train={options.corpus}"]):
            print(f"{figure.name}: {figure.value:.2f} ({figure.detail}; target {figure.target})", flush=True)


if __name__ == "__main__":
    main()
