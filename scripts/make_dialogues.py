"""Write the dialogues that `threadframe eval` plays by default. Each gold answer is computed from data/."""
# ruff: noqa: E501

import json
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
TABLES = ["inventory.csv", "orders.csv", "products.csv", "reviews.csv"]
FILLERS = 50

inventory, orders, products, reviews = (pd.read_csv(ROOT / "data" / name) for name in TABLES)
today = pd.Timestamp(orders.order_date.max()) + pd.Timedelta(days=1)
shop = products.merge(inventory).set_index("product_id")


def units(product: str, months_back: int) -> int:
    month = str(today.to_period("M") - months_back)
    return orders[(orders.product_id == product) & orders.order_date.str.startswith(month)].quantity.sum()


def rating(product: str) -> float:
    return reviews[reviews.product_id == product].rating.mean()


def conversations() -> dict[str, list[tuple[str, str, object]]]:
    """English, Korean and the answer, which is None where the subject does not exist."""
    stock, point, price = shop.stock, shop.reorder_point, shop.price
    kitchen = shop[shop.category == "kitchen"]
    busan = orders[orders.region == "Busan"]
    return {
        "reference": [
            ("How many P0003 smartwatches are left?", "P0003 스마트워치 지금 몇 개 남아 있어?", stock.P0003),
            ("What is its reorder point?", "그건 재주문 기준이 얼마야?", point.P0003),
            ("So do we need to order?", "그러면 발주가 필요한 상황이야?", stock.P0003 < point.P0003),
            ("How many?", "얼마나 주문하면 돼?", point.P0003 - stock.P0003),
            ("And that product's average rating?", "그 제품 평균 평점도 알려줘", rating("P0003")),
        ],
        "switch": [
            ("What is the stock of P0003?", "P0003 재고는 몇 개야?", stock.P0003),
            ("And P0009?", "P0009는?", stock.P0009),
            ("What is its reorder point?", "그건 재주문 기준이 얼마야?", point.P0009),
        ],
        "last-month": [
            ("What quantity of P0005 was ordered this month?", "이번 달 P0005 주문 수량 합계는?", units("P0005", 0)),
            ("And last month?", "지난달은?", units("P0005", 1)),
        ],
        "unknown-id": [
            ("What is the price of P0011?", "P0011 가격은 얼마야?", price.P0011),
            ("And P0111?", "P0111은?", None),
        ],
        "narrowing": [
            ("Which product ids are in the kitchen category?", "kitchen 카테고리의 상품 id를 보여줘", kitchen.index),
            ("Only those priced over 30000.", "그중 가격이 30000 넘는 것만", kitchen[kitchen.price > 30_000].index),
            ("How many is that?", "그게 몇 개야?", (kitchen.price > 30_000).sum()),
        ],
        "evicted-price": [
            ("What is the price of P0007?", "P0007 가격은 얼마야?", price.P0007),
            ("Back to P0007: what is its stock?", "다시 P0007 말인데, 재고는 몇 개야?", stock.P0007),
        ],
        "evicted-rating": [
            ("What is the average rating of P0002?", "P0002 평균 평점은?", rating("P0002")),
            ("The same as I asked for P0002, but for P0010?", "아까 P0002에 물어본 걸 P0010으로 알려줘", rating("P0010")),
        ],
        "evicted-region": [
            ("How many orders came from Busan?", "Busan 주문은 몇 건이야?", len(busan)),
            ("What is the total amount of those Busan orders?", "그 Busan 주문들의 금액 합계는?", busan.amount.sum()),
        ],
        "evicted-name": [
            ("What does the humidifier cost?", "가습기 가격은?", price.P0012),
            ("Which category is that humidifier in?", "그 가습기는 어느 카테고리야?", shop.category.P0012),
        ],
        "evicted-list": [
            ("Which product ids are in the kitchen category?", "kitchen 카테고리의 상품 id를 보여줘", kitchen.index),
            ("What is the highest price in that kitchen list?", "아까 kitchen 목록에서 가장 높은 가격은?", kitchen.price.max()),
        ],
    }  # fmt: skip


def turn(question: str, answer: object, fillers: int) -> dict[str, object]:
    values = [] if answer is None else answer if isinstance(answer, pd.Index) else pd.Series([answer])
    extra = {"absent": answer is None, "fillers": fillers}
    return {"question": question, "answer": [[v] for v in values]} | {k: v for k, v in extra.items() if v}


def main(path: Path) -> None:
    lines = []
    for name, turns in conversations().items():
        for column, language in enumerate(("en", "ko")):
            played = [
                turn(row[column], row[2], FILLERS if place and name.startswith("evicted") else 0)
                for place, row in enumerate(turns)
            ]
            dialogue = {
                "id": f"{name}-{language}",
                "today": str(today.date()),
                "tables": ["."],
                "turns": played,
            }
            lines.append(json.dumps(dialogue, ensure_ascii=False) + "\n")
    path.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "src/threadframe/_evaluation/sample_shop.jsonl")
