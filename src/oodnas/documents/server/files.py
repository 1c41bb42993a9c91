"""Translating an uploaded file, and keeping the result in memory until it is downloaded."""

import asyncio
import re
import secrets
import time
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import FIRST_PLACES, TranslatedFile, choose_format, read_document, translate_document
from oodnas.documents.server.batching import Batcher
from oodnas.documents.server.limits import KEPT_BYTES, KEPT_SECONDS, MAX_CHARACTERS, MAX_FILE_CHARACTERS, Refusal
from oodnas.errors import OodnasError
from oodnas.translation.translator import BaseTranslator


class Download(NamedTuple):
    name: str
    content: bytes
    made: float


async def translate_file(
    batcher: Batcher,
    translator: BaseTranslator,
    name: str,
    content: bytes,
    format_name: str | None = None,
    may_be_empty: bool = False,
) -> TranslatedFile:
    """Parsing and writing run on another thread, which hands the segments to the event loop's batcher."""
    loop = asyncio.get_running_loop()

    def translate(lines: list[str]) -> list[str]:
        if sum(map(len, lines)) > MAX_FILE_CHARACTERS or max(map(len, lines), default=0) > MAX_CHARACTERS:
            raise Refusal(
                f"{name} has over {MAX_FILE_CHARACTERS:,} characters of text, or a paragraph of over "
                f"{MAX_CHARACTERS:,}. Split it, or use oodnas translate."
            )
        return asyncio.run_coroutine_threadsafe(batcher.translate_in_turns(translator, lines), loop).result()

    def translated() -> TranslatedFile:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "upload")).write_bytes(content)
            try:
                chosen = choose_format(name, content, format_name)
                document = read_document(InputFile(path), chosen, translator.languages)
                return translate_document(document, translate, may_be_empty)
            except OodnasError as error:
                raise Refusal(str(error).replace(str(path), name)) from error

    return await asyncio.to_thread(translated)


def untranslated(file: TranslatedFile) -> dict[str, object]:
    return {"count": len(file.untranslated), "places": file.untranslated[:FIRST_PLACES]}


def safe_name(name: str | None) -> str:
    return re.sub(r"[\0-\x1f\x7f\ud800-\udfff]", "", re.split(r"[/\\]", name or "")[-1])[-100:] or "document.txt"


class Downloads:
    """The oldest files give way, so memory is bounded. A file's address cannot be guessed."""

    def __init__(self) -> None:
        self._files: dict[str, Download] = {}

    def add(self, source_name: str, language: str, content: bytes) -> str:
        source, token = PurePath(source_name), secrets.token_urlsafe(24)
        name = f"{source.stem}.{language}{'.po' if source.suffix == '.pot' else source.suffix}"
        self._files[token] = Download(name, content, time.monotonic())
        self.forget_old()
        return token

    def get(self, token: str) -> Download:
        self.forget_old()
        if token not in self._files:
            raise Refusal("That file is no longer kept. Translate it again.")
        return self._files[token]

    def forget_old(self) -> None:
        size = 0
        for token, file in reversed(list(self._files.items())):
            size += len(file.content) + 2**12  # so that tiny files are bounded in number
            if size > KEPT_BYTES or time.monotonic() - file.made > KEPT_SECONDS:
                del self._files[token]
