"""Held-out sets come from the first corpus, and no extra text brings their sentences back."""

import pytest
import yaml

from oodnas.data.prepare import prepare
from oodnas.errors import DataError
from oodnas.pipeline.back_translation import usable_lines
from oodnas.pipeline.distillation import text_parts
from oodnas.pipeline.word_list import read_word_list
from oodnas.training.blueprints import Blueprint
from oodnas.translation.translator import BaseTranslator
from tests.support import cli, numbered_pairs, run_toy, small, small_settings, write_corpus

FILES = ("data=files", "data.src=en", "data.tgt=de", "method=transformer", "decode.beam=1")
TEST = [
    ("The cat sleeps. A boy reads a book.", "Die Katze schläft. Ein Junge liest ein Buch."),
    ("Dr. Obi opens the door.", "Dr. Obi öffnet die Tür."),
    ("Save", "Speichern"),
]
LEAKS = [
    ("The cat sleeps.", "Die Katze schläft."),
    ("It rains. A boy reads a book. Good.", "Es regnet. Ein Junge liest ein Buch. Gut."),
    ("we wait. dr. obi opens the door", "wir warten. dr. obi öffnet die tür"),
    ("He said: “The cat sleeps!”", "Er sagte: „Die Katze schläft!“"),
]
CLEAN = ("The cat sleeps on the roof.", "Die Katze schläft auf dem Dach.")


@pytest.fixture
def line(tmp_path):
    train, test = write_corpus(tmp_path / "train", numbered_pairs(60)), write_corpus(tmp_path / "test", TEST)
    write_corpus(tmp_path / "text", [*LEAKS, CLEAN])
    return (*FILES, f"data.train={train}", f"+data.tests.t={test}", "data.check_languages=false")


def test_a_line_with_a_test_sentence_is_not_back_translated(line, tmp_path):
    settings = small_settings(*line, f"back_translation.text={tmp_path / 'text.de'}")
    assert usable_lines(settings, prepare(settings.data)) == ([CLEAN[1]], len(LEAKS))


def test_the_teacher_gets_no_test_sentence(line, tmp_path):
    settings = small_settings(*line, f"distillation.text={tmp_path / 'text.en'}", "distillation.teacher=unused")
    (part,) = text_parts(settings, prepare(settings.data), None)
    assert {"It rains.", CLEAN[0]} <= set(part)
    assert not [one for one in part if one != CLEAN[0] and any(word in one for word in ("cat", "boy", "door"))]


def test_a_word_list_loses_the_entries_that_are_test_pairs(line, tmp_path):
    (tmp_path / "words.tsv").write_text("save\tspeichern; retten\ncat\tKatze\n")
    settings = small_settings(*line, f"data.dictionary={tmp_path / 'words.tsv'}").data
    assert read_word_list(settings, prepare(settings)) == [("save", "retten"), ("cat", "Katze")]


def test_made_text_that_is_a_test_sentence_is_left_out_and_a_later_test_counts_by_sentence(line, tmp_path, monkeypatch):
    made = {"Die Katze ruht.": "The cat sleeps.", "Es schneit. Der Bus hält.": "It snows. The bus stops."}
    (tmp_path / "text.de").write_text("\n".join(made))
    taught, trainer = [], Blueprint.trainer
    monkeypatch.setattr(BaseTranslator, "translate", lambda _, texts, **__: [made.get(text, "x") for text in texts])
    monkeypatch.setattr(
        Blueprint, "trainer", lambda self, data, *rest: taught.append(data) or trainer(self, data, *rest)
    )
    line = (*line, f"back_translation.text={tmp_path / 'text.de'}")
    assert run_toy(tmp_path / "run", *line).read_results()["tests"]["t"]["overlap"] == 0
    assert {target for _, target in taught[-1].training_text()} & made.keys() == {"Es schneit. Der Bus hält."}

    later = write_corpus(tmp_path / "later", [("The bus halts. We get in.", "Der Bus hält. Wir steigen ein."), CLEAN])
    assert run_toy(tmp_path / "run", *line, f"+data.tests.u={later}").read_results()["tests"]["u"]["overlap"] == 1


@pytest.fixture
def corpora(tmp_path):
    """The second corpus is larger, and has another length ratio."""
    related = [(f"another sentence {n}", f"dit is de zin met het nummer {n} " * 3) for n in range(400)]
    return write_corpus(tmp_path / "own", numbered_pairs(100)), write_corpus(tmp_path / "related", related)


def test_adding_a_corpus_leaves_the_splits_unchanged(corpora):
    alone, both = (
        prepare(small_settings(*FILES, f"data.train=[{','.join(map(str, corpora[:n]))}]").data) for n in (1, 2)
    )
    assert (both.valid, both.tests) == (alone.valid, alone.tests)
    assert len(both.train) > len(alone.train)


def test_a_first_corpus_that_cannot_be_split_is_refused(corpora, tmp_path):
    tiny = write_corpus(tmp_path / "tiny", numbered_pairs(1, 500))
    with pytest.raises(DataError, match="Name a larger corpus first"):
        prepare(small_settings(*FILES, f"data.train=[{tiny},{corpora[0]}]").data)


def test_a_run_stored_with_splits_from_all_corpora_goes_on_with_them(corpora, tmp_path):
    line = (*FILES, f"data.train=[{corpora[0]},{corpora[1]}]", "data.clean.max_ratio=null")
    folder = run_toy(tmp_path / "run", *line, "data.held_out_from=all")
    config, test = yaml.safe_load(folder.config.read_text()), folder.read_references("in_domain")
    assert any("zin" in target for _, target in test)
    del config["data"]["held_out_from"]
    config["command"].remove("data.held_out_from=all")
    folder.config.write_text(yaml.safe_dump(config))
    assert cli("run", *small(*line, "train.steps=5", f"out={folder.path}")) == 0
    assert (folder.read_results()["training"]["steps"], folder.read_references("in_domain")) == (5, test)
