"""Makes names for tables and labels for columns."""

from __future__ import annotations

import builtins
import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from threadframe._notices import reading
from threadframe._notices.notice import Notice

MAX_NAME_CHARS = 80
GENERIC_SHEET = re.compile(r"(?i)((sheet|table|tabelle|feuil|hoja|시트) ?\d*)? ?(part \d+)?")
_CELL_NAMES = {"pd", "np", "plt", "thread", "last_result"}
_SITE_BUILTINS = {"copyright", "credits", "license", "exit", "quit", "help", "display", "get_ipython"}
_RESULT_NAME = re.compile(r"result_\d+")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\u2060\ufeff]")


def make_table_name(label: str, taken: Collection[str] = ()) -> str:
    """Returns a Python variable name for `label` that is free in a cell and not in `taken`."""
    # Python itself reads identifiers as NFKC, so any other form could never be typed.
    text = unicodedata.normalize("NFKC", label)
    if not text.isidentifier() or text.startswith("_"):
        text = "".join(char if f"a{char}".isidentifier() else " " for char in text)
        text = "_".join(text.split()).strip("_")
    base = text[:MAX_NAME_CHARS] or "table"
    if not base.isidentifier():
        base = f"t_{base}"
    if _is_reserved(base):
        base = f"{base}_table"
    name = base
    count = 1
    while name in taken or _is_reserved(name):
        count += 1
        name = f"{base}_{count}" if base != "result" else f"result_table_{count}"
    return name


def _is_reserved(name: str) -> bool:
    # The names that only some front ends add are left out, so that a table is named alike in all.
    builtin = hasattr(builtins, name) and name not in _SITE_BUILTINS
    return builtin or keyword.iskeyword(name) or name in _CELL_NAMES or bool(_RESULT_NAME.fullmatch(name))


def tidy_label(label: str) -> str:
    """Returns a header cell as someone would type it: composed, on one line, with single spaces."""
    label = label.encode("utf-8", "backslashreplace").decode()
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", label)).split())


def unique_labels(labels: Iterable[str]) -> list[str]:
    """Makes column labels unique: a blank one becomes column_N, and repeats get _2, _3 and so on."""
    originals = list(labels)
    reserved = set(originals)
    repeats: dict[str, int] = {}
    unique: dict[str, None] = {}
    for position, label in enumerate(originals, 1):
        base = label or f"column_{position}"
        name = base
        while name in unique or (name != label and name in reserved):
            repeats[base] = repeats.get(base, 1) + 1
            name = f"{base}_{repeats[base]}"
        unique[name] = None
    return list(unique)


def renamed_column_notices(originals: Sequence[str], unique: Sequence[str]) -> list[Notice]:
    """Returns a notice of the labels that `unique_labels` changed, if there are any."""
    renamed = tuple(new for old, new in zip(originals, unique, strict=True) if old != new)
    return [reading.RENAMED_COLUMNS(columns=renamed)] if renamed else []
