"""Recognises threadframe's own reports. Read back as data, an old answer would count as evidence."""

MARKDOWN_EXPORT_MARKER = "<!-- Exported by threadframe -->\n"
EXPORT_MARKER_BYTES = 80
_JSON_OPENING = '{\n  "format": "threadframe-'


def is_own_report(data: bytes) -> bool:
    """Whether a file begins as a Markdown or JSON export of a thread does."""
    start = data[:EXPORT_MARKER_BYTES].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return start.startswith((MARKDOWN_EXPORT_MARKER, _JSON_OPENING))
