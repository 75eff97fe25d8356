"""The five-question reference dialogue in five new wordings a language, without column descriptions.

The questions are model-written and the answers model-labelled, computed by plain pandas. Do not tune to
the held-out ones. Each asks for stock, reorder point, whether to order, how many, and mean rating.
"How many" presumes a shortfall, so the dialogues are about the four products that have one.
"""

import shutil
import tomllib
from pathlib import Path

import pandas as pd
import tomli_w

from threadframe._evaluation.dialogues import Dialogue, DialogueTurn
from threadframe._sample_shop import sample_data, sample_today

TUNING = {
    "en-1": (
        "P0009",
        [
            "How are we doing on running shoes? I need the number on hand.",
            "At what level are we supposed to restock them?",
            "Is it time to buy more, then?",
            "What quantity should I put on the order?",
            "How do customers rate them, on average?",
        ],
    ),
    "en-2": (
        "P0012",
        [
            "humidifier stock pls",
            "reorder threshold?",
            "should i reorder",
            "how many units",
            "avg review score for it?",
        ],
    ),
    "en-3": (
        "P0006",
        [
            "Could you tell me how many frying pans we currently have?",
            "Thanks. And the level at which they get reordered?",
            "Does that mean a purchase order is due?",
            "How many would it take to get back to that level?",
            "Lastly, what is their mean star rating?",
        ],
    ),
    "en-4": (
        "P0003",
        [
            "Check the inventory count for the smartwatch.",
            "Now pull up its restock point.",
            "Tell me whether it needs replenishing.",
            "Work out the amount we should bring in.",
            "Average its review ratings too.",
        ],
    ),
    "en-5": (
        "P0012",
        [
            "What've we got left of item P0012?",
            "And what's the minimum before we reorder that one?",
            "Are we under it?",
            "OK, so how many do I get from the supplier?",
            "By the way, how many stars does it average?",
        ],
    ),
    "ko-1": (
        "P0009",
        [
            "러닝화 재고 얼마나 있나요?",
            "몇 개 밑으로 떨어지면 다시 주문하게 돼 있어요?",
            "그럼 지금 주문 넣어야 하나요?",
            "몇 켤레 넣으면 될까요?",
            "이 상품 별점은 평균 몇 점이에요?",
        ],
    ),
    "ko-2": (
        "P0012",
        [
            "가습기 몇대 남음?",
            "재주문점은",
            "발주해야됨?",
            "몇대?",
            "리뷰 점수 평균은 어때",
        ],
    ),
    "ko-3": (
        "P0006",
        [
            "프라이팬의 현재 보유 수량을 확인해 주십시오.",
            "해당 품목의 발주 기준 수량은 어떻게 됩니까?",
            "추가 발주 대상에 해당합니까?",
            "필요한 발주량을 계산해 주십시오.",
            "고객 평점 평균도 함께 부탁드립니다.",
        ],
    ),
    "ko-4": (
        "P0003",
        [
            "워치 창고에 몇 개나 있지?",
            "걔는 리오더 포인트가 몇이더라",
            "더 들여와야 되는 거야?",
            "기준까지 채우려면 몇 개 시켜야 해?",
            "참, 후기 별점은 평균 얼마 나와?",
        ],
    ),
    "ko-5": (
        "P0006",
        [
            "P0006 잔여 수량 좀 봐줘요",
            "이거 재발주 기준선이 몇 개죠?",
            "그럼 보충해야 하는 상태인가요?",
            "모자란 만큼 시키면 몇 개예요?",
            "산 사람들이 평균 몇 점 줬어요?",
        ],
    ),
}
HELD_OUT = {
    "en-1": (
        "P0006",
        [
            "Do you know how many frying pans are sitting in the warehouse?",
            "How low can that go before we reorder?",
            "Have we hit that yet?",
            "How many should I buy to make up the difference?",
            "What do reviewers give it on average?",
        ],
    ),
    "en-2": (
        "P0009",
        [
            "running shoes - units in stock?",
            "and the reorder level",
            "need to restock?",
            "by how many",
            "mean rating?",
        ],
    ),
    "en-3": (
        "P0012",
        [
            "I'd like to know our current supply of humidifiers.",
            "What threshold triggers a new order for them?",
            "Would you say we have to replenish?",
            "How large should that replenishment be?",
            "Finally, how well are they rated on average?",
        ],
    ),
    "en-4": (
        "P0003",
        [
            "Give me the remaining stock for product P0003.",
            "Show the point where we reorder it.",
            "Is it running too low?",
            "Calculate how many we are short.",
            "Also get its average review rating.",
        ],
    ),
    "en-5": (
        "P0009",
        [
            "Hey, how many pairs of running shoes have we still got?",
            "What's the cutoff for reordering those?",
            "So should I be placing an order?",
            "Right, how many pairs then?",
            "And what kind of stars do they get, on average?",
        ],
    ),
    "ko-1": (
        "P0012",
        [
            "가습기 지금 재고가 어떻게 돼요?",
            "재고가 얼마 아래면 재주문하나요?",
            "그러면 주문이 필요한 상황이에요?",
            "몇 대를 주문하면 돼요?",
            "이 제품 평점은 평균적으로 어때요?",
        ],
    ),
    "ko-2": (
        "P0003",
        [
            "스마트워치 남은 거 몇개",
            "발주 기준은?",
            "시켜야 하나",
            "얼마나?",
            "별점 평균도",
        ],
    ),
    "ko-3": (
        "P0009",
        [
            "러닝화의 창고 재고 현황을 알려 주시기 바랍니다.",
            "이 품목에 설정된 재주문 시점 수량은 얼마입니까?",
            "현재 발주가 필요합니까?",
            "부족한 수량은 몇 개입니까?",
            "리뷰 평균 점수도 조회해 주십시오.",
        ],
    ),
    "ko-4": (
        "P0006",
        [
            "프라이팬 아직 몇 개 있어?",
            "그거 몇 개부터 다시 들여놓는 거였지?",
            "그럼 채워 넣어야겠네?",
            "몇 개 더 사면 돼?",
            "근데 손님들 평점은 평균 몇이야?",
        ],
    ),
    "ko-5": (
        "P0012",
        [
            "P0012 현재고 확인 부탁해요",
            "얘 재주문 포인트는요?",
            "지금 발주 들어가야 되나요?",
            "발주 수량은 몇 개로 할까요?",
            "후기 평균 별점은 몇 점인가요?",
        ],
    ),
}


