import numpy as np
import torch

from oodnas.data.batching import BatchStream, single_pass
from oodnas.data.token_store import Sentences, TokenPairs, write_token_pairs
from oodnas.model.tokens import PAD
from tests.support import token_pairs

CPU = torch.device("cpu")


def test_batches_respect_the_budget_and_pad_little():
    rng = np.random.default_rng(0)
    source = rng.integers(2, 40, 20_000)
    lengths = source, np.maximum(source + rng.integers(-4, 5, len(source)), 2)
    pairs = TokenPairs(*(Sentences.from_lists([[5] * length for length in side]) for side in lengths))
    batches = list(single_pass(pairs, 1024, CPU))
    sides = [side for batch in batches for side in (batch.source, batch.target)]
    assert sorted(torch.cat([batch.rows for batch in batches]).tolist()) == list(range(20_000))
    assert max(side.numel() for side in sides) <= 1024
    assert sum((side != PAD).sum() for side in sides) > 0.97 * sum(side.numel() for side in sides)
    assert sum(side.numel() for side in sides) > 0.9 * 1024 * len(sides)


def test_a_sentence_longer_than_the_budget_goes_alone():
    assert [len(batch.rows) for batch in single_pass(token_pairs(5), 2, CPU)] == [1] * 5


def test_each_epoch_holds_every_pair_once_in_a_new_order():
    stream, rows = BatchStream(token_pairs(40), 30, (0,), CPU, pool_size=16), []
    while len(rows) < 80:
        rows += next(stream).rows.tolist()
    assert sorted(rows[:40]) == sorted(rows[40:]) == list(range(40))
    assert rows[:40] != rows[40:]


def test_a_stream_resumes_from_any_position():
    unbroken = BatchStream(token_pairs(40), 30, (0,), CPU, pool_size=16)
    for _ in range(30):
        resumed = BatchStream(token_pairs(40), 30, (0,), CPU, pool_size=16)
        resumed.load_state_dict(unbroken.state_dict())
        assert next(resumed).rows.equal(next(unbroken).rows)


def test_stored_chunks_read_back_as_one_corpus(tmp_path):
    chunks = [token_pairs(7), TokenPairs(Sentences.from_lists([]), Sentences.from_lists([])), token_pairs(4)]
    write_token_pairs(tmp_path, chunks)
    stored = TokenPairs.open(tmp_path)
    assert len(stored) == 11
    assert isinstance(stored.target.tokens, np.memmap)
    assert (stored.target.padded(np.arange(7, 11)) == chunks[2].target.padded(np.arange(4))).all()
