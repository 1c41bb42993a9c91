"""Spreading a stream of work over every core, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

import loky

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK = 10_000  # pairs
IDLE_SECONDS = 60  # an idle worker exits after this long, so that none outlives a killed run
_CHUNKS_WORTH_A_POOL = 5  # for fewer, starting processes costs more than it saves


def chunked(items: Iterable[Item], size: int = CHUNK) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    iterator = iter(items)
    head = list(islice(iterator, _CHUNKS_WORTH_A_POOL))
    cores = loky.cpu_count()
    if len(head) < _CHUNKS_WORTH_A_POOL or cores == 1:
        yield from map(function, chain(head, iterator))
        return
    with loky.ProcessPoolExecutor(cores, timeout=IDLE_SECONDS) as pool:
        pending: deque[Any] = deque()
        for item in chain(head, iterator):
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
