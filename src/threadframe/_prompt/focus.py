"""The values under discussion, and how the prompt states them."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import lru_cache

import pandas as pd

from threadframe._language.periods import PERIOD_LABEL, find_periods
from threadframe._language.value_index import ValueIndex, ValueMatch
from threadframe._prompt.request import PromptInputs
from threadframe._records import Focus
from threadframe._sources.dataset import Dataset
from threadframe._tracing.answer.quantities import read_quantities
from threadframe._turns import CACHED_TURNS, Exchange

_KEPT = {"user": 7, PERIOD_LABEL: 2, "model": 3}
_MOST_STATED = 6
_MOST_PARTLY = 3
_A_YEAR = timedelta(366)
_FADES_AFTER_TURNS = 3
_REFERS_BACK = re.compile(
    r"(?i)\b(?:its?|that|this|same|earlier|his|her|their)\b|(?:^|\s)(?:그|이[거건 ]|거기|아까)"
)


def find_mentions(
    text: str, index: ValueIndex, today: date, *, by: str, turn: int, latest: date | None = None
) -> list[Focus]:
    found = index.find(text) if by == "model" else index.find_all(text)
    named = [Focus(m.column, str(m.value), m.table, by, turn) for m in found]
    if by == "model":
        # An answer that lists many values has singled none out.
        return named if len(named) <= _KEPT["model"] else []
    # An unknown id takes the focus too, or "its price" would quietly mean the product before it.
    named += [Focus(u.column, u.word, u.table, by, turn) for u in index.unknown_ids(text)]
    return named + [
        Focus(PERIOD_LABEL, period, None, by, turn) for period in find_periods(text, today, latest)
    ]


def merge_mentions(focus: Sequence[Focus], named: Sequence[Focus]) -> list[Focus]:
    """The user's values, then the user's periods, then the model's values; each newest first."""
    groups: dict[str, dict[tuple[str, str], Focus]] = {group: {} for group in _KEPT}
    for item in (*named, *focus):
        groups[item.by if item.table else PERIOD_LABEL].setdefault((item.column, item.value), item)
    return [item for group, most in _KEPT.items() for item in list(groups[group].values())[:most]]


def current_user_focus(focus: Iterable[Focus], index: ValueIndex) -> list[Focus]:
    """The user's values that no later one has replaced: after P0003 and then P0009, only P0009."""
    kept: list[Focus] = []
    for item in focus:
        replaced = any(new.turn > item.turn and index.same_subject(new.column, item.column) for new in kept)
        if item.by == "user" and not replaced:
            kept.append(item)
    return kept


def drop_stale_focus(
    focus: Sequence[Focus], index: ValueIndex, turn: Exchange, history: Sequence[Exchange]
) -> list[Focus]:
    """Without the values that the last few turns neither named nor used.

    One thing, such as a product, returns when the question refers back. A category would return as a filter.
    """
    since = turn.number - _FADES_AFTER_TURNS
    named = {(item.column, item.value) for item in focus if item.turn >= since}
    code = "\n".join(cell.code for old in history if old.number >= since for cell in old.cells)

    def stays(item: Focus) -> bool:
        pair = (item.column, item.value)
        if pair in named or (item.by == "user" and _last_used(item, history) >= since):
            return True
        # The user may say a product's name, and the cells its id.
        return index.is_identifying_column(item.column) and (
            bool(_REFERS_BACK.search(turn.question))
            or any(index.same_row(pair, (m.column, str(m.value))) for m in index.find(code))
        )

    return [item for item in focus if stays(item)]


def _last_used(item: Focus, history: Sequence[Exchange]) -> int:
    """The last turn with a cell that spelt the value, or read a variable or result made with it."""
    # A period is typed as dates, or worked out from today's.
    spelling = rf"{re.escape(item.value)}(?!\w)" if item.table else rf"{item.value[:7]}|today\b|dt\.month\b"
    spelt = re.compile(rf"(?i)(?<!\w)(?:{spelling}|thread\.focus)")
    made: set[str] = set()
    last = item.turn
    for turn in history:
        for cell in turn.cells if turn.number >= item.turn else ():
            uses = False
            for source, read, assigned in () if cell.failed else _statements(cell.code):
                if spelt.search(source) or read & made:
                    uses, last, made = True, turn.number, made | assigned
                else:
                    made -= assigned
            if cell.result:
                made = made | {cell.result, "last_result"} if uses else made - {"last_result"}
    return last


