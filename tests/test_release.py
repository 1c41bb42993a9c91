"""What release 0.1.0 computed and stored. The fixtures were made by that release, and are never remade."""

import json
import shutil

import pytest

from oodnas.model.architecture import random_architecture
from oodnas.runs.folder import RunFolder
from tests.support import ROOT, cli

FIXTURES = ROOT / "tests/fixtures/release"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", EXPECTED["curves"])
def test_loss_curves_are_the_releases(tmp_path, name):
    curve = EXPECTED["curves"][name]
    assert cli("run", *curve["command"].split(), "out=run") == 0
    records = [record for record in RunFolder(tmp_path / "run").metrics.read() if record["phase"] == curve["phase"]]
    for key, values in curve["metrics"].items():
        assert [record[key] for record in records] == pytest.approx(values, rel=1e-3 if "gradient" in key else 1e-4)


def test_random_draws_what_it_drew():
    drawn = map(random_architecture, range(8))
    assert [" ".join(one.encoder + one.decoder) for one in drawn] == EXPECTED["draws"]


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_stored_run_resumes_with_the_command_that_made_it(tmp_path, name):
    expected = EXPECTED["runs"][name]
    folder = RunFolder(shutil.copytree(FIXTURES / name, tmp_path / expected["folder"]))
    assert cli("run", *expected["command"].split()) == 0
    results = folder.read_results()
    assert list(tmp_path.glob("runs/*/*")) == [folder.path]
    assert results["architecture"] == expected["architecture"]
    losses = [record["weights/loss"] for record in folder.metrics.read()]
    assert losses[-4:] == pytest.approx(expected["last_losses"], rel=1e-4)
    trials = results["shortlist"]["trials"] if results["shortlist"] else []
    assert [trial["training"]["valid_nll"] for trial in trials] == pytest.approx(
        expected.get("trial_nll", []), rel=1e-4
    )
