"""Writes a stored thread, or all of a user's data, to a file. It needs no model and no source file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
from threadframe._display.turn_view import TurnView, cut_notice
from threadframe._errors import AnalystError, DataError
from threadframe._export import thread_json
from threadframe._export.report.blocks import Report
from threadframe._export.report.builder import build_report, has_computed
from threadframe._export.report.html import render_html
from threadframe._export.report.pdf import render_pdf
from threadframe._export.report.results import section_heading, shown_charts, shown_results
from threadframe._export.report.workbook import render_workbook
from threadframe._export.thread_html import render_thread_html
from threadframe._export.thread_markdown import render_thread_markdown
from threadframe._export.thread_notebook import render_thread_notebook
from threadframe._export.transcript import Transcript, majority_language
from threadframe._keys import ThreadKey, owner_digest
from threadframe._locations import parse_address
from threadframe._memory.definition_history import DefinitionHistory
from threadframe._notices import interface, storage
from threadframe._notices.notice import Language
from threadframe._readers.own_reports import EXPORT_MARKER_BYTES, ZIP_MAGIC, is_own_report
from threadframe._records import Definition, Result
from threadframe._settings import full_path
from threadframe._sources.files.discovery import find_files
from threadframe._sources.kept_readings import load_readings, readings_path
from threadframe._storage import definitions, thread_files, threads
from threadframe._storage.history import StateHistory, changed_variables_by_turn, variable_versions
from threadframe._storage.threads import ThreadRow
from threadframe._text import escape_controls, map_strings
from threadframe._turns import JournalEntry, RerunSource, Section, ThreadOrigin

T = TypeVar("T")

_THREAD_WRITERS: dict[str, Callable[[Transcript], Iterable[str | bytes]]] = {
    ".md": lambda transcript: map(escape_controls, render_thread_markdown(transcript)),
    ".html": lambda transcript: map(escape_controls, render_thread_html(transcript)),
    ".json": thread_json.render_thread_json,
    ".ipynb": render_thread_notebook,
    ".csv": lambda transcript: _render_csv(_last_results(transcript)[0]),
    ".xlsx": lambda transcript: _render_workbook(*_last_results(transcript)),
}
_REPORT_WRITERS: dict[str, Callable[[Report], Iterable[str | bytes]]] = {
    ".html": render_html,
    ".xlsx": render_workbook,
    ".docx": lambda report: _render_word(report),
    ".pdf": render_pdf,
}
_TABLE_WRITERS: dict[str, Callable[[list[Result]], Iterable[str | bytes]]] = {
    ".csv": lambda results: _render_csv(results),
    ".xlsx": lambda results: _render_workbook(results),
}
_SUFFIX_ALIASES = {".markdown": ".md", ".htm": ".html"}


def export_thread(archive: Archive, key: ThreadKey, path: Path) -> Path:
    """Writes a thread in the format that the suffix of `path` names, and returns the absolute path."""
    path = full_path(path)
    writer = _choose_by_suffix(path, _THREAD_WRITERS)
    transcript = read_transcript(archive, archive.require_existing(key))
    _refuse_to_overwrite_source(path, transcript)
    write_file_atomically(path, writer(transcript))
    return path


def export_named(archive: Archive, key: ThreadKey, name: str, path: Path) -> Path:
    """Writes one of a thread's results, variables, files or charts. In a folder, a file keeps its name."""
    path = full_path(path)
    transcript = read_transcript(archive, archive.require_existing(key))
    pieces: Iterable[str | bytes]
    if file := find_file(archive, key, name):
        if path.is_dir() or not path.suffix:
            path /= file.name
        pieces = _choose_by_suffix(path, {file.suffix: [file.read_bytes()]})
    else:
        pieces = _choose_by_suffix(path, _TABLE_WRITERS)(find_tables(archive, key, name))
    _refuse_to_overwrite_source(path, transcript)
    write_file_atomically(path, pieces)
    return path


def write_report(
    archive: Archive, key: ThreadKey, path: Path, turns: Iterable[int] | None, title: str | None
) -> Path:
    """Writes a report of these turns, or else of the outline or of all, and returns the absolute path."""
    writer = report_writer(path)
    path = full_path(path)
    if not isinstance(title, str | None):
        raise AnalystError(f"The title must be text, not {type(title).__name__}.")
    transcript = read_transcript(archive, archive.require_existing(key))
    _refuse_to_overwrite_source(path, transcript)
    write_file_atomically(path, writer(describe_report(archive, transcript, turns, title)))
    return path


def report_content(
    archive: Archive, key: ThreadKey, suffix: str, turns: Iterable[int] | None, title: str | None
) -> Iterable[str | bytes]:
    """Returns the pieces of a report, for a download."""
    transcript = read_transcript(archive, archive.require_existing(key))
    return _REPORT_WRITERS[suffix](describe_report(archive, transcript, turns, title))


