"""What the routes share."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Request, Response
from fastapi.responses import JSONResponse

from threadframe._frontends.web.desk import Desk
from threadframe._keys import ThreadKey


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        # As ASCII, since a file's name may hold half of a surrogate pair.
        return json.dumps(content, allow_nan=False).encode()


async def _desk(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk)]


async def _key(desk: TheDesk, thread: str) -> ThreadKey:
    return ThreadKey.of(thread, desk.flags.user)


Key = Annotated[ThreadKey, Depends(_key)]


def download(name: str, pieces: Iterable[str | bytes]) -> Response:
    """Never shown in place: a chart's SVG or a report would run as part of the page."""
    content = b"".join(p if isinstance(p, bytes) else p.encode(errors="backslashreplace") for p in pieces)
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    return Response(content, 200, {"Content-Disposition": disposition}, "application/octet-stream")
