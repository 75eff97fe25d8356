import ast
import json

import pandas as pd
import pyarrow as pa
import pytest
import sandbox_rig
from hypothesis import given
from hypothesis import strategies as st
from sandbox_rig import Cells, open_sandbox

from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.decoding import Decoder
from threadframe._sandbox.codec.encoding import Encoder
from threadframe._sandbox.codec.results import result_frame
from threadframe._sandbox.worker.namespace import Namespace

cells, sandbox = sandbox_rig.cells, sandbox_rig.sandbox

IMPORTS = "import datetime as dt, decimal, collections, re\n"
FRAMES = [
    "stock",
    "stock.iloc[:0]",
    "stock.iloc[:, :0]",
    "pd.DataFrame()",
    "stock.convert_dtypes().reindex([0, 9])",
    "stock.convert_dtypes(dtype_backend='pyarrow').reindex([0, 9])",
    "stock.reindex([0, 9])",
    "stock.astype({'qty': 'uint8', 'rating': 'float32', 'name': object, 'category': 'category'})",
    "stock.assign(band=pd.cut(stock.qty, [0, 10, 100]))",
    "stock.groupby(pd.qcut(stock.rating, 2)).qty.sum().to_frame()",
    "pd.DataFrame([[1, 2]], columns=pd.period_range('2026-01', periods=2, freq='M'))",
    "pd.DataFrame({'월': pd.PeriodIndex(['2026-01', None], freq='M')})",
    "pd.DataFrame({'mixed': [1, '둘', None, 2.5, [1], {'a': dt.date(2026, 1, 2)}]})",
    "pd.concat([stock, stock], axis=1)",
    "stock.groupby(['category', 'name']).agg({'qty': ['sum', 'max']})",
    "stock.pivot_table(index='name', columns='category', values='qty', margins=True)",
    "pd.DataFrame({'n': 1}, index=pd.date_range('2026-01-01', periods=2, tz='Asia/Seoul'))",
    "pd.DataFrame({'at': pd.to_datetime(['2026-01-01T10:00+09:00', None]), 'n': [2**63, 1]})",
    "pd.DataFrame({'d': pd.to_timedelta(['1D', None]), 't': pd.to_datetime(['2026-01-01', None])})",
    "pd.DataFrame({'i': pd.interval_range(0, 2), 'c': [1j, 2], 'd': decimal.Decimal('1.10')})",
    "pd.get_dummies(stock.category, sparse=True)",
    "stock.describe(include='all').T",
]
VALUES = [
    "17",
    "10**5000 % 7 + 10**40",
    "'한글'",
    "[1, (2, None), {3}, {('a', 1): b'x'}, float('inf')]",
    "(np.int32(3), np.float64(0.1), np.bool_(True), np.str_('가'), np.datetime64('2026-01-02'))",
    "(pd.Timestamp('2026-01-02 03:04:05.000000006', tz='Asia/Seoul'), pd.Timedelta('1h'), pd.NaT, pd.NA)",
    "(pd.Period('2026Q1'), pd.Interval(1, 2), decimal.Decimal('1.10'), dt.timedelta(1), dt.time(1, 2))",
    "(dt.date(2026, 1, 2), dt.datetime(2026, 1, 2, tzinfo=dt.UTC))",
    "(np.arange(6).reshape(2, 3), np.array(['가', None]), np.array(['가나']))",
    "(stock.qty, stock.name.unique(), stock.columns, stock.dtypes)",
    "(collections.Counter('aab'), re.compile('가'), range(3), pd.DateOffset(months=1))",
]


@pytest.mark.parametrize("code", FRAMES)
def test_frames_come_back_exactly_without_pickle(cells, stock, code):
    result = cells.ok(f"{IMPORTS}kept = {code}")
    cells.ok(f"pd.testing.assert_frame_equal(kept, {code}, check_exact=True)")
    scope = {"pd": pd, "stock": stock}
    exec(f"{IMPORTS}expected = {code}", scope)
    pd.testing.assert_frame_equal(result_frame(result.result), scope["expected"], check_exact=True)


