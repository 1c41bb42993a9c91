"""Messages and progress bars. All go to standard error, which leaves standard output to results."""

import logging
import sys
import time
from typing import NoReturn

from tqdm import tqdm

log = logging.getLogger("oodnas")

_SECONDS_BETWEEN_LOG_LINES = 20


def show_messages() -> None:
    """Turn on messages and bars. The library is silent until an entry point calls this."""
    log.handlers = [_BarSafeHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False


def progress_bar(
    title: str | None, unit: str, total: int | None = None, done: int = 0, layout: str | None = None
) -> "tqdm[NoReturn]":
    """Return a bar with the time left. It stays hidden without a title, or if the work ends within a second."""
    terminal = sys.stderr.isatty()
    return tqdm(
        desc=title,
        unit=unit,
        unit_scale=unit == "B",
        total=total,
        initial=done,
        bar_format=layout,
        disable=title is None or not log.isEnabledFor(logging.INFO),
        file=sys.stderr if terminal else _LineStream(),
        mininterval=0.2,
        miniters=1,
        delay=1,
        dynamic_ncols=terminal,
        smoothing=0.05,
    )


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} seconds"


class _LineStream:
    """Turns a bar's redraws into lines for a log file: the first, the last, and one now and then."""

    def __init__(self) -> None:
        self._unwritten = ""
        self._next_time = 0.0

    def write(self, text: str) -> None:
        self._unwritten = text.strip() or self._unwritten
        if self._unwritten and (text == "\n" or time.monotonic() >= self._next_time):
            sys.stderr.write(self._unwritten + "\n")
            self._unwritten, self._next_time = "", time.monotonic() + _SECONDS_BETWEEN_LOG_LINES

    def flush(self) -> None:
        sys.stderr.flush()


class _BarSafeHandler(logging.Handler):
    """Logs without breaking progress bars. Each warning is shown once, even if every job of a sweep raises it."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING:
            tqdm.write(message, file=sys.stderr)
        elif message not in self._warned:
            self._warned.add(message)
            tqdm.write(f"Warning: {message}", file=sys.stderr)
