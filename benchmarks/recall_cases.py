"""Seeded conversations with facts planted among similar ones. The wording is model-written.

A fact is about a name and a topic. Other facts and the filler share its name or its topic, but never
both. It is asked for in a new sentence with the name and another form of the topic. A fact on a rare
topic is asked for by another form of that one word.
"""

import random
from dataclasses import dataclass
from itertools import product

TURNS = 5_000
NEWEST = 50
FACTS_ASKED = 120
SIMILAR_FACTS = 200


@dataclass(frozen=True)
class Wording:
    names: str
    topics: str
    """Pairs: the form that is said, and the form that is asked."""
    rare_topics: str
    facts: tuple[str, ...]
    questions: tuple[str, ...]
    rare_facts: tuple[str, ...]
    rare_questions: tuple[str, ...]
    fillers: tuple[str, ...]
    other_words: str
    answers: tuple[str, ...]


WORDINGS = {
    ("tuning", "en"): Wording(
        "Alder Birch Cedar Dover Essex Fulton Galway Harlow Irvine Jasper Kendal Linden Marlow Norton "
        "Oakley Preston Quincy Radley Sutton Thorne Upton Verdon Walton Yardley Zephyr Ashby Bexley Corby "
        "Denton Elgin",
        "shipping/shipped refunds/refund discounts/discounted packing/packed orders/ordering "
        "returns/returned invoices/invoicing inspections/inspected deposits/deposit labels/labelled "
        "repairs/repairing samples/sampling audits/audited pallets/pallet",
        "forklifts/forklift fumigation/fumigating recycling/recycled apprentices/apprentice "
        "refrigeration/refrigerated scaffolding/scaffolds engraving/engraved catering/catered "
        "laminating/laminated sponsors/sponsoring",
        (
            "For {name}, keep {topic} under {value}.",
            "We agreed on {value} as the cap on {topic} with {name}.",
        ),
        (
            "Remind me, what did I settle on when {name} and {topic} came up?",
            "{name}, {topic}: which figure?",
        ),
        ("Our budget for {topic} is {value}.", "Note that {topic} must stay below {value}."),
        ("What did I say about anything {topic}?", "Was there a figure on {topic}?"),
        ("Show the {word} for {name}.", "How did {topic} change by {word}?", "Is the cap on {word} too low?"),
        "revenue region week margin trend total volume channel quarter average",
        ("Here is what the data shows.", "That figure is in the table above.", "Noted."),
    ),
    ("tuning", "ko"): Wording(
        "한빛 대성 미래 동방 삼화 우진 태양 금강 신성 청솔 백두 은하 가람 누리 다온 라온 마루 보람 새한 아라 "
        "자연 초록 푸른 하늘 고려 남산 도원 명진 부광 성원",
        "배송비는/배송비가 환불은/환불할 할인율은/할인을 포장비는/포장할 주문량은/주문할 반품은/반품된 "
        "청구액은/청구할 검수는/검수할 보증금은/보증금이 라벨은/라벨을 수리비는/수리할 견본은/견본이 "
        "감사비는/감사비로 운임은/운임을",
        "지게차는/지게차에 방역은/방역할 재활용은/재활용하는 수습생은/수습생에게 냉장고는/냉장고의 "
        "비계는/비계를 각인은/각인할 급식은/급식에 코팅은/코팅하는 후원은/후원할",
        ("{name}의 {topic} {value} 이하로 유지해.", "{name}하고 {topic} {value}까지로 합의했어."),
        ("{name}에 {topic} 기준을 내가 뭐라고 했더라?", "전에 {name}은 {topic} 때 얼마로 정했지?"),
        ("{topic} 예산이 {value}이야.", "{topic} {value}을 넘기면 안 돼."),
        ("{topic} 관해 내가 뭐라고 했더라?", "{topic} 숫자가 있었나?"),
        ("{name}의 {word} 보여줘.", "{topic} {word}별로 어떻게 변했어?", "{word} 기준을 얼마로 정했지?"),
        "매출 지역 주간 마진 추세 합계 물량 채널 분기 평균",
        ("데이터는 이렇습니다.", "그 숫자는 위 표에 있습니다.", "알겠습니다."),
    ),
    ("held-out", "en"): Wording(
        "Lisbon Porto Madrid Seville Lyon Nantes Turin Naples Bremen Leipzig Ghent Utrecht Malmo Bergen "
        "Tampere Gdansk Brno Graz Basel Cork Leeds Osaka Tainan Hanoi Cebu Perth Quito Tucson "
        "Regina Durban",
        "hiring/hired cleaning/cleaned rentals/rental trainings/trained deliveries/delivery "
        "cancellations/cancelled bookings/booked advertising/advertised heating/heated parking/parked "
        "printing/prints renovations/renovating subscriptions/subscription insurance/insured",
        "aquariums/aquarium translations/translating uniforms/uniform landscaping/landscaped "
        "donations/donated elevators/elevator photographs/photographed vaccinations/vaccinated "
        "sold/selling children/child",
        (
            "Before I forget: the {name} branch may spend {value} on {topic}, and no more than that.",
            "{value} is the ceiling that head office gave {name} for {topic} this season.",
            "Treat anything above {value} as an outlier in the {topic} of {name}.",
        ),
        (
            "I need that number from earlier, the {topic} one for {name}.",
            "Could you dig up where we drew the line for {name} regarding {topic}?",
            "How high was {name}'s {topic} allowance again?",
        ),
        (
            "Finance has set aside {value} for {topic}.",
            "From today, {topic} above {value} need my signature.",
        ),
        ("Did we ever fix a number for {topic}?", "Something about {topic} came up once. What was it?"),
        (
            "Compare the {name} branch with the others on {word}.",
            "I need a number for {topic} per {word}, and draw a line chart.",
            "How high is {word} in {name} this season?",
            "Which outliers are there in {word}?",
        ),
        "footfall payroll profit weekday headcount rating basket growth month visitors",
        ("The comparison is shown above.", "I have worked that number out for you.", "Understood."),
    ),
    ("held-out", "ko"): Wording(
        "수원 성남 안양 부천 광명 평택 안산 고양 과천 구리 오산 시흥 군포 의왕 하남 용인 파주 이천 안성 김포 "
        "화성 양주 포천 여주 춘천 원주 강릉 청주 천안 전주",
        "채용에/채용할 청소에/청소하는 임대료로/임대료는 교육에/교육받는 배달에/배달하는 취소에/취소된 "
        "예약에/예약한 광고에/광고비가 난방에/난방비는 주차에/주차비를 인쇄에/인쇄할 보수에/보수하는 "
        "구독에/구독료가 보험에/보험료는",
        "수족관에/수족관은 번역에/번역하는 유니폼에/유니폼이랑 조경에/조경을 기부에/기부한 "
        "승강기에/승강기는 촬영에/촬영할 접종에/접종하는 꽃에/꽃은 떡에/떡을",
        (
            "잊기 전에 말해 둘게. {name}지점은 {topic} {value}까지만 쓸 수 있어.",
            "본사가 이번 시즌 {name}에 준 상한은 {topic} {value}이래.",
            "{name}에서 {topic} {value} 넘게 나가면 이상치로 봐 줘.",
        ),
        (
            "아까 그 숫자 필요해. {name}의 {topic} 거 말이야.",
            "{name}에서는 {topic} 선을 어디로 그었는지 찾아줄래?",
            "{name}점 {topic} 한도가 어느 정도였더라?",
        ),
        (
            "재무팀이 {topic} {value}을 따로 잡아 뒀어.",
            "오늘부터 {topic} {value} 넘게 쓰려면 내 결재를 받아.",
        ),
        ("{topic} 금액을 정한 적이 있었나?", "언젠가 {topic} 얘기가 나왔는데 뭐였지?"),
        (
            "{name}지점의 {word}을 다른 곳과 비교해 줘.",
            "{topic} 든 숫자가 필요해. {word}별로 선 그래프를 그려 줘.",
            "이번 시즌 {name}에서 {word}이 어느 정도야?",
            "{word}에 이상치가 있나?",
        ),
        "방문객 인건비 이익 요일 인원 평점 객단가 성장률 월간 회원",
        ("비교 결과는 위에 있습니다.", "그 숫자를 계산해 두었습니다.", "네, 알겠습니다."),
    ),
}


