"""Draws an answer's Markdown on a terminal.

A full renderer would swallow <b>, renumber lists and hide links. Here all of those show as they were written.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from markdown_it.rules_block.table import escapedSplit
from markdown_it.tree import SyntaxTreeNode
from rich.cells import cell_len
from rich.text import Text

from threadframe._display.markdown import markdown_parser, parse_markdown
from threadframe._frontends.terminal.screen import Pane
from threadframe._frontends.terminal.text_grid import (
    GridColumn,
    draw_grid,
    fits_in_pane,
    highlight_untraced,
    pad_label,
)
from threadframe._text import escape_controls

# Stars that follow one of these mask a value, as in 010-****-1234 or 김**님.
_BEFORE_MASK = re.compile(r"[\w*-]")
_FIGURE = re.compile(r"[-+−±△▲▼]?\W?\d[\d,.]*\s?\S{0,3}|[-–]?")


def style_answer(answer: str, untraced: Sequence[str]) -> Text:
    """Styles an answer's bold words and untraced numbers. Its lines stay as they are."""
    lines = []
    for line in escape_controls(answer).split("\n"):
        lines.append(_inline_text(SyntaxTreeNode(markdown_parser().parseInline(line))))
    return highlight_untraced(Text("\n").join(lines), untraced)


def show_markdown(pane: Pane, answer: str, untraced: Sequence[str]) -> None:
    """Prints a whole answer, with its headings, lists and tables laid out."""
    answer = escape_controls(answer)
    _BlockPrinter(pane, answer.split("\n"), untraced).print_children(parse_markdown(answer), "", "")


class _BlockPrinter:
    """Prints the blocks of one answer, with a blank line wherever the answer has one."""

    def __init__(self, pane: Pane, source_lines: list[str], untraced: Sequence[str]) -> None:
        self._pane = pane
        self._source_lines = source_lines
        self._untraced = untraced

    def print_children(self, parent: SyntaxTreeNode, lead: str, indent: str) -> None:
        """Prints the first block after `lead`, which has any list markers, and the others after `indent`."""
        if not parent.children:
            self._pane.line(lead.rstrip())
        for index, node in enumerate(parent.children):
            if index == 0:
                self._print_block(node, lead, indent)
                continue
            assert node.map
            if not self._source_lines[node.map[0] - 1].strip():
                self._pane.line()
            self._print_block(node, indent, indent)

    def _print_block(self, node: SyntaxTreeNode, lead: str, indent: str) -> None:
        match node.type:
            case "paragraph":
                self._pane.say(self._styled(node), lead=lead)
            case "heading":
                self._pane.say(self._styled(node), "bold", lead=lead)
            case "bullet_list" | "ordered_list":
                self.print_children(node, lead, indent)
            case "list_item":
                marker = self._list_marker(node) + " "
                self.print_children(node, lead + marker, indent + " " * len(marker))
            case "blockquote":
                self.print_children(node, lead + "> ", indent + "> ")
            case "table" if not self._has_surplus_cells(node):
                self._print_table(node)
            case _:
                for line in self._source_of(node):
                    self._pane.line(line)

    def _list_marker(self, item: SyntaxTreeNode) -> str:
        # `info` is the item's own number, and is blank for a bullet.
        if item.info or self._pane.console.options.ascii_only:
            return item.info + item.markup
        return "•"

    def _has_surplus_cells(self, table: SyntaxTreeNode) -> bool:
        """Whether a row has more cells than there are headings. The parser drops those."""
        widths = [len(escapedSplit(line.strip().strip("|"))) for line in self._source_of(table)]
        return max(widths) > len(table.children[0].children[0].children)

    def _print_table(self, table: SyntaxTreeNode) -> None:
        """Prints a grid. Nothing of an answer may be cut, so one that does not fit goes a row at a time."""
        headings, *rows = [row.children for section in table.children for row in section.children]
        columns = []
        for index, heading in enumerate(headings):
            cells = [_inline_text(row[index]).plain for row in rows]
            is_numeric = all(map(_FIGURE.fullmatch, cells))
            columns.append(GridColumn(_inline_text(heading).plain, cells, right=is_numeric))
        if fits_in_pane(self._pane, columns):
            draw_grid(self._pane, columns, untraced=self._untraced)
            return
        label_width = min(max(cell_len(column.header) for column in columns), self._pane.width // 2)
        for row in rows:
            for column, cell in zip(columns, row, strict=True):
                self._pane.say(self._styled(cell), lead=pad_label(column.header, label_width))
            self._pane.line()

    def _styled(self, node: SyntaxTreeNode) -> Text:
        return highlight_untraced(_inline_text(node), self._untraced)

    def _source_of(self, node: SyntaxTreeNode) -> list[str]:
        assert node.map
        return self._source_lines[node.map[0] : node.map[1]]


def _inline_text(node: SyntaxTreeNode) -> Text:
    text = Text()
    _append_inline(text, node)
    return text


def _append_inline(text: Text, parent: SyntaxTreeNode) -> None:
    """Appends a node's words. Only `**` becomes a style, and any other markup is written out again."""
    for node in parent.children:
        if node.type.endswith("break"):
            text.append("\n")
        elif node.markup == "**" and not _BEFORE_MASK.match(text.plain[-1:]):
            start = len(text)
            _append_inline(text, node)
            text.stylize("bold", start)
        elif node.type == "text":
            text.append(node.content)
        elif node.type == "code_inline":
            text.append(node.markup + node.content + node.markup)
        else:
            text.append(node.markup)
            _append_inline(text, node)
            text.append(node.markup)
