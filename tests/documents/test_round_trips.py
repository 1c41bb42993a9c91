"""Documents come back as they were, but for their text. Other parsers than ours judge that."""

import io
import json
import random
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import oodnas
from benchmarks.documents.independent import READERS, WRITERS, written
from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import format_of_file, read_document, translate_document
from oodnas.errors import DataError
from oodnas.translation.text.layout import typed_lines
from tests.documents.support import XLIFF_1, W, shouting, word_file
from tests.mirror import zipped
from tests.support import cli

SENTENCES = ["A dog runs on the grass.", 'Tom\'s "cat" & a man sleep here!', "Two girls see 3 birds in Ọ̀yọ́?"]


@pytest.fixture(scope="module")
def model(trained, tmp_path_factory):
    """A real model, which takes itself for English to German."""
    model = oodnas.load(trained.model)
    object.__setattr__(model, "config", model.config.model_copy(update={"src": "en", "tgt": "de"}))
    return model


def reader(path):
    return READERS[format_of_file(InputFile(path))]


@pytest.mark.parametrize("name", WRITERS)
def test_only_the_text_changes(translated, tmp_path, name):
    content = written(name, SENTENCES)
    same, loud = translated(name, content, list), translated(name, content)
    read = reader(tmp_path / name)
    assert read(same) == read(content)
    assert read(loud) == (read(content).structure, shouting(SENTENCES))


@pytest.mark.parametrize("name", WRITERS)
def test_a_sentence_in_a_document_is_translated_as_it_is_alone(model, trained, tmp_path, name):
    sentences = [source for source, _ in trained.read_test("in_domain")[0][:6]]
    (path := tmp_path / name).write_bytes(written(name, sentences))
    found = reader(path)(oodnas.translate_file(model, path))
    assert found == (reader(path)(path.read_bytes()).structure, model.translate(sentences))


MARKDOWN = """\
---
title: kept
---
# {Heading} {#id}

> {Quoted} **{bold *and*}** `code`
> {and a [link]}(a.html "t") {and} ![{alt}](i.png){.}

1. {item} <kbd>Ctrl</kbd> <https://a.org> \\* {star}\\
   {after a break}

| {a} \\| {b} | `c` |
|---|--:|

```sh
kept
```

<p title="{title}">{raw html}</p>

[label]: b.html
"""
HTML = """\
<!DOCTYPE html><html><head><meta charset=utf-8><title>{Title}</title>
<meta name="description" content="{About}"><meta name=viewport content="width=1">
<style>p > a { color: red }</style><script>let a = "<p>kept</p>";</script></head>
<body><!-- kept --><P CLASS=x>{One &amp; two} <a href='/a?b=1&amp;c=2' title="{Tip}">{link}</a>
{and} <code>kept</code> <span translate="no">kept <b>too</b></span> <img src=a.png alt="{Dog}"><br/>{Next}
<ul><li translate=no>kept<li>{Item}</ul><pre>kept</pre><div class="notranslate">kept <p translate=yes>{But}</p></div>
<input placeholder="{Name}" value="kept"><textarea>kept</textarea>
"""
VTT = """\
WEBVTT kept

NOTE kept

STYLE
::cue { color: red }

intro
00:01.000 --> 00:02.000 align:start
<v Anna>{Fish &amp; chips} <c.loud>{now}</c> <00:01.500>{here.}
"""
SRT = "1\n00:00:01,000 --> 00:00:02,000 X1:5\n{\\an8}<i>{Hello.}</i>\n\n2\n00:00:03,000 --> 00:00:04,000\n\n"
JSON = '{ "a": {"key": "{Text \\"x\\"}", "n": 1.50, "l": ["{One}", true, null]},'
JSON += '\n\t"@a": {"description": "kept"}, "a": "{Again}" }'
CHROME = '{"hi": {"message": "{Hello}", "description": "kept", "placeholders": {"a": {"content": "kept"}}}}'
ICU = '{"n": "{n, plural, =0 {{None}} one {# {dog}} other {{name} {has} # {dogs}}}"}'
ANDROID = """\
<?xml version="1.0" encoding="UTF-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
  <!-- kept -->
  <string name="a">{Don\\'t}\\n{say} \\"<b>{no}</b>\\" <xliff:g id="n">kept</xliff:g> &amp;</string>
  <string name="b" translatable="false">kept</string>
  <string name="c">@string/a</string>
  <string name="d"><![CDATA[{Raw} <B>{tag}</B>]]></string>
  <plurals name="e"><item quantity="one">{Dog}</item></plurals>
  <string-array name="f"><item>{Cat}</item></string-array>
  <item type="string" name="h">{Bird}</item>
  <color name="g">kept</color>
</resources>
"""


