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


# Saving a figure finishes it, so the cell can then read back what the user sees.
READ_BACK = """
plt.savefig('a.png')
ax = plt.gca()
x, y = ax.get_xticklabels(), ax.get_yticklabels()
print(ax.get_title(), '| legend', bool(ax.get_legend()), '| turned', x[0].get_rotation(), '|')
print([label.get_text() for label in x], [label.get_text() for label in y])
"""
SALES = "pd.DataFrame({'%s': %s, '%s': [4e7, 1.2e8]}).plot.%s(x=0%s)"
NAMES = "pd.Series(1, [f'wireless ear buds {n}' for n in 'abcdef']).plot.bar()"
DAYS = "pd.Series(1, pd.date_range('2026-01-01', periods=40).strftime('%Y-%m-%d')).plot.bar()"


@pytest.mark.parametrize(
    ("code", "seen", "unseen"),
    [
        (
            "# 채널 실적\n" + SALES % ("채널", ["네이버", "쿠팡"], "매출", "bar", ""),
            ["채널 실적 | legend False | turned 0.0 |", "'8,000만', '1억', '1.2억'"],
            [],
        ),
        (
            "# 10월 실적\n" + SALES % ("연도", [2024, 2025], "매출", "line", ""),
            ["연도별 매출", "'2025'"],
            ["2,0"],
        ),
        (SALES % ("code", [10000, 90000], "매출(천 원)", "line", ""), ["'40,000,000'", "'50000'"], ["만"]),
        (SALES % ("shop", ["A", "B"], "sales", "bar", ""), ["sales by shop", "'120,000,000'"], ["억"]),
        (
            "# Unused\n"
            + SALES % ("shop", ["A", "B"], "sales", "bar", ", title='Mine', rot=90, legend=True"),
            ["Mine | legend True | turned 90.0 |"],
            [],
        ),
        (NAMES, ["turned 0.0", r"wireless ear\nbuds a"], []),
        (DAYS, ["turned 0.0", "2026-01-01"], ["2026-01-02"]),
    ],
)
def test_a_chart_is_finished_unless_the_cell_styles_it(cells, code, seen, unseen):
    result = cells.ok(code + READ_BACK)
    assert [text for text in seen if text not in result.output] == [], result.output
    assert [text for text in unseen if text in result.output] == [], result.output
    assert len(result.charts) == 1


@pytest.mark.parametrize(
    ("title", "index", "major", "minor"),
    [
        ("매출", "pd.period_range('2025-10', periods=5, freq='M')", "1월\\n2026", "12월"),
        ("매출", "pd.date_range('2025-10-20', periods=20)", "11월\\n2025", "27"),
        ("Sales", "pd.period_range('2025-10', periods=5, freq='M')", "Jan\\n2026", "Dec"),
    ],
)
def test_months_are_named_in_the_charts_language(cells, title, index, major, minor):
    code = f"pd.Series(1, {index}).plot(title='{title}')" + READ_BACK
    output = cells.ok(code + "print([label.get_text() for label in ax.get_xticklabels(minor=True)])").output
    majors, minors = [line for line in output.splitlines() if line.startswith("['")]
    assert major in majors
    assert minor in minors
