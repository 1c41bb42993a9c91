"""Exports to ONNX. Tracing is slow, so each model holds many operations."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import oodnas
from oodnas.errors import DamagedError
from oodnas.model.architecture import FIXED_NODES, Architecture
from oodnas.model.offer_inputs import OFFER_INPUTS
from oodnas.model.operations import DECODER_ONLY, OPERATIONS
from oodnas.model.output_heads import OUTPUT_HEADS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.translation.beam import Beam
from oodnas.translation.onnx_export import trace
from oodnas.translation.onnx_translator import OnnxDecoder, OnnxEngine
from oodnas.translation.torch_translator import TorchDecoder
from tests.support import cli, make_model, offers_for, padded

HALVES = tuple(OPERATIONS)[::2], tuple(OPERATIONS)[1::2]


@pytest.mark.parametrize(
    ("half", "head", "way", "names"),
    [
        (0, "pointer", "nowhere", HALVES[0]),
        (1, "softmax", "nowhere", HALVES[1]),
        (0, "lexical", "into_encoder", ("self_attention", "ffn")),
        (1, "lexical_pointer", "into_both", ("self_attention", "cross_attention")),
        (1, "following", "nowhere", ("identity", "ffn")),
    ],
)
def test_every_operation_scheme_and_head_decodes_as_in_torch(half, head, way, names, monkeypatch):
    """The encoder reaches one half's output through the head, and the other's through cross-attention.

    A head sees only the last layer's output, so those that remain need few operations under them.
    """
    assert (len(POSITION_SCHEMES), len(OUTPUT_HEADS), len(OFFER_INPUTS)) == (2, 5, 3)
    for side in FIXED_NODES:  # both attentions are among the operations too
        monkeypatch.setitem(FIXED_NODES, side, ())
    encoder = tuple("identity" if name in DECODER_ONLY else name for name in names)
    architecture = Architecture(encoder, names, list(POSITION_SCHEMES)[half], head, way)
    assert "cross_attention" in names or head != "softmax"
    model = make_model(architecture.candidates(), ("before", "after")[half], layers=len(names) // 2).float()
    engine = OnnxEngine(*trace(model))
    for lengths, beam in (((1,), 1), ((7, 2, 30, 4), 1), ((5, 9), 3)):
        source, search = padded(lengths), Beam(beam, 0.6, 1.0).search
        given = [source, offers_for(source)][: 1 + model.uses_lexicon]
        with torch.inference_mode():
            ours = search(TorchDecoder(model, *given), source.numpy())
        theirs = search(OnnxDecoder(engine, *(part.numpy() for part in given)), source.numpy())
        assert [best.tokens for (best,) in theirs] == [best.tokens for (best,) in ours]
        assert np.allclose([best.score for (best,) in theirs], [best.score for (best,) in ours], rtol=1e-4)


def test_an_int8_export_translates_and_is_scored_without_torch(trained, tmp_path):
    folder = tmp_path / "export"
    assert cli("export", trained.path, "--to", "onnx", "--int8", "--out", folder) == 0
    pairs = [*trained.read_test("in_domain")[0], ("See https://example.org.", "Sie https://example.org.")]
    exported, original = (oodnas.evaluate(model, pairs)["chrf"] for model in (folder, trained.model))
    assert exported == pytest.approx(original, abs=1)
    sources, translator = [source for source, _ in pairs], oodnas.load(folder)
    together, alone = (translator.translate_n_best(sources, 1, batch_size=size) for size in (64, 1))
    assert [best.text for (best,) in together] == [best.text for (best,) in alone]
    assert [best.score for (best,) in together] == pytest.approx([best.score for (best,) in alone], abs=1e-4)
    assert (folder / "README.md").read_text().startswith((trained.model / "README.md").read_text()[:1000])

    (tmp_path / "pairs.tsv").write_text("xa\txb\nkika mebe\tnono\n")
    program = (
        "import sys, oodnas; from oodnas.cli.main import main; oodnas.load('export').translate(['kika']);"
        "main(['translate', 'export']); main(['evaluate', 'export', 'pairs.tsv']); sys.exit('torch' in sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", program], input=b"kika\n", cwd=tmp_path, capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    assert ran.stdout.decode().splitlines()[:1] == oodnas.load(folder).translate(["kika"])

    assert cli("export", trained.path, "--to", "onnx", "--out", folder) == 1
    shutil.copy(folder / "encoder.onnx", folder / "decoder.onnx")
    with pytest.raises(DamagedError, match=r"decoder\.onnx"):
        oodnas.load(folder)
