"""Code-block mode, for embedded models whose chat template has no tools.

The model continues an open code fence, and what it writes becomes a real `run_pandas` call. Once a
cell has worked, a second, short prompt asks for the sentence. Both prompts open with fixed worked
examples, which llama.cpp reads once and then reuses.
"""

from __future__ import annotations

import json
import re
import textwrap
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from threadframe._context.code_blocks import examples
from threadframe._context.code_blocks.linking import TableLinks
from threadframe._context.prompt import Prompt, joined
from threadframe._context.turns import Messages, about, results
from threadframe._language.words import is_korean

RULES = (
    "You write short pandas code that answers each question about the user's DataFrames. "
    "A follow-up keeps the earlier filters, unless it replaces them. Use only the listed columns."
)
_SENTENCE_RULES = (
    "You answer the question from the result, in one short sentence, in the question's language."
)
YES_OR_NO = "yes or no"
_FAILED = ("I could not ", "계산하지 못했")
_VERDICTS = {"Result: True": ("Yes", "네"), "Result: False": ("No", "아니요")}
_LONG_FRACTION = re.compile(r"(?<![\w.])[1-9]\d*\.\d{5,}")
_FENCE = "```python\n"
_MOST_CELLS = 3
_CODE_TOKENS = 130
_SENTENCE_TOKENS = 120
_SHOWN_ROWS = 3
_SHOWN_LINE_CHARS = 110
_ERROR_CHARS = 240
_MOST_FAULT_LINES = 3


@dataclass(frozen=True)
class CodeBlockPrompt(Prompt):
    """Earlier turns are sent as question and code alone, so that the model has no old result to retype."""

    links: TableLinks = field(kw_only=True)
    examples: Sequence[tuple[str, str]] = field(kw_only=True)
    head: str = ""
    """The cell's first lines, where the rows to start from are known."""
    start: str = ""
    """The variable that the model's own code must start from, if only one will do."""
    narrows: bool = False
    """Whether the question is about one thing, whose rows the cell first picks out on a line of its own."""

    def at(self, turn: Messages) -> Prompt:
        done = results(turn)
        codes = [code for message in turn if (code := code_of(message))]
        stuck = len(done) >= _MOST_CELLS or len(set(codes)) < len(codes)
        hinted = turn[0].additional_kwargs
        # An id that does not exist rightly matches nothing. A second try would swap in a similar one.
        missed = bool(done) and "advice" in about(done[-1]) and "absent" not in hinted
        if done and (stuck or not (missed or done[-1].status == "error")):
            return _SentencePrompt({"rules": _SENTENCE_RULES}, self.versions, grammar=_wording(turn))
        source = hinted.get("tables", "")
        if codes and done[-1].status == "error":
            source = self.links.source_for(codes[-1]) or source
        head = "" if not source or source in self.versions else f"df = {source}\n"
        if "during" in hinted and source == hinted.get("tables"):
            rows = "df" if head else source
            head += f"df = {rows}[{rows}{hinted['during']}]\n"
        return replace(self, head=head, start="df" if head else source, narrows="subject" in hinted)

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

    def past(self, turn: Messages) -> Messages:
        code = last_working_code(turn)
        return [HumanMessage(_with_values(turn)), _block(code)] if code else []

    def present(self, turn: Messages) -> Messages:
        # A small model copies failed code that it is shown, so it is shown only what was wrong.
        faults = [f"# {line}" for result in results(turn) for line in _fault(result)]
        question = "\n".join([_with_values(turn), *list(dict.fromkeys(faults))[-_MOST_FAULT_LINES:]])
        return [HumanMessage(joined(self.facts | {"question": question})), AIMessage(_FENCE + self.head)]

    def options(self) -> dict[str, Any]:
        return {
            "stop": ["```"],
            "max_tokens": _CODE_TOKENS,
            "grammar": self._grammar(),
            "fixed": 1 + 2 * len(self.examples),
        }

    def read(self, reply: AIMessage) -> AIMessage:
        code = self.head + self.links.respelled(reply.text.strip())
        call = {"name": "run_pandas", "args": {"code": code}, "id": uuid.uuid4().hex[:12]}
        return AIMessage("", tool_calls=[call], usage_metadata=reply.usage_metadata)

    def _grammar(self) -> str:
        """One expression that starts from a table that exists. Left free, the model rambles into errors."""
        names = [self.start] if self.start else [*self.versions, "last_result"]
        tables = " | ".join(json.dumps(name, ensure_ascii=False) for name in names)
        root = '"df = " table "[" rest "\\n" call "df" tail' if self.narrows else "call table tail"
        return (
            f'root ::= {root} "\\n"?\n'
            'call ::= ("len(" | "(" | "round(" | "pd.merge(")?\n'
            "tail ::= ([.[),] rest)?\n"
            'rest ::= ([^\\n`#; ] | " " [^\\n`#;=] | " == ")*\n'
            f"table ::= {tables}"
        )


