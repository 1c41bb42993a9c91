import re
import shutil

import pytest

from oodnas.model.architecture import SHIPPED
from oodnas.report.answers import answer_questions
from oodnas.report.study import read_study
from oodnas.report.terminal import sweep_summary
from oodnas.storage.files import write_json
from oodnas.storage.sweep import JobRecord
from tests.report.support import report


def test_a_comparison_on_unequal_terms_says_so(add_run, tmp_path, capsys):
    add_run("transformer"), add_run("ood", decode={"beam": 8, "length_penalty": 0.6})
    assert "also differs from transformer in decode.beam (8 against 4)." in report(capsys, tmp_path)


def test_a_later_seed_that_has_failed_is_warned_of(add_run, tmp_path, capsys):
    add_run("ood", seed=0)
    failed = add_run("ood", seed=1)
    results = failed.read_results()
    results["tests"]["abroad"]["looping"] = 50
    write_json(failed.results, results)
    assert re.search("A model of paper ood loops on .*abroad", report(capsys, tmp_path))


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


def test_no_lambda_is_chosen_on_a_few_pairs(add_run):
    jobs = []
    for value in (1, 2):
        results = (folder := add_run("ood", lambda_mmd=value)).read_results()
        write_json(folder.results, results | {"validation": results["validation"] | {"chrf": 10 * value}})
        jobs.append(JobRecord(value, folder.path, {"lambda_mmd": str(value)}, None))
    assert sweep_summary(jobs).endswith("No lambda_mmd is best: 8 validation pairs are too few to tell.")
