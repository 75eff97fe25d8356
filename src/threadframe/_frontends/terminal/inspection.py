"""Where a thread stands, and what lies behind its last answer."""

from __future__ import annotations

from dataclasses import replace

from rich.text import Text

from threadframe._errors import AnalystError
from threadframe._frontends.terminal.answer_text import style_answer
from threadframe._frontends.terminal.listings import format_local_time
from threadframe._frontends.terminal.live_turn import show_code, show_warnings
from threadframe._frontends.terminal.screen import Pane, escape_line
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.terminal.text_grid import GridColumn, clip_to_width, draw_grid
from threadframe._frontends.terminal.usage import usage_text
from threadframe._records import strip_read_time
from threadframe._text import format_count

_RECALLED_TURNS = 2
_RECALLED_LINES = 2


def show_thread_status(session: TerminalSession) -> None:
    """The thread, the model that answers, and any setting that changes what an answer means."""
    screen, settings = session.screen, session.service.settings
    last = session.archive.details(session.key, 1)
    name = escape_line(session.key.thread_id)
    model = session.name_model()
    parts = [
        f"Thread {name} ({format_count(last[0].turn.number, 'turn')})" if last else f"New thread {name}",
        model,
    ]
    if hidden := session.service.masking_info(session.key).line:
        parts.append(escape_line(hidden))
    if settings.today:
        parts.append(f"today is {settings.today}")
    screen.tell(" · ".join(parts))
    for notice in session.service.model.notices:
        screen.warn(notice.message)
    earlier = last[0].models[-1] if last and last[0].models else model
    if (terms := session.service.model.terms) and (not last or earlier != model):
        screen.tell(terms)
    if earlier != model and not session.service.model.on_this_machine:
        screen.warn(f"The last answer came from {earlier}. From here on, this thread is sent to {model}.")


def show_recap(session: TerminalSession) -> None:
    pane = session.screen.err
    recent = session.archive.details(session.key, _RECALLED_TURNS)
    if not recent:
        return
    pane.line()
    pane.say(f"Where you were, on {format_local_time(recent[-1].at)}:", "dim")
    for turn in (details.turn for details in recent):
        room = pane.width * _RECALLED_LINES
        pane.say(clip_to_width(escape_line(turn.question), room), "bold", lead="> ")
        pane.say(style_answer(clip_to_width(" ".join(turn.answer.split()), room), turn.untraced), lead="  ")
        if turn.untraced:
            pane.say(f"Untraced: {'; '.join(turn.untraced)}", "yellow", lead="  ! ")


def show_why(session: TerminalSession, pane: Pane, _: str) -> None:
    recent = session.archive.details(session.key, 1)
    if not recent:
        raise AnalystError("There is no answer in this thread yet.")
    last, turn = recent[0], recent[0].turn
    pane.say(Text.assemble((f"Turn {turn.number}: ", "dim"), (escape_line(turn.question), "bold")))
    for cell, code in zip(last.cells, turn.code, strict=True):
        outcome = "failed" if cell.failed else f"gave {cell.result}" if cell.result else "gave no result"
        pane.line(f"This cell {outcome}:", "dim")
        show_code(pane, code)
        for query in cell.queries:
            pane.say(escape_line(query), "dim", lead="Query: ")
    if not last.cells:
        pane.line("No cell was run.", "dim")
    catalog = session.service.catalog(refresh=True)
    current = {t.source for t in catalog.tables.values()} | {d.source for d in catalog.documents}
    for source in turn.sources:
        table = f" as {source.table}" if source.table else ""
        changed = (
            ""
            if replace(source, version=strip_read_time(source.version)) in current
            else " (changed or gone since)"
        )
        which = (
            f"read on {format_local_time(source.read_at)}" if source.read_at else f"version {source.version}"
        )
        pane.say(escape_line(f"{source.name}{table}, {which}{changed}"), lead="Source: ")
    models = ", ".join(dict.fromkeys(last.models))
    pane.say(f"{models} · today was {last.today} · {usage_text(turn.usage)}", "dim")
    if last.cells:
        pane.say(f"Sandbox: {session.service.isolation()}", "dim")
    show_warnings(session.screen, turn)


def show_prompt(session: TerminalSession, pane: Pane, _: str) -> None:
    if not session.requests:
        raise AnalystError("Requests are not stored, so there is none to show. Ask a question first.")
    model = session.service.model
    before: list[tuple[str, str]] = []
    for number, request in enumerate(session.requests, 1):
        pane.line(f"Request {number} of {len(session.requests)}, for the {request.purpose}", "bold")
        pairs = zip(before, request.messages, strict=False)
        same = next((place for place, (a, b) in enumerate(pairs) if a != b), len(before))
        if same:
            pane.line(
                f"[the first {format_count(same, 'message')} of request {number - 1}, and then]", "cyan"
            )
        elif model.tool_text and request.purpose == "answer":
            pane.line("[tools]", "cyan")
            pane.line(model.tool_text)
        for role, text in request.messages[same:]:
            pane.line(f"[{role}]", "cyan")
            pane.line(text)
        before = request.messages
        pane.line()
    parts = list(dict.fromkeys(part for request in session.requests for part in request.tokens_by_part))
    columns = [GridColumn("tokens", [*parts, "total"], never_clip=True)]
    for number, request in enumerate(session.requests, 1):
        counts = [request.tokens_by_part.get(part, 0) for part in parts]
        columns.append(
            GridColumn(f"request {number}", [f"{n:,}" for n in (*counts, sum(counts))], right=True)
        )
    method = "without a vocabulary" if session.service.counts_are_estimates() else "with tiktoken"
    draw_grid(pane, columns, [f"estimated {method}", f"the budget is {model.budget_tokens:,} a request"])


def show_variables(session: TerminalSession, pane: Pane, _: str) -> None:
    shown, more = session.service.variables(session.key)
    if not shown:
        pane.say("This thread has no variables yet.", "dim")
        return
    columns = [
        GridColumn("name", [v.name for v in shown], never_clip=True),
        GridColumn("turn", [str(v.turn) for v in shown], right=True),
        GridColumn("value", [("(stale) " if v.stale else "") + v.summary for v in shown]),
    ]
    draw_grid(pane, columns, ["older ones are not shown"] if more else [])
