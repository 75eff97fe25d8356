"""A store that an earlier release wrote opens, and its conversation carries on."""

import shutil
from pathlib import Path

import pandas as pd
from scripted import assert_well_formed, scripted
from serving import obey, questions, running

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store-1"
# The store was written on Python 3.11. `tally` is a pickle that holds no code, which any version can read.
EXPECTED = {
    "list(low.name)": ["시계", "컵"],
    "[str(bands.index[0]), int(bands.iloc[0])]": ["(0, 10]", 2],
    "[str(monthly.index[1]), bool(monthly.isna().iloc[1])]": ["2026-02", True],
    "plain == {'이름': ('시계', 3), 'tags': {'a'}, 'price': Decimal('1.10')}": True,
    "moment.isoformat()": "2026-01-02T00:00:00+00:00",
    "grid.tolist()": [[0, 1, 2], [3, 4, 5]],
    "tally.most_common(1)": [("a", 2)],
    "shortfall(math.isqrt(9))": 27,
}


def test_a_store_in_format_1_carries_on(open_analyst, home):
    home.mkdir()
    shutil.copy(FIXTURE / "threadframe.sqlite", home)
    model = scripted(script=obey)
    analyst = open_analyst(model, {"stock": pd.read_csv(FIXTURE / "stock.csv")}, private_columns=["owner"])
    user = {"user_id": "민지"}

    history = analyst.history("재고", **user)
    assert list(history[0].df["owner"]) == ["김하늘", "이도윤"]
    assert history[1].charts[0].read_bytes().startswith(b"\x89PNG")
    assert history[-1].answer == "A1은 3개입니다."
    assert [turn.number for turn in analyst.recall("그래프", "재고", **user)] == [2]
    assert [(note.key, note.turn) for note in analyst.notes(**user)] == [("단위", 3), ("low stock", None)]
    assert questions(analyst, "default") == ["Hello"]

    turn = analyst.ask(running(f"repr([{', '.join(EXPECTED)}])"), "재고", **user)

    assert (turn.number, turn.df.iloc[0, 0]) == (len(history) + 1, repr(list(EXPECTED.values())))
    assert_well_formed(model.requests[-1])
    for kept in ("low에 모았다", "A1은 3개입니다.", "금액은 만원 단위로", "under 10 units"):
        assert kept in model.last_prompt
    analyst.undo("재고", **user)
    assert analyst.undo("재고", **user).question == "A1은 몇 개야?"
