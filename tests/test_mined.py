"""Cleaning mined text, and keeping references out of the training text."""

import gzip
import random
from collections import Counter

import pytest
import torch

from benchmarks.noise import KINDS, hidden
from oodnas.config.auto import settle
from oodnas.config.request import compose_settings
from oodnas.data.prepare import prepare
from oodnas.errors import DataError
from tests import mirror
from tests.support import cli, training_pairs, write_corpus

ALPHABETS = {"en": "bdgklaeiou", "de": "mnprsaeiou", "fr": "fhtvzaeiou", "zh": [chr(0x4E00 + n) for n in range(900)]}


def invented(count, target="de", seed=0):
    """Pairs whose words follow Zipf's law, and are translated one by one in another order."""
    words = {}
    for language in ("en", target):
        rng, size = random.Random(language), 2 if language == "zh" else 5
        words[language] = ["".join(rng.choices(ALPHABETS[language], k=size)) for _ in range(1500)]
    rng, pairs = random.Random(seed), []
    for _ in range(count):
        ranks = [int(1500 ** rng.random()) - 1 for _ in range(rng.randint(8, 20))]
        theirs = [words[target][rank] for rank in rng.sample(ranks, len(ranks))]
        source = " ".join(words["en"][rank] for rank in ranks)
        pairs.append((f"{source}.", "".join(theirs) + "。" if target == "zh" else " ".join(theirs) + "."))
    return pairs


def settings_for(folder, pairs, *overrides, target="de"):
    corpus = write_corpus(folder / "train", pairs, ("en", target))
    line = ["data=files", "data.src=en", f"data.tgt={target}", f"data.train={corpus}", "scale=quick", "out=unused"]
    return compose_settings([*line, *overrides])


def kept_of(data):
    return training_pairs(data) + data.valid + data.tests["in_domain"]


def assert_cleaned(labelled, kept):
    """Held-out pairs take their near copies with them, and the vocabulary collapses spaces."""
    kinds = {tuple(" ".join(side.split()) for side in pair): kind for pair, kind in labelled.items()}
    left, read = Counter(kinds.get(pair) == "good" for pair in kept), Counter(kind == "good" for kind in kinds.values())
    assert left[True] >= 0.9 * read[True]
    assert left[False] <= 0.05 * read[False]


@pytest.mark.parametrize("kinds", [KINDS, *([kind] for kind in KINDS)], ids=str)
def test_good_pairs_are_found_among_bad_ones(tmp_path, kinds):
    labelled = hidden(invented(1200), invented(1200, "fr", seed=1), 4 if kinds[1:] else 0.7, kinds)
    data = prepare(settings_for(tmp_path, list(labelled)).data)
    assert_cleaned(labelled, kept_of(data))
    assert sum(labelled[pair] != "good" for pair in data.valid + data.tests["in_domain"]) <= 1


def test_so_they_are_in_a_script_without_spaces(tmp_path):
    labelled = hidden(invented(1200, "zh"), invented(1200, "fr", seed=1), 3, KINDS[:3])
    assert_cleaned(labelled, kept_of(prepare(settings_for(tmp_path, list(labelled), target="zh").data)))


@pytest.mark.parametrize("count", [150, 250, 2000])
def test_a_clean_corpus_loses_almost_nothing(tmp_path, caplog, count):
    assert len(kept_of(prepare(settings_for(tmp_path, invented(count)).data))) >= 0.99 * count
    assert "shuffled" not in caplog.text


def test_a_repeated_target_keeps_its_own_source_and_a_stock_phrase_keeps_them_all(tmp_path):
    good = invented(1000)
    junk = [(source, good[0][1]) for source, _ in invented(60, seed=1)]
    stock = [(f"{good[1][0]} {n}", good[1][1]) for n in range(12)]
    kept = training_pairs(prepare(settings_for(tmp_path, junk + good + stock, "data.held_out=0").data))
    assert [pair for pair in kept if pair[1] == good[0][1]] == good[:1]
    assert set(stock) <= set(kept)


