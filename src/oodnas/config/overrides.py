"""Quoting overrides so that Hydra reads them as the user meant."""

import re
from collections.abc import Sequence
from importlib.resources import files

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException

from oodnas.config.settings.keys import LOCATION_KEYS, is_under, override_key
from oodnas.errors import SettingsError

_PATH_KEYS = ("out", "plugins", "select.also", *LOCATION_KEYS)
_ASSIGNMENT = re.compile(r"([+~]{0,2}[\w./@-]+)=(.*)", re.DOTALL)
# Inside brackets or braces: something quoted, a dict's key, or a bare value.
_INNER = re.compile(r"""("[^"]*"|'[^']*'|(?<=[{,])\s*[\w@-]{2,}:(?![\\/]{2}))|([^\[\]{},]+(?:\{lang\}[^\[\]{},]*)*)""")


def with_paths_quoted(arguments: Sequence[str], is_sweep: bool = False) -> list[str]:
    """Quote values that Hydra would refuse or misread, such as `~/corpus`, accents and brackets. Flags are kept."""
    return [_quoted_override(argument, is_sweep) for argument in arguments]


def _quoted_override(argument: str, is_sweep: bool) -> str:
    if not (found := _ASSIGNMENT.fullmatch(argument)) or argument.startswith("-"):
        return argument
    key, value = found.groups()
    if value.lower() == "null" and "." not in key and files("oodnas.conf").joinpath(key).is_dir():
        raise SettingsError(f"{argument}: give one of the presets of {key}, or leave it out.")
    is_path = is_under(override_key(key), _PATH_KEYS) and not key.endswith((".pairs", ".max_words"))
    if _is_read_as_meant(argument, value, is_path, is_sweep):
        return argument
    if not is_path and re.search(r"\s[+~]*[\w.]+=", value):
        raise SettingsError(f"{argument}: give each override as an argument of its own.")
    if value[:1] + value[-1:] in ("[]", "{}"):
        return f"{key}={_INNER.sub(lambda part: part[1] or _quoted_if_refused(part[2].strip()), value)}"
    return (
        f"{key}={','.join(map(_quoted_if_refused, value.split(','))) if is_sweep and ',' in value else quoted(value)}"
    )


def _is_read_as_meant(argument: str, value: str, is_path: bool, is_sweep: bool) -> bool:
    try:
        override = OverridesParser.create().parse_override(argument)
    except (OverrideParseException, HydraException):
        return False
    if not is_path:
        return True
    if override.is_sweep_override():
        return is_sweep  # otherwise the comma is part of a name
    parsed = override.value()  # a name such as 1_000 or 1e3 is parsed as a number, and loses its spelling
    return not isinstance(parsed, int | float) or isinstance(parsed, bool) or str(parsed) == value


def _quoted_if_refused(text: str) -> str:
    return text if not text or _is_read_as_meant(f"key={text}", text, True, False) else quoted(text)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
