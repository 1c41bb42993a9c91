"""The table of trained architectures, and the ranking of signals against it."""

import json

import pytest

from benchmarks.table import CORPORA, RESULTS, TRAINING, Corpus, draws, read_rows, settled
from benchmarks.table.report import report
from benchmarks.table.rows import train_row
from benchmarks.table.supernets import choices_of
from benchmarks.table.texts import TEXTS
from oodnas.model.architecture import SHIPPED, Architecture
from tests.support import small_settings, space_of


def test_a_row_has_its_curves_on_every_text_and_its_scores(monkeypatch):
    monkeypatch.setattr("benchmarks.table.texts._SHIFT_STEPS", 2)
    settings = small_settings("train.steps=8", "data.pseudo_ood=true", "data.max_pairs=300")
    row = json.loads(
        json.dumps(train_row(settings, Corpus("xb", "", {"abroad": ""}, 1), "one", SHIPPED["transformer"]))
    )
    assert list(row["nll"]) == ["1", "2", "4", "8"]
    assert row["nll"]["1"].keys() == TEXTS.keys()
    assert row["nll"]["8"]["clean"] < row["nll"]["1"]["clean"] < row["nll"]["1"]["worst_case"]
    assert row["scores"].keys() == {"valid", "abroad"}


def test_signals_are_ranked_against_the_domain_that_choices_may_use():
    names = [f"draw-{number}" for number in range(5)]
    rows = [
        {
            "name": name,
            "text": "",
            "architecture": Architecture((f"sep_conv_{3 + 2 * rank}", "ffn"), ("ffn", "ffn")).to_json(),
            "scores": {"valid": {"chrf": 9}, "gnome": {"chrf": rank}, "flores": {"chrf": -rank}},
            "nll": {"150": {"clean": rank, "words": -rank}},
        }
        for rank, name in enumerate(names)
    ]
    weights = {"encoder.0.0": {f"sep_conv_{3 + 2 * rank}": 0.1 * (1 + rank) for rank in range(5)}}
    paths = {text: dict(zip(names, [5, 4, 3, 1, 2], strict=True)) for text in TEXTS}
    text = report(CORPORA["igbo"], rows, [{"name": "paths-words", "seed": 0, "weights": weights, "paths": paths}])
    cells = {line.split("|")[1].strip(): line.replace("|", " ").split() for line in text.splitlines() if "|" in line}
    assert cells["its own loss after 150 steps"][-2:] == ["-1.00", "1.00"]
    assert cells["its path's loss in `paths-words`, seed 0"][-1] == "0.90"
    assert cells["`paths-words`, seed 0"][-1] == "1.00"


def test_an_architecture_is_spelled_out_for_each_layer():
    space = space_of("space=wide", "model.layers=2")
    for architecture in (SHIPPED["convolutional"], next(space.draws(0))):
        assert Architecture.from_choices(choices_of(architecture, list(space.candidates))) == architecture


@pytest.mark.parametrize("name", [path.stem for path in RESULTS.glob("*.jsonl") if path.stem in CORPORA])
def test_the_recorded_draws_are_those_that_the_command_would_train(name):
    planned = draws(settled("data=toy", "out=unused", *TRAINING), CORPORA[name].draws)
    recorded = [row for row in read_rows(RESULTS / f"{name}.jsonl") if row["name"].startswith("draw-")]
    assert recorded
    assert all(row["architecture"] == planned[row["name"]].to_json() for row in recorded)
