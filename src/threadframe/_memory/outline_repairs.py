"""Puts a step that was repaired in a later turn in the place of the old one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from threadframe._language.words import fold_text
from threadframe._memory.outlines import result_names
from threadframe._prompt.result_titles import result_titles
from threadframe._sandbox.cell_titles import opening_comment
from threadframe._turns import JournalEntry, Outline, Section


def follow_repairs(
    outline: Outline, entries: Sequence[JournalEntry], is_outdated: Callable[[JournalEntry], bool]
) -> Outline:
    """Returns the outline with each broken step replaced by the later turn that did it again.

    A step is broken if it lacks a result, or `is_outdated`. A sound step stays, since the same words may be
    about another month or product by then. A turn that has a section of its own replaces no other.
    """
    placed = {section.turn for section in outline.sections}

    def follow(section: Section) -> Section:
        old = entries[section.turn - 1]
        section = _without_hidden_results(section, old)
        if not (_is_incomplete(old) or is_outdated(old)):
            return section
        for later in entries[section.turn :]:
            if later.number in placed or _is_incomplete(later):
                continue
            moved = _move_section(section, old, later)
            if moved and (_is_incomplete(old) or not is_outdated(later)):
                return follow(moved)
        return section

    return replace(outline, sections=tuple(map(follow, outline.sections)))


def _without_hidden_results(section: Section, entry: JournalEntry) -> Section:
    """The model may choose a result, and then correct it within the same turn."""
    if not section.results:
        return section
    shown = result_names(entry)
    return replace(section, results=tuple(name for name in section.results if name in shown) or None)


def _is_incomplete(entry: JournalEntry) -> bool:
    """Whether a turn has nothing to show, or is a rerun that lost a part."""
    if entry.again and any(cell.failed for cell in entry.cells):
        return True
    return not (entry.result or entry.charts or entry.files)


def _move_section(section: Section, old: JournalEntry, later: JournalEntry) -> Section | None:
    """Returns the section as it is for the later turn, or None if that turn is about something else."""
    moved = Section(later.number, section.heading, charts=() if section.charts == () else None)
    is_asked_again = _comparable(old.question) == _comparable(later.question)
    old_titles = _written_titles(old)
    chosen = list(old_titles) if section.results is None else section.results
    if _is_incomplete(old) or not chosen:
        # With no result to go by, the titles are those of its cells.
        is_redone = is_asked_again or (_comments(old) and _comments(old) <= _comments(later))
        keeps_none = section.results == () and not _is_incomplete(old)
        return replace(moved, results=() if keeps_none else None) if is_redone else None
    if is_asked_again and section.results is None:
        return moved
    later_names = {title: name for name, title in _written_titles(later).items() if title}
    if all(old_titles[name] in later_names for name in chosen):
        return replace(moved, results=tuple(dict.fromkeys(later_names[old_titles[name]] for name in chosen)))
    return moved if is_asked_again else None


def _written_titles(entry: JournalEntry) -> dict[str, str]:
    """Returns the title that was written for each result. A variable's name, such as df, says too little."""
    code = {cell.result: cell.code for cell in entry.cells}
    return {
        name: _comparable(opening_comment(code[cell.kept_as]) if index is None else cell.keys[index])
        for name, _, cell, index in result_titles(entry)
    }


def _comments(entry: JournalEntry) -> set[str]:
    return {_comparable(opening_comment(cell.code)) for cell in entry.cells} - {""}


def _comparable(text: str) -> str:
    return "".join(fold_text(text).split()).rstrip(".?!")
