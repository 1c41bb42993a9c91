"""The optimisers, and the learning rate of a model's weights."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from oodnas.capabilities import has_bf16_instructions
from oodnas.model.seq2seq import Seq2Seq
from oodnas.settings import WeightSchedule
from oodnas.training.muon import Muon

BETAS, EPSILON = (0.9, 0.98), 1e-9


def adam(parameters: Iterable[Tensor], weight_decay: float = 0.0) -> torch.optim.Adam:
    """The caller sets the rate before each step."""
    return torch.optim.Adam(parameters, betas=BETAS, eps=EPSILON, weight_decay=weight_decay, fused=True)


def weight_optimizer(model: Seq2Seq, schedule: WeightSchedule) -> torch.optim.Optimizer:
    if schedule.optimizer == "muon":
        in_bf16 = model.compute.precision == "bf16" and (model.device.type == "cuda" or has_bf16_instructions())
        return Muon(model, schedule.weight_decay, in_bf16, betas=BETAS, eps=EPSILON)
    if schedule.weight_decay:
        return torch.optim.AdamW(model.parameters(), 0, BETAS, EPSILON, schedule.weight_decay, fused=True)
    return adam(model.parameters())


def weight_rate(schedule: WeightSchedule, width: int) -> Callable[[int], float]:
    """The rate at each step, counted from 1. It keeps no state, so a run can resume on a longer schedule."""
    warmup = max(schedule.lr_warmup, 1)
    peak = schedule.lr or (width * warmup) ** -0.5  # Vaswani et al.'s
    if schedule.lr_decay == "linear":  # a short run still has room to decay
        warmup = min(warmup, max(schedule.steps // 2, 1))

    def rate(step: int) -> float:
        if step <= warmup:
            return float(peak * step / warmup)
        if schedule.lr_decay == "linear":
            return float(peak * (schedule.steps + 1 - step) / (schedule.steps + 1 - warmup))
        return float(peak * (warmup / step) ** 0.5 if schedule.lr_decay == "inverse_sqrt" else peak)

    return rate
