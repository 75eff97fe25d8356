"""`threadframe rerun`: which of a thread's results differ on today's files."""

from __future__ import annotations

from collections import Counter

from rich.text import Text

from threadframe._analyst.exporting import table_json
from threadframe._analyst.rerunning import rerun
from threadframe._frontends.terminal.activity import waiting
from threadframe._frontends.terminal.commands import opened_archive
from threadframe._frontends.terminal.plan import Flags, make_plan
from threadframe._frontends.terminal.screen import Screen, one_line
from threadframe._frontends.terminal.tables import show_frame
from threadframe._frontends.terminal.turns import show_code
from threadframe._text import counted

_STYLES = {"same": "green", "changed": "bold yellow", "failed": "bold red"}


def run_again(flags: Flags, as_json: bool) -> bool:
    """Returns whether every cell ran."""
    screen = Screen()
    out = screen.out
    with opened_archive() as archive, waiting(screen, "Running the thread's cells"):
        plan = make_plan(flags, archive)
        cells = rerun(archive, plan.key, plan.data, plan.settings)
    if as_json:
        out.json([vars(c) | {"before": table_json(c.before), "after": table_json(c.after)} for c in cells])
    for cell in () if as_json else cells:
        status = (cell.status.ljust(len("changed")), _STYLES[cell.status])
        out.say(Text.assemble(status, (f"  turn {cell.turn}  ", "dim"), one_line(cell.question)))
        if cell.status == "failed":
            show_code(out, cell.code)
            out.say(cell.error.strip(), "red", lead="  ")
        elif cell.status == "changed" and table_json(cell.before) == table_json(cell.after):
            out.line("Its chart or printed text changed.", "dim")
        elif cell.status == "changed":
            for label, frame in (("before", cell.before), ("now", cell.after)):
                out.line(f"{label}:" + (" no result" if frame is None else ""), "dim")
                if frame is not None:
                    show_frame(out, frame)
        if cell.status != "same":
            out.line()
    counts: Counter[str] = Counter(cell.status for cell in cells)
    outcome = ", ".join(f"{counts[status]:,} {status}" for status in _STYLES)
    screen.tell(f"{counted(len(cells), 'cell')}: {outcome}. No model was called.")
    return not counts["failed"]
