"""How threadframe's own reports begin. Read back as data, an old answer would count as evidence."""

MARKDOWN_OPENING = "<!-- Exported by threadframe -->\n"
OPENING_BYTES = 80
_JSON_OPENING = '{\n  "format": "threadframe-'


def is_own_report(data: bytes) -> bool:
    start = data[:OPENING_BYTES].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return start.startswith((MARKDOWN_OPENING, _JSON_OPENING))
