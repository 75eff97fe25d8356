"""The built-in tool that looks things up in the user's documents."""

from __future__ import annotations

from collections.abc import Iterator

from threadframe._graph.state import Context, State
from threadframe._language.bm25 import TextIndex
from threadframe._language.words import extract_terms
from threadframe._prompt.token_meter import TokenMeter
from threadframe._turns import ToolOutcome

_MIN_EXCERPT_TOKENS = 80
_FRAMING_TOKENS = 40


def read_document(
    state: State, context: Context, tokens: int, name: str, find: str = ""
) -> tuple[ToolOutcome, State]:
    """Runs the `read_document` tool. `find` is a page's number, or words to look for."""
    library = context.dataset.document_index
    meter = context.meter(state["scale"])
    document = library.find_by_name(name)
    if document is None:
        names = meter.clip(", ".join(other.source.name for other in library.documents), tokens // 2)
        error = f"Error: there is no document {name!r}. There are: {names or 'none'}."
        return ToolOutcome(error, failed=True), {}
    pages = list(_split_pages(document.text, max(tokens - _FRAMING_TOKENS, _MIN_EXCERPT_TOKENS), meter))
    by_number = {str(index + 1): index for index in range(len(pages))}
    matching = [by_number[find]] if find in by_number else TextIndex(pages).search(extract_terms(find))
    index = matching[0] if matching else 0
    heading = document.source.name
    if len(pages) > 1:
        heading += f", page {index + 1} of {len(pages)}"
        if find and not matching:
            heading += " (no page has those words)"
    return ToolOutcome(f"{heading}:\n{pages[index]}", evidence=pages[index]), {"sources": [document.source]}


def _split_pages(text: str, tokens: int, meter: TokenMeter) -> Iterator[str]:
    """Yields the text in pages of at most `tokens`. An empty text is one empty page."""
    text = text.strip()
    start = 0
    while start < len(text) or not start:
        page = meter.head(text[start : start + tokens * 16], tokens) or text[start : start + tokens]
        yield page.strip()
        start += len(page) or 1
