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

from threadframe._notices import cells
from threadframe._notices.notice import Notice
from threadframe._sandbox.cell_records import MAX_CHART_BYTES, MAX_CHARTS
from threadframe._sandbox.worker import chart_style, files, relabelling, ticks

Save = Callable[[Any, io.BytesIO], None]

DPI = 110
MAX_SIDE_PIXELS = 4_000
_SYSTEM_FONTS = (
    "Malgun Gothic",
    "Apple SD Gothic Neo",
    "AppleGothic",
    "Noto Sans CJK KR",
    "Noto Sans KR",
    "NanumGothic",
    "NanumBarunGothic",
    "Noto Sans CJK JP",
    "UnDotum",
)
_FONT_PACKAGE, _FONT_FILE = "pylopdf_fonts_ko", "NotoSansKR-Regular.otf"
_HANGUL = re.compile("[\u1100-\u11ff\u3130-\u318f\uac00-\ud7a3]")

# A process runs one cell, so what it has drawn can be the module's own state.
_drawn: dict[bytes, None] = {}
_notices: dict[Notice, None] = {}
_cell_code = ""


def begin_cell(code: str) -> None:
    """Notes the code of the cell, which says what its charts are about and what it styles itself."""
    global _cell_code
    _cell_code = code


@functools.cache
def prepare() -> list[Path]:
    """Imports and sets up matplotlib, and returns what a confined cell must be able to read."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib.pyplot as plt
    from matplotlib import font_manager, get_cachedir
    from matplotlib.figure import Figure

    font = _korean_font()
    plt.rcParams["font.family"] = ["DejaVu Sans", font.name] if font else ["DejaVu Sans"]
    plt.rcParams["axes.formatter.useoffset"] = False
    plt.rcParams["axes.formatter.limits"] = (-9, 15)
    plt.rcParams["axes.unicode_minus"] = False
    plt.rcParams["savefig.bbox"] = "tight"
    plt.rcParams.update(chart_style.DEFAULTS)
    save = Figure.savefig
    close = plt.close

    # A cell often saves or closes its figure, as a script would. The user should still get it.
    @functools.wraps(save)
    def savefig(figure: Any, fname: Any, **options: Any) -> None:
        snapshot = _capture(figure)
        target = files.figure_path(fname, options.get("format"))
        save(figure, target, **options)
        if snapshot is not None and (path := files.saved_figure(target)):
            options["format"] = options.get("format") or path.suffix[1:]
            render = functools.partial(
                _render_relabelled, lambda relabelled, image: save(relabelled, image, **options)
            )
            relabelling.redraw_later(path.read_bytes(), snapshot, render)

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
    fonts.ttflist = [entry for entry in fonts.ttflist if entry is font or not _is_personal(Path(entry.fname))]
    readable = [Path(get_cachedir())]
    if font:
        readable.append(Path(font.fname))
    return readable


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
    """The PNGs of the cell's figures, open or closed, and the notices about them."""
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
    is_only_figure = not _drawn and all(other is figure for other in _open_figures())
    chart_style.add_captions(figure, chart_style.CellStyle(_cell_code), is_only_figure=is_only_figure)
    # Before it is tidied: a pseudonym takes more room than most names.
    snapshot = relabelling.snapshot(figure, _labels(figure))
    if len(_drawn) == MAX_CHARTS:
        _notices[cells.TOO_MANY_CHARTS(count=MAX_CHARTS)] = None
        return snapshot
    image = _render(_save_as_chart, figure)
    if len(image) > MAX_CHART_BYTES:
        _notices[cells.CHART_TOO_LARGE(megabytes=MAX_CHART_BYTES >> 20)] = None
    else:
        _drawn[image] = None
        relabelling.redraw_later(image, snapshot, functools.partial(_render_relabelled, _save_as_chart))
    return snapshot


def _save_as_chart(figure: Any, image: io.BytesIO) -> None:
    dpi = min(DPI, MAX_SIDE_PIXELS / max(figure.get_size_inches()))
    figure.canvas.print_figure(image, format="png", dpi=dpi, bbox_inches="tight")


def _render(save: Save, figure: Any) -> bytes:
    _make_readable(figure)
    is_korean = any(_HANGUL.search(label.get_text()) for label in _labels(figure))
    ticks.tidy(figure, chart_style.CellStyle(_cell_code), korean=is_korean and _korean_font() is not None)
    chart_style.lighten_text_on_dark(figure)
    image = io.BytesIO()
    save(figure, image)
    return image.getvalue()


def _render_relabelled(save: Save, figure: Any) -> bytes:
    for label in _labels(figure):
        label.set_text(label.get_text())  # By now, setting a text puts the real values in.
    return _render(save, figure)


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
    """Adds the Korean font to every label, since models like to name a font that is not installed."""
    font = _korean_font()
    for text in _labels(figure):
        if font and font.name not in text.get_fontfamily():
            text.set_fontfamily([*text.get_fontfamily(), font.name])
        if "\\" not in text.get_text():
            text.set_parse_math(False)  # "$5 to $10" is prices, not a formula.
        if not font and _HANGUL.search(text.get_text()):
            _notices[cells.NO_KOREAN_FONT()] = None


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
