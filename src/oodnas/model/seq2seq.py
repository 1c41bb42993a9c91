"""The encoder-decoder. With several candidates for a decision it is the supernet; with one for each, a final model."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from oodnas.config.settings import ComputeSettings, ModelSettings
from oodnas.model.architecture import (
    DEFAULTS,
    FIXED_NODES,
    OFFERS,
    OUTPUT_HEAD,
    POSITIONS,
    Candidates,
    node_names,
    uses_lexicon,
)
from oodnas.model.coverage import Coverage, Offers, skipping_costs
from oodnas.model.fast import Dropout, raw_product
from oodnas.model.loss import Loss
from oodnas.model.node import Choice, Node, computed
from oodnas.model.offer_inputs import OFFER_INPUTS
from oodnas.model.operations.base import Context, OperationState, Rotation, Shape
from oodnas.model.output_heads import OUTPUT_HEADS, Following, OutputHead, mixed_loss
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.precision import autocast, compute_dtype
from oodnas.model.tokens import BOS, PAD

Mixture = Mapping[str, Choice]  # by decision
_PLAIN = ComputeSettings(precision="fp32", pass_tokens=None, checkpointing=False, tf32=False)


@dataclass(frozen=True)
class DecoderState:
    """All that decoding carries from one step to the next."""

    position: int | Tensor  # a tensor during ONNX tracing
    context: Context
    nodes: list[OperationState]  # with a lexicon, the last holds the coverage, the offers and their keys

    def select(self, hypotheses: Tensor, sentences: Tensor | None = None) -> DecoderState:
        """Reorder or drop hypotheses, and drop finished sentences, whichever operations made the state."""
        context = self.context if sentences is None else self.context.select(sentences)
        return DecoderState(self.position, context, [state.select(hypotheses, sentences) for state in self.nodes])


class Trainable(nn.Module):
    """What a `Trainer` needs of a network, ours or a pretrained one. `forward` takes the arguments of `Seq2Seq`'s."""

    def __init__(self, width: int, compute: ComputeSettings) -> None:
        super().__init__()
        self.width = width
        self.compute = compute

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Turn off dropout and gradients for a while."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)


