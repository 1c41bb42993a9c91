"""The supernets that search steps are measured on: 2+2 layers, 8 heads, sentences of 16 tokens."""

from dataclasses import dataclass

import numpy as np
import torch

from oodnas.composition import compose_settings
from oodnas.data.batching import BatchStream
from oodnas.data.token_store import Sentences, TokenPairs
from oodnas.model.operations import OPERATIONS
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.space import SearchSpace
from oodnas.problems.baselines import two_level_program
from oodnas.problems.program import Program
from oodnas.problems.three_levels import three_level_program
from oodnas.search.selection import ArchitectureWeights
from oodnas.tokens import SPECIAL_PIECES
from oodnas.training.trainer import Trainer

LAYERS, HEADS, LENGTH = 2, 8, 16


def random_pairs(count: int, vocab_size: int) -> TokenPairs:
    rng = np.random.default_rng(0)
    return TokenPairs(
        *(Sentences.from_lists(rng.integers(len(SPECIAL_PIECES), vocab_size, (count, LENGTH)).tolist()) for _ in "st")
    )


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
        settings = compose_settings(["data=toy", f"search.batch_tokens={self.tokens}", *sizes, *overrides])
        whole = SearchSpace.from_settings(settings.space, self.layers).candidates
        space = {node: tuple(name for name in names if name in self.kept) for node, names in whole.items()}
        torch.manual_seed(0)
        model = Seq2Seq(space, settings.model, self.vocab_size, settings.compute).to(device)
        pairs = random_pairs(8 * self.tokens // LENGTH, self.vocab_size)
        lower, upper = (BatchStream(pairs, self.tokens, (0, 0, level), model.device) for level in (1, 2))
        program = three_level_program if settings.method.shift == "learned" else two_level_program
        return program(settings, Trainer(model, lower, settings.search), ArchitectureWeights(space).to(device), upper)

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
