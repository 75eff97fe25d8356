import ast
import contextlib
import io

import numpy as np
import pandas as pd
import pytest

from threadframe._tracing.answer.tracer import Evidence, untraced_numbers
from threadframe._tracing.cell.verdict import judge_cell


class Notebook:
    """Runs cells for real, and carries the verdicts from one to the next as a thread does."""

    def __init__(self, stock):
        self.variables = {"pd": pd, "np": np, "stock": stock, "재고": stock.copy()}
        self.variables["tables"] = {"stock": stock, "재고": stock.copy()}
        self.grounded = {"stock", "재고", "tables"}
        self.evidence = []

    def run(self, code):
        tree, printed, before = ast.parse(code), io.StringIO(), dict(self.variables)
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
        with contextlib.redirect_stdout(printed):
            exec(compile(tree, "<cell>", "exec"), self.variables)
            if last and (result := eval(ast.unparse(last), self.variables)) is not None:
                print(result)
        self.output = printed.getvalue().rstrip()
        verdict = judge_cell(code, self.output, self.grounded.__contains__, self._typed)
        self.grounded -= {name for name, value in self.variables.items() if before.get(name) is not value}
        self.grounded |= verdict.grounded
        self.evidence.append(verdict.evidence)
        return verdict

    def untraced(self, answer):
        return untraced_numbers(answer, self._typed())

    def _typed(self):
        return [Evidence("result", text) for text in self.evidence]


@pytest.fixture
def notebook(stock):
    return Notebook(stock)


@pytest.mark.parametrize(
    "code",
    [
        "print(12)",
        "12",
        "x = 12; x",
        'print(f"stock: {12}")',
        'print("재고는 12개입니다")',
        "len(stock); 12",
        "n = len(stock)\nn = 12\nn",
        "5 + 7",
        "int('12')",
        "sum([5, 7])",
        "len('abcdefghijkl')",
        "a, b = len(stock), 12\nb",
        "d = {'real': len(stock), 'typed': 12}\nd['typed']",
        "12 if len(stock) else 13",
        "if len(stock):\n    print(12)",
        "for row in stock.itertuples():\n    x = 12\nx",
        "def f(table):\n    return 12\nf(stock)",
        "(lambda table: 12)(stock)",
        "[12 for _ in stock.id]",
        "len(stock) * 0 + 12",
        "np.random.default_rng(0).integers(12, 13)",
        "stock = pd.DataFrame({'id': ['A1'], 'qty': [12]})\nstock",
        "stock = pd.DataFrame([['A1', 5], ['A2', 7]], columns=['id', 'qty'])\nstock.qty.sum()",
        "import io\npd.read_csv(io.StringIO('id,qty\\nA1,5\\nA2,7')).qty.sum()",
        "stock['qty'] = [1, 2, 4, 5]\nstock['qty'].sum()",
        "stock['qty'] = 12\nstock.qty.max()",
        "class Shop:\n    qty = 12\nShop.qty",
    ],
)
def test_a_typed_number_is_not_evidence(notebook, code):
    verdict = notebook.run(code)
    assert "12" in notebook.output
    assert verdict.evidence == ""
    assert not verdict.result_grounded
    assert notebook.untraced("A1 has 12.") == ["12"]


@pytest.mark.parametrize(
    "code",
    [
        "print(stock.qty.sum(), 12)",
        "print(12)\nstock.qty.sum()",
        "print(5 + 7)\nstock.qty.sum()",
        "print(f'합계 {재고.qty.sum()}, A1 재고 12개')",
        "print('total ' + str(stock.qty.sum()) + ', A1 12')",
        "print('{} and {}'.format(12, stock.qty.sum()))",
        "print('%d and %d' % (12, stock.qty.sum()))",
        "{'A1': 12, 'total': int(stock.qty.sum())}",
        "out = [int(stock.qty.sum())]\nout.append(12)\nout",
        "stock.assign(total=stock.qty.sum(), typed=12)",
        "total = stock.qty.sum()\nstock.loc[0, 'qty'] = 12\nprint(total)\nstock",
        "print(stock.qty.sum())\nstock.qty.apply(lambda qty: 12)",
    ],
)
def test_only_the_typed_part_of_an_output_is_blanked(notebook, code):
    notebook.run(code)
    assert "12" in notebook.output
    assert notebook.untraced("A1 has 12. The total is 101.") == ["12"]


