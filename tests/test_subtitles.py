"""Subtitles keep their marks, and the model sees whole sentences."""

import re

import pytest

from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import choose_format, read_document, translate_document
from oodnas.errors import DataError
from oodnas.translation.text.layout import CODE


def film(*cues, header=""):
    return header + "".join(f"{n + 1}\n00:00:{n:02}.000 --> 00:00:{n:02}.900\n{cue}\n\n" for n, cue in enumerate(cues))


def vtt(*cues):
    return film(*cues, header="WEBVTT\n\n")


@pytest.fixture
def translated(tmp_path):
    """Return the result, and the passages that the model saw, with a slash for each line break in a sentence."""

    def translated(content, translate=str.swapcase):
        (path := tmp_path / "film").write_text(content)
        document = read_document(InputFile(path), "vtt" if content.startswith("WEBVTT") else "srt", ("en", "de"))
        seen = []
        result = translate_document(document, lambda lines: seen.extend(lines) or list(map(translate, lines)))
        return result, [CODE.sub(lambda code: "/" * (code[1] == "\ufdd6"), line) for line in seen]

    return translated


# Each passage for the model is in double guillemets. Single ones enclose a gap in it.
CASES = [
    ["ANNA: «We are late.»\nMAN 2: «Run.»", "DR. O'NEIL:\n«Wait.»"],
    ["<b>ANNA:</b> «We are late.» TOM: «Run.»", "TOM («whispering»): «Wait.»"],
    ["«WARNING: The dog bites.»", "«Step 2: Run.»", "MAN (V.O.): «Wait.»"],
    ["Anna: «We are late»\nAnna: «Run.»"],
    ["-«A cat sleeps.»\n-«I see.»", "– «Yes.» – «No.»", ">> «Good evening»\n>> «Thanks.»"],
    ["♪ «The sun is up» ♪\n♪ «the night is gone» ♪", "# «We sing‹\n›all day» #", "«Stop that.»"],
    ["[«a door slams»]\n«who is there?»", "[«laughs»] [«MUSIC»]", "(«a bell‹\n›is ringing») «Come in.»"],
    ["«THE OLD HOUSE‹", "›WAS EMPTY.»"],
    ["«The old house‹...", "...›was empty.»", "«Wait...»", "«Nobody came.»"],
    ["«The old house‹…", "›was empty.»"],
    ["<i>«The old house‹</i>\n<i>›by the sea‹</i>", "{\\an8}<i>›was empty.»</i>"],
    ["«We went with‹", "›Anna to town.»", "«The End»", "«Nobody came.»"],
    ["«We left. The old‹", "›house by‹", "›the sea was‹", "›empty. The new‹", "›one in‹", "›town was‹", "›full.»"],
    ["«we left early»", "«the house was empty,»", "«nobody came‹\n›to see us»"],
    ["«we left»", "«it rained»", "«they came»", "«she sang»", "«he slept»", "«that was all.»"],
    ["«We left early»\n«The house was empty»", "«Nobody came»"],
    ['<font color="red">«we left»</font>\n<font color="blue">«they stayed.»</font>'],
    ["«We left.‹\n\n›They stayed.»", "\n«Nobody came.»", "«Go --> there.»"],
]


@pytest.mark.parametrize("cues", CASES, ids=lambda cues: re.sub(r"\W+", "-", cues[0])[:20])
def test_marks_stay_and_sentences_are_whole(translated, cues):
    template = film(*cues)
    result, seen = translated(re.sub("[«»‹›]", "", template))
    assert seen == [re.sub("(?s)‹.*?›", "/", one) for one in re.findall("(?s)«(.*?)»", template)]
    assert result.decode() == re.sub("(?s)[«›](.*?)[»‹]", lambda found: found[1].swapcase(), template)
    assert result.untranslated == []


def test_a_sentence_runs_past_a_sound(translated):
    assert translated(film("I think [coughs] that we left."))[1] == ["I think/that we left.", "coughs"]


def test_subtitles_without_milliseconds_are_not_taken_for_plain_text():
    with pytest.raises(DataError, match="looks like srt"):
        choose_format("film.txt", b"1\n00:00:01 --> 00:00:02\nGo.\n")


def test_a_formula_is_one_word(translated):
    result, seen = translated(film("We drink H<sub>2</sub>O."))
    assert (result.decode(), seen) == (film("wE DRINK H<sub>2</sub>O."), ["We drink ."])


def test_a_label_that_may_be_no_name_is_kept_and_counted(translated):
    result, _ = translated(film("Go.", "Listen: We are late."))
    assert result.decode() == film("gO.", "Listen: wE ARE LATE.")
    assert result.untranslated == ['line 7: "Listen:"']


def test_styling_that_moves_is_closed_in_each_cue(translated):
    def moving(line):
        opening, closing, wrap = (code[0] for code in CODE.finditer(line))
        return f"Ein {opening}sehr{wrap}altes{closing} Haus."

    result, _ = translated(film("A <b>very old</b>", "house."), moving)
    assert result.decode() == film("Ein <b>sehr</b>", "<b>altes</b> Haus.")


def test_a_line_reads_the_same_as_it_scrolls(translated):
    cues = [" \nwe<00:00:00.300><c> left</c>", "we left\n ", "we left\nthe<00:00:02.300><c> house</c>", "the house\n "]
    numbers = iter("123")
    result, seen = translated(vtt(*cues), lambda line: next(numbers) + line)
    assert seen == ["we left", "the house"]
    assert result.decode() == vtt(*cues).replace("\nwe", "\n1we").replace("\nthe", "\n2the")


def test_a_sentence_that_scrolls_is_translated_whole_and_once(translated):
    result, seen = translated(film("The old", "The old\nhouse was", "house was\nempty."))
    assert seen == ["The old/house was/empty."]
    assert result.decode() == film("tHE OLD", "tHE OLD\nHOUSE WAS", "HOUSE WAS\nEMPTY.")


@pytest.mark.parametrize("times", ["00:00:01 --> 00:00:02", "0:01 --> 0:02", "00:00:01:50 --> 00:00:02:50"])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_times_may_lack_milliseconds_and_lines_may_be_double_spaced(translated, times, gap):
    content = gap.join(["1", times, "go.", "", "2", times, "stay.", ""])
    assert translated(content)[0].decode() == content.upper()


@pytest.mark.parametrize("broken", ["2\nHo", "00:00:03,000 -> 00:00:04,000\nHo", "2\n00:00:03,000 --> soon\nHo"])
def test_a_broken_cue_is_not_taken_for_text(translated, broken):
    with pytest.raises(DataError, match="line 5 begins no cue"):
        translated(film("Hi") + broken)


def test_other_languages_stay_and_the_labels_follow_the_translation(translated):
    content = film("say <lang fr>bonjour</lang> or <lang en>hi</lang>.", header="WEBVTT\nLanguage: en\n\n")
    wanted = film("SAY <lang fr>bonjour</lang> OR <lang de>HI</lang>.", header="WEBVTT\nLanguage: de\n\n")
    assert translated(content)[0].decode() == wanted
