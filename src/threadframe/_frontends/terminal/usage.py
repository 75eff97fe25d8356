"""Prints tokens and cost: a line for a turn, and a table for a thread or a user."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from threadframe._api.info import ThreadUsage
from threadframe._display.turn_view import format_tokens
from threadframe._frontends.terminal.screen import Pane
from threadframe._frontends.terminal.text_grid import GridColumn, draw_grid, fits_in_pane
from threadframe._notices import interface
from threadframe._notices.notice import Language
from threadframe._records import Usage
from threadframe._text import format_count

_BAR_CELLS = 16
_SHOWN_TURNS = 30
_SMALLEST_COST = 0.0001


def usage_text(usage: Usage, language: Language) -> str:
    """Writes a turn's tokens, calls and cost on one line."""
    parts = [
        format_tokens(usage, language, prefix=_estimate_mark(usage)),
        interface.MODEL_CALLS(count=usage.model_calls).text(language),
    ]
    if usage.cost_usd:
        parts.append(_format_cost(usage))
    return " · ".join(parts)


def usage_json(used: ThreadUsage) -> dict[str, Any]:
    """Returns a thread's usage as JSON."""
    turns = [{"turn": number, **asdict(usage)} for number, usage in enumerate(used.turns, 1)]
    return {"turns": turns, "notes": asdict(used.notes), "total": asdict(used.total)}


def show_thread_usage(pane: Pane, used: ThreadUsage) -> None:
    """Prints the usage of a thread's last turns, and its total."""
    rows = [(str(number), usage) for number, usage in enumerate(used.turns, 1)][-_SHOWN_TURNS:]
    earlier = len(used.turns) - len(rows)
    remarks = [f"{format_count(earlier, 'earlier turn')} not shown, but in the total"] if earlier else []
    if used.notes.model_calls:
        rows.append(("notes", used.notes))
    show_usage_table(pane, "turn", rows, used.total, remarks)


def show_usage_table(
    pane: Pane, header: str, rows: Sequence[tuple[str, Usage]], total: Usage, remarks: Sequence[str] = ()
) -> None:
    """Prints labelled rows of usage and their total, with bars if there is space for them."""
    if not rows:
        pane.say("Nothing has been asked yet.", "dim")
        return
    usages = [*(usage for _, usage in rows), total]
    columns = [
        GridColumn(header, [*(label for label, _ in rows), "total"], never_clip=True),
        GridColumn("in", [f"{_estimate_mark(usage)}{usage.input_tokens:,}" for usage in usages], right=True),
        GridColumn(
            "out", [f"{_estimate_mark(usage)}{usage.output_tokens:,}" for usage in usages], right=True
        ),
        GridColumn("cached", [f"{usage.cached_tokens:,}" for usage in usages], right=True),
        GridColumn("calls", [f"{usage.model_calls:,}" for usage in usages], right=True),
        GridColumn("cost", [_format_cost(usage) for usage in usages], right=True),
    ]
    largest = max(1, *(usage.input_tokens for _, usage in rows))
    block = "#" if pane.console.options.ascii_only else "▇"
    for cells in (_BAR_CELLS, _BAR_CELLS // 4):
        bars = [block * max(1, round(usage.input_tokens / largest * cells)) for _, usage in rows]
        chart = GridColumn("", [*bars, ""], never_clip=True, style="cyan")
        if fits_in_pane(pane, [*columns, chart]):
            columns.append(chart)
            break
    if total.estimated:
        remarks = [*remarks, "~ estimated: the provider gave no count"]
    draw_grid(pane, columns, remarks)


def _estimate_mark(usage: Usage) -> str:
    return "~" if usage.estimated else ""


def _format_cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown"
    return f"<${_SMALLEST_COST}" if 0 < usage.cost_usd < _SMALLEST_COST else f"${usage.cost_usd:,.4f}"
