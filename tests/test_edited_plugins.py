"""A run goes on only with the plugin code that it began with."""

import pytest
import yaml

from oodnas.config.request import compose_settings
from oodnas.errors import OtherRunError, SettingsError
from oodnas.plugins import code_fingerprints, load_plugins
from oodnas.problems.discrepancy import KERNELS
from tests.support import NARROW, run_toy

KERNEL = """from oodnas.problems.discrepancy import KERNELS, squared_distances
KERNELS["{}"] = lambda x, y, bandwidth: 1 / ({} + squared_distances(x, y) / bandwidth**2)
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for name in KERNELS.keys() - KERNELS.shipped:
        del KERNELS[name]


def test_an_edit_is_refused_unless_the_run_does_not_use_it_or_has_no_record(tmp_path):
    def run(used, unused):
        (tmp_path / "used.py").write_text(KERNEL.format("mine", used))
        (tmp_path / "unused.py").write_text(KERNEL.format("other", unused))
        return run_toy("run", "plugins=[used.py,unused.py]", "kernel.name=mine", NARROW, "until=search")

    run(1, 1)
    with pytest.raises(OtherRunError, match=r"other plugin code:\n  plugins\.mine"):
        run(20, 1)
    folder = run(1, 20)
    config = yaml.safe_load(folder.config.read_text())
    del config["fingerprints"]["plugins.mine"]
    folder.config.write_text(yaml.safe_dump(config))
    run(20, 1)


def test_a_file_that_the_plugin_imports_from_counts_too(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "kernel_parts.py").write_text("OFFSET = 1\n")
    found = []
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text("import kernel_parts\n" + KERNEL.format("mine", "kernel_parts.OFFSET"))
        load_plugins([f"{name}.py"])
        found.append(code_fingerprints({"mine"})["plugins.mine"])
        (tmp_path / "kernel_parts.py").write_text("OFFSET = 20\n")
    assert found[0] != found[1]


@pytest.mark.parametrize("key", ["kernel.name", "hypergradient.name", "select.name", "method.strategy"])
def test_a_plugins_part_given_as_a_preset_points_to_its_key(key):
    with pytest.raises(SettingsError, match=f"write {key}=mine"):
        compose_settings([f"{key.partition('.')[0]}=mine"])
