"""`threadframe web`: listen, print the link, and serve until Ctrl-C."""

from __future__ import annotations

import ipaddress
import secrets
import socket
import webbrowser
from contextlib import closing
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from threadframe._background import start_in_background
from threadframe._errors import AnalystError
from threadframe._frontends.terminal.screen import Screen
from threadframe._frontends.thread_plan import CliOptions
from threadframe._frontends.web import data_routes, output_routes, thread_routes
from threadframe._frontends.web.app_state import AppState, AsciiJsonResponse
from threadframe._frontends.web.auth import AuthMiddleware

USUAL_PORT = 8765
_GRACE_SECONDS = 2


def serve(flags: CliOptions, host: str, port: int | None, *, browser: bool) -> None:
    screen, token = Screen(), secrets.token_urlsafe(32)
    with closing(_listening(host, port)) as listener, closing(AppState(flags)) as desk:
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound.partition("%")[0])
        if not address.is_loopback:
            screen.warn(
                f"Other machines can reach {host}. The page has one user and no TLS: whoever has the link, "
                "or watches the network, can read and erase your threads. "
                "For many users, see docs/service.md."
            )
        shown = "127.0.0.1" if address.is_unspecified else host
        link = f"http://{f'[{shown}]' if ':' in shown else shown}:{port}/?token={token}"
        door = AuthMiddleware(
            _app(desk), token, port, {host, socket.gethostname()}, any_address=address.is_unspecified
        )
        config = uvicorn.Config(
            door,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        desk.is_closing = lambda: server.should_exit
        screen.tell("Open this link, which signs you in. Ctrl-C stops the server.")
        print(link, flush=True)
        if browser:
            start_in_background("browser", lambda: webbrowser.open(link))
        server.run([listener])


def _app(desk: AppState) -> FastAPI:
    app = FastAPI(openapi_url=None, default_response_class=AsciiJsonResponse)
    app.state.desk = desk
    for routes in (thread_routes, data_routes, output_routes):
        app.include_router(routes.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(AnalystError)
    def explain(_: Request, error: AnalystError) -> AsciiJsonResponse:
        return AsciiJsonResponse({"error": str(error)}, 400)

    @app.exception_handler(RequestValidationError)
    def refuse(_: Request, __: Exception) -> AsciiJsonResponse:
        return AsciiJsonResponse(
            {"error": "The server did not understand the request. Reload the page."}, 400
        )

    return app


def _listening(host: str, port: int | None) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listening(host, 0)
        raise AnalystError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). Check --host, or try --port 0."
        ) from error
