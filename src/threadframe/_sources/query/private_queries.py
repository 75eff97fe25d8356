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
from threadframe._privacy.pseudonyms import QualifiedColumn
from threadframe._sandbox.cell_records import masked_notice
from threadframe._sources import routing
from threadframe._sources.masking.private_columns import MAX_DISTINCT_TEXTS, fetch_distinct_texts
from threadframe._sources.masking.view_lineage import view_lineage
from threadframe._sources.tables import Table
from threadframe._sql.analysis.private_lineage import PrivacyLevel, trace_private_columns
from threadframe._sql.check.query_check import CheckedQuery
from threadframe._sql.engine import QueryError, QueryLimits, QueryRejected
from threadframe._sql.result_frames import arrow_to_frame
from threadframe._text import PSEUDONYM_PATTERN

if TYPE_CHECKING:
    from threadframe._sources.dataset import Dataset

_MOST_NESTED_VIEWS = 8
_READING_TEXT = (
    *(exp.Like, exp.ILike, exp.Contains, exp.StartsWith, exp.EndsWith, exp.RegexpLike),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length),
)
_CUTTING_TEXT = (
    *(exp.Substring, exp.Left, exp.Right, exp.Split, exp.SplitPart, exp.StrPosition, exp.Replace),
    *(exp.RegexpExtract, exp.RegexpReplace, exp.Anonymous),
)
_WITHHELD = (
    "The engine refused the query. Its words are withheld, since they may quote a private value: "
    "run it without the private columns to see them."
)
_STRAY_PSEUDONYM = (
    "A pseudonym can only be compared, with = or IN, to the private column that it came from, and only once "
    "a query has given it. Or join to that column's table."
)
_CANNOT_TELL = (
    "The column {} may hold private values, and is too large to check: over {:,} different texts, or over "
    "the time limit. So a query cannot cut or change its text. Select it as it is, and change it in pandas."
)


class ExecutedQuery(NamedTuple):
    """A query's result, and what it takes to ask more about the same rows."""

    frame: DataFrame
    notices: list[Notice]
    query: CheckedQuery
    """As it was sent, and so perhaps with real values in it."""
    run: Callable[..., pa.Table]
    """Takes another query's text and its `bounds`."""


def needs_real_values(dataset: Dataset, checked: CheckedQuery, used: list[Table]) -> bool:
    """A table that is not loaded has no others. A loaded one needs them to search its contact details."""
    if any(table.external for table in used):
        return True
    if not (checked.tree.find(*_READING_TEXT) and any(table.masked for table in used)):
        return False
    secrecy, named = _secrecy(dataset, used), _columns_named(checked)
    mentions = (label for (_, label), level in secrecy.items() if level == PrivacyLevel.MENTIONS)
    return any(label.casefold() in named for label in mentions) and _can_follow(dataset, checked, secrecy)


def pseudonym_misuse_notices(dataset: Dataset, checked: CheckedQuery, used: list[Table]) -> list[Notice]:
    """For a query that is to run on pseudonyms, and would take some of them apart."""
    if not checked.tree.find(*_READING_TEXT, *_CUTTING_TEXT):
        return []
    named = _columns_named(checked)
    return [
        masked_notice(label)
        for table in used
        for label in dataset.masked_throughout(table.name)
        if label.casefold() in named
        and not _can_follow(dataset, checked, {(table.name, label): PrivacyLevel.PRIVATE})
    ]


