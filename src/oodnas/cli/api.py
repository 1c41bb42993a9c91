"""The Python interface, which the package's top level exports.

Its functions raise `OodnasError` for whatever a user can put right, never exit, and leave the process as they found it.
"""

from __future__ import annotations

import os
import random
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from oodnas.errors import DataError, OodnasError, SettingsError, StorageError, explain

# torch takes seconds to import, so each function imports what it needs.
if TYPE_CHECKING:
    from typing_extensions import Unpack

    from oodnas.documents import TranslatedFile
    from oodnas.model.architecture import Architecture
    from oodnas.pipeline.learn import Learned
    from oodnas.translation.torch_translator import Translator
    from oodnas.translation.translator import BaseTranslator, Options

Location = str | PathLike[str]
Pairs = Location | Iterable[tuple[str, str]]  # a corpus as the command line names it, or its pairs


@dataclass(frozen=True)
class Run:
    """A run, as far as it had come when `oodnas.run` returned."""

    folder: Path
    architecture: Architecture | None  # None under until=data
    search: dict[str, Any] | None  # the content of search.json, if there was a search
    results: dict[str, Any] | None  # the content of results.json; None until the model is scored

    def translator(self, device: str = "auto") -> Translator:
        return cast("Translator", load(self.folder, device))

    def __fspath__(self) -> str:
        """A run stands for its folder wherever one is asked for."""
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<Run in {self.folder}: {self.architecture or 'no architecture yet'}>"


def run(*overrides: str, config_dir: Location | None = None) -> Run:
    """Do what `oodnas run` does with these overrides, such as `"data=toy", "search=pdarts"`.

    `config_dir` is a folder of your own presets. A stopped run resumes, and a finished one is returned as it is.
    """
    if not all(isinstance(override, str) for override in overrides):
        raise SettingsError('Give each override as a string of its own, as in run("data=toy", "seed=1") or run(*line).')
    if flags := [override for override in overrides if override.startswith("-")]:
        raise SettingsError(f"{flags[0]}: oodnas.run takes no flags. For a sweep, call it once for each run.")
    with _isolated():
        from oodnas.config.presets import Presets
        from oodnas.config.request import Request
        from oodnas.model.architecture import Architecture
        from oodnas.pipeline.run import run as run_pipeline

        request = Request.composed(overrides, Presets.with_folder(config_dir))
        if request.command.is_sweep:
            raise SettingsError("That experiment is a sweep. Start it with oodnas run, or call this once for each run.")
        settings = request.settings(request.folder())
        folder = run_pipeline(settings, request.search_run(settings))
        architecture = Architecture.read(folder.architecture) if folder.architecture.is_file() else None
        return Run(folder.path.absolute(), architecture, folder.read_search(), folder.read_results())


def load(
    folder: Location,
    device: str = "auto",
    *,
    plugins: Iterable[Location] = (),
    src: str | None = None,
    tgt: str | None = None,
) -> BaseTranslator:
    """Open a run, a model, an ONNX export or a transformers folder, or fetch a model from the Hugging Face hub.

    `plugins` register any parts of your own that it uses. `src` and `tgt` choose a pretrained model's languages.
    """
    with _isolated(needs_torch=False):
        from oodnas.plugins import load_plugins
        from oodnas.translation.loading import load_translator

        load_plugins(plugins)
        return load_translator(folder, str(device), src, tgt)


