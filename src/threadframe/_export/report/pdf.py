"""Writes a report as a PDF. Typst lays it out from a fixed template, which is given all text as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from threadframe._export.report.blocks import Block, Chart, Code, Report
from threadframe._export.report.paper import FIGURES_ACROSS, ROWS_KEPT_TOGETHER, paper_blocks
from threadframe._text import escape_controls, map_strings


def render_pdf(report: Report) -> Iterator[bytes]:
    """Yields the PDF's bytes."""
    import typst

    data = {
        "title": escape_controls(report.title),
        "date_line": report.date_line,
        "language": report.language,
        "figures_across": FIGURES_ACROSS,
        "rows_kept_together": ROWS_KEPT_TOGETHER,
        "blocks": [_block_json(block) for block in paper_blocks(report) if not isinstance(block, Code)],
    }
    yield typst.compile(
        files(__package__).joinpath("pdf_template.typ").read_bytes(),
        font_paths=typst.Fonts(include_system_fonts=False, font_paths=[str(files("pylopdf_fonts_ko"))]),
        sys_inputs={"report": json.dumps(data, ensure_ascii=False)},
    )


def _block_json(block: Block) -> dict[str, Any]:
    # A chart goes in with the text, so that no copy of it is left in a temporary folder.
    fields = (
        {"png": list(block.png)} if isinstance(block, Chart) else map_strings(asdict(block), escape_controls)
    )
    return {"kind": type(block).__name__, **fields}
