"""The few facts about a column that help a model write the right code."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from pandas.api import types

from threadframe._data.personal import looks_personal
from threadframe._data.sql_guide import sql_name
from threadframe._data.tables import Table
from threadframe._engines.engine import Column
from threadframe._language.labels import names_amount, names_code, words
from threadframe._readers.names import clipped

SAMPLE_ROWS = 2_000
MAX_CATEGORIES = 12
MAX_VALUE_CHARS = 40
MAX_DESCRIPTION_CHARS = 160
CHECKED_VALUES = 50
SAMPLES = 2
MAX_SAMPLE_CHARS = 28
MIN_VALUES_IN_A_RANGE = 3
"""The range of fewer would be a copy of the rows."""
BARE_LABELS = {"id", "no", "key", "code", "index", "번호", "순번", "연번", "코드", "name", "이름"}


@dataclass(frozen=True)
class ColumnFacts:
    table: str
    label: str
    type: str
    description: str = ""
    private: bool = False
    has_gaps: bool = False
    span: str = ""
    """The range of a column of dates, or the first and last of a combined table's files."""
    categories: tuple[str, ...] = ()
    form: str = ""
    """What a column of codes looks like, with # for each digit."""
    ends: str = ""
    """The range of a column of numbers."""
    sign: str = ""
    """Said only of numbers that go below zero."""
    in_sql: str = ""
    """How a query writes it, if its table is not loaded. Its categories may then be only some."""
    is_key: bool = False
    samples: tuple[str, ...] = ()
    """A few of a text's values, which only a model on this machine is shown."""


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def names_nothing(label: str) -> bool:
    """A label that any table might have, or one that stands for a missing header."""
    return re.sub(r"^column\d+$", "", "".join(words(label))) in {"", *BARE_LABELS}


