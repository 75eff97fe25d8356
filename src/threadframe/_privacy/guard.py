"""The user's privacy settings, applied to a text or to every text in a record."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Callable, Collection, Container, Iterable
from dataclasses import is_dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from threadframe._privacy import redaction
from threadframe._records import Source
from threadframe._text import storable
from threadframe._turns import Opening, Reply, ToolCall

if TYPE_CHECKING:
    from pandas import DataFrame

    from threadframe._privacy.pseudonyms import Pseudonyms

T = TypeVar("T")
Change = Callable[[str], str]

# Every other field of every record is taken for a user's text, so a new one is protected unless named here.
_VERBATIM = frozenset(
    {
        *("id", "kind", "tool", "signature", "provider", "model", "purpose", "today", "by", "cautioned"),
        *("name", "table", "column", "source", "sources", "versions", "origin", "thread_id", "private"),
        *("kept_as", "needs", "deleted", "tables_read", "variables_read", "original", "lost", "unlisted"),
        *("place", "operator", "function"),
    }
)
_CODE = "args"
_REMEMBERED_TEXTS = 4_096


class Guard:
    """`names` are those that code needs as they are, such as a table's, or `max` though a customer is Max."""

    def __init__(
        self,
        pseudonyms: Pseudonyms | None,
        *,
        redact: bool,
        names: Iterable[str] = (),
        private: Collection[str] = (),
    ) -> None:
        self._pseudonyms = pseudonyms
        self._private = frozenset(private)
        self._real_names: dict[str, str] = {}
        self.redacts = redact
        self._active = redact or bool(pseudonyms and pseudonyms.columns)
        # The window is protected again for every request.
        self.protect: Change = lru_cache(_REMEMBERED_TEXTS)(self._protect) if self._active else storable
        """The text as it may be stored and sent."""
        spared = {name for name in names if self._protect(name) != name} if self._active else ()
        self._in_code = (
            lru_cache(_REMEMBERED_TEXTS)(partial(self._protect, spared=spared)) if spared else self.protect
        )

    def is_stricter_than(self, opening: Opening) -> bool:
        """If so, what was made under `opening` may hold what this hides, in forms that it cannot tell."""
        then = set(opening.private_columns)
        added = any(then.isdisjoint([entry, entry.partition(".")[2]]) for entry in self._private)
        return added or self.redacts > opening.redact

    def stand_in(self, name: str, real: str) -> str:
        """Has a protected name of a table or a file shown to the user exactly as it was."""
        if name != real:
            self._real_names[name] = real
        return name

    def real_source(self, source: Source) -> Source:
        real = self._real_names.get
        return Source(real(source.name, source.name), source.version, real(source.table or "", source.table))

    def admit(self, text: str) -> str:
        """Protects what a user typed. macOS may hand over Hangul as separate letters, so it is composed."""
        return self.protect(unicodedata.normalize("NFC", text).strip())

    def sparing(self, phrases: Collection[str] = ()) -> Change:
        """`protect`, for text that holds code or our own words. These phrases and the names stay."""
        protect = self._in_code
        spared = sorted((phrase for phrase in phrases if protect(phrase) != phrase), key=len, reverse=True)
        if not spared:
            return protect
        split = re.compile(rf"(?<!\S)({'|'.join(map(re.escape, spared))})(?!\S)").split
        return lambda text: "".join(part if n % 2 else protect(part) for n, part in enumerate(split(text)))

    def protected(self, record: T) -> T:
        """With all its texts protected. Code is only redacted: it must run, and run again, as written."""
        return cast(T, _rewritten(record, self.protect, self._redacted))

    def protected_again(self, record: T) -> T:
        """For what was stored, perhaps before a column was made private. Its code is only read."""
        return cast(T, _rewritten(record, self.protect, self.sparing())) if self._active else record

    def learn(self, values: Iterable[Any], texts: Iterable[Any] = ()) -> None:
        """Private values that were met late, and texts that may hold contact details."""
        if self._active and self._pseudonyms and self._pseudonyms.learn(values, texts):
            for remembering in (self.protect, self._in_code):
                cast(Any, remembering).cache_clear()

    def protect_frame(self, frame: DataFrame, private: Collection[int] = ()) -> DataFrame:
        """For an engine's result, in which the columns at the places `private` hold private values."""
        if not (self._active and self._pseudonyms):
            return frame
        from threadframe._privacy.rewriting import distinct, may_hold_text

        columns = [column for _, column in frame.items()]
        self.learn(
            [value for place in private for value in distinct(columns[place])],
            (text for column in columns if may_hold_text(column) for text in distinct(column)),
        )
        return self._pseudonyms.hide_frame(frame, private)

    def real_value(self, pseudonym: str) -> Any:
        """None, unless it is one that is known."""
        return self._pseudonyms.real_value(pseudonym) if self._pseudonyms else None

    def settled(self, text: str) -> str:
        """As much of an unfinished text, protected, as no continuation can change."""
        if not self._active:
            return storable(text)
        text = unicodedata.normalize("NFC", text)
        end = redaction.open_number(text, redaction.word_start(text, len(text)))
        if self._pseudonyms:
            text = _agreed(self._pseudonyms.hide, text, min(end, self._pseudonyms.undecided(text)))
            end = redaction.open_number(text, len(text))
        text = self._redacted(text[:end])
        return text[: redaction.undecided(text)] if self.redacts else text

    @property
    def is_active(self) -> bool:
        return self._active

    @property
    def reveals(self) -> bool:
        """Whether there are real values to put back."""
        return self._active and self._pseudonyms is not None

    def reveal(self, text: str) -> str:
        """With real values in place of pseudonyms, if the files are at hand."""
        return self._pseudonyms.reveal(text) if self._pseudonyms else text

    def revealed(self, record: T) -> T:
        return cast(T, _rewritten(record, self.reveal, self.reveal)) if self._active else record

    def reveal_frame(self, frame: DataFrame) -> DataFrame:
        return self._pseudonyms.reveal_frame(frame) if self._pseudonyms else frame

    def _protect(self, text: str, spared: Container[str] = ()) -> str:
        return self._redacted(self._pseudonyms.hide(text, spared) if self._pseudonyms else text)

    def _redacted(self, text: str) -> str:
        return storable(redaction.redact(text) if self.redacts else text)


def _agreed(change: Change, text: str, end: int) -> str:
    """The whole words of the changed text that come before `end`, without a value that reaches across it."""
    shared = os.path.commonprefix([change(text), change(text[:end])])  # noqa: RUF071
    return shared[: redaction.word_start(shared, len(shared))]


def _rewritten(value: Any, prose: Change, code: Change, *, as_record: bool = True) -> Any:
    """A dict at the top, or named `state`, is a record too. Any other is plain JSON."""

    def part(name: str, item: Any) -> Any:
        if name in _VERBATIM:
            return item
        return _rewritten(item, code if name == _CODE else prose, code, as_record=name == "state")

    if isinstance(value, str):
        return prose(value)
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
        return changed.bare()
    return changed
