"""The table of trained architectures, and the ranking of signals against it."""

import json
from dataclasses import replace

import pytest

from benchmarks.table import CORPORA, RESULTS, TRAINING, Corpus, draws, read_rows, settled
from benchmarks.table.report import report
from benchmarks.table.rows import train_row
from benchmarks.table.signals import choices_of
from benchmarks.table.texts import CRITERIA, TEXTS
from oodnas.model.architecture import SHIPPED, Architecture
from tests.support import small_settings, space_of


def cells_of(table):
    rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    return {row[1]: list(filter(None, row[2:])) for row in rows}


@pytest.mark.parametrize("name", ["transformer", "recommended"])
def test_a_row_has_its_curves_on_every_text_and_its_scores(monkeypatch, name):
    monkeypatch.setattr("benchmarks.table.texts._SHIFT_STEPS", 2)
    settings = small_settings("train.steps=8", "data.pseudo_ood=true", "data.max_pairs=300")
    row = json.loads(json.dumps(train_row(settings, Corpus("xb", "", {"abroad": ""}, 1), "one", SHIPPED[name])))
    assert list(row["curves"]) == ["1", "2", "4", "8"]
    first, last = row["curves"]["1"], row["curves"]["8"]
    assert first.keys() == TEXTS.keys()
    assert first["clean"].keys() == CRITERIA.keys()
    assert last["clean"]["nll"] < first["clean"]["nll"] < first["worst_case"]["nll"]
    assert row["scores"].keys() == {"valid", "abroad"}


def test_signals_are_ranked_against_the_domain_that_choices_may_use_and_then_against_the_final_tests():
    def figures(value):
        return {"nll": value, "reliance": value}

    names = [f"draw-{number}" for number in range(5)]
    rows = [
        {
            "name": name,
            "seed": 0,
            "text": "",
            "architecture": Architecture((f"sep_conv_{3 + 2 * rank}", "ffn"), ("ffn", "ffn")).to_json(),
            "scores": {"valid": {"chrf": 9}, "gnome": {"chrf": rank}, "flores": {"chrf": -2 * rank}},
            "curves": {"150": {"clean": figures(rank), "words": figures(-rank)}},
        }
        for rank, name in enumerate(names)
    ]
    weights = {
        "encoder.0.0": {f"sep_conv_{3 + 2 * rank}": 0.1 * (1 + rank) for rank in range(5)},
        "output_head": {"softmax": 1},
    }
    runs = [
        {"name": "one", "seed": 0, "search": {"weights": weights}, "machine": "", "seconds": 1, "choosing_seconds": 1}
        | {"scores": {test: {"chrf": 1} for test in ("in_domain", "gnome", "flores")}}
    ]
    cells, final, of_weights = (cells_of(table) for table in report(CORPORA["igbo"], rows, runs).split("\n\n")[-4:-1])
    assert cells["its own NLL after 150 steps"] == ["-1.00 (-1.00)", "1.00 (1.00)"]
    assert cells["its own reliance after 150 steps"] == ["1.00 (1.00)", "-1.00 (-1.00)"]
    assert final["its own NLL after 150 steps"] == ["1.00 (1.00)", "-1.00 (-1.00)"]
    assert of_weights["`one`, seed 0"][-3:] == ["1.00 (1.00)", "-1.00 (-1.00)", "-1.00 (-1.00)"]


def test_a_signal_is_also_ranked_among_draws_with_the_same_head():
    """Here it ranks each head's draws rightly, and puts the worse head first."""
    rows = [
        {
            "name": f"draw-{rank}",
            "seed": 0,
            "text": "",
            "architecture": replace(SHIPPED["transformer"], output_head="lexical" if rank > 2 else "pointer").to_json(),
            "scores": {test: {"chrf": rank} for test in ("valid", "gnome", "flores")},
            "curves": {"150": {"clean": {"nll": 1 / (1 + rank), "reliance": (rank + 3) % 6}}},
        }
        for rank in range(6)
    ]
    cells = cells_of(report(CORPORA["igbo"], rows).split("\n\n")[-1])
    assert cells["its own reliance after 150 steps"] == ["-0.54 (1.00)"]


def test_a_whole_runs_lead_is_over_the_baseline_of_its_seed_on_the_tests_that_no_choice_saw():
    def run(name, seed, chrf):
        scores = {"in_domain": 50, "it_valid": 90 * seed, "it": chrf, "medical": chrf + 2}
        about = {"name": name, "seed": seed, "seconds": 60 + 60 * seed, "choosing_seconds": 120, "machine": "AB"[seed]}
        return about | {"scores": {test: {"chrf": value} for test, value in scores.items()}}

    runs = [run("best", 1, 24), run("baseline", 0, 20), run("baseline", 1, 25), run("best", 0, 22)]
    (line,) = (line for line in report(CORPORA["german"], [], runs).splitlines() if "`best`" in line)
    assert [cell.strip() for cell in line.split("|")[-4:-1]] == ["24.0 ± 1.4", "+2.0, -1.0", "3 on A; 4 on B"]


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
