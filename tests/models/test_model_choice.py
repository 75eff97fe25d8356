import sys

import pytest
from langchain_core.language_models import FakeListChatModel

from threadframe._errors import ModelError, SettingsError
from threadframe._models.choose import choose_model
from threadframe._settings import read_settings


def choose(model=None):
    return choose_model(model, read_settings())


def test_the_order_is_argument_variable_key_local(monkeypatch):
    assert choose().on_this_machine
    monkeypatch.setenv("GEMINI_API_KEY", " a-key\n")
    assert choose().name == "gemini-3.6-flash"
    monkeypatch.setenv("GOOGLE_MODEL", "models/gemini-3.8-flash")
    assert choose().name == "gemini-3.8-flash"
    monkeypatch.setenv("THREADFRAME_MODEL", "ollama:qwen3:4b")
    assert choose().name == "ollama:qwen3:4b"
    assert choose("google_genai:gemini-4-neon").name == "gemini-4-neon"


def test_with_nothing_set_up_both_ways_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ModelError, match=r"GOOGLE_API_KEY.*\.\[local\]"):
        choose()
    with pytest.raises(ModelError, match=r"\.\[local\]"):
        choose("local")


def test_gemini_needs_a_usable_key(monkeypatch):
    with pytest.raises(ModelError, match="Set GOOGLE_API_KEY"):
        choose("gemini-3.6-flash")
    monkeypatch.setenv("GOOGLE_API_KEY", "여기에 키")
    with pytest.raises(ModelError, match="stray character"):
        choose()


def test_a_retired_model_gets_a_notice(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "a-key")
    assert [notice.kind for notice in choose("gemini-3.5-flash").notices] == ["model_deprecated"]


def test_a_choice_of_vertex_is_kept(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "a-key")
    assert not choose().chat.client.vertexai
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    assert choose().chat.client.vertexai


@pytest.mark.parametrize("model", ["gpt", "제미나이", "ollama:", ":x", "nowhere:x", 3, object()])
def test_a_bad_name_says_what_to_use(model):
    with pytest.raises(SettingsError, match=r"provider:name|BaseChatModel"):
        choose(model)


def test_a_missing_package_gets_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    with pytest.raises(ModelError, match="pip install langchain-groq"):
        choose("groq:x")
    monkeypatch.setitem(sys.modules, "langchain.chat_models", None)
    with pytest.raises(ModelError, match=r"\.\[providers\]"):
        choose("ollama:x")


def test_a_providers_missing_key_is_named():
    with pytest.raises(ModelError, match="OPENAI_API_KEY"):
        choose("openai:gpt-5")


def test_a_callers_own_model_is_used_as_it_is():
    chat, events = FakeListChatModel(responses=["네"]), []
    model = choose(chat)
    assert (model.chat is chat, model.on_this_machine) == (True, False)
    model.load(events.append)
    assert (model.name, events) == ("FakeListChatModel", [])
    model.close()


@pytest.mark.parametrize("threads", ["0", "둘", "9999"])
def test_a_bad_thread_count_is_refused(monkeypatch, threads):
    monkeypatch.setenv("THREADFRAME_LOCAL_THREADS", threads)
    with pytest.raises(SettingsError, match="THREADFRAME_LOCAL_THREADS"):
        choose("local")
