"""What is translated in HTML, Markdown, XLIFF and Word, what is kept, and what is counted."""

import io
import re
import zipfile

import docx
import pytest

from oodnas.corpora.formats.streams import InputFile
from oodnas.documents import choose_format, format_of_file, read_document, translate_document
from oodnas.errors import DataError
from oodnas.translation.text.layout import CODE, CODE_SIGNS
from oodnas.translation.text.spans import Kind
from tests.documents.support import W, field, run, shouting, word_file

SIGNS = {Kind.OPEN: "<", Kind.CLOSE: ">", Kind.BREAK: "|", Kind.NOUN: "N", Kind.MARK: "M", Kind.ANCHOR: "^"}


@pytest.fixture
def translated(tmp_path):
    def translated(name, content, translate=shouting, languages=("en", "de")):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return translate_document(read_document(InputFile(path), format_of_file(InputFile(path)), languages), translate)

    return translated


@pytest.fixture
def sent(translated):
    """Return the lines that the translator gets, with a sign for each code."""

    def sent(name, content):
        lines, signs = [], {CODE_SIGNS[kind]: sign for kind, sign in SIGNS.items()}
        translated(name, content, lambda own: lines.extend(own) or own)
        return [CODE.sub(lambda code: signs.get(code[1], " "), line) for line in lines]

    return sent


PAGES = [
    '<i class="material-icons">people</i> «dog» <span class="material-symbols-outlined" title="«tip»">home</span>',
    '<mat-icon>thumb_up</mat-icon>«dog» <span class="icon-label">«Big dog»</span> <font face="Wingdings">o</font>',
    '<a class="btn has-icon">«download»</a><div class=icon-box>«more»</div><button class=material-icons>menu</button>',
    '«dog» <span style="font-family: \'Symbol\'">m</span>g <span class="math">a + b</span>',
    r"«dog» \(a + b\) «and» $$c &lt; d$$ \begin{align}e\end{align}",
    "«dog» {% highlight c %}int <b>a</b>;{% endhighlight %} {# note #} {{< mermaid >}}graph{{< /mermaid >}} «cat»",
    '«dog» &#123;&#123; x &#125;&#125; &#123;% include "a" %&#125; &lbrace; «cat» &#64;bob &#36;x &#91;«a b»&#93;',
    '<p lang="de">Hund <b lang="en-GB">«dog»</b></p><p>«a» <i lang=fr title=chien>le chien</i> «runs»',
    '<p translate="no">kept<div>«dog»</div><h2>«cat»</h2>',
    "<ul><li translate=no><p>kept<ul><li>kept</ul><li>«dog»</ul>",
    "<table><tr translate=no><td><b>kept<tr><td>«dog»</table><dl><dt translate=no>kept<dd>«cat»</dl>",
    '<p class="notranslate">kept <span class="translate">«dog»</span> kept</p>',
    "«a» <span translate=no>kept <b translate=yes>«dog»</b> kept</span> «runs»",
    '«a» <svg aria-label="«cat»"><title>«dog»</title><style>a {}</style><text>«pig»</text></svg>',
    "«water is» H<sub>2</sub>O«,» NaHCO<sub>3</sub> «or» V<sub>max</sub>«. a dog»<sup>a</sup> <sup>«new dog»</sup>",
]
NOTES = [
    "\\!!! «no note»\n\n\\::: «no box»",
    '!!! warning "«a man»"\n\n    «dog»\n\n\n    - «cat»\n\n        ```\n        kept\n        ```\n\n«pig»',
    '???+ note inline end "«note»"\n    «dog»\n\n    === "«tab»"\n\n        «cat»\n\n            kept',
    "- «dog»\n\n    !!! note\n\n        «cat»\n- «pig»\n\n*[RD]: «a red dog»",
    ':::caution «a man»\n«dog»\n:::\n\n:::tip[«cat»]\n«pig»\n:::\n::: {.callout title="«hen»"}\n«cow»\n:::',
    "/// note | «a man»\n    type: warning\n\n«dog»\n///\n\n::: pkg.module\n  handler: python",
    '{{< note >}}\n«dog»\n{{< /note >}}\n\n{% hint style="info" %}\n«cat»\n{% endhint %}',
    '{{% alert title="«a man»"\n  color="red" %}}\n«dog» {{< ref "a b" >}} {% include a.html %}\n{{% /alert %}}',
    '{{< note >}}«dog»{{< /note >}}\n\n{% highlight python %}\nimport dog\n\nprint("a dog")\n{% endhighlight %}',
    "«dog»\n{{< highlight go >}}\na\n\n- b\n{{< /highlight >}}\n«cat» {math}`a` \\(a + b\\) \\[c_i\\] $2x$",
    "```{note}\n«a dog»\n\n- «cat»\n```\n«pig»",
    "````{admonition} «a man»\n:class: tip\n«hen»\n```\nkept\n```\n````",
    "- «dog»\n  ```ad-tip\n  title: «a man»\n  collapse: open\n\n  «cat»\n  ```",
    "```{code} c\nkept\n```\n~~~{tip}\n«pig»",
    "«a» <em>«red»</em> <strong>«dog»</strong> _«runs»_",
    "> $$\n> - a\n> $$\n\n- $$\n  b\n  $$\n\n«dog»",
    'import A from "./a";\n\n«import the file from "here" and go.»',
    "«dog»[^a]\n\n[^a]: «dogs»\n\n    «cat»\n\n«term»\n\n:   «pig»\n\n    «hen»",
    "> <div>\n>   «a dog»\n>   «runs»\n> </div>\n\n- > <p>\n  > «cat»</p>",
    '<div translate="no">\n\nkept\n\n- kept\n\n</div>\n\n«dog»\n\n<div lang="fr">\n\nchien\n\n</div>',
    "«a» <span lang=fr>le *chien* [a](b) ![c](d)</span> «runs» <code>kept\n\n«dog»",
    "kept\n{: .notranslate}\n\n# kept {translate=no}\n\n«a» [chien]{lang=fr} [«dog»](a){target=_blank}",
    '«a» <i class="material-icons">home</i> H<sub>2</sub>O «dog» \\#12 \\@bob \\$x «and» \\$y \\{\\{ a \\}\\}',
]


