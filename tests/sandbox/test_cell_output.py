import pandas as pd
import pytest
import sandbox_rig

from threadframe._sandbox.codec.results import result_frame

cells, sandbox = sandbox_rig.cells, sandbox_rig.sandbox


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("stock.qty.sum()", "101"),
        ("stock.name[0]", "시계"),
        ("x = stock.qty.max()", "50"),
        ("print('합계', stock.qty.sum())", "합계 101"),
        ("print('a')\n2", "a\n2"),
        ("4.77192e7 * 1e10", "477192000000000000.0"),
        ("1.5e-9", "0.0000000015"),
        ("0.1 + 0.2", "0.3"),
        ("1234567890123.456", "1234567890123.456"),
        ("123456789012345678", "123456789012345678"),
        ("np.nan", "NaN"),
        ("np.float32(3.8)", "3.8"),
        ("stock.qty.min() < 5", "True"),
        ("{'최소': stock.qty.min(), 'mean': stock.qty.mean()}", "{'최소': 3, 'mean': 25.25}"),
        ("stock.category.unique()", "['전자', '주방']"),
        ("print([stock.qty.min(), 1e20])", "[3, 100000000000000000000.0]"),
        ("stock[stock.qty < 10][['name', 'qty']]", "name | qty\n시계 | 3\n컵 | 8"),
        ("stock.groupby('category').qty.sum()", "category | qty\n전자 | 53\n주방 | 48"),
        ("cup = stock[stock.id == 'A3']\ncup.qty * 2 - cup.qty.abs().rename('x')", "value\n8"),
        ("pd.Series({2: 5, 3: 7}, name='qty')", "index | qty\n2 | 5\n3 | 7"),
        ("stock.loc[2, ['name', 'qty']]", "name | qty\n컵 | 8"),
        ("stock[stock.qty > 99][['id']]", "[0 rows x 1 column]\nid"),
        ("pd.DataFrame({'a': ['x|y', '1\\n2']})", "a\n'x|y'\n'1\\n2'"),
        ("zip('ab', [1, 2])", "[('a', 1), ('b', 2)]"),
        ("today - pd.DateOffset(months=1)", "2026-10-16"),
        ("thread.focus[0].value, thread.events[0]['kind'], thread.today.day", "('시계', 'question', 16)"),
        ("print('\\x1b[2J\\x00\\ud800')", "\\x1b[2J\\x00\\ud800"),
        ("print(1)\nexit()", "1"),
        ("if __name__ == '__main__':\n    print(len(stock))", "4"),
    ],
)
def test_what_the_model_is_shown(cells, code, output):
    assert cells.output(code) == output


def test_a_long_table_says_its_size_and_the_result_is_whole(cells):
    table = pd.DataFrame({f"열{n}": range(1000, 1120) for n in range(25)})
    result = cells.use(big=table).ok("big")
    first, _, *rows = result.output.splitlines()
    assert first.startswith(f"[120 rows x 25 columns; only the first {len(rows)} rows are shown")
    assert len(result.output) < 8_200
    pd.testing.assert_frame_equal(result_frame(result.result), table)


def test_a_wide_table_names_the_columns_left_out(cells):
    first, header, *_ = cells.output("pd.DataFrame(np.ones((9, 300))).add_prefix('column_')").splitlines()
    shown = len(header.split(" | "))
    assert f"{300 - shown} columns left out: column_{shown}, " in first


