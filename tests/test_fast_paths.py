"""The routes that other machines take, forced on this one and compared with the plain forms."""

import threading
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from oodnas.data.batching import BatchStream
from oodnas.data.pools import bucket_lengths
from oodnas.data.token_store import Sentences, TokenPairs
from oodnas.model import cpu, fast, loss
from oodnas.model.coverage import Offers
from oodnas.model.fast import attention, depthwise_convolution
from oodnas.model.operations.base import Context, Shape
from oodnas.model.output_heads import OUTPUT_HEADS, mixed_loss
from oodnas.model.tokens import PAD
from tests.rewrites import reverse_some
from tests.support import make_program, offers_for, random_sentences
from tests.test_compute import after_a_step

CPU = torch.device("cpu")


@pytest.fixture
def onednn_calls(monkeypatch):
    """Makes this a machine on which oneDNN is preferred, and counts the products that it gets."""
    calls, onednn = [], fast._onednn
    monkeypatch.setattr(cpu, "prefers_onednn", lambda: True)
    monkeypatch.setattr(fast, "_WORTH_ONEDNN", 0)
    monkeypatch.setattr(fast, "_FEW_ROWS", 0)
    monkeypatch.setattr(fast, "_onednn", lambda *operands: calls.append(1) or onednn(*operands))
    return calls


@pytest.mark.parametrize("has_private_call", [True, False])
def test_a_step_through_onednn_equals_the_plain_one(onednn_calls, monkeypatch, has_private_call):
    monkeypatch.setattr(fast, "_HAS_ONEDNN", has_private_call and fast._HAS_ONEDNN)
    routed = after_a_step("hypergradient=first_order", dtype=torch.float32)[1]
    assert bool(onednn_calls) == fast._HAS_ONEDNN
    with fast.disabled():
        assert_close(routed, after_a_step("hypergradient=first_order", dtype=torch.float32)[1], rtol=1e-3, atol=1e-5)


def test_bf16_without_its_instructions_gives_what_they_would(monkeypatch):
    monkeypatch.setattr(cpu, "has_bf16_instructions", lambda: False)
    operands = [torch.randn(shape, requires_grad=True) for shape in ((3, 7, 32), (16, 32), (16,))]
    found = []
    for multiply in (fast.product, functional.linear):
        with torch.autocast("cpu", torch.bfloat16):
            output = multiply(*operands).relu_()
        found.append([output, *torch.autograd.grad(output.float().square().sum(), operands)])
    assert_close(*found, rtol=0.02, atol=0.02)


@pytest.mark.parametrize(("in_bf16", "tolerance"), [(False, 1e-5), (True, 0.03)])
@pytest.mark.parametrize("names", [["pointer"], ["softmax", "pointer"], list(OUTPUT_HEADS.shipped)])
def test_the_chunked_loss_and_its_gradients_equal_the_plain_ones(monkeypatch, names, in_bf16, tolerance):
    monkeypatch.setattr(loss, "_CHUNK_BYTES", {"cpu": 0})
    monkeypatch.setattr(loss, "_FEWEST_ROWS", 8)
    monkeypatch.setattr(loss, "_ROW_MULTIPLE", 4)
    torch.manual_seed(0)
    heads = torch.nn.ModuleList(OUTPUT_HEADS[name](Shape(16, 16, 2, True), 20) for name in sorted(names))
    source, target = torch.randint(4, 20, (2, 3, 9))
    target[1, 2:] = PAD
    operands = [torch.rand(len(names)), torch.randn(3, 9, 16), torch.randn(20, 16) / 4, torch.randn(3, 9, 16)]
    weights, hidden, table, memory = (operand.requires_grad_() for operand in operands)
    offers = Offers(offers_for(source))
    context = Context(source != PAD, memory, source, offers=offers, coverage=offers.along(target))
    arguments = (heads.eval(), weights, hidden, table, context, target, 0.1)
    with torch.autocast("cpu", torch.bfloat16, enabled=in_bf16):
        losses = [mixed_loss(*arguments)]
    with fast.disabled():
        losses.append(mixed_loss(*arguments))
    found = [[*one, *torch.autograd.grad(one.smoothed, [*operands, *heads.parameters()])] for one in losses]
    assert_close(*found, rtol=tolerance, atol=tolerance / 4)


def in_bf16_and_plain(compute, *operands):
    """Return the output and the gradients of the fast path in bf16, and those of the plain form in fp32."""
    operands = [operand.bfloat16().float().requires_grad_() for operand in operands]
    with torch.autocast("cpu", torch.bfloat16):
        outputs = [compute(*(operand.bfloat16() for operand in operands)).float()]
    with fast.disabled():
        outputs.append(compute(*operands))
    direction = torch.randn_like(outputs[0])
    return [[output, *torch.autograd.grad(output, operands, direction)] for output in outputs]


