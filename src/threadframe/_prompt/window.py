"""Decide which whole turns stay in the window."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from threadframe._language.bm25 import TextIndex
from threadframe._language.words import extract_terms
from threadframe._prompt.request import NOTES_SHARE, PromptInputs, QuestionContext, format_section
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_text import format_recalled_turn, shrink_turn
from threadframe._sources.documents import Passage
from threadframe._turns import JournalEntry

# Each step changes the start of the prompt and so loses the provider's cache. Steps are therefore
# large and rare: shrinking alone must free a quarter of the room, and eviction frees half.
_AFTER_SHRINKING = 0.75
_AFTER_EVICTING = 0.5
_TURNS_KEPT_WHOLE = 2


def fit(
    turns: list[JournalEntry], room: int, cost: Callable[[JournalEntry], int], *, rotate: bool = False
) -> tuple[list[JournalEntry], int]:
    """Leaves a window that fits as it is; otherwise shrinks old results, and then evicts old turns.

    Also returns the last turn whose results this shrank.
    """
    if not turns or sum(map(cost, turns)) <= room:
        return turns, 0
    whole = _TURNS_KEPT_WHOLE
    while whole and sum(map(cost, turns[-whole:])) > room * _AFTER_EVICTING:
        whole -= 1
    split = max(0, len(turns) - whole)
    kept = [*map(shrink_turn, turns[:split]), *turns[split:]]
    shrunk_through = turns[split - 1].number if split else 0
    total = sum(map(cost, kept))
    if total <= room * _AFTER_SHRINKING:
        return kept, shrunk_through
    if rotate:
        return [], 0
    # The newest turn is what "that one" points at, so it goes only if it cannot fit at all.
    while kept and total > (room * _AFTER_EVICTING if len(kept) > 1 else room):
        total -= cost(kept.pop(0))
    return kept, shrunk_through


_LEAST_RECALL_TOKENS = 120
_HEADING_TOKENS = 30


def split_notes(lines: Sequence[str], question: str, meter: TokenMeter) -> tuple[list[str], list[str]]:
    """The newest notes that fit, which go with every question; and those of the rest that match this one."""
    standing = meter.take_fitting(reversed(lines), int(meter.limit * NOTES_SHARE))[::-1]
    rest = [line for line in lines if line not in standing]
    return standing, [rest[position] for position in TextIndex(rest).search(extract_terms(question))]


def fit_question_context(
    facts: QuestionContext, situation: PromptInputs, tokens: int, *, with_columns: bool, brief: bool = False
) -> tuple[dict[str, str], list[Passage]]:
    """Each part takes, in order of need, a share of what is left. Also returns the passages that fit."""
    dataset, meter, question = situation.dataset, situation.meter, situation.turn.question
    texts: dict[str, str] = {}

    def left() -> int:
        return tokens - sum(meter.count_text(text) + 1 for text in texts.values())

    def add(name: str, heading: str, lines: Sequence[str], share: float) -> list[str]:
        taken = meter.take_fitting(lines, int(left() * share) - meter.count_text(heading))
        texts[name] = format_section(heading, taken)
        return taken

    old = facts.recalled
    add("changes", "", facts.changes, 1 / 3)
    add("focus", "", facts.focus, 1 / 2)
    if with_columns:
        texts["columns"] = dataset.profiler.relevant(question, left() // 2, meter.count_text, brief=brief)
    add("matching notes", "From the user's notes:", facts.notes, 1 / 2)
    passages = {str(passage): passage for passage in facts.passages}
    taken = add("passages", "From the user's documents:", list(passages), 2 / 5 if old else 4 / 5)
    add("variables", "Variables:", facts.variables, 1 / 3 if old else 1)
    if old:
        each = min(max(left() // len(old), _LEAST_RECALL_TOKENS), left() * 2 // 3) - _HEADING_TOKENS
        lines = [
            format_recalled_turn(entry, extract_terms(question), each, meter, dataset.versions)
            for entry in old
        ]
        add("recalled", "Older turns that may bear on this:", lines, 1)
    return texts, [passages[line] for line in taken]
