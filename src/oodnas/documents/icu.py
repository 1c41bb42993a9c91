"""ICU messages, as JSON resources and Angular's XLIFF hold them."""

from collections.abc import Iterable, Iterator

import regex

from oodnas.documents.segments import Code
from oodnas.text.spans import Kind

_BRANCH = r"\s*+(?:offset:\s*+\d+\s*+)?=?[\w.-]++\s*+\{"
_CHOICE = regex.compile(rf"(?P<opens>\{{\s*+[\w.]++\s*+,\s*+(?:plural|select|selectordinal)\s*+,{_BRANCH})")
_IN_A_CHOICE = regex.compile(rf"{_CHOICE.pattern}|(?P<noun>#|\{{[^{{}}]*+\}})|\}}{_BRANCH}|(?P<closes>\}}\s*+\}})")


def with_branches_apart(content: Iterable[str | Code]) -> Iterator[str | Code]:
    """Each branch of a choice, as in `{n, plural, one {# dog} other {# dogs}}`, is translated by itself."""
    depth = 0
    for part in content:
        done = 0
        while isinstance(part, str) and (found := (_IN_A_CHOICE if depth else _CHOICE).search(part, done)):
            yield part[done : found.start()]
            yield Code(Kind.NOUN if found.lastgroup == "noun" else Kind.BREAK, found[0])
            done, depth = found.end(), depth + (found.lastgroup == "opens") - (found.lastgroup == "closes")
        yield part[done:] if isinstance(part, str) else part
