"""The `Guard`, which applies the user's privacy settings to texts, records and frames."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from threadframe._privacy import redaction
from threadframe._privacy.record_text import rewrite_record
from threadframe._privacy.revealer import Revealer
from threadframe._settings import PrivacySettings
from threadframe._text import replace_unstorable

if TYPE_CHECKING:
    from pandas import DataFrame

    from threadframe._privacy.pseudonyms import Pseudonyms

T = TypeVar("T")
TextTransform = Callable[[str], str]

_CACHED_TEXTS = 4_096
# The start of a pseudonym at the end of a text: "ano", "anon_k3".
_UNFINISHED_PSEUDONYM = re.compile(r"(?ai)(?<![a-z])(a|an|ano|anon\\?|anon\\?_[a-z2-7]{0,11})\Z")
# What the user is shown for a pseudonym whose value cannot be found.
_REMOVED_VALUE = "(no longer in the files)"
_HIDDEN_VALUE = "(hidden value)"


class Secrets(Protocol):
    """The key and the real values that the store keeps for a guard."""

    @property
    def pseudonym_key(self) -> bytes: ...

    def values(self, pseudonyms: Collection[str]) -> Mapping[str, Any]:
        """The real value of each of these pseudonyms that a stored turn has shown."""


class Guard(Revealer):
    """Hides private values on their way to a model or the store. As a `Revealer`, it also puts them back.

    `pseudonyms` is None when the files are not open. `sees_all` says that it knows every value in them.
    `names` are those that code needs as they are, such as a table's, or `max` though a customer is Max.
    """

    def __init__(
        self,
        privacy: PrivacySettings,
        secrets: Secrets,
        pseudonyms: Pseudonyms | None = None,
        *,
        names: Iterable[str] = (),
        sees_all: bool = False,
    ) -> None:
        self._is_active = privacy.redact or bool(privacy.private_columns)
        unknown_text = _REMOVED_VALUE if sees_all else _HIDDEN_VALUE
        super().__init__(privacy, pseudonyms, secrets.values, unknown_text if self._is_active else "")
        self.untouched: Mapping[str, str] = {}
        """The version of each table that has nothing to hide."""
        self.protect: TextTransform = replace_unstorable
        """Returns a text as it may be stored and sent."""
        self._protect_code = self.protect
        if self._is_active:
            # The window is protected again for every request, so the results are cached.
            self.protect = self._protect_code = lru_cache(_CACHED_TEXTS)(self._protect)
            if spared := {name for name in names if self._protect(name) != name}:
                self._protect_code = lru_cache(_CACHED_TEXTS)(partial(self._protect, spared=spared))

    @property
    def is_active(self) -> bool:
        """Whether the settings hide anything."""
        return self._is_active

    @property
    def has_pseudonyms(self) -> bool:
        """Whether a cell's result may hold any pseudonyms."""
        return self._is_active and self._pseudonyms is not None and not self._pseudonyms.is_empty

    def hides_nothing_in(self, versions: Mapping[str, str]) -> bool:
        """Whether all of these versions of tables are open, and have no private value."""
        return bool(versions) and all(
            self.untouched.get(name) == version for name, version in versions.items()
        )

    def protect_input(self, text: str) -> str:
        """Protects what a user typed. macOS may hand over Hangul as separate letters, so it is composed."""
        return self.protect(unicodedata.normalize("NFC", text).strip())

    def make_code_protector(self, phrases: Collection[str] = ()) -> TextTransform:
        """Makes a `protect` for text that holds code or our own words. These phrases and the `names` stay."""
        protect = self._protect_code
        spared = sorted((phrase for phrase in phrases if protect(phrase) != phrase), key=len, reverse=True)
        if not spared:
            return protect
        spared_phrase = re.compile(rf"(?<!\S)({'|'.join(map(re.escape, spared))})(?!\S)")

        def protect_between_phrases(text: str) -> str:
            parts = spared_phrase.split(text)  # Every second part is a phrase.
            parts[::2] = map(protect, parts[::2])
            return "".join(parts)

        return protect_between_phrases

    def protect_record(self, record: T) -> T:
        """Protects all the text in a record. Code is only redacted: it must run, and rerun, as written."""
        return rewrite_record(record, prose=self.protect, code=self._redact_contacts)

    def protect_stored_record(self, record: T) -> T:
        """Protects a record that was stored, perhaps before a column was made private.

        Its code is protected too, since that is only read.
        """
        if not self._is_active:
            return record
        return rewrite_record(record, prose=self.protect, code=self.make_code_protector())

    def protect_frame(self, frame: DataFrame, private: Collection[int] = ()) -> DataFrame:
        """Protects a frame of real values, whose columns at the positions `private` are private."""
        if not (self._is_active and self._pseudonyms):
            return frame
        from threadframe._privacy.frame_text import distinct_values

        self.learn([value for position in private for value in distinct_values(frame.iloc[:, position])])
        hidden = self._pseudonyms.hide_frame(frame, private)
        if hidden is not frame:
            self._clear_caches()
        return hidden

    def learn(self, values: Iterable[Any]) -> None:
        """Adds private values that were met after the tables were read, as in a query's result."""
        if self._is_active and self._pseudonyms and self._pseudonyms.learn(values):
            self._clear_caches()

    def keep_lookalikes(self, frame: DataFrame) -> None:
        """Remembers the ids in a frame of real values that happen to have the form of a pseudonym."""
        if self._pseudonyms:
            self._pseudonyms.keep_lookalikes(frame)

    def stable_prefix(self, text: str) -> str:
        """As much of an unfinished text as no continuation can change, ready to be revealed."""
        if not self.privacy.was_asked_for:
            # The user would be shown each detail as it is written, so only half a pseudonym has to wait.
            return replace_unstorable(_UNFINISHED_PSEUDONYM.sub("", text))
        text = unicodedata.normalize("NFC", text)
        end = redaction.unfinished_number_start(text, redaction.word_start(text, len(text)))
        if self._pseudonyms:
            end = min(end, self._pseudonyms.unfinished_value_start(text))
            text = _transform_prefix(self._pseudonyms.hide, text, end)
            end = redaction.unfinished_number_start(text, len(text))
        text = self._redact_contacts(text[:end])
        return text[: redaction.undecided_number_start(text)] if self.privacy.redact else text

    def _protect(self, text: str, spared: Container[str] = ()) -> str:
        return self._redact_if_strict(self._pseudonyms.hide(text, spared) if self._pseudonyms else text)

    def _redact_contacts(self, text: str) -> str:
        """Hides contact details, and leaves any other private value."""
        return self._redact_if_strict(self._pseudonyms.hide_contacts(text) if self._pseudonyms else text)

    def _redact_if_strict(self, text: str) -> str:
        return replace_unstorable(redaction.redact(text) if self.privacy.is_strict else text)

    def _clear_caches(self) -> None:
        for cached in (self.protect, self._protect_code):
            cast(Any, cached).cache_clear()


def _transform_prefix(transform: TextTransform, text: str, end: int) -> str:
    """The whole words of the transformed text before `end`, without a value that reaches across it."""
    shared = os.path.commonprefix([transform(text), transform(text[:end])])  # noqa: RUF071
    return shared[: redaction.word_start(shared, len(shared))]
