import csv
import io
import json
import math
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import torch
from scipy.stats import ttest_ind

import oodnas
from oodnas.errors import SettingsError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.report.answers import answer_questions
from oodnas.report.comparison import compare, t_test
from oodnas.report.contents import choice_table
from oodnas.report.study import label_systems, read_study
from oodnas.report.terminal import run_summary, sweep_summary
from oodnas.storage.files import write_json
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import JobRecord, add_jobs
from oodnas.translation.scores import failure_rates, loops, score
from tests.support import cli, numbered_pairs, run_toy, small

PAIRS = numbered_pairs(40)
HOSTILE = "=1+1 <script>alert(1)</script> & 50% \\input{x} | *a*"


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("searched"), "hypergradient=first_order")


@pytest.fixture
def add_run(searched, tmp_path):
    """Copies a real run, as if it had had these settings and got this many translations right."""

    def add(method, seed=0, right=20, pairs=PAIRS, method_=(), **settings):
        folder = RunFolder(tmp_path / f"run{len(list(tmp_path.iterdir()))}")
        shutil.copytree(searched.path, folder.path, ignore=shutil.ignore_patterns("checkpoints", "model"))
        config, results = folder.read_config(), folder.read_results()
        config["method"]["name"], config["fingerprints"]["tests.abroad"] = method, str(len(pairs))
        config["method"]["strategy"] = method if method in ("transformer", "random") else "differentiable"
        config["method"].update(method_)
        typed = [f"{key}={value}" for key, value in settings.items() if not isinstance(value, dict)]
        sections = {key: config[key] | value for key, value in settings.items() if isinstance(value, dict)}
        config["command"] += [f"method={method}", f"seed={seed}", *typed]
        folder.write_config(config | {"seed": seed} | settings | sections)
        translations = [pair[row < right] for row, pair in enumerate(pairs)]
        folder.write_test("abroad", pairs, translations)
        results["tests"]["abroad"] |= score(translations, pairs, "xb") | {"fingerprint": str(len(pairs))}
        write_json(
            folder.results, results | {"search": None if method in ("transformer", "random") else results["search"]}
        )
        return folder

    return add


def abroad(folder, metric="chrf"):
    (comparison,) = compare(read_study([folder]))
    return [d for d in comparison.differences if (d.test.name, d.metric) == ("abroad", metric)]


def report(capsys, *arguments):
    assert cli("report", *arguments) == 0
    return capsys.readouterr().out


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


@pytest.mark.parametrize("form", ["text", "markdown", "csv", "latex", "html"])
def test_unfinished_failed_and_damaged_runs_are_listed(add_run, tmp_path, capsys, form):
    add_run("transformer")
    add_run("ood").results.unlink()
    add_run("random").results.write_text("{")
    add_jobs(tmp_path, [JobRecord(0, tmp_path / "never", {}, "no such file")])
    output = report(capsys, tmp_path, "--format", form)
    for listed in ("run1.*unfinished: it has reached step 4 of train", "run2.*unreadable", "never.*failed: no such"):
        assert re.search(listed, output)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)


def test_text_and_names_stay_text_in_every_format(add_run, tmp_path, capsys):
    pairs = [(HOSTILE, HOSTILE), *PAIRS]
    add_run("transformer", pairs=pairs), add_run("ood", pairs=pairs, architecture="<script>&.json")
    page = Page(report(capsys, tmp_path, "--format", "html"))
    assert (HOSTILE in page.texts, "script" in page.tags) == (True, False)
    assert "ood architecture=<script>&.json" in page.texts
    assert HOSTILE in report(capsys, tmp_path)
    cells = [row["text"] for row in csv.DictReader(io.StringIO(report(capsys, tmp_path, "--format", "csv")))]
    assert (f"'{HOSTILE}" in cells, HOSTILE in cells) == (True, False)
    markdown, latex = (report(capsys, tmp_path, "--format", form) for form in ("markdown", "latex"))
    assert r"=1+1 &lt;script&gt;alert(1)&lt;/script&gt; &amp; 50% \\input{x} \| \*a\*" in markdown
    assert r"/script\textgreater{} \& 50\% \textbackslash{}input\{x\} \textbar{}" in latex
    assert "<script" not in markdown + latex


def test_every_run_writes_a_page_that_needs_nothing_else(searched):
    page = Page(searched.report.read_text())
    assert not page.attributes & {"src", "href"}
    titles = ["Operation weights: decoder, node 2", "II, perturbation", "How far each domain is", "Local angles"]
    assert {*titles, "abroad", *searched.read_results()["architecture"]["decoder"]} <= set(page.texts)


