"""Dialogues about following a subject, for tuning the prompt. Model-written and model-labelled."""

import numpy as np
import pandas as pd
from follow_up_cases import CHANGE, FIRST, FOLLOW_UP, Case, Tables


def days(random: np.random.Generator, count: int) -> pd.DatetimeIndex:
    return pd.Timestamp("2026-08-01") + pd.to_timedelta(np.sort(random.integers(0, 105, count)), unit="D")


def company() -> Tables:
    random = np.random.default_rng(1)
    branches = pd.DataFrame(
        {
            "branch_id": ["B1", "B2", "B3", "B4", "B5"],
            "branch": ["Leeds", "Bristol", "Glasgow", "Cardiff", "Norwich"],
            "headcount": [34, 21, 48, 12, 17],
            "desks": [30, 25, 52, 16, 14],
            "rent": [91000, 78000, 120000, 36000, 41000],
            "manager": ["Ada Quill", "Ben Orme", "Cara Voss", "Dev Malik", "Eli Stone"],
        }
    )
    expenses = pd.DataFrame(
        {
            "expense_id": [f"X{number:03}" for number in range(1, 81)],
            "spent_on": days(random, 80),
            "branch_id": random.choice(branches["branch_id"], 80),
            "kind": random.choice(["travel", "training", "supplies"], 80),
            "cost": random.choice(np.arange(40, 900), 80, replace=False),
        }
    )
    return {"branches": branches, "expenses": expenses}


def fleet() -> Tables:
    random = np.random.default_rng(2)
    vans = pd.DataFrame(
        {
            "van_id": [f"V{number:02}" for number in range(1, 11)],
            "make": ["Ford", "Fiat", "Ford", "Iveco", "Fiat", "Ford", "Iveco", "Fiat", "Ford", "Iveco"],
            "depot": ["North", "North", "South", "South", "East", "East", "North", "South", "North", "East"],
            "mileage": [81200, 45300, 102400, 66100, 23900, 58800, 131500, 74600, 39200, 97300],
            "service_due_at": [80000, 60000, 100000, 70000, 30000, 60000, 120000, 80000, 40000, 100000],
            "year": [2019, 2022, 2017, 2020, 2024, 2021, 2016, 2018, 2023, 2015],
        }
    )
    trips = pd.DataFrame(
        {
            "trip_date": days(random, 120),
            "van_id": random.choice(vans["van_id"], 120),
            "driver": random.choice(["Moss", "Patel", "Reyes", "Walsh"], 120),
            "km": random.choice(np.arange(12, 400), 120, replace=False),
        }
    )
    return {"vans": vans, "trips": trips}


def rainfall() -> Tables:
    return {
        "rainfall": pd.DataFrame(
            {
                "Station": ["Alder Bay", "Birchmoor", "Cold Ash", "Dunmere", "Elmstead", "Fernhill", "Gorse"],
                "Region": ["Coast", "Upland", "Upland", "Coast", "Valley", "Valley", "Coast"],
                "Altitude": [12, 410, 655, 31, 140, 95, 8],
                "2009": [812, 1340, 1622, 905, 701, 688, 779],
                "2019": [866, 1295, 1710, 871, 745, 652, 930],
            }
        )
    }


def academy() -> Tables:
    random = np.random.default_rng(3)
    courses = pd.DataFrame(
        {
            "강좌코드": [f"K{number:02}" for number in range(1, 10)],
            "강좌명": [
                *("수채화", "도예", "캘리그라피", "요가", "필라테스"),
                *("탁구", "우쿨렐레", "합창", "드럼"),
            ],
            "분야": ["미술"] * 3 + ["운동"] * 3 + ["음악"] * 3,
            "강사": [
                "한서윤",
                "오태경",
                "한서윤",
                "문가람",
                "문가람",
                "백도현",
                "신유나",
                "류지안",
                "강민재",
            ],
            "정원": [15, 10, 12, 25, 14, 20, 16, 40, 8],
            "신청인원": [11, 13, 7, 28, 9, 18, 6, 33, 5],
            "수강료": [90000, 150000, 70000, 60000, 120000, 50000, 80000, 30000, 140000],
        }
    )
    surveys = pd.DataFrame(
        {
            "응답일": days(random, 90),
            "강좌코드": random.choice(courses["강좌코드"], 90),
            "만족도": random.integers(1, 6, 90),
        }
    )
    return {"강좌": courses, "설문": surveys}


