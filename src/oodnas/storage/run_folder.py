"""The files in a run's folder: their names, and how they are read and written."""

import re
import shutil
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from oodnas.errors import StorageError
from oodnas.progress import log
from oodnas.storage import edits
from oodnas.storage.files import check_format, read_versioned_json, write_text
from oodnas.storage.metrics import MetricsLog
from oodnas.storage.migrations import read_shortlist, upgrade_config, with_shortlist_as_halving

CONFIG_FORMAT = 3
RESULTS_FORMAT = 1
SEARCH_FORMAT = 1
HALVING_FORMAT = 1

_FORMULA = re.compile(r"""['"\s]*[-=+@]""")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.architecture = path / "architecture.json"
        self.search = path / "search.json"
        self.halving = path / "halving.json"
        self.pseudo_ood = path / "stand_in.tsv"
        self.validation = path / "validation_sample.tsv"
        self.unknown_words = path / "unknown_words.tsv"
        self.seen = path / "seen.npy"
        self.trials = path / "trials"
        self.superseded = path / "superseded"
        self.reverse = path / "reverse"
        self.back_translations = path / "back_translations"
        self.distillation = path / "distillation"
        self.model = path / "model"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self.translations = path / "translations"
        self.references = path / "references"
        self.results = path / "results.json"
        self.report = path / "report.html"
        self.metrics = MetricsLog(path / "metrics.jsonl")

    def products(self) -> list[Path]:
        """Return the run's outputs that exist, other than its settings and its logs."""
        paths = (
            self.architecture,
            self.search,
            self.halving,
            self.trials,
            self.reverse,
            self.back_translations,
            self.distillation,
            self.model,
            self.translations,
            self.references,
            self.results,
            self.report,
        )
        return [path for path in paths if path.exists()] + sorted(self.checkpoints.glob("[!.]*"))

    def locked(self, wait: bool = False) -> AbstractContextManager[object]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(self.path / ".lock", timeout=-1 if wait else 0).acquire()
        except Timeout:
            raise StorageError(f"Another process is running in {self.path}. Wait for it, or set out=.") from None

    def read_config(self) -> dict[str, Any] | None:
        if not self.config.is_file():
            return None
        try:
            stored = check_format(deepcopy(_parse_yaml(self.config.read_bytes())), CONFIG_FORMAT, self.config)
        except yaml.YAMLError as error:
            raise StorageError(f"{self.config} is not valid YAML. Restore it, or set out=.") from error
        return upgrade_config(stored, self.metrics.records())

    def write_config(self, content: dict[str, Any]) -> None:
        content = {"format": None, **content} | {"format": CONFIG_FORMAT}
        if content != self.read_config():
            write_text(self.config, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))

    def read_binding_config(self) -> dict[str, Any] | None:
        """Return the config that a resumed run must match, or None if the run failed before it produced anything."""
        stored = self.read_config()
        return (
            stored if stored and "fingerprints" in stored and (self.products() or stored["until"] == "data") else None
        )

    def read_started_config(self) -> dict[str, Any] | None:
        """Return the config of a run that has done more than prepare its data."""
        return self.read_binding_config() if self.products() else None

    def read_results(self) -> dict[str, Any] | None:
        if not self.results.is_file():
            return None
        return with_shortlist_as_halving(read_versioned_json(self.results, RESULTS_FORMAT))

    def read_search(self) -> dict[str, Any] | None:
        return read_versioned_json(self.search, SEARCH_FORMAT) if self.search.is_file() else None

    def read_halving(self) -> dict[str, Any] | None:
        return (
            read_versioned_json(self.halving, HALVING_FORMAT) if self.halving.is_file() else read_shortlist(self.path)
        )

    def test_files(self, name: str) -> tuple[Path, Path]:
        return self.references / f"{name}.tsv", self.translations / f"{name}.txt"

    def write_test(self, name: str, pairs: list[tuple[str, str]], translations: list[str]) -> None:
        references, translated = self.test_files(name)
        self.write_keeping_edits(references, as_tsv(pairs))
        self.write_keeping_edits(translated, "".join(f"{line}\n" for line in translations))

    def write_keeping_edits(self, path: Path, text: str) -> None:
        """Write `text` to `path`. An existing file that the user may have edited is renamed first, not overwritten."""
        if not edits.is_unedited(path, self.path) and path.read_bytes() != text.encode():
            names = (path.with_name(f"{path.stem}.earlier-{number}{path.suffix}") for number in count(1))
            path.rename(kept := next(name for name in names if not name.exists()))
            log.warning("%s may have been edited, so that version is now %s.", path, kept.name)
        write_text(path, text)
        edits.record(path, self.path)

    def read_references(self, name: str) -> list[tuple[str, str]]:
        """Return every line of a test, even those with an empty side."""
        return read_pairs(self.test_files(name)[0])

    def read_test(self, name: str) -> tuple[list[tuple[str, str]], list[str]]:
        """Return the pairs of a test that are scored, and their translations."""
        pairs, translations = self.read_references(name), _lines(self.test_files(name)[1])
        unscored = {line for line, pair in enumerate(pairs) if not all(pair)}
        return list(filter(all, pairs)), [text for line, text in enumerate(translations) if line not in unscored]

    def remove_trials(self) -> None:
        for path in self.trials.glob("*"):
            if re.fullmatch(r"\d+|[0-9a-f]{16}-\d+", path.name) and path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
        with suppress(OSError):  # there is none, or the user has put something there
            self.trials.rmdir()


def as_tsv(pairs: Iterable[tuple[str, str]]) -> str:
    """Return TSV. A cell that a spreadsheet would run as a formula gets an apostrophe, which `read_pairs` removes."""
    return "".join("\t".join("'" * bool(_FORMULA.match(cell)) + cell for cell in pair) + "\n" for pair in pairs)


def write_pairs(path: Path, pairs: Iterable[tuple[str, str]]) -> None:
    write_text(path, as_tsv(pairs))


def read_pairs(path: Path) -> list[tuple[str, str]]:
    def text(cell: str) -> str:
        return cell.removeprefix("'") if _FORMULA.match(cell) else cell

    return [(text(source), text(target)) for source, _, target in (row.partition("\t") for row in _lines(path))]


@lru_cache(maxsize=8)
def _parse_yaml(content: bytes) -> Any:
    """Parse with a cache, because a run reads its config many times and parsing is slow."""
    return yaml.safe_load(content)


def _lines(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")[:-1]
