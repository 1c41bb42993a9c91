import json
import math
import re
import subprocess
import sys

import pytest
import torch
from scipy.stats import ttest_ind

import oodnas
from oodnas.errors import SettingsError
from oodnas.report.comparison import compare, t_test
from oodnas.report.contents import choice_table
from oodnas.report.study import label_systems, read_study
from oodnas.report.terminal import run_summary, sweep_summary
from oodnas.storage.files import write_json
from oodnas.storage.sweep import JobRecord
from oodnas.translation.scores import failure_rates, loops
from tests.report.support import PAIRS, report


def abroad(folder, metric="chrf"):
    (comparison,) = compare(read_study([folder]))
    return [d for d in comparison.differences if (d.test.name, d.metric) == ("abroad", metric)]


def test_scores_are_those_of_the_sacrebleu_command(add_run, tmp_path):
    folder = add_run("ood")
    (tmp_path / "references").write_text("".join(f"{reference}\n" for _, reference in PAIRS))
    line = f"{tmp_path}/references -i {folder.translations}/abroad.txt -m bleu chrf --chrf-word-order 2 -b -w 6"
    printed = json.loads(subprocess.check_output([sys.executable, "-m", "sacrebleu", *line.split()]))
    ours = folder.read_results()["tests"]["abroad"]
    assert [ours["bleu"], ours["chrf"]] == pytest.approx(printed, abs=1e-6)


def test_a_real_lead_passes_both_tests_and_the_t_test_is_scipys(add_run, tmp_path, capsys):
    scores = [
        [add_run(method, seed, right + seed**2).read_results()["tests"]["abroad"]["chrf"] for seed in range(3)]
        for method, right in (("ood", 30), ("transformer", 10))
    ]
    (difference,) = abroad(tmp_path)
    assert difference.t_test_p == pytest.approx(ttest_ind(*scores).pvalue)
    assert 0 < difference.bootstrap.low < difference.lead < difference.bootstrap.high
    assert (difference.bootstrap.p < 0.01, difference.verdict) == (True, "better")
    output = report(capsys, tmp_path)
    assert re.search(r"ood leads transformer by .* out of domain", output)
    assert re.search(r"ood +abroad +chrF\+\+ .* better\n", output)
    assert f"{torch.tensor(scores[0]).mean():.1f} ± {torch.tensor(scores[0]).std():.1f}" in output
    assert "transformer trails ood" in report(capsys, tmp_path, "--baseline", "ood")
    assert "Lead over" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("seeds", [1, 2])
def test_identical_systems_are_not_called_different(add_run, tmp_path, seeds):
    for method in ("transformer", "ood"):
        for seed in range(seeds):
            add_run(method, seed)
    for (difference,) in (abroad(tmp_path, "chrf"), abroad(tmp_path, "bleu")):
        assert (difference.bootstrap.p, difference.verdict) == (1, "no clear difference")
    assert (t_test([1, 1], [1, 1]), t_test([1, 1], [2, 2])) == (1, None)


def test_one_seed_gives_no_deviation_and_no_t_test_and_says_why(add_run, tmp_path, capsys):
    add_run("transformer"), add_run("ood", right=35)
    output = report(capsys, tmp_path)
    assert "±" not in output
    assert "One seed gives no deviation and no t-test" in output
    assert abroad(tmp_path)[0].t_test_p is None


def test_only_runs_that_differ_in_nothing_but_the_seed_are_averaged(add_run, tmp_path):
    add_run("ood"), add_run("ood", seed=1, pairs=PAIRS[:30]), add_run("ood", seed=2, lambda_mmd=2.0)
    add_run("transformer"), add_run("transformer", lambda_mmd=2.0)  # which it does not use
    study = read_study([tmp_path])
    (comparison,) = compare(study)
    assert [len(system.runs) for system in comparison.systems] == [1] * 4
    assert len({system.label for system in comparison.systems}) == 4
    assert [test.label for test in comparison.tests] == ["in_domain", "abroad", "abroad #2"]
    assert len(abroad(tmp_path)) == 2
    assert study.left_out == [("run4", "not counted: it has the settings and the seed of run3")]


def test_loops_and_lost_numbers_and_placeholders():
    assert all(map(loops, ["die die die", "Tabellenllenllen", "so ein Haus ein Haus ein Haus"]))
    assert not any(map(loops, ["die die Katze", "1000000", "......", ""]))
    pairs = [("1,500 of %(n)s and 2", "1.500 von %(n)s und zwei"), ("7 {x} %s", "7 {x} %s"), ("no no no", "na na na")]
    rates = failure_rates(["1500 von %(m)s", "70 {x} %s ab ab ab", "ne ne ne"], pairs)
    assert rates == pytest.approx({"looping": 100 / 3, "lost_numbers": 50, "lost_placeholders": 100 / 3})
    assert failure_rates(["a"], [("b", "c")])["lost_numbers"] is None


