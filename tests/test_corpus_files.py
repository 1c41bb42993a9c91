"""Ordinary files are read, others are refused for the right cause, and the user is told what was taken."""

import gzip
import re
import shutil
import struct
import sys

import pytest

from oodnas.config.request import compose_settings
from oodnas.config.settings import Source
from oodnas.corpora.checks import announce
from oodnas.corpora.formats import READERS
from oodnas.corpora.formats.lines import MAX_LINE
from oodnas.corpora.sources import open_source
from oodnas.errors import DataError
from tests import mirror
from tests.support import ROOT, cli, write_corpus
from tests.test_columns import PAIRS
from tests.test_formats import catalogue, parquet, read, saved, tmx, tsv, workbook, xliff

RIVER = [("The river is wide.", "Der Fluss ist breit."), ("We leave at noon.", "Wir fahren mittags ab.")]


@pytest.mark.parametrize(
    ("name", "code", "count", "first"),
    [
        ("row-numbers.csv", "id", 3, ("Good morning.", "Selamat pagi.")),
        *((name, "de", 5, PAIRS[0]) for name in ("provenance.tsv", "provenance.jsonl", "wordy-header.csv")),
        *((name, "de", 5, PAIRS[0]) for name in ("language-pair.jsonl", "wrapped.json", "book.xlsx", "table.parquet")),
        ("codes.tmx", "de", 1, ("Press now.", "Jetzt drücken.")),
        ("bars.txt", "de", 2, ("Yes, please.", "Ja bitte.")),
        ("spreadsheet.txt", "de", 2, PAIRS[0]),
        ("quoted-tab.en-de.tsv", "de", 3, ('She said "stop" twice.', 'Sie sagte zweimal "halt".')),
        ("attribution.txt", "de", 2, ("Sit down.", "Setz dich.")),
        *((name, "de", 2, RIVER[0]) for name in ("flores-style", "notes")),
        ("app.xliff", "de", 2, ("Close the window", "Fenster schließen")),
        ("sr@latin.po", "sr@latin", 1, ("Close the window", "Zatvori prozor")),
        ("scripts.tmx", "zh_Hant", 1, ("Open the file", "開啟檔案")),
        ("no-german.tsv", "de", 0, "has en, fr, source"),
        ("film.{lang}.srt", "de", 0, "Subtitles are not aligned text"),
        ("sr@latin.po", "sr-Cyrl", 0, "translations into sr@latin"),
        ("zh_CN.po", "zh_Hant", 0, "translations into zh_CN"),
    ],
)
def test_files_modelled_on_reported_faults(shared, name, code, count, first):
    if count:
        pairs = read(shared / "inputs" / name, "en", code)
        assert (len(pairs), pairs[0]) == (count, first)
        assert name != "spreadsheet.txt" or pairs[1] == PAIRS[2]
    else:
        with pytest.raises(DataError, match=first):
            read(shared / "inputs" / name, "en", code)


