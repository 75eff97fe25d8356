"""Shows how today's files differ from last time's before a rerun, and asks the user to settle each doubt."""

from __future__ import annotations

import sys

from rich.text import Text

from threadframe._api.rerun.runner import Rerunner
from threadframe._errors import AnalystError
from threadframe._frontends.terminal.activity import show_spinner
from threadframe._frontends.terminal.screen import Pane, Screen, escape_line
from threadframe._keys import ThreadKey
from threadframe._notices import report_steps, reruns
from threadframe._notices.notice import Notice
from threadframe._records import RerunFinding


def review_findings(screen: Screen, rerunner: Rerunner, key: ThreadKey) -> None:
    """Prints the findings, and on a terminal asks about each. It raises if a new file is left unread."""
    can_ask = sys.stdin.isatty() and screen.err.on_terminal
    with show_spinner(screen, report_steps.CHECKING_FILES()):
        findings = rerunner.check(key)
    shown: list[Notice] = []
    while waiting := [finding for finding in findings if finding.notice not in shown]:
        finding = min(waiting, key=lambda one: bool(one.choices))
        shown.append(finding.notice)
        _show_finding(screen.err, finding)
        choice = _read_choice(screen.err, len(finding.choices)) if can_ask and finding.choices else None
        if choice is not None:
            # One answer may settle other findings too, or bring new ones to light.
            with show_spinner(screen, report_steps.CHECKING_FILES()):
                rerunner.settle(key, finding.id, choice)
                findings = rerunner.check(key)
    if not can_ask and any(finding.choices for finding in findings):
        screen.tell(report_steps.SETTLE_ON_A_TERMINAL())
    if any(reruns.UNREAD_FILE.made(finding.notice) for finding in findings):
        raise AnalystError(report_steps.STOPPED_AT_UNREAD_FILE())
    if shown:
        screen.err.line()


def _show_finding(pane: Pane, finding: RerunFinding) -> None:
    text = escape_line(pane.text(finding.notice))
    if finding.notice.kind in (reruns.FILE_RENEWED.kind, reruns.FILE_REPLACES.kind):
        pane.say(text)
    else:
        pane.say(text, "yellow", lead="! ")
    for number, choice in enumerate(finding.choices, 1):
        pane.say(escape_line(pane.text(choice)), lead=f"  {number}. ")


def _read_choice(pane: Pane, count: int) -> int | None:
    """Returns the position of the choice that the user types, or None for an empty line."""
    numbers = [str(number) for number in range(1, count + 1)]
    while True:
        pane.console.print(Text(f"{pane.text(report_steps.CHOOSE())} ", "bold"), end="", soft_wrap=True)
        reply = sys.stdin.readline().strip()
        if not reply:
            return None
        if reply in numbers:
            return numbers.index(reply)
