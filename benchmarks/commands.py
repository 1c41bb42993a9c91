"""The wall time and peak memory of each command that users call, on a small input and a large one."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from oodnas.report.tables import text_table

DOCUMENTS = {
    "txt": lambda lines: "".join(f"{line}\n" for line in lines),
    "md": "\n\n".join,
    "html": lambda lines: "".join(f"<p>{line.replace('<', '&lt;')}</p>\n" for line in lines),
    "json": lambda lines: json.dumps({f"key{number}": line for number, line in enumerate(lines)}),
    "srt": lambda lines: "".join(f"{n + 1}\n00:00:00,000 --> 00:00:01,000\n{line}\n\n" for n, line in enumerate(lines)),
    "po": lambda lines: "".join(f'msgid {json.dumps(line, ensure_ascii=False)}\nmsgstr ""\n\n' for line in lines),
}


def cost_of(*arguments: object) -> list[str]:
    started, quiet = time.perf_counter(), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen([sys.executable, "-m", "oodnas", *map(str, arguments)], **quiet)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"This failed: oodnas {' '.join(map(str, arguments))}")
    return [f"{time.perf_counter() - started:.1f}", f"{usage.ru_maxrss / 1e6:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a finished run")
    parser.add_argument("corpus", help="the prefix of its training text")
    parser.add_argument("text", type=Path, help="source-language lines, of which 1,000 are the large input")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    options = parser.parse_args()
    lines = list(dict.fromkeys(options.text.read_text().splitlines()))[:1000]
    with TemporaryDirectory() as name:
        folder, languages = Path(name), ("--src", options.src, "--tgt", options.tgt)
        os.environ["OODNAS_CACHE"] = str(folder / "cache")

        def translating(model: Path, suffix: str, count: int) -> tuple[object, ...]:
            (path := folder / f"{count}.{suffix}").write_text(DOCUMENTS[suffix](lines[:count]))
            return "translate", model, "--input", path, "--output", folder / f"out.{suffix}", "--force"

        commands = {
            "--help": ("--help",),
            "inspect": ("inspect", options.corpus, *languages),
            "report": ("report", options.run, "--out", folder / "report.html"),
            "export to ONNX": ("export", options.run, "--to", "onnx", "--out", folder / "onnx"),
            "translate one line": translating(options.run, "txt", 1),
            "translate one line, ONNX": translating(folder / "onnx", "txt", 1),
            f"translate {len(lines):,} lines": translating(options.run, "txt", len(lines)),
            f"translate {len(lines):,} lines, ONNX": translating(folder / "onnx", "txt", len(lines)),
            **{f"translate 100 lines of {suffix}": translating(options.run, suffix, 100) for suffix in DOCUMENTS},
        }
        print(text_table([[title, *cost_of(*line)] for title, line in commands.items()], ["Command", "Seconds", "GB"]))


if __name__ == "__main__":
    main()
