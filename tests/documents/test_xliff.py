"""XLIFF keeps people's translations, and marks ours for review."""

import re

import pytest

from benchmarks.documents.independent import READERS
from oodnas.errors import DataError
from tests.documents.support import XLIFF_1, XLIFF_2
from tests.support import cli


def test_xliff_keeps_peoples_translations_and_marks_ours(translated, tmp_path):
    found = translated("a.xlf", XLIFF_1)
    assert READERS["xliff"](found).texts == ["A <b>DOG</b>", "Katze", "Anna", "MAN", "Bub", "Kept", "Eins. TWO."]
    assert found.count('state="needs-review-translation"') == 3
    assert "</target><note>" in found
    assert 'target-language="de"' in found
    assert translated("b.xlf", found, lambda lines: [1 / 0 for _ in lines]) == found
    with pytest.raises(DataError, match="has nothing to translate"):
        translated("b.xlf", re.sub("<group.*|.*Bub.*", "", found))

    found = translated("c.xlf", XLIFF_2)
    assert READERS["xliff"](found).texts == ["A DOG kept", "Katze"]
    assert (found.count('subState="oodnas:needs-review"'), 'trgLang="de"' in found) == (1, True)


def test_xliff_keeps_the_syntax_of_angulars_plurals(translated):
    message = '{{VAR_PLURAL, plural, =0 {{{}}} other {{<x id="n"/> {}}}}}'
    found = translated("a.xlf", XLIFF_1.replace("Man", message.format("none", "dogs")))
    assert f">{message.format('NONE', 'DOGS')}</target>" in found


def test_a_marked_segment_with_no_words_is_copied(translated):
    found = translated("a.xlf", XLIFF_1.replace("Two.", "42").replace(">Eins.<", "><"))
    assert READERS["xliff"](found).texts[-1] == "ONE. 42"


def test_xliff_in_utf_16_is_known_by_its_content(translated):
    assert translated("a.xml", XLIFF_1.encode("utf-16")).decode() == translated("a.xlf", XLIFF_1)


def test_our_targets_are_not_read_back_as_training_pairs(translated, tmp_path, capsys):
    (tmp_path / "out.xlf").write_text(translated("a.xlf", XLIFF_2))
    assert cli("inspect", tmp_path / "out.xlf", "--src", "en", "--tgt", "de", "--pairs") == 0
    assert capsys.readouterr().out == '["Cat", "Katze"]\n'
