"""Turns an answer into a tree from which the page builds elements, so that it never parses HTML."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from threadframe._display.markdown import NUMBER_MARK, parse_markdown
from threadframe._records import Quote


def answer_tree(
    text: str,
    numbers: Sequence[tuple[int, str]] = (),
    untraced: Collection[str] = (),
    quoted: Sequence[Quote] = (),
) -> list[Any]:
    """Returns an answer's nodes. Each is a text, or a list of a tag, its attributes and its children.

    Each of `numbers`, a position with the text there, becomes a node that the user can click.
    """
    kinds = {quote.number: quote.kind for quote in quoted}
    text = text.replace(NUMBER_MARK, "\ufffd")
    for start, _ in reversed(numbers):
        text = f"{text[:start]}{NUMBER_MARK}{text[start:]}"
    remaining = enumerate(number for _, number in numbers)

    def words(content: str) -> Iterator[Any]:
        first, *rest = content.split(NUMBER_MARK)
        yield first
        for piece in rest:
            # Markdown drops a table's surplus cells, so the numbers in them are skipped here.
            for index, number in remaining:
                if piece[:1] == number[:1]:
                    attributes = {"place": index, "untraced": number in untraced, "quoted": kinds.get(number)}
                    yield ["number", attributes, piece[: len(number)]]
                    yield piece[len(number) :]
                    break
            else:
                yield piece

    def nodes(parent: SyntaxTreeNode) -> Iterator[Any]:
        for node in parent.children:
            if node.type == "text":
                yield from words(node.content)
            elif node.type == "inline" or node.hidden:
                yield from nodes(node)
            elif node.type in ("fence", "code_inline"):
                yield ["pre" if node.type == "fence" else "code", {}, *words(node.content)]
            else:
                start = {"start": node.attrs["start"]} if "start" in node.attrs else {}
                yield [node.tag, start, *nodes(node)]

    return list(nodes(parse_markdown(text)))
