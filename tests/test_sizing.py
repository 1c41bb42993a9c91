"""Values that follow from the corpus, and the baseline's fairness."""

import pytest
import torch

import oodnas
from oodnas.composition import compose_settings
from oodnas.errors import SettingsError
from oodnas.phases.forecast import Forecast
from oodnas.pipeline.plan import make_plan
from oodnas.pipeline.settling import settle
from oodnas.pipeline.sizing import values_for
from oodnas.progress import duration
from oodnas.runs.folder import RunFolder
from oodnas.settings.keys import flatten
from tests.support import small, small_settings


def settled(*overrides):
    return settle(compose_settings(["data=toy", "out=unused", *overrides]), torch.device("cpu"), None)


@pytest.mark.parametrize("scale", ["quick", "small"])
def test_a_larger_corpus_gets_a_larger_model_more_steps_and_less_dropout(scale):
    less, more = values_for(0.5, scale), values_for(50, scale)
    assert all(less[key] < more[key] for key in ("train.steps", "model.width", "data.vocab_size"))
    assert less["model.dropout"] > more["model.dropout"]


def test_what_is_given_wins_over_auto():
    automatic, given = settled("recipe=robust"), settled("recipe=robust", "model=small", "train.steps=7")
    assert (automatic.model.width, automatic.model.dropout, automatic.automatic) == (128, 0.2, ())
    assert (given.model.width, given.model.dropout, given.train.steps) == (256, 0.2, 7)
    assert settled("recipe=robust", "scale=paper").model == settled("scale=paper").model


def test_auto_follows_a_given_width_and_steps_and_a_run_keeps_it_when_they_are_raised(tmp_path):
    given = settled("recipe=robust", "model.width=512", "train.steps=20000")
    assert (given.model.ffn, given.train.lr, given.train.validate_every) == (1024, 0.003, 2000)
    for steps in (2, 20):
        run = oodnas.run(*small("experiment=baseline", f"train.steps={steps}", f"out={tmp_path}"))
    assert run.results["training"]["planned_steps"] == 20


def test_the_steps_of_choosing_follow_those_of_training():
    best, brief = (settled("experiment=best", "train.steps=900", *more) for more in ((), ("search.steps=10",)))
    assert (best.search.steps, best.search.warmup_steps, best.select.steps) == (300, 150, 100)
    assert (brief.search.warmup_steps, brief.search.lr) == (5, brief.train.lr)


def test_they_do_so_at_the_papers_scale_and_leave_room_for_a_given_warm_up():
    large = settled("experiment=best", "scale=paper", "train.steps=90000")
    assert (large.search.steps, large.search.warmup_steps, large.select.size) == (30_000, 15_000, 4)
    assert large.search.architecture_lr == 0.0016
    assert settled("experiment=best", "train.steps=900", "search.warmup_steps=100").search.warmup_steps == 100
    with pytest.raises(SettingsError, match="no step in a stage of 300"):
        settled("experiment=best", "train.steps=900", "search.warmup_steps=300")


def test_a_brief_choice_is_neither_kept_in_silence_nor_copied(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    line = small("experiment=best", "select=top", "until=search", "data.max_pairs=300")
    runs = [oodnas.run(*line, f"search.steps={steps}") for steps in (2, 4)]
    assert [RunFolder(run.folder).read_config()["search"]["warmup_steps"] for run in runs] == [1, 2]
    line = [*(text for text in line if not text.startswith("search.steps")), "out=kept"]
    oodnas.run(*line)
    with caplog.at_level("INFO", "oodnas"):
        compose_settings([*line, "train.steps=900"])
    assert "search.steps=1" in caplog.text


def test_halving_over_random_draws_costs_about_what_best_does():
    def passes(*more):
        work = make_plan(settled("experiment=best", "train.steps=900", "until=search", *more)).work()
        return sum(len(one.steps) * one.blueprint.passes for one in work)

    assert passes("method=random") == pytest.approx(passes(), rel=0.2)


def test_a_searchs_warm_up_is_estimated_apart():
    warm_up, rest, *_ = make_plan(settled("experiment=best", "train.steps=900")).work()
    assert (warm_up.steps, rest.steps) == (range(1, 151), range(151, 301))
    assert (warm_up.blueprint.passes, rest.blueprint.passes, rest.blueprint.settings.search.warmup_steps) == (3, 9, 0)


@pytest.mark.parametrize(
    "more", ["hypergradient=sama", "search.share_pass=true", "search=pdarts", "select.penalty=0.5", "method=ood"]
)
def test_best_takes_the_settings_of_other_searches_and_selectors(more):
    plan = make_plan(settled("experiment=best", more))
    assert plan.settings.select.name == ("shortlist" if "penalty" in more else "halving")


def test_the_baseline_differs_from_best_only_in_how_the_architecture_is_chosen():
    best, baseline = (flatten(settled(f"experiment={name}").model_dump()) for name in ("best", "baseline"))
    choosing = {"method", "search", "perturbation", "select", "command"}
    assert {key.partition(".")[0] for key in best if best[key] != baseline[key]} == choosing
    assert baseline["method.strategy"] == "transformer"


def test_a_slow_first_step_does_not_set_the_estimated_time(caplog):
    settings = small_settings("method=transformer", "train.steps=60")
    forecast = Forecast(make_plan(settings).work(), 100)
    with caplog.at_level("INFO", "oodnas"):
        for step, seconds in enumerate([60, *[1] * 20], 1):
            forecast.observe("train", step, seconds)
    assert caplog.messages == [f"Estimated total time: about {duration(60 + 59)}, before evaluation."]
