"""`select=halving`."""

import json
import math

import pytest

import oodnas
from oodnas.config.request import compose_settings
from oodnas.errors import DataError, SettingsError, StorageError, TrainingError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.pipeline.plan import make_plan
from oodnas.report.study import read_study
from oodnas.search import selectors
from oodnas.search.halving import describe_halving, plan_rounds
from oodnas.search.result import SearchResult, resolve_architecture
from oodnas.search.selection import derive
from oodnas.search.trials import Contender, Standings, Trial
from oodnas.storage.files import write_json
from oodnas.training import rewriting
from oodnas.training.trainer import Trainer
from tests.support import DEFAULT, budget_of, cli, run_toy, small, small_settings

HALVING = ("space=wide", "method=random", "select=halving", "select.size=4", "select.steps=4", "method.draws=null")
BY_LOSS = (*HALVING, "select.judge_on=shifted")
SHIFTED = (*BY_LOSS, "until=search")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("halving"), *BY_LOSS)


def losses(folder):
    return [[(one.candidate, one.steps, one.nll) for one in played] for played in Standings.read(folder).rounds]


@pytest.mark.parametrize(
    ("proposals", "expected"),
    [(8, [(8, 150), (4, 300), (2, 600)]), (5, [(5, 150), (3, 300), (2, 600)]), (2, [(2, 600)]), (0, [(0, 600)])],
)
def test_each_round_has_half_the_proposals_and_twice_the_steps(proposals, expected):
    assert plan_rounds(proposals, 600) == expected


def test_the_better_half_goes_on_beside_the_transformer_and_the_lowest_loss_wins(original):
    first, last = Standings.read(original).rounds
    assert [one.steps for one in (*first, *last)] == [2] * 5 + [4] * 3
    assert first[0].candidate == last[0].candidate == SHIPPED["transformer"]
    assert [one.candidate for one in last[1:]] == [
        one.candidate for one in sorted(first[1:], key=lambda one: one.nll)[:2]
    ]
    assert Architecture.read(original.architecture) == min(last, key=lambda one: one.nll).candidate
    assert original.read_results()["halving"] == json.loads(original.halving.read_text())
    assert not original.trials.exists()


def test_when_asked_the_highest_reliance_on_the_validation_text_goes_on_and_wins(tmp_path):
    assert small_settings(*HALVING).select.judge_by == "loss"
    folder = run_toy(tmp_path, *HALVING, "data.ood_valid=null", "select.judge_by=reliance")
    assert Standings.read(folder).judged_on == "valid"
    first, last = Standings.read(folder).rounds
    assert [one.candidate for one in last[1:]] == [
        one.candidate for one in sorted(first[1:], key=lambda one: -one.reliance)[:2]
    ]
    assert Architecture.read(folder.architecture) == max(last, key=lambda one: one.reliance).candidate
    page = folder.report.read_text()
    assert "higher is better" in page
    assert all(f"{one.reliance:.3f}" in page for one in last)


def test_the_report_shows_the_rounds(original):
    page, last = original.report.read_text(), Standings.read(original).rounds[-1]
    assert "transformer (control)" in page
    assert all(f"{one.nll:.3f}" in page for one in last)
    assert ("beat the plain Transformer" in page) == (min(one.nll for one in last[1:]) < last[0].nll)


