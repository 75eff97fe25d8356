"""Stand-ins for private values, so that the worker, the store and the model never hold the real ones."""

from __future__ import annotations

import base64
import difflib
import hmac
import re
import threading
import unicodedata
from collections.abc import Collection, Container, Iterable, Mapping
from datetime import datetime, time
from typing import Any

from pandas import DataFrame

from threadframe._errors import SettingsError
from threadframe._privacy.matching import PSEUDONYM, PSEUDONYM_CHARS, PSEUDONYM_PREFIX, Matcher
from threadframe._privacy.redaction import find_sensitive, may_be_sensitive, splice
from threadframe._privacy.rewriting import distinct, fields, may_hold_text, rewrite_frame, within_values

MIN_SHARED_KEYS = 0.9
"""A column refers to a private key when at least this share of its distinct values are that key's."""
_DIGEST_BYTES = 10
"""A multiple of five, so that many digests can be spelt in base 32 at once."""
# A model writing Markdown may escape the underscore.
_WRITTEN_PSEUDONYM = "(?ai)" + PSEUDONYM.replace("_", r"\\?_")

Field = tuple[str, int]
"""A table, and a position among its columns and index levels."""
Label = tuple[str, str]
"""A table, and the label of one of its columns."""


class Pseudonyms:
    """`tables` is the data with its private values replaced; `columns` are the private columns' labels.

    A pseudonym depends on nothing but the key and the value, so it outlives restarts and changed files.
    Each group of tables in `alike` holds the same rows, so a column that is private in one is private in all.
    Of a table that is not loaded there are only a few rows, so `also` and `values` can add to what they show.
    `previous` had the same key and settings. What it met late is kept, as is its work on unchanged tables.
    """

    def __init__(
        self,
        tables: Mapping[str, DataFrame],
        private_columns: Collection[str],
        key: bytes,
        *,
        redact: bool = False,
        alike: Collection[Collection[str]] = (),
        also: Collection[Label] = (),
        values: Iterable[Any] = (),
        previous: Pseudonyms | None = None,
    ) -> None:
        self._key, self._redacts, self._given = key, redact, tables
        self._learning = threading.Lock()
        self._met_late: list[Any] = list(previous._met_late) if previous else []
        self._pseudonyms: dict[str, str] = {}
        self._values: dict[str, Any] = {}
        self._matcher: Matcher | None = None
        self._sensitive: set[str] = set()
        labels = _spread(_find_private(tables, private_columns), tables, alike)
        self.columns = frozenset(labels.values())
        self.tables: Mapping[str, DataFrame] = tables
        self.masked: dict[str, tuple[str, ...]] = {}
        """For each table, the columns that are private or hold contact details."""
        tied = {(t, list(tables[t].columns).index(label)): label for t, label in also if label in tables[t]}
        private = _spread(labels | tied | _find_references(tables, labels), tables, alike)
        self.private: set[Label] = {(name, label) for (name, _), label in private.items()}
        self._learn([*values, *self._met_late])
        for name, frame in tables.items() if private or redact else ():
            for position, (label, column) in enumerate(fields(frame)):
                if (name, position) in private:
                    self._learn(distinct(column))
                elif not (redact and may_hold_text(column) and self._learn_sensitive(distinct(column))):
                    continue
                self.masked[name] = (*self.masked.get(name, ()), str(label))
            if redact:
                self._learn_sensitive(frame.columns)
        if not (private or self._pseudonyms):
            return
        # A value that has become private may stand in any table's text.
        if previous and (previous.private, previous._pseudonyms) != (self.private, self._pseudonyms):
            previous = None
        self._matcher = previous._matcher if previous else Matcher(self._pseudonyms)
        self.tables = {
            name: previous.tables[name]
            if previous and not self._met_late and previous._given.get(name) is frame
            else rewrite_frame(
                frame,
                self._hide_cell,
                {position: self._whole for table, position in private if table == name},
            )
            for name, frame in tables.items()
        }

    def hide(self, text: str, spared: Container[str] = ()) -> str:
        """`text` with each private value replaced by its pseudonym, unless it is spelt as one of `spared`."""
        return self._matcher.replace(text, spared) if self._matcher else text

    def learn(self, values: Iterable[Any], texts: Iterable[Any] = ()) -> bool:
        """Takes in private values, and the contact details in `texts`. Says whether any was new."""
        with self._learning:
            known = len(self._pseudonyms)
            self._learn(values)
            if self._redacts:
                self._learn_sensitive(texts)
            if len(self._pseudonyms) > known:
                self._met_late += list(self._values.values())[known:]
                self._matcher = Matcher(self._pseudonyms)
            return len(self._pseudonyms) > known

    def hide_frame(self, frame: DataFrame, private: Collection[int]) -> DataFrame:
        """For one whose values have been learnt. The columns at the places `private` are replaced whole."""
        return rewrite_frame(frame, self._hide_cell, dict.fromkeys(private, self._whole))

    def real_value(self, pseudonym: str) -> Any:
        return self._values.get(pseudonym)

    def undecided(self, text: str) -> int:
        return self._matcher.undecided(text) if self._matcher else len(text)

    def reveal(self, text: str) -> str:
        """`text` with the real values put back. An unknown pseudonym stays."""
        if not self._values:
            return text

        def real(match: re.Match[str]) -> str:
            return spelling(self._values.get(match[0].lower().replace("\\", ""), match[0]))

        revealed, count = re.subn(_WRITTEN_PSEUDONYM, real, text)
        return revealed if count else text

    def reveal_frame(self, frame: DataFrame) -> DataFrame:
        """`frame` with the real values put back. A private number or date gets its type back too."""
        if not self._values:
            return frame
        return rewrite_frame(
            frame, lambda cell: self._values[cell] if cell in self._values else self.reveal(cell), {}
        )

    def _learn(self, values: Iterable[Any]) -> None:
        spelt = {spelling(value): value for value in values}
        new = [text for text in spelt if text not in self._pseudonyms and text.strip()]
        digests = (hmac.digest(self._key, text.encode(errors="surrogatepass"), "sha256") for text in new)
        letters = base64.b32encode(b"".join(digest[:_DIGEST_BYTES] for digest in digests)).decode().lower()
        for text, start in zip(new, range(0, len(letters), _DIGEST_BYTES * 8 // 5), strict=True):
            self._pseudonyms[text] = pseudonym = PSEUDONYM_PREFIX + letters[start : start + PSEUDONYM_CHARS]
            self._values[pseudonym] = spelt[text]

    def _learn_sensitive(self, values: Iterable[Any]) -> bool:
        found: list[str] = []

        def collect(text: str) -> str:
            if may_be_sensitive(text) and (spans := find_sensitive(text)):
                self._sensitive.add(text)
                found.extend(text[span.start : span.end] for span in spans)
            return text

        within_values(collect)(list(values))
        self._learn(found)
        return bool(found)

    def _whole(self, value: Any) -> Any:
        # A blank has no pseudonym.
        return self._pseudonyms.get(spelling(value), value)

    def _hide_cell(self, text: str) -> str:
        if text in self._sensitive:
            if text in self._pseudonyms:
                return self._pseudonyms[text]
            spans = find_sensitive(text)
            text = splice(text, [s._replace(placeholder=self._whole(text[s.start : s.end])) for s in spans])
        return self.hide(text)


def spelling(value: Any) -> str:
    """One text for a value however it is typed, so that 1042, 1042.0 and "1042" still join."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time.min and value.tzinfo is None:
        return value.date().isoformat()
    return str(value)


def _loose(name: object) -> str:
    """A name without its case, its Unicode form, or its choice of space, hyphen or underscore."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", str(name)).casefold().strip())


