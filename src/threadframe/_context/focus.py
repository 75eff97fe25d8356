"""The values under discussion, and how the prompt states them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date

from threadframe._language.periods import periods_in
from threadframe._language.values import ValueIndex
from threadframe._records import Focus

PERIOD = "period"
_KEPT = {"user": 7, PERIOD: 2, "model": 3}
_MOST_STATED = 6


def named_in(text: str, index: ValueIndex, today: date, *, by: str, turn: int) -> list[Focus]:
    named = [Focus(m.column, str(m.value), m.table, by, turn) for m in index.find(text)]
    if by == "model":
        # An answer that lists many values has singled none out.
        return named if len(named) <= _KEPT["model"] else []
    # An unknown id takes the focus too, or "its price" would quietly mean the product before it.
    named += [Focus(u.column, u.word, u.table, by, turn) for u in index.unknown_ids(text)]
    return named + [Focus(PERIOD, period, None, by, turn) for period in periods_in(text, today)]


def misspelled_in(text: str, index: ValueIndex, turn: int) -> list[Focus]:
    return [Focus(m.column, str(m.value), m.table, "user", turn) for m in index.misspelled(text)]


def distinct(named: Sequence[Focus], index: ValueIndex) -> list[Focus]:
    """Without the values that only name an earlier one's row again."""
    kept: list[Focus] = []
    for item in named[:_MOST_STATED]:
        if not any(index.same_row((k.column, k.value), (item.column, item.value)) for k in kept):
            kept.append(item)
    return kept


def updated(focus: Sequence[Focus], named: Sequence[Focus]) -> list[Focus]:
    """The user's values, then the user's periods, then the model's values; each newest first."""
    groups: dict[str, dict[tuple[str, str], Focus]] = {group: {} for group in _KEPT}
    for item in (*named, *focus):
        groups[item.by if item.table else PERIOD].setdefault((item.column, item.value), item)
    return [item for group, most in _KEPT.items() for item in list(groups[group].values())[:most]]


def current(focus: Iterable[Focus], index: ValueIndex) -> list[Focus]:
    """The user's values that no later one has replaced: after P0003 and then P0009, only P0009."""
    kept: list[Focus] = []
    for item in focus:
        replaced = any(new.turn > item.turn and index.same_subject(new.column, item.column) for new in kept)
        if item.by == "user" and not replaced:
            kept.append(item)
    return kept


def describe_question(text: str, index: ValueIndex, today: date) -> list[str]:
    """The question's own values, spelled as the data spells them."""
    stated = [f"{m.table}.{m.column} = {m.value!r}" for m in index.find(text)]
    stated += [f"{PERIOD} = {period}" for period in periods_in(text, today)]
    stated += [f"perhaps meant: {m.table}.{m.column} = {m.value!r}" for m in index.misspelled(text)]
    for unknown in index.unknown_ids(text):
        near = f", nearest: {', '.join(unknown.nearest)}" if unknown.nearest else ""
        stated.append(f"{unknown.table}.{unknown.column} has no {unknown.word}{near}")
    return stated[:_MOST_STATED]


def describe_focus(focus: Sequence[Focus], index: ValueIndex, turn: int) -> list[str]:
    """What a follow-up may mean, beyond the values in the question itself."""
    earlier = [item for item in current(focus, index) if item.turn < turn]
    said = {item.value for item in current(focus, index)}
    answered = [f for f in focus if f.by == "model" and f.turn == turn - 1 and f.value not in said]
    groups = {"The user named earlier, newest first": earlier, "Your last answer named": answered}
    return [f"{label}: {stated(items, index)}" for label, items in groups.items() if items]


def stated(focus: Sequence[Focus], index: ValueIndex) -> str:
    return "; ".join(f"{f.column} = {index.typed(f.column, f.value)!r}" for f in focus[:_MOST_STATED])