@dataclass(frozen=True)
class _SentencePrompt(Prompt):
    grammar: str = field(kw_only=True)

    def opening(self) -> Messages:
        worked = [m for asked, answer in examples.SENTENCES for m in (HumanMessage(asked), AIMessage(answer))]
        return [*super().opening(), *worked]

    def past(self, turn: Messages) -> Messages:
        return []

    def present(self, turn: Messages) -> Messages:
        hinted = turn[0].additional_kwargs
        subject = f"{hinted['absent']} is not in the data" if "absent" in hinted else hinted.get("subject")
        asked = [
            f"Question: {turn[0].text}",
            f"About: {subject}" if subject else "",
            _glimpse(results(turn)[-1]),
        ]
        language = "Korean" if is_korean(turn[0].text) else "English"
        sent: Messages = [HumanMessage("\n".join(filter(None, [*asked, f"Answer in {language}."])))]
        if isinstance(turn[-1], HumanMessage):
            sent += [
                AIMessage(turn[-2].text),
                HumanMessage("Use only numbers from the result. Answer again."),
            ]
        return sent

    def options(self) -> dict[str, Any]:
        return {
            "stop": ["\n"],
            "max_tokens": _SENTENCE_TOKENS,
            "grammar": self.grammar,
            "fixed": 1 + 2 * len(examples.SENTENCES),
        }


def examples_within(tokens: int, cost: Callable[[Messages], int]) -> list[tuple[str, str]]:
    """The last of the worked examples, as many as fit. All do, unless the budget was lowered."""
    kept = list(examples.CODE)
    while len(kept) > 1 and cost(_worked(kept)) > tokens:
        del kept[0]
    return kept


def _worked(pairs: Sequence[tuple[str, str]]) -> Messages:
    return [message for question, code in pairs for message in (HumanMessage(question), _block(code))]


def code_of(message: object) -> str:
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    return str(calls[-1]["args"].get("code", "")) if calls else ""


def last_working_code(turn: Messages) -> str:
    pairs = zip(turn, turn[1:], strict=False)  # noqa: RUF007
    worked = [
        code_of(call)
        for call, result in pairs
        if isinstance(result, ToolMessage) and result.status != "error"
    ]
    return next(filter(None, reversed(worked)), "")


def _with_values(turn: Messages) -> str:
    values = turn[0].additional_kwargs.get("values")
    return f"{turn[0].text}\n# {values}" if values else str(turn[0].text)


def _fault(result: ToolMessage) -> list[str]:
    """The error and the advice, without the lines that quote the code."""
    text = about(result).get("advice") or result.text.removeprefix("Error:\n")
    return [line for line in text[:_ERROR_CHARS].splitlines() if not line.startswith(("Line ", " "))]


def _block(code: str) -> AIMessage:
    return AIMessage(f"{_FENCE}{code}\n```")


def _wording(turn: Messages) -> str:
    """The grammar of the sentence, which keeps it from contradicting the result."""
    result, korean = results(turn)[-1], is_korean(turn[0].text)
    if result.status == "error":
        return rf'root ::= "{_FAILED[korean]}" [^\n`]*'
    verdict = _VERDICTS.get(_glimpse(result))
    if verdict and turn[0].additional_kwargs.get("values", "").endswith(YES_OR_NO):
        return rf'root ::= "{verdict[korean]}," [^\n`]*'
    # Of a table that it has not seen, the model may only write a caption, or it invents the rows.
    if (rows := about(result).get("rows", 1)) > _SHOWN_ROWS:
        caption = f"{rows}건을 찾았" if korean else "Here are "
        return rf'root ::= "{caption}" [^\n`:]*'
    return r"root ::= [^\n`| ] [^\n`|]*"


def _glimpse(result: ToolMessage) -> str:
    """The user sees the whole table. The sentence needs only its size and its first rows."""
    if result.status == "error":
        return "Result: the code failed"
    text = _LONG_FRACTION.sub(lambda number: f"{float(number[0]):.2f}", result.text)
    lines = [textwrap.shorten(line, _SHOWN_LINE_CHARS, placeholder=" …") for line in text.splitlines()[1:]]
    lines = lines[1:] if lines[:1] == ["value"] else lines
    rows = about(result).get("rows", 1)
    if rows > _SHOWN_ROWS:
        return f"Result: a table of {rows} rows"
    return "Result: " + ("nothing was found" if not rows else "\n".join(lines[: _SHOWN_ROWS + 2]))
