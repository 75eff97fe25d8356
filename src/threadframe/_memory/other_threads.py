"""Find the user's other threads that bear on a query."""

from __future__ import annotations

from collections import defaultdict

from threadframe._language.search import rarity
from threadframe._language.words import terms
from threadframe._storage import terms as index
from threadframe._storage import threads
from threadframe._storage.database import Sql
from threadframe._storage.threads import Thread

_MOST_TERMS = 24
_NAME_WEIGHT = 2


def rank(sql: Sql, thread: Thread, query: str) -> list[Thread]:
    """Best first, and the last used first among equals. It takes one look-up a thread for each term."""
    others = {
        other.row: other for other in threads.owned_by(sql, thread.key.owner) if other.key != thread.key
    }
    names = {row: set(terms(other.key.thread_id)) for row, other in others.items()}
    scores: dict[int, float] = defaultdict(float)
    for term in list(dict.fromkeys(terms(query)))[:_MOST_TERMS] if others else ():
        using = others.keys() & index.threads_using(sql, thread.key.owner, term)
        named = {row for row in others if term in names[row]}
        weight = rarity(len(using | named), len(others))
        for row in using | named:
            scores[row] += weight * ((row in using) + _NAME_WEIGHT * (row in named))
    return [others[row] for row in sorted(scores, key=lambda row: (-scores[row], -others[row].updated_at))]
