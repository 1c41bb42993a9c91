"""What a wide space needs: even starting scales, a budget, and steps that mix only a few drawn candidates."""

from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest
import torch

from oodnas.errors import SettingsError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.model.initialisation import SMALL_SCALE, even_out, start_as_copier
from oodnas.model.node import Subset
from oodnas.model.operations.base import Context
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.architecture import ArchitectureWeights
from oodnas.search.result import SearchResult
from oodnas.search.selection import derive, drawn_within, likeliest_within, with_other_heads
from oodnas.translation.likelihood import mean_nll_and_reliance, nll_and_reliance
from tests.support import (
    VOCAB,
    budget_of,
    budgeted_space,
    flat,
    make_model,
    make_program,
    offers_for,
    only,
    padded,
    run_toy,
    small_settings,
    space_of,
)

WIDE = ("space=wide", "model.layers=2")
PATHS = ("space=wide", "search.paths=2")


def started(candidates, even=True):
    torch.manual_seed(0)
    model = Seq2Seq(candidates, small_settings("model.width=64", "model.ffn=128").model, VOCAB).eval()
    start_as_copier(model)
    if even:
        even_out(model, SMALL_SCALE)
    return model


def added_by_last_node(model, choice=None):
    x, memory = torch.randn(2, 16, 16, 64)
    node = model.decoder.layers[0][-1]
    return (node(x, Context(torch.ones(16, 16, dtype=torch.bool), memory), choice) - x).square().mean().sqrt().item()


def test_operations_start_at_comparable_scales_alone_and_in_a_supernet():
    candidates = space_of("space=wide").candidates
    names, supernet = candidates["decoder.0.1"], started(candidates)
    sizes = [added_by_last_node(started(only(name))) for name in names if name != "identity"]
    sizes += [
        added_by_last_node(supernet, Subset([index], torch.ones(1)))
        for index, name in enumerate(names)
        if name != "identity"
    ]
    assert max(sizes) < 1.4 * min(sizes)
    assert added_by_last_node(started(only("dyn_conv_3"), even=False)) > 5 * max(sizes)


