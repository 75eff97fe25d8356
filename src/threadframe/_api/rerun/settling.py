"""Keeps the user's answer to a finding, so that next month's rerun does not ask again."""

from __future__ import annotations

from threadframe._api.archive import Archive
from threadframe._api.definitions import DefinitionEditor
from threadframe._api.rerun.findings import Choice, Finding
from threadframe._api.table_cards import TableCards
from threadframe._dialects import DUCKDB
from threadframe._keys import ThreadKey
from threadframe._language.words import is_korean
from threadframe._notices import reruns
from threadframe._sources.dataset import Dataset
from threadframe._sql.syntax import quote_name, quote_string
from threadframe._storage import accepted_findings


def settle_finding(
    finding: Finding, choice: Choice, archive: Archive, key: ThreadKey, dataset: Dataset, *, personal: bool
) -> None:
    """Keeps a choice as a rename, a key, a definition, or a mark that the finding is accepted."""
    if choice.action == "accept":
        with archive.database.write() as sql:
            accepted_findings.add(sql, key.owner, finding.id)
    elif choice.action == "definition":
        editor = DefinitionEditor(archive, key.user_id, personal=personal, thread=key)
        _add_spelling(editor, finding, choice.value, dataset)
    elif choice.action == "rename":
        reveal = dataset.guard.reveal
        change = {"rename": {reveal(choice.value): reveal(finding.column)}}
        TableCards(archive, key).correct(_real_name(finding.value, dataset), change)
    else:
        labels = [dataset.guard.reveal(choice.value)] if choice.value else []
        TableCards(archive, key).correct(_real_name(finding.table, dataset), {"key": labels})


def _real_name(table: str, dataset: Dataset) -> str:
    return dataset.guard.real_source(dataset.base.tables[table].source).table or table


def _add_spelling(editor: DefinitionEditor, finding: Finding, usual: str, dataset: Dataset) -> None:
    """Makes a column's clean-up, or extends the one that it has, so that a new spelling becomes the usual."""
    applied = (one.definition for one in dataset.tables[finding.table].definitions)
    earlier = next((one for one in applied if one.name.casefold() == finding.column.casefold()), None)
    column = quote_name(DUCKDB, finding.column)
    test = f"{column} = {quote_string(DUCKDB, finding.value)}"
    sql = (
        f"CASE WHEN {test} THEN {quote_string(DUCKDB, usual)}\nELSE {earlier.sql if earlier else column}\nEND"
    )
    meaning = reruns.SAME_AS(value=finding.value, other=usual).text(
        "ko" if is_korean(finding.column) else "en"
    )
    if earlier and earlier.meaning:
        meaning = f"{earlier.meaning}; {meaning}"
    editor.define(finding.column, sql, finding.table, meaning)
