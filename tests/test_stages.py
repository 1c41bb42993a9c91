import pytest

from oodnas.config.request import compose_settings
from oodnas.search.selection import derive, prune
from oodnas.search.supernet import plan_stages
from tests.support import NODES, space_of


@pytest.mark.parametrize(
    ("search", "model", "depths"),
    [
        ("darts", "base", [2]),
        ("pdarts", "base", [2, 4, 6]),
        ("pdarts", "small", [2, 3, 4]),
        ("pdarts", "tiny", [1, 2, 2]),
    ],
)
def test_stages_have_the_right_depths_and_share_out_the_steps(search, model, depths):
    settings = compose_settings(["experiment=paper", f"search={search}", f"model={model}", "search.steps=50"])
    stages = plan_stages(settings.search, settings.model, space_of())
    assert [stage.model.layers for stage in stages] == depths
    assert [step for stage in stages for step in stage.steps] == list(range(1, 51))


def test_stages_that_keep_their_weights_share_one_warm_up():
    settings = compose_settings(["search=pdarts", "search.steps=100", "search.warmup_steps=40"])
    stages = plan_stages(settings.search, settings.model, space_of("space=wide"))
    assert [(stage.steps, stage.warmup_steps) for stage in stages] == [
        (range(1, 61), 40),
        (range(61, 81), 0),
        (range(81, 101), 0),
    ]


def test_each_node_keeps_its_own_strongest_candidates():
    table = {node: {"ffn": 0.5, "glu": 0.3, "conv_1": 0.2} for node in NODES}
    table["decoder.0"] = {"ffn": 0.1, "glu": 0.3, "conv_1": 0.6}
    assert prune(table, 1)["encoder.1"] == ("ffn", "glu")
    assert prune(table, 1)["decoder.0"] == ("glu", "conv_1")
    assert derive(table).to_json() == {"format": 1, "encoder": ["ffn", "ffn"], "decoder": ["conv_1", "ffn"]}
