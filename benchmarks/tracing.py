"""How many invented numbers are caught, and how many honest answers raise an alarm.

    python benchmarks/tracing.py [--part development|held-out] [--pairs N] [--count-pairs N] [--show N]

Each pair is one question, one cell output and two answers that differ in a single number.
tracing_counts.py adds small counts, and answers with no cell behind them. The two parts have
their own seeds, tables and templates. Change the tracer only with the development part in view.
"""

from __future__ import annotations

import argparse
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd
from tracing_counts import Verdict, verdicts

from threadframe._tracing.answer.tracer import Evidence, untraced_numbers

# A template is (kind of output, question, answer). {count0} is the count in row 0, and likewise money, share,
# score, change, id, name and date. {rows} is the number of rows, and {limit} a number that the user gave.
DEVELOPMENT = [
    ("scalar", "How many {id0} are left?", "{id0} has {count0} units left."),
    ("scalar", "Revenue last month?", "Revenue in October 2026 was {money0}."),
    ("scalar", "What share was returned?", "As of {date0}, {share0} of orders were returned."),
    ("scalar", "Its rating?", "The {name0} ({id0}) is rated {score0} out of 5."),
    ("scalar", "How did sales move?", "Sales in Q3 {change0} against the 2nd quarter."),
    ("record", "Tell me about {id0}.", "{id0}: stock {count0}, revenue {money0}, rating {score0}/5."),
    ("table", "Which are under {limit}?", "{rows} products are under {limit}. {id0} has {count0}."),
    ("table", "Best sellers?", "1. {name0}: {money0}\n2. {name1}: {money1}\n3. {name2}: {money2}"),
    ("table", "Compare them.", "{id0} sold {count0} units on {date0}, while {id1} sold {count1}."),
    ("table", "Return rates?", "Returns run from {share0} ({name0}) to {share1} ({name1})."),
    (
        "table",
        "Show a table.",
        "| # | id | qty |\n|--|--|--|\n| 1 | {id0} | {count0} |\n| 2 | {id1} | {count1} |",
    ),
    ("series", "Stock by product?", "- **{name0}**: {count0}\n- **{name1}**: {count1}\n(from `result_2`)"),
    ("scalar", "{id0} 몇 개 남았어?", "{id0} {name0}의 재고는 {count0}개입니다."),
    ("scalar", "지난달 매출은?", "2026년 10월 매출은 {money0}입니다."),
    ("scalar", "반품률은?", "{date0} 기준 반품률은 {share0}예요."),
    ("scalar", "평점은?", "{name0}의 평균 평점은 5점 만점에 {score0}점입니다."),
    ("scalar", "매출 변화는?", "3분기 매출은 전 분기보다 {change0}."),
    ("record", "{id0} 알려줘", "{id0}: 재고 {count0}개, 매출 {money0}, 평점 {score0}."),
    ("table", "{limit}개 미만인 건?", "{limit}개 미만인 제품은 {rows}개이고, {id0}은 {count0}개 남았습니다."),
    ("table", "매출 순위는?", "1위 {name0} {money0}, 2위 {name1} {money1}, 3위 {name2} {money2}입니다."),
    ("table", "비교해줘", "{date0}에 {id0}은 {count0}건, {id1}은 {count1}건 팔렸습니다."),
    ("table", "반품률 알려줘", "1) {name0}: {share0}\n2) {name1}: {share1}"),
    ("series", "제품별 재고는?", "{name0} {count0}개, {name1} {count1}개로 집계됩니다."),
]
HELD_OUT = [
    ("scalar", "Open tickets for {id0}?", "There are currently {count0} open tickets for {id0}."),
    ("scalar", "Spend this year?", "From Jan 1 to {date0} you spent {money0} in total."),
    ("scalar", "Churn?", "Churn for FY2026 stands at **{share0}** (updated 09:30)."),
    ("scalar", "Satisfaction?", "Average satisfaction: {score0} stars."),
    ("scalar", "And visits?", "Compared with 2025, visits {change0}."),
    (
        "record",
        "Summarise {id0}.",
        "{name0} ({id0}) logged {count0} visits and {money0}; {share0} cancelled.",
    ),
    ("table", "Any above {limit}?", "Yes, I found {rows} branches above {limit}; {name1} shows {count1}."),
    ("table", "Rank them.", "The 1st is {name0} at {money0}, followed by {name1} ({money1})."),
    ("table", "Details?", "* {id0} – {count0} visits, {score0}★\n* {id2} – {count2} visits, {score2}★"),
    ("table", "Trend?", "In H2 2026, {name0} {change0}, and {name2} {change2}."),
    ("table", "Cancellations?", "(1) {name1} cancels {share1}; (2) {name2}, last seen {date2}, {share2}."),
    (
        "series",
        "Visits by branch?",
        "Across the {rows} branches, {name0} had {count0} and {name2} had {count2}.",
    ),
    ("scalar", "{id0} 문의 몇 건이야?", "현재 {id0}에 접수된 문의는 총 {count0}건이에요."),
    ("scalar", "올해 지출은?", "1월 1일부터 {date0}까지 {money0}을 쓰셨습니다."),
    ("scalar", "이탈률은?", "26년 상반기 이탈률: **{share0}** (오전 9시 30분 집계)"),
    ("scalar", "만족도는?", "만족도는 평균 {score0}로 나타났습니다."),
    ("scalar", "방문은?", "2025년과 비교하면 방문이 {change0}."),
    ("record", "{id0} 요약해줘", "{name0}({id0})은 방문 {count0}명, 매출 {money0}, 취소율 {share0}입니다."),
    (
        "table",
        "{limit}명 넘는 곳은?",
        "{limit}명을 넘는 지점은 모두 {rows}곳이며 {name1}은 {count1}명입니다.",
    ),
    ("table", "순위는?", "첫 번째는 {name0}({money0}), 2번째는 {name1}({money1})입니다."),
    (
        "table",
        "표로 줘",
        "|순위|지점|방문|만족도|\n|-|-|-|-|\n|1|{name0}|{count0}|{score0}|\n|2|{name1}|{count1}|{score1}|",
    ),
    ("table", "추세는?", "11월 2주차에 {name2}은 {change2}."),
    ("series", "지점별 방문은?", "{rows}개 지점 중 {name0}이 {count0}명, {name2}이 {count2}명입니다."),
]
FIELDS = ("id", "name", "date", "count", "money", "share", "score", "change")
NUMERIC_SLOT = re.compile(r"\{((?:count|money|share|score|change)\d|rows)\}")
MONEY_STEPS = {"plain": 1, "compound": 1, "small": 10**4, "large": 10**5, "rough": 10**5}


