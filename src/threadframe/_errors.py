"""The errors that a user can fix. Each message names the cause and the next step, on one line."""

from __future__ import annotations

from threadframe._notices.notice import Language, Notice


class AnalystError(Exception):
    """The base class of every error that threadframe raises on purpose.

    `str(error)` names the cause and the next step in English, and `error.text("ko")` does so in Korean.
    `error.notice` holds the same as a `Notice`.
    """

    def __init__(self, cause: str | Notice = "") -> None:
        self.notice = cause if isinstance(cause, Notice) else Notice("error", cause)
        super().__init__(self.notice.message)

    def text(self, language: Language = "en") -> str:
        """Returns the message in English ("en") or Korean ("ko"). A rare error has only English."""
        return self.notice.text(language)


class SettingsError(AnalystError):
    """An argument or a THREADFRAME_* variable is unusable."""


class DataError(AnalystError):
    """A source file is missing or cannot be read."""


class ModelError(AnalystError):
    """The model could not be reached, or gave no usable reply.

    The turn is not stored, so the same question can be asked again.
    """


class StoreError(AnalystError):
    """The conversation store cannot be read or written."""


class DiskFull(StoreError):
    """The store has no room to write."""


class Cancelled(AnalystError):
    """The caller stopped the turn before it finished."""
