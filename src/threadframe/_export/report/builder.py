"""Builds the description of a report from a stored thread."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import count

from threadframe._display.table_text import is_single_value, multiline_text
from threadframe._display.turn_view import TurnView, cut_notice, format_citations
from threadframe._export.report import doubts
from threadframe._export.report.blocks import (
    Block,
    Chart,
    Code,
    Heading,
    KeyFigure,
    KeyFigures,
    ListItem,
    Paragraph,
    Preformatted,
    Report,
    Span,
    Table,
)
from threadframe._export.report.comparison import LastTime, compare_figure, compare_table, find_last_time
from threadframe._export.report.file_tables import file_tables
from threadframe._export.report.prose import markdown_blocks
from threadframe._export.report.results import ShownResult, section_heading, shown_charts, shown_results
from threadframe._export.transcript import Transcript, majority_language
from threadframe._language.words import is_korean
from threadframe._notices import definitions, interface, reports
from threadframe._notices.notice import Language, Notice
from threadframe._records import Definition
from threadframe._text import clip_line
from threadframe._turns import JournalEntry, RerunSource, Section

OldTurnLoader = Callable[[RerunSource, Language], TurnView | None]
"""Loads the turn that a rerun's turn repeats, or returns None if it is gone."""

_MAX_KEY_FIGURES = 12
_MAX_KEY_FIGURES_IN_A_ROW = 4
_MAX_KEY_FIGURE_CHARS = 40
_MAX_ROW_LABEL_CHARS = 80


def build_report(
    transcript: Transcript, turns: Collection[int] | None, title: str | None, load_old_turn: OldTurnLoader
) -> Report:
    """Describes a report of these turns. With None it follows the thread's outline, or else takes all.

    It is in Korean if its title or most of its questions are.
    """
    present = range(1, len(transcript.entries) + 1)
    sections: Sequence[Section] = ()
    if turns is None and transcript.outline:
        sections = [section for section in transcript.outline.sections if section.turn in present]
        title = title or transcript.outline.title
    if not sections:
        chosen = [entry for entry in transcript.entries if turns is None or entry.number in turns]
        sections = [Section(entry.number) for entry in list(filter(has_computed, chosen)) or chosen]
    entries = [transcript.entries[section.turn - 1] for section in sections]
    language: Language = "ko" if is_korean(title or "") else majority_language(entries)
    builder = _ReportBuilder(transcript, language, load_old_turn)
    for number, section in enumerate(sections, 1):
        builder.add_section(number, section)
    return builder.finish(" ".join((title or "").split()), entries)


def has_computed(entry: JournalEntry) -> bool:
    """Whether a turn has something for a report. Small talk and teaching a definition do not."""
    if entry.again:
        # A step that could not be computed again keeps its section, to say so.
        return bool(entry.cells) or any(notice.kind == "rerun" for notice in entry.warnings)
    return any(not cell.failed for cell in entry.cells)


