"""`oodnas translate`: a line for each line of plain text, or a gettext catalogue with its gaps filled."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from oodnas.data.formats.lines import decode, read_lines, split_lines
from oodnas.data.formats.streams import InputFile
from oodnas.data.parallel import chunked
from oodnas.errors import DataError, SettingsError, StorageError
from oodnas.interrupts import stopping_on_signals
from oodnas.progress import log, progress_bar
from oodnas.storage import ledger
from oodnas.storage.files import replacing, to_json
from oodnas.text.glossary import Glossary
from oodnas.translation.loading import load_translator
from oodnas.translation.translator import BATCH_SIZE, BaseTranslator, Options, Translation

_ORIGIN = "standard input"
_READ_SIZE = 2**18
_BATCHES_SORTED_TOGETHER = 16
_CATALOGUES = (".po", ".pot")
_ESCAPED_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # at which some readers would end a line


def main(flags: Namespace) -> None:
    source = (
        InputFile(Path(flags.input).expanduser(), encoding=flags.encoding) if flags.input not in (None, "-") else None
    )
    target = Path(flags.output).expanduser() if flags.output not in (None, "-", "/dev/stdout") else None
    _check_files(source, target, flags)
    translator, options = translator_and_options(flags)
    if source and source.suffix in _CATALOGUES:
        from oodnas.text.catalogue import translate_catalogue

        translate = partial(translator.translate, **options | {"progress": "Translating"})
        catalogue, count = translate_catalogue(source, translator.config.tgt, translate)
        with _writing(target, flags.force, holds_more=True) as output:
            output.write(catalogue.encode())
        log.info("%s entries were translated, and marked fuzzy for review.", f"{count:,}")
        return
    total = sum(1 for _ in read_lines(source)) if source else None  # this also finds a fault before any work is done
    with (
        _writing(target, flags.force) as output,
        progress_bar("Translating" if source else None, " lines", total) as bar,
    ):
        for arrived in [read_lines(source)] if source else _standard_input(flags.encoding):
            for lines in chunked(arrived, _BATCHES_SORTED_TOGETHER * (flags.batch_size or BATCH_SIZE)):
                for line, best in zip(lines, translator.translate_n_best(lines, flags.n_best, **options), strict=True):
                    output.write((_as_json(line, best) if flags.json else _as_lines(best, flags.n_best)).encode())
                output.flush()
                bar.update(len(lines))


def _check_files(source: InputFile | None, target: Path | None, flags: Namespace) -> None:
    if source and not source.path.is_file():
        raise DataError(f"--input: {source} is no file. Check its path. A pipe goes to standard input.")
    is_catalogue = source is not None and source.suffix in _CATALOGUES
    if is_catalogue and (flags.json or flags.n_best > 1):
        raise SettingsError("A catalogue holds one translation of each message. Leave out --json and --n-best.")
    if target is None:
        return
    if target.is_dir() or flags.output.endswith(("/", os.sep)):
        raise StorageError(f"--output: {target} is a folder. Name a file.")
    if target.suffix.lower() in (".gz", ".bz2", ".xz", ".zst", ".zip"):
        raise SettingsError(f"--output: {target} would not be compressed. Name a plain file, or pipe the output.")
    if target.suffix.lower() in _CATALOGUES and not is_catalogue:
        raise SettingsError(f"--output: {target} would be a catalogue. Give one as --input, named .po or .pot.")
    if target.is_file() and not flags.force:
        if os.path.samestat(target.stat(), source.path.stat() if source else os.fstat(0)):
            raise StorageError(f"--output: {target} is also the input. Name another file, or add --force.")
        _require_ours(target)


def _require_ours(target: Path) -> None:
    if not ledger.may_replace(target, "translate"):
        raise StorageError(
            f"--output: {target} exists, and oodnas did not write it as it is now. Name another file, or add --force."
        )


def _standard_input(encoding: str | None) -> Iterable[list[str]]:
    """Each read returns what has arrived, so a file is translated in batches and a typed line at once."""
    blocks = iter(lambda: os.read(sys.stdin.fileno(), _READ_SIZE), b"")
    return split_lines(decode(blocks, _ORIGIN, encoding), _ORIGIN)


@contextmanager
def _writing(target: Path | None, force: bool, holds_more: bool = False) -> Iterator[IO[bytes]]:
    """A file appears whole or not at all. A device or a pipe is written to as it is.

    One that `holds_more` than our translations, as a catalogue holds people's, never counts as ours to replace.
    """
    if target is None:
        yield sys.stdout.buffer
    elif target.exists() and not target.is_file():
        with target.open("wb") as stream:
            yield stream
    else:
        with stopping_on_signals(), replacing(target) as draft, draft.open("wb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            if not force:  # someone may have saved a file there meanwhile
                _require_ours(target)
        if not holds_more:
            ledger.record(target, "translate")


def _as_lines(best: list[Translation], count: int) -> str:
    """Where there are too few, the last is repeated, so that the output stays aligned with the input."""
    return "".join(f"{best[min(rank, len(best) - 1)].text}\n" for rank in range(count))


def _as_json(line: str, best: list[Translation]) -> str:
    entries = [{"translation": text, "score": score} for text, score in best]
    return to_json({"source": line, **entries[0], "n_best": entries}).translate(_ESCAPED_BREAKS) + "\n"


def translator_and_options(flags: Namespace) -> tuple[BaseTranslator, Options]:
    translator = load_translator(flags.model, flags.device)
    options = Options(
        beam=flags.beam,
        batch_size=flags.batch_size,
        length_penalty=flags.length_penalty,
        repeat_penalty=flags.repeat_penalty,
        split=flags.split,
        protect=flags.protect,
        glossary=None if flags.glossary is None else Glossary.read(flags.glossary, translator.languages),
    )
    translator.decode_settings(options)  # so that a bad value is refused before any input is awaited
    return translator, options
