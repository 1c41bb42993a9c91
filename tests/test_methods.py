"""Every baseline and ablation runs, and is what its name says."""

import math
import re
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.testing import assert_close

import oodnas
from oodnas.config.request import compose_settings
from oodnas.data.batching import BatchStream
from oodnas.data.prepare import prepare
from oodnas.errors import SettingsError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.tokens import PAD
from oodnas.problems.baselines import no_nas_program
from oodnas.problems.diagnostics import SAMPLE, local_angles
from oodnas.problems.hypergradients import HYPERGRADIENTS
from oodnas.search.result import assess_convergence, search_warnings
from oodnas.search.supernet import SearchBlueprint, plan_stages
from oodnas.training.trainer import Trainer
from tests.support import (
    NARROW,
    NODES,
    flat,
    make_model,
    make_program,
    run_toy,
    small,
    small_settings,
    space_of,
    token_pairs,
)

SEARCHING = ["ood", "bilevel", "no_mmd", "l2", "gaussian", "real_ood"]


def assert_indirect_gradients(folder, hypergradient):
    sizes = [
        record["architecture/indirect_gradient"] for record in folder.metrics.read() if record["phase"] == "search"
    ]
    assert len(sizes) >= 2
    assert all(size == 0 if hypergradient == "first_order" else 0 < size < math.inf for size in sizes)


@pytest.mark.parametrize("hypergradient", HYPERGRADIENTS)
@pytest.mark.parametrize("method", SEARCHING)
def test_every_search_runs_with_every_hypergradient(tmp_path, method, hypergradient):
    """Each method and each hypergradient meets the whole space once. Their other pairings need no more than a part."""
    line = (f"method={method}", f"hypergradient={hypergradient}", "search.steps=2", "data.max_pairs=100")
    space = [] if method == "ood" or hypergradient == "first_order" else [NARROW]
    folder = run_toy(tmp_path, *line, *space, "until=search")
    assert_indirect_gradients(folder, hypergradient)


@pytest.mark.parametrize("method", [*SEARCHING, "transformer", "random", "no_nas"])
def test_every_method_ends_in_a_model_that_has_learned(tmp_path, method):
    """An untrained model scores under 10 chrF++, and its loss is over 5.7, which is that of a uniform guess."""
    training = ("train.steps=60", "train.lr=0.03", "train.lr_warmup=5", "log_every=100", "data.vocab_size=400")
    results = run_toy(
        tmp_path, f"method={method}", "search=pdarts", "hypergradient=first_order", *training
    ).read_results()
    assert (results["search"] is not None) == (method in SEARCHING)
    assert results["training"]["valid_nll"] < 3.6
    assert results["tests"]["in_domain"]["chrf"] > 12


@pytest.mark.parametrize(
    "line",
    [
        *(f"perturbation=example hypergradient={name}" for name in ("darts", "unrolled", "sama", "cg")),
        *(f"kernel={name} hypergradient=unrolled" for name in ("laplacian", "imq", "linear")),
        "method=worst_case",
        "method=worst_case perturbation=example hypergradient=unrolled",
        "unroll_steps=2 model.norm=after",
    ],
)
def test_other_parts_can_be_swapped_in(line):
    program = make_program(*line.split(), NARROW)
    program.step()
    program.step()
    assert 0 < program.measure()["architecture/indirect_gradient"] < math.inf


def rows_seen(level):
    rows = set()
    for _ in range(30):
        rows.update(level.get_batch().rows.tolist())
    return rows


def searching(*overrides):
    settings = small_settings(*overrides)
    data, (stage,) = prepare(settings.data), plan_stages(settings.search, settings.model, space_of())
    return data, SearchBlueprint(settings, space_of().candidates, stage).build(data, torch.device("cpu"))


def test_the_supernet_trains_under_the_recipe_only_when_asked():
    plain, robust = (searching("recipe=robust", f"search.use_recipe={on}")[1] for on in (False, True))
    assert plain.weights.batches.cutter.rewrite is robust.perturbation.batches.cutter.rewrite is None
    assert robust.weights.batches.cutter.rewrite is not None
    sizes = [dict(one.model.encoder.nodes())["encoder.0"].operations["ffn"].contract.weight for one in (plain, robust)]
    assert_close(sizes[1], 0.1 * sizes[0])


def test_the_search_clips_the_weights_gradient_as_retraining_does():
    program = make_program("search.clip_norm=0.01", "hypergradient=first_order")
    program.step()
    assert flat(state["exp_avg"] for state in program.weights.optimizer_state()).norm() == pytest.approx(1e-3, rel=1e-3)


def test_bilevel_learns_on_disjoint_halves_of_clean_text():
    _, program = searching("method=bilevel", "data.max_pairs=40")
    first, second = rows_seen(program.weights), rows_seen(program.architecture)
    assert (len(first), len(second), first | second) == (20, 20, set(range(40)))
    assert program.perturbation is program.architecture.shift is None


