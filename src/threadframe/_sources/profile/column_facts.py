"""Computes the few facts about a column that help a model write the right code."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from pandas.api import types

from threadframe._language.column_labels import is_amount_label, is_code_label, split_words
from threadframe._sources.profile.personal_columns import looks_personal
from threadframe._sources.profile.sql_guide import sql_name
from threadframe._sources.tables import Table
from threadframe._sql.engine import RelationColumn
from threadframe._text import clip_line

PROFILED_ROWS = 2_000
MAX_CATEGORIES = 12
MAX_VALUE_CHARS = 40
MAX_DESCRIPTION_CHARS = 160
CHECKED_VALUES = 50
MAX_SAMPLES = 2
MAX_SAMPLE_CHARS = 28
MIN_VALUES_IN_A_RANGE = 3
"""The range of fewer would be a copy of the rows."""
GENERIC_LABELS = {"id", "no", "key", "code", "index", "번호", "순번", "연번", "코드", "name", "이름"}
TEXT_TYPES = ("str", "category")
NUMBER_TYPES = ("int", "float")
_TYPE_TESTS = {
    "bool": types.is_bool_dtype,
    "int": types.is_integer_dtype,
    "float": types.is_float_dtype,
    "datetime": types.is_datetime64_any_dtype,
    "str": types.is_string_dtype,
}
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class ColumnFacts:
    """What the model may be told about one column."""

    table: str
    label: str
    type: str
    description: str = ""
    private: bool = False
    has_nulls: bool = False
    span: str = ""
    """The range of a column of dates, or the first and last of a combined table's files."""
    categories: tuple[str, ...] = ()
    code_pattern: str = ""
    """What a column of codes looks like, with # for each digit."""
    number_range: str = ""
    """The range of a column of numbers."""
    sign: str = ""
    """A phrase for numbers that go below zero."""
    sql_identifier: str = ""
    """How a query writes it, if its table is not loaded. Its categories may then be only some."""
    is_key: bool = False
    samples: tuple[str, ...] = ()
    """A few of a text's values, which only a model on this machine is shown."""


