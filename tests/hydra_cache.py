"""Hydra reads and merges every preset anew for each command, and the tests give it thousands.

Presets in a package cannot change, so here it does that once. Values are still applied each time, and a user's own
config folder is still read each time.
"""

import pickle
from dataclasses import replace

from hydra._internal import config_loader_impl
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.defaults_list import Overrides, create_defaults_list

_read, _merge = ConfigRepository.load_config, ConfigLoaderImpl._compose_config_from_defaults_list
_kept = {}


def _once(repository, what, make):
    sources = tuple((source.provider, source.full_path()) for source in repository.get_sources())
    if any(path.startswith("file://") for _, path in sources):
        return make()
    if (sources, what) not in _kept:
        _kept[sources, what] = pickle.dumps(make())
    return pickle.loads(_kept[sources, what])  # a copy, since Hydra changes it


def _read_once(repository, config_path):
    return _once(repository, config_path, lambda: _read(repository, config_path))


def _choose_once(repo, config_name, overrides_list, **options):
    values = Overrides(repo, overrides_list).config_overrides
    groups = [override for override in overrides_list if override not in values]
    what = (config_name, tuple(group.input_line for group in groups), *options.items())
    chosen = _once(repo, what, lambda: create_defaults_list(repo, config_name, groups, **options))
    return replace(chosen, config_overrides=values)


def _merge_once(loader, defaults, repo):
    chosen = tuple((default.config_path, default.package) for default in defaults)
    return _once(repo, chosen, lambda: _merge(loader, defaults, repo))


def cache_presets(patch):
    patch.setattr(ConfigRepository, "load_config", _read_once)
    patch.setattr(config_loader_impl, "create_defaults_list", _choose_once)
    patch.setattr(ConfigLoaderImpl, "_compose_config_from_defaults_list", _merge_once)
