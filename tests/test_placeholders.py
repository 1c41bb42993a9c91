"""One grammar says what a placeholder is, for protecting it and for noticing that it was lost."""

import pytest

from oodnas.translation.scores import failure_rates
from oodnas.translation.text.spans import find_spans

PLACEHOLDERS = [
    *("%s", "%5.2f", "%lld", "%@", "%1$@", "%(name)s", "%<count>d", "%<PRIu64>", "%[2]d", "%1", "%L2", "%#@dogs@"),
    *("%,d", "%,.2f", "%(,.2f", "%1$,d", "%<s", "%<,d", "%<tm", "%1$tY", "%TB"),
    *("$HOME", "${HOME}", "$USER$", "$(CC)", "%PATH%", "%count%", "%{count}", "#NAME#", ":attribute"),
    *("{}", "{0:d}", "{0,number,#.##}", "{name!r:>8}", "{{ user.name | upper }}"),
]


@pytest.mark.parametrize("placeholder", PLACEHOLDERS)
def test_a_placeholder_is_protected_whole_and_its_loss_is_counted(placeholder):
    source, reference = f"We sold {placeholder} boats.", f"Wir verkauften {placeholder} Boote."
    assert [span.text for span in find_spans(source)] == [placeholder]
    rates = failure_rates([reference, "Wir verkauften Boote."], [(source, reference)] * 2)
    assert (rates["lost_placeholders"], rates["lost_numbers"]) == (50, None)


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("It rose 5%,and fell", ["5%"]),
        ("Shown in %<br> or <b>as %</b>", ["<br>", "<b>", "</b>"]),
        ("It is %dx%d wide and %ld%% full", ["%d", "%d", "%ld", "%%"]),
        ("Note:this runs", []),
    ],
)
def test_a_sign_beside_other_text_starts_no_placeholder(text, spans):
    assert [span.text for span in find_spans(text)] == spans


def test_no_placeholder_moves_where_one_takes_the_value_before_it():
    assert [span.keeps_order for span in find_spans("From %1$s to %2$s, yes %<s")] == [True] * 3
    assert [span.keeps_order for span in find_spans("From %1$s to %2$s")] == [False] * 2


def test_a_field_with_a_format_and_no_name_keeps_its_order():
    spans = find_spans("From {:d} to {!r} by {:>{width}.2f} or {0:d} or {name!r}")
    assert [span.keeps_order for span in spans] == [True, True, True, False, False]


@pytest.mark.parametrize(
    "line",
    ["-A dog runs.", "-I think so.", "-I'm here.", "-no, thanks", "-yes.", "Who? -A man.", "-Hi.\n-A CAT.", "-Я иду."],
)
def test_a_speakers_dash_is_no_option(line):
    assert find_spans(line) == []


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("Add -A to see all.", "-A"),
        ("-R lists every folder.", "-R"),
        ("-rf deletes it.", "-rf"),
        ("-a shows all.", "-a"),
        ("-A, --almost-all", "-A"),
        ("-E  use patterns", "-E"),
    ],
)
def test_an_option_is_still_kept(line, option):
    assert find_spans(line)[0].text == option
