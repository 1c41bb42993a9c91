"""Which columns are the two sides: the true ones, or a refusal that shows how to name them."""

import json
import random

import pytest

from oodnas.errors import DataError
from tests.support import cli
from tests.test_formats import delimited, parquet, read, saved, tsv, workbook

ENGLISH = ["Good morning.", "Where is my order?", "Thank you, Anna.", "It is green.", "See you soon."]
GERMAN = ["Guten Morgen.", "Wo ist meine Bestellung?", "Danke, Anna.", "Es ist grün.", "Bis bald."]
PAIRS = list(zip(ENGLISH, GERMAN, strict=True))
NUMBERS = ["1", "2", "3", "4", "5"]
KEYS = ["greeting", "order", "thanks", "colour", "farewell"]
PROSE = [f"Seen in the {paper} last week" for paper in ("Times", "Post", "Herald", "Mail", "Sun")]
FRENCH = ["Bonjour.", "Où est ma commande ?", "Merci, Anna.", "C'est vert.", "À bientôt."]


def rows(columns):
    """A header and five rows, from (label, cells) pairs. One string stands for a constant column."""
    return list(zip(*([label, *([c] * 5 if isinstance(c, str) else c)] for label, c in columns), strict=True))


def records(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


WRITERS = {
    "a.tsv": tsv,
    "a.csv": delimited,
    "a.jsonl": lambda table: "".join(json.dumps(record) + "\n" for record in records(table)),
    "a.json": lambda table: json.dumps({"data": records(table)}),
    "a.xlsx": lambda table: workbook(Sheet=table),
    "a.parquet": lambda table: parquet(records(table)),
}
METADATA = [
    *((label, NUMBERS) for label in ("id", "No", "Sr", "Ref", "Index", "")),
    *((label, "europarl") for label in ("Source", "src", "reference", "domain")),
    *((label, PROSE) for label in ("comment", "context", "English notes")),
    ("url", [f"https://example.org/{key}" for key in KEYS]),
    ("score", ["0.9", "1.2", "", "0.4", "1"]),
]
OTHER_TEXT = [
    *((label, KEYS) for label in ("id", "No", "Sr", "Ref", "Index", "")),
    *((label, cells) for label in ("Source", "src", "reference") for cells in (KEYS, PROSE)),
    *((label, PROSE) for label in ("text", "headline")),
    *((label, FRENCH) for label in ("fr", "French", "mt")),
]
LANGUAGES = [("de", "German"), ("id", "Indonesian"), ("no", "Norwegian"), ("sr", "Serbian")]
NAMING = [("English", "{name}"), ("English (US)", "{name} (formal)"), ("text_en", "text_{code}")]
HINTING = [
    ("en", "{code}"),
    ("Some English lines", "Some {name} lines"),
    ("English", "Translation"),
    ("Source", "{name}"),
    ("source", "target"),
    ("src", "ref"),
    ("text", "translation"),
]


def random_tables(folder, labels, extras):
    """Yield what is read, or the error, with the table's description."""
    rng = random.Random(0)
    for _ in range(40):
        code, name = rng.choice(LANGUAGES)
        sides = {
            label.format(code=code, name=name): cells for label, cells in zip(labels, (ENGLISH, GERMAN), strict=True)
        }
        columns = list((dict(rng.sample(extras, rng.randint(1, 4))) | sides).items())
        rng.shuffle(columns)
        (file,) = rng.choices(list(WRITERS), [10, 10, 10, 10, 1, 2])
        try:
            yield read(saved(folder / file, WRITERS[file](rows(columns))), "en", code), (file, code, columns)
        except DataError as error:
            yield str(error), (file, code, columns)


@pytest.mark.parametrize("labels", NAMING + HINTING, ids=str)
def test_a_table_that_labels_its_sides_is_always_read(tmp_path, labels):
    for found, table in random_tables(tmp_path, labels, METADATA + OTHER_TEXT * (labels in NAMING)):
        assert found == PAIRS, table


@pytest.mark.parametrize("labels", [*HINTING, ("first", "second")], ids=str)
def test_other_columns_of_text_are_never_taken_for_a_side(tmp_path, labels):
    for found, table in random_tables(tmp_path, labels, METADATA + OTHER_TEXT):
        assert found == PAIRS or "--src-column" in found or "labels every column" in found, table


@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    "third", ["news", [f"doc_{n}" for n in NUMBERS], [f"https://example.org/{key}" for key in KEYS]]
)
def test_a_column_of_keys_or_of_one_name_needs_no_header(tmp_path, third, place):
    columns = [("en", ENGLISH), ("de", GERMAN)]
    columns.insert(place, ("other", third))
    assert read(saved(tmp_path / "a.tsv", tsv(rows(columns)[1:])), "en", "de") == PAIRS


