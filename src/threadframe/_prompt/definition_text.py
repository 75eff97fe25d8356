"""Writes definitions for a model. Their meanings are also in the description of the tables."""

from __future__ import annotations

from threadframe._language.bm25 import TextIndex
from threadframe._language.words import extract_terms
from threadframe._records import Definition
from threadframe._sources.dataset import Dataset

_MAX_MATCHES = 5


def format_definition(definition: Definition, dataset: Dataset) -> str:
    """Writes a definition on one line, with where its result is, its meaning and its SQL."""
    holders = [
        table.name
        for table in dataset.shown.values()
        if any(one.definition == definition for one in table.definitions)
    ]
    kind = f"column of {', '.join(holders) or definition.table}" if definition.table else "table"
    return " ".join(f"- {definition.name} ({kind}): {definition.meaning} | SQL: {definition.sql}".split())


def definition_lines(question: str, dataset: Dataset) -> list[str]:
    """Writes why any definition is left out, and then those that match the question, best first."""
    lines = [f"- {notice.message}" for _, notice in dataset.left_out]
    if definitions := dataset.definitions:
        texts = [f"{definition.name} {definition.name} {definition.meaning}" for definition in definitions]
        best = TextIndex(texts).search(extract_terms(question))[:_MAX_MATCHES]
        lines += [format_definition(definitions[position], dataset) for position in best]
    return lines
