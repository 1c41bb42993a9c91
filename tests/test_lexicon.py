"""Learning a lexicon, offering it, and putting back the words that a translation lacks."""

import random
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from oodnas.data.lexicon import learning
from oodnas.data.lexicon.completion import Completer
from oodnas.data.lexicon.learning import FOLDS, LearnedLexicons, from_word_list
from oodnas.data.lexicon.linking import linked_words
from oodnas.data.lexicon.offering import Offerer
from oodnas.data.lexicon.table import Entry, Lexicon
from oodnas.data.prepare import prepare
from oodnas.data.token_store import TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.model.coverage import Offers
from oodnas.model.offers import SIZES, Field, Kind
from oodnas.model.tokens import EOS
from oodnas.translation.text.slots import SLOT
from tests.support import DICTIONARY, WORDS, small_settings, write_corpus

PHRASES = {"ice": "Eis", "cream": "Sahne", "ice cream": "Speiseeis", "sometimes": "hin wieder"}


def made_up_pairs():
    """Every other pair has one of the phrases, and every fifth has two words in another order."""
    rng = random.Random(0)
    for number in range(400):
        source = rng.sample(WORDS, 3)
        if number % 2:
            source.insert(rng.randrange(4), rng.choice([*PHRASES, "ice", "cream"]))
        target = [(DICTIONARY | PHRASES)[word] for word in source]
        if number % 5 == 0:
            target[:2] = target[1::-1]
        yield f"the {' '.join(source)}.", f"die {' '.join(target)}."


PAIRS = list(made_up_pairs())
UNSPACED = {
    "Chinese": "学生 老师 朋友 医院 电脑 飞机 苹果 咖啡 音乐 天气 银行 面包 图书馆 自行车 巧克力 动物园",
    "Thai": "นักเรียน ครู เพื่อน หมอ บ้าน น้ำ ข้าว กาแฟ ดนตรี อากาศ ธนาคาร ขนม หนังสือ จักรยาน แมว ทะเล",
}


@pytest.fixture(scope="module")
def tokenizer():
    """It spells any other script in bytes."""
    return Tokenizer.train(PAIRS, 500)


@pytest.fixture(scope="module")
def learn(tokenizer):
    return lambda pairs, known=None: LearnedLexicons(TokenPairs.encode(pairs, tokenizer), tokenizer, known)


@pytest.fixture(scope="module")
def lexicon(learn):
    return learn(PAIRS).whole


def best(lexicon, words):
    return {word: (entry := lexicon.entry(word)) and entry.translations[0][0] for word in words}


def prepared(folder, pairs, *overrides):
    corpus = write_corpus(folder / "corpus", pairs)
    return prepare(small_settings("data=files", "data.src=en", "data.tgt=de", f"data.train={corpus}", *overrides).data)


def test_words_and_phrases_are_learned(lexicon):
    wanted = DICTIONARY | PHRASES
    assert best(lexicon, wanted) == wanted
    assert lexicon.entry("ice").seen == sum("ice" in source for source, _ in PAIRS)
    assert lexicon.word_for_word("Bam, (dun) 12 Obi  kis?") == "Bamzo, (dunzo) 12 Obi  kiszo?"


@pytest.mark.parametrize("script", UNSPACED)
def test_words_are_learned_from_and_into_a_script_without_spaces(learn, script):
    words, rng = dict(zip(WORDS, UNSPACED[script].split(), strict=False)), random.Random(0)
    pairs = [(" ".join(own := rng.sample(list(words), 4)), "".join(map(words.get, own))) for _ in range(300)]
    into, out_of = (learn([pair[::way] for pair in pairs]).whole for way in (1, -1))
    assert best(into, words) == words
    assert best(out_of, words.values()) == {own: word for word, own in words.items()}
    spaced, unspaced = " ".join(words), "".join(words.values())
    assert (into.word_for_word(spaced), out_of.word_for_word(unspaced)) == (unspaced, spaced)


def test_moses_changes_no_word(tmp_path):
    pairs = [(f'"{source}" & l\'eau', f'"{target}" & Wasser') for source, target in PAIRS]
    lexicon = prepared(tmp_path, pairs, "data.moses=true").lexicon
    assert best(lexicon, WORDS) == DICTIONARY
    assert not lexicon.learned.keys() & {"quot", "amp", "apos"}


