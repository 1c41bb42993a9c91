"""The table of trained architectures, and the ranking of signals against it."""

import json

import pytest

from benchmarks.table import CORPORA, RESULTS, TRAINING, Corpus, draws, read_rows, settled
from benchmarks.table.report import report
from benchmarks.table.rows import train_row
from benchmarks.table.supernets import SEARCHES, choices_of, probe_search
from benchmarks.table.texts import CRITERIA, TEXTS
from oodnas.model.architecture import SHIPPED, Architecture
from tests.support import small, small_settings, space_of


def test_a_row_has_its_curves_on_every_text_and_its_scores(monkeypatch):
    monkeypatch.setattr("benchmarks.table.texts._SHIFT_STEPS", 2)
    settings = small_settings("train.steps=8", "data.pseudo_ood=true", "data.max_pairs=300")
    row = json.loads(
        json.dumps(train_row(settings, Corpus("xb", "", {"abroad": ""}, 1), "one", SHIPPED["transformer"]))
    )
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
    paths = {text: dict(zip(names, map(figures, [5, 4, 3, 1, 2]), strict=True)) for text in TEXTS}
    masking = {
        text: {"encoder.0.0": {name: figures(w) for name, w in weights["encoder.0.0"].items()}} for text in TEXTS
    }
    searches = [
        {"name": "paths-words", "seed": 0, "weights": weights, "paths": paths},
        {"name": "mixture-words", "seed": 0, "weights": weights, "masking": masking},
    ]
    cells, final, of_weights = (
        {line.split("|")[1].strip(): line.replace("|", " ").split() for line in table.splitlines()}
        for table in report(CORPORA["igbo"], rows, searches).split("\n\n")[-3:]
    )
    assert cells["its own NLL after 150 steps"][-2:] == ["-1.00", "1.00"]
    assert cells["its own reliance after 150 steps"][-2:] == ["1.00", "-1.00"]
    assert cells["its path's NLL in `paths-words`, seed 0"][-1] == "0.90"
    assert cells["its path's reliance in `paths-words`, seed 0"][-1] == "-0.90"
    assert cells["masking, by NLL in `mixture-words`, seed 0"][-1] == "1.00"
    assert final["its own NLL after 150 steps"][-2:] == ["1.00", "-1.00"]
    assert of_weights["`paths-words`, seed 0"][-3:] == ["1.00", "-1.00", "-1.00"]


@pytest.mark.parametrize(
    ("decision", "default", "other", "label"),
    [
        ("output_head", "softmax", "pointer", "the head's"),
        ("positions", "sinusoidal", "rotary", "the position scheme's"),
    ],
)
def test_weights_are_also_ranked_without_a_decision_that_may_drown_the_rest(decision, default, other, label):
    rows = [
        {
            "name": f"draw-{rank}",
            "seed": 0,
            "text": "",
            "architecture": Architecture(
                (f"sep_conv_{3 + 2 * rank}", "ffn"), ("ffn", "ffn"), **{decision: default if rank else other}
            ).to_json(),
            "scores": {test: {"chrf": rank} for test in ("valid", "gnome", "flores")},
            "curves": {},
        }
        for rank in range(5)
    ]
    weights = {
        "encoder.0.0": {f"sep_conv_{3 + 2 * rank}": 0.1 * (1 + rank) for rank in range(5)},
        "output_head": {"softmax": 1},
        decision: {default: 0.01, other: 0.99},
    }
    table = report(CORPORA["igbo"], rows, [{"name": "one", "seed": 0, "weights": weights}]).split("\n\n")[-1]
    found = {line.split("|")[1].strip(): line.split("|")[2].strip() for line in table.splitlines()}
    assert (found["`one`, seed 0"], found[f"that, without {label}"]) == ("0.00", "1.00")


@pytest.mark.parametrize(("name", "signal"), [("paths-words", "paths"), ("mixture-clean", "masking")])
def test_a_search_is_probed_on_every_text(name, signal, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.table.texts._SHIFT_STEPS", 1)
    monkeypatch.setitem(SEARCHES, name, [*SEARCHES[name], "search.steps=2", "search.warmup_steps=1"])
    space = ("space=wide", "space.operations=[ffn,sep_conv_5,identity]", "space.output_heads=[softmax]")
    line = small(*space, "data.pseudo_ood=true", "data.max_pairs=300")
    found = probe_search(line, Corpus("xb", "", {"abroad": ""}, 1), name, {"one": SHIPPED["convolutional"]}, tmp_path)
    assert found[signal].keys() == TEXTS.keys()
    clean = found[signal]["clean"]
    assert (clean["one"] if signal == "paths" else clean["encoder.0.0"]["ffn"]).keys() == CRITERIA.keys()


def test_a_whole_runs_lead_is_over_the_baseline_of_its_seed_on_the_tests_that_no_choice_saw():
    def run(name, seed, chrf):
        scores = {"in_domain": 50, "it_valid": 90 * seed, "it": chrf, "medical": chrf + 2}
        about = {"name": name, "seed": seed, "seconds": 60 + 60 * seed, "choosing_seconds": 120, "machine": "AB"[seed]}
        return about | {"scores": {test: {"chrf": value} for test, value in scores.items()}}

    runs = [run("best", 1, 24), run("baseline", 0, 20), run("baseline", 1, 25), run("best", 0, 22)]
    (line,) = (line for line in report(CORPORA["german"], [], [], runs).splitlines() if "`best`" in line)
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
