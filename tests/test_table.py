"""The benchmark that asks which text ranks trained candidates best."""

import pytest
import torch

from benchmarks.table import TEXTS, correlations, train_row
from oodnas.data.prepare import prepare
from oodnas.model.architecture import SHIPPED
from tests.support import DEFAULT, small_settings


@pytest.mark.parametrize("name", ["transformer", "recommended"])
def test_a_row_has_another_loss_on_each_text_and_its_scores(name):
    settings = small_settings(DEFAULT, "train.steps=8", "data.max_pairs=300")
    row = train_row(settings, prepare(settings.data), SHIPPED[name], torch.device("cpu"))
    assert len(set(row["nll"].values())) == len(TEXTS)
    assert row["chrf"].keys() == {"abroad"}


def test_a_text_is_also_judged_among_the_candidates_that_follow_the_lexicon():
    """Here clean text ranks each head's candidates rightly, and puts the worse head first."""
    rows = [
        {
            "architecture": {"output_head": "following" if rank > 2 else "pointer"},
            "chrf": {"one": 2 * rank, "other": -rank},
            "nll": dict.fromkeys(TEXTS, rank) | {"clean": -((rank + 3) % 6)},
        }
        for rank in range(6)
    ]
    found = {label: line.split()[-2:] for line in correlations(rows).splitlines() for label in [line[:5]]}
    assert (found["Clean"], found["Level"]) == (["-0.54", "1.00"], ["-1.00", "-1.00"])
