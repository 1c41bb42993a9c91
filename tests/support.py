"""Small models, batches and runs that many tests share."""

import random
import subprocess
import sys
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import torch
from hydra.core.override_parser.overrides_parser import OverridesParser

from oodnas.cli.main import main
from oodnas.config.auto import with_provisional_values
from oodnas.config.presets import Presets
from oodnas.config.request import Request
from oodnas.config.settings import ModelSettings, Settings
from oodnas.config.settings.keys import LOCATION_KEYS, is_under, with_values
from oodnas.data.batching import BatchStream
from oodnas.data.token_store import Sentences, TokenPairs, padded_offers
from oodnas.model.offer_inputs import OFFER_INPUTS
from oodnas.model.offers import Kind
from oodnas.model.operations import DECODER_ONLY, OPERATIONS
from oodnas.model.positions import POSITION_SCHEMES
from oodnas.model.seq2seq import Seq2Seq
from oodnas.model.space import Budget, SearchSpace
from oodnas.model.tokens import EOS, PAD
from oodnas.pipeline.run import run
from oodnas.problems.architecture import ArchitectureWeights
from oodnas.problems.baselines import two_level_program
from oodnas.problems.three_levels import three_level_program
from oodnas.training.trainer import Trainer
from oodnas.translation.beam import Beam
from oodnas.translation.torch_translator import TorchDecoder

ROOT = Path(__file__).resolve().parents[1]
OODNAS = Path(sys.executable).with_name("oodnas")
VOCAB = 23
NODES = ("encoder.0", "encoder.1", "decoder.0", "decoder.1")

DEFAULT = "program=ours"
NARROW = "space.operations=[ffn,glu,conv_3]"  # for a search whose candidates are beside the point
SMALL = {
    "experiment": "paper",
    "scale": "quick",
    "model.width": 16,
    "model.ffn": 24,
    "model.heads": 2,
    "model.layers": 1,
    "search.layers": 1,
    "search.steps": 3,
    "search.batch_tokens": 64,
    "train.steps": 4,
    "train.batch_tokens": 128,
    "data.held_out": 8,
    "log_every": 1,
}


def small(*overrides):
    """Overrides for a run of a second or so. Those given win. It is the paper's, unless `DEFAULT` is among them."""
    given = {override.partition("=")[0] for override in overrides}
    given |= {"experiment"} if DEFAULT in overrides else set()
    data = [] if "data" in given else ["data=toy", "data.tests.abroad.pairs=10"]
    return [*data, *(f"{key}={value}" for key, value in SMALL.items() if key not in given), *overrides]


@cache
def small_settings(*overrides):
    """Composing takes a quarter of a second, so plain values are set in a tree composed once for its presets."""
    line, defaults = small("out=unused", *overrides), Presets().compose(["data=toy", "scale=quick"]).unresolved
    plain = [text for text in line if text.partition("=")[0] in defaults.keys() - {"scale"}]
    plain = [text for text in plain if not is_under(text.partition("=")[0], LOCATION_KEYS)]
    values = {one.key_or_group: one.value() for one in OverridesParser.create().parse_overrides(plain)}
    tree = Request.composed([text for text in line if text not in plain]).command.tree
    tree = with_provisional_values(with_values(tree, values), Presets(), "quick")
    return Settings.parse(tree | {"command": line})


def space_of(*overrides):
    settings = small_settings(*overrides)
    return SearchSpace.from_settings(settings.space, settings.model.layers)


def budgeted_space(*overrides):
    settings = small_settings(*overrides)
    return SearchSpace.with_budget(settings.space, settings.model, settings.data.vocab_size)


def budget_of(settings, multiple):
    return Budget(multiple, settings.space.budget_on, settings.model, settings.data.vocab_size)


def run_toy(out, *overrides):
    return run(small_settings(*overrides).model_copy(update={"out": str(out)}))


def cli(*arguments):
    """Run the command in this process, and give its exit status."""
    argv = sys.argv[:]
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as ending:
        return ending.code
    finally:
        sys.argv[:] = argv
    return 0


def command(*arguments, **options):
    """Run the installed command in a process of its own."""
    return subprocess.run([OODNAS, *map(str, arguments)], capture_output=True, check=False, **options)


def write_corpus(prefix, pairs, languages=("en", "de")):
    for side, language in enumerate(languages):
        Path(f"{prefix}.{language}").write_bytes("".join(f"{pair[side]}\n" for pair in pairs).encode())
    return prefix


def numbered_pairs(count, start=0):
    return [(f"this is line {n} of the text", f"das ist Zeile {n} des Textes") for n in range(start, start + count)]


