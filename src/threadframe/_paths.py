"""Paths as SQLite needs them."""

from __future__ import annotations

import re
from pathlib import PurePath


def is_on_a_share(path: PurePath) -> bool:
    r"""Whether it is written as `\\server\share`. `\\?\C:` is a long way to write a local drive."""
    return path.drive.startswith("\\\\") and not re.match(r"\\\\[?.]\\(?!UNC\b)", path.drive, re.IGNORECASE)


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses a URI that names a host, so a share's server goes in the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())
