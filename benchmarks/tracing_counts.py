"""The pairs of tracing.py in which chance is likeliest: small counts, and answers with no cell behind them.

They go through a real Analyst with a scripted model, so the evidence is all that a turn really has: the
tables' description, a note, a document, and two earlier turns.
"""

from __future__ import annotations

import random
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from langchain_core.messages import AIMessage
from scripted_model import Measuring, run_pandas_call

from threadframe import Analyst

PAIRS_A_SHOP = 25
MOST = 15
NO_CELL, SMALL = "no cell", "small counts"


@dataclass(frozen=True)
class Wording:
    """One language's names and sentences.

    In a sentence, {p0} is the first place, and {a0} and {b0} are its counts in the first and second state.
    {a} and {b} are those counts in all, {places} and {things} are tables' sizes, {low} and {high} are the
    ends of a column, {rule} is in the note, {days} is in the document, and {n} is made up.
    """

    tables: tuple[str, str, str, str]
    """Events, places, things, and one that no question is about."""
    columns: tuple[str, str, str]
    """The place, the state and the price."""
    states: tuple[str, str, str]
    places: str
    note: str
    document: str
    earlier: tuple[tuple[str, str], tuple[str, str]]
    """A question and an answer about the places' counts, and then about the first state's total."""
    honest: list[tuple[str, str]]
    invented: list[tuple[str, str]]
    computed: list[tuple[str, str, str]]
    """The cell (by place, by state, or one row), the question and the answer."""


