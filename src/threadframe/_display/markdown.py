"""The one parser of an answer's Markdown, which the page, the terminal and the exports share."""

from __future__ import annotations

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

NUMBER_MARK = "\ue000"
"""A character that is put before a number, to find the number again once the Markdown has been parsed."""
_PRODUCT = re.compile(r"(?<=[0-9A-Za-z)\]])\*(?=\ue000?[0-9A-Za-z(])|(?<=[0-9)])\*\*(?=\ue000?[0-9(])")
_MASKED_NAME = re.compile(r"(?<=[가-힣])\*(?=[가-힣])")
_BOLD_BEFORE_PARTICLE = re.compile(r"(?<![^\s(])\*\*([^*`\s][^*`\n]*[^\w\s*`])\*\*(?=[가-힣])")


@cache
def markdown_parser() -> MarkdownIt:
    """Returns the parser. A model can be talked into writing links, images and HTML, so those stay text."""
    parser = MarkdownIt("zero", {"breaks": True})
    parser.enable(["heading", "list", "blockquote", "fence", "table", "hr"])
    parser.enable(["newline", "escape", "backticks", "emphasis"])
    parser.inline.ruler.before("emphasis", "stars", _read_stars)
    parser.block.ruler.before("table", "table_under_list", _starts_table_under_list, {"alt": ["paragraph"]})
    return parser


def parse_markdown(text: str) -> SyntaxTreeNode:
    """Parses an answer into a tree of blocks."""
    return SyntaxTreeNode(markdown_parser().parse(text))


def _read_stars(state: StateInline, silent: bool) -> bool:
    """Mends CommonMark, in which `2*3*4` and `홍*동, 김*수` lose their stars, and `**5%**입니다` its bold."""
    here = state.src, state.pos, state.posMax
    if match := _PRODUCT.match(*here) or _match_masked_name(state):
        if not silent:
            state.pending += match[0]
    elif match := _BOLD_BEFORE_PARTICLE.match(*here):
        if not silent:
            state.push("strong_open", "strong", 1).markup = "**"
            state.push("text", "", 0).content = match[1]
            state.push("strong_close", "strong", -1).markup = "**"
    else:
        return False
    state.pos = match.end()
    return True


def _match_masked_name(state: StateInline) -> re.Match[str] | None:
    """Matches a star inside a Korean word, unless it closes the emphasis of `*강조*입니다`."""
    open_stars = sum(1 for each in state.delimiters if each.marker == ord("*") and each.length == 1)
    return None if open_stars % 2 else _MASKED_NAME.match(state.src, state.pos, state.posMax)


def _starts_table_under_list(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Ends a list at a table that follows with no blank line. CommonMark would add it to the last item."""
    indent = state.blkIndent
    if not silent or state.sCount[line] >= indent:
        return False
    state.blkIndent = 0
    is_table = table(state, line, end, silent=True)
    state.blkIndent = indent
    return is_table