def is_same_key(label: object, other: object) -> bool:
    """Every table may have an "id" of its own, and numbers overlap by chance."""
    return _loose(label) == _loose(other) and _loose(label) not in ("id", "no", "번호")


def named_private(tables: Mapping[str, DataFrame], entries: Collection[str]) -> set[Label]:
    return {(name, label) for (name, _), label in _find_private(tables, entries).items()}


def _find_private(tables: Mapping[str, DataFrame], entries: Collection[str]) -> dict[Field, str]:
    if not entries:
        return {}
    labels = {
        (name, position): label
        for name, frame in tables.items()
        for position, label in enumerate([*frame.columns, *frame.index.names])
        if label is not None
    }
    named: dict[str, list[Field]] = {}
    for (name, position), label in labels.items():
        for part in label if isinstance(label, tuple) else [label]:
            for spelling in (part, f"{name}.{part}"):
                named.setdefault(_loose(spelling), []).append((name, position))
    found: dict[Field, str] = {}
    for entry in entries:
        if _loose(entry) not in named:
            choices = {
                _loose(text): text
                for (name, _), label in labels.items()
                for text in [f"{name}.{label}" if "." in entry else str(label)]
            }
            near = difflib.get_close_matches(_loose(entry), choices, n=3, cutoff=0)
            nearest = ", ".join(repr(choices[name]) for name in near)
            raise SettingsError(
                f"private_columns names {entry!r}, but no table has that column. "
                f"Correct it or remove it; the nearest are: {nearest}."
            )
        found |= {field: str(labels[field]) for field in named[_loose(entry)]}
    return found


def _spread(
    found: dict[Field, str], tables: Mapping[str, DataFrame], alike: Collection[Collection[str]]
) -> dict[Field, str]:
    for group in map(set, alike):
        labels = {label for (name, _), label in found.items() if name in group}
        found = found | {
            (name, position): label
            for name in group
            for position, label in enumerate(tables[name].columns)
            if label in labels
        }
    return found


def _find_references(tables: Mapping[str, DataFrame], private: Mapping[Field, str]) -> dict[Field, str]:
    """Columns that refer to a private key. They are replaced whole, so that short keys still join."""
    if not private:
        return {}
    columns = {(name, n): field for name, frame in tables.items() for n, field in enumerate(fields(frame))}
    found = {}
    for field, key_label in private.items():
        key_values = distinct(columns[field][1])
        if len(key_values) < columns[field][1].count():
            continue
        keys = {spelling(value) for value in key_values}
        for other, (label, values) in columns.items():
            same_name = is_same_key(label, key_label)
            if other[0] == field[0] or other in private or not (same_name or may_hold_text(values)):
                continue
            found_values = distinct(values)
            shared = sum(spelling(value) in keys for value in found_values)
            if shared and shared >= MIN_SHARED_KEYS * len(found_values):
                found[other] = str(label)
    return found
