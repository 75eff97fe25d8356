"""Asks a question, and shows the turn as it happens."""

from __future__ import annotations

import re
import shlex
from contextlib import closing

from rich.syntax import Syntax
from rich.text import Text

from threadframe._display.turn_view import TurnView
from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.answer_text import show_markdown, style_answer
from threadframe._frontends.terminal.screen import Pane, Screen, escape_line
from threadframe._frontends.terminal.session import TerminalSession
from threadframe._frontends.terminal.text_grid import clip_to_width
from threadframe._frontends.terminal.usage import usage_text
from threadframe._notices import interface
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
)
from threadframe._text import escape_controls

_CODE_LINES = 12
_ERROR_NAME = re.compile(r"^\w+(Error|Exception)\b.*", re.MULTILINE)


def ask_and_show(session: TerminalSession, question: str, *, as_json: bool, in_chat: bool = False) -> None:
    """Asks a question in the open thread, and prints the turn or its JSON."""
    screen = session.screen
    session.wait(session.ready)
    session.warn_of_fallback()
    view = TurnView(_follow_turn(session, question), screen.out.language)
    if as_json:
        context = {"thread_id": session.key.thread_id, "model": session.service.model.name}
        screen.out.json(context | view.to_json(), indent=None)
    else:
        show_answer(screen, view, in_chat=in_chat)
    show_warnings(screen, view)
    screen.tell(usage_text(view.turn.usage, view.language))


def show_code(pane: Pane, code: str, max_lines: int | None = None) -> None:
    """Prints highlighted code, or its first `max_lines`."""
    syntax = Syntax("", "python", theme="ansi_dark", background_color="default")
    lines = list(syntax.highlight(escape_controls(code).strip("\n").expandtabs(4)).split())
    margin = "  | " if pane.console.options.ascii_only else "  │ "
    for line in lines[:max_lines]:
        pane.line(Text.assemble((margin, "dim"), line))
    if max_lines and len(lines) > max_lines:
        pane.line("  " + pane.text(interface.MORE_LINES(count=len(lines) - max_lines)), "dim")


def show_warnings(screen: Screen, view: TurnView) -> None:
    """Prints what a turn defined, and then its warnings, with its untraced numbers last."""
    for text in view.defined:
        screen.err.say(text, "cyan")
    # A fallback was shown with the model's name.
    for text in view.notices(without={"model_fallback"}):
        screen.warn(text)
    if view.turn.untraced:
        warning = interface.CHECK_UNTRACED(numbers="; ".join(view.turn.untraced))
        screen.err.say(warning, "bold yellow", lead="! ")


def _follow_turn(session: TerminalSession, question: str) -> Turn:
    """Runs the turn, and shows its cells and its draft as they come."""
    screen = session.screen
    session.requests = []
    session.next_page = None
    draft = ""
    events = session.service.events(question, session.key)
    # Closing the events is what cancels the turn, wherever Ctrl-C lands.
    with show_spinner(screen, interface.THINKING()) as activity, closing(events):
        for event in events:
            match event:
                case ModelCalled():
                    session.requests.append(event)
                    status = interface.SUMMARISING if event.purpose == "summary" else interface.THINKING
                    activity.set_status(status())
                case Progress():
                    activity.report(event)
                case TextDelta():
                    draft += event.text
                    activity.draft = style_answer(draft, ())
                    activity.set_status(interface.WRITING())
                case DraftDiscarded():
                    draft = ""
                    activity.draft = Text()
                    activity.set_status(interface.THINKING())
                case ToolStarted(name="recall"):
                    activity.set_status(interface.SEARCHING())
                case CellStarted():
                    show_code(screen.err, event.code, _CODE_LINES)
                    activity.set_status(interface.RUNNING())
                case CellFinished(failed=True):
                    _show_cell_failure(screen.err, event.output)
                case TurnFinished():
                    activity.draft = Text()
                    return event.turn
    raise AssertionError("The events of a turn end with TurnFinished")


def _show_cell_failure(pane: Pane, output: str) -> None:
    error = _ERROR_NAME.search(output)
    reason = error[0] if error else output.strip().partition("\n")[0]
    line = "  " + pane.text(interface.CELL_FAILED(reason=escape_line(reason)))
    pane.line(clip_to_width(line, pane.width), "red")


def show_result_title(pane: Pane, result: Result) -> None:
    """Prints a result's title, if it has one, and its name."""
    title = escape_line(result.title) + "  " if result.title != result.name else ""
    pane.line(Text.assemble((title, "bold cyan"), (result.name, "dim")))


def show_answer(screen: Screen, view: TurnView, *, in_chat: bool = False) -> None:
    """Prints a finished turn's results, answer and files. `in_chat` adds hints at the chat's commands."""
    from threadframe._display.table_text import is_single_value
    from threadframe._frontends.terminal.frames import show_frame

    out = screen.out
    turn = view.turn
    tables = []
    for result in turn.results:
        if result.df is not None and is_single_value(result.df):
            _show_single_value(screen, turn, result)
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
        if len(turn.results) > 1 or (out.on_terminal and result.title != result.name):
            show_result_title(out, result)
        show_frame(out, frame, name=result.name if in_chat else "")
        if out.on_terminal:
            out.line()
    if view.subject:
        screen.tell(escape_line(view.subject))
    if out.on_terminal:
        show_markdown(out, turn.answer, turn.untraced)
    if view.definitions:
        screen.tell(escape_line(view.definitions))
    if view.quoted:
        screen.tell(escape_line(view.quoted))
    _show_files(screen, turn, in_chat=in_chat)


def _show_single_value(screen: Screen, turn: Turn, result: Result) -> None:
    from threadframe._frontends.terminal.frames import single_value_text

    assert result.df is not None
    line = f"= {escape_line(single_value_text(result.df))}"
    if result.title != result.name and len(turn.results) > 1:
        line = f"{escape_line(result.title)} {line}"
    if turn.usage.model_calls:
        screen.err.line(clip_to_width(f"  {line}", screen.err.width), "dim")
    else:
        # With no model, no sentence states the value, so this line is the answer.
        screen.out.line(clip_to_width(f"  {line}", screen.out.width))


def _show_files(screen: Screen, turn: Turn, *, in_chat: bool) -> None:
    out = screen.out
    for label, paths in ((interface.CHART(), turn.charts), (interface.FILE(), turn.files)):
        for path in paths:
            out.line(Text.assemble((f"{out.text(label)}: ", "dim"), escape_line(path)))
    made = [*turn.charts, *turn.files]
    if in_chat and out.on_terminal and made:
        name = made[-1].name
        screen.tell(interface.HOW_TO_OPEN(name=escape_line(shlex.quote(name) if " " in name else name)))
