"""Runs a query on real values, and makes sure that private ones come out only as whole pseudonyms."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
from pandas import DataFrame
from sqlglot import exp

from threadframe._notices.notice import Notice
from threadframe._privacy.frame_text import distinct_values, may_hold_text
from threadframe._privacy.private_fields import QualifiedColumn
from threadframe._sandbox.cell_records import masked_notice
from threadframe._sources import routing
from threadframe._sources.masking.private_columns import MAX_DISTINCT_TEXTS, fetch_distinct_texts
from threadframe._sources.masking.view_lineage import view_lineage
from threadframe._sources.tables import Table
from threadframe._sql.analysis.private_lineage import PrivacyLevel, TracedQuery, trace_private_columns
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.engine import QueryError, QueryLimits, QueryRejected
from threadframe._sql.result_frames import arrow_to_frame
from threadframe._text import PSEUDONYM_PATTERN

if TYPE_CHECKING:
    from threadframe._sources.dataset import Dataset

_MAX_NESTED_VIEWS = 8
_READING_TEXT = (
    exp.Like,
    exp.ILike,
    exp.Contains,
    exp.StartsWith,
    exp.EndsWith,
    exp.RegexpLike,
    exp.Lower,
    exp.Upper,
    exp.Trim,
    exp.Length,
)
_CUTTING_TEXT = (
    exp.Substring,
    exp.Left,
    exp.Right,
    exp.Split,
    exp.SplitPart,
    exp.StrPosition,
    exp.Replace,
    exp.RegexpExtract,
    exp.RegexpReplace,
    exp.Anonymous,
)
_WITHHELD = (
    "The engine refused the query. Its words are withheld, since they may quote a private value: "
    "run it without the private columns to see them."
)
_STRAY_PSEUDONYM = (
    "A pseudonym can only be compared, with = or IN, to the private column that it came from, and only once "
    "a query has given it. Or join to that column's table."
)
_TOO_LARGE_TO_CHECK = (
    "The column {} may hold private values, and is too large to check: over {:,} different texts, or over "
    "the time limit. So a query cannot cut or change its text. Select it as it is, and change it in pandas."
)


class ExecutedQuery(NamedTuple):
    """A query's result, and what it takes to ask more about the same rows."""

    frame: DataFrame
    notices: list[Notice]
    query: CheckedQuery
    """The query as it was sent, and so perhaps with real values in it."""
    run: Callable[..., pa.Table]
    """Runs another query's text, within its `limits`, on the same rows."""


def needs_real_values(dataset: Dataset, checked: CheckedQuery, used: list[Table]) -> bool:
    """Tells whether a query must run on real values, and not on pseudonyms.

    A table that is not loaded has only real values. A loaded one needs them to search its contact details.
    """
    if any(table.external for table in used):
        return True
    if not (checked.tree.find(*_READING_TEXT) and any(table.masked for table in used)):
        return False
    levels = _privacy_levels(dataset, used)
    named = _columns_named(checked)
    mentions = (label for (_, label), level in levels.items() if level == PrivacyLevel.MENTIONS)
    return any(label.casefold() in named for label in mentions) and _is_safe(dataset, checked, levels)


def pseudonym_misuse_notices(dataset: Dataset, checked: CheckedQuery, used: list[Table]) -> list[Notice]:
    """Warns of each column of pseudonyms that a query would search or cut as if it were real text."""
    if not checked.tree.find(*_READING_TEXT, *_CUTTING_TEXT):
        return []
    named = _columns_named(checked)
    return [
        masked_notice(label)
        for table in used
        for label in dataset.masked_throughout(table.name)
        if label.casefold() in named
        and not _is_safe(dataset, checked, {(table.name, label): PrivacyLevel.PRIVATE})
    ]


def run_on_real_values(
    dataset: Dataset, checked: CheckedQuery, used: list[Table], limits: QueryLimits
) -> ExecutedQuery:
    """Runs a query on real values, and puts pseudonyms for the private ones in its result.

    Raises QueryError, with the reason, for a query that could give out a piece of a private value.
    """
    guard = dataset.guard
    traced = _trace(dataset, checked, used, limits.seconds)
    if _has_pseudonym(traced.query):
        raise QueryError(_STRAY_PSEUDONYM)
    real_tables = [dataset.with_real_rows(table) for table in used]
    run = partial(routing.run, dataset.duck, tables=real_tables, version=f"{dataset.cache_key} real")
    try:
        result = run(traced.query.text(), limits=limits)
    except QueryRejected:
        if traced.uses_private_columns:
            raise QueryError(_WITHHELD) from None
        raise
    frame, notices = arrow_to_frame(result, traced.labels)
    dataset.learn_private_values_in(
        str(text)
        for position, (_, column) in enumerate(frame.items())
        if position not in traced.private_positions and may_hold_text(column)
        for text in distinct_values(column)
    )
    guard.keep_lookalikes(frame)
    return ExecutedQuery(guard.protect_frame(frame, traced.private_positions), notices, traced.query, run)


