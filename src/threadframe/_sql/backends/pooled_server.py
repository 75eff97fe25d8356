"""The base of every server backend. It reuses sessions, ends abandoned work and keeps secrets out of errors.

Drivers block, so they work in a thread while the caller watches the clock. The caller wakes as soon as the
work is done, and gets away even from a server that has frozen.
"""

from __future__ import annotations

import os
import re
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from threadframe._background import POLL_SECONDS, start_in_background
from threadframe._locations import DatabaseAddress
from threadframe._notices import queries
from threadframe._notices.notice import Notice, map_notice_text
from threadframe._sql.engine import (
    DatabaseServer,
    QueryError,
    QueryLimits,
    QueryRejected,
    QueryStopped,
    ResultTooLarge,
    ServerSchema,
    SourceUnreachable,
)

if TYPE_CHECKING:
    import pyarrow as pa

CONNECT_SECONDS = 10
_CANCEL_SECONDS = 5
_MAX_SERVER_TIMEOUT_SECONDS = 2_000_000
"""A server counts its time limit in milliseconds, in 32 bits."""
_MAX_MESSAGE_CHARS = 400
# Other statements can write files or change the server's settings, even in a read-only transaction.
_QUERY_START = re.compile(r"(?i)[\s(]*(select|with|values|table|from)\b")

T = TypeVar("T")


class ServerSession(ABC):
    """One connection to a server, which one caller uses at a time. It is closed after any error."""

    @abstractmethod
    def begin(self, seconds: float) -> None:
        """Starts a read-only transaction, whose statements the server itself ends after that time."""

    @abstractmethod
    def describe(self) -> ServerSchema:
        """Reads the schema from the server's catalog."""

    @abstractmethod
    def fetch(self, query: str, limits: QueryLimits) -> pa.Table:
        """Runs a query and reads its rows. On ResultTooLarge it leaves the rest for `cancel` to end."""

    @abstractmethod
    def rollback(self) -> None:
        """Ends the transaction, so that an idle session holds no lock."""

    @abstractmethod
    def cancel(self) -> None:
        """Ends the running query on the server. It may be called from another thread."""

    @abstractmethod
    def close(self) -> None:
        """Closes the connection."""


