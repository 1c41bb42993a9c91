"""Measurements of the levels and of what the perturbation does. Taking them does not affect training."""

from dataclasses import replace
from typing import Any

import numpy as np
import regex
import torch
from pydantic import BaseModel
from torch import Tensor

from oodnas.config.settings import KernelSettings
from oodnas.corpora.text import UNSPACED, Pair
from oodnas.data.batching import Batch, make_batch, single_pass
from oodnas.data.pools import group_by_length
from oodnas.data.token_store import TokenPairs
from oodnas.data.tokenizer import Tokenizer
from oodnas.model.architecture import OperationWeights
from oodnas.model.devices import get_random_state, replaying
from oodnas.model.seq2seq import Mixture
from oodnas.model.tokens import PAD
from oodnas.problems.architecture import ArchitectureProblem, TopLevel, entropy
from oodnas.problems.discrepancy import MaximumMeanDiscrepancy, pool
from oodnas.storage.metrics import Record
from oodnas.translation.likelihood import mean_nll

SAMPLE = 1000  # the most sentences that are measured
_ANGLE_BINS = 45
_FEWEST_TOKENS = 1024  # per batch of the analysis; smaller batches would be mostly overhead
_SHOWN, _SHOWN_LENGTH = 4, 22  # sentences, and about how many tokens each has
_WHOLE_WORD = regex.compile(rf"\u2581[\p{{L}}\p{{M}}]{{4,}}|\u2581?[{UNSPACED}]+")


class ShiftAsText(BaseModel):
    sentences: list[Pair]  # before and after
    words: dict[str, float]  # with the degrees by which their embeddings are turned


