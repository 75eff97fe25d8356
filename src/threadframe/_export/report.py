"""What a report holds, whichever way it is written: findings for a reader who was not in the conversation."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pandas import DataFrame

from threadframe._display.table_text import format_table, is_single_value
from threadframe._export.transcript import Transcript
from threadframe._language.words import is_korean
from threadframe._records import format_citations, titled_tables, warning_messages
from threadframe._turns import JournalEntry

_WORDS = {
    "title": ("Analysis report", "분석 보고서"),
    "as of": ("As of {}", "{} 기준"),
    "summary": ("Summary", "요약"),
    "table": ("Table {}", "표 {}"),
    "code": ("Code", "코드"),
    "sources": ("Sources", "출처"),
    "warnings": ("Warnings", "주의 사항"),
    "warned": ("See the warnings at the end.", "끝에 있는 주의 사항을 확인하세요."),
    "first rows": ("The first {:,} of {:,} rows", "전체 {1:,}행 중 처음 {0:,}행"),
    "first columns": ("The first {:,} of {:,} columns", "전체 {1:,}열 중 처음 {0:,}열"),
    "no rows": ("No rows", "해당하는 행이 없습니다"),
}
# These are about the program and not about the figures, so they mean nothing to the reader.
_NOT_FOR_READERS = {
    "isolation",
    "model_fallback",
    "summary",
    "tool_state",
    "variable",
    "discarded",
    "changed",
}


@dataclass(frozen=True)
class Finding:
    number: int
    question: str
    answer: str
    """Markdown. After a rerun, only what follows its caption."""
    values: list[tuple[str, str]]
    """The single values, each after its label."""
    tables: list[tuple[str, DataFrame]]
    charts: list[bytes]
    code: list[str]
    warnings: list[str]


class Report:
    def __init__(self, transcript: Transcript, chosen: Collection[int], title: str | None) -> None:
        self._transcript = transcript
        entries = [entry for entry in transcript.entries if entry.number in chosen]
        self._entries = [entry for entry in entries if entry.cells or not entry.again] or entries
        self.korean = is_korean(title or "") or 2 * sum(is_korean(e.question) for e in entries) > len(entries)
        self.title = " ".join(title.split()) if title else self.localize("title")
        days = sorted(entry.today for entry in self._entries)
        self.dated = self.localize("as of", " – ".join(dict.fromkeys([days[0], days[-1]])))
        self.sources = format_citations(
            transcript.guard.real_source(s) for entry in self._entries for s in entry.sources
        )

    def localize(self, name: str, *values: object) -> str:
        return _WORDS[name][self.korean].format(*values)

    def findings(self) -> Iterator[Finding]:
        """One at a time, so that a long thread's tables are not all in memory at once."""
        told: set[str] = set()
        for number, entry in enumerate(self._entries, 1):
            turn = self._transcript.turn(entry)
            tables = titled_tables(turn, keep_names=False)
            warnings = [
                *warning_messages(turn, without=_NOT_FOR_READERS),
                *(text for text in self._doubts(entry) if text not in told),
            ]
            told.update(warnings)
            yield Finding(
                number,
                turn.question,
                turn.answer.partition("\n\n")[2] if entry.again else turn.answer,
                [
                    value
                    for title, frame in tables
                    if is_single_value(frame) and (value := _value(title, frame, entry.again))
                ],
                [table for table in tables if not is_single_value(table[1])],
                self._transcript.charts(entry),
                [code for code, cell in zip(turn.code, entry.cells, strict=True) if not cell.failed],
                list(dict.fromkeys(warnings)),
            )

    def _doubts(self, entry: JournalEntry) -> list[str]:
        """Turns stored before format 5 gave a doubt once a thread, perhaps in one that the report omits."""
        return [
            self._transcript.guard.reveal(notice.message)
            for source in entry.sources
            for earlier in self._transcript.entries[: entry.number - 1]
            if source in earlier.sources
            for notice in earlier.warnings
            if notice.message.startswith((f"{source.name}: ", f"{source.name}, "))
        ]


def _value(title: str, frame: DataFrame, unstated: bool) -> tuple[str, str] | None:
    """One with no label at all means nothing beside the answer that states it."""
    (*_, heading), (*labels, value) = format_table(frame, 1, 1, rounded=True)[0]
    named = heading if heading != "value" and not heading.isdigit() else ""
    label = ", ".join(dict.fromkeys(filter(None, [title, *labels, named])))
    return (label + ": " * bool(label), value) if label or unstated else None
