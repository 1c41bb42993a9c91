import gzip

import pytest

from oodnas.config.request import compose_settings
from oodnas.data import prepare as preparation
from oodnas.data.prepare import prepare
from oodnas.errors import DataError, SettingsError
from tests.support import numbered_pairs, training_pairs, write_corpus


def prepared(train, *overrides):
    files = ["data=files", "data.src=en", "data.tgt=de", f"data.train={train}", "scale=quick", "out=unused"]
    return prepare(compose_settings([*files, *overrides]).data)


def test_held_out_sets_and_training_partition_the_corpus(tmp_path):
    data = prepared(write_corpus(tmp_path / "train", numbered_pairs(200)))
    assert len(data.valid) == len(data.tests["in_domain"]) == 10
    assert sorted(training_pairs(data) + data.valid + data.tests["in_domain"]) == sorted(numbered_pairs(200))


def test_a_held_out_source_leaves_training_with_all_its_translations(tmp_path):
    pairs = [(source, target + end) for source, target in numbered_pairs(100) for end in ("", " auch")]
    data = prepared(write_corpus(tmp_path / "train", pairs))
    assert not dict(training_pairs(data)).keys() & dict(data.valid + data.tests["in_domain"]).keys()


def test_each_cleaning_rule_is_counted_and_tests_are_left_whole(tmp_path):
    good, test = numbered_pairs(50), [*numbered_pairs(2), ("same", "same"), ("a", "b " * 400)]
    bad = [
        ("", "leer"),
        ("word " * 300, "Wort " * 300),
        ("a." * 15, "b," * 15),
        ("hi", "lang " * 15),
        good[9],
        ("OK", "OK"),
    ]
    valid = write_corpus(tmp_path / "valid", numbered_pairs(3, start=100))
    data = prepared(
        write_corpus(tmp_path / "train", bad[:3] + good + bad[3:]),
        f"data.valid={valid}",
        f"data.test={write_corpus(tmp_path / 'test', test)}",
        "data.max_tokens=20",
    )
    assert data.summary["dropped"] == {"empty": 1, "length": 2, "ratio": 1, "duplicates": 1, "copies": 1, "overlap": 2}
    assert training_pairs(data) == good[2:]
    assert data.tests["in_domain"] == [(source, target.strip()) for source, target in test]
    assert data.summary["overlap"]["in_domain"] == {"found": 2, "left": 0}


def test_the_cache_follows_content_and_settings(tmp_path, monkeypatch):
    first = prepared(write_corpus(tmp_path / "a", numbered_pairs(60)))
    with monkeypatch.context() as patch:
        patch.delattr(preparation, "_build")
        assert prepared(write_corpus(tmp_path / "b", numbered_pairs(60))).fingerprints == first.fingerprints
    assert len(prepared(tmp_path / "a", "data.vocab_size=300").tokenizer) == 300 < len(first.tokenizer)
    assert prepared(write_corpus(tmp_path / "a", numbered_pairs(61))).summary["read"] == 61


def test_compressed_sides_are_found(tmp_path):
    plain = prepared(write_corpus(tmp_path / "a", numbered_pairs(60)))
    for language in ("en", "de"):
        (tmp_path / f"b.{language}.gz").write_bytes(gzip.compress((tmp_path / f"a.{language}").read_bytes()))
    assert prepared(tmp_path / "b").fingerprints == plain.fingerprints


@pytest.mark.parametrize("pairs", [[], [("same", "same")] * 9, numbered_pairs(2)])
def test_a_corpus_with_nothing_left_is_refused(tmp_path, pairs):
    with pytest.raises(DataError, match=r"No training pair is left.*train"):
        prepared(write_corpus(tmp_path / "train", pairs))


def test_unequal_line_counts_are_refused(tmp_path):
    write_corpus(tmp_path / "train", numbered_pairs(60))
    (tmp_path / "train.de").write_text("eins\nzwei\n")
    with pytest.raises(DataError, match=r"train.en has 60 lines but .*train.de has 2"):
        prepared(tmp_path / "train")


def test_too_small_a_vocabulary_says_what_is_needed(tmp_path):
    pairs = [(f"sign {n}", chr(0x4E00 + n) * 5) for n in range(200)]
    with pytest.raises(SettingsError, match=r"data.vocab_size.*need \d+"):
        prepared(write_corpus(tmp_path / "train", pairs), "data.vocab_size=300")


def test_max_pairs_is_a_seeded_subset_that_leaves_the_splits_alone(tmp_path):
    corpus = write_corpus(tmp_path / "text", numbered_pairs(300))
    whole, first, second = (
        prepared(corpus, *line.split()) for line in ("", "data.max_pairs=50", "data.max_pairs=50 data.subset_seed=1")
    )
    assert len(first.train) == len(second.train) == 50
    assert set(training_pairs(second)) != set(training_pairs(first)) < set(training_pairs(whole))
    assert training_pairs(first) != training_pairs(whole)[:50]
    assert (first.tests, first.valid) == (whole.tests, whole.valid)