@dataclass(frozen=True)
class Case:
    question: str
    turn: int
    value: str


def conversation(part: str, language: str) -> tuple[list[tuple[str, str]], list[Case]]:
    """The turns, as question and answer, and the facts to ask for afterwards."""
    wording, dice = WORDINGS[part, language], random.Random(f"{part} {language}")
    names, others = wording.names.split(), wording.other_words.split()
    topics, rare = (
        [pair.split("/") for pair in text.split()] for text in (wording.topics, wording.rare_topics)
    )
    said = [
        dice.choice(wording.fillers).format(
            name=dice.choice(names), topic=dice.choice(topics)[0], word=dice.choice(others)
        )
        for _ in range(TURNS)
    ]
    subjects = [("", topic) for topic in rare]
    subjects += dice.sample(list(product(names, topics)), FACTS_ASKED - len(rare) + SIMILAR_FACTS)
    places = dice.sample(range(TURNS - NEWEST), len(subjects))
    values = dice.sample(range(100_000, 999_999), len(subjects))
    cases = []
    for (name, (stated, asked)), place, value in zip(subjects, places, values, strict=True):
        facts, questions = (
            (wording.facts, wording.questions) if name else (wording.rare_facts, wording.rare_questions)
        )
        said[place] = dice.choice(facts).format(name=name, topic=stated, value=value)
        cases.append(Case(dice.choice(questions).format(name=name, topic=asked), place + 1, str(value)))
    return [(question, dice.choice(wording.answers)) for question in said], cases[:FACTS_ASKED]
