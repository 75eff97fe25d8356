"""Compares today's files with what a thread's steps read last time, before any figure is computed."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from threadframe._api.rerun.new_files import FileMatch
from threadframe._language.column_labels import is_code_label
from threadframe._notices import reruns
from threadframe._notices.notice import Notice
from threadframe._sources.baseline import monthly_totals, unmatched_keys, value_hash
from threadframe._sources.combine.file_names import table_series_key
from threadframe._sources.dataset import Dataset
from threadframe._sources.profile.column_facts import MAX_CATEGORIES
from threadframe._sources.tables import Table, version_hash
from threadframe._turns import TableBaseline

_MAX_FINDINGS_OF_A_KIND = 8
_MAX_CHOICES = 12


@dataclass(frozen=True)
class Choice:
    """One way to settle a finding."""

    action: str
    """What is kept: a "rename", a "key" or a "definition". "accept" only records that all is well."""
    value: str
    label: Notice


@dataclass(frozen=True)
class Finding:
    """A way in which today's files differ from those that a thread read. One with no choices only informs."""

    notice: Notice
    table: str = ""
    """Today's table that it is about."""
    column: str = ""
    value: str = ""
    choices: tuple[Choice, ...] = ()
    withholds: bool = False
    """Whether the steps that it bears on give no figure until it is settled."""
    joined_table: str = ""
    """For rows that a join would drop, the table that lacks their keys."""
    known_values: tuple[str, ...] = ()
    """For a new value, the column's others. Only a step that picks rows by one of them is withheld."""

    @property
    def kind(self) -> str:
        return self.notice.kind

    @property
    def id(self) -> str:
        """A hash that is the same whenever the same thing is found, in this month's file or the next."""
        return version_hash(self.kind, table_series_key(self.table), self.column, self.value)


def find_differences(
    match: FileMatch, baselines: Mapping[str, TableBaseline], dataset: Dataset
) -> list[Finding]:
    """Lists what a user should know, or settle, before a thread is run again."""
    findings = [_unread_file(table) for table in match.unread]
    for name, successor in match.successors.items():
        table = dataset.tables[successor]
        findings += _replacements(name, table, match)
        if table.overlap_notice:
            findings.append(_overlap(table))
        elif name in baselines and successor not in match.unchanged:
            findings += _renamed_columns(baselines[name], table, match, dataset)
            if not table.external:
                findings += _new_values(baselines[name], table, dataset)
                findings += _changed_months(baselines[name], table)
        if name in baselines and not table.external:
            findings += _dropped_rows(baselines[name], table, match, dataset)
    return list(dict.fromkeys(findings))


def _accept(label: Notice) -> Choice:
    return Choice("accept", "", label)


def _unread_file(table: Table) -> Finding:
    return Finding(
        reruns.UNREAD_FILE(source=table.source.name), table.name, choices=(_accept(reruns.LEAVE_IT_OUT()),)
    )


def _replacements(name: str, table: Table, match: FileMatch) -> Iterator[Finding]:
    source = table.source.name
    if table.members and (
        added := tuple(member.name for member in table.members if member.table in match.new)
    ):
        template = reruns.FILES_ADDED if name == table.name else reruns.FILES_JOINED
        yield Finding(template(files=added, table=table.name, old=name), table.name)
    elif name != table.name:
        yield Finding(reruns.FILE_REPLACES(source=source, old=name), table.name)
    elif not (name in match.unchanged or table.server or table.made_by):
        yield Finding(reruns.FILE_RENEWED(source=source), table.name)


def _overlap(table: Table) -> Finding:
    """Offers as the key each column that has no repeat within any one file."""
    assert table.overlap_notice
    keys = table.possible_keys()
    choices = [Choice("key", label, reruns.SAME_KEY(column=label)) for label in keys[:_MAX_CHOICES]]
    choices.append(Choice("key", "", reruns.ALL_ROWS_COUNT()))
    notice = reruns.OVERLAP(source=table.source.name, cause=table.overlap_notice)
    return Finding(notice, table.name, choices=tuple(choices), withholds=True)


