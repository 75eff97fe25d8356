"""Prints where a thread stands, and what lies behind its last answer."""

from __future__ import annotations

from collections.abc import Collection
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
from threadframe._notices import definitions, interface
from threadframe._notices.notice import Notice
from threadframe._records import Source, strip_read_time
from threadframe._text import format_count

_RECAP_TURNS = 2
_RECAP_LINES = 2


def show_thread_status(session: TerminalSession) -> None:
    """Prints the thread, the model that answers, and any setting that changes what an answer means."""
    screen = session.screen
    service = session.service
    last = next(iter(session.archive.details(session.key, 1)), None)
    name = escape_line(session.key.thread_id)
    model = session.announce_model_name()
    thread = (
        interface.OPEN_THREAD(thread=name, count=last.turn.number)
        if last
        else interface.NEW_THREAD(thread=name)
    )
    parts: list[str | Notice] = [thread, model]
    if masking := service.masking_info(session.key).text(screen.err.language):
        parts.append(escape_line(masking))
    if service.settings.today:
        parts.append(interface.TODAY_IS(day=str(service.settings.today)))
    screen.tell(" · ".join(map(screen.err.text, parts)))
    for notice in service.model.notices:
        screen.warn(notice)
    earlier = last.models[-1] if last and last.models else model
    if service.model.terms and (not last or earlier != model):
        screen.tell(service.model.terms)
    if earlier != model and not service.model.on_this_machine:
        screen.warn(interface.MODEL_CHANGED(earlier=earlier, model=model))


def show_recap(session: TerminalSession) -> None:
    """Prints the start of the last questions and answers, for a user who comes back to a thread."""
    pane = session.screen.err
    recent = session.archive.details(session.key, _RECAP_TURNS)
    if not recent:
        return
    pane.line()
    pane.say(interface.RECAP(time=format_local_time(recent[-1].asked_at)), "dim")
    width = pane.width * _RECAP_LINES
    for view in recent:
        turn = view.turn
        pane.say(clip_to_width(escape_line(turn.question), width), "bold", lead="> ")
        pane.say(style_answer(clip_to_width(" ".join(turn.answer.split()), width), turn.untraced), lead="  ")
        if turn.untraced:
            pane.say(interface.UNTRACED_IN_RECAP(numbers="; ".join(turn.untraced)), "yellow", lead="  ! ")


def show_why(session: TerminalSession, pane: Pane, _: str) -> None:
    """/why: prints the cells, the sources and the model behind the last answer."""
    recent = session.archive.details(session.key, 1, language=pane.language)
    if not recent:
        raise AnalystError(interface.NO_ANSWER_YET())
    (view,) = recent
    turn = view.turn
    number = pane.text(interface.TURN_NUMBER(number=str(turn.number)))
    pane.say(Text.assemble((f"{number}: ", "dim"), (escape_line(turn.question), "bold")))
    for cell in view.cells:
        if cell.failed:
            pane.line(interface.THIS_CELL_FAILED(), "dim")
        elif cell.result:
            pane.line(interface.THIS_CELL_GAVE(name=cell.result), "dim")
        else:
            pane.line(interface.THIS_CELL_GAVE_NOTHING(), "dim")
        show_code(pane, cell.code)
        for query in cell.queries:
            pane.say(escape_line(query), "dim", lead=f"{pane.text(interface.QUERY())}: ")
    if not view.cells:
        pane.line(interface.NO_CELL_RAN(), "dim")
    catalog = session.service.catalog(refresh=True)
    current = {t.source for t in catalog.tables.values()} | {d.source for d in catalog.documents}
    for source in turn.sources:
        _show_source(pane, source, current)
    for definition in turn.definitions:
        wording = definition.sql or pane.text(definitions.ERASED())
        pane.say(f"{definition.label} = {wording}", "dim")
    models = ", ".join(dict.fromkeys(view.models))
    today = pane.text(interface.TODAY_WAS(day=view.entry.today))
    pane.say(f"{models} · {today} · {usage_text(turn.usage, pane.language)}", "dim")
    if view.cells:
        pane.say(f"{pane.text(interface.SANDBOX())}: {session.service.isolation()}", "dim")
    show_warnings(session.screen, view)


def _show_source(pane: Pane, source: Source, current: Collection[Source]) -> None:
    line = source.name
    if source.table:
        line = pane.text(interface.SOURCE_AS_TABLE(source=source.name, table=source.table))
    if source.read_at:
        line += ", " + pane.text(interface.READ_ON(time=format_local_time(source.read_at)))
    else:
        line += ", " + pane.text(interface.VERSION(version=source.version))
    if replace(source, version=strip_read_time(source.version)) not in current:
        line += " " + pane.text(interface.CHANGED_SINCE())
    pane.say(escape_line(line), lead=f"{pane.text(interface.SOURCE())}: ")


def show_prompt(session: TerminalSession, pane: Pane, _: str) -> None:
    """/prompt: prints what the last question sent. Messages that a request repeats are only counted."""
    if not session.requests:
        raise AnalystError("Requests are not stored, so there is none to show. Ask a question first.")
    model = session.service.model
    before: list[tuple[str, str]] = []
    for number, request in enumerate(session.requests, 1):
        pane.line(f"Request {number} of {len(session.requests)}, for the {request.purpose}", "bold")
        pairs = zip(before, request.messages, strict=False)
        shared = next((index for index, (a, b) in enumerate(pairs) if a != b), len(before))
        if shared:
            pane.line(
                f"[the first {format_count(shared, 'message')} of request {number - 1}, and then]", "cyan"
            )
        elif model.tool_text and request.purpose == "answer":
            pane.line("[tools]", "cyan")
            pane.line(model.tool_text)
        for role, text in request.messages[shared:]:
            pane.line(f"[{role}]", "cyan")
            pane.line(text)
        before = request.messages
        pane.line()
    _show_token_counts(session, pane)


def _show_token_counts(session: TerminalSession, pane: Pane) -> None:
    model = session.service.model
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
    """/vars: prints the thread's variables and results."""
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
