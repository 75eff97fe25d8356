"""Writes the user's notes for a model: whole as far as they fit, and otherwise by their keys."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from threadframe._language.bm25 import TextIndex
from threadframe._language.words import extract_terms
from threadframe._prompt.request import NOTE_TOOL, format_section
from threadframe._prompt.token_meter import TokenMeter
from threadframe._records import Note
from threadframe._text import format_count

NOTES_HEADING = "What the user has asked you to keep in mind (where two disagree, the higher # is newer):"
_KEYS_SHARE = 5 / 6
"""The most that keys may take of the notes' tokens, so that the newest notes are still sent whole."""
_MAX_KEYS = 500

NumberedNotes = dict[str, Note]
"""Notes by the line that a model is sent for each."""


@dataclass(frozen=True)
class FittedNotes:
    """The user's notes, divided by how much of each a request has room for."""

    whole: NumberedNotes
    others: NumberedNotes
    keys: Sequence[str]
    """The keys of the others, as far as they fit."""

    def describe(self) -> str:
        """Writes the notes that go with every question, and says what is missing from them."""
        lines = list(self.whole)
        if self.keys:
            keys = " | ".join(self.keys)
            lines.append(f"More notes, by key. First {NOTE_TOOL} any that may bear on the question: {keys}")
        if left_out := len(self.others) - len(self.keys):
            lines.append(f"Left out for lack of room: {format_count(left_out, 'note')}.")
        return format_section(NOTES_HEADING, lines)


def note_statement(note: Note) -> str:
    """Writes what a note says on one line. It has no date, which would pass for the user's own words."""
    return " ".join(f"{note.key}: {note.text}".split())


def number_notes(notes: Sequence[Note]) -> NumberedNotes:
    """Writes a line for each note, given oldest first. Its number orders the notes of one day."""
    return {
        f"#{number} [{note.updated_at.astimezone():%Y-%m-%d}] {note_statement(note)}": note
        for number, note in enumerate(notes, 1)
    }


def fit_notes(notes: Sequence[Note], tokens: int, meter: TokenMeter, *, with_keys: bool) -> FittedNotes:
    """Fits the newest notes whole. If `with_keys`, room is first set aside for the keys of the others."""
    numbered = number_notes(notes)

    def take_keys(among: NumberedNotes, room: int) -> list[str]:
        newest_first = [" ".join(note.key.split()) for note in reversed(among.values())]
        return meter.take_fitting(newest_first[:_MAX_KEYS], room) if with_keys else []

    def count(lines: Sequence[str]) -> int:
        return sum(meter.count_text(line) + 1 for line in lines)

    taken = meter.take_fitting(reversed(numbered), tokens)
    if len(taken) < len(numbered):
        reserved = count(take_keys(numbered, int(tokens * _KEYS_SHARE)))
        taken = meter.take_fitting(reversed(numbered), tokens - reserved)
    whole = {line: numbered[line] for line in reversed(taken)}
    others = {line: note for line, note in numbered.items() if line not in whole}
    return FittedNotes(whole, others, take_keys(others, tokens - count(taken))[::-1])


def search_notes(notes: NumberedNotes, text: str) -> NumberedNotes:
    """Returns the notes that share words with the text, best first, and newest first among equals."""
    lines = list(reversed(notes))
    index = TextIndex([note_statement(notes[line]) for line in lines])
    return {lines[position]: notes[lines[position]] for position in index.search(extract_terms(text))}
