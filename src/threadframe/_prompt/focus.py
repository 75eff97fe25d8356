"""Tracks the focus, which is the values under discussion, and states it in the prompt."""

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

_MAX_KEPT = {"user": 7, PERIOD_LABEL: 2, "model": 3}
_MAX_STATED = 6
_MAX_PARTIAL_MATCHES = 3
_ONE_YEAR = timedelta(366)
_FADES_AFTER_TURNS = 3
_REFERS_BACK = re.compile(
    r"(?i)\b(?:its?|that|this|same|earlier|his|her|their)\b|(?:^|\s)(?:그|이[거건 ]|거기|아까)"
)


def find_mentions(
    text: str, index: ValueIndex, today: date, *, by: str, turn: int, latest: date | None = None
) -> list[Focus]:
    """Finds the data's values in a text by the "user" or the "model", and the periods in a user's."""
    matches = index.find(text) if by == "model" else index.find_all(text)
    values = [Focus(match.column, str(match.value), match.table, by, turn) for match in matches]
    if by == "model":
        # An answer that lists many values has singled none out.
        return values if len(values) <= _MAX_KEPT["model"] else []
    # An unknown id takes the focus too, or "its price" would quietly mean the product before it.
    for unknown in index.unknown_ids(text):
        values.append(Focus(unknown.column, unknown.word, unknown.table, by, turn))
    periods = [Focus(PERIOD_LABEL, period, None, by, turn) for period in find_periods(text, today, latest)]
    return values + periods


def merge_mentions(focus: Sequence[Focus], mentions: Sequence[Focus]) -> list[Focus]:
    """Adds new mentions to the focus.

    The user's values come first, then the user's periods, and then the model's values, each newest first.
    """
    groups: dict[str, dict[tuple[str, str], Focus]] = {group: {} for group in _MAX_KEPT}
    for item in (*mentions, *focus):
        group = item.by if item.table else PERIOD_LABEL
        groups[group].setdefault((item.column, item.value), item)
    return [item for group, limit in _MAX_KEPT.items() for item in list(groups[group].values())[:limit]]


def current_user_focus(focus: Iterable[Focus], index: ValueIndex) -> list[Focus]:
    """Returns the user's values that no later one has replaced: after P0003 and then P0009, only P0009."""
    kept: list[Focus] = []
    for item in focus:
        replaced = any(new.turn > item.turn and index.same_subject(new.column, item.column) for new in kept)
        if item.by == "user" and not replaced:
            kept.append(item)
    return kept


def drop_stale_focus(
    focus: Sequence[Focus], index: ValueIndex, turn: Exchange, history: Sequence[Exchange]
) -> list[Focus]:
    """Returns the focus without the values that the last few turns neither named nor used.

    One thing, such as a product, returns when the question refers back. A category does not, since it would
    return as a filter.
    """
    since = turn.number - _FADES_AFTER_TURNS
    named = {(item.column, item.value) for item in focus if item.turn >= since}
    code = "\n".join(cell.code for old in history if old.number >= since for cell in old.cells)

    def stays(item: Focus) -> bool:
        pair = (item.column, item.value)
        if pair in named or (item.by == "user" and _last_turn_using(item, history) >= since):
            return True
        if not index.is_identifying_column(item.column):
            return False
        if _REFERS_BACK.search(turn.question):
            return True
        # The user may say a product's name, and the cells its id.
        return any(index.same_row(pair, (match.column, str(match.value))) for match in index.find(code))

    return [item for item in focus if stays(item)]


def _last_turn_using(item: Focus, history: Sequence[Exchange]) -> int:
    """Finds the last turn with a cell that spelt the value, or read a variable or result made with it."""
    # A period is typed as dates, or worked out from today's.
    spelling = rf"{re.escape(item.value)}(?!\w)" if item.table else rf"{item.value[:7]}|today\b|dt\.month\b"
    pattern = re.compile(rf"(?i)(?<!\w)(?:{spelling}|thread\.focus)")
    derived: set[str] = set()
    last = item.turn
    for turn in history:
        if turn.number < item.turn:
            continue
        for cell in turn.cells:
            uses_value = False
            statements = [] if cell.failed else _split_statements(cell.code)
            for source, read, assigned in statements:
                if pattern.search(source) or read & derived:
                    uses_value = True
                    last = turn.number
                    derived |= assigned
                else:
                    derived -= assigned
            if cell.result and uses_value:
                derived |= {cell.result, "last_result"}
            elif cell.result:
                derived.discard("last_result")
    return last


