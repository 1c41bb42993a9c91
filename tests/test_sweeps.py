import json
import re
from pathlib import Path

import pytest
import yaml

from benchmarks.faults import outcome
from oodnas.model.architecture import SHIPPED
from oodnas.report.terminal import sweep_summary
from oodnas.search.selectors import Selection, Top
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import JobRecord, read_jobs
from oodnas.training.trainer import Trainer
from tests.support import NARROW, cli, numbered_pairs, small, write_corpus


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_lambda_sweep_is_tabulated_and_a_rerun_resumes_or_skips(capsys):
    assert cli("run", "-m", *small(NARROW, "lambda_mmd=0.5,2.0", "until=search")) == 0
    (sweep,) = Path("runs/sweeps").iterdir()
    first = RunFolder(sweep / "lambda_mmd-0.5")
    assert f"{first.read_search()['shift']['nll_gap']:+.3f}" in capsys.readouterr().out
    searched = first.search.stat().st_mtime_ns

    assert cli("run", "-m", *small(NARROW, "lambda_mmd=0.5,2.0")) == 0
    assert re.search("Best on validation data: lambda_mmd=|No lambda_mmd is best", capsys.readouterr().out)
    assert first.search.stat().st_mtime_ns == searched

    assert cli("run", "-m", *small(NARROW, "lambda_mmd=2.0,1.0")) == 0
    assert capsys.readouterr().err.count("already finished") == 1
    assert [job.varied["lambda_mmd"] for job in read_jobs(sweep / "sweep.json")] == ["0.5", "2.0", "1.0"]
    assert [path.name for path in Path().iterdir()] == ["runs"]


def test_optuna_is_told_each_jobs_validation_score(tmp_path):
    sweeper = ["hydra/sweeper=optuna", "hydra.sweeper.direction=maximize", "hydra.sweeper.n_trials=3"]
    sweeper.append("hydra.sweeper.sampler.seed=1")
    line = small("method=transformer", "train.lr=interval(0.001,0.1)", "train.lr_warmup=1", "out=study")
    assert cli("run", "-m", *sweeper, f"hydra.sweep.dir={tmp_path}/launch", *line) == 0
    jobs = read_jobs(Path("study/sweep.json"))
    scores = {float(job.varied["train.lr"]): RunFolder(job.folder).read_results()["validation"]["chrf"] for job in jobs}
    assert len(scores) == 3
    assert max(scores.values()) > min(scores.values())
    best = yaml.safe_load((tmp_path / "launch/optimization_results.yaml").read_text())
    assert best["best_value"] == scores[best["best_params"]["train.lr"]] == max(scores.values())


def test_failures_are_listed_and_stop_nothing_else(capsys):
    assert cli("run", "-m", *small("architecture=absent.json,paper_darts", "train.steps=2,3", "out=study")) == 1
    output = capsys.readouterr().out
    assert "2 of 4 jobs failed" in output
    assert "train.steps=3: architecture: 'absent.json' is neither" in output.replace("architecture=absent.json ", "")
    for steps in (2, 3):
        results = RunFolder(Path(f"study/architecture-paper_darts+train.steps-{steps}")).read_results()
        assert results["training"]["steps"] == steps


def test_lambda_is_chosen_on_validation_scores_averaged_over_seeds(tmp_path):
    jobs = []
    for trade_off, seed, valid, test in (("1", "0", 50, 99), ("1", "1", 10, 99), ("2", "0", 40, 1), ("2", "1", 40, 1)):
        folder = tmp_path / f"{trade_off}-{seed}"
        folder.mkdir()
        tests = {"chat": {"bleu": test, "chrf": test, "fingerprint": "same"}}
        results = {"format": 1, "parameters": 1, "validation": {"chrf": valid, "pairs": 100}, "tests": tests}
        (folder / "results.json").write_text(json.dumps(results))
        jobs.append(JobRecord(len(jobs), folder, {"lambda_mmd": trade_off, "seed": seed}, None))
    assert sweep_summary(jobs).endswith("Best on validation data: lambda_mmd=2 (chrF++ 40.0)")


def test_transfer_searches_on_one_pair_and_retrains_on_another():
    write_corpus("corpus", numbered_pairs(60))
    files = ["data=files", "data.src=en", "data.tgt=de", "data.train=corpus"]
    assert cli("run", *small(*files, NARROW, "search_data=toy", "out=moved")) == 0
    retrained, searched = RunFolder(Path("moved")), RunFolder(Path("moved/search"))
    assert (searched.read_config()["data"]["src"], retrained.read_config()["data"]["src"]) == ("xa", "en")
    assert retrained.architecture.read_text() == searched.architecture.read_text()
    assert retrained.read_results()["search"]["data"] == "toy"
    assert {record["phase"] for record in retrained.metrics.read()} == {"train"}


def test_jobs_share_a_search_elsewhere_and_it_has_no_halving():
    line = (
        "method=bilevel",
        "search_data=toy",
        "select=halving",
        "select.steps=1",
        "select.size=2",
        "data.max_pairs=300",
        "recipe=plain,robust",
        "until=search",
    )
    assert cli("run", "-m", *small(*line, NARROW, "out=shared")) == 0
    (search,) = Path("shared/searches").iterdir()
    assert RunFolder(search).read_search()
    assert RunFolder(search).read_halving() is None


def test_the_command_line_narrows_an_experiment():
    assert cli("run", *small("experiment=table1", "data=toy", "seed=0", "until=data", "out=table")) == 0
    configs = {path.parent.name: RunFolder(path.parent).read_config() for path in Path("table").glob("*/config.yaml")}
    assert {name: (config["method"]["name"], config["search"]["name"]) for name, config in configs.items()} == {
        "row-transformer": ("transformer", "darts"),
        "row-darts": ("bilevel", "darts"),
        "row-pdarts": ("bilevel", "pdarts"),
        "row-ours_darts": ("ood", "darts"),
        "row-ours_pdarts": ("ood", "pdarts"),
    }


def test_jobs_that_choose_the_same_architecture_train_it_once_and_end_as_they_would_alone(monkeypatch):
    step, steps = Trainer.step, []
    monkeypatch.setattr(Trainer, "step", lambda trainer: steps.append(1) or step(trainer))
    monkeypatch.setattr(Top, "select", lambda *_: Selection(SHIPPED["paper_darts"]))
    line = ("hypergradient=first_order", "space.operations=[ffn,glu]", "train.validate_every=1")
    assert cli("run", "-m", *small(*line, "lambda_mmd=0.5,2.0", "train.lr=0.01,0.02", "out=sweep")) == 0
    assert len(steps) == 2 * 4
    assert cli("run", *small(*line, "lambda_mmd=2.0", "train.lr=0.02", "out=alone")) == 0
    assert outcome(RunFolder(Path("sweep/lambda_mmd-2.0+train.lr-0.02"))) == outcome(RunFolder(Path("alone")))