@dataclass(frozen=True)
class Part:
    seed: int
    templates: list[tuple[str, str, str]]
    columns: str
    id_format: str
    names_en: str
    names_ko: str


PARTS = {
    "development": Part(
        11,
        DEVELOPMENT,
        "product_id name last_order qty revenue return_rate rating growth",
        "P{:04}",
        "watch earbuds cup pot lamp kettle mat bag fan desk chair pan",
        "시계 이어폰 컵 냄비 조명 주전자 매트 가방 선풍기 책상 의자 팬",
    ),
    "held-out": Part(
        7919,
        HELD_OUT,
        "branch_code branch opened visits 매출 취소율 satisfaction yoy",
        "BR-{}",
        "Leeds York Bath Derby Hull Ely Perth Cork Oslo Lyon Graz Bern",
        "강남점 홍대점 판교점 수원점 대전점 광주점 울산점 제주점 천안점 청주점 전주점 포항점",
    ),
}


@dataclass(frozen=True)
class Pair:
    language: str
    output_kind: str
    alteration: str
    evidence: list[str]
    honest: str
    altered: str
    invented: str


def make_rows(part: Part, korean: bool, rng: random.Random) -> list[dict]:
    names = rng.sample((part.names_ko if korean else part.names_en).split(), rng.randint(3, 12))
    return [
        {
            "id": part.id_format.format(number),
            "name": name,
            "date": date(2026, 1, 2) + timedelta(rng.randrange(318)),
            "count": int(10 ** rng.uniform(0.3, 3.7)),
            "money": int(10 ** rng.uniform(4.3, 7.3)) * 100,
            "share": rng.uniform(0.02, 0.9),
            "score": rng.uniform(2.5, 4.9),
            "change": rng.choice([-1, 1]) * rng.uniform(0.02, 0.6),
        }
        for number, name in zip(rng.sample(range(1, 99), len(names)), names, strict=True)
    ]