@pytest.mark.parametrize(
    ("name", "text", "pairs"),
    [
        ("a.tsv", '"Late\t!"\tSpät!\nGo\tGeh\n', [("Late !", "Spät!"), ("Go", "Geh")]),
        ("a.tsv", '"Open\tZu"\nGo\tGeh\n', [('"Open', 'Zu"'), ("Go", "Geh")]),
        ("a.txt", '"Yes, do"\t"Ja, gern"\nGo\tGeh\n', [("Yes, do", "Ja, gern"), ("Go", "Geh")]),
        ("a.txt", '"Yes, do"\tJa, gern\nGo\tGeh\n', [('"Yes, do"', "Ja, gern"), ("Go", "Geh")]),
        ("a.de-en", "Ja, gern ||| Yes\n", [("Yes", "Ja, gern")]),
        ("a.tsv", "7\tGo.\t81\tGeh.\n9\tHi.\t12\tHallo.\n", [("Go.", "Geh."), ("Hi.", "Hallo.")]),
        ("deu-eng.txt", "Go.\tGeh.\tCC-BY 2.0 (France) Attribution: a #1\n", [("Go.", "Geh.")]),
        ("a.tmx", tmx([("a CODE b", "cCODE")]).replace("CODE", "<ph>{1}</ph>").replace("ig-NG", "de"), [("a b", "c")]),
        (
            "a.xlf",
            '<xliff><file source-language="de" target-language="en"><trans-unit><source><g>Ja</g> <x/> gut</source>'
            "<alt-trans><target>Maybe</target></alt-trans><target>Yes</target></trans-unit><trans-unit>"
            '<source>Neu</source><target state="needs-translation">Neu</target></trans-unit></file></xliff>',
            [("Yes", "Ja gut")],
        ),
    ],
)
def test_ordinary_files(tmp_path, name, text, pairs):
    assert read(saved(tmp_path / name, text), "en", "de") == pairs


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("eng_Latn.dev deu_Latn.dev fra_Latn.dev", [".", "{lang}.dev", "deu_Latn.dev"]),
        ("notes_en.txt notes_de.txt README.txt", ["notes", "notes_", "notes_en.txt", "."]),
        ("English-test.txt German-test.txt", [".", "{lang}-test.txt"]),
        ("dev.eng_Latn dev.deu_Latn", ["dev", "."]),
    ],
)
def test_two_files_are_found_by_their_names(tmp_path, files, names):
    for place, file in enumerate(files.split()):
        saved(tmp_path / file, mirror.as_file(pair[place] if place < 2 else "other" for pair in RIVER))
    for name in names:
        assert read(tmp_path / name, "en", "de") == RIVER, name


def test_a_folder_with_two_corpora_or_another_script_is_refused(tmp_path):
    for name in ("eng_Latn.dev", "srp_Latn.dev", "eng_Latn.devtest", "srp_Latn.devtest"):
        saved(tmp_path / name, "text\n")
    for code, count in (("sr", 2), ("sr-Cyrl", 0)):
        with pytest.raises(DataError, match=f"holds {count} corpora"):
            read(tmp_path, "en", code)


def test_aligned_files_with_returns_and_one_final_line_feed_are_not_taken_for_one_pair(tmp_path):
    for side, code in enumerate(("en", "de")):
        saved(tmp_path / f"a.{code}", "\r".join(pair[side] for pair in RIVER) + "\n")
    with pytest.raises(DataError, match="mixes CR and LF"):
        read(tmp_path / "a", "en", "de")


def test_a_workbook_is_read_from_the_sheet_with_a_header(tmp_path):
    table = [("Title",), (), (None, "de", "en"), (None, "Drei", "Three"), (None, 3, "3"), (None, "#N/A", "Four")]
    path = saved(tmp_path / "a.xlsx", workbook(Notes=[("Read", "this")], Text=table))
    assert read(path, "en", "de") == [("Three", "Drei"), ("3", "3")]
    assert read(saved(tmp_path / "a.xlsx.gz", gzip.compress(path.read_bytes())), "en", "de")[0] == ("Three", "Drei")
    with pytest.raises(DataError, match="the sheets Train, Test, of which 2"):
        read(saved(path, workbook(Train=table, Test=table)), "en", "de")


