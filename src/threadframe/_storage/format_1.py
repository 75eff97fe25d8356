"""Format 1 kept a turn as LangChain messages. This reads their text back into format 2's records, once."""

from __future__ import annotations

import re
from typing import Any

_SIGNATURES = "__gemini_function_call_thought_signatures__"
_CLIPPED = re.compile(r"\[clipped: \d+ of \d+ lines, \d+ of \d+ characters shown\]")
_DRAWN = "The chart is shown to the user."


def upgrade_turn(old: dict[str, Any]) -> dict[str, Any]:
    """A turn that is in a later format already is left as it is."""
    if "messages" not in old:
        return old
    question, *messages = old["messages"]
    cells = list(old["cells"])
    steps: list[dict[str, Any]] = []
    warnings = [f"Warning: {notice['message']}" for notice in old["warnings"]]
    for message in messages:
        if message["type"] == "ai":
            steps.append({"reply": _reply(message), "outcomes": []})
            continue
        text, about = message["content"], message.get("artifact") or {}
        outcome = {"output": text, "failed": message.get("status") == "error"}
        if message["name"] == "run_pandas" and not text.startswith("Error: "):
            outcome |= _cell(text, about, cells.pop(0)["result"] or "", warnings)
        elif "evidence" in about:
            outcome["evidence"] = about["evidence"]
        steps[-1]["outcomes"].append(outcome)
    kept = {name: old[name] for name in ("at", "today", "calls", "sources", "warnings", "untraced", "charts")}
    hint = question["additional_kwargs"].get("values", "")
    return {"question": question["content"], "hint": hint, "steps": steps, **kept}


def _reply(message: dict[str, Any]) -> dict[str, Any]:
    content, about = message["content"], message.get("response_metadata", {})
    signatures = message.get("additional_kwargs", {}).get(_SIGNATURES, {})
    block = content[0] if isinstance(content, list) else {"text": content, "extras": {"signature": ""}}
    reply = {
        "text": block["text"],
        "calls": [
            {"id": c["id"], "tool": c["name"], "args": c["args"], "signature": signatures.get(c["id"], "")}
            for c in message.get("tool_calls", [])
        ],
        "signature": block["extras"]["signature"],
        "provider": about.get("model_provider", ""),
        "model": about.get("model_name", ""),
        "stopped": "stopped" in about,
    }
    if used := message.get("usage_metadata"):
        details = used["input_token_details"]["cache_read"], used["output_token_details"]["reasoning"]
        reply["tokens"] = [used["input_tokens"], used["output_tokens"], *details]
    return {name: value for name, value in reply.items() if value}


def _cell(text: str, about: dict[str, Any], kept_as: str, warnings: list[str]) -> dict[str, Any]:
    """The text was a heading, the output, a note of clipping, a note of a chart, and then advice."""
    advice = about.get("advice", "")
    lines = text.removesuffix(f"\n{advice}" if advice else "").split("\n")[1:]
    while lines and lines[-1].startswith("Warning: ") and "advice" not in about:
        if not any(warning.startswith(lines[-1].removesuffix(" …")) for warning in warnings):
            break
        advice = f"{lines.pop()}\n{advice}".removesuffix("\n")
    drew = lines[-1:] == [_DRAWN] and bool(lines.pop())
    clipped = lines.pop() if lines and _CLIPPED.fullmatch(lines[-1]) else ""
    cell = {
        "kept_as": kept_as,
        "summary": about.get("handle", "").partition(": ")[2],
        "rows": about.get("rows", 1),
        "versions": about.get("versions", {}),
        "drew": drew,
        "clipped": clipped,
        "advice": advice,
        "missed": "advice" in about,
    }
    evidence = {"evidence": about["evidence"].removesuffix(advice)} if "evidence" in about else {}
    return {"output": "\n".join(lines), "cell": cell, **evidence}