def dialogues(folder: Path, *, with_definitions: bool = False) -> dict[str, list[Dialogue]]:
    """Copies the sample shop into `folder`: the tables, and the policy that says how many to order.

    Its column descriptions are always left out. `with_definitions` adds the policy as definitions too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / "threadframe.toml").exists():
        raise ValueError(f"{folder} holds a threadframe.toml. Give an empty folder.")
    for file in [*sample_data().glob("*.csv"), sample_data() / "policy.md"]:
        shutil.copyfile(file, folder / file.name)
    if with_definitions:
        settings = tomllib.loads((sample_data() / "threadframe.toml").read_text("utf-8"))
        text = tomli_w.dumps({"definitions": settings["definitions"]})
        (folder / "threadframe.toml").write_text(text, "utf-8")
    return {"held-out": _labelled(HELD_OUT, folder), "tuning": _labelled(TUNING, folder)}


def _labelled(wordings: dict[str, tuple[str, list[str]]], folder: Path) -> list[Dialogue]:
    return [
        Dialogue(
            id=f"reworded-{name}",
            tables=[folder.absolute()],
            today=sample_today(),
            turns=[
                DialogueTurn(question=question, answer=[[answer]])
                for question, answer in zip(questions, _answers(folder, product), strict=True)
            ],
        )
        for name, (product, questions) in wordings.items()
    ]


def _answers(folder: Path, product: str) -> list[float]:
    held = pd.read_csv(folder / "inventory.csv", index_col="product_id").loc[product]
    ratings = pd.read_csv(folder / "reviews.csv").groupby("product_id")["rating"].mean()
    stock, reorder_point = int(held["stock"]), int(held["reorder_point"])
    return [stock, reorder_point, stock < reorder_point, reorder_point - stock, float(ratings[product])]