def describe_report(
    archive: Archive, transcript: Transcript, turns: Iterable[int] | None, title: str | None
) -> Report:
    """Returns what a report holds, whichever format it is written in."""

    def load_old_turn(source: RerunSource, language: Language) -> TurnView | None:
        old_key = ThreadKey(source.thread_id, transcript.thread.key.user_id)
        views = archive.details(old_key, 1, source.number, language)
        return next((view for view in views if view.entry.id == source.id), None)

    chosen = None if turns is None else select_turn_numbers(transcript, turns)
    return build_report(transcript, chosen, title, load_old_turn)


def default_sections(archive: Archive, key: ThreadKey) -> list[Section]:
    """Returns the sections that a report with no outline has, with what each shows filled in."""
    transcript = read_transcript(archive, archive.require_existing(key))
    entries = list(filter(has_computed, transcript.entries))
    sections = []
    for entry in entries:
        view = transcript.view(entry, majority_language(entries))
        results = shown_results(view)
        names = tuple(result.name for result in results)
        sections.append(
            Section(entry.number, section_heading(view, results), names or None, shown_charts(view))
        )
    return sections


def result_titles(view: TurnView) -> dict[str, str]:
    """Returns the title that each of a turn's results has in a report, by the result's name."""
    names = [result.name for result in view.turn.results]
    return {result.name: result.title for result in shown_results(view, names)}


def sheet_content(results: list[Result], suffix: str) -> Iterable[str | bytes]:
    """Returns the pieces of a .csv or .xlsx file of these tables, for a download."""
    return _TABLE_WRITERS[suffix](results)


def report_writer(path: Path) -> Callable[[Report], Iterable[str | bytes]]:
    """Returns the writer of the report format that the suffix of `path` names."""
    return _choose_by_suffix(path, _REPORT_WRITERS)


def select_turn_numbers(transcript: Transcript, turns: Iterable[int] | None) -> set[int]:
    """Checks that the thread has these turns, and returns them. None selects all."""
    present = range(1, len(transcript.entries) + 1)
    if turns is None:
        return set(present)
    chosen = list(turns) if isinstance(turns, Iterable) and not isinstance(turns, str | bytes) else []
    if not chosen or not all(isinstance(turn, Integral) and not isinstance(turn, bool) for turn in chosen):
        raise AnalystError(
            "turns must be a list of turn numbers, such as [2, 5]. Leave it out for all of them."
        )
    for turn in chosen:
        if turn not in present:
            raise AnalystError(
                interface.NO_SUCH_TURN(thread=transcript.title, number=str(turn), last=str(len(present)))
            )
    return set(map(int, chosen))


def export_user(archive: Archive, user_id: str | None, path: Path) -> Path:
    """Writes all that the store holds about a user to one JSON file."""
    path = full_path(path)
    if path.suffix.lower() != ".json":
        raise AnalystError(f"A user's data is written as JSON. End the name {path.name!r} with .json.")
    owner = owner_digest(user_id)
    with archive.database.read() as sql:
        owned = threads.owned_by(sql, owner)
        stored = thread_json.notes_json(sql, owner)
        wordings = [wording for _, wording in definitions.wordings_of(sql, owner)]
        file_lists = thread_files.owned_by(sql, owner)
    guard = archive.guard()
    about = {"user_id": user_id} | map_strings(stored, guard.reveal)
    about["definitions"] = thread_json.definitions_json(guard.reveal_record(wordings))
    about["thread_files"] = [{"thread_id": found.thread_id, "data": found.data} for found in file_lists]
    about["readings"] = load_readings(readings_path(archive.settings, user_id))
    write_file_atomically(path, thread_json.render_user_json(about, _full_threads_json(archive, owned, path)))
    return path


def read_transcript(archive: Archive, key: ThreadKey) -> Transcript:
    """Reads a thread's turns. Their tables, charts and files are loaded later, as they are needed."""
    with archive.database.read() as sql:
        thread = threads.find(sql, key)
        entries = threads.load_turns(sql, thread)
        history = StateHistory(sql, thread)
    if not entries:
        raise AnalystError(storage.ERASED_WHILE_READ(thread=key.thread_id))

    def load_attachments(kind: str, entry: JournalEntry) -> list[bytes]:
        with archive.database.read() as sql:
            stored = threads.load_attachments(sql, kind, thread, entry)
        return [archive.vault.decrypt(data) or b"" for data in stored]

    def load_changed_names() -> dict[int, set[str]]:
        with archive.database.read() as sql:
            return changed_variables_by_turn(sql, thread)

    def load_charts(entry: JournalEntry) -> list[bytes]:
        return list(filter(None, load_attachments("charts", entry)))

    def load_definitions(references: Sequence[Definition]) -> list[Definition]:
        return guard.reveal_record(
            DefinitionHistory(archive.database, key.owner, guard).as_they_were(references)
        )

    guard = archive.guard(key)
    return Transcript(
        thread=thread,
        entries=entries,
        history=history,
        turn=partial(archive.turn, thread, guard=guard),
        charts=load_charts,
        files=partial(load_attachments, "files"),
        names_changed=load_changed_names,
        definitions=load_definitions,
        guard=guard,
        outline=archive.outline(key),
    )