class Seq2Seq(Trainable):
    """Source and target share one embedding table. Token tensors are [sentences, length].

    A supernet's `mixture` arrives as an argument, because those weights belong to level III. A model that uses the
    lexicon needs `offers`, and any other ignores them.
    """

    def __init__(
        self, candidates: Candidates, settings: ModelSettings, vocab_size: int, compute: ComputeSettings = _PLAIN
    ) -> None:
        super().__init__(settings.width, compute)
        self.settings = settings
        candidates = {decision: (name,) for decision, name in DEFAULTS.items()} | candidates
        shape = Shape(settings.width, settings.ffn, settings.heads, causal=True, dropout=settings.dropout)
        self.embedding = nn.Parameter(torch.randn(vocab_size, settings.width) * settings.width**-0.5)
        self.dropout = Dropout(settings.dropout)
        self.encoder = Stack("encoder", candidates, settings, compute)
        self.decoder = Stack("decoder", candidates, settings, compute)
        self.positions = nn.ModuleDict({name: POSITION_SCHEMES[name](shape) for name in candidates[POSITIONS]})
        self.heads = nn.ModuleDict({name: OUTPUT_HEADS[name](shape, vocab_size) for name in candidates[OUTPUT_HEAD]})
        self.offer_inputs = nn.ModuleDict({name: OFFER_INPUTS[name](shape) for name in candidates[OFFERS]})
        self.uses_lexicon = uses_lexicon(candidates)

    def count_decoding_parameters(self) -> int:
        """Count the parameters that each output token passes through."""
        return self.count_parameters() - sum(parameter.numel() for parameter in self.encoder.parameters())

    def decisions(self) -> Iterator[tuple[str, nn.ModuleDict]]:
        """Yield each decision with its candidates, once for every place where it is made."""
        for stack in (self.encoder, self.decoder):
            yield from ((decision, node.operations) for decision, node in stack.nodes())
        yield from ((POSITIONS, self.positions), (OUTPUT_HEAD, self.heads), (OFFERS, self.offer_inputs))

    def parameters_outside(self, mixture: Mixture) -> Iterator[nn.Parameter]:
        """Yield the parameters of the candidates that `mixture` does not compute."""
        for decision, candidates in self.decisions():
            taken, _ = _computed(candidates, mixture, decision)
            for candidate in candidates.values():
                if candidate not in taken:
                    yield from candidate.parameters()

    def embed(self, tokens: Tensor) -> Tensor:
        """Return the paper's E(x): scaled embeddings, before positions are added."""
        return nn.functional.embedding(tokens, self.embedding).mul(self.settings.width**0.5)

    def encode(
        self, source: Tensor, mixture: Mixture | None = None, shift: Tensor | None = None, offers: Tensor | None = None
    ) -> Context:
        """Encode `source`. `shift`, the perturbation delta, is added to E(x), and output heads see it too."""
        embedded = self.embed(source) if shift is None else self.embed(source) + shift
        context = Context(source != PAD, None, source, offers=self._offered(offers))
        ways, weights = _computed(self.offer_inputs, mixture, OFFERS)
        x = _blend([way.to_encoder(embedded, self.embedding, context) for way in ways], weights)
        x, rotation = self.add_positions(x, mixture)
        if shift is not None and list(self.heads) != [DEFAULTS[OUTPUT_HEAD]]:  # the plain softmax ignores the source
            context = replace(context, source=self.nearest_tokens(embedded), perturbed=embedded)
        return replace(context, memory=self.encoder(x, replace(context, rotation=rotation), mixture))

    def _offered(self, offers: Tensor | None) -> Offers | None:
        assert offers is not None or not self.uses_lexicon, "this model needs the lexicon's offers"
        return Offers(offers) if offers is not None and self.uses_lexicon else None

    @torch.no_grad()
    def nearest_tokens(self, embedded: Tensor) -> Tensor:
        """Return the token nearest to each perturbed embedding. A pointer head copies these tokens."""
        table = self.embedding * self.settings.width**0.5
        return raw_product(embedded, table, -table.square().sum(1) / 2).argmax(-1)

    def decode(self, target: Tensor, context: Context, mixture: Mixture | None = None) -> Tensor:
        """Return the hidden state from which each target token is predicted, under teacher forcing."""
        previous = nn.functional.pad(target[:, :-1], (1, 0), value=BOS)
        x, rotation = self.add_positions(self._decoder_input(previous, context, mixture), mixture)
        return cast(Tensor, self.decoder(x, replace(context, rotation=rotation), mixture))

    def _decoder_input(self, previous: Tensor, context: Context, mixture: Mixture | None = None) -> Tensor:
        embedded, (ways, weights) = self.embed(previous), _computed(self.offer_inputs, mixture, OFFERS)
        return _blend([way.to_decoder(embedded, context) for way in ways], weights)

    def forward(
        self,
        source: Tensor,
        target: Tensor,
        smoothing: float = 0.0,
        mixture: Mixture | None = None,
        shift: Tensor | None = None,
        offers: Tensor | None = None,
    ) -> Loss:
        """Return the translation loss. With several output heads, it is the weighted sum of theirs."""
        with autocast(self.compute.precision, self.device, self.settings.width):
            context = self.encode(source, mixture, shift, offers)
            assert context.memory is not None
            context = replace(context, memory=context.memory.to(compute_dtype(context.memory)))  # cast only once
            if context.offers:
                context = replace(context, coverage=context.offers.along(target))
            hidden = self.decode(target, context, mixture)
            heads, weights = _computed(self.heads, mixture, OUTPUT_HEAD)
            if weights is None or len(heads) == 1:
                return cast(Loss, heads[0].loss(hidden, self.embedding, context, target, smoothing))
            return mixed_loss(heads, weights, hidden, self.embedding, context, target, smoothing)

    def log_probs(self, hidden: Tensor, context: Context) -> Tensor:
        """Map a final model's `hidden`, [sentences, rows, width], to [sentences, rows, vocabulary]."""
        (head,) = cast(list[OutputHead], self.heads.values())
        return head.log_probs(hidden, self.embedding, context)

    def start(self, source: Tensor, offers: Tensor | None = None) -> DecoderState:
        context = self.encode(source, offers=offers)
        states = [node.start(context) for _, node in self.decoder.nodes()]
        if context.offers:
            keys = [head.keys(self.embedding, context) for head in self.heads.values() if isinstance(head, Following)]
            coverage = tuple(part.flatten(0, 1) for part in context.offers.start())
            states.append(OperationState(coverage, (context.offers.table, *keys)))
        return DecoderState(0, context, states)

    def step(self, previous: Tensor, state: DecoderState) -> tuple[Tensor, DecoderState]:
        """From each hypothesis's last token, [hypotheses], compute its next token's log-probabilities.

        With a lexicon, the costs of skipping words are subtracted from them.
        """
        context, states, beams = state.context, list(state.nodes), (state.context.mask.size(0), -1)
        if self.uses_lexicon:
            (table, *keys), before = states[-1].per_sentence, states[-1].per_hypothesis
            offers = context.offers or Offers(table)
            coverage = Coverage(*(part.view(*beams, part.size(-1)) for part in before))
            coverage = offers.advance(coverage, previous.view(*beams, 1))
            states[-1] = OperationState(tuple(part.flatten(0, 1) for part in coverage), (table, *keys))
            context = replace(context, offers=offers, coverage=coverage, offer_keys=keys[0] if keys else None)
        x, rotation = self.add_positions(self._decoder_input(previous[:, None], context), first=state.position)
        rotated = replace(context, rotation=rotation)
        for place, (_, node) in enumerate(self.decoder.nodes()):
            x, states[place] = node.step(x, states[place], rotated)
        log_probs = self.log_probs(self.decoder.norm(x).view(*beams, x.size(-1)), rotated)
        if context.offers and context.coverage:
            log_probs = log_probs + skipping_costs(context.offers, context.coverage, log_probs)
        return log_probs.flatten(0, 1), DecoderState(state.position + 1, context, states)

    def add_positions(
        self, embedded: Tensor, mixture: Mixture | None = None, first: int | Tensor = 0
    ) -> tuple[Tensor, Rotation | None]:
        """Return a stack's input, with positions counted from `first`, and the rotation for its self-attention."""
        positions = torch.arange(embedded.size(1), dtype=embedded.dtype, device=embedded.device)
        if isinstance(first, Tensor) or first:
            positions = positions + first
        schemes, weights = _computed(self.positions, mixture, POSITIONS)
        x = self.dropout(_blend([scheme.add_positions(embedded, positions) for scheme in schemes], weights))
        rotations = [scheme.rotation(positions) for scheme in schemes]
        if not any(rotations):
            return x, None
        cosines, sines = zip(*(rotation or (1.0, 0.0) for rotation in rotations), strict=True)
        return x, Rotation(_blend(cosines, weights), _blend(sines, weights))


class Stack(nn.Module):
    """The encoder or the decoder. Each layer has the fixed attention nodes, followed by the searched nodes."""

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


def _computed(candidates: nn.ModuleDict, mixture: Mixture | None, decision: str) -> tuple[list[Any], Tensor | None]:
    return computed(list(candidates.values()), mixture.get(decision) if mixture else None)


def _blend(values: Sequence[Any], weights: Tensor | None) -> Tensor:
    """Return the weighted sum of what a decision's candidates gave."""
    if len(values) == 1:
        return cast(Tensor, values[0])
    assert weights is not None
    return cast(Tensor, sum(weight * value for weight, value in zip(weights, values, strict=True)))
