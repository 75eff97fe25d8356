"""Decides whether a cell that is run again may give its figure, and what the reader must be told with it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from threadframe._api.rerun.findings import Finding
from threadframe._api.rerun.preparation import PreparedCell
from threadframe._api.rerun.refusal import StepRefused
from threadframe._export.cell_runs import CellRun
from threadframe._language.near_matches import closest_matches
from threadframe._notices import reruns
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import CellResult
from threadframe._sandbox.codec.results import result_frame, result_row_count
from threadframe._sources.dataset import Dataset
from threadframe._text import mentions

# The name in pandas' and the engines' errors for a column that does not exist.
_MISSING_NAME = re.compile(
    r"""^(?:KeyError|AttributeError|.*(?i:column))\b.*?['"`]([^'"`\[\]]+)['"`](?! object)"""
)


def code_with_definitions(code: str, run: CellRun, dataset: Dataset) -> dict[str, str]:
    """Returns a cell's code, under "", and the SQL of each definition that it reads, under its name."""
    texts = {"": code}
    names = {used.name for used in run.outcome.cell.definitions} if run.outcome.cell else set()
    for applied in (one for table in dataset.tables.values() for one in table.definitions):
        if applied.definition.name in names or mentions(code, applied.definition.name):
            texts |= {one.name: one.sql for one in (applied.definition, *applied.builds_on)}
    return texts


def check_findings(cell: PreparedCell, texts: dict[str, str], findings: Sequence[Finding]) -> list[Notice]:
    """Returns the findings that bear on a cell as warnings, or refuses the step if one withholds it."""
    everything = " ".join(texts.values())
    warnings = []
    for finding in findings:
        is_about_cell = finding.table in cell.tables and finding.joined_table in ("", *cell.tables)
        if not is_about_cell or (finding.column and not mentions(everything, finding.column)):
            continue
        # A column's own clean-up lists the usual values, and picks no rows by them.
        choosing = " ".join(text for name, text in texts.items() if name != finding.column)
        is_picked = any(
            f"'{value}'" in choosing or f'"{value}"' in choosing for value in finding.known_values
        )
        if finding.withholds and (is_picked or not finding.known_values):
            raise StepRefused(finding.notice)
        if finding.kind != reruns.FILE_RENEWED.kind:
            warnings.append(finding.notice)
    return warnings


def require_a_match(result: CellResult, run: CellRun) -> None:
    """Refuses a zero or an empty table that comes of a value which the data no longer has."""
    had_missed = bool(run.outcome.cell and run.outcome.cell.missed)
    if had_missed or not (result.hints and result.result) or result_row_count(result.result) > 1:
        return
    frame = result_frame(result.result)
    if frame is not None and all(
        str(value) in ("0", "0.0", "nan", "None", "<NA>") for value in frame.to_numpy().flat
    ):
        conditions = (*result.conditions, *(result.queried.absent if result.queried else ()))
        values = tuple(value for condition in conditions for value in condition.values)
        raise StepRefused(reruns.NOTHING_MATCHES(values=values) if values else reruns.NO_ROWS_MATCH())


def explain_failure(cell: PreparedCell, result: CellResult, dataset: Dataset) -> Notice:
    """Says in plain words why a cell failed. The error itself stays with the cell."""
    if result.notices:
        return result.notices[0]
    found = _MISSING_NAME.search(result.output)
    name = found[1] if found else ""
    for definition, notice in dataset.left_out:
        if mentions(cell.code, definition.name):
            return notice
    tables = [dataset.tables[table] for table in cell.tables]
    labels = [label for table in tables for label in table.schema]
    if not (name and tables and mentions(cell.code, name)) or name in labels:
        return reruns.CODE_FAILED()
    source = ", ".join(table.source.name for table in tables)
    if similar := closest_matches(name, labels):
        return reruns.COLUMN_RENAMED(source=source, column=name, new=similar[0])
    return reruns.COLUMN_GONE(source=source, column=name)
