"""From a file's bytes to lines of text. A file that holds no text is refused, with its true format named."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from oodnas.config.settings.data import check_encoding
from oodnas.corpora.formats.streams import InputFile
from oodnas.errors import DataError

MAX_LINE = 2**22  # characters

_MOST_EMPTY_LINES = 500_000  # with nothing else in their block
_NUL = "holds a NUL byte, so it is not plain text, or it is UTF-16 without a byte order mark"
_MARKS = {  # UTF-32 comes first, as its mark begins with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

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
    ("a Zstd, 7-Zip or RAR archive", "Unpack it first.", ".zst .7z .rar", rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a"),
    ("a zip archive under another name", "Give it the suffix .zip.", "", rb"PK\x03\x04"),
    ("Parquet under another name", "Give it the suffix .parquet.", "", rb"PAR1\x15"),
]


class EncodingError(DataError):
    """Bytes are not text in the encoding used. `cure` says how to name another, which depends on the caller."""

    def __init__(self, problem: str, origin: str = "", cure: str = "add --encoding cp1252") -> None:
        super().__init__(
            f"{problem}. Save it as UTF-8. Or, if all of it is in another encoding, such as cp1252, {cure}"
        )
        self.problem, self.origin = problem, origin


def read_lines(file: InputFile) -> Iterator[str]:
    """Yield the file's lines, without their ends."""
    lines = chain.from_iterable(split_lines(read_text(file), str(file)))
    head = list(islice(lines, 2))
    if len(head) == 1 and "\r" in head[0]:  # read as one line, it would be a corpus of one pair
        raise DataError(f"{file} mixes CR and LF as line ends. Save it again with one kind of line end.")
    yield from chain(head, lines)


def read_text(file: InputFile, whole: bool = False) -> Iterator[str]:
    """Yield the file's text in blocks. `whole` applies the lower limits of a format that is parsed whole."""
    blocks = iter([file.read_whole()]) if whole else file.blocks()
    refuse_unsupported(file, head=(head := next(blocks, b"")))
    return decode(chain([head], blocks), str(file), file.encoding)


def with_declared_encoding(file: InputFile, declaration: bytes) -> InputFile:
    """For formats that state their own encoding, in the first group of this pattern. One named by the user wins."""
    if not file.encoding and (declared := re.search(declaration, file.head())):
        with suppress(ValueError):
            name = check_encoding(declared[1].decode())
            if b"<?".decode(name) == "<?":  # or else the file has been saved in another
                return replace(file, encoding=name)
    return file


def decode(blocks: Iterator[bytes], origin: str, encoding: str | None = None) -> Iterator[str]:
    """Decode strictly. A byte order mark wins over `encoding`, and without either the text is UTF-8."""
    head = next(blocks, b"")
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), encoding or "utf-8")
    decoder = codecs.getincrementaldecoder(encoding)()
    line_feeds = returns = 0
    for block in chain([head], blocks, [b""]):
        fault = None
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            text = error.object[: error.start].decode(error.encoding if "utf" in encoding else encoding, "replace")
            fault = f"is not valid {encoding.removesuffix('-sig').upper()}"
        except UnicodeError:
            text, fault = "", f"is not valid {encoding.upper()}"
        if "\0" in text:
            text, fault = text[: text.index("\0")], _NUL
        line_feeds += text.count("\n")
        returns += 0 if line_feeds else text.count("\r")  # they end lines only in a file with no LF
        if fault:
            yield text  # the lines before the fault are good
            problem = f"{origin}, line {(line_feeds or returns) + 1}, {fault}"
            raise DataError(f"{problem}. Save it as UTF-8 text.") if fault == _NUL else EncodingError(problem, origin)
        yield text


def split_lines(blocks: Iterator[str], origin: str) -> Iterator[list[str]]:
    """The lines that each block completes.

    Lines end at LF or CRLF, and at a bare CR only in text with no LF. No other character ends a line, so a
    stray one cannot shift one side of a corpus against the other.
    """
    end, rest, count = None, "", 0
    for block in blocks:
        rest += block
        if end is None and "\n" in rest:
            end = "\n"
        elif end is None and len(rest) > MAX_LINE:
            end = "\r"
        if end:
            returns = "\r" in rest
            *lines, rest = rest.split(end)
            if returns:
                lines = [line.strip("\r\n") for line in lines]
            for number, line in enumerate([*lines[:1], rest]):  # the others lie within one block
                if len(line) > MAX_LINE:
                    raise DataError(
                        f"{origin}, line {count + 1 + number * (len(lines) - 1)}, is over {MAX_LINE:,} "
                        "characters long. Put one sentence on each line."
                    )
            if len(lines) > _MOST_EMPTY_LINES and not any(lines):
                raise DataError(f"{origin} has over {_MOST_EMPTY_LINES:,} empty lines in a row. Remove them.")
            count += len(lines)
            yield lines
    if rest:
        yield rest.removesuffix("\r").split("\r") if end is None else [rest.strip("\r")]


def refuse_unsupported(origin: object, suffix: str = "", head: bytes = b"") -> None:
    """Raise an error if the suffix, or the first bytes, belong to a format that has no reader."""
    for name, cure, suffixes, signature in _FORMATS:
        if suffix in suffixes.split() or (signature and re.match(signature, head)):
            raise DataError(f"{origin} is {name}, which oodnas does not read. {cure}")
