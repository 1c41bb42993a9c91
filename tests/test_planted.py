"""A task with a planted answer, which the three-level search must find.

The target is the source's first word. The model is given no positions, so attention and the
pointwise operations see only a bag of words. Of the candidates, the convolution alone can tell which word that is.
"""

import random

import pytest

from oodnas.model.positions import POSITION_SCHEMES, PositionScheme
from tests.support import run_toy, write_corpus

WORDS = ["ba", "de", "gi", "ko", "lu", "me", "ni", "po"]
TASK = """data=files data.src=xa data.tgt=xb data.held_out=40 model.width=32 model.ffn=32 model.dropout=0.0
    space.operations=[ffn,self_attention,identity,conv_1,glu,conv_3] space.positions=[none] log_every=10
    search.steps=60 search.batch_tokens=256 search.lr=0.01 search.architecture_lr=0.03
    train.steps=100 train.batch_tokens=256 train.lr=0.01 train.lr_warmup=10 data.clean.references=false"""


@pytest.fixture
def task(tmp_path, monkeypatch):
    monkeypatch.setitem(POSITION_SCHEMES, "none", PositionScheme)
    rng = random.Random(0)
    pairs = [(" ".join(words), words[0]) for words in (rng.sample(WORDS, 4) for _ in range(1500))]
    return [*TASK.split(), f"data.train={write_corpus(tmp_path / 'corpus', pairs, ('xa', 'xb'))}"]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_one_operation_that_solves_the_task(tmp_path, task, seed):
    search = run_toy(tmp_path / "run", *task, "method=ood", f"seed={seed}", "until=search").read_search()
    nodes = [search["stages"][-1]["operations"][node] for node in ("encoder.0", "encoder.1")]
    weight, heaviest = max((weight, name) for node in nodes for name, weight in node.items())
    assert heaviest == "conv_3"
    assert weight > 2 / len(nodes[0])


@pytest.mark.parametrize("solvable", [True, False])
def test_the_task_is_solved_with_that_operation_and_not_without(tmp_path, task, solvable):
    operation = "conv_3" if solvable else "self_attention"
    (tmp_path / "a.json").write_text(
        f'{{"format": 2, "encoder": ["{operation}", "ffn"], "decoder": ["ffn", "ffn"], "positions": "none"}}'
    )
    pairs, translations = run_toy(tmp_path / "run", *task, f"architecture={tmp_path / 'a.json'}").read_test("in_domain")
    right = sum(translation == word for (_, word), translation in zip(pairs, translations, strict=True)) / len(pairs)
    assert right > 0.9 if solvable else right < 0.5
