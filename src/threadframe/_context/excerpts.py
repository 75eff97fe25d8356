"""Excerpts that show why a text matched."""

from __future__ import annotations

import re
from collections.abc import Collection

from threadframe._context.meter import Meter
from threadframe._context.turns import STALE, is_stale_turn
from threadframe._language.search import TextIndex
from threadframe._turns import Exchange, Versions

_SHORT_CODE_CHARS = 160
_RECIPE_TOKENS = 70
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s+|\n+")


def excerpt(text: str, wanted: Collection[str], tokens: int, meter: Meter) -> str:
    """The text on one line, or as many of its best-matching sentences as fit, in their order."""
    sentences = [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    whole = " ".join(sentences)
    if meter.head(whole, tokens) == whole:
        return whole
    best = TextIndex(sentences).search(wanted) or [0]
    # A sentence's neighbours often hold the figure that it speaks of.
    order = dict.fromkeys(n for hit in best for n in (hit, hit + 1, hit - 1) if 0 <= n < len(sentences))
    chosen = set(meter.take((sentences[n] for n in order), tokens))
    if sentences[best[0]] not in chosen:
        return meter.clip(sentences[best[0]], tokens)
    return " … ".join(dict.fromkeys(sentence for sentence in sentences if sentence in chosen))


def recalled(turn: Exchange, wanted: Collection[str], tokens: int, meter: Meter, current: Versions) -> str:
    """An old turn, on one line of about `tokens` tokens."""
    stale = f" {STALE}" if is_stale_turn(turn, current) else ""
    question = excerpt(turn.question, wanted, tokens * 3 // 5, meter)
    answer = excerpt(turn.answer, wanted, tokens - meter.text(question), meter)
    line = f"Turn {turn.number}{stale}. User: {question} | You: {answer}"
    if turn.untraced:
        line += f" (not computed: {', '.join(turn.untraced)})"
    if turn.result:
        code = next(cell.code for cell in turn.cells if cell.result == turn.result)
        made = f" = {code}" if len(code) <= _SHORT_CODE_CHARS and "\n" not in code else ""
        line += f" | {turn.result}{made}"
    return line


def recipe(turn: Exchange, wanted: Collection[str], meter: Meter) -> str:
    """A turn of another thread, with the whole code of each cell that worked."""
    question, answer = (excerpt(text, wanted, _RECIPE_TOKENS, meter) for text in (turn.question, turn.answer))
    cells = (
        f"Cell{f' for {c.result}' if c.result else ''}:\n{c.code.strip()}" for c in turn.cells if not c.failed
    )
    return "\n".join([f"Turn {turn.number}. User: {question} | You: {answer}", *cells])
