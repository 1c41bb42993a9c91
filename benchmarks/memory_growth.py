"""Resident memory along a long search of the toy language, with its logging and checkpoints."""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from oodnas.storage.run_folder import RunFolder

SMALL_MODEL = "model.width=16 model.ffn=24 model.heads=2 model.layers=1 search.batch_tokens=64"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    steps, peaks = parser.parse_args().steps, {}
    with TemporaryDirectory() as name:
        line = f"-m oodnas run data=toy until=search search.steps={steps} {SMALL_MODEL} out={name}"
        with psutil.Popen([sys.executable, *line.split()], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                if (records := RunFolder(Path(name)).metrics.read()) and records[-1]["step"] < steps:
                    with suppress(psutil.Error):
                        tenth = 10 * records[-1]["step"] // steps
                        peaks[tenth] = max(peaks.get(tenth, 0), process.memory_info().rss)
                time.sleep(2)
    if process.returncode:
        sys.exit("The run failed.")
    print(f"Most resident MB in each tenth of {steps} steps:", *(f"{peak / 1e6:.0f}" for peak in peaks.values()))
    print(f"Last tenth over second: {peaks[9] / peaks[1]:.3f}")


if __name__ == "__main__":
    main()
