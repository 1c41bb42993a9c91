"""What is read from a translation tool's file is a confirmed pair, in the right languages, with its spaces."""

import json
import shutil
import subprocess
from functools import partial

import pytest

from oodnas.config.settings import Source
from oodnas.corpora.checks import doubts_about
from oodnas.corpora.sources import open_source
from oodnas.data.tokenizer import Tokenizer, tokenize
from oodnas.errors import DataError
from oodnas.translation.text.sentences import SentenceSplitter
from tests.support import run_toy, write_corpus

NAMESPACES = 'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff"'
GOOD = "<trans-unit><source>Go.</source><target>Geh.</target></trans-unit>"
ENGLISH = [f"They say that this is the house of number {n}, and it is old." for n in range(40)]
GERMAN = [f"Sie sagen, dass dies das Haus mit der Nummer {n} sei, und es ist alt." for n in range(40)]


def read(path, content, target="de"):
    if content is not None:
        path.write_text(content)
    return list(open_source(Source.parse(str(path)), "en", target).pairs())


def xliff(units, header=""):
    file = f'<file source-language="en" target-language="de"><header>{header}</header><body>{units}</body></file>'
    return f'<xliff version="1.2" {NAMESPACES}>{file}</xliff>'


def segments(*texts):
    return "".join(f'<mrk mtype="seg" mid="{number}">{text}</mrk>' for number, text in enumerate(texts))


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ('one<x ctype="lb"/>two', "one two"),
        ('one.<x id="7"/>Two', "one. Two"),
        ("one<ph>&lt;br/&gt;</ph>(two)", "one (two)"),
        ('one<ph subType="xlf:lb"/><ph subType="xlf:lb"/>two', "one two"),
        ('one<cp hex="000A"/>two', "one two"),
        ("one<ept>&lt;/li&gt;</ept><bpt>&lt;li&gt;</bpt>two", "one two"),
        (segments("One.", "Two."), "One. Two."),
        ("un<bpt>&lt;b&gt;</bpt>done<ept>&lt;/b&gt;</ept>", "undone"),
        ("Datei<ph>&lt;/b&gt;</ph>name", "Dateiname"),
        ("one<it>&lt;w:br/&gt;</it>two", "one two"),
        ("hy<ph>&amp;shy;</ph>phen", "hyphen"),
        ('one<x id="1"/>, (<x id="2"/>two)', "one, (two)"),
        ('一<x ctype="lb"/>二', "一二"),
        ('an <mrk mtype="x-sdl-deleted">old </mrk><mrk mtype="x-sdl-added">new </mrk>one', "an new one"),
        ('an <mrk mtype="x-mq-tc" mq:tctype="del">old </mrk>one', "an one"),
    ],
)
def test_inline_codes_part_only_what_they_parted_and_deletions_go(tmp_path, marked, text):
    unit = f"<trans-unit><source>Go.</source><target>{marked}</target></trans-unit>"
    variants = f'<tuv xml:lang="en"><seg>Go.</seg></tuv><tuv xml:lang="de"><seg>{marked}</seg></tuv>'
    memory = f"<tmx {NAMESPACES}><body><tu>{variants}</tu></body></tmx>"
    assert read(tmp_path / "a.xlf", xliff(unit)) == read(tmp_path / "a.tmx", memory) == [("Go.", text)]


@pytest.mark.parametrize(
    "unit",
    [
        '<trans-unit><source>Sit.</source><target state="needs-review-translation">Steh.</target></trans-unit>',
        '<trans-unit><source>Sit.</source><target state-qualifier="fuzzy-match">Steh.</target></trans-unit>',
        '<trans-unit mq:status="PreTranslated" mq:percent="80"><source>Sit.</source><target>Iss.</target></trans-unit>',
        '<trans-unit translate="no"><source>Sit.</source><target>Sit.</target></trans-unit>',
        '<group translate="no"><trans-unit><source>Sit.</source><target>Sit.</target></trans-unit></group>',
        '<unit><segment state="initial"><source>Sit.</source><target>Sit.</target></segment></unit>',
        f"<trans-unit><source>Sit. Eat.</source><target>{segments('', 'Iss.')}</target></trans-unit>",
        f"<trans-unit><source>Sit.</source><seg-source>{segments('Sit.')}</seg-source><target>{segments('Steh.')}"
        '</target><sdl:seg-defs><sdl:seg id="0" conf="Draft" origin="tm" percent="75"/></sdl:seg-defs></trans-unit>',
    ],
)
def test_what_nobody_has_confirmed_is_no_pair(tmp_path, unit):
    assert read(tmp_path / "a.xlf", xliff(GOOD + unit)) == [("Go.", "Geh.")]


