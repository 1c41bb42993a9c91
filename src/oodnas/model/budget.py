"""A bound on an architecture's cost, as a multiple of the plain Transformer's."""

import torch
from torch import nn

from oodnas.errors import SettingsError
from oodnas.model.architecture import POSITIONS, SHIPPED, Architecture, Candidates, is_node
from oodnas.model.node import Node
from oodnas.model.operations.base import Shape
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.seq2seq import Seq2Seq
from oodnas.settings import Settings


class Budget:
    """The cost is the parameters, or those that an output token passes through. The embedding table is left out."""

    def __init__(self, settings: Settings, multiple: float) -> None:
        self.settings, self.multiple = settings, multiple
        self._of_decoder_only = settings.space.budget_on == "decoding"
        self._costs: dict[tuple[str, str], int] = {}
        plain = SHIPPED["transformer"]
        with torch.device("meta"):
            model = Seq2Seq(plain.candidates(), settings.model, vocab_size=0)
        self._unit = model.count_decoding_parameters() if self._of_decoder_only else model.count_parameters()
        self._fixed = 1 - self._chosen_cost(plain)

    def cost(self, architecture: Architecture) -> float:
        return self._fixed + self._chosen_cost(architecture)

    def allows(self, architecture: Architecture) -> bool:
        return round(self.cost(architecture), 9) <= self.multiple

    def cost_of(self, decision: str, name: str) -> float:
        """Return what this candidate adds to an architecture's cost."""
        if (decision, name) not in self._costs:
            with torch.device("meta"):
                self._costs[decision, name] = sum(
                    parameter.numel() for parameter in self._build(decision, name).parameters()
                )
        return self._costs[decision, name] / self._unit

    def check(self, candidates: Candidates) -> None:
        least = self._fixed + sum(min(self.cost_of(key, name) for name in names) for key, names in candidates.items())
        if round(least, 9) > self.multiple:
            raise SettingsError(
                f"space.budget: the smallest architecture of this space costs {least:.3f} times the plain Transformer, "
                f"which is over {self.multiple}. Raise it."
            )

    def _chosen_cost(self, architecture: Architecture) -> float:
        return sum(self.cost_of(decision, name) for decision, (name,) in architecture.candidates().items())

    def _build(self, decision: str, name: str) -> nn.Module:
        sizes, in_encoder = self.settings.model, decision.startswith("encoder")
        if is_node(decision):
            layers = 0 if in_encoder and self._of_decoder_only else sizes.layers if decision.count(".") == 1 else 1
            return nn.ModuleList(Node([name], sizes, causal=not in_encoder) for _ in range(layers))
        shape = Shape(sizes.width, sizes.ffn, sizes.heads, causal=True)
        return (
            POSITION_SCHEMES[name](shape)
            if decision == POSITIONS
            else OUTPUT_HEADS[name](shape, self.settings.data.vocab_size)
        )
