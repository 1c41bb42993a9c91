"""Documents in, the same documents out. Each format is a `Document` in `FORMATS`; see `segments.py`."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath

from oodnas.corpora.formats.streams import InputFile
from oodnas.corpora.text import Languages, tidy
from oodnas.documents.android import AndroidStrings
from oodnas.documents.docx import Docx
from oodnas.documents.gettext import Catalogue
from oodnas.documents.html import Html
from oodnas.documents.json import Json
from oodnas.documents.markdown import Markdown
from oodnas.documents.plain import Lines, Paragraphs
from oodnas.documents.segments import Document
from oodnas.documents.subtitles import Srt, WebVtt
from oodnas.documents.xliff import Xliff
from oodnas.errors import DataError, SettingsError, suggest
from oodnas.translation.doubts import Translation

Translate = Callable[[list[str]], Sequence[str | Translation]]

# By the name that --format takes: the class, and the suffixes that choose it.
FORMATS: dict[str, tuple[type[Document], tuple[str, ...]]] = {
    "text": (Lines, (".txt",)),
    "paragraphs": (Paragraphs, ()),
    "markdown": (Markdown, (".md", ".markdown", ".mdown", ".mkd")),
    "html": (Html, (".html", ".htm", ".xhtml")),
    "srt": (Srt, (".srt",)),
    "vtt": (WebVtt, (".vtt",)),
    "docx": (Docx, (".docx",)),
    "json": (Json, (".json", ".arb")),
    "android": (AndroidStrings, (".xml",)),
    "xliff": (Xliff, (".xlf", ".xliff", ".sdlxliff", ".mqxliff")),
    "po": (Catalogue, (".po", ".pot")),
}
_BY_SUFFIX = {suffix: name for name, (_, suffixes) in FORMATS.items() for suffix in suffixes}
# Structured files that have no format here: what they are, their suffixes, and what to do.
_UNSUPPORTED = [
    ("a table", ".csv .tsv .xlsx .xls .ods .parquet", "Put the column to translate in a text file, one cell a line."),
    ("a PDF", ".pdf", "Translate its source document, or the output of pdftotext with --format paragraphs."),
    ("a word processor's file", ".doc .odt .rtf .pages .docm .dotx", "Save it as .docx."),
    ("a presentation or e-book", ".pptx .ppt .odp .epub", "Export its text as .docx or HTML."),
    ("a subtitle file", ".ass .ssa .sub .sbv .ttml .dfxp", "Convert it to SRT or WebVTT."),
    (
        "a markup file",
        ".rst .tex .adoc .org .mdx .ipynb .svg",
        "Convert it to Markdown or HTML, for example with pandoc.",
    ),
    (
        "a resource or data file",
        ".yaml .yml .toml .ini .properties .strings .stringsdict .xcstrings .resx .ftl .ts .mo .tmx .jsonl .jsonc",
        "Export its strings as XLIFF, JSON or a gettext catalogue.",
    ),
]
FIRST_PLACES = 5  # of the untranslated passages, in a message
# These suffixes are also language codes, as in flores.ts. Such a file is plain text unless it has this in it.
LANGUAGE_SUFFIXES = {
    ".ts": rb"\A<[?!T]|(?m:^(?:import|export|const|let|declare|interface|function|/[/*]) |[{}];?\r?$|\);\r?$)",
    ".arb": rb'\A\{\s*["}]',
    ".mkd": rb"(?m)^(?:#+ |```|[-=]{3})|\]\(",
    ".mo": rb"\0",
}
_HEAD = 4096  # bytes by which a format is known
_SIGNATURES = {
    "xliff": rb"(?s)(?:<(?:\?xml|!--).*?)?<xliff[\s>]",
    "android": rb"(?s)(?:<(?:\?xml|!--).*?)?<resources[\s>]",
    "html": rb"(?is)(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html\b)",
    "vtt": rb"WEBVTT\b",
    "srt": rb"\d+\s+\d+:\d\d:\d\d(?:[,.]\d+)? *-->",
    "docx": rb"(?s)PK\x03\x04.*?(?:\[Content_Types\]|word/|_rels/)",
    "json": rb'(?:\[\s*)?\{\s*"[^"\n]*"\s*:',
    "po": rb'(?:#[^\n]*\s+)*msgid "[^\n]*\s+msgstr ',
    "pdf": rb"%PDF-\d",
    "xml": rb"<\?xml\b",
}


def choose_format(name: str, head: bytes, asked: str | None = None) -> str:
    """Return the format of the file called `name`, which begins with `head`. Refuse what would be mangled as text."""
    if asked:
        asked = _BY_SUFFIX.get(f".{asked}", asked)
        if asked not in FORMATS:
            raise SettingsError(f"--format: there is no format '{asked[:40]}'. {suggest(asked, FORMATS)}")
        return asked
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head[:_HEAD].decode("utf-16", "replace").encode()
    suffix, head = PurePath(name).suffix.lower(), head[:_HEAD].removeprefix(b"\xef\xbb\xbf").lstrip()
    seen = next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, head)), None)
    if suffix in LANGUAGE_SUFFIXES and not re.search(LANGUAGE_SUFFIXES[suffix], head):
        suffix = ""
    if suffix == ".xml" and seen in ("xliff", "android", "html"):
        return seen
    if suffix in _BY_SUFFIX.keys() - {".txt"} and (suffix, seen) != (".xml", "xml"):
        return _BY_SUFFIX[suffix]
    for kind, suffixes, cure in _UNSUPPORTED:
        if {suffix, f".{seen}"} & set(suffixes.split()):
            raise DataError(f"{name} is {kind}, which oodnas cannot translate. {cure}")
    if seen == "xml":
        raise DataError(f"{name} is XML, but neither XLIFF nor Android strings. Export its text as XLIFF.")
    if seen:
        raise DataError(
            f"{name} looks like {seen}. Add --format {seen}, or --format text to translate each line as it is."
        )
    return "text"


def format_of_file(file: InputFile, asked: str | None = None) -> str:
    return choose_format(file.name, file.head(_HEAD), asked)


def format_of_suffix(suffix: str) -> str | None:
    """Return the format that a suffix promises, or its description if we do not write it. Plain text promises none."""
    described = (kind for kind, suffixes, _ in _UNSUPPORTED if suffix in suffixes.split())
    return None if suffix == ".txt" else _BY_SUFFIX.get(suffix) or next(described, None)


def read_document(file: InputFile, format_name: str, languages: Languages) -> Document:
    return FORMATS[format_name][0](file, languages)


class TranslatedFile(bytes):
    """A file's content, with how many passages were `translated`, and the place of each `untranslated` one.

    Passages that are not prose, or are marked to be kept, are in neither.
    """

    translated: int
    untranslated: list[str]

    @property
    def warning(self) -> str | None:
        if self.untranslated:
            places = "; ".join(self.untranslated[:FIRST_PLACES]) + "; ..." * (len(self.untranslated) > FIRST_PLACES)
            return f"Passages left untranslated: {len(self.untranslated)} ({places})"
        return None if self.translated else "Nothing was translated: no prose is left that is not marked to be kept."


def translate_document(
    document: Document, translate: Translate, may_be_empty: bool = False, corrections: Mapping[str, str] = {}
) -> TranslatedFile:
    """Return the translated file. `translate` is called once, with each different segment as a line.

    `corrections` are the model's. They are needed for the messages whose syntax `translate` is not shown.
    """
    if not (document.segments or document.untranslated or document.keeps_text or may_be_empty):
        raise DataError(f"{document.file} has nothing to translate. {document.why_empty}")
    lines = [segment.as_line() for segment in document.segments]
    distinct = list(dict.fromkeys(lines))
    translations = dict(zip(distinct, translate(distinct), strict=True))
    for segment, line in zip(document.segments, lines, strict=True):
        if own := corrections.get(tidy(segment.message)):
            segment.correction = segment.message.replace(segment.message.strip(), own)
            segment.translation, segment.note = [segment.correction], Translation(own, 0.0).note
            continue
        if isinstance(found := translations[line], Translation):
            segment.note = found.note
        if not segment.take(found if isinstance(found, str) else found.text):
            document.untranslated.append(segment)
    result = TranslatedFile(document.render())
    left = dict.fromkeys(sorted(document.untranslated, key=lambda segment: segment.line or 0))
    result.translated = sum(segment not in left for segment in document.segments)
    result.untranslated = [segment.place for segment in left]
    return result
