"""Writes a stored thread, or all of a user's data, to a file. It needs no model and no source file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from pandas import DataFrame

from threadframe._api.archive import Archive
from threadframe._api.output_lookup import find_file, find_tables
from threadframe._atomic_write import write_file_atomically
from threadframe._display.spreadsheets import WorkbookWriter, render_table_csv
from threadframe._errors import AnalystError, DataError
from threadframe._export import thread_json
from threadframe._export.report import Report
from threadframe._export.report_html import render_report_html
from threadframe._export.report_workbook import render_report_workbook
from threadframe._export.thread_html import render_thread_html
from threadframe._export.thread_json import table_json, turn_json
from threadframe._export.thread_markdown import render_thread_markdown
from threadframe._export.thread_notebook import render_thread_notebook
from threadframe._export.transcript import Transcript
from threadframe._keys import ThreadKey, owner_digest
from threadframe._locations import parse_address
from threadframe._readers.own_reports import EXPORT_MARKER_BYTES, is_own_report
from threadframe._records import TRUNCATED_KEY, Result
from threadframe._settings import Settings, full_path
from threadframe._sources.catalog import Data
from threadframe._sources.dataset_manager import DatasetManager
from threadframe._sources.files.discovery import find_files
from threadframe._sources.source_manager import SourceManager
from threadframe._storage import threads
from threadframe._storage.history import StateHistory, changed_variables_by_turn, variable_versions
from threadframe._storage.threads import ThreadRow
from threadframe._text import escape_controls, map_strings
from threadframe._turns import JournalEntry, ThreadOrigin

__all__ = [
    "export_named",
    "export_thread",
    "export_user",
    "open_datasets",
    "read_transcript",
    "report_content",
    "report_writer",
    "select_turn_numbers",
    "sheet_content",
    "table_json",
    "turn_json",
    "write_report",
]

T = TypeVar("T")

_WRITERS: dict[str, Callable[[Transcript], Iterable[str | bytes]]] = {
    ".md": lambda transcript: map(escape_controls, render_thread_markdown(transcript)),
    ".html": lambda transcript: map(escape_controls, render_thread_html(transcript)),
    ".json": thread_json.render_thread_json,
    ".ipynb": render_thread_notebook,
    ".csv": lambda transcript: _as_csv(_last_results(transcript)[0]),
    ".xlsx": lambda transcript: _as_workbook(*_last_results(transcript)),
}
_REPORTS: dict[str, Callable[[Report], Iterable[str | bytes]]] = {
    ".html": lambda report: map(escape_controls, render_report_html(report)),
    ".xlsx": render_report_workbook,
}
_SHEETS: dict[str, Callable[[list[Result]], Iterable[str | bytes]]] = {
    ".csv": lambda results: _as_csv(results),
    ".xlsx": lambda results: _as_workbook(results),
}
_ALIASES = {".markdown": ".md", ".htm": ".html"}


def export_thread(archive: Archive, key: ThreadKey, path: Path) -> Path:
    """The suffix of `path` chooses the format. Returns the absolute path."""
    path = full_path(path)
    writer = _by_suffix(path, _WRITERS)
    transcript = read_transcript(archive, archive.require_existing(key))
    _refuse_source(path, transcript)
    write_file_atomically(path, writer(transcript))
    return path


def export_named(archive: Archive, key: ThreadKey, name: str, path: Path) -> Path:
    """One of the thread's results, variables, files or charts. A file keeps its name in a folder."""
    path, transcript = full_path(path), read_transcript(archive, archive.require_existing(key))
    pieces: Iterable[str | bytes]
    if file := find_file(archive, key, name):
        path = path / file.name if path.is_dir() or not path.suffix else path
        pieces = _by_suffix(path, {file.suffix: [file.read_bytes()]})
    else:
        pieces = _by_suffix(path, _SHEETS)(find_tables(archive, key, name))
    _refuse_source(path, transcript)
    write_file_atomically(path, pieces)
    return path