def test_the_lambda_curve_appears_where_lambda_varies_and_the_users_own_page_is_kept(add_run, tmp_path, capsys):
    add_run("ood"), add_run("ood", lambda_mmd=0.5)
    (tmp_path / "report.html").write_text("mine")
    assert "Validation chrF++ by lambda" in report(capsys, tmp_path, "--format", "html")
    assert "lambda_mmd=0.5" in report(capsys, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
    assert cli("report", tmp_path / "absent") == 1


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


def test_a_comparison_on_unequal_terms_says_so(add_run, tmp_path, capsys):
    add_run("transformer"), add_run("ood", decode={"beam": 8, "length_penalty": 0.6})
    assert "also differs from transformer in decode.beam (8 against 4)." in report(capsys, tmp_path)


def test_a_report_never_replaces_a_folder(add_run, tmp_path, capsys):
    folder = add_run("ood")
    assert cli("report", tmp_path, "--out", folder.path) == 1
    assert "is a folder" in capsys.readouterr().err
    assert folder.results.is_file()


def test_a_baseline_may_be_named_by_its_first_words_unless_they_fit_several(add_run, tmp_path):
    add_run("transformer")
    add_run("ood", lambda_mmd=1.0)
    assert compare(read_study([tmp_path]), "ood")[0].baseline.label == "ood lambda_mmd=1.0"
    add_run("ood", lambda_mmd=2.0)
    with pytest.raises(SettingsError, match=r"Choose from .*lambda_mmd=2"):
        compare(read_study([tmp_path]), "ood")


def test_a_later_seed_that_has_failed_is_warned_of(add_run, tmp_path, capsys):
    add_run("ood", seed=0)
    failed = add_run("ood", seed=1)
    results = failed.read_results()
    results["tests"]["abroad"]["looping"] = 50
    write_json(failed.results, results)
    assert re.search("A model of paper ood loops on .*abroad", report(capsys, tmp_path))


def test_the_baseline_is_the_transformer_with_the_plainest_recipe(add_run, tmp_path):
    robust = {"name": "robust", "copying_start": True, "invented_words": 0.3}
    add_run("ood", recipe=robust)
    add_run("transformer", recipe=robust)
    assert compare(read_study([tmp_path]))[0].baseline.label == "transformer"
    add_run("transformer")
    assert compare(read_study([tmp_path]))[0].baseline.label == "transformer recipe=plain"


def test_a_sweep_that_stops_after_the_search_gets_its_report(tmp_path, capsys):
    line = small("hypergradient=first_order", "space.operations=[ffn,glu]", "seed=0,1", "until=search")
    assert cli("run", "-m", *line, f"out={tmp_path}") == 0
    folders = [RunFolder(tmp_path / f"seed-{seed}") for seed in (0, 1)]
    capsys.readouterr()
    output = report(capsys, tmp_path)
    assert "unfinished" not in output
    for seed, folder in enumerate(folders):
        search = folder.read_search()
        moved, found = search["convergence"]["distance_from_uniform"], Architecture.read(folder.architecture)
        assert re.search(rf"seed {seed} +{moved:.1%} +0.0% +{re.escape(str(found))}", output)
        assert f"{search['shift']['nll_gap']:+.3f}" in output
    winners = [Architecture.read(folder.architecture).decoder[1] for folder in folders]
    agreement = r"\+1.00 +\w+ \(2 of 2\)" if winners[0] == winners[1] else r"-1.00 +\w+ \(1 of 2\)"
    assert re.search(f"decoder, node 2 +{agreement}", output)
    for page in (tmp_path / "report.html", folders[0].report):
        assert {"Operation weights: decoder, node 2", "Local angles", "Convergence and the shift"} <= set(
            Page(page.read_text()).texts
        )
    assert "stable_since" in report(capsys, tmp_path, "--format", "csv")


def test_a_test_that_only_some_seeds_have_is_compared_on_those(add_run, tmp_path):
    for method in ("transformer", "ood"):
        lacking = add_run(method, seed=0)
        results = lacking.read_results()
        del results["tests"]["abroad"]
        write_json(lacking.results, results)
        add_run(method, seed=1, right=30 if method == "ood" else 10)
    (difference,) = abroad(tmp_path)
    assert (difference.t_test_p, difference.bootstrap.low > 0) == (None, True)


def answers(folder):
    (systems,) = read_study([folder]).systems.values()
    found = {question: " ".join(sentences) for question, sentences in answer_questions(systems).items()}
    topics = ("the Transformer", "random draws", "level II", "lambda", "hypergradient")
    untested = re.findall(r"with (.*?)(?:;|\.$)", found.pop("Not tested", ""))
    said = found | {cure: f"Not tested: {cure}" for cure in untested}
    return [next(answer for question, answer in said.items() if topic in question) for topic in topics]


def with_another_architecture(folder):
    write_json(folder.results, folder.read_results() | {"architecture": SHIPPED["paper_darts"].to_json()})


def test_a_lone_run_names_in_one_line_the_run_that_would_answer_each_question(searched):
    (systems,) = read_study([searched.path]).systems.values()
    ((title, (line,)),) = answer_questions(systems).items()
    cures = ["experiment=baseline", "method=random", "method.shift=none", "another lambda_mmd", "another hypergradient"]
    assert (title, [cure for cure in cures if f"with {cure}" in line]) == ("Not tested", cures)


def test_the_search_is_set_against_the_transformer_and_the_draws(add_run, tmp_path):
    for method, right in (("ood", 30), ("transformer", 10), ("random", 29)):
        for seed in range(3):
            add_run(method, seed, right + seed**2)
    transformer, draws, *_ = answers(tmp_path)
    assert re.fullmatch(r"Yes\. ood leads transformer by .* out of domain\. The seeds bear that out .*", transformer)
    assert re.fullmatch(r"Not clearly\. ood leads random by .* within the noise of the seeds .*", draws)


@pytest.mark.parametrize(("right", "answer"), [(10, "It seems not. ood trails"), (20, "No. ood ties")])
def test_a_search_that_does_not_lead_is_said_not_to(add_run, tmp_path, right, answer):
    add_run("ood", right=right), add_run("transformer", right=20)
    assert answers(tmp_path)[0].startswith(answer)


def test_level_two_is_judged_against_the_run_that_lacks_only_it(add_run, tmp_path):
    add_run("ood"), add_run("ood", right=5, method_={"shift": "none"}, search={"steps": 9})
    assert answers(tmp_path)[2].startswith("Not tested")
    add_run("bilevel", method_={"shift": "none", "judge_on": "half"})
    assert re.fullmatch(
        r"ood .* and bilevel chose the same architecture\. ood .* ties with bilevel.*", answers(tmp_path)[2]
    )


@pytest.mark.parametrize(
    ("question", "setting"),
    [(3, {"lambda_mmd": 0.5}), (3, {"lambda_mmd": 0.0}), (4, {"hypergradient": {"name": "sama"}})],
    ids=str,
)
def test_a_setting_is_said_to_change_the_architecture_and_the_score_only_if_it_did(
    add_run, tmp_path, question, setting
):
    add_run("ood"), (other := add_run("ood", **setting))
    assert re.search(r"chose the same architecture\. .* ties with ", answers(tmp_path)[question])
    shutil.rmtree(other.path)
    with_another_architecture(add_run("ood", right=30, **setting))
    assert re.search(r"2 different architectures\. .* leads .* by \d.* may be luck", answers(tmp_path)[question])
    assert answers(tmp_path)[7 - question].startswith("Not tested")


@pytest.mark.parametrize("form", ["text", "markdown", "latex", "html"])
def test_the_scores_come_first_and_such_a_report_can_be_written_again(add_run, tmp_path, form):
    add_run("ood"), add_run("transformer")
    for _ in range(2):
        assert cli("report", tmp_path, "--format", form, "--out", tmp_path / "out") == 0
    text = (tmp_path / "out").read_text().rpartition("</style>")[2]
    order = ["for copying the source", "from 0 to 100", "Seeds", PAIRS[0][0], "Did the search", "Indirect sh", "Moses"]
    assert sorted(order, key=text.index) == order


@pytest.mark.parametrize(
    ("name", "form"),
    [("r.HTML", "html"), ("r.md", "markdown"), ("r.csv", "csv"), ("r.tex", "latex"), ("r.txt", "text")],
)
def test_the_suffix_of_out_chooses_the_format_unless_one_is_named(add_run, tmp_path, capsys, name, form):
    add_run("ood"), add_run("transformer")
    for options, expected in (([], form), (["--format", "text"], "text")):
        assert cli("report", tmp_path, "--out", tmp_path / name, *options) == 0
        assert cli("report", tmp_path, "--out", tmp_path / "named", "--format", expected) == 0
        assert (tmp_path / name).read_bytes() == (tmp_path / "named").read_bytes()


def test_the_opening_is_about_the_best_system_on_validation_text_and_not_on_the_tests(add_run, tmp_path, capsys):
    for method, right, validation in (("transformer", 40, 1), ("ood", 20, 2)):
        results = (folder := add_run(method, right=right)).read_results()
        results["validation"] |= {"chrf": validation, "pairs": 30}
        results["tests"]["abroad"] |= {"word_for_word_chrf": 12.34, "copy_chrf": 5.67}
        write_json(folder.results, results)
    assert (
        f"ood scores highest. Out of domain, it scores {results['tests']['abroad']['chrf']:.1f} chrF++, against 12.3 "
        "for a word-for-word table and 5.7 for copying the source."
    ) in report(capsys, tmp_path)


def test_one_latex_table_has_a_caption_the_users_labels_and_the_best_in_bold(add_run, tmp_path, capsys):
    plain = add_run("transformer", right=10)
    results = (folder := add_run("ood", right=40)).read_results()
    results["tests"]["abroad"]["bits_per_character"] += 1
    write_json(folder.results, results)
    line = (tmp_path, "--format", "latex", "--label", "ood", "Ours & 5%", "--label", plain.path, "Plain", "--table")
    latex = report(capsys, *line, "chrf")
    assert [latex.count(part) for part in (r"\begin{table}", r"\begin{tabular}", r"\caption{chrF++")] == [1, 1, 1]
    assert re.findall(r"^ (.*?) +& .*textbf\S+ \\\\$", latex, re.M) == [r"Ours \& 5\%"]
    assert re.findall(r"^ (.*?) +& .*textbf\S+ \\\\$", report(capsys, *line, "bits_per_character"), re.M) == ["Plain"]


def test_a_system_without_a_figure_does_not_move_the_bold_to_another(add_run, tmp_path, capsys):
    add_run("transformer")
    for method, lost in (("ood", 10), ("random", 50)):
        results = (folder := add_run(method)).read_results()
        results["tests"]["abroad"]["lost_placeholders"] = lost
        write_json(folder.results, results)
    latex = report(capsys, tmp_path, "--format", "latex", "--table", "lost_placeholders")
    assert re.findall(r"^ (.*?) +& .*textbf", latex, re.M) == ["ood"]


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--table", "chfr"], "Did you mean 'chrf'"),
        (["--table", "lost_placeholders"], "no figures for 'lost_placeholders'"),
        (["--table", "chrf", "--format", "csv"], "holds every figure"),
        (["--label", "absent", "Mine"], "Choose from 'transformer', 'ood'"),
        (["--label", "ood", "transformer"], "that no other one has"),
        (["--label", "ood", " "], "not empty"),
    ],
)
def test_a_wrong_table_or_label_is_refused(add_run, tmp_path, capsys, options, error):
    add_run("transformer"), add_run("ood")
    assert cli("report", tmp_path, *options) == 1
    assert error in capsys.readouterr().err


