"""Sentences, protected spans, casing and glossaries. The guarantees must hold whatever the model writes."""

import json
import random
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import oodnas
from oodnas.data.prepare import prepare
from oodnas.errors import DataError, SettingsError
from oodnas.model.architecture import SHIPPED
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.tokens import FIRST_BYTE
from oodnas.training.rewriting import Rewriting
from oodnas.translation.model_config import TranslatorConfig
from oodnas.translation.text.glossary import Glossary
from oodnas.translation.text.handling import Sentence, TextHandler, TextOptions, put_together
from oodnas.translation.text.slots import SLOT
from oodnas.translation.text.spans import without_overlaps
from oodnas.translation.text.vocabularies import SlotVocabulary
from oodnas.translation.torch_translator import Translator
from tests.support import cli, small_settings, training_pairs, write_corpus

WORDS = ["the", "man", "dog", "runs", "sees", "green", "house", "near", "river", "with", "small", "boat"]
SPANS = [
    *("https://example.org/a_(b)?c=1&d=2", "www.example.com", "anna.b@example.net", "/usr/share/doc", "notes.txt"),
    *("%s", "%5.2f", "%(name)s", "%1$d", "{0}", "{user}", "{{ total }}", "${HOME}", "%PATH%", "@anna", "`ls -l`"),
    *(
        "<b>",
        "</i>",
        '<a href="x.html">',
        "<wbr/>",
        "&amp;",
        "[url=x]",
        "😀",
        "👩🏽‍🚀",
        "🇳🇬",
        "Москва",
        "東京",
        "القاهرة",
    ),
    *("bbc.ca", "t.co/abc", "docs/readme.md", "main.c", r"C:\Program Files\My App\run.exe", "o'brien@example.com"),
    *("<code>git push</code>", "%<PRIu64>", "COVID-19", "50%", "€20", "-7°C", ".25", "10²", "1 000 000"),
    *("~/.config/app", "Ctrl+Shift+S", ":smile:", "<?php echo $a->b; ?>"),
    *("4,817", "318.75", "12:30", "2026-12-26", "٣٩"),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng = random.Random(0)
    sentences = [[*rng.sample(WORDS, 5), str(rng.randrange(10, 30))] for _ in range(300)]
    pairs = [
        (f"{' '.join(s).capitalize()}.", f"{' '.join(word + 'o' * word.isalpha() for word in s)}.") for s in sentences
    ]
    corpus, settings = write_corpus(tmp_path_factory.mktemp("text") / "corpus", pairs), small_settings().data
    return prepare(settings.parse(settings.model_dump() | {"train": str(corpus), "src": "en", "tgt": "de"}))


@pytest.fixture(scope="module", params=[True, False], ids=["with slots", "as released"])
def babbler(request, data):
    """An untrained model, which favours single bytes."""
    torch.manual_seed(0)
    settings = small_settings("decode.real_text=true", "decode.beam=2")
    model = Seq2Seq(SHIPPED["transformer"].candidates(), settings.model, len(data.tokenizer))
    model.embedding.detach()[FIRST_BYTE : FIRST_BYTE + 256] *= 3
    about = {"src": "en", "tgt": "de", "max_tokens": 30, "moses": False, "slots": request.param}
    config = TranslatorConfig(**about, model=settings.model, decode=settings.decode)
    return Translator(model.eval(), data.tokenizer, SHIPPED["transformer"], config)


@pytest.fixture(scope="module")
def handler(data):
    return TextHandler(SlotVocabulary(data.tokenizer, True), "en", 256)


def sentences(handler, line, **options):
    return [part for part in handler.take_apart(line, TextOptions(**options)) if isinstance(part, Sentence)]


def copied(handler, line, **options):
    """The translation by a model that writes what it reads."""
    parts = handler.take_apart(line, text := TextOptions(**options))
    return put_together(parts, (handler.write(one, one.ids[:-1], text) for one in parts if isinstance(one, Sentence)))


def random_lines(count):
    rng = random.Random(0)
    for _ in range(count):
        spans = rng.sample(SPANS, rng.choice([1, 2, 3, 12]))
        items = [*spans, *rng.choices(WORDS, k=rng.randint(1, 6))]
        yield " ".join(rng.sample(items, len(items))) + rng.choice(["", ".", "!"]), spans


def test_every_span_comes_out_once_and_no_character_is_broken(babbler):
    lines = list(random_lines(120))
    for (line, spans), translation in zip(lines, babbler.translate(line for line, _ in lines), strict=True):
        assert [translation.count(span) for span in spans] == [1] * len(spans), (line, translation)
        assert "\ufffd" not in translation
        assert not SLOT.search(translation)
        assert "\n" not in translation


@given(st.data())
def test_spans_survive_any_tokens_at_all(handler, data):
    spans = data.draw(st.lists(st.sampled_from(SPANS), min_size=1, max_size=4, unique=True))
    (sentence,) = sentences(handler, f"The {' dog '.join(spans)} runs.")
    tokens = st.sampled_from([*sentence.ids[:-1], *(FIRST_BYTE + byte for byte in b"\x01\x0e\x15%s<>{}@/.w7\xe6")])
    translation = handler.write(sentence, data.draw(st.lists(tokens, max_size=20)), TextOptions())
    assert [translation.count(span) for span in spans] == [1] * len(spans)


@pytest.mark.parametrize("span", SPANS)
def test_a_span_is_found_whole(handler, span):
    (sentence,) = sentences(handler, f"It is {span}, e.g. in the U.S. at last.", split=False)
    assert [filling.span.text for filling in sentence.masked.fillings.values()] == [span]


def test_the_longest_term_is_found_however_it_is_typed():
    glossary = Glossary({"red wine": "A", "wine glass holder": "B", "user's guide": "C", "straße": "D"})
    found = without_overlaps(glossary.find("The red wine  glass holder, user’s guide and STRASSE"))
    assert [span.text for span in found] == ["B", "C", "D"]


def test_placeholders_that_cannot_swap_keep_their_order(handler):
    (sentence,) = sentences(handler, "The %s sees <b>the %d dog</b> run.")
    backwards = handler.write(sentence, list(sentence.ids[-2::-1]), TextOptions())
    assert backwards.index("%s") < backwards.index("<b>") < backwards.index("%d") < backwards.index("</b>")


@pytest.mark.parametrize("line", ["", " \t", "https://example.org", "  %s: 42 😀 ", "---", "<br/>", "Москва"])
def test_a_line_with_nothing_to_translate_is_returned(babbler, line):
    assert babbler.translate([line]) == [line]


def test_sentences_are_translated_alone_and_keep_their_spacing(babbler):
    one, two, three = babbler.translate(["The dog runs.", "Dr. Dog sees the man!", "The boat"])
    assert babbler.translate(["\t The dog runs.  Dr. Dog sees the man!\tThe boat "]) == [f"\t {one}  {two}\t{three} "]
    assert babbler.translate(["The dog runs. The dog runs."], split=False) != [f"{one} {one}"]


@pytest.mark.parametrize("options", [{}, {"split": False}, {"split": False, "protect": False}])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n"])
def test_typed_lines_are_translated_as_the_lines_of_a_file_are(babbler, end, options):
    lines = ["The small green boat sees the man near the river", 'the dog "runs', 'with the man".']
    (together,), *alone = babbler.translate_n_best([end.join(lines) + end, *lines], 1, **options)
    assert together.text == "".join(best.text + end for (best,) in alone)
    assert together.score == pytest.approx(sum(best.score for (best,) in alone), abs=1e-3)


@pytest.mark.parametrize(
    "line",
    [
        "See https://example.org/a.b. The <b>dog</b> runs 4,817 m.",
        "  The man (anna@example.net) sees %(count)d dogs 😀",
        "THE DOG RUNS NEAR www.Example.com",
        "The Dog Sees the Green House",
        "the dog " * 200 + "runs",
    ],
)
def test_a_model_that_copies_gives_the_line_back(handler, line):
    assert copied(handler, line)[1:] == line[1:]


@pytest.mark.parametrize(
    "line",
    [
        "THE DOG SEES THE HOUSE.",
        "The Dog Sees the House.",
        "The\u00a0dog sees the\u202fhouse.",
        "The dog SEES the house.",
    ],
)
def test_casing_and_no_break_spaces_do_not_change_what_the_model_reads(handler, line):
    assert sentences(handler, line)[0].ids == sentences(handler, "The dog sees the house.")[0].ids
    assert sentences(handler, line, protect=False)[0].ids != sentences(handler, line)[0].ids


def test_a_curly_apostrophe_that_the_model_never_saw_is_read_as_a_straight_one(handler):
    assert sentences(handler, "The man’s dog runs.")[0].ids == sentences(handler, "The man's dog runs.")[0].ids


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("The dog runs… Man sees the boat.", ["The dog runs…", "Man sees the boat."]),
        ("The dog runs… near the boat.", ["The dog runs… near the boat."]),
        ("**Dog:** The man runs.", ["Dog:", "The man runs."]),
    ],
)
def test_an_ellipsis_or_a_label_may_end_a_sentence(handler, line, wanted):
    assert [sentence.source for sentence in sentences(handler, line)] == wanted