@pytest.mark.parametrize(("name", "template"), [*(("a.html", one) for one in PAGES), *(("a.md", one) for one in NOTES)])
def test_prose_is_translated_and_all_else_stays(translated, name, template):
    """The templates have their prose in guillemets."""
    wanted = re.sub("«(.*?)»", lambda found: found[1].upper(), template).replace("en-GB", "de")
    found = translated(name, re.sub("[«»]", "", template))
    assert (found.decode(), found.untranslated) == (wanted, [])


def test_a_file_that_is_marked_throughout_comes_back_with_a_warning(translated):
    text = '<div translate="no">\n\nA dog.\n\n</div>\n'
    assert (found := translated("a.md", text)).decode() == text
    assert "Nothing was translated" in found.warning


def test_prose_that_stays_is_counted_with_its_line(translated):
    found = translated("a.md", '---\ntitle: A dog\nslug: a\n---\n[a](b "A cat")\n\n[c]: d "A pig"\n')
    assert found.untranslated == ['line 2: "A dog"', 'line 5: "A cat"', 'line 7: "A pig"']
    assert found.warning.startswith('Passages left untranslated: 3 (line 2: "A dog"; line 5')


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", '{{% tab "Red dog" %}}'),
        ("a.md", '{{< figure src="a.png" class="wide image" alt="Red dog" caption="A cat" >}}'),
        ("a.md", "See {% include note.html content='Red dog' %} here."),
        ("a.md", "See {ref}`Red dog <dogs>` and {func}`a b`."),
        ("a.html", '<p>A {% trans "Red dog" %}</p>'),
        ("a.html", "<p>{{ _('Red dog') }}</p>"),
        ("a.html", "<textarea>Red dog</textarea>"),
    ],
)
def test_prose_inside_a_template_tag_or_a_form_is_counted(translated, name, text):
    found = translated(name, f"A pig.\n\n{text}")
    assert b"Red dog" in found
    assert [place.rpartition(": ")[2] for place in found.untranslated] == ['"Red dog"']


