"""The launches of steps at `scale=paper`, counted on a fake GPU, and the hypergradient's precision on a real one."""

import torch

from benchmarks.measure import Figure
from benchmarks.steps import stepper
from oodnas.config.auto import settle
from oodnas.config.request import compose_settings
from oodnas.data.prepare import prepare
from oodnas.model.devices import choose_device, running_on
from oodnas.model.space import SearchSpace
from oodnas.search.supernet import SearchBlueprint, plan_stages


def launches() -> list[Figure]:
    def count(*line: str, release: bool = False) -> float:
        with stepper("scale=paper", *line, device="fake", release=release) as take:
            return take(1).launches

    return [
        Figure(f"Launches, {name}", count(*line), f"the release: {count(*line, release=True):,.0f}", at_most=target)
        for name, line, target in (
            ("the paper's search step", [], 9000),
            ("retraining step", ["method=transformer"], None),
        )
    ]


def indirect_gradient(*overrides: str) -> torch.Tensor:
    """Return the indirect part of the architecture's first gradient, in the precision that a run would use."""
    settings = compose_settings(["experiment=paper", "out=unused", *overrides])
    device = choose_device(settings.device)
    settings, space = settle(settings, device), SearchSpace.from_settings(settings.space, settings.model.layers)
    blueprint = SearchBlueprint(settings, space.candidates, plan_stages(settings.search, settings.model, space)[0])
    with running_on(device, settings.compute.tf32):
        program = blueprint.build(prepare(settings.data), device)
        top, found = program.architecture, []
        top.backward = lambda paths, **_: found.extend(top.total_gradient(paths)[1])
        top.optimizer_step = lambda: None
        program.step()
    return torch.cat(found)


def hypergradient_precision(*line: str) -> list[Figure]:
    exact = indirect_gradient(*line, "hypergradient=unrolled")
    return [
        Figure(
            f"Cosine of darts with unrolled, compute.tf32={tf32}",
            torch.cosine_similarity(indirect_gradient(*line, f"compute.tf32={tf32}"), exact, 0, 1e-30).item(),
            "of the indirect part, at the first step",
            at_least=target,
        )
        for tf32, target in (("false", 0.99), ("true", None))
    ]
