"""A parser of CommonMark, and of what GitHub, MkDocs, Docusaurus, Hugo, Jekyll and their like add to it."""

from collections.abc import Callable

import regex
from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin

from oodnas.documents.verbatim import CODE_BLOCK, FORMULA, TEMPLATE

Rule = Callable[[StateInline, bool], bool]

ATTRIBUTES = r"\{(?:[:#.]| *[#.]\w| *[\w-]+=)[^{}\n]{0,500}+\}"
_LINE_MARK = regex.compile(r"\[[ xX]\](?= )|\[!\w++\][+-]?(?![(\[])")  # a task's box, or an alert
_INLINE = regex.compile(
    rf"(?P<template>{TEMPLATE.pattern})|(?P<attributes>{ATTRIBUTES})|(?P<note>\[\^[^\[\]\s]{{1,200}}+\])"
    rf"|(?P<verbatim>{FORMULA.pattern}|\[\[[^\[\]\n]{{1,200}}+\]\](?![(\[])|\{{[\w:-]{{1,40}}+\}}`[^`\n]{{1,500}}+`)"
)
_ADDRESS = regex.compile(r"""://(?:[^\s<>()\[\]`"。，、！？]|\([^\s()]*+\)){1,2000}(?<![.,:;!?*_~'»”’…])""")
_TITLE = r"""(?:[^\n]*?\b(?:title|label|caption|summary|header)=(?:"(?P<title>[^"\n]*+)"|'(?P<title>[^'\n]*+)'))?"""
_OPTIONS = r"(?:\n +[\w-]+:(?: .*)?(?:\n +\S.*)*+$)?"  # in YAML, below the marker
# Lines that begin or end a block, some with a title, and whole blocks of formulas or code. The body of an admonition
# or a tab is indented.
_MARKER = regex.compile(
    rf"""(?mx)
      (?P<indents>(?:!!!|\?\?\?\+?)\ *[\w-]+(?:\ +[a-z][\w-]*)*|===[+!]{{0,2}}(?=\ +"))
      (?:\ +"(?P<title>.*)"|\ +(?P<title>\S.*))?\ *$
    | :{{3,}}\ *(?:\{{\w[\w-]*\}}|[\w.-]+)(?:\[(?P<title>.*)\].*|\ +(?P<title>[^\s{{].*))$
    | /{{3,}}\ *[\w-]+\ *\|\ *(?P<title>.*)(?-x:{_OPTIONS})
    | (?::{{3,}}|/{{3,}}){_TITLE}.*(?-x:{_OPTIONS})
    | \*\[[^\[\]\n]+\]:\ *(?P<title>.*)
    | (?:-+8<-+|\[TOC\]\ *$|\{{:).*
    | \$\$(?!.*\$\$).*+ (?:\n(?!.*\$\$).*+)*+ \n(?:[ \t>]*+\$\$.*|.*\$\$[ \t]*$)
    | (?-x:(?s:{CODE_BLOCK}))\ *$
    | (?=\{{%|\{{\{{[<%])(?={_TITLE})(?-x:(?>{TEMPLATE.pattern}))\ *$
    """
)
# MyST's and Obsidian's admonitions are written as code fences. Their options come before the body.
_FENCED_ADMONITION = regex.compile(
    r"""(?x) (?:`{3,}|~{3,})\ * (?:
      \{(?:admonition|attention|caution|danger|dropdown|error|hint|important|note|seealso|tip|warning)\}
      \ *(?P<title>.*) (?:\n[ >]*:[\w-]+:.*)*
    | ad-.* (?:\n[ >]*(?:title:\ *(?P<title>.*)|(?:collapse|icon|color):.*))*
    )"""
)


