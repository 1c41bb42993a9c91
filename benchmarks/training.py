"""Training a `tiny` Transformer here and in JoeyNMT, each with its own batching, on the same token sequences."""

import re
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import yaml

from benchmarks import peers
from benchmarks.decoding import PIECES, random_model
from benchmarks.measure import Figure, seconds_of
from oodnas.composition import compose_settings
from oodnas.data.batching import BatchStream, single_pass
from oodnas.data.token_store import Sentences, TokenPairs
from oodnas.model.architecture import SHIPPED
from oodnas.tokens import EOS
from oodnas.training.trainer import Trainer

PAIRS, STEPS, CPU = 10_000, 100, torch.device("cpu")


def captions() -> list[list[list[int]]]:
    """Both sides of a corpus with about the lengths of Multi30k: 15 pieces, give or take 5."""
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(2.65, 0.33, PAIRS)
    return [
        [rng.integers(4, len(PIECES), max(1, round(n))).tolist() for n in lengths * rng.lognormal(0, 0.12, PAIRS)]
        for _ in "st"
    ]


def against_joeynmt() -> list[Figure]:
    sides, settings = captions(), compose_settings(["data=toy"])
    pairs = TokenPairs(*(Sentences.from_lists([[*sentence, EOS] for sentence in side]) for side in sides))
    batches = sum(1 for _ in single_pass(pairs, settings.train.batch_tokens, CPU))
    stream = BatchStream(pairs, settings.train.batch_tokens, (0,), CPU)
    learner = Trainer(random_model(SHIPPED["transformer"], "tiny").train(), stream, settings.train)

    def our_rate() -> float:
        """Over a whole pass, so that the tokens are counted exactly."""
        return len(pairs.target.tokens) / seconds_of(lambda: [learner.step() for _ in range(batches)])

    before, theirs = our_rate(), _joeynmt_rate(sides, round(PAIRS / batches), peers.joey_model(settings.model))
    ours = statistics.mean([before, our_rate()])
    detail = f"{ours:,.0f} and {theirs:,.0f} target tokens/s, {len(pairs.target.tokens) / batches:.0f} a batch"
    return [Figure("Training over JoeyNMT", ours / theirs, detail, at_least=5)]


def _joeynmt_rate(sides: list[list[list[int]]], sentences: int, model: dict[str, object]) -> float:
    """The median of the rates that its own training command logs."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        for language, side in zip(("xa", "xb"), sides, strict=True):
            lines = [" ".join(PIECES[token] for token in sentence) + "\n" for sentence in side]
            (folder / f"train.{language}").write_text("".join(lines))
            (folder / f"dev.{language}").write_text("".join(lines[:4]))
        (folder / "vocabulary").write_text("\n".join(PIECES[4:]))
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
