"""The pseudo out-of-domain split, and the two choices that are made on it."""

import math
import random
import re
from itertools import islice

import pytest

from oodnas.data.prepare import prepare
from oodnas.errors import DataError
from oodnas.model.architecture import SHIPPED, Architecture
from oodnas.problems.program import Program
from oodnas.search import trials as trials_module
from oodnas.search.selection import derive, likeliest, without_equivalents
from oodnas.search.trials import Contender, Standings
from oodnas.storage.files import write_json
from oodnas.training.phase import Phase
from tests.support import NODES, cli, run_toy, small_settings, space_of, training_pairs, write_corpus

SHORTLIST = ("select=shortlist", "select.size=2", "select.steps=2", "hypergradient=first_order", "data.max_pairs=300")


def prepared(folder, sources):
    corpus = write_corpus(folder / "corpus", [(source, source[::-1]) for source in sources])
    data = small_settings().data.with_pseudo_ood()
    clean = data.clean.model_dump() | {"near_copies": False, "references": False}  # some differ only in punctuation
    return prepare(data.parse(data.model_dump() | {"train": str(corpus), "src": "en", "tgt": "de", "clean": clean}))


def sentences(words, count, rng):
    return [" ".join(rng.choices(words, k=6)) for _ in range(count)]


def test_the_split_is_the_strange_topic_and_neither_training_nor_the_vocabulary_sees_it(tmp_path):
    rng = random.Random(0)
    usual = ["".join(rng.choices("abcdefgh", k=5)) for _ in range(60)]
    strange = ["qwzx", "zxqy", "wyqz", "xyzzy"]
    data = prepared(tmp_path, sentences(usual, 900, rng) + sentences(strange, 70, rng))
    assert len(data.pseudo_ood) > 55
    assert {word for source, _ in data.pseudo_ood for word in source.split()} == set(strange)
    assert not any("q" in source for source, _ in training_pairs(data))
    assert not any("q" in piece for piece in data.tokenizer.pieces())
    assert data.summary["dropped"]["stand_in"] == len(data.pseudo_ood)


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        ([f"line {n}" for n in range(50)], "needs 200"),
        ([f"yes {'!' * (n % 20)}{'?' * (n // 20)}" for n in range(300)], "only 1 different"),
        ([f"a b c d e f g h i j k l m n o p q {'!' * (n % 20)}{'?' * (n // 20)}" for n in range(300)], "much alike"),
    ],
)
def test_a_corpus_with_no_split_is_refused(tmp_path, sources, cause):
    with pytest.raises(DataError, match=f"{cause}.*select=top"):
        prepared(tmp_path, sources)


def test_held_out_judges_on_the_split_and_retrains_on_everything(tmp_path, monkeypatch):
    programs, step = [], Program.step
    monkeypatch.setattr(Program, "step", lambda program: programs.append(program) or step(program))
    results = run_toy(tmp_path, "method=held_out").read_results()
    aside = prepare(small_settings().data.with_pseudo_ood())
    lower, upper = (stream.pairs for stream in programs[0].streams)
    assert upper.source.tokens.tolist() == aside.encode(aside.pseudo_ood).source.tokens.tolist()
    assert len(lower) + len(upper) == results["data"]["kept"] > len(lower)


def test_a_run_that_keeps_the_split_out_is_scored_on_it(tmp_path, capsys):
    folder = run_toy(tmp_path, "method=transformer", "data.pseudo_ood=true", "data.max_pairs=300")
    results = folder.read_results()
    assert results["stand_in"]["pairs"] == results["data"]["dropped"]["stand_in"] == 300 - results["data"]["kept"]
    assert len(folder.pseudo_ood.read_text().splitlines()) == results["stand_in"]["pairs"]
    assert "Pseudo out-of-domain" in folder.report.read_text()
    assert cli("report", tmp_path, "--format", "csv") == 0
    assert f"stand_in_chrf,{results['stand_in']['chrf']}" in capsys.readouterr().out


def first(count, table):
    return list(islice(without_equivalents(likeliest(table)), count))


def test_the_likeliest_come_in_order_even_from_a_space_too_large_to_list():
    rng = random.Random(0)
    table = {node: {name: rng.random() for name in ("ffn", "glu", "conv_3")} for node in NODES}

    def likelihood(one):
        return math.prod(table[node][name] for node, (name,) in one.candidates().items())

    everything = list(likeliest(table))
    assert len(set(everything)) == len(everything) == 3**4
    assert everything == sorted(everything, key=likelihood, reverse=True)
    wide = space_of("space.per_layer=true", "model.layers=6").candidates
    assert len(first(50, {node: {name: rng.random() for name in names} for node, names in wide.items()})) == 50


