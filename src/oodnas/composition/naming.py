"""Folder names that follow from settings, so that the same command finds its run again."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import PurePath

_LONGEST_NAME = 120
_LONGEST_VALUE = 24


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def folder_name(stem: str | None, values: Mapping[str, object]) -> str:
    """Such as `ood-pdarts+seed-1`. It has no = or comma, so it can be passed to Hydra unquoted."""
    name = "+".join(filter(None, [stem, *(f"{key}-{_spell(value)}" for key, value in sorted(values.items()))]))
    name = re.sub(r"[^A-Za-z0-9_.+-]", "_", name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 9]}+{digest(name)}"


def _spell(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) <= _LONGEST_VALUE and re.fullmatch(r"[A-Za-z0-9_.-]+", text):
        return text
    return f"{PurePath(value).stem[:_LONGEST_VALUE]}-{digest(value)}" if isinstance(value, str) else digest(value)