def test_a_form_sends_what_it_sent(translated):
    form = '<select><option>A "red"\n car<option value=b>Blue</select><input type=submit name=go value=Send>'
    found = translated("a.html", form)
    assert found.decode().startswith('<select><option value="A &quot;red&quot; car">A "RED"\n CAR<option value=b>BLUE')
    assert found.untranslated == ['"Send"']


@pytest.mark.parametrize(
    ("languages", "page", "wanted"),
    [
        (("en", "de"), '<html lang="en"><div lang="en-US">a</div>', '<html lang="de"><div lang="de">A</div>'),
        (("en", "ar"), "<html lang=en><p>a<pre>b</pre>", '<html lang="ar" dir="rtl"><p>A<pre dir="ltr">b</pre>'),
        (("en", "he"), "<div><p dir=ltr>a</div>", '<div dir="rtl"><p dir="rtl">A</div>'),
        (("fa", "en"), "<html dir=rtl lang=fa><p>a", '<html dir="ltr" lang="en"><p>A'),
    ],
)
def test_a_page_gets_its_language_and_direction(translated, languages, page, wanted):
    assert translated("a.html", page, languages=languages).decode() == wanted


def test_a_page_in_another_language_is_refused(translated):
    with pytest.raises(DataError, match='has lang="fr", and the model translates en'):
        translated("a.html", '<html lang="fr"><p>Le chien')


def unit(source, attributes="", rest=""):
    return f'<trans-unit id="1" {attributes}><source>{source}</source>{rest}</trans-unit>'


def xliff(*units):
    return f'<xliff version="1.2" xmlns:x="x"><file source-language="en"><body>{"".join(units)}</body></file></xliff>'


def xliff_2(*sources, data=""):
    segments = "".join(f"<segment><source>{source}</source></segment>" for source in sources)
    return f'<xliff version="2.0" srcLang="en"><file id="f"><unit id="u">{data}{segments}</unit></file></xliff>'


BOLD = '<originalData><data id="a">&lt;b></data><data id="b">&lt;/b></data></originalData>'
RAISED, LOWERED = (f'<w:vertAlign w:val="{name}script"/>' for name in ("super", "sub"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *(("a.html", f"<p>A <{tag}>red dog</{tag}> runs.") for tag in ("label", "router-link", "button")),
        ("a.md", "A <my-tip>red dog</my-tip> runs."),
        ("a.xlf", xliff(unit('A <x id="START_BOLD_TEXT_1"/>red dog<x id="CLOSE_BOLD_TEXT"/> runs.'))),
        ("a.xlf", xliff(unit('A <x id="1" equiv-text="&lt;a href=b>"/>red dog<x id="2" equiv-text="&lt;/a>"/> runs.'))),
        ("a.xlf", xliff(unit('A <ph id="1">&lt;b></ph>red dog<ph id="2">&lt;/b></ph> runs.'))),
        ("a.xlf", xliff_2('A <ph id="1" dataRef="a"/>red dog<ph id="2" dataRef="b"/> runs.', data=BOLD)),
        ("a.xlf", xliff_2('A <ph id="1" equiv="START_LINK"/>red dog<ph id="2" equiv="CLOSE_LINK"/> runs.')),
    ],
)
def test_a_pair_of_codes_encloses_its_words_in_one_sentence(sent, name, content):
    assert sent(name, content) == ["A <red dog> runs."]


