"""The grammar of placeholders: what a program replaces with a value, in a text whose format is not declared.

`NAMED` and `ANONYMOUS` are patterns of the `regex` package, with no groups, for use inside larger ones.
"""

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
