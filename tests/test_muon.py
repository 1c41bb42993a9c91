"""Muon, against a plain statement of it."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from oodnas.training.optimizers import Muon, orthogonalise
from tests.support import run_toy


@pytest.mark.parametrize("in_bf16", [False, True])
@pytest.mark.parametrize("shape", [(2, 8, 24), (2, 24, 8)])
def test_singular_values_come_near_one_and_the_directions_stay(shape, in_bf16):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.tensor([1e-3, 50])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert_close(
        left.mT @ orthogonalise(matrices, in_bf16) @ right.mT, 0.9 * torch.eye(8).expand(2, 8, 8), atol=0.3, rtol=0
    )


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 6), nn.Linear(6, 4), nn.Linear(4, 6)).double()


def backward(model):
    model.zero_grad()
    model(torch.arange(5)).sin().sum().backward()


def test_matrices_take_muons_step_and_the_rest_adams():
    ours, plain = network(), network()
    muon, matrices = Muon(ours, 0.1, lr=0.01), [layer.weight for layer in plain[1:]]
    adam = torch.optim.Adam([plain[0].weight, *(layer.bias for layer in plain[1:])], lr=0.01)
    momenta = list(map(torch.zeros_like, matrices))
    for _ in range(3):
        backward(ours), backward(plain)
        muon.step(), adam.step()
        for matrix, momentum in zip(matrices, momenta, strict=True):
            momentum.mul_(0.95).add_(matrix.grad)
            update = orthogonalise((matrix.grad + 0.95 * momentum)[None])[0] * 0.2 * 6**0.5
            matrix.detach().sub_(0.01 * (update + 0.1 * matrix.detach()))
    assert_close(ours.state_dict(), plain.state_dict())


def test_a_step_that_is_not_finite_changes_nothing():
    muon = Muon(model := network(), 0.1, lr=0.01)
    backward(model)
    muon.step()
    before = copy.deepcopy((model.state_dict(), muon.state_dict()["state"]))
    model[1].weight.grad[0, 0], muon.found_inf = torch.nan, torch.ones(())
    muon.step()
    assert_close((model.state_dict(), muon.state_dict()["state"]), before, rtol=0, atol=0)


def test_training_resumes_exactly(tmp_path):
    line = ("method=transformer", "train.optimizer=muon", "train.lr_decay=none", "train.average=1", "until=train")
    run_toy(tmp_path / "resumed", *line, "train.steps=2")
    first, second = (run_toy(tmp_path / name, *line).model / "model.safetensors" for name in ("resumed", "whole"))
    assert first.read_bytes() == second.read_bytes()
