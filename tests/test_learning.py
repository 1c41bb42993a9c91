"""`oodnas learn`, and what becomes of corrections afterwards."""

import json
import shutil
from pathlib import Path

import polib
import pytest
from lxml import etree

import oodnas
from oodnas.data.lexicon.learning import Background, LearnedLexicons
from oodnas.data.lexicon.table import Entry
from oodnas.data.token_store import TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.errors import DataError, StorageError
from oodnas.storage.files import file_digest
from oodnas.storage.run_folder import read_pairs
from tests.support import cli, dictionary_pairs, write_corpus

RELEASED = Path(__file__).parent / "fixtures/format3/finished"
FIXES = {
    "The red wombat sleeps.": "Der rote Beutler schläft.",
    'Say "stop" (twice). Then wait!': "=Zweimal „Halt“, dann warten",
    "Open %s, page 3": "%s öffnen,  Seite drei",
    "图书馆关门了。": "图书馆 ist zu.",
}
WITH_SYNTAX = {
    "{n, plural, one {# dog} other {# dogs}}": "{n, plural, one {# pies} few {# psy} other {# psów}}",
    "%5d%% of %-8s": "%5d%% von %-8s",
    "%3d dogs": "Hunde",
    "Run `make` before `make test`.": "Vor `make test` kommt `make`.",
    "`ls` lists **all** [files](a.md).": "**Alle** [files](a.md) zeigt `ls`.",
    "One dog two dogs": "Ein Hund zwei Hunde",
    "Login": "Anmeldung",
}
XLIFF = {
    "1.2": '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="xa"><body>'
    '<trans-unit id="1"><source>{}</source></trans-unit></body></file></xliff>',
    "2.0": '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="xa"><file id="f">'
    '<unit id="1"><segment><source>{}</source></segment></unit></file></xliff>',
}


def contents(folder):
    return {path: file_digest(path) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def learned(trained, tmp_path_factory):
    return oodnas.learn(trained.path, (FIXES | WITH_SYNTAX).items(), tmp_path_factory.mktemp("learned") / "model")


@pytest.fixture(scope="module")
def model(learned):
    return oodnas.load(learned)


def translated(model, path, text):
    path.write_text(text)
    return oodnas.translate_file(model, path).decode()


@pytest.mark.parametrize(
    "options", [{}, {"split": False}, {"protect": False, "split": False}, {"glossary": {"red": "x"}}]
)
def test_corrections_come_back_exactly_and_without_doubts(model, options):
    found = model.translate_n_best(FIXES, 3, **options)
    assert [[(one.text, one.confidence, one.doubts) for one in best] for best in found] == [
        [(own, 1, [])] for own in FIXES.values()
    ]


def test_a_correction_is_found_among_other_sentences_and_changes_none_of_them(trained, learned, model):
    other = "Wombats sleep. The red wombat sleeps here."
    (alone,) = oodnas.load(trained.model).translate([other])
    for source, own in FIXES.items():
        if source[-1] in ".!。":
            assert model.translate([f" {other}  {source} {other}\n{source}"]) == [f" {alone}  {own} {alone}\n{own}"]
    assert (learned.valid_pairs, learned.chrf_after, learned.chrf_change) == (50, learned.chrf_before, (0, 0))


def test_a_correction_is_not_taken_for_other_words(model, tmp_path):
    assert "Hunde" not in translated(model, tmp_path / "a.md", "One dog two dogs `x`\n\n`x` One dog two dogs\n")
    assert model.corrector.whole("Login").text == "Anmeldung"
    assert model.corrector.whole("Log in") is None


@pytest.mark.parametrize(
    ("name", "source", "wanted"),
    [
        ("a.md", "# The red wombat sleeps.\n", "# Der rote Beutler schläft.\n"),
        ("a.md", "- The red\n  wombat sleeps.\n", "- Der rote\n  Beutler schläft.\n"),
        ("a.html", "<p>The <b>red</b> wombat sleeps.</p>", "<p>Der <b>rote</b> Beutler schläft.</p>"),
        ("a.html", "<p><i>{0}</i> <b>{0}</b><br>{0}</p>", "<p><i>{1}</i> <b>{1}</b><br>{1}</p>"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\n{0}\n", "1\n00:00:01,000 --> 00:00:02,000\n{1}\n"),
        ("a.json", '["Open %s, page 3"]', '["%s öffnen,  Seite drei"]'),
        ("a.json", '["One dog\\ntwo dogs"]', '["Ein Hund\\nzwei Hunde"]'),
        ("a.md", "{0} Run `make` before `make test`.\n", "{1} Vor `make test` kommt `make`.\n"),
        ("a.md", "Run `a` before\n`b`.\n", "Vor `b` kommt\n`a`.\n"),
        ("a.md", "- `ls` lists **all** [files](a.md).\n", "- **Alle** [files](a.md) zeigt `ls`.\n"),
    ],
)
def test_a_document_gets_the_correction_and_keeps_its_markup(model, tmp_path, name, source, wanted):
    first = next(iter(FIXES.items()))
    assert translated(model, tmp_path / name, source.format(*first)) == wanted.format(*first)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("a.json", '["{}"]'),
        ("a.po", 'msgid "{}"\nmsgstr ""\n'),
        ("a.xml", '<resources><string name="a">{}</string></resources>'),
        ("a.xlf", XLIFF["1.2"]),
    ],
)
def test_an_icu_message_comes_back_with_the_branches_of_its_correction(model, tmp_path, name, layout):
    source, own = next(iter(WITH_SYNTAX.items()))
    assert own in translated(model, tmp_path / name, layout.format(source))


