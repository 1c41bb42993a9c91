"""From command-line overrides to a run's typed settings and its folder."""

from oodnas.composition.request import compose_settings

__all__ = ["compose_settings"]