def evaluate(
    translator: BaseTranslator | Location,
    corpus: Pairs,
    *,
    encoding: str | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Return the scores that `oodnas evaluate --json` gives for one corpus: `bleu`, `chrf` and the rest.

    `translator` may be a model's folder. `corpus` is named as on the command line, or is (source, reference) pairs.
    The other arguments are those of `translate`.
    """
    model = load(translator) if isinstance(translator, str | PathLike) else translator
    with _isolated(needs_torch=False):
        from oodnas.translation.scores import translate_and_score

        name = os.fspath(corpus) if isinstance(corpus, str | PathLike) else "the corpus"
        pairs = read_corpus(corpus, model.languages, refuse_swapped=False, encoding=encoding)
        return translate_and_score(model, pairs, name, **options)[1]


def learn(
    model: Location,
    corpus: Pairs,
    out: Location,
    *,
    valid: Pairs | None = None,
    device: str = "auto",
    src: str | None = None,
    tgt: str | None = None,
) -> Learned:
    """Do what `oodnas learn` does: write a model to the new folder `out` that knows the corrections in `corpus`.

    Both models are scored on `valid`, or else on held-out text of the old model's run.
    """
    with _isolated(needs_torch=False):
        from oodnas.pipeline.learn import learn

        read_valid = None if valid is None else partial(read_corpus, valid)
        read = partial(read_corrections, corpus)
        return learn(model, read, Path(out).expanduser(), read_valid, str(device), src, tgt)


def translate_file(
    translator: BaseTranslator | Location, path: Location, *, format: str | None = None, **options: Unpack[Options]
) -> TranslatedFile:
    """Return the translation of a document, as the content of a file of the same format.

    Its `untranslated` lists the place of each passage that stays in the source language, and a warning is logged.
    The suffix chooses the format, unless `format` names it. The other arguments are those of `translate`.
    """
    model = load(translator) if isinstance(translator, str | PathLike) else translator
    with _isolated(needs_torch=False):
        from oodnas.corpora.formats.streams import InputFile
        from oodnas.documents import format_of_file, read_document, translate_document
        from oodnas.progress import log

        file = InputFile(Path(path).expanduser())
        document = read_document(file, format_of_file(file, format), model.languages)
        options = {"split": True, **options, "protect": True}
        translate = partial(model.translate_with_doubts, **options)
        result = translate_document(document, translate, corrections=model.corrections)
        if result.warning:
            log.warning("%s: %s", file, result.warning)
        return result


def read_corpus(
    corpus: Pairs, languages: tuple[str, str], refuse_swapped: bool = True, **keys: str | None
) -> list[tuple[str, str]]:
    """Return the pairs that have text on both sides. `keys` say how to read a file, as its `encoding` does."""
    from oodnas.config.settings import Source
    from oodnas.corpora.checks import announce
    from oodnas.corpora.corpus import Corpus
    from oodnas.corpora.sources import open_source

    if isinstance(corpus, str | PathLike):
        opened = open_source(Source.from_argument(os.fspath(corpus), **keys), *languages)
        announce(opened, languages, refuse_swapped=refuse_swapped)
        return list(opened.pairs())
    for number, pair in enumerate(pairs := list(corpus)):
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(isinstance(side, str) for side in pair)):
            raise DataError(f"Item {number} of the corpus is not a (source, reference) pair of strings.")
    return list(Corpus("The corpus", pairs.copy, lambda: None).pairs())


def read_corrections(corpus: Pairs, languages: tuple[str, str], **keys: str | None) -> list[tuple[str, str]]:
    """Read a corpus for `learn`. Unlike training text, it keeps the placeholders of XLIFF."""
    from oodnas.corpora.formats.streams import InputFile
    from oodnas.documents import format_of_suffix
    from oodnas.documents.xliff import with_placeholders

    pairs = read_corpus(corpus, languages, True, **keys)
    path = Path(corpus).expanduser() if isinstance(corpus, str | PathLike) else None
    if path and path.is_file() and format_of_suffix(path.suffix.lower()) == "xliff":
        return with_placeholders(pairs, InputFile(path), languages)
    return pairs


@contextmanager
def _isolated(needs_torch: bool = True) -> Iterator[None]:
    """Work under torch's defaults, raise only our own errors, and then put the caller's state back.

    Libraries draw random numbers, set environment variables and add warning filters as they are imported.
    """
    environment, random_state = set(os.environ), random.getstate()
    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            if needs_torch or "torch" in sys.modules:  # otherwise the caller has set nothing in it
                from oodnas.model.devices import torch_defaults

                stack.enter_context(torch_defaults())
            yield
    except OodnasError:
        raise
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        raise (StorageError if isinstance(error, OSError) else OodnasError)(message) from error
    finally:
        random.setstate(random_state)
        for name in set(os.environ) - environment:
            del os.environ[name]
