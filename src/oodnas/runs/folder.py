"""The files in a run's folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from oodnas.errors import StorageError
from oodnas.runs.metrics import MetricsLog
from oodnas.storage.files import check_format, read_versioned_json, write_text
from oodnas.storage.migrations import upgrade_config

CONFIG_FORMAT = 2
RESULTS_FORMAT = 1
SEARCH_FORMAT = 1
SHORTLIST_FORMAT = 1


@lru_cache(maxsize=8)
def _parse_yaml(content: bytes) -> Any:
    """A run reads its config many times, and parsing is slow."""
    return yaml.safe_load(content)


def write_pairs(path: Path, pairs: Iterable[tuple[str, str]]) -> None:
    write_text(path, "".join(f"{source}\t{target}\n" for source, target in pairs))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.architecture = path / "architecture.json"
        self.search = path / "search.json"
        self.shortlist = path / "shortlist.json"
        self.pseudo_ood = path / "stand_in.tsv"
        self.trials = path / "trials"
        self.superseded = path / "superseded"
        self.model = path / "model"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self.translations = path / "translations"
        self.references = path / "references"
        self.results = path / "results.json"
        self.report = path / "report.html"
        self.metrics = MetricsLog(path / "metrics.jsonl")

    def products(self) -> list[Path]:
        """Return whatever is here that a run would write, other than its settings and its logs."""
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
            stored = check_format(deepcopy(_parse_yaml(self.config.read_bytes())), CONFIG_FORMAT, self.config)
        except yaml.YAMLError as error:
            raise StorageError(f"{self.config} is not valid YAML. Restore it, or set out=.") from error
        return upgrade_config(stored, self._searched_operations() if stored["format"] == 1 else ())

    def write_config(self, content: dict[str, Any]) -> None:
        content = {"format": None, **content} | {"format": CONFIG_FORMAT}
        if content != self.read_config():
            write_text(self.config, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))

    def read_binding_config(self) -> dict[str, Any] | None:
        """Return the config, unless the run failed before it had anything to show and so is free to be replaced."""
        stored = self.read_config()
        return stored if stored and (self.products() or stored.get("until") == "data") else None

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
        """Return a test's pairs, and their translations."""
        rows, translations = (
            path.read_bytes().decode().split("\n")[:-1]
            for path in (self.references / f"{name}.tsv", self.translations / f"{name}.txt")
        )
        return [row.partition("\t")[::2] for row in rows], translations

    def _searched_operations(self) -> list[str]:
        """Return the candidates that the supernet began with, in their order."""
        first = self.metrics.first()
        return list(first["operations"]["decoder.0"]) if first and "operations" in first else []