@lru_cache(maxsize=CACHED_TURNS)
def _statements(code: str) -> list[tuple[str, set[str], set[str]]]:
    """Each without its comments, and with the names that it reads and assigns."""
    found = []
    with warnings.catch_warnings(action="ignore"):
        try:
            for statement in ast.parse(code).body:
                names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
                read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
                assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
                found.append((ast.unparse(statement), read, assigned))
        except (SyntaxError, ValueError, RecursionError):
            return [(code, set(), set())]
    return found


class HintFormatter:
    """How a hint writes what it found. This one is for a model that writes Python."""

    def value(self, value: object) -> str:
        return repr(value)

    def period(self, span: str) -> str:
        return f"{PERIOD_LABEL} = {span}"

    def of(self, match: ValueMatch) -> str:
        return f"{match.table}.{match.column} = {self.value(match.value)}"


_FOR_PYTHON = HintFormatter()


def build_question_hint(situation: PromptInputs, spelling: HintFormatter = _FOR_PYTHON) -> str:
    turn, dataset, today = situation.turn, situation.dataset, situation.today
    latest = reference_date(situation.focus, turn.number, dataset, today)
    return "; ".join(describe_question(turn.question, dataset.values, today, latest, spelling))


def describe_question(
    text: str,
    index: ValueIndex,
    today: date,
    latest: date | None = None,
    spelling: HintFormatter = _FOR_PYTHON,
) -> list[str]:
    """The question's own values, spelled as the data spells them."""
    stated = list(map(spelling.of, index.find_all(text)))
    for span in find_periods(text, today, latest):
        # As text, the month "2018-08" sorts before its own first day.
        is_month = span == f"{span[:7]}-01 to {pd.Period(span[:7]).end_time.date()}"
        months = index.find_exact(span[:7]) if is_month else []
        stated += filter(None, [*map(spelling.of, months), spelling.period(span)])
    stated += [
        f"{text[amount.start : amount.end]} = {amount.size.normalize():f}"
        for amount in read_quantities(text)
        if re.search("[만억]", text[amount.start : amount.end])
    ]
    stated += [f"perhaps meant: {spelling.of(match)}" for match in index.find_misspelled(text)]
    for unknown in index.unknown_ids(text):
        near = f", nearest: {', '.join(unknown.nearest)}" if unknown.nearest else ""
        stated.append(f"{unknown.table}.{unknown.column} has no {unknown.word}{near}")
    for word, (first, *others) in index.find_partial(text):
        values = [spelling.value(m.value) for m in (first, *others) if m.places[0] == first.places[0]]
        listed = ", ".join(values[:_MOST_PARTLY]) + ", …" * (len(values) > _MOST_PARTLY)
        stated.append(f"{word} may mean {first.table}.{first.column} = {listed}")
    return list(dict.fromkeys(stated))[:_MOST_STATED]


def reference_date(focus: Sequence[Focus], turn: int, dataset: Dataset, today: date) -> date:
    """What a month without a year counts back from: a long-past year just spoken of, or old data's end."""
    recent = (item for item in focus if not item.table and turn - _FADES_AFTER_TURNS <= item.turn < turn)
    spoken = [date.fromisoformat(item.value[-10:]) for item in recent][:1]
    if spoken and today - spoken[0] > _A_YEAR:
        return date(spoken[0].year, 12, 31)
    last = dataset.profiler.last_day
    return last if last and today - last > _A_YEAR else today


def describe_focus(focus: Sequence[Focus], index: ValueIndex, turn: int) -> list[str]:
    """What a follow-up may mean, beyond the values in the question itself."""
    earlier = [item for item in current_user_focus(focus, index) if item.turn < turn]
    said = {item.value for item in current_user_focus(focus, index)}
    answered = [f for f in focus if f.by == "model" and f.turn == turn - 1 and f.value not in said]
    groups = {"The user named earlier, newest first": earlier, "Your last answer named": answered}
    return [f"{label}: {stated(items, index)}" for label, items in groups.items() if items]


def stated(focus: Sequence[Focus], index: ValueIndex) -> str:
    return "; ".join(f"{f.column} = {index.cast_value(f.column, f.value)!r}" for f in focus[:_MOST_STATED])
