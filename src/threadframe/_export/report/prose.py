"""Turns an answer's Markdown into a report's blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from markdown_it.tree import SyntaxTreeNode

from threadframe._display.markdown import parse_markdown
from threadframe._export.report.blocks import (
    Block,
    Heading,
    ListItem,
    Paragraph,
    Preformatted,
    Span,
    plain_text,
)
from threadframe._export.report.paper import fit_grids

_CODE_LANGUAGES = ("python", "py", "sql")
_AMOUNT = re.compile(r"[-+−]?[$₩€£]?\d[\d,.]*\s?\D{0,3}|[-–]?")


def markdown_blocks(text: str) -> list[Block]:
    """Returns the blocks of some Markdown, without any code that it quotes."""
    return list(_blocks(parse_markdown(text)))


def _blocks(node: SyntaxTreeNode) -> Iterator[Block]:
    match node.type:
        case "heading":
            yield Heading(plain_text(list(_spans(node))), level=2)
        case "paragraph":
            yield Paragraph(list(_spans(node)))
        case "fence":
            if node.info.strip().lower() not in _CODE_LANGUAGES:
                yield Preformatted(node.content.rstrip())
        case "table":
            rows = [row for part in node.children for row in part.children]
            lines = [[plain_text(list(_spans(cell))) for cell in row.children] for row in rows]
            columns = zip(*lines, strict=True)
            yield from fit_grids(lines, [all(map(_AMOUNT.fullmatch, column[1:])) for column in columns])
        case "list_item":
            yield from _list_item(node)
        case _:
            for child in node.children:
                yield from _blocks(child)


def _list_item(node: SyntaxTreeNode) -> Iterator[Block]:
    marker = f"{node.info}." if node.info else "•"
    for child in node.children:
        for block in _blocks(child):
            if isinstance(block, Paragraph):
                yield ListItem(block.spans, marker)
                marker = ""
            elif isinstance(block, ListItem):
                yield replace(block, depth=block.depth + 1)
            else:
                yield block


def _spans(node: SyntaxTreeNode, bold: bool = False, italic: bool = False) -> Iterator[Span]:
    for child in node.children:
        if child.children:
            yield from _spans(child, bold or child.type == "strong", italic or child.type == "em")
        elif child.type.endswith("break"):
            yield Span("\n")
        elif child.content:
            yield Span(child.content, bold, italic)
