"""From a model's name to a chat model."""

from __future__ import annotations

import importlib.util
import os
import re
import warnings
from typing import Any

from langchain_core.language_models import BaseChatModel

from threadframe._errors import ModelError, SettingsError
from threadframe._models.failures import describe
from threadframe._models.local.chat import LocalChat
from threadframe._models.local.model import LocalModel
from threadframe._models.local.weights import DEFAULT_REPOSITORY, FALLBACK_REPOSITORY
from threadframe._models.model import Model
from threadframe._records import Notice
from threadframe._settings import DEFAULT_BUDGET_TOKENS, Settings, variable

DEFAULT_GEMINI = "gemini-3.6-flash"
GEMINI_KEYS = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
GEMINI_PROVIDERS = ("google_genai", "google", "gemini")
GEMINI_MIN_TIMEOUT_SECONDS = 10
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
INSTALL_LOCAL = 'run `pip install ".[local]"` in a checkout of threadframe'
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
CHOICES = f'"{DEFAULT_GEMINI}", "provider:name" (such as "ollama:qwen3") or "local"'


def choose_model(model: str | BaseChatModel | None, settings: Settings) -> Model:
    """Quick: nothing is downloaded or loaded, and no request is made."""
    if isinstance(model, BaseChatModel):
        return (LocalModel if isinstance(model, LocalChat) else Model)(model, _name_of(model))
    if model is not None and not isinstance(model, str):
        raise SettingsError(
            f"model must be a name or a LangChain BaseChatModel, not {type(model).__name__}. "
            "Pass the chat model itself, without bind_tools or other wrappers."
        )
    name = (model or "").strip() or variable("model") or _default_name()
    provider, colon, rest = (part.strip() for part in name.partition(":"))
    provider = provider.lower().replace("-", "_")
    if colon and not (provider and rest):
        raise SettingsError(f"The model name {name!r} is incomplete. Use {CHOICES}.")
    if provider == "local":
        return _local(rest or None, settings)
    if provider in GEMINI_PROVIDERS:
        return _gemini(rest or DEFAULT_GEMINI, settings)
    if colon:
        return _through_langchain(provider, rest, settings)
    if name.lower().removeprefix("models/").startswith("gemini-"):
        return _gemini(name.lower(), settings)
    raise SettingsError(f"Unknown model {name!r}. Use {CHOICES}.")


def _environment(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def _has_local_extra() -> bool:
    return all(importlib.util.find_spec(package) for package in LOCAL_PACKAGES)


def _default_name() -> str:
    if _environment(*GEMINI_KEYS):
        return f"gemini:{_environment('GOOGLE_MODEL') or DEFAULT_GEMINI}"
    if _has_local_extra():
        return "local"
    raise ModelError(
        f"No model is set up. Set GOOGLE_API_KEY to use Gemini, or {INSTALL_LOCAL} to use the local model."
    )


def _name_of(chat: BaseChatModel) -> str:
    # Integrations disagree on the field's name, and a developer's own class may have neither.
    names = (getattr(chat, field, None) for field in ("model_name", "model", "model_id"))
    name = next((name for name in names if name and isinstance(name, str)), type(chat).__name__)
    return name.removeprefix("models/")


def _local(source: str | None, settings: Settings) -> Model:
    if not _has_local_extra():
        raise ModelError(f"The local model is not installed. To add it, {INSTALL_LOCAL}.")
    chat = LocalChat.from_settings(source, settings)
    notices = []
    if source is None and chat.model_name == f"local:{FALLBACK_REPOSITORY}":
        message = (
            f"The cache holds {FALLBACK_REPOSITORY}, a small model that often makes mistakes. "
            f"To try for a better one, use the model local:{DEFAULT_REPOSITORY} once."
        )
        notices.append(Notice("model_fallback", message))
    return LocalModel(chat, chat.model_name, tuple(notices))


def _gemini(name: str, settings: Settings) -> Model:
    name = name.removeprefix("models/")
    key = _environment(*GEMINI_KEYS)
    if key is None:
        raise ModelError(f'{name} needs an API key. Set GOOGLE_API_KEY, or use the model "local".')
    if not re.fullmatch(r"[!-~]+", key):
        raise ModelError(
            "GOOGLE_API_KEY (or GEMINI_API_KEY) holds a space or a stray character. Copy it again."
        )
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise SettingsError(f"{name!r} is not the name of a Gemini model. Try {DEFAULT_GEMINI}.")
    from langchain_google_genai import ChatGoogleGenerativeAI

    notices = []
    if name in RETIRED_GEMINI:
        message = f"Google has deprecated {name}, and may answer with another model. Use {DEFAULT_GEMINI}."
        notices.append(Notice("model_deprecated", message))
    # Someone who has chosen Vertex AI must not have their data sent to the other service.
    vertex = (_environment(*VERTEX_SWITCHES) or "").lower() in ("1", "true")
    with warnings.catch_warnings(action="ignore"):
        chat = ChatGoogleGenerativeAI(
            model=name,
            api_key=key,
            vertexai=vertex,
            use_interactions_api=False,
            api_version=None if vertex else "v1beta",
            timeout=max(settings.limits.model_timeout_seconds, GEMINI_MIN_TIMEOUT_SECONDS),
            max_retries=1,  # This client counts attempts, so 1 means no retry.
        )
    return Model(chat, name, tuple(notices))


def _through_langchain(provider: str, name: str, settings: Settings) -> Model:
    label = f"{provider}:{name}"
    try:
        from langchain.chat_models import init_chat_model
    except ImportError as error:
        raise ModelError(
            f'{label} needs LangChain\'s provider packages. Run `pip install ".[providers]"` in a checkout '
            "of threadframe, or `pip install langchain` and the provider's package."
        ) from error
    try:
        chat = init_chat_model(name, model_provider=provider, **_client_options(provider, settings))
    except ImportError as error:
        raise ModelError(f"{label} cannot be used. {describe(error)}.") from error
    except Exception as error:
        if "unsupported" in str(error).lower() and "provider" in str(error).lower():
            raise SettingsError(f"Unknown provider {provider!r} in {label!r}. Use {CHOICES}.") from error
        raise ModelError(
            f"{label} cannot be set up ({describe(error)}). Check its key and address."
        ) from error
    return Model(chat, label)


def _client_options(provider: str, settings: Settings) -> dict[str, Any]:
    timeout = settings.limits.model_timeout_seconds
    if provider == "ollama":
        # Twice the budget, since a model's own tokenizer can count that much more than ours.
        context = 2 * (settings.budget_tokens or DEFAULT_BUDGET_TOKENS) + OLLAMA_REPLY_TOKENS
        return {"num_ctx": context, "client_kwargs": {"timeout": timeout}}
    options: dict[str, Any] = {"max_retries": 0, "timeout": timeout} if provider in RETRYING_PROVIDERS else {}
    if provider == "openai" and _environment("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        # Compatible servers have only the chat route, and often no key, though the client insists on one.
        options |= {
            "use_responses_api": False,
            "api_key": _environment("OPENAI_API_KEY") or "unused",
        }
    return options
