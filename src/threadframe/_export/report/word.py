"""Writes a report as a Word document. Importing this module imports python-docx."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor
from docx.table import Table as WordTable
from docx.text.paragraph import Paragraph as WordParagraph

from threadframe._export.report.blocks import (
    Block,
    Chart,
    Grid,
    Heading,
    KeyFigure,
    KeyFigures,
    ListItem,
    Paragraph,
    Preformatted,
    Report,
    Span,
)
from threadframe._export.report.paper import FIGURES_ACROSS, ROWS_KEPT_TOGETHER, paper_blocks
from threadframe._readers.own_reports import DOCUMENT_MARKER
from threadframe._text import escape_controls

_TEXT_WIDTH_MM = 178
_CHART_HEIGHT_MM = 95
_INDENT_MM = 6
_KOREAN_FONT = "Malgun Gothic"
_INK, _GREY, _AMBER, _TINT = "1C2330", "5B6472", "8A5300", "EEF1F5"
# Each style's size, colour, weight, and space before and after, in points.
_STYLES = {
    "Normal": (10, _INK, False, 0, 5),
    "Title": (20, _INK, True, 0, 4),
    "Heading 1": (12.5, _INK, True, 16, 4),
    "Heading 2": (10, _INK, True, 8, 4),
    "Note": (8.5, _GREY, False, 0, 4),
    "Warning": (9, _AMBER, False, 2, 4),
    "Table Text": (8, _INK, False, 2, 2),
    "Figure Label": (9, _INK, False, 5, 0),
    "Figure": (15, _INK, True, 0, 3),
    "Preformatted": (8, _INK, False, 2, 6),
    "Gap": (4, _INK, False, 0, 0),
}
_PARAGRAPH_STYLES = {"body": "Normal", "note": "Note", "warning": "Warning"}
_NOT_IN_XML = {0xFFFE: "\ufffd", 0xFFFF: "\ufffd"}


def render_word(report: Report) -> Iterator[bytes]:
    """Yields the document's bytes."""
    document = docx.Document()
    _set_up_page(document)
    _set_up_styles(document)
    properties = document.core_properties
    properties.title = _clean(report.title)[:255]
    properties.author = ""
    properties.comments = DOCUMENT_MARKER
    properties.created = properties.modified = datetime.now(UTC)
    document.add_paragraph(_clean(report.title), "Title")
    document.add_paragraph(report.date_line, "Note")
    for block in paper_blocks(report):
        _add_block(document, block)
    content = io.BytesIO()
    document.save(content)
    yield content.getvalue()


def _add_block(document: Document, block: Block) -> None:
    match block:
        case Heading(text, level):
            document.add_heading(_clean(text), level)
        case Paragraph(spans, style):
            _add_spans(document.add_paragraph(style=_PARAGRAPH_STYLES[style]), spans)
        case ListItem(spans, marker, depth):
            paragraph = document.add_paragraph(f"{marker}\t")
            paragraph.paragraph_format.left_indent = Mm(_INDENT_MM * (depth + 1))
            paragraph.paragraph_format.first_line_indent = Mm(-_INDENT_MM)
            paragraph.paragraph_format.space_after = Pt(2)
            _add_spans(paragraph, spans)
        case KeyFigures(figures):
            _add_key_figures(document, figures)
        case Grid():
            _add_grid(document, block)
        case Chart(png):
            width, height = block.pixels
            width_mm = min(_TEXT_WIDTH_MM, _CHART_HEIGHT_MM * width / height)
            document.add_picture(io.BytesIO(png), width=Mm(width_mm))
        case Preformatted(text):
            document.add_paragraph(_clean(text), "Preformatted")


def _add_key_figures(document: Document, figures: Sequence[KeyFigure]) -> None:
    table = _add_table(document, [1 / FIGURES_ACROSS] * FIGURES_ACROSS)
    _add_borders(table, ("insideH", "insideV"), "FFFFFF", eighths=36)
    for start in range(0, len(figures), FIGURES_ACROSS):
        row = table.add_row()
        _append(row._tr.get_or_add_trPr(), "cantSplit")
        for cell, figure in zip(row.cells, figures[start:], strict=False):
            _append(cell._tc.get_or_add_tcPr(), "shd", val="clear", fill=_TINT)
            cell.paragraphs[0].style = "Figure Label"
            cell.paragraphs[0].add_run(_clean(figure.label))
            cell.add_paragraph(_clean(figure.value), "Figure")
            for note in filter(None, (figure.about, figure.comparison)):
                cell.add_paragraph(_clean(note), "Note")


