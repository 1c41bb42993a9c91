"""Failures that a user can put right. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class OodnasError(Exception):
    """The message names the cause and the cure."""


class SettingsError(OodnasError):
    """A setting is unknown, out of range, or cannot work beside another."""


class DataError(OodnasError):
    """A corpus cannot be found or read."""


class StorageError(OodnasError):
    """A run folder, model or checkpoint cannot be read, written or reused."""


class TrainingError(OodnasError):
    """Training cannot go on."""


def suggest(given: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the likely typo, or else the choices."""
    choices = list(known)
    close = get_close_matches(given, choices, n=1, cutoff=0.7)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
