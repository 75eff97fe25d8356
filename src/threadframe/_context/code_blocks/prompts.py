"""Talking in code blocks, to a model that cannot call tools.

The model continues an open code fence, and what it writes becomes a real `run_pandas` call. Once a
cell has worked, a second, short prompt asks for the sentence. Both prompts open with fixed worked
examples, which llama.cpp reads once and then reuses.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._context.code_blocks import examples
from threadframe._context.code_blocks.hints import Hints, hints, last_working_code
from threadframe._context.code_blocks.linking import TableLinks
from threadframe._context.excerpts import excerpt
from threadframe._context.focus import describe_question
from threadframe._context.messages import Messages
from threadframe._context.prompt import Facts, Prompt, Situation, Way, joined
from threadframe._data.dataset import Dataset
from threadframe._language.words import is_korean, terms
from threadframe._models.messages import new_call_id
from threadframe._text import lines
from threadframe._turns import Exchange, Outcome, Reply, ToolCall

RULES = (
    "You write short pandas code that answers each question about the user's DataFrames. "
    "A follow-up keeps the earlier filters, unless it replaces them. Use only the listed columns."
)
_QUERY_RULES = (
    "You write one short SQL query that answers each question about the user's tables. "
    "A follow-up keeps the earlier filters, unless it replaces them. Use only the listed columns."
)
_SENTENCE_RULES = (
    "You answer the question from the result, in one short sentence, in the question's language."
)
_FAILED = ("I could not ", "계산하지 못했")
_VERDICTS = {"True": ("Yes", "네"), "False": ("No", "아니요")}
_LONG_FRACTION = re.compile(r"(?<![\w.])[1-9]\d*\.\d{5,}")
_FENCE = "```python\n"
_SQL_FENCE = "```sql\n"
_QUERY_CELL = re.compile(r'sql\("""\n(.*)\n"""\)', re.DOTALL)
_MOST_CELLS = 3
_CODE_TOKENS = 130
_SENTENCE_TOKENS = 120
_SHOWN_ROWS = 3
_SHOWN_LINE_CHARS = 110
_ERROR_CHARS = 240
_MOST_FAULT_LINES = 3
_PASSAGE_TOKENS = 50
"""A model in this process takes seconds to read each hundred."""


class CodeBlocks(Way):
    def __init__(self) -> None:
        self._links: WeakKeyDictionary[Dataset, TableLinks] = WeakKeyDictionary()

    def begin(self, situation: Situation) -> Prompt:
        dataset, meter = situation.dataset, situation.meter
        links = self._links[dataset] = self._links.get(dataset) or TableLinks(dataset)
        tables, whole = situation.tables(brief=True)
        hinted = hints(situation, links)
        engines = ", ".join(dict.fromkeys(table.engine for table in dataset.shown.values() if table.place))
        if engines:
            values = describe_question(situation.turn.question, dataset.values, situation.today)
            hinted = replace(hinted, values="; ".join(values))
            tables = f"Write SQL for {engines}. {tables}"
        return (_QueryPrompt if engines else _CodePrompt)(
            system={
                "rules": _QUERY_RULES if engines else RULES,
                # Next to the question, the date would draw a small model into date arithmetic.
                "date": f"Today is {situation.today}." if links.dated() else "",
                "instructions": situation.instructions,
                "tables": tables,
                "notes": situation.standing_notes,
            },
            versions=dataset.versions,
            hint=hinted.values,
            lists_every_column=whole,
            speaks=False,
            hints=hinted,
            links=links,
            # The share is of the budget, not of the calibrated limit, so that the cached opening stays.
            examples=examples.QUERIES
            if engines
            else _examples_within(meter.budget_tokens * 9 // 20, meter.messages),
        )


@dataclass(frozen=True, kw_only=True)
class _CodePrompt(Prompt):
    """Earlier turns are sent as question and code alone, so that the model has no old result to retype."""

    hints: Hints
    links: TableLinks
    examples: Sequence[tuple[str, str]]
    head: str = ""
    """The cell's first lines, where the rows to start from are known."""
    start: str = ""
    """The variable that the model's own code must start from, if only one will do."""

    def at(self, turn: Exchange) -> Prompt:
        hinted, codes = self.hints, [cell.code for cell in turn.cells]
        source = hinted.source
        if codes:
            last = _last_outcome(turn)
            stuck = len(codes) >= _MOST_CELLS or len(set(codes)) < len(codes)
            # An id that does not exist rightly matches nothing. A second try would swap in a similar one.
            missed = last.cell and last.cell.missed and not hinted.absent
            if stuck or not (missed or last.failed):
                system, grammar = {"rules": _SENTENCE_RULES}, _wording(turn, hinted)
                return _SentencePrompt(system=system, versions=self.versions, hints=hinted, grammar=grammar)
            if last.failed:
                source = self.links.source_for(codes[-1]) or source
        head = "" if not source or source in self.versions else f"df = {source}\n"
        if hinted.during and source == hinted.source:
            rows = "df" if head else source
            head += f"df = {rows}[{rows}{hinted.during}]\n"
        return replace(self, head=head, start="df" if head else source)

    def wanted(self, facts: Facts, situation: Situation) -> Facts:
        words, meter = terms(situation.subject), situation.meter
        brief = [replace(p, text=excerpt(p.text, words, _PASSAGE_TOKENS, meter)) for p in facts.passages[:1]]
        return replace(facts, focus=(), variables=(), passages=brief)

    def own_words(self) -> list[str]:
        return [*super().own_words(), examples.TABLES, *(text for pair in self.examples for text in pair)]

    def opening(self) -> Messages:
        # The user's own tables follow the examples, so that the examples stay a prefix of every request.
        own = joined({name: text for name, text in self.system.items() if name != "rules"})
        first = next(iter(self.versions))
        return [
            SystemMessage(f"{RULES}\n\n{examples.TABLES}"),
            *_worked(self.examples),
            HumanMessage(f"Now other data. {own}\n\nShow all of {first}."),
            _block(first),
        ]

    def past(self, turn: Exchange) -> Messages:
        code = last_working_code(turn)
        return [HumanMessage(_with_hint(turn)), _block(code)] if code else []

    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        # A small model copies failed code that it is shown, so it is shown only what was wrong.
        faults = [f"# {line}" for _, outcome in turn.done() for line in _fault(outcome)]
        question = "\n".join([_with_hint(turn), *list(dict.fromkeys(faults))[-_MOST_FAULT_LINES:]])
        return [HumanMessage(joined(self.facts | {"question": question})), AIMessage(_FENCE + self.head)]

    def options(self) -> dict[str, Any]:
        return {
            "stop": ["```"],
            "max_tokens": _CODE_TOKENS,
            "grammar": self._grammar(),
            "fixed": 1 + 2 * len(self.examples),
        }

    def read(self, reply: Reply) -> Reply:
        code = self.head + self.links.respelled(reply.text.strip())
        return replace(reply, text="", calls=(ToolCall(new_call_id(), "run_pandas", {"code": code}),))

    def _grammar(self) -> str:
        """One expression that starts from a table that exists. Left free, the model rambles into errors."""
        names = [self.start] if self.start else [*self.versions, "last_result"]
        tables = " | ".join(json.dumps(name, ensure_ascii=False) for name in names)
        # For a question about one thing, the cell first picks out its rows on a line of their own.
        root = '"df = " table "[" rest "\\n" call "df" tail' if self.hints.subject else "call table tail"
        return (
            f'root ::= {root} "\\n"?\n'
            'call ::= ("len(" | "(" | "round(" | "pd.merge(")?\n'
            "tail ::= ([.[),] rest)?\n"
            'rest ::= ([^\\n`#; ] | " " [^\\n`#;=] | " == ")*\n'
            f"table ::= {tables}"
        )