def test_an_interrupted_halving_repeats_no_round_and_ends_alike(original, tmp_path, monkeypatch):
    measure, calls = Contender._play, []

    def interrupted(self, steps, *rest):
        standing = measure(self, steps, *rest)
        calls.append(steps)
        if len(calls) == 7:  # trained, and not yet recorded
            raise KeyboardInterrupt
        return standing

    monkeypatch.setattr(Contender, "_play", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_toy(tmp_path, *SHIFTED)
    assert losses(run_toy(tmp_path, *SHIFTED)) == losses(original)
    assert calls == [2] * 5 + [4] * 4


def test_a_round_that_is_over_keeps_its_figures_when_the_training_has_gone_on(tmp_path, monkeypatch):
    measure, seen = Contender.trial, []

    def and_the_first_round_again(self, steps, *rest):
        standing = measure(self, steps, *rest)
        seen.append((standing, measure(self, 2, *rest)))
        return standing

    monkeypatch.setattr(Contender, "trial", and_the_first_round_again)
    run_toy(tmp_path, *SHIFTED)
    first = {one.candidate: one for one, _ in seen if one.steps == 2}
    assert [again for one, again in seen[-3:]] == [first[one.candidate] for one, _ in seen[-3:]]


def diverge(monkeypatch, is_doomed, factor=math.nan):
    step = Trainer.step

    def doomed(self):
        if is_doomed(self.model):
            self.model.embedding.data.mul_(factor)
        step(self)

    monkeypatch.setattr(Trainer, "step", doomed)


def test_a_diverging_candidate_drops_out(original, tmp_path, monkeypatch):
    favourite = Standings.read(original).rounds[1][1]
    diverge(monkeypatch, lambda model: model.count_parameters() == favourite.parameters)
    folder = run_toy(tmp_path, *SHIFTED)
    first, last = losses(folder)
    assert [candidate for candidate, _, nll in first if nll is None] == [favourite.candidate]
    assert len(last) == 3
    assert favourite.candidate not in [candidate for candidate, _, _ in last]
    assert "diverged" in folder.report.read_text()


def test_a_candidate_that_blows_up_and_stays_finite_does_not_win_by_its_reliance(original, tmp_path, monkeypatch):
    _, *proposals = Standings.read(original).rounds[0]
    doomed = next(one for one in proposals if one.candidate.output_head != "following")  # that head could still copy
    diverge(monkeypatch, lambda model: model.count_parameters() == doomed.parameters, 10)
    first, last = losses(run_toy(tmp_path, *SHIFTED, "select.judge_by=reliance"))
    assert [candidate for candidate, _, nll in first if nll is None] == [doomed.candidate]
    assert doomed.candidate not in [candidate for candidate, _, _ in last]


def test_one_pair_is_judged_by_its_loss(tmp_path, caplog):
    folder = run_toy(tmp_path, *HALVING, "until=search", "select.judge_by=reliance", "data.ood_valid.pairs=1")
    record = Standings.read(folder)
    assert record.judged_by == "loss"
    assert Architecture.read(folder.architecture) == min(record.rounds[-1], key=lambda one: one.nll).candidate
    assert "one pair" in caplog.text


@pytest.mark.parametrize("aligns", [True, False])
def test_text_that_no_invented_word_changes_is_warned_of(aligns, tmp_path, caplog, monkeypatch):
    if not aligns:
        monkeypatch.setattr(rewriting, "with_invented_words", lambda pair, *_: pair)
    run_toy(tmp_path, *SHIFTED, "select.size=1")
    assert ("judges on it unchanged" in caplog.text) != aligns


def test_a_test_with_the_text_of_ood_valid_is_given_up_aloud_and_never_the_last(tmp_path, caplog):
    same = [f"+data.{key}={{toy: nearby, pairs: 200}}" for key in ("test", "tests.twin")]
    run_toy(tmp_path / "one", *HALVING, "until=data", same[0])
    assert "Test in_domain is not scored" in caplog.text
    with pytest.raises(DataError, match="only test"):
        run_toy(tmp_path / "all", *HALVING, "select.judge_on=ood_valid", "~data.tests.abroad", *same)


def test_when_all_diverge_the_run_names_the_cure(tmp_path, monkeypatch):
    diverge(monkeypatch, lambda _: True)
    with pytest.raises(TrainingError, match=r"lower train\.lr"):
        run_toy(tmp_path, *SHIFTED)


def test_a_spare_out_of_domain_corpus_judges_and_a_test_only_when_asked(original, tmp_path):
    folder = run_toy(tmp_path / "spare", *HALVING, "select.judge_by=loss", "until=search")
    assert Standings.read(folder).judged_on == "ood_valid"
    assert losses(folder)[0] != losses(original)[0]
    assert not small_settings(*HALVING, "data=demo").selects_on_ood_valid
    assert small_settings(*HALVING, "data=demo", "select.judge_on=ood_valid").learns_from_ood_valid


def test_the_plan_counts_every_step():
    work = make_plan(small_settings(*SHIFTED)).work()
    assert sum(len(one.steps) for one in work) == 5 * 2 + 3 * 2


def test_halving_on_a_corpus_that_is_not_given_is_refused():
    with pytest.raises(SettingsError, match=r"needs data\.ood_valid"):
        make_plan(small_settings(*HALVING, "select.judge_on=ood_valid", "data.ood_valid=null"))


@pytest.mark.parametrize(("nll", "is_tie"), [(3.99, True), (3.5, False)])
def test_a_near_tie_is_called_that(nll, is_tie):
    def standing(name, control, nll):
        return Trial(architecture=SHIPPED[name].to_json(), control=control, parameters=1, steps=9, seconds=1, nll=nll)

    record = Standings(
        judged_on="shifted", rounds=[[standing("transformer", True, 4), standing("paper_darts", False, nll)]]
    )
    assert ("near tie" in describe_halving(record)) == is_tie


def test_a_run_that_stopped_in_halving_gives_its_first_proposal_within_its_budget(tmp_path):
    line = (DEFAULT, "space.budget=0.7", "select.size=1", "until=search", "data.max_pairs=100")
    folder, settings = run_toy(tmp_path, *line), small_settings(*line)
    folder.architecture.unlink()
    assert not budget_of(settings, 0.7).allows(derive(SearchResult.read(folder).operation_weights))
    _, proposal = Standings.read(folder).rounds[0]
    assert resolve_architecture(str(tmp_path), settings.model.layers) == proposal.candidate


def test_a_candidates_own_settings_hold_in_its_trial_its_training_and_a_later_run(tmp_path, monkeypatch):
    own = SHIPPED["transformer"].with_overrides({"model.dropout": 0.25, "train.lr": 0.0123})
    write_json(tmp_path / "own.json", own.to_json())
    diverge(monkeypatch, lambda model: all(getattr(part, "rate", None) != 0.25 for part in model.modules()))
    folder = run_toy(tmp_path / "run", f"architecture={tmp_path / 'own.json'}", "select=halving", "select.steps=2")
    control, trial = Standings.read(folder).rounds[0]
    assert (control.nll, trial.candidate) == (None, own)
    assert max(record["lr"] for record in folder.metrics.read()) == pytest.approx(0.0123)
    again = run_toy(tmp_path / "again", f"architecture={folder.path}")
    assert oodnas.load(again.model).config.model.dropout == 0.25


@pytest.mark.parametrize(
    ("overrides", "typed", "fault"),
    [
        ({"data.max_tokens": 30}, "seed=1", "cannot set data.max_tokens"),
        ({"model.dropout": "high"}, "seed=1", "their numbers"),
        ({"model.dropout": 1.5}, "seed=1", "overrides of an architecture.*\nmodel.dropout: should be less than 1"),
        ({"model.dropout": 0.2}, "model.dropout=0.3", "has its own value"),
    ],
)
def test_overrides_that_cannot_hold_are_refused(tmp_path, overrides, typed, fault):
    write_json(tmp_path / "mine.json", SHIPPED["transformer"].to_json() | {"format": 3, "overrides": overrides})
    with pytest.raises(SettingsError, match=fault):
        make_plan(small_settings(f"architecture={tmp_path / 'mine.json'}", typed))


def test_a_rival_too_large_for_the_machine_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="GB, and this machine"):
        make_plan(small_settings(*HALVING, f"select.also=[{given(tmp_path, width=16384, layers=256)}]"))


