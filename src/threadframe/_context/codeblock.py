"""Code-block mode, for embedded models whose chat template has no tools.

The model continues an open code fence, and what it writes becomes a real `run_pandas` call. Once a
cell has worked, a second, short prompt asks for the sentence. Both prompts open with fixed worked
examples, which llama.cpp reads once and then reuses.
"""

from __future__ import annotations

import re
import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from threadframe._context import examples
from threadframe._context.prompt import Prompt, joined
from threadframe._context.turns import Messages, about, results
from threadframe._context.words import is_korean

RULES = (
    "You write short pandas code that answers each question about the user's DataFrames. "
    "A follow-up keeps the earlier filters, unless it replaces them. Use only the listed columns."
)
_SENTENCE_RULES = (
    "You answer the question from the result, in one short sentence, in the question's language."
)
_FENCE = "```python\n"
_MOST_CELLS = 3
_CODE_TOKENS = 160
_SENTENCE_TOKENS = 120
_SHOWN_ROWS = 3
_SHOWN_LINE_CHARS = 110
_ERROR_CHARS = 400


@dataclass(frozen=True)
class CodeBlockPrompt(Prompt):
    """Earlier turns are sent as question and code alone, so that the model has no old result to retype."""

    def at(self, turn: Messages) -> Prompt:
        done = results(turn)
        codes = [code for message in turn if (code := code_of(message))]
        stuck = len(done) >= _MOST_CELLS or len(set(codes)) < len(codes)
        if not done or (_went_wrong(done[-1]) and not stuck):
            return self
        return _SentencePrompt({"rules": _SENTENCE_RULES}, self.versions)

    def opening(self) -> Messages:
        # The user's own tables follow the examples, so that the examples stay a prefix of every request.
        own = joined({name: text for name, text in self.system.items() if name != "rules"})
        worked = [m for question, code in examples.CODE for m in (HumanMessage(question), _block(code))]
        return [
            SystemMessage(f"{RULES}\n\n{examples.TABLES}"),
            *worked,
            HumanMessage(f"New topic. {own}"),
            AIMessage("Ready."),
        ]

    def past(self, turn: Messages) -> Messages:
        code = last_working_code(turn)
        return [HumanMessage(_with_hints(turn)), _block(code)] if code else []

    def present(self, turn: Messages) -> Messages:
        sent: Messages = [HumanMessage(joined(self.facts | {"question": _with_hints(turn)}))]
        for message in turn[1:]:
            if isinstance(message, ToolMessage):
                fault = about(message).get("advice") or message.text.removeprefix("Error:\n")
                sent.append(HumanMessage(f"{fault[:_ERROR_CHARS]}\nWrite different code for: {turn[0].text}"))
            else:
                sent.append(_block(code_of(message)))
        return [*sent, AIMessage(_FENCE)]

    def options(self) -> dict[str, Any]:
        return {"stop": ["```"], "max_tokens": _CODE_TOKENS}

    def read(self, reply: AIMessage) -> AIMessage:
        call = {"name": "run_pandas", "args": {"code": reply.text.strip()}, "id": uuid.uuid4().hex[:12]}
        return AIMessage("", tool_calls=[call], usage_metadata=reply.usage_metadata)


@dataclass(frozen=True)
class _SentencePrompt(Prompt):
    def opening(self) -> Messages:
        worked = [m for asked, answer in examples.SENTENCES for m in (HumanMessage(asked), AIMessage(answer))]
        return [*super().opening(), *worked]

    def past(self, turn: Messages) -> Messages:
        return []

    def present(self, turn: Messages) -> Messages:
        subject = turn[0].additional_kwargs.get("values")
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
        return {"stop": ["\n"], "max_tokens": _SENTENCE_TOKENS, "grammar": r"root ::= [^\n` ] [^\n`]*"}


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


def _with_hints(turn: Messages) -> str:
    hints = [turn[0].additional_kwargs.get(name) for name in ("values", "tables")]
    return "\n".join([turn[0].text, *(f"# {hint}" for hint in hints if hint)])


def _block(code: str) -> AIMessage:
    return AIMessage(f"{_FENCE}{code}\n```")


def _went_wrong(result: ToolMessage) -> bool:
    return result.status == "error" or "advice" in about(result)


def _glimpse(result: ToolMessage) -> str:
    """The user sees the whole table. The sentence needs only its size and its first rows."""
    if result.status == "error":
        return "Result: the code failed"
    lines = [
        re.sub(r" {2,}", "  ", line.strip())[:_SHOWN_LINE_CHARS] for line in result.text.splitlines()[1:]
    ]
    rows = about(result).get("rows", 1)
    if rows > _SHOWN_ROWS:
        return f"Result: a table of {rows} rows"
    return "Result: " + ("nothing was found" if not rows else "\n".join(lines[: _SHOWN_ROWS + 2]))
