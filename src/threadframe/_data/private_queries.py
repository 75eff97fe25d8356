"""Runs a query on real values, and makes sure that private ones come out only as whole pseudonyms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from pandas import DataFrame
from sqlglot import exp

from threadframe._data import reaching
from threadframe._data.tables import Table
from threadframe._data.text_probe import MOST_TEXTS, texts_of
from threadframe._engines.engine import Bounds, QueryError, Rejected
from threadframe._engines.frames import to_frame
from threadframe._engines.queries.checking import Checked
from threadframe._engines.queries.lineage import Secrecy, trace
from threadframe._privacy.rewriting import distinct, may_hold_text
from threadframe._records import Notice
from threadframe._text import PSEUDONYM

if TYPE_CHECKING:
    from threadframe._data.dataset import Dataset

Label = tuple[str, str]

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


def needs_real_values(checked: Checked, used: list[Table]) -> bool:
    """A table that is not loaded has no others. Nor can LIKE find anything in a pseudonym."""
    masked = {label.casefold() for table in used for label in table.masked}
    searches = checked.tree.find_all(exp.Like, exp.ILike)
    searched = {column.name.casefold() for search in searches for column in search.find_all(exp.Column)}
    return any(table.place for table in used) or bool(masked & searched)


def run_on_real_values(
    dataset: Dataset, checked: Checked, used: list[Table], bounds: Bounds
) -> tuple[DataFrame, list[Notice]]:
    """Raises QueryError, with the reason, for a query that could give out a piece of a private value."""
    guard = dataset.guard
    secrecy = {
        (table.name, label): Secrecy.PRIVATE if private else Secrecy.MENTIONS
        for table in used
        for label, private in dataset.guarded_columns(table.name).items()
    }
    traced = trace(checked, secrecy, guard.real_value) if secrecy else None
    unseen = {label: Secrecy.MENTIONS for label in _unseen_text(dataset, used) if label not in secrecy}
    for label in _taken_apart(checked, unseen):
        if not _holds_private_values(dataset, label, bounds.seconds):
            del unseen[label]
    # With those that are left, this refuses a cut, or gives a pseudonym's real value to compare with.
    if unseen and (_has_pseudonym(checked) or not _can_follow(checked, unseen)):
        traced = trace(checked, secrecy | unseen, guard.real_value)
    if _has_pseudonym(query := traced.query if traced else checked):
        raise QueryError(_STRAY_PSEUDONYM)
    real = [dataset.with_real_rows(table) for table in used]
    try:
        found = reaching.run(dataset.duck, query.text(), real, bounds, f"{dataset.token} real")
    except Rejected:
        if traced and traced.touches:
            raise QueryError(_WITHHELD) from None
        raise
    frame, notices = to_frame(found, traced.labels if traced else ())
    private = traced.private if traced else []
    dataset.learn_private_values_in(
        str(text)
        for place, (_, column) in enumerate(frame.items())
        if place not in private and may_hold_text(column)
        for text in distinct(column)
    )
    guard.keep_lookalikes(frame)
    return guard.protect_frame(frame, private), notices


def _unseen_text(dataset: Dataset, used: list[Table]) -> Iterator[Label]:
    """The text columns that have rows beyond the first ones, or may have got some since."""
    for table in used:
        if table.place and (table.server or not table.place.is_whole):
            for column in table.place.relation.columns:
                if column.may_be_text and (table.name, column.name) not in dataset.clean_columns:
                    yield table.name, column.name


def _taken_apart(checked: Checked, unseen: Mapping[Label, Secrecy]) -> list[Label]:
    if not unseen or _can_follow(checked, unseen):
        return []
    return [label for label, level in unseen.items() if not _can_follow(checked, {label: level})]


def _can_follow(checked: Checked, secrecy: Mapping[Label, Secrecy]) -> bool:
    try:
        trace(checked, secrecy, lambda _: None)
    except QueryError:
        return False
    return True


def _holds_private_values(dataset: Dataset, label: Label, seconds: float) -> bool:
    guard, table = dataset.guard, dataset.tables[label[0]]
    texts = texts_of(dataset.duck, table, label[1], seconds, contacts_only=not guard.privacy.private_columns)
    if texts is None or not dataset.learn_private_values_in(texts):
        raise QueryError(_CANNOT_TELL.format(label[1], MOST_TEXTS))
    frame = DataFrame({label[1]: texts}, dtype="str")
    if guard.protect_frame(frame) is not frame:
        return True
    # A server's rows may change at any time, and a file's only with its version.
    if not table.server:
        dataset.clean_columns.add(label)
    return False


def _has_pseudonym(query: Checked) -> bool:
    return bool(re.search(PSEUDONYM, re.sub(r'"[^"]*"|`[^`]*`', "", query.text())))
