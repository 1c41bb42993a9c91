"""What beam search needs of an inference engine."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from oodnas.data.token_store import Indices

Floats = NDArray[np.floating[Any]]
Array = Any  # the engine's array type, on its device. It must support NumPy's indexing and in-place addition


class Decoder(Protocol):
    """One batch in the middle of decoding. It starts with one hypothesis for each sentence."""

    def step(self, previous: Indices) -> Array:
        """From each hypothesis's last token, compute its next token's log-probabilities: [hypotheses, vocabulary]."""

    def select(self, hypotheses: Indices, sentences: Indices | None) -> None:
        """Keep these hypotheses of these sentences. `sentences` is None if no sentence is dropped."""

    def top(self, log_probs: Array, count: int) -> tuple[Floats, Indices]:
        """Return the highest values of each row and their indices, in any order."""

    def from_numpy(self, values: NDArray[Any]) -> Array: ...

    def to_numpy(self, values: Array) -> Floats: ...
