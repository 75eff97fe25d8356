"""Tokens and cost: a line for a turn, and a table for a thread or a user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from threadframe._api.info import ThreadUsage
from threadframe._frontends.terminal.screen import Pane
from threadframe._frontends.terminal.text_grid import GridColumn, draw_grid, fits_in_pane
from threadframe._records import Usage
from threadframe._text import format_count

_BAR_CELLS = 16
_SHOWN_TURNS = 30
_SMALLEST_COST = 0.0001


def usage_text(usage: Usage) -> str:
    about = "~" if usage.estimated else ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    tokens = f"{about}{usage.input_tokens:,} tokens in{cached}, {about}{usage.output_tokens:,} out"
    parts = [tokens + (" (estimated)" if usage.estimated else ""), format_count(usage.model_calls, "call")]
    return " · ".join([*parts, _cost(usage)] if usage.cost_usd else parts)


def usage_json(used: ThreadUsage) -> dict[str, Any]:
    turns = [{"turn": number, **asdict(usage)} for number, usage in enumerate(used.turns, 1)]
    return {"turns": turns, "notes": asdict(used.notes), "total": asdict(used.total)}


def show_thread_usage(pane: Pane, used: ThreadUsage) -> None:
    turns, notes = used.turns, used.notes
    rows = [(str(number), usage) for number, usage in enumerate(turns, 1)][-_SHOWN_TURNS:]
    earlier = len(turns) - len(rows)
    remarks = [f"{format_count(earlier, 'earlier turn')} not shown, but in the total"] if earlier else []
    show_usage_table(
        pane, "turn", [*rows, ("notes", notes)] if notes.model_calls else rows, used.total, remarks
    )


def show_usage_table(
    pane: Pane, header: str, rows: Sequence[tuple[str, Usage]], total: Usage, remarks: Sequence[str] = ()
) -> None:
    if not rows:
        pane.say("Nothing has been asked yet.", "dim")
        return
    usages = [*(usage for _, usage in rows), total]
    marks = ["~" if usage.estimated else "" for usage in usages]
    columns = [
        GridColumn(header, [*(label for label, _ in rows), "total"], never_clip=True),
        GridColumn("in", [f"{m}{u.input_tokens:,}" for m, u in zip(marks, usages, strict=True)], right=True),
        GridColumn(
            "out", [f"{m}{u.output_tokens:,}" for m, u in zip(marks, usages, strict=True)], right=True
        ),
        GridColumn("cached", [f"{usage.cached_tokens:,}" for usage in usages], right=True),
        GridColumn("calls", [f"{usage.model_calls:,}" for usage in usages], right=True),
        GridColumn("cost", [_cost(usage) for usage in usages], right=True),
    ]
    most = max(1, *(usage.input_tokens for _, usage in rows))
    block = "#" if pane.console.options.ascii_only else "▇"
    for cells in (_BAR_CELLS, _BAR_CELLS // 4):
        bars = [block * max(1, round(usage.input_tokens / most * cells)) for _, usage in rows]
        chart = GridColumn("", [*bars, ""], never_clip=True, style="cyan")
        if fits_in_pane(pane, [*columns, chart]):
            columns.append(chart)
            break
    draw_grid(
        pane, columns, [*remarks, *(["~ estimated: the provider gave no count"] if total.estimated else [])]
    )


def _cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown"
    return f"<${_SMALLEST_COST}" if 0 < usage.cost_usd < _SMALLEST_COST else f"${usage.cost_usd:,.4f}"
