"""Checks the outline that a user or a model gives, and carries one over to a rerun."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from threadframe._errors import AnalystError
from threadframe._notices import interface, outlines
from threadframe._prompt.result_titles import result_titles
from threadframe._turns import JournalEntry, Outline, Section

_SECTION_KEYS = ("turn", "heading", "results", "charts")
_MAX_HEADING_CHARS = 200
_MALFORMED = outlines.MALFORMED(
    example='{"turn": 3, "heading": "Sales", "results": ["result_3"], "charts": [0]}'
)


def parse_outline(
    sections: object, title: object, entries: Sequence[JournalEntry], thread_id: str
) -> Outline:
    """Makes an outline from a caller's values. `entries` are all of the thread's turns.

    Raises:
        AnalystError: A value is of the wrong kind, or names what the thread does not have.
    """
    parsed = (_parse_section(given, entries, thread_id) for given in _parse_list(sections, Mapping))
    return Outline(tuple(parsed), _parse_heading(title))


def outline_for_rerun(
    outline: Outline, new_turn_numbers: Mapping[int, int], new_result_names: Mapping[str, str]
) -> Outline:
    """Returns the outline for a rerun's thread. Both mappings lead from the old to the new.

    A turn or a result that they lack is left out. So is all commentary, which was about the old figures.
    """

    def rename(names: Iterable[str]) -> tuple[str, ...]:
        # The second table of a cell's result_3 is result_3.2.
        parts = (name.partition(".") for name in names)
        return tuple(
            new_result_names[cell] + dot + table for cell, dot, table in parts if cell in new_result_names
        )

    sections = tuple(
        Section(new_turn_numbers[old.turn], old.heading, old.results and rename(old.results), old.charts)
        for old in outline.sections
        if old.turn in new_turn_numbers
    )
    return replace(outline, sections=sections)


def result_names(entry: JournalEntry) -> list[str]:
    """Returns the names of the results that a turn shows."""
    return [name for name, *_ in result_titles(entry)]


def _parse_section(given: Mapping[Any, Any], entries: Sequence[JournalEntry], thread_id: str) -> Section:
    for key in given:
        if key not in _SECTION_KEYS:
            raise AnalystError(outlines.UNKNOWN_KEY(key=str(key), keys=_SECTION_KEYS))
    (turn,) = _parse_list([given.get("turn")], Integral)
    if not 1 <= turn <= len(entries):
        raise AnalystError(interface.NO_SUCH_TURN(thread=thread_id, number=str(turn), last=str(len(entries))))
    entry = entries[turn - 1]
    results, charts = given.get("results"), given.get("charts")
    return Section(
        entry.number,
        _parse_heading(given.get("heading")),
        None if results is None else _parse_results(results, entry),
        None if charts is None else _parse_charts(charts, entry),
    )


def _parse_results(given: object, entry: JournalEntry) -> tuple[str, ...]:
    """The name of a cell's result stands for each of the tables in it."""
    shown = result_names(entry)
    chosen = []
    for wanted in _parse_list(given, str):
        found = [name for name in shown if wanted in (name, name.partition(".")[0])]
        if not found:
            raise AnalystError(
                outlines.NO_SUCH_RESULT(turn=entry.number, name=wanted, names=tuple(shown), count=len(shown))
            )
        chosen += found
    return tuple(dict.fromkeys(chosen))


def _parse_charts(given: object, entry: JournalEntry) -> tuple[int, ...]:
    positions = tuple(dict.fromkeys(map(int, _parse_list(given, Integral))))
    for position in positions:
        if not 0 <= position < entry.charts:
            raise AnalystError(
                outlines.NO_SUCH_CHART(turn=entry.number, position=position, count=entry.charts)
            )
    return positions


def _parse_heading(given: object) -> str:
    if given is None:
        return ""
    if not isinstance(given, str) or len(given) > _MAX_HEADING_CHARS:
        raise AnalystError(outlines.BAD_HEADING(limit=_MAX_HEADING_CHARS))
    return " ".join(given.split())


def _parse_list(given: object, item_type: type) -> list[Any]:
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | Mapping):
        raise AnalystError(_MALFORMED)
    items = list(given)
    if not all(isinstance(item, item_type) and not isinstance(item, bool) for item in items):
        raise AnalystError(_MALFORMED)
    return items
