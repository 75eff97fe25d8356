"""Tells the settings files among a thread's data from the files and databases that hold tables."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from threadframe._api.thread_origin import Location, Locations
from threadframe._readers.settings_file import is_settings_file, read_settings_file
from threadframe._sample_shop import sample_data


def list_locations(data: Locations) -> list[Location]:
    """Returns the files, folders and databases of some data, without their names."""
    return list(data.values() if isinstance(data, Mapping) else data)


def without_locations(data: Locations, unwanted: Collection[Location]) -> Locations:
    """Returns the data less some of its files, folders or databases."""
    if isinstance(data, Mapping):
        return {name: item for name, item in data.items() if item not in unwanted}
    return [item for item in data if item not in unwanted]


def settings_files(data: Locations) -> list[Path]:
    """Returns the threadframe.toml files that were given among the data."""
    return [item for item in list_locations(data) if isinstance(item, Path) and is_settings_file(item)]


def has_tables(data: Locations) -> bool:
    """Whether there is more than settings files, which may be given before the data that they are for."""
    return len(data) > len(settings_files(data))


def is_only_the_sample(data: Locations) -> bool:
    """Whether the sample shop is all that holds tables."""
    return list_locations(without_locations(data, settings_files(data))) == [sample_data()]


def check_settings_files(data: Locations) -> None:
    """Raises DataError if a settings file among the data is unusable."""
    for path in settings_files(data):
        read_settings_file(path)
