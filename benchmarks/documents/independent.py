"""Writing and reading each format without oodnas. Every reader is another parser than the one that oodnas uses."""

import html
import io
import json
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

import docx
import html5lib
import mistletoe
import pysubs2

TRANSLATED_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label", "label", "content", "value", "lang", "xml:lang"}
_BLOCKS = {"p", "li", "td", "th", "h1", "h2", "h3", "h4", "title", "dt", "dd"}


class Reading(NamedTuple):
    structure: list  # all that a translation must leave as it is
    texts: list[str]


def _words(element) -> str:
    return " ".join("".join(element.itertext()).split())


def _name(element) -> str:
    return str(element.tag).rpartition("}")[2]


def _tree(element, keep, inline=lambda element: False):
    """Inline elements may change places within their parent, so they are sorted."""
    children = [_tree(child, keep, inline) for child in element]
    return [_name(element), keep(element), sorted(children, key=repr) if any(map(inline, element)) else children]


def _html(content):
    def keep(element):
        attributes = {key: value for key, value in element.items() if key not in TRANSLATED_ATTRIBUTES}
        is_verbatim = element.tag in ("script", "style", "pre", "code") or element.get("translate") == "no"
        return [sorted(attributes.items()), "".join(element.itertext()) * is_verbatim]

    root = html5lib.parse(content, namespaceHTMLElements=False)
    inline = {"a", "b", "i", "em", "strong", "span", "code", "img", "del", "kbd", "sup", "abbr", "acronym", "tt", "q"}
    blocks = (one for one in root.iter() if one.tag in _BLOCKS and not any(child.tag in _BLOCKS for child in one))
    return Reading(_tree(root, keep, lambda one: one.tag in inline), list(map(_words, blocks)))


def _markdown(content):
    return _html(mistletoe.markdown(content.decode("utf-8-sig")))


def _subtitles(content):
    cues = pysubs2.SSAFile.from_string(content.decode("utf-8-sig"))
    styles = [[cue.start, cue.end, sorted(re.findall(r"\{\\.*?\}", cue.text))] for cue in cues]
    unescape = html.unescape if cues.format == "vtt" else str
    return Reading(styles, [" ".join(unescape(cue.plaintext).split()) for cue in cues])


def _json(content):
    texts = []

    def shape(value):
        if isinstance(value, str):
            return texts.append(" ".join(value.split()))
        if isinstance(value, dict):
            return [[key, shape(item)] for key, item in value.items()]
        return list(map(shape, value)) if isinstance(value, list) else value

    return Reading(shape(json.loads(content)), texts)


def _android(content):
    root = ElementTree.fromstring(content)
    strings = (_words(one) for one in root.iter() if one.tag in ("string", "item"))
    strings = (
        re.sub(r"\\u(\w{4})", lambda found: chr(int(found[1], 16)), text).replace("\\n", " ") for text in strings
    )
    texts = [" ".join(re.sub(r'\\(.)|"', r"\1", text).split()) for text in strings]
    return Reading(_tree(root, lambda one: sorted(one.items()), lambda one: _name(one) in ("b", "i", "u", "g")), texts)


def _xliff(content):
    """A unit without a target reads as its source, so a new target must have the source's inline codes."""
    structure, texts = [], []
    for unit in (one for one in ElementTree.fromstring(content).iter() if _name(one) in ("trans-unit", "segment")):
        source, target = unit.find("{*}source"), unit.find("{*}target")
        shown = target if target is not None and (_words(target) or len(target)) else source
        codes = sorted((_name(one), sorted(one.items())) for one in shown.iter() if one is not shown)
        structure.append([unit.get("id"), ElementTree.tostring(source).strip(), codes])
        texts.append(_words(shown))
    return Reading(structure, texts)


