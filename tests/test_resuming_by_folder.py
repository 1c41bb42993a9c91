"""`oodnas run out=FOLDER`: the folder alone says which run goes on."""

import json
import shutil
from pathlib import Path

import pytest

import oodnas
from oodnas.config.recording import record_settings
from oodnas.config.request import Request, compose_settings
from oodnas.errors import SettingsError
from oodnas.storage.run_folder import RunFolder
from tests.support import ROOT

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*/config.yaml")), ids=lambda path: path.parent.name)
def test_every_stored_run_has_its_own_settings(path):
    settings, stored = compose_settings([f"out={path.parent}"]), RunFolder(path.parent).read_config()
    for section in ("model", "search", "train", "method", "data"):
        assert settings.model_dump(mode="json")[section].keys() <= stored[section].keys()
    assert (settings.model.width, settings.data.train[0].toy) == (stored["model"]["width"], "home")


def test_a_run_that_was_killed_before_its_first_checkpoint_is_not_replaced_by_the_demo(tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(FIXTURES / "format2/default/config.yaml", tmp_path / "run")
    assert compose_settings(["out=run"]).data.name == "toy"


@pytest.mark.parametrize("test", ["+data.tests.x=e.csv", "+data.tests.x.path=e.csv", "+data.tests={x:e.csv}"])
def test_a_test_is_added_however_it_is_typed(test):
    tests = compose_settings([f"out={FIXTURES / 'format2/default'}", test]).data.tests
    assert (list(tests), tests["x"].path) == (["abroad", "x"], "e.csv")


def test_a_mistyped_key_is_refused():
    with pytest.raises(SettingsError, match="Did you mean 'beam'"):
        compose_settings([f"out={FIXTURES / 'format2/default'}", "+decode.baem=3"])


def test_a_revised_run_of_format_1_is_still_found_by_its_command():
    expected = json.loads((FIXTURES / "release/expected.json").read_text())["runs"]["best"]
    folder = RunFolder(shutil.copytree(FIXTURES / "release/best", Path.cwd() / expected["folder"]))
    record_settings(folder, compose_settings([f"out='{folder.path}'", "train.steps=999"]), "train.steps")
    assert folder.read_config()["train"]["steps"] == 999
    assert compose_settings(expected["command"].split()).out == expected["folder"]


def test_a_search_on_other_data_is_looked_for_where_it_was():
    line = ["data=toy", "search_data=toy", "data.max_pairs=50", "data.held_out=4"]
    first, again = Request.composed(line), Request.composed([f"out={oodnas.run(*line, 'until=data').folder}"])
    places = [request.search_run(request.settings(request.folder())).out for request in (first, again)]
    assert places[0] == places[1]


def test_the_users_presets_need_not_be_given_again(tmp_path):
    folder = RunFolder(shutil.copytree(FIXTURES / "format3/searching", tmp_path / "run"))
    folder.write_config(folder.read_config() | {"scale": "overnight", "own_presets": "0" * 16})
    settings = compose_settings(["out=run", "train.steps=9"])
    assert (settings.scale, settings.model.width, settings.train.steps) == ("overnight", 4, 9)


@pytest.mark.parametrize(("preset", "budget"), [("search=darts", 1.2), ("space=wide", 1.2), ("search=pdarts", 1.5)])
def test_naming_a_preset_that_the_run_already_has_keeps_its_stored_values(tmp_path, preset, budget):
    stored = RunFolder(shutil.copytree(FIXTURES / "format3/searching", tmp_path / "run")).read_config()
    assert compose_settings([*stored["command"], preset, "out=run"]).space.budget == budget
