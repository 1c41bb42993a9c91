import itertools
import json
import shutil

import pytest
import torch

import oodnas
from oodnas.errors import StorageError
from oodnas.model.operations import OPERATIONS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.tokens import BOS, EOS, PAD, UNK
from oodnas.translation.beam import length_limits
from oodnas.translation.translator import encode_in_parts
from tests.support import beam_search, make_model, only, padded


def log_probs(model, source, target):
    return (model.decode(target, model.encode(source)) @ model.embedding.T).log_softmax(-1)


@pytest.mark.parametrize("operation", [*OPERATIONS, *POSITION_SCHEMES])
def test_beam_search_gives_the_same_alone_and_in_a_batch(operation):
    model, lengths = make_model(only(operation), vocab=9), (6, 2, 4, 3)
    source = padded(lengths, vocab=9)
    alone = [beam_search(model, source[row : row + 1, :length], 3, 0.6)[0] for row, length in enumerate(lengths)]
    assert beam_search(model, source, 3, 0.6) == alone


@pytest.mark.parametrize("operation", ["self_attention", "sep_conv_3", "cross_attention"])
def test_a_beam_that_holds_everything_finds_the_best_translation(operation):
    model, source = make_model(only(operation), vocab=7), padded((4, 3, 5), vocab=7)
    candidates = [list(words) for length in (1, 2, 3) for words in itertools.product((4, 5, 6), repeat=length)]

    def total(row, words):
        target = torch.tensor([[*words, EOS]])
        return log_probs(model, source[row : row + 1], target).gather(2, target[..., None]).sum().item()

    totals = torch.tensor([[total(row, words) for words in candidates] for row in range(3)], dtype=torch.float64)
    lengths = torch.tensor([len(words) + 1 for words in candidates], dtype=torch.float64)
    for penalty in (0.0, 0.6, 3.0):
        best = [candidates[index] for index in (totals / ((5 + lengths) / 6) ** penalty).argmax(1)]
        assert beam_search(model, source, 40, penalty, limits=torch.full((3,), 4)) == best, penalty


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_greedy(seed):
    model, source, words = make_model(only("conv_3"), vocab=6, seed=seed), padded((4,), seed, vocab=6), []
    while len(words) + 1 < length_limits(source):
        scores = log_probs(model, source, torch.tensor([[*words, EOS]]))[0, -1]
        scores[[PAD, UNK, BOS] if words else [PAD, UNK, BOS, EOS]] = -torch.inf
        if scores.argmax() == EOS:
            break
        words.append(scores.argmax().item())
    assert beam_search(model, source, 1, 0.6) == [words]


@pytest.mark.parametrize("line", ["One two. Three four! Five? " * 9, "word, " * 90, "word " * 90, "語" * 300])
def test_a_long_line_is_split_and_nothing_is_lost(trained, line):
    tokenizer = oodnas.load(trained.model).tokenizer
    parts = encode_in_parts(line, tokenizer, 20)
    assert max(map(len, parts)) <= 20
    assert "".join(map(tokenizer.decode, parts)).replace(" ", "") == line.replace(" ", "")


def test_a_moved_model_translates_as_the_run_did(trained, tmp_path):
    translator = oodnas.load(shutil.copytree(trained.model, tmp_path / "moved"))
    pairs, translations = trained.read_test("in_domain")
    sources = [source for source, _ in pairs]
    assert translator.translate(sources, batch_size=7) == translations
    assert translator.translate(["", sources[0], " \t"]) == ["", translations[0], " \t"]
    assert translator.translate([]) == []
    with pytest.raises(TypeError, match="list of sentences"):
        translator.translate(sources[0])


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.model"])
@pytest.mark.parametrize("kept", [0, 50])
def test_a_damaged_model_file_is_named(trained, tmp_path, name, kept):
    folder = shutil.copytree(trained.model, tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:kept])
    with pytest.raises(StorageError, match=name):
        oodnas.load(folder)


def test_a_model_from_a_later_release_is_refused(trained, tmp_path):
    config = shutil.copytree(trained.model, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format": 99}))
    with pytest.raises(StorageError, match=r"format 99.*Upgrade"):
        oodnas.load(config.parent)