@lru_cache(maxsize=CACHED_TURNS)
def _split_statements(code: str) -> list[tuple[str, set[str], set[str]]]:
    """Returns each statement without its comments, and with the names that it reads and assigns."""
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
    """Writes the values and periods in a hint. This base class is for a model that writes Python."""

    def value(self, value: object) -> str:
        return repr(value)

    def period(self, span: str) -> str:
        return f"{PERIOD_LABEL} = {span}"

    def format_match(self, match: ValueMatch) -> str:
        """Writes a value with the table and column that hold it."""
        return f"{match.table}.{match.column} = {self.value(match.value)}"


_PYTHON_FORMATTER = HintFormatter()


def build_question_hint(inputs: PromptInputs, formatter: HintFormatter = _PYTHON_FORMATTER) -> str:
    """Builds the hint that is sent beside a question, and ties its words to the data."""
    dataset = inputs.dataset
    latest = reference_date(inputs.focus, inputs.turn.number, dataset, inputs.today)
    return "; ".join(describe_question(inputs.turn.question, dataset.values, inputs.today, latest, formatter))


def describe_question(
    text: str,
    index: ValueIndex,
    today: date,
    latest: date | None = None,
    formatter: HintFormatter = _PYTHON_FORMATTER,
) -> list[str]:
    """States the values, periods and amounts in a question, each spelled as the data spells it."""
    hints = [formatter.format_match(match) for match in index.find_all(text)]
    for span in find_periods(text, today, latest):
        # As text, the month "2018-08" sorts before its own first day.
        is_month = span == f"{span[:7]}-01 to {pd.Period(span[:7]).end_time.date()}"
        months = index.find_exact(span[:7]) if is_month else []
        hints += filter(None, [*map(formatter.format_match, months), formatter.period(span)])
    for amount in read_quantities(text):
        written = text[amount.start : amount.end]
        if re.search("[만억]", written):
            hints.append(f"{written} = {amount.size.normalize():f}")
    hints += [f"perhaps meant: {formatter.format_match(match)}" for match in index.find_misspelled(text)]
    for unknown in index.unknown_ids(text):
        nearest = f", nearest: {', '.join(unknown.nearest)}" if unknown.nearest else ""
        hints.append(f"{unknown.table}.{unknown.column} has no {unknown.word}{nearest}")
    for word, matches in index.find_partial(text):
        first = matches[0]
        values = [formatter.value(match.value) for match in matches if match.columns[0] == first.columns[0]]
        listed = ", ".join(values[:_MAX_PARTIAL_MATCHES])
        if len(values) > _MAX_PARTIAL_MATCHES:
            listed += ", …"
        hints.append(f"{word} may mean {first.table}.{first.column} = {listed}")
    return list(dict.fromkeys(hints))[:_MAX_STATED]


def reference_date(focus: Sequence[Focus], turn: int, dataset: Dataset, today: date) -> date:
    """Returns the date that a month without a year counts back from.

    It is the end of a long-past year that was just spoken of, the last day of old data, or else today.
    """
    periods = [item for item in focus if not item.table and turn - _FADES_AFTER_TURNS <= item.turn < turn]
    if periods:
        period_end = date.fromisoformat(periods[0].value[-10:])
        if today - period_end > _ONE_YEAR:
            return date(period_end.year, 12, 31)
    last = dataset.profiler.last_day
    return last if last and today - last > _ONE_YEAR else today


def describe_focus(focus: Sequence[Focus], index: ValueIndex, turn: int) -> list[str]:
    """States the values that a follow-up may mean, beyond those in the question itself."""
    by_user = current_user_focus(focus, index)
    user_values = {item.value for item in by_user}
    earlier = [item for item in by_user if item.turn < turn]
    answered = [
        item
        for item in focus
        if item.by == "model" and item.turn == turn - 1 and item.value not in user_values
    ]
    groups = {"The user named earlier, newest first": earlier, "Your last answer named": answered}
    return [f"{label}: {_format_values(items, index)}" for label, items in groups.items() if items]


def _format_values(focus: Sequence[Focus], index: ValueIndex) -> str:
    return "; ".join(
        f"{item.column} = {index.cast_value(item.column, item.value)!r}" for item in focus[:_MAX_STATED]
    )
