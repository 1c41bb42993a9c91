"""Updating weights: the optimisers, their learning rates, clipping, and skipping a step that is not finite."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from oodnas.config.settings import WeightSchedule
from oodnas.errors import TrainingError
from oodnas.model.cpu import has_bf16_instructions
from oodnas.model.seq2seq import Trainable
from oodnas.training.passes import Vector

BETAS, EPSILON = (0.9, 0.98), 1e-9

_MOMENTUM = 0.95
_ITERATIONS = 5  # four with tuned coefficients leave the small singular values of real momenta half as large
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)  # of the quintic that drives every singular value towards 1
_ADAMS_SIZE = 0.2  # the usual root mean square of Adam's update, so that one rate serves both (Liu et al., 2025)
_NARROWEST = 2  # rows or columns of a matrix that is worth orthogonalising
_MOST_IN_A_ROW = 10


def adam(parameters: Iterable[Tensor], weight_decay: float = 0.0) -> torch.optim.Adam:
    """Return a fused Adam. The caller sets its learning rate before each step."""
    return torch.optim.Adam(parameters, betas=BETAS, eps=EPSILON, weight_decay=weight_decay, fused=True)


def weight_optimizer(model: Trainable, schedule: WeightSchedule) -> torch.optim.Optimizer:
    if schedule.optimizer == "muon":
        in_bf16 = model.compute.precision == "bf16" and (model.device.type == "cuda" or has_bf16_instructions())
        return Muon(model, schedule.weight_decay, in_bf16, betas=BETAS, eps=EPSILON)
    if schedule.weight_decay:
        return torch.optim.AdamW(model.parameters(), 0, BETAS, EPSILON, schedule.weight_decay, fused=True)
    return adam(model.parameters())


def weight_rate(schedule: WeightSchedule, width: int) -> Callable[[int], float]:
    """Return the learning rate as a function of the step, from 1. It has no state, so a resumed run may be longer."""
    warmup = max(schedule.lr_warmup, 1)
    peak = schedule.lr or (width * warmup) ** -0.5  # Vaswani et al.'s
    if schedule.lr_decay == "linear":  # cap the warm-up, so that a short run still has room to decay
        warmup = min(warmup, max(schedule.steps // 2, 1))

    def rate(step: int) -> float:
        if step <= warmup:
            return float(peak * step / warmup)
        if schedule.lr_decay == "linear":
            return float(peak * (schedule.steps + 1 - step) / (schedule.steps + 1 - warmup))
        return float(peak * (warmup / step) ** 0.5 if schedule.lr_decay == "inverse_sqrt" else peak)

    return rate


class Muon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024): the hidden matrices step along their orthogonalised momentum, the rest as in AdamW.

    torch's own Muon takes one matrix at a time, and always in bf16, at which many CPUs are very slow. Here the first
    parameter group is AdamW's, and each of the others holds the matrices of one shape, which are updated together.

    Like a fused Adam, it skips a step while `found_inf` is set, without waiting for the device.
    """

    def __init__(self, model: nn.Module, weight_decay: float, in_bf16: bool = False, **adam: Any) -> None:
        self.in_bf16 = in_bf16
        by_shape = defaultdict(list)
        for module in model.modules():
            if isinstance(module, nn.Linear) and min(module.weight.shape) >= _NARROWEST:
                by_shape[module.weight.shape].append(module.weight)
        hidden = {id(matrix) for matrices in by_shape.values() for matrix in matrices}
        others = [parameter for parameter in model.parameters() if id(parameter) not in hidden]
        groups: list[dict[str, Any]] = [{"params": others, "weight_decay": 0.0}]
        groups += [{"params": matrices} for matrices in by_shape.values()]
        super().__init__(groups, weight_decay=weight_decay, fused=True, **adam)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        adams, *muons = self.param_groups
        for group in muons:
            if matrices := [matrix for matrix in group["params"] if matrix.grad is not None]:
                self._update(matrices, group["lr"], group["weight_decay"])
        self.param_groups = [adams]
        try:
            super().step()
        finally:
            self.param_groups = [adams, *muons]

    def _update(self, matrices: list[Tensor], rate: float, decay: float) -> None:
        for matrix in matrices:
            if not self.state[matrix]:  # Adam's loading wants a step in every state
                self.state[matrix] = {"step": matrix.new_zeros(()), "momentum": torch.zeros_like(matrix)}
        taken = 1 - getattr(self, "found_inf", matrices[0].new_zeros(())).to(matrices[0].dtype)
        grads = torch.stack([matrix.grad for matrix in matrices]).nan_to_num_(0, 0, 0)  # type: ignore[misc]
        momenta = [self.state[matrix]["momentum"] for matrix in matrices]
        momentum = torch.stack(momenta).lerp_(grads, taken * (1 - _MOMENTUM))
        torch._foreach_copy_(momenta, momentum.unbind())
        update = orthogonalise(grads.lerp_(momentum, _MOMENTUM), self.in_bf16)
        torch._foreach_mul_(matrices, 1 - taken * rate * decay)
        torch._foreach_sub_(matrices, update.mul_(taken * rate * _ADAMS_SIZE * max(grads.shape[1:]) ** 0.5).unbind())


