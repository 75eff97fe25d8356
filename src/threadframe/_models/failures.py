"""Diagnoses a failed request to a model: whether to try again, and what to tell the user."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from langchain_core import exceptions as langchain
from pydantic import BaseModel, SecretStr

from threadframe._errors import ModelError
from threadframe._notices import models
from threadframe._notices.notice import Notice

Remedy = Literal["none", "wait", "repeat", "drop thoughts", "add thoughts", "use responses"]
"""What a retry should do differently. With "none", there is no retry."""

MAX_DETAIL_CHARS = 320
MIN_SECRET_CHARS = 8
TRANSIENT_STATUSES = (408, 409, 500, 502, 503, 504, 529)
# Anthropic reports these inside a stream whose status was 200.
STREAMED_ERRORS = {"overloaded_error": 529, "api_error": 500, "timeout_error": 504, "rate_limit_error": 429}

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
_DAILY_QUOTA = re.compile(r"per.?day", re.I)
_SPENDING_CAP = re.compile(r"spend(ing)? (cap|limit)", re.I)
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|credits are depleted", re.I)
_NO_TOOLS = re.compile(r"not support tools|tool.call.parser|requires --jinja|function calling is not", re.I)
_RETRY_DELAY = re.compile(r"""retryDelay['"]:\s*['"](\d+(?:\.\d+)?)s""")
_ABOUT_STREAMS = re.compile(r"\bstream(s|ed|ing|_options)?\b", re.I)
_PARSING_ERRORS = {"JSONDecodeError", "UnknownApiResponseError", "OutputParserException"}
_NETWORK_ERRORS = {"TransportError", "ConnectionError", "APIConnectionError", "ModelConnectionError"}


class HubRefused(ModelError):
    """The model hub answered, but refused access to a repository."""


class ReplyTimeout(Exception):
    """A reply was still arriving when the time for the whole of it ran out."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"{seconds:.0f} s")
        self.seconds = seconds


@dataclass(frozen=True)
class RequestFailure:
    """Why a request failed, what the user can do about it, and what a retry should do."""

    cause: Notice
    next_step: Notice
    remedy: Remedy = "none"
    wait_seconds: float | None = None
    """How long the server asked us to wait, if it did."""

    @property
    def refuses_streaming(self) -> bool:
        """Whether the server's own words blame streaming. Some refuse it, or refuse it for tool calls."""
        server_text = str(self.cause.details.get("detail", ""))
        return self.remedy == "none" and bool(_ABOUT_STREAMS.search(server_text))

    def to_error(self) -> ModelError:
        """Makes the error to raise when no retry is left."""
        notice = models.REQUEST_FAILED(cause=self.cause, next_step=self.next_step)
        return ModelError(replace(notice, setting=self.next_step.setting))