def test_a_frameworks_blocks_stay_apart_and_a_lone_tag_is_a_word(sent):
    assert sent("a.html", "<x-card><x-title>Dogs</x-title> A dog runs.</x-card>") == ["Dogs", " A dog runs."]
    assert sent("a.md", "Type <name> here.") == sent("a.xlf", xliff(unit("Type <ph>&lt;name></ph> here.")))
    assert sent("a.md", "Type <name> here.") == ["Type N here."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((name, "Dogs<sup>1</sup> drink H<sub>2</sub>O.") for name in ("a.html", "a.md")),
        ("a.xml", "<resources><string name='a'>Dogs<sup>1</sup> drink H<sub>2</sub>O.</string></resources>"),
        ("a.xlf", xliff(unit('Dogs<g ctype="x-sup">1</g> drink H<bpt>&lt;sub></bpt>2<ept>&lt;/sub></ept>O.'))),
        (
            "a.docx",
            word_file(f"<w:p>{run('Dogs')}{run('1', RAISED)}{run(' drink H')}{run('2', LOWERED)}{run('O.')}</w:p>"),
        ),
    ],
    ids=lambda value: value[:6],
)
def test_a_formula_is_one_word_and_a_notes_number_follows_its_word(sent, name, content):
    assert sent(name, content) == ["<Dogs> drink N."]


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        *((one, "N") for one in ("H<sub>2</sub>SO<sub>4</sub>", "CH<sub>3</sub>COOH", "Ca(OH)<sub>2</sub>")),
        *((one, "N") for one in ("<i>V</i><sub>max</sub>", "1.5 m<sup>2</sup>", "<sup>14</sup>C")),
        ("(dog)<sup>1</sup>", "(dog)^"),
        ("<b>dog</b><sub>small</sub>", "<dog><small>"),
        ("<b>A犬</b><sup>1</sup>", "<A犬>^"),
        ("<font face=Symbol>o</font>Yes", "NYes"),
    ],
)
def test_a_formula_reaches_over_all_its_scripts_and_over_no_word(sent, written, wanted):
    assert sent("a.html", f"<p>See {written} here.") == [f"See {wanted} here."]


def test_a_formula_that_leaves_its_formatting_is_counted(translated):
    def moving(lines):
        opening, formula, closing = (code[0] for code in CODE.finditer(lines[0]))
        return [f"{formula} {opening}trinken{closing}"]

    runs = run("Dogs do not ") + run("drink H", "<w:b/>") + run("2", LOWERED) + run("O", "<w:b/>")
    assert translated("a.docx", word_file(f"<w:p>{runs}</w:p>"), moving).untranslated == ['"Dogs do not drink H2O"']


def test_xliff_keeps_what_is_locked_marked_or_no_prose(translated, sent):
    parts = '<seg-source><mrk mtype="seg" mid="1">kept</mrk><mrk mtype="seg" mid="2">dog</mrk></seg-source>'
    locks = '<x:seg-defs><x:seg id="1" locked="true"/><x:seg id="2"/></x:seg-defs>'
    units = unit("kept", 'x:locked="locked"'), unit("", rest=parts + locks), unit("EEE, MMM d")
    assert sent("a.xlf", xliff(*units, unit('a <mrk mtype="x" xml:lang="fr">chien</mrk>'))) == ["dog", "a N"]
    assert b">EEE, MMM d</target>" in translated("a.xlf", xliff(*units))
    start, end = '<sm id="{}" translate="no"/>', '<em startRef="{}"/>'
    sources = f"a {start.format(1)}kept{end.format(1)} b {start.format(2)}kept", f"kept{end.format(2)} c"
    assert sent("a.xlf", xliff_2(*sources)) == ["a N b |", "N c"]
    assert translated("a.xlf", xliff_2(*sources)).count(b"kept") == 6


def test_xliff_counts_the_prose_that_it_leaves(translated):
    units = unit("a <ph>&lt;img alt=<sub>A cat</sub>></ph>"), unit("A pig", rest="<target>A pig</target>")
    assert translated("a.xlf", xliff(*units)).untranslated == ['line 1: "A cat"', 'line 1: "A pig"']


def part(content, name="document"):
    return zipfile.ZipFile(io.BytesIO(content)).read(f"word/{name}.xml").decode()


def with_part(content, name, text):
    with zipfile.ZipFile(output := io.BytesIO(content), "a") as archive:
        archive.writestr(f"word/{name}.xml", text)
    return output.getvalue()


