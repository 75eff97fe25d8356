"""Hang up on a server. No client can cancel a request, and a server with one slot would work on at it."""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

# The attributes that lead from LangChain's chat models, through the providers' libraries, to httpx.
_LINKS = ("root_client", "client", "_client", "_api_client", "_httpx_client")
_MOST_LINKS = 3


class RequestAbandoned(BaseException):
    """Ends a request from within. LangChain would log an Exception as a fault, and a client try again."""


class RequestConnection:
    """The connection of one attempt."""

    def __init__(self) -> None:
        self.abandoned = threading.Event()
        self._socket: socket.socket | None = None

    def hang_up(self) -> None:
        """Unlike closing the socket, this also wakes the thread that waits on it."""
        self.abandoned.set()
        if connection := self._socket:
            with suppress(OSError):
                # A TLS socket's own method would first switch its encryption off.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.startswith("http2."):
            self._socket = None  # Other requests share it.
        elif about := getattr(info.get("return_value"), "get_extra_info", None):
            self._socket = about("socket")
            if self.abandoned.is_set():
                self.hang_up()


current_connection: ContextVar[RequestConnection | None] = ContextVar("line", default=None)


def track_connections(chat: object) -> None:
    """Has a model's requests report to the current line. Its owner's have none, and go as they did."""
    for client in _http_clients(chat, _MOST_LINKS):
        if _on_request not in client.event_hooks["request"]:
            client.event_hooks["request"].append(_on_request)


def _http_clients(owner: object, links: int) -> Iterator[Any]:
    if any(kind.__name__ == "Client" and kind.__module__.startswith("httpx") for kind in type(owner).__mro__):
        yield owner
    elif links and owner is not None:
        for name in _LINKS:
            # A property may build its client, and fail. The request will then say why.
            with suppress(Exception):
                yield from _http_clients(getattr(owner, name, None), links - 1)


def _on_request(request: Any) -> None:
    if line := current_connection.get():
        if line.abandoned.is_set():
            raise RequestAbandoned
        # httpx shows a socket only as it connects, so none is kept for the next request.
        request.headers["Connection"] = "close"
        request.extensions.setdefault("trace", line.trace)
