import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sandbox_rig

from threadframe._sandbox.cell_records import Variable
from threadframe._sandbox.codec.encoding import Encoder, NoCode

cells, sandbox = sandbox_rig.cells, sandbox_rig.sandbox


@pytest.fixture
def shop(cells, stock):
    orders = pd.DataFrame(
        {"order_id": range(532), "id": ["A1", "A2", "A3", "A1"] * 133, "amount": range(532)}
    )
    return cells.use(
        stock=stock,
        orders=orders,
        배송=pd.DataFrame({"order_id": [*range(532), *range(133)], "택배사": "한진", "fee": 3}),
        doubled=pd.concat([stock, stock.iloc[[1]]], ignore_index=True),
        lower=stock.assign(id=stock.id.str.lower()),
        codes=pd.DataFrame({"code": ["003", "010"], "city": pd.Categorical(["New York", "서울특별시"])}),
    )


@pytest.mark.parametrize(
    "code",
    [
        "orders.merge(doubled, on='id')",
        "len(doubled.merge(orders, on='id'))",
        "orders.merge(배송).amount.sum()",
        "np.sum(pd.merge(배송, orders, how='left').amount)",
        "orders.merge(배송).groupby('택배사').amount.sum()",
        "orders.merge(배송).groupby('id').agg(total=('amount', 'sum'))",
        "orders.merge(배송).groupby('id').agg({'amount': 'sum'})",
        "orders.merge(배송).pivot_table(index='id', values='amount', aggfunc='sum')",
        "orders.merge(배송)[['amount', 'fee']].sum()",
        "orders.merge(배송).query('id == \"A2\"').amount.sum()",
        "orders.merge(배송).sort_values('id').reset_index().amount.sum()",
        "orders.merge(배송).merge(stock).query('qty < 10').amount.sum()",
        "orders.set_index('order_id').join(배송.set_index('order_id')).amount.sum()",
        "orders.merge(배송.assign(amount=1), on='order_id').amount_x.sum()",
    ],
)
def test_a_join_that_multiplies_what_is_summed(shop, code):
    (warning,) = shop.ok(code).inflated
    assert "532 rows into 665" in warning.message


@pytest.mark.parametrize(
    "code",
    [
        "m.drop_duplicates('order_id').amount.sum()",
        "m.drop_duplicates(subset=['order_id'], keep='last', ignore_index=True).amount.sum()",
        "m.drop_duplicates('order_id', inplace=True)\nm.groupby('id').amount.sum()",
        "m.drop_duplicates('order_id').reset_index(drop=True).flat.sum()",
        "m.drop_duplicates('order_id', ignore_index=True).flat.sum()",
        "m.sort_values('amount').reset_index(drop=True).drop_duplicates('order_id').amount.sum()",
        "m[['order_id', 'amount']].drop_duplicates().amount.sum()",
        "m[~m.order_id.duplicated()].amount.sum()",
        "m.merge(stock[['id']]).drop_duplicates('order_id').amount.sum()",
        "m.groupby('order_id').amount.first().sum()",
        "m.groupby('order_id').flat.max().sum()",
        "m.groupby('order_id', as_index=False).agg({'flat': 'first'}).flat.sum()",
        "m.groupby('order_id').head(1).amount.sum()",
        "len(m.drop_duplicates('order_id'))",
        "m.order_id.nunique()",
        "m.groupby('id').order_id.nunique()",
    ],
)
@pytest.mark.parametrize("other", ["배송.sort_values('order_id')", "doubled"])
def test_a_repeat_that_is_undone_is_quiet(shop, other, code):
    assert shop.ok(f"m = orders.assign(flat=5).merge({other})\n{code}").inflated == ()


@pytest.mark.parametrize(
    "code",
    [
        "m.drop_duplicates().amount.sum()",
        "m.drop_duplicates(['order_id', '상자']).amount.sum()",
        "m.drop_duplicates(['order_id', '상자'], ignore_index=True).amount.sum()",
        "m.drop_duplicates(['order_id', '상자']).reset_index(drop=True).groupby('id').amount.sum()",
        "m.drop_duplicates('order_id')\nm.amount.sum()",
        "m.groupby('order_id').first()\nm.amount.sum()",
        "m.groupby('order_id').head(2).amount.sum()",
    ],
)
@pytest.mark.parametrize("other", ["배송", "doubled"])
def test_dropping_duplicates_that_leaves_the_repeat_still_warns(shop, other, code):
    joined = f"m = orders.merge({other})\nm['상자'] = np.arange(len(m)) % 3 == 0"
    (warning,) = shop.ok(f"{joined}\n{code}").inflated
    assert "532 rows into 665" in warning.message


