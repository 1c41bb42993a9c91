"""The grammar of placeholders: what a program replaces with a value.

`NAMED` and `ANONYMOUS` are for a text whose format is not declared. They are patterns of the `regex` package, with no
groups, for use inside larger ones. `FormatString` adds what a gettext entry's flags declare.
"""

from collections.abc import Sequence
from typing import NamedTuple

import regex

# printf, with the flags of Java (`%,d`, `%(d`), its dates (`%tY`) and Objective-C's `%@`.
_CONVERSION = r"[-+#0_',(]{0,3}[\d*]{0,3}(?:\.[\d*]{1,3})?(?:hh?|ll?|[LjztT])?[A-Za-z@]"
_IN_BRACES = r"(?:[^{}\n]|\{[^{}\n]{0,200}+\}){1,200}+"
_TAG = r"[\w:-]++(?:\s[^<>=]{1,99}+=[^<>]{1,999}+|\s?/)?>"
PREVIOUS_ARGUMENT = rf"%<(?!{_TAG}){_CONVERSION}"  # Java's `%<s` takes the value of the placeholder before it

# These say which value they take, so they may change places.
NAMED = "|".join(
    (
        rf"%[A-Z][A-Z_\d]{{1,60}}+%|%[A-Za-z][\w.]{{1,60}}+%(?![%\d]|{_CONVERSION})",  # %PATH%, %count%
        r"%(?:\d\$)?#@\w{1,60}+@",  # %#@dogs@
        rf"%(?:\([^()\s]{{1,80}}\)|<\w{{1,80}}>|\[\d{{1,2}}\]|\d{{1,2}}\$){_CONVERSION}",  # %(name)s, %[1]d, %1$s
        rf"%(?!{_CONVERSION})\d{{1,2}}(?!\d|<PRI)|%L\d{{1,2}}(?!\d)",  # %1, %L1
        rf"(?:[$%#]\{{|\{{(?![:!])){_IN_BRACES}\}}",  # {0:d}, ${HOME}, {{ total }}
        r"\$\w*+\([^()\n]{1,200}+\)|\$[A-Za-z_]\w*+\$?",  # $t(key), $HOME
        r"\[\[[^\[\]\n]{1,200}+\]\]|(?<!\])\[(?:[a-z_][a-z_\d.:-]{1,60}+|[A-Z_]{2,60}+)\](?![(\[])",  # [[key]], [_1]
        r"#[A-Z_]{1,60}+#|:(?<![^\s(\"'].)[A-Za-z_]\w++(?!:)",  # #NAME#, :attribute
    )
)
# These take their values in turn, so they must keep their order.
ANONYMOUS = (
    rf"%\d{{0,3}}<PRI\w{{1,12}}>|{PREVIOUS_ARGUMENT}|(?<!\d)%{_CONVERSION}|%[sd](?!\p{{L}})"
    rf"|\{{(?:(?=[:!]){_IN_BRACES})?\}}"  # {}, {:d}, {!r}
)

PLACEHOLDER = regex.compile(rf"%%(*SKIP)(*FAIL)|{NAMED}|{ANONYMOUS}")

# An ICU choice, up to its first branch. Java's older form has limits, as in {0,choice,0#no dogs|1#a dog}.
BRANCH, LIMIT = r"\s*+(?:offset:\s*+\d+\s*+)?=?[\w.-]++\s*+\{", r"\s*+-?[\d.∞]++\s*+[#<≤]"
CHOICE = regex.compile(
    rf"\{{\s*+[\w.]++\s*+,\s*+(?:(?P<icu>(?:plural|select|selectordinal)\s*+,{BRANCH})|(?P<java>choice\s*+,{LIMIT}))"
)

_STAND_INS = ("%s", "%d")  # which the translator keeps, and keeps in order
# A rare directive runs on to the end of its word. What is taken for a part of it is put back as it was.
_PERCENT = (
    r"%\d*<PRI\w+>|%\{[^{}]*\}|%\|[^|]*\||"
    r"%(?:\([^()%]*\)|<\w+>|[-+ #'.,:*$\d\[\]=_^(<])*(?:[sdn]|[A-Za-z@]\w*@?|.)"
)
_NUMBERED, _BRACES = r"%L?\d+|%L?n", r"\{(?:[^{}]|\{[^{}]*\})*\}"
_TILDE = r"~[\d,:@]*/[^/]*/|~(?:[-+\d,vV#:@]|'.)*."
_MAY_MOVE = regex.compile(rf"(?!\{{[^{{}}]*,)(?:{NAMED})")  # {0,date} is hidden, or it would be taken for ICU
_PRINTF = "c objc python php perl awk javascript lua tcl ruby elisp librep go d modula2 ocaml java-printf sh-printf"


class _Syntax(NamedTuple):
    directive: str  # a regular expression
    doubled: str = ""  # characters that are written twice to stand for themselves
    forbidden: str = ""  # those that text cannot safely hold


