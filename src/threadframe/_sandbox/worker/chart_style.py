"""Gives a figure its colours, its title and its legend, where the cell chose none."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass
from typing import Any

from threadframe._language.words import language_of
from threadframe._notices import outlines
from threadframe._sandbox.cell_titles import DATED, opening_comment

# Neighbours differ in lightness, so that they can be told apart in grey.
_PALETTE = [
    "#1f4573",
    "#eda63a",
    "#2f8f83",
    "#b9d5ee",
    "#9c3545",
    "#a99ad0",
    "#2b2b2b",
    "#e6dc8f",
    "#8a6a45",
    "#bdbdbd",
]
DEFAULTS: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={_PALETTE})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlepad": 12,
    "figure.figsize": (7.2, 4.2),
    "lines.linewidth": 2,
}
"""The settings of matplotlib that a cell starts with."""
_TITLE_LINE_CHARS = 45
_MAX_DARK_LIGHTNESS = 0.5


@dataclass(frozen=True)
class CellStyle:
    """What a cell's code says about its charts. A figure cannot tell the cell's choices from pandas' own."""

    code: str

    @property
    def title(self) -> str:
        """Its opening comment, unless that has a date or a number, which a rerun would leave in the image."""
        comment = opening_comment(self.code)
        return "" if DATED.search(comment) else comment

    @property
    def sets_legend(self) -> bool:
        return self._has(r"\blegend\s*[(=]")

    @property
    def sets_rotation(self) -> bool:
        return self._has(r"\b(x?rot|(set_|label)?rotation|autofmt_xdate)\s*[(=]")

    @property
    def sets_font_size(self) -> bool:
        return self._has(r"\b(font|label)\.?size\b")

    @property
    def draws_histogram(self) -> bool:
        return self._has(r"\bhist\b")

    def _has(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.code))


def add_captions(figure: Any, cell: CellStyle, *, is_only_figure: bool) -> None:
    """Moves the name of a lone series from the legend to its axis, and titles a figure that has no title."""
    plots = [axes for axes in figure.axes if axes.has_data() and axes.get_label() != "<colorbar>"]
    is_one_plot = len({axes.get_position().bounds for axes in plots}) == 1  # Twin axes share a place.
    if not cell.sets_legend and (len(plots) == 1 or not is_one_plot):
        for axes in plots:
            _drop_lone_legend(axes)
        if is_one_plot and plots[0].containers and (legend := plots[0].get_legend()):
            # Bars fill the plot, so a legend inside it would cover some.
            legend.set_loc("upper left")
            legend.set_bbox_to_anchor((1, 1))
    titles = [axes.get_title(side) for axes in figure.axes for side in ("left", "center", "right")]
    if not plots or figure.texts or any(titles):
        return
    comment = cell.title if is_only_figure else ""
    if is_one_plot:
        plots[0].set_title(_wrap_title(comment or _describe_plot(plots)))
    elif comment:
        figure.suptitle(_wrap_title(comment))


def lighten_text_on_dark(figure: Any) -> None:
    """Turns black text white where it lies on a dark bar or slice of our palette."""
    from matplotlib.colors import to_hex

    for axes in figure.axes:
        texts = [text for text in axes.texts if text.get_color() == "black" and not text.get_bbox_patch()]
        if not texts:
            continue
        axes.apply_aspect()
        axes.get_xlim()  # The limits are worked out only when asked for.
        dark = [
            patch
            for patch in axes.patches
            if to_hex(patch.get_facecolor()) in _PALETTE and _is_dark(*patch.get_facecolor())
        ]
        for text in texts:
            box = text.get_window_extent()
            middle = box.get_points().mean(axis=0)
            if any(patch.contains_point(middle) for patch in dark):
                text.set_color("white")


def has_horizontal_bars(axes: Any) -> bool:
    """Whether the plot's values run along its x axis."""
    return any(getattr(bars, "orientation", "") == "horizontal" for bars in axes.containers)


def _is_dark(red: float, green: float, blue: float, alpha: float) -> bool:
    lightness = 0.3 * red + 0.59 * green + 0.11 * blue
    return alpha * lightness + (1 - alpha) < _MAX_DARK_LIGHTNESS


def _group_and_value_axis(axes: Any) -> tuple[Any, Any]:
    return (axes.yaxis, axes.xaxis) if has_horizontal_bars(axes) else (axes.xaxis, axes.yaxis)


def _drop_lone_legend(axes: Any) -> None:
    legend = axes.get_legend()
    series = len(axes.lines) + len(axes.containers)
    if legend is None or len(legend.get_texts()) != 1 or series > 1:
        return
    _, value_axis = _group_and_value_axis(axes)
    if not value_axis.get_label_text():
        value_axis.set_label_text(legend.get_texts()[0].get_text())
    legend.remove()


def _describe_plot(twins: list[Any]) -> str:
    """Names a plot by its labels, as in "sales by month". It is blank if they do not say what is measured."""
    names = []
    for axes in twins:
        _, value_axis = _group_and_value_axis(axes)
        _, series = axes.get_legend_handles_labels()
        if label := value_axis.get_label_text():
            names.append(label)
        elif len(series) == 1 and series != ["None"]:  # That is pandas' label for a Series with no name.
            names += series
    measure = ", ".join(dict.fromkeys(names))
    group = _group_and_value_axis(twins[0])[0].get_label_text()
    if not (measure and group):
        return measure
    return outlines.CHART_TITLE(measure=measure, group=group).text(language_of(measure + group))


def _wrap_title(title: str) -> str:
    return textwrap.fill(title, _TITLE_LINE_CHARS, break_long_words=False)