def write_report(
    archive: Archive, key: ThreadKey, path: Path, turns: Iterable[int] | None, title: str | None
) -> Path:
    path, writer = full_path(path), report_writer(path)
    if not isinstance(title, str | None):
        raise AnalystError(f"The title must be text, not {type(title).__name__}.")
    transcript = read_transcript(archive, archive.require_existing(key))
    _refuse_source(path, transcript)
    write_file_atomically(path, writer(Report(transcript, select_turn_numbers(transcript, turns), title)))
    return path


def report_content(
    archive: Archive, key: ThreadKey, suffix: str, turns: Iterable[int], title: str | None
) -> Iterable[str | bytes]:
    transcript = read_transcript(archive, archive.require_existing(key))
    return _REPORTS[suffix](Report(transcript, select_turn_numbers(transcript, turns), title))


def sheet_content(results: list[Result], suffix: str) -> Iterable[str | bytes]:
    return _SHEETS[suffix](results)


def report_writer(path: Path) -> Callable[[Report], Iterable[str | bytes]]:
    return _by_suffix(path, _REPORTS)


def select_turn_numbers(transcript: Transcript, turns: Iterable[int] | None) -> set[int]:
    present = range(1, len(transcript.entries) + 1)
    if turns is None:
        return set(present)
    given = list(turns) if isinstance(turns, Iterable) and not isinstance(turns, str | bytes) else []
    if not given or not all(isinstance(turn, Integral) and not isinstance(turn, bool) for turn in given):
        raise AnalystError(
            "turns must be a list of turn numbers, such as [2, 5]. Leave it out for all of them."
        )
    if absent := [turn for turn in given if turn not in present]:
        raise AnalystError(
            f"The thread {transcript.title!r} has no turn {absent[0]}. Its turns are 1 to {len(present)}."
        )
    return set(map(int, given))


def export_user(archive: Archive, user_id: str | None, path: Path) -> Path:
    """One JSON file with all that the store holds about the user."""
    path = full_path(path)
    if path.suffix.lower() != ".json":
        raise AnalystError(f"A user's data is written as JSON. End the name {path.name!r} with .json.")
    owner = owner_digest(user_id)
    with archive.database.read() as sql:
        owned = threads.owned_by(sql, owner)
        stored = thread_json.notes_json(sql, owner)
    about = {"user_id": user_id} | map_strings(stored, archive.guard().reveal)
    write_file_atomically(path, thread_json.render_user_json(about, _whole_threads(archive, owned, path)))
    return path


def open_datasets(archive: Archive, data: Data, settings: Settings) -> DatasetManager:
    """`use_files`, for a caller who runs no query."""
    with closing(SourceManager(settings)) as sources:
        return attach_datasets(archive, data, settings, sources)


def attach_datasets(
    archive: Archive, data: Data, settings: Settings, sources: SourceManager
) -> DatasetManager:
    """Loads the data for work that needs no model. The archive then looks there for what its vault lacks."""
    privacy = settings.privacy(remote=False)
    archive.datasets = DatasetManager(data, sources, sources.catalog(data), settings, privacy, archive.vault)
    return archive.datasets


def read_transcript(archive: Archive, key: ThreadKey) -> Transcript:
    with archive.database.read() as sql:
        thread = threads.find(sql, key)
        entries, history = threads.load_turns(sql, thread), StateHistory(sql, thread)
    if not entries:
        raise AnalystError(f"The thread {thread.key.thread_id!r} was erased while it was being read.")

    def attached(kind: str, entry: JournalEntry) -> list[bytes]:
        with archive.database.read() as sql:
            stored = threads.load_attachments(sql, kind, thread, entry)
        return [archive.vault.decrypt(data) or b"" for data in stored]

    def changed() -> dict[int, set[str]]:
        with archive.database.read() as sql:
            return changed_variables_by_turn(sql, thread)

    def charts(entry: JournalEntry) -> list[bytes]:
        return list(filter(None, attached("charts", entry)))

    guard = archive.guard(key)
    turn, files = partial(archive.turn, thread, guard=guard), partial(attached, "files")
    return Transcript(thread, entries, history, turn, charts, files, changed, guard)


