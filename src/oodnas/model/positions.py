"""Position schemes, which tell a model the order of its tokens."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from oodnas.model.operations.base import Rotation, Shape
from oodnas.plugins import Registry

_LONGEST_WAVELENGTH = 10000.0


class PositionScheme(nn.Module):
    """A subclass adds to the embeddings, rotates self-attention's queries and keys, or both.

    `positions` is a vector of floats, counted from 0. One scheme serves the encoder and the decoder.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    def add_positions(self, embedded: Tensor, positions: Tensor) -> Tensor:
        """Add position encodings to `embedded`, [batch, positions, width]."""
        return embedded

    def rotation(self, positions: Tensor) -> Rotation | None:
        return None


class Sinusoidal(PositionScheme):
    """Vaswani et al.'s (2017) encodings: the sines, then the cosines."""

    def add_positions(self, embedded: Tensor, positions: Tensor) -> Tensor:
        angles = _angles(positions, self.shape.width)
        return embedded + torch.cat([angles.sin(), angles.cos()], dim=1)[:, : self.shape.width]


class Rotary(PositionScheme):
    """Su et al.'s (2021) rotations, under which self-attention sees only the distance between two tokens."""

    def rotation(self, positions: Tensor) -> Rotation:
        pairs = self.shape.width // self.shape.heads // 2
        angles = _angles(positions, 2 * pairs)
        return Rotation(angles.cos(), angles.sin())


def _angles(positions: Tensor, width: int) -> Tensor:
    """Return [positions, half the width] angles, whose frequencies fall geometrically."""
    exponents = torch.arange(0, width, 2, dtype=positions.dtype, device=positions.device) / width
    return positions[:, None] * _LONGEST_WAVELENGTH**-exponents


POSITION_SCHEMES: Registry[Callable[[Shape], PositionScheme]] = Registry(
    "position scheme", {"sinusoidal": Sinusoidal, "rotary": Rotary}
)
