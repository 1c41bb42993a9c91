"""Training a Transformer here, in the release and in JoeyNMT, each with its own batching, on the same tokens."""

import re
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from benchmarks import peers
from benchmarks.decoding import PIECES
from benchmarks.measure import Figure
from benchmarks.steps import in_turn, median_seconds, stepper, steppers, time_ratio
from oodnas.config.request import compose_settings
from oodnas.data.prepare import prepare
from oodnas.model.tokens import SPECIAL_PIECES

STEPS = 100
TRANSFORMER = ("scale=quick", "method=transformer")


def against_the_release() -> list[Figure]:
    line = (*TRANSFORMER, "model=small", "train.batch_tokens=4096", "data.vocab_size=8000")
    with steppers((line, True), (line, False)) as takers:
        release, ours = in_turn(takers, 2, rounds=5)
    times = f"{median_seconds(ours):.2f} s and {median_seconds(release):.2f} s"
    return [Figure("Retraining, model=small, over the release", time_ratio(release, ours), times)]


def against_joeynmt(data: Sequence[str] = ("data=demo",)) -> list[Figure]:
    settings = compose_settings([*data, "experiment=paper", "out=unused", *TRANSFORMER])
    pairs = prepare(settings.data).train
    sides = [[ids[:-1] for ids in side.lists(np.arange(len(pairs)))] for side in (pairs.source, pairs.target)]
    with stepper(*data, *TRANSFORMER) as take:
        before = take(STEPS)
        sentences = round(before.tokens[1] * len(pairs) / len(pairs.target.tokens))
        theirs = _joeynmt_rate(sides, sentences, peers.joey_model(settings.model))
        ours = statistics.mean(1 / steps.seconds_per_token for steps in (before, take(STEPS)))
    detail = f"{ours:,.0f} and {theirs:,.0f} target tokens/s, {before.tokens[1]:.0f} a batch"
    return [Figure("Retraining, model=tiny, over JoeyNMT", ours / theirs, detail, at_least=7)]


def _joeynmt_rate(sides: list[list[list[int]]], sentences: int, model: dict[str, object]) -> float:
    """The median of the rates that its own training command logs."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        for language, side in zip(("xa", "xb"), sides, strict=True):
            lines = [" ".join(PIECES[token] for token in sentence) + "\n" for sentence in side]
            (folder / f"train.{language}").write_text("".join(lines))
            (folder / f"dev.{language}").write_text("".join(lines[:4]))
        (folder / "vocabulary").write_text("\n".join(PIECES[len(SPECIAL_PIECES) :]))
        text = {"level": "word", "voc_file": "vocabulary", "lowercase": False}
        data = {"dataset_type": "plain", "train": "train", "dev": "dev"}
        data |= {"src": text | {"lang": "xa"}, "trg": text | {"lang": "xb"}}
        training = {"optimizer": "adam", "label_smoothing": 0.1, "clip_grad_norm": 1.0, "normalization": "tokens"}
        training |= {"batch_type": "sentence", "batch_size": sentences, "updates": STEPS, "logging_freq": 20}
        training |= {"scheduling": "warmupinversesquareroot", "learning_rate_warmup": 200}
        testing = {"eval_metrics": ["bleu"], "max_output_length": 5}
        config = {"name": "bench", "model_dir": "model", "use_cuda": False, "joeynmt_version": "2.3.0"}
        config |= {"data": data, "model": model, "training": training | {"validation_freq": 10**6}, "testing": testing}
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        command = [peers.python(), "-m", "joeynmt", "train", "config.yaml", "--skip-test"]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if not (rates := re.findall(r"Tokens per Sec:\s*(\d+)", process.stderr + process.stdout)):
        raise RuntimeError(f"JoeyNMT logged no rate:\n{process.stderr[-2000:]}")
    return statistics.median(map(float, rates))
