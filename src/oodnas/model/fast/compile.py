"""`compute.compile`: one graph for each kind of node and each choice of gradients, whatever the batch's shape."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

_MOST_GRAPHS = 1024


@cache
def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return `function`, compiled. The compiler's options are set only for the length of each call."""
    from torch._dynamo import config as dynamo
    from torch.fx.experimental import _config as shapes

    graphs = torch.compile(function, dynamic=True)

    def call(*arguments: Any) -> Tensor:
        with (
            dynamo.patch(cache_size_limit=_MOST_GRAPHS, accumulated_cache_size_limit=_MOST_GRAPHS),
            shapes.patch(use_duck_shape=False),  # type: ignore[attr-defined]  # or a square first batch sets the rule
        ):
            return graphs(*arguments)

    return call