@pytest.mark.parametrize(
    ("name", "template"),
    [
        *(("a.md", MARKDOWN), ("a.html", HTML), ("a.vtt", VTT), ("a.srt", SRT), ("strings.xml", ANDROID)),
        *(("a.json", JSON), ("b.json", CHROME), ("c.json", ICU), ("a.txt", "{One}\n\n  {Two}")),
    ],
    ids=lambda value: value[:11],
)
def test_all_that_is_not_text_comes_back_byte_for_byte(translated, name, template):
    """The templates have their text in braces."""
    text = re.compile(r"\{(?!name\})([A-Za-z.](?:[^{},:\n])*)\}")

    def shouted(found):
        return re.sub(r"&AMP;", "&amp;", found[1].upper())

    source, wanted = text.sub(r"\1", template), text.sub(shouted, template)
    assert translated(name, source) == wanted
    if name != "strings.xml":
        assert translated(name, "\ufeff" + source.replace("\n", "\r\n")) == "\ufeff" + wanted.replace("\n", "\r\n")


CUE = "00:00:01.000 --> 00:00:02.000"


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.md", '![«dog»](a.png)\n\n[![«cat»](b.png)](b)\n\n<img alt="«pig»"> <img alt="«hen»">'),
        ("a.md", "- [x] «dog»\n\n> [!tip]\n> «cat»\n\n[^a]: «a pig»\n[^b]: «a hen»"),
        ("a.md", "::: tip\n«dog»\n:::\n\n!!! note\n    «cat»\n\n::: a.b\n    options: x"),
        ("a.md", "«dog» $x_i + y$ «for» $5 «or» $6\n$$\na\n\n- b\n$$ {#c}\n\n«cat» \\$d\\$"),
        ("a.md", "«dog» [[a page]] {{ a.b }} [«cat»]({{ site.url }}/a) **https://a.org/__init__.py?a&b**."),
        ("a.md", '«dog» <span translate="no">kept</span>\n\n«import it from here»\n\nimport a from "b"'),
        ("a.md", "## 1. «dog»"),
        ("a.md", "---\n\ntitle: kept\n---\n«dog»"),
        ("a.html", "<p>{% if a < b %}«dog» {{ a && b }} <%= a > b %> <?php echo $a->b; ?> «cat»{% endif %}"),
        ("a.html", '<a title="«dog» {{ _("a") }}"><textarea placeholder="«cat»">kept</textarea>'),
        ("a.html", '<!-- <meta charset=koi8-r> --><meta charset=utf-8><meta name=Description content="«café»">'),
        ("a.xhtml", "<p>«a»&#160;«dog»</p>"),
        ("a.srt", f"1\n{CUE}\n{{y:i}}«dog»\\N«cat.»\n2\n{CUE}\n«pig»\n"),
        ("a.srt", f"1\r\r\n{CUE}\r\r\n«dog»\r\r\n"),
        ("a.vtt", f"WEBVTT\n \n{CUE}\n \n«dog.»\n \nid\n{CUE}\n«cat.»\n \nNOTE kept\n"),
        ("a.json", '["{a.b, plural, offset: 1 =0 {«dog»} other {«dogs»}}"]'),
        ("a.txt", "«dog»\r«cat»\n«pig»\n"),
    ],
)
def test_files_as_other_tools_write_them_keep_their_syntax(translated, name, template):
    """The templates have their text in guillemets."""
    wanted = re.sub("«(.*?)»", lambda found: found[1].upper(), template)
    assert translated(name, re.sub("[«»]", "", template)) == wanted