def _renamed_columns(
    old: TableBaseline, table: Table, match: FileMatch, dataset: Dataset
) -> Iterator[Finding]:
    """Finds the columns that the steps used and a new file lacks, each with those that it may have become."""
    base = dataset.base.tables
    files = [base[str(member.table)] for member in table.members if member.table not in match.unchanged]
    for file in files if table.members else [base.get(table.name, table)]:
        labels = list(file.schema)
        added = [label for label in labels if label not in old.columns]
        for column in old.used:
            if column not in old.columns or column in labels or column == table.file_column:
                continue
            in_its_place = labels[old.columns.index(column) :][:1]
            added = sorted(_most_alike_first(added, column), key=in_its_place.__contains__, reverse=True)
            choices = [
                Choice("rename", label, reruns.IS_NOW_CALLED(column=column, new=label)) for label in added
            ]
            notice = reruns.COLUMN_GONE(source=file.source.name, column=column)
            if added:
                notice = reruns.COLUMN_RENAMED(source=file.source.name, column=column, new=added[0])
            yield Finding(
                notice, table.name, column, file.name, tuple(choices[:_MAX_CHOICES]), withholds=True
            )


def _new_values(old: TableBaseline, table: Table, dataset: Dataset) -> Iterator[Finding]:
    for column, hashes in old.values.items():
        if column not in table.frame or table.frame[column].dtype != "str":
            continue
        counts = table.frame[column].value_counts().to_dict()
        known = tuple(str(value) for value in counts if value_hash(str(value)) in hashes)
        new = [str(value) for value in counts if value not in known]
        # New products and customers are to be expected. A new channel or status may be an old one, respelt.
        is_category = len(hashes) <= MAX_CATEGORIES and not is_code_label(column)
        if not new or not is_category or dataset.entities.identifying_columns(table.name, column):
            continue
        is_from_file = column in dataset.base.tables[table.name].schema
        for value in new[:_MAX_FINDINGS_OF_A_KIND]:
            likeliest = _most_alike_first(known, value)
            choices = [
                Choice("definition", other, reruns.SAME_AS(value=value, other=other)) for other in likeliest
            ]
            yield Finding(
                reruns.NEW_VALUE(table=table.name, column=column, value=value, count=counts[value]),
                table.name,
                column,
                value,
                (*(choices if is_from_file else ()), _accept(reruns.REALLY_NEW(value=value))),
                withholds=True,
                known_values=known,
            )


def _dropped_rows(old: TableBaseline, table: Table, match: FileMatch, dataset: Dataset) -> Iterator[Finding]:
    for join in old.joins:
        other = dataset.tables.get(match.successors.get(join.other, ""))
        if (
            not other
            or other.external
            or join.column not in table.frame
            or join.other_column not in other.frame
        ):
            continue
        keys = unmatched_keys(table, join, other)
        if len(keys) <= join.unmatched:
            continue
        values = tuple(sorted(map(str, keys.unique())))
        notice = reruns.ROWS_UNMATCHED(
            table=table.name, column=join.column, other=other.name, values=values, count=len(keys)
        )
        choices = []
        if len(values) == 1 and keys.dtype == "str":
            known = other.frame[join.other_column].dropna().unique().tolist()
            if len(known) <= _MAX_CHOICES:
                choices = [
                    Choice("definition", key, reruns.SAME_AS(value=values[0], other=key)) for key in known
                ]
        yield Finding(
            notice,
            table.name,
            join.column,
            values[0] if len(values) == 1 else version_hash(values),
            (*choices, _accept(reruns.GO_ON_WITHOUT())),
            # Where some rows never had a match, a few more are no sign of a fault.
            withholds=not join.unmatched,
            joined_table=other.name,
        )


def _changed_months(old: TableBaseline, table: Table) -> Iterator[Finding]:
    if old.date_column not in table.date_columns:
        return
    for column, totals in old.totals.items():
        if column not in table.frame or table.frame[column].dtype.kind not in "iuf":
            continue
        now = monthly_totals(table, column, old.date_column, whole_only=False)
        changed = [month for month in totals if month in now and not math.isclose(totals[month], now[month])]
        for month in changed[-_MAX_FINDINGS_OF_A_KIND:]:
            notice = reruns.MONTH_CHANGED(
                table=table.name,
                column=column,
                month=month,
                before=_format(totals[month]),
                after=_format(now[month]),
            )
            yield Finding(notice, table.name, column)


def _most_alike_first(texts: Iterable[str], target: str) -> list[str]:
    return sorted(texts, key=lambda text: -difflib.SequenceMatcher(None, text, target).ratio())


def _format(total: float) -> str:
    return f"{total:,.2f}".removesuffix(".00")
