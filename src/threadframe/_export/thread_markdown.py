"""Writes a thread as one Markdown file. Only the markup made here is markup: all other text is escaped."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from markdown_it.tree import SyntaxTreeNode

from threadframe._display.answer_html import png_data_uri
from threadframe._display.markdown import parse_markdown
from threadframe._display.table_text import format_table, multiline_text
from threadframe._display.turn_view import TurnView
from threadframe._export.transcript import Transcript
from threadframe._notices import interface
from threadframe._readers.own_reports import MARKDOWN_EXPORT_MARKER

MAX_ROWS = 200
MAX_COLUMNS = 50
_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|(?<!\w)#")
_BLOCK_OPENING = re.compile(r"^\s*(\d+(?=[.)](?:\s|$))|(?=[-+](?:\s|$)|-[-\s]*$|[=>]))")
_ENTITY = re.compile(r"&(?=#?\w+;)")


def render_thread_markdown(transcript: Transcript) -> Iterator[str]:
    """Yields the file in pieces, a turn at a time."""
    title = escape_markdown(transcript.title)
    yield f"{MARKDOWN_EXPORT_MARKER}\n# {title}\n\n{escape_markdown(transcript.subtitle)}\n"
    for entry in transcript.entries:
        blocks = filter(None, _turn_blocks(transcript.view(entry)))
        yield "\n" + "\n\n".join(blocks) + "\n"


def _turn_blocks(view: TurnView) -> Iterator[str]:
    yield render_question(view)
    yield escape_markdown(view.subject)
    yield render_answer(view)
    for title, frame in view.tables():
        if title:
            yield f"### {escape_markdown(title)}"
        if text := multiline_text(frame):
            yield _render_fence(text, "")
            continue
        table = format_table(frame, MAX_ROWS, MAX_COLUMNS)
        yield _render_table([list(map(escape_markdown, line)) for line in table.lines], table.numeric)
        yield table.remark_line(view.language)
    for png in view.chart_images():
        yield f"![{interface.CHART().text(view.language)}]({png_data_uri(png)})"
    for name in view.file_labels():
        yield f"{interface.FILE().text(view.language)}: {escape_markdown(name)}"
    for code in view.turn.code:
        yield _render_fence(code, "python")
    yield f"*{escape_markdown(view.footer)}*"


def render_question(view: TurnView) -> str:
    """Writes the question's first line as a heading, and any others as paragraphs."""
    first, *rest = view.turn.question.splitlines() or [""]
    blocks = [f"## {view.turn.number}. {escape_markdown(first)}"]
    blocks += [_escape_block_opening(escape_markdown(line)) for line in rest if line.strip()]
    return "\n\n".join(blocks)


def render_answer(view: TurnView) -> str:
    """Writes the answer and its warnings.

    The answer is written afresh from its parsed form, so that an unclosed fence or a tag cannot reach past.
    """
    blocks = [_render_block(node) for node in parse_markdown(view.turn.answer).children]
    blocks += [escape_markdown(text) for text in view.defined]
    blocks += [f"> ⚠ {escape_markdown(text)}" for text in view.warnings()]
    return "\n\n".join(blocks)


def escape_markdown(text: str) -> str:
    """Escapes a text so that it shows as itself, on one line."""
    text = _ENTITY.sub("&amp;", " ".join(text.splitlines())).replace("<", "&lt;")
    return _SPECIAL.sub(r"\\\g<0>", text)


def _render_block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "fence":
            return _render_fence(node.content.removesuffix("\n"), node.info if node.info.isalnum() else "")
        case "hr":
            return "---"
        case "heading":
            return f"### {_render_inline(node)}"
        case "blockquote":
            return textwrap.indent("\n\n".join(map(_render_block, node.children)), "> ", lambda line: True)
        case "bullet_list" | "ordered_list":
            first = int(node.attrs.get("start", 1))
            return "\n".join(
                _render_item(f"{number}. " if node.type == "ordered_list" else "- ", item)
                for number, item in enumerate(node.children, first)
            )
        case "table":
            lines = [
                [_render_inline(cell) for cell in row.children]
                for part in node.children
                for row in part.children
            ]
            return _render_table(lines, [False] * len(lines[0]))
    return "  \n".join(map(_escape_block_opening, _render_inline(node).split("\n")))


def _render_item(marker: str, item: SyntaxTreeNode) -> str:
    body = "\n\n".join(map(_render_block, item.children))
    return marker + textwrap.indent(body, " " * len(marker)).lstrip(" ")


def _render_inline(node: SyntaxTreeNode) -> str:
    match node.type:
        case "softbreak" | "hardbreak":
            return "\n"
        # Renderers disagree on where a code span ends, so one that could hold markup is written as text.
        case "code_inline" if not re.search(r"[`<|\\]|!\[|\]\(", node.content):
            return f"`{node.content}`"
        case "text" | "code_inline":
            return escape_markdown(node.content)
    mark = {"strong": "**", "em": "*"}.get(node.type, "")
    inner = "".join(map(_render_inline, node.children))
    following = node.next_sibling if mark else None
    # In `**5%**입니다`, CommonMark would show the stars themselves.
    if (
        following
        and following.type == "text"
        and following.content[:1].isalnum()
        and not inner[-1:].isalnum()
    ):
        return inner
    return mark + inner + mark


def _escape_block_opening(text: str) -> str:
    return _BLOCK_OPENING.sub(r"\1\\", text.strip())


def _render_fence(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n" + re.sub(r"\r\n?", "\n", code) + f"\n{fence}"


def _render_table(lines: list[list[str]], numeric: Sequence[bool]) -> str:
    rule = ["--:" if is_number else "---" for is_number in numeric]
    return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:])) if rule else ""
