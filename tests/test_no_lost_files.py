"""What a user wrote or edited outlasts every command, and their text is never a formula."""

import json

import pytest

import oodnas
from oodnas.storage.files import replacing
from oodnas.storage.run_folder import read_pairs, write_pairs
from tests.support import cli, run_toy

LINE = ("method=transformer", "data.max_pairs=100")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("original"), *LINE)


@pytest.fixture
def translate(finished, tmp_path):
    (tmp_path / "in").write_text("kika\n")
    return lambda output, *flags: cli(
        "translate", finished.path, "--input", tmp_path / "in", "--output", output, *flags
    )


@pytest.mark.parametrize("name", ["references/abroad.tsv", "model/model.safetensors", "translations/abroad.txt"])
def test_a_translation_replaces_no_file_that_it_did_not_write(finished, translate, name):
    path = finished.path / name
    before = path.read_bytes()
    assert (translate(path), path.read_bytes()) == (1, before)
    assert translate(path, "--force") == 0
    assert path.read_bytes() != before


def test_it_replaces_its_own_output_until_that_is_edited(translate, tmp_path):
    assert [translate(tmp_path / "out") for _ in range(2)] == [0, 0]
    (tmp_path / "out").write_text("post-edited\n")
    assert (translate(tmp_path / "out"), (tmp_path / "out").read_text()) == (1, "post-edited\n")


@pytest.mark.parametrize("form", ["text", "markdown", "csv", "latex", "html"])
def test_an_edited_report_is_replaced_only_by_force(original, tmp_path, form):
    line = ("report", original.path, "--format", form, "--out", path := tmp_path / "report")
    assert cli(*line) == 0
    path.write_text(edited := path.read_text().replace("abroad", "abroad, which surprised me"))
    assert (cli(*line), path.read_text()) == (1, edited)
    assert (cli(*line, "--force"), "surprised" in path.read_text()) == (0, False)


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_moved_runs_page_is_kept_up_to_date_unless_it_is_edited(finished, is_edited):
    page = finished.report.read_text().replace("<h1>", "<h1>My " if is_edited else "<h1>")
    finished.report.write_text(page)
    run_toy(finished.path, *LINE, "train.steps=6")
    assert (finished.report.read_text() == page) == is_edited


def test_post_edited_translations_are_set_aside_when_the_run_goes_on(finished):
    (finished.translations / "abroad.txt").write_text("post-edited\n")
    run_toy(finished.path, *LINE, "train.steps=6")
    assert {path.name: path.read_text() for path in finished.path.rglob("*.earlier-*")} == {
        "abroad.earlier-1.txt": "post-edited\n"
    }


def test_a_catalogue_that_was_filled_in_place_is_still_the_users(finished, tmp_path):
    (path := tmp_path / "xb.po").write_text('msgid "kika"\nmsgstr "by hand"\n\nmsgid "lika"\nmsgstr ""\n')
    (tmp_path / "app.pot").write_text('msgid "kika"\nmsgstr ""\n')
    assert cli("translate", finished.path, "--input", path, "--output", path, "--force") == 0
    assert cli("translate", finished.path, "--input", tmp_path / "app.pot", "--output", path) == 1
    assert "by hand" in path.read_text()


@pytest.mark.parametrize("change", ["train.steps=6", "decode.length_penalty=1.0"])
def test_edits_of_the_models_config_outlast_training_and_rescoring(finished, change):
    config = json.loads((path := finished.model / "config.json").read_text())
    path.write_text(json.dumps(config | {"decode": config["decode"] | {"beam": 9}, "max_tokens": 99, "note": "mine"}))
    run_toy(finished.path, *LINE, change)
    config = json.loads(path.read_text())
    assert (config["decode"]["beam"], config["max_tokens"], config["note"]) == (9, 99, "mine")
    assert config["decode"]["length_penalty"] == (1.0 if "decode" in change else 0.6)
    run_toy(finished.path, *LINE, change, "decode.beam=2")
    assert oodnas.load(finished.model).config.decode.beam == 2


def test_two_writers_of_one_file_each_leave_a_whole_one(tmp_path):
    with replacing(target := tmp_path / "out") as slow:
        slow.write_text("slow")
        with replacing(target) as quick:
            quick.write_text("quick")
        assert target.read_text() == "quick"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "slow"}


def test_a_killed_writers_draft_is_cleared_away(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.getpid", lambda: 2**30)
        (killed := replacing(tmp_path / "out")).__enter__().write_text("half")
    with replacing(tmp_path / "out") as draft:
        draft.write_text("whole")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    killed.gen.close()


@pytest.mark.parametrize("text", ['=HYPERLINK("x")', "+1+1", "-2+3", "@SUM(A1)", '"=1+1"', "'=1", "''-"])
def test_a_stored_pair_is_no_formula_and_reads_back_as_it_was(tmp_path, text):
    write_pairs(path := tmp_path / "a.tsv", pairs := [(text, text), ("'tis", "a=b")])
    assert path.read_text() == f"'{text}\t'{text}\n'tis\ta=b\n"
    assert read_pairs(path) == pairs
