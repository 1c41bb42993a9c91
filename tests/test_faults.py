"""Kills, signals, damage and full disks lose nothing."""

import errno
import os
import pickle
import resource
import shutil
import signal

import pytest

import oodnas
from benchmarks.faults import SMALL_RUN, outcome, trials
from oodnas.errors import Stopped, StorageError
from oodnas.storage import checkpoints
from oodnas.storage.run_folder import RunFolder
from oodnas.training.phase import Phase
from oodnas.training.trainer import Trainer
from tests.support import cli, run_toy, small

LINE = ("method=transformer", "train.steps=6", "checkpoint_every=2")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("unbroken"), *LINE)


def test_killed_runs_end_as_an_unbroken_one(tmp_path, monkeypatch):
    less = "data.max_pairs=300 space.operations=[ffn,self_attention,identity,glu,conv_3,dyn_conv_3] search.prune=2"
    monkeypatch.setattr("benchmarks.faults.SMALL_RUN", f"{SMALL_RUN} {less}")
    assert [same for _, same in trials(2, tmp_path)] == [True] * 2


def test_the_seed_decides_the_run_and_zero_is_one(tmp_path, unbroken):
    again, other = (outcome(run_toy(tmp_path / f"{seed}", *LINE, f"seed={seed}")) for seed in (0, 1))
    assert again == outcome(unbroken)
    assert other["model.safetensors"] != again["model.safetensors"]


def stop_during(monkeypatch, step, number):
    take_step = Trainer.step

    def signalled(learner):
        if learner.count + 1 == step:
            os.kill(os.getpid(), number)
        take_step(learner)

    monkeypatch.setattr(Trainer, "step", signalled)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_step_saves_and_exits(tmp_path, monkeypatch, unbroken, capsys, number):
    stop_during(monkeypatch, 3, number)
    assert cli("run", *small(*LINE, f"out={tmp_path}")) == 128 + number
    assert "Saved after step 3" in capsys.readouterr().err
    assert outcome(run_toy(tmp_path, *LINE)) == outcome(unbroken)


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """A run with checkpoints after steps 2 and 4."""
    with monkeypatch.context() as patch:
        stop_during(patch, 4, signal.SIGINT)
        with pytest.raises(Stopped):
            run_toy(tmp_path, *LINE)
    return sorted(tmp_path.glob("checkpoints/train-*"))


DAMAGE = {
    "cut": lambda content: content[: len(content) // 2],
    "empty": lambda _: b"",
    "one bit": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, stopped, unbroken, caplog, damage):
    stopped[1].write_bytes(DAMAGE[damage](stopped[1].read_bytes()))
    assert outcome(run_toy(tmp_path, *LINE)) == outcome(unbroken)
    assert f"is damaged. Going back to {stopped[0].name}" in caplog.text
    assert len(list(tmp_path.glob("checkpoints/train-*.safetensors"))) == 2


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a stored file was unpickled",)


def test_a_pickle_is_never_loaded(tmp_path, stopped, unbroken):
    for path in stopped:
        path.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(StorageError, match="No train checkpoint"):
        run_toy(tmp_path, *LINE)
    shutil.copytree(unbroken.model, tmp_path / "copy")
    shutil.copy(stopped[0], tmp_path / "copy/model.safetensors")
    with pytest.raises(StorageError, match="damaged"):
        oodnas.load(tmp_path / "copy")


def test_a_checkpoint_from_a_later_release_is_refused_and_kept(tmp_path, stopped, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", 2)
        checkpoints.save_state(stopped[1], {})
    with pytest.raises(StorageError, match="Upgrade oodnas"):
        run_toy(tmp_path, *LINE)
    assert sorted(tmp_path.glob("checkpoints/train-*")) == stopped


def test_checkpoints_are_also_written_by_time(tmp_path, monkeypatch):
    saved = []
    monkeypatch.setattr(Phase, "save", lambda phase, _: saved.append(phase.step))
    run_toy(tmp_path, "method=transformer", "checkpoint_minutes=1e-9", "until=train")
    assert saved == [1, 2, 3, 4]


def test_a_write_that_runs_out_of_room_leaves_the_last_checkpoint_whole(tmp_path, stopped, unbroken, capsys):
    before, limits = {path: path.read_bytes() for path in stopped}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (stopped[0].stat().st_size // 2, limits[1]))
    try:
        status = cli("run", *small(*LINE, f"out={tmp_path}"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert "train-000000006.safetensors: File too large. Free some space" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.glob("checkpoints/*train-*")} == before
    assert outcome(run_toy(tmp_path, *LINE)) == outcome(unbroken)


def test_a_read_only_folder_is_explained_and_a_finished_run_needs_no_writing(tmp_path, unbroken, monkeypatch, capsys):
    def refuse(folder, *_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(folder.path))

    monkeypatch.setattr(RunFolder, "locked", refuse)  # permissions would not stop a test that runs as root
    assert cli("run", *small(*LINE, f"out={unbroken.path}")) == 0
    assert cli("run", *small(*LINE, f"out={tmp_path}")) == 1
    assert f"{tmp_path}: Read-only file system. Check its permissions" in capsys.readouterr().err


def test_two_processes_cannot_write_one_folder(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(StorageError, match="Another process is running"):
        run_toy(tmp_path, *LINE)


def test_saving_clears_its_own_drafts_and_nothing_else(tmp_path, stopped):
    theirs, draft = tmp_path / "checkpoints/.notes", tmp_path / "checkpoints/.train-5.safetensors.partial"
    theirs.mkdir(), draft.touch()
    run_toy(tmp_path, *LINE)
    assert (theirs.exists(), draft.exists()) == (True, False)
