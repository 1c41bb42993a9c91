"""A message keeps its syntax in every resource format, and all its prose is translated."""

import html
import json
import re
from xml.etree import ElementTree

import polib
import pytest

from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import read_document, translate_document


def catalogue(text, flags=""):
    return f'{flags}msgid "{polib.escape(text)}"\nmsgstr ""\n'


def android(text):
    escaped = re.sub("(['\"])", r"\\\1", html.escape(text, quote=False))
    return f'<resources><string name="a">{escaped}</string></resources>'


# By format: how to write one message, and how to read it back.
FORMATS = {
    "json": (lambda text: json.dumps({"a": text}), lambda file: json.loads(file)["a"]),
    "android": (android, lambda file: re.sub(r"\\(.)", r"\1", ElementTree.fromstring(file)[0].text)),
    "po": (catalogue, lambda file: polib.pofile(file.decode())[0].msgstr),
}


@pytest.fixture
def translated(tmp_path):
    def translated(name, content, translate=str.swapcase):
        (path := tmp_path / "strings").write_text(content)
        document = read_document(InputFile(path), name, ("en", "de"))
        return translate_document(document, lambda lines: list(map(translate, lines)))

    return translated


@pytest.fixture(params=FORMATS)
def message(request, translated):
    write, read = FORMATS[request.param]
    return lambda text, translate=str.swapcase: read(translated(request.param, write(text), translate))


def filled(template):
    """Return the source and its translation. The template has its prose in guillemets."""
    return re.sub("[«»]", "", template), re.sub("«(.*?)»", lambda found: found[1].swapcase(), template)


@pytest.mark.parametrize(
    "template",
    [
        *("EEEE, d MMMM", "h:mm a", "km/h", "%d kB"),
        "{n, plural, =0 {«No cats»} one {# «cat»} other {{who, select, me {«My»} other {«Their»}} # «cats»}}",
        "{0,choice,0#«no cats»|1#«a cat»|1<{0,number} «cats»} «sleep»",
        "{1} «A cat»|]1,Inf[ «Cats»",
        "one: «A cat»|more: «Cats»",
        "(1)[«A cat»];(2-inf)[«Cats»];",
        '«A» <b translate="no">big <b>red</b> Cat</b> «and» <i lang="fr">un chat</i> «sleep».',
        "«A» <span class='notranslate'>Cat</span>",
        "{n, plural, other {«It''s a» '{'«cat»'}'}}",
    ],
)
def test_only_the_prose_of_a_message_changes(message, template):
    source, wanted = filled(template)
    assert message(source) == wanted


def test_a_tag_in_a_message_gets_the_new_language(message):
    source = 'A <b lang="en-GB">cat</b>, <i lang="fr">chat</i> or lang=en'
    assert message(source, lambda line: line.replace("cat", "Katze")) == source.replace('en-GB">cat', 'de">Katze')


def test_the_model_never_sees_a_range_but_sees_a_first_placeholder(message):
    def words(line):
        return re.sub(r"[^\ufdd1-\ufdd8\d]{2,}", "x", line)

    assert message("{0} No cats|[1,*] Cats", words) == "{0}x|[1,*]x"
    assert message("{0} cat|{0} cats", lambda line: line.replace("{0} cat", "Katze {0}")) == "Katze {0}|Katze {0}s"


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("{n, plural, other {the {name} of the #}}", "{n, plural, other {l''{name} of l''#}}"),
        ("the {day, date, short}", "l''{day, date, short}"),
        ("the {name}", "l’{name}"),  # which is right whether or not ICU reads it
        ("the {{name}} of '{other}'", "l'{{name}} of '{other}'"),
    ],
)
def test_an_apostrophe_never_quotes_a_placeholder(message, source, wanted):
    assert message(source, lambda line: line.replace("the ", "l'")) == wanted


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    ("source", "added"), [("{n, plural, other {Cats}}", "}"), ("Cat|Cats", "|"), ("d MMM 'at' HH:mm", "")]
)
def test_what_cannot_be_translated_is_counted_with_its_line(translated, name, source, added):
    result = translated(name, "\n" + FORMATS[name][0](source), lambda line: line.replace("Cats", f"Katzen{added}"))
    assert b"Katzen" not in result
    assert (result.translated, len(result.untranslated)) == (0, 1)
    assert re.match(r'line [12]: ".*(Cats|at)', result.untranslated[0])


@pytest.mark.parametrize(
    "template",
    [
        '{"$5 off": "«Sale»", "@ sign": "«At»", "$vuetify": {"a": "«Close»"}, "$schema": "x", "@a": {"b": "note"}}',
        '{"$schema": "x", "a": {"message": "«Hi»", "description": "note", "placeholders": {"b": {"example": "Bob"}}}}',
        '[{"id": "app", "defaultMessage": "«Hi»", "description": "note", "file": "app"}]',
        '{"a": {"message": "«Failed»", "description": "«Try again»"}, "b": "«Close»", "_comment": "note"}',
    ],
)
def test_only_notes_and_metadata_stay_in_json(translated, template):
    source, wanted = filled(template)
    assert translated("json", source).decode() == wanted


def test_a_file_gets_the_label_of_its_new_language(translated):
    assert json.loads(translated("json", '{"@@locale": "en_US", "a": "Hi"}')) == {"@@locale": "de", "a": "hI"}
    tools = '<resources xmlns:tools="http://schemas.android.com/tools" tools:locale="en">'
    assert b'tools:locale="de"' in translated("android", android("Hi").replace("<resources>", tools))


def test_the_strings_of_an_untyped_array_are_translated(translated):
    items = ["«Red cat»", "@drawable/cat", "#ff00aa", "16dip", "true", "0xff", '«A» <b translate="no">Cat</b>']
    source, wanted = filled(
        f'<resources><array name="a"><item>{"</item><item>".join(items)}</item></array></resources>'
    )
    assert wanted in translated("android", source).decode()


@pytest.mark.parametrize(
    ("flag", "template"),
    [
        ("java-printf", "%,d «of» %1$s, %<s «and» %(d%n«Done»"),
        ("java", "{0,choice,0#«none»|1#«one»} «left»"),
        ("icu-message", "{n, plural, other {# «cats»}}"),
        ("python-brace", "{n, plural, other {# «cats»}}"),
    ],
)
def test_a_flag_hides_no_prose_and_shows_no_directive(translated, flag, template):
    def keeping_stand_ins(line):
        return re.sub("%[sd]|.", lambda found: found[0] if found[0][1:] else found[0].swapcase(), line)

    source, wanted = filled(template)
    result = translated("po", catalogue(source, f"#, {flag}-format\n"), keeping_stand_ins)
    assert FORMATS["po"][1](result) == wanted