def test_a_stray_carriage_return_ends_a_line_of_markdown(translated):
    assert translated("a.md", "a\n\nb\r\rc") == "A\n\nB\n\nC"


def test_each_footnote_keeps_its_own_text(model, tmp_path):
    (path := tmp_path / "a.md").write_text("[^1]: kika mebe\n[^2]: gali baba")
    wanted = "[^1]: {}\n[^2]: {}".format(*model.translate(["kika mebe", "gali baba"]))
    assert oodnas.translate_file(model, path).decode() == wanted


def test_a_catalogue_keeps_its_line_ends(translated):
    assert translated("a.po", 'msgid "dog"\r\nmsgstr ""\r\n').endswith('#, fuzzy\r\nmsgid "dog"\r\nmsgstr "DOG"\r\n')


def test_a_link_that_is_its_own_label_keeps_its_target(translated):
    assert translated("a.md", "See [docs].\n\n[docs]: a.html\n") == "SEE [DOCS][docs].\n\n[docs]: a.html\n"


def with_one_style(content):
    """python-docx's own styles fill 800 KB, and reading them would take most of a test's time."""
    styles = f'<w:styles {W}><w:style w:type="paragraph" w:default="1"/><w:style w:type="character" w:default="1"/>'
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        return zipped({name: f"{styles}</w:styles>" if "word/styles" in name else archive.read(name) for name in names})


HOSTILE = ["<script>", "]]>", "&amp;", "[a](b)", "# ", "- ", "1. ", "-->", *"*_`\\|\"'@?x"]


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "film.srt"])  # SRT has no way to escape
@given(junk=st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=4).map("".join))
def test_whatever_the_model_writes_stays_text(tmp_path_factory, name, junk):
    path = tmp_path_factory.getbasetemp() / name
    if not path.exists():
        content = written(name, SENTENCES[:1])
        path.write_bytes(with_one_style(content) if name.endswith(".docx") else content)
    document = read_document(InputFile(path), format_of_file(InputFile(path)), ("en", "de"))
    found = reader(path)(translate_document(document, lambda lines: [f"{junk} z{line}" for line in lines]))
    assert found.structure == reader(path)(path.read_bytes()).structure
    assert found.texts == [" ".join(f"{junk} z{SENTENCES[0]}".split())]


def test_a_passage_whose_codes_are_lost_or_crossed_stays_as_it_was(translated):
    page = "<p>A <b>dog</b> and <i>cat</i></p><p>Plain</p>"

    def reversed_words(lines):
        return [" ".join(re.split("(?=[\ufdd1-\ufdd7])", line)[::-1]).upper() for line in lines]

    for translate in (reversed_words, lambda lines: [re.sub("[^A-Za-z]", "", line).upper() for line in lines]):
        found = translated("a.html", f"\n{page}".encode(), translate)
        assert found.decode() == "\n" + page.replace("Plain", "PLAIN")
        assert (found.translated, found.untranslated) == (1, ['line 2: "A dog and cat"'])


def test_the_items_of_a_menu_are_not_one_sentence(model, tmp_path):
    (path := tmp_path / "a.html").write_text("<nav><a>kika mebe</a> <a>gali</a></nav>")
    assert oodnas.translate_file(model, path).decode() == "<nav><a>{}</a> <a>{}</a></nav>".format(
        *model.translate(["kika mebe", "gali"])
    )


