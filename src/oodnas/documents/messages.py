"""A program's message, with the syntax that it may have in any resource format: choices, ranges and kept elements."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import regex

from oodnas.documents.icu import CHOICE, with_branches_apart
from oodnas.documents.labels import is_foreign, is_stale, language_tag
from oodnas.documents.notation import has_quoted_words, is_notation
from oodnas.documents.segments import Code, Content, Document, Segment
from oodnas.translation.text.spans import Kind, blanked, find_spans

# Only ICU and Java write a typed argument, or an apostrophe twice.
ICU_SIGN = regex.compile(
    rf"{CHOICE.pattern}|\{{\s*+\w++\s*+,\s*+(?:number|date|time|spellout|ordinal|duration)\b|\p{{L}}''\p{{L}}|''\{{"
)
_QUOTED = regex.compile(r"''|'(?:\{[^']{0,200}\}|[{}#<][^'\s]{0,200}+)'(?!')")
_BEFORE_SYNTAX = regex.compile(r"'(?=[{}#<|'])|(?<=')'")
_BEFORE_AN_ARGUMENT = regex.compile(r"(?<=\p{L})'(?=\{(?!\{))")
_SYNTAX = regex.compile(r"[{}|#]")

# The plural forms of Laravel, Symfony, Vue and Polyglot lie between bars. Those of i18next are like (2-7)[Some dogs];
_BOUND = r" *+(?:[-+]?(?:[\d.]++|Inf)|\*) *+"
_FORM = regex.compile(
    rf"(?:^|\|++)\s*+(?P<range>(?P<set>\{{{_BOUND}(?:,{_BOUND})*+\}})|[\[\]]{_BOUND},{_BOUND}[\[\]]|[a-z_]++:(?= ))?"
)
_INTERVALS = regex.compile(r"(?:^|[\]}];)\s*+\(\d++(?:-(?:\d++|inf))?\)[\[{]|[\]}];?\s*+$")

_TAG = regex.compile(r"<(?P<closes>/?)(?P<name>[A-Za-z][\w:-]*+)(?P<attributes>[^<>]*+)>")
_ATTRIBUTE = regex.compile(r"""(?<=\s)([\w:-]++)\s*+=\s*+(?|"([^"]*+)"|'([^']*+)'|([^\s"']++))""")
_LANGUAGE_LABEL = regex.compile(r"""<[A-Za-z][^<>]{0,200}?\s(?:xml:)?lang=["']?\K[\w-]+""")


class Resources(Document):
    """A file of messages."""

    def is_prose(self, segment: Segment) -> bool:
        if not is_notation(segment.text):
            return True
        if has_quoted_words(segment.text):
            self.untranslated.append(segment)
        return False

    def is_kept(self, attributes: dict[str, str]) -> bool:
        """Return whether an element is marked not to be translated, or as another language."""
        return (
            attributes.get("translate", "").lower() in ("no", "false")
            or "notranslate" in attributes.get("class", "").split()
            or is_foreign(attributes.get("lang", ""), self.languages[0])
        )


