"""Fine-tuning, weights for corpora, and back-translation."""

import numpy as np
import pytest
from torch.testing import assert_close

import oodnas
from oodnas.data.prepare import prepare
from oodnas.errors import DataError, OtherRunError, SettingsError
from oodnas.pipeline import back_translation
from oodnas.storage.run_folder import RunFolder, read_pairs
from oodnas.translation.torch_translator import Translator
from tests.support import numbered_pairs, run_toy, small_settings, training_pairs, write_corpus

LANGUAGES = ("xa", "xb")


@pytest.fixture
def tuning(trained, tmp_path):
    """A command that tunes the toy model on a domain in which every sentence ends with one more word."""
    pairs = [(source, f"{target} {target.split()[0]}") for source, target in trained.read_test("abroad")[0]]
    train, held_out = (write_corpus(tmp_path / n, own, LANGUAGES) for n, own in (("a", pairs[20:]), ("b", pairs[:20])))
    data = ["data=files", "data.src=xa", "data.tgt=xb", f"data.train={train}", f"data.valid={held_out}"]
    test = write_corpus(tmp_path / "c", trained.read_test("in_domain")[0][:20], LANGUAGES)
    return [*data, f"data.test={test}", f"init_from={trained.path}", "train.steps=10", "train.batch_tokens=200"]


def test_fine_tuning_keeps_the_model_learns_the_new_text_and_is_averaged_with_its_start(trained, tuning, tmp_path):
    runs = [
        oodnas.run(*tuning, f"train.keep_start={share}", f"out={tmp_path / str(share)}") for share in (0, 0.25, 0.99)
    ]
    start, (tuned, averaged, _) = oodnas.load(trained.model), (run.translator() for run in runs)
    assert tuned.architecture == start.architecture
    assert tuned.config.model == start.config.model.model_copy(update={"dropout": 0.0})
    assert tuned.tokenizer.model == start.tokenizer.model
    assert runs[0].results["training"]["valid_nll"] < 0.9 * runs[2].results["training"]["valid_nll"]
    assert_close(averaged.model.embedding, 0.75 * tuned.model.embedding + 0.25 * start.model.embedding)
    pairs = trained.read_test("abroad")[0][20:]
    seen = {token for ids in start.tokenizer.encode(side for pair in pairs for side in pair) for token in ids}
    assert set((tuned.model.embedding != start.model.embedding).any(1).nonzero().flatten().tolist()) == seen
    assert oodnas.run(*tuning, "train.keep_start=0", f"out={runs[0].folder}").results == runs[0].results


@pytest.mark.parametrize(
    ("override", "cause"),
    [("model.width=64", "keeps that"), ("architecture=paper_darts", "keeps that"), ("init_from=nowhere", "no trained")],
)
def test_what_fine_tuning_cannot_do_is_refused(tuning, tmp_path, override, cause):
    with pytest.raises(SettingsError, match=cause):
        oodnas.run(*tuning, override, f"out={tmp_path / 'run'}")
    assert not (tmp_path / "run").exists()


def test_fine_tuning_never_replaces_its_start(trained, tuning):
    with pytest.raises(SettingsError, match="would replace that model"):
        oodnas.run(*tuning, f"out={trained.path}")


def test_a_corpus_comes_round_as_often_as_its_weight_says(tmp_path):
    large, small = numbered_pairs(40), numbered_pairs(10, 100)
    train = [str(write_corpus(tmp_path / "a", large + large[:5])), {"path": str(write_corpus(tmp_path / "b", small))}]
    train[1]["weight"] = 2.5
    held_out, settings = str(write_corpus(tmp_path / "c", numbered_pairs(5, 200))), small_settings().data
    corpora = {
        "train": train,
        "valid": held_out,
        "test": str(write_corpus(tmp_path / "d", numbered_pairs(5, 300))),
        "src": "en",
        "tgt": "de",
    }
    data = prepare(settings.parse(settings.model_dump() | corpora))
    counts = dict(zip(training_pairs(data), np.bincount(data.epoch_rows()), strict=True))
    assert [counts[pair] for pair in large] == [1] * 40
    assert sorted(counts[pair] for pair in small) == [2] * 5 + [3] * 5


@pytest.fixture
def monolingual(trained, tmp_path):
    lines = list(dict.fromkeys(target for _, target in trained.read_test("abroad")[0][20:]))[:12]
    (tmp_path / "text").write_text("\n".join([*lines, "", lines[0]]) + "\n")
    return lines, ("method=transformer", f"back_translation.text={tmp_path / 'text'}")


def test_back_translation_trains_a_reverse_model_and_resumes(monolingual, tmp_path, monkeypatch):
    (lines, line), translate = monolingual, Translator.translate
    monkeypatch.setattr(back_translation, "_PART", 8)
    whole = run_toy(tmp_path / "whole", *line)
    reverse = oodnas.load(whole.reverse)
    assert (reverse.config.src, reverse.config.tgt) == ("xb", "xa")
    made = [pair for part in sorted(whole.back_translations.iterdir()) for pair in read_pairs(part)]
    assert made == list(zip(reverse.translate(lines), lines, strict=True))

    def stop_at_the_second_part(self, texts, **options):
        if texts == lines[8:]:
            raise KeyboardInterrupt
        return translate(self, texts, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Translator, "translate", stop_at_the_second_part)
        with pytest.raises(KeyboardInterrupt):
            run_toy(tmp_path / "stopped", *line)
    folders = whole, run_toy(tmp_path / "stopped", *line), run_toy(tmp_path / "without", line[0])
    first, resumed, without = ((folder.model / "model.safetensors").read_bytes() for folder in folders)
    assert first == resumed != without

    taken = run_toy(tmp_path / "taken", *line, f"back_translation.model={whole.reverse}")
    assert (taken.model / "model.safetensors").read_bytes() == first
    assert not taken.reverse.exists()
    (tmp_path / "text").write_text("other text\n")
    with pytest.raises(OtherRunError, match="back_translation"):
        run_toy(whole.path, *line)


def test_back_translation_refuses_the_wrong_direction_and_no_text(trained, monolingual, tmp_path):
    with pytest.raises(SettingsError, match="translates xa to xb"):
        run_toy(tmp_path / "run", *monolingual[1], f"back_translation.model={trained.path}")
    (tmp_path / "text").write_text("\n")
    with pytest.raises(DataError, match="is empty"):
        run_toy(tmp_path / "run", *monolingual[1])
    assert not RunFolder(tmp_path / "run").config.exists()
