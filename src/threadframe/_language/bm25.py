"""BM25 ranking."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence

from threadframe._language.words import extract_terms

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.5


def bm25_idf(texts_with_term: float, texts: int) -> float:
    return math.log(1 + (max(0, texts - texts_with_term) + 0.5) / (texts_with_term + 0.5))


def bm25_term_weight(uses: int, length: int, mean_length: float) -> float:
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length / max(1.0, mean_length))
    return uses * (_SATURATION + 1) / (uses + damping)


class TextIndex:
    """Search over a collection that is small enough to keep in memory."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._lengths: list[int] = []
        self._postings: dict[str, list[tuple[int, int]]] = {}
        for position, text in enumerate(texts):
            counts = Counter(extract_terms(text))
            self._lengths.append(counts.total())
            for term, uses in counts.items():
                self._postings.setdefault(term, []).append((position, uses))

    def search(self, wanted: Collection[str], *, least_terms: int = 1) -> list[int]:
        """The positions of the texts that match, best first."""
        mean_length = sum(self._lengths) / max(1, len(self._lengths))
        scores: dict[int, float] = {}
        matched: Counter[int] = Counter()
        for term in sorted(set(wanted)):
            postings = self._postings.get(term, [])
            weight = bm25_idf(len(postings), len(self._lengths))
            for position, uses in postings:
                gain = weight * bm25_term_weight(uses, self._lengths[position], mean_length)
                scores[position] = scores.get(position, 0) + gain
                matched[position] += 1
        return sorted((p for p in scores if matched[p] >= least_terms), key=lambda p: -scores[p])