def diagnose(error: BaseException, name: str, secrets: Iterable[str] = ()) -> RequestFailure:
    """Works out why a request to the model `name` failed, from any client's exception.

    The clients' exceptions share no base class, so this goes by HTTP status, class name and wording.
    """
    chain = list(_exception_chain(error))
    class_names = {base.__name__ for cause in chain for base in type(cause).__mro__}
    text = " ".join(f"{cause} {getattr(cause, 'code', '')}" for cause in chain)
    status = next(filter(None, map(_http_status, chain)), None)
    detail = describe_model_error(error, secrets)
    is_gemini = name.startswith("gemini")
    is_ollama = name.startswith("ollama:")

    if isinstance(error, ReplyTimeout):
        cause = models.STILL_WRITING(model=name, seconds=f"{error.seconds:.0f}")
        return RequestFailure(cause, models.NARROW_OR_ALLOW_TIME())
    has_no_token = "GoogleAuthError" in class_names and not class_names & _NETWORK_ERRORS
    if has_no_token or (status == 401 and is_gemini and not secrets):
        cause = models.CREDENTIALS_UNUSABLE(model=name, detail=detail)
        return RequestFailure(cause, models.SIGN_IN_TO_GOOGLE())
    if status == 401 or isinstance(error, langchain.ModelAuthenticationError) or _BAD_KEY.search(text):
        next_step = models.CHECK_GOOGLE_KEY() if is_gemini else models.CHECK_PROVIDER_KEY()
        return RequestFailure(models.KEY_REJECTED(model=name), next_step)
    if status == 402 or _NO_CREDIT.search(text):
        return RequestFailure(models.NO_CREDIT(model=name), models.CHECK_BILLING())
    if status == 429 or isinstance(error, langchain.ModelRateLimitError):
        return _diagnose_quota(error, name, secrets, text)
    if status == 413 or isinstance(error, langchain.ContextOverflowError) or _OVERFLOW.search(text):
        return RequestFailure(models.CONTEXT_EXCEEDED(model=name), models.LOWER_BUDGET())
    if status == 403 or isinstance(error, langchain.ModelPermissionDeniedError):
        return RequestFailure(models.ACCESS_DENIED(model=name, detail=detail), models.CHECK_ACCESS())
    if status == 404 or isinstance(error, langchain.ModelNotFoundError):
        cause = models.NOT_FOUND(model=name, detail=detail)
        if is_ollama:
            return RequestFailure(cause, models.CHECK_NAME_OR_PULL(model=name.removeprefix("ollama:")))
        return RequestFailure(cause, models.CHECK_NAME())
    if status == 400 and "/v1/responses" in text:
        cause = models.NEEDS_RESPONSES_API(model=name, detail=detail)
        return RequestFailure(cause, models.SWITCH_MODEL(), "use responses")
    if _NO_TOOLS.search(text):
        return RequestFailure(models.NO_TOOLS(model=name, detail=detail), models.SWITCH_TO_TOOL_MODEL())
    if status == 400 and _MISSING_THOUGHTS.search(text):
        cause = models.NEEDS_REASONING(model=name, detail=detail)
        return RequestFailure(cause, models.SWITCH_MODEL(), "add thoughts")
    if status in (400, 422) and _STALE_THOUGHTS.search(text):
        cause = models.CONVERSATION_REJECTED(model=name, detail=detail)
        return RequestFailure(cause, models.ASK_AGAIN(), "drop thoughts")
    if any("Timeout" in class_name for class_name in class_names):
        return RequestFailure(models.TIMED_OUT(model=name), models.ASK_OR_ALLOW_TIME(), "repeat")
    if status in TRANSIENT_STATUSES or (status is None and isinstance(error, langchain.ModelAPIError)):
        cause = models.SERVER_FAILED(model=name, detail=detail)
        return RequestFailure(cause, models.ASK_LATER(), "wait", _requested_wait(error, text))
    if isinstance(error, langchain.IncompleteStreamError):
        return RequestFailure(models.BROKE_OFF(model=name), models.ASK_AGAIN(), "repeat")
    if class_names & _NETWORK_ERRORS:
        next_step = models.CHECK_OLLAMA() if is_ollama else models.CHECK_NETWORK()
        return RequestFailure(models.UNREACHABLE(model=name, detail=detail), next_step, "wait")
    if class_names & _PARSING_ERRORS:
        return RequestFailure(models.UNREADABLE_REPLY(model=name), models.ASK_AND_CHECK_PROXY(), "repeat")
    return RequestFailure(models.FAILED(model=name, detail=detail), models.ASK_OR_SWITCH())


