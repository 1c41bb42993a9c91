"""`oodnas translate`: a line for each line of plain text, or a document in the format that it came in."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from oodnas.corpora.formats.lines import decode, split_lines
from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.parallel import chunked
from oodnas.documents import (
    LANGUAGE_SUFFIXES,
    choose_format,
    format_of_file,
    format_of_suffix,
    read_document,
    translate_document,
)
from oodnas.documents.segments import MAX_SIZE
from oodnas.errors import DataError, SettingsError, StorageError
from oodnas.progress import log, progress_bar
from oodnas.storage import edits
from oodnas.storage.files import replacing, to_json
from oodnas.storage.interrupts import stopping_on_signals
from oodnas.translation.doubts import Translation
from oodnas.translation.loading import load_translator
from oodnas.translation.text.glossary import Glossary
from oodnas.translation.translator import BATCH_SIZE, BaseTranslator, Options

_ORIGIN = "standard input"
_READ_SIZE = 2**18
_BATCHES_SORTED_TOGETHER = 16
_ESCAPED_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # at which some readers would end a line


def main(flags: Namespace) -> None:
    source = None if flags.input in (None, "-") else InputFile(Path(flags.input).expanduser(), encoding=flags.encoding)
    target = None if flags.output in (None, "-", "/dev/stdout") else Path(flags.output).expanduser()
    format_name = _format_of(source, flags.format)
    _check_output(source, target, format_name, flags)
    if format_name == "text":
        _translate_lines(source, target, flags)
    elif source:
        _translate_document(source, target, format_name, flags)
    else:
        with TemporaryDirectory() as folder:
            (path := Path(folder, _ORIGIN)).write_bytes(sys.stdin.buffer.read(MAX_SIZE + 1))
            _translate_document(InputFile(path, encoding=flags.encoding), target, format_name, flags)


def _translate_lines(source: InputFile | None, target: Path | None, flags: Namespace) -> None:
    translator, options = translator_and_options(flags)
    # Counting the lines also finds a fault in the file before any work is done.
    total = sum(map(len, _lines(source, flags))) if source else None
    with (
        _writing(target, flags.force) as output,
        progress_bar("Translating" if source else None, " lines", total) as bar,
    ):
        for arrived in [chain.from_iterable(_lines(source, flags))] if source else _lines(None, flags):
            for lines in chunked(arrived, _BATCHES_SORTED_TOGETHER * (flags.batch_size or BATCH_SIZE)):
                for line, best in zip(lines, translator.translate_n_best(lines, flags.n_best, **options), strict=True):
                    output.write((_as_json(line, best) if flags.json else _as_lines(best, flags.n_best)).encode())
                output.flush()
                bar.update(len(lines))


def _translate_document(source: InputFile, target: Path | None, format_name: str, flags: Namespace) -> None:
    if flags.json or flags.n_best > 1:
        raise SettingsError("A document holds one translation of each passage. Leave out --json and --n-best.")
    if not flags.protect and format_name != "po":
        raise SettingsError("--no-protect would lose the document's markup. Leave it out, or add --format text.")
    translator, options = translator_and_options(flags)
    document = read_document(source, format_name, translator.languages)
    options["progress"] = "Translating"
    translate = partial(translator.translate_with_doubts, **options)
    content = translate_document(document, translate, corrections=translator.corrections)
    with _writing(target, flags.force, holds_more=format_name in ("po", "xliff")) as output:
        output.write(content)
    log.info("Passages translated: %s", f"{content.translated:,}")
    if content.warning:
        log.warning(content.warning)


def _format_of(source: InputFile | None, asked: str | None) -> str:
    if source is None:
        return choose_format(_ORIGIN, b"", asked)
    if not source.path.is_file():
        raise DataError(f"--input: {source} is no file. Check its path. A pipe goes to standard input.")
    return format_of_file(source, asked)


def _check_output(source: InputFile | None, target: Path | None, format_name: str, flags: Namespace) -> None:
    if target is None:
        if format_name == "docx" and sys.stdout.isatty():
            raise SettingsError("A Word document cannot be shown in a terminal. Add --output FILE.docx.")
        return
    if target.is_dir() or flags.output.endswith(("/", os.sep)):
        raise StorageError(f"--output: {target} is a folder. Name a file.")
    if (suffix := target.suffix.lower()) in (".gz", ".bz2", ".xz", ".zst", ".zip"):
        raise SettingsError(f"--output: {target} would not be compressed. Name a plain file, or pipe the output.")
    suits_lines = format_name == "text" and suffix in (".tsv", *LANGUAGE_SUFFIXES)
    is_meant = flags.format or flags.json or suits_lines or (source and source.suffix == suffix)
    if not is_meant and format_of_suffix(suffix) not in (None, format_name):
        raise SettingsError(
            f"--output: {target} would hold {format_name}, as the input does. oodnas converts nothing, so give both "
            "the same suffix, or name the input's format with --format."
        )
    if target.is_file() and not flags.force:
        if os.path.samestat(target.stat(), source.path.stat() if source else os.fstat(0)):
            raise StorageError(f"--output: {target} is also the input. Name another file, or add --force.")
        _require_ours(target)


def _require_ours(target: Path) -> None:
    if not edits.is_unedited(target, "translate"):
        raise StorageError(
            f"--output: {target} exists, and oodnas did not write it as it is now. Name another file, or add --force."
        )


def _lines(source: InputFile | None, flags: Namespace) -> Iterator[list[str]]:
    """Yield the lines as they arrive, so that a file is translated in batches and a typed line at once."""
    if source:
        yield from split_lines(decode(source.blocks(_READ_SIZE), str(source), flags.encoding), str(source))
        return
    blocks = iter(lambda: os.read(sys.stdin.fileno(), _READ_SIZE), b"")
    head = next(blocks, b"")
    choose_format(_ORIGIN, head, flags.format)  # which refuses a document that was piped in unannounced
    yield from split_lines(decode(chain([head], blocks), _ORIGIN, flags.encoding), _ORIGIN)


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
            edits.record(target, "translate")


def _as_lines(best: list[Translation], count: int) -> str:
    """Where there are too few, the last is repeated, so that the output stays aligned with the input."""
    return "".join(f"{best[min(rank, len(best) - 1)].text}\n" for rank in range(count))


def _as_json(line: str, best: list[Translation]) -> str:
    first, entries = best[0], [{"translation": one.text, "score": one.score} for one in best]
    judged = {"confidence": first.confidence, "doubts": [doubt._asdict() for doubt in first.doubts]}
    return to_json({"source": line, **entries[0], **judged, "n_best": entries}).translate(_ESCAPED_BREAKS) + "\n"


def translator_and_options(flags: Namespace) -> tuple[BaseTranslator, Options]:
    translator = load_translator(flags.model, flags.device, flags.src, flags.tgt)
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
