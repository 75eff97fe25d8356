"""Turns the figures that a cell draws into PNGs, with readable Hangul."""

from __future__ import annotations

import functools
import importlib.util
import io
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import MAX_CHART_BYTES, MAX_CHARTS
from threadframe._sandbox.worker import files, relabelling, ticks

Save = Callable[[Any, io.BytesIO], None]

DPI = 110
MAX_SIDE_PIXELS = 4_000
_SYSTEM_FONTS = (
    *("Malgun Gothic", "Apple SD Gothic Neo", "AppleGothic", "Noto Sans CJK KR", "Noto Sans KR"),
    *("NanumGothic", "NanumBarunGothic", "Noto Sans CJK JP", "UnDotum"),
)
_FONT_PACKAGE, _FONT_FILE = "pylopdf_fonts_ko", "NotoSansKR-Regular.otf"
_HANGUL = re.compile("[\u1100-\u11ff\u3130-\u318f\uac00-\ud7a3]")

# A process runs one cell, so what it has drawn can be the module's own state.
_drawn: dict[bytes, None] = {}
_notices: dict[Notice, None] = {}


@functools.cache
def prepare() -> list[Path]:
    """Import and set up matplotlib, and return what a confined cell must be able to read."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib.pyplot as plt
    from matplotlib import font_manager, get_cachedir
    from matplotlib.figure import Figure

    font = _korean_font()
    plt.rcParams["font.family"] = ["DejaVu Sans", *([font.name] if font else [])]
    plt.rcParams["axes.formatter.useoffset"] = False
    plt.rcParams["axes.formatter.limits"] = (-9, 15)
    plt.rcParams["axes.unicode_minus"] = False
    plt.rcParams["savefig.bbox"] = "tight"
    save, close = Figure.savefig, plt.close

    # A cell often saves or closes its figure, as a script would. The user should still get it.
    @functools.wraps(save)
    def savefig(figure: Any, fname: Any, **options: Any) -> None:
        copy = _capture(figure)
        save(figure, target := files.figure_path(fname, options.get("format")), **options)
        if copy is not None and (path := files.saved_figure(target)):
            options["format"] = options.get("format") or path.suffix[1:]
            render = functools.partial(_relabelled, lambda again, image: save(again, image, **options))
            relabelling.redraw_later(path.read_bytes(), copy, render)

    def close_figure(fig: Any = None) -> None:
        before = _open_figures()
        close(fig)
        for figure in before:
            if figure not in _open_figures():
                _capture(figure)

    Figure.savefig = savefig  # type: ignore[method-assign,assignment]
    plt.close = close_figure
    plt.show = lambda *args, **options: close_figure("all")
    plt.switch_backend("Agg")
    importlib.import_module("pandas.plotting._matplotlib")
    # A cell cannot open a font in the user's home, so it must not be offered one.
    fonts = font_manager.fontManager
    fonts.ttflist = [each for each in fonts.ttflist if each is font or not _is_personal(Path(each.fname))]
    return [Path(get_cachedir()), *([Path(font.fname)] if font else [])]


def is_drawing(value: Any) -> bool:
    """Whether a value is only a handle on a figure, such as what `plt.bar` returns."""
    if "matplotlib" not in sys.modules or callable(value):
        return False
    if isinstance(value, dict) and value:
        value = list(value.values())
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat[:3])
    items = [value, *value[:3]] if isinstance(value, list | tuple) else [value]
    items += [item[0] for item in items if isinstance(item, list) and item]
    if any(type(item).__module__.startswith(("matplotlib.", "mpl_toolkits.")) for item in items):
        return True
    return type(value).__name__ == "Series" and any(map(is_drawing, value.iloc[:1]))


def collect() -> tuple[tuple[bytes, ...], list[Notice]]:
    for figure in _open_figures():
        _capture(figure)
    return tuple(_drawn), list(_notices)


def _open_figures() -> list[Any]:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    managers = helpers.Gcf.get_all_fig_managers() if helpers else []
    return [manager.canvas.figure for manager in sorted(managers, key=lambda manager: manager.num)]


def _capture(figure: Any) -> Any:
    """Keeps the figure as a chart, and returns its snapshot if it has pseudonyms."""
    if not any(axes.has_data() or axes.texts or axes.tables for axes in figure.axes):
        return None
    # Before it is tidied: a pseudonym takes more room than most names.
    copy = relabelling.snapshot(figure, _labels(figure))
    if len(_drawn) == MAX_CHARTS:
        _notices[Notice("limit", f"Only a cell's first {MAX_CHARTS} charts are kept.")] = None
    elif len(image := _rendered(_save_as_chart, figure)) > MAX_CHART_BYTES:
        _notices[Notice("limit", f"A chart over {MAX_CHART_BYTES >> 20} MB was left out.")] = None
    else:
        _drawn[image] = None
        relabelling.redraw_later(image, copy, functools.partial(_relabelled, _save_as_chart))
    return copy


def _save_as_chart(figure: Any, image: io.BytesIO) -> None:
    dpi = min(DPI, MAX_SIDE_PIXELS / max(figure.get_size_inches()))
    figure.canvas.print_figure(image, format="png", dpi=dpi, bbox_inches="tight")


def _rendered(save: Save, figure: Any) -> bytes:
    _make_readable(figure)
    ticks.tidy(figure)
    save(figure, image := io.BytesIO())
    return image.getvalue()


def _relabelled(save: Save, figure: Any) -> bytes:
    for label in _labels(figure):
        label.set_text(label.get_text())  # By now, setting a text puts the real values in.
    return _rendered(save, figure)


def _labels(figure: Any) -> list[Any]:
    from matplotlib.text import Text

    for axes in figure.axes:
        axes.get_xticklabels()  # Tick labels get their text only when asked for.
        axes.get_yticklabels()
    tables = [table for axes in figure.axes for table in axes.tables]
    return [
        *figure.findobj(Text),
        *(cell.get_text() for table in tables for cell in table.get_celld().values()),
    ]


def _make_readable(figure: Any) -> None:
    """Models like to name a font that is not installed, so the Korean one is added to every label."""
    font = _korean_font()
    for text in _labels(figure):
        if font and font.name not in text.get_fontfamily():
            text.set_fontfamily([*text.get_fontfamily(), font.name])
        if "\\" not in text.get_text():
            text.set_parse_math(False)  # "$5 to $10" is prices, not a formula.
        if not font and _HANGUL.search(text.get_text()):
            message = (
                "No Korean font is installed, so the chart's Hangul shows as boxes. Install Noto Sans KR"
            )
            _notices[Notice("font", f"{message} (pip install pylopdf-fonts-ko).")] = None


@functools.cache
def _korean_font() -> Any:
    from matplotlib.font_manager import fontManager

    upright = [
        font for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")
    ]
    for name in _SYSTEM_FONTS:
        for font in upright:
            if font.name == name and Path(font.fname).exists():
                return font
    package = importlib.util.find_spec(_FONT_PACKAGE)
    if not (package and package.origin):
        return None
    known = len(fontManager.ttflist)
    fontManager.addfont(Path(package.origin).with_name(_FONT_FILE))
    return fontManager.ttflist[known]


def _is_personal(path: Path) -> bool:
    shared = ("/usr/share/fonts", "/usr/local/share/fonts")
    return sys.platform == "linux" and "mpl-data" not in path.parts and not str(path).startswith(shared)
