"""Writes a threadframe.toml that hands a user's definitions, notes and readings over to a colleague."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from threadframe._notices import definitions as notices
from threadframe._notices.notice import Notice
from threadframe._privacy.guard import Guard
from threadframe._privacy.redaction import find_sensitive
from threadframe._readers.settings_file import merge_sections
from threadframe._records import Definition, Note
from threadframe._text import PSEUDONYM_PATTERN

if TYPE_CHECKING:
    from threadframe._sources.catalog import Catalog

_HEADER = "# Put this file beside your data as threadframe.toml, or drop it on threadframe's page.\n"


def render_settings_file(
    definitions: Sequence[Definition],
    notes: Sequence[Note],
    catalog: Catalog | None,
    guard: Guard,
    *,
    with_private: bool,
) -> tuple[str, Notice | None]:
    """Returns the file's text, and a warning that names what was left out because it holds private values."""
    left_out: list[str] = []

    def may_export(label: str, record: object) -> bool:
        texts = list(_texts(guard.protect_stored_record(record)))
        is_private = any(re.search(PSEUDONYM_PATTERN, text) or find_sensitive(text) for text in texts)
        if with_private or not (is_private or texts != list(_texts(record))):
            return True
        left_out.append(guard.reveal(label))
        return False

    defaults, files = _merge_readings(catalog)
    content = {setting: value for setting, value in defaults.items() if may_export(setting, value)}
    content["files"] = {name: entry for name, entry in files.items() if may_export(name, [name, entry])}
    content["layouts"] = {
        layout: entry for layout, entry in _applied_layouts(catalog).items() if may_export("layouts", entry)
    }
    content["definitions"] = [
        _definition_entry(guard.reveal_record(one)) for one in definitions if may_export(one.label, one)
    ]
    content["notes"] = [
        {
            "key": guard.reveal(note.key),
            "text": guard.reveal(note.text),
            "date": note.updated_at.astimezone().date(),
        }
        for note in notes
        if may_export(note.key, [note.key, note.text])
    ]
    text = tomli_w.dumps(
        {name: value for name, value in content.items() if value not in ({}, [])}, multiline_strings=True
    )
    header = _HEADER
    if left_out:
        # Even a name may be private, so the file gives only their number.
        header += f"# Entries that hold private values were left out: {len(left_out)}.\n"
    return f"{header}\n{text}", notices.NOT_EXPORTED(names=tuple(left_out)) if left_out else None


def _definition_entry(definition: Definition) -> dict[str, str]:
    fields = {
        "name": definition.name,
        "table": definition.table,
        "sql": definition.sql,
        "meaning": definition.meaning,
    }
    return {name: value for name, value in fields.items() if value}


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Definition):
        yield from _definition_entry(value).values()
    elif isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    else:
        yield str(value)


def _merge_readings(catalog: Catalog | None) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Joins the data's settings files into one: the settings for all files, and the sections by file name.

    What a settings file says of all files is written out for each, if it covers only some of the data.
    """
    defaults: dict[str, Any] = {}
    files: dict[str, dict[str, Any]] = {}
    if catalog is None:
        return defaults, files
    data_files = list(filter(None, map(catalog.file_of, catalog.tables.values())))
    for path, settings in catalog.settings_files.items():
        covered = [file for file in data_files if path in dict(file.settings)]
        is_for_all = len(covered) == len(data_files)
        if is_for_all:
            defaults |= settings.defaults
        elif settings.defaults:
            for file in covered:
                files.setdefault(file.name, {}).update(settings.defaults)
        folder = "" if is_for_all or not covered else _folder_name(covered[0].path, covered[0].name, path)
        for name, entry in settings.files.items():
            files.setdefault(folder + name, {}).update(entry)
    return defaults, files


def _applied_layouts(catalog: Catalog | None) -> dict[str, dict[str, Any]]:
    """Returns the settings of the layouts that the data has, and of no others."""
    if catalog is None:
        return {}
    files = catalog.settings_files.values()
    return {
        layout: merge_sections(*(settings.layouts.get(layout, {}) for settings in files))
        for layout in sorted(catalog.layouts)
    }


def _folder_name(file: Path, name: str, settings: Path) -> str:
    """Returns the start of a file's cited name that leads to the folder of its settings file."""
    if not file.is_relative_to(settings.parent):
        return ""
    below = file.relative_to(settings.parent).as_posix()
    return name.removesuffix(below) if name.endswith(below) else ""