class PooledServer(DatabaseServer):
    """A server with a pool of sessions. A backend supplies the connecting, and the meaning of its errors."""

    max_idle_sessions = 4
    describe_seconds = 10

    def __init__(self, address: DatabaseAddress) -> None:
        self._address = address
        self.dialect = address.dialect
        self.title = address.dialect.title
        # By process: a child that used or closed a parent's session would do so for the parent too.
        self._idle: defaultdict[int, list[ServerSession]] = defaultdict(list)
        self._closed = False

    @abstractmethod
    def _connect(self) -> ServerSession:
        """Opens a new session."""

    @abstractmethod
    def _translate_error(self, error: BaseException) -> QueryError | None:
        """Turns a driver's error into one of ours. Returns None for any other error."""

    def describe(self) -> ServerSchema:
        try:
            return self._with_session(
                lambda session: session.describe(), self.describe_seconds, lambda: False
            )
        except QueryStopped:
            reason = queries.NO_TABLE_LIST(seconds=self.describe_seconds)
            raise self._unreachable(reason, queries.CHECK_LOAD()) from None

    def run(self, query: str, limits: QueryLimits) -> pa.Table:
        if not _QUERY_START.match(query):
            raise QueryRejected("Only a query can run. Begin it with SELECT or WITH.")
        if re.search("[\0\ud800-\udfff]", query):
            raise QueryRejected("The query holds a NUL or half of a character. Take it out.")
        return self._with_session(lambda session: session.fetch(query, limits), limits.seconds, limits.stop)

    def close(self) -> None:
        """Closes the idle sessions. The server can still be used afterwards, but keeps nothing open."""
        self._closed = True
        while session := self._take_idle_session():
            _close_quietly(session)

    def _unreachable(self, reason: str | Notice, step: Notice | None = None) -> SourceUnreachable:
        """Makes the error that tells the user why the server cannot be read, and what to do about it.

        `reason` is the driver's own message, or a notice. Secrets are taken out of every text in it.
        """

        def clean(text: str) -> str:
            return self._clean_message(text, _MAX_MESSAGE_CHARS // 2).rstrip(".")

        return SourceUnreachable(
            queries.CANNOT_READ_SERVER(
                source=self._address.name,
                reason=clean(reason) if isinstance(reason, str) else map_notice_text(reason, clean),
                step=step or queries.CHECK_SERVER(),
            )
        )

    def _wrong_password(self, reason: str) -> SourceUnreachable:
        step = queries.CHECK_PASSWORD(
            variable=self.dialect.password_variable, file=self.dialect.password_file
        )
        return self._unreachable(reason, step)

    def _unknown_database(self, reason: str | Notice) -> SourceUnreachable:
        return self._unreachable(reason, queries.CHECK_DATABASE_NAME())

    def _clean_message(self, text: str, max_chars: int = _MAX_MESSAGE_CHARS) -> str:
        """Puts a driver's message on one short line, with *** in place of every secret."""
        secrets = [*self._address.secrets, os.environ.get(self.dialect.password_variable, "")]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        text = " ".join(text.split())
        # It is cut at a space, since half of a private value could no longer be recognised and hidden.
        return text if len(text) <= max_chars else f"{text[: max_chars - 1].rpartition(' ')[0]} …"

    def _with_session(
        self, work: Callable[[ServerSession], T], seconds: float, stop: Callable[[], bool]
    ) -> T:
        """Does `work` in a read-only transaction, unless the time runs out or `stop` comes true first."""
        if stop():
            raise QueryStopped("The query was cancelled.")
        # The server's own limit is for a client that has died, so ours comes first.
        session = self._acquire_session(min(seconds + 1, _MAX_SERVER_TIMEOUT_SECONDS), stop)

        def transact() -> T:
            try:
                result = work(session)
            except ResultTooLarge:
                _cancel_quietly(session)
                raise
            session.rollback()
            return result

        working = start_in_background("query", transact)
        try:
            if not _wait_for(working, seconds, stop):
                raise QueryStopped(
                    f"The query was stopped after {seconds:g} s. Narrow it, or make it simpler."
                )
        except BaseException:
            wait([start_in_background("cancel", lambda: _abandon(session, working))], _CANCEL_SECONDS)
            raise
        idle = self._idle[os.getpid()]
        if not working.exception() and len(idle) < self.max_idle_sessions:
            idle.append(session)
        else:
            _close_quietly(session)
        if self._closed:
            self.close()
        return self._result_of(working)

    def _acquire_session(self, seconds: float, stop: Callable[[], bool]) -> ServerSession:
        """Waits for a session whose transaction has begun. One that arrives too late is closed."""

        def close_late_session(done: Future[ServerSession]) -> None:
            if not done.exception():
                _close_quietly(done.result())

        opening = start_in_background("connect", lambda: self._begin_session(seconds))
        try:
            if not _wait_for(opening, CONNECT_SECONDS, stop):
                raise self._unreachable(queries.NO_ANSWER(seconds=str(CONNECT_SECONDS)))
        except BaseException:
            opening.add_done_callback(close_late_session)
            raise
        return self._result_of(opening)

    def _take_idle_session(self) -> ServerSession | None:
        with suppress(IndexError):
            return self._idle[os.getpid()].pop()
        return None

    def _begin_session(self, seconds: float) -> ServerSession:
        """Begins a transaction on an idle session that is still alive, or else on a new one."""
        while True:
            idle = self._take_idle_session()
            session = idle or self._connect()
            try:
                session.begin(seconds)
            except Exception:
                _close_quietly(session)
                if not idle:
                    raise
            else:
                return session

    def _result_of(self, future: Future[T]) -> T:
        """Returns a finished future's result, or raises its error as one of ours.

        It raises outside any handler, so that a driver's error, which may hold the password, is not chained.
        """
        error = future.exception()
        if error is None:
            return future.result()
        translated = error if isinstance(error, QueryError) else self._translate_error(error)
        if translated is None:
            raise error
        if isinstance(translated, SourceUnreachable):
            raise SourceUnreachable(translated.notice)
        raise type(translated)(self._clean_message(str(translated)))


def _wait_for(future: Future[Any], seconds: float, stop: Callable[[], bool]) -> bool:
    """Waits for a future, and tells whether it finished in time. Raises QueryStopped if `stop` comes true."""
    deadline = time.monotonic() + seconds
    while not wait([future], POLL_SECONDS).done:
        if stop():
            raise QueryStopped("The query was cancelled.")
        if time.monotonic() > deadline:
            return False
    return True


def _abandon(session: ServerSession, working: Future[Any]) -> None:
    """Cancels a session's work and closes it. A cancel that overtakes its query is lost, so it repeats."""
    deadline = time.monotonic() + 6 * _CANCEL_SECONDS
    while not working.done() and time.monotonic() < deadline:
        _cancel_quietly(session)
        wait([working], 0.5)
    working.add_done_callback(lambda _: _close_quietly(session))


def _cancel_quietly(session: ServerSession) -> None:
    with suppress(Exception):
        session.cancel()


def _close_quietly(session: ServerSession) -> None:
    with suppress(Exception):
        session.close()
