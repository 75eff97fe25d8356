"""Code-block mode: the model writes one fenced block, SQL or Python, which becomes a `run_pandas` call."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._context.code_blocks import examples
from threadframe._context.code_blocks.sentences import SentencePrompt, caption, glimpse
from threadframe._context.excerpts import excerpt
from threadframe._context.focus import Spelling, hint_for, latest_day
from threadframe._context.messages import Messages
from threadframe._context.prompt import Facts, Prompt, Situation, Way, joined
from threadframe._context.turns import is_stale_turn
from threadframe._data.dataset import Dataset
from threadframe._data.sql_guide import literal
from threadframe._language.words import terms
from threadframe._models.messages import new_call_id
from threadframe._sandbox.nearness import is_akin
from threadframe._text import lines
from threadframe._turns import Exchange, Outcome, Reply, ToolCall

RULES = """\
You answer each question about the user's tables with one SQL query. A question that goes on from the last \
keeps its conditions, and one on a new subject drops them. Words that describe a whole table need no filter. \
For a yes-or-no question, select the condition. For a chart, write Python. \
Write text only for small talk."""
# A name in quotes must be a real one, unless it is being made up or sorted by.
_GRAMMAR = r"""
root ::= ("```sql\n" ("SELECT" | "WITH") query | "```python\n" [^`]+ | "```text\n" [^`0-9]+) "```"
query ::= ([^`'"] | "'" [^'`]* "'" | name | ("AS " | "BY ") any)+
any ::= ["] [^"`]+ ["] | "`" [^`\n]+ "`"
name ::= """
_MOST_NAMES = 400
_BLOCK = re.compile(r"```(\w+)\n(.*?)\s*(?:```)?\s*", re.DOTALL)
_QUERY_CELL = re.compile(r'sql\("""\n(.*)\n"""\)', re.DOTALL)
_LITERAL = re.compile(r"'%?((?:[^'%]|'')+)%?'")
_MOST_CELLS = 3
_CODE_TOKENS = 240
_FAULT_CHARS = 320
_PASSAGE_TOKENS = 70
"""A model in this process takes seconds to read each hundred."""
_BUDGET_FOR_EXAMPLES = 2_000


class CodeBlocks(Way):
    def begin(self, situation: Situation) -> Prompt:
        dataset = situation.dataset
        tables, whole = situation.tables(brief=True)
        engines = ", ".join(dict.fromkeys(table.engine or "DuckDB" for table in dataset.shown.values()))
        # A small model would put a period into a table that has no dates, and today's date into old data.
        dated = any(table.dates or table.place for table in dataset.shown.values())
        is_current = dated and latest_day((), 0, dataset, situation.today) == situation.today
        named = ", ".join(dataset.guide.named_columns(situation.turn.question))
        spelling = Spelling(literal, _bounds if dated else lambda _: "")
        hints = hint_for(situation, spelling), named and f"column {named}"
        return _CodePrompt(
            system={
                "rules": RULES,
                "date": f"Now the user's own data, in {engines}."
                + f" Today is {situation.today}." * is_current,
                "instructions": situation.instructions,
                "tables": tables,
                "notes": situation.standing_notes,
            },
            versions=dataset.versions,
            hint="; ".join(filter(None, hints)),
            lists_every_column=whole,
            table_facts=situation.tables(brief=True, ranges=False)[0],
            is_brief=True,
            dataset=dataset,
            speaks=False,
            worked=len(examples.TURNS) if situation.meter.budget_tokens >= _BUDGET_FOR_EXAMPLES else 1,
        )


@dataclass(frozen=True, kw_only=True)
class _CodePrompt(Prompt):
    worked: int
    """How many examples there is room for."""
    dataset: Dataset
    retried: Exchange | None = None

    def at(self, turn: Exchange) -> Prompt:
        if not turn.cells:
            return self
        *_, (_, last) = turn.done()
        if len(turn.cells) < _MOST_CELLS and (last.failed or (last.cell and last.cell.missed)):
            return replace(self, retried=turn)
        return SentencePrompt.of(turn, self.versions)

    def wanted(self, facts: Facts, situation: Situation) -> Facts:
        words, meter = terms(situation.subject), situation.meter
        brief = [replace(p, text=excerpt(p.text, words, _PASSAGE_TOKENS, meter)) for p in facts.passages[:1]]
        return replace(facts, focus=(), variables=(), passages=brief)

    def own_words(self) -> list[str]:
        return [*super().own_words(), examples.TABLES, *(text for each in examples.TURNS for text in each)]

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
        shown = "(out of date)" if is_stale_turn(turn, self.versions) else glimpse(outcome)
        return [_asking(turn), _as_written(call.args["code"]), HumanMessage(f"Result: {shown}")]

    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        # Shown its failed code, the model copies it.
        faults = [f"(Avoid this error: {_fault(outcome)})" for _, outcome in turn.done()]
        return [HumanMessage(joined(self.facts | {"question": lines(_asking(turn).text, *faults)}))]

    def options(self) -> dict[str, Any]:
        names = [json.dumps(name, ensure_ascii=False) for name in self.dataset.guide.quoted_names]
        grammar = _GRAMMAR + (" | ".join(names) if len(names) <= _MOST_NAMES else "any")
        return {"max_tokens": _CODE_TOKENS, "grammar": grammar, "fixed": 1 + 2 * self.worked}

    def read(self, reply: Reply) -> Reply:
        block = _BLOCK.fullmatch(reply.text.strip())
        kind, text = block.groups() if block else ("text", reply.text)
        if kind == "text":
            return replace(reply, text=caption(self.retried) if self.retried else text)
        if kind == "sql":
            query = self.dataset.mended(text.strip().removesuffix(";"))
            text = f"sql({query!r})" if '"""' in query or "\\" in query else f'sql("""\n{query}\n""")'
        if self.retried and _is_no_correction(self.retried, text):
            return replace(reply, text=caption(self.retried))
        return replace(reply, text="", calls=(ToolCall(new_call_id(), "run_pandas", {"code": text}),))


def _bounds(span: str) -> str:
    """With its last day as the end, a model would lose that day's later hours."""
    return f"period >= '{span[:10]}' and < '{date.fromisoformat(span[-10:]) + timedelta(1)}'"


def _is_no_correction(turn: Exchange, code: str) -> bool:
    """The same again; or, after a value was not found, a search for something else."""
    if any(cell.code == code for cell in turn.cells):
        return True
    before, after = ({*_LITERAL.findall(each)} for each in (turn.cells[-1].code, code))
    *_, (_, last) = turn.done()
    sought = (old for old in before - after if old in _fault(last))
    return not last.failed and any(not any(is_akin(old, new) for new in after) for old in sought)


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