@pytest.mark.parametrize("third", [PROSE, FRENCH, KEYS])
def test_a_third_column_of_text_needs_a_header(tmp_path, third):
    table = rows([("en", ENGLISH), ("de", GERMAN), ("other", third)])
    assert read(saved(tmp_path / "a.tsv", tsv(table)), "en", "de") == PAIRS
    with pytest.raises(DataError, match="no header says which"):
        read(saved(tmp_path / "a.tsv", tsv(table[1:])), "en", "de")


@pytest.mark.parametrize(
    "second", [("References", "Sources"), ("English", "German"), ("Source", "Translation"), ("English", "Text")]
)
def test_a_second_row_that_looks_like_a_header_is_a_pair(tmp_path, second):
    pairs = [PAIRS[0], second, *PAIRS[1:]]
    assert read(saved(tmp_path / "a.tsv", tsv(pairs)), "en", "de") == pairs


@pytest.mark.parametrize(
    "start",
    [
        [PAIRS[0], ("German", "English")],
        [("Checked by", "Anna"), ("Target", "Source")],
        [("Checked by", "Anna"), ("Some German lines", "Some English lines")],
        [("References", "Sources")],
    ],
)
def test_a_row_that_would_turn_the_corpus_round_as_a_header_is_asked_about(tmp_path, start):
    with pytest.raises(DataError, match="may be a header or a pair"):
        read(saved(tmp_path / "a.tsv", tsv([*start, *PAIRS])), "en", "de")


@pytest.mark.parametrize(
    "title", [[("Our corpus",)], [("Project:", "Shop")], [("Exported", "2024-05-01")], [("Checked by", "Anna"), ()]]
)
def test_a_title_may_stand_above_the_header(tmp_path, title):
    table = [*title, *rows([("German", GERMAN), ("English", ENGLISH)])]
    for name in ("a.tsv", "a.csv", "a.xlsx"):
        assert read(saved(tmp_path / name, WRITERS[name](table)), "en", "de") == PAIRS


@pytest.mark.parametrize(("name", "code"), [("teen.tsv", "te"), ("my_teen_talk.tsv", "te"), ("seen.tsv", "se")])
def test_a_word_in_a_files_name_is_no_direction(tmp_path, name, code):
    assert read(saved(tmp_path / name, tsv(PAIRS)), "en", code) == PAIRS