def _add_grid(document: Document, grid: Grid) -> None:
    table = _add_table(document, grid.widths)
    _add_borders(table, ("bottom", "insideH"), "D5D9E0", eighths=4)
    # Setting a style by its name searches all the styles, which is too slow for every cell.
    style_id = document.styles["Table Text"].style_id
    is_short = len(grid.lines) <= ROWS_KEPT_TOGETHER
    for number, line in enumerate(grid.lines):
        row = table.add_row()
        _append(row._tr.get_or_add_trPr(), "cantSplit")
        if not number:
            _append(row._tr.get_or_add_trPr(), "tblHeader")
        for cell, text, is_number in zip(row.cells, line, grid.numeric, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style_id
            run = paragraph.add_run(_clean(text))
            if is_number:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            if not number or (is_short and number < len(grid.lines) - 1):
                paragraph.paragraph_format.keep_with_next = True
            if not number:
                run.bold = True
                _append(cell._tc.get_or_add_tcPr(), "shd", val="clear", fill=_TINT)
    # Word joins two tables that have no paragraph between them.
    document.add_paragraph(style="Gap")


def _add_table(document: Document, widths: Sequence[float]) -> WordTable:
    table: WordTable = document.add_table(0, len(widths))
    table.autofit = False
    for column, share in zip(table.columns, widths, strict=True):
        column.width = Mm(_TEXT_WIDTH_MM * share)
    return table


def _add_borders(table: WordTable, sides: Sequence[str], colour: str, eighths: int) -> None:
    borders = OxmlElement("w:tblBorders")
    for side in sides:
        _append(borders, side, val="single", sz=str(eighths), color=colour)
    # Word requires a table's properties in a fixed order.
    table._tbl.tblPr.insert_element_before(borders, "w:tblLayout", "w:tblLook")


def _add_spans(paragraph: WordParagraph, spans: Sequence[Span]) -> None:
    for span in spans:
        run = paragraph.add_run(_clean(span.text))
        run.bold = span.bold or None
        run.italic = span.italic or None


def _set_up_page(document: Document) -> None:
    section = document.sections[0]
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = Mm(16)
    section.top_margin = section.bottom_margin = Mm(18)
    section.footer_distance = Mm(8)
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    _append(footer._p, "fldSimple", instr="PAGE")


def _set_up_styles(document: Document) -> None:
    styles = document.styles
    for name, (size, colour, bold, before, after) in _STYLES.items():
        if name not in styles:
            styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        style = styles[name]
        style.font.size = Pt(size)
        style.font.bold = bold
        style.font.color.rgb = RGBColor.from_string(colour)
        style.paragraph_format.space_before = Pt(before)
        style.paragraph_format.space_after = Pt(after)
        style.paragraph_format.line_spacing = 1
        # The template's headings name a theme's fonts, which would win over these.
        fonts = style.element.get_or_add_rPr().get_or_add_rFonts()
        fonts.attrib.clear()
        fonts.set(qn("w:eastAsia"), _KOREAN_FONT)
        style.font.name = "Courier New" if name == "Preformatted" else "Arial"
    # Word would put a gap between a digit and Hangul, as in "10 월".
    for tag in ("w:autoSpaceDE", "w:autoSpaceDN"):
        setting = OxmlElement(tag, {qn("w:val"): "0"})
        styles["Normal"].element.get_or_add_pPr().insert_element_before(setting, "w:spacing")
    # The template gives English as the language of East Asian text.
    for language in styles.element.iter(qn("w:lang")):
        language.set(qn("w:eastAsia"), "ko-KR")


def _append(parent: Any, tag: str, **attributes: str) -> None:
    """Adds an element that python-docx has no method for."""
    parent.append(OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()}))


def _clean(text: str) -> str:
    return escape_controls(text).translate(_NOT_IN_XML)
