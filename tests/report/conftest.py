import shutil

import pytest

from oodnas.storage.files import write_json
from oodnas.storage.run_folder import RunFolder
from oodnas.translation.scores import score
from tests.report.support import PAIRS
from tests.support import run_toy


@pytest.fixture(scope="session")
def searched(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("searched"), "hypergradient=first_order")


@pytest.fixture
def add_run(searched, tmp_path):
    """Copies a real run, as if it had had these settings and got this many translations right."""

    def add(method, seed=0, right=20, pairs=PAIRS, method_=(), **settings):
        folder = RunFolder(tmp_path / f"run{len(list(tmp_path.iterdir()))}")
        shutil.copytree(searched.path, folder.path, ignore=shutil.ignore_patterns("checkpoints", "model"))
        config, results = folder.read_config(), folder.read_results()
        config["method"]["name"], config["fingerprints"]["tests.abroad"] = method, str(len(pairs))
        config["method"]["strategy"] = method if method in ("transformer", "random") else "differentiable"
        config["method"].update(method_)
        typed = [f"{key}={value}" for key, value in settings.items() if not isinstance(value, dict)]
        sections = {key: config[key] | value for key, value in settings.items() if isinstance(value, dict)}
        config["command"] += [f"method={method}", f"seed={seed}", *typed]
        folder.write_config(config | {"seed": seed} | settings | sections)
        translations = [pair[row < right] for row, pair in enumerate(pairs)]
        folder.write_test("abroad", pairs, translations)
        results["tests"]["abroad"] |= score(translations, pairs, "xb") | {"fingerprint": str(len(pairs))}
        write_json(
            folder.results, results | {"search": None if method in ("transformer", "random") else results["search"]}
        )
        return folder

    return add
