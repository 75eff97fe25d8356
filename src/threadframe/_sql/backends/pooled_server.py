"""What the servers share: reusing sessions, ending work that is given up, and keeping secrets out of errors.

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
from threadframe._notices.notice import Notice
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
_MESSAGE_CHARACTERS = 400
# Other statements can write files or change the server's settings, even in a read-only transaction.
_QUERY = re.compile(r"(?i)[\s(]*(select|with|values|table|from)\b")

T = TypeVar("T")


class ServerSession(ABC):
    """One connection, with one user at a time. After any error, it is closed."""

    @abstractmethod
    def begin(self, seconds: float) -> None:
        """Starts a read-only transaction, whose statements the server itself ends after that time."""

    @abstractmethod
    def describe(self) -> ServerSchema: ...

    @abstractmethod
    def fetch(self, query: str, bounds: QueryLimits) -> pa.Table:
        """On TooLarge it leaves the rest unread, for `cancel` to end."""

    @abstractmethod
    def rollback(self) -> None: ...

    @abstractmethod
    def cancel(self) -> None:
        """Ends the running query on the server. It may be called from another thread."""

    @abstractmethod
    def close(self) -> None: ...


class PooledServer(DatabaseServer):
    password_variable: str
    password_step: str
    kept_sessions = 4
    describe_seconds = 10

    def __init__(self, address: DatabaseAddress) -> None:
        self._address = address
        # By process: a child that used or closed a parent's session would do so for the parent too.
        self._idle: defaultdict[int, list[ServerSession]] = defaultdict(list)
        self._closed = False

    @abstractmethod
    def _connect(self) -> ServerSession: ...

    @abstractmethod
    def _explain(self, error: BaseException) -> QueryError | None:
        """A driver's error as one of ours. None for anything else."""

    def describe(self) -> ServerSchema:
        try:
            return self._use(lambda session: session.describe(), self.describe_seconds, lambda: False)
        except QueryStopped:
            reason = f"it did not list its tables within {self.describe_seconds} s"
            raise self._unreachable(reason, "Check its load and try again.") from None

    def run(self, query: str, bounds: QueryLimits) -> pa.Table:
        if not _QUERY.match(query):
            raise QueryRejected("Only a query can run. Begin it with SELECT or WITH.")
        if re.search("[\0\ud800-\udfff]", query):
            raise QueryRejected("The query holds a NUL or half of a character. Take it out.")
        return self._use(lambda session: session.fetch(query, bounds), bounds.seconds, bounds.stop)

    def close(self) -> None:
        """It still serves afterwards, but keeps nothing open."""
        self._closed = True
        while session := self._take():
            _close(session)

    def _unreachable(
        self, reason: str, step: str = "Check that it is running, and the URL."
    ) -> SourceUnreachable:
        reason = self._tidy(reason, _MESSAGE_CHARACTERS // 2).rstrip(".")
        return SourceUnreachable(f"Cannot read {self._address.name}: {reason}. {step}")

    def _refused(self, reason: str) -> SourceUnreachable:
        return self._unreachable(reason, self.password_step)

    def _no_database(self, reason: str) -> SourceUnreachable:
        return self._unreachable(reason, "Check the database's name in the URL.")

    def _tidy(self, text: str, characters: int = _MESSAGE_CHARACTERS) -> str:
        secrets = [*self._address.secrets, os.environ.get(self.password_variable, "")]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        text = " ".join(text.split())
        # At a space, since half of a private value could no longer be recognised and hidden.
        return text if len(text) <= characters else f"{text[: characters - 1].rpartition(' ')[0]} …"

    def _use(self, work: Callable[[ServerSession], T], seconds: float, stop: Callable[[], bool]) -> T:
        if stop():
            raise QueryStopped("The query was cancelled.")
        # The server's own limit is for a client that has died, so ours comes first.
        opening = start_in_background("connect", lambda: self._begin(min(seconds + 1, 2_000_000)))
        try:
            if not _finishes(opening, CONNECT_SECONDS, stop):
                raise self._unreachable(f"it did not answer within {CONNECT_SECONDS} s")
        except BaseException:
            opening.add_done_callback(lambda done: None if done.exception() else _close(done.result()))
            raise
        session = self._result(opening)

        def transact() -> T:
            try:
                result = work(session)
            except ResultTooLarge:
                _cancel(session)
                raise
            session.rollback()
            return result

        working = start_in_background("query", transact)
        try:
            if not _finishes(working, seconds, stop):
                raise QueryStopped(
                    f"The query was stopped after {seconds:g} s. Narrow it, or make it simpler."
                )
        except BaseException:
            wait([start_in_background("cancel", lambda: _end(session, working))], _CANCEL_SECONDS)
            raise
        idle = self._idle[os.getpid()]
        if not working.exception() and len(idle) < self.kept_sessions:
            idle.append(session)
        else:
            _close(session)
        if self._closed:
            self.close()
        return self._result(working)

    def _take(self) -> ServerSession | None:
        with suppress(IndexError):
            return self._idle[os.getpid()].pop()
        return None

    def _begin(self, seconds: float) -> ServerSession:
        while True:
            idle = self._take()
            session = idle or self._connect()
            try:
                session.begin(seconds)
            except Exception:
                _close(session)
                if not idle:
                    raise
            else:
                return session

    def _result(self, future: Future[T]) -> T:
        """Raises outside any handler, since a driver's error may hold the password."""
        if (error := future.exception()) is None:
            return future.result()
        explained = error if isinstance(error, QueryError) else self._explain(error)
        if explained is None:
            raise error
        tidy = str(explained) if isinstance(explained, SourceUnreachable) else self._tidy(str(explained))
        raise type(explained)(tidy)


def privileged_account_notice(address: DatabaseAddress, powers: str) -> Notice:
    return Notice(
        "privileged",
        f"The account for {address.name} {powers}. Queries are checked and run read-only, "
        "but an account that may only SELECT is safer.",
    )


def _finishes(future: Future[Any], seconds: float, stop: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not wait([future], POLL_SECONDS).done:
        if stop():
            raise QueryStopped("The query was cancelled.")
        if time.monotonic() > deadline:
            return False
    return True


def _end(session: ServerSession, working: Future[Any]) -> None:
    """A cancel that overtakes its query is lost, so it is sent again."""
    deadline = time.monotonic() + 6 * _CANCEL_SECONDS
    while not working.done() and time.monotonic() < deadline:
        _cancel(session)
        wait([working], 0.5)
    working.add_done_callback(lambda _: _close(session))


def _cancel(session: ServerSession) -> None:
    with suppress(Exception):
        session.cancel()


def _close(session: ServerSession) -> None:
    with suppress(Exception):
        session.close()
