"""Pretrained translators: the same output as transformers gives, under our text handling, and tuned in our runs."""

import json
import os
import pickle
import shutil
from contextlib import nullcontext

import pytest
import torch

import oodnas
from oodnas.errors import OodnasError, SettingsError, StorageError
from oodnas.model.pretrained import PretrainedSeq2Seq
from oodnas.storage.run_folder import RunFolder
from oodnas.training.phase import Phase
from oodnas.translation.loading import load_translator
from oodnas.translation.pretrained.languages import choose_code
from oodnas.translation.text.handling import TextHandler, TextOptions
from oodnas.translation.text.vocabularies import SpelledVocabulary
from tests.support import cli, small_settings, write_corpus

transformers = pytest.importorskip("transformers")
from tests.tiny_pretrained import FAMILIES, build, sentence_pairs  # noqa: E402

SOURCES = [source for source, _ in sentence_pairs(5, seed=1)]
# By family: the source's prefix, the tokeniser's options, and the forced first token.
BY_HAND = {
    "t5": ("translate English to German: ", {}, None),
    "madlad": ("<2de> ", {}, None),
    "marian": ("", {}, None),
    "marian_to_many": (">>deu<< ", {}, None),
    "m2m_100": ("", {"src_lang": "en"}, "__de__"),
    "nllb": ("", {"src_lang": "eng_Latn"}, "deu_Latn"),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {family: build(family, tmp_path_factory.mktemp("pretrained") / family) for family in FAMILIES}


def generated(name, family, sources, beam, limit=True):
    """Translate as the documentation of transformers says, one sentence at a time."""
    prefix, options, forced = BY_HAND[family]
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    model, results = transformers.AutoModelForSeq2SeqLM.from_pretrained(name), []
    first = {"forced_bos_token_id": tokenizer.convert_tokens_to_ids(forced)} if forced else {}
    for source in sources:
        batch = tokenizer(prefix + source, return_tensors="pt")
        length = {"max_new_tokens": 2 * batch.input_ids.size(1) + 10, "forced_eos_token_id": tokenizer.eos_token_id}
        (ids,) = model.generate(**batch, **first, **(length if limit else {"max_new_tokens": 200}), num_beams=beam)
        results.append(tokenizer.decode(ids[2 if forced else 1 :], skip_special_tokens=True).strip())
    return results


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_our_output_is_that_of_generate(folders, family, beam):
    ours = oodnas.load(folders[family], src="English", tgt="de").translate(
        SOURCES, beam=beam, split=False, protect=False
    )
    assert ours == generated(folders[family], family, SOURCES, beam)
    assert len(set(ours)) > 1


@pytest.fixture(scope="module")
def t5_small():
    try:
        return oodnas.load("google-t5/t5-small", src="en", tgt="de")
    except StorageError as error:
        pytest.skip(f"t5-small cannot be downloaded: {error}")


def test_t5_small_translates_as_in_transformers_and_keeps_what_is_not_text(t5_small, tmp_path):
    plain = ["A man in a red shirt is riding a bike.", "I have 25 dogs, and they sleep in the garden.", "Where is it?"]
    for beam in (1, 4):
        assert t5_small.translate(plain, beam=beam) == generated("google-t5/t5-small", "t5", plain, beam, limit=False)
    (found,) = t5_small.translate(["- Send {count} files to anna@example.org. It costs 4,817.5 € 🙂"])
    assert [
        part for part in ("- ", "{count}", " an anna@example.org", "kostet 4,817.5 €", "🙂") if part not in found
    ] == []
    (page := tmp_path / "a.html").write_text("<p>The <b>dog</b> is in the garden.</p>")
    assert oodnas.translate_file(t5_small, page) == b"<p>Der <b>Hund</b> ist im Garten.</p>"


def test_the_scores_are_those_of_generate(folders):
    ours = oodnas.load(folders["marian"])
    (found,) = ours.translate_n_best(["A dog runs."], 3, beam=3, split=False, protect=False)
    batch, end = ours.tokenizer.original("A dog runs.", return_tensors="pt"), 0
    options = {"num_return_sequences": 3, "output_scores": True, "return_dict_in_generate": True}
    length = {"max_new_tokens": 2 * batch.input_ids.size(1) + 10, "forced_eos_token_id": end}
    theirs = ours.model.generate(**batch, num_beams=3, **options, **length).sequences_scores.tolist()
    assert [one.score for one in found] == pytest.approx(theirs, abs=1e-4)


def test_a_number_is_found_again_in_the_targets_spelling(folders):
    vocabulary = SpelledVocabulary(oodnas.load(folders["marian"]).tokenizer)
    handler = TextHandler(vocabulary, "en", 100)
    (sentence,) = handler.take_apart("A man sees 1,000.5 and 1 on %s.", TextOptions())
    assert vocabulary.subwords.decode(sentence.ids) == "A man sees 1,000.5 and 1 on X1."
    (ids,) = vocabulary.subwords.encode(["Ein Mann sieht auf X1 1 und 1.000,5."], 1)
    assert handler.write(sentence, ids, TextOptions()) == "Ein Mann sieht auf %s 1 und 1,000.5."


@pytest.mark.parametrize(
    ("wanted", "code"),
    {
        "ig": "ibo_Latn",
        "Hausa": "hau_Latn",
        "sw": "swh_Latn",
        "ar": "arb_Arab",
        "ary": "ary_Arab",
        "zh": "zho_Hans",
        "zh-TW": "zho_Hant",
        "pt-BR": "por_Latn",
        "nb": "nob_Latn",
        "no": "nob_Latn",
        "nn": "nno_Latn",
        "fa": "pes_Arab",
        "ms": "zsm_Latn",
        "id": "ind_Latn",
        "tl": "tgl_Latn",
        "tw": "twi_Latn",
        "ak": "aka_Latn",
        "om": "gaz_Latn",
        "ne": "npi_Deva",
        "mg": "plt_Latn",
        "ks_Deva": "kas_Deva",
        "ps": "pbt_Arab",
        "ff": "fuv_Latn",
        "qu": "quy_Latn",
    }.items(),
)
def test_an_ordinary_code_finds_nllbs(wanted, code):
    assert choose_code(wanted, transformers.models.nllb.tokenization_nllb.FAIRSEQ_LANGUAGE_CODES, "") == code


@pytest.mark.parametrize(
    ("family", "languages", "message"),
    [
        ("nllb", {"src": "en", "tgt": "Ibgo"}, r"no language 'Ibgo'. The nearest that it has: ibo_Latn \(Igbo\)"),
        ("m2m_100", {"src": "rw", "tgt": "en"}, "translates from no language 'rw'. The nearest"),
        ("t5", {"src": "en", "tgt": "ig"}, r"The nearest that it has: .*de \(German\)"),
        ("marian", {"src": "de", "tgt": "en"}, r"no language 'de'.*en \(English\)"),
        ("madlad", {"src": "en", "tgt": "ig"}, "translates into no language 'ig'"),
        ("marian_to_many", {}, "Choose with --src and --tgt"),
        ("t5", {}, "Choose with --src and --tgt"),
    ],
)
def test_a_language_that_the_model_lacks_is_refused(folders, family, languages, message):
    with pytest.raises(SettingsError, match=message):
        oodnas.load(folders[family], **languages)


@pytest.mark.parametrize(
    ("wanted", "codes", "code"),
    [
        ("pt-BR", "por pob", "pob"),
        ("pt", "pob por", "por"),
        ("pt-PT", "pob por", "por"),
        ("pt-BR", "pt pt_br pt_PT", "pt_br"),
        ("hr", "sh sl", "sh"),
        ("bs", "hbs slv", "hbs"),
        ("hr", "hbs hrv", "hrv"),
        ("fuv", "ff ha", "ff"),
        ("ms", "id", None),
        ("ckb", "ku", None),
        ("ary", "ar", None),
        ("nn", "no", None),
    ],
)
def test_a_code_finds_its_variety_and_no_other_language(wanted, codes, code):
    with nullcontext() if code else pytest.raises(SettingsError, match="no language"):
        assert choose_code(wanted, codes.split(), "") == code


@pytest.mark.parametrize(
    ("label", "source"), [("ROMANCE", "fr"), ("NORWAY", "nn"), ("ZH", "yue"), ("cpp", "kea"), ("sh", "hr")]
)
def test_a_marian_model_of_a_group_takes_its_members(folders, tmp_path, label, source):
    edit(shutil.copytree(folders["marian"], tmp_path / "model") / "tokenizer_config.json", source_lang=label)
    assert oodnas.load(tmp_path / "model", src=source).languages == (source, "de")


def test_one_of_ours_refuses_other_languages(trained):
    with pytest.raises(SettingsError, match="not fr to"):
        oodnas.load(trained.model, src="fr")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_code_of_a_folder_is_run(folders, tmp_path):
    folder, sprung = shutil.copytree(folders["marian"], tmp_path / "model"), tmp_path / "sprung"
    wanted = (model := oodnas.load(folder)).translate(SOURCES)
    (folder / "own.py").write_text(f"import os; os.mkdir({str(sprung)!r})")
    own = {"AutoConfig": "own.A", "AutoModelForSeq2SeqLM": "own.B", "AutoTokenizer": ["own.C", None]}
    edit(folder / "config.json", auto_map=own, attn_implementation="owner/kernel")
    edit(folder / "tokenizer_config.json", auto_map=own)
    (folder / "model.safetensors").unlink()
    torch.save(model.model.state_dict(), folder / "pytorch_model.bin")
    assert oodnas.load(folder).translate(SOURCES) == wanted
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(Trap(sprung), 2))
    with pytest.raises(StorageError, match="cannot be read"):
        oodnas.load(folder)
    assert not sprung.exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "bert"}, "is a 'bert' model. Give a Marian"),
        ({"num_layers": 2}, "lacks weights, such as encoder.block.1"),
        ({"d_model": 2**17, "d_ff": 2**20}, "needs about .* GB of memory"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused(folders, tmp_path, changes, message):
    edit(shutil.copytree(folders["t5"], tmp_path / "model") / "config.json", **changes)
    with pytest.raises(OodnasError, match=message):
        oodnas.load(tmp_path / "model", src="en", tgt="de")


def test_corrections_are_learned_for_one_pair_of_languages(folders, tmp_path):
    learned = oodnas.learn(folders["m2m_100"], [("A dog runs.", "Da läuft er.")], tmp_path / "new", src="en", tgt="de")
    german, french = (oodnas.load(learned, src="eng", tgt=code).translate(["A dog runs."]) for code in ("deu", "fr"))
    assert german == ["Da läuft er."] != french


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    prefix = write_corpus(tmp_path_factory.mktemp("corpus") / "train", sentence_pairs(200))
    return ["data=files", "data.src=en", "data.tgt=de", f"data.train={prefix}", "data.held_out=4", "decode.beam=1"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tuned_model_has_learned_and_is_a_normal_folder(folders, corpus, tmp_path, family):
    quick = [
        "train.steps=200",
        "train.batch_tokens=300",
        "train.lr=0.02",
        "train.keep_start=0",
        "compute.precision=fp32",
    ]
    results = oodnas.run(*corpus, *quick, f"init_from={folders[family]}", f"out={tmp_path}").results
    assert results["training"]["valid_nll"] < 2.2  # a uniform guess has over 4
    assert results["start"]["tests"]["in_domain"]["chrf"] != results["tests"]["in_domain"]["chrf"]
    ours = oodnas.load(tmp_path).translate(SOURCES, split=False, protect=False)
    assert ours == generated(tmp_path / "model", family, SOURCES, beam=1)
    assert all(text.startswith("Ein ") for text in ours)
    scored = RunFolder(tmp_path).read_test("in_domain")
    assert oodnas.load(tmp_path).translate([source for source, _ in scored[0]]) == scored[1]
    assert "Before and after fine-tuning" in (tmp_path / "report.html").read_text()
    assert ("forbids commercial use" in (tmp_path / "model/README.md").read_text()) == (family == "nllb")
    for name in ("config.json", "generation_config.json"):
        before, after = (json.loads((folder / name).read_text()) for folder in (folders[family], tmp_path / "model"))
        assert after.items() >= {key: value for key, value in before.items() if key[0] != "_"}.items()


def embeddings(folder):
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).get_input_embeddings().weight.detach()


@pytest.mark.parametrize("freezes", [True, False])
def test_the_embeddings_are_trained_only_on_request(folders, corpus, tmp_path, freezes):
    line = [f"init_from={folders['marian']}", "train.steps=2", f"train.freeze_unseen={freezes}", f"out={tmp_path}"]
    oodnas.run(*corpus, *line)
    assert torch.equal(embeddings(tmp_path / "model"), embeddings(folders["marian"])) == freezes


@pytest.mark.parametrize(
    ("family", "tokens"),
    {
        "m2m_100": ["__bem__", "__efi__"],
        "nllb": ["efi_Latn"],
        "marian_to_many": [">>efi<<"],
        "madlad": ["<2efi>"],
    }.items(),
)
def test_tuning_adds_and_trains_the_tokens_of_new_languages(folders, tmp_path, family, tokens):
    tuned = tuned_for_new_languages(folders[family], tmp_path)
    new = [tuned.tokenizer.original.get_vocab()[token] for token in tokens]
    direction = tuned.tokenizer.direction
    assert set(new) <= {*direction.before_source, *direction.before_target}
    start = load_translator(folders[family], "cpu", "bem", "efi", adds_languages=True).model.get_input_embeddings()
    changed = (embeddings(tmp_path / "run/model") != start.weight).any(1)
    assert changed.nonzero().flatten().tolist() == new
    assert not any(token in tuned.tokenizer.decode(new) for token in tokens)


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_a_model_without_such_tokens_can_be_tuned_for_new_languages(folders, tmp_path, family):
    tuned_for_new_languages(folders[family], tmp_path)
    with pytest.raises(SettingsError, match="no language"):
        oodnas.load(tmp_path / "run", tgt="de")


def tuned_for_new_languages(start, folder):
    for code, lines in zip(("bem", "efi"), zip(*sentence_pairs(40), strict=True), strict=True):
        (folder / f"train.{code}").write_text("\n".join(lines))
    data = ["data=files", "data.src=bem", "data.tgt=efi", f"data.train={folder / 'train'}", "data.held_out=2"]
    oodnas.run(*data, "decode.beam=1", "train.steps=2", f"init_from={start}", f"out={folder / 'run'}")
    tuned = oodnas.load(folder / "run")
    assert tuned.languages == ("bem", "efi")
    return tuned


def test_a_checkpoint_without_embeddings_is_resumed_without_them(folders):
    def model(trained_tokens):
        network = transformers.AutoModelForSeq2SeqLM.from_pretrained(folders["t5"])
        return PretrainedSeq2Seq(network, small_settings().compute, trained_tokens)

    stored, resumed = model(()).state_dict(), model(None)
    resumed.load_state_dict(stored)
    resumed(torch.tensor([[5, 6]]), torch.tensor([[7, 8]])).smoothed.backward()
    assert resumed.state_dict().keys() == stored.keys()
    assert not resumed.network.get_input_embeddings().weight.grad.any()


def test_an_interrupted_tuning_ends_as_an_unbroken_one_and_keeps_the_licence(folders, corpus, tmp_path, monkeypatch):
    start = shutil.copytree(folders["t5"], tmp_path / "base")
    (start / "README.md").write_text("---\nlicense: cc-by-nc-sa-4.0\n---\n")
    line = [*corpus, f"init_from={start}", "train.steps=6", "checkpoint_every=2", "model.dropout=0.1"]
    whole, save = oodnas.run(*line, f"out={tmp_path / 'whole'}").folder, Phase.save
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(Phase, "save", lambda self, learner: save(self, learner) or 1 / (self.step - 4))
        oodnas.run(*line, f"out={tmp_path / 'broken'}")
    resumed = oodnas.run(f"out={tmp_path / 'broken'}").folder
    assert len({(folder / "model/model.safetensors").read_bytes() for folder in (whole, resumed)}) == 1

    assert oodnas.run(f"out={resumed}", "decode.beam=2").results["decode"]["beam"] == 2
    assert oodnas.load(resumed).config.decode.beam == 2
    card = (resumed / "model/README.md").read_text()
    assert all(text in card for text in ("license: cc-by-nc-sa-4.0", "base_model: base", "forbids commercial use"))
    assert str(tmp_path) not in card
    assert [cli("report", resumed, "--format", kind) for kind in ("text", "csv")] == [0, 0]


@pytest.mark.parametrize("override", ["model.width=64", "data.moses=true", "decode.repeat_penalty=1", "until=search"])
def test_a_setting_of_our_own_models_is_refused(folders, corpus, tmp_path, override):
    with pytest.raises(SettingsError, match=override.partition("=")[0]):
        oodnas.run(*corpus, f"init_from={folders['t5']}", override, f"out={tmp_path}")


def test_the_plan_refuses_a_model_that_cannot_fit_before_its_weights_are_read(folders, corpus, tmp_path, capsys):
    (huge := tmp_path / "huge").mkdir()
    edit(shutil.copy(folders["t5"] / "config.json", huge / "config.json"), d_model=2**17, d_ff=2**20)
    text = f"distillation.text={corpus[3].partition('=')[2]}.en"
    for overrides in ([f"init_from={huge}"], [f"distillation.teacher={huge}", text]):
        assert cli("plan", *corpus, *overrides) == 1
        assert "Choose a smaller model" in capsys.readouterr().err
