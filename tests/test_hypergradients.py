"""Each hypergradient against its own formula, on three quadratic levels run through the Engine.

level I:    w'Pw / 2 - w'Ba
level II:   d'Qd / 2 - d'(Cw + Da)
level III:  |w - u|^2 / 2 + |d - v|^2 / 2 + |a|^2 / 2
"""

from functools import cache

import pytest
import torch
from torch.testing import assert_close

from oodnas.config.request import compose_settings
from oodnas.data.batching import Batch
from oodnas.problems.hypergradients import ConjugateGradient, adam_sensitivity, build_hypergradients
from oodnas.problems.level import Level
from oodnas.problems.program import LevelEngine

generator = torch.Generator().manual_seed(0)


def random(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=generator)


def identity(size):
    return torch.eye(size, dtype=torch.float64)


P, Q = (identity(len(root)) + 0.3 * root @ root.T for root in (random(4, 4), random(3, 3)))
B, C, D, U, V = random(4, 2), random(3, 4), random(3, 2), random(4), random(3)
START = {"weights": random(4), "perturbation": random(3), "architecture": random(2)}
RATES = {"weights": 0.1, "perturbation": 0.05, "architecture": 1.0}
LOSSES = {
    "weights": lambda w, d, a: w @ P @ w / 2 - w @ B @ a,
    "perturbation": lambda w, d, a: d @ Q @ d / 2 - d @ (C @ w + D @ a),
    "architecture": lambda w, d, a: ((w - U).square().sum() + (d - V).square().sum() + a.square().sum()) / 2,
}


class Quadratic(Level):
    def get_batch(self):
        return Batch(None, None, None)

    def training_step(self, batch):
        return {"loss": LOSSES[self.name](*(level.module[0] for level in self.program))}


@cache
def settings(*overrides):
    return compose_settings(["data=toy", "scale=quick", "out=unused", *overrides]).hypergradient


def make_engine(*overrides, unroll=1, warmup=0, lower_optimizer=torch.optim.SGD):
    through, levels = build_hypergradients(settings(*overrides)), []
    for name, start in START.items():
        module = torch.nn.ParameterList([start.clone()])
        optimizer = (torch.optim.SGD if name == "architecture" else lower_optimizer)(module.parameters())
        pace = (unroll, warmup) if name == "weights" else ()
        levels.append(Quadratic(name, module, optimizer, lambda _, name=name: RATES[name], through.get(name), *pace))
    w, d, a = levels
    return LevelEngine(levels, {a: [w, d]}, {w: [d, a], d: [a]}, torch.device("cpu"))


def values(engine):
    return [level.module[0].detach().clone() for level in engine.problems]


def indirect_gradient(engine):
    """Level III descends at rate 1, so its move is its gradient. The direct part of that is `a` itself."""
    before = values(engine)[2]
    engine.advance()
    return (before - values(engine)[2]) - before


def formula(engine, of_weights, of_perturbation):
    """Each method stands a matrix in for a level's inverse Hessian."""
    w, d, _ = values(engine)
    through_d = of_perturbation @ (d - V)
    return D.T @ through_d + B.T @ of_weights @ (w - U + C.T @ through_d)


def neumann(hessian, size, iterations):
    return size * sum((identity(len(hessian)) - size * hessian).matrix_power(k) for k in range(iterations + 1))


ONE_STEP = (0.1 * identity(4), 0.05 * identity(3))
EXACT = (P.inverse(), Q.inverse())


