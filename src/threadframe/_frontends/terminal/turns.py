"""Asks a question, and shows the turn as it happens."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing

from rich.syntax import Syntax
from rich.text import Text

from threadframe._frontends.terminal.activity import waiting
from threadframe._frontends.terminal.grid import clip
from threadframe._frontends.terminal.screen import Pane, Screen, one_line
from threadframe._frontends.terminal.session import Session
from threadframe._frontends.terminal.usage import usage_text
from threadframe._records import (
    CellFinished,
    CellStarted,
    DraftDiscarded,
    ModelCalled,
    Progress,
    TextDelta,
    ToolStarted,
    Turn,
    TurnFinished,
)
from threadframe._text import counted, safe

_CODE_LINES = 12
_ERROR_NAME = re.compile(r"^\w+(Error|Exception)\b.*", re.MULTILINE)
# Only this much Markdown is drawn. A full renderer would swallow <b>, renumber lists and hide links.
_BOLD = re.compile(r"(?<![\w*-])\*\*(?=[^\s*-])([^\n*]+?)(?<=\S)\*\*(?!\*)")


def answer(session: Session, question: str, *, as_json: bool) -> None:
    screen = session.screen
    session.wait(session.ready)
    session.tell_of_fallback()
    turn = _watch(session, question)
    if as_json:
        from threadframe._analyst.exporting import turn_json

        about = {"thread_id": session.key.thread_id, "model": session.service.model.name}
        screen.out.json(about | turn_json(turn), indent=None)
    else:
        _show_answer(screen, turn)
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
    session.requests, draft = [], ""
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


def _show_answer(screen: Screen, turn: Turn) -> None:
    from threadframe._frontends.terminal.tables import cell_text, show_frame

    out, frame = screen.out, turn.df
    if frame is not None and frame.shape == (1, 1):
        screen.err.line(clip(f"  = {one_line(cell_text(frame.iloc[0, 0]))}", screen.err.width), "dim")
    if turn.code and out.on_terminal:
        screen.err.line()
    if frame is not None and frame.shape != (1, 1) and out.on_terminal:
        # On a terminal the answer comes last, where the eye is; in a pipe first, where `head` is.
        show_frame(out, frame)
        out.line()
    if out.on_terminal:
        out.say(styled(turn.answer, turn.untraced))
    else:
        out.console.file.write(safe(turn.answer) + "\n")
        out.console.file.flush()
        if frame is not None and frame.shape != (1, 1):
            out.line()
            show_frame(out, frame)
    for chart in turn.charts:
        out.line(Text.assemble(("Chart: ", "dim"), one_line(chart)))


def styled(answer: str, untraced: Sequence[str]) -> Text:
    parts = _BOLD.split(safe(answer))
    text = Text.assemble(*((part, "bold" if place % 2 else "") for place, part in enumerate(parts)))
    for number in untraced:
        text.highlight_regex(rf"(?<![\d.,]){re.escape(number)}(?![.,]?\d)", "bold yellow underline")
    return text