def test_figures_stand_alone_and_an_edited_one_is_kept(add_run, tmp_path, capsys):
    add_run("transformer"), add_run("transformer", right=30, train={"lr": 0.5})
    line = (tmp_path, "--label", tmp_path / "run1", "<a> & b", "--table", "chrf", "--figures", tmp_path / "figures")
    report(capsys, *line)
    (lead,) = (tmp_path / "figures").glob("xa-to-xb-lead-over-*.svg")
    texts = [element.text for element in ElementTree.parse(lead).iter("{http://www.w3.org/2000/svg}text")]
    assert {"<a> & b", "abroad", "chrF++"} <= set(texts)
    assert b"/FontFile" in lead.with_suffix(".pdf").read_bytes()
    assert (tmp_path / "figures/run0/nll-in-retraining.pdf").is_file()
    lead.write_text("mine")
    report(capsys, *line)
    assert lead.read_text() == "mine"


def test_a_fault_that_every_system_has_is_one_warning(add_run, tmp_path, capsys):
    for method in ("ood", "transformer"):
        results = (folder := add_run(method)).read_results()
        results["tests"]["abroad"]["lost_placeholders"] = 50
        write_json(folder.results, results)
    assert re.findall(".*loses placeholders.*", report(capsys, tmp_path)) == [
        "Every system loses placeholders on abroad."
    ]


def test_a_fault_of_some_systems_names_them(add_run, tmp_path, capsys):
    add_run("transformer")
    for method in ("ood", "random"):
        results = (folder := add_run(method)).read_results()
        results["tests"]["abroad"]["lost_placeholders"] = 50
        write_json(folder.results, results)
    assert "Each of ood and random has a model that loses placeholders on abroad." in report(capsys, tmp_path)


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


def test_no_lambda_is_chosen_on_a_few_pairs(add_run):
    jobs = []
    for value in (1, 2):
        results = (folder := add_run("ood", lambda_mmd=value)).read_results()
        write_json(folder.results, results | {"validation": results["validation"] | {"chrf": 10 * value}})
        jobs.append(JobRecord(value, folder.path, {"lambda_mmd": str(value)}, None))
    assert sweep_summary(jobs).endswith("No lambda_mmd is best: 8 validation pairs are too few to tell.")
