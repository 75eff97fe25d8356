"""The tools that read: earlier turns, the user's other threads, and documents."""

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

_RECALLED_TURNS = 5
_LEAST_TURN_TOKENS = 80
_FRAMING_TOKENS = 40
_OTHER_THREADS = 3
_TURNS_OF_ANOTHER = 16
_ELSEWHERE = (
    "From the user's other conversations. Their variables are not here, and their dates and numbers are "
    "old: run the code again, for today's period."
)


def recall(state: State, context: Context, tokens: int, query: str) -> tuple[ToolOutcome, State]:
    journal, meter = context.journal, context.meter(state["scale"])
    found = tuple(turn for turn, _ in journal.rank(context.thread, query)[:_RECALLED_TURNS])
    each = max(tokens // _RECALLED_TURNS - _FRAMING_TOKENS, _LEAST_TURN_TOKENS)
    entries = journal.turns_by_number(context.thread, found)
    quoted = (
        format_recalled_turn(entry, extract_terms(query), each, meter, context.dataset.versions)
        for entry in entries
    )
    own = join_lines(*meter.clip_with_note(join_lines(*quoted), tokens))
    others = _from_other_threads(context, query, tokens - meter.count_text(own), meter)
    nothing = (
        "No turn of this conversation matches." if others else "No earlier turn matches. Try other words."
    )
    return ToolOutcome(own or nothing, evidence="", recalled=found, passing=others), {}


def read_document(
    state: State, context: Context, tokens: int, name: str, find: str = ""
) -> tuple[ToolOutcome, State]:
    library, meter = context.dataset.library, context.meter(state["scale"])
    document = library.named(name)
    if document is None:
        known = meter.clip(", ".join(each.source.name for each in library.documents), tokens // 2)
        return ToolOutcome(
            f"Error: there is no document {name!r}. There are: {known or 'none'}.", failed=True
        ), {}
    pages = list(_pages(document.text, max(tokens - _FRAMING_TOKENS, _LEAST_TURN_TOKENS), meter))
    numbered = {str(place + 1): place for place in range(len(pages))}
    matching = [numbered[find]] if find in numbered else TextIndex(pages).search(extract_terms(find))
    place = matching[0] if matching else 0
    heading = document.source.name + (f", page {place + 1} of {len(pages)}" if pages[1:] else "")
    heading += " (no page has those words)" if find and pages[1:] and not matching else ""
    return ToolOutcome(f"{heading}:\n{pages[place]}", evidence=pages[place]), {"sources": [document.source]}


def _pages(text: str, tokens: int, meter: TokenMeter) -> Iterator[str]:
    start, text = 0, text.strip()
    while start < len(text) or not start:
        page = meter.head(text[start : start + tokens * 16], tokens) or text[start : start + tokens]
        yield page.strip()
        start += len(page) or 1


def _from_other_threads(context: Context, query: str, tokens: int, meter: TokenMeter) -> str:
    """The best thread's work in full, as far as it fits, and the names of the next best."""
    if context.anonymous:
        return ""
    found: list[tuple[ThreadRow, list[JournalEntry]]] = []
    for thread in context.journal.other_threads(context.thread, query):
        if entries := _turns_to_quote(context, thread, query):
            found.append((thread, entries))
        if len(found) == _OTHER_THREADS:
            break
    if not found:
        return ""
    (best, entries), *rest = found
    also = [f"Also: {_about(thread)}. User: {meter.clip(turns[0].question, 40)}" for thread, turns in rest]
    tokens -= meter.count_text(join_lines(_ELSEWHERE, _about(best), *also))
    texts = {
        entry.number: f"Turn {entry.number}. User: {meter.clip(entry.question, 60)}" for entry in entries
    }
    texts = {
        number: text for number, text in texts.items() if text in meter.take_fitting(texts.values(), tokens)
    }
    for entry in entries:
        fuller = texts | {entry.number: format_turn_with_code(entry, extract_terms(query), meter)}
        if sum(meter.count_text(text) + 1 for text in fuller.values()) <= tokens:
            texts = fuller
        elif entry.number in texts and entry.cells:
            texts[entry.number] += " (search its words to see its code)"
    quoted = [texts[number] for number in sorted(texts)]
    return join_lines(_ELSEWHERE, f"{_about(best)}:", *quoted, *also) if quoted else ""


def _turns_to_quote(context: Context, thread: ThreadRow, query: str) -> list[JournalEntry]:
    """The best matches, and then the turns around the best, since one job takes several."""
    journal = context.journal
    if not journal.covers(thread):
        return []
    matches = [turn for turn, _ in journal.rank(thread, query)[:_RECALLED_TURNS]]
    first = max(1, min(matches[0] - 2 if matches else 1, thread.head - _TURNS_OF_ANOTHER + 1))
    around = range(first, min(first + _TURNS_OF_ANOTHER, thread.head + 1))
    entries = journal.turns_by_number(thread, dict.fromkeys([*matches, *around]))
    remote = not context.engine.model.on_this_machine
    return [entry for entry in entries if not (entry.anonymous or (remote and entry.stayed_local))]


def _about(thread: ThreadRow) -> str:
    name, used = thread.key.thread_id[:80], date.fromtimestamp(thread.updated_at)
    return f"Conversation {name!r} ({format_count(thread.head, 'turn')}, last used on {used})"
