"""Code-block mode: the model writes one fenced block, SQL or Python, which becomes a `run_pandas` call.

The small model is asked for SQL because, on nine Korean tuning turns, a SQL block got 4 right, a pandas block
2 and tool calls 1. A line of plan before the query did not help (6 right of 13, against 8). A second attempt,
to warn when the two disagree, caught 2 of 5 wrong answers and doubled the time.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._language.near_matches import is_near_match
from threadframe._language.words import extract_terms
from threadframe._models.messages import new_call_id
from threadframe._prompt.code_blocks import examples
from threadframe._prompt.code_blocks.answers import final_outcome, is_spurious_zero, write_answer
from threadframe._prompt.code_blocks.follow_ups import InheritedConditions, resolve_follow_up
from threadframe._prompt.code_blocks.grammar import build_grammar
from threadframe._prompt.code_blocks.hints import build_sql_hint
from threadframe._prompt.request import Prompt, PromptInputs, PromptStyle, QuestionContext, join_sections
from threadframe._prompt.turn_messages import Messages
from threadframe._prompt.turn_text import excerpt, is_stale_turn
from threadframe._sources.dataset import Dataset
from threadframe._text import format_count, join_lines
from threadframe._turns import CellReport, Exchange, Reply, ToolCall, ToolOutcome

RULES = """\
You answer each question about the user's tables with one SQL query. Keep the conditions after "still". \
Join only for a column that you need. Words that describe a whole table need no filter. \
For a yes-or-no question, select the condition. For a chart, write Python. \
Write text only for small talk."""
# A reply's fenced block, whose closing fence may have been cut off.
_BLOCK = re.compile(r"```(\w+)\n(.*?)\s*(?:```)?\s*", re.DOTALL)
# The code that `read` makes of a SQL block.
_QUERY_CELL = re.compile(r'sql\("""\n(.*)\n"""\)', re.DOTALL)
# A text in single quotes, without the wildcards of LIKE: tea in '%tea%'.
_QUOTED_TEXT = re.compile(r"'%?((?:[^'%]|'')+)%?'")
_MAX_CELLS = 3
_CODE_TOKENS = 240
_MAX_ERROR_CHARS = 320
_MAX_ROW_CHARS = 160
_PASSAGE_TOKENS = 70
"""A passage is kept short, since a model in this process takes seconds to read a hundred tokens."""
_BUDGET_FOR_EXAMPLES = 2_000


class CodeBlocks(PromptStyle):
    """The prompt style for a small model, which is shown worked examples and replies with one block."""

    def build_prompt(self, inputs: PromptInputs) -> Prompt:
        dataset = inputs.dataset
        tables, whole = inputs.describe_tables(brief=True)
        engines = ", ".join(dict.fromkeys(table.engine or "DuckDB" for table in dataset.shown.values()))
        inherited = resolve_follow_up(inputs)
        has_room_for_examples = inputs.meter.budget_tokens >= _BUDGET_FOR_EXAMPLES
        return _CodePrompt(
            system={
                "rules": RULES,
                "engines": f"Now the user's own data, in {engines}.",
                "instructions": inputs.instructions,
                "tables": tables,
                "notes": inputs.standing_notes,
            },
            versions=dataset.versions,
            hint=build_sql_hint(inputs, inherited),
            lists_every_column=whole,
            is_brief=True,
            dataset=dataset,
            inherited=inherited,
            question=inputs.turn.question,
            grammar=build_grammar(inputs.turn.question, dataset),
            streams_reply=False,
            example_count=len(examples.TURNS) if has_room_for_examples else 1,
        )


