"""Standard input from a pipe or a file, which is often UTF-8 whatever the system's own encoding is."""

from __future__ import annotations

import codecs
import io
import re
from contextlib import suppress
from typing import BinaryIO

# A few Korean words are valid UTF-8 by chance, and read as nothing but accented letters: 치킨 as ġŲ.
_ONLY_ACCENTED = re.compile(r"(?<![^\W\d])[À-öø-ȿ]+(?![^\W\d])")


class PipedInput(io.TextIOBase):
    """Decodes each line as it comes, since a script may wait for one answer before it asks again."""

    def __init__(self, source: BinaryIO, encoding: str) -> None:
        self._source = source
        self._usual = codecs.lookup(encoding).name

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return f"utf-8 or {self._usual}"

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        return self._decoded(self._source.readline(size))

    def read(self, size: int | None = -1, /) -> str:
        return self._decoded(self._source.read(-1 if size is None else size))

    def _decoded(self, data: bytes) -> str:
        data = data.replace(b"\r\n", b"\n")
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return data.decode(self._usual, "surrogateescape")
        if self._usual in ("cp949", "euc_kr") and _ONLY_ACCENTED.search(text) and max(text) < "\u0800":
            with suppress(UnicodeDecodeError):
                return data.decode("euc_kr")
        return text
