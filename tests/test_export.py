import ctranslate2
import pytest
import sentencepiece
import torch

import oodnas
from oodnas.errors import SettingsError, StorageError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.translation.ctranslate2 import export_ctranslate2
from tests.support import VOCAB, beam_search, cli, make_model, only, random_sentences, run_toy

PIECES = ["<pad>", "<unk>", "<s>", "</s>", *map(str, range(4, VOCAB))]
GREEDY = {"beam_size": 1, "suppress_sequences": [[piece] for piece in PIECES[:3]]}


@pytest.mark.parametrize(
    "architecture",
    [
        SHIPPED["transformer"],
        SHIPPED["paper_pdarts"],
        Architecture(("conv_1", "self_attention"), ("cross_attention", "self_attention")),
    ],
    ids=str,
)
def test_greedy_translations_and_scores_are_equal(tmp_path, architecture):
    model = make_model(architecture.candidates()).float()
    export_ctranslate2(model, PIECES, tmp_path)
    theirs = ctranslate2.Translator(str(tmp_path))
    for source in random_sentences([3, 6, 9]):
        words, batch = [[PIECES[token] for token in source[:-1]]], torch.tensor([source])
        (ours,) = beam_search(model, batch, 1, 0.0, torch.tensor([9]))
        (found,) = theirs.translate_batch(words, max_decoding_length=8, **GREEDY)[0].hypotheses
        assert found == [PIECES[token] for token in ours]
        log_probs = theirs.score_batch(words, words)[0].log_probs
        assert -sum(log_probs) / len(log_probs) == pytest.approx(model(batch, batch).nll.item(), rel=1e-4)


def test_what_it_cannot_express_is_refused_by_name(tmp_path):
    with pytest.raises(SettingsError, match="no layer for glu"):
        export_ctranslate2(make_model(SHIPPED["paper_darts"].candidates()), PIECES, tmp_path)
    for part in ("following", "into_encoder", "into_both"):
        with pytest.raises(SettingsError, match=f"no layer for {part}"):
            export_ctranslate2(make_model(only(part)), PIECES, tmp_path)
    with pytest.raises(SettingsError, match="norm=after"):
        export_ctranslate2(make_model(SHIPPED["transformer"].candidates(), "after"), PIECES, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_command_exports_a_model_that_translates_text(tmp_path):
    folder = run_toy(tmp_path, "method=transformer", "train.steps=60", "train.lr=0.02", "log_every=100")
    assert cli("export", folder.model, "--to", "ctranslate2") == 0
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "model-ctranslate2/tokenizer.model"))
    sources = [source for source, _ in folder.read_test("in_domain")[0]]
    theirs = ctranslate2.Translator(str(tmp_path / "model-ctranslate2"))
    for words, ours in zip(
        pieces.encode(sources, out_type=str),
        oodnas.load(folder.model).translate(sources, beam=1, protect=False),
        strict=True,
    ):
        (found,) = theirs.translate_batch([words], max_decoding_length=2 * len(words) + 11, **GREEDY)
        assert pieces.decode(found.hypotheses[0]) == ours
    assert cli("export", folder.model, "--to", "ctranslate2") == 1
    with pytest.raises(StorageError, match="is for CTranslate2 to run"):
        oodnas.load(tmp_path / "model-ctranslate2")