@pytest.mark.parametrize(
    ("line", "matrices"),
    [
        ("hypergradient=first_order", (0 * P, 0 * Q)),
        ("hypergradient=darts", ONE_STEP),
        ("hypergradient=unrolled", ONE_STEP),
        ("hypergradient=sama", ONE_STEP),
        ("hypergradient=neumann", (neumann(P + identity(4), 0.1, 3), neumann(Q + identity(3), 0.05, 3))),
        ("hypergradient=cg hypergradient.iterations=4", ((P + identity(4)).inverse(), (Q + identity(3)).inverse())),
        ("hypergradient.perturbation=first_order", (ONE_STEP[0], 0 * Q)),
        ("hypergradient=cg hypergradient.damping=0 hypergradient.weights=first_order", (0 * P, EXACT[1])),
        ("hypergradient=cg hypergradient.damping=0 hypergradient.weights=unrolled", (ONE_STEP[0], EXACT[1])),
    ],
)
def test_each_matches_its_formula(line, matrices):
    engine = make_engine(*line.split())
    assert_close(indirect_gradient(engine), formula(engine, *matrices))


@pytest.mark.parametrize("name", ["darts", "unrolled"])
def test_unrolling_reaches_back_through_every_step(name):
    engine = make_engine(f"hypergradient={name}", unroll=4)
    assert_close(indirect_gradient(engine), formula(engine, neumann(P, 0.1, 3), ONE_STEP[1]))
    assert [level.count for level in engine.problems] == [4, 1, 1]


@pytest.mark.parametrize(("name", "iterations"), [("cg", (1, 2, 4, 20)), ("neumann", (2, 10, 40, 200))])
def test_implicit_methods_converge_to_the_implicit_gradient(name, iterations, monkeypatch):
    a = START["architecture"].clone().requires_grad_()
    w = EXACT[0] @ B @ a
    d = EXACT[1] @ (C @ w + D @ a)
    exact = torch.autograd.grad(LOSSES["architecture"](w, d, a), a)[0] - a.detach()
    monkeypatch.setitem(START, "weights", w.detach())
    monkeypatch.setitem(START, "perturbation", d.detach())
    fixed = (f"hypergradient={name}", "hypergradient.damping=0", *["hypergradient.neumann_step=0.15"] * (name != "cg"))
    errors = [
        (indirect_gradient(make_engine(*fixed, f"hypergradient.iterations={n}")) - exact).norm() for n in iterations
    ]
    assert errors[0] > errors[1] > errors[2]
    assert errors[3] < 1e-9 < 1e-3 < errors[0]


def test_cg_takes_a_gradient_step_where_the_loss_curves_downwards():
    (solution,) = ConjugateGradient(settings()).solve(lambda vector: [-vector[0]], [U], lr=0.1)
    assert_close(solution, 0.1 * U)


def adam_derivative(gradient, state):
    """By autograd, through an Adam step written out here."""
    gradient, count = gradient.clone().requires_grad_(), state["step"].item() + 1
    mean = (0.9 * state["exp_avg"] + 0.1 * gradient) / (1 - 0.9**count)
    square = (0.999 * state["exp_avg_sq"] + 0.001 * gradient**2) / (1 - 0.999**count)
    return torch.autograd.grad((mean / (square.sqrt() + 1e-8)).sum(), gradient)[0]


def test_sama_differentiates_adams_update():
    engine = make_engine("hypergradient=sama", lower_optimizer=torch.optim.Adam)
    engine.advance()
    lower = engine.problems[:2]
    states = [{key: value.clone() for key, value in level.optimizer_state()[0].items()} for level in lower]
    found = indirect_gradient(engine)
    matrices = [
        RATES[level.name] * adam_derivative(level.last_gradient[0], state).diag()
        for level, state in zip(lower, states, strict=True)
    ]
    assert_close(found, formula(engine, *matrices))


def test_sama_ignores_weights_that_have_had_no_gradient():
    zero = torch.zeros(2)
    assert adam_sensitivity(zero, {"step": 3, "exp_avg": zero, "exp_avg_sq": zero}, (0.9, 0.98), 1e-9).equal(zero)


def test_upper_levels_wait_for_the_warm_up():
    engine, counts = make_engine(unroll=2, warmup=4), []
    for _ in range(4):
        engine.advance()
        counts.append([level.count for level in engine.problems])
    assert counts == [[2, 0, 0], [4, 0, 0], [6, 1, 1], [8, 2, 2]]
