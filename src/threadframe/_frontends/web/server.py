"""`threadframe web`: listens, prints the link, and serves the page until Ctrl-C."""

from __future__ import annotations

import ipaddress
import mimetypes
import secrets
import socket
import webbrowser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from threadframe._background import start_in_background
from threadframe._errors import AnalystError
from threadframe._frontends.thread_plan import CliOptions
from threadframe._frontends.web import (
    card_routes,
    data_routes,
    definition_routes,
    model_routes,
    output_routes,
    report_routes,
    rerun_routes,
    thread_routes,
)
from threadframe._frontends.web.app_state import AppState, AsciiJsonResponse, both_languages
from threadframe._frontends.web.auth import AuthMiddleware
from threadframe._notices import interface
from threadframe._notices.notice import Notice

DEFAULT_PORT = 8765
_GRACE_SECONDS = 2
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def serve(
    flags: CliOptions,
    host: str,
    port: int | None,
    *,
    browser: bool,
    tell: Callable[[Notice], None],
    warn: Callable[[Notice], None],
) -> None:
    """Serves the page. The link goes to stdout, and whatever else there is to say to `tell` and `warn`."""
    token = secrets.token_urlsafe(32)
    with closing(_listen(host, port)) as listener, closing(AppState(flags)) as state:
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound.partition("%")[0])
        if not address.is_loopback:
            warn(interface.REACHABLE_FROM_OUTSIDE(host=host))
        link_host = "127.0.0.1" if address.is_unspecified else host
        if ":" in link_host:
            link_host = f"[{link_host}]"
        link = f"http://{link_host}:{port}/?token={token}"
        app = AuthMiddleware(
            _build_app(state), token, {host, socket.gethostname()}, any_address=address.is_unspecified
        )
        config = uvicorn.Config(
            app,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        state.is_closing = lambda: server.should_exit
        tell(interface.OPEN_THE_LINK())
        print(link, flush=True)
        if browser:
            start_in_background("browser", lambda: webbrowser.open(link))
        server.run([listener])


def _build_app(state: AppState) -> FastAPI:
    app = FastAPI(openapi_url=None, default_response_class=AsciiJsonResponse)
    app.state.app_state = state
    for routes in (
        thread_routes,
        data_routes,
        card_routes,
        definition_routes,
        output_routes,
        report_routes,
        rerun_routes,
        model_routes,
    ):
        app.include_router(routes.router, prefix="/api")
    # On Windows these come from the registry, where another program may have made a script plain text.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(AnalystError)
    def explain(request: Request, error: AnalystError) -> AsciiJsonResponse:
        return _error_response(request, error.notice)

    @app.exception_handler(RequestValidationError)
    def refuse(request: Request, _: Exception) -> AsciiJsonResponse:
        return _error_response(request, interface.BAD_REQUEST())

    return app


def _error_response(request: Request, error: Notice) -> AsciiJsonResponse:
    wording = both_languages(error)
    message = wording.get(request.query_params.get("language", ""), error.message)
    return AsciiJsonResponse({"error": message, "wording": wording}, 400)


def _listen(host: str, port: int | None) -> socket.socket:
    """Opens the port. With none named, it tries the default and then any that is free."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        cause = str(error.strerror)
        raise AnalystError(interface.CANNOT_LISTEN(host=host, port=str(port), cause=cause)) from error
