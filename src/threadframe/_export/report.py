"""What a report holds, whichever way it is written. It is for a reader who was not in the conversation."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from pandas import DataFrame

from threadframe._display.table_text import format_table, is_single_value
from threadframe._display.turn_view import TurnView, format_citations
from threadframe._export.transcript import Transcript, majority_language
from threadframe._language.words import is_korean
from threadframe._notices import definitions, interface
from threadframe._notices.notice import Language, Notice
from threadframe._records import Definition
from threadframe._turns import JournalEntry

# These kinds are about the program and not about the figures, so they mean nothing to the reader.
_NOT_FOR_READERS = {
    "isolation",
    "model_fallback",
    "summary",
    "tool_state",
    "variable",
    "discarded",
    "changed",
    "defined",
}
# These kinds are not about how a table was read, so they do not carry over to later turns.
_ABOUT_ONE_TURN = {
    "answer_cut",
    "blank",
    "cut",
    "decimal",
    "definition",
    "fixed_dates",
    "fixed_numbers",
    "font",
    "join",
    "limit",
    "masked",
    "model_deprecated",
    "not_run",
    "part",
    "rerun",
    "stale",
    "unchecked",
    "unreachable",
    "unreadable",
    "untraced",
}


class Report:
    """The chosen turns of a thread, under a title.

    It is in Korean if its title or most of its questions are.
    """

    def __init__(self, transcript: Transcript, chosen: Collection[int], title: str | None) -> None:
        self._transcript = transcript
        entries = [entry for entry in transcript.entries if entry.number in chosen]
        # A rerun of a turn that ran no code has nothing to say.
        self._entries = [entry for entry in entries if entry.cells or not entry.again] or entries
        self.language: Language = "ko" if is_korean(title or "") else majority_language(entries)
        self.title = " ".join(title.split()) if title else self.text(interface.REPORT_TITLE())
        days = sorted(entry.today for entry in self._entries)
        self.date_line = self.text(interface.AS_OF(days=" – ".join(dict.fromkeys([days[0], days[-1]]))))
        sources = [source for entry in self._entries for source in entry.sources]
        used = transcript.definitions(
            [reference for entry in self._entries for reference in entry.definitions]
        )
        self.definitions = list(dict.fromkeys(map(self._describe_definition, used)))
        self.sources = format_citations(map(transcript.guard.real_source, sources), self.language)

    def text(self, notice: Notice) -> str:
        """Words a caption or a warning in the report's language."""
        return notice.text(self.language)

    def turns(self) -> Iterator[tuple[TurnView, list[str]]]:
        """Yields each turn with its warnings, one at a time so that not all tables are in memory at once."""
        reported: set[str] = set()
        for entry in self._entries:
            view = self._transcript.view(entry, self.language)
            warnings = view.warnings(without=_NOT_FOR_READERS)
            warnings += [text for text in self._earlier_warnings(entry) if text not in reported]
            reported.update(warnings)
            yield view, list(dict.fromkeys(warnings))

    def _describe_definition(self, definition: Definition) -> str:
        if not definition.sql:
            return f"{definition.name} {self.text(definitions.ERASED())}"
        sql = " ".join(definition.sql.split())
        return (
            f"{definition.name}: {definition.meaning} ({sql})"
            if definition.meaning
            else f"{definition.name}: {sql}"
        )

    def _earlier_warnings(self, entry: JournalEntry) -> Iterator[str]:
        """Yields what earlier turns were told about the files that this turn uses.

        Before format 5, such a warning was given once a thread, perhaps in a turn that the report omits.
        """
        for earlier in self._transcript.entries[: entry.number - 1]:
            shared = {source.name for source in earlier.sources if source in entry.sources}
            for notice in earlier.warnings:
                if shared and notice.kind not in _NOT_FOR_READERS and _may_be_about(notice, shared):
                    yield self.text(self._transcript.guard.reveal_record(notice))


def report_answer(view: TurnView) -> str:
    """Returns the answer's Markdown, without the caption that opens the answer of a rerun."""
    answer = view.turn.answer
    return answer.partition("\n\n")[2] if view.entry.again else answer


def report_tables(view: TurnView) -> list[tuple[str, DataFrame]]:
    """Returns the results that are more than a single value, each after its title."""
    return [(title, frame) for title, frame in view.tables(keep_names=False) if not is_single_value(frame)]


def report_values(view: TurnView) -> Iterator[tuple[str, str]]:
    """Yields the results that are a single value, each after its label.

    One with no label means nothing beside the answer that states it, so it is shown only in a rerun.
    """
    for title, frame in view.tables(keep_names=False):
        if not is_single_value(frame):
            continue
        headings, (*row_labels, value) = format_table(frame, 1, 1, rounded=True).lines
        labels = [title, *row_labels]
        if headings[-1] != "value" and not headings[-1].isdigit():
            labels.append(headings[-1])
        if label := ", ".join(dict.fromkeys(filter(None, labels))):
            yield f"{label}: ", value
        elif view.entry.again:
            yield "", value


def _may_be_about(notice: Notice, source_names: Collection[str]) -> bool:
    """Whether a notice may be about one of these files. One from an earlier release does not name its own."""
    if notice.kind in _ABOUT_ONE_TURN:
        return False
    return notice.source in source_names if notice.source or notice.template else True
