"""Records the findings of a rerun that a user has accepted, each as a hash."""

from __future__ import annotations

from threadframe._storage.backend import Transaction


def for_user(sql: Transaction, owner: str) -> set[str]:
    """Returns the ids of the findings that a user has accepted."""
    return {finding for (finding,) in sql.run("SELECT finding FROM tf_accepted WHERE owner = ?", owner)}


def add(sql: Transaction, owner: str, finding: str) -> None:
    """Records that a user has accepted the finding with this id."""
    sql.run("INSERT INTO tf_accepted VALUES (?, ?) ON CONFLICT DO NOTHING", owner, finding)


def forget_user(sql: Transaction, owner: str) -> None:
    """Deletes all that a user has accepted."""
    sql.run("DELETE FROM tf_accepted WHERE owner = ?", owner)