@pytest.mark.parametrize(
    ("code", "columns"),
    [
        ("id", [("id", NUMBERS), ("english", ENGLISH), ("indonesian", GERMAN)]),
        ("no", [("No", KEYS), ("Norsk", GERMAN), ("English", ENGLISH)]),
        ("id", [("id", GERMAN), ("en", ENGLISH), ("Source", PROSE)]),
        ("de", [("Ref", NUMBERS), ("source", ENGLISH), ("target", GERMAN), ("remarks", PROSE)]),
        ("de", [("text", ENGLISH), ("translation", GERMAN), ("source", "europarl")]),
        ("de", [("German words/sentences", GERMAN), ("English words/sentences", ENGLISH)]),
        ("de", [("Deutscher Satz", GERMAN), ("Englischer Satz", ENGLISH)]),
        ("de", [("de_line", GERMAN), ("en_line", ENGLISH)]),
        ("de", [("sentence_deu_Latn", GERMAN), ("sentence_eng_Latn", ENGLISH), ("de_mt", FRENCH)]),
        ("de", [("lp", "de-en"), ("src", GERMAN), ("mt", FRENCH), ("ref", ENGLISH)]),
        ("de", [("langpair", "deen"), ("src", GERMAN), ("ref", ENGLISH)]),
        ("de", [("direction", "deu_Latn>eng_Latn"), ("source", GERMAN), ("target", ENGLISH)]),
        ("de", [("targetLanguage", "English"), ("sourceString", GERMAN), ("targetString", ENGLISH)]),
        ("de", [("from", "de"), ("to", "en"), ("source", GERMAN), ("target", ENGLISH)]),
        ("de", [("source", "de"), ("target", "en"), ("text", GERMAN), ("translation", ENGLISH)]),
        ("de", [("orig_lang", "de"), ("source", ENGLISH), ("target", GERMAN)]),
        ("zh_Hant", [("English", ENGLISH), ("Chinese (Simplified)", FRENCH), ("Traditional Chinese", GERMAN)]),
    ],
)
def test_labels_and_content_settle_the_sides(tmp_path, code, columns):
    for name in ("a.csv", "a.jsonl"):
        assert read(saved(tmp_path / name, WRITERS[name](rows(columns))), "en", code) == PAIRS


@pytest.mark.parametrize(
    "columns",
    [
        [("en", ENGLISH), ("fr", FRENCH), ("source", "europarl")],
        [("en", ENGLISH), ("fr", FRENCH), ("translation", PROSE)],
        [("en", ENGLISH), ("Source", KEYS)],
        [("en", ENGLISH), ("de", NUMBERS)],
        [("en", ENGLISH), ("de", GERMAN), ("German", PROSE)],
        [("text", ENGLISH), ("translation", GERMAN), ("source", PROSE)],
        [("source", GERMAN), ("target", ENGLISH), ("language", "de")],
        [("Satz", GERMAN), ("English", ENGLISH)],
        [("Number", NUMBERS), ("Line", ENGLISH)],
    ],
)
def test_unclear_columns_are_shown(tmp_path, columns):
    for name in ("a.csv", "a.jsonl"):
        with pytest.raises(DataError, match=rf"(?s)\n  2  {columns[1][0]} .*--src-column"):
            read(saved(tmp_path / name, WRITERS[name](rows(columns))), "en", "de")


@pytest.mark.parametrize("name", WRITERS)
def test_the_user_can_name_the_columns(tmp_path, name):
    path = saved(tmp_path / name, WRITERS[name](rows([("en", PROSE), ("B", GERMAN), ("A", ENGLISH)])))
    assert read(path, "en", "de", src_column="a", tgt_column="B") == PAIRS
    with pytest.raises(DataError, match="there is no column 'C'"):
        read(path, "en", "de", src_column="A", tgt_column="C")


def test_named_columns_follow_the_rows_directions(tmp_path):
    mixed = saved(tmp_path / "a.csv", "lp,a,b\nen-de,Yes,Ja\nde-en,Nein,No\n")
    assert read(mixed, "en", "de", src_column="a", tgt_column="b") == [("Yes", "Ja"), ("No", "Nein")]
    one_way = saved(tmp_path / "a.csv", "lp,src,ref\nde-en,Ja,Yes\n")
    assert read(one_way, "en", "de", src_column="ref", tgt_column="src") == [("Yes", "Ja")]


def test_inspect_takes_columns_by_number_and_says_what_it_took(tmp_path, capsys):
    path = saved(tmp_path / "a.tsv", tsv(zip(PROSE, GERMAN, ENGLISH, strict=True)))
    assert cli("inspect", path, "--src", "en", "--tgt", "de", "--pairs", "--src-column", 3, "--tgt-column", 2) == 0
    output = capsys.readouterr()
    assert [tuple(json.loads(line)) for line in output.out.splitlines()] == PAIRS
    assert "en from unlabelled column 3, de from unlabelled column 2\n  en  Good morning.\n  de  Guten" in output.err


