"""Xavier-initialised linear projections."""

from torch import nn


def linear(inputs: int, outputs: int, maps: int = 1) -> nn.Linear:
    """Return `maps` Xavier-initialised projections side by side in one layer, so that one product computes them all."""
    layer = nn.Linear(inputs, outputs * maps)
    for block in layer.weight.detach().chunk(maps):
        nn.init.xavier_uniform_(block)
    nn.init.zeros_(layer.bias)
    return layer
