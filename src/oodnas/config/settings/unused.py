"""The settings that have no effect on a run, given its other settings."""

from collections.abc import Container, Iterator

from oodnas.config.settings import Route, Settings
from oodnas.config.settings.keys import Tree, is_under, override_key
from oodnas.errors import SettingsError
from oodnas.progress import log

Unused = Iterator[tuple[list[str], str]]  # keys or whole sections, and why

_OF_DELTA = ["perturbation.name", "perturbation.lr", "perturbation.init_std", "perturbation.max_size"]
_OF_LEVEL_TWO = ["lambda_mmd", "kernel", "method.distance", "method.raises_loss", "hypergradient.perturbation"]
_OF_A_SEARCH = [
    "search",
    "search_data",
    "hypergradient",
    "method.judge_on",
    "method.program",
    "perturbation.invented_words",
]
_OF_A_SPACE = [
    *("operations", "positions", "output_heads", "offers", "per_layer", "include", "exclude", "budget", "budget_on"),
    "settings",
]
_HYPERGRADIENT_KEYS = {  # the keys that each hypergradient reads. A plugin's may read any
    "first_order": set(),
    "darts": {"every", "radius"},
    "unrolled": {"every"},
    "sama": {"every", "radius"},
    "neumann": {"every", "iterations", "damping", "neumann_step"},
    "cg": {"every", "iterations", "damping"},
}
# These only bound or select a part that the run lacks. One command line can then serve a search and its baselines.
_HARMLESS = (
    *("search.steps", "search.warmup_steps", "search.batch_tokens", "search.layers"),
    *("select.steps", "select.size", "data.vocab_size", "method"),
)


def needless_overrides(settings: Settings) -> dict[str, str]:
    """Return each override of the command that has no effect, with the reason."""
    tree = settings.model_dump() | {"automatic": settings.automatic}
    return {text: reason for text in settings.command if (reason := why_unused(override_key(text), tree))}


def refuse_needless(settings: Settings, made_with: Container[str]) -> None:
    """Refuse overrides that have no effect. A stored run may keep those that it was `made_with`."""
    refused = []
    for override, reason in needless_overrides(settings).items():
        if override.startswith("effort=") and override in made_with:
            continue  # it has had its effect on the stored steps
        if (key := override_key(override)) in _HARMLESS or override in made_with:
            log.warning("%s has no effect: %s.", key, reason)
        else:
            refused.append(f"{key}: it would have no effect: {reason}. Leave out {override}.")
    if refused:
        raise SettingsError("\n".join(refused))


def why_unused(key: str, tree: Tree) -> str | None:
    """Return why `key` has no effect on the run, or None if it has one. A group stands for its `name` key."""
    key = f"{key}.name" if isinstance(tree.get(key), dict) else key
    rules = (rule for part in (_of_levels, _of_hypergradients, _of_choosing, _of_the_rest) for rule in part(tree))
    return next((reason for keys, reason in rules if is_under(key, keys)), None)


def route_of(tree: Tree) -> Route:
    return Route.of(tree["architecture"], tree["init_from"], tree["method"]["strategy"], tree["select"]["name"])


def _origin(tree: Tree) -> str:
    """Name the setting that says where the architecture comes from."""
    method = tree["method"]
    if given := next((key for key in ("init_from", "architecture") if tree[key]), None):
        return f"a run with {given}="
    is_changed = method["strategy"] != method["name"] and not method["trains_on_shift"]
    return f"method.strategy={method['strategy']}" if is_changed else f"method={method['name']}"


def _of_levels(tree: Tree) -> Unused:
    method, search, route = tree["method"], tree["search"], route_of(tree)
    if not route.searches:
        if not (route.fixed or method["strategy"] == "random"):
            return  # a plugin's strategy may read any of them
        of_levels = (
            [] if method["trains_on_shift"] else [*_OF_LEVEL_TWO, "perturbation", "unroll_steps", "method.shift"]
        )
        yield [*_OF_A_SEARCH, *of_levels], f"{_origin(tree)} runs no search"
    if method["shift"] != "learned":
        yield [*_OF_LEVEL_TWO, *_OF_DELTA], f"this run has no level II, since method.shift is {method['shift']}"
    if method["shift"] != "gaussian":
        yield ["perturbation.noise_mean", "perturbation.noise_std"], "only method=gaussian adds noise"
    if method["distance"] == "none":
        yield ["lambda_mmd", "kernel"], "level II has no distance to weigh, since method.distance is none"
    if method["distance"] == "l2":
        yield ["kernel"], "the l2 distance has no kernel"
    if not tree["lambda_mmd"]:
        yield ["kernel", "method.distance"], "lambda_mmd=0 gives the distance no weight"
    if search["stages"] == 1:
        yield ["search.prune", "search.keep_weights"], "a search of one stage prunes nothing, unlike search=pdarts"
    if tree["space"]["per_layer"]:
        yield ["search.layers"], "a space with a choice for each layer is searched at the depth of model.layers"


