"""Ground truth for searches: candidates that are trained alike, judged on several texts, and scored out of domain."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from statistics import mean
from typing import Any

import torch
from scipy.stats import spearmanr

from oodnas.config.settings import Settings
from oodnas.data.batching import Batch
from oodnas.data.prepared import PreparedData
from oodnas.model.architecture import Architecture
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.space import SearchSpace
from oodnas.problems.discrepancy import DISTANCES
from oodnas.problems.perturbation import PERTURBATIONS, Perturbation
from oodnas.report.tables import text_table
from oodnas.training.blueprints import TrainingBlueprint
from oodnas.training.imitation import imitating
from oodnas.training.optimizers import set_rate
from oodnas.translation.likelihood import mean_nll
from oodnas.translation.model_config import TranslatorConfig
from oodnas.translation.scores import score
from oodnas.translation.torch_translator import Translator

Row = dict[str, Any]

TEXTS = {
    "clean": "Clean validation text",
    "imitated": "Halving's text",
    "perturbed": "Level III's text",
    "noise": "Gaussian noise of delta's size",
}
_SCORED_LINES, _SHIFT_STEPS = 150, 10


def candidates(settings: Settings, count: int) -> list[Architecture]:
    """Random draws. Every other one gets the head that searches choose, since halving mostly decides among those."""
    draws = SearchSpace.with_budget(settings.space, settings.model, settings.data.vocab_size).draws(0)
    return [replace(one, output_head="following") if n % 2 else one for n, one in enumerate(islice(draws, count))]


def train_row(settings: Settings, data: PreparedData, architecture: Architecture, device: torch.device) -> Row:
    blueprint = TrainingBlueprint(settings, architecture.candidates())
    trainer = blueprint.build(data, device)
    for _ in range(settings.train.steps):
        trainer.step()
    model, valid = trainer.model.eval(), data.encode(data.valid).sample(settings.select.pairs)
    rewrite, thin = (
        imitating(data, settings.imitation),
        blueprint.held_out(data, valid, settings.imitation.lexicon_share),
    )
    delta = _learned_shift(model, settings, blueprint.batches(thin, device, (0,), rewrite=rewrite))

    def noise(batch: Batch) -> torch.Tensor:
        drawn = torch.randn_like(shift := delta(batch))
        return drawn * shift.norm(dim=-1, keepdim=True) / drawn.norm(dim=-1, keepdim=True)

    clean, imitated = blueprint.held_out(data, valid), rewrite.once(thin)
    texts = dict(zip(TEXTS, [(clean, None), (imitated, None), (imitated, delta), (clean, noise)], strict=True))
    nll = {name: mean_nll(model, pairs, settings.train.batch_tokens, shift=own) for name, (pairs, own) in texts.items()}
    config, lexicon = TranslatorConfig.of_run(settings, slots=True), data.lexicon if model.uses_lexicon else None
    translator, scores = Translator(model, data.tokenizer, architecture, config, lexicon), {}
    for name in settings.data.tests:
        pairs = data.tests[name][:: max(len(data.tests[name]) // _SCORED_LINES, 1)][:_SCORED_LINES]
        scores[name] = score(translator.translate(source for source, _ in pairs), pairs, settings.data.tgt)["chrf"]
    rounded = ({name: round(value, 3) for name, value in own.items()} for own in (nll, scores))
    return dict(zip(("architecture", "nll", "chrf"), (architecture.to_json(), *rounded), strict=True))


def _learned_shift(model: Seq2Seq, settings: Settings, batches: Any) -> Perturbation:
    """Level II's problem, against weights that stand still."""
    delta = PERTURBATIONS[settings.perturbation.name](settings.perturbation, model, len(batches.pairs))
    optimizer, distance = delta.make_optimizer(), DISTANCES[settings.method.distance](settings.kernel)
    set_rate(optimizer, settings.perturbation.lr)
    model.requires_grad_(False)
    for batch in islice(batches, _SHIFT_STEPS):
        loss = model(*batch.arguments(settings.search.label_smoothing, None, shift := delta(batch))).smoothed
        loss = loss - settings.lambda_mmd * distance(model.embed(batch.source), shift, batch.source_mask)
        (delta.table.grad,) = torch.autograd.grad(loss, delta.table)
        delta.descend(optimizer, model, batch)
    return delta


def correlations(rows: Sequence[Row]) -> str:
    """Return how well a low loss on each text predicts a high mean chrF++."""
    groups = {"All": rows, "`following` only": [r for r in rows if r["architecture"].get("output_head") == "following"]}

    def correlation(own: Sequence[Row], merit: Callable[[Row], float]) -> str:
        return f"{spearmanr(list(map(merit, own)), [mean(row['chrf'].values()) for row in own]).statistic:.2f}"

    lines = [
        [label, *(correlation(own, lambda row, text=text: -row["nll"][text]) for own in groups.values())]
        for text, label in TEXTS.items()
    ]
    return text_table(lines, ["Spearman", *(f"{name} ({len(own)})" for name, own in groups.items())])
