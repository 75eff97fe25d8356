"""Every request passes here: its host, its origin and its sign-in are checked, and its reply is hardened."""

from __future__ import annotations

import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # What is erased must not stay in the browser's cache.
    "Cache-Control": "no-store",
}
_SIGN_IN = (
    "Open the link that `threadframe web` printed in the terminal.\n"
    "터미널에서 `threadframe web`이 출력한 링크를 열어 주세요.\n"
)
_FOREIGN = "This request did not come from threadframe's own page.\n"


class AuthMiddleware:
    def __init__(
        self, app: ASGIApp, token: str, port: int, names: Collection[str], *, any_address: bool
    ) -> None:
        self._app, self._token, self._any_address = app, token, any_address
        self._names = {"localhost", *map(str.lower, names)}
        # A browser shares cookies between ports.
        self._cookie, self._session = f"threadframe-{port}", secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        headers, app = dict(_HEADERS), self._app
        is_the_page = scope["path"] == "/" and request.method == "GET"
        if not self._is_our_name(request.headers.get("host", "")) or _is_foreign(request, is_the_page):
            app = PlainTextResponse(_FOREIGN, 403)
        elif is_the_page and _same(request.query_params.get("token", ""), self._token):
            headers["Set-Cookie"] = f"{self._cookie}={self._session}; Path=/; HttpOnly; SameSite=Strict"
        elif not _same(request.cookies.get(self._cookie, ""), self._session):
            app = PlainTextResponse(_SIGN_IN, 401)

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        await app(scope, receive, hardened)

    def _is_our_name(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but not an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or self._any_address
        except ValueError:
            return False


def _is_foreign(request: Request, is_the_page: bool) -> bool:
    """The link may be followed from anywhere. Whatever changes something must say where it comes from."""
    origin, own = request.headers.get("origin"), f"http://{request.headers['host']}"
    if origin != own and (origin or request.method not in ("GET", "HEAD")):
        return True
    return not is_the_page and request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
