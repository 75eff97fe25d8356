"""Finds where each number in a stored answer came from, for the page to show on a click."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from threadframe._api.archive import Archive
from threadframe._display.table_text import flatten_table, format_exact, iter_plain_rows
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._notices import interface
from threadframe._prompt.evidence import outcome_evidence
from threadframe._records import Quote, Result
from threadframe._storage.search_index import locate_turn
from threadframe._tracing.answer.claims import Claim, read_claims
from threadframe._tracing.answer.number_context import last_word_position
from threadframe._tracing.answer.tracer import Evidence, is_evidence_for
from threadframe._turns import JournalEntry

_TURNS_LOOKED_BACK = 50
_MAX_CANDIDATES = 200
_MAX_LABELS = 3


@dataclass(frozen=True)
class Origin:
    """Where a number came from. The fields that do not apply to its kind are empty."""

    kind: str
    """Value, rows or output for a cell; a `Quote`'s kind; or forgotten, erased, elsewhere or untraced."""
    turn: int = 0
    code: str = ""
    result: str = ""
    row: int | None = None
    column: int | None = None
    label: str = ""
    value: str = ""
    day: str = ""
    """The date of the answer in another thread that the number is quoted from."""


def find_checked_numbers(answer: str) -> list[tuple[int, str]]:
    """Returns the position and the text of each number in an answer that is checked."""
    return [(claim.start, claim.text) for claim in read_claims(answer, settings_too=False)]


class _Match(NamedTuple):
    """A value in a table that rounds to the number."""

    origin: Origin
    mentions: float
    """How much of its row and column the sentence names."""
    error: float
    """How far it is from the number, as a share of it."""


def find_number_origin(archive: Archive, key: ThreadKey, number: int, index: int) -> Origin:
    """Traces one number in the answer of turn `number`. `index` is its index in `find_checked_numbers`."""
    thread, entries = archive.entries(key, _TURNS_LOOKED_BACK, number)
    if not entries or entries[-1].number != number:
        raise AnalystError(interface.ANSWER_CHANGED())
    current = entries[-1]
    turn = archive.turn(thread, current)
    claims = read_claims(turn.answer, settings_too=False)
    if not 0 <= index < len(claims):
        raise AnalystError(interface.ANSWER_CHANGED())
    claim = claims[index]
    if claim.text in turn.untraced:
        return Origin("untraced")
    quote = next((quote for quote in turn.quoted if quote.number == claim.text), None)
    if quote and quote.kind != "question":
        return _quote_origin(archive, key, quote, claim)
    recalled: list[JournalEntry] = []
    for _, outcome in current.completed_calls():
        for recalled_number in outcome.recalled:
            recalled += archive.entries(key, 1, recalled_number)[1]
    reveal = archive.guard(key).reveal
    for entry in [current, *recalled, *reversed(entries[:-1])]:
        # A number that is known to be from a question is not looked for in cells.
        cells = () if quote else _newest_cells(entry)
        for code, result_name, stored_evidence in cells:
            evidence = stored_evidence._replace(text=reveal(stored_evidence.text))
            if is_evidence_for(evidence, claim):
                results = archive.turn(thread, entry).results
                own = [result for result in results if result.name.partition(".")[0] == result_name]
                return replace(_origin_in_cell(claim, own, evidence), turn=entry.number, code=reveal(code))
        question = reveal(entry.question)
        if is_evidence_for(Evidence("question", question), claim):
            return Origin("question", entry.number, value=question)
    return Origin("elsewhere")


def _quote_origin(archive: Archive, key: ThreadKey, quote: Quote, claim: Claim) -> Origin:
    if quote.kind == "thread":
        return _other_thread_origin(archive, key, quote)
    if quote.kind != "note":
        return Origin(quote.kind, label=quote.title, value=quote.text)
    for note in archive.notes(key.user_id):
        if is_evidence_for(Evidence("note", f"{note.key}: {note.text}"), claim):
            return Origin("note", label=note.key, value=note.text)
    return Origin("forgotten")


