"""The search index: which turns of a thread use which terms."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence

from threadframe._storage.backend import Transaction
from threadframe._storage.threads import ThreadRow

Posting = tuple[int, int, int]
"""A turn, how often it uses the term, and how many terms it has in all."""

# PostgreSQL cannot index a row of more than about 2,700 bytes.
_MAX_TERM_CHARS = 200
_POSTINGS = "SELECT turn, uses, term_count FROM tf_terms WHERE thread = ? AND term = ?"


def count_recent_turns(sql: Transaction, thread: ThreadRow, term: str, cap: int) -> tuple[int, int]:
    """Returns how many turns use the term, counting back from the newest to `cap`, and the oldest one."""
    rows = sql.run(
        "SELECT count(*), coalesce(min(turn), 0) FROM "
        "(SELECT turn FROM tf_terms WHERE thread = ? AND term = ? ORDER BY turn DESC LIMIT ?) recent",
        thread.row,
        index_key(term),
        cap,
    )
    return rows[0][0], rows[0][1]


def newest_postings(sql: Transaction, thread: ThreadRow, term: str, limit: int) -> list[Posting]:
    """Returns the postings of the newest turns that use the term."""
    return sql.run(f"{_POSTINGS} ORDER BY turn DESC LIMIT ?", thread.row, index_key(term), limit)


def postings_in_turns(sql: Transaction, thread: ThreadRow, term: str, turns: Sequence[int]) -> list[Posting]:
    """Returns the postings of those of the given turns that use the term."""
    if not turns:
        return []
    placeholders = ", ".join("?" * len(turns))
    return sql.run(f"{_POSTINGS} AND turn IN ({placeholders})", thread.row, index_key(term), *turns)


def turns_using_both(
    sql: Transaction, thread: ThreadRow, first: str, second: str, scanned: int, limit: int
) -> list[int]:
    """Returns the newest turns that use both terms, out of the newest `scanned` that use the first."""
    rows = sql.run(
        "SELECT turn FROM (SELECT turn FROM tf_terms WHERE thread = ? AND term = ? ORDER BY turn DESC "
        "LIMIT ?) a WHERE EXISTS (SELECT 1 FROM tf_terms b WHERE b.thread = ? AND b.term = ? "
        "AND b.turn = a.turn) LIMIT ?",
        thread.row,
        index_key(first),
        scanned,
        thread.row,
        index_key(second),
        limit,
    )
    return [turn for (turn,) in rows]


def threads_using(sql: Transaction, owner: str, term: str) -> set[int]:
    """Returns the row ids of the user's threads that use the term."""
    rows = sql.run(
        "SELECT thread FROM tf_threads t WHERE owner = ? AND EXISTS "
        "(SELECT 1 FROM tf_terms WHERE tf_terms.thread = t.thread AND term = ?)",
        owner,
        index_key(term),
    )
    return {row for (row,) in rows}


def other_titles(sql: Transaction, thread: ThreadRow, limit: int) -> list[str]:
    """Returns the titles of the same user's other threads, the most recently used first."""
    query = "SELECT title FROM tf_threads WHERE owner = ? AND thread <> ? ORDER BY updated_at DESC LIMIT ?"
    return [title for (title,) in sql.run(query, thread.key.owner, thread.row, limit)]


def locate_turn(sql: Transaction, owner: str, turn_id: str) -> tuple[str, int] | None:
    """Returns the thread's id and the number of the user's turn with this id, unless it is gone."""
    rows = sql.run(
        "SELECT ids, turn FROM tf_threads t JOIN tf_turns u ON u.thread = t.thread "
        "WHERE owner = ? AND u.id = ? ORDER BY t.thread LIMIT 1",
        owner,
        turn_id,
    )
    return next(((json.loads(ids)[0], turn) for ids, turn in rows), None)


def index_key(term: str) -> str:
    """Returns the term as it is indexed: itself, or its hash if it is very long."""
    return term if len(term) <= _MAX_TERM_CHARS else hashlib.sha256(term.encode()).hexdigest()
