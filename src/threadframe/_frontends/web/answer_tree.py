"""An answer as a tree, from which the page builds elements. So no HTML is ever parsed there."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from markdown_it.tree import SyntaxTreeNode

from threadframe._display.answer_html import NUMBER_MARK, markdown_parser
from threadframe._records import Quote


def answer_tree(
    text: str,
    numbers: Sequence[tuple[int, str]] = (),
    untraced: Collection[str] = (),
    quoted: Sequence[Quote] = (),
) -> list[Any]:
    """A node is a text, or a tag with its attributes and children. Each of `numbers` becomes a node."""
    kinds = {quote.number: quote.kind for quote in quoted}
    text = text.replace(NUMBER_MARK, "\ufffd")
    for start, _ in reversed(numbers):
        text = f"{text[:start]}{NUMBER_MARK}{text[start:]}"
    tokens = markdown_parser().parse(text)
    marked = iter(enumerate(written for _, written in numbers))

    def words(content: str) -> Iterator[Any]:
        first, *rest = content.split(NUMBER_MARK)
        yield first
        for piece in rest:
            # Markdown drops a table's surplus cells, and their numbers with them.
            place, written = next(((p, w) for p, w in marked if piece[:1] == w[:1]), (None, ""))
            if place is not None:
                about = {"place": place, "untraced": written in untraced, "quoted": kinds.get(written)}
                yield ["number", about, piece[: len(written)]]
            yield piece[len(written) :]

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

    return list(nodes(SyntaxTreeNode(tokens)))
