"""`oodnas translate --input --output`, for plain text and gettext catalogues."""

import shutil
import subprocess

import polib
import pytest

import oodnas
from oodnas.corpora.formats.gettext import PluralForms
from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import read_document, translate_document
from oodnas.errors import DataError
from oodnas.translation.translator import BaseTranslator
from tests.support import cli

TEMPLATE = r"""
msgid ""
msgstr ""
"Project-Id-Version: app 1\n"
"Last-Translator: none\n"
"Language-Team: none\n"
"Language: LANGUAGE\n"
"Content-Type: text/plain; charset=UTF-8\n"

# A translator's note
#. A developer's note
#: app.c:12
#, c-format
msgctxt "menu"
msgid "Open %s\n"
msgstr ""

#, c-format
msgid "One file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] ""

#~ msgid "Gone"
#~ msgstr ""
"""


def translated(path, content, language, translate=lambda text: f"*{text}"):
    path.write_text(content)
    catalogue = read_document(InputFile(path), "po", ("en", language))
    return polib.pofile(translate_document(catalogue, lambda texts: list(map(translate, texts))).decode())


def assert_compiles(path):
    if not shutil.which("msgfmt"):
        pytest.skip("gettext's msgfmt is not installed")
    checked = subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", "-", path], capture_output=True, check=False)
    assert checked.returncode == 0, checked.stderr.decode()


@pytest.mark.parametrize(
    ("language", "forms"),
    [("de", ["*One file", "*%d files"]), ("ru", ["*%d files"] * 3), ("ja", ["*%d files"]), ("hi", ["*%d files"] * 2)],
)
def test_a_template_gets_its_languages_plurals_and_keeps_its_notes(tmp_path, language, forms):
    catalogue = translated(tmp_path / "app.pot", TEMPLATE.replace("LANGUAGE", ""), language)
    first, plural, obsolete = catalogue
    assert (first.tcomment, first.comment, first.msgctxt) == ("A translator's note", "A developer's note", "menu")
    assert (first.msgstr, first.flags, first.occurrences) == ("*Open %s\n", ["fuzzy", "c-format"], [("app.c", "12")])
    assert list(plural.msgstr_plural.values()) == forms
    assert (obsolete.obsolete, obsolete.msgstr) == (True, "")
    assert catalogue.metadata["Language"] == language
    catalogue.save(tmp_path / "out.po")
    assert_compiles(tmp_path / "out.po")


def test_existing_translations_stay_and_another_languages_are_refused(tmp_path):
    begun = TEMPLATE.replace("LANGUAGE", "de_CH").replace('%s\\n"\nmsgstr ""', '%s\\n"\nmsgstr "%s öffnen\\n"')
    first, plural, _ = translated(tmp_path / "app.po", begun, "de")
    assert (first.msgstr, first.fuzzy, plural.fuzzy) == ("%s öffnen\n", False, True)
    with pytest.raises(DataError, match="into 'de_CH'"):
        translated(tmp_path / "app.po", begun, "fr")


def test_a_percent_sign_of_the_models_own_is_escaped(tmp_path):
    first, *_ = translated(tmp_path / "app.pot", TEMPLATE, "de", lambda text: f"5% {text}")
    assert first.msgstr == "5%% Open %s\n"


def test_an_entry_that_lost_a_directive_stays_empty(tmp_path):
    first, plural, _ = translated(tmp_path / "app.pot", TEMPLATE, "de", lambda text: text.replace("%s", ""))
    assert (first.msgstr, first.fuzzy, plural.fuzzy) == ("", False, True)


def test_an_unclosed_quote_is_refused(tmp_path):
    with pytest.raises(DataError, match="line 2"):
        translated(tmp_path / "app.pot", '\nmsgid "Open\nmsgstr ""\n', "de")


@pytest.mark.parametrize(
    ("language", "count"),
    [("ig", 1), ("sw", 2), ("ga", 5), ("ar", 6), ("de-CH", 2), ("xb", 2), ("rus", 3), ("Irish", 5)],
)
def test_plural_forms(language, count):
    assert PluralForms.assumed(language, None).count == count


def test_a_real_catalogue_compiles_whatever_the_model_writes(trained, shared, tmp_path):
    catalogue = polib.pofile(shared / "formats/django-admin.de.po")
    for entry in catalogue:
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    catalogue.save(tmp_path / "blank.po")
    files = ["--input", tmp_path / "blank.po", "--output", tmp_path / "out.po"]
    assert cli("translate", trained.model, *files, "--beam", 1) == 0
    assert len(polib.pofile(tmp_path / "out.po").fuzzy_entries()) == len(catalogue)
    assert_compiles(tmp_path / "out.po")


def test_the_input_is_replaced_only_when_asked(trained, tmp_path):
    (path := tmp_path / "text").write_text("kika mebe\n\n")
    (tmp_path / "link").symlink_to(path)
    for output in (path, tmp_path / "link"):
        assert cli("translate", trained.model, "--input", path, "--output", output) == 1
    assert path.read_text() == "kika mebe\n\n"
    assert cli("translate", trained.model, "--input", path, "--output", path, "--force") == 0
    assert path.read_text().splitlines() == oodnas.load(trained.model).translate(["kika mebe", ""])


def test_an_interrupted_job_leaves_the_earlier_output(trained, tmp_path, monkeypatch):
    (tmp_path / "in").write_text("kika\n" * 20)
    (tmp_path / "out").write_text("earlier")
    calls, translate = [], BaseTranslator.translate_n_best

    def interrupted(*arguments, **options):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return translate(*arguments, **options)

    monkeypatch.setattr(BaseTranslator, "translate_n_best", interrupted)
    files = ["--input", tmp_path / "in", "--output", tmp_path / "out"]
    assert cli("translate", trained.model, *files, "--batch-size", 1, "--force") == 130
    assert {path.name: path.read_text()[:7] for path in tmp_path.iterdir()} == {"in": "kika\nki", "out": "earlier"}
