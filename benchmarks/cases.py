"""The supernets that search steps are measured on: 2+2 layers, 8 heads, sentences of 16 tokens."""

from dataclasses import dataclass

import numpy as np
import torch

from oodnas.composition import compose_settings
from oodnas.data.token_store import Sentences, TokenPairs
from oodnas.model.architecture import search_space
from oodnas.model.operations import OPERATIONS
from oodnas.model.seq2seq import Seq2Seq
from oodnas.problems.program import Program
from oodnas.search.selection import ArchitectureWeights

LAYERS, HEADS, LENGTH = 2, 8, 16


def random_pairs(count: int, vocab_size: int) -> TokenPairs:
    rng = np.random.default_rng(0)
    return TokenPairs(*(Sentences.from_lists(rng.integers(4, vocab_size, (count, LENGTH)).tolist()) for _ in "st"))


@dataclass(frozen=True)
class Case:
    width: int
    ffn: int
    vocab_size: int
    tokens: int
    layers: int = LAYERS
    kept: tuple[str, ...] = tuple(OPERATIONS)

    def program(self, *overrides: str, device: str = "cpu") -> Program:
        sizes = [f"model.width={self.width}", f"model.ffn={self.ffn}", f"model.heads={HEADS}"]
        sizes += [f"model.layers={self.layers}"]
        space = {node: tuple(name for name in names if name in self.kept) for node, names in search_space().items()}
        settings = compose_settings(["data=toy", f"search.batch_tokens={self.tokens}", *sizes, *overrides])
        torch.manual_seed(0)
        model = Seq2Seq(space, settings.model, self.vocab_size, settings.compute).to(device)
        pairs = random_pairs(8 * self.tokens // LENGTH, self.vocab_size)
        return Program.for_search(settings, model, ArchitectureWeights(space).to(device), pairs, pairs)

    def first_order_work(self) -> float:
        """FLOP in the weight products of 7 forward passes: 3 for level I, and 2 each for levels II and III."""
        square = self.width**2
        attention, convolutions, glu = 4 * square, (1 + 3 + 5) * square, 2 * square
        dynamic = self.width * HEADS * (3 + 7 + 11 + 15)
        node = 2 * self.width * self.ffn + attention + convolutions + glu + dynamic
        encoder, decoder = attention + 2 * node, 2 * attention + 2 * (node + attention)
        return 7 * 2 * self.tokens * (LAYERS * (encoder + decoder) + self.width * self.vocab_size)


LARGEST = (
    "ffn",
    "self_attention",
    "conv_3",
    "glu",
    "sep_conv_11",
    "cross_attention",
)  # the worst that pruning can leave
CASES = {
    "small": Case(128, 512, 4000, 2048),
    "paper": Case(512, 2048, 32000, 4096),
    "last stage": Case(512, 2048, 32000, 4096, layers=6, kept=LARGEST),
}
