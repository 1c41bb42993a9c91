"""Level II (equation 4): the perturbation delta moves the source far from its domain, keeping its meaning.

With `method=worst_case` it maximises the translation loss instead, and makes the text as hard as its bound allows.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from oodnas.config.settings import PerturbationSettings, Settings
from oodnas.data.batching import Batch, BatchStream
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.tokens import PAD
from oodnas.plugins import Registry
from oodnas.problems.discrepancy import DISTANCES, MaximumMeanDiscrepancy, pool
from oodnas.problems.level import Hypergradient, Level
from oodnas.training.optimizers import BETAS, EPSILON, adam
from oodnas.training.passes import Metrics

if TYPE_CHECKING:
    from oodnas.problems.weight import WeightProblem


class PerturbationProblem(Level):
    """Minimises `sign * loss - trade_off * discrepancy`. The MMD from `domain`'s sources counts against the latter."""

    module: Perturbation
    batches: BatchStream
    weights: WeightProblem

    def __init__(
        self,
        settings: Settings,
        model: Seq2Seq,
        batches: BatchStream,
        hypergradient: Hypergradient | None,
        domain: Tensor | None = None,
    ) -> None:
        build, rate = PERTURBATIONS[settings.perturbation.name], settings.perturbation.lr
        delta = build(settings.perturbation, model, len(batches.pairs))
        super().__init__("perturbation", delta, delta.make_optimizer(), lambda _: rate, hypergradient)
        self.batches = batches
        self.sign, self.trade_off = -1.0 if settings.method.raises_loss else 1.0, settings.lambda_mmd
        self.discrepancy = DISTANCES[settings.method.distance](settings.kernel)
        self.domain, self.mmd = domain, MaximumMeanDiscrepancy(settings.kernel)

    def get_batch(self) -> Batch:
        batch = next(self.batches)
        self._variables = [self.module.select(batch)]
        return batch

    def training_step(self, batch: Batch) -> Metrics:
        shift = self.module(batch)
        loss = self.weights.translation_loss(batch, shift)
        signed = self.sign * loss.smoothed
        if self.discrepancy is None:
            return {"loss": signed, "nll": loss.nll}
        # Every micro-batch sees the whole batch's distance, which needs only the embeddings.
        embed = self.weights.module.embed
        distance = self.discrepancy(embedded := embed(batch.source), shift, batch.source_mask)
        if self.domain is not None:
            goal = pool(embed(self.domain), self.domain != PAD)
            distance = distance - self.mmd.between(goal, pool(embedded + shift, batch.source_mask))
        return {"loss": signed - self.trade_off * distance, "nll": loss.nll, "distance": distance}

    def descend(self) -> None:
        self.module.descend(self.optimizer, self.weights.module, self.cur_batch)

    def optimizer_state(self) -> list[dict[str, Tensor]]:
        state = self.optimizer.state[self.module.table]
        if not state:  # every step so far was skipped
            return [{}]
        return [state | {name: self.module.selected_part(state[name]) for name in ("exp_avg", "exp_avg_sq")}]


class Perturbation(nn.Module):
    """A table of learned vectors. Called on a batch, it gives the shift: [sentences, length, width]."""

    def __init__(self, table: Tensor, settings: PerturbationSettings) -> None:
        super().__init__()
        self.settings = settings
        # Start slightly off zero, because at zero a distance has no useful gradient.
        self.table = nn.Parameter(table.normal_(0, settings.init_std))

    def make_optimizer(self) -> torch.optim.Optimizer:
        return adam([self.table])

    def select(self, batch: Batch) -> Tensor:
        """Get ready for `batch`, and return the variable that its shift depends on."""
        return self.table

    def selected_part(self, whole: Tensor) -> Tensor:
        """Return the rows of `whole`, a tensor shaped like the table, that belong to the variable from `select`."""
        return whole

    def descend(self, optimizer: torch.optim.Optimizer, model: Seq2Seq, batch: Batch) -> None:
        """Take an optimiser step. A subclass can then clip the vectors to `perturbation.max_size`."""
        optimizer.step()

    def _bound(self, vectors: Tensor, reference_norms: Tensor) -> None:
        assert self.settings.max_size
        vectors.mul_((self.settings.max_size * reference_norms / vectors.norm(dim=1)).clamp_max(1)[:, None])


class TokenPerturbation(Perturbation):
    """One vector for each entry of the vocabulary."""

    def forward(self, batch: Batch) -> Tensor:
        return _without_padding(nn.functional.embedding(batch.source, self.table), batch)

    @torch.no_grad()
    def descend(self, optimizer: torch.optim.Optimizer, model: Seq2Seq, batch: Batch) -> None:
        optimizer.step()
        if self.settings.max_size:
            self._bound(self.table, model.embed(torch.arange(len(self.table), device=model.device)).norm(dim=1))


class ExamplePerturbation(Perturbation):
    """One vector for each sentence, added at all its positions (equation 4).

    The table and Adam's moments stay in main memory. Only a batch's rows are moved to the device and updated.
    """

    _rows = torch.empty(0, dtype=torch.int64)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.SparseAdam([self.table], betas=BETAS, eps=EPSILON)

    def select(self, batch: Batch) -> Tensor:
        self._rows, self._device = batch.rows, batch.source.device
        self._selected = self.selected_part(self.table.detach()).requires_grad_()
        return self._selected

    def selected_part(self, whole: Tensor) -> Tensor:
        return whole[self._rows].to(self._device)

    def forward(self, batch: Batch) -> Tensor:
        selected = batch.rows is self._rows
        vectors = self._selected if selected else self.table.detach()[batch.rows].to(batch.source.device)
        return _without_padding(vectors[:, None], batch)

    @torch.no_grad()
    def descend(self, optimizer: torch.optim.Optimizer, model: Seq2Seq, batch: Batch) -> None:
        assert self._selected.grad is not None
        rows, grads = self._rows[None], self._selected.grad.cpu()
        self.table.grad = torch.sparse_coo_tensor(rows, grads, self.table.shape, check_invariants=False)
        optimizer.step()
        self.table.grad = None
        self._selected.data = self.selected_part(self.table)
        if self.settings.max_size:
            mean_square = pool(model.embed(batch.source).square(), batch.source_mask).sum(1)
            self._bound(self._selected, mean_square.sqrt())
            self.table[self._rows] = self._selected.cpu()


# Each is built from its settings, the model, and the number of sentences in level II's text.
PERTURBATIONS: Registry[Callable[[PerturbationSettings, Seq2Seq, int], Perturbation]] = Registry(
    "perturbation",
    {
        "token": lambda settings, model, _: TokenPerturbation(torch.empty_like(model.embedding), settings),
        "example": lambda settings, model, sentences: ExamplePerturbation(
            model.embedding.new_empty(sentences, model.width, device="cpu"), settings
        ),
    },
)


def gaussian_noise(batch: Batch, embedding: Tensor, settings: PerturbationSettings) -> Tensor:
    """Draw fresh noise for every position, in place of a learned perturbation."""
    noise = embedding.new_empty(*batch.source.shape, embedding.size(1))
    return _without_padding(noise.normal_(settings.noise_mean, settings.noise_std), batch)


def _without_padding(shift: Tensor, batch: Batch) -> Tensor:
    return shift * batch.source_mask[..., None]
