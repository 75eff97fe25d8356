"""Code-block mode: the model writes one fenced block, SQL or Python, which becomes a `run_pandas` call."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._context.code_blocks import examples
from threadframe._context.code_blocks.answers import answer, final_outcome, is_void
from threadframe._context.code_blocks.follow_ups import Inheritance, inheritance
from threadframe._context.code_blocks.grammar import grammar_for
from threadframe._context.code_blocks.hints import hints_for
from threadframe._context.excerpts import excerpt
from threadframe._context.messages import Messages
from threadframe._context.prompt import Facts, Prompt, Situation, Way, joined
from threadframe._context.turns import is_stale_turn
from threadframe._data.dataset import Dataset
from threadframe._language.words import terms
from threadframe._models.messages import new_call_id
from threadframe._sandbox.nearness import is_akin
from threadframe._text import counted, lines
from threadframe._turns import Exchange, Outcome, Reply, ToolCall

RULES = """\
You answer each question about the user's tables with one SQL query. Keep the conditions after "still". \
Join only for a column that you need. Words that describe a whole table need no filter. \
For a yes-or-no question, select the condition. For a chart, write Python. \
Write text only for small talk."""
_BLOCK = re.compile(r"```(\w+)\n(.*?)\s*(?:```)?\s*", re.DOTALL)
_QUERY_CELL = re.compile(r'sql\("""\n(.*)\n"""\)', re.DOTALL)
_LITERAL = re.compile(r"'%?((?:[^'%]|'')+)%?'")
_MOST_CELLS = 3
_CODE_TOKENS = 240
_FAULT_CHARS = 320
_ROW_CHARS = 160
_PASSAGE_TOKENS = 70
"""A model in this process takes seconds to read each hundred."""
_BUDGET_FOR_EXAMPLES = 2_000


class CodeBlocks(Way):
    def begin(self, situation: Situation) -> Prompt:
        dataset = situation.dataset
        tables, whole = situation.tables(brief=True)
        engines = ", ".join(dict.fromkeys(table.engine or "DuckDB" for table in dataset.shown.values()))
        inherited = inheritance(situation)
        return _CodePrompt(
            system={
                "rules": RULES,
                "engines": f"Now the user's own data, in {engines}.",
                "instructions": situation.instructions,
                "tables": tables,
                "notes": situation.standing_notes,
            },
            versions=dataset.versions,
            hint=hints_for(situation, inherited),
            lists_every_column=whole,
            is_brief=True,
            dataset=dataset,
            inherited=inherited,
            question=situation.turn.question,
            grammar=grammar_for(situation.turn.question, dataset),
            speaks=False,
            worked=len(examples.TURNS) if situation.meter.budget_tokens >= _BUDGET_FOR_EXAMPLES else 1,
        )


