"""A word list as people keep it gives a model without offers the words that it never saw."""

import shutil

import pytest

import oodnas
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.prepare import prepare
from oodnas.errors import OodnasError
from oodnas.pipeline.word_list import fixed_entries, read_word_list
from tests.support import cli, run_toy, small_settings, write_corpus

PAIRS = [(f"The dog sees {n} cats in a house.", f"Der Hund sieht {n} Katzen im Haus.") for n in range(60)]
WANTED = {"centipede": "Hundertfüßer", "sea urchin": "Seeigel", "to gnaw": "nagen"}
ROWS = [("dog", "Hund"), ("house", "Haus"), ("cats", "Katzen"), *WANTED.items()]


@pytest.fixture
def read(tmp_path):
    write_corpus(tmp_path / "train", PAIRS)

    def read(text, name="words.tsv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        corpus = ("data=files", "data.src=en", "data.tgt=de", f"data.train={tmp_path / 'train'}")
        settings = small_settings(*corpus, f"data.dictionary={tmp_path / name}").data
        data = prepare(settings)
        return fixed_entries(data, read_word_list(settings, data)).fixed

    return read


def table(row, head=""):
    return head + "".join(row.format(*cells) + "\n" for cells in ROWS)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (table("{}\t{}"), "words.tsv"),
        (table("{}\t{}", "# My words\n\n"), "words.txt"),
        (table("{1}\t{0}", "German\tEnglish\n"), "words.tsv"),
        (table("{}\t{}\tas my grandmother said it"), "words.tsv"),
        (table("{}\t{}") + "dog\tKöter\trude, avoid it\n", "words.tsv"),
        (table("{} (n.) /wɜːd/\t{} <masc> [zool.]; anderes Wort (selten (alt))"), "words.tsv"),
        (table("{}\t1. {} 2. ein anderes"), "words.tsv"),
        (table('{},"{}, noch eines",noun', "en,de,class\n"), "words.csv"),
    ],
)
def test_a_list_as_people_keep_it_gives_the_unseen_words(read, text, name):
    assert read(text, name) == WANTED


def test_capitals_on_every_entry_are_undone_where_the_language_has_none(read):
    text = "".join(f"{word.capitalize()}\t{own.capitalize()}\r\n" for word, own in ROWS)
    assert read(text, encoding="utf-16") == WANTED | {"to gnaw": "Nagen"}


@pytest.mark.parametrize(("text", "cause"), [(table("{1}\t{0}"), "looks swapped"), ("dog\ncat\n", "data.dictionary")])
def test_a_wrong_list_is_refused(read, text, cause):
    with pytest.raises(OodnasError, match=cause):
        read(text)


def test_an_entry_matches_whole_words_as_they_are_spelled():
    lexicon = Lexicon({}, {"bush": "Busch", "can": "Dose", "sea urchin": "Seeigel", "save": "speichern"})

    def found(text):
        return [(text[start:end], own) for start, end, own in lexicon.find_fixed(text)]

    assert found("Bush can't see a bush-baby or a sea urchin in the bush.") == [
        ("sea urchin", "Seeigel"),
        ("bush", "Busch"),
    ]
    assert found("Save...") == [("Save", "Speichern")]


def test_the_model_ships_with_its_dictionary_and_the_splits_are_untouched(tmp_path):
    line = ("method=transformer", "data.max_pairs=300")
    plain = run_toy(tmp_path / "plain", *line)
    source = plain.read_references("in_domain")[0][0]
    (words := tmp_path / "words.tsv").write_text(f"xa\txb\nzzyzx\tquux\n{source.split()[0]}\tforced\n")
    folder = run_toy(tmp_path / "run", *line, f"data.dictionary={words}")
    assert folder.read_references("in_domain") == plain.read_references("in_domain")
    assert folder.read_results()["data"] == plain.read_results()["data"]
    assert cli("run", f"out={folder.path}", "train.steps=5") == 0
    shipped = shutil.copytree(folder.model, tmp_path / "shipped")
    tuned = run_toy(tmp_path / "tuned", f"init_from={shipped}", "data.max_pairs=300")
    assert cli("export", shipped, "--to", "onnx", "--out", tmp_path / "onnx") == 0
    for model in (shipped, tuned, tmp_path / "onnx"):
        (translation,) = oodnas.load(getattr(model, "model", model)).translate([f"zzyzx {source}"])
        assert (translation.count("quux"), translation.count("forced")) == (1, 0)
    words.write_text("xa\txb\nzzyzx\tother\n")
    with pytest.raises(OodnasError, match=r"data\.dictionary"):
        run_toy(tmp_path / "run", *line, f"data.dictionary={words}", "train.steps=5")
