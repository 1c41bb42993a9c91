"""ICU messages, as JSON resources, Android, gettext and Angular's XLIFF hold them."""

from collections.abc import Iterable, Iterator

import regex

from oodnas.documents.segments import Code
from oodnas.translation.text.spans import Kind

_BRANCH = r"\s*+(?:offset:\s*+\d+\s*+)?=?[\w.-]++\s*+\{"
_LIMIT = r"\s*+-?[\d.∞]++\s*+[#<≤]"  # of a branch in Java's older form, as in {0,choice,0#no dogs|1#a dog}
_KINDS = rf"(?P<opens>(?:plural|select|selectordinal)\s*+,{_BRANCH})|(?P<java>choice\s*+,{_LIMIT})"
_OPENS = rf"\{{\s*+[\w.]++\s*+,\s*+(?:{_KINDS})"
CHOICE = regex.compile(_OPENS)
_ARGUMENT = r"\{[^{}]*+\}"
# What to look for next, by the kind of choice that the text is in.
_INSIDE = {
    "opens": regex.compile(rf"{_OPENS}|(?P<noun>#|{_ARGUMENT})|\}}{_BRANCH}|(?P<closes>\}}\s*+\}})"),
    "java": regex.compile(rf"{_OPENS}|(?P<noun>{_ARGUMENT})|\|{_LIMIT}|(?P<closes>\}})"),
}


def with_branches_apart(content: Iterable[str | Code]) -> Iterator[str | Code]:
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