def test_a_page_keeps_its_encoding_and_gets_its_new_language(translated):
    page = '<html lang="en-GB"><meta charset="windows-1252"><p>café'.encode("cp1252")
    assert translated("a.html", page, lambda _: ["é ọ"]) == page.replace(b"en-GB", b"de").replace(
        b"caf\xe9", b"\xe9 &#7885;"
    )
    assert translated("a.html", b"<html><p>a", lambda _: ["ä"]) == b"<html><p>&#228;"
    declaration = b'<?xml version="1.0" encoding="ISO-8859-1"?>'
    assert translated("a.xhtml", declaration + b"<p>caf\xe9</p>") == declaration + b"<p>CAF\xc9</p>"


def test_a_sentence_that_spans_cues_is_one_segment(translated):
    cues = ["A man in a red", "<i>shirt rides\na bike.</i>", "- Yes\n- No", "and late"]
    times = ["01,000 --> 00:00:02", "02,000 --> 00:00:03", "03,000 --> 00:00:04", "09,000 --> 00:00:10"]
    film = "".join(f"{n}\n00:00:{time},000\n{cue}\n\n" for n, (time, cue) in enumerate(zip(times, cues, strict=True)))
    seen = []
    assert translated("a.srt", film, lambda lines: seen.extend(lines) or shouting(lines)) == film.upper().replace(
        "I>", "i>"
    )
    assert [re.sub("[^A-Za-z.-]+", " ", line) for line in seen] == [
        "A man in a red shirt rides a bike.",
        "Yes",
        "No",
        "and late",
    ]


def test_a_cue_is_never_left_empty(model, tmp_path, monkeypatch):
    monkeypatch.setattr("oodnas.translation.text.vocabularies.SlotVocabulary.decode", lambda *_: "Ja")
    film = "".join(
        f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{word}\n\n" for n, word in enumerate(["kika", "mebe\ngali", "baba."])
    )
    (path := tmp_path / "a.srt").write_text(film)
    assert READERS["srt"](oodnas.translate_file(model, path)).texts == ["Ja.", "…", "…"]


def test_a_sentence_that_spans_the_lines_of_a_message_is_translated_whole(translated):
    def translate(lines):
        assert [len(typed_lines(line)) for line in lines] == [1]
        return shouting(lines)

    assert translated("a.json", '{"a": "A dog\\nruns."}', translate) == '{"a": "A DOG\\nRUNS."}'


def test_wrapped_paragraphs_are_translated_whole(translated):
    seen = []
    text = "A title\nA man in a red shirt rides past\nLondon Bridge on a bike.\n- one\n\nNext.\n"
    assert translated("a.txt", text, lambda lines: seen.extend(lines) or shouting(lines), "paragraphs") == text.upper()
    assert re.findall("[\ufdd6\ufdd7]", seen[0]) == ["\ufdd7", "\ufdd6", "\ufdd7"]


def test_a_model_keeps_any_nesting_of_inline_markup(model, tmp_path):
    rng = random.Random(0)

    def inline(depth):
        parts = ["kika", "mebe", "gali.", "Baba", "\n", "<br>", "<img>", "<code>x</code>", "(", ")", "7", "<u></u>"]
        tag = ("a", "b", "i")[depth - 1]
        return " ".join(
            f"<{tag}>{inline(depth - 1)}</{tag}>" if depth and rng.random() < 0.3 else rng.choice(parts)
            for _ in range(rng.randint(1, 5))
        )

    (path := tmp_path / "a.html").write_text("".join(f"<p>{inline(3)}</p>" for _ in range(60)))
    document = read_document(InputFile(path), "html", model.languages)
    found = translate_document(document, lambda lines: model.translate(lines, beam=1))
    assert found.untranslated == []
    assert sorted(re.findall(rb"<[^>]*>", found)) == sorted(re.findall(rb"<[^>]*>", path.read_bytes()))


