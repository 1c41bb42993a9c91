"""A longer search, other decoding and more tests, on a run that has already finished."""

import shutil
from pathlib import Path

import pytest

import oodnas
from benchmarks.faults import outcome
from oodnas.errors import OtherRunError
from oodnas.model.architecture import SHIPPED
from oodnas.search.selectors import Selection, Top
from oodnas.storage.run_folder import RunFolder
from oodnas.training.phase import Phase
from tests.support import cli, run_toy, small, write_corpus

LINE = ("hypergradient=first_order", "space.operations=[ffn,glu,conv_3]")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("original"), *LINE)


@pytest.fixture
def steps_taken(monkeypatch):
    """The phase, first step and last step of every stretch that is run."""
    taken, run_steps = [], Phase.run_steps

    def recording(phase, blueprint, learner, last, *rest):
        taken.append((phase.name, phase.step + 1, last))
        run_steps(phase, blueprint, learner, last, *rest)

    monkeypatch.setattr(Phase, "run_steps", recording)
    return taken


def choose(monkeypatch, architecture):
    monkeypatch.setattr(Top, "select", lambda *_: Selection(architecture))


def test_a_search_that_goes_on_equals_one_that_was_longer_from_the_start(tmp_path, steps_taken):
    run_toy(tmp_path / "raised", LINE[1], "until=search")
    raised = run_toy(tmp_path / "raised", LINE[1], "search.steps=5")
    assert steps_taken == [("search", 1, 3), ("search", 4, 5), ("train", 1, 4)]
    assert outcome(raised) == outcome(run_toy(tmp_path / "unbroken", LINE[1], "search.steps=5"))
    assert raised.read_config()["search"]["steps"] == raised.read_results()["search"]["steps"] == 5


def test_the_model_stays_if_the_longer_search_chooses_as_before(finished, monkeypatch, steps_taken):
    choose(monkeypatch, oodnas.load(finished.model).architecture)
    before = finished.read_results()
    after = run_toy(finished.path, *LINE, "search.steps=5").read_results()
    assert steps_taken == [("search", 4, 5)]
    assert after["search"]["steps"] == 5
    assert after | {"search": None} == before | {"search": None}


def test_the_model_is_set_aside_whole_if_it_chooses_otherwise(original, finished, monkeypatch, steps_taken):
    choose(monkeypatch, SHIPPED["paper_darts"])
    run_toy(finished.path, *LINE, "search.steps=5")
    assert steps_taken == [("search", 4, 5), ("train", 1, 4)]
    assert oodnas.load(finished.model).architecture == SHIPPED["paper_darts"]
    assert [record["step"] for record in finished.metrics.read() if record["phase"] == "train"] == [1, 2, 3, 4]
    earlier = RunFolder(finished.superseded / "search.steps-3")
    assert outcome(earlier) | {"metrics.jsonl": None} == outcome(original) | {"metrics.jsonl": None}
    assert cli("report", earlier.path) == 0


def test_a_search_that_cannot_go_on_says_why_and_what_to_do(finished, tmp_path):
    with pytest.raises(OtherRunError, match=r"(?s)cannot go back to fewer.*out=FOLDER"):
        run_toy(finished.path, *LINE, "search.steps=2")
    shutil.rmtree(finished.checkpoints)
    with pytest.raises(OtherRunError, match=r"checkpoints have been deleted. Go back to search.steps=3"):
        run_toy(finished.path, *LINE, "search.steps=5")
    assert run_toy(finished.path, *LINE).read_results()["search"]["steps"] == 3

    staged = (*LINE, "search=pdarts", "search.prune=0", "until=search")
    assert "Start a new run with more search.steps" in run_toy(tmp_path / "p", *staged).read_search()["warnings"][0]
    with pytest.raises(OtherRunError, match=r"(?s)several stages cannot go on.*out=FOLDER"):
        run_toy(tmp_path / "p", *staged, "search.steps=6")


def test_other_decoding_rescores_as_a_new_run_would_and_needs_no_checkpoint(original, finished, tmp_path, steps_taken):
    shutil.rmtree(finished.checkpoints)
    decoding = ("decode.beam=1", "decode.repeat_penalty=5.0")
    run_toy(finished.path, *LINE, *decoding)
    assert steps_taken == []
    assert outcome(finished) == outcome(run_toy(tmp_path / "new", *LINE, *decoding)) != outcome(original)
    assert oodnas.load(finished.model).config.decode.beam == finished.read_config()["decode"]["beam"] == 1
    assert run_toy(finished.path, *LINE).read_results() == original.read_results()


