"""Search spaces, and architectures in both formats."""

from itertools import islice

import pytest

from oodnas.errors import SettingsError, StorageError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.search.result import assess_convergence
from oodnas.search.selection import prune
from oodnas.search.supernet import plan_stages
from tests.support import NODES, small_settings, space_of

PER_LAYER = Architecture(("glu", "ffn", "conv_3", "identity"), ("ffn", "ffn"), positions="rotary")


def test_the_papers_space_is_frozen():
    encoder = "ffn self_attention identity conv_1 conv_3 sep_conv_3 sep_conv_5 sep_conv_7 sep_conv_9 sep_conv_11"
    encoder = (*encoder.split(), "dyn_conv_3", "dyn_conv_7", "dyn_conv_11", "dyn_conv_15", "glu")
    assert space_of().candidates == dict(zip(NODES, [encoder] * 2 + [(*encoder, "cross_attention")] * 2, strict=True))


def test_a_space_can_be_narrowed_and_widened():
    space = space_of("space.exclude=[conv_3,glu,sinusoidal]", "space.include=rotary")
    draws = list(islice(space.draws(0), 200))
    used = {name for draw in draws for name in draw.encoder + draw.decoder}
    assert used == set(space_of().candidates["decoder.0"]) - {"conv_3", "glu"}
    assert {draw.positions for draw in draws} == {"rotary"}


def test_a_choice_for_each_layer_is_searched_at_full_depth_and_only_nodes_are_pruned():
    line = ("space.per_layer=true", "space.include=[rotary]", "model.layers=3", "search=pdarts")
    settings, space = small_settings(*line), space_of(*line)
    assert [stage.model.layers for stage in plan_stages(settings.search, settings.model, space)] == [3, 3, 3]
    table = {decision: dict.fromkeys(names, 1.0) for decision, names in space.candidates.items()}
    assert list(map(len, prune(table, 5).values())) == [10] * 6 + [11] * 6 + [2]


def test_an_architecture_is_written_in_the_oldest_format_that_holds_it():
    repeated = Architecture(("ffn", "identity") * 3, ("ffn", "identity"))
    assert repeated == SHIPPED["transformer"]
    assert repeated.to_json() == {"format": 1, "encoder": ["ffn", "identity"], "decoder": ["ffn", "identity"]}
    content = PER_LAYER.to_json()
    sides = {"encoder": [["glu", "ffn"], ["conv_3", "identity"]], "decoder": ["ffn", "ffn"]}
    assert content == {"format": 2, **sides, "positions": "rotary", "output_head": "softmax"}
    assert Architecture.from_json(content, "file") == PER_LAYER
    assert Architecture.from_choices({key: name for key, (name,) in PER_LAYER.candidates().items()}) == PER_LAYER
    with pytest.raises(StorageError, match='Write "format": 2'):
        Architecture.from_json(content | {"format": 1}, "file")


def test_an_architecture_with_a_choice_for_each_layer_fits_one_depth():
    PER_LAYER.check(2, "file")
    with pytest.raises(SettingsError, match=r"Set model\.layers=2"):
        PER_LAYER.check(3, "file")


@pytest.mark.parametrize(
    ("leaders", "final", "expected"),
    [
        ("bbaaaaaa", 0.75, (0.5, 3, [], True)),
        ("aaaaaaba", 0.75, (0.5, 8, [], False)),
        ("aaaaaaaa", 0.51, (0.02, 1, ["encoder.0"], False)),
    ],
)
def test_convergence_needs_a_clear_winner_that_has_stood(leaders, final, expected):
    def table(leader):
        return {"encoder.0": dict.fromkeys("ab", 1 - final) | {leader: final}, "positions": {"rotary": 1.0}}

    records = [{"phase": "search", "step": step, "operations": table(name)} for step, name in enumerate(leaders, 1)]
    found = assess_convergence(table("a"), range(1, 9), [*records, {"phase": "train", "step": 1}])
    assert (round(found.distance_from_uniform, 9), found.stable_since, found.close_calls, found.converged) == expected