def test_training_pairs_get_the_slots_that_translating_uses(data, handler):
    pairs = Rewriting.of(data, slots=1.0)(data.train, np.random.default_rng(0))
    rewritten = training_pairs(replace(data, train=pairs))
    assert all(sorted(SLOT.findall(source)) == sorted(SLOT.findall(target)) != [] for source, target in rewritten)
    read = [sentences(handler, source)[0].masked.text for source, _ in training_pairs(data)]
    assert 0.6 < np.mean([text == source for text, (source, _) in zip(read, rewritten, strict=True)]) < 0.9


def test_a_glossary_translates_or_keeps_whole_terms(handler, babbler):
    terms = {"green house": "Gewächshaus", "house": "Haus", "Boat": None}
    line = "Green house near the house, houseboat and Boat at www.house.com"
    assert (
        copied(handler, line, glossary=Glossary(terms))
        == "Gewächshaus near the Haus, houseboat and Boat at www.house.com"
    )
    assert babbler.translate(["The green house runs."], glossary=terms)[0].count("Gewächshaus") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_glossary_reads_as_a_spreadsheet_saves_it(tmp_path, encoding):
    (path := tmp_path / "terms.tsv").write_bytes(
        'house\tHaus \r\n\r\n"a, b"\t"c ""d"""\t\r\nBoat\t\r\n'.encode(encoding)
    )
    assert Glossary.read(path).terms == {"house": "Haus", "a, b": 'c "d"', "Boat": ""}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("T1\thouse\tHaus\nT2\tboat\tBoot\n", "no header says"),
        ("".join(f"{word}\tnoun\t{word}e\n" for word in ("ball", "boat", "cat", "dog")), "no header says"),
        ("English\tFrench\nhouse\tmaison\n", "has English, French, where en and de"),
        ("\tb\n", "line 1"),
        ("a\tb\na\tc\n", "another translation"),
        ("a,b\nc,d\ne\n", "no tab"),
        ("a   b\n", "no tab"),
        ("\n", "no terms"),
    ],
)
def test_a_glossary_that_could_be_misread_is_refused(tmp_path, content, cause):
    (tmp_path / "terms.tsv").write_text(content)
    with pytest.raises(DataError, match=cause):
        Glossary.read(tmp_path / "terms.tsv", ("en", "de"))


