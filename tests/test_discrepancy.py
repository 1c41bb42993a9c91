import math
import statistics

import pytest
import torch

from oodnas.config.request import compose_settings
from oodnas.problems.discrepancy import MaximumMeanDiscrepancy

FORMULAS = {
    "rbf": lambda x, y, width: math.exp(-(math.dist(x, y) ** 2) / (2 * width**2)),
    "laplacian": lambda x, y, width: math.exp(-math.hypot(math.dist(x, y) / width, 0.01)),
    "imq": lambda x, y, width: 1 / math.hypot(1, math.dist(x, y) / width),
    "linear": lambda x, y, width: sum(a * b for a, b in zip(x, y, strict=True)) / width**2,
}


def make_mmd(*overrides):
    return MaximumMeanDiscrepancy(compose_settings(["data=toy", *overrides]).kernel)


def equation_3(xs, ys, kernel):
    m, n = len(xs), len(ys)
    within_x = sum(kernel(xs[i], xs[j]) for i in range(m) for j in range(m) if i != j) / (m * (m - 1))
    within_y = sum(kernel(ys[i], ys[j]) for i in range(n) for j in range(n) if i != j) / (n * (n - 1))
    return within_x + within_y - 2 * sum(kernel(x, y) for x in xs for y in ys) / (m * n)


def points(count, seed):
    return torch.randn(count, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("name", FORMULAS)
def test_mmd_equals_a_loop_over_equation_3(name):
    xs, ys = points(7, 0).tolist(), (points(4, 1) + 1).tolist()
    median = statistics.median(math.dist(x, y) for i, x in enumerate(xs) for y in xs[:i])
    expected = equation_3(xs, ys, lambda x, y: statistics.mean(FORMULAS[name](x, y, median * f) for f in (0.5, 1, 2)))
    assert make_mmd(f"kernel={name}").between(points(7, 0), points(4, 1) + 1).item() == pytest.approx(expected)


def test_a_fixed_bandwidth_is_used_as_it_is():
    expected = equation_3(points(7, 0).tolist(), points(4, 1).tolist(), lambda x, y: FORMULAS["rbf"](x, y, 3))
    mmd = make_mmd("kernel.median=false", "kernel.bandwidths=[3]")
    assert mmd.between(points(7, 0), points(4, 1)).item() == pytest.approx(expected)


def test_mmd_pools_real_tokens_only():
    embedded, shift = (points(12, seed).view(4, 3, 5) for seed in (0, 1))
    real = torch.arange(3) < torch.tensor([3, 1, 2, 3])[:, None]
    clean, moved = (
        torch.stack([row[keep].mean(0) for row, keep in zip(x, real, strict=True)])
        for x in (embedded, embedded + shift)
    )
    assert make_mmd()(embedded, shift, real).item() == pytest.approx(make_mmd().between(clean, moved).item())


def test_unmoved_sentences_are_reported_at_zero_though_equation_3_is_negative():
    assert make_mmd().between(points(6, 0), points(6, 0)) < -0.01
    assert make_mmd().between(points(6, 0), points(6, 0), skip_partners=True).abs() < 1e-9


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("clean", [points(1, 0), points(1, 0).repeat(4, 1), points(2, 0).repeat(3, 1)])
def test_one_sentence_or_repeated_ones_give_a_finite_gradient(name, clean):
    shift = torch.zeros_like(clean, requires_grad=True)
    value = make_mmd(f"kernel={name}").between(clean, clean + shift)
    assert torch.autograd.grad(value, shift)[0].isfinite().all()
    assert value.isfinite() if len(clean) > 1 else value == 0