def test_an_added_test_is_scored_with_its_overlap_and_stays(original, finished, tmp_path, steps_taken, capsys):
    seen = Path(run_toy(tmp_path / "split", "data.pseudo_ood=true", "method=random").pseudo_ood).read_text()
    pairs = [tuple(line.split("\t")) for line in seen.splitlines()[:2]] + original.read_test("abroad")[0][:3]
    line = small(*LINE, f"out={finished.path}")
    steps_taken.clear()
    assert cli("run", *line, f"+data.tests.later={write_corpus(tmp_path / 'later', pairs, ('xa', 'xb'))}") == 0
    assert "2 of the 5 pairs of later were trained on" in capsys.readouterr().out
    tests = finished.read_results()["tests"]
    assert tests == original.read_results()["tests"] | {"later": tests["later"]}
    assert tests["later"].items() >= oodnas.evaluate(finished.model, pairs, split=False, protect=False).items()
    assert "2 pairs of later were trained on" in finished.report.read_text()

    assert cli("run", *line) == 0
    assert "already finished" in capsys.readouterr().err
    again = run_toy(finished.path, *LINE, "decode.beam=1").read_results()["tests"]["later"]
    assert (
        again.items()
        >= {"overlap": 2, **oodnas.evaluate(finished.model, pairs, beam=1, split=False, protect=False)}.items()
    )
    assert steps_taken == []


def test_a_first_test_cannot_be_swapped_for_other_text(finished):
    with pytest.raises(OtherRunError, match=r"(?s)tests\.abroad.*under new names"):
        run_toy(finished.path, *LINE, "data=toy", "data.tests.abroad.pairs=12")


def test_without_out_a_revision_is_a_new_run_that_points_to_the_old_one(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "oodnas")
    first = oodnas.run(*small(*LINE, "until=data"))
    assert oodnas.run(*small(*LINE, "decode.beam=1", "until=data")).folder != first.folder
    assert f"keep its work, add out={first.folder.relative_to(tmp_path)}" in caplog.text


def test_the_folder_alone_says_which_run_is_revised(original, finished, steps_taken):
    assert oodnas.run(f"out={finished.path}").results == original.read_results()
    revised = oodnas.run(f"out={finished.path}", "decode.beam=1", "+data.tests.more={toy:nearby,pairs:5}")
    assert (list(revised.results["tests"]), revised.results["decode"]["beam"]) == (["in_domain", "abroad", "more"], 1)
    longer = oodnas.run(f"out={finished.path}", "train.steps=6")
    assert (list(longer.results["tests"]), longer.results["decode"]["beam"]) == (["in_domain", "abroad", "more"], 1)
    assert steps_taken == [("train", 5, 6)]


def test_a_folder_cannot_name_a_plugin(finished, tmp_path):
    (tmp_path / "theirs.py").write_text("raise SystemExit('a stored file caused an import')")
    plugins = [str(tmp_path / "theirs.py")]
    config = finished.read_config()
    finished.write_config(config | {"plugins": plugins, "command": [*config["command"], f"plugins={plugins}"]})
    assert oodnas.run(f"out={finished.path}", "train.steps=5").results["training"]["steps"] == 5


def test_an_added_test_outlasts_further_training(finished):
    run_toy(finished.path, *LINE, "+data.tests.more={toy:nearby,pairs:5}")
    assert run_toy(finished.path, *LINE, "train.steps=6").read_results()["tests"]["more"]["pairs"] == 5


def test_a_longer_search_that_is_stopped_leaves_the_run_as_it_was_described(original, finished, monkeypatch):
    monkeypatch.setattr(Top, "select", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_toy(finished.path, *LINE, "search.steps=5")
    assert run_toy(finished.path, *LINE).read_search() == original.read_search()


def test_a_shortlist_never_mixes_trials_of_different_decoding(tmp_path, monkeypatch):
    monkeypatch.setattr("oodnas.search.trials.validation_chrf", lambda translator, *_: translator.config.decode.beam)
    line = (*LINE, "select=shortlist", "select.steps=1", "select.size=1", "data.max_pairs=300", "until=search")
    run_toy(tmp_path, *line)
    trials = run_toy(tmp_path, *line, "decode.beam=1", "search.steps=4").read_halving()["rounds"][0]
    assert {trial["chrf"] for trial in trials} == {1}