class Message:
    """One message. `is_icu` says that its file uses ICU's syntax, in which an apostrophe escapes what follows."""

    def __init__(self, document: Resources, content: Content, line: int | None = None, is_icu: bool = False) -> None:
        self.document = document
        texts = "\n".join(part for part in content if isinstance(part, str))
        self._is_icu, self._has_doubles = is_icu or bool(ICU_SIGN.search(texts)), "''" in texts
        self._is_java = any(found["java"] for found in CHOICE.finditer(texts))
        self._needs_no_escape = bool(_BEFORE_AN_ARGUMENT.search(texts))  # the source itself has l'{name}
        parts = _each_text(content, self._with_kept_elements)
        parts = with_branches_apart(_each_text(parts, _unquoted) if self._is_icu else parts)
        self.segment = document.segment(list(parts if CHOICE.search(texts) else _each_text(parts, _forms)), line)
        self.is_prose = self.segment in document.segments[-1:]

    def translation(self) -> Content | None:
        """Return the translation with its syntax as text again. Count it as untranslated if that syntax has changed."""
        if (content := self.segment.translation) is None:
            return None
        has_branches = any(isinstance(part, Code) and part.kind is Kind.BREAK for part in content)
        if (has_branches or self._is_icu) and _signs(content) != _signs(self.segment.source):
            self.document.untranslated.append(self.segment)
            return None
        escaped = (self._escaped(content, index) for index in range(len(content)))
        runs = groupby(escaped, key=lambda part: isinstance(part, str))
        return [part for is_text, run in runs for part in ([self._relabelled(map(str, run))] if is_text else run)]

    def _relabelled(self, texts: Iterable[str]) -> str:
        languages = self.document.languages
        return _LANGUAGE_LABEL.sub(
            lambda label: language_tag(languages[1]) if is_stale(label[0], languages) else label[0], "".join(texts)
        )

    def _escaped(self, content: Content, index: int) -> str | Code:
        """Escape the apostrophe of `l'{name}`: double it for ICU, and make it curly if the syntax is unknown."""
        if isinstance(part := content[index], Code):
            return part.value if isinstance(part.value, str) else part
        if self._is_java:  # Java unescapes some branches twice, so doubling is not safe
            return part.replace("'", "’")
        if not self._is_icu:
            return part if self._needs_no_escape else _BEFORE_AN_ARGUMENT.sub("’", part)
        if index and part.startswith("'") and getattr(content[index - 1], "name", "") == "quoted":
            part = f"’{part[1:]}"
        if self._has_doubles:
            return part.replace("'", "''")
        following = "{" * (index + 1 < len(content))
        return _BEFORE_SYNTAX.sub("''", part + following).removesuffix(following)

    def _with_kept_elements(self, text: str) -> Iterator[str | Code]:
        """An element that is marked to be kept is one code. One that is never closed reaches to the end."""
        done, name, depth, start = 0, "", 0, 0
        for tag in _TAG.finditer(text):
            is_empty = tag[0].endswith("/>") or tag["name"] in ("img", "input", "br")
            if not (depth or tag["closes"]) and self.document.is_kept(dict(_ATTRIBUTE.findall(tag["attributes"]))):
                name, start = tag["name"], tag.start()
            if tag["name"] == name and not is_empty and not (depth := depth + (-1 if tag["closes"] else 1)):
                yield from (text[done:start], Code(Kind.NOUN, text[start : tag.end()]))
                done, self.document.keeps_text = tag.end(), True
            name = name if depth else ""
        yield from (text[done:start], Code(Kind.NOUN, text[start:])) if depth else (text[done:],)


def _each_text(content: Iterable[str | Code], split: Callable[[str], Iterable[str | Code]]) -> Iterator[str | Code]:
    for part in content:
        yield from split(part) if isinstance(part, str) else [part]


def _cut(text: str, codes: Iterable[regex.Match[str]], kind: Kind, name: str = "") -> Iterator[str | Code]:
    done = 0
    for found in codes:
        yield from (text[done : found.start()], Code(kind, text[found.start() : found.end()], name))
        done = found.end()
    yield text[done:]


def _unquoted(text: str) -> Iterator[str | Code]:
    """Two apostrophes are one, and `'{'` is a brace."""
    parts = _cut(text, (found for found in _QUOTED.finditer(text) if found[0] != "''"), Kind.NOUN, "quoted")
    return (part.replace("''", "'") if isinstance(part, str) else part for part in parts)


def _forms(text: str) -> Iterator[str | Code]:
    """Each plural form is translated by itself, after its range."""
    if (first := _INTERVALS.match(text)) and "(" in first[0]:
        return _cut(text, _INTERVALS.finditer(text), Kind.BREAK)
    if "|" not in text:
        return iter([text])
    view = blanked(text, (span for span in find_spans(text) if "|" in span.text and span.text.strip("|")), "0")
    forms = list(_FORM.finditer(view))
    sets = [form["set"] for form in forms if form["set"]]
    has_labels = all(form["range"] for form in forms)
    if len(set(sets)) < len(sets) or (not has_labels and any((form["range"] or "").endswith(":") for form in forms)):
        forms = list(regex.finditer(r"\|++", view))  # as in "{0} dog|{0} dogs"
    return _cut(text, (form for form in forms if form[0].strip()), Kind.BREAK)


def _signs(content: Content) -> Counter[str]:
    return Counter(sign for part in content if isinstance(part, str) for sign in _SYNTAX.findall(part))