def test_the_likeliest_architectures_give_up_the_closest_calls_first():
    table = {node: {"ffn": 0.9, "glu": 0.06, "conv_3": 0.04} for node in NODES}
    table["decoder.0"] = {"glu": 0.25, "conv_3": 0.4, "ffn": 0.35}
    found = first(3, table)
    assert found[0] == derive(table)
    assert found == [Architecture(("ffn", "ffn"), (name, "ffn")) for name in ("conv_3", "ffn", "glu")]


def test_moving_an_identity_makes_no_new_candidate():
    close = {"ffn": 0.5, "identity": 0.49, "glu": 0.01}
    table = {node: close if node.startswith("encoder") else {"ffn": 1.0} for node in NODES}
    assert [one.encoder for one in first(3, table)] == [("ffn", "ffn"), ("ffn", "identity"), ("identity",) * 2]


def test_the_best_trial_is_trained_in_full_and_a_broken_shortlist_resumes(
    tmp_path, tmp_path_factory, monkeypatch, capsys
):
    scores, tried, run = iter([10.0, 30.0, OSError("power cut"), 20.0]), [], Phase.run_steps

    def validate(_, pairs, title):
        assert pairs == prepare(small_settings(*SHORTLIST).data.with_pseudo_ood()).pseudo_ood
        if isinstance(score := next(scores), OSError):
            raise score
        return score

    monkeypatch.setattr(trials_module, "validation_chrf", validate)

    def counted(phase, *arguments):
        if phase.name != "search":
            tried.append((phase.step, len(phase.job.data.train)))
        run(phase, *arguments)

    monkeypatch.setattr(Phase, "run_steps", counted)
    with pytest.raises(OSError, match="power cut"):
        run_toy(tmp_path, *SHORTLIST)
    rescued = run_toy(tmp_path_factory.mktemp("rescued"), f"architecture={tmp_path}", "until=search")
    folder = run_toy(tmp_path, *SHORTLIST)

    results, rest = folder.read_results(), tried[0][1]
    trials = results["halving"]["rounds"][0]
    expected = [SHIPPED["transformer"], *first(2, results["search"]["stages"][-1]["operations"])]
    assert [trial["architecture"] for trial in trials] == [one.to_json() for one in expected]
    assert [trial["steps"] for trial in trials] == [2, 2, 2]
    assert tried == [(0, rest), (0, rest), (0, rest), (2, rest), (0, 300)]
    assert rest < 300
    assert Architecture.read(folder.architecture) == Architecture.read(rescued.architecture) == expected[1]
    assert not folder.trials.exists()
    assert cli("report", tmp_path) == 0
    assert re.search(rf"{re.escape(str(expected[1]))} +[\d,]+ +30.0\n", capsys.readouterr().out)


def test_an_edited_shortlist_inherits_no_score(tmp_path, monkeypatch):
    mine, tried, run = tmp_path / "mine.json", [], Contender._play
    line = (*SHORTLIST, "method=convolutional", f"select.also=[{mine}]", "until=search")

    def run_or_stop(phase, steps):
        tried.append(phase.architecture)
        if len(tried) == 3:
            raise OSError("power cut")
        return run(phase, steps)

    monkeypatch.setattr(Contender, "_play", run_or_stop)
    write_json(mine, SHIPPED["paper_darts"].to_json())
    with pytest.raises(OSError, match="power cut"):
        run_toy(tmp_path / "run", *line)
    write_json(mine, SHIPPED["paper_pdarts"].to_json())
    listed = [SHIPPED[name] for name in ("transformer", "paper_pdarts", "convolutional")]
    assert [trial.candidate for trial in Standings.read(run_toy(tmp_path / "run", *line)).rounds[0]] == listed
    assert tried[3:] == listed[1:]


def test_random_can_fill_the_shortlist(tmp_path):
    folder = run_toy(tmp_path, *SHORTLIST, "method=random", "method.draws=null", "until=search")
    assert [trial.candidate for trial in Standings.read(folder).rounds[0]][1:] == list(islice(space_of().draws(0), 2))
