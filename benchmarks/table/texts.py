"""The texts on which a search could judge an architecture, and a real domain to set beside them."""

import torch

from oodnas.data.batching import BatchStream
from oodnas.data.prepared import PreparedData
from oodnas.data.token_store import TokenPairs
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.discrepancy import build_discrepancy
from oodnas.problems.perturbation import Perturbation, build_perturbation
from oodnas.training.blueprints import TrainingBlueprint
from oodnas.training.optimizers import set_rate
from oodnas.training.rewriting import shifted_in_words
from oodnas.translation.likelihood import mean_nll_and_reliance

Figures = dict[str, float]  # by criterion

CRITERIA = {"nll": -1, "reliance": 1}  # the sign that makes more of each better
TEXTS = {
    "clean": "clean text",
    "paper": "the paper's perturbation",
    "worst_case": "the worst case",
    "words": "a shift in words",
    "pseudo_ood": "the pseudo out-of-domain split",
    "real": "the real domain",
}
_BATCH_TOKENS = 1024
_SHIFT_STEPS, _SHIFT_RATE = 20, 0.025  # as far as a search of scale=quick moves it
_LEARNED = {"paper": (1.0, "mmd", None), "worst_case": (-1.0, "centred_mmd", 0.5)}  # the loss's sign, distance, bound


class Texts:
    def __init__(self, blueprint: TrainingBlueprint, data: PreparedData, real: str, pairs: int) -> None:
        self.settings, self.train = blueprint.settings, blueprint.training_pairs(data)
        clean, pseudo_ood, domain = (
            blueprint.encode(data, text).sample(pairs) for text in (data.valid, data.pseudo_ood, data.tests[real])
        )
        self.fixed = {"clean": clean, "words": shifted_in_words(data, clean), "pseudo_ood": pseudo_ood, "real": domain}

    def measure(self, model: Seq2Seq, learns_shifts: bool = True) -> dict[str, Figures]:
        """Return the model's figures on each text."""
        found = {name: _measure(model, pairs, None) for name, pairs in self.fixed.items()}
        for name in _LEARNED if learns_shifts else ():
            found[name] = _measure(model, self.fixed["clean"], self._learn_shift(model, *_LEARNED[name]))
        return found

    def _learn_shift(self, model: Seq2Seq, sign: float, distance: str, bound: float | None) -> Perturbation:
        """Level II's problem, against weights that stand still."""
        settings = self.settings
        delta = build_perturbation(settings.perturbation.model_copy(update={"max_size": bound}), model, len(self.train))
        optimizer, discrepancy = delta.make_optimizer(), build_discrepancy(distance, settings.kernel)
        batches = BatchStream(self.train, _BATCH_TOKENS, (0,), model.device, bucketed=True)
        set_rate(optimizer, _SHIFT_RATE)
        model.requires_grad_(False)
        for _ in range(_SHIFT_STEPS):
            shift = delta(batch := next(batches))
            loss = sign * model(*batch.arguments(settings.search.label_smoothing, None, shift)).smoothed
            loss = loss - settings.lambda_mmd * discrepancy(model.embed(batch.source), shift, batch.source_mask)
            (delta.table.grad,) = torch.autograd.grad(loss, delta.table)
            delta.descend(optimizer, model, batch)
        model.requires_grad_(True)
        return delta


def _measure(model: Seq2Seq, pairs: TokenPairs, delta: Perturbation | None) -> Figures:
    nll, reliance = mean_nll_and_reliance(model, pairs, _BATCH_TOKENS, None, None, delta)
    return {"nll": round(nll, 4), "reliance": round(reliance, 4)}
