"""Chooses a model from a name, the settings and the environment, and sets up its client."""

from __future__ import annotations

import importlib.util
import os
import re
import warnings
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel

from threadframe._errors import ModelError, SettingsError
from threadframe._models.attempt import REPLY_TIMEOUT_FACTOR
from threadframe._models.choice import ModelChoice
from threadframe._models.failures import describe_model_error
from threadframe._models.local.chat import LocalChat
from threadframe._models.local.local_model import LocalModel
from threadframe._models.local.weights import DEFAULT_REPOSITORY, FALLBACK_REPOSITORY
from threadframe._models.model import Model
from threadframe._models.openai_compat import RESPONSES_API_OPTIONS
from threadframe._notices import model_setup, models
from threadframe._settings import DEFAULT_BUDGET_TOKENS, Settings, read_env_setting

DEFAULT_GEMINI = "gemini-3.8-flash"
GEMINI_KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
GEMINI_PROVIDERS = ("google_genai", "google", "gemini")
GEMINI_TERMS = (
    "If your Gemini key is a free one, Google may train on what is sent, and people there may read it. "
    "A free key may also allow only 20 requests a day, which is about 10 questions."
)
VERTEX_SWITCHES = ("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI")
RETIRED_GEMINI = (
    "gemini-2.5-flash",
    "gemini-2.5-pro",
    "gemini-3.1-flash-lite",
    "gemini-3.5-flash",
    "gemini-3.7-flash",
    "gemini-4-argon",
)
LOCAL_PACKAGES = ("xllamacpp", "gguf", "huggingface_hub")
# Ollama cuts a long prompt without a word, so its context also has to hold the reply.
OLLAMA_REPLY_TOKENS = 4_096
# Clients that are known to take `max_retries` and `timeout`. Others would send them on to the server.
RETRYING_PROVIDERS = (
    "anthropic",
    "azure_openai",
    "deepseek",
    "fireworks",
    "google_vertexai",
    "groq",
    "openai",
    "perplexity",
    "together",
    "upstage",
    "xai",
)
THINKING_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# For a model that its client has no profile of.
GEMINI_LEVELS = ("minimal", "low", "medium", "high")
GEMINI_WITHOUT_MINIMAL = ("gemini-3.8-flash",)
OLLAMA_LEVELS = ("none", "low", "medium", "high")
CHOICES = models.NAME_CHOICES(gemini=DEFAULT_GEMINI)


def choose_model(model: str | BaseChatModel | ModelChoice | None, settings: Settings) -> Model:
    """Returns the model that the argument names, or else THREADFRAME_MODEL, or else the default.

    It is quick: nothing is downloaded or loaded, and no request is made to a model.
    """
    _thinking_level(settings, "a model", THINKING_LEVELS)
    if isinstance(model, ModelChoice):
        return _chosen_model(model, settings)
    if isinstance(model, LocalChat):
        return LocalModel(model, _name_of(model))
    if isinstance(model, BaseChatModel):
        return Model(model, _name_of(model))
    if model is not None and not isinstance(model, str):
        raise SettingsError(
            f"model must be a name or a LangChain BaseChatModel, not {type(model).__name__}. "
            "Pass the chat model itself, without bind_tools or other wrappers."
        )
    name = (model or "").strip() or read_env_setting("model") or _default_name()
    provider, colon, rest = (part.strip() for part in name.partition(":"))
    provider = provider.lower().replace("-", "_")
    if colon and not (provider and rest):
        raise SettingsError(models.NAME_INCOMPLETE(model=name, choices=CHOICES))
    if provider == "local":
        return _local_model(rest or None, settings)
    if provider in GEMINI_PROVIDERS:
        return _gemini_model(rest or DEFAULT_GEMINI, settings)
    if colon:
        return _langchain_model(provider, rest, settings, _client_options(provider, settings))
    if name.lower().removeprefix("models/").startswith("gemini-"):
        return _gemini_model(name.lower(), settings)
    raise SettingsError(models.UNKNOWN_MODEL(model=name, choices=CHOICES))


def has_gemini_account() -> bool:
    """Whether the environment has a Gemini key, or switches Vertex AI on."""
    return bool(_first_env(*GEMINI_KEYS)) or _uses_vertex()