def test_parquet_names_its_extra(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.parquet", parquet([{"id": 1, "translation": {"de": "Ja", "en": "Yes"}}]))
    assert read(path, "en", "de") == [("Yes", "Ja")]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(DataError, match="pip install pyarrow"):
        read(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ods", mirror.zipped({"mimetype": "", "content.xml": ""}), "is an OpenDocument"),
        ("a.csv", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "is an older or encrypted Office file"),
        ("a.csv", mirror.zipped({"[Content_Types].xml": "", "a.xml": ""}), "suffix .xlsx"),
        ("a.txt", "1\n00:00:01,000 --> 00:00:01,900\nHello\n", "is a subtitle file"),
        ("a.tsv", mirror.zipped({"x": "a\tb\n"}), "suffix .zip"),
        ("a.po", 'msgid "Go\nmsgstr "Geh"\n', "line 1 is out of place, or has no whole string"),
        ("a.po", 'msgid "Go"\nmsgstr "Geh"\nmsgstr "Los"\n', "line 1 has the same msgstr twice"),
        ("a.tsv.zst", b"\x28\xb5\x2f\xfd", "Unpack it first"),
        ("a.txt", "Go ||| Geh|seen\nHi ||| Hallo|new\n", "has both"),
        ("a.txt", "Geh.\tCC-BY 2.0 by one\nHallo.\tCC-BY 2.0 by another\n", "only one of its columns holds text"),
        ("a.txt", "Yes, do ;;; Ja\nGo ;;; Geh, los\n", "splits as well at ',' as at ';'"),
        ("a.tsv", "Go\tGeh\rHi\tHallo\n", "mixes CR and LF"),
        ("ig.po", 'msgid "Go"\rmsgstr "Geh"\r\n', "mixes CR and LF"),
        ("a.tsv", "Go\tGeh\n".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        ("a.tsv", "a\tb\0 and some more words after it\n", r"NUL byte.*UTF-8 text\.$"),
        ("a.xlsx", "en,ig\n", "not a whole Excel workbook"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
        ("fr.po", 'msgid "Go"\nmsgstr "Va"\n', "translations into fr"),
        ("a.xliff", xliff(PAIRS).replace('"ig"', '"fr"'), "has en, fr, where"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_file_is_refused_for_the_right_cause(tmp_path, name, content, message):
    with pytest.raises(DataError, match=message):
        read(saved(tmp_path / name, content))


def test_two_structured_files_are_not_paired_line_by_line(tmp_path):
    for code in ("en", "ig"):
        saved(tmp_path / f"{code}.json", '{"a": "b"}\n')
    with pytest.raises(DataError, match=r"does not pair two \.json files"):
        read(tmp_path / "{lang}.json")


def test_a_dtd_is_not_read(tmp_path):
    dtd = saved(tmp_path / "tmx14.dtd", "no parser would accept this")
    assert read(saved(tmp_path / "a.tmx", tmx(RIVER).replace(dtd.name, dtd.as_uri()))) == RIVER


def test_two_scripts_are_never_mixed(tmp_path):
    path = saved(tmp_path / "a.tmx", tmx(RIVER).replace("ig-NG", "zh-CN", 1).replace("ig-NG", "zh-TW"))
    assert read(path, "en", "zh_Hant") == RIVER[1:]
    with pytest.raises(DataError, match="several kinds of 'zh': zh-CN, zh-TW"):
        read(path, "en", "zh")


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.tmx", lambda: "<tmx>" + "<a/>" * 100_001, "over 100,000 elements"),
        ("a.xlf", lambda: "<xliff><segment><source>" + "a" * 5 * MAX_LINE, "characters in one translation unit"),
        ("a.tmx", lambda: tmx([("a", "b" * (MAX_LINE + 1))]), "pair 1, is over 4,194,304"),
        ("a.json", lambda: f'[{{"en": "a", "ig": "{"b" * (MAX_LINE + 1)}"}}]', "pair 1, is over 4,194,304"),
        ("a.json", lambda: "[\n" + "[]," * 2**23, "values, the limit"),
        ("a.parquet", lambda: parquet([{"en": "a", "ig": "b" * (MAX_LINE + 1)}]), "pair 1, is over 4,194,304"),
        ("a.parquet", lambda: parquet([{"en": "a", "ig": "b" * 2**25}], compression="zstd"), "expands to over"),
        ("a.xlsx", lambda: mirror.zipped({"sheet.xml": "<c/>" * 300_000}), "far more markup"),
        ("a.tsv", lambda: "\n" * 500_001, "empty lines in a row"),
        ("a.po", lambda: 'msgid "a"\n' * 500_001, "500,000 entries"),
        ("a.mo", lambda: struct.pack("<7I", 0x950412DE, 0, 9, 28, 28, 0, 0) + struct.pack("<2I", 99, 0) * 9, "longer"),
        ("a.jsonl", lambda: str(dict.fromkeys(map(str, range(1001)), 1)).replace("'", '"'), "the limit is 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_limits_hold_in_every_format(tmp_path, name, make, message):
    with pytest.raises(DataError, match=message):
        read(saved(tmp_path / name, make()))


def test_an_error_fits_a_screen(tmp_path, capsys, monkeypatch):
    for name, text in {
        "a.jsonl": "{" + ",".join(f'"{n}{"k" * 999}": "{"v" * 999}"' for n in range(99)) + "}",
        "a.tmx": "<tmx>" + "".join(f'<tu><tuv lang="l{n}"><seg>a</seg></tuv></tu>' for n in range(999)) + "</tmx>",
        "a.po": str(catalogue(PAIRS)).replace("Language: ig", "Language: " + "x" * 9999),
    }.items():
        with pytest.raises(DataError) as failure:
            read(saved(tmp_path / name, text))
        assert len(str(failure.value)) < 1700

    def wordy(*_):
        raise DataError("\n".join(["The cause.", *["x" * 50] * 999, "y" * 9999, "The cure."]))

    monkeypatch.setitem(READERS, ".po", wordy)
    assert cli("inspect", tmp_path / "a.po", "--src", "en", "--tgt", "de") == 1
    assert re.fullmatch(r"Error: The cause\.(\n.*){1,21}The cure\.\n", message := capsys.readouterr().err)
    assert len(message) < 80 * 22


@pytest.mark.parametrize(
    ("flag", "value", "message"),
    [
        ("--beam", "257", "at most 256"),
        ("--batch-size", "9" * 5000, "at most 65,536"),
        ("--encoding", "idna", "not an encoding of text files"),
        ("--encoding", "unicode_escape", "not an encoding of text files"),
    ],
    ids=lambda value: value[:14],
)
def test_extreme_flags_are_refused(capsys, flag, value, message):
    assert cli("translate", "model", flag, value) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["old.tsv", "café"])
def test_following_the_advice_on_encodings_garbles_no_other_file(tmp_path, name):
    pair = ("Café", "Grün")
    saved(tmp_path / "old.tsv", tsv([pair]).encode("cp1252"))
    write_corpus(tmp_path / "café", [pair])
    saved(tmp_path / "café.de", "Grün\n".encode("cp1252"))
    with pytest.raises(DataError, match="not valid UTF-8") as failure:
        read(tmp_path / name, "en", "de")
    advice = str(failure.value).split("'")[-2]
    data = compose_settings(["data=files", "data.src=en", "data.tgt=de", f"data.train={advice}"]).data
    assert data.encoding is None
    for source in (data.train[0], Source.from_argument(advice)):
        assert list(open_source(source, "en", "de").pairs()) == [pair]


def test_a_run_is_told_the_sides_again_without_reading_them(tmp_path, caplog, monkeypatch):
    caplog.set_level("INFO", "oodnas")
    path = saved(tmp_path / "a.tsv", tsv([("ru", "en"), ("The door", "Дверь")]))
    for _ in range(2):
        caplog.clear()
        announce(open_source(Source.parse(str(path)), "en", "ru"), ("en", "ru"), "data.train")
        assert (
            f"data.train: {path}: en from column 'en', ru from column 'ru'\n  en  Дверь\n  ru  The door" in caplog.text
        )
        assert "the sides look swapped" in caplog.text
        monkeypatch.setitem(READERS, ".tsv", None)


@pytest.mark.parametrize(("code", "text"), [("ru", "Дверь"), ("ja", "ドア"), ("zh_Hant", "門"), ("ko", "문")])
def test_inspect_warns_only_of_swapped_sides(tmp_path, capsys, code, text):
    for pair, swapped in (((text, "Door"), True), (("Door", text), False), (("Door", "Dver"), False)):
        prefix = write_corpus(tmp_path / "a", [pair], ("en", code))
        assert cli("inspect", prefix, "--src", "en", "--tgt", code, "--pairs") == 0
        assert ("look swapped" in capsys.readouterr().err) == swapped


def test_evaluate_takes_named_columns(tmp_path, capsys):
    model = shutil.copytree(ROOT / "tests/fixtures/format1/finished/model", tmp_path / "model")
    path = saved(tmp_path / "a.csv", "one,two,three\nnoto .,x,bada .\n")
    assert cli("evaluate", model, path, "--src-column", "three", "--tgt-column", "one", "--beam", 1) == 0
    assert "xa from column 'three', xb from column 'one'\n  xa  bada ." in capsys.readouterr().err
