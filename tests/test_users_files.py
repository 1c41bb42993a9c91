"""No command removes or replaces a file that it did not write, and damage to ours is noticed."""

import json
import shutil

import pytest
from safetensors.torch import load_file, save_file

import oodnas
from oodnas.data.prepare import prepare
from oodnas.errors import StorageError
from tests.support import ROOT, cli, run_toy, small_settings, training_pairs

LINE = ("method=transformer", "data.max_pairs=100")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return run_toy(tmp_path_factory.mktemp("original"), *LINE)


def test_training_further_keeps_what_the_user_put_in_the_run(finished):
    names = "model/README.md model/notes/a.txt checkpoints/train-best.safetensors checkpoints/weights-kept.safetensors"
    theirs = [finished.path / name for name in (*names.split(), "report.html", "translations/mine.txt", "trials/a.txt")]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    finished.remove_trials()
    assert run_toy(finished.path, *LINE, "train.steps=9", "checkpoint_every=1").read_results()["training"]["steps"] == 9
    assert [path.read_text() for path in theirs] == ["mine"] * len(theirs)
    with pytest.raises(StorageError, match=r"would replace your .*mine\.txt"):
        run_toy(finished.path, *LINE, "train.steps=9", "+data.tests.mine={toy:nearby,pairs:5}")


def test_a_config_of_the_users_own_is_not_taken_for_a_runs(tmp_path):
    (tmp_path / "config.yaml").write_text("format: 1\nmine: true\n")
    assert cli("run", "data=toy", f"out={tmp_path}") == 1
    assert (tmp_path / "config.yaml").read_text() == "format: 1\nmine: true\n"


@pytest.mark.parametrize("name", ["model/model.safetensors", "results.json", "references/abroad.tsv", "link"])
def test_a_report_replaces_no_other_file(finished, capsys, name):
    (finished.path / "link").symlink_to("results.json")
    before = (finished.path / name).read_bytes()
    assert cli("report", finished.path, "--format", "text", "--out", finished.path / name) == 1
    assert "left alone" in capsys.readouterr().err
    assert (finished.path / name).read_bytes() == before


@pytest.mark.parametrize("form", ["text", "markdown", "csv", "latex", "html"])
def test_a_report_replaces_an_earlier_one_and_keeps_a_link_to_it(original, tmp_path, form):
    (tmp_path / "link").symlink_to("report")
    for each in (form, "csv"):
        assert cli("report", original.path, "--format", each, "--out", tmp_path / "link") == 0
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "report").read_text().startswith("languages,")


DAMAGE = {"cut": lambda data: data[: len(data) // 16 * 8], "zeroed": lambda data: data[:-64] + bytes(64)}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_prepared_cache_is_rebuilt(tmp_path, monkeypatch, caplog, damage):
    monkeypatch.setenv("OODNAS_CACHE", str(tmp_path))
    settings = small_settings("data.train.pairs=100").data
    expected = training_pairs(prepare(settings))
    paths = list(tmp_path.glob("prepared/*/*"))
    assert len(paths) == 8
    for path in paths:
        content = path.read_bytes()
        path.unlink()  # the earlier file may still be mapped
        path.write_bytes(DAMAGE[damage](content))
        assert training_pairs(prepare(settings)) == expected
        assert f"{path} is damaged" in caplog.text


@pytest.mark.parametrize("model", ["today", "released"])
def test_zeroed_weights_are_refused_by_name(finished, model):
    if model == "released":
        shutil.copytree(ROOT / "tests/fixtures/release/best/model", finished.model, dirs_exist_ok=True)
    path = finished.model / "model.safetensors"
    content = path.read_bytes()
    path.write_bytes(content[:-8192] + bytes(4096) + content[-4096:])
    with pytest.raises(StorageError, match=r"model\.safetensors is damaged"):
        oodnas.load(finished.model)


def test_another_models_vocabulary_is_refused_and_weights_saved_by_other_tools_load(finished):
    path = finished.model / "tokenizer.model"
    content = path.read_bytes()
    path.write_bytes(content.replace(b"ka", b"kq"))
    with pytest.raises(StorageError, match=r"tokenizer\.model is damaged"):
        oodnas.load(finished.model)
    path.write_bytes(content)
    weights = {name: 2 * tensor for name, tensor in load_file(finished.model / "model.safetensors").items()}
    save_file(weights, finished.model / "model.safetensors")
    assert oodnas.load(finished.model).model.embedding.equal(weights["embedding"])


@pytest.mark.parametrize(
    ("sizes", "message"),
    [({"layers": 10_000_000}, "less than or equal to 256"), ({"layers": 256, "width": 16_384}, "does not fit")],
)
def test_a_models_sizes_are_checked_before_it_is_built(finished, monkeypatch, sizes, message):
    config = json.loads((finished.model / "config.json").read_text())
    (finished.model / "config.json").write_text(json.dumps(config | {"model": config["model"] | sizes}))
    monkeypatch.setattr("oodnas.translation.torch_translator.Seq2Seq", None)
    with pytest.raises(StorageError, match=message):
        oodnas.load(finished.model)


def test_another_number_of_heads_is_noticed(finished):
    path = finished.model / "config.json"
    path.write_text(path.read_text().replace('"heads": 2', '"heads": 4'))
    with pytest.raises(StorageError, match=r"config\.json is damaged"):
        oodnas.load(finished.model)


@pytest.mark.parametrize("name", ["model/model.safetensors", "model/tokenizer.model", "translations/abroad.txt"])
def test_the_same_command_mends_a_finished_run(original, finished, name):
    (finished.path / name).write_bytes(DAMAGE["cut"]((finished.path / name).read_bytes()))
    assert (run_toy(finished.path, *LINE).path / name).read_bytes() == (original.path / name).read_bytes()
