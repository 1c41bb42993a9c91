"""The encoder-decoder. With several candidates in a node it is the supernet; with one, a derived model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from oodnas.model.architecture import Candidates
from oodnas.model.dropout import Dropout
from oodnas.model.linear import project
from oodnas.model.loss import Loss, token_loss
from oodnas.model.node import Node
from oodnas.model.operations.base import Context, OperationState
from oodnas.model.precision import autocast, second_order
from oodnas.settings import ComputeSettings, ModelSettings
from oodnas.tokens import BOS, PAD

Mixture = Mapping[str, Tensor]  # by searched node: the softmax weights of its candidates

_PLAIN = ComputeSettings(precision="fp32", pass_tokens=None, checkpointing=False, compile=False)
_FIXED_NODES = {"encoder": ("self_attention",), "decoder": ("self_attention", "cross_attention")}


@dataclass(frozen=True)
class DecoderState:
    """All that decoding carries from one step to the next."""

    position: int
    context: Context
    nodes: list[OperationState]

    def select(self, hypotheses: Tensor, sentences: Tensor | None = None) -> DecoderState:
        """Reorder or drop hypotheses, and drop finished sentences, whichever operations made the state."""
        context = self.context if sentences is None else Context(self.context.mask[sentences])
        return DecoderState(self.position, context, [state.select(hypotheses, sentences) for state in self.nodes])


class Stack(nn.Module):
    """One side's layers. Each is its fixed attention followed by the two searched nodes."""

    def __init__(self, side: str, candidates: Candidates, settings: ModelSettings, compute: ComputeSettings) -> None:
        super().__init__()
        self.compute = compute
        layout: Candidates = {name: (name,) for name in _FIXED_NODES[side]}
        layout |= {node: names for node, names in candidates.items() if node.startswith(side)}
        self.node_names = list(layout)
        self.layers = nn.ModuleList(
            nn.ModuleList(Node(names, settings, causal=side == "decoder") for names in layout.values())
            for _ in range(settings.layers)
        )
        self.norm = nn.LayerNorm(settings.width) if settings.norm == "before" else nn.Identity()

    def nodes(self) -> Iterator[tuple[str, Node]]:
        for layer in self.layers:
            yield from zip(self.node_names, cast(list[Node], layer), strict=True)

    def forward(self, x: Tensor, context: Context, mixture: Mixture | None) -> Tensor:
        training = self.training and torch.is_grad_enabled()
        compiled = self.compute.compile and training and not second_order.get()
        for name, node in self.nodes():
            arguments = (x, context, mixture.get(name) if mixture else None, compiled)
            recomputed = self.compute.checkpointing and training
            x = checkpoint(node, *arguments, use_reentrant=False) if recomputed else node(*arguments)
        return cast(Tensor, self.norm(x))


class Seq2Seq(nn.Module):
    """Source, target and output share one embedding table. Token tensors are [sentences, length]."""

    def __init__(
        self, candidates: Candidates, settings: ModelSettings, vocab_size: int, compute: ComputeSettings = _PLAIN
    ) -> None:
        super().__init__()
        self.compute = compute
        self.settings = settings
        self.embedding = nn.Parameter(torch.randn(vocab_size, settings.width) * settings.width**-0.5)
        self.dropout = Dropout(settings.dropout)
        self.encoder = Stack("encoder", candidates, settings, compute)
        self.decoder = Stack("decoder", candidates, settings, compute)

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """No dropout and no gradients, for a while."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)

    def embed(self, tokens: Tensor) -> Tensor:
        """The paper's E(x): scaled embeddings, before positions are added."""
        return nn.functional.embedding(tokens, self.embedding).mul(self.settings.width**0.5)

    def encode(self, source: Tensor, mixture: Mixture | None = None, shift: Tensor | None = None) -> Context:
        """`shift` is the perturbation delta, added to E(x)."""
        embedded = self.embed(source) if shift is None else self.embed(source) + shift
        mask = source != PAD
        return Context(mask, self.encoder(self._place(embedded), Context(mask), mixture))

    def decode(self, target: Tensor, context: Context, mixture: Mixture | None = None) -> Tensor:
        """Teacher forcing: the hidden state from which each target token is predicted."""
        previous = nn.functional.pad(target[:, :-1], (1, 0), value=BOS)
        return cast(Tensor, self.decoder(self._place(self.embed(previous)), context, mixture))

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        smoothing: float = 0.0,
        mixture: Mixture | None = None,
        shift: Tensor | None = None,
    ) -> Loss:
        with autocast(self.compute.precision, self.device):
            hidden = self.decode(target, self.encode(source, mixture, shift), mixture)
            targets = target.flatten()
            return token_loss(hidden.flatten(0, 1), self.embedding, targets, targets != PAD, smoothing)

    def start(self, source: Tensor) -> DecoderState:
        context = self.encode(source)
        states = [node.start(context) for _, node in self.decoder.nodes()]
        return DecoderState(0, Context(context.mask), states)

    def step(self, previous: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """From each hypothesis's last token, [hypotheses], to its next token's logits."""
        x = self._place(self.embed(previous[:, None]), state.position)
        states = []
        for (_, node), node_state in zip(self.decoder.nodes(), state.nodes, strict=True):
            x, node_state = node.step(x, node_state, state.context)
            states.append(node_state)
        logits = project(self.decoder.norm(x[:, 0]), self.embedding)
        return logits, DecoderState(state.position + 1, state.context, states)

    def _place(self, embedded: Tensor, first: int = 0) -> Tensor:
        """Add sinusoidal positions, counted from `first`."""
        _, length, width = embedded.shape
        places = torch.arange(first, first + length, dtype=embedded.dtype, device=embedded.device)
        return cast(Tensor, self.dropout(embedded + sinusoids(places, width)))


def sinusoids(places: Tensor, width: int) -> Tensor:
    """[places, width]: the sines, then the cosines."""
    exponents = torch.arange(0, width, 2, dtype=places.dtype, device=places.device) / width
    angles = places[:, None] * 10000.0**-exponents
    return torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]