def _chosen_model(choice: ModelChoice, settings: Settings) -> Model:
    choice.check()
    if choice.provider == "local":
        return _local_model(None, settings)
    if choice.provider == "gemini":
        if not (choice.key or has_gemini_account()):
            raise ModelError(model_setup.KEY_NEEDED())
        return _gemini_model(_first_env("GOOGLE_MODEL") or DEFAULT_GEMINI, settings, choice.key)
    return _langchain_model(choice.provider, choice.name, settings, _server_options(choice, settings))


def _first_env(*names: str) -> str | None:
    """Returns the value of the first of these environment variables that is not blank."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def _uses_vertex() -> bool:
    return (_first_env(*VERTEX_SWITCHES) or "").lower() in ("1", "true", "yes", "on")


def _has_local_extra() -> bool:
    return all(importlib.util.find_spec(package) for package in LOCAL_PACKAGES)


def _default_name() -> str:
    if has_gemini_account():
        return f"gemini:{_first_env('GOOGLE_MODEL') or DEFAULT_GEMINI}"
    if _has_local_extra():
        return "local"
    raise ModelError(models.NONE_SET_UP())


def _name_of(chat: BaseChatModel) -> str:
    # Integrations disagree on the field's name, and a developer's own class may have neither.
    names = (getattr(chat, field, None) for field in ("model_name", "model", "model_id"))
    name = next((name for name in names if name and isinstance(name, str)), type(chat).__name__)
    return name.removeprefix("models/")


def _local_model(source: str | None, settings: Settings) -> Model:
    if not _has_local_extra():
        raise ModelError(models.LOCAL_NOT_INSTALLED())
    chat = LocalChat.from_settings(source, settings)
    notices = []
    if source is None and chat.model_name == f"local:{FALLBACK_REPOSITORY}":
        notices.append(models.FALLBACK_IN_USE(model=FALLBACK_REPOSITORY, better=DEFAULT_REPOSITORY))
    return LocalModel(chat, chat.model_name, tuple(notices))


def _gemini_model(name: str, settings: Settings, pasted_key: str = "") -> Model:
    name = name.removeprefix("models/")
    key = pasted_key or _first_env(*GEMINI_KEYS)
    # Someone who has chosen Vertex AI must not have their data sent to the other service.
    vertex = _uses_vertex() and not pasted_key
    if key is None and not vertex:
        raise ModelError(models.KEY_MISSING(model=name))
    if key and not re.fullmatch(r"[!-~]+", key):
        raise ModelError(models.KEY_MALFORMED())
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise SettingsError(f"{name!r} is not the name of a Gemini model. Try {DEFAULT_GEMINI}.")
    from google.auth.exceptions import GoogleAuthError
    from langchain_google_genai import ChatGoogleGenerativeAI

    notices = []
    if name in RETIRED_GEMINI:
        notices.append(models.DEPRECATED(model=name, better=DEFAULT_GEMINI))
    account: dict[str, Any] = {}
    if key:
        account["api_key"] = key
    else:
        account["project"] = _first_env("GOOGLE_CLOUD_PROJECT")
        account["location"] = _first_env("GOOGLE_CLOUD_LOCATION") or "global"
    try:
        with warnings.catch_warnings(action="ignore"):
            chat = ChatGoogleGenerativeAI(
                model=name,
                vertexai=vertex,
                use_interactions_api=False,
                api_version=None if vertex else "v1beta",
                temperature=None,  # Left out, it is 0.7 for a name that shows no version.
                # Google takes this as a deadline for the whole reply.
                timeout=REPLY_TIMEOUT_FACTOR * settings.limits.model_timeout_seconds,
                max_retries=1,  # This client counts attempts, so 1 means no retry.
                **account,
            )
    except (GoogleAuthError, ValueError) as error:
        if not vertex:
            raise
        raise ModelError(
            models.VERTEX_NOT_SET_UP(detail=describe_model_error(error), sign_in=models.SIGN_IN_TO_GOOGLE())
        ) from error
    levels = GEMINI_LEVELS[1:] if name.startswith(GEMINI_WITHOUT_MINIMAL) else GEMINI_LEVELS
    _set_thinking(chat, name, settings, levels)
    return Model(chat, name, tuple(notices), "" if vertex else GEMINI_TERMS)


def _langchain_model(provider: str, name: str, settings: Settings, options: dict[str, Any]) -> Model:
    label = f"{provider}:{name}"
    try:
        from langchain.chat_models import init_chat_model
    except ImportError as error:
        raise ModelError(
            f'{label} needs LangChain\'s provider packages. Run `pip install ".[providers]"` in a checkout '
            "of threadframe, or `pip install langchain` and the provider's package."
        ) from error
    try:
        chat = init_chat_model(name, model_provider=provider, **options)
    except ImportError as error:
        raise ModelError(f"{label} cannot be used. {describe_model_error(error)}.") from error
    except Exception as error:
        if "unsupported" in str(error).lower() and "provider" in str(error).lower():
            raise SettingsError(
                models.UNKNOWN_PROVIDER(provider=provider, model=label, choices=CHOICES)
            ) from error
        raise ModelError(models.CLIENT_NOT_SET_UP(model=label, detail=describe_model_error(error))) from error
    _set_thinking(chat, label, settings, OLLAMA_LEVELS if provider == "ollama" else THINKING_LEVELS)
    return Model(chat, label)


def _set_thinking(chat: BaseChatModel, name: str, settings: Settings, usual_levels: Sequence[str]) -> None:
    """Sets the client's thinking level from the settings.

    Gemini's client sends its `reasoning_effort` as `thinking_level`.
    """
    levels = (chat.profile or {}).get("reasoning_effort_levels") or usual_levels
    level = _thinking_level(settings, name, levels)
    if level is None:
        return
    for field in ("reasoning_effort", "effort"):
        if field in type(chat).model_fields:
            setattr(chat, field, level)
            return
    if not name.startswith("ollama:"):
        raise SettingsError(
            f"The client of {name} takes no thinking level. Unset THREADFRAME_THINKING, or pass a chat model "
            "that you have set up."
        )
    reasoning = False if level == "none" else level
    setattr(chat, "reasoning", reasoning)  # noqa: B010 - the base class has no such field


def _thinking_level(settings: Settings, name: str, levels: Sequence[str]) -> str | None:
    """Returns the thinking level in the settings, if any. One that is not among `levels` is refused."""
    level = settings.thinking and settings.thinking.lower()
    if level and level not in levels:
        raise SettingsError(
            f"THREADFRAME_THINKING={settings.thinking!r} is no level of {name}. "
            f"Choose one of: {', '.join(levels)}."
        )
    return level


def _server_options(choice: ModelChoice, settings: Settings) -> dict[str, Any]:
    """Returns the client's options for a server that was named on the page.

    A key is always given, or the client would send that server one from the environment.
    """
    options = _client_options(choice.provider, settings, choice.address)
    options["base_url"] = choice.address
    if choice.provider == "ollama":
        options["client_kwargs"]["headers"] = {"Authorization": "Bearer unused"}
    else:
        options["api_key"] = choice.key or "unused"
    return options


def _client_options(provider: str, settings: Settings, address: str | None = None) -> dict[str, Any]:
    timeout = settings.limits.model_timeout_seconds
    if provider == "ollama":
        # Twice the budget, since a model's own tokenizer can count that much more than ours.
        context = 2 * (settings.budget_tokens or DEFAULT_BUDGET_TOKENS) + OLLAMA_REPLY_TOKENS
        return {"num_ctx": context, "client_kwargs": {"timeout": REPLY_TIMEOUT_FACTOR * timeout}}
    options: dict[str, Any] = {"max_retries": 0, "timeout": timeout} if provider in RETRYING_PROVIDERS else {}
    if provider != "openai":
        return options
    if _is_openai_itself(address or _first_env("OPENAI_API_BASE", "OPENAI_BASE_URL")):
        return options | RESPONSES_API_OPTIONS
    # Most compatible servers have only the chat route, and no key, though the client insists on one.
    return options | {"use_responses_api": False, "api_key": _first_env("OPENAI_API_KEY") or "unused"}


def _is_openai_itself(address: str | None) -> bool:
    return address is None or f".{urlsplit(address).hostname}".endswith(".api.openai.com")
