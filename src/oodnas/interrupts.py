"""SIGINT and SIGTERM: end cleanly, and where steps are being taken, save first."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from oodnas.errors import Stopped

SIGNALS = (signal.SIGINT, signal.SIGTERM)

_ECHO_SECONDS = 1.0  # one request often arrives twice: for the process, and for its group


@contextmanager
def _handled_by(handler: Callable[[int], None]) -> Iterator[None]:
    numbers = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda number, _: handler(number)) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def stopping_on_signals() -> AbstractContextManager[None]:
    def stop(number: int) -> None:
        raise Stopped(number)

    return _handled_by(stop)


@contextmanager
def deferring_signals() -> Iterator[list[Stopped]]:
    """A signal only joins this list, and is raised on leaving. Asking again stops at once."""
    requests: list[Stopped] = []
    asked_at = 0.0

    def note(number: int) -> None:
        nonlocal asked_at
        if not requests:
            asked_at = time.monotonic()
            requests.append(Stopped(number))
        elif time.monotonic() > asked_at + _ECHO_SECONDS:
            raise Stopped(number)

    with _handled_by(note):
        yield requests
    if requests:
        raise requests[0]