def _docx(content):
    def looks(paragraph):
        runs = (run for item in paragraph.iter_inner_content() for run in getattr(item, "runs", [item]))
        return sorted({repr((run.bold, run.italic, run.underline, run.style.name)) for run in runs if run.text.strip()})

    document, archive = docx.Document(io.BytesIO(content)), zipfile.ZipFile(io.BytesIO(content))
    cells = [cell for table in document.tables for row in table.rows for cell in row.cells]
    paragraphs = [*document.paragraphs, *(paragraph for cell in cells for paragraph in cell.paragraphs)]
    structure = [[one.style.name, looks(one), sorted(link.url for link in one.hyperlinks)] for one in paragraphs]
    tags = re.findall(
        r"<w:(tbl|tc|p|drawing|pict|footnoteReference|bookmarkStart|fldChar|tab|br)\b",
        archive.read("word/document.xml").decode(),
    )
    others = {
        name: archive.read(name)
        for name in archive.namelist()
        if not re.search("document|header|foot|endnote|comments.xml", name)
    }
    return Reading([structure, sorted(tags), others], [" ".join(one.text.split()) for one in paragraphs])


def _lines(content):
    return Reading([content.count(b"\n")], content.decode().splitlines())


READERS = {
    "markdown": _markdown,
    "html": _html,
    "srt": _subtitles,
    "vtt": _subtitles,
    "json": _json,
    "android": _android,
    "xliff": _xliff,
    "docx": _docx,
    "text": _lines,
}


def _with_bold(sentence: str, start: str, end: str, escape=str) -> str:
    """Every sentence gets markup around its second and third words."""
    words = [escape(word) for word in sentence.split()]
    return " ".join([words[0], f"{start}{' '.join(words[1:3])}{end}", *words[3:]])


def _cues(sentences, header, mark):
    def time(seconds):
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}000"

    cues = (
        f"{n + 1}\n{time(3 * n)} --> {time(3 * n + 2)}\n<i>{_wrapped(one)}</i>\n" for n, one in enumerate(sentences)
    )
    return header + "\n".join(cues)


def _wrapped(sentence: str) -> str:
    words = sentence.split()
    return f"{' '.join(words[: len(words) // 2])}\n{' '.join(words[len(words) // 2 :])}"


def _word_file(sentences):
    document, output = docx.Document(), io.BytesIO()
    for sentence in sentences:
        paragraph = document.add_paragraph()
        for number, text in enumerate(_with_bold(sentence, "\0", "\0").split("\0")):
            paragraph.add_run(text).bold = number == 1 or None
    document.save(output)
    return output.getvalue()


def _each(sentences, template, *bold):
    return "".join(template.format(n, _with_bold(sentence, *bold)) for n, sentence in enumerate(sentences))


def _for_android(text):
    return re.sub("(['\"])", r"\\\1", html.escape(text, quote=False))


_XLIFF_1 = (
    '<xliff version="1.2"><file source-language="en" original="a" datatype="plaintext"><body>{}</body></file></xliff>'
)
_XLIFF_2 = (
    '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"><file id="f">{}</file></xliff>'
)
# By a file's name: a function from sentences to its content.
WRITERS = {
    "page.md": lambda texts: _each(texts, "- {1}\n", "**", "**"),
    "page.html": lambda texts: (
        '<meta charset="utf-8">' + _each(texts, "<p>{1}</p>\n", '<a href="/x">', "</a>", html.escape)
    ),
    "film.srt": lambda texts: _cues(texts, "", ","),
    "film.vtt": lambda texts: _cues([html.escape(text, quote=False) for text in texts], "WEBVTT\n\n", "."),
    "leaflet.docx": _word_file,
    "app.json": lambda texts: json.dumps({f"key{n}": text for n, text in enumerate(texts)}),
    "strings.xml": lambda texts: "<resources>{}</resources>".format(
        _each(texts, '<string name="s{0}">{1}</string>', "<b>", "</b>", _for_android)
    ),
    "one.xlf": lambda texts: _XLIFF_1.format(
        _each(texts, '<trans-unit id="{0}"><source>{1}</source></trans-unit>', '<g id="1">', "</g>", html.escape)
    ),
    "two.xlf": lambda texts: _XLIFF_2.format(
        _each(
            texts, '<unit id="u{0}"><segment><source>{1}</source></segment></unit>', '<pc id="1">', "</pc>", html.escape
        )
    ),
}


def written(name: str, sentences: list[str]) -> bytes:
    content = WRITERS[name](sentences)
    return content if isinstance(content, bytes) else content.encode()
