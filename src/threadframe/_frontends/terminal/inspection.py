"""Where a thread stands, and what lies behind its last answer."""

from __future__ import annotations

from datetime import UTC, datetime

from rich.text import Text

from threadframe._context.turns import is_stale
from threadframe._errors import AnalystError
from threadframe._frontends.terminal.grid import Column, clip, draw
from threadframe._frontends.terminal.listings import when
from threadframe._frontends.terminal.screen import Pane, counted, one_line
from threadframe._frontends.terminal.session import Session
from threadframe._frontends.terminal.turns import show_code, show_doubts, styled
from threadframe._frontends.terminal.usage import usage_text
from threadframe._graph.run import budget_of
from threadframe._graph.tools import schema_text
from threadframe._storage import variables
from threadframe._storage.variables import Kind

_RECALLED_TURNS = 2
_RECALLED_LINES = 2
_LISTED_VARIABLES = {Kind.NAMED: 100, Kind.LIST: 10, Kind.VALUE: 10}


def show_standing(session: Session) -> None:
    """The thread, the model that answers, and any setting that changes what an answer means."""
    screen, settings = session.screen, session.service.settings
    thread, last = session.archive.entries(session.key, 1)
    name = one_line(session.key.thread_id)
    model = session.name_model()
    parts = [
        f"Thread {name} ({counted(thread.head, 'turn')})" if thread.head else f"New thread {name}",
        model,
    ]
    if settings.today:
        parts.append(f"today is {settings.today}")
    if settings.private_columns:
        parts.append(f"private: {', '.join(settings.private_columns)}")
    if settings.redact:
        parts.append("redacting")
    screen.tell(" · ".join(parts))
    for notice in session.service.engine.model.notices:
        screen.warn(notice.message)
    earlier = last[0].calls[-1].model if last and last[0].calls else model
    if earlier != model and not session.service.engine.model.embedded:
        screen.warn(f"The last answer came from {earlier}. From here on, this thread is sent to {model}.")


def show_recap(session: Session) -> None:
    pane = session.screen.err
    thread, entries = session.archive.entries(session.key, _RECALLED_TURNS)
    if not entries:
        return
    pane.line()
    pane.say(f"Where you were, on {when(datetime.fromtimestamp(entries[-1].at, UTC))}:", "dim")
    for turn in (session.archive.turn(thread, entry) for entry in entries):
        room = pane.width * _RECALLED_LINES
        pane.say(clip(one_line(turn.question), room), "bold", lead="> ")
        pane.say(styled(clip(" ".join(turn.answer.split()), room), turn.untraced), lead="  ")
        if turn.untraced:
            pane.say(f"Untraced: {'; '.join(turn.untraced)}", "yellow", lead="  ! ")


def show_why(session: Session, pane: Pane) -> None:
    thread, entries = session.archive.entries(session.key, 1)
    if not entries:
        raise AnalystError("There is no answer in this thread yet.")
    entry = entries[0]
    turn = session.archive.turn(thread, entry)
    pane.say(Text.assemble((f"Turn {turn.number}: ", "dim"), (one_line(turn.question), "bold")))
    for cell, code in zip(entry.cells, turn.code, strict=True):
        outcome = "failed" if cell.failed else f"gave {cell.result}" if cell.result else "gave no result"
        pane.line(f"This cell {outcome}:", "dim")
        show_code(pane, code)
    if not entry.cells:
        pane.line("No cell was run.", "dim")
    catalog = session.service.files.refresh().catalog
    current = {t.source for t in catalog.tables.values()} | {d.source for d in catalog.documents}
    for source in turn.sources:
        table = f" as {source.table}" if source.table else ""
        changed = "" if source in current else " (changed or gone since)"
        pane.say(one_line(f"{source.name}{table}, version {source.version}{changed}"), lead="Source: ")
    models = ", ".join(dict.fromkeys(call.model for call in entry.calls))
    pane.say(f"{models} · today was {entry.today} · {usage_text(turn.usage)}", "dim")
    if entry.cells:
        pane.say(f"Sandbox: {session.service.engine.sandbox.isolation().description}", "dim")
    show_doubts(session.screen, turn)


def show_prompt(session: Session, pane: Pane) -> None:
    if not session.requests:
        raise AnalystError("Requests are not stored, so there is none to show. Ask a question first.")
    engine = session.service.engine
    before: list[tuple[str, str]] = []
    for number, request in enumerate(session.requests, 1):
        pane.line(f"Request {number} of {len(session.requests)}, for the {request.purpose}", "bold")
        pairs = zip(before, request.messages, strict=False)
        same = next((place for place, (a, b) in enumerate(pairs) if a != b), len(before))
        if same:
            pane.line(f"[the first {counted(same, 'message')} of request {number - 1}, and then]", "cyan")
        elif engine.offered and request.purpose == "answer":
            pane.line("[tools]", "cyan")
            pane.line(schema_text(engine.offered))
        for role, text in request.messages[same:]:
            pane.line(f"[{role}]", "cyan")
            pane.line(text)
        before = request.messages
        pane.line()
    parts = list(dict.fromkeys(part for request in session.requests for part in request.tokens_by_part))
    columns = [Column("tokens", [*parts, "total"], whole=True)]
    for number, request in enumerate(session.requests, 1):
        counts = [request.tokens_by_part.get(part, 0) for part in parts]
        columns.append(Column(f"request {number}", [f"{n:,}" for n in (*counts, sum(counts))], right=True))
    method = "without a vocabulary" if engine.counter.estimated else "with tiktoken"
    budget = budget_of(engine.settings, engine.model)
    draw(pane, columns, [f"estimated {method}", f"the budget is {budget:,} a request"])


def show_variables(session: Session, pane: Pane) -> None:
    thread = session.archive.thread(session.key)
    with session.archive.database.read() as sql:
        found = {k: variables.newest(sql, thread, k, most + 1) for k, most in _LISTED_VARIABLES.items()}
    shown = [stored for kind, most in _LISTED_VARIABLES.items() for stored in found[kind][:most]]
    if not shown:
        pane.say("This thread has no variables yet.", "dim")
        return
    shown.sort(key=lambda stored: (stored.turn, stored.name))
    dataset = session.service.files.refresh()
    values = [
        ("(stale) " if is_stale(v.versions, dataset.versions) else "")
        + dataset.pseudonyms.reveal(v.value.summary)
        for v in shown
    ]
    columns = [
        Column("name", [stored.name for stored in shown], whole=True),
        Column("turn", [str(stored.turn) for stored in shown], right=True),
        Column("value", values),
    ]
    draw(pane, columns, ["older ones are not shown"] if sum(map(len, found.values())) > len(shown) else [])
