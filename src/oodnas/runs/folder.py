"""A run's folder, and the check that what it holds belongs to the settings at hand."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from oodnas.errors import OtherRunError, StorageError
from oodnas.runs.metrics import MetricsLog
from oodnas.settings import ComputeSettings
from oodnas.storage.files import check_format, read_versioned_json, write_text

CONFIG_FORMAT = 1
RESULTS_FORMAT = 1
SEARCH_FORMAT = 1
SHORTLIST_FORMAT = 1

# Settings that may change while a run keeps its folder.
FREE_KEYS = (
    "out",
    "device",
    "until",
    "checkpoint_every",
    "checkpoint_minutes",
    "log_every",
    "tensorboard",
    "train.steps",
    "data.check_hashes",
    *(f"compute.{key}" for key in ComputeSettings.model_fields),
)
# Settings that say where a corpus is.
SOURCE_KEYS = ("data.train", "data.valid", "data.test", "data.tests", "data.ood_valid")
# What a run did if its config.yaml lacks these keys.
_IMPLIED: dict[str, dict[str, Any]] = {
    "data": {"stand_in": False},
    "method": {"raises_loss": False},
    "select": {"name": "top"},
    "recipe": {"name": "plain", "copying_start": False, "invented_words": 0.0},
    "decode": {"repeat_penalty": 0.0},
}


def is_under(key: str, sections: Iterable[str]) -> bool:
    return any(key == section or key.startswith(f"{section}.") for section in sections)


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def write_pairs(path: Path, pairs: Iterable[tuple[str, str]]) -> None:
    write_text(path, "".join(f"{source}\t{target}\n" for source, target in pairs))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.architecture = path / "architecture.json"
        self.search = path / "search.json"
        self.shortlist = path / "shortlist.json"
        self.stand_in = path / "stand_in.tsv"
        self.trials = path / "trials"
        self.model = path / "model"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self.translations = path / "translations"
        self.references = path / "references"
        self.results = path / "results.json"
        self.report = path / "report.html"
        self.metrics = MetricsLog(path / "metrics.jsonl")

    def products(self) -> list[Path]:
        """Whatever is here that a run would write, other than its settings and its logs."""
        paths = (
            self.architecture,
            self.search,
            self.shortlist,
            self.trials,
            self.model,
            self.translations,
            self.references,
            self.results,
            self.report,
        )
        return [path for path in paths if path.exists()] + sorted(self.checkpoints.glob("[!.]*"))

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", timeout=-1 if wait else 0)
        try:
            lock.acquire()
        except Timeout:
            raise StorageError(f"Another process is running in {self.path}. Wait for it, or set out=.") from None
        try:
            yield
        finally:
            lock.release()

    def read_config(self) -> dict[str, Any] | None:
        if not self.config.is_file():
            return None
        try:
            stored = check_format(yaml.safe_load(self.config.read_bytes()), CONFIG_FORMAT, self.config)
        except yaml.YAMLError as error:
            raise StorageError(f"{self.config} is not valid YAML. Restore it, or set out=.") from error
        return stored | {section: implied | stored.get(section, {}) for section, implied in _IMPLIED.items()}

    def write_config(self, content: dict[str, Any]) -> None:
        content = {"format": CONFIG_FORMAT, **content}
        if content != self.read_config():
            write_text(self.config, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))

    def read_results(self) -> dict[str, Any] | None:
        return read_versioned_json(self.results, RESULTS_FORMAT) if self.results.is_file() else None

    def read_search(self) -> dict[str, Any] | None:
        return read_versioned_json(self.search, SEARCH_FORMAT) if self.search.is_file() else None

    def read_shortlist(self) -> dict[str, Any] | None:
        return read_versioned_json(self.shortlist, SHORTLIST_FORMAT) if self.shortlist.is_file() else None

    def write_test(self, name: str, pairs: list[tuple[str, str]], translations: list[str]) -> None:
        write_pairs(self.references / f"{name}.tsv", pairs)
        write_text(self.translations / f"{name}.txt", "".join(f"{line}\n" for line in translations))

    def read_test(self, name: str) -> tuple[list[tuple[str, str]], list[str]]:
        """A test's pairs, and their translations."""
        rows, translations = (
            path.read_bytes().decode().split("\n")[:-1]
            for path in (self.references / f"{name}.tsv", self.translations / f"{name}.txt")
        )
        return [row.partition("\t")[::2] for row in rows], translations

    def require_same(self, what: str, stored: dict[str, Any], given: dict[str, Any]) -> None:
        """Refuse to mix two runs in one folder, naming each key that differs."""
        old, new = flatten(stored), flatten(given)
        changes = [
            f"  {key}: {old.get(key)} then, {new.get(key)} now"
            for key in sorted(old.keys() | new.keys())
            if key not in FREE_KEYS and old.get(key) != new.get(key)
        ]
        if changes:
            cure = "Go back to those, or start a new run with out=FOLDER. Nothing was changed."
            if self.search.is_file():
                cure += f" A new run can keep this one's search: add architecture={self.path}"
            raise OtherRunError("\n".join([f"{self.path} holds a run with other {what}:", *changes, cure]))
