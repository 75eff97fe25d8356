"""Makes a figure's tick labels readable: separators in amounts, and no label over another."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from threadframe._display.number_format import add_thousands_separators, needs_thousands_separators

_MIN_SEPARATED_AMOUNT = 10_000
_GAP_PIXELS = 6


def tidy(figure: Any) -> None:
    """Tidies the ticks of each axis. Those that the cell placed or worded itself are at most turned."""
    from matplotlib.ticker import AutoLocator, MaxNLocator, ScalarFormatter

    class Separated(ScalarFormatter):
        def __call__(self, value: float, position: int | None = None) -> str:
            return add_thousands_separators(super().__call__(value, position))

    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if type(axis.get_major_formatter()) is ScalarFormatter and _shows_amounts(axis):
                axis.set_major_formatter(Separated())
        if axes.name != "rectilinear":
            continue
        if type(axes.xaxis.get_major_locator()) is AutoLocator:
            for max_ticks in range(len(axes.get_xticks()) - 2, 1, -1):
                if not _labels_collide(axes):
                    break
                axes.xaxis.set_major_locator(MaxNLocator(max_ticks, steps=[1, 2, 2.5, 5, 10]))
        for angle in (45, 90):
            if _labels_collide(axes):
                for label in axes.get_xticklabels():
                    label.set(rotation=angle, ha="right", va="center", rotation_mode="anchor")


def _shows_amounts(axis: Any) -> bool:
    ends = [int(end) for end in axis.get_data_interval() if abs(end) < float("inf")]
    is_large = any(abs(end) >= _MIN_SEPARATED_AMOUNT for end in ends)
    return is_large and needs_thousands_separators(axis.get_label_text(), ends)


def _labels_collide(axes: Any) -> bool:
    low, high = sorted(axes.get_xlim())
    labels = [
        label
        for label in axes.get_xticklabels()
        if label.get_text() and low <= label.get_position()[0] <= high
    ]
    if any(label.get_rotation() for label in labels):
        # Turned labels need only a line's height between them.
        positions = sorted(label.get_transform().transform(label.get_position())[0] for label in labels)
        height = labels[0].get_size() * axes.figure.dpi / 72
        is_crowded = any(right - left < 1.4 * height for left, right in pairwise(positions))
        return is_crowded and labels[0].get_rotation() < 90
    boxes = sorted((label.get_window_extent() for label in labels), key=lambda box: box.x0)
    return any(left.x1 + _GAP_PIXELS > right.x0 for left, right in pairwise(boxes))
