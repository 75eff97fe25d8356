"""The page starts, and its sign-in stays with its own origin."""

import os

import pytest
from models.model_support import serving
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_other_tabs_are_signed_in_and_another_local_server_gets_nothing(serve, visit):
    served = serve()
    page = visit(served.link)
    expect(page.locator("#model")).to_contain_text("gemini")
    assert page.context.cookies() == []

    other = page.context.new_page()
    with serving(lambda _: (200, b"<p>Hello", {"Content-Type": "text/html"})) as (url, seen):
        other.goto(url)
        assert other.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    token = served.link.partition("?token=")[2]
    assert not any(token in str(request.headers) or request.headers["Cookie"] for request in seen)

    assert other.goto(f"{served.origin}/?token=old").status == 401
    other.goto(served.origin)
    page.reload()
    for tab in (page, other):
        expect(tab.locator("#model")).to_contain_text("gemini")


def test_the_page_starts_where_the_system_calls_scripts_plain_text(serve, visit, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import mimetypes; mimetypes.add_type('text/plain', '.js')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    expect(visit(serve().link).locator("#model")).to_contain_text("gemini")
