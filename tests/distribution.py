"""`make dist-check`: install oodnas as a user would, outside the checkout, then run, translate and export."""

import argparse
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
ROUTES = ("wheel", "sdist", "git", "uv")
SHORT_RUN = "data=toy search.steps=2 search.batch_tokens=128 train.steps=10 data.held_out=10 out=run"


def call(*command, **options):
    return subprocess.run([str(part) for part in command], check=True, **options)


def readme_lines(start, target):
    """The README's own install commands, aimed at `target` in place of the checkout."""
    lines = [line.partition("#")[0] for line in (ROOT / "README.md").read_text().splitlines() if line.startswith(start)]
    return [[target if word == "." else word for word in shlex.split(line)] for line in lines]


def check(route, target, place, python):
    call(python, "-m", "venv", place / "env")
    programs = place / "env/bin"
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment |= {"PATH": f"{programs}:{os.environ['PATH']}", "VIRTUAL_ENV": str(programs.parent)}
    environment |= {"OODNAS_CACHE": str(place / "cache"), "PIP_QUIET": "1"}
    environment |= dict.fromkeys(("PIP_CONSTRAINT", "UV_CONSTRAINT"), str(ROOT / "constraints.txt"))
    options = {"cwd": place, "env": environment}
    if route == "uv":
        call("pip", "install", "uv", **options)
    for line in readme_lines("uv pip install" if route == "uv" else "pip install", str(target)):
        call(*line, **options)
    call(programs / "oodnas", "--version", **options)
    started = time.perf_counter()
    call(programs / "oodnas", "--help", stdout=subprocess.DEVNULL, **options)
    print(f"--help took {time.perf_counter() - started:.2f} s")
    call(programs / "oodnas", "run", *SHORT_RUN.split(), **options)
    translated = call(
        programs / "oodnas", "translate", "run/model", input=b"a b\n\nc\n", stdout=subprocess.PIPE, **options
    )
    if translated.stdout.count(b"\n") != 3 or not (place / "run/report.html").is_file():
        sys.exit(f"{route}: the run or its translations are incomplete.")
    call("pip", "install", f"{target}[onnx]" if route != "git" else "oodnas[onnx]", **options)  # the installed one
    call(programs / "oodnas", "export", "run", "--to", "onnx", "--out", "export", **options)
    exported = call(programs / "oodnas", "translate", "export", input=b"a b\n\nc\n", stdout=subprocess.PIPE, **options)
    if exported.stdout != translated.stdout:
        sys.exit(f"{route}: the export translates otherwise than the model.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes", nargs="*", help=f"of {', '.join(ROUTES)}; by default all")
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    with TemporaryDirectory() as dist:
        call(
            sys.executable, "-m", "build", "--outdir", dist, ROOT, stdout=subprocess.DEVNULL
        )  # the wheel from the sdist
        wheel, sdist = (next(Path(dist).glob(pattern)) for pattern in ("*.whl", "*.tar.gz"))
        targets = {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}", "uv": wheel}
        for route in options.routes or ROUTES:
            with TemporaryDirectory() as place:
                check(route, targets[route], Path(place), options.python)
            print(f"{route}: passed", flush=True)


if __name__ == "__main__":
    main()