@pytest.mark.parametrize(
    "code",
    [
        "m.drop_duplicates('order_id')\nm.groupby('name').size()",
        "m.order_id.nunique(), m.name.value_counts()",
        "len(m), m.name.nunique(), m.groupby('name').amount.max()",
    ],
)
def test_a_count_over_a_key_that_repeats_on_both_sides_still_warns(shop, code):
    (warning,) = shop.ok(f"m = orders.merge(doubled)\n{code}").inflated
    assert "both sides" in warning.message


def test_the_repeat_may_be_undone_in_another_cell(shop):
    shop.ok("m = orders.assign(flat=5).merge(배송)\nonce = m.drop_duplicates('order_id', ignore_index=True)")
    assert not shop.ok("once.flat.sum(), m.drop_duplicates('order_id').amount.sum()").inflated
    assert not shop.ok("len(m), once.flat.sum()").inflated
    assert shop.ok("m.flat.sum()").inflated


def test_the_sum_may_come_in_a_later_cell(shop):
    assert not shop.ok("joined = orders.merge(배송)").inflated
    assert not shop.ok("joined.fee.sum()").inflated
    assert "532 rows into 665" in shop.ok("joined.amount.sum()").inflated[0].message


def test_a_join_warning_has_korean_in_later_cells_too(shop):
    shop.ok("joined = orders.merge(배송)")
    for code in ("total = joined.amount.sum()", "total"):
        (warning,) = shop.ok(code).inflated
        assert (warning.column, warning.notice.message) == ("amount", warning.message)
        assert "order_id 기준 조인에서 532행이 665행으로" in warning.notice.text("ko")


@pytest.mark.parametrize("stored", [str, lambda text: {"template": "cells.gone", "message": text}])
def test_a_join_warning_that_another_release_stored_keeps_its_words(cells, stored):
    cause = "The join on 주문 turned 1 rows into 2"
    repeats = [[["n"], np.array([0, 0]), stored(cause)]]
    cells.variables = {
        "joined": Variable(Encoder(NoCode()).encode(pd.DataFrame({"n": [5, 5]}), repeats=repeats), ""),
        "total": Variable(Encoder(NoCode()).encode(10, inflated=[["n", stored("Old words.")]]), ""),
    }
    assert cells.ok("joined.n.sum()").inflated[0].message.startswith(f"{cause}, so the sum of n counts")
    (warning,) = cells.ok("total").inflated
    assert (warning.column, warning.message) == ("n", "Old words.")


def test_a_check_does_not_set_off_other_checks(shop):
    code = """
import sys
calls = []
m = orders.merge(배송)
sys.setprofile(lambda frame, event, _: event == 'call' and calls.append(frame.f_code.co_name))
m.amount * 2
sys.setprofile(None)
calls.count('follow_computation')
"""
    assert shop.output(code) == "1"


@pytest.mark.parametrize("how", ["inner", "left", "outer"])
def test_a_join_that_matches_nothing(shop, how):
    (notice,) = shop.ok(f"orders.merge(lower, on='id', how='{how}')").notices
    for part in ("matched no rows", "532", "'A1'", "'a1'"):
        assert part in notice.message


@pytest.mark.parametrize(
    "code",
    [
        "orders.merge(stock).amount.sum()",
        "stock.merge(orders).amount.sum()",
        "stock.merge(orders, how='left').groupby('name').amount.sum()",
        "stock.merge(orders).groupby(['name', 'qty']).agg({'amount': 'sum', 'rating': 'first'})",
        "m = stock.merge(orders)\n(m.amount * m.rating).sum()",
        "m = stock.merge(orders)\nm['qty'] = m.qty * m.amount\nm.qty.sum()",
        "m = stock.merge(orders)\nstock.qty.sum()",
        "stock.merge(orders).drop_duplicates('id').qty.sum()",
        "stock.merge(orders).groupby('id').qty.first().sum()",
        "stock.merge(orders).rating.mean()",
        "stock.merge(orders, how='left', indicator=True).query('_merge == \"left_only\"').qty.sum()",
        "stock.merge(orders, how='left_anti', on='id')",
        "stock[stock.qty > 99].merge(orders)",
        "stock.merge(codes, how='cross')",
    ],
)
def test_ordinary_joins_are_quiet(shop, code):
    result = shop.ok(code)
    assert (result.notices, result.inflated) == ((), ())


