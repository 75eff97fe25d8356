"""Replace contact details and identity numbers in free text."""

from __future__ import annotations

import re

_PATTERNS = {
    "[email]": r"[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
    "[resident number]": r"(?<!\d)\d{6}-[1-8]\d{6}(?!\d)",
    "[card]": r"(?<!\d)\d{4}(?:[ -]\d{4}){3}(?!\d)",
    "[phone]": r"(?<!\d)01\d[ .-]?\d{3,4}[ .-]?\d{4}(?!\d)",
}


def redact(text: str) -> str:
    for label, pattern in _PATTERNS.items():
        text = re.sub(pattern, label, text)
    return text
