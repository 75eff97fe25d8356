import pytest


@pytest.fixture(autouse=True)
def english_locale(monkeypatch):
    """No test sees the developer's locale."""
    monkeypatch.setenv("LANGUAGE", "en")
