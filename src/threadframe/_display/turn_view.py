"""`TurnView`: a turn as it is shown, in one language. Every front end and export reads a turn through it.

Listing threads imports this module, so pandas is imported only when a table is asked for.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from threadframe._language.words import language_of
from threadframe._notices import definitions, interface, memory
from threadframe._notices.notice import Language, Notice
from threadframe._records import TRUNCATED_KEY, Definition, Quote, Source, Turn, Usage
from threadframe._turns import Cell, JournalEntry

if TYPE_CHECKING:
    from pandas import DataFrame

_QUOTE_ORIGINS = {
    "note": interface.A_NOTE,
    "instructions": interface.THE_INSTRUCTIONS,
    "tables": interface.THE_TABLE_DESCRIPTIONS,
}


def _quote_origin(quote: Quote) -> Notice | str:
    if quote.kind == "thread":
        return memory.ANOTHER_CONVERSATION(day=quote.title)
    return _QUOTE_ORIGINS[quote.kind]() if quote.kind in _QUOTE_ORIGINS else quote.title


class TurnView:
    """A turn with its captions and warnings in `language`, which by default is the question's.

    `turn` has the real values. Charts and files are the copies on disk, unless an export, which reads them
    from the store, passes its own.
    """

    def __init__(
        self,
        turn: Turn,
        language: Language | None = None,
        *,
        entry: JournalEntry | None = None,
        load_charts: Callable[[], list[bytes]] | None = None,
        file_names: Sequence[str] | None = None,
    ) -> None:
        self.turn = turn
        self.language = language or language_of(turn.question)
        self._entry = entry
        self._load_charts = load_charts
        self._file_names = file_names

    @property
    def subject(self) -> str:
        """The line that says which rows the answer is about. It is blank if nothing was computed."""
        if not self.turn.subject:
            return ""
        return interface.SUBJECT(subject=self.turn.subject).text(self.language)

    def notices(self, without: Collection[str] = ()) -> list[str]:
        """The warnings, except those of the kinds in `without` and the one about untraced numbers."""
        left_out = {"defined", *without}
        if self.turn.untraced:
            left_out.add("untraced")
        return [notice.text(self.language) for notice in self.turn.warnings if notice.kind not in left_out]

    def warnings(self, without: Collection[str] = ()) -> list[str]:
        """The untraced numbers and then the `notices`, for a writer that shows both in one list."""
        if not self.turn.untraced:
            return self.notices(without)
        untraced = interface.UNTRACED(numbers="; ".join(self.turn.untraced))
        return [untraced.text(self.language), *self.notices(without)]

    @property
    def quoted(self) -> str:
        """The line that says where the numbers that were not computed are from.

        It leaves out those of the question, which the user knows.
        """
        origins = []
        for quote in self.turn.quoted:
            if quote.kind != "question":
                origin = _quote_origin(quote)
                origins.append(interface.QUOTED_FROM(number=quote.number, origin=origin).text(self.language))
        if not origins:
            return ""
        return interface.NOT_COMPUTED(quotes="; ".join(origins)).text(self.language)

    @property
    def definitions(self) -> str:
        """The line that names the definitions that the answer used. It is blank if there were none."""
        names = tuple(dict.fromkeys(definition.name for definition in self.turn.definitions))
        return definitions.USED(names=names).text(self.language) if names else ""

    @property
    def defined(self) -> list[str]:
        """What the turn defined or removed. This is information, and so is not among the `notices`."""
        return [notice.text(self.language) for notice in self.turn.warnings if notice.kind == "defined"]

    @property
    def sources(self) -> list[str]:
        """The files and databases that the answer drew on."""
        return format_citations(self.turn.sources, self.language)

    @property
    def footer(self) -> str:
        """The sources, the definitions, the quoted numbers and the usage, on one line."""
        parts = [
            ", ".join(self.sources),
            self.definitions,
            self.quoted,
            format_usage(self.turn.usage, self.language),
        ]
        return " · ".join(filter(None, parts))

    def tables(self, *, keep_names: bool = True) -> list[tuple[str, DataFrame]]:
        """Each table after its title, which also says if the table was cut.

        A title that is only the result's name tells several tables apart, and is otherwise left blank.
        """
        needs_names = keep_names and len(self.turn.results) > 1
        tables = []
        for result in self.turn.results:
            if result.df is None:
                continue
            title = result.title if needs_names or result.title != result.name else ""
            if cut := cut_notice(result.df):
                title = f"{title} ({cut.text(self.language)})".lstrip()
            tables.append((title, result.df))
        return tables

    def chart_images(self) -> list[bytes]:
        """Each chart, as a PNG."""
        if self._load_charts:
            return self._load_charts()
        images = []
        for path in self.turn.charts:
            with suppress(OSError):  # The turn may have been undone or erased since.
                images.append(path.read_bytes())
        return images

    def file_labels(self) -> list[str]:
        """The path of each file that the turn made, or in an export its name."""
        if self._file_names is not None:
            return list(self._file_names)
        return [str(path) for path in self.turn.files]

    # The properties below are known only of a turn that was read from the store.

    @property
    def entry(self) -> JournalEntry:
        """The stored record. Its texts have pseudonyms in place of private values."""
        assert self._entry, "This view was made without the turn's journal entry"
        return self._entry

    @property
    def asked_at(self) -> datetime:
        return datetime.fromtimestamp(self.entry.at, UTC)

    @property
    def cells(self) -> list[Cell]:
        """The cells that ran, with the real values in their code."""
        return [replace(cell, code=code) for cell, code in zip(self.entry.cells, self.turn.code, strict=True)]

    @property
    def models(self) -> list[str]:
        """The model of each call, in order."""
        return [call.model for call in self.entry.calls]

    @property
    def largest_request_tokens(self) -> int:
        return max((call.usage.input_tokens for call in self.entry.calls), default=0)

    def to_json(self) -> dict[str, Any]:
        """The documented JSON of a turn: in English, with whole tables, and charts and files as paths."""
        from threadframe._display.json_values import table_json

        turn = self.turn
        return {
            "number": turn.number,
            "question": turn.question,
            "answer": turn.answer,
            "subject": turn.subject,
            "code": list(turn.code),
            "table": table_json(turn.df),
            "results": [{"name": r.name, "title": r.title, "table": table_json(r.df)} for r in turn.results],
            "charts": [str(path) for path in turn.charts],
            "files": [str(path) for path in turn.files],
            "sources": [asdict(source) for source in turn.sources],
            "warnings": [{"kind": notice.kind, "message": notice.message} for notice in turn.warnings],
            "untraced": list(turn.untraced),
            "quoted": [asdict(quote) for quote in turn.quoted],
            "definitions": list(map(definition_json, turn.definitions)),
            "usage": asdict(turn.usage),
        }

    def to_page_json(self) -> dict[str, Any]:
        """What the page draws around the answer. It fetches tables, charts and files separately."""
        turn = self.turn
        return {
            "id": self.entry.id,
            "number": turn.number,
            "question": turn.question,
            "subject": self.subject,
            "untraced": turn.untraced,
            # The page shows a fallback beside the model's name.
            "warnings": self.notices(without={"model_fallback"}),
            "defined": self.defined,
            "definitions": list(map(definition_json, turn.definitions)),
            "cells": [{"code": cell.code, "failed": cell.failed} for cell in self.cells],
            "results": [
                {"name": r.name, "title": "" if r.title in (r.name, "df") else r.title} for r in turn.results
            ],
            "charts": len(turn.charts),
            "files": [path.name for path in turn.files],
            "sources": self.sources,
            "model": self.models[-1] if self.models else None,
        }


def definition_json(definition: Definition) -> dict[str, Any]:
    """Returns the documented JSON of a definition."""
    fields = {name: value for name, value in asdict(definition).items() if name != "id"}
    return fields | {"updated_at": definition.updated_at and definition.updated_at.isoformat()}


def cut_notice(frame: DataFrame) -> Notice | None:
    """Says that only the table's first rows are still kept, or is None if the table is whole."""
    if TRUNCATED_KEY not in frame.attrs:
        return None
    # The table carries the English itself, and only that knows how many rows there were.
    return replace(interface.FIRST_ROWS_KEPT(count=len(frame)), message=frame.attrs[TRUNCATED_KEY])