def _of_hypergradients(tree: Tree) -> Unused:
    own, levels = tree["hypergradient"], ["weights", *["perturbation"] * (tree["method"]["shift"] == "learned")]
    names = {own[level] or own["name"] for level in levels}
    if all(own[level] for level in levels):
        yield ["hypergradient.name"], "each lower level has been given a hypergradient of its own"
    if names <= _HYPERGRADIENT_KEYS.keys():
        for key in own.keys() - {"name", "weights", "perturbation"}:
            readers = [name for name, keys in _HYPERGRADIENT_KEYS.items() if key in keys]
            if names.isdisjoint(readers):
                used = " and ".join(sorted(names))
                yield [f"hypergradient.{key}"], f"it belongs to {', '.join(readers)}, and this run's is {used}"


def _of_choosing(tree: Tree) -> Unused:
    select, strategy, route = tree["select"], tree["method"]["strategy"], route_of(tree)
    of_halving = [f"select.{key}" for key in select if key != "name"]
    if route.fixed:
        yield [f"space.{key}" for key in _OF_A_SPACE], f"{_origin(tree)} takes no architecture from the space"
    if (tree["architecture"] or tree["init_from"]) and not tree["method"]["trains_on_shift"]:
        yield ["method"], f"{_origin(tree)} runs no search"
    if route.fixed or strategy == "differentiable":
        yield ["method.draws"], "only method=random draws architectures"
    if not route.has_rivals:
        name = ["select.name"] * (select["name"] != "top")
        yield [*name, *of_halving, "effort"], f"{_origin(tree)} has no architectures to choose between"
    if select["name"] == "top":
        draws = ["method.draws"] * (strategy == "random")
        yield [*of_halving, *draws, "space.settings"], "select=top takes the first proposal, and tries none"
    is_judged_on = route.chooses and select["judge_on"] == "auto" and select["judge_by"] != "chrf"
    if not (is_judged_on or (route.searches and tree["method"]["shift"] == "learned")):
        yield ["imitation"], "only a search's level II and halving with select.judge_on=auto imitate another domain"
    spent = ["search.steps"] * route.searches + ["select.steps"] * route.chooses
    if set(spent).isdisjoint(tree.get("automatic", spent)):
        yield ["effort"], "it multiplies the steps of a search or of halving that are auto, and this run has none"
    if len(tree["space"]["output_heads"]) == 1 and not tree["space"]["include"]:
        yield ["select.heads"], "the space has one output head"
    if not route.searches:
        yield ["select.heads"], f"{_origin(tree)} runs no search"
    if select["judge_by"] == "chrf":
        yield ["select.judge_on"], "select.judge_by=chrf always judges on the pseudo out-of-domain split"
    if tree["space"]["budget"] is None:
        yield ["space.budget_on"], "there is no space.budget"


def _of_the_rest(tree: Tree) -> Unused:
    if tree["init_from"]:
        yield ["recipe.copying_start", "space"], "fine-tuning starts from the weights of init_from"
    else:
        yield ["train.keep_start", "train.freeze_unseen"], "it is for fine-tuning, and there is no init_from"
    if tree["init_from"] or tree["data"]["vocabulary"]:
        yield ["data.vocab_size"], "this run takes its vocabulary from another model"
    if not tree["back_translation"]["text"]:
        yield ["back_translation.weight"], "there is no back_translation.text"
    if not tree["distillation"]["text"]:
        yield ["distillation.weight"], "there is no distillation.text"
    if not tree["data"]["max_pairs"]:
        yield ["data.subset_seed"], "there is no data.max_pairs"
