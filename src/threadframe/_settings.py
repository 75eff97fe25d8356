"""The settings, which are read once: from arguments, then THREADFRAME_* variables, then defaults."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from threadframe._errors import SettingsError
from threadframe._locations import DatabaseAddress, parse_address
from threadframe._notices import turns

T = TypeVar("T")

POLICIES = ("trim", "summarize", "rotate")
DEFAULT_BUDGET_TOKENS = 8_000
MIN_BUDGET_TOKENS = 800
_DEFAULT_CELL_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Limits:
    """The limits on sizes, counts and waits.

    Each field is set by the variable of its name: THREADFRAME_MAX_COLUMNS for `max_columns`.
    """

    max_question_chars: int = 100_000
    max_model_calls: int = 12
    max_cell_memory_mb: int = 4_096
    max_file_mb: int = 2_048
    in_memory_mb: int = 2_048
    max_query_rows: int = 1_000_000
    max_query_mb: int = 512
    max_columns: int = 10_000
    max_json_depth: int = 64
    max_variables_mb: int = 1_024
    max_output_mb: int = 50
    max_workers: int = 4
    model_timeout_seconds: int = 120
    lock_timeout_seconds: int = 900

    @classmethod
    def from_environment(cls) -> Limits:
        """Reads each limit from its variable, and leaves the others at their defaults."""
        values = {}
        for limit in fields(cls):
            if text := read_env_setting(limit.name):
                values[limit.name] = _parse_positive_int(limit.name, text)
        # Raising max_file_mb also raises in_memory_mb, unless that is set.
        values.setdefault("in_memory_mb", max(cls.in_memory_mb, values.get("max_file_mb", 0)))
        return cls(**values)


@dataclass(frozen=True)
class PrivacySettings:
    """The guards that are in force, for an analyst or for a thread."""

    private_columns: tuple[str, ...] = ()
    redact: bool = False
    by_default: bool = False
    """Nobody set `redact`, so it is on for a remote model and off for the local one."""

    @property
    def is_strict(self) -> bool:
        """Whether redaction was asked for. Details that are in no table are then dropped for good."""
        return self.redact and not self.by_default

    @property
    def was_asked_for(self) -> bool:
        """Whether there is any guard beyond the default."""
        return bool(self.private_columns) or self.is_strict

    def joined(self, thread: PrivacySettings) -> PrivacySettings:
        """Returns these guards with those of a thread added."""
        columns = tuple(dict.fromkeys([*self.private_columns, *thread.private_columns]))
        if not (self.redact or thread.redact):
            return PrivacySettings(columns, redact=False, by_default=self.by_default)
        return PrivacySettings(columns, redact=True, by_default=not (self.is_strict or thread.is_strict))

    def covers(self, other: PrivacySettings) -> bool:
        """Whether these guards hide all that the others do."""
        return self.has_columns_of(other) and (self.redact or not other.redact)

    def has_columns_of(self, other: PrivacySettings) -> bool:
        """Whether each of the other's private columns is private here. "name" covers "customers.name"."""
        own = set(self.private_columns)
        return all(column in own or column.partition(".")[2] in own for column in other.private_columns)


@dataclass(frozen=True)
class Settings:
    """The checked settings of one analyst. `read_settings` makes them."""

    home: Path
    cache: Path
    store: str | None = field(repr=False)  # It may hold a password.
    budget_tokens: int | None
    policy: str | None
    instructions: str
    today: date | None
    private_columns: tuple[str, ...]
    redact: bool | None
    """None if it was not set. `privacy` then decides by where the model runs."""
    extract_notes: bool
    cell_timeout_seconds: float
    offline: bool
    thinking: str | None
    """The level that the user chose for a model that thinks. Its provider knows which there are."""
    limits: Limits
    user_id: str | None = None
    """The user whose corrections of how files are read apply, where no thread names another."""
    data_folders: tuple[Path, ...] = ()
    """The folders of the data on the command line. Their threadframe.toml applies to uploaded files too."""

    @property
    def table_copies(self) -> Path:
        """The folder for the cached copies of large source files."""
        return self.home / "tables"

    @property
    def asks_for_a_guard(self) -> bool:
        """Whether the user named private columns or switched redaction on."""
        return bool(self.private_columns or self.redact)

    @property
    def usable_copies(self) -> Path | None:
        """The folder for cached copies, or None if a guard was asked for and no file may be copied."""
        return None if self.asks_for_a_guard else self.table_copies

    def privacy(self, *, remote: bool) -> PrivacySettings:
        """Returns the guards for a new thread. `remote` says whether its requests may leave the machine."""
        if self.redact is None:
            return PrivacySettings(self.private_columns, redact=remote, by_default=True)
        return PrivacySettings(self.private_columns, self.redact)