@pytest.mark.parametrize("name", ["a.xlf", "a.po"])
def test_translations_that_await_review_are_said_to(tmp_path, name, caplog):
    waiting, good, wrap = {
        "a.xlf": (GOOD.replace("<target>", '<target state="needs-review-translation">'), GOOD, xliff),
        "a.po": (
            '#, fuzzy\nmsgid "Sit."\nmsgstr "Sitz."\n\n',
            'msgid "Go."\nmsgstr "Geh."',
            partial(catalogue, "de", ""),
        ),
    }[name]
    assert read(tmp_path / name, wrap(waiting + good)) == [("Go.", "Geh.")]
    assert ("for review" in caplog.text, "empty side" in caplog.text) == (True, False)
    with pytest.raises(DataError, match=r"for review.*confirm them"):
        read(tmp_path / name, wrap(waiting))


def test_each_translated_segment_of_a_unit_is_a_pair(tmp_path):
    sides = f"<seg-source>{segments('A.', 'B.', 'C.')}</seg-source><target>{segments('X.', '', 'Z.')}</target>"
    unit = f"<trans-unit><source>A. B. C.</source>{sides}</trans-unit>"
    assert read(tmp_path / "a.xlf", xliff(unit)) == [("A.", "X."), ("C.", "Z.")]


@pytest.mark.parametrize(("part", "count"), [("QUJD" * 19 + "\n", 250_000), ("<tag/>", 110_000)], ids=["file", "tags"])
def test_a_trados_file_may_hold_a_large_original(tmp_path, part, count):
    header = f"<reference><internal-file>{part * count}</internal-file></reference>"
    assert read(tmp_path / "a.sdlxliff", xliff(GOOD, header)) == [("Go.", "Geh.")]


def catalogue(language, forms, entries):
    header = f"Language: {language}\\nContent-Type: text/plain; charset=UTF-8\\n{forms}"
    return f'msgid ""\nmsgstr "{header}"\n\n{entries}\n'


@pytest.mark.parametrize(
    ("language", "forms", "count", "pair"),
    [
        ("ar", "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n<11 ? 3 : n<100 ? 4 : 5;", 6, ("One", "form 1")),
        ("ar", None, 6, ("One", "form 1")),
        ("de", None, 2, ("One", "form 0")),
        ("ja", "nplurals=1; plural=0;", 1, ("Many", "form 0")),
    ],
)
def test_a_message_is_paired_with_the_plural_form_that_translates_it(tmp_path, language, forms, count, pair):
    entry = 'msgid "One"\nmsgid_plural "Many"\n' + "".join(f'msgstr[{n}] "form {n}"\n' for n in range(count))
    stated = f"Plural-Forms: {forms}\\n" if forms else ""
    assert read(tmp_path / "a.po", catalogue(language, stated, entry), language) == [pair]


def test_a_compiled_catalogue_has_the_pairs_of_its_source(tmp_path):
    if not shutil.which("msgfmt"):
        pytest.skip("gettext's msgfmt is not installed")
    entries = """msgid "Go"\nmsgstr "Geh"\n
#, c-format\nmsgctxt "size"\nmsgid "%<PRIu64> of %5<PRId32> bytes"\nmsgstr "%<PRIu64> von %5<PRId32> Bytes für"\n
#, c-format\nmsgid "%<PRIuMAX> day"\nmsgid_plural "%<PRIuMAX> days"
msgstr[0] "%<PRIuMAX> Tag"\nmsgstr[1] "%<PRIuMAX> Tage"
"""
    expected = read(tmp_path / "a.po", catalogue("de", "", entries))
    subprocess.run(["msgfmt", "-o", tmp_path / "a.mo", tmp_path / "a.po"], check=True)
    assert sorted(read(tmp_path / "a.mo", None)) == sorted(expected)
    assert len(expected) == 3


