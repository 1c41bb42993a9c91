"""A step of every method and hypergradient on fake CUDA tensors, which show a wrong device or a value read back."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import DEFAULT, ROOT, small

NARROW = "space.operations=[ffn,identity]"
FIRST_ORDER = "hypergradient=first_order"
UNSEARCHED = ("transformer", "random", "convolutional", "no_nas")
METHODS = sorted(path.stem for path in ROOT.glob("conf/method/*.yaml"))
WHOLE_SPACE = "hypergradient=first_order space.include=[rotary]"
EXAMPLE = f"perturbation=example hypergradient=first_order {NARROW}"
LINES = [
    *(f"method={method}" for method in UNSEARCHED),
    *(
        f"method={method} {FIRST_ORDER} data.pseudo_ood=true data.max_pairs=300 {NARROW}"
        for method in METHODS
        if method not in UNSEARCHED
    ),
    *(f"hypergradient={name} {NARROW}" for name in ("darts", "unrolled", "sama")),
    *(f"hypergradient={name} hypergradient.iterations=1 {NARROW}" for name in ("neumann", "cg")),
    *(f"{DEFAULT} hypergradient={name} search.warmup_steps=0 hypergradient.every=1" for name in ("darts", "sama")),
    f"method=bilevel compute.pass_tokens=32 compute.checkpointing=true {NARROW}",
    "method=convolutional recipe.copying_start=true",
    "architecture=recommended recipe=robust",
    "space=wide method=random recipe=robust select=halving",
    WHOLE_SPACE,
    EXAMPLE,
]
# `python -m benchmarks.fake_cuda`, with the savings of conftest.py.
PROGRAM = """
import gc, pytest
from benchmarks.fake_cuda.__main__ import main
from tests.hydra_cache import cache_presets
gc.set_threshold(100_000)
cache_presets(pytest.MonkeyPatch())
main()
"""


def test_every_step_stays_on_the_device():
    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("the fake CUDA device needs Linux and g++")
    commands = {line: " ".join(small("out=unused", *line.split())) for line in LINES}
    module = [sys.executable, "-c", PROGRAM]
    process = subprocess.run(module, input="\n".join(commands.values()), cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    outcomes = {line: json.loads(process.stdout)[command] for line, command in commands.items()}
    for line, outcome in outcomes.items():
        assert "error" not in outcome, f"{line}\n{outcome['error']}"
        assert (
            outcome["launches"]["_fused_adamw_" if "recipe=robust" in line or DEFAULT in line else "_fused_adam_"] > 0
        ), line
        assert (outcome["copies_to_host"] > 0) == (line == EXAMPLE), line
