"""Definitions as the terminal and the page both show them."""

from __future__ import annotations

from typing import Any

from threadframe._api.definitions import DefinitionEditor
from threadframe._display.turn_view import definition_json
from threadframe._notices import definition_editor as notices
from threadframe._notices.notice import Language, Notice
from threadframe._records import Definition


def with_problems(editor: DefinitionEditor) -> list[tuple[Definition, Notice | None]]:
    """Returns each definition, with the reason if it is left out of the open data."""
    left_out = editor.left_out() if editor.has_data else []
    problems = {definition.label: problem for definition, problem in left_out}
    return [(definition, problems.get(definition.label)) for definition in editor.all()]


def listed_definition_json(
    definition: Definition, problem: Notice | None, language: Language = "en"
) -> dict[str, Any]:
    """Returns a definition's JSON, with whether it is the user's own and why it is left out."""
    left_out = problem.text(language) if problem else None
    return definition_json(definition) | {"own": bool(definition.id), "left_out": left_out}


def describe_origin(definition: Definition) -> Notice:
    """Says where a definition came from, and when."""
    if definition.updated_at is None:
        return notices.FROM_FILE()
    day = f"{definition.updated_at.astimezone():%Y-%m-%d}"
    if definition.thread_id is None:
        return notices.SET_DIRECTLY(day=day)
    return notices.FROM_TURN(thread=definition.thread_id, count=definition.turn or 0, day=day)
