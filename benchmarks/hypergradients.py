"""Every hypergradient beside the exact one, on the real supernet, early and late in a search of the demo.

Each method starts from the same stored state in a process of its own, and takes the same steps on the same batches.
"""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.measure import in_new_process, machine
from benchmarks.stepper import peak_memory
from oodnas.config.request import compose_settings
from oodnas.data.prepare import prepare
from oodnas.model.space import SearchSpace
from oodnas.problems.program import Program
from oodnas.report.tables import text_table
from oodnas.search.supernet import SearchBlueprint, plan_stages
from oodnas.storage.checkpoints import load_state, save_state

METHODS = {
    **{name: f"hypergradient={name}" for name in ("unrolled", "first_order", "darts", "sama", "neumann", "cg")},
}
BATCHES = 3


def build(*overrides: str) -> Program:
    settings = compose_settings(["experiment=paper", *overrides])
    space = SearchSpace.from_settings(settings.space, settings.model.layers)
    (stage,) = plan_stages(settings.search, settings.model, space)
    return SearchBlueprint(settings, space.candidates, stage).build(prepare(settings.data), torch.device("cpu"))


def probe(overrides: list[str], states: list[Path]) -> dict[str, Any]:
    """One round from each state: its time, and the two parts of the architecture's gradient."""
    program, gradients, seconds = build(*overrides), [], []
    total_gradient = program.architecture.total_gradient

    def recording(*arguments: Any) -> Any:
        parts = total_gradient(*arguments)
        gradients.append([torch.cat(part) if part else torch.zeros(1) for part in parts])
        return parts

    program.architecture.total_gradient = recording
    for seed, path in enumerate(states):
        program.load_state_dict(load_state(path))
        torch.manual_seed(seed)
        started = time.perf_counter()
        program.step()
        seconds.append(time.perf_counter() - started)
    return {"gradients": gradients, "seconds": statistics.median(seconds), "memory": peak_memory()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at", type=int, nargs="+", default=[5, 100], help="steps of the search to measure after")
    parser.add_argument("--data", default="demo")
    options = parser.parse_args()
    common = [f"data={options.data}", "scale=quick"]
    with TemporaryDirectory() as folder:
        states = {step: Path(folder, str(step)) for first in options.at for step in range(first, first + BATCHES)}
        search = build(*common, "hypergradient=first_order")
        for step in range(1, max(states) + 1):
            search.step()
            if step in states:
                save_state(states[step], search.state_dict())
        found = {name: in_new_process(probe, [*common, line], [*states.values()]) for name, line in METHODS.items()}

    rows, plain = [], found["first_order"]
    for name, run in found.items():
        row = [name]
        for start in range(0, len(states), BATCHES):
            pairs = [*zip(run["gradients"], found["unrolled"]["gradients"], strict=True)][start : start + BATCHES]
            cosines = [torch.cosine_similarity(own[1], exact[1], 0, 1e-30).item() for own, exact in pairs]
            sizes = [(own[1].norm() / own[0].norm()).item() for own, _ in pairs]
            row += [f"{statistics.mean(cosines):.3f}" if any(sizes) else None, f"{statistics.mean(sizes):.2g}"]
        rows.append([*row, *(f"{run[key] / plain[key]:.1f}" for key in ("seconds", "memory"))])
    headers = [f"{what}, step {step}" for step in options.at for what in ("Cosine", "Size")]
    print(f"{machine()}. A first-order step: {plain['seconds']:.2f} s, {plain['memory'] / 1e9:.2f} GB")
    print(text_table(rows, ["Hypergradient", *headers, "Time", "Memory"]))


if __name__ == "__main__":
    main()
