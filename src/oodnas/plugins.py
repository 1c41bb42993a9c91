"""Plugins: the registries of parts, and importing the user's code that adds to them.

Only the user's command and installed packages can name a plugin. A stored model or run never can.
"""

import hashlib
import inspect
import re
import sys
import traceback
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

from oodnas.errors import SettingsError, suggest
from oodnas.progress import log

Part = TypeVar("Part")

ENTRY_POINT_GROUP = "oodnas.plugins"

_code_by_part: dict[tuple[str, str], str] = {}  # by kind and name: a hash of the code that was loaded
_imported: dict[Path, str] = {}  # the name of each file's latest module


class Registry(dict[str, Part]):
    """A part is registered by assigning it to its name."""

    def __init__(self, kind: str, parts: dict[str, Part]) -> None:
        super().__init__(parts)
        self.kind = kind
        self.shipped = frozenset(parts)

    def __setitem__(self, name: str, part: Part) -> None:
        if name in self.shipped:
            raise SettingsError(f"'{name}' is a built-in {self.kind}. Choose another name.")
        if not re.fullmatch(r"[\w-]+", name):
            raise SettingsError(f"'{name}' cannot name a {self.kind}. Use letters, digits, _ and -.")
        super().__setitem__(name, part)
        _code_by_part[self.kind, name] = _hash_of_code(part, sys._getframe(1).f_globals)

    def find(self, name: str, where: object) -> Part:
        """Return the part called `name`. `where` is the setting or file that asks for it, for the error message."""
        if name not in self:
            raise SettingsError(
                f"{where}: there is no {self.kind} '{name}'. {suggest(name, self)} If it is your own, load the file "
                "that registers it: plugins=[FILE.py] in a run, or --plugin FILE.py with another command."
            )
        return self[name]


def code_fingerprints(names: Container[str]) -> dict[str, str]:
    """Return a hash of the code of each plugin's part that is among `names`."""
    return {f"plugins.{name}": code for (_, name), code in sorted(_code_by_part.items()) if name in names}


def _hash_of_code(part: Any, namespace: dict[str, Any]) -> str:
    """Hash the file that registers the part, and the files beside it that it imports from.

    A script or a notebook also holds the run's settings, which may change. There, only the part's own source counts.
    """
    texts = []
    with suppress(OSError, TypeError):  # some objects have no source
        if namespace.get("__name__") == "__main__" or "__file__" not in namespace:
            texts.append(inspect.getsource(part))
        else:
            own = Path(namespace["__file__"])
            used = (getattr(inspect.getmodule(value), "__file__", None) for value in (part, *namespace.values()))
            files = {own, *(Path(file) for file in used if file and Path(file).parent == own.parent)}
            texts += sorted(file.read_text("utf-8", "replace") for file in files)
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:16]


def load_plugins(plugins: Iterable[str | PathLike[str]] = ()) -> None:
    """Import every installed plugin, then `plugins`: Python files or module names. Each is imported once."""
    _load_installed()
    for plugin in [plugins] if isinstance(plugins, str | PathLike) else plugins:
        name: str = fspath(plugin)
        is_file = name.endswith(".py")
        try:
            _import_file(Path(name).expanduser().resolve()) if is_file else import_module(name)
        except SettingsError as error:
            raise SettingsError(f"The plugin {name}: {error}") from error
        except Exception as error:
            cure = "Correct it." if is_file else "Give an installed module's name, or the path of a .py file."
            raise SettingsError(f"The plugin {name} cannot be imported: {_describe(error)}. {cure}") from error


@cache
def _load_installed() -> None:
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry.load()
        except Exception as error:  # one broken package must not stop work that does not need it
            log.warning("The installed plugin %s cannot be imported: %s.", entry.name, _describe(error))


def _import_file(path: Path) -> None:
    name = f"oodnas_plugin_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:8]}"  # an edited file reloads
    if _imported.get(path) == name:
        return
    spec = spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = module = module_from_spec(spec)  # dataclasses and pickle look for it there
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    _imported[path] = name


def _describe(error: Exception) -> str:
    """Return the error, with the line of the plugin at which it was raised."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" (line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
