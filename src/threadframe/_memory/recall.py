"""Search every turn of a thread, in a time that does not grow with its length."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from threadframe._language.search import rarity, strength
from threadframe._language.words import terms
from threadframe._storage import terms as index
from threadframe._storage.database import Sql
from threadframe._storage.threads import Thread
from threadframe._text import lines
from threadframe._turns import Entry, Outcome

# A term in more turns than this is common: it adds to the score of turns that rarer terms found,
# but its own turns are not read.
_COMMON_TURNS = 150
_MOST_QUERY_TERMS = 48
_MOST_CANDIDATES = 100
_MOST_COMMON_TERMS = 8
_MOST_PAIRS = 3
_PAIR_SCAN_TURNS = 1_000
_INDEXED_RESULT_CHARS = 240


def terms_to_index(entry: Entry) -> Counter[str]:
    """The question counts double, being the user's own words. Of a result, only its first words count."""
    last = [outcome for _, outcome in entry.done()][-1] if entry.result else Outcome("")
    shown = lines(last.output, last.cell.advice) if last.cell else ""
    words = [term for term in terms(shown[:_INDEXED_RESULT_CHARS]) if not term[0].isdigit()]
    return Counter(terms(entry.question) * 2 + terms(entry.answer) + sorted(set(words)))


def rank(sql: Sql, thread: Thread, query: str) -> list[tuple[int, float]]:
    """Matching turns with their BM25 scores, best first, and newest first among equals."""
    wanted = list(dict.fromkeys(terms(query)))
    if not thread.head:
        return []
    if len(wanted) > _MOST_QUERY_TERMS:
        wanted = wanted[: _MOST_QUERY_TERMS // 2] + wanted[-_MOST_QUERY_TERMS // 2 :]
    spread = {term: _turns_using(sql, thread, term) for term in wanted}
    by_rarity = sorted((term for term in wanted if spread[term]), key=spread.__getitem__)
    rare = [term for term in by_rarity if spread[term] <= _COMMON_TURNS]
    common = by_rarity[len(rare) :][:_MOST_COMMON_TERMS]
    scores: dict[int, float] = defaultdict(float)

    def score(term: str, postings: Sequence[index.Posting]) -> None:
        weight = rarity(spread[term], thread.head)
        for turn, uses, length in postings:
            scores[turn] += weight * strength(uses, length, thread.term_count / thread.head)

    for term in rare:
        score(term, index.newest(sql, thread, term, _COMMON_TURNS))
    if common:
        candidates = {turn for turn, _ in _best_first(scores)[:_MOST_CANDIDATES]}
        candidates.update(_common_candidates(sql, thread, common, spread))
        for term in common:
            score(term, index.among(sql, thread, term, sorted(candidates)))
    return _best_first(scores)


def _turns_using(sql: Sql, thread: Thread, term: str) -> float:
    """Exact for a rare term; for a common one, estimated from how densely the newest turns use it."""
    count, oldest = index.spread(sql, thread, term, _COMMON_TURNS + 1)
    return count if count <= _COMMON_TURNS else count * thread.head / (thread.head - oldest + 1)


def _common_candidates(
    sql: Sql, thread: Thread, common: list[str], spread: dict[str, float]
) -> Iterator[int]:
    """Two common terms together can single out a turn. Failing that, recent turns are the best guess."""
    telling = [term for term in common if spread[term] < thread.head / 4]
    for first, second in islice(combinations(telling, 2), _MOST_PAIRS):
        yield from index.shared(sql, thread, first, second, _PAIR_SCAN_TURNS, _MOST_CANDIDATES // 2)
    yield from (turn for turn, _, _ in index.newest(sql, thread, common[0], _MOST_CANDIDATES))


def _best_first(scores: dict[int, float]) -> list[tuple[int, float]]:
    return sorted(scores.items(), key=lambda item: (-item[1], -item[0]))
