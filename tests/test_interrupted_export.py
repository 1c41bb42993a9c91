"""An export that is interrupted says so, and does not blame the model."""

import signal

import pytest
import torch

from oodnas.errors import SettingsError, Stopped
from oodnas.storage.interrupts import stopping_on_signals
from oodnas.translation import onnx_export


@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGINT, Stopped), (signal.SIGTERM, Stopped), (0, SettingsError)]
)
@pytest.mark.parametrize("fails", [True, False])
def test_an_interrupt_is_reported_whatever_torch_makes_of_it(monkeypatch, number, raised, fails):
    def export(*arguments, **options):
        """As torch's tracer does, turn an interrupt into another error, or go on after it."""
        try:
            if number:
                signal.raise_signal(number)
        except KeyboardInterrupt:
            pass
        if fails or not number:
            raise torch.onnx.OnnxExporterError("Failed to export the model")

    monkeypatch.setattr(torch.onnx, "export", export)
    with pytest.raises(raised), stopping_on_signals():
        onnx_export._graph(torch.nn.Identity(), (), [], [], [])