def orthogonalise(matrices: Tensor, in_bf16: bool = False) -> Tensor:
    """Bring the singular values of [count, rows, columns] near 1, by Newton-Schulz iteration."""
    is_tall, (a, b, c) = matrices.size(1) > matrices.size(2), _COEFFICIENTS
    x = torch.empty_like(matrices, dtype=torch.bfloat16 if in_bf16 else None)
    torch.div(matrices, matrices.flatten(1).norm(dim=1).clamp_min(1e-12)[:, None, None], out=x)
    for _ in range(_ITERATIONS):
        gram = x.mT @ x if is_tall else x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, *((x, factor) if is_tall else (factor, x)), beta=a)
    return x.to(matrices.dtype)


def muon_sensitivity(momentum: Tensor) -> Tensor:
    """Return the derivative of a matrix's update by its gradient, treating the orthogonalisation as a rescaling."""
    size = momentum.square().mean().sqrt()
    return ((1 - _MOMENTUM**2) * _ADAMS_SIZE / size).where(size > 0, 0)


class StepGuard:
    """Skips and counts the steps whose loss or gradient is not finite. Only `check` waits for the device."""

    def __init__(self, level: str) -> None:
        self.level = level
        self._counts = torch.zeros(3, dtype=torch.int64)  # steps, skipped, skipped in a row

    def screen(self, optimizer: torch.optim.Optimizer, loss: Tensor, gradient_norm: Tensor) -> Tensor:
        """Return whether the step is not finite. A fused optimiser then skips it; the caller must skip for others."""
        non_finite = ~(loss.detach() + gradient_norm).isfinite()
        steps, skipped, in_a_row = self._counts.to(non_finite.device)
        self._counts = torch.stack([steps + 1, skipped + non_finite, (in_a_row + 1) * non_finite])
        if optimizer.defaults.get("fused"):
            optimizer.found_inf = non_finite.float()  # type: ignore[attr-defined]  # as under GradScaler
        return non_finite

    def check(self, step: int, final: bool) -> int:
        """Return the number of steps skipped so far, or raise if so many were skipped that training has diverged."""
        steps, skipped, in_a_row = map(int, self._counts.tolist())
        if in_a_row >= _MOST_IN_A_ROW or (final and 2 * skipped > steps):
            raise TrainingError(
                f"Training has diverged: by step {step}, the {self.level} level's loss or gradient was not finite in "
                f"{skipped} of {steps} steps, which were skipped. Start a new run with a lower rate: train.lr, "
                "search.lr, search.architecture_lr or perturbation.lr. If the search had finished, "
                "architecture=OLD_FOLDER keeps it."
            )
        return skipped

    def state_dict(self) -> dict[str, Tensor]:
        return {"counts": self._counts}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._counts = state["counts"]


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate


def guarded_update(
    optimizer: torch.optim.Optimizer,
    variables: Vector,
    loss: Tensor,
    guard: StepGuard,
    clip_norm: float | None = None,
    step: Callable[[], object] | None = None,
) -> None:
    """Update `variables` from their `grad`, by the optimiser's own step or by `step`."""
    norm = nn.utils.get_total_norm([v.grad for v in variables if v.grad is not None], foreach=True)
    if clip_norm:
        nn.utils.clip_grads_with_norm_(variables, clip_norm, norm, foreach=True)
    non_finite = guard.screen(optimizer, loss, norm)
    if optimizer.defaults.get("fused") or not non_finite:  # only the second test waits for the device
        (step or optimizer.step)()