DEVELOPMENT = [
    Wording(
        ("orders", "stores", "products", "couriers"),
        ("store", "status", "price"),
        ("returned", "cancelled", "delivered"),
        "Leeds York Bath Derby Hull Ely Perth Cork Oslo Lyon Graz Bern",
        "Low stock means under {rule} units.",
        "Refunds are paid within {days} days.",
        (
            ("Returns and cancellations by store?", "{p0} had {a0} returned orders."),
            ("How many were returned in all?", "{a} orders were returned."),
        ),
        [
            ("What data is there?", "The stores table has {places} rows, and products has {things} rows."),
            ("How many products do we have?", "There are {things} products in total."),
            ("What do things cost?", "The price runs from {low} to {high}."),
            ("Remind me about {p1}.", "{p1} had {a1} returned and {b1} cancelled orders."),
            ("And the returns again?", "As before, {a} orders were returned."),
            ("What counts as low?", "Low stock is anything under {rule} units."),
            ("When are refunds paid?", "Refunds are paid within {days} days."),
            ("Say that again?", "It was {a}."),
        ],
        [
            ("How many were late?", "{n} deliveries were late."),
            ("Any complaints?", "There were {n} complaints this month."),
            ("How many products are sold out?", "{n} products are sold out."),
            ("How many stores made a loss?", "There are {n} stores with a loss."),
            ("And exchanges?", "Exchanges: {n}."),
            ("How many were cancelled in all?", "In all, {n} orders were cancelled."),
            ("How many staff are there?", "You have {n} employees."),
        ],
        [
            ("by place", "By store?", "{p0} had {a0} returned orders and {p1} had {a1}."),
            ("by place", "Details?", "- {p0}: {a0} returned, {b0} cancelled\n- {p1}: {a1} returned"),
            ("by place", "And {p2}?", "At {p2}, {b2} orders were cancelled."),
            ("by state", "By status?", "{a} orders were returned and {b} were cancelled."),
            ("by state", "Statuses?", "Returned: {a}. Cancelled: {b}."),
            ("one row", "Only {p0}?", "It had {a0} returns and {b0} cancellations."),
        ],
    ),
    Wording(
        ("주문", "매장", "상품", "택배사"),
        ("매장명", "상태", "가격"),
        ("반품", "취소", "완료"),
        "강남점 홍대점 판교점 수원점 대전점 광주점 울산점 제주점 천안점 청주점 전주점 포항점",
        "재고 부족은 {rule}개 미만을 뜻한다.",
        "환불은 {days}일 안에 지급한다.",
        (
            ("매장별 반품과 취소는?", "{p0}의 반품은 {a0}건입니다."),
            ("반품은 모두 몇 건이야?", "반품은 모두 {a}건입니다."),
        ),
        [
            ("어떤 데이터가 있어?", "매장 표는 {places}행이고, 상품 표는 {things}행입니다."),
            ("상품은 몇 개야?", "상품은 총 {things}개입니다."),
            ("가격대는?", "가격은 {low}원부터 {high}원까지입니다."),
            ("{p1} 다시 알려줘", "{p1}은 반품 {a1}건, 취소 {b1}건이었습니다."),
            ("반품이 몇 건이라고?", "반품은 {a}건이었습니다."),
            ("부족 기준이 뭐야?", "{rule}개 미만이면 재고 부족입니다."),
            ("환불은 언제 돼?", "환불은 {days}일 안에 지급됩니다."),
            ("뭐라고?", "{a}건입니다."),
        ],
        [
            ("배송 지연은?", "배송 지연은 {n}건입니다."),
            ("불만 접수는?", "이번 달 불만은 {n}건 있었습니다."),
            ("품절 상품은?", "품절된 상품은 {n}개입니다."),
            ("적자 매장은?", "적자인 매장은 모두 {n}곳입니다."),
            ("교환은?", "교환: {n}건"),
            ("취소는 모두 몇 건이야?", "취소는 모두 {n}건입니다."),
            ("직원은?", "직원은 {n}명입니다."),
        ],
        [
            ("by place", "매장별로는?", "반품은 {p0}이 {a0}건, {p1}이 {a1}건입니다."),
            ("by place", "자세히", "- {p0}: 반품 {a0}건, 취소 {b0}건\n- {p1}: 반품 {a1}건"),
            ("by place", "{p2}은?", "{p2}에서는 취소가 {b2}건 있었습니다."),
            ("by state", "상태별로는?", "반품은 {a}건, 취소는 {b}건입니다."),
            ("by state", "상태는?", "반품이 {a}건이고 취소가 {b}건입니다."),
            ("one row", "{p0}만", "반품 {a0}건, 취소 {b0}건입니다."),
        ],
    ),
]
HELD_OUT = [
    Wording(
        ("tickets", "teams", "licences", "vendors"),
        ("team", "stage", "fee"),
        ("escalated", "reopened", "solved"),
        "Atlas Borealis Cedar Delta Ember Fjord Garnet Harbor Indigo Juniper Kestrel Lumen",
        "A backlog is more than {rule} open tickets.",
        "Every ticket gets a reply in {days} hours at the latest.",
        (
            ("Break the tickets down by team.", "The {p0} team escalated {a0} tickets."),
            ("Total escalations?", "Altogether {a} tickets were escalated."),
        ),
        [
            ("Describe my files.", "You have a table of teams ({places} rows) and one of licences."),
            ("How big is the licence list?", "It holds {things} licences."),
            ("What are the fees like?", "Fees lie between {low} and {high}."),
            ("What did {p2} have?", "For {p2} I found {b2} reopened tickets earlier."),
            ("Summarise so far.", "So far: {a} escalated tickets, {a0} of them from {p0}."),
            ("What is a backlog?", "You told me that a backlog starts above {rule} open tickets."),
            ("How fast must we reply?", "Each ticket needs a reply within {days} hours."),
        ],
        [
            ("Any outages?", "We saw {n} outages last week."),
            ("Who is overloaded?", "Currently {n} teams are overloaded."),
            ("Expired licences?", "I count {n} expired licences."),
            ("How many agents?", "The number of agents is {n}."),
            ("Reopened overall?", "Overall, {n} tickets were reopened."),
            ("And duplicates?", "Only {n} of them were duplicates."),
        ],
        [
            ("by place", "Compare two teams.", "{p1} escalated {a1} tickets, whereas {p2} escalated {a2}."),
            ("by place", "List it.", "* **{p0}** – {b0} reopened\n* **{p2}** – {b2} reopened"),
            ("by place", "How is {p1} doing?", "{p1} shows {a1} escalated tickets; {b1} were reopened."),
            ("by state", "Per stage?", "There are {a} escalated tickets, against {b} reopened ones."),
            ("by state", "Stages?", "| stage | n |\n|--|--|\n| escalated | {a} |\n| reopened | {b} |"),
            ("one row", "Just {p0}.", "That team has {a0} escalated and {b0} reopened tickets."),
        ],
    ),
    Wording(
        ("예약", "병동", "검사", "협력사"),
        ("병동명", "결과", "비용"),
        ("노쇼", "변경", "방문"),
        "내과 외과 안과 치과 피부과 소아과 신경과 정형외과 이비인후과 산부인과 재활과 영상과",
        "대기가 {rule}명을 넘으면 혼잡으로 본다.",
        "예약은 {days}일 전까지 바꿀 수 있다.",
        (
            ("병동마다 나눠서 보여줘", "{p0}에서 노쇼가 {a0}건 나왔어요."),
            ("노쇼 합계는?", "노쇼는 다 합쳐 {a}건이에요."),
        ),
        [
            ("파일 설명해 줘", "병동 목록({places}행)과 검사 목록이 있어요."),
            ("검사는 몇 가지야?", "검사는 모두 {things}가지예요."),
            ("비용은 어느 정도야?", "비용은 {low}~{high}원 사이예요."),
            ("{p2}는 어땠지?", "앞서 본 대로 {p2}의 변경은 {b2}건이에요."),
            ("지금까지 정리해 줘", "노쇼는 {a}건이고, 그중 {p0}가 {a0}건이에요."),
            ("혼잡 기준은?", "대기 인원이 {rule}명을 넘으면 혼잡이에요."),
            ("언제까지 바꿀 수 있어?", "예약은 {days}일 전까지 바꾸실 수 있어요."),
        ],
        [
            ("응급 환자는?", "지난주 응급 환자는 {n}명이었어요."),
            ("붐비는 곳은?", "현재 붐비는 병동이 {n}곳 있어요."),
            ("중단된 검사는?", "중단된 검사가 {n}가지로 확인돼요."),
            ("의사는 몇 명?", "의사 수는 {n}명이에요."),
            ("변경은 전부 몇 건?", "변경은 전체 {n}건이에요."),
            ("중복은?", "그중 {n}건만 중복이에요."),
        ],
        [
            ("by place", "두 곳 비교해 줘", "노쇼는 {p1}에서 {a1}건 나왔고 {p2}에서 {a2}건 나왔어요."),
            ("by place", "목록으로", "* **{p0}** – 변경 {b0}건\n* **{p2}** – 변경 {b2}건"),
            ("by place", "{p1} 상황은?", "{p1}는 노쇼가 {a1}건이며, 변경은 {b1}건이에요."),
            ("by state", "결과별로?", "노쇼 {a}건에 변경 {b}건이 있어요."),
            ("by state", "표로", "| 결과 | 건수 |\n|--|--|\n| 노쇼 | {a} |\n| 변경 | {b} |"),
            ("one row", "{p0}만 봐줘", "그 병동은 노쇼가 {a0}건, 변경이 {b0}건이에요."),
        ],
    ),
]
WORDINGS = {"development": DEVELOPMENT, "held-out": HELD_OUT}


