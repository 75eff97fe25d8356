"""Converts a turn from format 1, which kept LangChain messages, to format 2's records, for the migration."""

from __future__ import annotations

import re
from typing import Any

_SIGNATURES = "__gemini_function_call_thought_signatures__"
_CLIPPED = re.compile(r"\[clipped: \d+ of \d+ lines, \d+ of \d+ characters shown\]")
_CHART_LINE = "The chart is shown to the user."


def upgrade_turn(old: dict[str, Any]) -> dict[str, Any]:
    """Returns a stored turn in format 2. One that is in a later format already is left as it is."""
    if "messages" not in old:
        return old
    question, *messages = old["messages"]
    cells = list(old["cells"])
    steps: list[dict[str, Any]] = []
    warnings = [f"Warning: {notice['message']}" for notice in old["warnings"]]
    for message in messages:
        if message["type"] == "ai":
            steps.append({"reply": _upgrade_reply(message), "outcomes": []})
            continue
        text = message["content"]
        artifact = message.get("artifact") or {}
        outcome = {"output": text, "failed": message.get("status") == "error"}
        if message["name"] == "run_pandas" and not text.startswith("Error: "):
            outcome |= _upgrade_cell(text, artifact, cells.pop(0)["result"] or "", warnings)
        elif "evidence" in artifact:
            outcome["evidence"] = artifact["evidence"]
        steps[-1]["outcomes"].append(outcome)
    kept = {name: old[name] for name in ("at", "today", "calls", "sources", "warnings", "untraced", "charts")}
    hint = question["additional_kwargs"].get("values", "")
    return {"question": question["content"], "hint": hint, "steps": steps, **kept}


def _upgrade_reply(message: dict[str, Any]) -> dict[str, Any]:
    content = message["content"]
    metadata = message.get("response_metadata", {})
    signatures = message.get("additional_kwargs", {}).get(_SIGNATURES, {})
    block = content[0] if isinstance(content, list) else {"text": content, "extras": {"signature": ""}}
    reply = {
        "text": block["text"],
        "calls": [
            {
                "id": call["id"],
                "tool": call["name"],
                "args": call["args"],
                "signature": signatures.get(call["id"], ""),
            }
            for call in message.get("tool_calls", [])
        ],
        "signature": block["extras"]["signature"],
        "provider": metadata.get("model_provider", ""),
        "model": metadata.get("model_name", ""),
        "stopped": "stopped" in metadata,
    }
    if usage := message.get("usage_metadata"):
        details = usage["input_token_details"]["cache_read"], usage["output_token_details"]["reasoning"]
        reply["tokens"] = [usage["input_tokens"], usage["output_tokens"], *details]
    return {name: value for name, value in reply.items() if value}


def _upgrade_cell(text: str, artifact: dict[str, Any], kept_as: str, warnings: list[str]) -> dict[str, Any]:
    """Parses a cell's text: a heading, the output, a note of clipping, a note of a chart, and then advice."""
    advice = artifact.get("advice", "")
    lines = text.removesuffix(f"\n{advice}" if advice else "").split("\n")[1:]
    while lines and lines[-1].startswith("Warning: ") and "advice" not in artifact:
        if not any(warning.startswith(lines[-1].removesuffix(" …")) for warning in warnings):
            break
        advice = f"{lines.pop()}\n{advice}".removesuffix("\n")
    drew = lines[-1:] == [_CHART_LINE]
    if drew:
        lines.pop()
    clipped = lines.pop() if lines and _CLIPPED.fullmatch(lines[-1]) else ""
    cell = {
        "kept_as": kept_as,
        "summary": artifact.get("handle", "").partition(": ")[2],
        "rows": artifact.get("rows", 1),
        "versions": artifact.get("versions", {}),
        "drew": drew,
        "clipped": clipped,
        "advice": advice,
        "missed": "advice" in artifact,
    }
    evidence = {"evidence": artifact["evidence"].removesuffix(advice)} if "evidence" in artifact else {}
    return {"output": "\n".join(lines), "cell": cell, **evidence}
