"""What goes with one question only, and how much of each part there is room for."""

from __future__ import annotations

from collections.abc import Sequence

from threadframe._context.excerpts import recalled
from threadframe._context.meter import Meter
from threadframe._context.prompt import NOTES_SHARE, Facts, Situation, section
from threadframe._data.documents import Passage
from threadframe._language.search import TextIndex
from threadframe._language.words import terms

_LEAST_RECALL_TOKENS = 120
_HEADING_TOKENS = 30


def split_notes(lines: Sequence[str], question: str, meter: Meter) -> tuple[list[str], list[str]]:
    """The newest notes that fit, which go with every question; and those of the rest that match this one."""
    standing = meter.take(reversed(lines), int(meter.limit * NOTES_SHARE))[::-1]
    rest = [line for line in lines if line not in standing]
    return standing, [rest[position] for position in TextIndex(rest).search(terms(question))]


def fit_facts(
    facts: Facts, situation: Situation, tokens: int, *, with_columns: bool, brief: bool = False
) -> tuple[dict[str, str], list[Passage]]:
    """Each part takes, in order of need, a share of what is left. Also returns the passages that fit."""
    dataset, meter, question = situation.dataset, situation.meter, situation.turn.question
    texts: dict[str, str] = {}

    def left() -> int:
        return tokens - sum(meter.text(text) + 1 for text in texts.values())

    def add(name: str, heading: str, lines: Sequence[str], share: float) -> list[str]:
        taken = meter.take(lines, int(left() * share) - meter.text(heading))
        texts[name] = section(heading, taken)
        return taken

    old = facts.recalled
    add("changes", "", facts.changes, 1 / 3)
    add("focus", "", facts.focus, 1 / 2)
    if with_columns:
        texts["columns"] = dataset.guide.relevant(question, left() // 2, meter.text, brief=brief)
    add("matching notes", "From the user's notes:", facts.notes, 1 / 2)
    passages = {str(passage): passage for passage in facts.passages}
    taken = add("passages", "From the user's documents:", list(passages), 2 / 5 if old else 4 / 5)
    add("variables", "Variables:", facts.variables, 1 / 3 if old else 1)
    if old:
        each = min(max(left() // len(old), _LEAST_RECALL_TOKENS), left() * 2 // 3) - _HEADING_TOKENS
        lines = [recalled(entry, terms(question), each, meter, dataset.versions) for entry in old]
        add("recalled", "Older turns that may bear on this:", lines, 1)
    return texts, [passages[line] for line in taken]
