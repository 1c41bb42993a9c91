"""Equivalences that must hold for every operation, position scheme, output head and way for offers to enter."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from oodnas.model import fast
from oodnas.model.architecture import Architecture
from oodnas.model.coverage import skipping_costs
from oodnas.model.fast import Dropout
from oodnas.model.loss import smoothed_loss, softmax_loss
from oodnas.model.node import Node
from oodnas.model.offer_inputs import OFFER_INPUTS
from oodnas.model.operations import OPERATIONS
from oodnas.model.operations.base import Context, Shape
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.tokens import BOS, PAD
from tests.support import flat, make_model, offers_for, only, padded, space_of

PARTS = [*OPERATIONS, *POSITION_SCHEMES, *OUTPUT_HEADS, *OFFER_INPUTS]
ENDS = [f"{way}+{head}" for way in OFFER_INPUTS for head in OUTPUT_HEADS]
every_operation = pytest.mark.parametrize("operation", [*OPERATIONS, *POSITION_SCHEMES, *ENDS])
both_norms = pytest.mark.parametrize("norm", ["before", "after"])

SOURCE_LENGTHS, TARGET_LENGTHS = (18, 3, 7), (5, 19, 2)  # the longest outrun the widest kernel
SOURCE, TARGET = padded(SOURCE_LENGTHS, seed=1), padded(TARGET_LENGTHS, seed=2)
OFFERS = offers_for(SOURCE)


def context_of(model, source=SOURCE, target=TARGET, mixture=None):
    context = model.encode(source, mixture, offers=offers_for(source))
    return replace(context, coverage=context.offers and context.offers.along(target))


def hidden(model, source=SOURCE, target=TARGET, mixture=None):
    return model.decode(target, context_of(model, source, target, mixture), mixture)


def log_probs(model, source=SOURCE, target=TARGET):
    """As decoding has them, from one pass over the whole target."""
    context = context_of(model, source, target)
    found = model.log_probs(model.decode(target, context), context)
    return found + skipping_costs(context.offers, context.coverage, found) if context.offers else found


@pytest.fixture(scope="module")
def everything():
    return space_of(f"space.include=[{','.join(PARTS)}]").candidates


@pytest.fixture(scope="module")
def supernets(everything):
    return {norm: make_model(everything, norm, 0.1) for norm in ("before", "after")}


@every_operation
@both_norms
def test_one_hot_supernet_equals_derived_model(everything, supernets, operation, norm):
    supernet, chosen = supernets[norm], only(operation)
    derived, weights = make_model(chosen, norm, 0.1, seed=1), supernet.state_dict()
    derived.load_state_dict({name: weights[name] for name in derived.state_dict()})
    mixture = {
        decision: torch.tensor([(name,) == chosen.get(decision, names[:1]) for name in names]).double()
        for decision, names in everything.items()
    }
    assert_close(hidden(supernet, mixture=mixture), hidden(derived))
    assert_close(supernet(SOURCE, TARGET, 0.1, mixture, offers=OFFERS), derived(SOURCE, TARGET, 0.1, offers=OFFERS))


@every_operation
def test_the_fast_paths_give_the_plain_loss_and_gradient(operation):
    model = make_model(only(operation))

    def loss_and_gradient():
        loss = model(SOURCE, TARGET, 0.1, offers=OFFERS)
        return *loss, flat(torch.autograd.grad(loss.smoothed, model.parameters(), materialize_grads=True))

    with fast.disabled():
        plain = loss_and_gradient()
    assert_close(loss_and_gradient(), plain)


def test_each_layer_has_its_own_operations():
    architecture = Architecture(("glu", "ffn", "conv_3", "identity"), ("ffn", "ffn"))
    layers = make_model(architecture.candidates()).encoder.layers
    assert [[name for node in layer for name in node.operations] for layer in layers] == [
        ["self_attention", "glu", "ffn"],
        ["self_attention", "conv_3", "identity"],
    ]


@pytest.mark.parametrize("head_width", [4, 5])
def test_under_rotary_positions_a_score_depends_only_on_the_distance(head_width):
    rotation = POSITION_SCHEMES["rotary"](Shape(2 * head_width, 12, 2, True)).rotation(torch.arange(6.0))
    query, key = (rotation.apply(torch.randn(head_width).expand(6, -1)) for _ in range(2))
    scores = query @ key.T
    assert_close(scores[:-1, :-1], scores[1:, 1:])
    assert not torch.allclose(scores[0, 0], scores[0, 1])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
def test_torchs_quantiser_converts_every_projection():
    model = make_model(Architecture(("dyn_conv_3", "sep_conv_3"), ("glu", "ffn")).candidates()).float()
    quantised = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear})
    assert not any(isinstance(module, torch.nn.Linear) for module in quantised.modules())
    assert quantised(SOURCE, TARGET).nll.item() == pytest.approx(model(SOURCE, TARGET).nll.item(), rel=0.02)


@pytest.mark.parametrize("side", ["encoder", "decoder"])
@pytest.mark.parametrize(
    "subset", [slice(None), slice(1, None, 2), slice(9, 12), slice(2, 5), slice(5, 7), slice(10, 12)]
)
def test_fused_node_equals_a_plain_sum(side, subset):
    names = space_of().candidates[f"{side}.0"][subset]
    node = Node(names, make_model(only("ffn")).settings, causal=side == "decoder").double()
    mask = SOURCE != PAD
    x, memory = (torch.randn(*SOURCE.shape, 8, dtype=torch.float64, requires_grad=True) for _ in range(2))
    context, logits = Context(mask, memory), torch.randn(len(names), dtype=torch.float64, requires_grad=True)
    weights = logits.softmax(0)

    inputs = node.norm(x) * mask[..., None] if side == "encoder" else node.norm(x)
    plain = x + sum(
        weight * node.operations[name](inputs, context) for name, weight in zip(names, weights, strict=True)
    )
    fused = node(x, context, weights)

    assert_close(fused, plain)
    variables = [x, logits, *node.parameters()]
    assert_close(*(flat(torch.autograd.grad(y.sin().sum(), variables, retain_graph=True)) for y in (fused, plain)))


@every_operation
@both_norms
def test_stepwise_decoding_equals_the_whole_pass(operation, norm):
    model = make_model(only(operation), norm)
    state, previous, steps = model.start(SOURCE, OFFERS), torch.full((len(SOURCE),), BOS), []
    for tokens in TARGET.T:
        found, state = model.step(previous, state)
        steps.append(found)
        previous = tokens
    assert_close(torch.stack(steps, 1), log_probs(model))


@every_operation
@both_norms
def test_a_sentence_alone_equals_the_same_in_a_padded_batch(operation, norm):
    model = make_model(only(operation), norm)
    together = log_probs(model)
    for row, (source_length, target_length) in enumerate(zip(SOURCE_LENGTHS, TARGET_LENGTHS, strict=True)):
        alone = log_probs(model, SOURCE[row : row + 1, :source_length], TARGET[row : row + 1, :target_length])
        assert_close(alone[0], together[row, :target_length])


@every_operation
def test_no_future_token_leaks(operation):
    model, changed = make_model(only(operation)), TARGET.clone()
    changed[:, 9:] = 4
    before, after = log_probs(model), log_probs(model, target=changed)
    assert_close(before[:, :10], after[:, :10])  # position 9 predicts token 9, so it must not see it
    assert not torch.allclose(before[:, 10], after[:, 10])


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("name", [name for name in OPERATIONS if "conv" in name])
def test_convolutions_equal_a_loop_over_positions(name, causal):
    operation, size = OPERATIONS[name](Shape(8, 12, 2, causal)).double(), int(name.rpartition("_")[2])
    x = torch.randn(2, 9, 8, dtype=torch.float64)
    left = size - 1 if causal else size // 2
    surrounded = functional.pad(x, (0, 0, left, size - 1 - left))
    expected = []
    for position in range(9):
        window = surrounded[:, position : position + size]
        if name.startswith("dyn"):
            kernel = operation.predict(x[:, position]).view(2, 2, size).softmax(-1)
            expected.append(torch.einsum("bhk,bkhc->bhc", kernel, window.view(2, size, 2, 4)).flatten(1))
        elif name.startswith("sep"):
            expected.append(operation.pointwise((window * operation.depthwise.T).sum(1)).relu())
        elif name.startswith("gated"):
            gate = functional.silu(operation.gate(x[:, position]))
            expected.append(operation.pointwise((window * operation.depthwise.T).sum(1) * gate))
        else:
            expected.append(operation.taps(window.flatten(1)).relu())
    assert_close(operation(x, Context(torch.ones(2, 9, dtype=torch.bool))), torch.stack(expected, 1))


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("plain", [False, True])
def test_loss_equals_torchs_cross_entropy(smoothing, plain):
    states, table = (torch.randn(rows, 8, dtype=torch.float64, requires_grad=True) for rows in (1300, 23))
    targets = torch.randint(0, 23, (1300,))
    if plain:
        loss = smoothed_loss((states @ table.T).log_softmax(-1), targets, smoothing)
    else:
        loss = softmax_loss(states, table, targets, smoothing)
    expected = functional.cross_entropy(states @ table.T, targets, ignore_index=PAD, label_smoothing=smoothing)
    assert_close(loss.smoothed, expected)
    assert_close(loss.nll, functional.cross_entropy(states @ table.T, targets, ignore_index=PAD))
    assert_close(*(torch.autograd.grad(3 * value, [states, table]) for value in (loss.smoothed, expected)))


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    output = Dropout(0.1)(torch.ones(250_001, 4))
    assert (output == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.003)
    assert output.mean().item() == pytest.approx(1, abs=0.002)
    assert Dropout(0.1)(torch.ones(3, 1)).shape == (3, 1)
    assert Dropout(0.1).eval()(torch.ones(99)).eq(1).all()
