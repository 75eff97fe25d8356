"""Writes real values back in place of pseudonyms, in what the user is shown."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from threadframe._privacy.pseudonym_format import canonical_text
from threadframe._privacy.record_text import rewrite_record
from threadframe._records import Source
from threadframe._settings import PrivacySettings
from threadframe._text import PSEUDONYM_PATTERN

if TYPE_CHECKING:
    from pandas import DataFrame

    from threadframe._privacy.pseudonyms import Pseudonyms

T = TypeVar("T")

# A pseudonym as a model may write it: in any case, and perhaps with Markdown's escape, as in anon\_….
_WRITTEN_PSEUDONYM = re.compile("(?ai)" + PSEUDONYM_PATTERN.replace("_", r"\\?_"))


class Revealer:
    """Replaces pseudonyms with their real values, in texts, records and frames.

    A value is looked up in `pseudonyms`, and then with `stored_values`. One that neither has is shown as
    `unknown_text`, or stays a pseudonym if that is blank.
    """

    def __init__(
        self,
        privacy: PrivacySettings,
        pseudonyms: Pseudonyms | None,
        stored_values: Callable[[Collection[str]], Mapping[str, Any]],
        unknown_text: str,
    ) -> None:
        self.privacy = privacy
        self._pseudonyms = pseudonyms
        self._stored_values = stored_values
        self._unknown_text = unknown_text
        self._real_names: dict[str, str] = {}

    def register_alias(self, name: str, real: str) -> str:
        """Remembers the exact name behind a table's or a file's protected `name`, and returns `name`."""
        if name != real:
            self._real_names[name] = real
        return name

    def real_source(self, source: Source) -> Source:
        """The source with the real names of its file and its table."""
        name = self._real_names.get(source.name) or self.reveal(source.name)
        return Source(name, source.version, self._real_names.get(source.table or "", source.table))

    def real_values(self, pseudonyms: Collection[str]) -> dict[str, Any]:
        """The value behind each of these pseudonyms that the files or the store have."""
        found = self._pseudonyms.values(pseudonyms) if self._pseudonyms else {}
        if missing := [name for name in pseudonyms if name not in found]:
            found |= self._stored_values(missing)
        # An address that a cell built from a private name holds that name's pseudonym.
        return {
            name: self.reveal(value) if isinstance(value, str) and value != name else value
            for name, value in found.items()
        }

    def real_value(self, pseudonym: str) -> Any:
        """The value behind a pseudonym, or None if the text is not a known pseudonym."""
        if not re.fullmatch(PSEUDONYM_PATTERN, pseudonym):
            return None
        return self.real_values([pseudonym]).get(pseudonym)

    def real_texts(self, pseudonyms: Collection[str]) -> dict[str, str]:
        """The text that the user is shown for each of these pseudonyms."""
        values = self.real_values(pseudonyms)
        return {name: canonical_text(values.get(name, self._unknown_text or name)) for name in pseudonyms}

    def reveal(self, text: str) -> str:
        """The text with real values in place of pseudonyms, or with words for one that cannot be found."""
        found = set(map(_normalize_pseudonym, _WRITTEN_PSEUDONYM.findall(text)))
        return _substitute(text, self.real_texts(found)) if found else text

    def reveal_contacts(self, text: str) -> str:
        """The text without the redaction that is on by default. What the user asked to hide stays hidden."""
        if not self.privacy.redact or self.privacy.is_strict:
            return text
        found = [name for name in re.findall(PSEUDONYM_PATTERN, text) if not self._is_private(name)]
        return _substitute(text, self.real_values(found))

    def reveal_record(self, record: T) -> T:
        """The record with real values in all its text and code."""
        return rewrite_record(record, prose=self.reveal, code=self.reveal)

    def reveal_frame(self, frame: DataFrame) -> DataFrame:
        """The frame with real values in place of pseudonyms. A private number or date gets its type back."""
        from threadframe._privacy.frame_text import pseudonym_free_positions, pseudonyms_in, rewrite_frame

        found = pseudonyms_in(frame)
        if not found:
            return frame
        values = {name: self._unknown_text or name for name in found} | self.real_values(found)

        def reveal_cell(cell: str) -> Any:
            return values[cell] if cell in values else _substitute(cell, values)

        return rewrite_frame(frame, reveal_cell, {}, skip=pseudonym_free_positions(frame))

    def _is_private(self, pseudonym: str) -> bool:
        return bool(self._pseudonyms and self._pseudonyms.is_private(pseudonym))


def _normalize_pseudonym(written: str) -> str:
    return written.lower().replace("\\", "")


def _substitute(text: str, values: Mapping[str, Any]) -> str:
    """Replaces the pseudonyms that `values` has. An unchanged text comes back as the same object."""
    revealed = _WRITTEN_PSEUDONYM.sub(
        lambda found: canonical_text(values.get(_normalize_pseudonym(found[0]), found[0])), text
    )
    return text if revealed == text else revealed
