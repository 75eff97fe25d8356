import io

import pytest
import sandbox_rig
from PIL import Image

from threadframe._sandbox.cell_records import MAX_CHARTS

cells, sandbox = sandbox_rig.cells, sandbox_rig.sandbox

BAR = "plt.bar(stock.name, stock.qty)"


@pytest.mark.parametrize(
    ("code", "count"),
    [
        (BAR, 1),
        ("stock.plot.bar(x='name', y='qty')", 1),
        ("stock.hist()", 1),
        ("n, bins, patches = plt.hist(stock.qty)", 1),
        ("plt.figure()\nstock.plot(y='qty', logy=True)\nplt.show()", 1),
        ("import matplotlib.pyplot as plt\nfig, axes = plt.subplots(2)\naxes[0].pie(stock.qty)\nfig", 1),
        (f"{BAR}\nplt.savefig('차트.png')\nplt.close()", 1),
        (f"{BAR}\nplt.tight_layout()\nplt.savefig('a.png', dpi=50)\nplt.show()", 1),
        (f"{BAR}\nplt.show()\nplt.plot([1, 2])\nplt.title('$5 ~ $_10')", 2),
        ("plt.figure()", 0),
    ],
)
def test_figures_come_back_as_pngs(cells, code, count):
    result = cells.ok(code)
    assert [Image.open(io.BytesIO(chart)).format for chart in result.charts] == ["PNG"] * count
    assert (result.result, result.notices) == (None, ())


@pytest.mark.parametrize(
    "setup", ["", "plt.rcParams['font.family'] = 'No Such Gothic'", "plt.style.use('default')"]
)
def test_hangul_is_drawn_as_letters(cells, setup):
    # Missing letters would all be drawn as the same box.
    one, other = (cells.ok(f"{setup}\nplt.bar(['{label}'], [1])").charts for label in ("시계", "냄비"))
    assert one != other


def test_a_missing_font_is_named(cells):
    without_font = (
        "import sys\nsys.modules['threadframe._sandbox.worker.charts']._korean_font = lambda: None\n"
    )
    (notice,) = cells.ok(without_font + BAR).notices
    assert notice.kind == "font"
    assert "Noto Sans KR" in notice.message


def test_a_saved_function_can_draw(cells):
    cells.ok("def draw(): stock.qty.plot()")
    assert len(cells.ok("draw()").charts) == 1


def test_the_number_of_charts_is_bounded(cells):
    result = cells.ok(f"for n in range({MAX_CHARTS + 1}): plt.figure(figsize=(1, 1)); plt.plot([0, n])")
    assert len(result.charts) == MAX_CHARTS
    assert result.notices[0].kind == "limit"
