"""Chooses the notes, passages, variables and old turns that are sent with one question."""

from __future__ import annotations

from collections.abc import Sequence

from threadframe._language.words import extract_terms
from threadframe._prompt.request import PromptInputs, QuestionContext, format_section
from threadframe._prompt.turn_text import format_recalled_turn
from threadframe._sources.documents import Passage

_MIN_RECALL_TOKENS = 120
_HEADING_TOKENS = 30


def fit_question_context(
    context: QuestionContext, inputs: PromptInputs, tokens: int, *, with_columns: bool, brief: bool = False
) -> tuple[dict[str, str], list[Passage]]:
    """Writes as much of the context as fits, and returns its sections and the passages that are in them.

    Each section takes, in order of need, a share of what is left.
    """
    dataset = inputs.dataset
    meter = inputs.meter
    question = inputs.turn.question
    sections: dict[str, str] = {}

    def tokens_left() -> int:
        return tokens - sum(meter.count_text(text) + 1 for text in sections.values())

    def add_section(name: str, heading: str, lines: Sequence[str], share: float) -> list[str]:
        taken = meter.take_fitting(lines, int(tokens_left() * share) - meter.count_text(heading))
        sections[name] = format_section(heading, taken)
        return taken

    recalled = context.recalled
    add_section("changes", "", context.changes, 1 / 3)
    add_section("focus", "", context.focus, 1 / 2)
    if with_columns:
        sections["columns"] = dataset.profiler.describe_relevant(
            question, tokens_left() // 2, meter.count_text, brief=brief
        )
    add_section(
        "definitions", "The user's definitions, which the tables already have:", context.definitions, 1 / 2
    )
    add_section("matching notes", "From the user's notes:", context.notes, 1 / 2)
    passages = {str(passage): passage for passage in context.passages}
    taken = add_section(
        "passages", "From the user's documents:", list(passages), 2 / 5 if recalled else 4 / 5
    )
    add_section("variables", "Variables:", context.variables, 1 / 3 if recalled else 1)
    if recalled:
        equal_share = max(tokens_left() // len(recalled), _MIN_RECALL_TOKENS)
        turn_tokens = min(equal_share, tokens_left() * 2 // 3) - _HEADING_TOKENS
        terms = extract_terms(question)
        lines = [
            format_recalled_turn(entry, terms, turn_tokens, meter, dataset.versions) for entry in recalled
        ]
        add_section("recalled", "Older turns that may bear on this:", lines, 1)
    return sections, [passages[line] for line in taken]
