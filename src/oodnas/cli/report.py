"""`oodnas report`: finished runs side by side."""

import os
from argparse import Namespace
from pathlib import Path

from oodnas.errors import StorageError
from oodnas.report.terminal import side_by_side
from oodnas.runs.folder import RunFolder


def main(options: Namespace) -> None:
    paths = [Path(folder).resolve() for folder in options.folders]
    root = os.path.commonpath([path.parent for path in paths])
    runs = {str(path.relative_to(root)): RunFolder(path) for path in paths}
    tests = []
    for run in runs.values():
        results = run.read_results()
        if not results:
            raise StorageError(f"{run.path} holds no results.json. Give the folders of finished runs.")
        tests.append({name: test["fingerprint"] for name, test in results["tests"].items()})
    if any(other != tests[0] for other in tests):
        raise StorageError("These runs were tested on different data. Report them one at a time.")
    print(side_by_side(runs))