class _ReportBuilder:
    """Gathers the sections, and from them what opens and closes the report."""

    def __init__(self, transcript: Transcript, language: Language, load_old_turn: OldTurnLoader) -> None:
        self._transcript = transcript
        self._language = language
        self._load_old_turn = load_old_turn
        self._body: list[Block] = []
        self._key_figures: list[KeyFigure] = []
        self._doubts: dict[str, list[int]] = {}
        """Each warning, with the numbers of the sections that it is about."""
        self._compared_days: list[str] = []
        self._table_numbers = count(1)

    def add_section(self, number: int, section: Section) -> None:
        entry = self._transcript.entries[section.turn - 1]
        view = self._transcript.view(entry, self._language)
        old = self._load_old_turn(entry.rerun_of, self._language) if entry.rerun_of else None
        results = shown_results(view, section.results)
        heading = " ".join(section.heading.split()) or section_heading(view, results)
        if section.results is None and entry.files and not results:
            results = list(file_tables(self._transcript, entry))

        blocks = list(self._prose(view, section))
        # A key figure is not given a third time beside the answer that states it.
        is_stated = not entry.again and bool(blocks)
        for result in results:
            last = find_last_time(result, view, old) if old else None
            if old and last:
                self._compared_days.append(old.entry.today)
            figures = self._figures_of(result, last, section.heading.strip(), _subject(view))
            is_key = self._add_key_figures(figures)
            if not (figures and is_single_value(result.frame)):
                blocks += self._table_blocks(result, last, heading)
            elif not (is_key and is_stated):
                blocks.append(_figure_paragraph(figures[0], _subject(view)))
        images = view.chart_images()
        positions = shown_charts(view) if section.charts is None else section.charts
        blocks += [Chart(images[position]) for position in positions if 0 <= position < len(images)]
        blocks += [self._note(reports.FILE_MADE(name=name)) for name in view.file_labels()]

        self._body.append(Heading(f"{number}. {heading}"))
        if _subject(view) not in ("", heading):
            self._body.append(Paragraph([Span(view.subject)], "note"))
        self._body += blocks or [self._note(reports.NO_RESULT())]
        if self._add_doubts(number, view, old, shows_answer=not section.commentary):
            self._body.append(_warning(self._text(interface.SEE_WARNINGS())))
        if code := [cell.code for cell in view.cells if not cell.failed]:
            self._body.append(Code(code))

    def finish(self, title: str, entries: Sequence[JournalEntry]) -> Report:
        blocks: list[Block] = []
        if self._key_figures:
            blocks += [Heading(self._text(reports.KEY_FIGURES())), KeyFigures(self._key_figures)]
        blocks += [*self._body, *self._closing_lists(entries)]
        dates = [interface.AS_OF(days=_day_range(entry.today for entry in entries))]
        if self._compared_days:
            dates.append(reports.COMPARED_WITH(days=_day_range(self._compared_days)))
        date_line = " · ".join(map(self._text, dates))
        return Report(title or self._text(interface.REPORT_TITLE()), date_line, self._language, blocks)

    def _prose(self, view: TurnView, section: Section) -> Iterator[Block]:
        if view.entry.again:
            # A rerun's answer is a caption, and then what the reader should know of the files.
            yield from markdown_blocks(section.commentary)
            yield from markdown_blocks(view.turn.answer.partition("\n\n")[2])
        else:
            yield from markdown_blocks(section.commentary or view.turn.answer)
        yield from map(_warning, doubts.missing_result_sentences(view))

    def _table_blocks(self, result: ShownResult, last: LastTime | None, heading: str) -> Iterator[Block]:
        label = self._text(interface.TABLE_NUMBER(number=next(self._table_numbers)))
        caption = label if result.title in ("", heading) else f"{label}. {result.title}"
        if text := multiline_text(result.frame):
            yield from (Heading(caption, level=2), Preformatted(text))
            return
        table = compare_table(result.table, last, self._language) if last else result.table
        yield Table(caption, result.title or label, table)
        if cut := cut_notice(result.frame):
            yield self._note(cut)

    def _figures_of(
        self, result: ShownResult, last: LastTime | None, heading: str, subject: str
    ) -> list[KeyFigure]:
        """Returns the figures of a result that is one row. The outline's `heading` names an untitled one."""
        table = result.table
        if len(table.frame) != 1 or multiline_text(result.frame):
            return []
        (row,) = table.rows()
        columns = [len(row) - 1] if is_single_value(result.frame) else table.figures
        labels = [table.text(row[index], index) for index in table.labels if index not in columns]
        about = clip_line(", ".join(filter(None, labels)), _MAX_ROW_LABEL_CHARS) or subject
        figures = []
        for column in columns:
            if len(columns) == 1:
                label = result.title or heading
            elif result.has_own_title:
                label = f"{result.title} · {table.headings[column]}"
            else:
                label = table.headings[column]
            comparison = compare_figure(table, column, last, self._language) if last else ""
            value = table.text(row[column], column) or "–"
            figures.append(KeyFigure(label, value, "" if about == label else about, comparison))
        return figures

    def _add_key_figures(self, figures: Sequence[KeyFigure]) -> bool:
        """Adds a row's figures if they are few, short and named, and fit. Returns whether it did."""
        room = min(_MAX_KEY_FIGURES_IN_A_ROW, _MAX_KEY_FIGURES - len(self._key_figures))
        are_fit = all(figure.label and len(figure.value) <= _MAX_KEY_FIGURE_CHARS for figure in figures)
        if len(figures) > room or not are_fit:
            return False
        self._key_figures += [figure for figure in figures if figure not in self._key_figures]
        return True

    def _add_doubts(self, number: int, view: TurnView, old: TurnView | None, *, shows_answer: bool) -> bool:
        """Keeps a section's warnings for the end, and returns whether it has any."""
        texts = doubts.own_doubts(view, shows_answer=shows_answer)
        texts += [text for text in doubts.earlier_doubts(self._transcript, view) if text not in self._doubts]
        if old:
            texts += doubts.changed_definitions(view, old)
        for text in dict.fromkeys(texts):
            self._doubts.setdefault(text, []).append(number)
        return bool(texts)

    def _closing_lists(self, entries: Sequence[JournalEntry]) -> Iterator[Block]:
        transcript = self._transcript
        used = transcript.definitions([reference for entry in entries for reference in entry.definitions])
        sources = [transcript.guard.real_source(source) for entry in entries for source in entry.sources]
        warnings = [f"[{', '.join(map(str, numbers))}] {text}" for text, numbers in self._doubts.items()]
        for heading, items in (
            (definitions.HEADING(), list(dict.fromkeys(map(self._describe_definition, used)))),
            (interface.SOURCES(), format_citations(sources, self._language)),
            (interface.WARNINGS(), warnings),
        ):
            if items:
                yield Heading(self._text(heading))
                yield from (ListItem([Span(item)]) for item in items)

    def _describe_definition(self, definition: Definition) -> str:
        """Gives a definition in the user's words, or in SQL if there are none."""
        if not definition.sql:
            return f"{definition.name} {self._text(definitions.ERASED())}"
        return f"{definition.name}: {definition.meaning or ' '.join(definition.sql.split())}"

    def _note(self, notice: Notice) -> Paragraph:
        return Paragraph([Span(self._text(notice))], "note")

    def _text(self, notice: Notice) -> str:
        return notice.text(self._language)


def _subject(view: TurnView) -> str:
    """Returns the rows that a turn is about, unless that only names a table."""
    tables = {table for table, _ in view.entry.tables_used}
    return "" if view.turn.subject in tables else view.turn.subject


def _figure_paragraph(figure: KeyFigure, subject: str) -> Paragraph:
    label = figure.label if figure.about in ("", subject) else f"{figure.label} ({figure.about})"
    spans = [Span(f"{label.strip()}: " if label else ""), Span(figure.value, bold=True)]
    if figure.comparison:
        spans.append(Span(f"\n{figure.comparison}"))
    return Paragraph(spans)


def _warning(text: str) -> Paragraph:
    return Paragraph([Span(f"⚠ {text}")], "warning")


def _day_range(days: Iterable[str]) -> str:
    ordered = sorted(days)
    return " – ".join(dict.fromkeys([ordered[0], ordered[-1]]))
