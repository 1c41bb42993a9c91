"""Models that use the lexicon, from training to export."""

import json
import shutil

import pytest
from torch.testing import assert_close

import oodnas
from benchmarks.faults import outcome
from oodnas.data.lexicon.table import read_lexicon
from oodnas.errors import DataError
from oodnas.storage.run_folder import RunFolder
from oodnas.training.phase import Phase
from oodnas.translation.beam import Hypothesis
from oodnas.translation.scores import score
from oodnas.translation.translator import BaseTranslator
from tests.support import (
    DEFAULT,
    DICTIONARY,
    cli,
    command,
    dictionary_pairs,
    flat,
    make_program,
    run_toy,
    small,
    write_corpus,
)

RECOMMENDED = (DEFAULT, "select=top", "architecture=recommended")
SEARCHED = (DEFAULT, "search.warmup_steps=0", "hypergradient.every=1", "space.operations=[ffn,conv_3]")
SEARCHED += ("space.output_heads=[following,pointer]", "space.offers=[into_encoder,into_both]")
ODD = ["", " ", ".", "?!", "12", "-", "▁", "\x01", "İ", "中文", "😀", "a" * 60, "bam " * 30, "<b></b>", "e\u0301"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    prefix = write_corpus(tmp_path_factory.mktemp("corpus") / "text", dictionary_pairs(800))
    return "data=files", "data.src=en", "data.tgt=de", f"data.train={prefix}"


@pytest.fixture(scope="module")
def original(tmp_path_factory, corpus):
    steps = ("train.steps=60", "train.batch_tokens=256", "train.validate_every=60", "log_every=60")
    return run_toy(tmp_path_factory.mktemp("recommended"), *RECOMMENDED, *corpus, *steps)


@pytest.fixture(scope="module")
def exported(original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "onnx"
    assert cli("export", original.model, "--to", "onnx", "--out", folder) == 0
    return folder


@pytest.fixture(params=["torch", "onnx"])
def model(request, original, tmp_path):
    """A model folder that is free to be changed."""
    folder = original.model if request.param == "torch" else request.getfixturevalue("exported")
    return shutil.copytree(folder, tmp_path / "model")


def words_of(folder, text):
    return sorted(oodnas.load(folder).translate([text])[0].replace(".", " ").split())


def edit(folder):
    """Change the row of `bam`, delete those of `dun`, and add `wombat`."""
    text = (folder / "lexicon.tsv").read_text().replace("bam\tbamzo\t", "bam\tHaus\t")
    kept = [line for line in text.splitlines() if "dun" not in line.split("\t")[0]]
    (folder / "lexicon.tsv").write_text("\n".join([*kept, "wombat\tBeutler"]))


def test_edits_act_at_the_next_load(model):
    assert words_of(model, "the bam dun wombat.") == ["bamzo", "die", "dunzo", "wombat"]
    edit(model)
    assert words_of(model, "the bam dun wombat.") == ["Beutler", "Haus", "die", "dun"]
    assert words_of(model, "the Bam kis.") == ["Haus", "die", "kiszo"]
    (model / "lexicon.tsv").unlink()
    with pytest.raises(DataError, match=r"lexicon\.tsv is missing"):
        oodnas.load(model)


def test_edits_survive_further_training_and_fine_tuning(finished, tmp_path):
    edit(finished.model)
    edited = (finished.model / "lexicon.tsv").read_bytes()
    assert cli("run", f"out={finished.path}", "train.steps=62") == 0
    assert (finished.model / "lexicon.tsv").read_bytes() == edited
    pairs = [(f"{one[:-1]} emu.", f"{other[:-1]} Vogel.") for one, other in dictionary_pairs(99) if "dun" not in one]
    new = ("data=files", "data.src=en", "data.tgt=de", f"data.train={write_corpus(tmp_path / 'new', pairs)}")
    tuned = oodnas.run(*new, "data.held_out=8", f"init_from={finished.path}", "train.steps=2", f"out={tmp_path / 'b'}")
    for folder in (finished.model, tuned.folder):
        assert words_of(folder, "the bam dun wombat.") == ["Beutler", "Haus", "die", "dun"]
    lexicon = read_lexicon(RunFolder(tuned.folder).model)
    assert lexicon.word_for_word("emu") == "Vogel"
    assert lexicon.learned.keys() >= DICTIONARY.keys() - {"dun"}


def test_placeholders_numbers_terms_and_markup_are_kept(model):
    lines = ["the {name} bam %s.", "the dun 3,141.5 kis.", "the <b>bam</b> dun.", "the kis https://example.org/a bam."]
    kept = [["{name}", "%s"], ["3,141.5", "Kiste"], ["<b>", "</b>"], ["https://example.org/a", "Kiste"]]
    found = oodnas.load(model).translate(lines, glossary={"kis": "Kiste"})
    assert [[text.count(part) for part in parts] for text, parts in zip(found, kept, strict=True)] == [[1, 1]] * 4
    assert "<b>bamzo</b>" in found[2]
    assert not any("kiszo" in text or not text.isprintable() for text in found)


@pytest.mark.parametrize("protect", [True, False])
def test_odd_lines_are_translated_as_they_are_alone_and_onnx_equals_torch(original, exported, protect):
    lines, translator = [*ODD, *(source for source, _ in dictionary_pairs(9))], oodnas.load(original.model)
    found = translator.translate(lines, protect=protect)
    assert found[:2] == ODD[:2]
    assert found == translator.translate(lines, protect=protect, batch_size=1)
    assert found == oodnas.load(exported).translate(lines, protect=protect)


def test_an_int8_export_translates_alike(original, exported, tmp_path, monkeypatch):
    graphs = [(exported / name).read_bytes() for name in ("encoder.onnx", "decoder.onnx")]
    monkeypatch.setattr("oodnas.translation.onnx_export.trace", lambda _: graphs)  # tracing again is slow
    assert cli("export", original.model, "--to", "onnx", "--int8", "--out", tmp_path / "int8") == 0
    pairs, translations = original.read_test("in_domain")
    found = oodnas.load(tmp_path / "int8").translate(source for source, _ in pairs)
    assert [sorted(text[:-1].split()) for text in found] == [sorted(text[:-1].split()) for text in translations]


def test_the_stored_level_decides_which_words_are_put_back(model, monkeypatch):
    """Here the network always stops after two words."""
    translator = oodnas.load(model)
    (short,) = translator.tokenizer.encode(["die bamzo"], 1)
    monkeypatch.setattr("oodnas.translation.beam.Beam.search", lambda *_: [[Hypothesis(0.0, short[:-1], 0.0)]])
    config = json.loads((model / "config.json").read_text())
    assert (config["format"], config["put_back"] >= 0) == (3, True)
    for level, wanted in ((0, ["Obi", "bamzo", "die"]), (100, ["Obi", "bamzo", "die", "dunzo"])):
        (model / "config.json").write_text(json.dumps(config | {"put_back": level}))
        assert words_of(model, "the bam Obi dun") == wanted


def test_the_table_is_scored_in_the_results_the_console_and_the_report(finished, capsys):
    pairs, scores = finished.read_references("in_domain"), finished.read_results()["tests"]["in_domain"]
    table = [" ".join(["die", *(DICTIONARY[word] for word in source[4:-1].split())]) + "." for source, _ in pairs]
    wanted = score(table, pairs, "de")
    assert (scores["word_for_word_chrf"], scores["word_for_word_bleu"]) == (wanted["chrf"], wanted["bleu"])
    for arguments in (("run", f"out={finished.path}"), ("report", finished.path)):
        assert cli(*arguments) == 0
        assert f"{wanted['chrf']:.1f}" in capsys.readouterr().out.partition("word for word")[2]
    assert "word for word" in finished.report.read_text()


@pytest.mark.parametrize("experiment", ["baseline", "paper"])
def test_the_baseline_and_the_paper_ship_no_lexicon_but_are_compared_with_the_table(tmp_path, corpus, experiment):
    folder = run_toy(tmp_path, *corpus, f"experiment={experiment}", "space.operations=[ffn,glu]")
    assert not list(folder.model.glob("*.tsv"))
    assert not oodnas.load(folder.model).model.uses_lexicon
    scores = folder.read_results()["tests"]["in_domain"]
    assert scores["word_for_word_chrf"] > scores["copy_chrf"]


def test_a_word_list_back_translations_and_a_teachers_pairs_feed_it(original, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("OODNAS_CACHE", str(tmp_path / "cache"))
    made = {f"the emu {word}.": f"die {own} Vogel." for word, own in DICTIONARY.items()}
    back = {f"die {own} Fisch.": f"the cod {word}." for word, own in DICTIONARY.items()}
    translate = BaseTranslator.translate

    def translate_as_listed(self, texts, **options):
        texts = list(texts)
        return [(made | back)[text] for text in texts] if texts[0] in made | back else translate(self, texts, **options)

    monkeypatch.setattr(BaseTranslator, "translate", translate_as_listed)
    for name, lines in (("en", made), ("de", back), ("words.tsv", ["wombat\tBeutler"])):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
    more = [f"distillation.teacher={original.path}", f"distillation.text={tmp_path / 'en'}"]
    more += [f"back_translation.text={tmp_path / 'de'}", f"data.dictionary={tmp_path / 'words.tsv'}"]
    lexicon = read_lexicon(run_toy(tmp_path / "run", *RECOMMENDED, *corpus, *more, "until=train").model)
    assert (lexicon.word_for_word("emu cod wombat bam"), lexicon.fixed) == ("Vogel Fisch Beutler bamzo", {})


def test_a_killed_run_resumes_in_a_new_process_to_the_same_bytes(corpus, tmp_path, monkeypatch):
    line, save = (*RECOMMENDED, *corpus, "checkpoint_every=2"), Phase.save

    def save_and_die(phase, learner):
        save(phase, learner)
        raise OSError("power cut")

    whole, parts = run_toy(tmp_path / "whole", *line), RunFolder(tmp_path / "parts")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="power cut"):  # noqa: PT012
        patch.setattr(Phase, "save", save_and_die)
        run_toy(parts.path, *line)
    process = command("run", *small(*line, f"out={parts.path}"), text=True)
    assert "after step 2" in process.stderr
    assert outcome(parts) == outcome(whole)
    for name in ("lexicon.tsv", "config.json"):
        assert (parts.model / name).read_bytes() == (whole.model / name).read_bytes()


def test_it_can_be_planned(original, corpus, tmp_path, capsys):
    assert cli("plan", *small(*RECOMMENDED, *corpus, f"out={tmp_path / 'run'}")) == 0
    assert f"{original.read_results()['parameters']:,}" in capsys.readouterr().out
    assert not (tmp_path / "run").exists()


def test_micro_batches_equal_one_pass():
    programs = [make_program(*SEARCHED, "model.dropout=0.0", f"compute.pass_tokens={n}") for n in ("null", 8)]
    for program in programs:
        program.step()
    assert [len(program.weights.cur_batch.weights) > 1 for program in programs] == [False, True]
    for level in ("weights", "perturbation", "architecture"):
        assert_close(*(flat(getattr(program, level).module.parameters()) for program in programs))


@pytest.mark.parametrize("name", ["darts", "unrolled", "sama", "neumann", "cg"])
def test_every_hypergradient_passes_through_the_offers(name):
    program = make_program(*SEARCHED, f"hypergradient={name}")
    for _ in range(2):
        program.step()
    assert 1e-9 < program.measure()["architecture/indirect_gradient"] < float("inf")


def test_learning_teaches_other_sentences_and_keeps_the_users_rows(model, tmp_path):
    edit(model)
    pairs = [(f"the {word} emu.", f"die Vogel {own}.") for word, own in list(DICTIONARY.items())[-12:]]
    learned = oodnas.learn(model, [*pairs, ("kis gal", "Kiste")], tmp_path / "new")
    assert learned.new_entries["emu"] == "Vogel"
    assert words_of(learned, "the bam emu wombat.") == ["Beutler", "Haus", "Vogel", "die"]
    assert words_of(learned, "the kis gal bam.") == ["Haus", "Kiste", "die"]


def test_corrections_are_exported(original, exported, tmp_path, monkeypatch):
    graphs = [(exported / name).read_bytes() for name in ("encoder.onnx", "decoder.onnx")]
    monkeypatch.setattr("oodnas.translation.onnx_export.trace", lambda _: graphs)  # tracing again is slow
    learned = oodnas.learn(original.model, [("the bam.", "Ganz anders!")], tmp_path / "new")
    assert cli("export", learned.folder, "--to", "onnx", "--out", tmp_path / "onnx") == 0
    fixed, other = oodnas.load(tmp_path / "onnx").translate_with_doubts(["the bam.", "the bam emu."])
    assert (fixed.text, other.doubts) == ("Ganz anders!", [("emu", "unknown")])