@dataclass(frozen=True, kw_only=True)
class _QueryPrompt(_CodePrompt):
    """Where some table is not loaded, the model writes only the SQL, and the cell is made round it."""

    def own_words(self) -> list[str]:
        return [*super().own_words(), examples.SQL_TABLES]

    def opening(self) -> Messages:
        own = joined({name: text for name, text in self.system.items() if name != "rules"})
        return [
            SystemMessage(f"{_QUERY_RULES}\n\n{examples.SQL_TABLES}"),
            *(message for asked, query in self.examples for message in _asked(asked, query)),
            HumanMessage(f"Now other data. {own}"),
            AIMessage("Ready."),
        ]

    def past(self, turn: Exchange) -> Messages:
        query = _QUERY_CELL.fullmatch(last_working_code(turn))
        return _asked(_with_hint(turn), query[1]) if query else []

    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        return [super().present(turn, clip)[0], AIMessage(_SQL_FENCE)]

    def options(self) -> dict[str, Any]:
        return {"stop": ["```", ";"], "max_tokens": 2 * _CODE_TOKENS, "fixed": 1 + 2 * len(self.examples)}

    def read(self, reply: Reply) -> Reply:
        query = reply.text.strip()
        code = f"sql({query!r})" if '"""' in query or "\\" in query else f'sql("""\n{query}\n""")'
        return replace(reply, text="", calls=(ToolCall(new_call_id(), "run_pandas", {"code": code}),))


