"""Decides which thread a command opens, on which data and with which settings."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from threadframe._api.archive import Archive
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._locations import DatabaseAddress
from threadframe._notices import interface
from threadframe._sample_shop import sample_data, sample_today
from threadframe._settings import Settings, default_data, read_settings, resolve_location, restore_password

DataLocations = list[Path | DatabaseAddress] | dict[str, Path | DatabaseAddress]


@dataclass(frozen=True)
class CliOptions:
    """The options that were given on the command line."""

    paths: Sequence[str] = ()
    sample: bool = False
    thread: str | None = None
    resume: bool = False
    user: str | None = None
    model: str | None = None
    budget: int | None = None
    policy: str | None = None
    private: Sequence[str] = ()
    redact: bool | None = None
    today: str | None = None

    def settings(self) -> Settings:
        """Reads the settings, with these options in place of their variables."""
        settings = read_settings(
            budget_tokens=self.budget, policy=self.policy, today=self.today, redact=self.redact
        )
        paths = [path for path in map(resolve_location, self.paths) if isinstance(path, Path)]
        folders = dict.fromkeys(path if path.is_dir() else path.parent for path in paths)
        return replace(settings, user_id=self.user, data_folders=tuple(folders))

    def named_data(self) -> list[Path | DatabaseAddress]:
        """Returns the files and databases that were named, each once."""
        paths = [sample_data(), *self.paths] if self.sample else self.paths
        return list(dict.fromkeys(resolve_location(path) for path in paths))


@dataclass(frozen=True)
class ThreadPlan:
    """A thread to open, with its data and its settings."""

    key: ThreadKey
    data: DataLocations
    settings: Settings


def make_plan(flags: CliOptions, archive: Archive) -> ThreadPlan:
    """Plans the thread that the options ask for. One that exists keeps its data unless other is named."""
    key = choose_thread_key(flags, archive)
    data: DataLocations = flags.named_data() or resolve_stored_data(archive.file_lists.current(key) or [])
    if not data and archive.turn_count(key):
        raise AnalystError(interface.THREAD_DATA_NOT_STORED(thread=key.thread_id))
    if not data:
        data = [resolve_location(path) for path in default_data()]
    return make_plan_for_data(data, key, flags, archive)


def make_plan_for_data(
    data: DataLocations, key: ThreadKey, flags: CliOptions, archive: Archive
) -> ThreadPlan:
    """Plans a thread on this data. It keeps its date while it keeps its data, and its privacy always."""
    origin = archive.thread_origin(key)
    base = flags.settings()
    today = flags.today
    has_same_data = list(map(str, data)) == list(map(str, resolve_stored_data(origin.data or [])))
    if not today and has_same_data:
        today = origin.today
    privacy = archive.privacy(key)
    private = [*privacy.private_columns, *base.private_columns, *flags.private]
    settings = read_settings(
        budget_tokens=flags.budget,
        policy=flags.policy,
        today=today or (sample_today() if flags.sample else None),
        private_columns=dict.fromkeys(private),
        redact=True if privacy.is_strict else base.redact,
    )
    return ThreadPlan(key, data, replace(settings, user_id=key.user_id, data_folders=base.data_folders))


def new_thread_key(archive: Archive, user: str | None) -> ThreadKey:
    """Makes an unused id that is short enough to type, and tells the day: 1116-k7qm."""
    while True:
        letters = "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4))
        key = ThreadKey.of(f"{date.today():%m%d}-{letters}", user)
        if not (archive.turn_count(key) or archive.file_lists.current(key)):
            return key


def resolve_stored_data(
    stored: list[str] | dict[str, str], known: Sequence[DatabaseAddress] = ()
) -> DataLocations:
    """Turns the locations that a thread stored back into paths and addresses.

    A stored address has no password, but the same one among `known` may.
    """

    def resolve(location: str) -> Path | DatabaseAddress:
        for address in known:
            if str(address) == location:
                return address
        return restore_password(resolve_location(location))

    if isinstance(stored, dict):
        return {name: resolve(location) for name, location in stored.items()}
    return [resolve(location) for location in stored]


def choose_thread_key(flags: CliOptions, archive: Archive) -> ThreadKey:
    """Returns the thread that was named, or with --resume the last used, or else a new one."""
    if flags.thread is not None:
        key = ThreadKey.of(flags.thread, flags.user)
        return archive.require_existing(key) if flags.resume else key
    if not flags.resume:
        return new_thread_key(archive, flags.user)
    if threads := archive.threads(flags.user):
        return ThreadKey.of(threads[0].thread_id, flags.user)
    raise AnalystError(interface.NO_THREAD_TO_RESUME())