def _remembering(rule: Rule) -> Rule:
    """The parser keeps no trace of how inline markup was spelled, so note it on the rule's last token."""

    def remember(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if (matched := rule(state, silent)) and not silent and len(state.tokens) > count:
            token = state.tokens[-1]
            token.meta["raw"] = state.src[start : state.pos]
            if rule in (rules_inline.link, rules_inline.image):
                start += rule is rules_inline.image
                end = state.md.helpers.parseLinkLabel(state, start, rule is rules_inline.link)
                label, tail = state.src[start + 1 : end], state.src[end : state.pos]
                # A link whose text is its own label needs that label once the text is translated.
                token.meta["tail"] = f"][{label}]" if tail in ("]", "][]") else tail
        return matched

    return remember


def _dialect(state: StateInline, silent: bool) -> bool:
    """Keep what other dialects add, which CommonMark would take for text."""
    if silent:  # the parser is only looking for the end of a link's text
        return False
    last = state.tokens[-1] if state.tokens and not state.pending else None
    begins_line = not state.pos or (last and last.type.endswith("break"))
    mark = _LINE_MARK.match(state.src, state.pos, state.posMax) if begins_line else None
    if not (found := mark or _INLINE.match(state.src, state.pos, state.posMax)):
        return False
    kind = "line_mark" if mark else next(name for name in ("template", "attributes", "note", "verbatim") if found[name])
    if kind == "attributes" and last and last.type in ("link_close", "image", "code_inline"):  # they belong to it
        last.meta |= {key: last.meta.get(key, "") + found[0] for key in ("raw", "tail")}
    else:
        state.push(kind, "", 0).meta["raw"] = found[0]
    state.pos = found.end()
    return True


def _address(state: StateInline, silent: bool) -> bool:
    """GitHub makes a link of a bare address, so `/__init__.py` in one is no emphasis."""
    found = None if silent else _ADDRESS.match(state.src, state.pos, state.posMax)
    if not (found and state.pending.endswith(("http", "https"))):
        return False
    state.pending, *scheme = state.pending.rpartition("http")
    state.push("verbatim", "", 0).meta["raw"] = "".join(scheme) + found[0]
    state.pos = found.end()
    return True


def _marker(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Pass over a marker, and read the indented body that it may have."""
    found = _MARKER.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[end - 1])
    if not found or state.is_code_block(start):
        return False
    if silent:
        return True
    _push_marker(state, start, found)
    if found["indents"]:
        _read_body(state, end, state.sCount[start] + 4)
    return True


def _fenced_admonition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    found = _FENCED_ADMONITION.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[end - 1])
    if not (found and rules_block.fence(state, start, end, False)):
        return False
    after, body = state.line, state.tokens.pop().content
    body_end = start + 1 + len(regex.findall(r".*\n|.+", body))
    _push_marker(state, start, found)
    _read_body(state, body_end, state.blkIndent)
    state.line = after
    return True


def _push_marker(state: StateBlock, start: int, found: regex.Match[str]) -> None:
    """Add a token for the marker, and one for its title. `title_at` is the title's position in the text."""
    state.line = start + found[0].count("\n") + 1
    marker = state.push("marker", "", 0)
    marker.content, marker.map = found[0].replace(found["title"] or "", "", 1), [start, state.line]
    if found["title"]:
        title = state.push("inline", "", 0)
        title.content, title.map, title.children = found["title"].strip(), marker.map, []
        title.meta["title_at"] = found.start("title")


def _read_body(state: StateBlock, end: int, indent: int) -> None:
    outer = state.blkIndent, state.lineMax, state.level
    state.blkIndent, state.lineMax, state.level = indent, end, state.level + 1  # the level limits nesting
    state.md.block.tokenize(state, state.line, end)
    state.blkIndent, state.lineMax, state.level = outer


def parser() -> MarkdownIt:
    made = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"]).disable("text_join")
    made.use(deflist_plugin).use(footnote_plugin, inline=False, move_to_end=False).disable("footnote_ref")
    for name in ("backticks", "link", "image", "autolink", "newline"):
        made.inline.ruler.at(name, _remembering(getattr(rules_inline, name.removesuffix("s"))))
    made.inline.ruler.after("text", "dialect", _dialect)
    made.inline.ruler.after("text", "address", _address)
    made.block.ruler.before("fence", "fenced_admonition", _fenced_admonition)
    made.block.ruler.before("table", "marker", _marker, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    return made
