"""Parses and writes the addresses of data: a database's URL, and a file's path as SQLite takes it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from urllib.parse import unquote

from threadframe._dialects import DIALECTS_BY_SCHEME, SqlDialect

# SQLAlchemy's users write the driver after a plus.
_SCHEME = re.compile(rf"(?i)({'|'.join(DIALECTS_BY_SCHEME)})(?:\+\w+)?://")
_SECRET_NAME = re.compile(r"(?i)pass|pwd|token|secret|auth(?!_)|api.?key|credential|cookie")
_PUBLIC_OPTION = re.compile(r"(?i)passfile|channel_binding|require_auth")


@dataclass(frozen=True)
class DatabaseAddress:
    """A database's URL, held so that its password is not shown by accident.

    `str` gives the URL without its secrets, which is all that is stored or shown.
    """

    scheme: str
    """The first of its dialect's schemes, whichever one was written."""
    user: str
    location: str
    """The host, port and path, as they were written."""
    options: tuple[tuple[str, str], ...]
    """The options' names and values, still percent-encoded."""
    password: str = field(default="", repr=False)
    secret_options: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.url(with_secrets=False)

    def url(self, *, with_secrets: bool) -> str:
        """Writes the URL, with or without its secret options.

        It never holds `password`, which a driver is given separately, so that no error can quote it.
        """
        login = f"{self.user}@" if self.user else ""
        url = f"{self.scheme}://{login}{self.location}"
        options = self.options + self.secret_options if with_secrets else self.options
        if options:
            pairs = [f"{name}={value}" for name, value in options]
            url += self.dialect.options_start + self.dialect.options_separator.join(pairs)
        return url

    @property
    def dialect(self) -> SqlDialect:
        """The kind of database that the address leads to."""
        return DIALECTS_BY_SCHEME[self.scheme]

    @property
    def name(self) -> str:
        """The name by which an answer cites the database. It has no user and no options."""
        return f"{self.scheme}://{unquote(self.location).rstrip('/')}"

    @property
    def secrets(self) -> list[str]:
        """The texts that must never be shown: the password, and each secret option encoded and decoded."""
        encoded = [value for _, value in self.secret_options]
        return [text for text in (self.password, *encoded, *map(unquote, encoded)) if text]


def parse_address(value: object) -> DatabaseAddress | None:
    """Parses a database's URL. Returns None for anything else, such as a file's path or a DataFrame."""
    if isinstance(value, DatabaseAddress):
        return value
    if not isinstance(value, str):
        return None
    url = value.strip()
    scheme = _SCHEME.match(url)
    if not scheme:
        return None
    dialect = DIALECTS_BY_SCHEME[scheme[1].lower()]
    login, location, written_options = _split_url(url[scheme.end() :], dialect)
    user, _, password = login.partition(":")

    options, secret_options, password_option = [], [], ""
    for option in filter(None, re.split(rf"{dialect.options_separator}(?=[\w.%-]+=)", written_options)):
        name, _, setting = option.partition("=")
        if dialect.has_password_option and unquote(name) == "password":
            password_option = setting
        elif _SECRET_NAME.search(unquote(name)) and not _PUBLIC_OPTION.fullmatch(name):
            secret_options.append((name, setting))
        else:
            options.append((name, setting))
    password = unquote(password or password_option)
    return DatabaseAddress(
        dialect.schemes[0], user, location, tuple(options), password, tuple(secret_options)
    )


def _split_url(rest: str, dialect: SqlDialect) -> tuple[str, str, str]:
    """Splits what follows a URL's scheme into its login, its location and its options."""
    start = rf"{re.escape(dialect.options_start)}(?=[\w.%-]+=)"
    # People paste passwords with @, / and ? in them, so the last @ before the options ends the password.
    port_then_options = rf"\d+(?:/[^@?;]*)?{start}"
    user_and_password = rf"[^:/?;\[]*:(?!{port_then_options})(?:.*?@)+?"
    user_alone = r"[^/?;]*@"
    login = ""
    if found := re.match(rf"(?s)({user_and_password}|{user_alone})(?=[^@]*(?:{start}|$))", rest):
        login = found[0].removesuffix("@")
        rest = rest[found.end() :]
    location, *options = re.split(start, rest, maxsplit=1)
    return login, location, "".join(options)


def is_network_path(path: PurePath) -> bool:
    r"""Tells whether a path is written as `\\server\share`. `\\?\C:` is only a long form of a local drive."""
    return path.drive.startswith("\\\\") and not re.match(r"\\\\[?.]\\(?!UNC\b)", path.drive, re.IGNORECASE)


def sqlite_uri(path: PurePath) -> str:
    """Writes a path as a URI for SQLite. SQLite refuses a host, so a share's server goes in the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())