def run_on_real_values(
    dataset: Dataset, checked: CheckedQuery, used: list[Table], bounds: QueryLimits
) -> ExecutedQuery:
    """Raises QueryError, with the reason, for a query that could give out a piece of a private value."""
    guard, secrecy = dataset.guard, _secrecy(dataset, used)
    traced = trace_private_columns(checked, secrecy, guard.real_value) if secrecy else None
    unseen = {label: PrivacyLevel.MENTIONS for label in _unseen_text(dataset, used) if label not in secrecy}
    is_cut = bool(unseen) and not _can_follow(dataset, checked, unseen)
    if is_cut:
        cut = [label for label in unseen if not _can_follow(dataset, checked, {label: PrivacyLevel.MENTIONS})]
        for label in cut:
            if not _holds_private_values(dataset, label, bounds.seconds):
                del unseen[label]
        is_cut = not _can_follow(dataset, checked, unseen)
    # With those that are left, this refuses a cut, or gives a pseudonym's real value to compare with.
    if unseen and (is_cut or _has_pseudonym(checked)):
        traced = trace_private_columns(checked, secrecy | unseen, guard.real_value)
    if _has_pseudonym(query := traced.query if traced else checked):
        raise QueryError(_STRAY_PSEUDONYM)
    real = [dataset.with_real_rows(table) for table in used]
    run = partial(routing.run, dataset.duck, tables=real, version=f"{dataset.cache_key} real")
    try:
        found = run(query.text(), bounds=bounds)
    except QueryRejected:
        if traced and traced.uses_private_columns:
            raise QueryError(_WITHHELD) from None
        raise
    frame, notices = arrow_to_frame(found, traced.labels if traced else ())
    private = traced.private_positions if traced else []
    dataset.learn_private_values_in(
        str(text)
        for place, (_, column) in enumerate(frame.items())
        if place not in private and may_hold_text(column)
        for text in distinct_values(column)
    )
    guard.keep_lookalikes(frame)
    return ExecutedQuery(guard.protect_frame(frame, private), notices, query, run)


def _secrecy(dataset: Dataset, used: list[Table]) -> dict[QualifiedColumn, PrivacyLevel]:
    secrecy = {
        (table.name, label): PrivacyLevel.PRIVATE if private else PrivacyLevel.MENTIONS
        for table in used
        for label, private in dataset.guarded_columns(table.name).items()
    }
    for table in used:
        pieces = (label for label, is_cut in _made_from_details(dataset, table).items() if is_cut)
        secrecy |= {(table.name, label): PrivacyLevel.PRIVATE for label in pieces}
    return secrecy


def _made_from_details(dataset: Dataset, table: Table, depth: int = _MOST_NESTED_VIEWS) -> dict[str, bool]:
    """The text columns of a view that come from contact details. True marks one that may be only a piece."""
    if not (depth and dataset.guard.privacy.redact and table.external and table.is_view):
        return {}
    is_text = {column.name: column.may_be_text for column in table.external.relation.columns}
    inner = cache(lambda name: _made_from_details(dataset, dataset.tables[name], depth - 1))
    found: dict[str, bool] = {}
    for label, sources in view_lineage(table, dataset.tables).items():
        for name, column, is_cut in sources or ():
            # A number that is cut from a phone number is as much a piece of it as a text is.
            is_a_piece = is_text[label] or (is_cut and name and dataset.tables[name].masked.count(column))
            if name and is_a_piece and (column in inner(name) or column in dataset.guarded_columns(name)):
                found[label] = found.get(label) or is_cut or inner(name).get(column, False)
    return found


def _columns_named(checked: CheckedQuery) -> set[str]:
    return {column.name.casefold() for column in checked.tree.find_all(exp.Column)}


def _unseen_text(dataset: Dataset, used: list[Table]) -> Iterator[QualifiedColumn]:
    """The text columns that have rows beyond the first ones, or may have got some since."""
    for table in used:
        if table.external and (table.server or not table.external.is_fully_sampled):
            for column in table.external.relation.columns:
                if column.may_be_text and (table.name, column.name) not in dataset.clean_columns:
                    yield table.name, column.name


def _can_follow(
    dataset: Dataset, checked: CheckedQuery, secrecy: Mapping[QualifiedColumn, PrivacyLevel]
) -> bool:
    try:
        trace_private_columns(checked, secrecy, dataset.guard.real_value)
    except QueryError:
        return False
    return True


def _holds_private_values(dataset: Dataset, label: QualifiedColumn, seconds: float) -> bool:
    guard, table = dataset.guard, dataset.tables[label[0]]
    texts = fetch_distinct_texts(
        dataset.duck, table, label[1], seconds, contacts_only=not guard.privacy.private_columns
    )
    if texts is None or not dataset.learn_private_values_in(texts):
        raise QueryError(_CANNOT_TELL.format(label[1], MAX_DISTINCT_TEXTS))
    frame = DataFrame({label[1]: texts}, dtype="str")
    if guard.protect_frame(frame) is not frame:
        return True
    # A server's rows may change at any time, and a file's only with its version.
    if not table.server:
        dataset.clean_columns.add(label)
    return False


def _has_pseudonym(query: CheckedQuery) -> bool:
    return bool(re.search(PSEUDONYM_PATTERN, re.sub(r'"[^"]*"|`[^`]*`', "", query.text())))
