"""Tokens and cost: a line for a turn, and a table for a thread or a user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from threadframe._analyst.views import ThreadUsage
from threadframe._frontends.terminal.grid import Column, draw, fits
from threadframe._frontends.terminal.screen import Pane
from threadframe._records import Usage
from threadframe._text import counted

_BAR_CELLS = 16
_SHOWN_TURNS = 30
_SMALLEST_COST = 0.0001


def usage_text(usage: Usage) -> str:
    about = "~" if usage.estimated else ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    tokens = f"{about}{usage.input_tokens:,} tokens in{cached}, {about}{usage.output_tokens:,} out"
    parts = [tokens + (" (estimated)" if usage.estimated else ""), counted(usage.model_calls, "call")]
    return " · ".join([*parts, _cost(usage)] if usage.cost_usd else parts)


def usage_json(used: ThreadUsage) -> dict[str, Any]:
    turns = [{"turn": number, **asdict(usage)} for number, usage in enumerate(used.turns, 1)]
    return {"turns": turns, "notes": asdict(used.notes), "total": asdict(used.total)}


def show_thread_usage(pane: Pane, used: ThreadUsage) -> None:
    turns, notes = used.turns, used.notes
    rows = [(str(number), usage) for number, usage in enumerate(turns, 1)][-_SHOWN_TURNS:]
    earlier = len(turns) - len(rows)
    remarks = [f"{counted(earlier, 'earlier turn')} not shown, but in the total"] if earlier else []
    show_usage(pane, "turn", [*rows, ("notes", notes)] if notes.model_calls else rows, used.total, remarks)


def show_usage(
    pane: Pane, header: str, rows: Sequence[tuple[str, Usage]], total: Usage, remarks: Sequence[str] = ()
) -> None:
    if not rows:
        pane.say("Nothing has been asked yet.", "dim")
        return
    usages = [*(usage for _, usage in rows), total]
    marks = ["~" if usage.estimated else "" for usage in usages]
    columns = [
        Column(header, [*(label for label, _ in rows), "total"], whole=True),
        Column("in", [f"{m}{u.input_tokens:,}" for m, u in zip(marks, usages, strict=True)], right=True),
        Column("out", [f"{m}{u.output_tokens:,}" for m, u in zip(marks, usages, strict=True)], right=True),
        Column("cached", [f"{usage.cached_tokens:,}" for usage in usages], right=True),
        Column("calls", [f"{usage.model_calls:,}" for usage in usages], right=True),
        Column("cost", [_cost(usage) for usage in usages], right=True),
    ]
    most = max(1, *(usage.input_tokens for _, usage in rows))
    block = "#" if pane.console.options.ascii_only else "▇"
    for cells in (_BAR_CELLS, _BAR_CELLS // 4):
        bars = [block * max(1, round(usage.input_tokens / most * cells)) for _, usage in rows]
        chart = Column("", [*bars, ""], whole=True, style="cyan")
        if fits(pane, [*columns, chart]):
            columns.append(chart)
            break
    draw(pane, columns, [*remarks, *(["~ estimated: the provider gave no count"] if total.estimated else [])])


def _cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown"
    return f"<${_SMALLEST_COST}" if 0 < usage.cost_usd < _SMALLEST_COST else f"${usage.cost_usd:,.4f}"
