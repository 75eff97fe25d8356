"""Writes a thread as one HTML file that needs nothing else."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from threadframe._display.answer_html import ANSWER_CSS, render_turn_html
from threadframe._export.transcript import Transcript

MAX_ROWS = 1_000
MAX_COLUMNS = 100
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PAGE_STYLE = """
:root { color-scheme: light dark; }
body { max-width: 56rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere;
  font-family: system-ui, "Apple SD Gothic Neo", "Malgun Gothic", "Noto Sans KR", sans-serif; }
header h1 { margin-bottom: .2em; }
header p, section > h2 span { opacity: .65; }
section { border-top: 1px solid rgba(128, 128, 128, .3); margin-top: 1.4rem; }
section > h2 { font-size: 1.1rem; white-space: pre-wrap; word-break: keep-all; }
.tf-turn h1, .tf-turn h2, .tf-turn h3 { font-size: 1rem; }
.tf-table th { position: sticky; top: 0; background: Canvas; }
@media print { .tf-turn .tf-table { max-height: none; overflow: visible; } }
"""


def html_page_head(title: str, style: str, language: str = "") -> str:
    """Returns a page up to its `<body>`, with a policy that lets it load and run nothing."""
    root = f'<html lang="{language}">' if language else "<html>"
    return (
        f'<!doctype html>\n{root}\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{style}</style>\n</head>\n<body>\n"
    )


def render_thread_html(transcript: Transcript) -> Iterator[str]:
    """Yields the page in pieces, a turn at a time."""
    yield html_page_head(transcript.title, ANSWER_CSS + _PAGE_STYLE)
    yield f"<header><h1>{escape(transcript.title)}</h1><p>{transcript.subtitle}</p></header>\n"
    for entry in transcript.entries:
        view = transcript.view(entry)
        turn = view.turn
        body = render_turn_html(view, MAX_ROWS, MAX_COLUMNS)
        heading = f"<h2><span>{turn.number}.</span> {escape(turn.question)}</h2>"
        yield f'<section id="turn-{turn.number}">{heading}{body}</section>\n'
    yield "</body>\n</html>\n"