def test_real_ood_judges_on_the_out_of_domain_corpus():
    data, program = searching("method=real_ood")
    assert (
        program.architecture.batches.pairs.source.tokens.tolist() == data.encode(data.ood_valid).source.tokens.tolist()
    )
    assert program.weights.batches.pairs is data.train
    assert program.architecture.shift is None


def test_a_test_that_real_ood_learns_from_leaves_the_tests(tmp_path):
    line = ["~data.ood_valid", "+data.ood_valid=abroad"]
    assert list(run_toy(tmp_path, "method=real_ood", NARROW, *line).read_results()["tests"]) == ["in_domain"]
    assert list(prepare(compose_settings(small(*line)).data).tests) == ["in_domain", "abroad"]


def level_two_distance(*overrides):
    """What level II subtracts from the translation loss, and the shift that it was measured on."""
    program = make_program("model.dropout=0.0", "perturbation.init_std=0.5", *overrides)
    batch = program.perturbation.get_batch()
    shift = program.perturbation(batch)
    loss = program.perturbation.training_step(batch)["loss"]
    return (program.weights.translation_loss(batch, shift).smoothed - loss) / 1.5, shift, batch


def test_no_mmd_has_no_distance_term():
    assert level_two_distance("method=no_mmd")[0] == 0 != level_two_distance("method=ood")[0]


def test_l2_maximises_each_sentences_own_distance():
    distance, shift, batch = level_two_distance("method=l2")
    assert_close(distance, (shift.sum(1) / (batch.source != PAD).sum(1, keepdim=True)).norm(dim=1).mean())


@pytest.mark.parametrize("kind", ["token", "example"])
def test_the_perturbation_grows_to_its_bound_and_no_further(kind):
    program = make_program("method=l2", f"perturbation={kind}", "perturbation.lr=5.0", "hypergradient=first_order")
    for _ in range(3):
        program.step()
        assert 0.45 < program.measure()["shift/size"] <= 0.5 + 1e-9


@pytest.mark.parametrize(("method", "harder"), [("ood", False), ("worst_case", True)])
def test_only_the_worst_case_makes_text_harder(method, harder):
    program = make_program(
        f"method={method}", "hypergradient=first_order", "perturbation.max_size=0.5", "lambda_mmd=0.1"
    )
    for _ in range(12):
        program.step()
    found = program.diagnostics.shift(pairs := program.diagnostics.pairs, pairs)
    assert (found["nll_gap"] > 0) == harder
    assert found["size"] <= 0.5 + 1e-9


@pytest.mark.parametrize(("method", "rewarded"), [("ood", True), ("worst_case", False)])
def test_one_common_offset_earns_the_worst_case_no_distance(method, rewarded):
    level = make_program(
        f"method={method}", "hypergradient=first_order", "perturbation.max_size=0.5", "lambda_mmd=0.1"
    ).perturbation
    batch = level.get_batch()
    before = level.training_step(batch)["distance"].item()
    level.module.table.data += 2.0
    assert (level.training_step(batch)["distance"].item() != pytest.approx(before)) == rewarded


def test_gaussian_draws_the_papers_noise_and_has_no_level_two():
    program = make_program("method=gaussian")
    batch = program.architecture.get_batch()
    noise = torch.stack([program.architecture.shift(batch)[batch.source != PAD] for _ in range(2000)])
    assert noise.std(0).mean().item() == pytest.approx(0.0026, rel=0.01)
    assert noise.mean().item() == pytest.approx(2.7689e-5, abs=1.5e-5)
    assert [level.name for level in program.engine.problems] == ["weights", "architecture"]


def test_no_nas_steps_the_models_own_weights_on_perturbed_text(tmp_path):
    model = make_model(SHIPPED["transformer"].candidates())
    settings = small_settings("method=no_nas")
    lower, upper = (BatchStream(token_pairs(), 30, (level,), model.device) for level in (1, 2))
    program = no_nas_program(settings, Trainer(model, lower, settings.train), upper)
    program.weights.optimizer_step = lambda: None
    before = flat(model.parameters())
    program.step()
    assert not flat(model.parameters()).equal(before)

    folder = run_toy(tmp_path, "method=no_nas")
    assert Architecture.read(folder.architecture) == SHIPPED["transformer"]
    assert [(record["phase"], "shift/mmd" in record) for record in folder.metrics.read()] == [("train", True)] * 4


def random_architecture(seed):
    return next(space_of().draws(seed))


def test_random_is_a_seeded_uniform_draw(tmp_path):
    counts = Counter(random_architecture(seed).decoder[1] for seed in range(1600))
    assert len(counts) == 16
    assert 65 < min(counts.values()) <= max(counts.values()) < 135
    folder = run_toy(tmp_path, "method=random", "seed=5", "until=search")
    assert Architecture.read(folder.architecture) == random_architecture(5) != random_architecture(6)


