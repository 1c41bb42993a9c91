"""Model cards, and models from the Hugging Face hub's cache."""

import shutil
from dataclasses import replace

import pytest
from huggingface_hub import ModelCard, constants

import oodnas
from oodnas.errors import StorageError
from tests.support import numbered_pairs, run_toy, write_corpus


def test_the_hubs_own_reader_finds_languages_scores_and_signatures(trained):
    card, scores = ModelCard.load(trained.model / "README.md"), trained.read_results()["tests"]["abroad"]
    assert (card.data.language, card.data.pipeline_tag) == (["xa", "xb"], "translation")
    (chrf,) = (one for one in card.data.eval_results if (one.dataset_name, one.metric_type) == ("abroad", "chrf"))
    assert (chrf.metric_value, chrf.metric_args) == (scores["chrf"], scores["chrf_signature"])
    assert 'oodnas.load("MODEL")' in card.text


def test_a_card_names_failures_and_no_folder_and_is_kept_once_edited(tmp_path):
    corpus = write_corpus(tmp_path / "<b>", numbered_pairs(60))
    line = ("data=files", "data.src=en", "data.tgt=de", f"data.train='{corpus}'", "method=transformer")
    path = run_toy(tmp_path / "run", *line).model / "README.md"
    assert "below copying the source" in (card := path.read_text())
    assert "from &lt;b&gt;" in card
    assert tmp_path.name not in card
    run_toy(tmp_path / "run", *line, "decode.beam=2")
    assert "a beam of 2" in path.read_text()
    path.write_text(edited := path.read_text().replace("## Data", "## Our data"))
    run_toy(tmp_path / "run", *line, "decode.beam=1")
    assert path.read_text() == edited


def test_a_hub_id_is_loaded_from_the_hubs_cache(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.chdir(tmp_path)
    repository, commit = tmp_path / "hub/models--owner--toy", "0" * 40
    shutil.copytree(trained.model, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    assert oodnas.load("owner/toy").translate(["kika mebe"]) == oodnas.load(trained.model).translate(["kika mebe"])
    with pytest.raises(StorageError, match="hub did not give one"):
        oodnas.load("owner/other")


def test_the_card_names_its_languages_by_their_standard_codes(trained):
    translator = oodnas.load(trained.model)
    config = translator.config.model_copy(update={"src": "english", "tgt": "fra_Latn"})
    assert "language:\n- en\n- fr\n" in replace(translator, config=config).card()
