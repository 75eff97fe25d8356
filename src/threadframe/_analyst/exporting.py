"""Writes a stored thread, or all of a user's data, to a file. It needs no model and no source file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pandas import DataFrame

from threadframe._analyst.archive import Archive
from threadframe._data.catalog import Data, open_catalog
from threadframe._data.dataset import Dataset
from threadframe._data.discovery import find_files
from threadframe._errors import AnalystError, DataError
from threadframe._export import as_json
from threadframe._export.as_html import html_pieces
from threadframe._export.as_json import table_json, turn_json
from threadframe._export.as_markdown import markdown_pieces
from threadframe._export.as_notebook import notebook_pieces
from threadframe._export.files import write_whole
from threadframe._export.sheets import csv_pieces, xlsx_pieces
from threadframe._export.transcript import Transcript
from threadframe._keys import ThreadKey, owner_of
from threadframe._readers.exports import OPENING_BYTES, is_own_report
from threadframe._settings import Settings, full_path
from threadframe._storage import threads
from threadframe._storage.opening import pseudonym_key
from threadframe._storage.threads import Thread
from threadframe._storage.versions import StateHistory
from threadframe._turns import Entry, Opening

__all__ = ["export_thread", "export_user", "open_files", "read_transcript", "table_json", "turn_json"]

_WRITERS: dict[str, Callable[[Transcript], Iterable[str | bytes]]] = {
    ".md": markdown_pieces,
    ".html": html_pieces,
    ".json": as_json.thread_pieces,
    ".ipynb": notebook_pieces,
    ".csv": lambda transcript: csv_pieces(_last_result(transcript)),
    ".xlsx": lambda transcript: xlsx_pieces(_last_result(transcript)),
}
_ALIASES = {".markdown": ".md", ".htm": ".html"}


def export_thread(archive: Archive, key: ThreadKey, path: Path) -> Path:
    """The suffix of `path` chooses the format. Returns the absolute path."""
    path = full_path(path)
    suffix = path.suffix.lower()
    writer = _WRITERS.get(_ALIASES.get(suffix, suffix))
    if writer is None:
        raise AnalystError(
            f"Cannot tell a format from the name {path.name!r}. End it with one of: {', '.join(_WRITERS)}."
        )
    transcript = read_transcript(archive, archive.existing(key))
    _refuse_source(path, transcript)
    write_whole(path, writer(transcript))
    return path


def export_user(archive: Archive, user_id: str | None, path: Path) -> Path:
    """One JSON file with all that the store holds about the user."""
    path = full_path(path)
    if path.suffix.lower() != ".json":
        raise AnalystError(f"A user's data is written as JSON. End the name {path.name!r} with .json.")
    owner = owner_of(user_id)
    with archive.database.read() as sql:
        owned = threads.owned_by(sql, owner)
        about = {"user_id": user_id} | as_json.notes_json(sql, owner, archive.guard().reveal)
    write_whole(path, as_json.user_pieces(about, _whole_threads(archive, owned, path)))
    return path


def open_files(archive: Archive, data: Data, settings: Settings) -> Dataset:
    """From here on, the archive shows real values. The store has only their pseudonyms."""
    dataset = Dataset(open_catalog(data, settings), settings, pseudonym_key(archive.database))
    archive.guard = lambda: dataset.guard
    return dataset


def read_transcript(archive: Archive, key: ThreadKey) -> Transcript:
    with archive.database.read() as sql:
        thread = threads.find(sql, key)
        entries, history = threads.turns(sql, thread), StateHistory(sql, thread)
    if not entries:
        raise AnalystError(f"The thread {thread.key.thread_id!r} was erased while it was being read.")

    def charts(entry: Entry) -> list[bytes]:
        with archive.database.read() as sql:
            return threads.charts(sql, thread, entry.number) if threads.holds(sql, thread, entry) else []

    return Transcript(
        thread, entries, history, lambda entry: archive.turn(thread, entry), charts, archive.guard()
    )


def _whole_threads(archive: Archive, owned: list[Thread], path: Path) -> Iterator[dict[str, Any]]:
    for thread in owned:
        transcript = read_transcript(archive, thread.key)
        _refuse_source(path, transcript)
        with archive.database.read() as sql:
            variables = as_json.variables_json(sql, transcript)
        note_calls = [asdict(call) for call in archive.note_calls(thread.key)]
        yield as_json.whole_thread(transcript) | {"variables": variables, "note_calls": note_calls}


def _last_result(transcript: Transcript) -> DataFrame:
    entry = next((entry for entry in reversed(transcript.entries) if entry.result), None)
    frame = transcript.turn(entry).df if entry else None
    if frame is None:
        raise AnalystError(
            f"The thread {transcript.title!r} has no result to export. Ask for a table first, or export "
            "the conversation as .md or .html."
        )
    return frame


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
    for opening in transcript.history.openings or [Opening()]:
        if data := opening.data:
            if any(_holds(given, path) for given in (data.values() if isinstance(data, dict) else data)):
                return True
        # Files that were given beside DataFrames are known only by name.
        elif any(Path(s.name).name == path.name for entry in transcript.entries for s in entry.sources):
            return True
    return False


def _holds(given: str, path: Path) -> bool:
    try:
        return any(file.stamp and file.path.samefile(path) for file in find_files(given))
    except DataError:
        return path.is_relative_to(Path(given).resolve())


def _is_an_export(path: Path) -> bool:
    """An earlier report that was written beside the data may be written again."""
    with path.open("rb") as file:
        return is_own_report(file.read(OPENING_BYTES))
