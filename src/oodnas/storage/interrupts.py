"""Stopping cleanly on SIGINT, SIGTERM or a cluster's time limit. A training loop saves a checkpoint first."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from oodnas.errors import Stopped

SIGNALS = (signal.SIGINT, signal.SIGTERM)

_TIME_LIMIT = getattr(signal, "SIGUSR2", None)  # submitit's time-limit warning; its handler requeues the job
_ECHO_SECONDS = 1.0  # one request often arrives twice: for the process, and for its group


def stopping_on_signals() -> AbstractContextManager[None]:
    def stop(number: int) -> None:
        raise Stopped(number)

    return _handled_by(stop)


@contextmanager
def deferring_signals() -> Iterator[list[Stopped]]:
    """Collect signals in the yielded list, and raise the first on exit. A second SIGINT or SIGTERM stops at once."""
    requests: list[Stopped] = []
    asked_at = 0.0

    def note(number: int) -> None:
        nonlocal asked_at
        if not requests:
            asked_at = time.monotonic()
            requests.append(Stopped(number))
        elif time.monotonic() > asked_at + _ECHO_SECONDS:
            raise Stopped(number)

    def note_time_limit(number: int) -> None:
        out_of_time.append(number)
        requests.append(Stopped(number))

    out_of_time: list[int] = []
    awaited = [_TIME_LIMIT] if _TIME_LIMIT and callable(signal.getsignal(_TIME_LIMIT)) else []
    with _handled_by(note), _handled_by(note_time_limit, awaited):
        yield requests
    if out_of_time:
        signal.raise_signal(out_of_time[0])  # now that all is saved, the launcher may requeue
    if requests:
        raise requests[0]


@contextmanager
def _handled_by(handler: Callable[[int], None], numbers: Sequence[int] = SIGNALS) -> Iterator[None]:
    numbers = numbers if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda number, _: handler(number)) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