@dataclass(frozen=True, kw_only=True)
class _CodePrompt(Prompt):
    worked: int
    """How many examples there is room for."""
    dataset: Dataset
    question: str
    inherited: Inheritance
    grammar: str
    so_far: Exchange | None = None
    """The turn, once it has run a cell."""

    def at(self, turn: Exchange) -> Prompt:
        if not turn.cells:
            return self
        *_, (_, last) = turn.done()
        went_wrong = last.failed or bool(last.cell and (last.cell.missed or last.cell.inflated))
        return replace(
            self, so_far=turn, needs_model=went_wrong and len(turn.cells) < _MOST_CELLS and not turn.draft
        )

    def caption(self) -> str:
        return answer(self.so_far, self.dataset) if self.so_far else ""

    def settled(self, turn: Exchange) -> Exchange:
        """Only the result that the answer is about is shown, and not one that a retry replaced."""
        final = final_outcome(turn) if turn.cells else None

        def marked(outcome: Outcome) -> Outcome:
            cell = outcome.cell
            if cell and cell.kept_as and (outcome is not final or is_void(cell)):
                return replace(outcome, cell=replace(cell, supporting=True))
            return outcome

        steps = (replace(step, outcomes=tuple(map(marked, step.outcomes))) for step in turn.steps)
        return replace(turn, steps=tuple(steps))

    def wanted(self, facts: Facts, situation: Situation) -> Facts:
        words, meter = terms(situation.search_text), situation.meter
        brief = [replace(p, text=excerpt(p.text, words, _PASSAGE_TOKENS, meter)) for p in facts.passages[:1]]
        return replace(facts, focus=(), variables=(), passages=brief)

    def own_words(self) -> list[str]:
        return [
            RULES,
            self.system["engines"],
            examples.TABLES,
            *(text for each in examples.TURNS for text in each),
        ]

    def opening(self) -> Messages:
        # The user's own tables follow the examples, so that the examples stay a prefix of every request.
        worked = examples.TURNS[: self.worked]
        return [
            SystemMessage(f"{RULES}\n\n{examples.TABLES}"),
            *(message for asked, *reply in worked for message in (HumanMessage(asked), _block(*reply))),
            HumanMessage(joined({name: text for name, text in self.system.items() if name != "rules"})),
        ]

    def past(self, turn: Exchange) -> Messages:
        worked = [(call, outcome) for call, outcome in turn.done() if outcome.cell and not outcome.failed]
        if not worked:
            return []
        call, outcome = worked[-1]
        shown = "(out of date)" if is_stale_turn(turn, self.versions) else _glimpse(outcome)
        return [_asking(turn), _as_written(call.args["code"]), HumanMessage(f"Result: {shown}")]

    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        # Shown its failed code, the model copies it.
        faults = [f"(Avoid this error: {_fault(outcome)})" for _, outcome in turn.done()]
        return [HumanMessage(joined(self.facts | {"question": lines(_asking(turn).text, *faults)}))]

    def options(self) -> dict[str, Any]:
        return {"max_tokens": _CODE_TOKENS, "grammar": self.grammar, "fixed": 1 + 2 * self.worked}

    def read(self, reply: Reply) -> Reply:
        block = _BLOCK.fullmatch(reply.text.strip())
        kind, text = block.groups() if block else ("text", reply.text)
        if kind == "text":
            return replace(reply, text=self.caption() or text)
        if kind == "sql":
            from threadframe._context.code_blocks.repairs import repaired  # It imports the SQL libraries.

            query = repaired(text.strip().removesuffix(";"), self.question, self.dataset, self.inherited)
            text = f"sql({query!r})" if '"""' in query or "\\" in query else f'sql("""\n{query}\n""")'
        if self.so_far and _is_no_correction(self.so_far, text, self.dataset):
            return replace(reply, text=self.caption())
        return replace(reply, text="", calls=(ToolCall(new_call_id(), "run_pandas", {"code": text}),))


def _glimpse(outcome: Outcome) -> str:
    """The size of a result, and if it is short, each of its values with its label."""
    cell = outcome.cell
    size = counted(cell.rows if cell else 0, "row")
    if not (cell and 0 < cell.rows == len(cell.first_rows)):
        return size
    return (
        f"{size}: {'; '.join(textwrap.shorten(row, _ROW_CHARS, placeholder=' …') for row in cell.first_rows)}"
    )


def _is_no_correction(turn: Exchange, code: str, dataset: Dataset) -> bool:
    """The same again; or, after a value was not found, a search for something else."""
    if any(cell.code == code for cell in turn.cells):
        return True
    before, after = ({*_LITERAL.findall(each)} for each in (turn.cells[-1].code, code))
    *_, (_, last) = turn.done()
    sought = (old for old in before - after if old in _fault(last) and not after & _other_names(old, dataset))
    return not last.failed and any(not any(is_akin(old, new) for new in after) for old in sought)


def _other_names(text: str, dataset: Dataset) -> set[str]:
    """The other names of the thing that a text names, such as its id."""
    matches = dataset.values.exactly(text)
    return {name for m in matches for name in dataset.entities.other_names(m.table, m.column, text).values()}


def _as_written(code: str) -> AIMessage:
    query = _QUERY_CELL.fullmatch(code)
    return _block("sql", query[1]) if query else _block("python", code)


def _block(kind: str, text: str) -> AIMessage:
    return AIMessage(f"```{kind}\n{text}\n```")


def _asking(turn: Exchange) -> HumanMessage:
    return HumanMessage(f"{turn.question}\n({turn.hint})" if turn.hint else turn.question)


def _fault(outcome: Outcome) -> str:
    """Without the lines that quote the code."""
    text = lines(outcome.output if outcome.failed else "", outcome.cell.advice if outcome.cell else "")
    kept = (line for line in text.splitlines() if not line.casefold().startswith("line "))
    return " ".join(" ".join(kept).split())[:_FAULT_CHARS]
