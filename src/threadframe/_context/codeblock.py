"""Code-block mode, for embedded models whose chat template has no tools.

The model continues an open code fence, and what it writes becomes a real `run_pandas` call. Once a
cell has worked, it is asked for a sentence. Earlier turns are sent as question and code alone.
"""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from threadframe._context.prompt import Prompt, joined, with_values
from threadframe._context.turns import Messages, about, results
from threadframe._context.words import is_korean

RULES = "You answer questions about pandas DataFrames with one short block of Python."
EXAMPLES: Messages = []
_FENCE = "```python\n"
_MOST_CELLS = 3


@dataclass(frozen=True)
class CodeBlockPrompt(Prompt):
    def past(self, turn: Messages) -> Messages:
        calls = [m for m in turn if isinstance(m, AIMessage) and m.tool_calls]
        return [HumanMessage(with_values(turn[0])), _block(calls[-1]) if calls else AIMessage(turn[-1].text)]

    def present(self, turn: Messages) -> Messages:
        sent: Messages = [HumanMessage(joined(self.facts | {"question": with_values(turn[0])}))]
        for message in turn[1:]:
            if isinstance(message, AIMessage):
                sent.append(_block(message) if message.tool_calls else AIMessage(message.text))
            elif isinstance(message, ToolMessage):
                language = "Korean" if is_korean(turn[0].text) else "English"
                step = "Fix the code." if _needs_another(message) else f"Answer in one {language} sentence."
                sent.append(HumanMessage(f"{message.text}\n{step}"))
            else:
                sent.append(HumanMessage(message.text))
        return [*sent, AIMessage(_FENCE)] if _wants_code(turn) else sent

    def options(self, turn: Messages) -> dict[str, Any]:
        return (
            {"stop": ["```"], "max_tokens": 200} if _wants_code(turn) else {"stop": ["\n"], "max_tokens": 80}
        )

    def read(self, reply: AIMessage, turn: Messages) -> AIMessage:
        if not _wants_code(turn):
            return reply
        call = {"name": "run_pandas", "args": {"code": reply.text.strip()}, "id": uuid.uuid4().hex[:12]}
        return AIMessage("", tool_calls=[call], usage_metadata=reply.usage_metadata)


def _block(message: AIMessage) -> AIMessage:
    return AIMessage(f"{_FENCE}{message.tool_calls[-1]['args'].get('code', '')}\n```")


def _needs_another(result: ToolMessage) -> bool:
    return result.status == "error" or bool(about(result).get("doubtful"))


def _wants_code(turn: Messages) -> bool:
    done = results(turn)
    return not done or (_needs_another(done[-1]) and len(done) < _MOST_CELLS)