def test_length_ratios_are_judged_by_the_good_pairs(tmp_path):
    good = invented(1000)
    cut = [(" ".join(source.split()[:2]), target) for source, target in invented(3000, seed=1)]
    labelled = dict.fromkeys(cut, "fragment") | dict.fromkeys(good, "good")
    assert_cleaned(labelled, kept_of(prepare(settings_for(tmp_path, list(labelled)).data)))


def test_text_with_no_translations_is_warned_of(tmp_path, caplog):
    sides = zip(invented(800), invented(800, seed=1), strict=True)
    prepare(settings_for(tmp_path, [(ours[0], theirs[1]) for ours, theirs in sides]).data)
    assert "match no better than shuffled" in caplog.text


@pytest.mark.parametrize("experiment", ["paper", "best"])
def test_no_reference_is_trained_on(tmp_path, experiment):
    good = invented(400)
    repeated = [(source, good[n % 100][1]) for n, (source, _) in enumerate(invented(3000, seed=1))]
    test = write_corpus(tmp_path / "test", [("another source", good[200][1].upper())])
    line = f"experiment={experiment}", f"+data.tests.mine={test}"
    data = prepare(settings_for(tmp_path, good + repeated, *line).data)
    references = {target.lower() for pairs in (data.valid, *data.tests.values()) for _, target in pairs}
    assert len(references) > 30
    assert references.isdisjoint(target for _, target in training_pairs(data))
    assert data.summary["overlap"]["mine"] == {"found": 1, "left": 0}
    assert (len(data.train) > 2000) == (experiment == "paper")


def test_each_pair_of_languages_in_one_file_is_judged_alone_and_a_damaged_verdict_again(tmp_path, monkeypatch):
    monkeypatch.setenv("OODNAS_CACHE", str(tmp_path / "cache"))
    french = [target for _, target in invented(400, "fr") + invented(400, "fr", seed=1)]
    rows = [("en", "de", "fr"), *((*pair, other) for pair, other in zip(invented(800), french, strict=True))]
    (path := tmp_path / "all.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))

    def kept(target):
        line = ["data=files", "data.src=en", f"data.tgt={target}", f"data.train={path}", "scale=quick", "out=unused"]
        return len(kept_of(prepare(compose_settings(line).data)))

    assert 380 < kept("fr") < 420
    assert kept("de") > 790
    for stored in tmp_path.glob("cache/sifted/*.npz"):
        stored.write_bytes(stored.read_bytes()[:50])
    assert kept("de") > 790


def test_auto_follows_what_is_left(tmp_path):
    good = invented(1500)
    noisy = good + [(source, good[0][1]) for source, _ in invented(12_000, seed=1)]
    steps = [settle(settings_for(tmp_path, pairs), torch.device("cpu")).train.steps for pairs in (good, noisy)]
    assert steps[0] == steps[1]


def test_inspect_says_what_would_be_dropped_and_why(tmp_path, capsys):
    foreign = invented(300, "fr", seed=1)
    assert cli("inspect", write_corpus(tmp_path / "a", invented(1000) + foreign), "--src", "en", "--tgt", "de") == 0
    example = capsys.readouterr().out.partition("Dropped for language (300): a side is in another")[2].splitlines()[1]
    assert any(source[:30] in example and target[:30] in example for source, target in foreign)


def test_a_tests_dead_link_fails_before_the_training_archive_is_fetched(tmp_path, monkeypatch):
    mirror.place_opus(tmp_path / "mirror", "CCMatrix", "ha", *zip(*invented(50), strict=True))
    monkeypatch.setenv("OODNAS_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("OODNAS_CACHE", str(tmp_path / "cache"))
    with pytest.raises(DataError, match="GNOME"):
        settle(compose_settings(["data=en_ha", "out=unused"]), torch.device("cpu"))
    assert not list(tmp_path.glob("cache/**/*CCMatrix*"))


def test_real_hausa_is_found_among_four_times_as_much_noise(shared, tmp_path):
    def read(language):
        files = (shared / f"corpora/en-{language}/mafand.train.{side}.gz" for side in ("en", language))
        return list(zip(*(gzip.decompress(file.read_bytes()).decode().split("\n")[:-1] for file in files), strict=True))

    labelled = hidden(read("ha"), read("ig"))
    assert_cleaned(labelled, kept_of(prepare(settings_for(tmp_path, list(labelled), "data.held_out=20").data)))
