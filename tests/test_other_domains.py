"""Imitating another domain, `data.domain_text`, and the sizes and rates that halving varies."""

from itertools import islice

import numpy as np
import pytest
import torch

import oodnas
from oodnas.config.auto import settle
from oodnas.config.request import compose_settings
from oodnas.config.settings.keys import VARIED_KEYS
from oodnas.data.prepare import prepare
from oodnas.errors import DataError
from oodnas.model.architecture import SHIPPED
from oodnas.model.offers import Field
from oodnas.model.space import SearchSpace
from oodnas.pipeline.domain_text import with_domain_text
from oodnas.search.result import SearchResult
from oodnas.search.trials import Standings
from oodnas.search.variation import with_varied_settings
from oodnas.storage.files import write_json
from oodnas.training.imitation import imitating, judged_pairs
from tests.support import DEFAULT, NARROW, cli, make_program, run_toy, small_settings, write_corpus
from tests.test_mined import invented

NEW_WORDS = ["xylem", "quartz", "fjord"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The overrides for a corpus, and then for its domain's text."""
    folder = tmp_path_factory.mktemp("domain")
    lines = [f"{source} {' '.join(NEW_WORDS[: 1 + n % 3])}" for n, (source, _) in enumerate(invented(60, seed=2))]
    (folder / "domain.txt").write_text("\n".join(lines))
    corpus = ("data=files", "data.src=en", "data.tgt=de", f"data.train={write_corpus(folder / 'a', invented(800))}")
    return (DEFAULT, *corpus, "data.held_out=40", "data.vocab_size=600"), f"data.domain_text={folder / 'domain.txt'}"


def test_the_imitation_changes_sources_alone_and_its_lexicon_knows_less(files):
    settings = small_settings(*files[0])
    data = prepare(settings.data)
    clean = judged_pairs(data)
    changed = imitating(data, settings.imitation).once(clean)

    def unknown(pairs):
        words = [word for source, _ in pairs.decode(data.tokenizer) for word in source.strip(".").split()]
        return np.mean([not (entry := data.lexicon.entry(word)) or entry.seen < 3 for word in words])

    def evidence(share):
        pairs = data.with_offers(clean, share)
        return np.concatenate(pairs.offering.offers(pairs.source, np.arange(len(pairs))))[:, Field.EVIDENCE].mean()

    assert np.array_equal(changed.target.tokens, clean.target.tokens)
    assert unknown(changed) > unknown(clean) + 0.1
    assert evidence(settings.imitation.lexicon_share) < evidence(1.0) - 0.5


def test_a_domains_words_reach_level_two_and_a_word_list_that_a_run_can_take(files, tmp_path, capsys):
    line = (*files[0], files[1], NARROW, "search.steps=6", "select.steps=2", "select.size=1", "until=search")
    folder = run_toy(tmp_path / "run", *line)
    assert any(word in after for _, after in SearchResult.read(folder).shift_as_text.sentences for word in NEW_WORDS)
    assert Standings.read(folder).judged_on == "imitated"
    rows = folder.unknown_words.read_text().splitlines()
    assert rows[:4] == ["en\tde\tcount", "xylem\t\t60", "quartz\t\t40", "fjord\t\t20"]
    folder.unknown_words.write_text(filled := "\n".join([rows[0], "xylem\tholzteil\t60", *rows[2:]]))
    results = run_toy(folder.path, *line[:-1]).read_results()
    assert folder.unknown_words.read_text() == filled
    assert results["data"]["domain_text"]["unknown"] > 2 * results["data"]["domain_text"]["unknown_in_validation"]
    assert cli("report", folder.path) == 0
    assert "Level II's text" in capsys.readouterr().out
    again = run_toy(
        tmp_path / "again", *files[0], "architecture=recommended", f"data.dictionary={folder.unknown_words}"
    )
    assert oodnas.load(again.model).lexicon.entry("xylem").translations[0][0] == "holzteil"


def test_no_sentence_of_a_test_is_taken_as_the_domains(files, tmp_path):
    data, text = prepare(small_settings(*files[0]).data), tmp_path / "domain.txt"
    settings = small_settings(*files[0], f"data.domain_text={text}")
    data.tests["long"] = [("It is late. We go home.", "Es ist spät. Wir gehen heim.")]
    text.write_text("\n".join(["We go home.", *(source.upper() for source, _ in data.tests["in_domain"])]))
    with pytest.raises(DataError, match="all its lines are in a test"):
        with_domain_text(data, settings)
    text.write_text(f"{text.read_text()}\nxylem")
    assert with_domain_text(data, settings).domain_text == ["xylem"]


def test_level_two_moves_its_text_towards_the_domains():
    def distance(pulls):
        program, domain = make_program(DEFAULT, "search.warmup_steps=0", "lambda_mmd=20"), torch.full((8, 3), 7)
        level = program.perturbation
        level.domain = domain if pulls else None
        for _ in range(10):
            program.step()
        moved = (program.model.embed(level.cur_batch.source) + level.module(level.cur_batch)).mean(1)
        return (moved - program.model.embed(domain).mean(1)[0]).norm(dim=1).mean()

    assert distance(pulls=True) < 0.9 * distance(pulls=False)


def test_a_vocabulary_too_small_for_the_script_leaves_the_runs_own(files, caplog):
    data = prepare(small_settings(*files[0]).data)
    assert data.resized(262).tokenizer is data.tokenizer
    assert "too many characters for 262 pieces" in caplog.text


def settled(*overrides):
    return settle(compose_settings(["data=toy", "out=unused", "select.steps=400", *overrides]), torch.device("cpu"))


def varied(settings):
    draws = SearchSpace.from_settings(settings.space, settings.model.layers).draws(0)
    return list(islice(with_varied_settings(draws, settings), 60))


def test_every_size_and_rate_is_tried_both_ways_at_no_greater_cost():
    settings = settled()
    first, *others = varied(settings)
    assert not first.overrides
    assert all(len({dict(one.overrides).get(key) for one in others}) == 3 for key in VARIED_KEYS)
    for one in others:
        one.check(settings.model.layers, "a proposal")
        sizes = one.applied_to(settings).model
        assert sizes.layers * sizes.width**2 <= 1.15 * 2 * 128**2


@pytest.mark.parametrize(
    ("given", "fixed"),
    [
        *((f"{key}={value}", {key}) for key, value in (("model.layers", 2), ("train.lr", 0.006), ("model.width", 128))),
        *((f"{key}={value}", {key}) for key, value in (("recipe.invented_words", 0.3), ("data.vocab_size", 4000))),
        ("model=tiny", {"model.width", "model.layers"}),
        ("model.ffn=256", {"model.width"}),
        ("select.steps=399", {"data.vocab_size", "model.width", "model.layers"}),
        ("space.settings=[]", set(VARIED_KEYS)),
    ],
)
def test_what_the_user_sets_stays_fixed(given, fixed):
    assert VARIED_KEYS.keys() - {key for one in varied(settled(given)) for key, _ in one.overrides} == fixed


def test_a_model_ships_with_its_own_vocabulary_and_vocabularies_are_compared_on_the_same_text(files, tmp_path):
    write_json(path := tmp_path / "a.json", SHIPPED["recommended"].with_overrides({"data.vocab_size": 320}).to_json())
    line = [text for text in files[0] if "vocab_size" not in text]
    assert (
        len(oodnas.load(run_toy(tmp_path / "run", *line, f"architecture={path}", "select=top").model).tokenizer) == 320
    )
    rivals = ("architecture=recommended", "select=halving", f"select.also=[{path}]", "select.steps=1", "until=search")
    trials = Standings.read(run_toy(tmp_path / "trials", *line, *rivals)).rounds[0]
    small, usual = (one.nll for one in trials if one.candidate.uses_lexicon)
    assert small > 1.5 * usual  # it needs several times as many tokens, and neither has learned anything