@pytest.mark.parametrize(
    "code",
    [
        "stock.head(3)",
        "stock[stock.qty == 3].qty.iloc[0]",
        "재고.query('qty < 10 and reorder >= 30')",
        "round(stock.rating.mean(), 3)",
        "print(f'{stock.rating.mean():.3f}')",
        "(stock.qty < 10).mean() * 100",
        "stock.qty.sum() * 1.1",
        "np.percentile(stock.qty, 50)",
        "pd.cut(stock.qty, bins=[0, 3, 50]).value_counts()",
        "max(0, stock.reorder[0] - stock.qty[0])",
        "stock.qty.where(stock.qty > 10).fillna(0)",
        "(stock.reorder - stock.qty).clip(lower=0)",
        "stock['gap'] = stock.reorder - stock.qty\nstock['gap'].max()",
        "stock['n'] = 1\nstock['n'].sum()",
        "stock.insert(0, 'gap', stock.reorder - stock.qty)\nstock",
        "stock.qty.add(5).sum()",
        "stock.apply(lambda row: row.reorder - row.qty, axis=1)",
        "stock.qty.apply(lambda qty: 1 if qty < 10 else 0).sum()",
        "stock.groupby('category').agg({'qty': 'sum'})",
        "n = 0\nfor qty in stock.qty:\n    if qty < 10:\n        n += 1\nn",
        "total = 0\nfor i in range(len(stock)):\n    total = total + stock.qty[i]\ntotal",
        "n = {}\nfor c in stock.category:\n    n[c] = n.get(c, 0) + 1\nn",
        "low = []\nfor row in stock.itertuples():\n    if row.qty < 10:\n        low.append(row.qty)\nlow",
        "for i, row in enumerate(stock.itertuples(), 1):\n    print(f'{i}. {row.name}: {row.qty}')",
        "sum(1 for qty in stock.qty if qty > 3)",
        "{row.id: row.qty for row in stock.itertuples()}",
        "def gap(n, extra=0):\n    row = stock.loc[n]\n    return row.reorder - row.qty\ngap(2)",
        "for rate in [0.1, 0.2]:\n    print(stock.qty.sum() * rate)",
        "np.array([0.2, 0.3, 0.1, 0.4]) * stock.qty",
        "def fact(n):\n    return 1 if n < 2 else n * fact(n - 1)\nfact(len(stock))",
        "import math\nmath.ceil(stock.qty.sum() / 12)",
        "print('=' * 40)\nprint(stock)",
        "since = pd.Timestamp('2026-11-16') - pd.Timedelta(days=30)\nprint(since, len(stock))",
        "pd.set_option('display.width', 80)\npd.DataFrame({'total': [stock.qty.sum()]})",
        "stock.merge(pd.DataFrame({'id': ['A1'], 'note': ['new']}))",
        "try:\n    x = stock.qty.sum()\nexcept KeyError:\n    x = 0\nprint(x)",
        "sorted(zip(stock.id, stock.qty), key=lambda pair: -pair[1])[:2]",
        "stock.info()",
        "pd.concat(tables.values()).qty.sum()",
        "tables['재고'].qty.sum()",
        "for name, t in tables.items():\n    print(name, len(t), t.qty.sum())",
        "pd.concat([t.assign(file=name) for name, t in tables.items()]).groupby('file').qty.sum()",
        "{name: t.head(2) for name, t in tables.items()}",
        "stock.head(2), stock.qty.tail(1)",
    ],
)
def test_a_result_computed_from_tables_is_evidence(notebook, code):
    verdict = notebook.run(code)
    assert verdict.evidence == notebook.output != ""


@pytest.mark.parametrize("imported_earlier", [False, True])
@pytest.mark.parametrize(
    "code",
    [
        "a, b = stock.qty, stock.reorder\nstats.ttest_ind(a, b)",
        "stats.t.interval(0.95, len(stock) - 1, loc=stock.qty.mean(), scale=stats.sem(stock.qty))",
        "z = stats.norm.ppf(0.975)\nprint(z, stock.qty.mean() + z * stock.qty.sem())",
        "smf.ols('qty ~ rating - 1', data=stock).fit().params",
        "model = smf.ols('qty ~ rating', data=stock).fit()\nmodel.conf_int(alpha=0.05)",
        "smf.ols('qty ~ rating', data=stock).fit().predict(pd.DataFrame({'rating': [4.5, 5]}))",
    ],
)
def test_a_statistic_of_the_data_is_evidence(notebook, code, imported_earlier):
    imports = "from scipy import stats\nimport statsmodels.formula.api as smf\n"
    if imported_earlier:
        notebook.run(imports)
    verdict = notebook.run(code if imported_earlier else imports + code)
    assert verdict.evidence == notebook.output != ""