class Diagnostics:
    def __init__(self, top: TopLevel, kernel: KernelSettings) -> None:
        self.top = top
        self.mmd = MaximumMeanDiscrepancy(kernel)
        self.model, stream = top.weights.module, top.weights.batches
        self.pairs, self.sample_size = stream.pairs, SAMPLE
        self.batch_tokens = stream.pass_tokens or max(stream.batch_tokens, _FEWEST_TOKENS)

    def operation_weights(self) -> OperationWeights:
        return self.top.module.table() if isinstance(self.top, ArchitectureProblem) else {}

    def indirect_share(self) -> float:
        """Return the indirect part's share of A's gradient, by their norms over this stage's steps."""
        direct, indirect = self.top.gradient_norms.tolist()
        return float(indirect and indirect / (direct + indirect))

    @torch.no_grad()
    def last_step(self) -> Record:
        top, device = self.top, self.model.device
        record = {f"{level.name}/{name}": x.item() for level in top.program for name, x in level.metrics.items()}
        if top.metrics:  # level III has no metrics while the weights warm up
            ratio = top.metrics["indirect_gradient"] / top.metrics["direct_gradient"]
            record["architecture/indirect_ratio"] = ratio.item()
            if top.shift:
                with replaying(get_random_state(device), device):
                    shifts = [top.shift(top.cur_batch)]
                described = self._describe(top.mixture(), [top.cur_batch], shifts, [top.cur_batch])
                record |= {f"shift/{name}": value for name, value in described.items()}
        table = self.operation_weights()
        record |= {f"entropy/{decision}": entropy(weights) for decision, weights in table.items()}
        return {**record, "operations": table} if table else record

    @torch.no_grad()
    def shift(self, clean_pairs: TokenPairs, pairs: TokenPairs) -> dict[str, Any] | None:
        """Describe how a sample of `pairs`, perturbed, differs from its `clean_pairs`, with appendix G's angles."""
        if not self.top.shift:
            return None
        rows = np.random.default_rng(0).choice(len(pairs), min(self.sample_size, len(pairs)), replace=False)
        groups, device = group_by_length(pairs, rows, self.batch_tokens), self.model.device
        originals, batches = ([make_batch(own, group).to(device) for group in groups] for own in (clean_pairs, pairs))
        shifts = [self.top.shift(batch) for batch in batches]
        analysis: dict[str, Any] = self._describe(self.top.present_choice(), batches, shifts, originals)
        clean, offsets = (part.cpu().double() for part in self._pooled(batches, shifts, originals))
        if len(clean) >= 3:
            noise = torch.randn(offsets.shape, dtype=offsets.dtype, generator=torch.Generator().manual_seed(0))
            noise *= offsets.norm(dim=1, keepdim=True) / noise.norm(dim=1, keepdim=True)
            for name, moves in (("angles", offsets), ("noise_angles", noise)):
                angles = local_angles(clean + moves, clean)
                histogram = angles.histc(_ANGLE_BINS, 0, 90).int().tolist()
                analysis[name] = {"mean": angles.mean().item(), "histogram": histogram}
        return analysis

    @torch.no_grad()
    def as_text(self, clean_pairs: TokenPairs, pairs: TokenPairs, tokenizer: Tokenizer) -> ShiftAsText | None:
        """Spell some perturbed sentences by the tokens nearest to their embeddings, and find the words turned most."""
        if not self.top.shift:
            return None
        rows, model = np.arange(min(self.sample_size, len(pairs))), self.model
        batch = make_batch(replace(pairs, offering=None), rows).to(model.device)
        moved = (embedded := model.embed(batch.source)) + self.top.shift(batch)
        shown = np.argsort(abs(clean_pairs.source.lengths(rows) - _SHOWN_LENGTH), kind="stable")[:_SHOWN].tolist()
        after = (model.nearest_tokens(moved[shown]) * batch.source_mask[shown]).tolist()
        before = clean_pairs.source.lists(np.array(shown))
        angles = torch.cosine_similarity(embedded, moved, -1).clamp(-1, 1).acos().rad2deg()
        tokens, pieces = batch.source.flatten().cpu().numpy(), tokenizer.pieces()
        counts = np.bincount(tokens)
        means = np.bincount(tokens, angles.flatten().cpu().numpy()) / counts.clip(1)
        words = [token for token in np.argsort(-means, kind="stable") if _WHOLE_WORD.fullmatch(pieces[token])]
        return ShiftAsText(
            sentences=list(zip(tokenizer.decode_all(before), tokenizer.decode_all(after), strict=True)),
            words={
                pieces[token].lstrip("\u2581"): round(means[token], 1) for token in words[: 2 * _SHOWN] if counts[token]
            },
        )

    @torch.no_grad()
    def domains(self, domains: dict[str, TokenPairs], home: TokenPairs | None = None) -> dict[str, dict[str, float]]:
        """Measure each real domain's NLL gap and MMD against `home`, or else against the training text."""
        model = self.model

        def measured(pairs: TokenPairs) -> tuple[float, Tensor]:
            pairs = pairs.sample(self.sample_size)
            sources = (batch.source for batch in single_pass(pairs, self.batch_tokens, model.device))
            points = torch.cat([pool(model.embed(source), source != PAD) for source in sources])
            return mean_nll(model, pairs, self.batch_tokens, self.top.present_choice()), points

        training_nll, training_points = measured(home or self.pairs)
        found = {name: measured(pairs) for name, pairs in domains.items() if len(pairs)}
        return {
            name: {"nll_gap": nll - training_nll, "mmd": self.mmd.between(training_points, points).item()}
            for name, (nll, points) in found.items()
        }

    def _describe(
        self, mixture: Mixture | None, batches: list[Batch], shifts: list[Tensor], originals: list[Batch]
    ) -> dict[str, float]:
        """Measure these batches' shift: its NLL gap, MMD, relative size, and the share that is one common offset."""
        model = self.model
        with model.evaluating():
            gaps, tokens = [], []
            for batch, shift, original in zip(batches, shifts, originals, strict=True):
                for index in range(len(batch.weights)):
                    part, clean_part = (one._replace(micro_batch=index) for one in (batch, original))
                    clean_nll = model(*clean_part.arguments(0.0, mixture, None)).nll
                    gaps.append(model(*part.arguments(0.0, mixture, shift)).nll - clean_nll)
                    tokens.append((part.micro_batch_rows(batch.target) != PAD).sum())
            clean, offsets = self._pooled(batches, shifts, originals)
            embedded = torch.cat([model.embed(batch.source[batch.source_mask]) for batch in batches])
            moves = torch.cat([shift[batch.source_mask] for batch, shift in zip(batches, shifts, strict=True)])
            values = {
                "nll_gap": (torch.stack(gaps) * torch.stack(tokens)).sum() / sum(tokens),
                "mmd": self.mmd.between(clean, clean + offsets, skip_partners=True),
                "size": moves.norm() / embedded.norm(),
                "common_share": moves.mean(0).square().sum() / moves.square().sum(1).mean(),
            }
        return {name: value.item() for name, value in values.items()}

    def _pooled(self, batches: list[Batch], shifts: list[Tensor], originals: list[Batch]) -> tuple[Tensor, Tensor]:
        """Return the clean sentences' points, and how far their changed words and their shift move them."""
        clean, changed = (
            torch.cat([pool(self.model.embed(batch.source), batch.source_mask) for batch in own])
            for own in (originals, batches)
        )
        offsets = [pool(shift, batch.source_mask) for batch, shift in zip(batches, shifts, strict=True)]
        return clean, torch.cat(offsets) + (changed - clean)


def local_angles(points: Tensor, clean: Tensor) -> Tensor:
    """Return each point's angle in degrees to the plane of its three nearest clean ones, seen from the nearest."""
    nearest = clean[torch.cdist(points, clean).topk(3, largest=False).indices]
    plane, offset = (nearest[:, 1:] - nearest[:, :1]).mT, (points - nearest[:, 0])[..., None]
    within = plane @ torch.linalg.pinv(plane, rtol=1e-6) @ offset
    return torch.atan2((offset - within).norm(dim=(1, 2)), within.norm(dim=(1, 2))).rad2deg()