WORDS = ["".join(letters) for letters in product("bdgkl", "aeiou", "mnprs")]
DICTIONARY = {word: f"{word}zo" for word in WORDS}


def dictionary_pairs(count=400):
    """The target has the words in reverse, so that place is no clue."""
    rng = random.Random(0)
    sentences = [rng.sample(WORDS, 3) for _ in range(count)]
    return [(f"the {' '.join(words)}.", f"die {' '.join(map(DICTIONARY.get, words[::-1]))}.") for words in sentences]


def training_pairs(data):
    rows = np.arange(len(data.train))
    sides = (map(data.tokenizer.decode, side.padded(rows).tolist()) for side in (data.train.source, data.train.target))
    return list(zip(*sides, strict=True))


def only(part):
    """Candidates that put an operation in every node that can hold it, or make other decisions, joined by `+`."""
    if part not in OPERATIONS:
        decisions = dict.fromkeys(POSITION_SCHEMES, "positions") | dict.fromkeys(OFFER_INPUTS, "offers")
        return only("self_attention") | {decisions.get(name, "output_head"): (name,) for name in part.split("+")}
    return {node: ("ffn" if part in DECODER_ONLY and "encoder" in node else part,) for node in NODES}


def make_model(candidates, norm="before", dropout=0.0, vocab=VOCAB, seed=0, layers=2):
    """In float64, with no bias left at zero: a zero would hide leaks from padding."""
    torch.manual_seed(seed)
    settings = ModelSettings(width=8, ffn=12, heads=2, layers=layers, dropout=dropout, norm=norm)
    return _roughen(Seq2Seq(candidates, settings, vocab).double()).eval()


def _roughen(module):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return module


def random_sentences(lengths, seed=0, vocab=VOCAB):
    generator = torch.Generator().manual_seed(seed)
    return [[*torch.randint(4, vocab, (length - 1,), generator=generator).tolist(), EOS] for length in lengths]


def padded(lengths, seed=0, vocab=VOCAB):
    sentences = random_sentences(lengths, seed, vocab)
    return torch.tensor([sentence + [PAD] * (max(lengths) - len(sentence)) for sentence in sentences])


@torch.inference_mode()
def beam_search(model, source, size, length_penalty, limits=None, **options):
    limits = None if limits is None else limits.numpy()
    found = Beam(size, length_penalty, **options).search(TorchDecoder(model, source), source.numpy(), limits)
    return [best[0].tokens for best in found]


def made_up_offers(ids):
    """Each token is a word. It is offered as a copy and as two other pieces, and every third word ends a phrase."""
    rows = []
    for word, token in enumerate(ids[:-1]):
        first, second = (4 + (token * factor) % 5 for factor in (2, 3))
        candidates = {Kind.COPY: [token], Kind.BEST: [first, second]} | (
            {Kind.PHRASE: [second]} if word % 3 > 1 else {}
        )
        for kind, pieces in candidates.items():
            facts = kind == Kind.PHRASE, (token + kind) % 8, token % 7, token % 4 == 0
            rows += [(piece, word, word, kind, n, n == len(pieces) - 1, *facts) for n, piece in enumerate(pieces)]
    return np.array([*rows, (EOS, len(ids) - 1, len(ids) - 1, Kind.COPY, 0, 0, 0, 7, 6, 0)], np.int32)


def offers_for(source):
    return torch.from_numpy(padded_offers([made_up_offers(row[row != PAD].tolist()) for row in source]))


def token_pairs(count=40):
    lengths = [3 + n % 5 for n in range(count)]
    pairs = TokenPairs(*(Sentences.from_lists(random_sentences(lengths[::way], seed=way + 1)) for way in (1, -1)))
    return pairs.offered_by(made_up_offers)


def make_program(*overrides, dtype=torch.float64, device="cpu"):
    """The real three levels on a small supernet, with dropout on."""
    settings = small_settings("model.width=8", "model.ffn=12", *overrides)
    candidates = SearchSpace.from_settings(settings.space, settings.model.layers).candidates
    torch.manual_seed(0)
    model, alphas = (
        _roughen(module.to(dtype)).to(device)
        for module in (
            Seq2Seq(candidates, settings.model, VOCAB, settings.compute),
            ArchitectureWeights(candidates),
        )
    )
    lower, upper = (
        BatchStream(token_pairs(), 30, (0, 0, level), model.device, pass_tokens=settings.compute.pass_tokens)
        for level in (1, 2)
    )
    program = three_level_program if settings.method.shift == "learned" else two_level_program
    return program(settings, Trainer(model, lower, settings.search), alphas, upper)


def flat(vector):
    return torch.cat([part.detach().flatten() for part in vector])


def cosine(first, second):
    return (first / first.norm()).dot(second / second.norm()).item()