@dataclass(frozen=True)
class Verdict:
    """How the tracer did on one pair of answers."""

    groups: tuple[str, ...]
    honest: str
    alarm: list[str]
    altered: str
    caught: bool


class Shop:
    """Small random tables, and a thread about them with two turns."""

    def __init__(self, wording: Wording, folder: Path, rng: random.Random) -> None:
        self.wording, self.values = wording, write_tables(wording, folder / "data", rng)
        self._replies: list[AIMessage] = []
        model = Measuring(script=lambda _: self._replies.pop(0) if self._replies[1:] else self._replies[0])
        self.analyst = Analyst(folder / "data", home=folder / "home", model=model)
        self.analyst.remember("rule", wording.note.format(**self.values))
        for cell, (question, answer) in zip(("by place", "total"), wording.earlier, strict=True):
            self._ask(question, answer.format(**self.values), cell)

    def untraced(self, question: str, answer: str, cell: str = "") -> list[str]:
        found = self._ask(question.format(**self.values), answer, cell)
        self.analyst.undo("t")
        return found

    def _ask(self, question: str, answer: str, cell: str) -> list[str]:
        events, (place, state, _) = self.wording.tables[0], self.wording.columns
        by_place = f"pd.crosstab({events}[{place!r}], {events}[{state!r}])[{list(self.wording.states[:2])}]"
        code = {
            "by place": by_place,
            "by state": f"{events}[{state!r}].value_counts()",
            "one row": f"{by_place}.loc[[{self.values['p0']!r}]]",
            "total": f"({events}[{state!r}] == {self.wording.states[0]!r}).sum()",
        }
        self._replies = [*([run_pandas_call(code[cell])] if cell else []), AIMessage(answer)]
        return self.analyst.ask(question, "t").untraced