def test_long_lists_and_prints_say_their_size(cells):
    assert cells.output("list(range(5000))").startswith("[5,000 items; only the first 200 are shown]\n[0, 1,")
    assert cells.output("for n in range(50_000): print('가나다')").startswith("[200,000 characters;")


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        ("stock.qty.sum()", [[101]]),
        ("print(stock.qty.sum())", [[101]]),
        ("print('total:', stock.qty.sum())", [[101]]),
        ("total = stock.qty.sum()", [[101]]),
        ("if len(stock):\n    print(stock.qty.max())\nelse:\n    print('none')", [[50]]),
        ("stock.groupby('category').qty.sum()", [[53], [48]]),
        ("stock[['qty', 'reorder']].sum()", [[101], [75]]),
        ("stock.loc[0]", [["A1", "시계", "전자", 3, 30, 3.8]]),
        ("stock.set_index('id').loc['A3', ['name', 'qty']]", [["컵", 8]]),
        ("stock.loc[0, ['name', 'qty']].to_dict()", [["시계", 3]]),
        ("stock[['id', 'qty']].head(2).to_dict('records')", [["A1", 3], ["A2", 50]]),
        ("next(stock[['id', 'qty']].itertuples(index=False))", [["A1", 3]]),
        ("print(stock[['qty']].head(2).to_markdown(index=False))", [[3], [50]]),
        ("stock.groupby('category').agg(a=('qty', 'sum'), b=('qty', 'max')).iloc[0]", [[53, 50]]),
        ("set(stock.category)", [["전자"], ["주방"]]),
        ("stock.category.unique()", [["전자"], ["주방"]]),
        ("stock.qty.to_numpy()[:2]", [[3], [50]]),
        ("stock.columns[:2]", [["id"], ["name"]]),
        ("{'a': 1}.keys()", [["a"]]),
        ("[123456789012345678, 0.5]", [[123456789012345678], [0.5]]),
        ("from fractions import Fraction\npd.DataFrame({'a': [Fraction(1, 3), 2]})", [["1/3"], [2]]),
    ],
)
def test_the_result_as_a_frame(cells, code, rows):
    assert result_frame(cells.ok(code).result).to_numpy().tolist() == rows


def test_a_series_keeps_its_index(cells):
    frame = result_frame(cells.ok("stock.groupby('category').qty.sum()").result)
    assert frame.to_dict() == {"qty": {"전자": 53, "주방": 48}}


@pytest.mark.parametrize("code", ["", "import math", "stock.head()['x'] = 1", "None", "print()"])
def test_a_cell_without_a_closing_value(cells, code):
    result = cells.ok(code)
    assert result.result is None
    assert "No output" in result.output


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        (
            "x = 1\nstock['qyt']",
            ["KeyError: 'qyt'", "Line 2: stock['qyt']", "Nearest columns to 'qyt': 'qty'"],
        ),
        ("stock[['id', 'Name']]", ["Nearest columns to 'Name': 'name'"]),
        ("stock.ratng", ["AttributeError", "'rating'"]),
        ("stock.groupby('category')['quantity'].sum()", ["Columns of stock: id, name, category"]),
        ("stock.query('qtty > 1')", ["Nearest columns to 'qtty': 'qty'"]),
        ("stock['재고수량']", ["'재고수량' is a column of 재고현황"]),
        ("재고현황['재고수랑']", ["Nearest columns to '재고수랑': '재고수량'"]),
        ("stock.loc['이어폰']", ["'이어폰' is a value in stock.name"]),
        ("stock.set_index('id').loc['a1']", ["Nearest values to 'a1': 'A1'"]),
        ("Stock.qty", ["NameError", "Did you mean the table stock?", "Tables: stock, 재고현황"]),
        ("qty.sum()", ["write stock['qty']"]),
        ("stock[", ["SyntaxError", "Line 1: stock["]),
        ("return 1", ["SyntaxError"]),
        ("a\x00", ["null bytes"]),
        ("import nothing_here", ["ModuleNotFoundError", "Nothing can be installed"]),
        ("pd.read_csv('stock.csv')", ["FileNotFoundError", "already loaded"]),
        ("print('먼저')\n1 / 0", ["ZeroDivisionError", "먼저"]),
        ("def f(): f()\nf()", ["RecursionError"]),
        ("input()", ["EOFError"]),
        ("raise SystemExit(2)", ["SystemExit"]),
    ],
)
def test_errors_say_what_to_do(cells, stock, code, parts):
    result = cells.use(stock=stock, 재고현황=pd.DataFrame({"재고수량": [1]})).run(code)
    assert result.failed
    assert not result.saved
    for part in parts:
        assert part in result.output


def test_an_unknown_name_lists_the_nearest_of_many_variables(cells):
    variable = cells.ok("threshold = 17").saved["threshold"]
    cells.variables |= {f"result_{n}": variable for n in range(10_000)}
    output = cells.run("treshold").output
    assert "Variables: threshold, " in output
    assert len(output) < 400