def test_word_keeps_symbols_code_and_other_languages(translated, sent):
    def font(name):
        return f'<w:rFonts w:ascii="{name}"/>'

    runs = [run("o", font("Wingdings 2")), run(" give 5 "), run("m", font("Symbol")), run("g of ")]
    runs += [
        run("eau de vie ", '<w:lang w:val="fr-FR"/>'),
        run("to "),
        run("dog()", '<w:rStyle w:val="VerbatimChar"/>'),
    ]
    content = word_file(f"<w:p>{''.join(runs)}{run('secret', '<w:vanish/>')}</w:p>")
    assert sent("a.docx", content) == ["M give N of N to N^"]
    (paragraph,) = docx.Document(io.BytesIO(found := translated("a.docx", content))).paragraphs
    assert paragraph.text == "o GIVE 5 mg OF eau de vie TO dog()secret"
    assert [one.text for one in paragraph.runs if one.font.name] == ["o", "m"]
    assert found.untranslated == ['"eau de vie"', '"secret"']


def test_word_translates_comments_descriptions_and_fields_of_prose(translated):
    picture = run('<w:drawing><docPr name="kept" descr="a cat"/></w:drawing>')
    bound = f"<w:sdt><w:sdtPr><w:dataBinding/></w:sdtPr><w:sdtContent>{run('A title')}</w:sdtContent></w:sdt>"
    content = word_file(f"<w:p>{picture}{field('FORMTEXT', 'a pig')}</w:p><w:p>{bound}</w:p>")
    content = with_part(
        content, "comments", f"<w:comments {W}><w:comment><w:p>{run('a dog')}</w:p></w:comment></w:comments>"
    )
    found = translated("a.docx", with_part(content, "charts/chart1", "<c><t>Sales</t><f>Sheet</f></c>"))
    assert ('name="kept" descr="A CAT"' in part(found), ">A PIG<" in part(found)) == (True, True)
    assert ">A DOG<" in part(found, "comments")
    assert found.untranslated == ['"A title"', '"Sales"']


def test_words_comments_and_bookmarks_move_with_their_words(translated):
    def mark(name):
        return f'<w:{name} w:id="1"/>'

    commented = mark("bookmarkStart") + mark("commentRangeStart") + run("dog") + mark("bookmarkEnd")
    body = f"<w:p>{run('see the ')}{commented}{mark('commentRangeEnd')}{run(mark('commentReference'))}</w:p>"
    found = translated("a.docx", word_file(body), lambda lines: [lines[0].removeprefix("see the ") + " ansehen"])
    assert re.findall(r"<w:((?:bookmark|comment)\w+)|>([^<\n]+)<", part(found)) == [
        *(("bookmarkStart", ""), ("commentRangeStart", ""), ("", "dog")),
        *(("commentRangeEnd", ""), ("commentReference", ""), ("bookmarkEnd", ""), ("", " ansehen")),
    ]


def test_word_gets_its_language_and_direction_in_the_order_that_it_requires(translated):
    paragraph = '<w:pPr><w:keepNext/><w:jc w:val="center"/></w:pPr>' + run("dog", '<w:b/><w:lang w:val="en-US"/>')
    content = word_file(f"<w:p>{paragraph}</w:p><w:p>{run('cat')}</w:p>")
    german, arabic = (part(translated("a.docx", content, languages=("en", target))) for target in ("de", "ar"))
    assert (re.findall('<w:lang w:val="(.*?)"', german), "bidi" in german) == (["de", "de"], False)
    names = " ".join(re.findall(r"<w:(\w+)", arabic))
    assert names.endswith("p pPr keepNext bidi jc r rPr b bCs rtl lang t p pPr bidi r rPr rtl lang t")
    assert arabic.count('w:bidi="ar"') == 2


def test_a_suffix_that_is_also_a_language_is_judged_by_the_content():
    assert {choose_format(f"flores.{suffix}", b"A dog runs.\nA cat; a pig.\n") for suffix in ("ts", "arb", "mkd")} == {
        "text"
    }
    assert (choose_format("app.arb", b'{\n  "a": "b"}'), choose_format("a.mkd", b"# Dogs")) == ("json", "markdown")
    for content in (b'<?xml version="1.0"?><TS/>', b"export default {\n  a: 'b',\n};\n"):
        with pytest.raises(DataError, match="is a resource or data file"):
            choose_format("app.ts", content)
