"""A run's plan: its strategy and selector, and the checks on its settings that come before any training."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import psutil

from oodnas.config.settings import Settings
from oodnas.data.prepared import PreparedData
from oodnas.errors import DataError, SettingsError, StorageError
from oodnas.model.architecture import Architecture
from oodnas.model.operations import OPERATIONS
from oodnas.model.plugin_checks import check_plugin_parts
from oodnas.model.space import SearchSpace
from oodnas.plugins import load_plugins
from oodnas.problems.baselines import PROGRAMS, training_blueprint
from oodnas.problems.discrepancy import DISTANCES, MaximumMeanDiscrepancy
from oodnas.problems.hypergradients import build_hypergradients
from oodnas.problems.perturbation import PERTURBATIONS
from oodnas.progress import log
from oodnas.search.halving import typical_choice
from oodnas.search.result import SearchResult, resolve_architecture
from oodnas.search.selectors import Selector, build_selector
from oodnas.search.strategies import Strategy, Transferred, build_strategy
from oodnas.storage.run_folder import RunFolder
from oodnas.training.blueprints import Work
from oodnas.training.fine_tuning import PretrainedBlueprint
from oodnas.training.retraining import Retraining

_ENOUGH_VISITS = 10
_BYTES_PER_VALUE = 4 * 3 * 2  # fp32; with Adam's two moments; and a copy while a checkpoint is written


@dataclass(frozen=True)
class Plan:
    settings: Settings
    strategy: Strategy
    selector: Selector

    @property
    def uses_pseudo_ood(self) -> bool:
        return self.strategy.uses_pseudo_ood or self.selector.uses_pseudo_ood or self.settings.data.pseudo_ood

    def likely_architecture(self) -> Architecture:
        is_open = self.settings.route.chooses and not self.settings.route.fixed
        return (None if is_open else self.strategy.known_architecture()) or typical_choice(self.settings)

    def work(self) -> list[Work]:
        """Return every stretch of training steps, in order."""
        settings, blueprint = self.settings, training_blueprint(self.settings, self.likely_architecture())
        if settings.tunes_pretrained:
            return [Work(Retraining.name, range(1, settings.train.steps + 1), PretrainedBlueprint(settings, {}))]
        choosing = [*self.strategy.work(), *self.selector.work(self.strategy.most_proposals)]
        training = Work(Retraining.name, range(1, settings.train.steps + 1), blueprint)
        trains_reverse = settings.back_translation.text and not settings.back_translation.model
        reverse = [Work("reverse", training.steps, blueprint)] if trains_reverse else []
        return choosing if settings.until == "search" else [*choosing, *reverse, training]


def make_plan(settings: Settings, search_on_other_data: Callable[[], SearchResult] | None = None) -> Plan:
    load_plugins(settings.plugins)
    check_before_data(settings)
    space = SearchSpace.with_budget(settings.space, settings.model, settings.data.vocab_size)
    check_plugin_parts(space.candidates, settings.model)
    strategy = (
        Transferred(settings, space, search_on_other_data) if search_on_other_data else build_strategy(settings, space)
    )
    if known := strategy.known_architecture():
        _check_buildable(known, settings)
    return Plan(settings, strategy, build_selector(settings))


def check_before_data(settings: Settings) -> None:
    _check_model_size(settings)
    if settings.tensorboard and not find_spec("tensorboard"):
        raise SettingsError("tensorboard: that package is not installed. Run: pip install tensorboard")
    for name in settings.select.also:
        _check_buildable(resolve_architecture(name, settings.model.layers, "select.also"), settings)
    unlisted = OPERATIONS.keys() - OPERATIONS.shipped - set(settings.space.operations)
    if unlisted and not (settings.route.fixed or settings.space.include):
        names = ",".join(sorted(unlisted))
        log.warning("space=%s lacks your own operations. To add them: space.include=[%s]", settings.space.name, names)
    if settings.tunes_pretrained and settings.until == "search":
        raise SettingsError("until=search: a pretrained model has its architecture already. Use until=data.")
    if not settings.runs_levels:
        return
    build_hypergradients(settings.hypergradient)
    MaximumMeanDiscrepancy(settings.kernel)
    DISTANCES.find(settings.method.distance, "method.distance")
    PERTURBATIONS.find(settings.perturbation.name, "perturbation.name")
    if settings.method.program:
        PROGRAMS.find(settings.method.program, "method.program")
    maximises_mmd = settings.method.shift == "learned" and settings.method.distance.endswith("mmd")
    if maximises_mmd and settings.kernel.name == "linear" and settings.perturbation.max_size is None:
        log.warning(
            "The linear kernel's MMD has no limit, so the perturbation will only grow. Set perturbation.max_size."
        )


def check_against_data(settings: Settings, data: PreparedData, folder: RunFolder) -> None:
    for name in data.tests:
        references, translations = folder.test_files(name)
        if translations.exists() and not references.exists() and not folder.results.exists():  # we always write both
            raise StorageError(f"Scoring {name} would replace your {translations}. Move that, or rename the test.")
    if not settings.runs_levels:
        return
    if settings.method.judge_on == "half" and len(data.train) < 2:
        raise DataError(f"method={settings.method.name} needs two halves, and one training pair is left. Bring more.")
    if settings.method.shift == "learned" and settings.perturbation.name == "example":
        _check_example_table(settings, data)


def _check_buildable(architecture: Architecture, settings: Settings) -> None:
    _check_model_size(own := architecture.applied_to(settings))
    check_plugin_parts(architecture.candidates(), own.model)


def _check_model_size(settings: Settings) -> None:
    """Refuse a model too large for main memory, which holds it and Adam's moments whenever a checkpoint is saved."""
    model, total = settings.model, psutil.virtual_memory().total
    if (needed := model.fewest_parameters() * 4 * 3) > total:
        raise SettingsError(
            f"model: {model.layers} layers of width {model.width} need over {needed / 1e9:,.0f} GB, and this machine "
            f"has {total / 1e9:,.0f} GB. Lower model.layers, model.width or model.ffn."
        )


def _check_example_table(settings: Settings, data: PreparedData) -> None:
    pairs, width = len(data.train), settings.model.width
    needed, available = pairs * width * _BYTES_PER_VALUE, psutil.virtual_memory().available
    if needed > available:
        raise SettingsError(
            f"perturbation=example needs {needed / 1e9:.3g} GB of main memory for {pairs:,} sentences at width "
            f"{width}, and {available / 1e9:.3g} GB is free. Use perturbation=token, or a smaller corpus."
        )
    search, train = settings.search, settings.train
    tokens = (
        search.steps // search.stages * search.batch_tokens if settings.searches else train.steps * train.batch_tokens
    )
    visits = tokens / max(len(data.train.source.tokens), len(data.train.target.tokens))
    if visits < _ENOUGH_VISITS:
        log.warning(
            "With perturbation=example each sentence comes round about %.2g times, so its vector will barely move. "
            "Take more steps, or use perturbation=token.",
            visits,
        )
