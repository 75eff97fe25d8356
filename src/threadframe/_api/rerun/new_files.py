"""Works out which of today's tables takes the place of each table that a thread read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from threadframe._records import without_definitions
from threadframe._sources.combine.successors import combined_table_of, current_table
from threadframe._sources.dataset import Dataset
from threadframe._sources.tables import Table
from threadframe._turns import TableBaseline, ThreadState

_MIN_SHARED_COLUMNS = 0.75
_MIN_RESEMBLANCE = 0.5


@dataclass(frozen=True)
class FileMatch:
    """How today's tables line up with those that a thread read."""

    successors: dict[str, str]
    """For each table that was read, the one that is read now. One with no successor is left out."""
    unchanged: frozenset[str]
    """The tables that are as they were."""
    new: frozenset[str]
    """The tables that the thread has never had."""
    unread: list[Table]
    """The new tables that no step would read."""
    doubted: dict[str, Table]
    """For a table that is as it was, an unread one that looks as if it might be its newer export."""


def match_files(read: Collection[str], state: ThreadState, dataset: Dataset) -> FileMatch:
    """Matches the tables that were `read`, by the state that the thread's last turn left, to today's."""
    tables = dataset.base.tables
    seen = {name: without_definitions(version) for name, version in state["versions"].items()}
    unchanged = frozenset(
        name for name, table in tables.items() if not table.server and seen.get(name) == table.source.version
    )
    new = frozenset(name for name, table in tables.items() if name not in seen and not table.members)

    successors = {}
    for name in read:
        if name in dataset.tables and name not in tables:
            successors[name] = name  # A definition makes it.
        elif successor := _by_name(name, seen, new, tables):
            successors[name] = successor

    def unread() -> list[Table]:
        covered = {
            *successors.values(),
            *(
                source
                for table in dataset.tables.values()
                for one in table.definitions
                if table.name in successors
                for source in one.reads
            ),
        }
        covered |= {
            str(member.table) for name in covered if name in tables for member in tables[name].members
        }
        return [tables[name] for name in sorted(new - covered)]

    doubted = {}
    for name in read:
        if successors.get(name, name) != name or (name in dataset.tables and name not in unchanged):
            continue
        columns = _old_columns(name, state["baselines"], tables)
        alike = [table for table in unread() if _resemblance(columns, table) >= _MIN_RESEMBLANCE]
        if len(alike) == 1 and _can_replace(name, columns, alike[0], tables):
            successors[name] = alike[0].name
        elif alike:
            doubted[name] = alike[0]
    return FileMatch(successors, unchanged, new, unread(), doubted)


def _by_name(
    name: str, seen: Mapping[str, str], new: Collection[str], tables: Mapping[str, Table]
) -> str | None:
    combined = combined_table_of(name, tables)
    if not combined or combined.name == name:
        return name if name in tables else current_table(name, tables)
    members = [str(member.table) for member in combined.members]
    arrivals = [member for member in members if member in new]
    was_one_of_several = len([member for member in members if member in seen]) > 1
    # Undated lists of the same things may be of two places, but one that comes later is the newer list.
    if combined.holds_snapshots or (combined.overlap_notice and not combined.date_columns):
        was_newest = [name] == [member for member in members if member in seen][-1:]
        is_clear = (len(arrivals) == 1 or combined.replaces_members) and not _is_of_one_day(combined)
        return arrivals[-1] if arrivals and is_clear and (was_newest or not was_one_of_several) else name
    # A cell that chose one file of several meant that one.
    return name if was_one_of_several or not arrivals else combined.name


def _is_of_one_day(table: Table) -> bool:
    """Whether all its rows have the same date, so that no file in it is newer than another."""
    return any(table.frame[label].nunique() == 1 for label in table.date_columns)


def _old_columns(name: str, baselines: Mapping[str, TableBaseline], tables: Mapping[str, Table]) -> set[str]:
    if name in baselines:
        return set(baselines[name].columns)
    return set(tables[name].schema) if name in tables else set()


def _resemblance(columns: set[str], table: Table) -> float:
    return len(columns.intersection(table.schema)) / max(len(columns), len(table.schema), 1)


def _can_replace(name: str, columns: set[str], candidate: Table, tables: Mapping[str, Table]) -> bool:
    """Whether a table under another name is plainly the newer export of an old one."""
    if name not in tables:
        return True
    is_like = len(columns.intersection(candidate.schema)) >= _MIN_SHARED_COLUMNS * len(columns)
    # Dated records beside older ones may as well add to them as replace them.
    return is_like and not tables[name].members and not candidate.date_columns
