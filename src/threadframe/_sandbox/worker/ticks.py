"""Makes a figure's tick labels readable: amounts as people write them, and labels upright and apart."""

from __future__ import annotations

import calendar
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from threadframe._display.number_format import add_thousands_separators, needs_thousands_separators
from threadframe._language.words import is_korean
from threadframe._sandbox.worker.chart_style import CellStyle, has_horizontal_bars
from threadframe._text import PSEUDONYM_PATTERN

_MIN_SEPARATED_AMOUNT = 1_000
_KOREAN_UNITS = {"조": 10**12, "억": 10**8, "만": 10**4}
# As in "매출(천 원)", where 5만 on the axis would be misread.
_SCALED_LABEL = re.compile(r"[천만억조]\s*[원)\]]")
_DATE_LABEL = re.compile(r"\d{4}[-./년] ?[QW]?\d.*|\d\d?[-/]\d\d?|\d\d?[월일주시].{0,4}")
_GAP_PIXELS = 6
_MAX_LINES = 3
_LINE_CHARS = (16, 12, 9, 7, 6, 5, 4, 3)
_MAX_DATE_LABELS = 16
_SMALL_LABEL_POINTS = 8


def tidy(figure: Any, cell: CellStyle, *, korean: bool) -> None:
    """Tidies the ticks of each axis. The cell's own formats, numeric ticks and rotation stay."""
    for axes in figure.axes:
        x_has_values = has_horizontal_bars(axes) or bool(axes.collections) or cell.draws_histogram
        _format_amounts(axes.xaxis, korean=korean, labels_rows=not x_has_values)
        _format_amounts(axes.yaxis, korean=korean, labels_rows=has_horizontal_bars(axes))
        if korean:
            _name_months_in_korean(axes.xaxis)
        if axes.name != "rectilinear" or cell.sets_rotation:
            continue
        for label in axes.get_xticklabels():
            if label.get_rotation():
                label.set(rotation=0, ha="center", va="top", rotation_mode="default")
        _thin_scale(axes, whole_numbers=not x_has_values)
        _fit_names(axes, may_shrink=not cell.sets_font_size)
        for angle in (45, 90):
            if _labels_collide(axes):
                for label in axes.get_xticklabels():
                    label.set(rotation=angle, ha="right", va="center", rotation_mode="anchor")


def _format_amounts(axis: Any, *, korean: bool, labels_rows: bool) -> None:
    from matplotlib.ticker import ScalarFormatter

    if type(axis.get_major_formatter()) is not ScalarFormatter or not _shows_amounts(axis, labels_rows):
        return
    uses_units = korean and not _SCALED_LABEL.search(f"{axis.get_label_text()} {axis.axes.get_title()}")

    class AmountFormatter(ScalarFormatter):
        def __call__(self, value: float, position: int | None = None) -> str:
            unit = _korean_unit(value, axis.get_majorticklocs()) if uses_units else ""
            if unit:
                return f"{value / _KOREAN_UNITS[unit]:,.2f}".rstrip("0").rstrip(".") + unit
            return add_thousands_separators(super().__call__(value, position))

    axis.set_major_formatter(AmountFormatter())


def _shows_amounts(axis: Any, labels_rows: bool) -> bool:
    ends = [int(end) for end in axis.get_data_interval() if abs(end) < float("inf")]
    if not any(abs(end) >= _MIN_SEPARATED_AMOUNT for end in ends):
        return False
    # Bars from 0 to 2,000 pass 1,000, which shows that they are not years.
    values = [*ends, _MIN_SEPARATED_AMOUNT] if min(ends) < _MIN_SEPARATED_AMOUNT else ends
    return needs_thousands_separators(axis.get_label_text(), values, labels_rows=labels_rows)