def test_a_catalogue_takes_a_correction_only_with_all_its_directives(model, tmp_path):
    text = "".join(f'#, c-format\nmsgid "{source}"\nmsgstr ""\n\n' for source in ("%5d%% of %-8s\\n", "%3d dogs"))
    whole, lacking = polib.pofile(translated(model, tmp_path / "a.po", text))
    assert (whole.msgstr, lacking.msgstr) == ("%5d%% von %-8s\n", "")


def test_the_page_does_not_cut_a_correction_of_two_sentences(learned):
    models = pytest.importorskip("oodnas.documents.server.models")
    pieces = ["It is late. ", 'Say "stop" (twice). Then wait! ', "Go home."]
    assert models.Served(oodnas.load(learned), {}, None, None).sentences("".join(pieces)) == pieces


def test_a_catalogue_gets_corrections_and_one_note_for_each_message(model, tmp_path):
    text = '# mine\n# oodnas: Confidence 0.10.\n#, c-format\nmsgid "Open %s, page 3"\nmsgstr ""\n\n'
    text += 'msgid "Qxwz"\nmsgstr ""\n'
    fixed, other = polib.pofile(translated(model, tmp_path / "a.po", text))
    assert (fixed.msgstr, fixed.tcomment) == (FIXES[fixed.msgid], "mine\noodnas: Confidence 1.00.")
    assert other.tcomment.startswith("oodnas: Confidence 0.")
    assert "Check: Qxwz (" in other.tcomment


@pytest.mark.parametrize("version", XLIFF)
def test_xliff_is_noted_and_is_learned_once_a_person_has_edited_it(model, tmp_path, version):
    source = XLIFF[version].format("Qxwz is here.")
    root = etree.fromstring(translated(model, tmp_path / "a.xlf", source).encode())
    (note,), (target,) = (list(root.iter(f"{{*}}{name}")) for name in ("note", "target"))
    assert "Check: Qxwz (" in note.text
    order = [etree.QName(one).localname for one in root.iter("{*}notes", "{*}note", "{*}source", "{*}target")]
    assert order == (["source", "target", "note"] if version == "1.2" else ["notes", "note", "source", "target"])
    target.text = "Hier ist es."
    (target if version == "1.2" else target.getparent()).set("state", "translated")
    (tmp_path / "done.xlf").write_bytes(etree.tostring(root))
    again = oodnas.load(oodnas.learn(RELEASED, tmp_path / "done.xlf", tmp_path / "b"))
    assert ">Hier ist es.</target>" in translated(again, tmp_path / "a.xlf", source)


@pytest.mark.parametrize(("version", "code", "pair"), [("1.2", "x", "g"), ("2.0", "ph", "pc")])
def test_edited_xliff_comes_back_with_its_placeholders_where_they_were_put(tmp_path, version, code, pair):
    name, file = (f'<{code} id="{n}"/>' for n in (1, 2))
    source, own = (
        f'{name} deleted <{pair} id="3">red</{pair}> {file}.',
        f'{file}, <{pair} id="3">red</{pair}>, ist weg: {name}',
    )
    (tmp_path / "done.xlf").write_text(
        XLIFF[version].format(source).replace("</source>", f"</source><target>{own}</target>")
    )
    model = oodnas.load(oodnas.learn(RELEASED / "model", tmp_path / "done.xlf", tmp_path / "b"))
    assert f">{own}</target>" in translated(model, tmp_path / "a.xlf", XLIFF[version].format(source))
    assert model.corrector.whole("deleted red .") is None


def test_the_command_adds_to_earlier_corrections_and_says_what_it_did(learned, tmp_path, capsys):
    pairs = [("The red wombat sleeps.", "Falsch."), ("The red wombat sleeps.", "Er schläft."), ("qxwz", "Dings")]
    corpus, before = (
        write_corpus(tmp_path / "c", [*pairs, list(FIXES.items())[1]], ("xa", "xb")),
        contents(learned.folder),
    )
    assert cli("learn", learned.folder, corpus, "--out", tmp_path / "new") == 0
    said, warned = capsys.readouterr()
    assert "the last one counts: The red wombat sleeps." in warned
    assert all(text in said for text in ("learned: 2\n", "lexicon: 1 (qxwz = Dings)", "Nothing was scored"))
    *found, with_term = oodnas.load(tmp_path / "new").translate([*FIXES, "Some qxwz here."])
    assert found == ["Er schläft.", *list(FIXES.values())[1:]]
    assert "Dings" in with_term
    assert (tmp_path / "new" / "README.md").read_text().count("## Corrections") == 1
    assert contents(learned.folder) == before
    assert cli("learn", learned.folder, corpus, "--out", tmp_path / "scored", "--valid", corpus) == 0
    said = capsys.readouterr().out
    assert "chrF++ on 4 pairs" in said
    assert "mostly chance" in said


