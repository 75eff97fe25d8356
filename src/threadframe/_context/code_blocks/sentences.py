"""A small model's sentence about its result, and the plain caption that stands in for one."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from threadframe._context.code_blocks.examples import SENTENCES
from threadframe._context.messages import Messages
from threadframe._context.prompt import Prompt
from threadframe._language.words import STOP_WORDS, fold, is_korean, without_particles
from threadframe._text import counted
from threadframe._turns import Exchange, Outcome, Reply, Versions

_RULES = "You state the result as the answer to the question, in one short sentence. You add nothing to it."
_CAPTIONS = {
    "failed": ("I could not work that out. Try other words.", "계산하지 못했습니다. 다르게 물어봐 주세요."),
    "empty": ("Nothing matches.", "해당하는 데이터가 없습니다."),
    "chart": ("Here is the chart.", "차트를 그렸습니다."),
    "long": ("Found {rows} rows.", "{rows}건을 찾았습니다."),
    "short": ("Result: {values}", "결과: {values}"),
}
_FILLERS = STOP_WORDS - {"no", "not"}
_LINE_CHARS = 160
_SENTENCE_TOKENS = 70


@dataclass(frozen=True, kw_only=True)
class SentencePrompt(Prompt):
    turn: Exchange

    @classmethod
    def of(cls, turn: Exchange, versions: Versions) -> SentencePrompt:
        worded = _kind(turn) == "short" and not turn.draft
        return cls(system={"rules": _RULES}, versions=versions, turn=turn, needs_model=worded)

    def caption(self) -> str:
        return caption(self.turn)

    def opening(self) -> Messages:
        worked = ((_asking(*asked), AIMessage(reply)) for *asked, reply in SENTENCES)
        return [SystemMessage(_RULES), *chain.from_iterable(worked)]

    def past(self, turn: Exchange) -> Messages:
        return []

    def present(self, turn: Exchange, clip: Callable[[str], str]) -> Messages:
        return [_asking(turn.question, _values(_shown(turn)))]

    def read(self, reply: Reply) -> Reply:
        """It must state a value of the result, and add no word but the verb that ends a Korean sentence."""
        values = _values(_shown(self.turn))
        gives = _words(reply.text) & _words(" ".join(re.findall(r" = (.*?)(?:, |$)", values)))
        body, _, last = reply.text.strip().rpartition(" ")
        new = _words(body + re.sub(r"[가-힣]+", "", f" {last}")) - _words(f"{self.turn.question} {values}")
        if new or "=" in body or last.endswith("?") or not (gives and body):
            return replace(reply, text=self.caption())
        # A number from the wrong column reads well in the question's words, so that column is named.
        named = _words(" ".join([reply.text, *re.findall(r"AS (\S+)", self.turn.cells[-1].code)]))
        unnamed = any(w and not w & named for w in map(_words, re.findall(r"([^=,(]+) = -?\d", values)))
        return replace(reply, text=f"{reply.text.strip()} ({values})") if unnamed else reply

    def options(self) -> dict[str, Any]:
        return {"max_tokens": _SENTENCE_TOKENS, "stop": ["\n"], "grammar": r"root ::= [^\n`| ] [^\n`|]*"}


def caption(turn: Exchange) -> str:
    outcome = _shown(turn)
    rows = outcome.cell.rows if outcome.cell else 0
    return _CAPTIONS[_kind(turn)][is_korean(turn.question)].format(rows=f"{rows:,}", values=_values(outcome))


def glimpse(outcome: Outcome) -> str:
    """The size of a result, and if it is short, each of its values with its label."""
    cell = outcome.cell
    size = counted(cell.rows if cell else 0, "row")
    return f"{size}: {_values(outcome)}" if cell and 0 < cell.rows == len(cell.first_rows) else size


def _words(text: str) -> set[str]:
    """Numbers without their units, and other words by how they begin."""
    found = re.findall(r"(\d[\d,.]*\d|\d)[가-힣]*|([^\W\d_]+|[$€£₩])", fold(text))
    numbers = {number.replace(",", "").lstrip("0") or "0" for number, _ in found if number}
    words = (word for _, word in found if word and word not in _FILLERS)
    return numbers | {without_particles(word)[-1][:2] if is_korean(word) else word[:4] for word in words}


def _asking(question: str, values: str) -> HumanMessage:
    language = "Korean" if is_korean(question) else "English"
    return HumanMessage(f"Question: {question}\nResult: {values}\nAnswer in {language}.")


def _shown(turn: Exchange) -> Outcome:
    """A result that found nothing still stands, if the attempt to mend it failed."""
    outcomes = [outcome for _, outcome in turn.done()]
    return next((outcome for outcome in reversed(outcomes) if not outcome.failed), outcomes[-1])


def _kind(turn: Exchange) -> str:
    outcome = _shown(turn)
    cell = outcome.cell
    if cell and cell.drew:
        return "chart"
    if outcome.failed or not (cell and cell.kept_as):
        return "failed"
    if not cell.rows or cell.found_nothing:
        return "empty"
    # Of several rows, the model mixes up which value is whose.
    return "short" if cell.rows == 1 and cell.first_rows else "long"


def _values(outcome: Outcome) -> str:
    rows = outcome.cell.first_rows if outcome.cell else ()
    return "; ".join(textwrap.shorten(row, _LINE_CHARS, placeholder=" …") for row in rows)