def _korean_unit(value: float, ticks: Sequence[float]) -> str:
    """Returns the largest unit that the value reaches, if two decimal places write its ticks exactly."""
    for unit, size in _KOREAN_UNITS.items():
        if abs(value) >= size and all(tick % (size // 100) == 0 for tick in (value, *ticks)):
            return unit
    return ""


def _name_months_in_korean(axis: Any) -> None:
    """Writes 10월 for Oct on an axis of dates that pandas has laid out."""
    from matplotlib.ticker import Formatter

    class KoreanMonthFormatter(Formatter):
        def __init__(self, english: Formatter) -> None:
            self._english = english

        def set_locs(self, locs: list[float]) -> None:
            self._english.set_locs(locs)

        def __call__(self, value: float, position: int | None = None) -> str:
            label = self._english(value, position)
            for number in range(1, 13):
                label = label.replace(calendar.month_abbr[number], f"{number}월")
            return label

    for ticker in (axis.major, axis.minor):
        if type(ticker.formatter).__name__ == "TimeSeries_DateFormatter":  # pandas does not export it.
            ticker.formatter = KoreanMonthFormatter(ticker.formatter)


def _thin_scale(axes: Any, *, whole_numbers: bool) -> None:
    """Takes ticks off an automatic scale of numbers or dates, until their labels are apart."""
    from matplotlib.dates import AutoDateLocator
    from matplotlib.ticker import AutoLocator

    locator = axes.xaxis.get_major_locator()
    if type(locator) is AutoLocator:
        if whole_numbers and axes.lines and all(end % 1 == 0 for end in axes.xaxis.get_data_interval()):
            locator.set_params(integer=True)  # There is no year 2024.5.
        for max_ticks in range(len(axes.get_xticks()) - 2, 1, -1):
            if not _labels_collide(axes):
                break
            locator.set_params(nbins=max_ticks)
    elif isinstance(locator, AutoDateLocator) and _labels_collide(axes):
        _show_first_that_fits(axes, _thinned(_shown_labels(axes)))


def _fit_names(axes: Any, *, may_shrink: bool) -> None:
    """Wraps the names under bars. Dates are thinned out instead, since the reader can tell the rest."""
    from matplotlib.category import StrCategoryLocator
    from matplotlib.ticker import FixedLocator

    if not isinstance(axes.xaxis.get_major_locator(), FixedLocator | StrCategoryLocator):
        return
    labels = _shown_labels(axes)
    if all(text.endswith(" 00:00:00") for text in labels.values()):
        labels = {place: text.removesuffix(" 00:00:00") for place, text in labels.items()}
    elif not _labels_collide(axes):
        return
    if all(map(_DATE_LABEL.fullmatch, labels.values())):
        _show_first_that_fits(axes, _thinned(labels))
        return
    _show_first_that_fits(axes, _wrapped(labels, within_words=False))
    if may_shrink and _labels_collide(axes):
        axes.tick_params("x", labelsize=_SMALL_LABEL_POINTS)
        _show_first_that_fits(axes, _wrapped(labels, within_words=False))
    if _labels_collide(axes):
        _show_first_that_fits(axes, _wrapped(labels, within_words=True))


def _shown_labels(axes: Any) -> dict[float, str]:
    return {label.get_position()[0]: label.get_text() for label in _labels_in_view(axes)}


def _thinned(labels: dict[float, str]) -> Iterator[dict[float, str]]:
    for step in range(len(labels) // (_MAX_DATE_LABELS + 1) + 1, len(labels) + 1):
        yield dict(list(labels.items())[::step])


def _wrapped(labels: dict[float, str], *, within_words: bool) -> Iterator[dict[float, str]]:
    """Yields ever narrower wrappings. Only Korean is broken `within_words`."""
    for width in _LINE_CHARS:
        lines = {
            place: textwrap.wrap(
                text, width, break_long_words=within_words and _may_break(text), break_on_hyphens=False
            )
            for place, text in labels.items()
        }
        if max(map(len, lines.values())) <= _MAX_LINES:
            yield {place: "\n".join(parts) for place, parts in lines.items()}


def _may_break(text: str) -> bool:
    # Half of a number is a wrong number, and half of a pseudonym cannot be looked up.
    return is_korean(text) and not re.search(rf"\d\d|{PSEUDONYM_PATTERN}", text)


def _show_first_that_fits(axes: Any, choices: Iterator[dict[float, str]]) -> None:
    """Shows the first set of labels that are apart. If none is, the labels stay as they were."""
    original = shown = _shown_labels(axes)
    for labels in choices:
        if labels != shown:
            shown = labels
            axes.set_xticks(list(labels), list(labels.values()))
            if not _labels_collide(axes):
                return
    if shown is not original:
        axes.set_xticks(list(original), list(original.values()))


def _labels_in_view(axes: Any) -> list[Any]:
    low, high = sorted(axes.get_xlim())
    return [
        label
        for label in axes.get_xticklabels()
        if label.get_text() and low <= label.get_position()[0] <= high
    ]


def _labels_collide(axes: Any) -> bool:
    labels = _labels_in_view(axes)
    if any(label.get_rotation() for label in labels):
        # Turned labels need only a line's height between them.
        positions = sorted(label.get_transform().transform(label.get_position())[0] for label in labels)
        height = labels[0].get_size() * axes.figure.dpi / 72
        is_crowded = any(right - left < 1.4 * height for left, right in pairwise(positions))
        return is_crowded and labels[0].get_rotation() < 90
    boxes = sorted((label.get_window_extent() for label in labels), key=lambda box: box.x0)
    return any(left.x1 + _GAP_PIXELS > right.x0 for left, right in pairwise(boxes))
