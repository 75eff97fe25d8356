"""Replies of an OpenAI-compatible server, for `model_support.serving`."""

import json


def completion(content=None, arguments=None, usage=None, finish="stop", **more):
    message = {"role": "assistant", "content": content, **more}
    if arguments:
        function = {"name": "run_pandas", "arguments": arguments}
        message["tool_calls"] = [{"id": "call_0", "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return 200, {"id": "r", "model": "qwen", "choices": [choice], "usage": usage}, {}


def events(reply):
    """The same reply as a server streams it, with its usage last."""
    _, body, _ = reply
    (whole,) = body["choices"]
    message = whole["message"]
    deltas = [{key: letter} for key in ("reasoning_content", "content") for letter in message.get(key) or ""]
    deltas += [{"tool_calls": [call | {"index": 0}]} for call in message.get("tool_calls", [])]
    choices = [[{"index": 0, "delta": {"role": "assistant"} | delta}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": whole["finish_reason"]}])
    chunks = [*(body | {"choices": choice, "usage": None} for choice in choices), body | {"choices": []}]
    return [*(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks), b"data: [DONE]\n\n"]


def as_asked(request, reply):
    if request.body.get("stream") and isinstance(reply[1], dict) and "choices" in reply[1]:
        return 200, b"".join(events(reply)), {"Content-Type": "text/event-stream"}
    return reply


def failure(status, message, headers=None, code=None):
    return status, {"error": {"message": message, "code": code}}, headers or {}
