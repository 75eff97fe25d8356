"""Write the sample shop: python scripts/make_sample.py [FOLDER]. Every run gives the same bytes."""

from __future__ import annotations

import argparse
import csv
import random
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

SEED = 20261115
FIRST_DAY = date(2026, 8, 1)
LAST_DAY = date(2026, 11, 15)
REGIONS = ["Seoul"] * 4 + ["Busan", "Busan", "Incheon", "Daegu"]
QUANTITIES = [1] * 5 + [2, 2, 2, 3, 4]


class Product(NamedTuple):
    product_id: str
    name: str
    name_en: str
    category: str
    price: int
    stock: int
    reorder_point: int
    ratings: str
    """One digit a review. They are fixed so that every mean is exact at one decimal, and distinct."""


PRODUCTS = [
    Product("P0001", "무선 이어폰", "wireless earbuds", "electronics", 89_000, 64, 25, "5555544444"),
    Product("P0002", "블루투스 스피커", "bluetooth speaker", "electronics", 59_000, 41, 15, "5554444443"),
    Product("P0003", "스마트워치", "smartwatch", "electronics", 249_000, 3, 30, "5544444332"),
    Product("P0004", "보조 배터리", "power bank", "electronics", 32_000, 118, 40, "5544443332"),
    Product("P0005", "텀블러", "tumbler", "kitchen", 18_000, 152, 50, "5555555444"),
    Product("P0006", "프라이팬", "frying pan", "kitchen", 42_000, 14, 20, "5444433332"),
    Product("P0007", "전기 주전자", "electric kettle", "kitchen", 36_000, 57, 24, "5555444443"),
    Product("P0008", "요가 매트", "yoga mat", "sports", 27_000, 73, 35, "5554444433"),
    Product("P0009", "러닝화", "running shoes", "sports", 119_000, 11, 45, "5555554444"),
    Product("P0010", "등산 배낭", "hiking backpack", "sports", 78_000, 38, 18, "5555544443"),
    Product("P0011", "탁상 조명", "desk lamp", "home", 45_000, 49, 22, "5544444433"),
    Product("P0012", "가습기", "humidifier", "home", 67_000, 9, 28, "4444333321"),
]

SETTINGS = """\
# What the columns mean, in the words that people ask with.

[files."inventory.csv".descriptions]
stock = "Units left now / 재고, 남아 있는 개수"
reorder_point = "Reorder level / 재주문 기준"

[files."orders.csv".descriptions]
quantity = "Units sold / 판매량, 주문 수량"
amount = "Sales revenue / 매출 금액"
region = "Delivery region / 배송 지역"

[files."products.csv".descriptions]
category = "Category / 카테고리, 분류"
price = "List price / 가격"

[files."reviews.csv".descriptions]
rating = "Stars, 1 to 5 / 평점, 별점"

# The reordering policy, as definitions. Each is a column that every question can use.

[[definitions]]
name = "needs_reorder"
table = "inventory"
sql = "stock < reorder_point"
meaning = "Low on stock / 재고 부족, 발주 필요"

[[definitions]]
name = "shortfall"
table = "inventory"
sql = "greatest(reorder_point - stock, 0)"
meaning = "Units to order / 발주 수량"
"""
POLICY = """\
# Shop policy / 운영 정책

## Reordering / 발주

Order a product when its stock is below its reorder point. Order up to the reorder point: \
the quantity to order is the reorder point minus the stock.

재고가 재주문 기준보다 적으면 발주한다. 재주문 기준까지 채운다: 발주 수량은 재주문 기준에서 재고를 뺀 값이다.

## Returns / 반품

Customers may return an unused product within 14 days of delivery.

사용하지 않은 상품은 받은 날부터 14일 안에 반품할 수 있다.

## Currency / 통화

Prices and amounts are in Korean won.

가격과 금액의 단위는 원이다.
"""


def write_shop(folder: Path) -> None:
    generator = random.Random(SEED)

    def pick(choices: Sequence):
        # Of the generator's methods, only random() is promised to stay the same across Python versions.
        return choices[int(generator.random() * len(choices))]

    days = [FIRST_DAY + timedelta(offset) for offset in range((LAST_DAY - FIRST_DAY).days + 1)]
    orders = []
    for day in days:
        for _ in range(pick(range(2, 7))):
            product, quantity = pick(PRODUCTS), pick(QUANTITIES)
            orders.append((day, product.product_id, quantity, quantity * product.price, pick(REGIONS)))
    reviews = []
    for product in PRODUCTS:
        first_sale = min(order[0] for order in orders if order[1] == product.product_id)
        later_days = [day for day in days if day > first_sale]
        reviews += [(pick(later_days), product.product_id, int(rating)) for rating in product.ratings]

    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "products.csv", "product_id name name_en category price", (p[:5] for p in PRODUCTS))
    write_csv(
        folder / "inventory.csv",
        "product_id stock reorder_point",
        ((p.product_id, p.stock, p.reorder_point) for p in PRODUCTS),
    )
    write_csv(
        folder / "orders.csv",
        "order_id order_date product_id quantity amount region",
        ((f"ORD{number:04}", *order) for number, order in enumerate(orders, 1)),
    )
    write_csv(
        folder / "reviews.csv",
        "review_id review_date product_id rating",
        ((f"REV{number:04}", *review) for number, review in enumerate(sorted(reviews), 1)),
    )
    (folder / "threadframe.toml").write_text(SETTINGS, encoding="utf-8", newline="\n")
    (folder / "policy.md").write_text(POLICY, encoding="utf-8", newline="\n")


def write_csv(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "data")
    write_shop(parser.parse_args().folder)