@pytest.mark.parametrize("pairs", [[("?!", "word"), ("...", "word")], [("word", "12")], [("?", "?")], [("", "")]])
def test_a_corpus_without_words_gives_an_empty_lexicon(learn, pairs):
    lexicons = learn(pairs)
    assert (lexicons.whole.learned, lexicons.without(0).entry("word")) == ({}, None)
    assert linked_words(lexicons.whole, ("?!", "word")) == []
    assert lexicons.whole.word_for_word("A word?") == "A word?"


@pytest.mark.parametrize("pair", [("dog", "hund"), ("狗", "hund"), ("dog", "狗")])
def test_one_pair_is_enough(learn, pair):
    assert best(learn([pair]).whole, pair[:1]) == dict([pair])


def test_a_corpus_that_is_aligned_in_blocks_gives_the_same_words_and_counts(learn, lexicon, monkeypatch):
    aligned, count = [], learning.count_translations
    monkeypatch.setattr(learning, "_BLOCK_CELLS", 30_000)
    monkeypatch.setattr(learning, "count_translations", lambda *given: aligned.append(given[0]) or count(*given))
    in_blocks = learn(PAIRS * 3).whole
    assert len(aligned) > 1
    assert sorted(pair for block in aligned for pair in block) == sorted(PAIRS * 3)
    assert best(in_blocks, WORDS) == DICTIONARY
    assert [in_blocks.entry(word).seen for word in WORDS] == [3 * lexicon.entry(word).seen for word in WORDS]


def test_a_word_of_one_fold_is_unknown_to_that_fold_alone(learn):
    lexicons = learn([("the wombat bam.", "die Beutler bamzo.")] * 3 + PAIRS)
    found = [best(lexicons.without(fold), ["wombat", "bam"]) for fold in range(FOLDS)]
    assert found == [{"wombat": None, "bam": "bamzo"}] + [{"wombat": "Beutler", "bam": "bamzo"}] * (FOLDS - 1)
    assert best(lexicons.whole, ["wombat"]) == {"wombat": "Beutler"}


def test_no_pair_is_offered_what_it_alone_taught_and_no_held_out_pair_teaches(tmp_path):
    names = ["".join(letters) for letters in product("cfhjtvw", "aeiou", "cfhjtvw", "xy")][::2]
    pairs = [(f"{source} {name}", f"{target} q{name}") for (source, target), name in zip(PAIRS, names, strict=False)]
    data = prepared(tmp_path, pairs)
    held_out = {source.split()[-1] for source, _ in (*data.valid, *data.tests["in_domain"])}
    assert len(held_out) == 16
    assert data.lexicon.learned.keys() & set(names) == set(names) - held_out

    def is_offered_its_name(offered):
        offers = offered.offering.offers(offered.source, np.arange(len(offered)))
        texts = (data.tokenizer.decode(own[:, Field.TOKEN].tolist()) for own in offers)
        return [pair[1].split()[-1] in text for pair, text in zip(offered.decode(data.tokenizer), texts, strict=True)]

    assert not any(is_offered_its_name(data.train_with_offers().sample(100)))
    assert all(is_offered_its_name(data.with_offers(data.train.sample(100))))


def test_a_word_list_fills_the_gaps_in_every_fold_and_the_corpus_outweighs_it(learn):
    rows = [("Wombat", "ein dickes Tier"), ("wombat", "Beutler"), ("ice", "Frost"), ("sea urchin", "Seeigel")]
    lexicons = learn(PAIRS, from_word_list(rows, {}))
    wanted = {"wombat": "Beutler", "ice": "Eis", "sea urchin": "Seeigel"}
    assert best(lexicons.whole, wanted) == best(lexicons.without(0), wanted) == wanted


def candidates(offers, tokenizer):
    """Each candidate's word, kind and text."""
    groups = np.split(offers, np.flatnonzero(offers[:, Field.DEPTH] == 0)[1:])
    return [(own[0, Field.WORD], own[0, Field.KIND], tokenizer.decode(own[:, 0].tolist())) for own in groups]


