import sys

import pytest
from gemini_server import GeminiServer, text

from threadframe import AnalystError, ModelError


@pytest.fixture
def choose(open_analyst):
    return lambda model=None: open_analyst(model)


def test_the_order_is_argument_variable_key_local(monkeypatch, choose):
    assert choose().model_name.startswith("local:")
    monkeypatch.setenv("GEMINI_API_KEY", " a-key\n")
    assert choose().model_name == "gemini-3.8-flash"
    monkeypatch.setenv("GOOGLE_MODEL", "models/gemini-3.6-flash")
    assert choose().model_name == "gemini-3.6-flash"
    monkeypatch.setenv("THREADFRAME_MODEL", "ollama:qwen3:4b")
    assert choose().model_name == "ollama:qwen3:4b"
    assert choose("google_genai:gemini-4-neon").model_name == "gemini-4-neon"


def test_with_nothing_set_up_both_ways_are_named(monkeypatch, choose):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ModelError, match=r"GOOGLE_API_KEY.*\.\[local\]"):
        choose()
    with pytest.raises(ModelError, match=r"\.\[local\]"):
        choose("local")


def test_gemini_needs_a_usable_key(monkeypatch, choose):
    with pytest.raises(ModelError, match="Set GOOGLE_API_KEY"):
        choose("gemini-3.6-flash")
    monkeypatch.setenv("GOOGLE_API_KEY", "여기에 키")
    with pytest.raises(ModelError, match="stray character"):
        choose()


def test_a_retired_model_gets_a_notice(monkeypatch, choose):
    with GeminiServer(text("네")) as server:
        server.use(monkeypatch)
        turn = choose("gemini-3.5-flash").ask("안녕", "t")
    assert [notice.kind for notice in turn.warnings] == ["model_deprecated"]


@pytest.mark.parametrize("model", ["gpt", "제미나이", "ollama:", ":x", "nowhere:x", 3, object()])
def test_a_bad_name_says_what_to_use(model, choose):
    with pytest.raises(AnalystError, match=r"provider:name|BaseChatModel") as raised:
        choose(model)
    assert not isinstance(raised.value, ModelError)


def test_a_missing_package_gets_its_install_command(monkeypatch, choose):
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    with pytest.raises(ModelError, match="pip install langchain-groq"):
        choose("groq:x")
    monkeypatch.setitem(sys.modules, "langchain.chat_models", None)
    with pytest.raises(ModelError, match=r"\.\[providers\]"):
        choose("ollama:x")


def test_a_providers_missing_key_is_named(choose):
    with pytest.raises(ModelError, match="OPENAI_API_KEY"):
        choose("openai:gpt-5")


@pytest.mark.parametrize("threads", ["0", "둘", "9999"])
def test_a_bad_thread_count_is_refused(monkeypatch, threads, choose):
    monkeypatch.setenv("THREADFRAME_LOCAL_THREADS", threads)
    with pytest.raises(AnalystError, match="THREADFRAME_LOCAL_THREADS") as raised:
        choose("local")
    assert not isinstance(raised.value, ModelError)