@dataclass(frozen=True, kw_only=True)
class _SentencePrompt(Prompt):
    hints: Hints
    grammar: str

    def opening(self) -> Messages:
        worked = [m for asked, answer in examples.SENTENCES for m in (HumanMessage(asked), AIMessage(answer))]
        return [SystemMessage(_SENTENCE_RULES), *worked]

    def own_words(self) -> list[str]:
        return [_SENTENCE_RULES, *(text for pair in examples.SENTENCES for text in pair)]

    def past(self, turn: Exchange) -> Messages:
        return []

    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        subject = f"{self.hints.absent} is not in the data" if self.hints.absent else self.hints.subject
        asked = lines(
            f"Question: {turn.question}",
            f"About: {subject}" if subject else "",
            f"Result: {_glimpse(_last_outcome(turn))}",
            f"Answer in {'Korean' if is_korean(turn.question) else 'English'}.",
        )
        if not turn.draft:
            return [HumanMessage(asked)]
        again = "Use only numbers from the result. Answer again."
        return [HumanMessage(asked), AIMessage(turn.draft.text), HumanMessage(again)]

    def options(self) -> dict[str, Any]:
        return {
            "stop": ["\n"],
            "max_tokens": _SENTENCE_TOKENS,
            "grammar": self.grammar,
            "fixed": 1 + 2 * len(examples.SENTENCES),
        }


def _examples_within(tokens: int, cost: Callable[[Messages], int]) -> list[tuple[str, str]]:
    """The last of the worked examples, as many as fit. All do, unless the budget was lowered."""
    kept = list(examples.CODE)
    while len(kept) > 1 and cost(_worked(kept)) > tokens:
        del kept[0]
    return kept


def _worked(pairs: Sequence[tuple[str, str]]) -> Messages:
    return [message for question, code in pairs for message in (HumanMessage(question), _block(code))]


def _asked(question: str, query: str) -> Messages:
    return [HumanMessage(question), AIMessage(f"{_SQL_FENCE}{query}\n```")]


def _with_hint(turn: Exchange) -> str:
    return f"{turn.question}\n# {turn.hint}" if turn.hint else turn.question


def _last_outcome(turn: Exchange) -> Outcome:
    return list(turn.done())[-1][1]


def _fault(outcome: Outcome) -> list[str]:
    """The error and the advice, without the lines that quote the code."""
    text = lines(outcome.output if outcome.failed else "", outcome.cell.advice if outcome.cell else "")
    return [line for line in text[:_ERROR_CHARS].splitlines() if not line.startswith(("Line ", " "))]


def _block(code: str) -> AIMessage:
    return AIMessage(f"{_FENCE}{code}\n```")


def _wording(turn: Exchange, hinted: Hints) -> str:
    """The grammar of the sentence, which keeps it from contradicting the result."""
    result, korean = _last_outcome(turn), is_korean(turn.question)
    if result.failed or not result.cell:
        return rf'root ::= "{_FAILED[korean]}" [^\n`]*'
    verdict = _VERDICTS.get(_glimpse(result))
    if verdict and hinted.yes_or_no:
        return rf'root ::= "{verdict[korean]}," [^\n`]*'
    # Of a table that it has not seen, the model may only write a caption, or it invents the rows.
    if (rows := result.cell.rows) > _SHOWN_ROWS:
        caption = f"{rows}건을 찾았" if korean else "Here are "
        return rf'root ::= "{caption}" [^\n`:]*'
    return r"root ::= [^\n`| ] [^\n`|]*"


def _glimpse(result: Outcome) -> str:
    """The user sees the whole table. The sentence needs only its size and its first rows."""
    cell = result.cell
    if result.failed or not cell:
        return "the code failed"
    if not 0 < cell.rows <= _SHOWN_ROWS:
        return f"a table of {cell.rows} rows" if cell.rows else "nothing was found"
    text = _LONG_FRACTION.sub(lambda number: f"{float(number[0]):.2f}", lines(result.output, cell.advice))
    shown = [textwrap.shorten(line, _SHOWN_LINE_CHARS, placeholder=" …") for line in text.splitlines()]
    return "\n".join((shown[1:] if shown[:1] == ["value"] else shown)[: _SHOWN_ROWS + 2])
