import re

import numpy as np
import pandas as pd
import pytest

from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog

CITY = "지역,인구,세대\n서울,9127,4233\n종로구,1514,742\n중구,1263,655\n송파구,6350,2836\n"


def warnings_of(table):
    return [notice for notice in table.notices if notice.kind != "read"]


def leaves(table):
    """The rows that are left to someone who does as the warning says."""
    frame = table.frame
    (message,) = (notice.message for notice in table.notices if notice.message.startswith("Kept"))
    if found := re.search(r"\.drop\(index=\[(.*?)\]\)", message):
        return frame.drop(index=[int(row) for row in found[1].split(",")])
    if found := re.search(r"whose (.+) is in \[(.*?)\]", message):
        return frame[~frame[found[1]].isin(re.findall("'(.*?)'", found[2]))]
    return frame[~frame[re.search(r"added column (\w+) is True", message)[1]]]


def region(random, depth, above):
    """Rows of men, women and whether the row is a leaf. Branches differ in depth, and some have one child."""
    if not depth:
        return [(*random.integers(200, 30_000, 2) * (random.random() > 0.02), True)]
    children = 1 if depth < 4 and random.random() < 0.1 else random.integers(4, 18)
    depths = [depth - 1 - (depth > 1 and random.random() < 0.1) for _ in range(children)]
    rows = [row for each in depths for row in region(random, each, above)]
    total = [(*np.sum([row[:2] for row in rows if row[2]], axis=0), False)]
    return total + rows if above else rows + total


def census(seed, depth, above=True):
    frame = pd.DataFrame(region(np.random.default_rng(seed), depth, above), columns=["남자", "여자", "leaf"])
    frame.insert(0, "행정구역", [f"지역 {row}동" for row in frame.index])
    frame["인구"] = frame["남자"] + frame["여자"]
    frame["성비"] = (frame["남자"] / frame["여자"]).round(2)
    frame["연도"] = 2026
    return frame.drop(columns="leaf"), frame[frame["leaf"]]


@pytest.mark.parametrize("above", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_census_of_thousands_of_rows_sums_to_its_people(load, seed, above):
    frame, wanted = census(seed, 4, above)
    table = load(frame.to_csv(index=False))
    assert len(frame) > 2_000
    assert leaves(table)["인구"].sum() == wanted["인구"].sum()
    assert list(table.frame) == [*frame, "합계행"]


def test_one_column_and_rounded_figures_are_enough(load):
    frame, wanted = census(5, 3)
    table = load(frame[["행정구역"]].assign(천명=(frame["인구"] / 1000).round(2)).to_csv(index=False))
    assert leaves(table)["천명"].sum() == pytest.approx((wanted["인구"] / 1000).round(2).sum())


def test_a_city_stays_with_its_districts_and_the_model_is_told(load, sent, folder):
    table = load(CITY)
    assert list(table.frame) == ["지역", "인구", "세대"]
    assert leaves(table)["지역"].tolist() == ["종로구", "중구", "송파구"]
    assert "leave out the rows whose 지역 is in" in str(sent(folder))


def test_the_model_is_told_of_the_added_column(sent, folder):
    census(1, 3)[0].to_csv(folder / "인구.csv", index=False)
    assert "leave out the rows where the added column 합계행 is True" in str(sent(folder))


def test_the_setting_keeps_or_drops_what_arithmetic_finds(load):
    kept, dropped = (load(CITY, settings=f'totals = "{way}"') for way in ("keep", "drop"))
    assert (len(kept.frame), len(dropped.frame)) == (4, 3)
    assert not warnings_of(kept) + warnings_of(dropped)


def test_areas_with_a_row_for_each_year_and_sex(load):
    random = np.random.default_rng(0)
    a, b, c, d = random.integers(100, 900, (4, 4))
    areas = {
        "España": a + b + c + d,
        "Norte": a + b,
        "Lugo": a,
        "León": b,
        "Sur": c + d,
        "Jaén": c,
        "Cádiz": d,
    }
    keys = ["2024,H", "2024,M", "2025,H", "2025,M"]
    lines = [f"{area},{key},{n}\n" for area, row in areas.items() for key, n in zip(keys, row, strict=True)]
    table = load("zona,año,sexo,casos\n" + "".join(lines))
    assert set(leaves(table)["zona"]) == {"Lugo", "León", "Jaén", "Cádiz"}


def test_totals_by_sex_within_totals_by_area(load):
    areas = {"경기": (5821, 5710), "수원": (3104, 2988), "성남": (1502, 1571), "용인": (1215, 1151)}
    lines = [f"{area},계,{m + f}\n{area},남,{m}\n{area},여,{f}\n" for area, (m, f) in areas.items()]
    assert leaves(load("지역,성별,인구\n" + "".join(lines)))["인구"].sum() == 5821 + 5710


def test_totals_that_share_a_label_need_no_added_column(load):
    lines = [f"{n}구,계,{n * 30 + 7}\n{n}구,남,{n * 13}\n{n}구,여,{n * 17 + 7}\n" for n in range(1, 20)]
    table = load("구,성별,인구\n" + "".join(lines))
    assert table.frame.shape == (57, 3)
    assert set(leaves(table)["성별"]) == {"남", "여"}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("data,opis,n\n2026-01-05,kawa,14.5\n2026-01-06,obiad,32\n2026-01-09,bilet,7.2\nRazem,,53.7\n", 3),
        ("ürün,n,tutar,fiyat\nçay,41,1230,30\nsu,17,187,11\nun,23,437,19\nToplam,81,1854,22.9\n", 3),
        ("kota,toko,n\nA,x,412\nA,y,377\nJumlah,,789\nB,z,158\nB,w,n/a\nB,v,243\nJumlah,,401\n", 5),
        ("item,n,m\nBrought forward,55,61\nFees,310,127\nGifts,42,95\nTotal income,352,222\nRent,9,8\n", 4),
        ("지점,구분,n,m\n가,a,11,5\n가,b,23,6\n나,a,35,7\n나,b,47,8\n합계,116,,\n전월,98,,\n", 4),
    ],
)
def test_certain_totals_are_set_aside_in_any_language(load, text, kept):
    table = load(text)
    assert len(table.frame) == kept
    assert not warnings_of(table)