@pytest.mark.parametrize("padding", [0, 2, 4])
def test_a_depthwise_convolution_in_bf16_equals_the_plain_one(padding):
    torch.manual_seed(0)
    operands = torch.randn(3, 9, 16), torch.randn(16, 5) / 2
    assert_close(*in_bf16_and_plain(partial(depthwise_convolution, padding=padding), *operands), rtol=0.03, atol=0.1)


@pytest.mark.parametrize(("masked", "causal"), [(False, False), (True, False), (False, True)])
def test_attention_with_spare_keys_equals_the_fused_kernel(monkeypatch, masked, causal):
    monkeypatch.setattr(cpu, "has_bf16_instructions", lambda: True)
    torch.manual_seed(0)
    mask = (torch.arange(7) < torch.tensor([7, 3])[:, None])[:, None, None] if masked else None
    compute = partial(attention, mask=mask, is_causal=causal)
    assert_close(*in_bf16_and_plain(compute, *torch.randn(3, 2, 2, 7, 8)), rtol=0.03, atol=0.05)


def test_the_indirect_part_every_few_steps_costs_nothing_between_and_makes_up_for_it():
    program, passes, sizes = make_program("hypergradient.every=3", "space.operations=[ffn,glu]"), [], []
    program.model.register_forward_hook(lambda *_: passes.append(program.weights.count))
    for _ in range(3):
        state, random_state = program.state_dict(), torch.get_rng_state()
        state = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, state)
        program.step()
        sizes.append(program.architecture.metrics["indirect_gradient"].item())
    assert [passes.count(step) for step in (1, 2, 3)] == [3, 3, 7]
    always = make_program("space.operations=[ffn,glu]")
    always.load_state_dict(state)
    torch.set_rng_state(random_state)
    always.step()
    assert sizes == [0, 0, pytest.approx(3 * always.architecture.metrics["indirect_gradient"].item())]


def ragged_pairs(count):
    lengths = np.random.default_rng(0).lognormal(2.8, 0.4, count).astype(int) + 2
    sides = (random_sentences((lengths + spread).tolist()) for spread in (0, np.arange(count) % 7))
    return TokenPairs(*map(Sentences.from_lists, sides))


def test_bucketed_batches_have_few_shapes_and_every_pair_once():
    assert sorted(set(bucket_lengths(np.arange(1, 34)))) == [2, 4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40]
    pairs, shapes = ragged_pairs(6000), {}
    for bucketed in (False, True):
        stream, batches = BatchStream(pairs, 512, (0,), CPU, bucketed=bucketed), []
        while not stream.state_dict()["epoch"]:
            batches.append(next(stream))
        assert sorted(torch.cat([batch.rows for batch in batches]).tolist()) == list(range(len(pairs)))
        assert sum((batch.source != PAD).sum() for batch in batches) == len(pairs.source.tokens)
        assert max(side.numel() for batch in batches for side in (batch.source, batch.target)) <= 512
        shapes[bucketed] = {(batch.source.shape, batch.target.shape) for batch in batches}
    assert 3 * len(shapes[True]) < len(shapes[False])


@pytest.mark.parametrize("workers", [1, 2])
def test_any_number_of_workers_gives_the_same_batches(workers):
    plain, ahead = (
        BatchStream(ragged_pairs(60), 200, (0,), CPU, rewrite=reverse_some, workers=n, pool_size=25)
        for n in (0, workers)
    )
    with ahead.workers.executor:
        while plain.state_dict()["epoch"] < 3:
            assert_close(next(ahead)[:3], next(plain)[:3])
            assert ahead.state_dict() == plain.state_dict()


def test_a_stored_position_past_the_end_of_its_pool_goes_on_with_the_next():
    late, following = (BatchStream(ragged_pairs(60), 200, (0,), CPU, rewrite=reverse_some) for _ in range(2))
    late.load_state_dict({"epoch": 0, "pool": 0, "batch": 99})
    following.load_state_dict({"epoch": 1, "pool": 0, "batch": 0})
    assert_close(next(late)[:3], next(following)[:3])


def test_idle_threads_are_held_only_while_the_cores_are_crowded(monkeypatch):
    queued, held, done = iter([0, 0, 9, 18, 18, 18, 18, 18, 18, 18]), [], threading.Event()
    before = set(threading.enumerate())

    def seconds_queued():
        held.append(bool(set(threading.enumerate()) - before))
        if len(held) == 10:
            done.set()
        return next(queued)

    monkeypatch.setattr(cpu, "_PERIOD", 0)
    monkeypatch.setattr(cpu, "_seconds_queued", seconds_queued)
    cpu._watch(done, threads=2)
    assert held == [False] * 3 + [True] * 6 + [False]
