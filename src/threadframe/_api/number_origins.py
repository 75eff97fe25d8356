"""Where each number in a stored answer came from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from threadframe._api.archive import Archive
from threadframe._display.table_text import flatten_table, format_exact, iter_plain_rows
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._prompt.evidence import outcome_evidence
from threadframe._records import Result
from threadframe._tracing.answer.claims import Claim, read_claims
from threadframe._tracing.answer.number_context import last_word_position
from threadframe._tracing.answer.tracer import Evidence, is_evidence_for
from threadframe._turns import JournalEntry

_TURNS_LOOKED_BACK = 50
_MOST_CANDIDATES = 200
_MOST_LABELS = 3


@dataclass(frozen=True)
class Origin:
    kind: str
    """value, rows or output for a cell's; a `Quote`'s kind; elsewhere, or untraced."""
    turn: int = 0
    code: str = ""
    result: str = ""
    row: int | None = None
    column: int | None = None
    label: str = ""
    value: str = ""


def find_checked_numbers(answer: str) -> list[tuple[int, str]]:
    """Each that is checked, after its position."""
    return [(claim.start, claim.text) for claim in read_claims(answer, settings_too=False)]


def find_number_origin(archive: Archive, key: ThreadKey, number: int, place: int) -> Origin:
    """Of the number at this place among the turn's `numbers_in`."""
    thread, entries = archive.entries(key, _TURNS_LOOKED_BACK, number)
    turn = archive.turn(thread, entries[-1]) if entries and entries[-1].number == number else None
    claims = read_claims(turn.answer, settings_too=False) if turn else []
    if not (turn and 0 <= place < len(claims)):
        raise AnalystError("That answer has changed. Reload the page.")
    claim, reveal = claims[place], archive.guard(key).reveal
    if claim.text in turn.untraced:
        return Origin("untraced")
    quote = next((each for each in turn.quoted if each.number == claim.text), None)
    if quote and quote.kind == "note":
        notes = archive.notes(key.user_id)
        note = next(
            (each for each in notes if is_evidence_for(Evidence("note", f"{each.key}: {each.text}"), claim)),
            None,
        )
        return Origin("note", label=note.key, value=note.text) if note else Origin("forgotten")
    if quote and quote.kind != "question":
        return Origin(quote.kind, label=quote.title, value=quote.text)
    quoted = [number for _, outcome in entries[-1].completed_calls() for number in outcome.recalled]
    recalled = [entry for each in quoted for entry in archive.entries(key, 1, each)[1]]
    for entry in [entries[-1], *recalled, *reversed(entries[:-1])]:
        for code, result, evidence in () if quote else _cells(entry):
            if is_evidence_for(evidence := evidence._replace(text=reveal(evidence.text)), claim):
                given = archive.turn(thread, entry).results
                results = [each for each in given if each.name.partition(".")[0] == result]
                return replace(_within(claim, results, evidence), turn=entry.number, code=reveal(code))
        if is_evidence_for(Evidence("question", question := reveal(entry.question)), claim):
            return Origin("question", entry.number, value=question)
    return Origin("elsewhere")


def _cells(entry: JournalEntry) -> Iterator[tuple[str, str, Evidence]]:
    for call, outcome in reversed(list(entry.completed_calls())):
        if outcome.cell:
            yield call.args["code"], outcome.cell.kept_as, outcome_evidence(call, outcome)


def _within(claim: Claim, results: list[Result], evidence: Evidence) -> Origin:
    tables = [(result.name, flatten_table(result.df)) for result in results if result.df is not None]
    found = [each for name, table in tables for each in _values(claim, name, table)]
    counted = [(name, len(table)) for name, table in tables if len(table) == claim.targets[0].reading.size]
    (mentions, _), best = max(found, key=lambda each: each[0], default=((0.0, 0.0), None))
    if counted and claim.may_count_rows and not mentions and (counted[0][1] > 1 or not best):
        return Origin("rows", result=counted[0][0], value=f"{counted[0][1]:,}")
    lines = (line for line in evidence.text.splitlines() if is_evidence_for(Evidence("result", line), claim))
    return best or Origin("output", value=next(lines, evidence.text).strip())


def _values(claim: Claim, name: str, table: pd.DataFrame) -> Iterator[tuple[tuple[float, float], Origin]]:
    """Each that rounds to the number, with how much of its row the sentence names, and how near it is."""
    for column in range(table.shape[1]):
        if (values := table.iloc[:, column]).dtype.kind not in "iufO" or values.dtype == "str":
            continue
        errors = _errors(claim, pd.to_numeric(values, errors="coerce").to_numpy("float64", na_value=np.nan))
        rows = np.flatnonzero(np.isfinite(errors))[:_MOST_CANDIDATES]
        heading = str(table.columns[column])
        for row, cells in zip(rows, iter_plain_rows(table.iloc[rows]), strict=True):
            labels = [format_exact(cell) for cell in cells if cell and not isinstance(cell, int | float)]
            mentions = sum(_nearness(label, claim) for label in [*labels, heading] if label)
            label = " · ".join(filter(None, [*labels[:_MOST_LABELS], heading]))
            origin = Origin("value", 0, "", name, int(row), column, label, format_exact(cells[column]))
            yield (mentions, -float(errors[row])), origin


def _nearness(label: str, claim: Claim) -> float:
    """A name in the number's own clause counts most, and then one that comes shortly before it."""
    around = claim.around
    if last_word_position(label, around.clause) >= 0:
        return 4
    if (position := last_word_position(label, around.before)) >= 0:
        return 1 + position / len(around.before)
    return 0.5 if last_word_position(label, around.after) >= 0 else 0


def _errors(claim: Claim, values: np.ndarray) -> np.ndarray:
    """How far each is from what was written, as a share of it. Infinite where it does not round to that."""
    sizes = values * claim.sign if claim.sign else np.abs(values)
    errors = np.full(len(values), np.inf)
    for target in claim.targets:
        reading = target.reading
        for scaled in (sizes, sizes * (100 if reading.percent else 10**reading.scale)):
            fits = (float(target.low) <= scaled) & (scaled <= float(target.high))
            error = np.abs(scaled - float(reading.size)) / (float(reading.size) or 1)
            errors = np.where(fits, np.minimum(errors, error), errors)
    return errors
