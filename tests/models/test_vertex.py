"""Vertex AI, with a credentials file whose tokens come from a loopback server."""

import json
import socket

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from gemini_server import GeminiServer, call, error, text

from threadframe import ModelError


@pytest.fixture(autouse=True)
def no_search_for_credentials(monkeypatch, tmp_path):
    """With no file named, Google's library would go on to ask the cloud's metadata address."""
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    look_up = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture
def server(monkeypatch, tmp_path):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    with GeminiServer() as running:
        account = {"type": "service_account", "client_email": "me@shop.example", "private_key": key.decode()}
        (tmp_path / "account.json").write_text(json.dumps(account | {"token_uri": f"{running.url}/token"}))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GOOGLE_VERTEX_BASE_URL", running.url)
        monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
        monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
        yield running


@pytest.mark.parametrize("model", [None, "gemini-3.8-flash"])
def test_default_credentials_need_no_key(server, open_analyst, model, caplog):
    caplog.set_level("INFO", "threadframe")
    server.add(call(code="stock.qty.sum()"), text("101개"))
    analyst = open_analyst(model, extract_notes=False)
    assert (analyst.model_name, analyst.ask("합계는?", "a").answer) == ("gemini-3.8-flash", "101개")
    assert [request.headers["authorization"] for request in server.requests] == [f"Bearer {server.key}"] * 2
    assert "gemini-3.8-flash" in caplog.text and "free" not in caplog.text


def test_credentials_that_are_refused_say_how_to_sign_in(server, open_analyst):
    server.add(error(401, "Request had invalid authentication credentials."))
    with pytest.raises(ModelError, match=r"invalid authentication.*gcloud auth"):
        open_analyst(None).ask("합계는?", "a")
    server.key = None
    with pytest.raises(ModelError, match=r"invalid_grant.*gcloud auth"):
        open_analyst(None).ask("합계는?", "a")
    assert len(server.requests) == 1


def test_missing_credentials_never_fall_back_to_the_local_model(open_analyst, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_ENTERPRISE", "1")
    with pytest.raises(ModelError, match=r"Vertex AI.*account\.json was not found.*GOOGLE_CLOUD_PROJECT"):
        open_analyst(None)


def test_credentials_are_not_used_unless_vertex_was_chosen(server, open_analyst, monkeypatch):
    monkeypatch.delenv("GOOGLE_GENAI_USE_VERTEXAI")
    assert open_analyst(None).model_name.startswith("local:")
    with pytest.raises(ModelError, match="GOOGLE_GENAI_USE_VERTEXAI"):
        open_analyst("gemini-3.8-flash")