def _diagnose_quota(error: BaseException, name: str, secrets: Iterable[str], text: str) -> RequestFailure:
    """Tells apart the limits that all come as HTTP 429. Only a rate limit is worth waiting for."""
    if _SPENDING_CAP.search(text):
        detail = describe_model_error(error, secrets)
        return RequestFailure(models.SPENDING_CAP(model=name, detail=detail), models.RAISE_CAP())
    # Google calls a quota of zero a daily one too, but waiting a day does not help.
    if _NO_QUOTA.search(text):
        detail = describe_model_error(error, secrets, _NO_QUOTA)
        return RequestFailure(models.NO_QUOTA(model=name, detail=detail), models.TURN_ON_BILLING())
    # A daily quota can come with a short retry delay too, so its name decides.
    if _DAILY_QUOTA.search(text):
        next_step = models.WAIT_FOR_MIDNIGHT() if name.startswith("gemini") else models.WAIT_FOR_RESET()
        return RequestFailure(models.DAILY_QUOTA(model=name), next_step)
    wait = _requested_wait(error, text)
    next_step = models.ASK_IN_SECONDS(seconds=f"{wait:.0f}") if wait else models.ASK_IN_A_MINUTE()
    return RequestFailure(models.RATE_LIMITED(model=name), next_step, "wait", wait)


def describe_model_error(
    error: BaseException, secrets: Iterable[str] = (), line_pattern: re.Pattern[str] | None = None
) -> str:
    """Returns an exception's own words as one short line, without keys or control characters.

    If one of its lines matches `line_pattern`, only that line is kept.
    """
    text = _error_text(error)
    if line_pattern:
        text = next(filter(line_pattern.search, text.splitlines()), text).lstrip("* ")
    printable = "".join(char if char.isprintable() else " " for char in _redact(text, secrets))
    line = " ".join(printable.split()).rstrip(".")
    return line if len(line) <= MAX_DETAIL_CHARS else line[:MAX_DETAIL_CHARS] + "…"


def _error_text(error: BaseException) -> str:
    for cause in _exception_chain(error):
        message = getattr(cause, "message", None)
        if message and isinstance(message, str):
            return message
    return str(error) or type(error).__name__


def _redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Hides the given secrets, those in the environment, and anything that is shaped like a key."""
    from_environment = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    known = {*filter(None, secrets), *(value for value in from_environment if len(value) >= MIN_SECRET_CHARS)}
    for secret in sorted(known, key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z]){re.escape(secret)}(?![A-Za-z])", "[hidden]", text)
    return _SECRET_SHAPE.sub("[hidden]", text)


def client_secrets(chat: BaseModel) -> list[str]:
    """Returns the keys that a client was built with, which need not be in the environment."""
    return [value.get_secret_value() for value in vars(chat).values() if isinstance(value, SecretStr)]


def redact_exception_chain(error: BaseException, secrets: Iterable[str]) -> None:
    """Hides keys in an exception and its causes. Servers can echo a key, and a traceback prints them all."""
    for cause in _exception_chain(error):
        cause.args = tuple(_redact(arg, secrets) if isinstance(arg, str) else arg for arg in cause.args)


def _exception_chain(error: BaseException) -> Iterator[BaseException]:
    seen = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)


def _http_status(error: BaseException) -> int | None:
    match getattr(error, "body", None):
        case {"error": {"type": str(kind)}} if getattr(error, "status_code", None) == 200:
            return STREAMED_ERRORS.get(kind)
    codes = (
        getattr(error, "status_code", None),
        getattr(error, "code", None),
        getattr(getattr(error, "response", None), "status_code", None),
    )
    return next((code for code in codes if isinstance(code, int) and 400 <= code < 600), None)


def _requested_wait(error: BaseException, text: str) -> float | None:
    """Returns the seconds that the server asked us to wait, in Google's error text or in `Retry-After`."""
    if match := _RETRY_DELAY.search(text):
        return float(match.group(1))
    for cause in _exception_chain(error):
        headers = getattr(getattr(cause, "response", None), "headers", None)
        value = str(headers.get("retry-after", "")).strip() if isinstance(headers, Mapping) else ""
        if not value:
            continue
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return float(value)
        try:
            return max((parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds(), 0.0)
        except (TypeError, ValueError):
            return None
    return None