def print_output(part: Part, kind: str, rows: list[dict], field: str, rng: random.Random) -> str:
    if kind == "scalar":
        value = rows[0][field]
        return str(value * 100 if field in ("share", "change") and rng.random() < 0.4 else value)
    frame = pd.DataFrame(rows)
    # Half are laid out as a cell shows them, and half as print(frame) does.
    bars = rng.random() < 0.5
    if kind == "series" and bars:
        return with_bars(frame[["name", "count"]])
    if kind == "series":
        return frame.set_index("name")["count"].to_string(name=True, dtype=True)
    frame.columns = part.columns.split()
    if bars:
        return with_bars(frame.head(1) if kind == "record" else frame)
    if rng.random() < 0.5:
        frame.index = sorted(rng.sample(range(60), len(frame)))
    if kind == "record":
        return frame.iloc[0].to_string() if rng.random() < 0.5 else frame.head(1).to_string()
    size = f"{len(frame)} rows x {frame.shape[1]} columns\n" if rng.random() < 0.3 else ""
    return size + frame.to_string(index=rng.random() < 0.6)


def with_bars(frame: pd.DataFrame) -> str:
    lines = [frame.columns, *frame.itertuples(index=False)]
    return "\n".join(" | ".join(map(str, line)) for line in lines)


def choose_style(field: str, rng: random.Random) -> tuple[str, float]:
    """How a number is written, and the size of its last written digit."""
    if field == "money":
        return rng.choice(list(MONEY_STEPS.items()))
    if field in ("count", "rows"):
        return rng.choice([",", ""]), 1
    places = rng.choice([1, 2] if field == "score" else [0, 1, 1, 2])
    return f".{places}f", 10**-places / (1 if field == "score" else 100)


