"""Recognises threadframe's own reports. Read back as data, an old answer would count as evidence."""

import io
import zipfile

DOCUMENT_MARKER = "Exported by threadframe"
"""The comments among the properties of a report's workbook or Word file. They outlast saving it again."""
MARKDOWN_EXPORT_MARKER = f"<!-- {DOCUMENT_MARKER} -->\n"
EXPORT_MARKER_BYTES = 80
ZIP_MAGIC = b"PK\x03\x04"
_JSON_OPENING = '{\n  "format": "threadframe-'
_PROPERTIES_BYTES = 8_192


def is_own_report(data: bytes) -> bool:
    """Whether a file is a report, or a thread's export as Markdown or JSON. Of text, its start is enough."""
    if data.startswith(ZIP_MAGIC):
        return f">{DOCUMENT_MARKER}<".encode() in _document_properties(data)
    start = data[:EXPORT_MARKER_BYTES].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return start.startswith((MARKDOWN_EXPORT_MARKER, _JSON_OPENING))


def _document_properties(data: bytes) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package, package.open("docProps/core.xml") as properties:
            return properties.read(_PROPERTIES_BYTES)
    except Exception:
        return b""  # It has none, or it is damaged, which its reader will say.
