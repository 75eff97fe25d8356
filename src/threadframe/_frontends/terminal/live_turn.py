"""Asks a question, and shows the turn as it happens."""

from __future__ import annotations

import re
import shlex
from contextlib import closing

from rich.syntax import Syntax
from rich.text import Text

from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.answer_text import show_markdown, style_answer
from threadframe._frontends.terminal.screen import Pane, Screen, escape_line
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.terminal.text_grid import clip_to_width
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
from threadframe._text import escape_controls, format_count

_CODE_LINES = 12
_ERROR_NAME = re.compile(r"^\w+(Error|Exception)\b.*", re.MULTILINE)


def ask_and_show(session: TerminalSession, question: str, *, as_json: bool, in_chat: bool = False) -> None:
    screen = session.screen
    session.wait(session.ready)
    session.warn_of_fallback()
    turn = _watch(session, question)
    if as_json:
        from threadframe._api.exports import turn_json

        about = {"thread_id": session.key.thread_id, "model": session.service.model.name}
        screen.out.json(about | turn_json(turn), indent=None)
    else:
        show_answer(screen, turn, in_chat=in_chat)
    show_warnings(screen, turn)
    screen.tell(usage_text(turn.usage))


def show_code(pane: Pane, code: str, most_lines: int | None = None) -> None:
    syntax = Syntax("", "python", theme="ansi_dark", background_color="default")
    lines = list(syntax.highlight(escape_controls(code).strip("\n").expandtabs(4)).split())
    for line in lines[:most_lines]:
        pane.line(Text.assemble(("  | " if pane.console.options.ascii_only else "  │ ", "dim"), line))
    if most_lines and len(lines) > most_lines:
        pane.line(f"  … {format_count(len(lines) - most_lines, 'more line')}", "dim")


def show_warnings(screen: Screen, turn: Turn) -> None:
    for notice in turn.warnings:
        # The model's own notice was shown with its name.
        if notice.kind not in ("untraced", "model_fallback"):
            screen.warn(notice.message)
    if turn.untraced:
        message = f"Untraced: {'; '.join(turn.untraced)}. No computation supports this, so check it."
        screen.err.say(message, "bold yellow", lead="! ")


def _watch(session: TerminalSession, question: str) -> Turn:
    screen = session.screen
    session.requests, session.next_page, draft = [], None, ""
    events = session.service.events(question, session.key)
    # Closing the events is what cancels the turn, wherever Ctrl-C lands.
    with show_spinner(screen, "Thinking") as activity, closing(events):
        for event in events:
            match event:
                case ModelCalled():
                    session.requests.append(event)
                    activity.set_status(
                        "Summarising older turns" if event.purpose == "summary" else "Thinking"
                    )
                case Progress():
                    activity.report(event)
                case TextDelta() | DraftDiscarded():
                    draft = draft + event.text if isinstance(event, TextDelta) else ""
                    activity.draft = style_answer(draft, ())
                    activity.set_status("Writing" if draft else "Thinking")
                case ToolStarted(name="recall"):
                    activity.set_status("Searching earlier turns")
                case CellStarted():
                    show_code(screen.err, event.code, _CODE_LINES)
                    activity.set_status("Running")
                case CellFinished(failed=True):
                    reason = _ERROR_NAME.search(event.output)
                    text = escape_line(reason[0] if reason else event.output.strip().partition("\n")[0])
                    screen.err.line(clip_to_width(f"  failed: {text}", screen.err.width), "red")
                case TurnFinished():
                    activity.draft = Text()
                    return event.turn
    raise AssertionError("The events of a turn end with TurnFinished")


def show_result_title(pane: Pane, result: Result) -> None:
    title = escape_line(result.title) + "  " if result.title != result.name else ""
    pane.line(Text.assemble((title, "bold cyan"), (result.name, "dim")))


def show_answer(screen: Screen, turn: Turn, *, in_chat: bool = False) -> None:
    from threadframe._display.table_text import is_single_value
    from threadframe._frontends.terminal.frames import show_frame, single_value_text

    out, tables = screen.out, []
    for result in turn.results:
        if result.df is not None and is_single_value(result.df):
            title = (
                f"{escape_line(result.title)} " if result.title != result.name and turn.results[1:] else ""
            )
            # With no model, no sentence states the value.
            pane = screen.err if turn.usage.model_calls else out
            pane.line(
                clip_to_width(f"  {title}= {escape_line(single_value_text(result.df))}", pane.width),
                "dim" * (pane is not out),
            )
        elif result.df is not None:
            tables.append((result, result.df))
    if turn.code and out.on_terminal:
        screen.err.line()
    # On a terminal the answer comes last, where the eye is; in a pipe first, where `head` is.
    if not out.on_terminal:
        out.console.file.write(escape_controls(turn.answer) + "\n")
        out.console.file.flush()
    for result, frame in tables:
        if not out.on_terminal:
            out.line()
        if turn.results[1:] or (out.on_terminal and result.title != result.name):
            show_result_title(out, result)
        show_frame(out, frame, name=result.name if in_chat else "")
        if out.on_terminal:
            out.line()
    if turn.subject:
        screen.tell(escape_line(subject_line(turn)))
    if out.on_terminal:
        show_markdown(out, turn.answer, turn.untraced)
    if quoted := quoted_line(turn):
        screen.tell(escape_line(quoted))
    for label, paths in (("Chart", turn.charts), ("File", turn.files)):
        for path in paths:
            out.line(Text.assemble((f"{label}: ", "dim"), escape_line(path)))
    if in_chat and out.on_terminal and (made := [*turn.charts, *turn.files]):
        name = escape_line(shlex.quote(made[-1].name) if " " in made[-1].name else made[-1].name)
        screen.tell(f"/open opens {name}, and /export {name} . copies it here.")