def test_a_last_row_with_a_date_and_a_name_may_be_a_record(load):
    table = load(
        "date,what,n\n2026-01-05,a,114.52\n2026-01-06,b,832.07\n2026-01-09,c,7.2\n2026-01-31,d,953.79\n"
    )
    assert (len(table.frame), len(leaves(table))) == (4, 3)


def test_subtotals_above_a_grand_total_below_and_a_footer(load):
    text = "품목,n\n과일,731\n사과,412\n배,319\n채소,598\n무,141\n파,457\n합계,1329\n전년,1200\n증감률,10.8\n"
    table = load(text)
    assert leaves(table)["품목"].tolist() == ["사과", "배", "무", "파"]
    assert [notice.kind for notice in warnings_of(table)] == ["totals", "totals"]
    assert load(text, settings='footnotes = "keep"').frame["품목"].tolist()[-1] == "증감률"


def test_a_total_that_skips_a_row_still_fails_its_check(load):
    table = load("name,n,m\na,1207,311\nb,4519,877\nc,3301,502\nd,918,64\nTotal,8738,1443\n")
    assert len(table.frame) == 4
    assert {notice.kind for notice in warnings_of(table)} == {"checksum"}


@pytest.mark.parametrize("place", [0, 6_000])
def test_the_total_of_a_long_table_of_small_numbers(load, place):
    numbers = np.random.default_rng(0).integers(1, 6, 6_000)
    frame = pd.DataFrame({"이름": "가", "n": np.insert(numbers, place, numbers.sum())})
    table = load(frame.to_csv(index=False))
    assert (table.frame if place else leaves(table))["n"].sum() == numbers.sum()


def fibonacci(random, size):
    numbers = random.integers(1, 900, 2).tolist()
    while len(numbers) < min(size, 40):
        numbers.append(numbers[-1] + numbers[-2])
    return [np.resize(numbers, size)]


def orders(random, size):
    count, price = random.integers(1, 4, size), random.choice([5_900, 12_900, 18_800, 7_000], size)
    return [count, price, count * price, count * price // 11]


def balances(random, size):
    amounts = random.choice(random.normal(0, 200, 8).round(2), size)
    return [amounts, (1000 + amounts.cumsum()).round(2)]


ORDINARY = {
    "small integers": lambda random, size: random.integers(0, 6, (3, size)),
    "one column": lambda random, size: random.integers(1, 300, (1, size)),
    "mostly zeros": lambda random, size: (
        random.integers(1, 200, (2, size)) * (random.random((2, size)) < 0.3)
    ),
    "both signs": lambda random, size: random.integers(-500, 500, (1, size)),
    "a ranking": lambda random, size: [np.sort((random.pareto(1, size) * 20).astype(int))[::-1]],
    "running sums": lambda random, size: random.integers(0, 90, (2, size)).cumsum(axis=1),
    "doubling": lambda random, size: [random.integers(1, 50) * 2 ** np.minimum(np.arange(size), 35)],
    "fibonacci": fibonacci,
    "orders": orders,
    "balances": balances,
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_tables_raise_no_alarm(folder, kind):
    random = np.random.default_rng(0)
    for size in (4, 5, 6, 8, 12, 20, 50, 300, 3_000) * 2:
        columns = {f"n{place}": column for place, column in enumerate(ORDINARY[kind](random, size))}
        text = pd.DataFrame({"name": "a", **columns}).to_csv(index=False)
        (folder / "t.csv").write_text(text)
        (table,) = load_catalog(folder / "t.csv", Limits()).tables.values()
        assert len(table.frame) == size
        assert not [notice for notice in table.notices if notice.kind == "totals"], text


@pytest.mark.parametrize("cycle", [[1, 2, 3, 0], [1, 2, 3], [5, 10, 15, 30], [100, 200, 300]])
def test_a_column_that_counts_round_and_round_makes_no_totals(tmp_path, cycle):
    amounts = np.random.default_rng(0).integers(100, 20_000, 60)
    status = [None if row % 12 == 2 else "완료" for row in range(60)]
    orders = pd.DataFrame({"상태": status, "금액": amounts, "조": cycle * (60 // len(cycle))})
    orders.to_csv(tmp_path / "orders.csv", index=False)
    table = load_catalog(tmp_path, Limits()).tables["orders"]
    assert (len(table.frame), warnings_of(table)) == (60, [])