def _full_threads_json(archive: Archive, owned: list[ThreadRow], path: Path) -> Iterator[dict[str, Any]]:
    for thread in owned:
        transcript = read_transcript(archive, thread.key)
        _refuse_to_overwrite_source(path, transcript)
        with archive.database.read() as sql:
            stored = list(variable_versions(sql, transcript.thread))
        variables = thread_json.variables_json(stored, transcript)
        note_calls = [asdict(call) for call in archive.note_calls(thread.key)]
        yield thread_json.full_thread_json(transcript) | {"variables": variables, "note_calls": note_calls}


def _choose_by_suffix(path: Path, choices: Mapping[str, T]) -> T:
    suffix = path.suffix.lower()
    suffix = _SUFFIX_ALIASES.get(suffix, suffix)
    if suffix not in choices:
        raise AnalystError(interface.UNKNOWN_FORMAT(name=path.name, suffixes=", ".join(choices)))
    return choices[suffix]


def _last_results(transcript: Transcript) -> tuple[list[Result], list[Result]]:
    """Returns the tables of the last cell that gave any, and then the other tables of its turn."""
    for entry in reversed(transcript.entries):
        if not entry.result:
            continue
        results = [result for result in transcript.turn(entry).results if result.df is not None]
        last = [result for result in results if result.name.partition(".")[0] == entry.result]
        if not last:
            raise AnalystError(interface.LAST_RESULT_NOT_KEPT(name=entry.result))
        return last, [result for result in results if result not in last]
    raise AnalystError(interface.NO_RESULT_TO_EXPORT(thread=transcript.title))


def _render_word(report: Report) -> Iterable[bytes]:
    from threadframe._export.report.word import render_word

    return render_word(report)


def _render_csv(results: Sequence[Result]) -> Iterable[str]:
    if len(results) > 1:
        names = ", ".join(result.name for result in results)
        raise AnalystError(interface.CSV_HOLDS_ONE_TABLE(count=len(results), names=names))
    return render_table_csv(_require_whole(results[0]))


def _render_workbook(results: Sequence[Result], others: Sequence[Result] = ()) -> Iterable[bytes]:
    book = WorkbookWriter()
    for result in (*results, *others):
        sheet = book.add_sheet("result" if results == [result] else result.title)
        sheet.add_table(_require_whole(result))
    return [book.content()]


def _require_whole(result: Result) -> DataFrame:
    if result.df is None:
        raise AnalystError(interface.RESULT_UNREADABLE(name=result.name))
    if cut := cut_notice(result.df):
        raise AnalystError(interface.CUT_RESULT_NOT_EXPORTED(name=result.name, kept=cut))
    return result.df


def _refuse_to_overwrite_source(path: Path, transcript: Transcript) -> None:
    try:
        is_source = path.is_file() and _is_source(path.resolve(), transcript) and not _is_own_export(path)
    except OSError:
        return  # Writing will fail too, and say why.
    if is_source:
        raise AnalystError(interface.WOULD_OVERWRITE_SOURCE(source=str(path), thread=transcript.title))


def _is_source(path: Path, transcript: Transcript) -> bool:
    for origin in transcript.history.origins or [ThreadOrigin()]:
        if origin.data:
            locations = origin.data.values() if isinstance(origin.data, dict) else origin.data
            if any(_includes_file(location, path) for location in locations):
                return True
        else:
            # Files that were given beside DataFrames are known only by name.
            names = {Path(source.name).name for entry in transcript.entries for source in entry.sources}
            if path.name in names:
                return True
    return False


def _includes_file(location: str, path: Path) -> bool:
    if parse_address(location):
        return False
    try:
        return any(file.stamp and file.path.samefile(path) for file in find_files(location))
    except DataError:
        return path.is_relative_to(Path(location).resolve())


def _is_own_export(path: Path) -> bool:
    """Whether the file is an earlier export, which may be written again though it lies beside the data."""
    with path.open("rb") as file:
        start = file.read(EXPORT_MARKER_BYTES)
        return is_own_report(start + file.read() if start.startswith(ZIP_MAGIC) else start)
