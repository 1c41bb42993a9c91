"""The fake device itself. Tensors on the CPU stay real."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import torch
import torch._dynamo  # it must load before torch.cuda is patched
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn.functional import pad, scaled_dot_product_attention
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda:0")

_QUERIES = {
    "is_available": lambda: True,
    "device_count": lambda: 1,
    "current_device": lambda: 0,
    "get_device_capability": lambda *_: (9, 0),
    "is_bf16_supported": lambda *_, **__: True,
    "is_current_stream_capturing": lambda: False,
    "device": nullcontext,
    **dict.fromkeys(
        ("_lazy_init", "get_rng_state", "set_rng_state", "manual_seed", "manual_seed_all"), lambda *_: None
    ),
}
_NO_KERNEL = ("empty", "new_empty", "_unsafe_view")


class FakeDevice(TorchDispatchMode):
    """Counts the operators that would launch a kernel, and the copies that would make the host wait.

    One operator counts as one launch, though some real ones launch several.
    """

    def __init__(self) -> None:
        super().__init__()
        self.fake = FakeTensorMode(allow_non_fake_inputs=True)
        self.launches: Counter[str] = Counter()
        self.copies_to_host = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        places = (
            [x.device if isinstance(x, torch.Tensor) else x for x in tree_leaves((args, kwargs))]
            if operator.namespace == "aten"
            else []
        )
        if not any(isinstance(place, torch.device) and place.type == "cuda" for place in places):
            return operator(*args, **kwargs)
        name = operator.__name__.partition(".")[0]
        if not operator.is_view and not name.startswith(_NO_KERNEL):
            self.launches[name] += 1
        if name == "_local_scalar_dense":
            self.copies_to_host += 1
            return False if args[0].dtype == torch.bool else 0
        if name == "new_empty" and kwargs.get("device", CUDA).type == "cpu":
            return torch.empty(args[1], dtype=args[0].dtype)
        if name == "_to_copy" and kwargs.get("device", CUDA).type == "cpu":
            self.copies_to_host += 1
            return torch.ones(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        with self.fake:
            if name == "_to_copy" and args[0].is_cpu:
                return torch.empty(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype, device=CUDA)
            return operator(*args, **kwargs)


def _attention(query, keys, values, mask=None, is_causal=False):
    """A CPU build knows only the plain attention for CUDA tensors. A real GPU takes a fused kernel where it may."""
    if not (query.is_cuda and torch.backends.cuda.flash_sdp_enabled()):
        return scaled_dot_product_attention(query, keys, values, mask, is_causal=is_causal)
    for x in (query, keys, values):
        if any(offset * x.element_size() % 16 for offset in (x.storage_offset(), *x.stride()[:-1])):
            raise RuntimeError(f"The real kernel needs rows aligned to 16 bytes, and the strides are {x.stride()}.")
    if mask is not None:  # as torch prepares it: made additive, and padded to a multiple of 8
        mask = torch.where(mask, 0.0, -torch.inf).to(query.dtype)
        mask = pad(mask, (0, -mask.size(-1) % 8))[..., : mask.size(-1)] if mask.size(-1) % 8 else mask
        mask = mask.expand(*query.shape[:3], keys.size(2))
    return torch.ops.aten._scaled_dot_product_efficient_attention(query, keys, values, mask, True, is_causal=is_causal)[
        0
    ]


def _move(module: torch.nn.Module, device: torch.device) -> torch.nn.Module:
    """torch cannot swap a real parameter for a fake one in place."""
    for part in module.modules():
        for name, parameter in list(part.named_parameters(recurse=False)):
            setattr(part, name, torch.nn.Parameter(parameter.detach().to(device)))
        for name, buffer in list(part.named_buffers(recurse=False)):
            setattr(part, name, buffer.to(device))
    return module


@contextmanager
def fake_device() -> Iterator[FakeDevice]:
    """Enter this before oodnas is imported, so that the model finds the attention above."""
    with ExitStack() as stack:
        for name, answer in _QUERIES.items():
            stack.enter_context(patch.object(torch.cuda, name, answer))
        stack.enter_context(patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor))
        stack.enter_context(patch.object(torch.nn.Module, "to", _move))
        stack.enter_context(patch("torch._subclasses.fake_tensor.init_gpu_context", lambda _: None))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(patch.object(torch.nn.functional, "scaled_dot_product_attention", _attention))
        yield stack.enter_context(FakeDevice())
