"""A database's URL, held so that its password is not shown by accident."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from urllib.parse import unquote

_KINDS = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sc": "sc",
}
# SQLAlchemy's users write the driver after a plus.
_SCHEME = re.compile(rf"(?i)({'|'.join(_KINDS)})(?:\+\w+)?://")
_SECRET_NAME = re.compile(r"(?i)pass|pwd|token|secret|auth(?!_)|api.?key|credential|cookie")
_SHOWN_PARAMETER = re.compile(r"(?i)passfile|channel_binding|require_auth")


@dataclass(frozen=True)
class DatabaseAddress:
    """`str` gives the URL without its secrets, which is all that is stored or shown."""

    kind: str
    """One of "postgresql", "mysql" and "sc"."""
    user: str
    location: str
    """Host, port and path, as they were written."""
    options: tuple[tuple[str, str], ...]
    """Names and values, still percent-encoded."""
    password: str = field(default="", repr=False)
    secret_options: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.url(with_secrets=False)

    def url(self, *, with_secrets: bool) -> str:
        """Never with `password`, which a driver is given apart, so that none can quote it."""
        pairs = [f"{name}={value}" for name, value in (*self.options, *self.secret_options * with_secrets)]
        tail = "".join(f";{pair}" for pair in pairs) if self.kind == "sc" else f"?{'&'.join(pairs)}"
        return f"{self.kind}://{f'{self.user}@' if self.user else ''}{self.location}{tail if pairs else ''}"

    @property
    def name(self) -> str:
        """How an answer cites it."""
        return f"{self.kind}://{unquote(self.location).rstrip('/')}"

    @property
    def secrets(self) -> list[str]:
        written = [value for _, value in self.secret_options]
        return [text for text in (self.password, *written, *map(unquote, written)) if text]


def parse_address(given: object) -> DatabaseAddress | None:
    if isinstance(given, DatabaseAddress):
        return given
    if not isinstance(given, str) or not (scheme := _SCHEME.match(given.strip())):
        return None
    kind, rest = _KINDS[scheme[1].lower()], given.strip()[scheme.end() :]
    # People paste passwords with @, / and ? in them, so the last @ before the options ends the password.
    start = r";(?=[\w.-]+=)" if kind == "sc" else r"\?(?=[\w.%-]+=)"
    has_login = re.match(
        rf"(?s)([^:/?;\[]*:(?!\d+(?:/[^@?;]*)?{start})(?:.*?@)+?|[^/?;]*@)(?=[^@]*(?:{start}|$))", rest
    )
    user, _, password = (has_login[0][:-1] if has_login else "").partition(":")
    place, *tail = re.split(start, rest[has_login.end() if has_login else 0 :], maxsplit=1)
    between = ";" if kind == "sc" else "&"
    pairs = [pair.partition("=")[::2] for pair in re.split(rf"{between}(?=[\w.%-]+=)", "".join(tail)) if pair]
    secret = [p for p in pairs if _SECRET_NAME.search(unquote(p[0])) and not _SHOWN_PARAMETER.fullmatch(p[0])]
    options = tuple(pair for pair in pairs if pair not in secret)
    given_apart = [value for name, value in secret if unquote(name) == "password" and kind != "sc"]
    others = tuple(pair for pair in secret if unquote(pair[0]) != "password" or kind == "sc")
    return DatabaseAddress(kind, user, place, options, unquote(password or "".join(given_apart[-1:])), others)


def is_network_path(path: PurePath) -> bool:
    r"""Whether it is written as `\\server\share`. `\\?\C:` is a long way to write a local drive."""
    return path.drive.startswith("\\\\") and not re.match(r"\\\\[?.]\\(?!UNC\b)", path.drive, re.IGNORECASE)


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so a share's server goes in the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())