def test_an_example_perturbation_updates_only_its_batchs_rows():
    program = make_program("perturbation=example")
    table = program.perturbation.module.table
    program.step()
    before = table.detach().clone()
    program.step()
    assert table.ne(before).any(1).nonzero().flatten().tolist() == sorted(program.perturbation.cur_batch.rows.tolist())


def test_an_example_table_that_would_not_fit_is_refused_and_one_rarely_visited_is_warned_of(
    tmp_path, monkeypatch, caplog
):
    caplog.set_level("INFO", "oodnas")
    run_toy(tmp_path / "a", "perturbation=example", "until=data")
    pairs = int(re.search(r"Data: ([\d,]+) of", caplog.text)[1].replace(",", ""))
    assert "will barely move" in caplog.text
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6, total=10**9))
    with pytest.raises(SettingsError, match=rf"needs 0.00129 GB .* {pairs:,} sentences at width 16"):
        run_toy(tmp_path / "b", "perturbation=example")


def test_the_architecture_stands_still_during_the_warm_up(tmp_path):
    records = run_toy(tmp_path, "search.warmup_steps=2", NARROW, "until=search").metrics.read()
    assert records[0]["operations"] == records[1]["operations"] != records[2]["operations"]


@pytest.mark.parametrize(("name", "millions"), [("transformer", 60.8), ("paper_darts", 54.5)])
def test_parameter_counts_are_table_7s(name, millions):
    with torch.device("meta"):
        model = Seq2Seq(SHIPPED[name].candidates(), compose_settings(["model=base"]).model, 32_600)
    assert model.count_parameters() == pytest.approx(millions * 1e6, rel=0.005)


def test_moses_tokenising_travels_with_the_model(tmp_path):
    tokenizer = oodnas.load(run_toy(tmp_path, "method=transformer", "data.moses=true").model).tokenizer
    assert tokenizer.encode(["well-read, no?"]) == tokenizer.encode(["well-read , no ?"])
    assert tokenizer.decode(tokenizer.encode(["well-read , no ?"], side=1)[0]) == "well-read, no?"


def test_the_search_logs_what_it_did(tmp_path, monkeypatch):
    monkeypatch.setattr("oodnas.problems.diagnostics.SAMPLE", SAMPLE)  # the analysis at its real size
    folder = run_toy(tmp_path, "tensorboard=true", "until=search")
    record, shift = folder.metrics.read()[-1], folder.read_search()["shift"]
    assert record["entropy/decoder.1"] == pytest.approx(math.log(16), abs=0.01)
    assert record["architecture/indirect_ratio"] == pytest.approx(
        record["architecture/indirect_gradient"] / record["architecture/direct_gradient"]
    )
    assert sum(shift["angles"]["histogram"]) == sum(shift["noise_angles"]["histogram"]) == 1000
    board = EventAccumulator(str(folder.tensorboard / "search")).Reload()
    for name in ("weights/loss", "perturbation/loss", "shift/nll_gap", "shift/common_share"):
        assert board.Scalars(name)[-1].value == pytest.approx(record[name])


def test_one_offset_for_every_token_is_reported_as_all_common():
    program = make_program("hypergradient=first_order")
    program.step()
    torch.nn.init.constant_(program.perturbation.module.table, 0.3)
    assert program.measure()["shift/common_share"] == pytest.approx(1)


def test_local_angles_are_measured_against_the_plane_of_three_neighbours():
    clean = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [9, 9, 9]])
    points = torch.tensor([[0.0, 0, 0.2], [0.1, 0, 0.1], [0.1, 0.1, 0]])
    assert local_angles(points, clean).tolist() == pytest.approx([90, 45, 0], abs=1e-3)


def test_warnings_come_only_with_their_causes():
    clear = {node: {"ffn": 0.7, "identity": 0.3} for node in NODES}
    bare = clear | {node: {"ffn": 0.3, "identity": 0.7} for node in NODES[:2]}

    def warnings(table, gap, **more):
        records = [{"phase": "search", "step": 1, "operations": table}]
        return search_warnings(table, assess_convergence(table, range(1, 9), records), {"nll_gap": gap}, **more)

    close = clear | {"decoder.0": {"ffn": 0.51, "glu": 0.49}}
    assert warnings(clear, 0.2) == warnings(close, 0.2, halving_follows=True) == []
    for table, gap, words in (
        (bare, 0.2, "Identity has taken over the encoder,"),
        (close, 0.2, "barely leads in decoder.0"),
        (clear, -0.2, "easier than the clean text"),
    ):
        (warning,) = warnings(table, gap)
        assert words in warning
