"""Shows a spinner or a progress bar while the user waits."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from threadframe._frontends.terminal.screen import Screen, escape_line
from threadframe._notices.notice import Notice, Template
from threadframe._records import Progress

_BAR_CELLS = 16
_LOGGED_STEPS = 10
_MEGABYTE = 1_000_000


def progress_text(progress: Progress) -> str:
    """Writes progress on one line. The figures come first, since a narrow terminal cuts the end."""
    message = escape_line(progress.message)
    done = progress.done
    total = progress.total
    if done is None:
        return message
    if not total:
        return f"{message} ({done / _MEGABYTE:,.0f} MB)"
    share = min(1.0, done / total)
    bar = ("#" * int(share * _BAR_CELLS)).ljust(_BAR_CELLS, ".")
    size = f" ({done / _MEGABYTE:,.0f} of {total / _MEGABYTE:,.0f} MB)" if total >= _MEGABYTE else ""
    return f"{int(share * 100):3}% [{bar}] {message}{size}"


class Activity:
    """The status of slow work: on a terminal a spinner under the draft, and in a log a line a step."""

    def __init__(self, screen: Screen, live: Live | None) -> None:
        self._screen = screen
        self._live = live
        self._spinner = Spinner("line" if screen.err.console.options.ascii_only else "dots", style="cyan")
        self._logged: tuple[str, int] | None = None
        self.draft = Text()

    def set_status(self, text: str | Notice) -> None:
        """Changes the words beside the spinner. A log gets none of these."""
        if self._live:
            self._spinner.update(text=Text(escape_line(self._screen.err.text(text)), "dim"))
            self._live.update(self)

    def report_step(self, template: Template, step: int, total: int) -> None:
        """Says beside the spinner which step has begun."""
        self.set_status(template(step=step, total=total))

    def report(self, progress: Progress) -> None:
        """Shows progress. A log gets one line for each tenth."""
        step = (progress.done or 0) * _LOGGED_STEPS // progress.total if progress.total else 0
        if self._live:
            self.set_status(progress_text(progress))
        elif self._logged != (progress.message, step):
            self._logged = (progress.message, step)
            self._screen.tell(progress_text(progress))

    def __rich__(self) -> Text:
        pane = self._screen.err
        line = self._spinner.render(pane.console.get_time())
        assert isinstance(line, Text)
        line.truncate(pane.width - 1, overflow="ellipsis")
        # What has scrolled off the screen could not be taken back, so only the draft's end is shown.
        rows = list(self.draft.wrap(pane.console, pane.width - 1)) if self.draft else []
        return Text("\n").join([*rows[-max(1, pane.console.height - 2) :], line])


@contextmanager
def show_spinner(screen: Screen, text: str | Notice) -> Iterator[Activity]:
    """Shows a spinner for as long as the block runs, and then erases it."""
    console = screen.err.console
    with ExitStack() as stack:
        live = None
        if screen.err.on_terminal and not console.is_dumb_terminal:
            stack.enter_context(_no_echo())
            live = Live(console=console, transient=True, refresh_per_second=10, redirect_stdout=False)
            stack.enter_context(live)
        activity = Activity(screen, live)
        activity.set_status(text)
        yield activity


@contextmanager
def _no_echo() -> Iterator[None]:
    """Turns off the echo, so that what is typed waits for the next prompt and spares the spinner."""
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import os
    import termios
    import tty

    terminal = sys.stdin.fileno()
    try:
        # A background job that changed the terminal would be stopped.
        before = termios.tcgetattr(terminal) if os.tcgetpgrp(terminal) == os.getpgrp() else None
    except (OSError, termios.error):
        before = None
    if before:
        silent = list(before)
        silent[tty.LFLAG] &= ~termios.ECHO
        termios.tcsetattr(terminal, termios.TCSANOW, silent)
    try:
        yield
    finally:
        if before:
            termios.tcsetattr(terminal, termios.TCSANOW, before)
