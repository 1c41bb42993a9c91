"""What formats 1 and 2 stored must open in every later release. Never remake these fixtures: add a folder."""

import json
import shutil

import pytest

import oodnas
from oodnas.config.request import compose_settings
from oodnas.errors import OtherRunError
from oodnas.pipeline.run import run
from oodnas.storage.run_folder import RunFolder
from tests.support import ROOT, cli

FIXTURES = ROOT / "tests/fixtures/format1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
FORMAT_2 = ROOT / "tests/fixtures/format2"
HALF_DONE = json.loads((FORMAT_2 / "expected.json").read_text())


def test_a_model_translates_as_it_did():
    translations = EXPECTED["translations"]
    assert oodnas.load(FIXTURES / "finished/model", "cpu").translate(translations) == list(translations.values())


def test_results_are_still_reported(tmp_path, capsys):
    assert cli("report", shutil.copytree(FIXTURES / "finished", tmp_path / "run")) == 0
    assert f"{EXPECTED['chrf']:.1f}" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "phase"), [("searching", "search"), ("finished", "train")])
def test_a_run_state_goes_on_as_it_would_have(tmp_path, name, phase):
    shutil.copytree(FIXTURES / name, tmp_path / name)
    expected = EXPECTED[name]
    folder = run(compose_settings([*expected["overrides"], f"out={tmp_path / name}"]))
    losses = [record["weights/nll"] for record in folder.metrics.read() if record["phase"] == phase]
    assert losses[-len(expected["losses"]) :] == pytest.approx(expected["losses"], rel=1e-3)


def test_a_run_stored_without_a_recipe_is_a_plain_one(tmp_path):
    folder = shutil.copytree(FIXTURES / "finished", tmp_path / "run")
    with pytest.raises(OtherRunError, match=r"recipe\.copying_start"):
        run(compose_settings([*EXPECTED["finished"]["overrides"], "recipe.copying_start=true", f"out={folder}"]))


def resumed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = HALF_DONE[name]
    folder = RunFolder(shutil.copytree(FORMAT_2 / name, tmp_path / expected["folder"]))
    assert cli("run", *expected["command"].split()) == 0
    assert list(tmp_path.glob("runs/*/*")) == [folder.path]
    return folder, expected


@pytest.mark.parametrize("name", ["default", "needless", "best_halving"])
def test_a_run_of_format_2_ends_as_it_would_have(tmp_path, monkeypatch, name):
    folder, expected = resumed(name, tmp_path, monkeypatch)
    assert folder.read_results()["architecture"] == expected["architecture"]
    losses = [record["weights/loss"] for record in folder.metrics.read()]
    assert losses[-4:] == pytest.approx(expected["last_losses"], rel=1e-4)


def test_its_search_by_drawn_paths_goes_on_from_its_checkpoint_under_its_values(tmp_path, monkeypatch):
    before = RunFolder(FORMAT_2 / "best_searching").metrics.read()
    folder, _ = resumed("best_searching", tmp_path, monkeypatch)
    records, config, results = folder.metrics.read(), folder.read_config(), folder.read_results()
    assert records[: len(before)] == before
    assert [record["step"] for record in records if record["phase"] == "search"] == [1, 2, 3, 4, 5, 6]
    assert (config["method"]["raises_loss"], config["perturbation"]["max_size"]) == (True, 0.2)
    assert (results["search"]["indirect_share"], len(results["search"]["stages"])) == (0, 1)


@pytest.mark.parametrize("more", ["experiment=paper", "search=darts select=top"])
def test_the_old_command_with_what_it_implied_is_the_same_run(tmp_path, monkeypatch, more):
    monkeypatch.chdir(tmp_path)
    expected = HALF_DONE["default"]
    shutil.copytree(FORMAT_2 / "default", expected["folder"])
    for _ in range(2):
        run = oodnas.run(*expected["command"].split(), *more.split())
    assert (run.folder, run.results["architecture"]) == (tmp_path / expected["folder"], expected["architecture"])
