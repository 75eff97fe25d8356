"""Searches a thread's turns, in a time that does not grow with its length, and a user's threads."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from threadframe._language.bm25 import bm25_idf, bm25_term_weight
from threadframe._language.words import extract_terms, is_korean
from threadframe._storage import search_index as index
from threadframe._storage import threads
from threadframe._storage.backend import Transaction
from threadframe._storage.threads import ThreadRow
from threadframe._text import join_lines
from threadframe._turns import JournalEntry

# A term in more turns than this is common: it adds to the score of turns that rarer terms found,
# but its own turns are not read.
_COMMON_TURNS = 150
_MAX_QUERY_TERMS = 48
_MAX_CANDIDATES = 100
_MAX_COMMON_TERMS = 8
_MAX_PAIRS = 3
_PAIR_SCAN_TURNS = 1_000
_INDEXED_RESULT_CHARS = 240
_MAX_THREAD_QUERY_TERMS = 24
_THREAD_NAME_WEIGHT = 2
_THREADS_READ_FOR_LANGUAGE = 200


def terms_to_index(entry: JournalEntry) -> Counter[str]:
    """Counts the search terms of a turn.

    The question counts double, being the user's own words. Of a result, only its first words count.
    """
    shown = ""
    if entry.result:
        _, last = list(entry.completed_calls())[-1]
        if last.cell:
            shown = join_lines(last.output, last.cell.advice)
    words = [term for term in extract_terms(shown[:_INDEXED_RESULT_CHARS]) if not term[0].isdigit()]
    return Counter(extract_terms(entry.question) * 2 + extract_terms(entry.answer) + sorted(set(words)))


def rank_turns(sql: Transaction, thread: ThreadRow, query: str) -> list[tuple[int, float]]:
    """Returns the matching turns with their BM25 scores, best first, and newest first among equals."""
    terms = list(dict.fromkeys(extract_terms(query)))
    if not thread.head:
        return []
    if len(terms) > _MAX_QUERY_TERMS:
        terms = terms[: _MAX_QUERY_TERMS // 2] + terms[-_MAX_QUERY_TERMS // 2 :]
    turn_counts = {term: _count_turns_using(sql, thread, term) for term in terms}
    by_rarity = sorted((term for term in terms if turn_counts[term]), key=turn_counts.__getitem__)
    rare = [term for term in by_rarity if turn_counts[term] <= _COMMON_TURNS]
    common = by_rarity[len(rare) :][:_MAX_COMMON_TERMS]
    scores: dict[int, float] = defaultdict(float)

    def add_scores(term: str, postings: Sequence[index.Posting]) -> None:
        weight = bm25_idf(turn_counts[term], thread.head)
        for turn, uses, length in postings:
            scores[turn] += weight * bm25_term_weight(uses, length, thread.term_count / thread.head)

    for term in rare:
        add_scores(term, index.newest_postings(sql, thread, term, _COMMON_TURNS))
    if common:
        candidates = {turn for turn, _ in _best_first(scores)[:_MAX_CANDIDATES]}
        candidates.update(_common_candidates(sql, thread, common, turn_counts))
        for term in common:
            add_scores(term, index.postings_in_turns(sql, thread, term, sorted(candidates)))
    return _best_first(scores)


def _count_turns_using(sql: Transaction, thread: ThreadRow, term: str) -> float:
    """Counts exactly for a rare term. For a common one, it estimates from how densely recent turns use it."""
    count, oldest = index.count_recent_turns(sql, thread, term, _COMMON_TURNS + 1)
    return count if count <= _COMMON_TURNS else count * thread.head / (thread.head - oldest + 1)


def _common_candidates(
    sql: Transaction, thread: ThreadRow, common: list[str], turn_counts: dict[str, float]
) -> Iterator[int]:
    """Yields the turns that are worth scoring for common terms.

    Two common terms together can single out a turn. Failing that, recent turns are the best guess.
    """
    selective = [term for term in common if turn_counts[term] < thread.head / 4]
    for first, second in islice(combinations(selective, 2), _MAX_PAIRS):
        yield from index.turns_using_both(sql, thread, first, second, _PAIR_SCAN_TURNS, _MAX_CANDIDATES // 2)
    yield from (turn for turn, _, _ in index.newest_postings(sql, thread, common[0], _MAX_CANDIDATES))


def _best_first(scores: dict[int, float]) -> list[tuple[int, float]]:
    return sorted(scores.items(), key=lambda item: (-item[1], -item[0]))


def other_thread_languages(sql: Transaction, thread: ThreadRow) -> list[str]:
    """Names the languages of the user's other threads, going by each one's first question."""
    titles = index.other_titles(sql, thread, _THREADS_READ_FOR_LANGUAGE)
    return sorted({"Korean" if is_korean(title) else "English" for title in titles})


def rank_threads(sql: Transaction, thread: ThreadRow, query: str) -> list[ThreadRow]:
    """Returns the user's other threads that match, best first, and the last used first among equals.

    It takes one look-up in each thread for each term.
    """
    owner = thread.key.owner
    others = {other.row: other for other in threads.owned_by(sql, owner) if other.key != thread.key}
    if not others:
        return []
    name_terms = {row: set(extract_terms(other.key.thread_id)) for row, other in others.items()}
    scores: dict[int, float] = defaultdict(float)
    for term in list(dict.fromkeys(extract_terms(query)))[:_MAX_THREAD_QUERY_TERMS]:
        in_turns = others.keys() & index.threads_using(sql, owner, term)
        in_name = {row for row in others if term in name_terms[row]}
        weight = bm25_idf(len(in_turns | in_name), len(others))
        for row in in_turns | in_name:
            hits = 1 if row in in_turns else 0
            if row in in_name:
                hits += _THREAD_NAME_WEIGHT
            scores[row] += weight * hits
    return [others[row] for row in sorted(scores, key=lambda row: (-scores[row], -others[row].updated_at))]