@dataclass(frozen=True, kw_only=True)
class _CodePrompt(Prompt):
    """One turn's prompt in code-block mode. The answer is written from the result, and not by the model."""

    example_count: int
    """How many examples there is room for."""
    dataset: Dataset
    question: str
    inherited: InheritedConditions
    grammar: str
    turn_so_far: Exchange | None = None
    """The turn, once it has run a cell."""

    def for_next_call(self, turn: Exchange) -> Prompt:
        if not turn.cells:
            return self
        last = _last_outcome(turn)
        went_wrong = last.failed or bool(last.cell and (last.cell.missed or last.cell.inflated))
        may_retry = len(turn.cells) < _MAX_CELLS and not turn.draft
        return replace(self, turn_so_far=turn, needs_model=went_wrong and may_retry)

    def templated_answer(self) -> str:
        return write_answer(self.turn_so_far, self.dataset) if self.turn_so_far else ""

    def prepare_for_storage(self, turn: Exchange) -> Exchange:
        """Hides every result but the one that the answer is about, such as those that a retry replaced."""
        final = final_outcome(turn) if turn.cells else None

        def hide_if_superseded(outcome: ToolOutcome) -> ToolOutcome:
            cell = outcome.cell
            if cell and cell.kept_as and (outcome is not final or is_spurious_zero(cell)):
                return replace(outcome, cell=replace(cell, supporting=True))
            return outcome

        steps = (replace(step, outcomes=tuple(map(hide_if_superseded, step.outcomes))) for step in turn.steps)
        return replace(turn, steps=tuple(steps))

    def select_context(self, facts: QuestionContext, inputs: PromptInputs) -> QuestionContext:
        terms = extract_terms(inputs.search_text)
        brief = [
            replace(passage, text=excerpt(passage.text, terms, _PASSAGE_TOKENS, inputs.meter))
            for passage in facts.passages[:1]
        ]
        return replace(facts, focus=(), definitions=(), variables=(), passages=brief)

    def fixed_texts(self) -> list[str]:
        return [
            RULES,
            self.system["engines"],
            examples.TABLES,
            *(text for example in examples.TURNS for text in example),
        ]

    def leading_messages(self) -> Messages:
        messages: Messages = [SystemMessage(f"{RULES}\n\n{examples.TABLES}")]
        for example in examples.TURNS[: self.example_count]:
            messages += [HumanMessage(example.question), _block_message(example.kind, example.reply)]
        # The user's own tables follow the examples, so that the examples stay a prefix of every request.
        sections = {name: text for name, text in self.system.items() if name != "rules"}
        return [*messages, HumanMessage(join_sections(sections))]

    def past_turn_messages(self, turn: Exchange) -> Messages:
        succeeded = [
            (call, outcome) for call, outcome in turn.completed_calls() if outcome.cell and not outcome.failed
        ]
        if not succeeded:
            return []
        call, outcome = succeeded[-1]
        shown = "(out of date)" if is_stale_turn(turn, self.versions) else _describe_result(outcome)
        return [_question_message(turn), _code_message(call.args["code"]), HumanMessage(f"Result: {shown}")]

    def current_turn_messages(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        # Shown its failed code, the model copies it.
        errors = [f"(Avoid this error: {_describe_error(outcome)})" for _, outcome in turn.completed_calls()]
        question = join_lines(_question_message(turn).text, *errors)
        return [HumanMessage(join_sections(self.facts | {"question": question}))]

    def options(self) -> dict[str, Any]:
        # `fixed` counts the messages that are the same for every user: the rules and the examples.
        return {"max_tokens": _CODE_TOKENS, "grammar": self.grammar, "fixed": 1 + 2 * self.example_count}

    def parse_reply(self, reply: Reply) -> Reply:
        """Turns the model's block into a call of `run_pandas`, or else ends the turn with an answer."""
        block = _BLOCK.fullmatch(reply.text.strip())
        kind, text = block.groups() if block else ("text", reply.text)
        if kind == "text":
            return replace(reply, text=self.templated_answer() or text)
        if kind == "sql":
            from threadframe._prompt.code_blocks.repairs import repair_query  # It imports the SQL libraries.

            query = repair_query(text.strip().removesuffix(";"), self.question, self.dataset, self.inherited)
            text = f"sql({query!r})" if '"""' in query or "\\" in query else f'sql("""\n{query}\n""")'
        if self.turn_so_far and _is_no_correction(self.turn_so_far, text, self.dataset):
            return replace(reply, text=self.templated_answer())
        return replace(reply, text="", calls=(ToolCall(new_call_id(), "run_pandas", {"code": text}),))


def _describe_result(outcome: ToolOutcome) -> str:
    """The size of a result, and if it is short, each of its values with its label."""
    cell = outcome.cell
    size = format_count(cell.rows if cell else 0, "row")
    if not (cell and 0 < cell.rows == len(cell.first_rows)):
        return size
    rows = [textwrap.shorten(row, _MAX_ROW_CHARS, placeholder=" …") for row in cell.first_rows]
    return f"{size}: {'; '.join(rows)}"


def _is_no_correction(turn: Exchange, code: str, dataset: Dataset) -> bool:
    """Whether a retry repeats a cell, or swaps a value that was not found for something else."""
    if any(cell.code == code for cell in turn.cells):
        return True
    last = _last_outcome(turn)
    if last.failed or not last.cell:
        return False
    old_texts = set(_QUOTED_TEXT.findall(turn.cells[-1].code))
    new_texts = set(_QUOTED_TEXT.findall(code))
    for missing in (old_texts - new_texts) & _values_not_found(last.cell, dataset):
        is_respelt = any(is_near_match(missing, text) for text in new_texts)
        if not is_respelt and not new_texts & _other_names(missing, dataset):
            return True
    return False


def _values_not_found(cell: CellReport, dataset: Dataset) -> set[str]:
    """The values that a cell looked for, and that the data does not have."""
    missing = {value for condition in cell.absent for value in condition.values}
    if cell.missed and not missing:
        # `absent` covers neither a filter in pandas nor a `<>`.
        searches = [condition for condition in cell.conditions if condition.operator in ("=", "!=", "like")]
        sought = {value for condition in searches for value in condition.values}
        return {value for value in sought if not dataset.values.find_exact(value)}
    return missing


def _last_outcome(turn: Exchange) -> ToolOutcome:
    return [outcome for _, outcome in turn.completed_calls()][-1]


def _other_names(text: str, dataset: Dataset) -> set[str]:
    """The other names of the thing that a text names, such as its id."""
    names: set[str] = set()
    for match in dataset.values.find_exact(text):
        names.update(dataset.entities.other_names(match.table, match.column, text).values())
    return names


def _code_message(code: str) -> AIMessage:
    """A cell's code as the block that the model wrote for it."""
    query = _QUERY_CELL.fullmatch(code)
    return _block_message("sql", query[1]) if query else _block_message("python", code)


def _block_message(kind: str, text: str) -> AIMessage:
    return AIMessage(f"```{kind}\n{text}\n```")


def _question_message(turn: Exchange) -> HumanMessage:
    return HumanMessage(f"{turn.question}\n({turn.hint})" if turn.hint else turn.question)


def _describe_error(outcome: ToolOutcome) -> str:
    """What went wrong in a cell, for the model, on one line and without the lines that quote the code."""
    text = join_lines(outcome.output if outcome.failed else "", outcome.cell.advice if outcome.cell else "")
    kept = (line for line in text.splitlines() if not line.casefold().startswith("line "))
    return " ".join(" ".join(kept).split())[:_MAX_ERROR_CHARS]