def format_citations(sources: Iterable[Source], language: Language) -> list[str]:
    """Names each source once. A server's name comes with the time of its oldest reading."""
    read_times: dict[str, list[datetime]] = {}
    for source in sources:
        times = read_times.setdefault(source.name, [])
        if source.read_at:
            times.append(source.read_at)
    citations = []
    for name, times in read_times.items():
        if times:
            cited = interface.SOURCE_READ_AT(source=name, time=f"{min(times):%Y-%m-%d %H:%M}")
            citations.append(cited.text(language))
        else:
            citations.append(name)
    return citations


def format_usage(usage: Usage, language: Language) -> str:
    """Writes the tokens, and the cost if it is known."""
    tokens = format_tokens(usage, language)
    return f"{tokens} · ${usage.cost_usd:.4f}" if usage.cost_usd else tokens


def format_tokens(usage: Usage, language: Language, *, prefix: str = "") -> str:
    """Writes the tokens sent and received, with `prefix` before each of the two counts."""
    sent = f"{prefix}{usage.input_tokens:,}"
    received = f"{prefix}{usage.output_tokens:,}"
    if usage.cached_tokens:
        tokens = interface.TOKENS_WITH_CACHE(sent=sent, cached=usage.cached_tokens, received=received)
    else:
        tokens = interface.TOKENS(sent=sent, received=received)
    if usage.estimated:
        tokens = interface.ESTIMATED(tokens=tokens)
    return tokens.text(language)
