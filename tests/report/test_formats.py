import csv
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from oodnas.model.architecture import Architecture
from oodnas.storage.files import write_json
from oodnas.storage.run_folder import RunFolder
from oodnas.storage.sweep import JobRecord, add_jobs
from tests.report.support import PAIRS, Page, report
from tests.support import cli, small

HOSTILE = "=1+1 <script>alert(1)</script> & 50% \\input{x} | *a*"


@pytest.mark.parametrize("form", ["text", "markdown", "csv", "latex", "html"])
def test_unfinished_failed_and_damaged_runs_are_listed(add_run, tmp_path, capsys, form):
    add_run("transformer")
    add_run("ood").results.unlink()
    add_run("random").results.write_text("{")
    add_jobs(tmp_path, [JobRecord(0, tmp_path / "never", {}, "no such file")])
    output = report(capsys, tmp_path, "--format", form)
    for listed in ("run1.*unfinished: it has reached step 4 of train", "run2.*unreadable", "never.*failed: no such"):
        assert re.search(listed, output)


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


def test_a_report_never_replaces_a_folder(add_run, tmp_path, capsys):
    folder = add_run("ood")
    assert cli("report", tmp_path, "--out", folder.path) == 1
    assert "is a folder" in capsys.readouterr().err
    assert folder.results.is_file()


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


def test_a_suffix_of_a_format_that_we_do_not_write_is_refused(add_run, tmp_path, capsys):
    add_run("ood")
    assert cli("report", tmp_path, "--out", tmp_path / "r.pdf") == 1
    assert "cannot be written as .pdf. Use .html" in capsys.readouterr().err
    assert not (tmp_path / "r.pdf").exists()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("options", [[], ["--table", "cost"], ["--table", "significance"]])
def test_latex_compiles_and_fits_the_page(add_run, tmp_path, capsys, options):
    add_run("transformer"), add_run("ood", seed=1), add_run("ood", seed=2)
    label = ("--label", "ood", "δ architecture=transformer")
    body = report(capsys, tmp_path, "--format", "latex", *label, *options)
    (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, check=True).stdout
    assert re.findall(rb"Overfull .hbox .(\d\d+)", log) == []  # under 10 points is left to the gap between columns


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
