"""Search every turn of a thread, in a time that does not grow with its length."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from threadframe._language.bm25 import bm25_idf, bm25_term_weight
from threadframe._language.words import extract_terms
from threadframe._storage import search_index as index
from threadframe._storage import threads
from threadframe._storage.backend import Transaction
from threadframe._storage.threads import ThreadRow
from threadframe._text import join_lines
from threadframe._turns import JournalEntry, ToolOutcome

# A term in more turns than this is common: it adds to the score of turns that rarer terms found,
# but its own turns are not read.
_COMMON_TURNS = 150
_MOST_QUERY_TERMS = 48
_MOST_CANDIDATES = 100
_MOST_COMMON_TERMS = 8
_MOST_PAIRS = 3
_PAIR_SCAN_TURNS = 1_000
_INDEXED_RESULT_CHARS = 240


def terms_to_index(entry: JournalEntry) -> Counter[str]:
    """The question counts double, being the user's own words. Of a result, only its first words count."""
    last = [outcome for _, outcome in entry.completed_calls()][-1] if entry.result else ToolOutcome("")
    shown = join_lines(last.output, last.cell.advice) if last.cell else ""
    words = [term for term in extract_terms(shown[:_INDEXED_RESULT_CHARS]) if not term[0].isdigit()]
    return Counter(extract_terms(entry.question) * 2 + extract_terms(entry.answer) + sorted(set(words)))


def rank_turns(sql: Transaction, thread: ThreadRow, query: str) -> list[tuple[int, float]]:
    """Matching turns with their BM25 scores, best first, and newest first among equals."""
    wanted = list(dict.fromkeys(extract_terms(query)))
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
        weight = bm25_idf(spread[term], thread.head)
        for turn, uses, length in postings:
            scores[turn] += weight * bm25_term_weight(uses, length, thread.term_count / thread.head)

    for term in rare:
        score(term, index.newest_postings(sql, thread, term, _COMMON_TURNS))
    if common:
        candidates = {turn for turn, _ in _best_first(scores)[:_MOST_CANDIDATES]}
        candidates.update(_common_candidates(sql, thread, common, spread))
        for term in common:
            score(term, index.postings_in_turns(sql, thread, term, sorted(candidates)))
    return _best_first(scores)


def _turns_using(sql: Transaction, thread: ThreadRow, term: str) -> float:
    """Exact for a rare term; for a common one, estimated from how densely the newest turns use it."""
    count, oldest = index.count_recent_turns(sql, thread, term, _COMMON_TURNS + 1)
    return count if count <= _COMMON_TURNS else count * thread.head / (thread.head - oldest + 1)


def _common_candidates(
    sql: Transaction, thread: ThreadRow, common: list[str], spread: dict[str, float]
) -> Iterator[int]:
    """Two common terms together can single out a turn. Failing that, recent turns are the best guess."""
    telling = [term for term in common if spread[term] < thread.head / 4]
    for first, second in islice(combinations(telling, 2), _MOST_PAIRS):
        yield from index.turns_using_both(sql, thread, first, second, _PAIR_SCAN_TURNS, _MOST_CANDIDATES // 2)
    yield from (turn for turn, _, _ in index.newest_postings(sql, thread, common[0], _MOST_CANDIDATES))


def _best_first(scores: dict[int, float]) -> list[tuple[int, float]]:
    return sorted(scores.items(), key=lambda item: (-item[1], -item[0]))


_MOST_TERMS = 24
_NAME_WEIGHT = 2


def rank_threads(sql: Transaction, thread: ThreadRow, query: str) -> list[ThreadRow]:
    """Best first, and the last used first among equals. It takes one look-up a thread for each term."""
    others = {
        other.row: other for other in threads.owned_by(sql, thread.key.owner) if other.key != thread.key
    }
    names = {row: set(extract_terms(other.key.thread_id)) for row, other in others.items()}
    scores: dict[int, float] = defaultdict(float)
    for term in list(dict.fromkeys(extract_terms(query)))[:_MOST_TERMS] if others else ():
        using = others.keys() & index.threads_using(sql, thread.key.owner, term)
        named = {row for row in others if term in names[row]}
        weight = bm25_idf(len(using | named), len(others))
        for row in using | named:
            scores[row] += weight * ((row in using) + _NAME_WEIGHT * (row in named))
    return [others[row] for row in sorted(scores, key=lambda row: (-scores[row], -others[row].updated_at))]