@pytest.mark.parametrize("code", VALUES)
def test_values_keep_their_types(cells, code):
    cells.ok(f"{IMPORTS}kept = {code}")
    result = cells.ok(
        f"""
for old, new in zip(*((v if isinstance(v, tuple) else [v]) for v in (kept, {code})), strict=True):
    assert (type(old), repr(old)) == (type(new), repr(new)), (old, new)
"""
    )
    assert "kept" not in result.saved


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.dates()


@given(
    st.recursive(SCALARS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(SCALARS, inner))
)
def test_plain_values_round_trip(value):
    assert repr(Decoder(Encoder(Namespace(ast.parse(""))).encode(value)).get()) == repr(value)


def test_the_first_format_stays_readable(cells):
    cells.variables["old"] = Variable(b'TF1-{"value":{"dict":[["n",{"numpy":["<i8",17]}]]}}\n', "dict")
    assert cells.output("old['n'] + 1") == "18"


def test_small_values_are_small_and_summarised(cells):
    saved = cells.ok("n = 17\nlow = stock[stock.qty < 45][['id', 'name', 'qty']]").saved
    assert (saved["n"].summary, saved["low"].summary) == ("int 17", "DataFrame, 3 rows: id, name, qty")
    assert len(saved["n"].data) < 40
    assert len(saved["low"].data) < 1_000


def test_variables_survive_a_new_sandbox(cells, stock, tmp_path):
    cells.ok(
        "import math\nlow = stock[stock.category == '전자']\nbar = 4\ngood = lambda t: t[t.rating > bar]"
    )
    later = Cells(open_sandbox(tmp_path), stock=stock)
    later.variables = cells.variables
    try:
        assert later.output("good(low).id.item(), math.floor(2.5)") == "('A2', 2)"
    finally:
        later.sandbox.close()


def test_a_function_sees_the_present_globals_and_its_old_defaults(cells, stock):
    saved = cells.ok(
        "k = 2\ndef total(extra: int = k, *, by=1):\n    return (stock.qty.sum() * k + extra) * by"
    )
    assert set(saved.saved["total"].needs) == {"stock", "k"}
    cells.ok("k = 10")
    result = cells.use(stock=stock.head(1)).ok("total()")
    assert (result.output, result.tables_read, result.saved) == ("32", ("stock",), {})


def test_a_closure_reads_the_present_table(cells, stock):
    cells.ok("k = 1\ndef make(n): return lambda: stock.qty.sum() * n * k\ntotal = make(2)")
    cells.ok("k = 10")
    result = cells.use(stock=stock.head(1)).ok("total()")
    assert (result.output, result.tables_read) == ("60", ("stock",))


def test_closures_classes_and_imported_names_are_kept(cells):
    cells.ok(
        "from dataclasses import dataclass\nfrom math import sqrt\n"
        "@dataclass\nclass 상품:\n    n: int\nitem = 상품(9)\nadd = (lambda a: lambda b: a + b)(1)"
    )
    assert cells.output("add(sqrt(item.n)), isinstance(item, 상품)") == "(4.0, True)"


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ("t.loc[0, 'qty'] = 9", "t.qty[0] == 9"),
        ("t.loc[0, 'name'] = '새'", "t.name[0] == '새'"),
        ("t[['qty', 'reorder']] = t[['reorder', 'qty']]", "t.qty[0] == 30"),
        ("t.index.name = 'row'", "t.index.name == 'row'"),
        ("t.sort_values('qty', inplace=True)", "t.qty.iloc[1] == 8"),
        ("t['qty'] = t.qty.astype(float)", "t.qty.dtype == float"),
        ("s.name = 'other'", "s.name == 'other'"),
        ("s.iloc[0] = 1", "s[0] == 1"),
        ("items.append(2)", "items == [1, 2]"),
        ("nested.iloc[0].append(2)", "nested[0] == [1, 2]"),
        ("n += 1", "n == 2"),
    ],
)
def test_changes_in_place_are_saved(cells, change, check):
    cells.ok("t = stock.copy(); s = stock.qty; items = [1]; n = 1; nested = pd.Series([[1]])")
    assert not cells.ok("len(t), len(s), items, n, len(nested)").saved
    assert len(cells.ok(change).saved) == 1
    assert cells.output(check) == "True"


