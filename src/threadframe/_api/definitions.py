"""Lists, tries, keeps and exports one user's definitions, with no model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from threadframe._api.archive import Archive
from threadframe._atomic_write import write_file_atomically
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._memory.definition_history import DefinitionHistory
from threadframe._memory.journal import Journal
from threadframe._notices import definition_editor
from threadframe._notices import definitions as notices
from threadframe._notices.notice import Language, Notice
from threadframe._records import Definition, OutdatedAnswer, Progress
from threadframe._settings import PrivacySettings, Settings, full_path
from threadframe._sources.combine.file_names import table_series_key
from threadframe._storage import definitions
from threadframe._storage.threads import ThreadRow

if TYPE_CHECKING:
    from pandas import DataFrame

    from threadframe._sources.catalog import Data
    from threadframe._sources.dataset import Dataset
    from threadframe._sources.definitions.changes import DefinitionChange


@dataclass(frozen=True)
class DefinitionPreview:
    """A definition with what it does to the data: in sentences, and in a few rows before and after."""

    definition: Definition
    effects: tuple[Notice, ...]
    rows: DataFrame

    def rows_in(self, language: Language) -> DataFrame:
        """Returns the rows, with a column's "before" and "after" headed in this language."""
        from threadframe._sources.definitions.effects import AFTER, BEFORE

        if self.definition.table is None:
            return self.rows
        headings = {BEFORE: definition_editor.BEFORE(), AFTER: definition_editor.AFTER()}
        return self.rows.rename(columns={name: notice.text(language) for name, notice in headings.items()})


