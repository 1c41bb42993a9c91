"""Reading architectures from the weights that a search has learned."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator
from contextlib import suppress

from oodnas.errors import SettingsError
from oodnas.model.architecture import OUTPUT_HEAD, Architecture, Candidates, OperationWeights, is_node
from oodnas.model.space import MOST_REJECTED, Budget

_MOST_REPEATS = 10_000  # after this many repeats in a row, an endless stream of proposals has exhausted its space
_LEAST_PRICE, _PRICE_STEP = 0.01, 1.2  # the size penalty, in nats per plain Transformer's cost, and its growth
_LEAST_WEIGHT = 1e-12
_CONTENDING_WEIGHT = 0.005


def ranked(weights: dict[str, float]) -> list[str]:
    return sorted(weights, key=weights.__getitem__, reverse=True)


def prune(table: OperationWeights, count: int) -> Candidates:
    """Drop each node's `count` weakest candidates. The other decisions keep theirs."""
    kept = {key: ranked(weights)[: len(weights) - (count if is_node(key) else 0)] for key, weights in table.items()}
    return {key: tuple(name for name in weights if name in kept[key]) for key, weights in table.items()}


def derive(table: OperationWeights) -> Architecture:
    """Take each decision's heaviest candidate, as in the paper."""
    return Architecture.from_choices({decision: ranked(weights)[0] for decision, weights in table.items()})


def likeliest(table: OperationWeights) -> Iterator[Architecture]:
    """Lazily yield the architectures in descending order of the product of their weights."""
    names = {decision: ranked(weights) for decision, weights in table.items()}

    def choices(ranks: tuple[int, ...]) -> dict[str, str]:
        return {decision: options[rank] for (decision, options), rank in zip(names.items(), ranks, strict=True)}

    # An entry's successors move one decision, the last that was moved or a later one, to its next candidate.
    queue = [(-1.0, (0,) * len(names), 0)]
    while queue:
        _, ranks, last_moved = heapq.heappop(queue)
        yield Architecture.from_choices(choices(ranks))
        for place, options in list(enumerate(names.values()))[last_moved:]:
            if ranks[place] + 1 < len(options):
                moved = (*ranks[:place], ranks[place] + 1, *ranks[place + 1 :])
                likelihood = math.prod(table[decision][name] for decision, name in choices(moved).items())
                heapq.heappush(queue, (-likelihood, moved, place))


def likeliest_within(table: OperationWeights, budget: Budget | None) -> Iterator[Architecture]:
    """Like `likeliest`, within the budget. A size penalty is raised until the best architecture fits."""
    if budget is None:
        yield from likeliest(table)
        return
    budget.check({decision: tuple(weights) for decision, weights in table.items()})  # pruning may have left none
    priced, price, rejected = table, _LEAST_PRICE, 0
    while not budget.allows(derive(priced)):
        priced = {
            key: _priced(weights, {name: price * budget.cost_of(key, name) for name in weights})
            for key, weights in table.items()
        }
        price *= _PRICE_STEP
    for architecture in likeliest(priced):
        rejected = 0 if budget.allows(architecture) else rejected + 1
        if not rejected:
            yield architecture
        elif rejected > MOST_REJECTED:
            return


def drawn_within(table: OperationWeights, budget: Budget | None, seed: int) -> Iterator[Architecture]:
    """Yield the likeliest architecture, then samples from the weights, which vary more than the runners-up do."""
    ranking, rng = likeliest_within(table, budget), random.Random(seed)
    yield next(ranking)
    for _ in range(MOST_REJECTED):
        choices = {key: rng.choices(list(weights), list(weights.values()))[0] for key, weights in table.items()}
        draw = Architecture.from_choices(choices)
        if budget is None or budget.allows(draw):
            yield draw
    yield from ranking  # sharp weights give few different draws


def with_other_heads(table: OperationWeights, budget: Budget | None, heads: int) -> Iterator[Architecture]:
    """For each runner-up among the `heads` best output heads, yield the likeliest architecture with that head.

    The head matters more than all the operations together, and one that learns late can trail in a short search.
    """
    for head in ranked(table.get(OUTPUT_HEAD, {}))[1:heads]:
        if table[OUTPUT_HEAD][head] >= _CONTENDING_WEIGHT:
            with suppress(SettingsError):  # no architecture with that head is within the budget
                yield next(likeliest_within(table | {OUTPUT_HEAD: {head: 1.0}}, budget))


def without_equivalents(architectures: Iterable[Architecture]) -> Iterator[Architecture]:
    """Yield the architectures, skipping any that differs from an earlier one only in where its identities are."""
    seen, repeats = set(), 0
    for architecture in architectures:
        if (key := architecture.without_identities()) not in seen:
            seen.add(key)
            repeats = 0
            yield architecture
        elif (repeats := repeats + 1) > _MOST_REPEATS:
            return


def _priced(weights: dict[str, float], prices: dict[str, float]) -> dict[str, float]:
    cheapest = min(prices.values())
    return {name: max(weight, _LEAST_WEIGHT) * math.exp(cheapest - prices[name]) for name, weight in weights.items()}