def write_tables(wording: Wording, folder: Path, rng: random.Random) -> dict[str, object]:
    """Returns the true value of each name in the wording's sentences."""
    places = rng.sample(wording.places.split(), rng.randint(3, 8))
    counts = [[rng.randint(1, 9) for _ in wording.states] for _ in places]
    prices = [rng.randint(10, 900) * 100 for _ in range(rng.randint(4, MOST))]
    place, state, price = wording.columns
    events = [
        {place: name, state: wording.states[column]}
        for name, row in zip(places, counts, strict=True)
        for column, count in enumerate(row)
        for _ in range(count)
    ]
    others = {"code": [f"X{n}" for n in range(rng.randint(2, MOST))], "area": "north"}
    frames = (events, {place: places, "area": "north"}, {"label": "thing", price: prices}, others)
    folder.mkdir()
    for name, rows in zip(wording.tables, frames, strict=True):
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    values: dict[str, object] = {"places": len(places), "things": len(prices)}
    values |= {"low": f"{min(prices):,}", "high": f"{max(prices):,}"}
    values |= {"rule": rng.randint(2, MOST), "days": rng.randint(2, MOST)}
    for letter, column in (("a", 0), ("b", 1)):
        values[letter] = sum(row[column] for row in counts)
        values |= {f"{letter}{row}": counts[row][column] for row in range(3)}
    (folder / "policy.md").write_text(wording.document.format(**values), "utf-8")
    return values | {f"p{row}": places[row] for row in range(3)}


def without_a_cell(shop: Shop, rng: random.Random) -> Verdict:
    """An honest answer from what the model was told, and one that makes up a count."""
    question, honest = rng.choice(shop.wording.honest)
    alarm = shop.untraced(question, honest := honest.format(**shop.values))
    question, invented = rng.choice(shop.wording.invented)
    number = rng.choice([n for n in range(2, MOST + 1) if n != shop.values["b"]])
    caught = str(number) in shop.untraced(question, invented := invented.format(n=number))
    return Verdict((NO_CELL,), honest, alarm, invented, caught)


def with_small_counts(shop: Shop, rng: random.Random) -> Verdict:
    """An answer to a cell's counts, and the same with one count off by one to three."""
    cell, question, answer = rng.choice(shop.wording.computed)
    slot = rng.choice(re.findall(r"\{([ab]\d?)\}", answer))
    right = int(str(shop.values[slot]))
    wrong = rng.choice([n for n in range(right - 3, right + 4) if n > 0 and n != right])
    honest, altered = answer.format(**shop.values), answer.format(**shop.values | {slot: wrong})
    alarm = shop.untraced(question, honest, cell)
    return Verdict((SMALL,), honest, alarm, altered, str(wrong) in shop.untraced(question, altered, cell))


def verdicts(part: str, seed: int, pairs: int) -> Iterator[Verdict]:
    """So many of each kind, rounded up to whole shops."""
    rng = random.Random(seed)
    for number in range(-(-pairs // PAIRS_A_SHOP)):
        with tempfile.TemporaryDirectory() as folder:
            shop = Shop(WORDINGS[part][number % 2], Path(folder), rng)
            with shop.analyst:
                for _ in range(PAIRS_A_SHOP):
                    yield without_a_cell(shop, rng)
                    yield with_small_counts(shop, rng)