def given(folder, **overrides):
    """Write the Transformer with these values of `model.*` as its own, and return the file."""
    own = SHIPPED["transformer"].with_overrides({f"model.{key}": value for key, value in overrides.items()})
    write_json(folder / "given.json", own.to_json())
    return folder / "given.json"


def test_a_preset_of_sizes_is_refused_beside_an_architectures_own(tmp_path):
    line = ["data=toy", "model=small", f"architecture={given(tmp_path, width=32)}", "out=unused"]
    with pytest.raises(SettingsError, match=r"model\.width: .* has its own value"):
        make_plan(compose_settings(line))


@pytest.mark.parametrize(
    ("entry", "meant"),
    [({"override": {}}, "overrides"), ({"model.width": 32}, "overrides"), ({"output-head": "pointer"}, "output_head")],
)
def test_a_misplaced_entry_of_an_architecture_is_refused_and_a_note_is_not(entry, meant):
    content = SHIPPED["transformer"].to_json() | {"comment": "mine"}
    assert Architecture.from_json(content, "mine.json") == SHIPPED["transformer"]
    with pytest.raises(StorageError, match=f'mine.json: .* under "{meant}"'):
        Architecture.from_json(content | entry, "mine.json")


@pytest.mark.parametrize("line", [("architecture={}",), ("method=random", "select.also=[{}]")])
def test_a_given_rival_is_planned_at_its_own_size(tmp_path, line):
    line = [text.format(given(tmp_path, ffn=48)) for text in line]
    settings = small_settings("select=halving", "select.steps=4", *line)
    work = selectors.build_selector(settings).work(1)
    steps = {ffn: sum(len(one.steps) for one in work if one.blueprint.sizes.ffn == ffn) for ffn in (24, 48)}
    assert steps == {24: 4 if settings.architecture else 8, 48: 4}


def test_own_sizes_hold_in_the_reverse_model_and_through_fine_tuning(tmp_path):
    def run(name, *line):
        line = small(*line, "data.max_pairs=100", "data.check_languages=false", "until=train", f"out={tmp_path / name}")
        assert cli("run", *(one for one in line if not one.startswith(("model.", "search.")))) == 0

    (text := tmp_path / "text.txt").write_text("kika mebe\ngali baba\n")
    run("first", f"architecture={given(tmp_path, width=8, layers=1)}", f"back_translation.text={text}")
    run("tuned", f"init_from={tmp_path / 'first'}")
    for name in ("first", "first/reverse", "tuned"):
        sizes = oodnas.load(tmp_path / name).config.model
        assert (sizes.width, sizes.layers) == (8, 1)


def test_a_report_does_not_average_runs_of_an_edited_architecture_file(tmp_path):
    for seed, dropout in enumerate((0.2, 0.3)):
        line = (f"architecture={given(tmp_path, dropout=dropout)}", f"seed={seed}", "until=search")
        run_toy(tmp_path / "runs" / str(seed), *line)
    assert len({system.label for system in read_study([tmp_path / "runs"]).all_systems}) == 2


def test_a_trial_cannot_go_back_to_fewer_steps(tmp_path, monkeypatch):
    def backwards(judge, controls, proposals):
        for steps in (2, 1):
            judge.play_round(controls, steps)

    monkeypatch.setattr(selectors, "run_halving", backwards)
    with pytest.raises(ValueError, match="already trained past step 1"):
        run_toy(tmp_path, *HALVING)