def read_settings(
    *,
    home: str | os.PathLike[str] | None = None,
    store: str | None = None,
    budget_tokens: int | None = None,
    policy: str | None = None,
    instructions: str | None = None,
    today: date | str | None = None,
    private_columns: Iterable[str] | None = None,
    redact: bool | None = None,
    extract_notes: bool | None = None,
    cell_timeout_seconds: float | None = None,
) -> Settings:
    """Reads and checks the settings. An argument that is None comes from its variable or its default."""
    policy = policy or read_env_setting("policy")
    if policy and policy not in POLICIES:
        raise SettingsError(f"Unknown policy {policy!r}. Choose one of: {', '.join(POLICIES)}.")
    if private_columns is None:
        private_columns = [name.strip() for name in (read_env_setting("private_columns") or "").split(",")]
    elif isinstance(private_columns, str):
        private_columns = [private_columns]
    timeout = (
        read_env_setting("cell_timeout_seconds") if cell_timeout_seconds is None else cell_timeout_seconds
    )
    return Settings(
        home=full_path(home or read_env_setting("home") or platformdirs.user_data_dir("threadframe")),
        cache=full_path(read_env_setting("cache") or platformdirs.user_cache_dir("threadframe")),
        store=_check_store_url(store or read_env_setting("store")),
        budget_tokens=_parse_budget(
            read_env_setting("budget_tokens") if budget_tokens is None else budget_tokens
        ),
        policy=policy,
        instructions=(read_env_setting("instructions") or "") if instructions is None else instructions,
        today=_parse_date(today or read_env_setting("today")),
        private_columns=tuple(name for name in private_columns if name),
        redact=_read_env_switch("redact", None) if redact is None else redact,
        extract_notes=_read_env_switch("extract_notes", True) if extract_notes is None else extract_notes,
        cell_timeout_seconds=_parse_timeout(_DEFAULT_CELL_TIMEOUT_SECONDS if timeout is None else timeout),
        offline=_read_env_switch("offline", False),
        thinking=read_env_setting("thinking"),
        limits=Limits.from_environment(),
    )


def default_data() -> list[Path | DatabaseAddress]:
    """Returns the data in THREADFRAME_DATA, which may list several paths as PATH does, or else ./data."""
    if listed := _read_env_data():
        return listed
    if Path("data").is_dir():
        return [Path("data")]
    raise SettingsError(turns.NO_DATA())


def read_env_setting(name: str) -> str | None:
    """Returns a setting's THREADFRAME_* variable, or None if it is unset or blank."""
    return os.environ.get(f"THREADFRAME_{name.upper()}", "").strip() or None


def full_path(path: str | os.PathLike[str]) -> Path:
    """Returns the path made absolute, with `~` expanded."""
    # Path.expanduser would raise on a name such as "~$stock.xlsx", which is no user's home.
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def _check_store_url(url: str | None) -> str | None:
    if url and not url.startswith(("postgresql://", "postgres://")):
        # The value is not quoted: it may hold a password.
        raise SettingsError("store must be a postgresql:// URL. Leave it out to use SQLite in home.")
    return url


def _parse_positive_int(name: str, value: int | str) -> int:
    digits = str(value).replace("_", "").replace(",", "")
    if not digits.isdecimal() or int(digits) < 1:
        raise SettingsError(
            f"{name} (THREADFRAME_{name.upper()}) must be a whole number above 0, not {value!r}."
        )
    return int(digits)


def _parse_budget(value: int | str | None) -> int | None:
    if value is None:
        return None
    budget = _parse_positive_int("budget_tokens", value)
    if budget < MIN_BUDGET_TOKENS:
        raise SettingsError(
            f"budget_tokens={budget} cannot hold the instructions and a question. "
            f"Use at least {MIN_BUDGET_TOKENS}."
        )
    return budget


def _parse_timeout(value: float | str) -> float:
    try:
        seconds = float(value)
    except (TypeError, ValueError):
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise SettingsError(f"cell_timeout_seconds must be a number above 0, not {value!r}.")
    return seconds


def _parse_date(value: date | str | None) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    if value is None or isinstance(value, date):
        return value
    try:
        return date.fromisoformat(value)
    except (TypeError, ValueError):
        raise SettingsError(turns.INVALID_TODAY(value=repr(value))) from None


def _read_env_switch(name: str, default: T) -> bool | T:
    text = read_env_setting(name)
    if text is None:
        return default
    if text.lower() in ("1", "true", "yes", "on"):
        return True
    if text.lower() in ("0", "false", "no", "off"):
        return False
    raise SettingsError(f"THREADFRAME_{name.upper()} must be 1 or 0, not {text!r}.")


def resolve_location(location: Any) -> Path | DatabaseAddress:
    """Returns a database's URL as its address, and any other location as an absolute path."""
    return parse_address(location) or full_path(location)


def restore_password(stored: Path | DatabaseAddress) -> Path | DatabaseAddress:
    """Returns a stored database address with its password, if THREADFRAME_DATA names the same database.

    An address is stored without its password. If none is found here, the database's driver looks for one.
    """
    for location in _read_env_data():
        if isinstance(location, DatabaseAddress) and str(location) == str(stored):
            return location
    return stored


def _read_env_data() -> list[Path | DatabaseAddress]:
    locations: list[str] = []
    for line in (read_env_setting("data") or "").splitlines():
        # A URL has colons of its own, so it stands on a line by itself.
        locations += [line] if "://" in line else line.split(os.pathsep)
    return [parse_address(location) or Path(location) for location in locations if location]