def _other_thread_origin(archive: Archive, key: ThreadKey, quote: Quote) -> Origin:
    """Reads the quoted answer from its own thread, which is the only place that keeps it."""
    with archive.database.read() as sql:
        found = locate_turn(sql, key.owner, quote.source)
    if found:
        thread_id, number = found
        thread, entries = archive.entries(ThreadKey(thread_id, key.user_id), 1, number)
        for entry in entries:
            turn = archive.turn(thread, entry)
            return Origin("thread", label=turn.question, value=turn.answer, day=quote.title)
    return Origin("erased", day=quote.title)


def _newest_cells(entry: JournalEntry) -> Iterator[tuple[str, str, Evidence]]:
    """Yields each cell's code, the name of its result, and its output."""
    for call, outcome in reversed(list(entry.completed_calls())):
        if outcome.cell:
            yield call.args["code"], outcome.cell.kept_as, outcome_evidence(call, outcome)


def _origin_in_cell(claim: Claim, results: list[Result], evidence: Evidence) -> Origin:
    """Decides whether the number is a table's count of rows, a value in it, or only in the printed output."""
    tables = [(result.name, flatten_table(result.df)) for result in results if result.df is not None]
    matches = [match for name, table in tables for match in _matching_values(claim, name, table)]
    best = max(matches, key=lambda match: (match.mentions, -match.error), default=None)
    if claim.may_count_rows and not (best and best.mentions):
        for name, table in tables:
            if len(table) == claim.ranges[0].reading.size and (len(table) > 1 or not best):
                return Origin("rows", result=name, value=f"{len(table):,}")
    if best:
        return best.origin
    lines = (line for line in evidence.text.splitlines() if is_evidence_for(Evidence("result", line), claim))
    return Origin("output", value=next(lines, evidence.text).strip())


def _matching_values(claim: Claim, name: str, table: pd.DataFrame) -> Iterator[_Match]:
    for column in range(table.shape[1]):
        values = table.iloc[:, column]
        if values.dtype.kind not in "iufO" or values.dtype == "str":
            continue
        numbers = pd.to_numeric(values, errors="coerce").to_numpy("float64", na_value=np.nan)
        errors = _relative_errors(claim, numbers)
        rows = np.flatnonzero(np.isfinite(errors))[:_MAX_CANDIDATES]
        heading = str(table.columns[column])
        for row, cells in zip(rows, iter_plain_rows(table.iloc[rows]), strict=True):
            labels = [format_exact(cell) for cell in cells if cell and not isinstance(cell, int | float)]
            mentions = sum(_mention_score(label, claim) for label in [*labels, heading] if label)
            label = " · ".join(filter(None, [*labels[:_MAX_LABELS], heading]))
            value = format_exact(cells[column])
            origin = Origin("value", result=name, row=int(row), column=column, label=label, value=value)
            yield _Match(origin, mentions, float(errors[row]))


def _mention_score(label: str, claim: Claim) -> float:
    """Scores how near the number a label is named: most in its own clause, then shortly before it."""
    around = claim.context
    if last_word_position(label, around.clause) >= 0:
        return 4
    if (position := last_word_position(label, around.before)) >= 0:
        return 1 + position / len(around.before)
    return 0.5 if last_word_position(label, around.after) >= 0 else 0


def _relative_errors(claim: Claim, values: np.ndarray) -> np.ndarray:
    """Returns how far each value is from the number, as a share of it.

    It is infinite for a value that does not round to the number.
    """
    sizes = values * claim.sign if claim.sign else np.abs(values)
    errors = np.full(len(values), np.inf)
    for target in claim.ranges:
        reading = target.reading
        for scaled in (sizes, sizes * (100 if reading.percent else 10**reading.scale)):
            fits = (float(target.low) <= scaled) & (scaled <= float(target.high))
            error = np.abs(scaled - float(reading.size)) / (float(reading.size) or 1)
            errors = np.where(fits, np.minimum(errors, error), errors)
    return errors
