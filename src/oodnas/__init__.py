"""Search for Transformer architectures that translate well outside their training domain.

>>> import oodnas
>>> translator = oodnas.load("runs/demo/ood/model")
>>> translator.translate(["Save the file."])
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from oodnas.errors import OodnasError

if TYPE_CHECKING:
    from os import PathLike

    from oodnas.decoding.translator import Translator

__version__ = "0.1.0"
__all__ = ["OodnasError", "__version__", "load"]


def load(folder: str | PathLike[str], device: str = "auto") -> Translator:
    """Open a model folder, or the run folder that holds it."""
    from oodnas.decoding.translator import Translator  # torch takes seconds to import

    return Translator.load(folder, device)
