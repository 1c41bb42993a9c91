"""Every format gives the same pairs, however the file was saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
from xml.sax.saxutils import escape

import openpyxl
import polib
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oodnas.config.settings import Source
from oodnas.corpora.languages import same_language
from oodnas.corpora.sources import open_source
from oodnas.corpora.text import tidy
from oodnas.data.tokenizer import Tokenizer
from oodnas.errors import DataError
from tests import mirror
from tests.support import cli, numbered_pairs, write_corpus

PAIRS = [
    ('"Good morning," she said.', 'Ọ sịrị, "Ụtụtụ ọ̀ma."'),
    ("Open %s & <b>save</b>; now", "Mepee %s n'ụlọ"),
    ('"An open quote', "ɓa ɗa ƙa ’yan"),
    ("NA", "007"),
]


def read(path, src="en", tgt="ig", **options):
    return list(open_source(Source.parse({"path": str(path), **options}), src, tgt).pairs())


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def tmx(pairs):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    units = "".join(f"<tu>{variant('ig-NG', escape(b))}{variant('EN', escape(a))}</tu>\n" for a, b in pairs)
    head = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
    return f"{head}<tmx><body>\n{units}</body></tmx>\n"


def wmt_xml(pairs):
    sides = ("".join(f'<seg id="{n}">{escape(p[side])}</seg>\n' for n, p in enumerate(pairs)) for side in (0, 1))
    return '<dataset><doc><src lang="en">{}</src><ref lang="ig">{}</ref></doc></dataset>\n'.format(*sides)


def xliff(pairs):
    units = (
        f"<unit><segment><source>{escape(a)}</source><target>{escape(b)}</target></segment></unit>" for a, b in pairs
    )
    root = 'xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" trgLang="ig"'
    return f"<{root}><file>\n{''.join(units)}\n</file></xliff>\n"


def workbook(**sheets):
    book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def parquet(records, **options):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), content, **options)
    return content.getvalue()


def catalogue(pairs):
    entries = polib.POFile()
    entries.metadata = {"Language": "ig", "Content-Type": "text/plain; charset=UTF-8"}
    entries.extend(polib.POEntry(msgid=a, msgstr=b) for a, b in pairs)
    return entries


WRITERS = {
    "plain.en-ig.tsv": tsv,
    "header.tsv": lambda pairs: tsv([("id", "IBO", "En"), *(("1", b, a) for a, b in pairs)]),
    "titled.tsv": lambda pairs: tsv([("My corpus",), (), ("English", "Igbo"), ("", ""), *pairs]),
    "sheet.tsv": lambda pairs: delimited([("en", "ig"), *pairs], delimiter="\t", quoting=csv.QUOTE_ALL),
    "plain.en-ig.csv": delimited,
    "semicolons.csv": lambda pairs: delimited([("Export, 2024",), ("en", "ig"), *pairs], delimiter=";"),
    "generic.en-ig.csv": lambda pairs: delimited([("Target", "Source"), *((b, a) for a, b in pairs)]),
    "nested.json": lambda pairs: "".join(json.dumps({"translation": {"en": a, "ibo": b}}) + "\n" for a, b in pairs),
    "arrays.en-ig.jsonl": lambda pairs: "".join(json.dumps(pair, ensure_ascii=False) + "\n" for pair in pairs),
    "list.json": lambda pairs: json.dumps([{"ig": b, "eng": a, "tags": []} for a, b in pairs], indent=1),
    "memory.tmx": tmx,
    "news.xml": wmt_xml,
    "app.xlf": xliff,
    "bars.en-ig.txt": lambda pairs: "".join(f"{a} ||| {b}\n" for a, b in pairs),
    "app.po": lambda pairs: str(catalogue(pairs)),
}
SAVERS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "unfinished": lambda text: text.rstrip("\n").encode(),
}
COMPRESSORS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress, "zip": lambda b: mirror.zipped({"x": b})}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name):
    text = WRITERS[name](PAIRS)
    for how, save in SAVERS.items():
        assert read(saved(tmp_path / name, save(text))) == PAIRS, how
    for suffix, compress in COMPRESSORS.items():
        assert read(saved(tmp_path / f"{name}.{suffix}", compress(text.encode()))) == PAIRS, suffix
    assert read(tmp_path / name, "ibo", "eng") == [(b, a) for a, b in PAIRS]


def test_aligned_files_read_the_same_however_they_were_saved(tmp_path):
    for how, save in SAVERS.items():
        for side, code in enumerate(("eng", "ig-NG.txt")):
            saved(tmp_path / f"text.{code}", save("".join(f"{pair[side]}\n" for pair in PAIRS)))
        assert read(tmp_path / "text") == PAIRS, how


PIECES = [
    "a",
    "Ụ",
    "ọ̀",
    "é",
    "ɗ",
    "ƙ",
    "ʼ",
    "’",
    "'",
    '"',
    "%s",
    "%(n)d",
    "<b>",
    "&amp;",
    "\\",
    ",",
    ";",
    " ",
    "▁",
    "🙂",
]
SENTENCES = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda parts: " ".join(f"x{''.join(parts)}".split()))


@pytest.mark.parametrize("name", WRITERS)
@given(pairs=st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=5))
def test_any_text_survives_its_format(tmp_path_factory, name, pairs):
    path, pairs = tmp_path_factory.getbasetemp() / name, [("Yes", "Ee"), *pairs]  # which settles the delimiter
    assert read(saved(path, WRITERS[name](pairs))) == [(tidy(a), tidy(b)) for a, b in pairs]


@given(st.lists(st.text("ab \r\u2028\u2029\x85\f\v\x1c", max_size=5), min_size=2, max_size=6))
def test_stray_breaks_never_shift_a_side(tmp_path_factory, noises):
    pairs = [(f"{n}{noise}x", f"{n}") for n, noise in enumerate(noises)]
    folder = tmp_path_factory.getbasetemp()
    for corpus in (write_corpus(folder / "stray", pairs, ("en", "ig")), saved(folder / "stray.tsv", tsv(pairs))):
        assert [(source[0], target) for source, target in read(corpus)] == [(b, b) for _, b in pairs]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.train(numbered_pairs(50) + PAIRS[:1], 400)


@given(st.one_of(SENTENCES, st.text(st.characters(exclude_categories=("C", "Z")))))
def test_the_tokenizer_gives_back_what_it_took(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode([text])[0]) == tidy(text)


def test_binary_catalogues_opus_archives_and_sgml(tmp_path):
    assert sorted(read(saved(tmp_path / "app.mo", catalogue(PAIRS).to_binary()))) == sorted(PAIRS)
    sides = list(zip(*PAIRS, strict=True))
    mirror.place_opus(tmp_path, "CCMatrix", "ig", *sides)
    assert read(next(tmp_path.rglob("*.zip"))) == PAIRS
    for name, lines in zip(("news-src.en.sgm", "news-ref.ig.sgm"), sides, strict=True):
        saved(tmp_path / name, mirror.sgml(lines))
    assert (
        read(saved(tmp_path / "both.zip", mirror.zipped({p.name: p.read_bytes() for p in tmp_path.glob("*.sgm")})))
        == PAIRS
    )
    assert read(tmp_path / "news") == read(tmp_path / "news-ref.ig.sgm") == PAIRS


def test_chat_turns_are_all_turned_the_way_asked(tmp_path):
    turns = [
        {"speaker": "customer", "source": "Hallo", "target": "Hello"},
        {"speaker": "agent", "source": "Bye", "target": "Tschüss"},
    ]
    path = saved(tmp_path / "chat.json", json.dumps({"dialogue": turns}))
    assert read(path, "en", "de") == [("Hello", "Hallo"), ("Bye", "Tschüss")]
    assert read(path, "de", "en", original_only=True) == [("Hallo", "Hello")]


@pytest.mark.parametrize(
    ("name", "language", "count", "first"),
    [
        ("tico19.en-ha.tmx", "ha", 40, "about how long"),
        ("django-admin.de.po", "de", 40, "Available %s"),
        ("newssample2021.en-ha.xml", "ha", 35, "Jeetendra, Shobha"),
        ("mafand.en-ibo.tsv", "ig", 40, "Adeyeye said"),
        ("mafand.en-hau.jsonl", "ha", 40, "The clear phenomena"),
        ("wmt24chat.en-de.csv", "de", 40, "Well it's like that."),
        ("bcontrast.en-de.json", "de-DE", 39, "Hello."),
    ],
)
def test_real_samples(shared, name, language, count, first):
    pairs = read(shared / "formats" / name, "en", language)
    assert (len(pairs), pairs[0][0][: len(first)]) == (count, first)
    assert read(shared / "formats" / name, language, "en") == [(b, a) for a, b in pairs]
    if "chat" in name or "bcontrast" in name:
        assert len(read(shared / "formats" / name, "en", language, original_only=True)) == 21


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "a\tb\ncafé\tc\n".encode("cp1252"), 'line 2, is not valid UTF-8.*a.tsv"?,encoding:cp1252'),
        ("a.tsv", "a\tb\n\nc\td\te\n", "line 3, has 3 columns"),
        ("a.tsv", "en\tfr\na\tb\n", "has en, fr, where en and ig"),
        ("a.tsv", "en-GB\ten-US\tig\na\tb\tc\n", "several kinds of 'en'"),
        ("a.csv", "from,to,text\nen,ig,a\n", "line 1, has 3 columns"),
        ("a.json", '[{"utteranceID": 0, "speaker": "bot", "source": "a", "target": "b"}]', "record 1: the speaker"),
        ("a.csv", "ref,source,target\nc,a,b\n", "has ref and target"),
        ("a.csv", "a;b, c\nd;e, f\n", "splits as well at ',' as at ';'"),
        ("a.csv", "Title\n" + "I know that;Ich weiss, dass\n" * 20, "splits as well at ',' as at ';'"),
        ("a.tsv", "", "holds no pair"),
        ("a.txt", "One language, with commas.\nAnd without.\n", "holds no pair"),
        ("a.csv", 'en,ig\na,b\n"open,c\nd,e\n', "line 3, is not valid CSV"),
        ("a.jsonl", '{"en": "a", "ig": "b"}\n{"en": \n', "line 2, is not valid JSON"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n', "line 1: its keys are en, fr"),
        ("a.jsonl", '{"en": "a", "ig": "\\ud800"}\n', "line 1"),
        ("a.tmx", tmx(PAIRS)[:-20], "not valid XML.*line"),
        ("a.tmx", tmx(PAIRS).replace("ig-NG", "fr"), "has fr, EN, where"),
        ("a.tmx", '<!DOCTYPE t [<!ENTITY a "b">]><tmx>&a;</tmx>', "never expanded"),
        ("a.tmx", '<!DOCTYPE t [<!ENTITY a SYSTEM "beside.txt">]><tmx>&a;</tmx>', "never expanded"),
        ("a.tmx", tmx(PAIRS).replace("007", "&nbsp;"), "not valid XML.*nbsp.*line 7"),
        ("a.xlsx", mirror.zipped({"a.xml": '<!DOCTYPE t [<!ENTITY a "b">]><t/>'.encode("utf-16")}), "never expanded"),
        ("a.po", "msgid\nnonsense", "not a valid gettext"),
        ("a.po", str(catalogue(PAIRS)).replace("Language: ig", "Language: fr"), "translations into fr"),
        ("a.mo", b"\xde\x12\x04\x95 short", "not a valid gettext"),
        ("a.tsv.gz", gzip.compress(b"a\tb\n" * 99)[:-9], "damaged or cut short"),
        ("a.en", "text\n", "give the prefix"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, name, content, message):
    with pytest.raises(DataError, match=message) as failure:
        read(saved(tmp_path / name, content))
    assert name in str(failure.value)


def test_an_encoding_can_be_named_or_declared(tmp_path):
    pairs = [("café", "ÿes")]
    assert read(saved(tmp_path / "a.tsv", tsv(pairs).encode("cp1252")), encoding="cp1252") == pairs
    assert read(saved(tmp_path / "a.tmx", tmx(pairs).replace("UTF-8", "ISO-8859-1").encode("latin-1"))) == pairs


def test_a_pair_with_an_empty_side_is_dropped_whole_and_counted(tmp_path, caplog):
    assert read(saved(tmp_path / "a.tsv", "a\tb\n\tc\nd\t\ne\tf\n")) == [("a", "b"), ("e", "f")]
    assert "left out for an empty side: 2" in caplog.text


def test_language_codes():
    assert all(same_language(*codes.split()) for codes in ("ig ibo", "de de-DE", "ger DE_de", "ha hau_Latn", "xa XA"))
    assert not any(same_language(*codes.split()) for codes in ("pt-BR pt-PT", "ig ga", "xa xb", "en source"))


def test_scripts_and_macrolanguages():
    same = ("no nb", "no nob_Latn", "sw swh_Latn", "zh_Hant zh-TW", "zh cmn_Hans", "sr-Latn sr_RS@latin", "sr sr@latin")
    other = ("zh_Hant zh-CN", "zh-Hans zh_HK", "sr-Cyrl sr@latin", "uz@cyrillic uzn_Latn", "no nn", "zh yue")
    assert [codes for codes in same + other if same_language(*codes.split())] == list(same)


def test_inspect_summarises_and_measures_distance(tmp_path, capsys):
    train = saved(tmp_path / "train.tsv", "the cat\tọ̀ma x\nthe cat\tọ̀ma x\nsame\tsame\n")
    test = saved(tmp_path / "test.tsv", "the cat\tọ̀ma\nThe dog\tma\n")
    assert cli("inspect", train, test, "--src", "en", "--tgt", "ig", "--train", train) == 0
    output = capsys.readouterr().out
    assert "would keep 1 and drop: duplicates 1, copies 1" in output
    assert "25.0% of en words and 50.0% of ig words\nPairs with a side that occurs there: 1" in output
    assert cli("inspect", test, "--src", "en", "--tgt", "ig", "--pairs") == 0
    assert [tuple(json.loads(line)) for line in capsys.readouterr().out.splitlines()] == read(test)


def test_a_quoted_line_break_in_a_tsv_is_told_from_a_quotation_over_two_rows(tmp_path):
    assert read(saved(tmp_path / "a.tsv", 'a\t"b\nc"\nd\te\n')) == [("a", "b c"), ("d", "e")]
    assert read(saved(tmp_path / "a.tsv", 'a\t"b\nd\te"\n')) == [("a", '"b'), ("d", 'e"')]


def test_rows_in_other_languages_are_counted(tmp_path, caplog):
    assert read(saved(tmp_path / "a.csv", "src_lang,source,target\nig,a,b\nfr,c,d\n")) == [("b", "a")]
    assert "empty side: 1" in caplog.text


@pytest.mark.parametrize(
    "header", ["text_de,text_en", "German text,English text", "Deutsch (DE),English (EN)", "German,Translation"]
)
def test_a_language_within_a_label_decides_the_direction(tmp_path, header):
    assert read(saved(tmp_path / "a.csv", f"{header}\nMorgen,Morning\n"), "en", "de") == [("Morning", "Morgen")]


@pytest.mark.parametrize(
    ("name", "text", "pairs"),
    [
        ("a.tsv", "a\tb\nc\td\nEnglish\tIgbo\n", [("a", "b"), ("c", "d"), ("English", "Igbo")]),
        ("a.csv", "a;b, c\nd;e\n", [("a", "b, c"), ("d", "e")]),
        ("a.csv", "id,source,en,translation\n1,BBC,a,b\n", [("a", "b")]),
        ("a.jsonl", '{"speaker": "customer", "source": "a", "target": "b", "src_lang": "en"}', [("a", "b")]),
        ("a.jsonl", 2 * '{"en": "a", "ig": "b", "tags": [{"n": 1}]}\n', 2 * [("a", "b")]),
    ],
)
def test_files_that_could_be_misread(tmp_path, name, text, pairs):
    assert read(saved(tmp_path / name, text)) == pairs


def test_signs_of_a_mix_up_are_warned_of(tmp_path, caplog):
    read(write_corpus(tmp_path / "text", [("a", "b"), ("c", "")], ("en", "ig")))
    read(saved(tmp_path / "text.en-fr.tsv", "a\tb\n"))
    assert "ends at line 2" in caplog.text
    assert "named as en-fr" in caplog.text
