"""Fitting a run to its machine: precision, memory, unusable GPUs, shared cores, time limits and `oodnas plan`."""

import os
import re
import signal
import subprocess
import sys
import warnings
from itertools import count
from types import SimpleNamespace

import pytest
import torch

from benchmarks.faults import outcome
from oodnas.cli.sweep import jobs_at_once, own_share
from oodnas.config.auto import settle
from oodnas.data.prepare import prepare
from oodnas.errors import SettingsError
from oodnas.model import cpu
from oodnas.model.devices import choose_device
from oodnas.pipeline import estimate
from oodnas.pipeline.plan import make_plan
from oodnas.storage.run_folder import RunFolder
from oodnas.training.trainer import Trainer
from tests.support import DEFAULT, ROOT, cli, run_toy, small, small_settings
from tests.test_faults import stop_during

CPU = torch.device("cpu")


def test_auto_takes_bf16_where_the_cpu_has_it_but_a_stored_run_keeps_its_own(monkeypatch):
    def settled(*overrides, stored=None):
        settings = settle(small_settings(*overrides), CPU, stored)
        return settings.compute.precision, settings.batching

    monkeypatch.setattr(cpu, "has_bf16_instructions", lambda: True)
    released = RunFolder(ROOT / "tests/fixtures/release/best").read_config()
    assert settled("model.width=128") == ("bf16", "bucketed")
    assert settled("model.width=128", stored=released) == settled() == ("fp32", "ragged")
    assert settled("compute.precision=bf16", stored=released) == ("bf16", "ragged")
    monkeypatch.setattr(cpu, "has_bf16_instructions", lambda: False)
    assert settled("model.width=128") == ("fp32", "ragged")


def test_a_run_in_bf16_resumes_bit_for_bit(tmp_path, monkeypatch):
    line = ("method=convolutional", "data.max_pairs=100")
    unbroken = run_toy(tmp_path / "unbroken", *line, "compute.precision=bf16")
    with monkeypatch.context() as patch:
        stop_during(patch, 2, signal.SIGINT)
        assert cli("run", *small(*line, "compute.precision=bf16", f"out={tmp_path / 'run'}")) == 130
    assert outcome(run_toy(tmp_path / "run", *line)) == outcome(unbroken) != outcome(run_toy(tmp_path / "fp32", *line))


@pytest.mark.parametrize(("most", "status"), [(200, 0), (50, 1)])
@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("CUBLAS_STATUS_ALLOC_FAILED")]
)
def test_running_out_of_gpu_memory_halves_the_pass_and_goes_on(tmp_path, monkeypatch, capsys, most, status, error):
    loss = Trainer.loss

    def within_a_small_card(trainer, batch):
        if trainer.count > 1 and batch.micro_batch_rows(batch.source).numel() > most:
            raise error
        return loss(trainer, batch)

    monkeypatch.setattr(Trainer, "loss", within_a_small_card)
    line = small("method=transformer", "train.batch_tokens=640", "checkpoint_every=1", f"out={tmp_path}")
    assert cli("run", *line) == status
    errors = capsys.readouterr().err
    assert re.findall(r"Going on from the last checkpoint with compute.pass_tokens=(\d+)", errors) == ["320", "160"]
    assert [record["step"] for record in RunFolder(tmp_path).metrics.read()] == ([1] if status else [1, 2, 3, 4])


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_a_gpu_that_torch_cannot_use_is_explained(monkeypatch, name):
    def too_old():
        warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old. See more.", stacklevel=1)
        return False

    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nmore")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", too_old)
    with pytest.raises(SettingsError, match=r"too old\). Update the NVIDIA driver.*device=cpu"):
        choose_device(name)
    assert choose_device("cpu") == CPU
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(SettingsError, match=r"compute capability 7.0, and this build is for sm_75, sm_90"):
        choose_device(name)


def test_parallel_jobs_share_the_cores_and_take_the_gpu_that_is_free(tmp_path, monkeypatch):
    threads = []
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("loky.cpu_count", lambda **_: 8)
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    launchers = [("Joblib", 2), ("Joblib", -1), ("Local", None), ("Slurm", None), ("Basic", None)]
    counts = [jobs_at_once(SimpleNamespace(_target_=f"a.{kind}Launcher", n_jobs=n), 5) for kind, n in launchers]
    assert counts == [2, 5, 5, 1, 1]
    with own_share(small_settings(), 2, tmp_path) as first:
        for _ in range(2):
            with own_share(small_settings(), 2, tmp_path) as other:
                assert (first.device, other.device) == ("cuda:0", "cuda:1")
    assert threads == [4, 4, 4]


