"""Failures that a user can put right. The command line prints them without a traceback."""

import errno
import signal
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class OodnasError(Exception):
    """The message names the cause and the cure."""


class SettingsError(OodnasError):
    """A setting is unknown, out of range, or cannot work beside another."""


class DataError(OodnasError):
    """A corpus cannot be found or read."""


class StorageError(OodnasError):
    """A run folder, model or checkpoint cannot be read, written or reused."""


class DamagedError(StorageError):
    """A file of ours is missing or no longer as it was written. One from a later release is not damaged."""


class OtherRunError(StorageError):
    """A folder holds a run with other settings or data, which has been left as it was."""


class TrainingError(OodnasError):
    """Training cannot go on."""


class Stopped(KeyboardInterrupt):
    """A signal asked the run to end."""

    def __init__(self, number: int, *_: object) -> None:
        super().__init__(signal.Signals(number).name)
        self.status = 128 + number


_FULL = "Free some space, and run the same command again. The last checkpoint is whole."
_LOCKED = "Check its permissions, or choose another place with out= or OODNAS_CACHE. Nothing stored was changed."
_CURES = {errno.ENOSPC: _FULL, errno.EDQUOT: _FULL, errno.EFBIG: _FULL, errno.EROFS: _LOCKED, errno.EACCES: _LOCKED}
_NO_MEMORY = (
    "Out of memory. In a run, set compute.pass_tokens below the batch's tokens, or compute.checkpointing=true; it "
    "then goes on from its last checkpoint. Or lower search.batch_tokens, train.batch_tokens or the model's size. "
    "In translate and evaluate, lower --batch-size."
)


def explain(error: BaseException) -> str | None:
    """Return the message for a failure that the user can put right, and None for a bug."""
    if isinstance(error, OSError) and error.errno in _CURES:
        return f"{error.filename or 'Cannot write'}: {error.strerror}. {_CURES[error.errno]}"
    if isinstance(error, OodnasError | OSError):
        return str(error)
    if isinstance(error, RuntimeError) and "home directory" in str(error):
        return "A path begins with ~NAME, and there is no such user. For your own home folder, write ~/NAME."
    from_torch = isinstance(error, RuntimeError) and "allocate memory" in str(error)
    return _NO_MEMORY if from_torch or is_gpu_full(error) or isinstance(error, MemoryError) else None


def is_gpu_full(error: BaseException) -> bool:
    """CUDA's libraries allocate memory by themselves, and each has its own words for failing to."""
    signs = ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


def require(package: str, purpose: str, distribution: str = "") -> None:
    """Raise unless an optional package is installed. `purpose` reads as in "To export to ONNX"."""
    if not find_spec(package):
        raise SettingsError(f"{purpose}, {package} is needed. Run: pip install {distribution or package}")


def suggest(given: str, known: Iterable[str]) -> str:
    """Return the sentence that follows "unknown name": the likely typo, or else the choices."""
    choices = list(known)
    close = get_close_matches(given, choices, n=1, cutoff=0.7)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
