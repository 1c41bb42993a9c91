"""The examples of docs/extending.md, run as they are written there, and the ways to load them."""

import json
import re
import sys
from itertools import islice

import pytest

import oodnas
from oodnas import plugins
from oodnas.model.operations import OPERATIONS
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.baselines import PROGRAMS
from oodnas.problems.discrepancy import DISTANCES, KERNELS
from oodnas.problems.hypergradients import HYPERGRADIENTS
from oodnas.problems.perturbation import PERTURBATIONS
from oodnas.search.selection import without_equivalents
from oodnas.search.selectors import SELECTORS
from oodnas.search.strategies import STRATEGIES
from oodnas.search.trials import Standings
from tests import test_model
from tests.support import DEFAULT, ROOT, cli, command, make_program, run_toy, small_settings, space_of

TABLES = (OPERATIONS, OUTPUT_HEADS, POSITION_SCHEMES, STRATEGIES, SELECTORS, KERNELS, HYPERGRADIENTS)
TABLES += (PERTURBATIONS, DISTANCES, PROGRAMS)
EXAMPLES = {
    re.search(r'^[A-Z_]+\["(\w+)"\] = ', code, re.MULTILINE)[1]: code
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
}


def forget_registrations():
    for table in TABLES:
        for name in table.keys() - table.shipped:
            del table[name]


@pytest.fixture(autouse=True)
def examples_as_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, code in EXAMPLES.items():
        (tmp_path / f"{name}.py").write_text(code)
    yield
    forget_registrations()


def load(*names):
    plugins.load_plugins(f"{name}.py" for name in names)


@pytest.mark.parametrize("name", ["swish", "token_shift", "cosine", "no_positions"])
def test_a_part_of_the_model_passes_the_models_own_tests(name):
    load(name)
    test_model.test_stepwise_decoding_equals_the_whole_pass(name, "before")
    test_model.test_a_sentence_alone_equals_the_same_in_a_padded_batch(name, "before")
    test_model.test_no_future_token_leaks(name)


def test_the_search_weighs_them_and_a_model_that_uses_them_needs_its_plugins(tmp_path):
    load("swish", "cosine")
    space = ["space.operations=[ffn]", "space.include=[swish,cosine,rotary]", "space.per_layer=true", "model.layers=2"]
    searched = run_toy("searched", *space, "until=search").read_search()["stages"][-1]["operations"]
    assert [list(weights) for weights in searched.values()] == [
        *[["ffn", "swish"]] * 8,
        ["sinusoidal", "rotary"],
        ["softmax", "cosine"],
    ]
    assert all(abs(weight - 0.5) > 1e-3 for weights in searched.values() for weight in weights.values())

    mine = {"encoder": [["swish", "ffn"], ["ffn", "glu"]], "decoder": ["swish", "ffn"], "positions": "rotary"}
    mine = {"format": 2, **mine, "output_head": "cosine"}
    (tmp_path / "mine.json").write_text(json.dumps(mine))
    folder = run_toy("trained", "architecture=mine.json", "model.layers=2", "plugins=[swish.py,cosine.py]")
    assert folder.read_results()["architecture"] == mine
    source = folder.read_test("abroad")[0][0][0]
    (translation,) = oodnas.load(folder.model).translate([source])
    options = ("--plugin", "swish.py", "--plugin", "cosine.py")
    assert command("translate", folder.model, *options, input=source, text=True).stdout == f"{translation}\n"

    forget_registrations()
    (tmp_path / "swish.py").write_text("raise SystemExit('a stored file caused an import')")
    with pytest.raises(oodnas.OodnasError, match=r"no operation 'swish'.*--plugin"):
        oodnas.load(folder.path)
    assert cli("report", folder.path) == 0


