"""The confidence in a translation, and the words that it doubts."""

import json
import unicodedata

import pytest

import oodnas
from oodnas.data.lexicon.table import Entry, Lexicon
from oodnas.data.tokenizer import Tokenizer
from oodnas.translation.doubts import Judge
from tests.support import cli, dictionary_pairs

SEEN = {"the": (900, "der", 50), "dog": (30, "Hund", 90), "bites": (12, "beißt", 80), "vicar": (1, "Pfarrer", 40)}
LEXICON = Lexicon({word: Entry(seen, ((own, share),)) for word, (seen, own, share) in SEEN.items()})


@pytest.fixture(scope="module")
def subwords():
    return Tokenizer.train(dictionary_pairs(), 500)


@pytest.mark.parametrize(
    ("source", "translation", "doubts"),
    [
        ("The dog bites.", "Der Hund beißt.", []),
        ("The wombat bites.", "Der wombat beißt.", [("wombat", "unknown")]),
        ("The vicar bites.", "Der Pfarrer beißt.", [("vicar", "weakly known")]),
        ("The dog bites.", "Der Hund.", [("bites", "left out")]),
    ],
)
def test_the_lexicon_names_each_doubt_and_each_lowers_the_confidence(subwords, source, translation, doubts):
    judge = Judge(LEXICON, subwords)
    confidence, found = judge(source, 0, translation, -0.5)
    assert found == doubts
    assert (confidence < judge("The dog bites.", 0, "Der Hund beißt.", -0.5)[0]) == bool(doubts)


@pytest.mark.parametrize("lexicon", [LEXICON, None])
def test_a_copy_of_another_language_is_not_trusted_however_sure_the_network_is(subwords, lexicon):
    judge, french = Judge(lexicon, subwords), "Le gouvernement annonce de nouvelles mesures."
    assert judge(french, 0, french, 0.0)[0] < 0.1 < 0.3 < judge("the dog", 0, "der Hund", -0.5)[0]


@pytest.mark.parametrize(
    ("source", "is_foreign"), [("Ich habe Dog.", True), ("USB PDF dog.", False), ("Ann Lee dog.", False)]
)
def test_a_few_short_unknown_words_are_another_language_unless_they_are_names(subwords, source, is_foreign):
    assert (Judge(LEXICON, subwords)(source, 0, source, 0.0)[0] < 0.2) == is_foreign


@pytest.mark.parametrize("protect", [True, False])
def test_a_model_without_a_lexicon_doubts_a_rare_word_as_the_source_spells_it(trained, protect):
    known = trained.read_test("in_domain")[0][0][0]
    rare = unicodedata.normalize("NFD", "Qéxwﬁq")
    lines = [known, f"{known}\n{rare} {rare}", ""]
    (sure,), (unsure,), (blank,) = oodnas.load(trained.model).translate_n_best(lines, 1, protect=protect, split=protect)
    assert [doubt.text for doubt in unsure.doubts if doubt not in sure.doubts] == [rare]
    assert 0 <= unsure.confidence < sure.confidence < blank.confidence == 1
    text, score = sure
    assert (text, score) == (sure.text, sure.score)


def test_json_has_them_and_an_unknown_script_gets_no_confidence(trained, tmp_path):
    (tmp_path / "in").write_text("Новые меры.\n")
    assert cli("translate", trained.model, "--json", "--input", tmp_path / "in", "--output", tmp_path / "out") == 0
    record = json.loads((tmp_path / "out").read_text())
    assert (record["confidence"], record["doubts"]) == (0, [{"text": "Новые меры", "why": "unknown"}])
