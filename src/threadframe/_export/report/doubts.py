"""Chooses the warnings that a report's reader should see."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from threadframe._display.turn_view import TurnView
from threadframe._export.transcript import Transcript
from threadframe._notices import reports
from threadframe._notices.notice import Notice

# These kinds are about the program and not about the figures, so they mean nothing to the reader.
_NOT_FOR_READERS = {
    "isolation",
    "model_fallback",
    "summary",
    "tool_state",
    "variable",
    "discarded",
    "changed",
    "defined",
}
# These kinds are not about how a table was read, so they do not carry over to later turns.
_ABOUT_ONE_TURN = {
    "answer_cut",
    "blank",
    "cut",
    "decimal",
    "definition",
    "fixed_dates",
    "fixed_numbers",
    "font",
    "join",
    "limit",
    "masked",
    "model_deprecated",
    "not_run",
    "part",
    "rerun",
    "stale",
    "unchecked",
    "unreachable",
    "unreadable",
    "untraced",
}
_ABOUT_THE_ANSWER = {"answer_cut", "not_run", "untraced"}
_NO_RESULT = "rerun"


def missing_result_sentences(view: TurnView) -> list[str]:
    """Says why a rerun's step has no result, in words that hold no Python error."""
    notices = [notice for notice in view.turn.warnings if notice.kind == _NO_RESULT]
    plain = [reports.NOT_COMPUTED() if _quotes_an_error(notice) else notice for notice in notices]
    return list(dict.fromkeys(notice.text(view.language) for notice in plain))


def own_doubts(view: TurnView, *, shows_answer: bool = True) -> list[str]:
    """Returns the warnings that a turn was given, other than those for a missing result."""
    left_out = _NOT_FOR_READERS | {_NO_RESULT}
    return view.warnings(left_out) if shows_answer else view.notices(left_out | _ABOUT_THE_ANSWER)


def earlier_doubts(transcript: Transcript, view: TurnView) -> Iterator[str]:
    """Yields what earlier turns were told about the files that this turn uses.

    Before format 5, such a warning was given once a thread, perhaps in a turn that the report omits.
    """
    entry = view.entry
    for earlier in transcript.entries[: entry.number - 1]:
        shared = {source.name for source in earlier.sources if source in entry.sources}
        # A rerun's first turn is told of the files that were left out, even if it runs no code.
        is_about_all_files = earlier.again and not earlier.cells
        for notice in earlier.warnings:
            if notice.kind in _NOT_FOR_READERS or notice.kind == _NO_RESULT:
                continue
            if is_about_all_files or (shared and _may_be_about(notice, shared)):
                yield transcript.guard.reveal_record(notice).text(view.language)


def changed_definitions(view: TurnView, old: TurnView) -> list[str]:
    """Warns if a rerun's turn used another wording of a definition than the turn that it repeats."""
    before = {definition.name: definition.sql for definition in old.turn.definitions}
    names = [each.name for each in view.turn.definitions if before.get(each.name, each.sql) != each.sql]
    if not names:
        return []
    return [reports.DEFINITION_CHANGED(names=tuple(dict.fromkeys(names))).text(view.language)]


def _quotes_an_error(notice: Notice) -> bool:
    """Whether it ends in Python's own message, as one from an earlier release may."""
    return not notice.template or isinstance(notice.details.get("cause"), str)


def _may_be_about(notice: Notice, source_names: Collection[str]) -> bool:
    """Whether a notice may be about one of these files. One from an earlier release does not name its own."""
    if notice.kind in _ABOUT_ONE_TURN:
        return False
    return notice.source in source_names if notice.source or notice.template else True
