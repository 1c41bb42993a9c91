"""Glossaries and word lists, as people and spreadsheets save them, give the right entries or ask for a header."""

import pytest

from oodnas.data.prepare import prepare
from oodnas.errors import DataError
from oodnas.pipeline.word_list import read_word_list
from oodnas.translation.text.glossary import Glossary
from tests.support import small_settings, write_corpus
from tests.test_formats import delimited, saved, tsv, workbook

ROWS = [("otter", "Fischotter"), ("sea urchin", "Seeigel"), ("to gnaw", "nagen")]


@pytest.fixture
def word_list(tmp_path):
    def read(path, tgt="de"):
        pairs = [(f"The dog sees {n} cats in Paris.", f"Mbwa na paka {n} mjini Paris.") for n in range(60)]
        train = write_corpus(tmp_path / "train", pairs, ("en", tgt))
        line = ("data=files", "data.src=en", f"data.tgt={tgt}", f"data.train={train}")
        settings = small_settings(*line, f"data.dictionary={path}").data
        return read_word_list(settings, prepare(settings))

    return read


def glossary(path):
    return list(Glossary.read(path, ("en", "de")).terms.items())


@pytest.fixture(params=["glossary", "word list"])
def read(request, word_list):
    return glossary if request.param == "glossary" else word_list


def table(row, *head):
    return [*head, *(row.format(*cells).split("|") for cells in ROWS)]


@pytest.mark.parametrize(
    "rows",
    [
        table("{}|{}"),
        table("1|{}|{}"),
        table("{}|{}|noun"),
        [(*ROWS[0], "a rare note"), *ROWS[1:]],
        table("{1}|{0}", ("Translation", "Term")),
        table("{}|{}", ("Our terms",), ("en", "de")),
        table("{}|loutre|{}", ("Checked by", "Anna"), ("English", "French", "German")),
        table("{}|noun|{}", ("Source term", "Class", "Target term")),
        table("{}|ˈɒtə|{}|see page 3", ("English", "IPA", "Deutsch", "Notes")),
    ],
    ids=range(9),
)
def test_a_list_reads_the_same_in_every_kind_of_table(read, tmp_path, rows):
    assert read(saved(tmp_path / "a.tsv", tsv(rows).encode("utf-16"))) == ROWS
    assert read(saved(tmp_path / "a.xlsx", workbook(Sheet=rows))) == ROWS
    assert read(saved(tmp_path / "a.csv", delimited(rows, delimiter=";"))) == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        table("{}|noun|{}"),
        table("{0}|ˈ{0}ə|{1}"),
        table("{0}|le {0}|{1}"),
        table("T1|{}|{}"),
        table("{0}|/{0}/"),
        table("{}|n."),
        table("{}||{}"),
        [ROWS[1], ("otter", "", "Fischotter"), ROWS[2]],
        table("{1}|{0}", ("Checked by", "Anna"), ("German", "English")),
    ],
    ids=range(9),
)
def test_unclear_columns_ask_for_a_header(read, tmp_path, rows):
    with pytest.raises(DataError, match="label the columns en and de"):
        read(saved(tmp_path / "a.tsv", tsv(rows)))


@pytest.mark.parametrize("mark", [" = ", "=", " -> ", " → ", " - ", " – ", ": ", "   ", " :: "])
def test_another_mark_in_place_of_the_tab_is_named(read, tmp_path, mark):
    with pytest.raises(DataError, match="and no tab"):
        read(saved(tmp_path / "a.txt", "".join(f"{mark.join(row)}\n" for row in ROWS)))


def test_one_such_line_in_a_glossary_is_refused_and_a_term_to_keep_is_not(tmp_path):
    kept = ["Acme, Inc.", "Star Wars: Andor", "C++", "<b>"]
    assert glossary(saved(tmp_path / "a.tsv", tsv(ROWS) + "\n".join(kept))) == ROWS + [(term, "") for term in kept]
    with pytest.raises(DataError, match="'cat = Katze' has '='"):
        glossary(saved(tmp_path / "a.tsv", tsv(ROWS) + "cat = Katze\n"))


def test_a_glossary_keeps_terms_as_written_and_takes_one_translation(tmp_path):
    rows = [("sun", "sol"), ("CO2", "Kohlendioxid"), ("length (m)", "Länge (m)"), ("the Alps", "die Alpen")]
    assert glossary(saved(tmp_path / "terms", tsv(rows))) == rows
    assert glossary(saved(tmp_path / "a.tsv", '"sea\nurchin"\tSeeigel\n')) == [ROWS[1]]
    with pytest.raises(DataError, match="several translations"):
        glossary(saved(tmp_path / "a.tsv", "dog\tHund; Köter\n"))


@pytest.mark.parametrize(
    "cell",
    ["Otter, der", "der Otter, -", "der Otter, -n", "Otter, m.", "Otter {m}", "Otter, m, s", "Otter, Ottern"],
)
def test_gender_and_plural_are_no_translation(read, tmp_path, cell):
    assert read(saved(tmp_path / "a.tsv", f"otter\t{cell}\n")) == [("otter", "Otter")]


@pytest.mark.parametrize(
    ("language", "cell", "senses"),
    [
        ("de", "Otter m; Marder m, -", ["Otter", "Marder"]),
        ("de", "n. Otter ˈɔtɐ", ["Otter"]),
        ("de", "Haus, Häuser; Hausboot", ["Haus", "Hausboot"]),
        ("de", "r Otter; e Katze/-n; m. Marder", ["Otter", "Katze", "Marder"]),
        ("yo", "ọkọ, ọkọ̀", ["ọkọ", "ọkọ̀"]),
        ("de", "der, die, das", ["der", "die", "das"]),
        ("fr", "la loutre, f; l'otarie", ["loutre", "otarie"]),
        ("nl", "otter, de, -s", ["otter"]),
        ("sw", "kiti, vi-", ["kiti"]),
        ("sw", "-enda, -toka", ["-enda", "-toka"]),
    ],
)
def test_a_word_list_gives_senses_without_their_notes(word_list, tmp_path, language, cell, senses):
    assert word_list(saved(tmp_path / "a.tsv", f"otter\t{cell}\n"), language) == [("otter", one) for one in senses]


def test_capitals_go_only_where_the_training_text_shows_them_to_be_the_lists_habit(word_list, tmp_path):
    nouns, names = [("otter", "Fischotter")], [("Germany", "Ujerumani"), ("Paris", "Paris")]
    assert word_list(saved(tmp_path / "a.tsv", tsv(nouns))) == nouns
    assert word_list(saved(tmp_path / "a.tsv", tsv(names)), "sw") == names
    habit = [("Dog", "Na"), ("Cats", "Paka"), ("Otter", "Fisi"), ("Paris", "Paris")]
    expected = [("dog", "na"), ("cats", "paka"), ("otter", "fisi"), ("Paris", "Paris")]
    assert word_list(saved(tmp_path / "a.tsv", tsv(habit)), "sw") == expected
