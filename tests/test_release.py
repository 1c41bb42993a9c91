"""What release 0.1.0 computed and stored. The fixtures were made by that release, and are never remade."""

import json
import shutil

import pytest
import yaml

import oodnas
from oodnas.config import presets
from oodnas.config.request import compose_settings
from oodnas.config.settings import Settings
from oodnas.config.settings.keys import LOCATION_KEYS, flatten, is_under
from oodnas.errors import OtherRunError
from oodnas.storage.migrations import upgrade_config
from oodnas.storage.run_folder import RunFolder
from tests.dice_lexicon import invent_words_as_released
from tests.support import DEFAULT, ROOT, cli, small, space_of

FIXTURES = ROOT / "tests/fixtures/release"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def released_word_links(monkeypatch):
    invent_words_as_released(monkeypatch)


@pytest.mark.parametrize("name", EXPECTED["curves"])
def test_loss_curves_are_the_releases(tmp_path, name):
    curve = EXPECTED["curves"][name]
    assert cli("run", *curve["command"].split(), "experiment=paper", "out=run") == 0
    records = [record for record in RunFolder(tmp_path / "run").metrics.read() if record["phase"] == curve["phase"]]
    for key, values in curve["metrics"].items():
        assert [record[key] for record in records] == pytest.approx(values, rel=1e-3 if "gradient" in key else 1e-4)


def test_random_draws_what_it_drew():
    drawn = (next(space_of().draws(seed)) for seed in range(8))
    assert [" ".join(one.encoder + one.decoder) for one in drawn] == EXPECTED["draws"]


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_stored_run_resumes_with_the_command_that_made_it(tmp_path, name):
    expected = EXPECTED["runs"][name]
    folder = RunFolder(shutil.copytree(FIXTURES / name, tmp_path / expected["folder"]))
    assert cli("run", *expected["command"].split()) == 0
    assert_ended_as_expected(folder, expected)


def assert_ended_as_expected(folder, expected):
    results = folder.read_results()
    assert list(folder.path.parents[1].glob("*/*")) == [folder.path]
    assert results["architecture"] == expected["architecture"]
    losses = [record["weights/loss"] for record in folder.metrics.read()]
    assert losses[-4:] == pytest.approx(expected["last_losses"], rel=1e-4)
    trials = results["halving"]["rounds"][0] if "halving" in results else []
    assert [trial["nll"] for trial in trials] == pytest.approx(expected.get("trial_nll", []), rel=1e-4)


@pytest.fixture
def change_defaults(tmp_path, monkeypatch):
    """Gives a function that makes the shipped presets those of some later release."""

    def change():
        package = f"later_conf_{tmp_path.name}"
        conf = shutil.copytree(ROOT / "conf", tmp_path / "later" / package)
        for name, edits in {
            "config.yaml": {"lambda_mmd: 1.5": "lambda_mmd: 0.5", "beam: 4": "beam: 2", "dropout: 0.1": "dropout: 0.3"},
            "scale/quick.yaml": {"steps: 1200": "steps: 1500", "lr: 3.0e-3": "lr: 0.1", "lr: 4.0e-3": "lr: 0.1"},
            "recipe/robust.yaml": {"invented_words: 0.3": "invented_words: 0.6", "beam: 2": "beam: 3"},
            "program/ours.yaml": {"paths: 2": "paths: 3", "distance: centred_mmd": "distance: mmd"},
        }.items():
            text = (conf / name).read_text()
            for old, new in edits.items():
                assert old in text
                text = text.replace(old, new)
            (conf / name).write_text(text)
        monkeypatch.syspath_prepend(conf.parent)
        monkeypatch.setattr(presets, "PACKAGE", package)
        presets._compose_once.cache_clear()

    yield change
    presets._compose_once.cache_clear()


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_it_does_so_after_the_defaults_have_changed(tmp_path, change_defaults, name):
    change_defaults()
    assert compose_settings([*EXPECTED["runs"][name]["command"].split(), "train.lr=auto", "out=new"]).train.lr == 0.1
    expected = EXPECTED["runs"][name]
    folder = RunFolder(shutil.copytree(FIXTURES / name, tmp_path / expected["folder"]))
    for _ in range(2):  # the first time may rewrite its config in today's format
        assert oodnas.run(*expected["command"].split()).folder == folder.path
    assert_ended_as_expected(folder, expected)
    if name == "best":
        training = {"still_improving": None} | folder.read_results()["training"]
        rescored = oodnas.run(f"out='{folder.path}'", "decode.beam=1").results
        assert (rescored["decode"]["beam"], rescored["training"]) == (1, training)


def test_so_does_a_run_of_today_and_other_commands_are_still_refused(tmp_path, change_defaults):
    line = small(DEFAULT, "select=top", "imitation.unknown_words=0", "seed=3")
    first = oodnas.run(*line, "until=search")
    change_defaults()
    assert oodnas.run(*line).folder == first.folder
    config = RunFolder(first.folder).read_config()
    assert (config["search"]["paths"], config["search"]["lr"], config["decode"]["beam"]) == (2, 0.017, 2)
    for other, key in (([*line, "train.lr=0.1"], "train.lr"), (line[:-1], "seed"), ([*line, "recipe=plain"], "recipe")):
        with pytest.raises(OtherRunError, match=key):
            oodnas.run(*other, f"out='{first.folder}'")


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("experiment=best", "", "method.name"),
        ("model.heads=2", "model.heads=4", "model.heads"),
        ("experiment=best", "experiment=baseline", "method.name"),
        ("", "space.exclude=[glu] ", "space"),
    ],
)
def test_a_released_run_is_refused_to_another_command(tmp_path, old, new, key):
    shutil.copytree(FIXTURES / "best", tmp_path / "run")
    with pytest.raises(OtherRunError, match=key):
        oodnas.run(*EXPECTED["runs"]["best"]["command"].replace(old, new, 1).split(), "out=run")


def test_every_setting_has_a_value_in_a_released_run():
    """A new setting needs an entry in storage/migrations.py, or it would escape the check on resuming."""
    keys = flatten(compose_settings(["data=toy", "out=unused"]).model_dump(mode="json"))
    missing = keys.keys() - flatten(RunFolder(FIXTURES / "best").read_config()).keys()
    assert {key for key in missing if not is_under(key, ("command", "own_presets", "plugins", *LOCATION_KEYS))} == set()


@pytest.mark.parametrize("name", ["pdarts", "best"])
def test_a_stored_run_resumes_from_its_folder_alone(tmp_path, name):
    folder = RunFolder(shutil.copytree(FIXTURES / name, tmp_path / "runs/any/name"))
    assert cli("run", "out=runs/any/name") == 0
    assert_ended_as_expected(folder, EXPECTED["runs"][name])


def test_stored_keys_and_commands_get_todays_names():
    stored = yaml.safe_load((ROOT / "tests/fixtures/format2/default/config.yaml").read_text())
    stored["data"]["stand_in"], stored["method"]["judge_on"], stored["compute"]["compile"] = True, "stand_in", True
    stored["method"]["shift"] = "none"
    stored["command"] = ["data.stand_in=true", "method.architecture=search", "compute.compile=true", "~data.tests.a"]
    config = upgrade_config(stored)
    assert (config["data"]["pseudo_ood"], config["method"]["judge_on"]) == (True, "pseudo_ood")
    assert config["command"] == ["data.pseudo_ood=true", "method.strategy=differentiable", "~data.tests.a"]
    assert Settings.parse({key: config[key] for key in config.keys() & Settings.model_fields.keys()}).searches
