"""The layers of the encoder or of the decoder."""

from collections.abc import Iterator, Mapping
from typing import cast

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from oodnas.model.architecture import FIXED_NODES, Candidates, node_names
from oodnas.model.node import Choice, Node
from oodnas.model.operations.base import Context
from oodnas.settings import ComputeSettings, ModelSettings

Mixture = Mapping[str, Choice]  # by decision


class Stack(nn.Module):
    """Each layer is its side's fixed attention, followed by the searched nodes."""

    def __init__(self, side: str, candidates: Candidates, settings: ModelSettings, compute: ComputeSettings) -> None:
        super().__init__()
        self.compute = compute
        shared = node_names(side)[0] in candidates
        self.decisions = [
            [*FIXED_NODES[side], *node_names(side, None if shared else layer)] for layer in range(settings.layers)
        ]
        candidates = {name: (name,) for name in FIXED_NODES[side]} | candidates
        self.layers = nn.ModuleList(
            nn.ModuleList(Node(candidates[decision], settings, causal=side == "decoder") for decision in decisions)
            for decisions in self.decisions
        )
        self.norm = nn.LayerNorm(settings.width) if settings.norm == "before" else nn.Identity()

    def nodes(self) -> Iterator[tuple[str, Node]]:
        """Yield every node in order, with the decision that it stands for."""
        for decisions, layer in zip(self.decisions, self.layers, strict=True):
            yield from zip(decisions, cast(list[Node], layer), strict=True)

    def forward(self, x: Tensor, context: Context, mixture: Mixture | None) -> Tensor:
        training = self.training and torch.is_grad_enabled()
        for decision, node in self.nodes():
            arguments = (x, context, mixture.get(decision) if mixture else None)
            recomputed = self.compute.checkpointing and training
            x = checkpoint(node, *arguments, use_reentrant=False) if recomputed else node(*arguments)
        return cast(Tensor, self.norm(x))
