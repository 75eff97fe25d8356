"""Searches the policies and data dictionaries beside the data, in passages that a question can match."""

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
from threadframe._text import MAX_CHARS_PER_TOKEN

_PASSAGE_CHARS = 420
_MAX_PASSAGES = 3
# In a question this long, one shared term is more often an accident than a match.
_LONG_QUESTION_TERMS = 8
_HEADING = re.compile(r"^#{1,6}[ \t]+(.*)$", re.MULTILINE)


@dataclass(frozen=True)
class Passage:
    """A few lines of a document, with the heading that they are under."""

    source: Source
    heading: str
    text: str

    def __str__(self) -> str:
        citation = f"{self.source.name}, {self.heading}" if self.heading else self.source.name
        return f"[{citation}] {self.text}"


class DocumentIndex:
    """Finds documents by name, and their passages by the words of a question."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._passages = [passage for document in documents for passage in _split_into_passages(document)]
        self._index = TextIndex([_searchable_text(passage) for passage in self._passages])

    def search(self, question: str) -> list[Passage]:
        """Returns the few passages that match a question, best first."""
        terms = set(extract_terms(question))
        positions = self._index.search(terms, min_terms=1 if len(terms) < _LONG_QUESTION_TERMS else 2)
        return [self._passages[position] for position in positions[:_MAX_PASSAGES]]

    def find_by_name(self, name: str) -> Document | None:
        """Returns the document of this name, which may lack the folder and the suffix."""
        wanted = fold_text(name).strip()
        for spell in (str, lambda path: PurePosixPath(path).name, lambda path: PurePosixPath(path).stem):
            for document in self.documents:
                if fold_text(spell(document.source.name)) == wanted:
                    return document
        return None

    def cited_sources(self, answer: str) -> list[Source]:
        """Returns the sources of the documents whose file names an answer mentions."""
        sources = (document.source for document in self.documents)
        return [source for source in sources if PurePosixPath(source.name).name in answer]

    def overview(self, tokens: int, count: Callable[[str], int]) -> tuple[list[str], list[Document]]:
        """Lists the documents within a budget, and returns the lines and the documents that they quote whole.

        What is left of the budget once every document is named goes to the text of the smallest.
        """
        documents = list(dict.fromkeys(self.documents))
        lines: dict[Document, str] = {}
        for document in documents:
            line = f"{document.source.name} ({len(document.text):,} characters)"
            tokens -= count(line) + 1
            if tokens < 0:
                return [*lines.values(), f"and {len(documents) - len(lines):,} more"], []
            lines[document] = line
        quoted = []
        for document in sorted(documents, key=lambda document: len(document.text)):
            text = f"[{document.source.name}] {document.text.strip()}"
            if len(text) > tokens * MAX_CHARS_PER_TOKEN:
                break
            tokens -= count(text)
            if tokens < 0:
                break
            lines[document] = text
            quoted.append(document)
        return list(lines.values()), quoted


def _searchable_text(passage: Passage) -> str:
    stem = passage.source.name.rpartition(".")[0]
    return f"{stem} {passage.heading} {passage.text}"


def _split_into_passages(document: Document) -> Iterator[Passage]:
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
