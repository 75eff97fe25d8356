"""Trace the numbers in an answer to the texts that could support them."""

from __future__ import annotations

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"(?<![A-Za-z0-9_.])\d+(?:,\d{3})*(?:\.\d+)?")


def untraced_numbers(answer: str, evidence: Iterable[str]) -> list[str]:
    """The numbers in `answer`, as written, that no text in `evidence` supports."""
    pending = {text: float(text.replace(",", "")) for text in _NUMBER.findall(answer)}
    if not pending:
        return []
    for source in evidence:
        values = [float(text.replace(",", "")) for text in _NUMBER.findall(source)]
        pending = {
            text: value
            for text, value in pending.items()
            if not any(round(found, len(text.partition(".")[2])) == value for found in values)
        }
        if not pending:
            break
    return list(pending)