def test_only_the_names_in_use_are_loaded(cells):
    cells.ok("a = 1; b = 2; 기준 = 10; row = 0")
    result = cells.ok("b = 5\nlen(stock.query('qty < @기준')) + b + sum(0 for _ in map(lambda row: row, []))")
    assert (result.output, result.variables_read) == ("7", ("기준",))
    assert not {"a", "b", "row", "stock"} & set(cells.loaded)


def test_deleting_and_failing(cells):
    cells.ok("a = 1; b = 2")
    assert cells.ok("del a").deleted == ("a",)
    assert cells.run("del b; c = 1; 1 / 0").failed
    assert set(cells.variables) == {"b"}


def test_a_value_that_cannot_be_saved_is_named_and_the_old_one_goes(cells):
    cells.ok("rows = 1")
    result = cells.ok("rows = (n for n in [1])\nfine = 2")
    assert [(notice.kind, "rows" in notice.message) for notice in result.notices] == [("variable", True)]
    assert set(cells.variables) == {"fine"}


def test_a_value_over_the_room_is_named(cells):
    result = cells.ok("big = np.random.rand(300_000)\nsmall = 1\nbig", room_bytes=1_000)
    assert (set(result.saved), result.result) == ({"small"}, None)
    assert "variable big" in result.notices[-1].message
    assert "THREADFRAME_MAX_VARIABLES_MB" in result.notices[-1].message
    assert cells.ok("stock", room_bytes=0).result


def test_a_damaged_variable_is_named(cells):
    cells.variables["x"] = Variable(b"TF9-later", "?")
    result = cells.run("x")
    assert result.failed
    assert "x could not be restored" in result.notices[0].message


@pytest.mark.parametrize(
    "code", ["stock['qty'] /= 10_000", "stock.loc[0, 'qty'] = 0", "stock = pd.DataFrame({'qty': [12]})"]
)
def test_a_source_table_cannot_be_changed(cells, stock, code):
    result = cells.ok(code)
    assert not result.saved
    assert "stock is a source table" in result.notices[0].message
    assert cells.output("stock.qty.sum()") == "101"
    assert stock.qty.sum() == 101


@pytest.mark.parametrize(
    ("code", "read"),
    [
        ("print(12)", ()),
        ("stock = pd.DataFrame({'qty': [12]})\nstock.qty.sum()", ()),
        ("12 if True else stock", ()),
        ("stock = stock[stock.qty > 5]\nlen(stock)", ("stock",)),
        ("[len(stock) for _ in 'a']", ("stock",)),
    ],
)
def test_only_real_reads_count(cells, code, read):
    assert cells.ok(code).tables_read == read


def test_the_callers_own_classes_reach_the_worker_as_text(cells):
    class Code:
        def __str__(self):
            return "가1"

    assert cells.use(t=pd.DataFrame({"a": [Code(), 2]})).output("t.a.tolist()") == "['가1', 2]"


def test_the_host_never_unpickles(cells, tmp_path):
    canary = tmp_path / "made"
    result = cells.ok(
        f"import os\nclass Odd:\n    __reduce__ = lambda self: (os.mkdir, ({str(canary)!r},))\n"
        "    __str__ = lambda self: 'odd'\nOdd()"
    )
    assert result_frame(result.result).iloc[0, 0] == "odd"
    assert not canary.exists()


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_arrow_that_could_expand_without_bound_is_refused(compression):
    sink, table = pa.BufferOutputStream(), pa.table({"": [0]})
    with pa.ipc.new_stream(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as out:
        out.write_table(table)
    blob = sink.getvalue().to_pybytes()
    header = {
        "value": {"array": {"column": {"dtype": "int64", "field": 0}, "arrow": 0}},
        "sizes": [len(blob)],
    }
    frame = result_frame(Variable(b"TF1-" + json.dumps(header).encode() + b"\n" + blob, ""))
    assert (frame is None) == bool(compression)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"TF1zjunk",
        b"TF1-{}",
        b'TF1-{"value":{"index":{"index":{"names":[null],"range":[0,99999999999]}}}}\n',
    ],
)
def test_a_damaged_result_has_no_frame(data):
    assert result_frame(Variable(data, "")) is None
