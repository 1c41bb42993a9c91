"""Quoting overrides so that Hydra reads them as the user meant, and rewording Hydra's errors."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.resources import files

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from oodnas.config.settings.keys import LOCATION_KEYS, is_under, override_key
from oodnas.errors import SettingsError, suggest

HYDRA_ERRORS = (HydraException, OmegaConfBaseException, yaml.YAMLError)

_PATH_KEYS = ("out", "plugins", "select.also", *LOCATION_KEYS)
# By group: the key that names a part that a plugin has registered.
_PLUGIN_KEYS = {"method": "method.strategy"} | {name: f"{name}.name" for name in ("kernel", "hypergradient", "select")}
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
        f"{key}={','.join(map(_quoted_if_refused, value.split(','))) if is_sweep and ',' in value else _quoted(value)}"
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
    return text if not text or _is_read_as_meant(f"key={text}", text, True, False) else _quoted(text)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def plain_error(error: BaseException, known_keys: Iterable[str]) -> SettingsError:
    """Return our own error for one of `HYDRA_ERRORS`."""
    text = str(error) or str(error.__cause__)
    if isinstance(error, MissingConfigException) and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        hints = [suggest(option, error.options or [])]
        hints += [f"For a plugin's, write {_PLUGIN_KEYS[group]}={option}."] if group in _PLUGIN_KEYS else []
        return SettingsError(f"{group}: there is no preset '{group}/{option}'. {' '.join(hints)}")
    if isinstance(error, OverrideParseException):
        return SettingsError(
            f"{error.override} is not an override. Write KEY=VALUE, with a key of ASCII letters, and close any quote."
        )
    if re.search(r"(?:merging override |Could not override ')data\.train", text):
        return SettingsError("data.train: the data preset has a corpus of its own. For your own text, add data=files.")
    if unknown := re.search(r"Could not (?:override|delete from config\.) '([^']+)'", text):
        return SettingsError(_unknown_key(unknown[1], list(known_keys)))
    if ambiguous := re.search(r"Ambiguous value for argument '(.*)'", text):
        return SettingsError(
            f"{ambiguous[1]}: several values make a sweep, which needs -m, and only `run` takes that. A list is [A,B]."
        )
    return SettingsError(text.partition("\n\nConfig search path")[0])


def _unknown_key(key: str, known: list[str]) -> str:
    if key.startswith("data.tests.") and key.count(".") == 2:
        return f"{key}: there is no such test. To add it, write +{key}=..."
    known = [name for name in known if name != key and not name.startswith("data.tests.")]
    ending = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    close = get_close_matches(key, known, 1, 0.8) or ending[:3] or get_close_matches(key, known, 1, 0.6)
    hint = f"Did you mean {' or '.join(map(repr, close))}?" if close else "oodnas run --help lists them."
    return f"{key}: there is no such setting. {hint}"
