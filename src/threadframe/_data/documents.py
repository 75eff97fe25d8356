"""Policies and data dictionaries beside the data, split into passages that a question can match."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from threadframe._data.tables import Document
from threadframe._language.search import TextIndex
from threadframe._language.words import terms
from threadframe._records import Source

_PASSAGE_CHARS = 420
_MOST_PASSAGES = 3
# In a question this long, one shared term is more often an accident than a match.
_LONG_QUESTION_TERMS = 8
_HEADING = re.compile(r"^#{1,6}[ \t]+(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    source: Source
    heading: str
    text: str

    def __str__(self) -> str:
        place = f"{self.source.name}, {self.heading}" if self.heading else self.source.name
        return f"[{place}] {self.text}"


class Library:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._passages = [passage for document in documents for passage in _split(document)]
        self._index = TextIndex(
            [f"{p.source.name.rpartition('.')[0]} {p.heading} {p.text}" for p in self._passages]
        )

    def matching(self, question: str) -> list[Passage]:
        wanted = set(terms(question))
        found = self._index.search(wanted, least_terms=1 if len(wanted) < _LONG_QUESTION_TERMS else 2)
        return [self._passages[position] for position in found[:_MOST_PASSAGES]]


def _split(document: Document) -> Iterator[Passage]:
    parts = ["", *_HEADING.split(document.text)]
    for heading, section in zip(parts[::2], parts[1::2], strict=True):
        lines = [piece for line in section.splitlines() for piece in textwrap.wrap(line, _PASSAGE_CHARS)]
        text = ""
        for line in lines:
            if text and len(text) + len(line) > _PASSAGE_CHARS:
                yield Passage(document.source, heading.strip(), text)
                text = ""
            text = f"{text} {line}".strip()
        if text:
            yield Passage(document.source, heading.strip(), text)