def farms() -> Tables:
    random = np.random.default_rng(4)
    holdings = pd.DataFrame(
        {
            "농장ID": [f"F{number}" for number in range(101, 109)],
            "농장명": ["햇살농원", "푸른들", "솔밭농장", "가람농원", "새터", "달맞이", "한울", "들꽃농장"],
            "지역": ["나주", "상주", "나주", "영천", "상주", "나주", "영천", "상주"],
            "작물": ["배", "포도", "배", "복숭아", "사과", "포도", "포도", "사과"],
            "면적": [5200, 3100, 7400, 2800, 6100, 1900, 4400, 3600],
            "직원수": [6, 3, 9, 2, 7, 1, 5, 4],
        }
    )
    harvests = pd.DataFrame(
        {
            "수확일": days(random, 110),
            "농장ID": random.choice(holdings["농장ID"], 110),
            "등급": random.choice(["특품", "상품", "보통"], 110),
            "수확량": random.choice(np.arange(50, 950), 110, replace=False),
        }
    )
    return {"농장": holdings, "수확": harvests}


def car_parks() -> Tables:
    return {
        "부산_주차장": pd.DataFrame(
            {
                "주차장명": [
                    *("부산역 광장", "해운대 해변", "광안리", "서면 중앙", "송정"),
                    *("남포", "전포", "민락", "센텀"),
                ],
                "구": [
                    "동구",
                    "해운대구",
                    "수영구",
                    "진구",
                    "해운대구",
                    "중구",
                    "진구",
                    "수영구",
                    "해운대구",
                ],
                "운영사": ["K", "한빛", "K", "KT파크", "한빛", "K", "한빛", "KT파크", "K"],
                "주차면수": [220, 340, 150, 410, 90, 180, 60, 130, 520],
                "시간당요금": [2400, 3000, 1800, 3600, 1200, 2800, 1500, 2000, 2600],
            }
        )
    }


LEEDS = "FROM branches WHERE branch = 'Leeds'"
TRAVEL = "FROM expenses WHERE kind = 'travel' AND month(spent_on) ="
SPENT = "FROM expenses JOIN branches USING (branch_id)"
NORTH = "FROM vans WHERE depot = 'North'"
COAST = "FROM rainfall WHERE Region = 'Coast'"
POTTERY = "FROM 강좌 WHERE 강좌명 = '도예'"
SPORT = "FROM 강좌 WHERE 분야 = '운동'"
RATED = "FROM 설문 JOIN 강좌 USING (강좌코드)"
PICKED = "FROM 수확 JOIN 농장 USING (농장ID)"
PARKS = "FROM 부산_주차장"

