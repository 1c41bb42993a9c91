"""Every way of carrying out a step gives the plain one's result."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from oodnas.data.batching import BatchStream
from oodnas.model import fast
from oodnas.model.architecture import SHIPPED
from oodnas.model.fast import attention, product, project
from oodnas.model.linear import linear
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.hypergradients import HYPERGRADIENTS
from oodnas.problems.level import Level
from oodnas.training.phase import Phase
from oodnas.training.trainer import Trainer
from tests.support import NARROW, VOCAB, cli, cosine, flat, make_program, padded, small, small_settings, token_pairs

CPU = torch.device("cpu")


def after_a_step(*overrides, **options):
    """The gradients that the optimisers were given are compared too: Adam's first step hides their scale."""
    program = make_program(*overrides, **options)
    program.step()
    levels = program.engine.problems
    variables = [flat(level.module.parameters()) for level in levels]
    gradients = [10 * flat(state["exp_avg"] for state in level.optimizer_state()) for level in levels]
    return variables, gradients, {key: value for key, value in program.measure().items() if key != "operations"}


@pytest.mark.parametrize("level", ["weights", "perturbation", "architecture"])
def test_the_comparison_of_steps_sees_a_gradient_of_the_wrong_scale(monkeypatch, level):
    right, set_grads = after_a_step("hypergradient=first_order", NARROW), Level.set_grads

    def scaled(self, variables, gradient):
        set_grads(self, variables, [part * (1.01 if self.name == level else 1) for part in gradient])

    monkeypatch.setattr(Level, "set_grads", scaled)
    with pytest.raises(AssertionError, match=r"item \[1\]"):
        assert_close(after_a_step("hypergradient=first_order", NARROW), right, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "line",
    [*(f"hypergradient={name}" for name in HYPERGRADIENTS), "perturbation=example"],
)
def test_accumulating_over_micro_batches_equals_one_pass(line):
    """Every operation is in it under finite differences, and under second derivatives."""
    space = [] if line in ("hypergradient=darts", "hypergradient=unrolled") else [NARROW]
    whole, parts = (after_a_step(line, *space, "model.dropout=0", f"compute.pass_tokens={n}") for n in ("null", 16))
    assert len(make_program("compute.pass_tokens=16", NARROW).weights.get_batch().weights) == 2
    assert_close(parts, whole, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", ["darts", "unrolled"])
def test_checkpointing_changes_nothing_even_with_dropout(name):
    plain, recomputed = (after_a_step(f"hypergradient={name}", f"compute.checkpointing={on}") for on in (False, True))
    assert_close(recomputed, plain, rtol=1e-5, atol=1e-7)


def test_the_fused_step_equals_the_plain_supernets():
    fused = after_a_step("hypergradient=first_order")
    with fast.disabled():
        assert_close(fused, after_a_step("hypergradient=first_order"), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_by_products_equals_the_fused_kernel(causal):
    query, keys, values = torch.randn(3, 2, 2, 5, 4, dtype=torch.float64)
    mask = None if causal else (padded([5, 3]) != 0)[:, None, None, :]
    expected = scaled_dot_product_attention(query, keys, values, mask, is_causal=causal)
    assert_close(attention(query, keys, values, mask, causal), expected)


def test_bf16_serves_the_passes_but_not_the_finite_differences():
    program, types = make_program("compute.precision=bf16", dtype=torch.float32), []
    next(program.model.encoder.nodes())[1].candidates[0].register_forward_hook(
        lambda *args: types.append(args[2].dtype)
    )
    program.step()
    assert types == 3 * [torch.bfloat16] + 4 * [torch.float32]
    exact = make_program(dtype=torch.float32)
    exact.step()
    for ours, theirs in zip(program.engine.problems, exact.engine.problems, strict=True):
        moments = (flat(state["exp_avg"] for state in level.optimizer_state()) for level in (ours, theirs))
        assert cosine(*moments) > 0.97
    assert program.perturbation.metrics["distance"].dtype == torch.float32


class Reads(TorchDispatchMode):
    """Notes the operations that would make the host wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.__name__.split(".")[0] in ("_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2"):
            self.seen.add(function.__name__)
        return function(*args, **(kwargs or {}))


def make_trainer(*overrides, device=CPU):
    settings = small_settings(*overrides)
    torch.manual_seed(0)
    model = Seq2Seq(SHIPPED["transformer"].candidates(), settings.model, VOCAB, settings.compute).to(device)
    return Trainer(model, BatchStream(token_pairs(), 30, (0,), device), settings.train)


@pytest.mark.parametrize("name", ["darts", "sama", "cg", "retraining"])
def test_no_step_reads_a_value_back(name):
    learner = (
        make_trainer() if name == "retraining" else make_program(f"hypergradient={name}", "compute.pass_tokens=16")
    )
    with Reads() as reads:
        learner.step()
        assert reads.seen == set()
        learner.measure()
        assert reads.seen


def test_prefetching_changes_neither_the_batches_nor_the_saved_position():
    plain, ahead = (BatchStream(token_pairs(), 30, (0,), CPU) for _ in range(2))
    with ThreadPoolExecutor(1) as ahead.prefetcher:
        for count in range(20):
            assert next(ahead).rows.equal(next(plain).rows)
            assert ahead.state_dict() == plain.state_dict()
            if count == 5:
                ahead.load_state_dict(plain.state_dict())


def test_running_out_of_memory_names_the_settings_to_lower(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Phase, "run_steps", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert cli("run", *small(f"out={tmp_path}")) == 1
    assert "Error: Out of memory. In a run, set compute.pass_tokens" in capsys.readouterr().err


@pytest.mark.parametrize("sentences", [3, 40])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_large_map_without_gradients_equals_the_plain_product(sentences, dtype):
    layer, x = linear(512, 512).to(dtype), torch.randn(2, sentences, 512, dtype=dtype).transpose(0, 1)
    layer.bias.data.normal_()
    with torch.inference_mode():
        assert_close(project(layer, x), x @ layer.weight.T + layer.bias)
        assert_close(product(x, layer.weight), x @ layer.weight.T)
