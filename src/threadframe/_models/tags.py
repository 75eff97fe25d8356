"""The marks of a model's chat template, which some servers leave in the text of a reply."""

from __future__ import annotations

import re
from collections.abc import Iterable

_OPEN, _CLOSE, _CALL = "<think>", "</think>", "<tool_call>"
_LEADING_THOUGHTS = re.compile(rf"\A\s*{_OPEN}.*?({_CLOSE}\s*|\Z)", re.DOTALL)
# A tag in code, in quotes or in a pair is being talked about.
_CLOSING = re.compile(
    rf"```.*?```|`[^`\n]*`|(['\"]){_CLOSE}\1|{_OPEN}.*?{_CLOSE}|(?P<lone>{_CLOSE}\s*)", re.DOTALL
)
_WRITTEN_CALL = re.compile(rf"(?<!`){_CALL}\s*[{{\[<]")


def without_thoughts(text: str) -> str:
    """Thoughts come ahead of the answer. Some templates open them in the prompt, so only their end shows."""
    text = _LEADING_THOUGHTS.sub("", text)
    ends = [found.end() for found in _CLOSING.finditer(text) if found["lone"]] if _CLOSE in text else []
    return text[max(ends, default=0) :]


def so_far(text: str) -> str:
    """What can be shown of an unfinished reply: no thoughts, no call, and nothing that may become a tag."""
    text = without_thoughts(text).partition(_CALL)[0]
    start, bracket, rest = text.rpartition("<")
    return (
        start if bracket and any(tag.startswith(bracket + rest) for tag in (_OPEN, _CLOSE, _CALL)) else text
    )


def is_written_call(text: str, sent: Iterable[str]) -> bool:
    """A call that the server failed to parse, unless the model is quoting the user's own text."""
    return bool(_WRITTEN_CALL.search(text)) and not any(_CALL in each for each in sent)
