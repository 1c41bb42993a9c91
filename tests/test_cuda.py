"""What only a GPU can show. `make gpu-check` runs these."""

import pytest
import torch

import oodnas
from oodnas.problems.hypergradients import HYPERGRADIENTS
from tests.support import cosine, flat, make_program, run_toy
from tests.test_compute import make_trainer

pytestmark = pytest.mark.cuda


@pytest.fixture(autouse=True)
def needs_a_gpu():
    if not torch.cuda.is_available():
        pytest.skip("no CUDA GPU; make gpu-check runs this on one")


def on_gpu(*overrides):
    return make_program("model.width=32", *overrides, dtype=torch.float32, device="cuda")


@pytest.mark.parametrize("name", [*HYPERGRADIENTS, "retraining"])
def test_a_step_never_waits_for_the_gpu(name):
    learner = make_trainer(device=torch.device("cuda")) if name == "retraining" else on_gpu(f"hypergradient={name}")
    learner.step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        learner.step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert [guard.check(2, final=True) for guard in learner.guards] == [0] * len(learner.guards)


def test_finite_differences_match_autograd_under_bf16_and_dropout():
    found = []
    for name in ("darts", "unrolled"):
        program = on_gpu(f"hypergradient={name}")
        top = program.architecture
        top.one_step_descent = dict
        program.step()
        top.get_loss(top.get_batch())
        found.append(flat(top.total_gradient(top.paths)[1]))
    assert cosine(*found) > 0.9


def test_an_example_table_stays_in_main_memory():
    program = on_gpu("perturbation=example")
    before = program.perturbation.module.table.clone()
    program.step()
    assert program.perturbation.module.table.is_cpu
    assert not program.perturbation.module.table.equal(before)


def test_a_model_learns_on_the_gpu_and_goes_on_on_the_cpu(tmp_path):
    line = ["model.width=48", "model.ffn=96", "train.batch_tokens=384", "train.lr=0.01", "data.held_out=100"]
    folder = run_toy(tmp_path, *line, "train.steps=400", "device=cuda")
    assert folder.read_results()["tests"]["in_domain"]["chrf"] > 80
    pairs, translations = folder.read_test("in_domain")
    assert oodnas.load(folder.model, "cpu").translate([pairs[0][0]]) == translations[:1]
    assert run_toy(tmp_path, *line, "train.steps=405", "device=cpu").read_results()["training"]["steps"] == 405
