"""Take a step under each line of overrides on standard input, and print what it launched or how it failed, as JSON."""

import json
import sys
import traceback

from benchmarks.fake_cuda import load_shim


def main() -> None:
    load_shim()
    from benchmarks.fake_cuda.device import fake_device
    from benchmarks.stepper import build

    outcomes = {}
    for line in sys.stdin.read().splitlines():
        with fake_device() as device:
            try:
                _, learner = build(line.split(), None, "cuda:0")
                learner.step()
            except Exception:
                outcomes[line] = {"error": traceback.format_exc()}
            else:
                outcomes[line] = {"launches": device.launches, "copies_to_host": device.copies_to_host}
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main()
