"""Translating an uploaded file, and keeping the result in memory until it is downloaded."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.languages import same_language
from oodnas.documents import FIRST_PLACES, TranslatedFile, choose_format, read_document, translate_document
from oodnas.documents.server.batching import Batcher
from oodnas.documents.server.limits import KEPT_BYTES, KEPT_SECONDS, MAX_CHARACTERS, MAX_FILE_CHARACTERS, Refusal
from oodnas.documents.server.models import Served
from oodnas.errors import OodnasError

# Whoever uploads a file has no command line. Each pattern finds advice about one, which the other text replaces.
_ADVICE = {
    r"(?<=is a PDF, ).*": "which cannot be translated. Paste its text, or open it in Word and save it as .docx.",
    r"Add --format .*": "Change its suffix to match.",
    r"(, or|\. Or,[^.]*) --(format|encoding)\b.*": ".",
}


class Download(NamedTuple):
    name: str
    content: bytes
    made: float


async def translate_file(
    batcher: Batcher,
    model: Served,
    name: str,
    content: bytes,
    format_name: str,
    may_be_empty: bool = False,
    on_progress: Callable[[float], None] = lambda share: None,
) -> TranslatedFile:
    """Parsing and writing run on other threads. An empty `format_name` leaves the format to the file's name."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "upload")).write_bytes(content)
        try:
            chosen = choose_format(name, content, format_name)
            document = await asyncio.to_thread(read_document, InputFile(path), chosen, model.translator.languages)
            lines = list(dict.fromkeys(segment.as_line() for segment in document.segments))
            if sum(map(len, lines)) > MAX_FILE_CHARACTERS or max(map(len, lines), default=0) > MAX_CHARACTERS:
                raise Refusal(
                    f"{name} has over {MAX_FILE_CHARACTERS:,} characters of text, or a paragraph of over "
                    f"{MAX_CHARACTERS:,}. Split it."
                )
            found = dict(zip(lines, await batcher.translate_in_turns(model, lines, on_progress), strict=True))
            corrections = model.translator.corrections
            return await asyncio.to_thread(
                translate_document, document, lambda lines: [found[line] for line in lines], may_be_empty, corrections
            )
        except OodnasError as error:
            raise Refusal(_for_an_upload(str(error).replace(str(path), name), name, content)) from error


def _for_an_upload(message: str, name: str, content: bytes) -> str:
    if re.search("is not valid UTF-8|holds a NUL", message) and b"\0" in content:
        return f"{name} is a picture, or another file that is not UTF-8 text. Type or paste its words instead."
    for pattern, advice in _ADVICE.items():
        message = re.sub(pattern, advice, message)
    return message


def untranslated(file: TranslatedFile) -> dict[str, object]:
    return {"count": len(file.untranslated), "places": file.untranslated[:FIRST_PLACES]}


def translated_name(name: str, source: str, target: str) -> str:
    """`film.srt` and `film.en.srt` both become `film.de.srt`, and `en.json` becomes `de.json`."""
    path = PurePath(name)
    *parts, last = path.stem.split(".")
    if not (same_language(last, source) if parts else last == source):
        parts.append(last)
    return ".".join([*parts, target]) + (".po" if path.suffix == ".pot" else path.suffix)


class Downloads:
    """The oldest files give way, so memory is bounded. A file's address cannot be guessed."""

    def __init__(self) -> None:
        self._files: dict[str, Download] = {}

    def add(self, name: str, content: bytes) -> str:
        token = secrets.token_urlsafe(24)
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
