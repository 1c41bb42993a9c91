"""`python -m benchmarks.documents.scaling`: the time to read and write awkward documents, with no model."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import format_of_file, read_document, translate_document
from oodnas.report.tables import text_table

_UNIT_1 = '<xliff version="1.2"><file><body><trans-unit id="1">{}</trans-unit></body></file></xliff>'
_UNIT_2 = '<xliff version="2.0"><file id="f"><unit id="u">{}</unit></file></xliff>'
# By name: the file, the part that is repeated with its number, and what stands around the parts.
CASES = {
    "unclosed [": ("a.md", "[dog {} ", "{}"),
    "unclosed [ alone": ("a.md", "[", "dog {}"),
    "unclosed [ on each line": ("a.md", "[dog {}\n", "{}"),
    "unclosed ![": ("a.md", "![dog {} ", "{}"),
    "unclosed [a](": ("a.md", "[dog {}](", "{}"),
    "unclosed [a](<": ("a.md", "[dog {}](<", "{}"),
    "unclosed [^": ("a.md", "[^dog{}", "{}"),
    "unclosed (, {{ and <": ("a.md", "(dog {{{{ {} <a ", "{}"),
    "unclosed shortcodes": ("a.md", "{{% highlight %}}\ndog {}\n\n", "{}"),
    "escapes": ("a.md", "dog \\@a{} ", "{}"),
    "unclosed tags": ("a.html", "<b>dog {} <p>", "{}"),
    "formulas": ("a.html", "dog {} H<sub>2</sub>O ", "{}"),
    "segments of a unit, 1.2": (
        "a.xlf",
        '<mrk mtype="seg" mid="{0}">Dog {0}.</mrk> ',
        _UNIT_1.format("<source/><seg-source>{}</seg-source>"),
    ),
    "segments of a unit, 2": ("a.xlf", "<segment><source>Dog {}.</source></segment>", _UNIT_2),
    "codes of a unit": ("a.xlf", 'dog <x id="{}"/> ', _UNIT_1.format("<source>{}</source>")),
}


def seconds(path: Path) -> float:
    """Return the least processor time of two runs."""
    file, times = InputFile(path), []
    for _ in range(2):
        started = time.process_time()
        translate_document(read_document(file, format_of_file(file), ("en", "de")), list, may_be_empty=True)
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=500)
    parts, rows = parser.parse_args().parts, []
    with TemporaryDirectory() as folder:
        for case, (name, part, whole) in CASES.items():
            times = []
            for count in (parts, 10 * parts):
                (path := Path(folder, name)).write_text(whole.format("".join(map(part.format, range(count)))))
                times.append(seconds(path))
            rows.append([name, case, *(f"{one:.3f}" for one in times), f"{times[1] / times[0]:.1f}"])
    print(text_table(rows, ["File", "Case", f"Seconds, {parts} parts", str(10 * parts), "Ratio"]))


if __name__ == "__main__":
    main()