@pytest.mark.parametrize(
    "code",
    [
        "total * 0.85, total * 1.15",
        "for g in (-0.15, 0.15):\n    print(f'{g:+.0%}: {total * (1 + g):.2f}')",
        "s = pd.DataFrame({'g': [-0.15, 0.15]})\ns['qty'] = total * (1 + s.g)\ns",
        "pd.DataFrame({'변동': ['-15%', '+15%'], 'f': [0.85, 1.15]}).assign(qty=lambda s: s.f * total)",
    ],
)
def test_a_scenario_is_evidence_but_its_rate_is_no_finding(notebook, code):
    notebook.run(f"total = stock.qty.sum()\n{code}")
    assert notebook.untraced("Assuming ±15%, it is 85.85 to 116.15.") == []
    assert notebook.untraced("It grew 15%.") == ["15%"]


def test_the_keys_of_a_dict_of_tables_cost_nothing(notebook):
    verdict = notebook.run("{'2025': stock.head(1), 3: stock.qty.head(1)}")
    assert verdict.result_grounded
    assert notebook.untraced("There are 3 units.") == []


def test_a_caption_does_not_cost_an_equal_result(notebook):
    for code in ("print('Top 3:')\nstock.head(3)", "n = 3\nprint(f'상위 {n}개')\nstock.head(n)"):
        caption, table = notebook.run(code).evidence.split("\n", 1)
        assert "3" not in caption
        assert table == notebook.output.split("\n", 1)[1]
        notebook.evidence.clear()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("x = 12", "x"),
        ("x = 12", "print(len(stock), x)"),
        ("x = 6", "y = x * 2\ny"),
        ("pair = (len(stock), 12)", "pair[1]"),
        ("def qty():\n    return 12", "qty()"),
        ("def same(x):\n    return x", "same(12)"),
        ("rows = []", "rows.append(12)\nrows"),
        ("stock = pd.DataFrame({'qty': [5, 7]})", "stock.qty.sum()"),
        ("typed = pd.DataFrame({'id': ['A1', 'A2'], 'n': [5, 7]})", "stock.merge(typed).n.sum()"),
    ],
)
def test_a_literal_is_not_laundered_by_a_later_cell(notebook, first, second):
    notebook.run(first)
    notebook.run(second)
    assert "12" in notebook.output
    assert notebook.untraced("A1 has 12.") == ["12"]


def test_variables_from_tables_stay_grounded(notebook):
    code = "low = stock[stock.qty < 10]\nlow['goal'] = 25\nid = 'A1'\nx = 12\ndef n(): return len(low)"
    assert notebook.run(code).grounded == {"low", "id", "n"}
    assert notebook.run("print(id, low.qty.sum(), n())").evidence == "A1 11 2"


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        ("30 - 3", True),
        ("reorder = 30\nqty = 3\nprint(f'order {reorder - qty}')", True),
        ("round(3 / 30 * 100, 1)", True),
        ("max(0, 30 - 3)", True),
        ("30 * (1 + 0.15)", True),
        ("pd.DataFrame({'order': [30 - 3]})", True),
        ("30 - 4", False),
        ("30 - 100", False),
        ("100", False),
        ("10 * 10", False),
        ("pd.DataFrame({'qty': [3, 30]}).qty.sum()", False),
    ],
)
def test_arithmetic_counts_when_its_literals_are_known(notebook, code, counts):
    notebook.evidence.append("여유분은 15%로 해줘")
    notebook.run("stock.qty[0]")
    notebook.run("stock.reorder[0]")
    verdict = notebook.run(code)
    assert verdict.evidence == (notebook.output if counts else "")
    assert verdict.result_grounded is counts


def test_a_charts_settings_do_not_cost_the_printed_result():
    code = "print(stock)\nfig, ax = plt.subplots(figsize=(8, 3))\nax.set_ylim(0, 50)"
    assert judge_cell(code, "A1 3\nA2 50", {"stock"}.__contains__, list).evidence == "A1 3\nA2 50"


def test_a_closing_assignment_is_the_result():
    verdict = judge_cell("total = stock.qty.sum()", "101", {"stock"}.__contains__, list)
    assert (verdict.evidence, verdict.grounded, verdict.result_grounded) == ("101", {"total"}, True)
    assert judge_cell("total = 12", "12", {"stock"}.__contains__, list).evidence == ""


def test_earlier_evidence_is_not_read_for_an_ordinary_cell():
    verdict = judge_cell("stock[stock.qty < 10].head(3)", "3", {"stock"}.__contains__, pytest.fail)
    assert verdict.evidence == "3"


@pytest.mark.parametrize(
    "code",
    [
        "stock[",
        "stock\0",
        "+".join(["len(stock)"] * 5000),
        "".join(f"{' ' * depth}for x in stock:\n" for depth in range(19)) + " " * 19 + "print(x)",
    ],
    ids=["syntax", "null", "deep", "nested"],
)
def test_a_cell_that_cannot_be_followed_is_not_evidence(code):
    assert judge_cell(code, "12", {"stock"}.__contains__, list).evidence == ""
