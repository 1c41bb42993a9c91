"""Several processes: torchrun, and Hydra's parallel launchers."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from textwrap import dedent

import psutil
import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from oodnas.errors import Stopped
from oodnas.model.architecture import SHIPPED
from oodnas.problems.program import Program
from oodnas.storage.files import write_json
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import read_jobs
from tests.support import command, run_toy, small

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
TORCHRUN += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "oodnas", "run"]


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


def test_two_processes_take_over_from_one_and_equal_it(tmp_path, monkeypatch):
    line = ("model.dropout=0", "train.lr=1e-3", "train.lr_decay=none", "train.lr_warmup=0")
    alone = run_toy(tmp_path / "alone", *line)
    shared = RunFolder(tmp_path / "shared")
    with monkeypatch.context() as patch, pytest.raises(Stopped):  # noqa: PT012
        patch.setattr(Program, "step", lambda program: (program.engine.advance(), signal.raise_signal(signal.SIGINT)))
        run_toy(shared.path, *line)
    arguments = small(*line, f"out={shared.path}")
    process = subprocess.run([*TORCHRUN, *arguments], capture_output=True, text=True, timeout=200)
    assert process.returncode == 0, process.stderr
    assert "Resuming the search phase after step 1" in process.stderr
    assert process.stdout.count("The model (") == 1
    assert shared.read_results()["training"]["device"].startswith("2 x CPU")
    for ours, theirs in zip(shared.metrics.read(), alone.metrics.read(), strict=True):
        for key in theirs.keys() - {"operations", "phase"}:
            rounding = 0.05 if "indirect" in key else 1e-3  # a finite difference magnifies it
            assert ours[key] == pytest.approx(theirs[key], rel=rounding, abs=1e-6), key
    assert shared.architecture.read_text() == alone.architecture.read_text()
    # A key's bias has no gradient but rounding error, which Adam scales up to whole steps.
    weights = (load_file(folder.model / "model.safetensors") for folder in (shared, alone))
    assert_close(*({k: v for k, v in each.items() if "bias" not in k} for each in weights), rtol=0, atol=1e-4)


def test_two_processes_train_with_a_lexicon_and_a_word_list_as_one_does(tmp_path):
    (words := tmp_path / "words.tsv").write_text("xa\txb\nzzyzx\tquux\n")
    architecture = replace(SHIPPED["transformer"], offers="into_both")  # the following head always has dropout
    write_json(path := tmp_path / "architecture.json", architecture.to_json())
    line = (f"architecture={path}", f"data.dictionary={words}", "data.max_pairs=300", "model.dropout=0", "until=train")
    alone, shared = run_toy(tmp_path / "alone", *line), RunFolder(tmp_path / "shared")
    arguments = small(*line, f"out={shared.path}")
    process = subprocess.run([*TORCHRUN, *arguments], capture_output=True, text=True, timeout=200)
    assert process.returncode == 0, process.stderr
    ours, theirs = ([record["weights/loss"] for record in folder.metrics.read()] for folder in (shared, alone))
    assert ours == pytest.approx(theirs, rel=1e-3)
    assert (shared.model / "lexicon.tsv").read_text() == (alone.model / "lexicon.tsv").read_text()


def test_when_a_worker_dies_all_exit_and_say_so(tmp_path):
    arguments = small("method=transformer", "train.steps=1000000", "train.patience=null", f"out={tmp_path}")
    with psutil.Popen([*TORCHRUN, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not RunFolder(tmp_path).metrics.read():
            time.sleep(0.1)
        workers = {worker.environ().get("RANK"): worker for worker in process.children()}
        workers["1"].kill()
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "Error in worker 0: another worker has gone" in errors
    assert "SIGKILL" in errors
    assert not workers["0"].is_running()


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_a_sweep_runs_in_parallel_and_lists_its_failures(tmp_path, launcher):
    line = small("architecture=transformer,absent.json", "out=study", *f"hydra/launcher={launcher}".split())
    process = command("run", "-m", *line, cwd=tmp_path, text=True)
    assert (process.returncode, "1 of 2 jobs failed" in process.stdout) == (1, True), process.stderr
    done, failed = read_jobs(tmp_path / "study/sweep.json")
    assert RunFolder(done.folder).read_results()["training"]["steps"] == 4
    assert "absent.json" in failed.error


def test_leaving_frees_the_group_that_carried_messages_although_betty_was_imported_after_joining():
    program = """
        import weakref, torch
        from oodnas.model import distributed
        distributed.join()
        import betty.problems
        used = []
        torch.distributed.barrier = lambda group=None: used.append(weakref.ref(group or torch.distributed.group.WORLD))
        distributed.barrier()
        distributed.leave()
        assert used[0]() is None, "its threads can abort the process as Python exits"
    """
    alone = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    process = subprocess.run([sys.executable, "-c", dedent(program)], env=os.environ | alone, capture_output=True)
    assert process.returncode == 0, process.stderr.decode()
