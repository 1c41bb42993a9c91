"""The default program: its perturbation and its indirect gradient are connected, and its settings act on it."""

import pytest
import torch
from torch.testing import assert_close

from benchmarks.faults import outcome
from oodnas.config.request import compose_settings
from oodnas.config.settings.keys import flatten
from oodnas.model.architecture import Architecture
from oodnas.model.operations import OPERATIONS
from oodnas.model.operations.pointwise import FeedForward
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.problems.program import Program
from oodnas.search.result import SearchResult
from oodnas.storage.files import write_json
from oodnas.training.phase import Phase
from tests.support import (
    DEFAULT,
    flat,
    make_model,
    make_program,
    offers_for,
    only,
    padded,
    run_toy,
    small_settings,
)

SEARCH = (DEFAULT, "search.steps=8", "search.warmup_steps=2", "select=top", "data.max_pairs=200", "until=search")
SEARCH += ("data.held_out=100",)  # the MMD of a few sentences is mostly noise
STEPPING = (DEFAULT, "search.warmup_steps=0", "hypergradient.every=1", "search.lr=0.01")


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return SearchResult.read(run_toy(tmp_path_factory.mktemp("default"), *SEARCH))


@pytest.mark.parametrize("head", OUTPUT_HEADS)
def test_shifting_a_source_onto_another_gives_that_ones_loss(head):
    """The targets repeat both sources' tokens, so a head that still copied from the clean one would show."""
    model, source, other = make_model(only(head)), padded([6, 4]), padded([6, 4], seed=5)
    target = torch.cat([source[:, :3], other[:, :3]], 1)
    offers = offers_for(source)  # a shift leaves them as they are
    shifted = model(source, target, 0.1, None, model.embed(other) - model.embed(source), offers)
    assert_close(shifted, model(other, target, 0.1, offers=offers))
    assert shifted.nll != pytest.approx(model(source, target, 0.1, offers=offers).nll.item())


@pytest.mark.parametrize("head", ["lexical", "lexical_pointer"])
def test_the_shortcut_alone_carries_a_gradient_to_the_perturbation(head):
    model, source = make_model(only(head)), padded([6, 4])
    model.encoder.register_forward_hook(lambda _, __, memory: memory.detach())
    shift = torch.zeros_like(model.embed(source)).requires_grad_()
    assert torch.autograd.grad(model(source, padded([5, 5], seed=1), 0.1, None, shift).smoothed, shift)[0].norm() > 1e-3


def test_levels_two_and_three_judge_the_same_loss_on_the_same_text():
    program = make_program(*STEPPING, "model.dropout=0.0", "perturbation.init_std=0.3")
    program.step()
    batch = program.perturbation.cur_batch
    second, third = (level.training_step(batch) for level in (program.perturbation, program.architecture))
    assert_close(second["loss"] + 1.5 * second["distance"], third["loss"])
    assert third["loss"].item() != pytest.approx(program.weights.training_step(batch)["loss"].item(), abs=1e-3)


@pytest.mark.parametrize("level", ["weights", "perturbation"])
def test_the_architecture_gets_a_gradient_through_each_lower_level(level):
    program = make_program(*STEPPING, "hypergradient=first_order", f"hypergradient.{level}=darts")
    program.step()
    assert program.measure()["architecture/indirect_gradient"] > 1e-9


def test_the_search_reports_a_real_shift_and_an_indirect_share(found):
    assert 0 < found.indirect_share < 1
    assert 0.1 < found.shift["size"] <= 1 + 1e-6
    assert set(found.operation_weights["output_head"]) == set(OUTPUT_HEADS)


EFFECTS = {  # what each setting must do, given its search's result and the default's
    "search=pdarts": lambda new, old: (
        len(new.operation_weights["encoder.0.0"]) < len(old.operation_weights["encoder.0.0"])
    ),
    "lambda_mmd=7.0": lambda new, old: new.shift["common_share"] < 0.7 * old.shift["common_share"],  # it is centred
    "kernel=linear": lambda new, old: new.shift["mmd"] > 2 * old.shift["mmd"],  # this kernel has no upper limit
    "perturbation=example": lambda new, old: new.shift["size"] < old.shift["size"] / 2,  # few sentences were visited
    "method.shift=none": lambda new, old: new.shift is None,
    "hypergradient=first_order": lambda new, old: new.indirect_share == 0 < old.indirect_share,
    "hypergradient=sama": lambda new, old: new.indirect_share > 2 * old.indirect_share,
    "method=word_shift": lambda new, old: new.word_shift["mmd"] > old.word_shift["mmd"] + 0.01,
    "method.judge_on=train": lambda new, old: new.shift_as_text.sentences[0][0] != old.shift_as_text.sentences[0][0],
}


@pytest.mark.parametrize("setting", EFFECTS)
def test_each_setting_has_its_effect_and_changes_the_weights_that_it_finds(found, tmp_path, setting):
    other = SearchResult.read(run_toy(tmp_path, *SEARCH, setting))
    assert EFFECTS[setting](other, found)
    ours, theirs = found.operation_weights, other.operation_weights
    learned = max(abs(weight - 1 / len(weights)) for weights in ours.values() for weight in weights.values())
    changed = max(abs(weight - ours[key][name]) for key in theirs for name, weight in theirs[key].items())
    assert changed > learned * (found.indirect_share / 4 if setting == "hypergradient=first_order" else 0.05)