@pytest.mark.parametrize(
    ("code", "part"),
    [
        ("len(stock[stock.id == 'a1'])", "No value in stock.id is 'a1'. The data writes it as 'A1'."),
        ("stock[stock.id == 'A11'].iloc[0]", "Similar, but not the same: 'A1'"),
        ("wanted = '이어펀'\n(stock['name'] == wanted).sum()", "'이어폰'"),
        ("stock.query('name == \"시게\"')", "'시계'"),
        ('stock.query(\'name in ["시게", "컵"]\')', "'시계'"),
        ("stock[stock.name.isin(['컵', '남비'])]", "'남비'"),
        ("stock[stock.name != '냄 비']", "The data writes it as '냄비'"),
        ("stock[stock.name.eq('전자')]", "'전자' is in stock.category"),
        ("stock[stock.category == '가구']", "Its values: '전자', '주방'"),
        ("stock[stock.name.str.contains('이어폰들')]", "'이어폰'"),
        ("codes[codes.city.str.contains('new york')]", "'New York'"),
        ("codes[codes.city == '서울']", "'서울특별시'"),
        ("codes[codes.code == 3]", "It holds text. The data writes it as '003'"),
        ("orders[orders.order_id == '3']", "It holds int values. The data writes it as 3"),
        ("orders[orders.order_id == 9999]", "No value in orders.order_id is 9999"),
        ("t = stock[stock.qty > 5]\nt[t.name == '시게']", "'시계'"),
        ("codes[codes.city.str.lower() == 'New York']", "'new york'"),
    ],
)
def test_a_filter_on_a_value_that_is_not_there(shop, code, part):
    (hint,) = shop.run(code).hints
    assert part in hint


@pytest.mark.parametrize(
    "code",
    [
        "stock[stock.id == 'A1']",
        "stock[stock.qty == 0]",
        "stock[(stock.name == '컵') & (stock.category == '전자')]",
        "t = stock[stock.qty > 5]\nt[t.name == '시계']",
        "stock[~stock.id.isin(orders.id)]",
        "m = orders.merge(stock)\nm[m.name == '냄비']",
        "stock[stock.id.str.lower() == 'a1']",
        "t = stock[stock.qty > 5]\nt[t.id.str.lower() == 'a1']",
        "t = stock[stock.qty > 5]\nt[t.id.str.contains('^a1', case=False)]",
        "stock[stock.name.str.contains('컵|냄비')]",
    ],
)
def test_sound_filters_get_no_hint(shop, code):
    assert shop.ok(code).hints == ()


def test_a_long_value_with_another_ending_is_not_called_the_same(cells):
    cells.use(rules=pd.DataFrame({"text": ["반품 규정 " * 20 + "허용"]}))
    (hint,) = cells.ok("rules[rules.text == '반품 규정 ' * 20 + '금지']").hints
    assert "Similar, but not the same" in hint


@pytest.fixture
def gaps(cells):
    sales = pd.DataFrame(
        {
            "지역": ["East", "West", None, None, "East"],
            "kind": ["a", "b", "a", "b", "b"],
            "day": pd.to_datetime(["2026-01-05", None, "2026-02-01", None, "2026-02-03"]),
            "amount": [100, 200, 150, 250, 50],
        }
    )
    return cells.use(sales=sales, heads=pd.DataFrame({"지역": ["East", "West", None], "head": [*"xyz"]}))


