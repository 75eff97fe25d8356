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
_BLOCK = re.compile(r"```(\w+)\n(.*?)\s*(?:```)?\s*", re.DOTALL)
_QUERY_CELL = re.compile(r'sql\("""\n(.*)\n"""\)', re.DOTALL)
_QUOTED_TEXT = re.compile(r"'%?((?:[^'%]|'')+)%?'")
_MOST_CELLS = 3
_CODE_TOKENS = 240
_FAULT_CHARS = 320
_ROW_CHARS = 160
_PASSAGE_TOKENS = 70
"""A model in this process takes seconds to read each hundred."""
_BUDGET_FOR_EXAMPLES = 2_000


class CodeBlocks(PromptStyle):
    def build_prompt(self, situation: PromptInputs) -> Prompt:
        dataset = situation.dataset
        tables, whole = situation.tables(brief=True)
        engines = ", ".join(dict.fromkeys(table.engine or "DuckDB" for table in dataset.shown.values()))
        inherited = resolve_follow_up(situation)
        return _CodePrompt(
            system={
                "rules": RULES,
                "engines": f"Now the user's own data, in {engines}.",
                "instructions": situation.instructions,
                "tables": tables,
                "notes": situation.standing_notes,
            },
            versions=dataset.versions,
            hint=build_sql_hint(situation, inherited),
            lists_every_column=whole,
            is_brief=True,
            dataset=dataset,
            inherited=inherited,
            question=situation.turn.question,
            grammar=build_grammar(situation.turn.question, dataset),
            streams_reply=False,
            worked=len(examples.TURNS) if situation.meter.budget_tokens >= _BUDGET_FOR_EXAMPLES else 1,
        )


@dataclass(frozen=True, kw_only=True)
class _CodePrompt(Prompt):
    worked: int
    """How many examples there is room for."""
    dataset: Dataset
    question: str
    inherited: InheritedConditions
    grammar: str
    so_far: Exchange | None = None
    """The turn, once it has run a cell."""

    def for_next_call(self, turn: Exchange) -> Prompt:
        if not turn.cells:
            return self
        last = _last_outcome(turn)
        went_wrong = last.failed or bool(last.cell and (last.cell.missed or last.cell.inflated))
        return replace(
            self, so_far=turn, needs_model=went_wrong and len(turn.cells) < _MOST_CELLS and not turn.draft
        )

    def templated_answer(self) -> str:
        return write_answer(self.so_far, self.dataset) if self.so_far else ""

    def prepare_for_storage(self, turn: Exchange) -> Exchange:
        """Only the result that the answer is about is shown, and not one that a retry replaced."""
        final = final_outcome(turn) if turn.cells else None

        def marked(outcome: ToolOutcome) -> ToolOutcome:
            cell = outcome.cell
            if cell and cell.kept_as and (outcome is not final or is_spurious_zero(cell)):
                return replace(outcome, cell=replace(cell, supporting=True))
            return outcome

        steps = (replace(step, outcomes=tuple(map(marked, step.outcomes))) for step in turn.steps)
        return replace(turn, steps=tuple(steps))

    def select_context(self, facts: QuestionContext, situation: PromptInputs) -> QuestionContext:
        words, meter = extract_terms(situation.search_text), situation.meter
        brief = [replace(p, text=excerpt(p.text, words, _PASSAGE_TOKENS, meter)) for p in facts.passages[:1]]
        return replace(facts, focus=(), variables=(), passages=brief)

    def own_words(self) -> list[str]:
        return [
            RULES,
            self.system["engines"],
            examples.TABLES,
            *(text for each in examples.TURNS for text in each),
        ]

    def leading_messages(self) -> Messages:
        # The user's own tables follow the examples, so that the examples stay a prefix of every request.
        worked = examples.TURNS[: self.worked]
        return [
            SystemMessage(f"{RULES}\n\n{examples.TABLES}"),
            *(message for asked, *reply in worked for message in (HumanMessage(asked), _block(*reply))),
            HumanMessage(
                join_sections({name: text for name, text in self.system.items() if name != "rules"})
            ),
        ]

    def past(self, turn: Exchange) -> Messages:
        worked = [
            (call, outcome) for call, outcome in turn.completed_calls() if outcome.cell and not outcome.failed
        ]
        if not worked:
            return []
        call, outcome = worked[-1]
        shown = "(out of date)" if is_stale_turn(turn, self.versions) else _glimpse(outcome)
        return [_asking(turn), _as_written(call.args["code"]), HumanMessage(f"Result: {shown}")]

    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        # Shown its failed code, the model copies it.
        faults = [f"(Avoid this error: {_fault(outcome)})" for _, outcome in turn.completed_calls()]
        return [
            HumanMessage(join_sections(self.facts | {"question": join_lines(_asking(turn).text, *faults)}))
        ]

    def options(self) -> dict[str, Any]:
        return {"max_tokens": _CODE_TOKENS, "grammar": self.grammar, "fixed": 1 + 2 * self.worked}

    def read(self, reply: Reply) -> Reply:
        block = _BLOCK.fullmatch(reply.text.strip())
        kind, text = block.groups() if block else ("text", reply.text)
        if kind == "text":
            return replace(reply, text=self.templated_answer() or text)
        if kind == "sql":
            from threadframe._prompt.code_blocks.repairs import repair_query  # It imports the SQL libraries.

            query = repair_query(text.strip().removesuffix(";"), self.question, self.dataset, self.inherited)
            text = f"sql({query!r})" if '"""' in query or "\\" in query else f'sql("""\n{query}\n""")'
        if self.so_far and _is_no_correction(self.so_far, text, self.dataset):
            return replace(reply, text=self.templated_answer())
        return replace(reply, text="", calls=(ToolCall(new_call_id(), "run_pandas", {"code": text}),))


def _glimpse(outcome: ToolOutcome) -> str:
    """The size of a result, and if it is short, each of its values with its label."""
    cell = outcome.cell
    size = format_count(cell.rows if cell else 0, "row")
    if not (cell and 0 < cell.rows == len(cell.first_rows)):
        return size
    return (
        f"{size}: {'; '.join(textwrap.shorten(row, _ROW_CHARS, placeholder=' …') for row in cell.first_rows)}"
    )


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
    matches = dataset.values.find_exact(text)
    return {name for m in matches for name in dataset.entities.other_names(m.table, m.column, text).values()}


def _as_written(code: str) -> AIMessage:
    query = _QUERY_CELL.fullmatch(code)
    return _block("sql", query[1]) if query else _block("python", code)


def _block(kind: str, text: str) -> AIMessage:
    return AIMessage(f"```{kind}\n{text}\n```")


def _asking(turn: Exchange) -> HumanMessage:
    return HumanMessage(f"{turn.question}\n({turn.hint})" if turn.hint else turn.question)


def _fault(outcome: ToolOutcome) -> str:
    """Without the lines that quote the code."""
    text = join_lines(outcome.output if outcome.failed else "", outcome.cell.advice if outcome.cell else "")
    kept = (line for line in text.splitlines() if not line.casefold().startswith("line "))
    return " ".join(" ".join(kept).split())[:_FAULT_CHARS]
