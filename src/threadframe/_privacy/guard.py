"""The user's privacy settings, applied to a text or to every text in a record."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from dataclasses import is_dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from threadframe._notices.notice import Notice, map_notice_text
from threadframe._privacy import redaction
from threadframe._privacy.pseudonym_format import canonical_text
from threadframe._records import Source
from threadframe._settings import PrivacySettings
from threadframe._text import PSEUDONYM_PATTERN, replace_unstorable
from threadframe._turns import Reply, ToolCall

if TYPE_CHECKING:
    from pandas import DataFrame

    from threadframe._privacy.pseudonyms import Pseudonyms

T = TypeVar("T")
TextTransform = Callable[[str], str]

# Every other field of every record is taken for a user's text, so a new one is protected unless named here.
_VERBATIM = frozenset(
    {
        *("id", "kind", "tool", "signature", "provider", "model", "purpose", "today", "by", "cautioned"),
        *("name", "table", "column", "source", "sources", "versions", "origin", "thread_id", "private"),
        *("kept_as", "needs", "deleted", "tables_read", "variables_read", "original", "lost", "unlisted"),
        *("external", "operator", "function"),
    }
)
_CODE = "args"
_REMEMBERED_TEXTS = 4_096
# A model writing Markdown may escape the underscore.
_WRITTEN_PSEUDONYM = re.compile("(?ai)" + PSEUDONYM_PATTERN.replace("_", r"\\?_"))
_OPEN_PSEUDONYM = re.compile(r"(?ai)(?<![a-z])(a|an|ano|anon\\?|anon\\?_[a-z2-7]{0,11})\Z")
GONE = "(no longer in the files)"
NOT_AT_HAND = "(hidden value)"


class Secrets(Protocol):
    """What the store holds for a guard."""

    @property
    def pseudonym_key(self) -> bytes: ...

    def values(self, pseudonyms: Collection[str]) -> Mapping[str, Any]:
        """The real value of each of these pseudonyms that a stored turn has shown."""


class Guard:
    """Hides private values on their way to a model or the store, and puts them back for the user.

    `pseudonyms` is None when the files are not at hand. `sees_all` says that it knows every value in them.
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
        self.privacy = privacy
        self._secrets, self._pseudonyms = secrets, pseudonyms
        self._real_names: dict[str, str] = {}
        self._active = privacy.redact or bool(privacy.private_columns)
        self._unknown = (GONE if sees_all else NOT_AT_HAND) if self._active else ""
        self.untouched: Mapping[str, str] = {}
        """The version of each table that has nothing to hide."""
        # The window is protected again for every request.
        self.protect: TextTransform = (
            lru_cache(_REMEMBERED_TEXTS)(self._protect) if self._active else replace_unstorable
        )
        """The text as it may be stored and sent."""
        spared = {name for name in names if self._protect(name) != name} if self._active else ()
        self._in_code = (
            lru_cache(_REMEMBERED_TEXTS)(partial(self._protect, spared=spared)) if spared else self.protect
        )

    def hides_nothing_in(self, versions: Mapping[str, str]) -> bool:
        """Whether all of these versions of tables are at hand, and have no private value."""
        return bool(versions) and all(self.untouched.get(name) == then for name, then in versions.items())

    def register_alias(self, name: str, real: str) -> str:
        """Has a protected name of a table or a file shown to the user exactly as it was."""
        if name != real:
            self._real_names[name] = real
        return name

    def real_source(self, source: Source) -> Source:
        name = self._real_names.get(source.name) or self.reveal(source.name)
        return Source(name, source.version, self._real_names.get(source.table or "", source.table))

    def protect_input(self, text: str) -> str:
        """Protects what a user typed. macOS may hand over Hangul as separate letters, so it is composed."""
        return self.protect(unicodedata.normalize("NFC", text).strip())

    def make_code_protector(self, phrases: Collection[str] = ()) -> TextTransform:
        """`protect`, for text that holds code or our own words. These phrases and the names stay."""
        protect = self._in_code
        spared = sorted((phrase for phrase in phrases if protect(phrase) != phrase), key=len, reverse=True)
        if not spared:
            return protect
        split = re.compile(rf"(?<!\S)({'|'.join(map(re.escape, spared))})(?!\S)").split
        return lambda text: "".join(part if n % 2 else protect(part) for n, part in enumerate(split(text)))

    def protect_record(self, record: T) -> T:
        """With all its texts protected. Code is only redacted: it must run, and run again, as written."""
        return cast(T, _rewritten(record, self.protect, self._redacted))

    def protect_stored_record(self, record: T) -> T:
        """For what was stored, perhaps before a column was made private. Its code is only read."""
        return (
            cast(T, _rewritten(record, self.protect, self.make_code_protector())) if self._active else record
        )

    def learn(self, values: Iterable[Any]) -> None:
        """Takes in private values that were met late."""
        if self._active and self._pseudonyms and self._pseudonyms.learn(values):
            self._forget_texts()

    def protect_frame(self, frame: DataFrame, private: Collection[int] = ()) -> DataFrame:
        """For a frame of real values, in which the columns at the places `private` are private."""
        if not (self._active and self._pseudonyms):
            return frame
        from threadframe._privacy.frame_text import distinct_values

        self.learn([value for place in private for value in distinct_values(frame.iloc[:, place])])
        hidden = self._pseudonyms.hide_frame(frame, private)
        if hidden is not frame:
            self._forget_texts()
        return hidden

    def keep_lookalikes(self, frame: DataFrame) -> None:
        if self._pseudonyms:
            self._pseudonyms.keep_lookalikes(frame)

    def stable_prefix(self, text: str) -> str:
        """As much of an unfinished text as no continuation can change, ready to be revealed."""
        if not self.privacy.was_asked_for:
            # The user would be shown each detail as it is written, so only half a pseudonym has to wait.
            return replace_unstorable(_OPEN_PSEUDONYM.sub("", text))
        text = unicodedata.normalize("NFC", text)
        end = redaction.unfinished_number_start(text, redaction.word_start(text, len(text)))
        if self._pseudonyms:
            text = _agreed(self._pseudonyms.hide, text, min(end, self._pseudonyms.undecided(text)))
            end = redaction.unfinished_number_start(text, len(text))
        text = self._redacted(text[:end])
        return text[: redaction.undecided_number_start(text)] if self.privacy.redact else text

    @property
    def is_active(self) -> bool:
        return self._active

    @property
    def has_pseudonyms(self) -> bool:
        """Whether a cell's result may hold any."""
        return self._active and self._pseudonyms is not None and not self._pseudonyms.is_empty

    def real_values(self, pseudonyms: Collection[str]) -> dict[str, Any]:
        """The value behind each of these that the files or the store have."""
        found = self._pseudonyms.values(pseudonyms) if self._pseudonyms else {}
        if missing := [name for name in pseudonyms if name not in found]:
            found |= self._secrets.values(missing)
        # An address that a cell built from a private name holds that name's pseudonym.
        return {
            name: self.reveal(value) if isinstance(value, str) and value != name else value
            for name, value in found.items()
        }

    def real_value(self, pseudonym: str) -> Any:
        """None, unless it is one that is known."""
        return (
            self.real_values([pseudonym]).get(pseudonym)
            if re.fullmatch(PSEUDONYM_PATTERN, pseudonym)
            else None
        )

    def real_texts(self, pseudonyms: Collection[str]) -> dict[str, str]:
        """What the user is shown for each."""
        values = self.real_values(pseudonyms)
        return {name: canonical_text(values.get(name, self._unknown or name)) for name in pseudonyms}

    def reveal(self, text: str) -> str:
        """The text with real values in place of pseudonyms, or with words for one that cannot be found."""
        if not (found := set(map(_as_made, _WRITTEN_PSEUDONYM.findall(text)))):
            return text
        return _replaced(text, self.real_texts(found))

    def reveal_contacts(self, text: str) -> str:
        """The text without the redaction that is on by default. What the user asked to hide stays hidden."""
        if not self.privacy.redact or self.privacy.is_strict:
            return text
        found = [name for name in re.findall(PSEUDONYM_PATTERN, text) if not self._is_private(name)]
        return _replaced(text, self.real_values(found))

    def reveal_record(self, record: T) -> T:
        return cast(T, _rewritten(record, self.reveal, self.reveal))

    def reveal_frame(self, frame: DataFrame) -> DataFrame:
        """The frame with real values in place of pseudonyms. A private number or date gets its type back."""
        from threadframe._privacy.frame_text import pseudonym_free_positions, pseudonyms_in, rewrite_frame

        if not (found := pseudonyms_in(frame)):
            return frame
        values = {name: self._unknown or name for name in found} | self.real_values(found)
        return rewrite_frame(
            frame,
            lambda cell: values[cell] if cell in values else _replaced(cell, values),
            {},
            skip=pseudonym_free_positions(frame),
        )

    def _is_private(self, pseudonym: str) -> bool:
        return bool(self._pseudonyms and self._pseudonyms.is_private(pseudonym))

    def _protect(self, text: str, spared: Container[str] = ()) -> str:
        return self._placeholders(self._pseudonyms.hide(text, spared) if self._pseudonyms else text)

    def _redacted(self, text: str) -> str:
        """Without contact details, but with any other private value."""
        return self._placeholders(self._pseudonyms.hide_contacts(text) if self._pseudonyms else text)

    def _placeholders(self, text: str) -> str:
        return replace_unstorable(redaction.redact(text) if self.privacy.is_strict else text)

    def _forget_texts(self) -> None:
        for remembering in (self.protect, self._in_code):
            cast(Any, remembering).cache_clear()