@pytest.mark.parametrize("name", ["a.de2en.tsv", "German to English.tsv", "deu_Latn-eng_Latn.tsv", "a.deen.tsv"])
def test_a_files_name_may_state_the_direction(tmp_path, name):
    assert read(saved(tmp_path / name, tsv(zip(GERMAN, ENGLISH, strict=True))), "en", "de") == PAIRS


@pytest.mark.parametrize(
    "document",
    [
        {"source": "de", "target": "en", "pairs": [["Guten Tag", "Good day"]]},
        {"meta": {"src_lang": "de"}, "data": [{"source": "Guten Tag", "target": "Good day"}]},
        [{"lp": "de-en", "translation": {"source": "Guten Tag", "target": "Good day"}}],
        {"de-en": [["Guten Tag", "Good day"]]},
        [["de", "en"], ["Guten Tag", "Good day"]],
    ],
)
def test_what_surrounds_the_records_may_state_the_direction(tmp_path, document):
    assert read(saved(tmp_path / "a.json", json.dumps(document)), "en", "de") == [("Good day", "Guten Tag")]


def test_a_record_that_lacks_a_side_does_not_lend_another_field(tmp_path):
    lines = '{"en": "Go on.", "de": "Weiter.", "source": "A book"}\n{"en": "Sit down.", "source": "A film"}\n'
    assert read(saved(tmp_path / "a.jsonl", lines), "en", "de") == [("Go on.", "Weiter.")]
    assert read(saved(tmp_path / "b.jsonl", lines.replace(', "source": "A book"', "")), "en", "de") == [
        ("Go on.", "Weiter.")
    ]


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("other", [{"en": "Go.", "deu": "Geh."}, {"source": "Go.", "target": "Geh."}])
def test_a_record_with_other_keys_for_its_sides_is_not_dropped(tmp_path, count, other):
    lines = [{"en": "Sit.", "de": "Sitz."}] * count + [other]
    with pytest.raises(DataError, match="its keys are"):
        read(saved(tmp_path / "a.jsonl", "".join(json.dumps(line) + "\n" for line in lines)), "en", "de")


def test_a_stated_direction_that_cannot_be_followed_is_not_ignored(tmp_path):
    for text, message in (
        ("lp,source,target\nfr-it,Va,Vai\n", "holds no pair"),
        ("# de-en\nGeh,Go\n", "puts de first"),
    ):
        with pytest.raises(DataError, match=message):
            read(saved(tmp_path / "a.csv", text), "en", "de")


def test_sentences_that_mention_languages_are_no_header(tmp_path):
    for pair, codes in [(("I speak English", "Ich spreche Englisch"), "en de"), (("casa de papel", "es ist"), "es de")]:
        assert read(saved(tmp_path / "a.tsv", tsv([pair])), *codes.split()) == [pair]


@pytest.mark.parametrize(
    "columns",
    [
        [("en", ENGLISH), ("German reviewer", FRENCH), ("Target", GERMAN)],
        [("en", ENGLISH), ("de_title", GERMAN), ("text", PROSE)],
        [("src", GERMAN), ("tgt", ENGLISH), ("task", "translate German to English")],
        [("source", GERMAN), ("target", ENGLISH), ("pair", "deen")],
    ],
)
def test_a_mere_mention_of_a_language_settles_nothing(tmp_path, columns):
    with pytest.raises(DataError, match="--src-column"):
        read(saved(tmp_path / "a.csv", WRITERS["a.csv"](rows(columns))), "en", "de")


@pytest.mark.parametrize(("label", "codes"), [("target_lang", ("de", "fr")), ("language", ("German", "French"))])
def test_rows_in_another_language_are_left_out_beside_a_labelled_side(tmp_path, label, codes):
    targets, languages = [*GERMAN[:4], FRENCH[4]], [*[codes[0]] * 4, codes[1]]
    path = saved(tmp_path / "a.csv", WRITERS["a.csv"](rows([("en", ENGLISH), ("target", targets), (label, languages)])))
    assert [pair for pair in read(path, "en", "de") if all(pair)] == PAIRS[:4]
    assert [pair[::-1] for pair in read(path, "de", "en") if all(pair)] == PAIRS[:4]
