"""What a failed request means: whether to try again, and what to tell the user."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from langchain_core import exceptions as langchain
from pydantic import BaseModel, SecretStr

from threadframe._errors import ModelError

MAX_DETAIL_CHARS = 320
MIN_SECRET_CHARS = 8
PASSING_STATUSES = (408, 409, 500, 502, 503, 504, 529)
# Anthropic reports these inside a stream whose status was 200.
STREAMED_ERRORS = {"overloaded_error": 529, "api_error": 500, "timeout_error": 504, "rate_limit_error": 429}
GOOGLE_SIGN_IN_HINT = "Run `gcloud auth application-default login` or set GOOGLE_APPLICATION_CREDENTIALS"

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"\bAIza[\w-]{10,}|\bsk-[\w*.-]{8,}|\bhf_\w{20,}|(?<=Bearer )\S+|(?<=key=)[^\s&]+|(?<=://)[^/\s]+(?=@)"
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|(invalid|incorrect).{0,3}api.key", re.I)
_OVERFLOW = re.compile(
    r"exceeds the maximum number of tokens|context.(length|window|size)|prompt is too long", re.I
)
_STALE_THOUGHTS = re.compile(
    r"thought.?signature|signature.{0,20}thinking|thinking.{0,40}block|reasoning.content", re.I
)
_MISSING_THOUGHTS = re.compile(r"reasoning.content.{0,60}(passed back|missing)|missing.{0,9}reasoning", re.I)
_NO_QUOTA = re.compile(r"""\b(limit|quotaValue)['"]?: ['"]?0(?![.,]?\d)""")
_SPENDING_CAP = re.compile(r"spend(ing)? (cap|limit)", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|credits are depleted", re.I)
_NO_TOOLS = re.compile(r"not support tools|tool.call.parser|requires --jinja|function calling is not", re.I)
_RETRY_DELAY = re.compile(r"""retryDelay['"]:\s*['"](\d+(?:\.\d+)?)s""")
_NETWORK_ERRORS = {"TransportError", "ConnectionError", "APIConnectionError", "ModelConnectionError"}


class HubRefused(ModelError):
    """The model hub answered, and will not give a repository."""


class ReplyTimeout(Exception):
    """A reply kept coming for this long, and had not ended."""


@dataclass(frozen=True)
class RequestFailure:
    """Why a request failed, what the user can do, and in `remedy` what a retry should do."""

    cause: str
    next_step: str
    remedy: Literal["none", "wait", "repeat", "drop thoughts", "add thoughts", "use responses"] = "none"
    wait_seconds: float | None = None

    def __str__(self) -> str:
        return f"{self.cause}. {self.next_step}."


def diagnose(error: BaseException, name: str, secrets: Iterable[str] = ()) -> RequestFailure:
    """Reads any client's exception. They share no base class, so this goes by status and wording."""
    chain = list(_chain(error))
    kinds = {kind.__name__ for link in chain for kind in type(link).__mro__}
    text = " ".join(f"{link} {getattr(link, 'code', '')}" for link in chain)
    status = next(filter(None, map(_status, chain)), None)
    detail = describe_model_error(error, secrets)
    gemini = name.startswith("gemini")

    if isinstance(error, ReplyTimeout):
        more = "Ask a narrower question, or allow more time with THREADFRAME_MODEL_TIMEOUT_SECONDS"
        return RequestFailure(f"{name} timed out: it was still writing after {error}", more)
    no_token = "GoogleAuthError" in kinds and not kinds & _NETWORK_ERRORS
    if no_token or (status == 401 and gemini and not secrets):
        return RequestFailure(
            f"Google's credentials for {name} cannot be used ({detail})", GOOGLE_SIGN_IN_HINT
        )
    if status == 401 or isinstance(error, langchain.ModelAuthenticationError) or _BAD_KEY.search(text):
        key = "GOOGLE_API_KEY (or GEMINI_API_KEY)" if gemini else "the provider's API key"
        return RequestFailure(f"The API key for {name} was rejected", f"Check {key}")
    if status == 402 or _NO_CREDIT.search(text):
        return RequestFailure(
            f"The account behind {name} is out of credit", "Check its billing, or use another model"
        )
    if status == 429 or isinstance(error, langchain.ModelRateLimitError):
        if _SPENDING_CAP.search(text):
            cause = f"The account behind {name} has reached its spending cap ({detail})"
            return RequestFailure(cause, "Raise the cap, or use another model")
        # Google names a daily quota here too, but no day brings any.
        if _NO_QUOTA.search(text):
            cause = (
                f"This account has no quota for {name} ({describe_model_error(error, secrets, _NO_QUOTA)})"
            )
            return RequestFailure(cause, "Turn on billing, or use another model")
        # A daily quota can come with a short retry delay too, so its name decides.
        if re.search(r"per.?day", text, re.IGNORECASE):
            reset = "midnight Pacific time" if gemini else "it resets"
            return RequestFailure(
                f"The daily quota for {name} is used up",
                f'Wait until {reset}, raise the quota, or use another model such as "local"',
            )
        wait = _requested_wait(chain, text)
        when = f"in {wait:.0f} s" if wait else "in a minute"
        return RequestFailure(f"{name} is over its rate limit", f"Ask again {when}", "wait", wait)
    if status == 413 or isinstance(error, langchain.ContextOverflowError) or _OVERFLOW.search(text):
        return RequestFailure(
            f"The request is too long for the context of {name}",
            "Lower budget_tokens (THREADFRAME_BUDGET_TOKENS)",
        )
    if status == 403 or isinstance(error, langchain.ModelPermissionDeniedError):
        return RequestFailure(
            f"Access to {name} was denied ({detail})", "Check what the key or account may use"
        )
    if status == 404 or isinstance(error, langchain.ModelNotFoundError):
        pull = f", or run `ollama pull {name.partition(':')[2]}`" if name.startswith("ollama:") else ""
        return RequestFailure(
            f"The model {name} was not found ({detail})", f"Check its name and the server's address{pull}"
        )
    if status == 400 and "/v1/responses" in text:
        cause = f"{name} takes tools only on the Responses API ({detail})"
        return RequestFailure(cause, "Use another model", "use responses")
    if _NO_TOOLS.search(text):
        return RequestFailure(f"{name} cannot call tools ({detail})", 'Use a model that can, or "local"')
    if status == 400 and _MISSING_THOUGHTS.search(text):
        return RequestFailure(
            f"{name} wants its reasoning back ({detail})", "Use another model", "add thoughts"
        )
    if status in (400, 422) and _STALE_THOUGHTS.search(text):
        return RequestFailure(f"{name} rejected the conversation ({detail})", "Ask again", "drop thoughts")
    if any("Timeout" in kind for kind in kinds):
        more = "Ask again, or allow more time with THREADFRAME_MODEL_TIMEOUT_SECONDS"
        return RequestFailure(f"{name} timed out", more, "repeat")
    if status in PASSING_STATUSES or (status is None and isinstance(error, langchain.ModelAPIError)):
        wait = _requested_wait(chain, text)
        return RequestFailure(f"The server of {name} failed ({detail})", "Ask again in a while", "wait", wait)
    if isinstance(error, langchain.IncompleteStreamError):
        return RequestFailure(f"The reply of {name} broke off", "Ask again", "repeat")
    if kinds & _NETWORK_ERRORS:
        check = "that Ollama is running, and OLLAMA_HOST" if name.startswith("ollama:") else None
        return RequestFailure(
            f"{name} could not be reached ({detail})",
            f"Check {check or 'the network, and that the server is up at its address'}",
            "wait",
        )
    if kinds & {"JSONDecodeError", "UnknownApiResponseError", "OutputParserException"}:
        return RequestFailure(
            f"{name} sent a reply that could not be read",
            "Ask again, and check the server's address and any proxy",
            "repeat",
        )
    return RequestFailure(f"{name} failed ({detail})", "Ask again, or use another model")


def describe_model_error(
    error: BaseException, secrets: Iterable[str] = (), wanted: re.Pattern[str] | None = None
) -> str:
    """An exception's own words as one short line, without keys or control characters.

    Of several lines, the one that holds what is `wanted` is enough.
    """
    messages = (getattr(link, "message", None) for link in _chain(error))
    text = next((m for m in messages if m and isinstance(m, str)), None) or str(error) or type(error).__name__
    if wanted:
        text = next(filter(wanted.search, text.splitlines()), text).lstrip("* ")
    text = " ".join("".join(c if c.isprintable() else " " for c in scrub(text, secrets)).split()).rstrip(".")
    return text if len(text) <= MAX_DETAIL_CHARS else text[:MAX_DETAIL_CHARS] + "…"


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    from_environment = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    known = {*filter(None, secrets), *(value for value in from_environment if len(value) >= MIN_SECRET_CHARS)}
    for secret in sorted(known, key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z]){re.escape(secret)}(?![A-Za-z])", "[hidden]", text)
    return _SECRET_SHAPE.sub("[hidden]", text)