def test_the_offers_are_translations_phrases_relatives_and_copies(lexicon, tokenizer):
    (source,) = tokenizer.encode(["Ice cream, Obi creams"])
    offers = Offerer(lexicon, tokenizer)(source)
    wanted = [(0, Kind.BEST, "Eis"), (1, Kind.BEST, "Sahne"), (1, Kind.PHRASE, "Speiseeis"), (2, Kind.COPY, ",")]
    assert set(candidates(offers, tokenizer)) >= {*wanted, (3, Kind.COPY, "Obi"), (4, Kind.RELATIVE, "Sahne")}
    anchors = [*dict.fromkeys(offers[:, Field.ANCHOR].tolist())]
    words = [tokenizer.decode(source[start:end]) for start, end in pairwise(anchors)]
    assert (words, source[anchors[-1]]) == (["Ice", "cream", ",", "Obi", "creams"], EOS)


def test_coverage_follows_a_translation_through_the_offers(lexicon, tokenizer):
    source, target = tokenizer.encode(["bam ice cream dun kis", "kiszo Speiseeis Obi"])
    offers = Offers(torch.from_numpy(Offerer(lexicon, tokenizer)(source)).long()[None])
    covered, cursor = (part[0, -1] for part in offers.along(torch.tensor([target]))[1:3])
    assert (set(offers.word[0, 0][covered].tolist()), cursor.item()) == ({1, 2, 4}, 3)


ODD_TEXT = st.lists(st.sampled_from([*"İßǅ-'’▁.\x01\x0e\u0301\u200d\xa0 中น้²", "bam", " ice", " cream"])).map("".join)


@given(ODD_TEXT | st.text(), ODD_TEXT | st.text())
@example("", "")
@example("bam", "")
@example(".", "▁")
def test_any_text_has_sound_offers_and_can_be_completed(lexicon, tokenizer, source, translation):
    (ids,) = tokenizer.encode([source])
    offers = Offerer(lexicon, tokenizer)(ids)
    assert (offers >= 0).all()
    assert all(offers[:, field].max() < size for field, size in (SIZES | {Field.ANCHOR: len(ids)}).items())
    assert (np.diff(offers[:, Field.WORD]) >= 0).all()
    completed = Completer(lexicon).completed(source, translation, 10**9)
    assert set(SLOT.findall(source)) <= set(completed)


def test_a_letter_keeps_its_case_and_a_copied_noun_gets_the_targets():
    lexicon = Lexicon({word.lower(): Entry(9, ((word, 90),)) for word in ("S", "MG", "Protein")})
    assert lexicon.word_for_word("%s mg protein") == "%s mg Protein"


SEEN = {"the": 6000, "dog": 50, "sees": 50, "old": 5, "house": 50, "today": 50}
GERMAN = dict(zip(SEEN, ["der", "Hund", "sieht", "alte", "Haus", "heute"], strict=True))


@pytest.mark.parametrize(
    ("source", "translation", "most_seen", "wanted"),
    [
        ("The dog sees the old house.", "Der Hund sieht das Haus.", 5, "Der Hund sieht das alte Haus."),
        ("The dog sees the old house.", "Der Hund sieht das Haus.", 4, "Der Hund sieht das Haus."),
        ("The dog sees the old house.", "Das alte Haus sieht der Hund.", 50, "Das alte Haus sieht der Hund."),
        ("The dog sees old house.", "Der Hund sieht altes Haus.", 50, "Der Hund sieht altes Haus."),
        ("The dog sees Obi!", "Der Hund sieht", 0, "Der Hund sieht Obi!"),
        ("Today the dog sees.", "Der Hund sieht.", 50, "Heute der Hund sieht."),
        ("Obi sees the house.", "Sieht das Haus.", 0, "Obi sieht das Haus."),
        ("The dog sees Obi.", "Der Hund sieht Quatschwort.", 0, "Der Hund sieht Obi."),
        ("The dog sees 5 %.", "Der Hund sieht 5.", 0, "Der Hund sieht 5 %."),
        ("The dog sees the old house.", "Nein.", 50, "Der Hund sieht der alte Haus."),
    ],
)
def test_words_that_were_left_out_are_put_back(source, translation, most_seen, wanted):
    lexicon = Lexicon({word: Entry(seen, ((GERMAN[word], 90),)) for word, seen in SEEN.items()})
    assert Completer(lexicon).completed(source, translation, most_seen) == wanted
