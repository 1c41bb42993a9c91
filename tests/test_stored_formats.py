"""What formats 1 to 3 stored must open in every later release. Never remake these fixtures: add a folder."""

import json
import shutil

import pytest

import oodnas
from oodnas.config.request import compose_settings
from oodnas.errors import OtherRunError
from oodnas.pipeline.run import run
from oodnas.storage.run_folder import RunFolder
from tests.dice_lexicon import invent_words_as_released
from tests.support import ROOT, cli, run_toy

FIXTURES = ROOT / "tests/fixtures/format1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
FORMAT_2 = ROOT / "tests/fixtures/format2"
HALF_DONE = json.loads((FORMAT_2 / "expected.json").read_text())
FORMAT_3 = ROOT / "tests/fixtures/format3"
WITH_A_DICTIONARY = json.loads((FORMAT_3 / "expected.json").read_text())["finished"]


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


def resumed(name, tmp_path, monkeypatch, fixtures=FORMAT_2):
    monkeypatch.chdir(tmp_path)
    expected = json.loads((fixtures / "expected.json").read_text())[name]
    folder = RunFolder(shutil.copytree(fixtures / name, tmp_path / expected["folder"]))
    assert cli("run", *expected["command"].split()) == 0
    assert list(tmp_path.glob("runs/*/*")) == [folder.path]
    return folder, expected


@pytest.mark.parametrize("path", ["format2/default", "format2/needless", "format2/best_halving", "format3/searching"])
def test_a_half_finished_run_ends_as_it_would_have(tmp_path, monkeypatch, path):
    invent_words_as_released(monkeypatch)
    stored = FIXTURES.parent / path
    folder, expected = resumed(stored.name, tmp_path, monkeypatch, stored.parent)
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


def test_a_default_search_of_format_3_goes_on_in_its_own_space(tmp_path, monkeypatch):
    before = RunFolder(FORMAT_3 / "searching").metrics.read()
    folder, _ = resumed("searching", tmp_path, monkeypatch, FORMAT_3)
    config = folder.read_config()
    assert folder.metrics.read()[: len(before)] == before
    assert (config["space"]["offers"], config["space"]["budget"], config["decode"]["beam"]) == (["nowhere"], 1.2, 4)
    assert not list(folder.model.glob("*.tsv"))


def test_a_model_with_a_dictionary_translates_as_it_did_and_is_reported(tmp_path, capsys):
    folder, translations = shutil.copytree(FORMAT_3 / "finished", tmp_path / "run"), WITH_A_DICTIONARY["translations"]
    assert oodnas.load(folder).translate(translations) == list(translations.values())
    assert cli("report", folder) == 0
    assert f"{WITH_A_DICTIONARY['chrf']:.1f}" in capsys.readouterr().out


def test_its_dictionary_outlasts_scoring_again_and_fine_tuning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_3 / "finished", "finished")
    (tmp_path / "words.tsv").write_text("xa\txb\nzzyzx\tquux\nsea urchin\tSeeigel\nSave\tspeichern\n")
    scored = oodnas.run(*WITH_A_DICTIONARY["command"].split(), "out=finished", "decode.beam=1")
    assert scored.results["decode"]["beam"] == 1
    tuned = run_toy(tmp_path / "tuned", "init_from=finished", "model.ffn=16", "data.max_pairs=300")
    assert [oodnas.load(folder).translate(["Zzyzx"]) for folder in ("finished", tuned.model)] == [["Quux"]] * 2
