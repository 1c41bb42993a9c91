import pytest
import torch

from oodnas.config.request import compose_settings
from oodnas.storage.checkpoints import load_state, save_state
from oodnas.training.optimizers import weight_rate
from oodnas.training.retraining import BestWeights


def test_the_paper_scale_follows_vaswanis_schedule():
    rate = weight_rate(compose_settings(["scale=paper"]).train, 512)
    for step in (1, 100, 4000, 90_000):
        assert rate(step) == pytest.approx(512**-0.5 * min(step**-0.5, step * 4000**-1.5))


@pytest.mark.parametrize("steps", [1, 20, 1200])
def test_linear_decay_reaches_its_peak_and_never_zero(steps):
    train = compose_settings([f"train.steps={steps}"]).train
    rates = list(map(weight_rate(train, 128), range(1, steps + 1)))
    assert max(rates) == pytest.approx(train.lr)
    assert 0 < rates[-1] <= 2 * train.lr / steps


def test_the_best_snapshots_are_averaged_only_as_far_as_it_helps(tmp_path):
    model, best = torch.nn.Linear(1, 1, bias=False), BestWeights(tmp_path, count=3)

    def distance_from_zero():
        return abs(model.weight.item())

    for step, value in enumerate([9.0, -2.0, 1.0, 7.0, float("nan")], 1):
        torch.nn.init.constant_(model.weight, value)
        best.consider(model, step, distance_from_zero())
    assert best.since_best == 2
    best.prune([best.state_dict()])
    assert len(list(tmp_path.iterdir())) == 3
    assert best.load_average(model, distance_from_zero) == (0.5, [2, 3])
    assert model.weight.item() == -0.5


def test_state_comes_back_with_its_types(tmp_path):
    plain = {0: (0.9, None), "list": [True, "tensor", {"dict": float("inf")}]}
    save_state(tmp_path / "state", {"plain": plain, "tensor": torch.arange(6).view(2, 3).T})
    state = load_state(tmp_path / "state")
    assert state["plain"] == plain
    assert state["tensor"].tolist() == [[0, 3], [1, 4], [2, 5]]
