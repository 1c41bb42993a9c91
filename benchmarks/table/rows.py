"""Training one row of the table."""

import time

import torch

from benchmarks.table import Corpus, Row, machine, on_one_thread
from benchmarks.table.texts import Texts
from oodnas.config.settings import Settings
from oodnas.data.prepare import prepare
from oodnas.model.architecture import Architecture
from oodnas.model.devices import seeded
from oodnas.training.blueprints import TrainingBlueprint
from oodnas.translation.model_config import TranslatorConfig
from oodnas.translation.scores import score
from oodnas.translation.torch_translator import Translator

_PROBED_PAIRS, _VALIDATION_PAIRS = 300, 500
_HALVINGS = (3, 2, 1, 0)  # the curves have points at an eighth of the steps, a quarter, a half and all
_EARLY = 2  # of those points have the learned shifts too


def train_row(settings: Settings, corpus: Corpus, name: str, architecture: Architecture) -> Row:
    """The model is the last step's, since the rate has fallen to nothing by then."""
    with on_one_thread(settings) as device:
        return {"name": name, "seed": settings.seed} | _train(settings, corpus, architecture, device)


def _train(settings: Settings, corpus: Corpus, architecture: Architecture, device: torch.device) -> Row:
    data, started = prepare(settings.data, quiet=True), time.perf_counter()
    blueprint = TrainingBlueprint(settings, architecture.candidates())
    texts, trainer = Texts(blueprint, data, corpus.choose_on, _PROBED_PAIRS), blueprint.build(data, device)
    model, curves = trainer.model, {}
    for point, halvings in enumerate(_HALVINGS):
        while trainer.count < settings.train.steps >> halvings:
            trainer.step()
        with seeded(0, device):
            curves[trainer.count] = texts.measure(model, learns_shifts=point < _EARLY)
    config, lexicon = TranslatorConfig.of_run(settings, slots=True), data.lexicon if model.uses_lexicon else None
    translator = Translator(model.eval(), data.tokenizer, architecture, config, lexicon)
    scores = {}
    for test, pairs in (
        {"valid": data.valid[:_VALIDATION_PAIRS]} | {key: data.tests[key] for key in corpus.tests}
    ).items():
        found = score(translator.translate(source for source, _ in pairs), pairs, corpus.target)
        scores[test] = {metric: round(found[metric], 2) for metric in ("chrf", "bleu")}
    return {
        "architecture": architecture.to_json(),
        "parameters": model.count_parameters(),
        "scores": scores,
        "curves": curves,
        "text": data.fingerprints["train"],
        "machine": machine(settings),
        "seconds": round(time.perf_counter() - started),
    }
