"""Applying a gradient: clipping it, and skipping it if it is not finite."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from oodnas.errors import TrainingError
from oodnas.training.passes import Vector

_MOST_IN_A_ROW = 10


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
