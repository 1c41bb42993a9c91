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

_adopted: list[Callable[..., object]] = []  # in a worker process


def chunked(items: Iterable[Item], size: int = CHUNK) -> Iterator[list[Item]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def workers_for(function: Callable[..., object], count: int) -> loky.ProcessPoolExecutor:
    """Return processes in which `call_adopted` calls `function`. It may be large, so it is sent only once."""
    return loky.ProcessPoolExecutor(count, timeout=IDLE_SECONDS, initializer=_adopt, initargs=(function,))


def _adopt(function: Callable[..., object]) -> None:
    _adopted[:] = [function]


def call_adopted(*arguments: object) -> Any:
    return _adopted[0](*arguments)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    iterator = iter(items)
    head = list(islice(iterator, _CHUNKS_WORTH_A_POOL))
    cores = loky.cpu_count()
    if len(head) < _CHUNKS_WORTH_A_POOL or cores == 1:
        yield from map(function, chain(head, iterator))
        return
    with workers_for(function, cores) as pool:
        pending: deque[Any] = deque()
        for item in chain(head, iterator):
            pending.append(pool.submit(call_adopted, item))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
