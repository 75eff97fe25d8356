"""Checks every request's host, origin and sign-in, and adds security headers to its reply."""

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
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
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
    """Lets a request reach the API only with `token` in its Authorization header.

    The page takes the token from its link. A cookie will not do, since a browser sends it to every port.
    The page's own files hold nothing of the user's, and need no token.
    """

    def __init__(self, app: ASGIApp, token: str, names: Collection[str], *, any_address: bool) -> None:
        self._app = app
        self._token = token
        self._any_address = any_address
        self._names = {"localhost", *map(str.lower, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        app = self._app
        is_the_page = scope["path"] == "/" and request.method == "GET"
        if not self._is_allowed_host(request.headers.get("host", "")) or _is_foreign(request, is_the_page):
            app = PlainTextResponse(_FOREIGN, 403)
        elif not self._is_admitted(request):
            app = PlainTextResponse(_SIGN_IN, 401)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, send_with_headers)

    def _is_admitted(self, request: Request) -> bool:
        if request.scope["path"].startswith("/api/"):
            return _matches_secret(request.headers.get("authorization", ""), f"Bearer {self._token}")
        # The page would keep the token of an old link in place of a good one.
        return all(_matches_secret(token, self._token) for token in request.query_params.getlist("token"))

    def _is_allowed_host(self, host: str) -> bool:
        """Whether the Host header is ours. Another site can point a name here, but not an address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or self._any_address
        except ValueError:
            return False


def _is_foreign(request: Request, is_the_page: bool) -> bool:
    """Whether a request comes from another site.

    The link may be followed from anywhere. Whatever changes something must say where it comes from.
    """
    origin = request.headers.get("origin")
    own = f"http://{request.headers['host']}"
    if origin != own and (origin or request.method not in ("GET", "HEAD")):
        return True
    return not is_the_page and request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


def _matches_secret(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())
