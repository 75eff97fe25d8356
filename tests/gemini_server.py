"""A loopback Gemini API for the real client. It plays a script, and rejects what Google rejects.

    with GeminiServer(call(code="inventory.stock.sum()"), text("101 in all.")) as server:
        server.use(monkeypatch)             # or pass server.environment to a subprocess
        Analyst(shop, model="gemini-3.6-flash").ask("How many?", "a")
    assert "How many?" in server.requests[0].text

Each accepted request takes the next step. `server.add(...)` appends steps. A step is one of:

    text("..."), call(code="..."), calls(("run_pandas", {...}), ...)    a signed reply
    empty("MALFORMED_FUNCTION_CALL"), blocked("SAFETY")                 a 200 with nothing in it
    error(503), rate_limit(retry_delay="2s"), daily_quota()             a failure
    Raw(200, b"<html>"), DROP, HANG                                     a broken or silent server
    a function from the `Request` to any of these

`server.requests` has every request. One that breaks a rule gets Google's 400, uses no step, and has
`rejected` set. Leaving the block fails the test if that happened, if the script ran out, or if the
client covered up a lost signature with the bypass string; `strict=False` allows all three.

Signatures are checked against those that this server issued, so keep one server across a restart.
Input tokens are `count(request.text)`: by default a token for each digit, sign or Hangul syllable
and for every four letters. Thoughts behind a signature that is sent back are added.
It is Vertex AI too: `/token` gives `key` as an access token, and refuses while that is None.
"""

from __future__ import annotations

import base64
import json
import math
import re
import secrets
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

BYPASS = b"skip_thought_signature_validator"
ROUTE = re.compile(
    r"/(?:v1beta|v1(?:beta1)?/projects/[\w-]+/locations/[\w-]+/publishers/google)"
    r"/models/([^:/]+):(generateContent|streamGenerateContent\?alt=sse|countTokens)"
)
STATUSES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
BODY_FIELDS = {"contents", "systemInstruction", "tools", "toolConfig", "safetySettings", "generationConfig"}
PART_FIELDS = {"text", "thought", "thoughtSignature", "functionCall", "functionResponse", "inlineData"}
SCHEMA_FIELDS = {
    *("type", "format", "title", "description", "nullable", "enum", "default", "example", "anyOf"),
    *("properties", "required", "propertyOrdering", "minProperties", "maxProperties"),
    *("items", "minItems", "maxItems", "minimum", "maximum", "minLength", "maxLength", "pattern"),
}


@dataclass
class Request:
    model: str
    streamed: bool
    headers: dict[str, str]
    body: dict[str, Any]
    rejected: str | None = None
    input_tokens: int = 0
    thought_tokens: int = 0
    """Those of the input that stand behind its signatures."""

    @property
    def parts(self) -> list[dict[str, Any]]:
        return [part for content in self.body.get("contents", []) for part in content.get("parts", [])]

    @property
    def signatures(self) -> list[bytes]:
        return [_decode(part["thoughtSignature"]) for part in self.parts if "thoughtSignature" in part]

    @property
    def text(self) -> str:
        """All that the model would read: instructions, tools, texts, calls and results."""
        parts = self.body.get("systemInstruction", {}).get("parts", []) + self.parts
        return "\n".join([*(_json(tool) for tool in self.body.get("tools", [])), *map(_readable, parts)])


@dataclass
class Answer:
    parts: list[dict[str, Any]]
    finish_reason: str | None = "STOP"
    thought_tokens: int = 0
    cached_tokens: int = 0


@dataclass
class Raw:
    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


DROP = "close the connection without a response"
HANG = "say nothing until the server is closed"

Step = Answer | Raw | str | Callable[[Request], Any]


def text(answer: str, *, thought: str | None = None, **details: Any) -> Answer:
    """`details` are the fields of Answer, such as finish_reason="MAX_TOKENS" or thought_tokens=200."""
    return Answer([*([{"text": thought, "thought": True}] if thought else []), {"text": answer}], **details)


def call(name: str = "run_pandas", /, **args: Any) -> Answer:
    return calls((name, args))


def calls(*wanted: tuple[str, dict[str, Any]], call_id: str | None = None, **details: Any) -> Answer:
    """Parallel calls. Ids are unique, unless `call_id` is given for them all."""
    functions = [{"name": name, "args": args, "id": call_id or secrets.token_hex(4)} for name, args in wanted]
    return Answer([{"functionCall": function} for function in functions], **details)


def empty(finish_reason: str = "STOP", **details: Any) -> Answer:
    return Answer([], finish_reason, **details)


def blocked(reason: str = "SAFETY") -> Raw:
    return Raw(200, _json({"promptFeedback": {"blockReason": reason}}).encode())


