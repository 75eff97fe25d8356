"""Draws a cell's figures again with real values in place of pseudonyms.

This happens only after the cell's reply has been sent, so a model is never shown a real value.
"""

from __future__ import annotations

import contextlib
import pickle
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import cloudpickle

from threadframe._text import PSEUDONYM_PATTERN

Render = Callable[[Any], bytes]

# A process runs one cell, so its figures can be the module's own state.
_waiting: dict[bytes, tuple[Any, Render]] = {}
_pseudonyms: dict[str, None] = {}


def snapshot(figure: Any, labels: Iterable[Any]) -> Any:
    """A copy of a figure whose labels hold pseudonyms, since the cell may clear it. Otherwise None."""
    found = [name for label in labels for name in re.findall(PSEUDONYM_PATTERN, label.get_text().lower())]
    if not found:
        return None
    _pseudonyms.update(dict.fromkeys(found))
    try:
        return cloudpickle.dumps(figure)
    except Exception:
        return figure  # The cell may have put anything into it.


def redraw_later(image: bytes, figure: Any, render: Render) -> None:
    """Queues an image for `redraw`. `figure` is the `snapshot` that it was made from, or None to skip it."""
    if figure is not None:
        _waiting.setdefault(image, (figure, render))


def pseudonyms() -> list[str]:
    """The pseudonyms in the labels of the cell's figures."""
    return list(_pseudonyms)


def redraw(real: Mapping[str, str]) -> list[bytes]:
    """Returns each image that has pseudonyms, followed by the same with real values."""
    from matplotlib.text import Text

    set_text = Text.set_text

    def real_value(found: re.Match[str]) -> str:
        return real.get(found[0].lower(), found[0])

    # Tick labels are written anew at each drawing, so the change has to be made where they are written.
    def set_real_text(self: Any, s: Any) -> None:
        if s:
            s = re.sub(f"(?i){PSEUDONYM_PATTERN}", real_value, str(s))
        set_text(self, s)

    Text.set_text = set_real_text  # type: ignore[method-assign]
    images = []
    for image, (figure, render) in list(_waiting.items()):
        with contextlib.suppress(Exception):
            images += [image, render(pickle.loads(figure) if isinstance(figure, bytes) else figure)]
    return images
