"""Overrides that would have no effect on the run that they are given to."""

from collections.abc import Sequence
from typing import Any

from oodnas.errors import SettingsError
from oodnas.progress import log
from oodnas.settings import Settings
from oodnas.settings.keys import override_key
from oodnas.settings.unused import why_unused

# These only bound or select a part that the run lacks. One command line can then serve a search and its baselines.
_HARMLESS = (
    *("search.steps", "search.warmup_steps", "search.batch_tokens", "search.layers"),
    *("select.steps", "select.size", "data.vocab_size", "method"),
)


def needless_overrides(settings: Settings) -> dict[str, str]:
    """Return each override of the command that has no effect, with the reason."""
    tree = settings.model_dump() | {"automatic": settings.automatic}
    return {text: reason for text in settings.command if (reason := why_unused(override_key(text), tree))}


def refuse_needless(settings: Settings, stored: dict[str, Any] | None) -> None:
    """A stored run goes on with the command that made it, whatever that held."""
    made_with: Sequence[str] = stored.get("command", settings.command) if stored else ()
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