def _trace(dataset: Dataset, checked: CheckedQuery, used: list[Table], seconds: float) -> TracedQuery:
    """Traces the private columns, and any text column whose unseen rows may mention a private value.

    Such a column is read in full, for at most `seconds`, only if the query would cut or change its text.
    """
    real_value = dataset.guard.real_value
    levels = _privacy_levels(dataset, used)
    if levels:
        traced = trace_private_columns(checked, levels, real_value)
    else:
        traced = TracedQuery(checked, [], [], uses_private_columns=False)
    unchecked = (column for column in _unchecked_text_columns(dataset, used) if column not in levels)
    suspects = dict.fromkeys(unchecked, PrivacyLevel.MENTIONS)
    is_cut = bool(suspects) and not _is_safe(dataset, checked, suspects)
    if is_cut:
        cut = [
            column for column in suspects if not _is_safe(dataset, checked, {column: PrivacyLevel.MENTIONS})
        ]
        for column in cut:
            if not _holds_private_values(dataset, column, seconds):
                del suspects[column]
        is_cut = not _is_safe(dataset, checked, suspects)
    # Trace again with the remaining columns, to refuse substrings of them and to resolve pseudonyms.
    if suspects and (is_cut or _has_pseudonym(checked)):
        return trace_private_columns(checked, levels | suspects, real_value)
    return traced


def _privacy_levels(dataset: Dataset, used: list[Table]) -> dict[QualifiedColumn, PrivacyLevel]:
    levels = {
        (table.name, label): PrivacyLevel.PRIVATE if private else PrivacyLevel.MENTIONS
        for table in used
        for label, private in dataset.guarded_columns(table.name).items()
    }
    for table in used:
        pieces = (label for label, is_cut in _columns_from_contacts(dataset, table).items() if is_cut)
        levels |= {(table.name, label): PrivacyLevel.PRIVATE for label in pieces}
    return levels


def _columns_from_contacts(dataset: Dataset, view: Table, depth: int = _MAX_NESTED_VIEWS) -> dict[str, bool]:
    """Finds a view's columns that come from contact details, and tells for each if it may be only a piece."""
    if not (depth and dataset.guard.privacy.redact and view.external and view.is_view):
        return {}

    @cache
    def inherited(name: str) -> dict[str, bool]:
        return _columns_from_contacts(dataset, dataset.tables[name], depth - 1)

    is_text = {column.name: column.may_be_text for column in routing.engine_columns(view)}
    found: dict[str, bool] = {}
    for label, sources in view_lineage(view, dataset.tables).items():
        for name, column, is_cut in sources or ():
            if not name:
                continue
            # A number that is cut from a phone number is as much a piece of it as a text is.
            may_reveal = is_text[label] or (is_cut and column in dataset.tables[name].masked)
            if may_reveal and (column in inherited(name) or column in dataset.guarded_columns(name)):
                found[label] = found.get(label) or is_cut or inherited(name).get(column, False)
    return found


def _columns_named(checked: CheckedQuery) -> set[str]:
    return {column.name.casefold() for column in checked.tree.find_all(exp.Column)}


def _unchecked_text_columns(dataset: Dataset, used: list[Table]) -> Iterator[QualifiedColumn]:
    """Yields the text columns that have rows beyond the sampled ones, or may have got some since."""
    for table in used:
        if table.external and (table.server or not table.external.is_fully_sampled):
            for column in table.external.relation.columns:
                if column.may_be_text and (table.name, column.name) not in dataset.clean_columns:
                    yield table.name, column.name


def _is_safe(dataset: Dataset, checked: CheckedQuery, levels: Mapping[QualifiedColumn, PrivacyLevel]) -> bool:
    try:
        trace_private_columns(checked, levels, dataset.guard.real_value)
    except QueryError:
        return False
    return True


def _holds_private_values(dataset: Dataset, column: QualifiedColumn, seconds: float) -> bool:
    """Reads a column to tell whether it has a private value. Raises QueryError if it is too large."""
    name, label = column
    table = dataset.tables[name]
    guard = dataset.guard
    contacts_only = not guard.privacy.private_columns
    texts = fetch_distinct_texts(dataset.duck, table, label, seconds, contacts_only=contacts_only)
    if texts is None or not dataset.learn_private_values_in(texts):
        raise QueryError(_TOO_LARGE_TO_CHECK.format(label, MAX_DISTINCT_TEXTS))
    frame = DataFrame({label: texts}, dtype="str")
    if guard.protect_frame(frame) is not frame:
        return True
    # A server's rows may change at any time, and a file's only with its version.
    if not table.server:
        dataset.clean_columns.add(column)
    return False


def _has_pseudonym(query: CheckedQuery) -> bool:
    without_quoted_names = re.sub(r'"[^"]*"|`[^`]*`', "", query.text())
    return bool(re.search(PSEUDONYM_PATTERN, without_quoted_names))