def test_at_the_time_limit_the_step_is_saved_before_the_launcher_requeues(tmp_path, monkeypatch):
    def requeue(*_):
        raise SystemExit([path.name for path in tmp_path.glob("checkpoints/train-*")])

    stop_during(monkeypatch, 3, signal.SIGUSR2)
    previous = signal.signal(signal.SIGUSR2, requeue)
    try:
        assert cli("run", *small("method=transformer", f"out={tmp_path}")) == ["train-000000003.safetensors"]
    finally:
        signal.signal(signal.SIGUSR2, previous)


def test_plan_names_each_phase_with_its_size_and_stores_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    clock = count(step=2.0)  # whatever is timed takes two seconds
    monkeypatch.setattr(estimate, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    monkeypatch.setattr(estimate, "_MOST_STEPS", 0)
    line = small(DEFAULT, "select.size=2", "select.steps=7", "data.max_pairs=300", "log_every=2")
    assert cli("plan", *line) == 0
    output = capsys.readouterr().out
    assert os.listdir() == []  # noqa: PTH208
    parameters = run_toy("run", "architecture=recommended", "data.max_pairs=300").read_results()["parameters"]
    for row in (
        r"search, warm-up +2 steps +[\d,]+ +8 seconds",  # 3 for each step with its logging, and 2 to start
        r"search +1 steps +[\d,]+ +5 seconds",
        r"halving +7 steps",  # the plain Transformer
        r"halving +2 x 7 steps",
        f"train +4 steps +{parameters:,} ",
        r"scoring +\d+ lines",
    ):
        assert re.search(row, output)
    units = {"seconds": 1, "minutes": 60}
    *parts, total = (float(number) * units[unit] for number, unit in re.findall(r"([\d.]+) (seconds|minutes)", output))
    assert output.splitlines()[-1].startswith("Total: ")
    assert total == pytest.approx(sum(parts), abs=9)


def test_plan_counts_the_disk_of_every_candidate(monkeypatch):
    monkeypatch.setattr(estimate, "_sample", lambda _, tokens, *__: estimate._Sample(tokens, 1.0, 0, 1, 10**6))
    settings = small_settings("experiment=best", "select.size=2", "data.max_pairs=100")
    *_, halving, training = estimate.estimate_steps(make_plan(settings).work(), prepare(settings.data), CPU)
    assert halving.amount.startswith("2 x ")
    assert halving.disk - 10**6 == 2 * (training.disk - 10**6)


def test_preparing_the_data_on_one_machine_leaves_the_precision_to_the_next(tmp_path, monkeypatch):
    line = ("method=transformer", "data.max_pairs=100")
    assert run_toy(tmp_path, *line, "until=data").read_config()["compute"]["precision"] == "fp32"
    monkeypatch.setattr("oodnas.model.precision.fastest_precision", lambda *_: "bf16")
    config = run_toy(tmp_path, *line, "until=train").read_config()
    assert (config["compute"]["precision"], config["batching"]) == ("bf16", "bucketed")


def test_a_pass_that_the_search_had_to_halve_stays_halved_in_training(tmp_path, monkeypatch, caplog):
    loss = Trainer.loss

    def within_a_small_card(trainer, batch, *rest):
        if not trainer.batches.pass_tokens:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return loss(trainer, batch, *rest)

    monkeypatch.setattr(Trainer, "loss", within_a_small_card)
    run_toy(
        tmp_path, "hypergradient=first_order", "space.operations=[ffn,glu]", "train.batch_tokens=640", "until=train"
    )
    assert caplog.text.count("The GPU is out of memory") == 1


def test_a_gpus_options_are_set_and_put_back_for_a_program_that_uses_torchs_newer_switch():
    program = """if True:
        import contextlib, torch
        from oodnas.model.devices import running_on
        torch.cuda.device = torch.random.fork_rng = lambda *_: contextlib.nullcontext()
        torch.backends.fp32_precision, matmul = "tf32", torch.backends.cuda.matmul
        with running_on(torch.device("cuda")):
            print(matmul.fp32_precision)
        print(matmul.fp32_precision)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["ieee", "tf32"]
