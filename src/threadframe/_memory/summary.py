"""The running summary of the turns that have left the window."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from langchain_core.messages import HumanMessage, SystemMessage

from threadframe._prompt.request import SUMMARY_SHARE
from threadframe._prompt.token_meter import TokenMeter
from threadframe._prompt.turn_messages import Messages
from threadframe._turns import Summary

_TASKS = {
    "summarize": "Update the summary of a data analysis conversation, so that it also covers the new turns.",
    "rotate": "Write a hand-over for an analyst who takes over this conversation and will see nothing else "
    "of it. Merge the earlier summary with the new turns, and end with the last question and its answer.",
}
_RULES = (
    "Keep the user's definitions, thresholds and decisions, the subjects under discussion, and key results "
    "with their variable names. Copy numbers and ids exactly, and add none. Use the user's language and at "
    "most {words} words. Reply with the summary alone."
)
_FRAMING_TOKENS = 40
# After an outage, the backlog is worked off over several evictions rather than in one slow turn.
_MAX_CALLS = 3


def extend_summary(
    summary: Summary,
    transcripts: Iterable[tuple[int, str]],
    policy: str,
    meter: TokenMeter,
    ask: Callable[[Messages], str],
) -> Iterator[Summary]:
    """Has a model fold numbered turns into the summary, a batch at a time.

    It yields the summary after each batch, so that a failure keeps the progress made.
    """
    summary_tokens = int(meter.limit * SUMMARY_SHARE)
    system = SystemMessage(f"{_TASKS[policy]} {_RULES.format(words=summary_tokens // 3)}")
    batch_tokens = meter.limit - meter.count_messages([system]) - summary_tokens - _FRAMING_TOKENS
    text = meter.clip(summary.text, summary_tokens)
    for calls, (through, batch) in enumerate(_batches(transcripts, batch_tokens, meter), 1):
        request = HumanMessage(f"Summary so far:\n{text or '(none)'}\n\nNew turns:\n{batch}")
        text = meter.clip(ask([system, request]).strip(), summary_tokens)
        if through:
            yield Summary(text, through)
            if calls >= _MAX_CALLS:
                return


def _batches(
    transcripts: Iterable[tuple[int, str]], batch_tokens: int, meter: TokenMeter
) -> Iterator[tuple[int, str]]:
    """Yields the text of each batch, after the number of the last turn that it completes, or 0.

    A turn that is too long for one batch is split, never cut.
    """
    batch: list[str] = []
    used = through = 0
    for number, text in transcripts:
        if batch and used + meter.count_text(text) > batch_tokens:
            yield through, "\n\n".join(batch)
            batch = []
            used = 0
        while (start := meter.head(text, batch_tokens) or text[: batch_tokens // 4]) != text:
            yield 0, start
            text = text[len(start) :]
        batch.append(text)
        used += meter.count_text(text) + 2
        through = number
    if batch:
        yield through, "\n\n".join(batch)
