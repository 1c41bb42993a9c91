"""`make table`: train the candidates that are not yet recorded, and print which text ranks them best."""

import argparse
import json
from pathlib import Path

from benchmarks.table import candidates, correlations, train_row
from oodnas.config.auto import settle
from oodnas.config.request import compose_settings
from oodnas.data.prepare import prepare
from oodnas.model.devices import choose_device, running_on, tune_allocator

CORPORA = {"igbo": ("ig", "mafand", ("gnome", "flores")), "german": ("de", "wmtnews", ("it", "medical"))}
CANDIDATES, STEPS = 20, 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", choices=CORPORA)
    parser.add_argument("--corpora", type=Path, help="a folder of en-ig/ and en-de/; without it, nothing is trained")
    options = parser.parse_args()
    record = Path(__file__).with_name(f"{options.corpus}.jsonl")
    rows = [json.loads(line) for line in record.read_text().splitlines()] if record.is_file() else []
    if options.corpora:
        target, name, tests = CORPORA[options.corpus]
        files = {f"data.{split}": f"{name}.{split}" for split in ("train", "valid", "test")}
        files |= {f"+data.tests.{test}": f"{test}.test" for test in tests}
        paths = (f"{key}='{options.corpora / f'en-{target}' / file}'" for key, file in files.items())
        line = ["data=files", "data.src=en", f"data.tgt={target}", *paths, "scale=quick", f"train.steps={STEPS}"]
        settings = settle(compose_settings([*line, "out=unused"]), device := choose_device("auto"))
        data = prepare(settings.data, quiet=True)
        tune_allocator()
        for architecture in candidates(settings, CANDIDATES)[len(rows) :]:
            with running_on(device), record.open("a") as file:
                rows.append(train_row(settings, data, architecture, device))
                print(json.dumps(rows[-1]), file=file)
    print(correlations(rows))


if __name__ == "__main__":
    main()