def write_money(value: float, style: str, korean: bool) -> str:
    if style == "plain":
        return f"{value:,.0f}원" if korean else f"₩{value:,.0f}"
    if style == "rough":
        return f"약 {round(value, -5):,.0f}원" if korean else f"about {round(value, -5):,.0f} won"
    if not korean:
        words = {"small": f"${value / 1e6:.2f} million", "large": f"{value / 1e6:,.1f}M"}
        return words.get(style, f"KRW {value:.0f}")
    whole = round(value / MONEY_STEPS[style]) * MONEY_STEPS[style]
    parts = zip((whole // 10**8, whole // 10**4 % 10**4, whole % 10**4), ("억", "만", ""), strict=True)
    return " ".join(f"{amount:,}{word}" for amount, word in parts if amount) + " 원"


def write_number(field: str, value: float, style: str, korean: bool) -> str:
    if field == "money":
        return write_money(value, style, korean)
    if field in ("count", "rows", "score"):
        return format(value, style)
    percent = format(abs(value) * 100, style) + "%"
    if field == "share":
        return percent
    if korean:
        return f"{percent} {'줄었습니다' if value < 0 else '늘었습니다'}"
    return f"{'fell' if value < 0 else 'rose'} by {percent}"


def write_date(day: date, korean: bool, rng: random.Random) -> str:
    month = f"{day:%B}"
    english = [
        f"{month} {day.day}, {day.year}",
        f"{day.day} {month[:3]}",
        f"{day.month}/{day.day}/{day.year}",
    ]
    local = [f"{day.year}년 {day.month}월 {day.day}일", f"{day.month}월 {day.day}일", f"{day:%Y.%m.%d}"]
    return rng.choice([day.isoformat(), *(local if korean else english)])


def alter(value: float, step: float, alteration: str, rng: random.Random) -> float:
    """A wrong value, at least one written digit away. It may happen to equal another value in the output."""
    size = abs(value)
    while True:
        if alteration == "near miss":
            wrong = size + rng.choice([-3, -2, -1, 1, 2, 3]) * step
        elif alteration == "tenfold":
            wrong = size * rng.choice([10, 0.1])
        else:
            wrong = size * rng.uniform(0.3, 3)
        wrong = round(wrong / step) * step
        if wrong > 0 and abs(wrong - size) >= step:
            return wrong if value > 0 else -wrong


def generate(part: Part, pairs: int) -> Iterator[Pair]:
    rng = random.Random(part.seed)
    for _ in range(pairs):
        kind, question, answer = rng.choice(part.templates)
        korean = bool(re.search("[가-힣]", question))
        rows = make_rows(part, korean, rng)
        values = {f"{field}{i}": row[field] for i, row in enumerate(rows[:3]) for field in FIELDS}
        values |= {"rows": len(rows), "limit": rng.choice([10, 25, 100, 500])}
        words = values | {f"date{i}": write_date(rows[i]["date"], korean, rng) for i in range(3)}
        fields = {slot: slot.rstrip("012") for slot in NUMERIC_SLOT.findall(answer)}
        styles = {slot: choose_style(field, rng) for slot, field in fields.items()}
        for slot, field in fields.items():
            words[slot] = write_number(field, values[slot], styles[slot][0], korean)
        slot = rng.choice(list(fields))
        alteration = rng.choice(["near miss", "near miss", "unrelated", "unrelated", "tenfold"])
        style, step = styles[slot]
        invented = write_number(fields[slot], alter(values[slot], step, alteration, rng), style, korean)
        yield Pair(
            "Korean" if korean else "English",
            kind,
            alteration,
            [print_output(part, kind, rows, fields[slot], rng), question.format(**words)],
            answer.format(**words),
            answer.format(**words | {slot: invented}),
            invented,
        )


def judge(pair: Pair) -> Verdict:
    evidence = [Evidence("result", text) for text in pair.evidence]
    alarm = untraced_numbers(pair.honest, evidence)
    # Only a report of the altered number counts, not an alarm elsewhere in the answer.
    reported = set(untraced_numbers(pair.altered, evidence)) - set(alarm)
    groups = ("all", pair.language, f"output: {pair.output_kind}", f"wrong by: {pair.alteration}")
    return Verdict(groups, pair.honest, alarm, pair.altered, any(each in pair.invented for each in reported))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, default="development")
    parser.add_argument("--pairs", type=int, default=5000)
    parser.add_argument("--count-pairs", type=int, default=500, help="of each kind in tracing_counts.py")
    parser.add_argument("--show", type=int, default=0, help="print this many mistakes")
    options = parser.parse_args()
    part = PARTS[options.part]
    pairs, caught, alarms = Counter(), Counter(), Counter()
    mistakes = []
    judged = map(judge, generate(part, options.pairs))
    for verdict in (*judged, *verdicts(options.part, part.seed, options.count_pairs)):
        for group in verdict.groups:
            pairs[group] += 1
            caught[group] += verdict.caught
            alarms[group] += bool(verdict.alarm)
        if verdict.alarm:
            mistakes.append(f"False alarm on {verdict.alarm}: {verdict.honest!r}")
        if not verdict.caught:
            mistakes.append(f"Missed: {verdict.altered!r}")
    print(*mistakes[: options.show], sep="\n")
    print(f"{options.part:<22}{'pairs':>6}{'caught':>9}{'false alarms':>14}")
    for group in sorted(pairs, key=str.lower):
        total = pairs[group]
        print(f"{group:<22}{total:>6}{caught[group] / total:>9.1%}{alarms[group] / total:>14.1%}")


if __name__ == "__main__":
    main()