_SYNTAXES = {
    **dict.fromkeys([*_PRINTF.split(), "object-pascal", "gfc-internal"], _Syntax(_PERCENT, "%")),
    "gcc-internal": _Syntax(f"%[<>'{{}}]|{_PERCENT}", "%"),
    "boost": _Syntax(rf"%\d+%|{_PERCENT}", "%"),
    **dict.fromkeys(("qt", "qt-plural", "kde"), _Syntax(_NUMBERED)),
    "kde-kuit": _Syntax(rf"{_NUMBERED}|<[^<>]*>|&#?\w+;", forbidden="<>&"),
    **dict.fromkeys(("smalltalk", "ycp"), _Syntax(r"%\d", "%")),
    **dict.fromkeys(("lisp", "scheme"), _Syntax(_TILDE, "~")),
    **dict.fromkeys(("python-brace", "csharp", "c++", "rust"), _Syntax(_BRACES, "{}")),
    "perl-brace": _Syntax(r"\{\w+\}"),
    "java": _Syntax(_BRACES, "'", "{}"),
    "sh": _Syntax(r"\$\{\w+\}|\$\w+", forbidden="$"),
}
_UNKNOWN = _Syntax(f"{NAMED}|{ANONYMOUS}", forbidden="%~{}$")


class FormatString:
    """A gettext message under its entry's flags. `masked` is what to translate, and `restore` takes the result back."""

    def __init__(self, message: str, flags: Sequence[str]) -> None:
        declared = (regex.fullmatch("(?!no-)(?:possible-)?(.*)-format", flag) for flag in flags)
        self.message, self.formats = message, [found[1] for found in declared if found]
        self.is_icu = any(name.startswith("icu") for name in self.formats)
        syntaxes = [_SYNTAXES.get(name, _UNKNOWN) for name in self.formats]
        if self.is_icu or CHOICE.search(message):  # its braces hold prose
            syntaxes = [syntax for syntax in syntaxes if syntax.directive != _BRACES and syntax is not _UNKNOWN]
        self._doubled = "".join(syntax.doubled for syntax in syntaxes)
        self._forbidden = "".join(syntax.forbidden for syntax in syntaxes)
        self._escapes, self._stand_ins = [sign * 2 for sign in self._doubled], _STAND_INS * bool(syntaxes)
        self._tokens = [*map(regex.escape, self._escapes), *(syntax.directive for syntax in syntaxes), *self._stand_ins]
        self.directives = self._directives_of(message)
        has_an_order = regex.search(PREVIOUS_ARGUMENT, message)
        self._moving = {one for one in self.directives if not has_an_order and _MAY_MOVE.fullmatch(one)}
        self._hidden: list[str] = []
        self.masked = self._pattern(self._tokens).sub(self._mask, message)

    def restore(self, translation: str) -> str | None:
        """Return the translation as a format string, or None unless it has exactly the message's directives."""
        hidden, moving = iter(self._hidden), self._moving

        def unmask(found: regex.Match[str]) -> str:
            return next(hidden) if found[0] in _STAND_INS else found[0] if found[0] in moving else found[0] * 2

        pattern = self._pattern([*map(regex.escape, sorted(moving)), *self._stand_ins])
        if [one for one in pattern.findall(translation) if one in _STAND_INS] != list(map(_stand_in, self._hidden)):
            return None
        text = pattern.sub(unmask, translation)
        return text if self.accepts(text) else None

    def accepts(self, text: str) -> bool:
        """Return whether a format string has exactly the message's directives."""
        is_understood = all(len(one) > 1 for one in self.directives)  # a lone special character is not
        return is_understood and self._outline(text) == self._outline(self.message)

    def _outline(self, text: str) -> tuple[object, ...]:
        """Return what msgfmt compares: the directives, the order of those that have one, and newlines at the ends."""
        found = self._directives_of(text)
        return sorted(found), [one for one in found if one not in self._moving], text[:1] == "\n", text[-1:] == "\n"

    def _pattern(self, tokens: list[str]) -> regex.Pattern[str]:
        """It also matches a special character that is part of none of `tokens`."""
        alternatives = [*tokens, *map(regex.escape, self._doubled + self._forbidden)]
        return regex.compile("|".join(alternatives) or "(?!)", regex.ASCII | regex.DOTALL)

    def _directives_of(self, text: str) -> list[str]:
        return [token for token in self._pattern(self._tokens).findall(text) if token not in self._escapes]

    def _mask(self, found: regex.Match[str]) -> str:
        token, following = found[0], found.string[found.end() : found.end() + 1]
        if token in self._moving:
            return token
        if token in self._escapes and (token == "''" or (token == "%%" and not following.isalnum())):
            return token[0]
        self._hidden.append(token)
        return _stand_in(token)


def _stand_in(token: str) -> str:
    return token if token in _STAND_INS else _STAND_INS[0]
