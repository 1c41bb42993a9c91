"""What is said of a model that cannot be used, and of text that looks wrong."""

import pytest

from oodnas.corpora.checks import doubts_about, untranslated_warning
from oodnas.translation.likelihood import is_still_improving
from oodnas.translation.scores import score, usability_warnings
from tests.support import cli, numbered_pairs, small, write_corpus

PAIR = ("They have opened %s, and it is 42 days old.", "Sie haben %s geöffnet, und es ist 42 Tage alt.")


@pytest.mark.parametrize(
    ("translation", "fault"),
    [
        (PAIR[1], None),
        (PAIR[1].replace("%s", "es"), "placeholders"),
        (PAIR[1].replace("42", "24"), "numbers"),
        (PAIR[1] + " und so" * 9, "loops"),
        ("Sie haben %s geöffnet, 42.", "length"),
        ("Krzywy wóz %s mógłby wkrótce przywłaszczyć 42", "below copying"),
    ],
)
def test_each_fault_is_flagged_alone(translation, fault):
    warnings = usability_warnings({"tests": {"news": score([translation], [PAIR], "de")}})
    assert [fault in warning and ";" not in warning for warning in warnings] == [True] * bool(fault)


def test_a_last_small_gain_is_not_still_improving():
    assert is_still_improving({100: 5.0, 200: 4.5, 300: 4.2})
    assert is_still_improving({100: 5.0, 200: 4.5, 300: 4.48}) is False
    assert is_still_improving({100: 5.0}) is None


def test_a_fault_on_several_tests_is_one_warning():
    lost = score([PAIR[1].replace("42", "24")], [PAIR], "de")
    assert usability_warnings({"tests": {"news": lost, "chat": lost}}) == [
        "The model loses numbers on news (100%), chat (100%)."
    ]


@pytest.mark.parametrize(
    ("pair", "doubts"),
    [
        (PAIR, []),
        (PAIR[::-1], ["swapped"]),
        ((PAIR[0], PAIR[1].lower()), ["de side looks lower-cased"]),
        ((PAIR[0].replace(",", " ,").replace(".", " ."), PAIR[1]), ["en side looks tokenised"]),
        ((PAIR[0], PAIR[1].replace("geöffnet", "ge@@ öffnet")), ["de side looks tokenised"]),
    ],
)
def test_text_that_looks_wrong_is_doubted(pair, doubts):
    found = list(doubts_about([pair] * 20, ("en", "de")))
    assert len(found) == len(doubts)
    assert all(doubt in text for doubt, text in zip(doubts, found, strict=True))


def test_a_few_untranslated_pairs_are_no_cause_for_doubt():
    assert untranslated_warning(3, 100) is None
    assert "107 of 502" in untranslated_warning(107, 502)


def test_a_run_warns_on_the_console_and_beside_the_scores_in_its_reports(tmp_path, capsys):
    train = write_corpus(tmp_path / "train", numbered_pairs(60))
    valid = write_corpus(tmp_path / "valid", [("Anna", "Anna"), ("Obi", "Obi"), PAIR])
    data = ("data=files", "data.src=en", "data.tgt=de", f"data.train={train}", f"data.valid={valid}")
    assert cli("run", *small(*data, "method=transformer", f"out={tmp_path / 'run'}")) == 0
    console = "".join(capsys.readouterr())
    assert all(words in console for words in ("lower-cased", "2 of 3 pairs are untranslated", "below copying"))
    page = (tmp_path / "run/report.html").read_text()
    assert page.index("below copying") < page.index("<details") < page.index("Trained on") < page.index("The worst")
    assert cli("report", tmp_path / "run") == 0
    text = capsys.readouterr().out
    assert text.index("below copying") < text.index("BLEU")
