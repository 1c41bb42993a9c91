"""Measurements of the levels, for the log and the report. Taking them does not affect training."""

from typing import Any

import torch

from oodnas.config.settings import KernelSettings
from oodnas.data.token_store import TokenPairs
from oodnas.model.devices import get_random_state, replaying
from oodnas.problems.architecture import ArchitectureProblem, TopLevel
from oodnas.problems.discrepancy import MaximumMeanDiscrepancy
from oodnas.problems.logits import OperationWeights, entropy
from oodnas.problems.shift import analyse_domains, analyse_shift, describe_shift
from oodnas.storage.metrics import Record

_FEWEST_TOKENS = 1024  # per batch of the analysis; smaller batches would be mostly overhead


class Diagnostics:
    def __init__(self, top: TopLevel, kernel: KernelSettings) -> None:
        self.top = top
        self.mmd = MaximumMeanDiscrepancy(kernel)
        self.model, stream = top.weights.module, top.weights.batches
        self.pairs = stream.pairs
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
                described = describe_shift(self.model, top.mixture(), [top.cur_batch], shifts, self.mmd)
                record |= {f"shift/{name}": value for name, value in described.items()}
        table = self.operation_weights()
        record |= {f"entropy/{decision}": entropy(weights) for decision, weights in table.items()}
        return {**record, "operations": table} if table else record

    def shift(self) -> dict[str, Any] | None:
        """Describe the shift on a fixed sample of the training corpus."""
        if not self.top.shift:
            return None
        return analyse_shift(
            self.model, self.top.present_choice(), self.pairs, self.top.shift, self.mmd, self.batch_tokens
        )

    def domains(self, domains: dict[str, TokenPairs]) -> dict[str, dict[str, float]]:
        """Measure real domains by the same NLL gap and MMD as the shift."""
        return analyse_domains(self.model, self.top.present_choice(), self.pairs, domains, self.mmd, self.batch_tokens)
