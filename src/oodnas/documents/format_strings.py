"""Carrying a message's format directives through translation, in every syntax that gettext checks.

An entry's flag declares its syntax, so more is known here than `text.placeholders` can tell from the text alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import regex

from oodnas.documents.icu import CHOICE
from oodnas.translation.text.placeholders import ANONYMOUS, NAMED, PREVIOUS_ARGUMENT

_STAND_INS = ("%s", "%d")  # which the translator keeps, and keeps in order
# A rare directive runs on to the end of its word. What is taken for a part of it is put back as it was.
_PERCENT = (
    r"%\d*<PRI\w+>|%\{[^{}]*\}|%\|[^|]*\||"
    r"%(?:\([^()%]*\)|<\w+>|[-+ #'.,:*$\d\[\]=_^(<])*(?:[sdn]|[A-Za-z@]\w*@?|.)"
)
_NUMBERED, _BRACES = r"%L?\d+|%L?n", r"\{(?:[^{}]|\{[^{}]*\})*\}"
_TILDE = r"~[\d,:@]*/[^/]*/|~(?:[-+\d,vV#:@]|'.)*."
_MAY_MOVE = regex.compile(rf"(?!\{{[^{{}}]*,)(?:{NAMED})")  # {0,date} is hidden, or `Message` would take it for ICU
_PRINTF = "c objc python php perl awk javascript lua tcl ruby elisp librep go d modula2 ocaml java-printf sh-printf"


@dataclass(frozen=True)
class Syntax:
    directive: str  # a regular expression
    doubled: str = ""  # characters that are written twice to stand for themselves
    forbidden: str = ""  # those that text cannot safely hold


_SYNTAXES = {
    **dict.fromkeys([*_PRINTF.split(), "object-pascal", "gfc-internal"], Syntax(_PERCENT, "%")),
    "gcc-internal": Syntax(f"%[<>'{{}}]|{_PERCENT}", "%"),
    "boost": Syntax(rf"%\d+%|{_PERCENT}", "%"),
    **dict.fromkeys(("qt", "qt-plural", "kde"), Syntax(_NUMBERED)),
    "kde-kuit": Syntax(rf"{_NUMBERED}|<[^<>]*>|&#?\w+;", forbidden="<>&"),
    **dict.fromkeys(("smalltalk", "ycp"), Syntax(r"%\d", "%")),
    **dict.fromkeys(("lisp", "scheme"), Syntax(_TILDE, "~")),
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust"), Syntax(_BRACES, "{}")),
    "perl-brace": Syntax(r"\{\w+\}"),
    "java": Syntax(_BRACES, "'", "{}"),
    "sh": Syntax(r"\$\{\w+\}|\$\w+", forbidden="$"),
}
_UNKNOWN = Syntax(f"{NAMED}|{ANONYMOUS}", forbidden="%~{}$")


@dataclass(eq=False)
class FormatString:
    """A message under its entry's flags. `masked` is what to translate, and `restore` takes the translation back."""

    message: str
    flags: Sequence[str]
    masked: str = field(init=False)
    is_safe: bool = field(init=False, default=True)  # whether all its special characters are understood

    def __post_init__(self) -> None:
        self.formats = [
            flag.removeprefix("possible-").removesuffix("-format")
            for flag in self.flags
            if flag.endswith("-format") and not flag.startswith("no-")
        ]
        self.is_icu = any(name.startswith("icu") for name in self.formats)
        syntaxes = [_SYNTAXES.get(name, _UNKNOWN) for name in self.formats]
        if self.is_icu or CHOICE.search(self.message):  # its braces hold prose, and are left to `Message`
            syntaxes = [syntax for syntax in syntaxes if syntax.directive != _BRACES and syntax is not _UNKNOWN]
        self._stand_ins = _STAND_INS * bool(syntaxes)
        self._has_an_order = bool(regex.search(PREVIOUS_ARGUMENT, self.message))
        self._doubled = "".join(syntax.doubled for syntax in syntaxes)
        self._forbidden = "".join(syntax.forbidden for syntax in syntaxes)
        escapes = [regex.escape(sign * 2) for sign in self._doubled]
        self._tokens = [*escapes, *(syntax.directive for syntax in syntaxes), *self._stand_ins]
        self._hidden: list[str] = []
        self.masked = self._pattern(self._tokens).sub(self._mask, self.message)
        self.directives = self._directives_of(self.message)

    def restore(self, translation: str) -> str | None:
        """Return the translation as a format string, or None unless it has exactly the message's directives."""
        hidden, moving = iter(self._hidden), set(filter(self._may_move, self.directives))

        def unmask(found: regex.Match[str]) -> str:
            return next(hidden) if found[0] in _STAND_INS else found[0] if found[0] in moving else found[0] * 2

        pattern = self._pattern([*map(regex.escape, sorted(moving)), *self._stand_ins])
        if [one for one in pattern.findall(translation) if one in _STAND_INS] != list(map(_stand_in, self._hidden)):
            return None
        text = pattern.sub(unmask, translation)
        found, rest = self._directives_of(text), self._pattern(self._tokens, signs=False).sub("", text)
        keeps_order = [one for one in found if one not in moving] == [
            one for one in self.directives if one not in moving
        ]
        same_ends = all(end(text, "\n") == end(self.message, "\n") for end in (str.startswith, str.endswith))
        is_whole = sorted(found) == sorted(self.directives) and set(rest).isdisjoint(self._forbidden)
        return text if self.is_safe and is_whole and keeps_order and same_ends else None

    def _pattern(self, tokens: list[str], signs: bool = True) -> regex.Pattern[str]:
        """With `signs`, it also matches a special character that is part of none of `tokens`."""
        alternatives = [*tokens, *(map(regex.escape, self._doubled + self._forbidden) if signs else ())]
        return regex.compile("|".join(alternatives) or "(?!)", regex.ASCII | regex.DOTALL)

    def _may_move(self, token: str) -> bool:
        return not self._has_an_order and not self._is_escape(token) and bool(_MAY_MOVE.fullmatch(token))

    def _is_escape(self, token: str) -> bool:
        return token[0] in self._doubled and token == token[0] * 2

    def _directives_of(self, text: str) -> list[str]:
        return [token for token in self._pattern(self._tokens).findall(text) if not self._is_escape(token)]

    def _mask(self, found: regex.Match[str]) -> str:
        token, following = found[0], found.string[found.end() : found.end() + 1]
        self.is_safe &= len(token) > 1
        if self._may_move(token):
            return token
        if self._is_escape(token) and (token == "''" or (token == "%%" and not following.isalnum())):
            return token[0]
        self._hidden.append(token)
        return _stand_in(token)


def _stand_in(token: str) -> str:
    return token if token in _STAND_INS else _STAND_INS[0]
