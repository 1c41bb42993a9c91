"""`lexicon.tsv`, as it is written and as people and spreadsheets save it again."""

import unicodedata

import pytest

from oodnas.data.lexicon.table import Entry, Lexicon, read_lexicon, write_lexicon
from oodnas.errors import DataError

LEARNED = {
    "don't": Entry(7, (("nicht", 100),)),
    "house": Entry(30, (("Haus", 70), ("Gebäude", 20))),
    "ice cream": Entry(2, (("Speiseeis", 50),)),
    "true": Entry(9, (("wahr", 90),)),
    "图书馆": Entry(3, (("Bücherei", 60),)),
}
FIXED = {"Obi": "Obi", "disk": '3,5"-Diskette'}


@pytest.fixture
def path(tmp_path):
    write_lexicon(tmp_path, Lexicon(LEARNED, FIXED))
    return tmp_path / "lexicon.tsv"


def read(path):
    lexicon = read_lexicon(path.parent)
    return lexicon.learned, lexicon.fixed


def by_cell(change, end="\n"):
    return lambda text: "".join("\t".join(map(change, line.split("\t"))) + end for line in text.splitlines())


def quoted(cell):
    return '"{}"'.format(cell.replace('"', '""'))


SAVINGS = {
    "unchanged": str,
    "CRLF": by_cell(str, "\r\n"),
    "CR": by_cell(str, "\r"),
    "empty cells": by_cell(str, "\t\t\t\n"),
    "empty rows": by_cell(str, "\n\t\t\t\t\n\n"),
    "spaces": by_cell(" {} ".format),
    "all text quoted": by_cell(lambda cell: cell if cell.isdigit() else quoted(cell)),
    "quoted where needed": by_cell(lambda cell: quoted(cell) if '"' in cell else cell),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "sorted otherwise": lambda text: "\n".join(text.splitlines()[::-1]),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("saving", SAVINGS)
def test_saving_it_again_changes_nothing(path, saving, encoding):
    path.write_bytes(SAVINGS[saving](path.read_text()).encode(encoding))
    assert read(path) == (LEARNED, FIXED)


def test_an_empty_lexicon_is_read_back(tmp_path):
    write_lexicon(tmp_path, Lexicon({}))
    assert read(tmp_path / "lexicon.tsv") == ({}, {})


@pytest.mark.parametrize(("columns", "warned"), [(0, True), (2, True), (5, False)])
def test_a_model_says_when_its_lexicon_has_lost_its_learned_rows(path, caplog, columns, warned):
    path.write_text("\n".join("\t".join(line.split("\t")[:columns]) for line in path.read_text().splitlines()))
    read_lexicon(path.parent)
    assert not caplog.text
    read_lexicon(path.parent, required=True)
    assert ("no learned rows" in caplog.text) == warned


def test_a_new_or_changed_row_is_fixed_and_a_deleted_one_is_gone(path):
    lines = [line for line in path.read_text().replace("Gebäude", "Heim").splitlines() if "Speiseeis" not in line]
    path.write_text("\n".join([*lines, "wombat\tBeutler", "emu\tLaufvogel\ta note"]))
    lexicon = read_lexicon(path.parent)
    assert lexicon.fixed == FIXED | {"house": "Heim", "wombat": "Beutler", "emu": "Laufvogel"}
    assert lexicon.entry("ice cream") is None
    assert lexicon.word_for_word("true house wombat") == "wahr Heim Beutler"
    assert [own for *_, own in lexicon.find_fixed("Wombat, in the House")] == ["Beutler", "Heim"]


@pytest.mark.parametrize("line", ["wombat", "wombat Beutler", "wombat;Beutler", "\tBeutler", "wombat\t\t90\t3\tbcd"])
def test_a_bad_line_is_named(path, line):
    path.write_text(f"{path.read_text()}{line}\n")
    with pytest.raises(DataError, match=r"lexicon\.tsv, line 9: .* a tab"):
        read(path)


@pytest.mark.parametrize("number", ["30.0", "3,0", "3E+01", ""])
def test_a_reformatted_number_does_not_make_its_row_an_edit(path, number):
    path.write_text(path.read_text().replace("\t30\t", f"\t{number}\t"))
    with pytest.raises(DataError, match=r"line 4: .* plain digits"):
        read(path)
