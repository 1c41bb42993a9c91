"""Search, retrain and evaluate from a checkout: `python engine.py data=toy`. The same as `oodnas run`."""

import sys

from oodnas.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