LAUGHS = '<!DOCTYPE a [<!ENTITY a "aaaaaaaaaa">' + "".join(
    f'<!ENTITY {"a" * (n + 1)} "{("&" + "a" * n + ";") * 10}">' for n in range(1, 10)
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b\n", "is a table.*one cell a line"),
        ("a.pdf", "%PDF-1.4", "is a PDF.*pdftotext"),
        ("leaflet", "%PDF-1.4", "is a PDF"),
        ("a.odt", "PK", r"Save it as \.docx"),
        ("a.yaml", "a: b\n", "Export its strings"),
        ("a.xml", '<?xml version="1.0"?><book/>', "neither XLIFF nor Android"),
        ("a.txt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n", "Add --format srt"),
        ("a.json", '{"a": "b",}', "not valid JSON.*line 1"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nHi\n\n2\n00:00:03 -> 4\nHo\n", "line 5 begins no cue"),
        ("a.vtt", "00:01.000 --> 00:02.000\nHi\n", "must begin with the line WEBVTT"),
        ("a.md", b"caf\xe9", "not valid UTF-8"),
        ("a.xlf", XLIFF_1[:-20], "not valid XLIFF"),
        ("a.xlf", XLIFF_1.replace('"en"', '"en" target-language="fr"'), 'target-language="fr", and the model'),
        ("a.xlf", f"{LAUGHS}]><xliff>&{'a' * 10};</xliff>", "declares XML entities"),
        ("strings.xml", '<!DOCTYPE r [<!ENTITY a SYSTEM "a.txt">]><resources>&a;</resources>', "declares XML entities"),
        ("a.docx", zipped({"word/document.xml": "<a/>"})[:-9], "not valid as a Word document"),
        ("a.po", 'msgid "a"\nmsgstr ""\n\nmsgid "b"\n', "'b' has no msgstr"),
        ("a.po", 'msgid "a"\nmsgid_plural "b"\nmsgstr ""\n', "one of the wrong kind"),
        ("a.po", 'msgid "a"\nmsgstr ""\n\n' * 2, "'a' occurs twice"),
        ("a.docx", zipped({"word/document.xml": f"<w:body {W}><w:altChunk/></w:body>"}), "has yet to import"),
        ("a.docx", word_file('<w:p><w:r><docPr descr="A page"/></w:r></w:p>'), "nothing to translate.*OCR"),
        ("a.md", "```\ncode\n```\n", "nothing to translate"),
        ("a.html", "<script>a</script><img src=a.png>", "nothing to translate"),
        ("a.json", '{"a": 1}', "nothing to translate"),
        ("a.docx", zipped({"a": ""}), "has no word/document.xml"),
        ("a.docx", zipped({"word/document.xml": bytes(2**25)}), "expands to 32 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_what_cannot_be_translated_is_refused_with_its_cause(translated, name, content, message):
    with pytest.raises(DataError, match=message):
        translated(name, content)


def test_the_command_chooses_by_the_suffix_or_the_flag_and_leaves_no_output_on_failure(trained, tmp_path, capsys):
    def status(source, target, *flags):
        return cli("translate", trained.model, "--input", tmp_path / source, "--output", tmp_path / target, *flags)

    for name in ("a.json", "a.strings"):
        (tmp_path / name).write_text('{"kika": "kika mebe"}')
    (tmp_path / "bad.json").write_text('{"kika": ')
    assert (status("a.json", "b.json"), status("a.strings", "c", "--format", "json")) == (0, 0)
    wanted = {"kika": oodnas.load(trained.model).translate(["kika mebe"])[0]}
    assert [json.loads((tmp_path / name).read_text()) for name in ("b.json", "c")] == [wanted] * 2
    for refused in (
        ("bad.json", "d.json"),
        ("a.json", "d.docx"),
        ("a.json", "d.json", "--no-protect"),
        ("a.strings", "d"),
    ):
        assert status(*refused) == 1
    assert not list(tmp_path.glob("d*"))
