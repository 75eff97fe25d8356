"""The built-in tools that keep a note and that read one."""

from __future__ import annotations

from threadframe._errors import AnalystError
from threadframe._graph.state import Context, State
from threadframe._memory.note_rules import check_note, find_key, is_stated_by_user, keys_to_store
from threadframe._prompt.note_text import NumberedNotes, note_statement, number_notes, search_notes
from threadframe._text import format_count, join_lines
from threadframe._tracing.answer.tracer import Evidence
from threadframe._turns import ToolOutcome

_MAX_NOTES_FOUND_BY_WORDS = 5


def remember(
    state: State, context: Context, tokens: int, key: str, text: str, replaces: str = ""
) -> tuple[ToolOutcome, State]:
    """Runs the `remember` tool. The note is stored with the turn, if it is in the user's own words."""
    try:
        check_note(key, text)
    except AnalystError as error:
        return _refuse(error)
    known = [*(note.key for note in state["notes"]), *(kept for kept, _ in state["remembered"])]
    if replaces and not find_key(replaces, known) and not find_key(replaces, [key]):
        return _refuse(f"not kept. There is no note {replaces!r} to replace.")
    keys = keys_to_store(key, replaces, known)
    questions = [
        turn.question
        for turn in (*state["history"], state["turn"])
        if all(context.journal.may_give_note(context.thread, turn.number, one) for one in {key, *keys})
    ]
    if not is_stated_by_user(text, [*questions, *map(note_statement, state["notes"])]):
        return _refuse("not kept. A note must be in the user's own words.")
    output = f"Kept, under the key {keys[0]!r}." if replaces else "Kept."
    return ToolOutcome(output, evidence=""), {"remembered": [(one, text.strip()) for one in keys]}


def read_note(state: State, context: Context, tokens: int, keys: str) -> tuple[ToolOutcome, State]:
    """Runs the `read_note` tool. What is not a note's key is taken for words to search for.

    The notes are not stored with the turn, so that forgetting one erases it.
    """
    meter = context.meter(state["scale"])
    notes = number_notes(state["notes"])
    found: NumberedNotes = {}
    for wanted in keys.split("|"):
        named = {line: note for line, note in notes.items() if find_key(wanted, [note.key])}
        found |= named or dict(list(search_notes(notes, wanted).items())[:_MAX_NOTES_FOUND_BY_WORDS])
    if not found:
        return ToolOutcome("No note has that key or those words.", evidence=""), {}
    shown, clipped = meter.clip_with_note(join_lines(*found), tokens)
    sent = list(found.values())[: len(shown.splitlines())]
    evidence = [Evidence("note", note_statement(note)) for note in sent]
    heading = f"{format_count(len(found), 'note')}:"
    outcome = ToolOutcome(heading, evidence="", passing=join_lines(shown, clipped))
    return outcome, {"background": [*state["background"], *evidence]}


def _refuse(cause: object) -> tuple[ToolOutcome, State]:
    return ToolOutcome(f"Error: {cause}", failed=True), {}
