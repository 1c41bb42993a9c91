"""Formats that we do not read, named as such so that nobody is told to rename or re-encode them."""

import re

from oodnas.errors import DataError

_EXPORT = "Export its text as TSV, CSV or TMX."
# What it is, the cure, its suffixes, and how its bytes begin.
_FORMATS: list[tuple[str, str, str, bytes | None]] = [
    (
        "a subtitle file",
        "Subtitles are not aligned text: align their sentences first, and give one sentence a line.",
        ".srt .vtt .ass .ssa",
        rb"(\xef\xbb\xbf)?\s{0,9}(WEBVTT\b|\[Script Info\]|\d{1,9}\s{1,9}\d\d:\d\d:\d\d[,.]\d+ --> )",
    ),
    ("an older or encrypted Office file", "Save it as .xlsx or CSV.", ".xls .xlsb .doc", rb"\xd0\xcf\x11\xe0\xa1\xb1"),
    ("an OpenDocument or Numbers spreadsheet", "Save it as .xlsx or CSV.", ".ods .fods .numbers", None),
    ("a document", _EXPORT, ".docx .odt .rtf .pptx .epub .pdf", rb"%PDF-\d|\{\\rtf1"),
    ("a web page", _EXPORT, ".html .htm", None),
    ("an Arrow file", "Save it as Parquet or JSON Lines.", ".arrow .feather", rb"ARROW1\0"),
    ("a database", _EXPORT, ".sqlite .db .sdltm", rb"SQLite format 3\0"),
    ("a file of Python objects", _EXPORT, ".pkl .pickle .npy .npz", None),
    ("a term base or resource file", _EXPORT, ".tbx .resx .properties .strings .yaml .yml", None),
    (
        "a Zstandard, 7-Zip or RAR archive",
        "Unpack it first.",
        ".zst .7z .rar",
        rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a",
    ),
    ("Parquet under another name", "Give it the suffix .parquet.", "", rb"PAR1\x15"),
]


def refuse_unsupported(origin: object, suffix: str = "", head: bytes = b"") -> None:
    """Raise an error if the suffix, or the first bytes, belong to a format that has no reader."""
    for name, cure, suffixes, signature in _FORMATS:
        if suffix in suffixes.split() or (signature and re.match(signature, head)):
            raise DataError(f"{origin} is {name}, which oodnas does not read. {cure}")
