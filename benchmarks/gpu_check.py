"""`make gpu-check`: the device against the CPU, the cost of its steps, and the main command on real text."""

import argparse
import gc
import shutil
import subprocess
import sys
from pathlib import Path

import torch
from torch.profiler import profile

from benchmarks.gpu import hypergradient_precision
from benchmarks.measure import seconds_of
from benchmarks.stepper import build
from oodnas.model.devices import choose_device, describe_device, running_on
from oodnas.report.tables import text_table

_SEARCHING = ("search.warmup_steps=0", "search.steps=300")
KINDS = {
    "Default, training": ("architecture=recommended",),
    "Default, search": ("search=pdarts", *_SEARCHING),
    "The paper's, training": ("scale=paper", "method=transformer"),
    "The paper's, search": ("scale=paper", *_SEARCHING),
}
_LEAST_COSINE, _MOST_LOSS_ERROR = 0.999, 1e-3


def agreement(line: list[str], device: torch.device) -> tuple[float, float]:
    """Return the relative error of level I's loss, and the cosine of its gradient, against the CPU's on one batch."""
    line, found = [*line, "compute.precision=fp32", "model.dropout=0.0", "batching=ragged"], []
    learners = [build(line, None, str(place))[1] for place in ("cpu", device)]
    learners[1].model.load_state_dict(learners[0].model.state_dict())
    for learner in learners:
        with running_on(learner.model.device):
            trainer = learner.weights.trainer if hasattr(learner, "weights") else learner
            mixture = learner.architecture.mixture() if hasattr(learner, "weights") else None
            loss = trainer.loss(next(trainer.batches), mixture).smoothed
            gradient = torch.autograd.grad(loss, trainer.parameters, materialize_grads=True)
        found.append((loss.item(), torch.cat([part.flatten() for part in gradient]).cpu().double()))
    (exact, ours), (loss, theirs) = found
    return abs(loss / exact - 1), torch.cosine_similarity(ours, theirs, 0).item()


def step_costs(line: list[str], device: torch.device, steps: int) -> list[str]:
    """Return a step's mean time and kernel launches, and the peak memory. The last two are known only on a GPU."""
    gc.collect()
    if on_gpu := device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    learner = build(line, None, str(device))[1]

    def take_steps() -> None:
        for _ in range(steps):
            learner.step()

    with running_on(device):
        take_steps()
        seconds = seconds_of(take_steps) / steps
        with profile() as profiled:
            learner.step()
    launches = sum(event.count for event in profiled.key_averages() if "LaunchKernel" in event.key)
    others = [f"{launches:,}", f"{torch.cuda.max_memory_allocated() / 1e9:.2f}"] if on_gpu else ["-", "-"]
    return [f"{learner.model.count_parameters():,}", f"{1000 * seconds:.0f}", *others]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a few thousand pairs or more, from English")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--device", default="cuda", help="cpu rehearses the check")
    parser.add_argument("--steps", type=int, default=900, help="of the main command's training")
    parser.add_argument("--timed-steps", type=int, default=14)
    parser.add_argument("--out", type=Path, default=Path("build/gpu-check"), help="it is replaced")
    parser.add_argument("more", nargs="*", help="overrides for every part")
    options = parser.parse_intermixed_args()
    device = choose_device(options.device)
    data = ["data=files", "data.src=en", f"data.tgt={options.tgt}", f"data.train='{options.corpus}'", *options.more]
    lines = {name: [*data, f"device={device}", "out=unused", *own] for name, own in KINDS.items()}
    print(describe_device(device), f"with torch {torch.__version__}")

    errors = {name: agreement(lines[name], device) for name in list(KINDS)[:2]}
    rows = [[name, f"{error:.1e}", f"{cosine:.5f}"] for name, (error, cosine) in errors.items()]
    print(text_table(rows, ["Against the CPU", "Error of the loss", "Cosine of the gradient"]), flush=True)
    for figure in hypergradient_precision(*data, f"device={device}", "scale=quick"):
        print(f"{figure.name}: {figure.value:.3f}", flush=True)

    rows = [[name, *step_costs(line, device, options.timed_steps)] for name, line in lines.items()]
    print(text_table(rows, ["One step", "Parameters", "Milliseconds", "Launches", "Peak GB"]), flush=True)

    shutil.rmtree(options.out, ignore_errors=True)
    oodnas, place = [sys.executable, "-m", "oodnas"], f"device={device}"
    search = ["search=pdarts", "lambda_mmd=1.5", f"train.steps={options.steps}", f"out='{options.out}'"]
    subprocess.run([*oodnas, "run", *data, place, *search], check=True)
    subprocess.run([*oodnas, "translate", options.out, f"--{place}"], input=b"Save the file.\n", check=True)
    if not all(error < _MOST_LOSS_ERROR and cosine > _LEAST_COSINE for error, cosine in errors.values()):
        sys.exit("The device disagrees with the CPU. See the first table.")


if __name__ == "__main__":
    main()
