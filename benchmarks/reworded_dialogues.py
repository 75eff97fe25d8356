"""The five-question reference dialogue in five new wordings a language, without column descriptions.

The questions are model-written and the answers model-labelled, computed by plain pandas. They are held
out: do not tune to them. Each asks for stock, reorder point, whether to order, how many, and mean rating.
"How many" presumes a shortfall, so the dialogues are about the four products that have one.
"""

import shutil
from pathlib import Path

import pandas as pd

from threadframe._evaluation.dialogues import Dialogue, Question
from threadframe._sample_shop import sample_data, sample_today

WORDINGS = {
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


def dialogues(folder: Path) -> list[Dialogue]:
    """Copies the sample shop into `folder`: the tables, and the policy that says how many to order."""
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / "threadframe.toml").exists():
        raise ValueError(f"{folder} holds a threadframe.toml. Give an empty folder.")
    for file in [*sample_data().glob("*.csv"), sample_data() / "policy.md"]:
        shutil.copyfile(file, folder / file.name)
    return [
        Dialogue(
            id=f"reworded-{name}",
            tables=[folder.absolute()],
            today=sample_today(),
            turns=[
                Question(question=question, answer=[[answer]])
                for question, answer in zip(questions, _answers(folder, product), strict=True)
            ],
        )
        for name, (product, questions) in WORDINGS.items()
    ]


def _answers(folder: Path, product: str) -> list[float]:
    held = pd.read_csv(folder / "inventory.csv", index_col="product_id").loc[product]
    ratings = pd.read_csv(folder / "reviews.csv").groupby("product_id")["rating"].mean()
    stock, reorder_point = int(held["stock"]), int(held["reorder_point"])
    return [stock, reorder_point, stock < reorder_point, reorder_point - stock, float(ratings[product])]
