"""Ranks texts against search terms with BM25."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence

from threadframe._language.words import extract_terms

# BM25's usual parameters: how soon repeats of a term stop counting, and how much a text's length matters.
_K1 = 1.2
_B = 0.5


def bm25_idf(texts_with_term: float, texts: int) -> float:
    """The inverse document frequency of a term: the rarer it is, the more it counts."""
    return math.log(1 + (max(0, texts - texts_with_term) + 0.5) / (texts_with_term + 0.5))


def bm25_term_weight(frequency: int, length: int, mean_length: float) -> float:
    """The weight of a term that occurs `frequency` times in a text of `length` terms."""
    damping = _K1 * (1 - _B + _B * length / max(1.0, mean_length))
    return frequency * (_K1 + 1) / (frequency + damping)


class TextIndex:
    """A BM25 index of texts that are few enough to keep in memory."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._lengths: list[int] = []
        self._postings: dict[str, list[tuple[int, int]]] = {}
        for position, text in enumerate(texts):
            counts = Counter(extract_terms(text))
            self._lengths.append(counts.total())
            for term, frequency in counts.items():
                self._postings.setdefault(term, []).append((position, frequency))

    def search(self, wanted: Collection[str], *, min_terms: int = 1) -> list[int]:
        """The positions of the texts that have at least `min_terms` of the wanted terms, best first."""
        mean_length = sum(self._lengths) / max(1, len(self._lengths))
        scores: dict[int, float] = {}
        matched: Counter[int] = Counter()
        for term in sorted(set(wanted)):
            postings = self._postings.get(term, [])
            weight = bm25_idf(len(postings), len(self._lengths))
            for position, frequency in postings:
                gain = weight * bm25_term_weight(frequency, self._lengths[position], mean_length)
                scores[position] = scores.get(position, 0) + gain
                matched[position] += 1
        positions = [position for position in scores if matched[position] >= min_terms]
        return sorted(positions, key=lambda position: -scores[position])
