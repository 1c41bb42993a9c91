"""A setting that would have no effect is refused, and a sweep runs such combinations once."""

import re
from pathlib import Path

import pytest

from oodnas.config.request import Request, compose_settings
from oodnas.errors import SettingsError
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import read_jobs
from tests.support import NARROW, cli, run_toy, small


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("method=bilevel lambda_mmd=7", "no level II"),
        ("method=gaussian kernel=imq", "no level II"),
        ("method.shift=none perturbation=example", "no level II"),
        ("method=no_mmd lambda_mmd=1.5", "no distance"),
        ("method=l2 kernel.median=false", "has no kernel"),
        ("lambda_mmd=0 kernel=imq", "no weight"),
        ("perturbation.noise_std=0.1", "only method=gaussian"),
        ("hypergradient.iterations=5", "belongs to neumann, cg, and this run's is darts"),
        ("hypergradient=first_order hypergradient.every=2", "this run's is first_order"),
        ("hypergradient=cg hypergradient.neumann_step=0.1", "belongs to neumann"),
        ("search.prune=2", "one stage"),
        ("experiment=baseline lambda_mmd=1.5", "method=transformer runs no search"),
        ("method=random search=pdarts", "method=random runs no search"),
        ("method=no_nas hypergradient=sama", "method=no_nas runs no search"),
        ("architecture=paper_darts unroll_steps=2", "architecture= runs no search"),
        ("method=convolutional space.exclude=[glu]", "no architecture from the space"),
        ("method=transformer select=halving", "no architectures to choose between"),
        ("experiment=paper select.also=[convolutional]", "select=top"),
        ("select=shortlist select.judge_on=valid", "pseudo out-of-domain"),
        ("search.steps=9 select.steps=9 effort=2", "this run has none"),
        ("method=random select=top method.draws=3", "select=top"),
        ("method.draws=4", "only method=random"),
        ("experiment=paper space.budget_on=decoding", "no space.budget"),
        ("train.keep_start=0.5", "no init_from"),
        ("back_translation.weight=2", "no back_translation.text"),
    ],
)
def test_a_setting_without_effect_is_refused_by_name_and_with_the_reason(line, reason):
    key = line.split()[-1].partition("=")[0]
    with pytest.raises(SettingsError, match=rf"^{re.escape(key)}: .*{reason}.* Leave out {re.escape(key)}="):
        compose_settings([*line.split(), "out=unused"])


@pytest.mark.parametrize(
    "line",
    [
        "search=pdarts lambda_mmd=1.5 kernel=imq perturbation=example hypergradient=sama hypergradient.radius=0.1",
        "method=l2 lambda_mmd=2",
        "method=no_nas lambda_mmd=2 kernel=imq",
        "hypergradient.perturbation=cg hypergradient.iterations=2 hypergradient.radius=0.1",
        "method=gaussian perturbation.noise_std=0.1",
        "method=random space.budget=1.1 select.size=2",
        "method=transformer select=top",
    ],
)
def test_a_setting_with_an_effect_passes_in_silence(line, caplog):
    assert compose_settings([*line.split(), "out=unused"]).command == (*line.split(), "out=unused")
    assert not caplog.records


def test_the_steps_of_a_search_that_is_not_run_are_only_pointed_out(caplog):
    compose_settings(["experiment=baseline", "search.steps=5", "out=unused"])
    assert caplog.messages == ["search.steps has no effect: method=transformer runs no search."]


def test_a_stored_run_goes_on_with_the_needless_setting_that_it_was_made_with():
    line = ("method=bilevel", "lambda_mmd=7", "hypergradient=first_order", NARROW)
    run_toy("run", *line, "until=search")
    assert cli("run", *small(*line, "out=run")) == 0
    assert cli("run", *small(*line, "kernel=rbf", "out=run")) == 1


def test_a_sweep_runs_them_once_and_names_no_best_lambda_for_a_method_that_has_none(capsys):
    line = small(
        "method=ood,bilevel,transformer", "lambda_mmd=0.5,2.0", "hypergradient=first_order", NARROW, "out=sweep"
    )
    assert cli("run", "-m", *line) == 0
    names = ["lambda_mmd-0.5+method-ood", "lambda_mmd-2.0+method-ood", "method-bilevel", "method-transformer"]
    assert sorted(path.parent.name for path in Path("sweep").glob("*/config.yaml")) == names
    assert len(read_jobs(Path("sweep/sweep.json"))) == 4
    output, messages = capsys.readouterr()
    assert re.findall(r"(?:Best on validation data|No lambda_mmd is best) for (\S+):", output) == ["method=ood"]
    assert "This job leaves out lambda_mmd=2.0: this run has no level II" in messages
    warnings = [line for line in messages.splitlines() if line.startswith("Warning")]
    assert len(warnings) == len(set(warnings)) > 0
    assert "lambda_mmd=0.5" not in RunFolder(Path("sweep/method-bilevel")).read_config()["command"]


def test_of_two_settings_that_each_make_the_other_needless_a_job_keeps_one():
    request, needless = Request.composed(["method.distance=none", "lambda_mmd=0"]).without_needless(Path("new"))
    assert (request.command.overrides, list(needless)) == (("method.distance=none",), ["lambda_mmd=0"])
