"""The schema, as numbered steps. Add a step to change it; never edit a released one.

Every row belongs to a user, directly or through its thread, and names the turn that made it.
That is what lets undo, fork and erasure work by `thread` and `turn` alone.
"""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from threadframe._errors import StoreError
from threadframe._notices import storage
from threadframe._storage.backend import Transaction
from threadframe._storage.entries import to_json
from threadframe._storage.format_1 import upgrade_turn


@dataclass(frozen=True)
class ColumnTypes:
    """The words of a table's definition that differ between SQLite and PostgreSQL."""

    serial: str
    blob: str
    clustered: str
    if_missing: str = ""
    """The words that make adding a column that exists harmless, where the database has them."""


def _first_schema(sql: Transaction, types: ColumnTypes) -> None:
    for statement in (
        "CREATE TABLE tf_secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE tf_users (owner TEXT PRIMARY KEY, extract_notes INTEGER NOT NULL)",
        f"""CREATE TABLE tf_threads (
            thread {types.serial}, digest TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,
            ids TEXT NOT NULL, title TEXT NOT NULL, head INTEGER NOT NULL, head_id TEXT NOT NULL,
            noted INTEGER NOT NULL, term_count BIGINT NOT NULL, variable_bytes BIGINT NOT NULL,
            created_at DOUBLE PRECISION NOT NULL, updated_at DOUBLE PRECISION NOT NULL)""",
        "CREATE INDEX tf_threads_by_owner ON tf_threads (owner)",
        """CREATE TABLE tf_turns (
            thread BIGINT NOT NULL, turn INTEGER NOT NULL, id TEXT NOT NULL, term_count INTEGER NOT NULL,
            body TEXT NOT NULL, PRIMARY KEY (thread, turn))""",
        """CREATE TABLE tf_state (
            thread BIGINT NOT NULL, name TEXT NOT NULL, turn INTEGER NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (thread, name, turn))""",
        f"""CREATE TABLE tf_variables (
            thread BIGINT NOT NULL, name TEXT NOT NULL, turn INTEGER NOT NULL, kind TEXT NOT NULL,
            size BIGINT NOT NULL, body TEXT NOT NULL, data {types.blob} NOT NULL,
            PRIMARY KEY (thread, name, turn))""",
        "CREATE INDEX tf_variables_by_kind ON tf_variables (thread, kind, turn)",
        f"""CREATE TABLE tf_charts (
            thread BIGINT NOT NULL, turn INTEGER NOT NULL, place INTEGER NOT NULL,
            png {types.blob} NOT NULL, PRIMARY KEY (thread, turn, place))""",
        f"""CREATE TABLE tf_terms (
            thread BIGINT NOT NULL, term TEXT NOT NULL, turn INTEGER NOT NULL, uses INTEGER NOT NULL,
            term_count INTEGER NOT NULL, PRIMARY KEY (thread, term, turn)) {types.clustered}""",
        f"""CREATE TABLE tf_notes (
            note {types.serial}, owner TEXT NOT NULL, topic TEXT NOT NULL, label TEXT NOT NULL,
            body TEXT NOT NULL, thread BIGINT, turn INTEGER, said_at DOUBLE PRECISION NOT NULL)""",
        "CREATE INDEX tf_notes_by_owner ON tf_notes (owner)",
        "CREATE TABLE tf_note_calls (thread BIGINT NOT NULL, turn INTEGER NOT NULL, body TEXT NOT NULL)",
    ):
        sql.run(statement)
    sql.run("INSERT INTO tf_secrets VALUES ('pseudonyms', ?)", secrets.token_hex(32))


def _typed_turns(sql: Transaction, types: ColumnTypes) -> None:
    """Rewrites each turn in format 2. A damaged turn stays as it is, and is reported when it is read."""
    unread = (
        "SELECT thread, turn, body FROM tf_turns WHERE body LIKE ? AND (thread, turn) > (?, ?) "
        "ORDER BY 1, 2 LIMIT 500"
    )
    thread = turn = 0
    while rows := sql.run(unread, '%"messages":%', thread, turn):
        for thread, turn, body in rows:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                new = to_json(upgrade_turn(json.loads(body)))
                sql.run("UPDATE tf_turns SET body = ? WHERE thread = ? AND turn = ?", new, thread, turn)