CASES = [
    Case(
        "company-1",
        company,
        [
            (FIRST, "What's the headcount at Leeds?", f"SELECT headcount {LEEDS}"),
            (FOLLOW_UP, "And desks?", f"SELECT desks {LEEDS}"),
            (FOLLOW_UP, "Are there enough for everyone?", f"SELECT desks >= headcount {LEEDS}"),
            (
                FOLLOW_UP,
                "How much has it spent in total?",
                f"SELECT sum(cost) {SPENT} WHERE branch = 'Leeds'",
            ),
            (CHANGE, "How many branches do we have?", "SELECT count(*) FROM branches"),
        ],
    ),
    Case(
        "company-2",
        company,
        [
            (FIRST, "Which branch pays the lowest rent?", "SELECT 'Cardiff'"),
            (FOLLOW_UP, "Who runs it?", "SELECT 'Dev Malik'"),
            (FOLLOW_UP, "How many people work there?", "SELECT 12"),
            (FOLLOW_UP, "And at Glasgow?", "SELECT 48"),
            (FOLLOW_UP, "What's the rent?", "SELECT 120000"),
            (
                CHANGE,
                "What did we spend on training?",
                "SELECT sum(cost) FROM expenses WHERE kind = 'training'",
            ),
        ],
    ),
    Case(
        "company-3",
        company,
        [
            (FIRST, "Total travel cost last month?", f"SELECT sum(cost) {TRAVEL} 10"),
            (FOLLOW_UP, "How many expenses was that?", f"SELECT count(*) {TRAVEL} 10"),
            (FOLLOW_UP, "And in September?", f"SELECT count(*) {TRAVEL} 9"),
            (FOLLOW_UP, "What did the biggest one cost?", f"SELECT max(cost) {TRAVEL} 9"),
            (CHANGE, "Which branch has the most desks?", "SELECT 'Glasgow'"),
            (FOLLOW_UP, "Who is the manager?", "SELECT 'Cara Voss'"),
        ],
    ),
    Case(
        "fleet-1",
        fleet,
        [
            (FIRST, "Which vans are at the North depot?", f"SELECT van_id {NORTH}"),
            (FOLLOW_UP, "Only the Fords", f"SELECT van_id {NORTH} AND make = 'Ford'"),
            (FOLLOW_UP, "Which of those is newest?", "SELECT 'V09'"),
            (FOLLOW_UP, "How many trips has it made?", "SELECT count(*) FROM trips WHERE van_id = 'V09'"),
            (CHANGE, "What is the average mileage of the fleet?", "SELECT avg(mileage) FROM vans"),
        ],
    ),
    Case(
        "fleet-2",
        fleet,
        [
            (FIRST, "mileage on V07", "SELECT 131500"),
            (FOLLOW_UP, "when is the service due", "SELECT 120000"),
            (FOLLOW_UP, "is it overdue", "SELECT true"),
            (FOLLOW_UP, "by how much", "SELECT 11500"),
            (
                CHANGE,
                "which driver has covered the most km",
                "SELECT driver FROM trips GROUP BY driver ORDER BY sum(km) DESC LIMIT 1",
            ),
        ],
    ),
    Case(
        "fleet-3",
        fleet,
        [
            (FIRST, "Show the three vans with the highest mileage.", "VALUES ('V07'), ('V03'), ('V10')"),
            (FOLLOW_UP, "Which of them are Ivecos?", "VALUES ('V07'), ('V10')"),
            (FOLLOW_UP, "Which is older?", "SELECT 'V10'"),
            (FOLLOW_UP, "Where is it kept?", "SELECT 'East'"),
            (CHANGE, "How many trips did Patel make?", "SELECT count(*) FROM trips WHERE driver = 'Patel'"),
        ],
    ),
    Case(
        "rainfall-1",
        rainfall,
        [
            (FIRST, "How much rain did Dunmere get in 2019?", "SELECT 871"),
            (FOLLOW_UP, "And in 2009?", "SELECT 905"),
            (FOLLOW_UP, "How high up is it?", "SELECT 31"),
            (FOLLOW_UP, "Which region?", "SELECT 'Coast'"),
            (CHANGE, "Which station was wettest in 2019?", "SELECT 'Cold Ash'"),
        ],
    ),
    Case(
        "rainfall-2",
        rainfall,
        [
            (FIRST, "Which stations are in the Coast region?", f"SELECT Station {COAST}"),
            (FOLLOW_UP, "What is their average altitude?", f"SELECT avg(Altitude) {COAST}"),
            (FOLLOW_UP, "Which had the most rain in 2009?", "SELECT 'Dunmere'"),
            (FOLLOW_UP, "Did it get more in 2019?", "SELECT false"),
            (
                CHANGE,
                "List the stations above 100 metres.",
                "SELECT Station FROM rainfall WHERE Altitude > 100",
            ),
        ],
    ),
    Case(
        "academy-1",
        academy,
        [
            (FIRST, "도예 신청인원 몇 명이야?", f"SELECT 신청인원 {POTTERY}"),
            (FOLLOW_UP, "정원은?", f"SELECT 정원 {POTTERY}"),
            (FOLLOW_UP, "그럼 정원 넘은 거야?", f"SELECT 신청인원 > 정원 {POTTERY}"),
            (FOLLOW_UP, "몇 명이나?", f"SELECT 신청인원 - 정원 {POTTERY}"),
            (FOLLOW_UP, "만족도 평균도 알려줘", f"SELECT avg(만족도) {RATED} WHERE 강좌명 = '도예'"),
            (CHANGE, "전체 신청인원은 몇 명이야?", "SELECT sum(신청인원) FROM 강좌"),
        ],
    ),
    Case(
        "academy-2",
        academy,
        [
            (FIRST, "운동 분야에는 어떤 강좌가 있어요?", f"SELECT 강좌명 {SPORT}"),
            (FOLLOW_UP, "그중에 제일 비싼 건요?", "SELECT '필라테스'"),
            (FOLLOW_UP, "누가 가르쳐요?", "SELECT '문가람'"),
            (FOLLOW_UP, "자리가 몇 개 남았어요?", "SELECT 5"),
            (CHANGE, "수강료가 가장 싼 강좌는 뭐예요?", "SELECT '합창'"),
        ],
    ),
    Case(
        "academy-3",
        academy,
        [
            (FIRST, "K04 수강료 얼마야", "SELECT 60000"),
            (FOLLOW_UP, "K09는?", "SELECT 140000"),
            (FOLLOW_UP, "그거 강사 누구야", "SELECT '강민재'"),
            (FOLLOW_UP, "설문은 몇 건 들어왔어?", "SELECT count(*) FROM 설문 WHERE 강좌코드 = 'K09'"),
            (CHANGE, "분야별 강좌 수 보여줘", "SELECT 분야, count(*) FROM 강좌 GROUP BY 분야"),
        ],
    ),
    Case(
        "farms-1",
        farms,
        [
            (FIRST, "솔밭농장 직원수 알려주세요", "SELECT 9"),
            (FOLLOW_UP, "거기는 뭘 키우나요?", "SELECT '배'"),
            (FOLLOW_UP, "수확량 합계는요?", f"SELECT sum(수확량) {PICKED} WHERE 농장명 = '솔밭농장'"),
            (
                FOLLOW_UP,
                "10월만 보면요?",
                f"SELECT sum(수확량) {PICKED} WHERE 농장명 = '솔밭농장' AND month(수확일) = 10",
            ),
            (CHANGE, "상주에 있는 농장은 몇 곳인가요?", "SELECT count(*) FROM 농장 WHERE 지역 = '상주'"),
        ],
    ),
    Case(
        "farms-2",
        farms,
        [
            (FIRST, "면적이 3000 넘는 농장 보여줘", "SELECT 농장명 FROM 농장 WHERE 면적 > 3000"),
            (FOLLOW_UP, "포도 키우는 데만", "SELECT 농장명 FROM 농장 WHERE 면적 > 3000 AND 작물 = '포도'"),
            (FOLLOW_UP, "직원은 다 합쳐서 몇 명?", "SELECT 8"),
            (FOLLOW_UP, "둘 중 더 넓은 곳은?", "SELECT '한울'"),
            (
                CHANGE,
                "지난달 특품 수확량 합계는?",
                f"SELECT sum(수확량) {PICKED} WHERE 등급 = '특품' AND month(수확일) = 10",
            ),
        ],
    ),
    Case(
        "farms-3",
        farms,
        [
            (FIRST, "제일 작은 농장이 어디야?", "SELECT '달맞이'"),
            (FOLLOW_UP, "어느 지역이야?", "SELECT '나주'"),
            (FOLLOW_UP, "수확은 몇 번 했어?", f"SELECT count(*) {PICKED} WHERE 농장명 = '달맞이'"),
            (CHANGE, "농장 평균 면적은 얼마야?", "SELECT avg(면적) FROM 농장"),
            (FOLLOW_UP, "그보다 넓은 농장은 몇 개야?", "SELECT count(*) FROM 농장 WHERE 면적 > 4312.5"),
        ],
    ),
    Case(
        "car-parks-1",
        car_parks,
        [
            (FIRST, "해운대구 주차장 알려줘", f"SELECT 주차장명 {PARKS} WHERE 구 = '해운대구'"),
            (FOLLOW_UP, "주차면수 합하면?", f"SELECT sum(주차면수) {PARKS} WHERE 구 = '해운대구'"),
            (FOLLOW_UP, "제일 싼 데는?", "SELECT '송정'"),
            (FOLLOW_UP, "요금이 2000원 넘어?", "SELECT false"),
            (CHANGE, "부산 전체 주차면수는?", f"SELECT sum(주차면수) {PARKS}"),
        ],
    ),
    Case(
        "car-parks-2",
        car_parks,
        [
            (FIRST, "주차면수 150 이상인 주차장은?", f"SELECT 주차장명 {PARKS} WHERE 주차면수 >= 150"),
            (FOLLOW_UP, "운영사 K만", f"SELECT 주차장명 {PARKS} WHERE 주차면수 >= 150 AND 운영사 = 'K'"),
            (FOLLOW_UP, "그중 요금이 가장 비싼 곳은?", "SELECT '남포'"),
            (FOLLOW_UP, "무슨 구에 있어?", "SELECT '중구'"),
            (CHANGE, "한빛이 운영하는 주차장은 몇 개야?", f"SELECT count(*) {PARKS} WHERE 운영사 = '한빛'"),
        ],
    ),
]
