"""Checks the page's screens with axe-core, for sideways scrolling, and for what Tab cannot reach.

    npm install --prefix /tmp/axe axe-core
    python scripts/check_accessibility.py /tmp/axe/node_modules/axe-core/axe.min.js

It runs the real server with a scripted model: wide, light and in English, and then 360 px wide, dark and in
Korean. Every dialog that a button of the frame opens is checked, so a new one needs no change here.

For `--firefox`, Playwright must suit that Firefox's version: 1.60 drives Firefox 153, and 1.64 does not.
"""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Locator, Page, sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from gemini_server import GeminiServer, call, daily_quota, text

SETUPS: dict[str, dict[str, Any]] = {
    "wide": {"locale": "en-US", "color_scheme": "light", "viewport": {"width": 1280, "height": 800}},
    "phone": {"locale": "ko-KR", "color_scheme": "dark", "viewport": {"width": 360, "height": 740}},
}
# Playwright cannot set these in an ordinary Firefox, which therefore stays light.
UNEMULATED = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
SALES = "지점,날짜,금액\n강남,01/02/2026,1200\n부산,03/04/2026,900\n"
CODE = "totals = 매출.groupby('지점')['금액'].sum()\ntotals.plot.bar()\ntotals"
DIALOG_BUTTONS = ":is(main > header, #side) button:not(#new, #menu, #fork, #theme, #language)"
BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE_MS = 30_000

RUN_AXE = """async () => (await axe.run()).violations.flatMap(
    ({ id, nodes }) => nodes.map(({ target, failureSummary }) => `${id}: ${target}: ${failureSummary}`))"""
FIND_TOO_WIDE = """() => [...document.querySelectorAll("html, #scroll, dialog[open]")]
    .filter((box) => box.scrollWidth > box.clientWidth).map((box) => `scrolls sideways: ${box.localName}`)"""
LIST_CONTROLS = """() => {
    const scope = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
    const all = scope.querySelectorAll("a[href], button, input:not([type=radio]), select, textarea, summary");
    const isUsable = (node) => node.checkVisibility() && !node.disabled && !node.closest("[inert]");
    const controls = [...all].filter(isUsable);
    window.unreached = new Set(controls);
    controls[0].focus();
    return controls.length;
}"""
COUNT_UNREACHED = """() => {
    unreached.delete(document.activeElement);
    return [...unreached].filter((node) => node.isConnected).length;
}"""
FIND_UNREACHED = """() => [...unreached].filter((node) => node.isConnected)
    .map((node) => `Tab does not reach: ${node.outerHTML.slice(0, 80)}`)"""


@contextmanager
def serve(gemini: GeminiServer) -> Iterator[str]:
    """Runs `threadframe web` on an empty home, and gives its link."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"THREADFRAME_HOME": f"{folder}/home", "THREADFRAME_EXTRACT_NOTES": "0"}
        environment = {name: value for name, value in os.environ.items() if "THREADFRAME_" not in name}
        command = [sys.executable, "-m", "threadframe", "web", "--no-browser", "--port", "0"]
        with subprocess.Popen(
            command, cwd=folder, env=environment | gemini.environment | settings, stdout=subprocess.PIPE
        ) as server:
            try:
                assert server.stdout
                yield server.stdout.readline().decode().strip()
            finally:
                server.send_signal(signal.SIGINT)


def visit_screens(page: Page, gemini: GeminiServer) -> Iterator[str]:
    """Goes from screen to screen, and yields each one's name while it is shown."""
    page.locator("#welcome h1").wait_for()
    yield "welcome"
    file: Any = {"name": "매출.csv", "mimeType": "text/csv", "buffer": SALES.encode()}
    page.locator("#welcome input[type=file]").set_input_files(file)
    page.locator("#welcome .grid table").first.wait_for()
    yield "tables"
    gemini.add(call(code=CODE), text("강남 1,200, 부산 900."), daily_quota())
    for question, outcome in (("지점별 매출은?", "#turns .grid table"), ("합계는?", "#live .fault")):
        page.locator("#question").fill(question)
        page.locator("#question").press("Enter")
        page.locator(outcome).wait_for()
        page.locator("#stop").wait_for(state="hidden")
    yield "conversation"
    for button in [page.locator("button.number").first, *page.locator(DIALOG_BUTTONS).all()]:
        reveal(page, button)
        button.press("Enter")
        page.locator("dialog[open]").wait_for()
        page.locator("dialog[open] .working").first.wait_for(state="detached")
        yield f"dialog-{button.get_attribute('id') or button.inner_text()}"
        page.keyboard.press("Escape")
        page.locator("dialog").wait_for(state="detached")
    reveal(page, page.locator("#search"))
    page.locator("#search").fill("매출")
    page.locator("#threads mark").wait_for()
    yield "search"


def reveal(page: Page, control: Locator) -> None:
    """On a narrow screen, opens or closes the menu so that the control can be used."""
    if not control.is_visible():
        page.locator("#menu").press("Enter")
    elif control.evaluate("node => Boolean(node.closest('[inert]'))"):
        page.locator("#new").press("Escape")


def find_faults(page: Page) -> list[str]:
    """Returns what is wrong with the screen that is shown."""
    faults: list[str] = page.evaluate(RUN_AXE) + page.evaluate(FIND_TOO_WIDE)
    controls = page.evaluate(LIST_CONTROLS)
    for _ in range(2 * controls):  # Tab also stops at boxes that scroll.
        if not page.evaluate(COUNT_UNREACHED):
            break
        page.keyboard.press("Tab")
    faults += page.evaluate(FIND_UNREACHED)
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("axe", type=Path, help="the path of axe.min.js")
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot of each screen")
    parser.add_argument("--firefox", type=Path, help="the path of a Firefox to use in place of Chromium")
    arguments = parser.parse_args()
    total = 0
    with sync_playwright() as playwright:
        if arguments.firefox:
            browser = playwright.firefox.launch(channel="moz-firefox", executable_path=arguments.firefox)
        else:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        for setup, wanted in SETUPS.items():
            options = wanted | UNEMULATED if arguments.firefox else wanted
            with GeminiServer() as gemini, serve(gemini) as link, browser.new_context(**options) as context:
                context.set_default_timeout(PATIENCE_MS)
                context.add_init_script(path=arguments.axe)
                page = context.new_page()
                page.goto(link)
                for screen in visit_screens(page, gemini):
                    if arguments.pictures:
                        page.screenshot(path=arguments.pictures / f"{setup}-{screen}.png")
                    faults = find_faults(page)
                    total += len(faults)
                    print(f"{setup} {screen}: {len(faults) or 'ok'}", *faults, sep="\n  ", flush=True)
    return 1 if total else 0


if __name__ == "__main__":
    sys.exit(main())
