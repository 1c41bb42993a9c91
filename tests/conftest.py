import gc
import logging
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from oodnas.storage.run_folder import RunFolder
from tests.hydra_cache import cache_presets
from tests.support import run_toy

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
gc.set_threshold(100_000)  # Hydra and autograd make many short-lived objects


def pytest_runtest_setup():
    gc.freeze()  # every search ends with a collection, which need not walk all that has been imported so far


@pytest.fixture(scope="session", autouse=True)
def short_analysis():
    """Describing the shift of 1,000 sentences would take most of a tiny search's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("oodnas.problems.diagnostics.SAMPLE", 100)
        yield


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test touches the user's cache or reaches the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OODNAS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OODNAS_MIRROR", str(tmp_path_factory.mktemp("no-internet")))
        patch.setenv("PIP_NO_INDEX", "1")
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        patch.setenv("CUDA_VISIBLE_DEVICES", os.environ.get("OODNAS_TEST_GPUS", ""))
        yield


@pytest.fixture(scope="session", autouse=True)
def cached_presets():
    with pytest.MonkeyPatch.context() as patch:
        cache_presets(patch)
        yield


@pytest.fixture(autouse=True)
def restored_logger():
    """The command line sets up our logger for the whole process."""
    logger = logging.getLogger("oodnas")
    yield
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real corpora are not beside this checkout")
    return folder


@pytest.fixture
def finished(original, tmp_path):
    """A copy, free to be changed, of the run that the test's module calls `original`."""
    return RunFolder(shutil.copytree(original.path, tmp_path / "run"))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, private_cache):
    """A finished search and retraining that has really learned the toy language. Do not change it."""
    sizes = ["model.width=48", "model.ffn=96", "train.steps=400", "train.batch_tokens=384", "train.lr=0.01"]
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base  # the workers share one run
    with FileLock(base / "trained.lock"):
        if not (base / "trained.done").exists():
            run_toy(base / "trained", *sizes, "data=toy", "data.held_out=100", "train.validate_every=50")
            (base / "trained.done").touch()
    return RunFolder(base / "trained")
