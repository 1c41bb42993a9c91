"""`oodnas.run`, `oodnas.evaluate` and `oodnas.load`, as guests in someone else's program."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import oodnas
from tests.support import small, write_corpus

HOST = """
import logging, os, random, signal, sys, warnings
import hydra, numpy, torch
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf
import oodnas

OVERRIDES = sys.argv[1:]
sys.argv[1:] = ["hydra.run.dir=.", "hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"]
OmegaConf.register_new_resolver("mine", lambda: 7)

def state():
    handlers = {name: list(logging.getLogger(name).handlers) for name in ("", "oodnas", "betty")}
    return {
        "random": (torch.get_rng_state().tolist(), random.getstate(), repr(numpy.random.get_state())),
        "torch": (torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()),
        "backends": (torch.backends.cudnn.allow_tf32, torch.backends.cuda.cudnn_sdp_enabled()),
        "process": (os.getcwd(), list(sys.argv), list(sys.path), sys.stdout, sys.stderr, sys.excepthook),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": (handlers, logging.getLogger("oodnas").level, logging.getLogger().level),
        "warnings": list(warnings.filters),
        "hydra": (HydraConfig.get().job.name, hydra.compose("config").answer, str(hydra.version.getbase())),
    }

@hydra.main(version_base="1.2", config_path=".", config_name="config")
def main(config):
    torch.set_default_dtype(torch.float64)
    torch.set_grad_enabled(False)
    before = state()
    first, second = (oodnas.run(*OVERRIDES, f"out={name}") for name in ("first", "second"))
    scores = oodnas.evaluate(first.translator(), [("gili mike .", "voto ponu .")])
    after = state()
    assert first.results["tests"] == second.results["tests"]
    assert scores["pairs"] == 1
    for key in before:
        assert before[key] == after[key], key

main()
"""


def test_two_runs_inside_a_callers_own_hydra_leave_the_process_as_it_was(tmp_path):
    (tmp_path / "config.yaml").write_text("answer: ${mine:}")
    (tmp_path / "host.py").write_text(HOST)
    line = [sys.executable, "host.py", *small("recipe=robust", "space.operations=[ffn,glu]", "data.max_pairs=300")]
    process = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, ""), process.stderr[-3000:]


def test_a_run_gives_what_it_made_even_off_the_main_thread(tmp_path):
    line = small("method=random", f"out={tmp_path}")
    with ThreadPoolExecutor(1) as pool:
        early = pool.submit(oodnas.run, *line, "until=search").result()
    assert (early.folder, early.search, early.results) == (tmp_path, None, None)
    with pytest.raises(oodnas.OodnasError, match="no trained model"):
        early.translator()
    with torch.autocast("cpu", torch.bfloat16):
        run = oodnas.run(*line)
    assert run.results["tests"] == oodnas.run(*line[:-1], f"out={tmp_path / 'plain'}").results["tests"]
    assert run.architecture == early.architecture == oodnas.load(run).architecture
    assert run.results["architecture"] == run.architecture.to_json()


def test_evaluate_repeats_the_runs_own_scores_from_a_file_or_from_pairs(trained, tmp_path):
    pairs, expected = trained.read_test("abroad")[0], trained.read_results()["tests"]["abroad"]
    corpus, as_the_paper = write_corpus(tmp_path / "test", pairs, ("xa", "xb")), {"split": False, "protect": False}
    scores = oodnas.evaluate(oodnas.load(trained.model), corpus, **as_the_paper)
    assert {"bleu", "chrf", "chrf_signature"} <= scores.keys()
    assert scores.items() <= expected.items()
    with torch.inference_mode():
        assert oodnas.evaluate(trained.model, iter(pairs), **as_the_paper) == scores
    for corpus in (tmp_path / "absent", [], ["ab", "cd"]):
        with pytest.raises(oodnas.OodnasError):
            oodnas.evaluate(trained.model, corpus)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["lambda=1"], "lambda"),
        (["search=pdart"], "Did you mean 'pdarts'"),
        (["seed=0,1"], "needs -m"),
        (["data=toy seed=1"], "an argument of its own"),
        (["model.widht=1"], "Did you mean 'model.width'"),
        (["seed"], "seed"),
        (["seed=${nothing}"], "seed"),
        (["-m"], "takes no flags"),
        ([["seed=1"]], "a string of its own"),
        (["experiment=table1"], "is a sweep"),
        (["data=files", "data.src=en", "data.tgt=de", "data.train=absent"], "absent.en"),
        (["data=toy", "out=file/run"], "file"),
    ],
)
def test_every_mistake_is_an_oodnas_error(tmp_path, monkeypatch, overrides, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(oodnas.OodnasError, match=message):
        oodnas.run(*overrides)


def test_an_edited_preset_of_the_users_own_counts_as_asked_for(tmp_path):
    preset = tmp_path / "my presets/scale/mine.yaml"
    preset.parent.mkdir(parents=True)
    line = [
        text
        for text in small("method=transformer", f"out={tmp_path / 'run'}")
        if not text.startswith(("scale", "train.steps"))
    ]

    def run(train, defaults="[quick]"):
        preset.write_text(f"# @package _global_\ndefaults: {defaults}\nscale: mine\ntrain: {train}\n")
        return oodnas.run(*line, "scale=mine", config_dir=preset.parents[1])

    assert [run(f"{{steps: {steps}}}").results["training"]["steps"] for steps in (2, 3)] == [2, 3]
    with pytest.raises(oodnas.OodnasError, match=r"train\.lr"):
        run("{steps: 3, lr: 0.1}")
    with pytest.raises(oodnas.OodnasError, match=r"search\.lr"):
        run("{steps: 3}", "[small]")