def normalize_label(text: str) -> str:
    """Returns the spelling in which a column's name is compared with the names of private columns."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def is_generic_label(label: str) -> bool:
    """Whether any table might have this label, or it stands for a missing header."""
    joined = "".join(split_words(label))
    return not joined or joined in GENERIC_LABELS or bool(re.fullmatch(r"column\d+", joined))


def sample_column(column: pd.Series[Any], rows: int = PROFILED_ROWS) -> pd.Series[Any]:
    """Returns evenly spaced values of a column, without nulls: all of them, unless it has twice `rows`."""
    step = len(column) // rows
    return _drop_nulls(column.iloc[::step] if step > 1 else column)


def column_facts(table: Table, label: str, private_columns: Collection[str]) -> ColumnFacts:
    """Describes a column from its rows. `private_columns` are normalized names, bare or as table.column."""
    column = table.frame[label]
    description = clip_line(table.descriptions.get(label, ""), MAX_DESCRIPTION_CHARS)
    facts = ColumnFacts(table.name, label, _type_name(column), description)
    if any(normalize_label(name) in private_columns for name in (label, f"{table.name}.{label}")):
        return replace(facts, private=True)
    if table.members and label == table.file_column:
        return _with_file_names(facts, column)
    facts = replace(facts, has_nulls=_has_nulls(column))
    if facts.type in NUMBER_TYPES:
        return _with_number_range(facts, column)
    if facts.type in TEXT_TYPES:
        return _with_text_values(facts, table, column)
    if facts.type.startswith("date") and not looks_personal(table.name, label, []):
        return replace(facts, span=_date_span(column))
    return facts


def external_column_facts(table: Table, column: RelationColumn) -> ColumnFacts:
    """Describes a column of an external table, from its engine's statistics and the table's first rows.

    First rows say nothing of a column's range, unless they are all its rows.
    """
    label = column.name
    facts = ColumnFacts(
        table.name,
        label,
        clip_line(column.type),
        clip_line(table.descriptions.get(label, ""), MAX_DESCRIPTION_CHARS),
        private=label in table.masked,
        sql_identifier=sql_name(label, table),
        is_key=column.primary or column.unique,
    )
    if facts.private:
        return facts
    is_fully_sampled = bool(table.external and table.external.is_fully_sampled)
    if (column.may_be_text or is_fully_sampled) and len(table.frame) and label in table.frame:
        sampled = column_facts(table, label, ())
        facts = replace(
            facts,
            categories=sampled.categories,
            code_pattern=sampled.code_pattern,
            samples=sampled.samples,
            has_nulls=sampled.has_nulls,
        )
        if is_fully_sampled:
            return replace(facts, span=sampled.span, number_range=sampled.number_range, sign=sampled.sign)
    return _with_engine_statistics(facts, column)


def _with_engine_statistics(facts: ColumnFacts, column: RelationColumn) -> ColumnFacts:
    label = facts.label
    extremes = () if is_amount_label(label) else column.value_range
    if looks_personal(facts.table, label, [*column.common_values, *extremes]):
        return facts
    if column.may_be_text:
        common = tuple(clip_line(value, MAX_VALUE_CHARS) for value in column.common_values[:MAX_CATEGORIES])
        return replace(facts, categories=common or facts.categories)
    if not column.value_range or is_code_label(label) or is_generic_label(label):
        return facts
    if re.match(r"\d{4}-\d\d-\d\d", column.value_range[0]):
        return replace(facts, span=" to ".join(extreme[:10] for extreme in column.value_range))
    try:
        low, high = map(float, column.value_range)
    except ValueError:
        return facts
    number_range = f"{_format_number(low)} to {_format_number(high)}"
    return replace(facts, number_range=number_range, sign="some negative" if low < 0 else "")


def _with_file_names(facts: ColumnFacts, column: pd.Series[Any]) -> ColumnFacts:
    names = column.unique().tolist()
    if len(names) <= MAX_CATEGORIES:
        return replace(facts, description="", categories=tuple(names))
    return replace(facts, description="", span=f"{names[0]!r} to {names[-1]!r}")


def _with_number_range(facts: ColumnFacts, column: pd.Series[Any]) -> ColumnFacts:
    values = _drop_nulls(column).to_numpy()
    values = values[~pd.isna(values)]  # In an Arrow column, NaN is not a null.
    if not len(values):
        return facts
    low = values.min()
    high = values.max()
    if low < 0:
        facts = replace(facts, sign="some negative" if high > 0 else "stored negative")
    label = facts.label
    if len(values) < MIN_VALUES_IN_A_RANGE or is_code_label(label) or is_generic_label(label):
        return facts
    extremes = [_format_number(low), _format_number(high)]
    # Long digits may be a phone's or a card's, unless the name says that they are an amount.
    if looks_personal(facts.table, label, [] if is_amount_label(label) else extremes):
        return facts
    return replace(facts, number_range=" to ".join(dict.fromkeys(extremes)))


def _with_text_values(facts: ColumnFacts, table: Table, column: pd.Series[Any]) -> ColumnFacts:
    texts = [value for value in sample_column(column).unique().tolist() if isinstance(value, str)]
    categories: tuple[str, ...] = ()
    if 0 < len(texts) <= MAX_CATEGORIES and not looks_personal(facts.table, facts.label, texts):
        categories = _find_categories(table, column)
    return replace(
        facts,
        categories=categories,
        code_pattern=_code_pattern(texts) if len(texts) > 1 and not categories else "",
        samples=tuple(clip_line(text, MAX_SAMPLE_CHARS) for text in texts[:MAX_SAMPLES]),
    )


def _has_nulls(column: pd.Series[Any]) -> bool:
    # `hasnans` builds a new Series, which is most of the cost of profiling a small table.
    return bool(column.array.isna().any())


def _drop_nulls(column: pd.Series[Any]) -> pd.Series[Any]:
    return column.dropna() if _has_nulls(column) else column


def _type_name(column: pd.Series[Any]) -> str:
    dtype = column.dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime[{dtype.tz}]"
    if isinstance(dtype, pd.CategoricalDtype):
        return "category"
    if types.is_object_dtype(dtype):
        return "str" if types.infer_dtype(sample_column(column)) == "string" else "object"
    for name, is_type in _TYPE_TESTS.items():
        if is_type(dtype):
            return name
    return clip_line(dtype)


def _date_span(column: pd.Series[Any]) -> str:
    first = column.min()
    return "" if pd.isna(first) else f"{str(first)[:10]} to {str(column.max())[:10]}"


def _format_number(value: float) -> str:
    # Adding 0 turns -0.0 into 0.0.
    return f"{value:.0f}" if 1_000 <= abs(value) < 1e16 else f"{value + 0:.4g}"


def _find_categories(table: Table, column: pd.Series[Any]) -> tuple[str, ...]:
    """Returns a column's values if they repeat within a file. Values that never do would copy the rows."""
    label = str(column.name)
    values = _drop_nulls(column)
    try:
        distinct = values.unique().tolist()
    except TypeError:
        return ()
    repeats = len(values) - len(distinct)
    if table.file_column:
        repeats = int(table.frame[[table.file_column, label]].dropna().duplicated().sum())
    if len(distinct) > MAX_CATEGORIES or repeats < max(1, len(distinct) // 2):
        return ()
    texts = sorted(map(str, distinct))
    # The sample may have missed a rare value, and that one may be an address.
    if looks_personal(table.name, label, texts) or min(map(len, texts)) > MAX_VALUE_CHARS:
        return ()
    return tuple(
        text if len(text) <= MAX_VALUE_CHARS else text[: MAX_VALUE_CHARS - 1] + "…" for text in texts
    )


def _code_pattern(texts: list[str]) -> str:
    """Returns the shape that all the texts share, such as P####, if it is that of a code."""
    checked = texts[:: max(1, len(texts) // CHECKED_VALUES)]
    pattern, *others = {_DIGIT.sub("#", text[:MAX_VALUE_CHARS]) for text in checked}
    return pattern if not others and re.fullmatch(r"[A-Za-z]{0,4}[-_]?#[-#./:]*", pattern) else ""