def test_the_n_best_are_distinct_ranked_and_led_by_the_translation(trained, tmp_path):
    lines = [source for source, _ in trained.read_test("in_domain")[0][:3]] + [""]
    (tmp_path / "in").write_text("\n".join(lines) + "\n")
    files = ["translate", trained.model, "--input", tmp_path / "in", "--output", tmp_path / "out", "--n-best", 3]
    assert cli(*files, "--json") == 0
    records = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [record["translation"] for record in records] == oodnas.load(trained.model).translate(lines)
    for record in records[:3]:
        texts, scores = zip(*(entry.values() for entry in record["n_best"]), strict=True)
        assert len(set(texts)) == 3
        assert 0 > scores[0] >= scores[1] >= scores[2]
    assert cli(*files) == 0
    assert (tmp_path / "out").read_text().splitlines()[6:] == [*texts, "", "", ""]


def test_the_penalties_are_arguments(babbler):
    def score(**options):
        return babbler.translate_n_best(["The dog runs."], 1, **options)[0][0].score

    assert score(length_penalty=0) < score(length_penalty=2)
    assert score(repeat_penalty=5) < score(repeat_penalty=0)
    with pytest.raises(SettingsError, match="length_penalty"):
        score(length_penalty=float("nan"))


def test_results_say_which_handling_was_used(trained):
    assert trained.read_results()["tests"]["in_domain"]["text"] == []
    pairs = trained.read_test("in_domain")[0][:2]
    assert oodnas.evaluate(trained.model, pairs)["text"] == ["split", "protect"]
    assert oodnas.evaluate(trained.model, pairs, split=False)["text"] == ["protect"]


def test_a_span_that_the_model_left_out_gets_one_space(handler, data):
    (sentence,) = sentences(handler, "The dog sees %s.")
    assert handler.write(sentence, data.tokenizer.encode(["dogo seeso ."])[0][:-1], TextOptions()) == "dogo seeso %s."


@pytest.mark.parametrize("line", ["The Café Is Près The Rüde Éé Straße", "ÉTÉ AU CAFÉ", "Où est-il? À côté de José."])
def test_decomposed_accents_reach_the_model_as_composed_ones_do(handler, line):
    composed, decomposed = (
        [getattr(part, "ids", part) for part in handler.take_apart(unicodedata.normalize(form, line), TextOptions())]
        for form in ("NFC", "NFD")
    )
    assert composed == decomposed


@pytest.mark.parametrize(
    "content",
    [
        "house\tHaus\tnot a boat\nboat\tBoot\n",
        "en\tde\nhouse\tHaus\nboat\tBoot\n",
        "no.\tGerman\tEnglish\n1\tHaus\thouse\n",
    ],
    ids=["notes", "header", "other order"],
)
def test_a_glossary_may_have_notes_and_a_header(babbler, tmp_path, content):
    (tmp_path / "terms.tsv").write_text(content)
    (translation,) = babbler.translate(["The house runs."], glossary=tmp_path / "terms.tsv")
    assert translation.count("Haus") == 1
    assert "en" not in Glossary.read(tmp_path / "terms.tsv", babbler.languages).terms


def test_a_glossary_whose_translations_are_in_the_source_is_refused_until_a_header_settles_it(babbler, tmp_path):
    (path := tmp_path / "terms.tsv").write_text("Haus\thouse\nBoot\tboat\nHund\tdog\n")
    assert babbler.translate(["The house runs."], glossary=path)
    with pytest.raises(DataError, match=r"looks swapped.*'boat'"):
        babbler.translate(["The house runs.", "The boat runs."], glossary=path)
    path.write_text(f"de\ten\n{path.read_text()}")
    assert "Boot" in babbler.translate(["The house runs.", "The boat runs."], glossary=path)[1]
