"""A thread as one Markdown file. Only the markup written here is markup: every other text is escaped."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from markdown_it.tree import SyntaxTreeNode

from threadframe._display.answer_html import markdown_parser, png_data_uri
from threadframe._display.table_text import format_table, multiline_text
from threadframe._export.transcript import Transcript
from threadframe._readers.own_reports import MARKDOWN_EXPORT_MARKER
from threadframe._records import Turn, footer_line, subject_line, titled_tables, usage_line, warning_messages

MAX_ROWS = 200
MAX_COLUMNS = 50
_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|(?<!\w)#")
_BLOCK_OPENING = re.compile(r"^\s*(\d+(?=[.)](?:\s|$))|(?=[-+](?:\s|$)|-[-\s]*$|[=>]))")
_ENTITY = re.compile(r"&(?=#?\w+;)")


def render_thread_markdown(transcript: Transcript) -> Iterator[str]:
    totals = escape_markdown(f"{transcript.period_text} · {usage_line(transcript.usage)}")
    yield f"{MARKDOWN_EXPORT_MARKER}\n# {escape_markdown(transcript.title)}\n\n{totals}\n"
    for entry in transcript.entries:
        turn = transcript.turn(entry)
        blocks = [render_question(turn), escape_markdown(subject_line(turn)), render_answer(turn)]
        for title, frame in titled_tables(turn):
            lines, numeric, left_out = format_table(frame, MAX_ROWS, MAX_COLUMNS)
            table = _table([[escape_markdown(text) for text in line] for line in lines], numeric)
            text = multiline_text(frame)
            blocks += [
                title and f"### {escape_markdown(title)}",
                _fenced(text, "") if text else table,
                left_out,
            ]
        blocks += [f"![Chart]({png_data_uri(png)})" for png in transcript.charts(entry)]
        blocks += [f"File: {escape_markdown(name)}" for name in transcript.file_names(entry)]
        blocks += [_fenced(code, "python") for code in turn.code]
        blocks.append(f"*{escape_markdown(footer_line(turn))}*")
        yield "\n" + "\n\n".join(filter(None, blocks)) + "\n"


def render_question(turn: Turn) -> str:
    first, *rest = turn.question.splitlines() or [""]
    return "\n\n".join(
        [
            f"## {turn.number}. {escape_markdown(first)}",
            *(_line(escape_markdown(t)) for t in rest if t.strip()),
        ]
    )


def render_answer(turn: Turn) -> str:
    """Written afresh from its parsed form, so that an unclosed fence or a tag cannot reach past it."""
    blocks = [_block(node) for node in SyntaxTreeNode(markdown_parser().parse(turn.answer)).children]
    return "\n\n".join([*blocks, *(f"> ⚠ {escape_markdown(text)}" for text in warning_messages(turn))])


def escape_markdown(text: str) -> str:
    """Text that shows as itself, on one line."""
    text = _ENTITY.sub("&amp;", " ".join(text.splitlines())).replace("<", "&lt;")
    return _SPECIAL.sub(r"\\\g<0>", text)


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "fence":
            return _fenced(node.content.removesuffix("\n"), node.info if node.info.isalnum() else "")
        case "hr":
            return "---"
        case "heading":
            return f"### {_inline(node)}"
        case "blockquote":
            return textwrap.indent("\n\n".join(map(_block, node.children)), "> ", lambda line: True)
        case "bullet_list" | "ordered_list":
            first = int(node.attrs.get("start", 1))
            return "\n".join(
                _item(f"{number}. " if node.type == "ordered_list" else "- ", item)
                for number, item in enumerate(node.children, first)
            )
        case "table":
            lines = [
                [_inline(cell) for cell in row.children] for part in node.children for row in part.children
            ]
            return _table(lines, [False] * len(lines[0]))
    return "  \n".join(map(_line, _inline(node).split("\n")))


def _item(marker: str, item: SyntaxTreeNode) -> str:
    body = "\n\n".join(map(_block, item.children))
    return marker + textwrap.indent(body, " " * len(marker)).lstrip(" ")


def _inline(node: SyntaxTreeNode) -> str:
    match node.type:
        case "softbreak" | "hardbreak":
            return "\n"
        # Renderers disagree on where a code span ends, so one that could hold markup is written as text.
        case "code_inline" if not re.search(r"[`<|\\]|!\[|\]\(", node.content):
            return f"`{node.content}`"
        case "text" | "code_inline":
            return escape_markdown(node.content)
    mark = {"strong": "**", "em": "*"}.get(node.type, "")
    inner = "".join(map(_inline, node.children))
    following = after.content if mark and (after := node.next_sibling) and after.type == "text" else ""
    # In `**5%**입니다`, CommonMark would show the stars themselves.
    return inner if following[:1].isalnum() and not inner[-1:].isalnum() else mark + inner + mark


def _line(text: str) -> str:
    return _BLOCK_OPENING.sub(r"\1\\", text.strip())


def _fenced(code: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n" + re.sub(r"\r\n?", "\n", code) + f"\n{fence}"


def _table(lines: list[list[str]], numeric: Sequence[bool]) -> str:
    rule = ["--:" if is_number else "---" for is_number in numeric]
    return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:])) if rule else ""
