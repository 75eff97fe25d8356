"""Failures that the user can fix. Each message names the cause and the next step, on one line."""


class AnalystError(Exception):
    """The base of every error that threadframe raises on purpose."""


class SettingsError(AnalystError):
    """An argument or a THREADFRAME_* variable is unusable."""


class DataError(AnalystError):
    """A source file is missing or cannot be read."""


class ModelError(AnalystError):
    """The model could not be reached, or gave no usable reply."""


class StoreError(AnalystError):
    """The conversation store cannot be read or written."""


class DiskFull(StoreError):
    """The store has no room to write."""


class Cancelled(AnalystError):
    """The caller stopped the turn before it finished."""