def test_an_even_start_leaves_the_transformer_and_the_random_state_alone():
    found = [(flat(started(SHIPPED["transformer"].candidates(), even).parameters()), torch.rand(1)) for even in (0, 1)]
    assert all(map(torch.equal, *found))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_drawn_candidates_compute_what_the_whole_mixture_does_with_the_others_at_zero(count):
    candidates = space_of(*WIDE, "space.include=[rotary]").candidates
    model, source, target = make_model(candidates), padded([5, 3]), padded([4, 6], seed=1)
    even_out(model.float())
    alphas = ArchitectureWeights(candidates)
    for logits in alphas.logits:
        logits.data.normal_()
    for turn in range(20 // count):
        drawn = alphas.mixture_of(alphas.draw(count, turn, 0))
        whole = {
            key: torch.zeros(len(candidates[key])).index_put((torch.tensor(indices),), weights)
            for key, (indices, weights) in drawn.items()
        }
        torch.testing.assert_close(
            *(model(source, target, 0.1, one, None, offers_for(source)) for one in (drawn, whole))
        )


def test_every_candidate_comes_round_equally_often_and_meets_new_rivals():
    alphas = ArchitectureWeights({"node": tuple("abcdef")})
    hands = [tuple(alphas.draw(2, turn, 0)["node"]) for turn in range(90)]
    assert Counter(index for hand in hands for index in hand) == dict.fromkeys(range(6), 30)
    assert len(set(hands)) == 15
    assert hands != [tuple(alphas.draw(2, turn, 1)["node"]) for turn in range(90)]


def test_only_the_drawn_candidates_learn():
    program = make_program(*PATHS, "search.optimizer=muon", "search.weight_decay=0.1", "space.exclude=[identity]")
    names = program.architecture.module.candidates["encoder.0.0"]
    program.step()
    before = {name: value.clone() for name, value in program.model.named_parameters()}
    program.step()
    moved = [name.split(".") for name, value in program.model.named_parameters() if not value.equal(before[name])]
    in_the_node = {parts[5] for parts in moved if parts[:5] == ["encoder", "layers", "0", "1", "operations"]}
    assert in_the_node == {names[index] for index in program.architecture.drawn["encoder.0.0"]}
    assert len(in_the_node) == 2


def test_the_warm_up_computes_one_candidate_of_each_decision():
    program, counts = make_program(*PATHS, "search.warmup_steps=2", "hypergradient=first_order"), []
    for _ in range(3):
        program.step()
        counts.append({len(indices) for indices in program.architecture.drawn.values()})
    assert counts == [{1}, {1}, {2}]


def test_reliance_is_the_rise_in_loss_under_a_neighbours_source():
    program = make_program(*PATHS)
    model, batch, path = program.model, program.weights.get_batch(), program.architecture.module.mixture()
    shift = torch.randn_like(model.embed(batch.source))
    with model.evaluating():
        nll, reliance = nll_and_reliance(model, batch, path, shift)
        own, other = (
            model(batch.source.roll(n, 0), batch.target, 0.0, path, shift.roll(n, 0), batch.offers.roll(n, 0)).nll
            for n in (0, 1)
        )
    assert own != other
    torch.testing.assert_close((nll, reliance), (own, other - own))


def test_reliance_does_not_depend_on_how_batches_are_split():
    program = make_program(*PATHS)
    pairs, path = program.weights.batches.pairs.sample(20), program.architecture.present_choice()
    whole, parts = (mean_nll_and_reliance(program.model, pairs, 64, tokens, path) for tokens in (None, 4))
    assert whole[1] != 0
    assert parts == pytest.approx(whole, abs=1e-5)


def test_proposals_start_with_the_likeliest_and_are_then_drawn_within_the_budget():
    space = budgeted_space(*WIDE, "space.budget=1.0")
    table = {key: dict.fromkeys(names, 1 / len(names)) for key, names in space.candidates.items()}
    table["output_head"] = {"softmax": 0.0, "pointer": 1.0}
    first, *drawn = proposals = list(islice(drawn_within(table, space.budget, 0), 9))
    assert first == next(likeliest_within(table, space.budget))
    assert all(one.output_head == "pointer" and space.budget.allows(one) for one in proposals)
    assert len({one.encoder for one in drawn}) == len({one.decoder for one in drawn}) == 8
    assert proposals == list(islice(drawn_within(table, space.budget, 0), 9))


@pytest.mark.parametrize(("weight", "heads", "others"), [(0.2, 2, ["lexical"]), (1e-3, 2, []), (0.2, 1, [])])
def test_the_next_head_is_proposed_too_if_it_is_still_in_the_running(weight, heads, others):
    table = {key: dict.fromkeys(names, 1 / len(names)) for key, names in space_of(*WIDE).candidates.items()}
    table["output_head"] = {"pointer": 1 - weight, "lexical": weight}
    assert list(with_other_heads(table, None, heads)) == [replace(derive(table), output_head=one) for one in others]


def test_a_sampled_search_on_shifted_words_resumes_exactly(tmp_path):
    line = (
        *PATHS,
        "perturbation.invented_words=1.0",
        "search.use_recipe=true",
        "search.optimizer=muon",
        "data.max_pairs=300",
        "until=search",
    )
    run_toy(tmp_path / "parts", *line, "search.steps=3")
    whole, parts = (SearchResult.read(run_toy(tmp_path / name, *line, "search.steps=6")) for name in ("whole", "parts"))
    clean = SearchResult.read(run_toy(tmp_path / "clean", *line, "search.steps=6", "perturbation.invented_words=0.0"))
    assert whole.operation_weights == parts.operation_weights != clean.operation_weights
    assert whole.word_shift == parts.word_shift
    assert whole.word_shift["nll_gap"] != 0
    assert clean.word_shift is None


@pytest.mark.parametrize("measure", ["parameters", "decoding"])
def test_a_budget_counts_what_the_model_has(measure):
    settings = small_settings(*WIDE, f"space.budget_on={measure}")

    def counted(architecture):
        model = Seq2Seq(architecture.candidates(), settings.model, VOCAB)
        count = model.count_parameters if measure == "parameters" else model.count_decoding_parameters
        return count() - model.embedding.numel()

    for architecture in (*islice(space_of(*WIDE).draws(0), 5), *SHIPPED.values()):
        wanted = counted(architecture) / counted(SHIPPED["transformer"])
        assert budget_of(settings, 1).cost(architecture) == pytest.approx(wanted)


def test_draws_and_a_searchs_proposals_keep_within_the_budget():
    space = budgeted_space(*WIDE, "space.budget=0.9", "space.exclude=[following,into_encoder,into_both]")
    liking = {"self_attention": 50.0, "glu": 20.0, "pointer": 1e6}
    table = {key: {name: liking.get(name, 1.0) for name in names} for key, names in space.candidates.items()}
    proposals = list(islice(likeliest_within(table, space.budget), 20))
    assert not space.budget.allows(derive(table))
    assert len(set(proposals)) == 20
    assert max(map(space.budget.cost, (*proposals, *islice(space.draws(0), 50)))) <= 0.9
    assert proposals[0].output_head == "pointer"


def test_a_run_keeps_its_budget_and_one_that_nothing_meets_is_refused(tmp_path):
    line = (*PATHS, "space.budget=0.8", "until=search")
    found = Architecture.read(run_toy(tmp_path, *line).architecture)
    assert budget_of(small_settings(*line), 0.8).allows(found)
    with pytest.raises(SettingsError, match=r"space\.budget: the smallest"):
        budgeted_space("space.budget=0.1")
