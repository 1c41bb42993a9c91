"""The three levels on the real supernet, in float64 and with dropout on."""

import pytest
import torch
from betty.engine import Engine
from betty.problems import ImplicitProblem
from torch.func import functional_call
from torch.testing import assert_close

from oodnas.model.devices import get_random_state, replaying
from oodnas.model.node import Subset
from oodnas.model.precision import twice_differentiable
from oodnas.model.tokens import PAD
from oodnas.problems import vectors
from tests.support import NARROW, cosine, flat, make_program

CPU = torch.device("cpu")
PATHS = [("weights",), ("perturbation",), ("perturbation", "weights")]


def names(path):
    return tuple(level.name for level in path[1:-1])


def test_betty_finds_the_three_paths():
    program = make_program()
    assert isinstance(program.engine, Engine)
    assert all(isinstance(level, ImplicitProblem) for level in program.engine.problems)
    assert sorted(map(names, program.architecture.paths)) == sorted(PATHS)
    assert program.engine.leaves == [program.weights]


def test_each_level_changes_only_its_own_variables_in_the_papers_order():
    program, changes = make_program(), []
    levels = program.engine.problems

    def watch(level, descend):
        def watched():
            before = [flat(other.trainable_parameters()) for other in levels]
            result = descend()
            after = [flat(other.trainable_parameters()) for other in levels]
            changed = [other.name for other, a, b in zip(levels, before, after, strict=True) if not a.equal(b)]
            changes.append((level.name, changed))
            return result

        return watched

    for level in levels:
        level.one_step_descent = watch(level, level.one_step_descent)
    program.step()
    program.step()
    assert changes == 2 * [(name, [name]) for name in ("weights", "perturbation", "architecture")]
    assert program.architecture.cur_batch is program.perturbation.cur_batch


def descend_lower_levels(program):
    """One plain gradient step on W and on delta, as in equations 7-8. Gives level III's random state."""
    for level in (program.weights, program.perturbation):
        level.optimizer = torch.optim.SGD(level.trainable_parameters())
    program.weights.trainer.optimizer = program.weights.optimizer
    program.architecture.one_step_descent = dict
    program.step()
    return get_random_state(CPU)


def autograd_terms(program, random_state):
    """Equations 7-9 in one graph. Each place where A enters gets a copy of its own, which separates the terms."""
    model, delta = program.weights.module, program.perturbation.module
    first, second = program.weights.history[-1], program.perturbation.history[-1]
    copies = {path: [x.detach().requires_grad_() for x in program.architecture.module.logits] for path in [(), *PATHS]}

    def loss(weights, path, batch, state, table=None):
        mixture = {}
        for node, logits in zip(program.architecture.mixture(), copies[path], strict=True):
            drawn = program.architecture.drawn and program.architecture.drawn[node]
            mixture[node] = Subset(drawn, logits[drawn].softmax(0)) if drawn else logits.softmax(0)
        shift = None if table is None else functional_call(delta, {"table": table}, (batch,))
        named = dict(zip(dict(model.named_parameters()), weights, strict=True))
        with replaying(state, CPU):
            return functional_call(model, named, batch.arguments(0.1, mixture, shift)).smoothed, shift

    def stepped_weights(path):
        start = [value.clone().requires_grad_() for value in first.start]
        grads = vectors.gradient(loss(start, path, first.batch, first.random_state)[0], start, create_graph=True)
        return [value - first.lr * grad for value, grad in zip(start, grads, strict=True)]

    with twice_differentiable():
        weights, table = stepped_weights(("perturbation", "weights")), second.start[0].clone().requires_grad_()
        nll, shift = loss(weights, ("perturbation",), second.batch, second.random_state, table)
        source = second.batch.source
        distance = program.diagnostics.mmd(weights[0][source] * model.settings.width**0.5, shift, source != PAD)
        table = table - second.lr * torch.autograd.grad(nll - 1.5 * distance, table, create_graph=True)[0]
        assert_close(table, delta.table)  # the oracle retraces the steps that were really taken
        assert_close(flat(weights), flat(model.parameters()))
        top, _ = loss(stepped_weights(("weights",)), (), second.batch, random_state, table)
        return {path: flat(torch.autograd.grad(top, copy, retain_graph=True)) for path, copy in copies.items()}