def test_the_validation_text_is_scored_without_the_corrected_sentences_and_an_older_run_names_its_test(
    trained, tmp_path
):
    valid, tested = read_pairs(trained.validation), trained.read_test("in_domain")[0]
    assert set(valid).isdisjoint(tested)
    done = oodnas.learn(trained.path, valid[3:], tmp_path / "a")
    assert (done.valid_name, done.valid_pairs) == ("its run's validation text", 3)
    assert done.chrf_before == oodnas.evaluate(trained.path, valid[:3])["chrf"]
    older = oodnas.learn(RELEASED, [("a", "b")], tmp_path / "b")
    assert older.valid_name == "its run's test in_domain"


def test_swapped_corrections_are_refused_and_another_language_is_pointed_out(trained, tmp_path, caplog):
    pairs = trained.read_test("in_domain")[0]
    with pytest.raises(DataError, match="sides are swapped"):
        oodnas.learn(trained.path, [pair[::-1] for pair in pairs], tmp_path / "a")
    oodnas.learn(
        trained.path,
        [(source, "Это совсем другой язык, не тот, что нужен.") for source, _ in pairs],
        tmp_path / "a",
        valid=pairs[:1],
    )
    assert [("xb side looks like another" in message) for message in caplog.messages] == [True]


def test_fine_tuning_on_a_handful_keeps_them_all_and_the_corrections(learned, trained, tmp_path, caplog):
    corpus = write_corpus(tmp_path / "c", trained.read_test("abroad")[0][:5], ("xa", "xb"))
    line = ("data=files", "data.src=xa", "data.tgt=xb", f"data.train={corpus}", f"out={tmp_path / 'run'}")
    run = oodnas.run(*line, f"init_from={learned.folder}", "train.steps=2")
    assert (run.results["data"]["kept"], run.results["tests"]["in_domain"]["overlap"]) == (5, 5)
    assert "has forgotten is not known" in caplog.text
    assert oodnas.run(*line, f"init_from={learned.folder}", "train.steps=3").results["data"]["kept"] == 5
    assert run.translator().translate(FIXES) == list(FIXES.values())


def test_fine_tuning_reports_what_it_has_forgotten(trained, tmp_path, capsys):
    pairs = [(source, " ".join(target.split()[::-1])) for source, target in trained.read_test("abroad")[0][:5]]
    corpus = write_corpus(tmp_path / "c", pairs, ("xa", "xb"))
    line = ("data=files", "data.src=xa", "data.tgt=xb", f"data.train={corpus}", f"out={tmp_path / 'run'}")
    assert cli("run", *line, f"init_from={trained.path}", "train.steps=20", "train.keep_start=0", "train.lr=0.01") == 0
    own = json.loads((tmp_path / "run" / "results.json").read_text())["start"]["own_domain"]
    assert own["after"] < own["before"] == oodnas.evaluate(trained.path, read_pairs(trained.validation))["chrf"]
    said = capsys.readouterr().out
    assert "its earlier domain" in said
    assert f"{own['after'] - own['before']:+.1f}" in said


def test_no_folder_is_replaced_and_a_failure_leaves_nothing(learned, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes").write_text("mine")
    before = contents(tmp_path), contents(learned.folder)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    for out in (".", tmp_path / "mine", tmp_path / "mine" / "notes", learned.folder, learned.folder / "inner"):
        with pytest.raises(StorageError, match=r"already exists|inside the model"):
            oodnas.learn(learned, [("a", "b")], out)
    monkeypatch.setattr("oodnas.pipeline.learn.read_card", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        oodnas.learn(learned, [("a", "b")], tmp_path / "new")
    assert (contents(tmp_path), contents(learned.folder)) == before


@pytest.mark.parametrize("content", [{"a": ["b"]}, {"a": " "}, ["a"], None])
def test_a_wrongly_edited_file_is_named(learned, tmp_path, content):
    folder = shutil.copytree(learned, tmp_path / "model")
    (folder / "corrections.xa-xb.json").write_text(json.dumps({"format": 1, "corrections": content}))
    with pytest.raises(StorageError, match=r"corrections\.xa-xb\.json must map"):
        oodnas.load(folder)


def test_one_pair_teaches_a_word_because_the_lexicon_explains_the_others():
    known = {"the": "die", "police": "Polizei", "found": "gefunden", "a": "einen", "has": "hat", "court": "Gericht"}
    background = Background({word: Entry(6, ((own, 90),)) for word, own in known.items()})
    tokenizer = Tokenizer.train(dictionary_pairs(), 400)
    pairs = [("The police has found a wombat.", "Die Polizei hat einen Beutler gefunden.")]
    pairs += [("court", "Spielfeld")] * 2
    lexicon = LearnedLexicons(TokenPairs.encode(pairs, tokenizer, 99), tokenizer, background).whole
    assert lexicon.word_for_word("wombat found court") == "Beutler gefunden Spielfeld"
    assert lexicon.entry("police").seen == 7