def _whole_threads(archive: Archive, owned: list[ThreadRow], path: Path) -> Iterator[dict[str, Any]]:
    for thread in owned:
        transcript = read_transcript(archive, thread.key)
        _refuse_source(path, transcript)
        with archive.database.read() as sql:
            stored = list(variable_versions(sql, transcript.thread))
        variables = thread_json.variables_json(stored, transcript)
        note_calls = [asdict(call) for call in archive.note_calls(thread.key)]
        yield thread_json.full_thread_json(transcript) | {"variables": variables, "note_calls": note_calls}


def _by_suffix(path: Path, choices: Mapping[str, T]) -> T:
    suffix = path.suffix.lower()
    if (suffix := _ALIASES.get(suffix, suffix)) not in choices:
        raise AnalystError(
            f"Cannot tell a format from the name {path.name!r}. End it with one of: {', '.join(choices)}."
        )
    return choices[suffix]


def _last_results(transcript: Transcript) -> tuple[list[Result], list[Result]]:
    """The tables of the last cell that gave any, and the others of its turn."""
    entry = next((entry for entry in reversed(transcript.entries) if entry.result), None)
    results = [result for result in transcript.turn(entry).results if result.df is not None] if entry else []
    last = [result for result in results if entry and result.name.partition(".")[0] == entry.result]
    if entry and not last:
        raise AnalystError(
            f"The last result, {entry.result}, was too large to keep, or could not be stored. Ask for it "
            "as a file or in parts, or raise THREADFRAME_MAX_VARIABLES_MB."
        )
    if not last:
        raise AnalystError(
            f"The thread {transcript.title!r} has no result to export. Ask for a table first, or export "
            "the conversation as .md or .html."
        )
    return last, [result for result in results if result not in last]


def _as_csv(results: Sequence[Result]) -> Iterable[str]:
    if len(results) > 1:
        raise AnalystError(
            f"A .csv holds one table, and this is {len(results)}. Export to .xlsx, or name one of: "
            f"{', '.join(result.name for result in results)}."
        )
    return render_table_csv(_whole(results[0]))


def _as_workbook(results: Sequence[Result], others: Sequence[Result] = ()) -> Iterable[bytes]:
    book = WorkbookWriter()
    for result in (*results, *others):
        book.add_sheet("result" if [result] == results else result.title).add_table(_whole(result))
    return [book.content()]


def _whole(result: Result) -> DataFrame:
    if result.df is None:
        raise AnalystError(f"{result.name} can no longer be read. Ask for it again.")
    if TRUNCATED_KEY in result.df.attrs:
        raise AnalystError(
            f"Of {result.name}, {result.df.attrs[TRUNCATED_KEY]}, and this file would pass for the whole. "
            "Ask for it again, or export the conversation as .html."
        )
    return result.df


def _refuse_source(path: Path, transcript: Transcript) -> None:
    try:
        taken = path.is_file() and _is_source(path.resolve(), transcript) and not _is_an_export(path)
    except OSError:
        return  # Writing will fail too, and say why.
    if taken:
        raise AnalystError(
            f"{path} is among the source files of the thread {transcript.title!r}, so it was not "
            "overwritten. Export to another folder, or under another name."
        )


def _is_source(path: Path, transcript: Transcript) -> bool:
    for opening in transcript.history.openings or [ThreadOrigin()]:
        if data := opening.data:
            if any(_holds(given, path) for given in (data.values() if isinstance(data, dict) else data)):
                return True
        # Files that were given beside DataFrames are known only by name.
        elif any(Path(s.name).name == path.name for entry in transcript.entries for s in entry.sources):
            return True
    return False


def _holds(given: str, path: Path) -> bool:
    if parse_address(given):
        return False
    try:
        return any(file.stamp and file.path.samefile(path) for file in find_files(given))
    except DataError:
        return path.is_relative_to(Path(given).resolve())


def _is_an_export(path: Path) -> bool:
    """An earlier report that was written beside the data may be written again."""
    with path.open("rb") as file:
        return is_own_report(file.read(EXPORT_MARKER_BYTES))
