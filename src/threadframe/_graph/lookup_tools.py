"""The built-in tools that look things up: in earlier turns, the user's other threads, and documents."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date

from threadframe._graph.state import Context, State
from threadframe._language.bm25 import TextIndex
from threadframe._language.words import extract_terms
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_text import format_recalled_turn, format_turn_with_code
from threadframe._storage.threads import ThreadRow
from threadframe._text import format_count, join_lines
from threadframe._turns import JournalEntry, ToolOutcome

_MAX_RECALLED_TURNS = 5
_MIN_EXCERPT_TOKENS = 80
_FRAMING_TOKENS = 40
_MAX_OTHER_THREADS = 3
_TURNS_AROUND_A_MATCH = 16
_OTHER_THREADS_HEADING = (
    "From the user's other conversations. Their variables are not here, and their dates and numbers are "
    "old: run the code again, for today's period."
)


def recall(state: State, context: Context, tokens: int, query: str) -> tuple[ToolOutcome, State]:
    """Runs the `recall` tool, which quotes the turns that match from this thread and then from others."""
    meter = context.meter(state["scale"])
    numbers = tuple(
        turn for turn, _ in context.journal.rank_turns(context.thread, query)[:_MAX_RECALLED_TURNS]
    )
    turn_tokens = max(tokens // _MAX_RECALLED_TURNS - _FRAMING_TOKENS, _MIN_EXCERPT_TOKENS)
    terms = extract_terms(query)
    lines = [
        format_recalled_turn(entry, terms, turn_tokens, meter, context.dataset.versions)
        for entry in context.journal.turns_by_number(context.thread, numbers)
    ]
    output = join_lines(*meter.clip_with_note(join_lines(*lines), tokens))
    others = _quote_other_threads(context, query, tokens - meter.count_text(output), meter)
    if not output:
        output = (
            "No turn of this conversation matches." if others else "No earlier turn matches. Try other words."
        )
    return ToolOutcome(output, evidence="", recalled=numbers, passing=others), {}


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


def _quote_other_threads(context: Context, query: str, tokens: int, meter: TokenMeter) -> str:
    """Quotes the best thread's work in full, as far as it fits, and names the next best."""
    if context.anonymous:
        return ""
    found: list[tuple[ThreadRow, list[JournalEntry]]] = []
    for thread in context.journal.rank_other_threads(context.thread, query):
        if entries := _turns_to_quote(context, thread, query):
            found.append((thread, entries))
        if len(found) == _MAX_OTHER_THREADS:
            break
    if not found:
        return ""
    (best, entries), *rest = found
    runners_up = [
        f"Also: {_describe_thread(thread)}. User: {meter.clip(turns[0].question, 40)}"
        for thread, turns in rest
    ]
    tokens -= meter.count_text(join_lines(_OTHER_THREADS_HEADING, _describe_thread(best), *runners_up))
    questions = {
        entry.number: f"Turn {entry.number}. User: {meter.clip(entry.question, 60)}" for entry in entries
    }
    fitting = meter.take_fitting(questions.values(), tokens)
    texts = {number: text for number, text in questions.items() if text in fitting}
    for entry in entries:
        fuller = texts | {entry.number: format_turn_with_code(entry, extract_terms(query), meter)}
        if sum(meter.count_text(text) + 1 for text in fuller.values()) <= tokens:
            texts = fuller
        elif entry.number in texts and entry.cells:
            texts[entry.number] += " (search its words to see its code)"
    quoted = [texts[number] for number in sorted(texts)]
    return (
        join_lines(_OTHER_THREADS_HEADING, f"{_describe_thread(best)}:", *quoted, *runners_up)
        if quoted
        else ""
    )


def _turns_to_quote(context: Context, thread: ThreadRow, query: str) -> list[JournalEntry]:
    """Returns the best matches, and then the turns around the best, since one job takes several."""
    journal = context.journal
    if not journal.covers(thread):
        return []
    matches = [turn for turn, _ in journal.rank_turns(thread, query)[:_MAX_RECALLED_TURNS]]
    start = matches[0] - 2 if matches else 1
    first = max(1, min(start, thread.head - _TURNS_AROUND_A_MATCH + 1))
    around = range(first, min(first + _TURNS_AROUND_A_MATCH, thread.head + 1))
    entries = journal.turns_by_number(thread, dict.fromkeys([*matches, *around]))
    remote = not context.resources.model.on_this_machine
    return [entry for entry in entries if not (entry.anonymous or (remote and entry.stayed_local))]


def _describe_thread(thread: ThreadRow) -> str:
    name = thread.key.thread_id[:80]
    used = date.fromtimestamp(thread.updated_at)
    return f"Conversation {name!r} ({format_count(thread.head, 'turn')}, last used on {used})"