def _files(sql: Transaction, types: ColumnTypes) -> None:
    sql.run(
        f"""CREATE TABLE IF NOT EXISTS tf_files (
            thread BIGINT NOT NULL, turn INTEGER NOT NULL, place INTEGER NOT NULL,
            data {types.blob} NOT NULL, PRIMARY KEY (thread, turn, place))"""
    )


def _shared_values(sql: Transaction, types: ColumnTypes) -> None:
    """Only raises the version: older code would misread new rows, which hold packed, shared or cut values."""


def _privacy(sql: Transaction, types: ColumnTypes) -> None:
    for statement in (
        f"ALTER TABLE tf_notes ADD COLUMN {types.if_missing} audience TEXT",
        # A row belongs to a turn, or else to a note that was set by hand.
        f"""CREATE TABLE IF NOT EXISTS tf_values (
            thread BIGINT, turn INTEGER, note BIGINT, pseudonym TEXT NOT NULL, data {types.blob} NOT NULL)""",
        "CREATE INDEX IF NOT EXISTS tf_values_by_pseudonym ON tf_values (pseudonym)",
        "CREATE INDEX IF NOT EXISTS tf_values_by_thread ON tf_values (thread, pseudonym)",
        """CREATE TABLE IF NOT EXISTS tf_forgotten (
            thread BIGINT NOT NULL, turn INTEGER NOT NULL, topic TEXT NOT NULL,
            PRIMARY KEY (thread, turn, topic))""",
    ):
        sql.run(statement)
    # A process of format 1 could go on writing turns after another had upgraded the store.
    _typed_turns(sql, types)


def _definitions(sql: Transaction, types: ColumnTypes) -> None:
    for statement in (
        f"ALTER TABLE tf_notes ADD COLUMN {types.if_missing} definition TEXT",
        """CREATE TABLE IF NOT EXISTS tf_definition_uses (
            thread BIGINT NOT NULL, turn INTEGER NOT NULL, body TEXT NOT NULL)""",
        """CREATE TABLE IF NOT EXISTS tf_thread_files (
            digest TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL,
            in_use TEXT NOT NULL, created_at DOUBLE PRECISION NOT NULL,
            updated_at DOUBLE PRECISION NOT NULL)""",
        """CREATE TABLE IF NOT EXISTS tf_accepted (
            owner TEXT NOT NULL, finding TEXT NOT NULL, PRIMARY KEY (owner, finding))""",
        "CREATE INDEX IF NOT EXISTS tf_definition_uses_by_turn ON tf_definition_uses (thread, turn)",
        """CREATE TABLE IF NOT EXISTS tf_outlines (
            thread BIGINT NOT NULL, turn INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (thread, turn))""",
    ):
        sql.run(statement)


MIGRATION_STEPS: list[Callable[[Transaction, ColumnTypes], None]] = [
    _first_schema,
    _typed_turns,
    _files,
    _shared_values,
    _privacy,
    _definitions,
]


def stored_version(sql: Transaction) -> int:
    """Returns the store's format version, and refuses one from a newer release."""
    version = int(sql.run("SELECT coalesce(max(version), 0) FROM tf_migrations")[0][0])
    if version > len(MIGRATION_STEPS):
        raise StoreError(storage.NEWER_FORMAT(found=str(version), supported=str(len(MIGRATION_STEPS))))
    return version


def migrate(sql: Transaction, types: ColumnTypes) -> None:
    """Runs the missing steps in the caller's transaction, so a step and its record commit together."""
    sql.run("CREATE TABLE IF NOT EXISTS tf_migrations (version INTEGER PRIMARY KEY, at DOUBLE PRECISION)")
    done = stored_version(sql)
    for version, step in enumerate(MIGRATION_STEPS[done:], done + 1):
        step(sql, types)
        sql.run("INSERT INTO tf_migrations VALUES (?, ?)", version, time.time())
