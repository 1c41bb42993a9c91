"""No test is scored as clean when the model has learned from its text, or been chosen on it."""

import shutil
import unicodedata

import pytest

from oodnas.config.request import compose_settings
from oodnas.data.prepare import prepare
from oodnas.errors import DataError
from tests.support import numbered_pairs, run_toy, small_settings, training_pairs, write_corpus

FILES = ("data=files", "data.src=en", "data.tgt=de", "method=transformer", "decode.beam=1")
NEAR_COPIES = {
    "full stop": lambda text: f"{text}.",
    "capitals": str.upper,
    "quotes": lambda text: f"“{text}”",
    "spacing": lambda text: text.replace(" ", " \u00a0").replace("line", "li\u00adne"),
    "full width": lambda text: text.replace("line", "ｌｉｎｅ"),
    "accents": lambda text: unicodedata.normalize("NFD", text.title()),
}


def corpus(tmp_path, name, pairs):
    return write_corpus(tmp_path / name, pairs)


def prepared(*line):
    return prepare(small_settings(*FILES, *line).data)


@pytest.mark.parametrize("change", NEAR_COPIES)
def test_near_copies_of_a_test_leave_the_training_text(tmp_path, change):
    pairs = [(f"{source} é", target) for source, target in numbered_pairs(100)]
    test = corpus(tmp_path, "test", [(NEAR_COPIES[change](source), target) for source, target in pairs[:20]])
    data = prepared(f"data.train={corpus(tmp_path, 'train', pairs)}", f"data.test={test}")
    assert data.summary["overlap"]["in_domain"] == {"found": 20, "left": 0}
    assert set(pairs[:20]).isdisjoint([*training_pairs(data), *data.valid])


def test_a_split_takes_its_near_copies_with_it(tmp_path):
    pairs = [(change(source), target) for source, target in numbered_pairs(100) for change in (str, str.upper)]
    data = prepared(f"data.train={corpus(tmp_path, 'train', pairs)}")
    parts = [{target for _, target in part} for part in (training_pairs(data), data.valid, data.tests["in_domain"])]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 100


def test_a_test_that_is_the_validation_set_is_refused_and_a_few_shared_pairs_leave_that_set(tmp_path):
    train, valid = corpus(tmp_path, "train", numbered_pairs(60)), corpus(tmp_path, "valid", numbered_pairs(10, 100))
    with pytest.raises(DataError, match=r"data\.valid: most .* data\.tests\.twin"):
        prepared(f"data.train={train}", f"data.valid={valid}", f"+data.tests.twin={valid}")
    test = corpus(tmp_path, "test", numbered_pairs(10, 107))
    assert prepared(f"data.train={train}", f"data.valid={valid}", f"data.test={test}").valid == numbered_pairs(7, 100)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """A run on lines 0 to 59, which is chosen on lines 100 to 109 and back-translates lines 200 to 209."""
    place = tmp_path_factory.mktemp("start")
    corpus(place, "text", numbered_pairs(10, 200))
    sets = {"train": numbered_pairs(60), "valid": numbered_pairs(10, 100), "test": numbered_pairs(5, 300)}
    line = [*FILES, *(f"data.{name}={corpus(place, name, pairs)}" for name, pairs in sets.items())]
    line.append(f"back_translation.text={place / 'text.de'}")
    return run_toy(place / "run", *line), line


@pytest.mark.parametrize(("first", "overlap"), [(57, 3), (108, 2), (206, 4), (400, 0)])
def test_a_later_test_counts_what_was_trained_on_chosen_on_and_back_translated(start, tmp_path, first, overlap):
    later = corpus(tmp_path, "later", [(f"{source.title()}!", target) for source, target in numbered_pairs(5, first)])
    folder = run_toy(shutil.copytree(start[0].path, tmp_path / "run"), *start[1], f"+data.tests.later={later}")
    assert folder.read_results()["tests"]["later"]["overlap"] == overlap


def test_fine_tuning_counts_what_every_earlier_model_saw_or_says_that_it_is_unknown(start, tmp_path):
    def tuned(name, origin):
        train, test = corpus(tmp_path, "new", numbered_pairs(40, 500)), corpus(tmp_path, "old", numbered_pairs(9, 55))
        folder = run_toy(tmp_path / name, *FILES, f"data.train={train}", f"data.test={test}", f"init_from={origin}")
        return folder.read_results()["tests"]["in_domain"]["overlap"]

    assert tuned("once", start[0].path) == tuned("twice", tmp_path / "once/model") == 5
    assert tuned("bare", shutil.copytree(start[0].model, tmp_path / "copy")) is None


def test_no_scale_cuts_the_corpus_unasked():
    assert {compose_settings([f"scale={name}"]).data.max_pairs for name in ("quick", "small", "paper")} == {None}