def error(status: int, message: str = "Something went wrong.", *details: dict[str, Any]) -> Raw:
    body = {"code": status, "message": message, "status": STATUSES.get(status, "UNAVAILABLE")}
    return Raw(status, _json({"error": body | {"details": details}}).encode())


def rate_limit(retry_delay: str = "0s", period: str = "PerMinute") -> Raw:
    violation = {"quotaId": f"GenerateRequests{period}PerProjectPerModel-FreeTier", "quotaValue": "20"}
    return error(
        429,
        "You exceeded your current quota, please check your plan and billing details.",
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": retry_delay},
    )


def daily_quota() -> Raw:
    return rate_limit("1s", "PerDay")


def no_quota() -> Raw:
    """For a model that the free tier lacks. Its details are those of a daily quota."""
    body = json.loads(daily_quota().body)
    body["error"]["message"] += " For more information on this error, see the documentation." * 5 + (
        "\n* Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, model: gemini-4-neon"
        "\nPlease retry in 1s."
    )
    del body["error"]["details"][0]["violations"][0]["quotaValue"]
    return Raw(429, _json(body).encode())


def count_tokens(readable: str) -> int:
    return len(re.findall(r"[A-Za-z]{1,4}|\S", readable))


class GeminiServer:
    def __init__(
        self,
        *steps: Step,
        key: str = "test-key-0123456789",
        count: Callable[[str], float] = count_tokens,
        max_input_tokens: int = 1_048_576,
        strict: bool = True,
    ) -> None:
        self.key = key
        self.requests: list[Request] = []
        self.issued: dict[bytes, int] = {}
        """Each signature, oldest first, with the number of thought tokens behind it."""
        self._steps = deque(steps)
        self._count, self._max_input_tokens, self._strict = count, max_input_tokens, strict
        self._closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.gemini = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.environment = {
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_API_KEY": key,
            "no_proxy": "127.0.0.1",
        }

    def __enter__(self) -> GeminiServer:
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._strict and kind is None:
            rejected = [request.rejected for request in self.requests if request.rejected]
            assert not rejected, f"Gemini would have refused: {rejected}"
            assert not any(BYPASS in request.signatures for request in self.requests), "A signature was lost"

    def add(self, *steps: Step) -> None:
        self._steps.extend(steps)

    def use(self, monkeypatch: Any) -> None:
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)

    def _respond(self, path: str, headers: dict[str, str], payload: bytes) -> Raw | None:
        if path == "/token":
            granted = {"access_token": self.key, "expires_in": 3600}
            return Raw(200, _json(granted).encode()) if self.key else Raw(400, b'{"error": "invalid_grant"}')
        route = ROUTE.fullmatch(path)
        if route is None:
            return error(404, "Unknown path.")
        request = Request(route[1], route[2].startswith("stream"), headers, {})
        self.requests.append(request)
        if (
            headers.get("x-goog-api-key", headers.get("authorization", "").removeprefix("Bearer "))
            != self.key
        ):
            request.rejected = "API key not valid. Please pass a valid API key."
            reason = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
            return error(400, request.rejected, reason)
        try:
            request.body = json.loads(payload, parse_constant=int)
        except ValueError:
            request.rejected = "Invalid JSON payload received. Unexpected token."
            return error(400, request.rejected)
        request.thought_tokens = sum(self.issued.get(signature, 0) for signature in request.signatures)
        request.input_tokens = math.ceil(self._count(request.text)) + request.thought_tokens
        if route[2] == "countTokens":
            return Raw(200, _json({"totalTokens": request.input_tokens}).encode())
        request.rejected = self._broken_rule(request) or (None if self._steps else "The script has run out.")
        if request.rejected:
            return error(400, request.rejected)
        step = self._steps.popleft()
        step = step(request) if callable(step) else step
        if step is HANG:
            self._closing.wait()
        if step is HANG or step is DROP:
            return None
        if isinstance(step, Answer):
            return self._answer(step, request)
        if request.streamed and step.status == 200 and step.body.startswith(b"{"):
            return _events([json.loads(step.body)])
        assert isinstance(step, Raw)
        return step

    def _broken_rule(self, request: Request) -> str | None:
        if float(request.headers.get("x-server-timeout", 10)) < 10:
            return "Manually set deadline is too short. Minimum allowed deadline is 10s."
        thinking = request.body.get("generationConfig", {}).get("thinkingConfig", {})
        if request.model == "gemini-3.8-flash" and thinking.get("thinking_level") == "MINIMAL":
            return "Thinking level MINIMAL is not supported for this model."
        if unknown := _unknown_fields(request):
            return f'Invalid JSON payload received. Unknown name "{min(unknown)}": Cannot find field.'
        if request.input_tokens > self._max_input_tokens:
            return "The input token count exceeds the maximum number of tokens allowed."
        if any(signature not in (BYPASS, *self.issued) for signature in request.signatures):
            return "Corrupted thought signature."
        return _broken_order(request.body.get("contents", []))

    def _answer(self, answer: Answer, request: Request) -> Raw:
        parts = [dict(part) for part in answer.parts]
        if parts:
            # These first bytes come out differently in standard and URL-safe base64.
            signature = b"\xfb\xff\xfe" + secrets.token_bytes(24)
            self.issued[signature] = answer.thought_tokens
            signed = next((part for part in parts if "functionCall" in part), parts[-1])
            signed["thoughtSignature"] = base64.b64encode(signature).decode()
        output_tokens = math.ceil(self._count("".join(_readable(p) for p in parts if not p.get("thought"))))
        usage = {
            "promptTokenCount": request.input_tokens,
            "candidatesTokenCount": output_tokens,
            "thoughtsTokenCount": answer.thought_tokens,
            "cachedContentTokenCount": answer.cached_tokens,
            "totalTokenCount": request.input_tokens + output_tokens + answer.thought_tokens,
        }

        def response(parts: list[dict[str, Any]], finish_reason: str | None) -> dict[str, Any]:
            candidate = {"content": {"role": "model"} | ({"parts": parts} if parts else {}), "index": 0}
            return {
                "candidates": [candidate | ({"finishReason": finish_reason} if finish_reason else {})],
                "usageMetadata": {name: tokens for name, tokens in usage.items() if tokens},
                "modelVersion": request.model,
                "responseId": f"response-{len(self.requests)}",
            }

        if not request.streamed:
            return Raw(200, _json(response(parts, answer.finish_reason)).encode())
        return _events(
            [*(response([p], None) for p in parts), response([{"text": ""}], answer.finish_reason)]
        )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.gemini._respond(self.path, headers, payload)
        if reply is None:
            return
        self.send_response(reply.status)
        standard = {"Content-Type": "application/json", "Content-Length": str(len(reply.body))}
        for name, value in (standard | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_: Any) -> None:
        """Keeps the tests' output clean."""


