"""What both halves of korean_dialogues.py are written with. It holds no question."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd

SUBWAY = "public-files/korean/subwayfee.csv"
DAILY_WEATHER = "public-files/korean/seoul.csv"
# A blank header cell misnames every column after 최고기온(℃), so none of those is asked about.
MONTHLY_WEATHER = "public-files/korean/winter.csv"
CRIME = "public-files/korean/02. crime_in_Seoul.csv"
AGES = "public-files/korean/population_in_seoul.csv"
HOUSEHOLDS = "public-files/excel/01. population_in_Seoul.xls"
FUEL = "public-files/excel/지역_위치별(주유소).xls"

SHOP = "shop-exports"
STOCK = "shop-exports/재고현황.csv"
ORDERS = "shop-exports/주문내역.csv"
CUSTOMERS = "shop-exports/고객.csv"
SUPPLIERS = "shop-exports/supplier_prices.csv"
WAREHOUSES = "shop-exports/창고입출고.xlsx"

SHOP_TODAY = date(2026, 11, 16)
WEATHER_TODAY = date(2025, 9, 24)

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Case:
    id: str
    files: list[str]
    turns: dict[str, Callable[[Any], Any]]
    """Each question, and what computes its answer: a value, a Series of values, or a DataFrame.

    The function is given the table if the files hold only one, and otherwise all of them by name.
    """
    today: date | None = None


def top(table: pd.DataFrame, column: str, count: int = 1) -> pd.DataFrame:
    return _untied(table.nlargest(count, column, keep="all"), count)


def bottom(table: pd.DataFrame, column: str, count: int = 1) -> pd.DataFrame:
    return _untied(table.nsmallest(count, column, keep="all"), count)


def sums(table: pd.DataFrame, by: str, column: str) -> pd.DataFrame:
    return table.groupby(by, as_index=False)[column].sum()


def during(table: pd.DataFrame, period: str) -> pd.DataFrame:
    """The rows whose only date column is in a year, month or day: "2026", "2026-10" or "2026-10-03"."""
    (column,) = table.select_dtypes("datetime")
    return table[table[column].dt.strftime("%Y-%m-%d").str.startswith(period)]


def completed(orders: pd.DataFrame) -> pd.DataFrame:
    return orders.query("상태 == '완료'")


def with_products(tables: Tables, name: str = "주문내역") -> pd.DataFrame:
    return tables[name].merge(tables["재고현황"], on="상품코드", suffixes=("", "_재고"), validate="m:1")


def with_customers(tables: Tables) -> pd.DataFrame:
    return tables["주문내역"].merge(tables["고객"], on="고객번호", validate="m:1")


def _untied(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    if len(rows) != count:
        raise ValueError(f"{len(rows)} rows take the first {count} places, so no one answer is right.")
    return rows