@pytest.mark.parametrize(
    ("code", "key"),
    [
        ("sales.groupby('지역').amount.sum()", "지역"),
        ("sales.groupby(['kind', '지역'], as_index=False).agg(n=('amount', 'size'))", "지역"),
        ("sales.amount.groupby(sales.지역.astype('category')).mean()", "지역"),
        ("sales.set_index('지역').groupby(level=0).amount.sum()", "지역"),
        ("sales.groupby(sales.day.dt.to_period('M')).amount.sum()", "day"),
        ("sales.groupby(pd.Grouper(key='day', freq='MS')).amount.sum()", "day"),
        ("sales.resample('MS', on='day').amount.sum()", "day"),
        ("sales.set_index('day').amount.resample('MS').sum()", "day"),
        ("sales.pivot_table(index='kind', columns='지역', values='amount', margins=True)", "지역"),
        ("pd.pivot_table(sales, 'amount', '지역', aggfunc=['sum', 'max'])", "지역"),
        ("pd.crosstab(sales.지역, sales.kind)", "지역"),
        ("sales.지역.value_counts(normalize=True)", "지역"),
        ("sales.value_counts(['kind', '지역'])", "지역"),
        ("sales.groupby('kind').지역.value_counts()", "지역"),
        ("def total(t):\n    return t.groupby('지역').amount.sum()\ntotal(sales), total(sales)", "지역"),
    ],
)
def test_rows_that_a_blank_key_drops_are_counted(gaps, code, key):
    (notice,) = gaps.ok(code).notices
    assert notice.kind == "blank"
    assert f"left out 2 of 5 rows, in which {key} is blank" in notice.message
    assert notice.column == key
    assert f"5행 중 {key} 값이 비어 있는 2행" in notice.text("ko")


@pytest.mark.parametrize(
    ("code", "part"),
    [
        ("sales.merge(heads)", "on 지역 matched blank keys to each other, in 2 of its 5 rows"),
        ("pd.merge(heads, sales, how='left', on='지역')", "in 2 of its 5 rows"),
        ("sales.join(heads.set_index('지역'), on='지역')", "in 2 of its 5 rows"),
        ("sales.set_index('지역').join(heads.set_index('지역'))", "in 2 of its 5 rows"),
        ("sales.fillna({'지역': ''}).merge(heads.fillna(''))", "in 2 of its 5 rows"),
        ("sales.merge(heads.dropna())", "left out 2 of the 5 rows on the left, whose key is blank"),
        ("heads.dropna().merge(sales)", "left out 2 of the 5 rows on the right"),
        ("heads.dropna().merge(sales, how='left')", "left out 2 of the 5 rows on the right"),
    ],
)
def test_rows_that_a_join_pairs_or_drops_by_a_blank_key_are_counted(gaps, code, part):
    (notice,) = gaps.ok(code).notices
    assert (notice.kind, part in notice.message) == ("blank", True), notice


@pytest.mark.parametrize(
    "code",
    [
        "sales.groupby('kind').지역.count()",
        "sales.groupby('지역', dropna=False).amount.sum()",
        "sales.groupby('지역', dropna=True).amount.sum()",
        "sales.dropna(subset='지역').groupby('지역').amount.sum()",
        "sales.groupby(sales.지역.fillna('?')).amount.sum()",
        "sales.pivot_table(index='지역', values='amount', dropna=False)",
        "sales.pivot_table(index='kind', values='day', aggfunc='max', margins=True)",
        "pd.crosstab(sales.지역, sales.kind, dropna=False)",
        "sales.지역.value_counts(dropna=False), sales.value_counts('kind')",
        "sales.describe(include='all'), sales.지역.mode(), sales.지역.nunique()",
        "sales.merge(heads.dropna(), how='left')",
        "sales.merge(heads, how='cross')",
    ],
)
def test_blanks_that_are_kept_or_dropped_on_purpose_are_quiet(gaps, code):
    assert gaps.ok(code).notices == ()


CHANGED_PANDAS = """
import json
import pandas as pd
from pandas.core.reshape.merge import _MergeOperation
from threadframe._sandbox.worker import execution, watches

def told():
    request = {"code": "1", "variables": [], "thread": {}, "room_bytes": 999, "file_bytes": 0, "unlisted": []}
    return execution.run(request, [], {})[0]["notices"]

execution.prepare()
found = [told()]
for owner, name in (_MergeOperation, "_get_join_info"), (pd.Series, "isin"), (pd.DataFrame, "groupby"):
    watched = getattr(owner, name)
    setattr(owner, name, watched.__wrapped__)
    watches.check()
    found.append(told())
    setattr(owner, name, watched)
print(json.dumps(found))
"""


def test_every_watch_fires_with_this_pandas_and_one_that_stops_is_reported():
    ran = subprocess.run([sys.executable, "-c", CHANGED_PANDAS], capture_output=True, text=True, check=True)
    sound, *broken = json.loads(ran.stdout)
    assert sound == []
    for (notice,), fault in zip(broken, ("joins that repeat", "filters", "blank keys"), strict=True):
        assert notice["kind"] == "unchecked"
        assert f"With pandas {pd.__version__}, threadframe cannot warn of {fault}" in notice["message"]