def _broken_order(contents: list[dict[str, Any]]) -> str | None:
    if not contents or not all(content.get("parts") for content in contents):
        return "GenerateContentRequest.contents.parts must not be empty."
    roles = [content.get("role") for content in contents]
    called = [[part for part in content["parts"] if "functionCall" in part] for content in contents]
    answered = [[part for part in content["parts"] if "functionResponse" in part] for content in contents]
    turn_start = max((at for at, role in enumerate(roles) if role == "user" and not answered[at]), default=-1)
    for at in range(len(contents)):
        if answered[at] and (at == 0 or not called[at - 1]):
            return "Please ensure that function response turn comes immediately after a function call turn."
        if not called[at]:
            continue
        if at == 0 or roles[at - 1] != "user":
            return (
                "Please ensure that function call turn comes immediately after a user turn "
                "or after a function response turn."
            )
        responses = answered[at + 1] if at + 1 < len(contents) else []
        names = [part["functionCall"]["name"] for part in called[at]]
        if names != [part["functionResponse"]["name"] for part in responses]:
            return (
                "Please ensure that the number of function response parts is equal to "
                "the number of function call parts of the function call turn."
            )
        # This also catches interleaved parallel calls: the second then opens a step, unsigned.
        if at > turn_start and "thoughtSignature" not in called[at][0]:
            return "Function call is missing a thought_signature in functionCall parts."
    return "Requests ending with a model turn are not supported." if roles[-1] == "model" else None


def _unknown_fields(request: Request) -> set[str]:
    unknown = set(request.body) - BODY_FIELDS
    unknown |= {name for part in request.parts for name in part} - PART_FIELDS
    tools = request.body.get("tools", [])
    schemas = [
        function.get("parameters", {}) for t in tools for function in t.get("functionDeclarations", [])
    ]
    while schemas:
        # The API takes both spellings of a field.
        schema = {
            re.sub(r"_(.)", lambda m: m[1].upper(), name): value for name, value in schemas.pop().items()
        }
        unknown |= set(schema) - SCHEMA_FIELDS
        schemas += [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
        schemas += [schema["items"]] if "items" in schema else []
    return unknown


def _events(responses: list[dict[str, Any]]) -> Raw:
    body = "".join(f"data: {_json(response)}\r\n\r\n" for response in responses)
    return Raw(200, body.encode(), {"Content-Type": "text/event-stream"})


def _readable(part: dict[str, Any]) -> str:
    if function := part.get("functionCall") or part.get("functionResponse"):
        values = (function.get("args") or function.get("response") or {}).values()
        return " ".join([function["name"], *(v if isinstance(v, str) else _json(v) for v in values)])
    return part.get("text", "")


def _decode(signature: str) -> bytes:
    if signature == BYPASS.decode():
        return BYPASS
    try:
        return base64.urlsafe_b64decode(signature + "==")
    except ValueError:
        return b""


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
