"""Measurements that show what the perturbation really does."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oodnas.data.batching import Batch, make_batch, single_pass
from oodnas.data.pools import group_by_length
from oodnas.data.token_store import TokenPairs
from oodnas.model.seq2seq import Mixture, Seq2Seq
from oodnas.model.tokens import PAD
from oodnas.problems.discrepancy import MaximumMeanDiscrepancy, pool
from oodnas.translation.likelihood import mean_nll

Shift = Callable[[Batch], Tensor]

SAMPLE = 1000  # sentences
_ANGLE_BINS = 45


def describe_shift(
    model: Seq2Seq, mixture: Mixture | None, batches: list[Batch], shifts: list[Tensor], mmd: MaximumMeanDiscrepancy
) -> dict[str, float]:
    """Measure these batches' shift: its NLL gap, MMD, relative size, and the share that is one common offset."""
    with model.evaluating():
        gaps, tokens = [], []
        for batch, shift in zip(batches, shifts, strict=True):
            for index in range(len(batch.weights)):
                part = batch._replace(micro_batch=index)
                clean_nll, shifted_nll = (model(*part.arguments(0.0, mixture, own)).nll for own in (None, shift))
                gaps.append(shifted_nll - clean_nll)
                tokens.append((part.micro_batch_rows(batch.target) != PAD).sum())
        clean, offsets = _pooled(model, batches, shifts)
        embedded = torch.cat([model.embed(batch.source[batch.source_mask]) for batch in batches])
        moves = torch.cat([shift[batch.source_mask] for batch, shift in zip(batches, shifts, strict=True)])
        values = {
            "nll_gap": (torch.stack(gaps) * torch.stack(tokens)).sum() / sum(tokens),
            "mmd": mmd.between(clean, clean + offsets, skip_partners=True),
            "size": moves.norm() / embedded.norm(),
            "common_share": moves.mean(0).square().sum() / moves.square().sum(1).mean(),
        }
    return {name: value.item() for name, value in values.items()}


@torch.no_grad()
def analyse_shift(
    model: Seq2Seq,
    mixture: Mixture | None,
    pairs: TokenPairs,
    shift: Shift,
    mmd: MaximumMeanDiscrepancy,
    batch_tokens: int,
) -> dict[str, Any]:
    """Describe the shift of a fixed sample of the corpus, with appendix G's angles."""
    rows = np.random.default_rng(0).choice(len(pairs), min(SAMPLE, len(pairs)), replace=False)
    batches = [make_batch(pairs, group).to(model.device) for group in group_by_length(pairs, rows, batch_tokens)]
    shifts = [shift(batch) for batch in batches]
    analysis: dict[str, Any] = describe_shift(model, mixture, batches, shifts, mmd)
    clean, offsets = (part.cpu().double() for part in _pooled(model, batches, shifts))
    if len(clean) >= 3:
        noise = torch.randn(offsets.shape, dtype=offsets.dtype, generator=torch.Generator().manual_seed(0))
        noise *= offsets.norm(dim=1, keepdim=True) / noise.norm(dim=1, keepdim=True)
        for name, moves in (("angles", offsets), ("noise_angles", noise)):
            angles = local_angles(clean + moves, clean)
            analysis[name] = {
                "mean": angles.mean().item(),
                "histogram": angles.histc(_ANGLE_BINS, 0, 90).int().tolist(),
            }
    return analysis


@torch.no_grad()
def analyse_domains(
    model: Seq2Seq,
    mixture: Mixture | None,
    training: TokenPairs,
    domains: dict[str, TokenPairs],
    mmd: MaximumMeanDiscrepancy,
    batch_tokens: int,
) -> dict[str, dict[str, float]]:
    """Measure each real domain's NLL gap and MMD against the training text, as for the perturbed text."""

    def measured(pairs: TokenPairs) -> tuple[float, Tensor]:
        pairs = pairs.sample(SAMPLE)
        sources = (batch.source for batch in single_pass(pairs, batch_tokens, model.device))
        points = torch.cat([pool(model.embed(source), source != PAD) for source in sources])
        return mean_nll(model, pairs, batch_tokens, mixture), points

    training_nll, training_points = measured(training)
    found = {name: measured(pairs) for name, pairs in domains.items() if len(pairs)}
    return {
        name: {"nll_gap": nll - training_nll, "mmd": mmd.between(training_points, points).item()}
        for name, (nll, points) in found.items()
    }


def local_angles(points: Tensor, clean: Tensor) -> Tensor:
    """Return each point's angle in degrees to the plane of its three nearest clean ones, seen from the nearest."""
    nearest = clean[torch.cdist(points, clean).topk(3, largest=False).indices]
    plane, offset = (nearest[:, 1:] - nearest[:, :1]).mT, (points - nearest[:, 0])[..., None]
    within = plane @ torch.linalg.pinv(plane, rtol=1e-6) @ offset
    return torch.atan2((offset - within).norm(dim=(1, 2)), within.norm(dim=(1, 2))).rad2deg()


def _pooled(model: Seq2Seq, batches: list[Batch], shifts: list[Tensor]) -> tuple[Tensor, Tensor]:
    clean = [pool(model.embed(batch.source), batch.source_mask) for batch in batches]
    offsets = [pool(shift, batch.source_mask) for batch, shift in zip(batches, shifts, strict=True)]
    return torch.cat(clean), torch.cat(offsets)
