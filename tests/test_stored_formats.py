"""What format 1 stored must open in every later release. Never remake these fixtures: add a folder for a new format."""

import json
import shutil

import pytest

import oodnas
from oodnas.composition import compose_settings
from oodnas.errors import OtherRunError
from oodnas.pipeline.run import run
from tests.support import ROOT, cli

FIXTURES = ROOT / "tests/fixtures/format1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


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
