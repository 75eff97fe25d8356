"""Asks a question, and shows the turn as it happens."""

from __future__ import annotations

import re
import shlex
from contextlib import closing

from rich.syntax import Syntax
from rich.text import Text

from threadframe._frontends.terminal.activity import waiting
from threadframe._frontends.terminal.grid import clip
from threadframe._frontends.terminal.prose import show_prose, styled
from threadframe._frontends.terminal.screen import Pane, Screen, one_line
from threadframe._frontends.terminal.session import Session
from threadframe._frontends.terminal.usage import usage_text
from threadframe._records import (
    CellFinished,
    CellStarted,
    DraftDiscarded,
    ModelCalled,
    Progress,
    Result,
    TextDelta,
    ToolStarted,
    Turn,
    TurnFinished,
    quoted_line,
    subject_line,
)
from threadframe._text import counted, safe

_CODE_LINES = 12
_ERROR_NAME = re.compile(r"^\w+(Error|Exception)\b.*", re.MULTILINE)


def answer(session: Session, question: str, *, as_json: bool, in_chat: bool = False) -> None:
    screen = session.screen
    session.wait(session.ready)
    session.tell_of_fallback()
    turn = _watch(session, question)
    if as_json:
        from threadframe._analyst.exporting import turn_json

        about = {"thread_id": session.key.thread_id, "model": session.service.model.name}
        screen.out.json(about | turn_json(turn), indent=None)
    else:
        show_answer(screen, turn, in_chat=in_chat)
    show_doubts(screen, turn)
    screen.tell(usage_text(turn.usage))


def show_code(pane: Pane, code: str, most_lines: int | None = None) -> None:
    syntax = Syntax("", "python", theme="ansi_dark", background_color="default")
    lines = list(syntax.highlight(safe(code).strip("\n").expandtabs(4)).split())
    for line in lines[:most_lines]:
        pane.line(Text.assemble(("  | " if pane.console.options.ascii_only else "  │ ", "dim"), line))
    if most_lines and len(lines) > most_lines:
        pane.line(f"  … {counted(len(lines) - most_lines, 'more line')}", "dim")


def show_doubts(screen: Screen, turn: Turn) -> None:
    for notice in turn.warnings:
        # The model's own notice was shown with its name.
        if notice.kind not in ("untraced", "model_fallback"):
            screen.warn(notice.message)
    if turn.untraced:
        message = f"Untraced: {'; '.join(turn.untraced)}. No computation supports this, so check it."
        screen.err.say(message, "bold yellow", lead="! ")


def _watch(session: Session, question: str) -> Turn:
    screen = session.screen
    session.requests, session.next_page, draft = [], None, ""
    events = session.service.events(question, session.key)
    # Closing the events is what cancels the turn, wherever Ctrl-C lands.
    with waiting(screen, "Thinking") as activity, closing(events):
        for event in events:
            match event:
                case ModelCalled():
                    session.requests.append(event)
                    activity.doing("Summarising older turns" if event.purpose == "summary" else "Thinking")
                case Progress():
                    activity.report(event)
                case TextDelta() | DraftDiscarded():
                    draft = draft + event.text if isinstance(event, TextDelta) else ""
                    activity.draft = styled(draft, ())
                    activity.doing("Writing" if draft else "Thinking")
                case ToolStarted(name="recall"):
                    activity.doing("Searching earlier turns")
                case CellStarted():
                    show_code(screen.err, event.code, _CODE_LINES)
                    activity.doing("Running")
                case CellFinished(failed=True):
                    reason = _ERROR_NAME.search(event.output)
                    text = one_line(reason[0] if reason else event.output.strip().partition("\n")[0])
                    screen.err.line(clip(f"  failed: {text}", screen.err.width), "red")
                case TurnFinished():
                    activity.draft = Text()
                    return event.turn
    raise AssertionError("The events of a turn end with TurnFinished")


def show_title(pane: Pane, result: Result) -> None:
    title = one_line(result.title) + "  " if result.title != result.name else ""
    pane.line(Text.assemble((title, "bold cyan"), (result.name, "dim")))


def show_answer(screen: Screen, turn: Turn, *, in_chat: bool = False) -> None:
    from threadframe._display.tables import is_single
    from threadframe._frontends.terminal.tables import show_frame, value_text

    out, tables = screen.out, []
    for result in turn.results:
        if result.df is not None and is_single(result.df):
            title = f"{one_line(result.title)} " if result.title != result.name and turn.results[1:] else ""
            # With no model, no sentence states the value.
            pane = screen.err if turn.usage.model_calls else out
            pane.line(
                clip(f"  {title}= {one_line(value_text(result.df))}", pane.width), "dim" * (pane is not out)
            )
        elif result.df is not None:
            tables.append((result, result.df))
    if turn.code and out.on_terminal:
        screen.err.line()
    # On a terminal the answer comes last, where the eye is; in a pipe first, where `head` is.
    if not out.on_terminal:
        out.console.file.write(safe(turn.answer) + "\n")
        out.console.file.flush()
    for result, frame in tables:
        if not out.on_terminal:
            out.line()
        if turn.results[1:] or (out.on_terminal and result.title != result.name):
            show_title(out, result)
        show_frame(out, frame, name=result.name if in_chat else "")
        if out.on_terminal:
            out.line()
    if turn.subject:
        screen.tell(one_line(subject_line(turn)))
    if out.on_terminal:
        show_prose(out, turn.answer, turn.untraced)
    if quoted := quoted_line(turn):
        screen.tell(one_line(quoted))
    for label, paths in (("Chart", turn.charts), ("File", turn.files)):
        for path in paths:
            out.line(Text.assemble((f"{label}: ", "dim"), one_line(path)))
    if in_chat and out.on_terminal and (made := [*turn.charts, *turn.files]):
        name = one_line(shlex.quote(made[-1].name) if " " in made[-1].name else made[-1].name)
        screen.tell(f"/open opens {name}, and /export {name} . copies it here.")