class DefinitionEditor:
    """One user's definitions. All that it returns has the real values in it.

    To try or keep one, the archive must have its data attached. `thread` is the one whose guards then apply.
    Definitions that are not `personal` are a program's, and reach anonymous callers too.
    """

    def __init__(
        self, archive: Archive, user_id: str | None, *, personal: bool = True, thread: ThreadKey | None = None
    ) -> None:
        self._archive = archive
        self._user_id = user_id
        self._is_personal = personal
        self._thread = thread
        self._no_thread = ThreadRow(ThreadKey("", user_id))
        self._owner = self._no_thread.key.owner

    @property
    def has_data(self) -> bool:
        """Whether the archive has data attached."""
        return self._archive.catalog is not None

    def source_columns(self) -> dict[str, list[str]]:
        """Returns the columns of each table of the attached data. A combined table stands for its files."""
        from threadframe._sources.tables import tables_shown_to_model

        catalog = self._archive.catalog
        tables = tables_shown_to_model(catalog.tables) if catalog else {}
        return {name: list(table.schema) for name, table in tables.items()}

    def version(self) -> tuple[str, ...]:
        """Returns a value that changes whenever one of the user's own definitions does."""
        with self._archive.database.read() as sql:
            return tuple(one.id for one in definitions.for_user(sql, self._owner))

    def all(self) -> list[Definition]:
        """Returns the definitions that come with the data, unless replaced, and then the user's own."""
        return self._archive.guard().reveal_record(self._stored())

    def left_out(self) -> list[tuple[Definition, Notice]]:
        """Returns the definitions that are about the open data but cannot run on it, each with the reason."""
        dataset = self._dataset()
        return dataset.guard.reveal_record(list(dataset.left_out))

    def preview(self, name: str, sql: str, table: str | None, meaning: str) -> DefinitionPreview:
        """Tries a definition and keeps nothing. Raises AnalystError if it could not be kept."""
        return _revealed(self._try(name, sql, table, meaning))

    def define(self, name: str, sql: str, table: str | None, meaning: str) -> DefinitionPreview:
        """Keeps a definition, in place of any with its name. After an AnalystError, nothing has changed."""
        change = self._try(name, sql, table, meaning)
        archive = self._archive
        journal = Journal(archive.database, archive.vault, change.dataset.guard)
        personal = self._is_personal and self._user_id is None
        journal.set_definition(self._owner, change.definition, personal=personal)
        archive.datasets.keep_defined(change.dataset, change.own, self._today)
        stored = next((one for one in self._own() if one.id == change.definition.id), change.definition)
        return _revealed(replace(change, definition=stored))

    def forget(self, name: str, table: str | None) -> bool:
        """Erases every wording of one of the user's definitions, and returns whether there was one."""
        from threadframe._readers.names import tidy_label

        with self._archive.database.read() as sql:
            wordings = [wording for _, wording in definitions.wordings_of(sql, self._owner)]
        namesakes = [one for one in wordings if one.name.casefold() == tidy_label(str(name)).casefold()]
        found = [one for one in namesakes if one.table == table]
        if table and not found:
            found = [
                one
                for one in namesakes
                if one.table and table_series_key(one.table) == table_series_key(table)
            ]
        self._archive.erase_topics(self._owner, set(map(definitions.topic_of, found)))
        return bool(found)

    def outdated_answers(self) -> list[OutdatedAnswer]:
        """Returns the answers that used a definition which has changed since, newest thread first."""
        guard = self._archive.guard()
        history = DefinitionHistory(
            self._archive.database, self._owner, guard, self._archive.data_definitions
        )
        found = list(history.outdated_turns())
        return [
            OutdatedAnswer(
                turn.thread.key.thread_id, turn.entry.number, guard.reveal(turn.entry.question), turn.names
            )
            for turn in found
        ]

    def export_text(self, *, with_private: bool = False) -> tuple[str, Notice | None]:
        """Returns a threadframe.toml to hand over, and a warning that names what was left out as private."""
        from threadframe._export.settings_export import render_settings_file

        archive = self._archive
        return render_settings_file(
            self._stored(),
            archive.stored_notes(self._user_id),
            archive.catalog and archive.datasets.catalog_for(self._user_id),
            archive.guard(self._thread),
            with_private=with_private,
        )

    def export(self, path: Path, *, with_private: bool = False) -> tuple[Path, Notice | None]:
        """Writes `export_text` to a file, or into a folder, and returns the file's path and the warning."""
        from threadframe._readers.settings_file import SETTINGS_FILE, is_settings_file

        path = full_path(path)
        if path.is_dir():
            path /= SETTINGS_FILE
        if not is_settings_file(path):
            raise AnalystError(notices.EXPORT_NEEDS_TOML(name=path.name))
        text, left_out = self.export_text(with_private=with_private)
        catalog = self._archive.catalog
        if left_out and catalog and path.resolve() in map(Path.resolve, catalog.settings_files):
            raise AnalystError(notices.EXPORT_WOULD_LOSE(source=str(path)))
        write_file_atomically(path, [text])
        return path, left_out

    @property
    def _today(self) -> date:
        return self._archive.settings.today or date.today()

    def _stored(self) -> list[Definition]:
        with self._archive.database.read() as sql:
            own = definitions.for_user(sql, self._owner)
        taken = set(map(_identity, own))
        return [*(one for one in self._archive.data_definitions if _identity(one) not in taken), *own]

    def _own(self) -> list[Definition]:
        """Returns the user's definitions that a new thread would have."""
        anonymous = self._user_id is None and not self._is_personal
        return self._archive.journal.definitions(self._no_thread, anonymous=anonymous)

    def _dataset(self) -> Dataset:
        datasets = self._archive.datasets
        datasets.refresh()
        privacy = self._archive.privacy(self._thread) if self._thread else PrivacySettings()
        base = datasets.for_thread(privacy, self._user_id)
        return datasets.with_definitions(base, self._own(), self._today)

    def _try(self, name: str, sql: str, table: str | None, meaning: str) -> DefinitionChange:
        from threadframe._sources.definitions.changes import make_definition, try_definition

        dataset = self._dataset()
        new = make_definition(name, sql, table, meaning)
        new = replace(new, name=dataset.guard.protect(new.name))
        try:
            return try_definition(new, self._own(), dataset, self._today, lambda: False)
        except AnalystError as error:
            raise AnalystError(dataset.guard.reveal_record(error.notice)) from None


@contextmanager
def open_archive_with_data(
    data: Data, settings: Settings, progress: Callable[[Progress], None]
) -> Iterator[Archive]:
    """Gives an archive whose data stays open for queries, as trying a definition needs."""
    from threadframe._sources.source_manager import SourceManager

    with closing(Archive(settings)) as archive, closing(SourceManager(settings)) as sources:
        archive.attach_datasets(data, sources, settings, sources.catalog(data, progress))
        yield archive


def _identity(definition: Definition) -> tuple[str, tuple[str, ...]]:
    return definition.name.casefold(), table_series_key(definition.table or "")


def _revealed(change: DefinitionChange) -> DefinitionPreview:
    guard = change.dataset.guard
    definition = guard.reveal_record(change.definition)
    return DefinitionPreview(definition, guard.reveal_record(change.effects), guard.reveal_frame(change.rows))
