"""Whole runs on the toy language."""

import json
import shutil

import pytest
import sacrebleu

from benchmarks.faults import outcome
from oodnas.errors import SettingsError, StorageError, TrainingError
from oodnas.training.phase import Phase
from oodnas.training.retraining import Retraining
from tests.support import NARROW, numbered_pairs, run_toy, write_corpus


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.path.rglob("*") if path.is_file()}


def test_the_model_really_learns(trained):
    tests = trained.read_results()["tests"]
    assert tests["in_domain"]["bleu"] > 80
    assert tests["in_domain"]["chrf"] > tests["abroad"]["chrf"] > tests["abroad"]["copy_chrf"] + 30
    assert [test["in_domain"] for test in tests.values()] == [True, False]


def test_the_run_folder_holds_what_it_promises(trained):
    config, results = trained.read_config(), trained.read_results()
    assert (config["scale"], config["lambda_mmd"], config["versions"]["betty-ml"]) == ("quick", 1.5, "0.2.1")
    assert {"train", "valid", "tests.abroad"} <= set(config["fingerprints"])
    assert json.loads(trained.architecture.read_text())["format"] == results["format"] == 1
    steps = [(record["phase"], record["step"]) for record in trained.metrics.read()]
    assert steps == [("search", n) for n in (1, 2, 3)] + [("train", n) for n in range(1, 401)]


def test_scores_are_sacrebleus_on_the_stored_translations(trained):
    pairs, translations = trained.read_test("abroad")
    sources, references = zip(*pairs, strict=True)
    test = trained.read_results()["tests"]["abroad"]
    assert test["bleu"] == sacrebleu.corpus_bleu(translations, [references]).score
    assert test["chrf"] == sacrebleu.corpus_chrf(translations, [references], word_order=2).score
    assert test["copy_chrf"] == sacrebleu.corpus_chrf(sources, [references], word_order=2).score
    assert "nw:2" in test["chrf_signature"]


def test_pdarts_prunes_and_deepens(tmp_path):
    folder = run_toy(tmp_path, "search=pdarts", "search.layers=null", "model.layers=3", "until=search")
    stages = folder.read_search()["stages"]
    assert [stage["layers"] for stage in stages] == [1, 2, 3]
    assert [[len(node) for node in stage["operations"].values()] for stage in stages] == [
        [15, 15, 16, 16],
        [10, 10, 11, 11],
        [5, 5, 6, 6],
    ]


RESUMABLE = ("search=pdarts", "search.steps=6", "train.steps=6", "train.validate_every=2")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return outcome(run_toy(tmp_path_factory.mktemp("unbroken"), *RESUMABLE))


def test_a_run_interrupted_at_every_checkpoint_ends_as_an_unbroken_one(tmp_path, monkeypatch, unbroken):
    save, interruptions = Phase.save, []

    def save_and_die(phase, learner):
        save(phase, learner)
        phase.job.folder.metrics.write(phase.name, phase.step + 1, {"lost": True})
        interruptions.append((phase.name, phase.step))
        raise KeyboardInterrupt

    monkeypatch.setattr(Phase, "save", save_and_die)
    for _ in range(12):
        with pytest.raises(KeyboardInterrupt):
            run_toy(tmp_path, *RESUMABLE, "checkpoint_every=1")
    assert interruptions == [(phase, step) for phase in ("search", "train") for step in range(1, 7)]
    assert outcome(run_toy(tmp_path, *RESUMABLE)) == unbroken


def test_until_stops_after_each_phase_and_the_run_goes_on_from_there(tmp_path, unbroken):
    for until, made in (("data", 1), ("search", 2), ("train", 3), ("null", 4)):
        folder = run_toy(tmp_path, *RESUMABLE, f"until={until}")
        products = [folder.config, folder.architecture, folder.model, folder.results]
        assert [path.exists() for path in products] == [True] * made + [False] * (4 - made)
    assert outcome(folder) == unbroken


def test_a_given_architecture_is_retrained_as_the_searched_one_was(tmp_path, unbroken):
    (tmp_path / "found.json").write_bytes(unbroken["architecture.json"])
    folder = run_toy(tmp_path / "run", *RESUMABLE, f"architecture={tmp_path / 'found.json'}")
    assert folder.read_results()["search"] is None
    assert outcome(folder)["model.safetensors"] == unbroken["model.safetensors"]


def test_a_finished_run_is_left_alone_until_it_is_given_more_steps(tmp_path):
    folder = run_toy(tmp_path, "method=transformer")
    before = contents(folder)
    run_toy(tmp_path, "method=transformer")
    with pytest.raises(SettingsError, match="already trained for 4 steps"):
        run_toy(tmp_path, "method=transformer", "train.steps=2")
    with pytest.raises(StorageError, match="seed: 0 then, 1 now"):
        run_toy(tmp_path, "method=transformer", "seed=1")
    assert contents(folder) == before

    run_toy(tmp_path, "method=transformer", "train.steps=7")
    assert folder.read_results()["training"]["steps"] == folder.read_config()["train"]["steps"] == 7
    assert [record["step"] for record in folder.metrics.read()] == list(range(1, 8))


def test_a_model_is_not_replaced_by_starting_over(tmp_path):
    folder = run_toy(tmp_path, "method=transformer")
    shutil.rmtree(folder.checkpoints)
    before = contents(folder)
    with pytest.raises(StorageError, match="no checkpoint to go on from"):
        run_toy(tmp_path, "method=transformer", "train.steps=2")
    assert contents(folder) == before


def test_a_folder_of_the_users_own_is_not_overwritten(tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(StorageError, match="is not a run folder"):
        run_toy(tmp_path)


@pytest.mark.parametrize("rate", ["search.lr", "train.lr"])
def test_a_diverged_run_is_an_error(tmp_path, rate):
    with pytest.raises(TrainingError, match=r"diverged: by step \d+, the \w+ level"):
        run_toy(tmp_path, f"{rate}=1e30", "search.steps=5", "train.steps=30", NARROW)
    assert not (tmp_path / "model").exists()


def test_a_run_that_failed_at_once_can_be_tried_with_other_settings(tmp_path):
    with pytest.raises(TrainingError):
        run_toy(tmp_path, "search.lr=1e30", NARROW)
    assert run_toy(tmp_path, NARROW, "until=search").read_config()["search"]["lr"] == 0.003


def test_data_may_move_but_not_change(tmp_path):
    def run_on(prefix):
        return run_toy(
            tmp_path / "run", "data=files", "data.src=en", "data.tgt=de", f"data.train={prefix}", "until=data"
        )

    run_on(write_corpus(tmp_path / "here", numbered_pairs(50)))
    run_on(write_corpus(tmp_path / "there", numbered_pairs(50)))
    with pytest.raises(StorageError, match=r"(?s)other data.*train:"):
        run_on(write_corpus(tmp_path / "here", numbered_pairs(70)))


def test_training_stops_early_and_keeps_its_best_weights(tmp_path, monkeypatch):
    losses = iter([3.0, 2.0, 2.5, 2.6])
    monkeypatch.setattr(Retraining, "_validate", lambda _: next(losses, 9.0))
    folder = run_toy(tmp_path, "method=transformer", "train.steps=50", "train.validate_every=1", "train.patience=2")
    training = folder.read_results()["training"]
    assert (training["steps"], training["averaged_steps"], training["valid_nll"]) == (4, [2], 2.0)
