"""Policies and data dictionaries beside the data, split into passages that a question can match."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from threadframe._language.bm25 import TextIndex
from threadframe._language.words import extract_terms, fold_text
from threadframe._records import Source
from threadframe._sources.tables import Document

_PASSAGE_CHARS = 420
_MOST_PASSAGES = 3
_MOST_CHARS_A_TOKEN = 12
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


class DocumentIndex:
    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._passages = [passage for document in documents for passage in _split(document)]
        self._index = TextIndex(
            [f"{p.source.name.rpartition('.')[0]} {p.heading} {p.text}" for p in self._passages]
        )

    def matching(self, question: str) -> list[Passage]:
        wanted = set(extract_terms(question))
        found = self._index.search(wanted, least_terms=1 if len(wanted) < _LONG_QUESTION_TERMS else 2)
        return [self._passages[position] for position in found[:_MOST_PASSAGES]]

    def named(self, name: str) -> Document | None:
        """With or without its folder and its suffix."""
        wanted = fold_text(name).strip()
        for spell in (str, lambda path: PurePosixPath(path).name, lambda path: PurePosixPath(path).stem):
            if found := [each for each in self.documents if fold_text(spell(each.source.name)) == wanted]:
                return found[0]
        return None

    def cited(self, answer: str) -> list[Source]:
        return [each.source for each in self.documents if PurePosixPath(each.source.name).name in answer]

    def overview(self, tokens: int, count: Callable[[str], int]) -> tuple[list[str], list[Document]]:
        """A line for each document that there is room for, and those that it gives whole: the smallest."""
        named = {each: f"{each.source.name} ({len(each.text):,} characters)" for each in self.documents}
        listed: dict[Document, str] = {}
        for document, line in named.items():
            if (tokens := tokens - count(line) - 1) < 0:
                return [*listed.values(), f"and {len(named) - len(listed):,} more"], []
            listed[document] = line
        whole = []
        for document in sorted(named, key=lambda each: len(each.text)):
            text = f"[{document.source.name}] {document.text.strip()}"
            if len(text) > tokens * _MOST_CHARS_A_TOKEN or (tokens := tokens - count(text)) < 0:
                break
            listed[document] = text
            whole.append(document)
        return list(listed.values()), whole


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
