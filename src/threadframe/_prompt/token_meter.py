"""The token meter, which counts text and clips it to the budget."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from langchain_core.messages import AIMessage, BaseMessage

from threadframe._models.reasoning import thought_tokens
from threadframe._text import MAX_CHARS_PER_TOKEN

# What providers add around a message and around a tool call, on the cautious side.
_MESSAGE_TOKENS = 5
_CALL_TOKENS = 12
_MAX_SCALE = 4.0
_SCALE_STEP = 0.05
_DIGITS = re.compile(r"\d{2,}")
_CLIP_NOTE_TOKENS = 40


@dataclass(frozen=True)
class TokenMeter:
    """Counts and clips text, in the tokens of our own tokenizer.

    `scale` is how many of the provider's tokens each of ours is taken to be.
    """

    count: Callable[[str], int]
    budget_tokens: int
    splits_digits: bool = False
    scale: float = 1.0
    _cache: dict[str, int] = field(default_factory=dict, repr=False)

    @property
    def limit(self) -> int:
        """The budget in our tokens."""
        return int(self.budget_tokens / self.scale)

    def count_text(self, text: str) -> int:
        """Counts the tokens in a text."""
        if text not in self._cache:
            # o200k takes digits three at a time; Gemini and most local models take them one by one.
            runs = _DIGITS.findall(text) if self.splits_digits else []
            self._cache[text] = self.count(text) + sum(len(run) - math.ceil(len(run) / 3) for run in runs)
        return self._cache[text]

    def count_messages(self, messages: Iterable[BaseMessage]) -> int:
        """Counts the tokens in messages.

        Reasoning is left out. It cannot be cut, and so must not crowd anything out.
        """
        total = 0
        for message in messages:
            text = message.content if isinstance(message.content, str) else message.text
            total += _MESSAGE_TOKENS + self.count_text(text)
            if isinstance(message, AIMessage):
                for call in message.tool_calls:
                    arguments = json.dumps(call["args"], ensure_ascii=False)
                    total += _CALL_TOKENS + self.count_text(call["name"] + arguments)
        return total

    def next_scale(self, counted: int, reported: int, sent: Iterable[BaseMessage] = ()) -> float:
        """Returns the scale for the next request, from our count of the last one and the provider's.

        It follows the provider's count: up at once, down slowly, and never below our own.
        """
        ratio = (reported - thought_tokens(sent)) / counted
        if ratio > 1 and ratio * 1.02 > self.scale:
            return min(_MAX_SCALE, round(math.ceil(ratio * 1.04 / _SCALE_STEP) * _SCALE_STEP, 2))
        if ratio < self.scale * 0.85:
            return max(1.0, round(self.scale - _SCALE_STEP, 2))
        return self.scale

    def head(self, text: str, tokens: int) -> str:
        """Returns the longest start of the text that fits. It ends on a whole line, or else a whole word."""
        start = text[: max(0, tokens) * MAX_CHARS_PER_TOKEN]
        while start and (used := self.count_text(start)) > tokens:
            start = start[: min(len(start) - 1, len(start) * tokens // used)]
        if len(start) == len(text):
            return text
        # Half of a number would be a wrong number.
        for separator in ("\n", " "):
            if (cut := start.rfind(separator)) > len(start) // 2:
                return start[:cut]
        return start.rstrip("0123456789,.")

    def clip(self, text: str, tokens: int) -> str:
        """Returns the text if it fits, and otherwise its start and an ellipsis."""
        start = self.head(text, tokens)
        return text if start == text else self.head(start, tokens - 2) + " …"

    def clip_with_note(self, output: str, tokens: int) -> tuple[str, str]:
        """Returns the start of a tool's output and, unless that is all of it, a note of how much it is."""
        if self.head(output, tokens) == output:
            return output, ""
        shown = self.head(output, tokens - _CLIP_NOTE_TOKENS)
        lines = shown.count("\n") + 1
        total = output.count("\n") + 1
        return shown, f"[clipped: {lines} of {total} lines, {len(shown)} of {len(output)} characters shown]"

    def take_fitting(self, lines: Iterable[str], tokens: int) -> list[str]:
        """Returns the lines that fit, in order. One that is too long is passed over."""
        taken = []
        for line in lines:
            if (cost := self.count_text(line) + 1) <= tokens:
                taken.append(line)
                tokens -= cost
        return taken