def _as_made(written: str) -> str:
    return written.lower().replace("\\", "")


def _replaced(text: str, values: Mapping[str, Any]) -> str:
    revealed = _WRITTEN_PSEUDONYM.sub(
        lambda found: canonical_text(values.get(_as_made(found[0]), found[0])), text
    )
    return text if revealed == text else revealed


def _agreed(change: TextTransform, text: str, end: int) -> str:
    """The whole words of the changed text that come before `end`, without a value that reaches across it."""
    shared = os.path.commonprefix([change(text), change(text[:end])])  # noqa: RUF071
    return shared[: redaction.word_start(shared, len(shared))]


def _rewritten(value: Any, prose: TextTransform, code: TextTransform, *, as_record: bool = True) -> Any:
    """A dict at the top, or named `state`, is a record too. Any other is plain JSON."""

    def part(name: str, item: Any) -> Any:
        if name in _VERBATIM:
            return item
        return _rewritten(item, code if name == _CODE else prose, code, as_record=name == "state")

    if isinstance(value, str):
        return prose(value)
    if isinstance(value, Notice):
        return map_notice_text(value, prose)
    if isinstance(value, list | tuple):
        return type(value)(_rewritten(item, prose, code, as_record=False) for item in value)
    if isinstance(value, dict):
        return {name: part(name if as_record else "", item) for name, item in value.items()}
    if not is_dataclass(value) or isinstance(value, type):
        return value
    if isinstance(value, ToolCall) and value.tool != "run_pandas":
        return replace(value, args=_rewritten(value.args, prose, code, as_record=False))
    changed = replace(value, **{name: part(name, item) for name, item in vars(value).items()})
    if isinstance(changed, Reply) and changed != value:
        # A signature stands for thoughts about the words that it came with.
        return changed.strip_reasoning()
    return changed
