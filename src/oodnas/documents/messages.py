"""A program's message, with the syntax that it may have in any resource format: choices, ranges and kept elements."""

from collections import Counter
from collections.abc import Iterable, Iterator

import regex

from oodnas.documents.notation import has_quoted_words, is_notation
from oodnas.documents.segments import Code, Content, Document, Segment, each_text, with_codes, with_texts_joined
from oodnas.translation.text.placeholders import BRANCH, CHOICE, LIMIT
from oodnas.translation.text.spans import Kind, blanked, find_spans, spliced

# What to look for next, by the kind of choice that the text is in.
_INSIDE = {
    "icu": regex.compile(rf"{CHOICE.pattern}|(?P<noun>#|\{{[^{{}}]*+\}})|\}}{BRANCH}|(?P<closes>\}}\s*+\}})"),
    "java": regex.compile(rf"{CHOICE.pattern}|(?P<noun>\{{[^{{}}]*+\}})|\|{LIMIT}|(?P<closes>\}})"),
}
# Only ICU and Java write a typed argument, or an apostrophe twice.
ICU_SIGN = regex.compile(
    rf"{CHOICE.pattern}|\{{\s*+\w++\s*+,\s*+(?:number|date|time|spellout|ordinal|duration)\b|\p{{L}}''\p{{L}}|''\{{"
)
_QUOTED = regex.compile(r"''(*SKIP)(*FAIL)|'(?:\{[^']{0,200}\}|[{}#<][^'\s]{0,200}+)'(?!')")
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


class Message:
    """One message. `is_icu` says that its file uses ICU's syntax, in which an apostrophe escapes what follows."""

    def __init__(self, document: Document, content: Content, line: int | None = None, is_icu: bool = False) -> None:
        self.document, whole = document, content[0] if len(content) == 1 and isinstance(content[0], str) else ""
        texts = "\n".join(part for part in content if isinstance(part, str))
        self._is_icu, self._has_doubles = is_icu or bool(ICU_SIGN.search(texts)), "''" in texts
        self._is_java = any(found["java"] for found in CHOICE.finditer(texts))
        self._needs_no_escape = bool(_BEFORE_AN_ARGUMENT.search(texts))  # the source itself has l'{name}
        content = each_text(content, lambda text: spliced(text, self._kept_elements(text)))
        content = each_text(content, _unquoted) if self._is_icu else content
        content = list(_with_branches_apart(content)) if CHOICE.search(texts) else each_text(content, _with_forms_apart)
        self.segment = segment = Segment(content, line=line)
        self.spelled_as(whole)
        self.is_prose = segment.has_text and not is_notation(segment.text)
        if self.is_prose:
            document.segments.append(segment)
        elif segment.has_text:
            document.keeps_text = True
            document.untranslated += [segment] * has_quoted_words(segment.text)

    def spelled_as(self, message: str) -> None:
        """Let a correction match the message with its syntax. Corrections hold no line breaks."""
        if message != self.segment.as_line() and "\n" not in message.strip():
            self.segment.message = message

    def translation(self) -> Content | None:
        """Return the translation with its syntax as text again. Count it as untranslated if that syntax has changed."""
        if self.segment.correction:
            return [self.segment.correction]
        if (content := self.segment.translation) is None:
            return None
        has_branches = any(isinstance(part, Code) and part.kind is Kind.BREAK for part in content)
        if (has_branches or self._is_icu) and _signs(content) != _signs(self.segment.source):
            self.document.untranslated.append(self.segment)
            return None
        content = with_texts_joined(self._escaped(content, index) for index in range(len(content)))
        return each_text(content, lambda text: [self.document.relabelled(text, _LANGUAGE_LABEL)])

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

    def _kept_elements(self, text: str) -> Iterator[tuple[int, int, Code]]:
        """An element that is marked to be kept is one code. One that is never closed reaches to the end."""
        name, depth, start = "", 0, 0
        for tag in _TAG.finditer(text):
            is_empty = tag[0].endswith("/>") or tag["name"] in ("img", "input", "br")
            if not (depth or tag["closes"]) and self.document.keeps(dict(_ATTRIBUTE.findall(tag["attributes"]))):
                name, start = tag["name"], tag.start()
            if tag["name"] == name and not is_empty and not (depth := depth + (-1 if tag["closes"] else 1)):
                yield start, tag.end(), Code(Kind.NOUN, text[start : tag.end()])
            name = name if depth else ""
        if depth:
            yield start, len(text), Code(Kind.NOUN, text[start:])


def _unquoted(text: str) -> Content:
    """Two apostrophes are one, and `'{'` is a brace."""
    content = with_codes([text], _QUOTED, lambda found: Code(Kind.NOUN, found[0], "quoted"))
    return each_text(content, lambda own: [own.replace("''", "'")])


def _with_branches_apart(content: Content) -> Iterator[str | Code]:
    """Each branch of a choice, as in `{n, plural, one {# dog} other {# dogs}}`, is translated by itself."""
    patterns = [CHOICE]
    for part in content:
        done = 0
        while isinstance(part, str) and (found := patterns[-1].search(part, done)):
            yield part[done : found.start()]
            yield Code(Kind.NOUN if found.lastgroup == "noun" else Kind.BREAK, found[0])
            done = found.end()
            if found.lastgroup in _INSIDE:
                patterns.append(_INSIDE[found.lastgroup])
            elif found.lastgroup == "closes":
                patterns.pop()
        yield part[done:] if isinstance(part, str) else part


def _with_forms_apart(text: str) -> Iterable[str | Code]:
    """Each plural form is translated by itself, after its range."""
    if (first := _INTERVALS.match(text)) and "(" in first[0]:
        return with_codes([text], _INTERVALS, lambda found: Code(Kind.BREAK, found[0]))
    if "|" not in text:
        return [text]
    view = blanked(text, (span for span in find_spans(text) if "|" in span.text and span.text.strip("|")), "0")
    forms = list(_FORM.finditer(view))
    sets = [form["set"] for form in forms if form["set"]]
    has_labels = all(form["range"] for form in forms)
    if len(set(sets)) < len(sets) or (not has_labels and any((form["range"] or "").endswith(":") for form in forms)):
        forms = list(regex.finditer(r"\|++", view))  # as in "{0} dog|{0} dogs"
    places = (form.span() for form in forms if form[0].strip())
    return spliced(text, ((start, end, Code(Kind.BREAK, text[start:end])) for start, end in places))


def _signs(content: Content) -> Counter[str]:
    return Counter(sign for part in content if isinstance(part, str) for sign in _SYNTAX.findall(part))