def test_bits_per_character_of_a_model_that_knows_nothing(searched):
    translator, pairs = oodnas.load(searched.model), searched.read_test("abroad")[0]
    translator.model.embedding.data.zero_()
    tokens = sum(map(len, translator.tokenizer.encode(reference for _, reference in pairs)))
    expected = tokens * math.log2(len(translator.tokenizer)) / sum(len(reference) for _, reference in pairs)
    assert translator.bits_per_character(pairs) == pytest.approx(expected)


def test_a_baseline_may_be_named_by_its_first_words_unless_they_fit_several(add_run, tmp_path):
    add_run("transformer")
    add_run("ood", lambda_mmd=1.0)
    assert compare(read_study([tmp_path]), "ood")[0].baseline.label == "ood lambda_mmd=1.0"
    add_run("ood", lambda_mmd=2.0)
    with pytest.raises(SettingsError, match=r"Choose from .*lambda_mmd=2"):
        compare(read_study([tmp_path]), "ood")


def test_the_baseline_is_the_transformer_with_the_plainest_recipe(add_run, tmp_path):
    robust = {"name": "robust", "copying_start": True, "invented_words": 0.3}
    add_run("ood", recipe=robust)
    add_run("transformer", recipe=robust)
    assert compare(read_study([tmp_path]))[0].baseline.label == "transformer"
    add_run("transformer")
    assert compare(read_study([tmp_path]))[0].baseline.label == "transformer recipe=plain"


def test_a_test_that_only_some_seeds_have_is_compared_on_those(add_run, tmp_path):
    for method in ("transformer", "ood"):
        lacking = add_run(method, seed=0)
        results = lacking.read_results()
        del results["tests"]["abroad"]
        write_json(lacking.results, results)
        add_run(method, seed=1, right=30 if method == "ood" else 10)
    (difference,) = abroad(tmp_path)
    assert (difference.t_test_p, difference.bootstrap.low > 0) == (None, True)


@pytest.mark.parametrize(
    ("commands", "labels"),
    [
        (["data=demo seed=1 out=a"], ["default"]),
        (["data=demo experiment=best train.steps=9"], ["best"]),
        (["search=pdarts lambda_mmd=1", "search=pdarts lambda_mmd=2"], ["lambda_mmd=1", "lambda_mmd=2"]),
        (["data=demo search=pdarts", "data=demo experiment=baseline"], ["search=pdarts", "baseline"]),
        (["experiment=best", "experiment=best kernel=imq method=l2"], ["best", "l2 kernel=imq"]),
        (["search.steps=9 select.size=2 search=pdarts effort=2", "experiment=baseline"], ["search=pdarts", "baseline"]),
    ],
)
def test_systems_are_labelled_by_what_was_typed(searched, commands, labels):
    assert label_systems([(searched.read_config() | {"command": line.split()}, {}) for line in commands]) == labels


def test_labels_that_would_be_equal_gain_a_setting_that_was_typed(searched):
    systems = [
        (searched.read_config() | {"command": command}, {"search.lr": steps, "search.steps": steps})
        for steps, command in ((1, []), (9, ["search.steps=9", "select.size=2", "select.steps=4"]))
    ]
    assert label_systems(systems) == ["default search.steps=1", "default search.steps=9"]


def test_scores_on_different_validation_text_get_columns_of_their_own(add_run, tmp_path, capsys):
    folders = add_run("transformer"), add_run("ood", fingerprints={"valid": "other text"})
    table = choice_table(compare(read_study([tmp_path]))[0])
    assert table.headers == ["System", "Validation", "Validation #2"]
    assert [[cell == "-" for cell in row[1:]] for row in table.rows] == [[False, True], [True, False]]
    assert "Validation #2,validation_chrf" in report(capsys, tmp_path, "--format", "csv")
    jobs = [JobRecord(n, folder.path, {"data": str(n)}, None) for n, folder in enumerate(folders)]
    assert "valid chrF++ #2" in sweep_summary(jobs)


def test_a_tiny_test_gets_no_lead_and_no_verdict(add_run, tmp_path, capsys):
    for seed in range(2):
        add_run("transformer", seed, 0, PAIRS[:3]), add_run("ood", seed, 2 + seed, PAIRS[:3])
    output = report(capsys, tmp_path)
    assert not re.search(r"ood (leads|trails|ties)|  better|scores highest", output)
    assert re.search(r"Too few pairs to compare models.*abroad \(3\)", output)
    assert "have no test in common with at least 30 pairs" in output


def test_fine_tuning_shows_a_change_only_on_enough_pairs(add_run):
    folder = add_run("transformer", right=30)
    results = folder.read_results()
    before = {name: test | {"chrf": test["chrf"] - 2.3} for name, test in results["tests"].items()}
    write_json(folder.results, results | {"start": {"name": "old", "parameters": 1, "tests": before}})
    assert re.search(r"change +too few pairs +\+2\.3", run_summary(folder))