def our_gradient(program, random_state, paths):
    top = program.architecture
    with replaying(random_state, CPU):
        top.get_loss(top.get_batch())
        direct, indirect = top.total_gradient(paths)
    return flat(direct), flat(indirect)


@pytest.fixture(scope="module", params=["darts", "unrolled", "darts space=wide search.paths=2"])
def differentiated(request):
    program = make_program(*f"hypergradient={request.param}".split(), "hypergradient.radius=1e-6")
    assert program.weights.module.settings.dropout == 0.1
    random_state = descend_lower_levels(program)
    return program, random_state, autograd_terms(program, random_state)


@pytest.mark.parametrize("through", PATHS, ids="-".join)
def test_each_indirect_term_alone_matches_autograd(differentiated, through):
    program, random_state, exact = differentiated
    path = next(path for path in program.architecture.paths if names(path) == through)
    _, term = our_gradient(program, random_state, [path])
    assert cosine(term, exact[through]) > 0.999
    assert (term.norm() / exact[through].norm()).item() == pytest.approx(1, abs=0.01)


def test_one_sweep_gives_the_sum_of_the_three_terms(differentiated):
    program, random_state, exact = differentiated
    direct, indirect = our_gradient(program, random_state, program.architecture.paths)
    assert_close(direct, exact[()])
    smallest = min(exact[path].norm() for path in PATHS)
    assert (indirect - sum(exact[path] for path in PATHS)).norm() < 0.1 * smallest  # so no term can be missing


def test_first_order_has_no_indirect_part():
    program = make_program("hypergradient=first_order")
    program.step()
    record = program.measure()
    assert record["architecture/indirect_gradient"] == 0 < record["architecture/direct_gradient"]


def test_level_twos_gradient_is_linear_in_lambda():
    def gradient(trade_off):
        level = make_program(f"lambda_mmd={trade_off}", "perturbation.init_std=0.3").perturbation
        return flat(torch.autograd.grad(level.training_step(level.get_batch())["loss"], level.trainable_parameters()))

    at_zero, slope = gradient(0), gradient(1) - gradient(0)
    assert slope.norm() > 0.01 * at_zero.norm()
    for trade_off in (0.5, 1.5, 2.0):
        assert_close(gradient(trade_off), at_zero + trade_off * slope)


@pytest.mark.parametrize("name", ["weights", "perturbation", "architecture"])
@pytest.mark.parametrize("kind", ["token", "example"])
def test_a_non_finite_step_is_skipped_and_counted(name, kind):
    program = make_program(f"perturbation={kind}", NARROW)
    program.step()
    level = getattr(program, name)
    sound, before = level.training_step, flat(level.module.parameters())
    level.training_step = lambda batch: sound(batch) | {"loss": sound(batch)["loss"] * torch.nan}
    program.step()
    assert flat(level.module.parameters()).equal(before)
    level.training_step = sound
    program.step()
    assert level.guard.check(3, final=True) == 1
    assert all(flat(other.module.parameters()).isfinite().all() for other in program.engine.problems)


@pytest.mark.parametrize("kind", ["token", "example"])
def test_padding_is_never_perturbed(kind):
    program = make_program(f"perturbation={kind}")
    batch = next(batch for batch in program.perturbation.batches if (batch.source == PAD).any())
    assert program.perturbation(batch).ne(0).all(-1).equal(batch.source != PAD)


def test_level_two_pushes_the_text_away_from_its_domain():
    program = make_program("hypergradient=first_order", "perturbation.lr=0.1")
    distances = []
    for _ in range(12):
        program.step()
        distances.append(program.measure()["shift/mmd"])
    assert distances[0] < 0.05 < 0.3 < distances[-1]
