"""The built-in tool that searches earlier turns, in this thread and in the user's others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import TypeVar

from threadframe._graph.state import Context, State
from threadframe._language.words import extract_terms
from threadframe._prompt.evidence import other_thread_evidence
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_text import CUT_MARKER, format_code, format_recalled_turn, marked_excerpt
from threadframe._storage.threads import ThreadRow
from threadframe._text import format_count, join_lines
from threadframe._tracing.answer.tracer import Evidence
from threadframe._turns import JournalEntry, ToolOutcome

K = TypeVar("K")
V = TypeVar("V")

_MAX_PHRASINGS = 6
_MAX_RECALLED_TURNS = 5
_MAX_OTHER_THREADS = 4
_TURNS_AROUND_A_MATCH = 16
_MIN_EXCERPT_TOKENS = 40
_QUESTION_TOKENS = 60
_FRAMING_TOKENS = 40
_CUT_ADVICE = f"{CUT_MARKER} marks what is not whole, so may lack a caveat. Search its words to see more."
_OTHER_THREADS_HEADING = (
    "From the user's other conversations. Their variables are not here, and their numbers are old: give "
    "one only with its date, and for today's, run the code again for today's period."
)


@dataclass(frozen=True)
class _FoundThread:
    """Another thread that matches the search."""

    thread: ThreadRow
    matches: list[JournalEntry]
    """Its matching turns, best first. There is at least one."""
    nearby: list[JournalEntry]
    """The other turns around the best, since one job takes several."""


@dataclass(frozen=True)
class _QuotedTurn:
    """As much of a turn of another thread as is sent."""

    entry: JournalEntry
    question: str
    answer: str
    with_code: bool = False

    def __str__(self) -> str:
        entry = self.entry
        line = f"Turn {entry.number}, on {entry.today}. User: {self.question} | You: {self.answer}"
        if untraced := [number for number in entry.untraced if number in self.answer]:
            line += f" (not computed: {', '.join(untraced)})"
        code = format_code(entry)
        if code and not self.with_code:
            return f"{line} | Code: {CUT_MARKER}"
        return join_lines(line, code)


def recall(state: State, context: Context, tokens: int, query: str) -> tuple[ToolOutcome, State]:
    """Runs the `recall` tool, which quotes the turns that match from this thread and then from others.

    Each phrasing in `query` is ranked by itself, so that one with many matches cannot crowd out the rest.
    """
    meter = context.meter(state["scale"])
    phrasings = [part for part in query.replace("\n", "|").split("|") if part.strip()][:_MAX_PHRASINGS]
    terms = extract_terms(" ".join(phrasings))
    tokens -= meter.count_text(_CUT_ADVICE)
    numbers = _rank_turns(context, context.thread, phrasings)
    found = _find_other_threads(context, phrasings)
    output = _quote_this_thread(context, numbers, terms, tokens // 2 if found else tokens, meter)
    others, evidence = _quote_other_threads(found, terms, tokens - meter.count_text(output), meter)
    if CUT_MARKER in output + others:
        others = join_lines(others, _CUT_ADVICE)
    if not output:
        output = (
            "No turn of this conversation matches." if found else "No earlier turn matches. Try other words."
        )
    outcome = ToolOutcome(output, evidence="", recalled=tuple(numbers), passing=others)
    return outcome, {"background": [*state["background"], *evidence]}


def _interleave(rankings: Iterable[Sequence[V]]) -> list[V]:
    """Merges rankings without repeats: the best of each, then the second best of each, and so on."""
    merged = chain.from_iterable(zip_longest(*rankings))
    return list(dict.fromkeys(item for item in merged if item is not None))


def _fit_versions(versions: Iterable[tuple[K, V]], tokens: int, meter: TokenMeter) -> dict[K, V]:
    """Takes each version that fits, in order of need. A later one replaces an earlier one with its key."""
    chosen: dict[K, V] = {}
    costs: dict[K, int] = {}
    for key, version in versions:
        cost = meter.count_text(str(version)) + 1
        if sum(costs.values()) - costs.get(key, 0) + cost <= tokens:
            chosen[key] = version
            costs[key] = cost
    return chosen


def _rank_turns(context: Context, thread: ThreadRow, phrasings: Sequence[str]) -> list[int]:
    rankings = (context.journal.rank_turns(thread, phrasing) for phrasing in phrasings)
    return _interleave([turn for turn, _ in ranking] for ranking in rankings)[:_MAX_RECALLED_TURNS]


def _quote_this_thread(
    context: Context, numbers: Sequence[int], terms: Sequence[str], tokens: int, meter: TokenMeter
) -> str:
    """Quotes an excerpt of each turn, and then as many of them whole as fit, best first."""
    entries = context.journal.turns_by_number(context.thread, numbers)
    if not entries:
        return ""
    share = max(tokens // len(entries) - _FRAMING_TOKENS, _MIN_EXCERPT_TOKENS)
    versions = [
        (entry.number, format_recalled_turn(entry, terms, size, meter, context.dataset.versions))
        for size in (share, meter.limit)
        for entry in entries
    ]
    lines = _fit_versions(versions, tokens, meter).values()
    return join_lines(*lines) or f"{meter.head(versions[0][1], tokens)} {CUT_MARKER}"


def _find_other_threads(context: Context, phrasings: Sequence[str]) -> list[_FoundThread]:
    if context.anonymous:
        return []
    ranked = _interleave(context.journal.rank_other_threads(context.thread, one) for one in phrasings)
    found = (_read_thread(context, thread, phrasings) for thread in ranked)
    return list(islice(filter(None, found), _MAX_OTHER_THREADS))


def _read_thread(context: Context, thread: ThreadRow, phrasings: Sequence[str]) -> _FoundThread | None:
    """Reads the turns that are worth quoting, or returns None if this model may see none of them."""
    if not context.journal.covers(thread):
        return None
    numbers = _rank_turns(context, thread, phrasings)
    start = numbers[0] - 2 if numbers else 1
    first = max(1, min(start, thread.head - _TURNS_AROUND_A_MATCH + 1))
    around = range(first, min(first + _TURNS_AROUND_A_MATCH, thread.head + 1))
    entries = context.journal.turns_by_number(thread, dict.fromkeys([*numbers, *around]))
    remote = not context.resources.model.on_this_machine
    entries = [entry for entry in entries if not (entry.anonymous or (remote and entry.stayed_local))]
    # In a thread that matches by its name alone, the first turn stands in for a match.
    count = max(1, sum(entry.number in numbers for entry in entries))
    return _FoundThread(thread, entries[:count], entries[count:]) if entries else None


def _quote_other_threads(
    found: Sequence[_FoundThread], terms: Sequence[str], tokens: int, meter: TokenMeter
) -> tuple[str, list[Evidence]]:
    """Quotes the threads' matching answers, and the best thread's work in full, as far as they fit.

    It also returns the evidence for the figures that it quotes.
    """
    if not found:
        return "", []
    tokens -= meter.count_text(join_lines(_OTHER_THREADS_HEADING, *map(_thread_heading, found)))
    share = max(tokens // len(found) - _FRAMING_TOKENS - _QUESTION_TOKENS, _MIN_EXCERPT_TOKENS)

    def quote(entry: JournalEntry, answer: str, with_code: bool = False) -> _QuotedTurn:
        question = marked_excerpt(entry.question, terms, _QUESTION_TOKENS, meter)
        return _QuotedTurn(entry, question, answer, with_code)

    best = [(one.thread.row, one.matches[0]) for one in found]
    next_best = _interleave([(one.thread.row, entry) for entry in one.matches[1:]] for one in found)
    nearby = [(found[0].thread.row, entry) for entry in found[0].nearby]
    work = [(found[0].thread.row, entry) for entry in (*found[0].matches, *found[0].nearby)]
    versions = [
        *((row, quote(entry, marked_excerpt(entry.answer, terms, share, meter))) for row, entry in best),
        *((row, quote(entry, entry.answer)) for row, entry in best),
        *((row, quote(entry, CUT_MARKER)) for row, entry in (*next_best, *nearby)),
        *((row, quote(entry, entry.answer)) for row, entry in next_best),
        *((row, quote(entry, entry.answer, with_code=True)) for row, entry in (*work, *best, *next_best)),
    ]
    chosen = _fit_versions((((row, turn.entry.number), turn) for row, turn in versions), tokens, meter)
    if not chosen:
        return "Other conversations match, but there is no room to quote them.", []
    lines = [_OTHER_THREADS_HEADING]
    for one in found:
        turns = [str(chosen[key]) for key in sorted(chosen) if key[0] == one.thread.row]
        lines += [_thread_heading(one), *(turns or [CUT_MARKER])]
    evidence: list[Evidence] = []
    for turn in chosen.values():
        evidence += other_thread_evidence(turn.entry, turn.question, turn.answer)
    return join_lines(*lines), evidence


def _thread_heading(found: _FoundThread) -> str:
    return f"Conversation {found.thread.key.thread_id[:80]!r} ({format_count(found.thread.head, 'turn')}):"
