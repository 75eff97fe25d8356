"""Which thread to open, on which data and with which settings."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from threadframe._addresses import Address
from threadframe._analyst.archive import Archive
from threadframe._errors import AnalystError
from threadframe._keys import ThreadKey
from threadframe._sample_shop import sample_data, sample_today
from threadframe._settings import Settings, default_data, located, read_settings, with_its_password

Paths = list[Path | Address] | dict[str, Path | Address]


@dataclass(frozen=True)
class Flags:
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

    def named_data(self) -> list[Path | Address]:
        named = [*([sample_data()] if self.sample else []), *self.paths]
        return list(dict.fromkeys(located(path) for path in named))


@dataclass(frozen=True)
class Plan:
    key: ThreadKey
    data: Paths
    settings: Settings


def make_plan(flags: Flags, archive: Archive) -> Plan:
    """An existing thread keeps its data unless other data is named."""
    key = chosen_key(flags, archive)
    data: Paths = flags.named_data() or reopened(archive.opening(key).data or [])
    if not data and archive.turn_count(key):
        raise AnalystError(
            f"The thread {key.thread_id!r} was about DataFrames in Python, which are not stored. "
            "Name the files to go on with."
        )
    return plan_on(data or [located(path) for path in default_data()], key, flags, archive)


def plan_on(data: Paths, key: ThreadKey, flags: Flags, archive: Archive) -> Plan:
    """A thread keeps its date for as long as it keeps its data, and its privacy in any case."""
    opening, base = archive.opening(key), flags.settings()
    is_own = list(map(str, data)) == list(map(str, reopened(opening.data or [])))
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
    return Plan(key, data, settings)


def new_key(archive: Archive, user: str | None) -> ThreadKey:
    """An id that is short enough to type, and tells the day: 1116-k7qm."""
    while True:
        letters = "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4))
        key = ThreadKey.of(f"{date.today():%m%d}-{letters}", user)
        if not archive.turn_count(key):
            return key


def reopened(stored: list[str] | dict[str, str], given: Sequence[Address] = ()) -> Paths:
    """A stored address has no password, but one that was `given` may."""

    def again(item: str) -> Path | Address:
        return next((each for each in given if str(each) == item), None) or with_its_password(located(item))

    return {n: again(p) for n, p in stored.items()} if isinstance(stored, dict) else list(map(again, stored))


def chosen_key(flags: Flags, archive: Archive) -> ThreadKey:
    if flags.thread is not None:
        key = ThreadKey.of(flags.thread, flags.user)
        return archive.existing(key) if flags.resume else key
    if not flags.resume:
        return new_key(archive, flags.user)
    if threads := archive.threads(flags.user):
        return ThreadKey.of(threads[0].thread_id, flags.user)
    raise AnalystError("There is no thread to resume. Start one: threadframe chat PATH, or --sample.")
