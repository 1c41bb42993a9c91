"""The supernets that search steps are measured on. All have 8 heads."""

from dataclasses import dataclass

from benchmarks.steps import Steps

HEADS = 8
FIRST_ORDER = "hypergradient=first_order"
LARGEST = ("ffn", "self_attention", "conv_3", "glu", "sep_conv_11", "cross_attention")  # the worst that pruning leaves


@dataclass(frozen=True)
class Case:
    width: int
    ffn: int
    vocab_size: int
    tokens: int
    layers: int = 2

    @property
    def overrides(self) -> list[str]:
        sizes = [f"model.width={self.width}", f"model.ffn={self.ffn}", f"model.heads={HEADS}"]
        search = [f"search.layers={self.layers}", f"search.batch_tokens={self.tokens}"]
        return ["scale=quick", f"data.vocab_size={self.vocab_size}", *sizes, *search]

    def first_order_work(self, steps: Steps) -> float:
        """Return the FLOP in the weight products of 7 passes: 3 for level I, and 2 for each level above it.

        Padding is not counted.
        """
        square, (source, target) = self.width**2, steps.tokens
        attention, convolutions, glu = 4 * square, (1 + 3 + 5) * square, 2 * square
        dynamic = self.width * HEADS * (3 + 7 + 11 + 15)
        node = 2 * self.width * self.ffn + attention + convolutions + glu + dynamic
        cross = 3 * attention // 2  # a layer's three cross-attentions do this much on each side
        encoder = decoder = self.layers * (attention + 2 * node + cross)
        return 7 * 2 * (source * encoder + target * (decoder + self.width * steps.vocab_size))


SMALL, PAPER, LAST_STAGE = Case(128, 512, 4000, 2048), Case(512, 2048, 32000, 4096), Case(512, 2048, 32000, 4096, 6)