def test_an_installed_plugin_is_found_by_its_entry_point(tmp_path, monkeypatch, caplog):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("[oodnas.plugins]\nbroken = absent\nswish = swish\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugins._load_installed.cache_clear()
    folder = run_toy("run", "method=random", "space.operations=[swish]")
    del sys.modules["swish"]
    assert oodnas.load(folder.model).architecture.encoder == ("swish", "swish")
    assert "The installed plugin broken cannot be imported" in caplog.text


def test_registering_changes_no_space_and_a_run_says_so(caplog):
    before = space_of()
    load("swish", "cosine", "no_positions")
    assert space_of() == before
    run_toy("run", "method=random", "until=data")
    assert "space.include=[swish]" in caplog.text


def test_a_strategy_and_a_selector_work_together_and_name_their_system(capsys):
    line = ("method.strategy=smallest", "select.name=best_dropout", "select.steps=2", "data.max_pairs=300")
    folder = run_toy("run", "plugins=[smallest.py,best_dropout.py]", *line)
    [trials] = Standings.read(folder).rounds
    assert [one.candidate.overrides for one in trials] == [(("model.dropout", rate),) for rate in (0.0, 0.1, 0.3)]
    assert len({one.nll for one in trials}) == 3
    settings, pieces = small_settings(), len(oodnas.load(folder.model).tokenizer)
    draws = (Seq2Seq(one.candidates(), settings.model, pieces) for one in islice(space_of().draws(0), 20))
    assert {one.parameters for one in trials} == {min(model.count_parameters() for model in draws)}
    assert folder.read_results()["architecture"] == min(trials, key=lambda trial: trial.nll).architecture
    assert cli("report", "run") == 0
    assert "method.strategy=smallest select.name=best_dropout" in capsys.readouterr().out


def test_a_plugins_judge_uses_the_out_of_domain_text_that_is_asked_for():
    line = ("plugins=[best_dropout.py]", "method=random", "select.name=best_dropout", "select.judge_on=ood_valid")
    assert Standings.read(run_toy("run", *line, "select.steps=1", "until=search")).judged_on == "ood_valid"


def gradient_sizes(*overrides):
    program = make_program(*overrides)
    program.step()
    return [program.measure()[key] for key in ("perturbation/distance", "architecture/indirect_gradient")]


def test_a_kernel_and_a_hypergradient_are_really_used():
    load("cauchy", "identity")
    ours, usual = gradient_sizes("kernel.name=cauchy", "hypergradient.name=identity"), gradient_sizes()
    assert ours[0] != pytest.approx(usual[0], rel=0.01)
    assert ours[1] > 10 * usual[1]  # it lacks the learning rate


BRIEF = (DEFAULT, "search.steps=8", "search.warmup_steps=2", "select=top", "data.max_pairs=200", "until=search")


def logged(folder, key):
    return [record[key] for record in folder.metrics.read() if key in record]


def test_a_perturbation_and_a_distance_run_through_the_stages():
    line = ("plugins=[by_position.py,angle.py]", "perturbation.name=by_position", "method.distance=angle")
    folder = run_toy("run", *BRIEF, *line, "search=pdarts", "lambda_mmd=100")
    angles = logged(folder, "perturbation/distance")
    assert 0 <= angles[0] < 0.01 < 0.1 < angles[-1] <= 2
    assert folder.read_search()["shift"]["common_share"] > 0.1  # every sentence has the first positions


@pytest.mark.parametrize("hypergradient", ["darts", "first_order"])
def test_a_programs_own_variable_is_moved_by_the_hypergradient_alone(hypergradient):
    line = ("plugins=[learned_noise.py]", "method.program=learned_noise", f"hypergradient={hypergradient}")
    sizes = logged(run_toy("run", *BRIEF, *line), "weights/noise")
    assert (len(set(sizes)) > 1) == (hypergradient == "darts")


@pytest.mark.parametrize("key", ["perturbation.name", "method.distance", "method.program"])
def test_an_unknown_part_of_the_levels_is_refused_before_any_data(tmp_path, key):
    with pytest.raises(oodnas.OodnasError, match=f"{key}: there is no .* 'mine'.*plugins="):
        run_toy("run", f"{key}=mine")
    assert not (tmp_path / "run").exists()


def test_the_stateful_example_is_accepted_and_translates():
    folder = run_toy("run", "plugins=[token_shift.py]", "method=random", "space.operations=[token_shift]")
    assert folder.read_results()["architecture"]["decoder"] == ["token_shift"] * 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(0, 0, 1, 0))[:, :-1]", "(0, 0, 0, 1))[:, 1:]", "sees future tokens"),
        ("[:, :-1]", "[:, :-1] + self.training * x.mean(1, keepdim=True)", "sees future tokens"),
        ("def step(", "def unused(", "decodes differently"),
    ],
)
@pytest.mark.parametrize("line", ["space.include=[token_shift]", "architecture=mine.json"])
def test_an_operation_that_would_spoil_the_decoder_is_refused_before_training(tmp_path, old, new, message, line):
    (tmp_path / "bad.py").write_text(EXAMPLES["token_shift"].replace(old, new))
    (tmp_path / "mine.json").write_text('{"format": 1, "encoder": ["ffn", "ffn"], "decoder": ["token_shift", "ffn"]}')
    with pytest.raises(oodnas.OodnasError, match=f"'token_shift' {message}"):
        run_toy("run", "plugins=[bad.py]", line)
    assert not (tmp_path / "run").exists()


def test_a_plugin_cannot_replace_a_shipped_part():
    with pytest.raises(oodnas.OodnasError, match="Choose another name"):
        OPERATIONS["ffn"] = OPERATIONS["glu"]


def test_endless_proposals_end_with_their_space():
    assert len(list(without_equivalents(space_of("space.operations=[ffn,identity]").draws(0)))) == 9


def test_a_plugin_that_fails_is_named_with_its_line(tmp_path):
    (tmp_path / "bad.py").write_text("\n\n1 / 0\n")
    with pytest.raises(oodnas.OodnasError, match=r"bad.py cannot be imported: ZeroDivisionError.*line 3"):
        load("bad")