def client_secrets(chat: BaseModel) -> list[str]:
    """The keys that a client was built with, which need not be in the environment."""
    return [value.get_secret_value() for value in vars(chat).values() if isinstance(value, SecretStr)]


def redact_exception_chain(error: BaseException, secrets: Iterable[str]) -> None:
    """Servers can echo a key, and a traceback prints every chained exception."""
    for link in _chain(error):
        link.args = tuple(scrub(arg, secrets) if isinstance(arg, str) else arg for arg in link.args)


def _chain(error: BaseException) -> Iterator[BaseException]:
    seen = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)


def _status(error: BaseException) -> int | None:
    match getattr(error, "body", None):
        case {"error": {"type": str(kind)}} if getattr(error, "status_code", None) == 200:
            return STREAMED_ERRORS.get(kind)
    codes = (
        getattr(error, "status_code", None),
        getattr(error, "code", None),
        getattr(getattr(error, "response", None), "status_code", None),
    )
    return next((code for code in codes if isinstance(code, int) and 400 <= code < 600), None)


def _requested_wait(chain: list[BaseException], text: str) -> float | None:
    if match := _RETRY_DELAY.search(text):
        return float(match.group(1))
    for link in chain:
        headers: Any = getattr(getattr(link, "response", None), "headers", None)
        if isinstance(headers, Mapping) and (value := str(headers.get("retry-after", "")).strip()):
            if re.fullmatch(r"\d+(\.\d+)?", value):
                return float(value)
            try:
                return max((parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds(), 0.0)
            except (TypeError, ValueError):
                return None
    return None
