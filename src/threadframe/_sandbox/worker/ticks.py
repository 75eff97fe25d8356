"""Makes a figure's tick labels readable: separators in amounts, and no label over another."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from threadframe._display.number_format import add_thousands_separators, needs_thousands_separators

_LEAST_SEPARATED = 10_000
_GAP_PIXELS = 6


def tidy(figure: Any) -> None:
    """Ticks that the cell placed or worded itself are at most turned."""
    from matplotlib.ticker import AutoLocator, MaxNLocator, ScalarFormatter

    class Separated(ScalarFormatter):
        def __call__(self, value: float, place: int | None = None) -> str:
            return add_thousands_separators(super().__call__(value, place))

    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if type(axis.get_major_formatter()) is ScalarFormatter and _shows_amounts(axis):
                axis.set_major_formatter(Separated())
        if axes.name != "rectilinear":
            continue
        if type(axes.xaxis.get_major_locator()) is AutoLocator:
            for most in range(len(axes.get_xticks()) - 2, 1, -1):
                if not _collide(axes):
                    break
                axes.xaxis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
        for angle in (45, 90):
            if _collide(axes):
                for label in axes.get_xticklabels():
                    label.set(rotation=angle, ha="right", va="center", rotation_mode="anchor")


def _shows_amounts(axis: Any) -> bool:
    ends = [int(end) for end in axis.get_data_interval() if abs(end) < float("inf")]
    return any(abs(end) >= _LEAST_SEPARATED for end in ends) and needs_thousands_separators(
        axis.get_label_text(), ends
    )


def _collide(axes: Any) -> bool:
    low, high = sorted(axes.get_xlim())
    labels = [t for t in axes.get_xticklabels() if t.get_text() and low <= t.get_position()[0] <= high]
    if any(label.get_rotation() for label in labels):
        # Turned labels need only a line's height between them.
        places = sorted(label.get_transform().transform(label.get_position())[0] for label in labels)
        height = labels[0].get_size() * axes.figure.dpi / 72
        return labels[0].get_rotation() < 90 and any(b - a < 1.4 * height for a, b in pairwise(places))
    boxes = sorted((label.get_window_extent() for label in labels), key=lambda box: box.x0)
    return any(left.x1 + _GAP_PIXELS > right.x0 for left, right in pairwise(boxes))
