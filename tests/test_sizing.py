"""Values that follow from the corpus, and the baseline's fairness."""

import pytest
import torch

import oodnas
from oodnas.config.auto import epochs_of, settle, values_for
from oodnas.config.request import compose_settings
from oodnas.config.settings.keys import flatten
from oodnas.errors import SettingsError
from oodnas.pipeline.plan import make_plan
from oodnas.search.halving import plan_rounds
from oodnas.storage.run_folder import RunFolder
from tests.support import DEFAULT, small


def settled(*overrides):
    return settle(compose_settings(["data=toy", "out=unused", *overrides]), torch.device("cpu"), None)


@pytest.mark.parametrize("scale", ["quick", "small"])
def test_a_larger_corpus_gets_a_larger_model_more_steps_and_less_dropout(scale):
    less, more = values_for(0.5, scale), values_for(500, scale)
    assert all(less[key] < more[key] for key in ("train.steps", "model.width", "data.vocab_size"))
    assert less["model.dropout"] > more["model.dropout"]


@pytest.mark.parametrize(
    ("pairs", "device", "width", "epochs"),
    [
        *((7000, "cpu", 128, (5, 10)), (100_000, "cpu", 256, (1, 3)), (4_500_000, "cpu", 256, (0.05, 0.1))),
        *((7000, "cuda", 128, (5, 10)), (100_000, "cuda", 256, (5, 20)), (4_500_000, "cuda", 512, (2.9, 5))),
    ],
)
def test_the_rules_at_each_size_on_each_device(monkeypatch, caplog, pairs, device, width, epochs):
    def measured(_, most):
        return min(pairs, most), 243 * min(pairs, most)  # bytes, as in news

    monkeypatch.setattr("oodnas.data.prepare.measure_corpora", measured)
    monkeypatch.setattr("oodnas.model.devices.device_type", lambda _: device)
    line = ["data=files", "data.src=en", "data.tgt=de", "data.train=unread", "search=pdarts", "out=unused"]
    settings = settle(compose_settings(line), torch.device("cpu"))
    train, select = settings.train, settings.select
    assert settings.model.width == width
    assert epochs[0] < epochs_of(settings, 243 * pairs) < epochs[1]
    assert ("will see about" in caplog.text) == (epochs[1] < 1)
    assert train.lr_warmup <= train.steps / 8
    assert 4 * select.lr_warmup <= plan_rounds(select.size, select.steps)[0][1]
    if pairs == 7000:  # the measured settings
        assert (train.steps, train.lr, train.lr_warmup, train.batch_tokens) == (1800, 0.006, 200, 1024)


def test_what_is_given_wins_over_auto():
    automatic, given = settled("recipe=robust"), settled("recipe=robust", "model=small", "train.steps=7")
    assert (automatic.model.width, automatic.model.dropout, automatic.automatic) == (128, 0.2, ())
    assert (given.model.width, given.model.dropout, given.train.steps) == (256, 0.2, 7)
    assert settled("experiment=baseline", "scale=paper").model == settled("scale=paper").model


def test_auto_follows_a_given_width_and_steps_and_a_run_keeps_it_when_they_are_raised(tmp_path):
    given = settled("recipe=robust", "model.width=512", "train.steps=20000")
    assert (given.model.ffn, given.train.lr, given.train.validate_every) == (1024, 0.003, 2000)
    for steps in (2, 20):
        run = oodnas.run(*small("experiment=baseline", f"train.steps={steps}", f"out={tmp_path}"))
    assert run.results["training"]["planned_steps"] == 20


def test_the_steps_of_choosing_follow_those_of_training():
    usual, brief, best = (settled("train.steps=900", more) for more in ("seed=0", "search.steps=12", "experiment=best"))
    assert (usual.search.steps, usual.search.warmup_steps, usual.select.steps) == (75, 50, 38)
    assert (best.search.steps, best.search.warmup_steps, best.select.steps) == (150, 100, 75)
    assert (brief.search.warmup_steps, brief.search.lr) == (8, brief.train.lr)
    assert (usual.hypergradient.every, brief.hypergradient.every) == (7, 1)


def test_they_do_so_at_the_papers_scale_and_leave_room_for_a_given_warm_up():
    large = settled("experiment=best", "scale=paper", "train.steps=90000")
    assert (large.search.steps, large.search.warmup_steps, large.select.size) == (15_000, 10_000, 4)
    assert large.search.architecture_lr == 0.002001
    assert settled("train.steps=900", "search.warmup_steps=60").search.warmup_steps == 60
    with pytest.raises(SettingsError, match="no step in some stage of the search's 75"):
        settled("train.steps=900", "search.warmup_steps=75")


def test_a_brief_choice_is_neither_kept_in_silence_nor_copied(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    line = small(DEFAULT, "select=top", "until=search", "data.max_pairs=300")
    runs = [oodnas.run(*line, f"search.steps={steps}") for steps in (2, 4)]
    assert [RunFolder(run.folder).read_config()["search"]["warmup_steps"] for run in runs] == [1, 2]
    line = [*(text for text in line if not text.startswith("search.steps")), "out=kept"]
    oodnas.run(*line)
    with caplog.at_level("INFO", "oodnas"):
        compose_settings([*line, "train.steps=900"])
    assert "search.steps=1" in caplog.text


def test_halving_over_random_draws_costs_about_what_the_default_does():
    def cost(blueprint):
        return blueprint.passes * blueprint.count_computed_parameters(4000) * blueprint.schedule.batch_tokens

    def passes(*more):
        work = make_plan(settled("train.steps=3600", "until=search", *more)).work()
        return sum(len(steps) * cost(blueprint) for _, steps, blueprint in work)

    assert passes("method=random") == pytest.approx(passes(), rel=0.2)


def test_a_searchs_warm_up_is_estimated_apart():
    warm_up, rest, *_ = make_plan(settled("train.steps=900")).work()
    assert (warm_up.steps, rest.steps) == (range(1, 51), range(51, 76))
    assert (warm_up.blueprint.passes, rest.blueprint.passes, rest.blueprint.stage.warmup_steps) == (3, 8, 0)


@pytest.mark.parametrize("searching", ["search=pdarts", "experiment=best"])
def test_the_baseline_differs_only_in_how_the_architecture_is_chosen(searching):
    ours, baseline = (flatten(settled(line).model_dump()) for line in (searching, "experiment=baseline"))
    differing = {key.partition(".")[0] for key in ours if ours[key] != baseline[key]}
    assert differing <= {"method", "search", "hypergradient", "select", "effort", "command"}
    assert baseline["method.strategy"] == "transformer"
