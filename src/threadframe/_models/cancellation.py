"""Cancels a request to a model by shutting down its socket.

No provider's client can cancel a request, and a server with one slot would go on working on it.
"""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

# The attributes that lead from LangChain's chat models, through the providers' libraries, to httpx.
_CLIENT_ATTRIBUTES = ("root_client", "client", "_client", "_api_client", "_httpx_client")
_MAX_DEPTH = 3


class RequestAbandoned(BaseException):
    """Ends an abandoned request from within a callback.

    It is not an Exception, which LangChain would log as a fault, and after which a client would try again.
    """


class RequestConnection:
    """The connection that one request uses, which another thread can hang up."""

    def __init__(self) -> None:
        self.abandoned = threading.Event()
        self._socket: socket.socket | None = None

    def hang_up(self) -> None:
        """Abandons the request and shuts its socket down. Unlike closing, that wakes the waiting thread."""
        self.abandoned.set()
        if connection := self._socket:
            with suppress(OSError):
                # A TLS socket's own method would first switch its encryption off.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def trace(self, event: str, info: dict[str, Any]) -> None:
        """Remembers the request's socket. httpx calls this at each step of a request."""
        if event.startswith("http2."):
            self._socket = None  # Other requests share it.
        elif get_extra_info := getattr(info.get("return_value"), "get_extra_info", None):
            self._socket = get_extra_info("socket")
            if self.abandoned.is_set():
                self.hang_up()


current_connection: ContextVar[RequestConnection | None] = ContextVar("current_connection", default=None)


def track_connections(chat: object) -> None:
    """Makes a chat model's requests report their sockets to `current_connection`.

    Requests that the model's owner makes have no current connection, and are not affected.
    """
    for client in _http_clients(chat, _MAX_DEPTH):
        if _on_request not in client.event_hooks["request"]:
            client.event_hooks["request"].append(_on_request)


def _http_clients(owner: object, depth: int) -> Iterator[Any]:
    bases = type(owner).__mro__
    if any(base.__name__ == "Client" and base.__module__.startswith("httpx") for base in bases):
        yield owner
    elif depth and owner is not None:
        for name in _CLIENT_ATTRIBUTES:
            # A property may build its client, and fail. The request will then say why.
            with suppress(Exception):
                yield from _http_clients(getattr(owner, name, None), depth - 1)


def _on_request(request: Any) -> None:
    if connection := current_connection.get():
        if connection.abandoned.is_set():
            raise RequestAbandoned
        # httpx shows a socket only as it connects, so none is kept for the next request.
        request.headers["Connection"] = "close"
        request.extensions.setdefault("trace", connection.trace)