def test_a_higher_lambda_raises_the_distance_that_level_two_maximises(tmp_path):
    """The runs see the same batches, and are equal until delta's first step."""
    runs = [run_toy(tmp_path / str(weight), *SEARCH, f"lambda_mmd={weight}") for weight in (0.0, 7.0)]
    key = "perturbation/distance"
    low, high = (torch.tensor([row[key] for row in run.metrics.read() if key in row][-4:]) for run in runs)
    assert len(low) == 4
    assert (high > low + 0.005).all()


def test_a_later_stage_goes_on_from_what_the_last_one_learned(tmp_path, monkeypatch):
    take_over, handed = Program.take_over, []

    def watched(program, earlier):
        take_over(program, earlier)
        old, new = (one.architecture.module.table()["decoder.0.1"] for one in (earlier, program))
        assert new == pytest.approx({name: old[name] / sum(map(old.get, new)) for name in new}, rel=1e-5)
        assert program.perturbation.module.table.equal(earlier.perturbation.module.table)
        with program.model.evaluating(), earlier.model.evaluating():
            batch, losses = earlier.weights.cur_batch, []
            for one in (program, earlier):
                alphas = one.architecture.module
                drawn = {key: [alphas.candidates[key].index(names[-1])] for key, names in candidates_of(program)}
                losses.append(one.model(*batch.arguments(0.0, alphas.mixture_of(drawn), None)).nll)
        assert_close(*losses)
        handed.append(len(new))

    def candidates_of(program):
        return program.architecture.module.candidates.items()

    monkeypatch.setattr(Program, "take_over", watched)
    run_toy(tmp_path, *SEARCH, "search=pdarts", "search.prune=2")
    assert handed == [18, 16]


STAGED = (*SEARCH, "search=pdarts", "checkpoint_every=1")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("unbroken"), *STAGED)


@pytest.mark.parametrize("stop", [1, 4, 5, 6])
def test_a_search_that_is_killed_anywhere_resumes_to_the_same_bytes(tmp_path, monkeypatch, unbroken, stop):
    """Its stages end at steps 4, 6 and 8."""
    save = Phase.save

    def save_and_die(phase, learner):
        save(phase, learner)
        if phase.step == stop:
            raise OSError("power cut")

    with monkeypatch.context() as patch:
        patch.setattr(Phase, "save", save_and_die)
        with pytest.raises(OSError, match="power cut"):
            run_toy(tmp_path / "broken", *STAGED)
    resumed = run_toy(tmp_path / "broken", *STAGED)
    assert outcome(resumed) == outcome(unbroken)
    assert resumed.read_search() | {"seconds": 0} == unbroken.read_search() | {"seconds": 0}


def test_a_frozen_weight_stays_frozen_in_the_search_and_in_training(tmp_path, monkeypatch):
    class HalfFrozen(FeedForward):
        def __init__(self, shape):
            super().__init__(shape)
            self.expand.weight.requires_grad_(False)
            built.append((self, self.expand.weight.clone()))

    built = []
    monkeypatch.setitem(OPERATIONS, "half_frozen", HalfFrozen)
    monkeypatch.setattr(OPERATIONS, "shipped", {*OPERATIONS})  # a plugin's would be built for a trial too
    run_toy(tmp_path / "search", *SEARCH, "space.operations=[half_frozen,glu]")
    write_json(mine := tmp_path / "mine.json", Architecture(("half_frozen", "glu"), ("half_frozen", "glu")).to_json())
    run_toy(tmp_path / "training", DEFAULT, "select=top", f"architecture={mine}", "data.max_pairs=200", "until=train")
    trained = [(one, start) for one, start in built if not start.is_meta and flat([one.contract.bias]).any()]
    assert len(trained) == 4 + 2
    assert all(one.expand.weight.equal(start) and not one.expand.weight.requires_grad for one, start in trained)


def test_best_is_the_same_program_with_more_to_spend():
    default, best = (
        flatten(small_settings(line, "search=pdarts").model_dump()) for line in (DEFAULT, "experiment=best")
    )
    assert {key for key in default if default[key] != best[key]} == {"command", "effort"}


@pytest.mark.parametrize(
    "line", ["experiment=paper", "scale=paper", "row=ours_darts", "experiment=table1", "experiment=figure2"]
)
def test_the_papers_presets_are_the_papers(line):
    settings = compose_settings([line, "out=unused"])
    names = (settings.space.name, settings.select.name, settings.recipe.name, settings.method.distance)
    assert names == ("paper", "top", "plain", "mmd")
    assert (settings.search.paths, settings.perturbation.max_size, settings.automatic) == (None, None, ())


@pytest.mark.parametrize("given", ["architecture=paper_darts", "method=convolutional"])
def test_a_given_architecture_is_trained_without_a_contest_unless_one_is_asked_for(given):
    assert compose_settings([given, "out=unused"]).select.name == "top"
    assert compose_settings([given, "select.also=[paper_pdarts]", "out=unused"]).select.name == "halving"
