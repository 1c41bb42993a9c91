"""What `recipe=robust` is made of."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

import oodnas
from oodnas.config.settings import ModelSettings
from oodnas.corpora.text import WORD
from oodnas.data.batching import BatchStream
from oodnas.data.lexicon.linking import linked_words
from oodnas.data.lexicon.table import Lexicon
from oodnas.data.prepare import prepare
from oodnas.model.architecture import SHIPPED
from oodnas.model.initialisation import start_as_copier
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.tokens import BOS, EOS
from oodnas.problems.baselines import training_blueprint
from oodnas.search.selection import derive, likeliest_within, ranked
from oodnas.training.rewriting import Rewriting
from tests.support import (
    DICTIONARY,
    beam_search,
    budget_of,
    dictionary_pairs,
    make_model,
    only,
    run_toy,
    small_settings,
    training_pairs,
    write_corpus,
)

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    corpus = write_corpus(tmp_path_factory.mktemp("recipe") / "corpus", dictionary_pairs())
    settings = small_settings().data
    return prepare(settings.parse(settings.model_dump() | {"train": str(corpus), "src": "en", "tgt": "de"}))


def rewritten(data, share, seed=0, max_tokens=256):
    pairs = replace(Rewriting.of(data, share), max_tokens=max_tokens)(data.train, np.random.default_rng(seed))
    return training_pairs(replace(data, train=pairs))


def test_the_lexicon_links_translations_and_shared_names_but_no_grammar(data):
    links = linked_words(data.lexicon, ("the bam Obi dun stranger", "die dunzo Fremder bamzo Obi"))
    assert dict(links) == {"bam": "bamzo", "dun": "dunzo", "Obi": "Obi"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\u1ecd\u0300k\u1ee5, हिन्दी 42", ["\u1ecd\u0300k\u1ee5", "हिन्दी", "42"]),
        ("mi\u200cravam", ["mi\u200cravam"]),
        ("น้ำ 中国NASAのコーヒー", ["NASA"]),
    ],
)
def test_a_word_is_replaced_whole_or_not_at_all(text, words):
    assert WORD.findall(text) == words


def test_an_invented_word_takes_the_place_of_a_word_and_of_its_translation(data):
    data = data.knowing(Lexicon({}, DICTIONARY))  # of so few reversed pairs, a few words are learned wrongly
    changed = [(old, new) for old, new in zip(training_pairs(data), rewritten(data, 0.5), strict=True) if old != new]
    assert len(changed) / len(data.train) == pytest.approx(0.5, abs=0.07)
    for old, new in changed:
        (_, *words), (article, *sources), (_, *targets) = map(WORD.findall, (old[0], *new))
        assert article == "the"
        for word, source, target in zip(words, sources, reversed(targets), strict=True):
            assert source == target or (source, target) == (word, DICTIONARY[word])


def test_a_pair_that_would_grow_too_long_is_left_as_it_was(data):
    assert rewritten(data, 1.0, max_tokens=3) == training_pairs(data)


def test_a_rewritten_stream_keeps_its_budget_varies_by_epoch_and_resumes(data):
    invent = Rewriting.of(data, 1.0)
    stream, again = (BatchStream(data.train, 400, (0,), CPU, rewrite=invent, pool_size=150) for _ in range(2))
    epochs = [set(), set()]
    while (state := stream.state_dict())["epoch"] < 2:
        again.load_state_dict(state)
        batch = next(stream)
        assert torch.equal(next(again).source, batch.source)
        assert max(batch.source.numel(), batch.target.numel()) <= 400
        epochs[state["epoch"]] |= set(map(data.tokenizer.decode, batch.source.tolist()))
    assert len(epochs[0]) == len(epochs[1]) == len(data.train)
    assert len(epochs[0] & epochs[1]) < 5


@pytest.mark.parametrize("name", ["transformer", "convolutional"])
def test_an_untrained_copier_favours_the_token_of_its_source(name):
    torch.manual_seed(0)
    settings = ModelSettings(width=64, ffn=128, heads=4, layers=2, dropout=0.0, norm="before")
    model, tokens = Seq2Seq(SHIPPED[name].candidates(), settings, 200).eval(), torch.arange(4, 200)[:, None]

    def share_copied():
        logits = model.decode(tokens, model.encode(tokens))[:, 0] @ model.embedding[4:].T
        return (logits.argmax(-1) == tokens[:, 0] - 4).float().mean()

    assert share_copied() < 0.1
    start_as_copier(model)
    assert share_copied() > 0.9


@pytest.mark.parametrize("method", ["transformer", "no_nas"])
def test_the_recipe_reaches_the_weights_and_the_batches(data, method):
    def first(recipe):
        settings = small_settings(f"method={method}", f"recipe={recipe}")
        learner = training_blueprint(settings, SHIPPED["transformer"]).build(data, CPU)
        stream = learner.streams[0] if method == "no_nas" else learner.batches
        sources = {data.tokenizer.decode(ids) for _ in range(5) for ids in next(stream).source.tolist()}
        size = sum(parameter.norm() for parameter in learner.model.encoder.parameters())
        return sources <= {source for source, _ in training_pairs(data)}, size

    (plain_is_real, plain_size), (robust_is_real, robust_size) = first("plain"), first("robust")
    assert plain_is_real
    assert not robust_is_real
    assert robust_size < plain_size


@pytest.mark.parametrize("source", [[4, 5, EOS], [4, 4, 4, 4, 4, EOS]])
@pytest.mark.parametrize("seed", range(3))
def test_repeats_beyond_the_sources_own_are_paid_for(source, seed):
    model, penalty = make_model(only("conv_3"), vocab=6, seed=seed), 0.7
    memory = model.encode(torch.tensor([source]))

    def rank(words):
        target = torch.tensor([[*words, EOS]])
        total = (model.decode(target, memory) @ model.embedding.T).log_softmax(-1).gather(2, target[..., None]).sum()
        pairs, allowed = list(itertools.pairwise([BOS, *words, EOS])), list(itertools.pairwise(source))
        repeats = sum(max(pairs[:n].count(pair) - max(allowed.count(pair) - 1, 0), 0) for n, pair in enumerate(pairs))
        return total - penalty * repeats

    best = max(itertools.product((4, 5), repeat=5), key=rank)
    found = beam_search(model, torch.tensor([source]), 32, 0.0, torch.tensor([6]), shortest=5, repeat_penalty=penalty)
    assert found == [list(best)]


def test_a_search_joins_the_shortlist(tmp_path):
    line = ("method=bilevel", "hypergradient=first_order", "select.size=1", "select.steps=1", "until=search")
    folder = run_toy(tmp_path, "select=shortlist", "select.also=[convolutional]", "data.max_pairs=300", *line)
    expected = [
        SHIPPED["transformer"],
        SHIPPED["convolutional"],
        derive(folder.read_search()["stages"][-1]["operations"]),
    ]
    assert [trial["architecture"] for trial in folder.read_halving()["rounds"][0]] == [
        one.to_json() for one in expected
    ]


def test_best_searches_then_halves_and_its_model_keeps_the_guard(tmp_path):
    heads = ("select.heads=2", "space.exclude=[following]")  # at this width, it takes most of the budget
    folder = run_toy(tmp_path, "experiment=best", "select.size=2", *heads, "data.max_pairs=300")
    results = folder.read_results()
    tried = [standing["architecture"] for standing in results["halving"]["rounds"][0]]
    weights, budget = results["search"]["stages"][-1]["operations"], budget_of(small_settings("experiment=best"), 1.5)
    assert tried[:2] == [SHIPPED["transformer"].to_json(), next(likeliest_within(weights, budget)).to_json()]
    assert tried[2].get("output_head", "softmax") == ranked(weights["output_head"])[1]
    assert results["architecture"] in tried
    assert oodnas.load(folder.model).decode_settings({}).repeat_penalty == 2.0