def sample_of(column: pd.Series[Any], rows: int = SAMPLE_ROWS) -> pd.Series[Any]:
    return column.iloc[:: max(1, len(column) // rows)].dropna()


def column_facts(table: Table, label: str, private_columns: Collection[str]) -> ColumnFacts:
    """`private_columns` are folded names, bare or as table.column."""
    column = table.frame[label]
    kind = _type_name(column)
    description = clipped(table.descriptions.get(label, ""), MAX_DESCRIPTION_CHARS)
    if folded(label) in private_columns or folded(f"{table.name}.{label}") in private_columns:
        return ColumnFacts(table.name, label, kind, description, private=True)
    if table.members and label == table.file_column:
        names = column.unique().tolist()
        if len(names) <= MAX_CATEGORIES:
            return ColumnFacts(table.name, label, kind, categories=tuple(names))
        return ColumnFacts(table.name, label, kind, span=f"{names[0]!r} to {names[-1]!r}")
    if kind in ("int", "float"):
        ends, sign = _ends_and_sign(table.name, label, column)
        return ColumnFacts(table.name, label, kind, description, False, column.hasnans, ends=ends, sign=sign)
    distinct = sample_of(column).unique().tolist() if kind in ("str", "category") else []
    texts = [value for value in distinct if isinstance(value, str)]
    span = form = ""
    categories: tuple[str, ...] = ()
    if (texts or kind.startswith("date")) and not looks_personal(table.name, label, texts[:CHECKED_VALUES]):
        span = _span(column) if kind.startswith("date") else ""
        categories = _categories(table, column) if 0 < len(texts) <= MAX_CATEGORIES else ()
    if len(texts) > 1 and not categories:
        form = _form(texts)
    facts = ColumnFacts(table.name, label, kind, description, False, column.hasnans, span, categories, form)
    return replace(facts, samples=tuple(clipped(text, MAX_SAMPLE_CHARS) for text in texts[:SAMPLES]))


def placed_facts(table: Table, column: Column) -> ColumnFacts:
    """From the engine's statistics and the table's first rows, which say nothing of its ranges."""
    label, is_whole = column.name, bool(table.place and table.place.is_whole)
    facts = ColumnFacts(
        table.name,
        label,
        clipped(column.type),
        clipped(table.descriptions.get(label, ""), MAX_DESCRIPTION_CHARS),
        private=label in table.masked,
        in_sql=sql_name(label, table),
        is_key=column.primary or column.unique,
    )
    if facts.private:
        return facts
    if (column.may_be_text or is_whole) and len(table.frame) and label in table.frame:
        seen = column_facts(table, label, ())
        facts = replace(
            facts, categories=seen.categories, form=seen.form, samples=seen.samples, has_gaps=seen.has_gaps
        )
        if is_whole:
            return replace(facts, span=seen.span, ends=seen.ends, sign=seen.sign)
    if looks_personal(table.name, label, [*column.common, *(() if names_amount(label) else column.ends)]):
        return facts
    if column.may_be_text:
        common = tuple(clipped(value, MAX_VALUE_CHARS) for value in column.common[:MAX_CATEGORIES])
        return replace(facts, categories=common or facts.categories)
    if not column.ends or names_code(label) or names_nothing(label):
        return facts
    if re.match(r"\d{4}-\d\d-\d\d", column.ends[0]):
        return replace(facts, span=" to ".join(end[:10] for end in column.ends))
    try:
        low, high = map(float, column.ends)
    except ValueError:
        return facts
    return replace(facts, ends=f"{_number(low)} to {_number(high)}", sign="some negative" * (low < 0))


def _type_name(column: pd.Series[Any]) -> str:
    dtype = column.dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime[{dtype.tz}]"
    if types.is_object_dtype(dtype):
        return "str" if types.infer_dtype(sample_of(column)) == "string" else "object"
    for name, test in (
        ("category", lambda each: isinstance(each, pd.CategoricalDtype)),
        ("bool", types.is_bool_dtype),
        ("int", types.is_integer_dtype),
        ("float", types.is_float_dtype),
        ("datetime", types.is_datetime64_any_dtype),
        ("str", types.is_string_dtype),
    ):
        if test(dtype):
            return name
    return clipped(dtype)


def _span(column: pd.Series[Any]) -> str:
    first, last = column.min(), column.max()
    return "" if pd.isna(first) else f"{str(first)[:10]} to {str(last)[:10]}"


def _ends_and_sign(table: str, label: str, column: pd.Series[Any]) -> tuple[str, str]:
    low, high = column.min(), column.max()
    if pd.isna(low):
        return "", ""
    sign = "" if low >= 0 else "some negative" if high > 0 else "stored negative"
    ends = [_number(low), _number(high)]
    # Long digits may be a phone's or a card's, unless the name says that they are an amount.
    personal = looks_personal(table, label, [] if names_amount(label) else ends)
    if personal or names_code(label) or names_nothing(label) or column.count() < MIN_VALUES_IN_A_RANGE:
        return "", sign
    return " to ".join(dict.fromkeys(ends)), sign


def _number(value: float) -> str:
    return f"{value:.0f}" if 1_000 <= abs(value) < 1e16 else f"{value + 0:.4g}"


def _categories(table: Table, column: pd.Series[Any]) -> tuple[str, ...]:
    """Values that repeat within a file. A list of values that never do would be a copy of the rows."""
    try:
        distinct = column.dropna().unique().tolist()
    except TypeError:
        return ()
    repeats = column.count() - len(distinct)
    if table.file_column:
        repeats = table.frame[[table.file_column, str(column.name)]].dropna().duplicated().sum()
    if len(distinct) > MAX_CATEGORIES or repeats < max(1, len(distinct) // 2):
        return ()
    texts = sorted(map(str, distinct))
    # The sample may have missed a rare value, and that one may be an address.
    if looks_personal(table.name, str(column.name), texts) or min(map(len, texts)) > MAX_VALUE_CHARS:
        return ()
    return tuple(
        text if len(text) <= MAX_VALUE_CHARS else text[: MAX_VALUE_CHARS - 1] + "…" for text in texts
    )


def _form(texts: list[str]) -> str:
    forms = {
        re.sub(r"\d", "#", text[:MAX_VALUE_CHARS]) for text in texts[:: max(1, len(texts) // CHECKED_VALUES)]
    }
    form = min(forms)
    return form if len(forms) == 1 and re.fullmatch(r"[A-Za-z]{0,4}[-_]?#[-#./:]*", form) else ""
