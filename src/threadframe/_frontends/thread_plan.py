"""Which thread to open, on which data and with which settings."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from threadframe._api.archive import Archive
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._locations import DatabaseAddress
from threadframe._sample_shop import sample_data, sample_today
from threadframe._settings import Settings, default_data, read_settings, resolve_location, restore_password

DataLocations = list[Path | DatabaseAddress] | dict[str, Path | DatabaseAddress]


@dataclass(frozen=True)
class CliOptions:
    """What was given on the command line."""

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
        return read_settings(
            budget_tokens=self.budget, policy=self.policy, today=self.today, redact=self.redact
        )

    def named_data(self) -> list[Path | DatabaseAddress]:
        named = [*([sample_data()] if self.sample else []), *self.paths]
        return list(dict.fromkeys(resolve_location(path) for path in named))


@dataclass(frozen=True)
class ThreadPlan:
    key: ThreadKey
    data: DataLocations
    settings: Settings


def make_plan(flags: CliOptions, archive: Archive) -> ThreadPlan:
    """An existing thread keeps its data unless other data is named."""
    key = choose_thread_key(flags, archive)
    data: DataLocations = flags.named_data() or resolve_stored_data(archive.thread_origin(key).data or [])
    if not data and archive.turn_count(key):
        raise AnalystError(
            f"The thread {key.thread_id!r} was about DataFrames in Python, which are not stored. "
            "Name the files to go on with."
        )
    return make_plan_for_data(
        data or [resolve_location(path) for path in default_data()], key, flags, archive
    )


def make_plan_for_data(
    data: DataLocations, key: ThreadKey, flags: CliOptions, archive: Archive
) -> ThreadPlan:
    """A thread keeps its date for as long as it keeps its data, and its privacy in any case."""
    opening, base = archive.thread_origin(key), flags.settings()
    is_own = list(map(str, data)) == list(map(str, resolve_stored_data(opening.data or [])))
    today = flags.today or (opening.today if is_own else None)
    privacy = archive.privacy(key)
    private = [*privacy.private_columns, *base.private_columns, *flags.private]
    settings = read_settings(
        budget_tokens=flags.budget,
        policy=flags.policy,
        today=today or (sample_today() if flags.sample else None),
        private_columns=dict.fromkeys(private),
        redact=True if privacy.is_strict else base.redact,
    )
    return ThreadPlan(key, data, settings)


def new_thread_key(archive: Archive, user: str | None) -> ThreadKey:
    """An id that is short enough to type, and tells the day: 1116-k7qm."""
    while True:
        letters = "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4))
        key = ThreadKey.of(f"{date.today():%m%d}-{letters}", user)
        if not archive.turn_count(key):
            return key


def resolve_stored_data(
    stored: list[str] | dict[str, str], given: Sequence[DatabaseAddress] = ()
) -> DataLocations:
    """A stored address has no password, but one that was `given` may."""

    def again(item: str) -> Path | DatabaseAddress:
        return next((each for each in given if str(each) == item), None) or restore_password(
            resolve_location(item)
        )

    return {n: again(p) for n, p in stored.items()} if isinstance(stored, dict) else list(map(again, stored))


def choose_thread_key(flags: CliOptions, archive: Archive) -> ThreadKey:
    if flags.thread is not None:
        key = ThreadKey.of(flags.thread, flags.user)
        return archive.require_existing(key) if flags.resume else key
    if not flags.resume:
        return new_thread_key(archive, flags.user)
    if threads := archive.threads(flags.user):
        return ThreadKey.of(threads[0].thread_id, flags.user)
    raise AnalystError("There is no thread to resume. Start one: threadframe chat PATH, or --sample.")