PAIRS = list(zip(ENGLISH[:12], GERMAN[:12], strict=True))
RECORDS = [{"en": source, "de": target} for source, target in PAIRS]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "en\tde\tdomain\n" + "".join(f"{source}\t{target}\tnews\n" for source, target in PAIRS)),
        ("a.tsv", "".join(f"{n}\t{source}\t{target}\t0.9\n" for n, (source, target) in enumerate(PAIRS))),
        ("a.jsonl", json.dumps(RECORDS)),
        ("a.jsonl", json.dumps(RECORDS, indent=2)),
        ("a.jsonl", json.dumps({"data": RECORDS}, indent=2)),
        (
            "a.jsonl",
            "".join(
                json.dumps(record) + "\n" for record in [{"en": "Alone.", "note": "todo"}, *RECORDS, {"de": "Allein."}]
            ),
        ),
    ],
    ids=range(6),
)
def test_ordinary_files_are_read(tmp_path, name, content):
    assert read(tmp_path / name, content) == PAIRS


def test_a_third_column_of_free_text_is_a_real_ambiguity(tmp_path):
    rows = [("power supply", "Netzteil", "checked by Anna"), ("hard disk", "Festplatte", "ask the client")]
    with pytest.raises(DataError, match="no header says which"):
        read(tmp_path / "a.tsv", "".join("\t".join(row) + "\n" for row in rows))


def test_a_test_that_goes_the_other_way_stops_the_run_in_any_language(tmp_path):
    pairs = [(f"Hapa kuna nyumba ya zamani namba {n}.", german) for n, german in enumerate(GERMAN)]
    train, test = (
        write_corpus(tmp_path / name, own, ("sw", "de"))
        for name, own in {"a": pairs, "b": [p[::-1] for p in pairs]}.items()
    )
    with pytest.raises(DataError, match=r"data\.test and data\.train go in opposite directions"):
        run_toy(
            tmp_path / "run", "data=files", "data.src=sw", "data.tgt=de", f"data.train={train}", f"data.test={test}"
        )


def test_a_short_transcript_is_not_taken_for_lower_cased_text():
    pairs = [("about how long has it been going on?", "kusan tsawon lokacin ne ke gudana?")]
    assert not list(doubts_about(pairs * 40, ("en", "ha")))
    assert len(list(doubts_about(pairs * 400, ("en", "ha")))) == 2


@pytest.mark.parametrize(("language", "other"), [("de", GERMAN), ("ru", ["Это старый дом."] * 40)])
def test_sides_that_are_surely_swapped_stop_the_run(tmp_path, language, other):
    train = write_corpus(tmp_path / "train", list(zip(other, ENGLISH, strict=True)), ("en", language))
    with pytest.raises(DataError, match="the sides are swapped"):
        run_toy(tmp_path / "run", "data=files", "data.src=en", f"data.tgt={language}", f"data.train={train}")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [(ENGLISH, "reads as en"), (["Hapa kuna nyumba ya zamani karibu na mto wetu."] * 99, "not look")],
)
def test_text_to_back_translate_must_be_in_the_target_language(tmp_path, lines, cause):
    train = write_corpus(tmp_path / "train", list(zip(ENGLISH, GERMAN, strict=True)))
    (tmp_path / "text").write_text("\n".join(lines))
    line = ("data=files", "data.src=en", "data.tgt=de", f"data.train={train}", f"back_translation.text={tmp_path}/text")
    with pytest.raises(DataError, match=f"must be in the target language, de, .* {cause}"):
        run_toy(tmp_path / "run", *line, "until=data")


@pytest.mark.parametrize(("code", "spellings"), [("de", ["deu", "deu_Latn", "German"]), ("fr", ["fra", "fr_FR", "FR"])])
def test_every_spelling_of_a_code_gets_its_languages_rules(code, spellings):
    text = "Am 3. Mai kam bzw. ging Mme. Roux à l'école. Sie ging."
    subwords, names = Tokenizer.train([("a", "b")], 300), (code, "en", *spellings)
    rules = {name: (SentenceSplitter(name, subwords).sentence_ends(text), tokenize(text, name)) for name in names}
    assert [rules[name] for name in spellings] == [rules[code]] * 3
    assert rules[code] != rules["en"]
