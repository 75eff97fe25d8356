"""The held-out half of korean_dialogues.py: if you tune, read no further.

Model-written and model-labelled.
"""

from korean_cases import (
    AGES,
    CRIME,
    CUSTOMERS,
    FUEL,
    HOUSEHOLDS,
    ORDERS,
    SHOP,
    SHOP_TODAY,
    STOCK,
    SUBWAY,
    SUPPLIERS,
    WAREHOUSES,
    Case,
    bottom,
    completed,
    during,
    sums,
    top,
    with_customers,
    with_products,
)

CASES = [
    Case(
        "public-04",
        [SUBWAY],
        {
            "무임승차 합계가 큰 노선 5개를 인원과 함께 보여주세요.": lambda d: top(
                sums(d, "호선명", "무임승차"), "무임승차", 5
            ),
            "반대로 가장 적은 노선은 어디인가요?": lambda d: bottom(
                sums(d, "호선명", "무임승차"), "무임승차"
            )["호선명"],
            "서울대입구 무임하차는 몇 명입니까?": lambda d: d[d["지하철역"].str.startswith("서울대입구")][
                "무임하차"
            ],
        },
    ),
    Case(
        "public-09",
        [CRIME],
        {
            "절도 젤 많이 발생한 경찰서 어디임": lambda d: top(d, "절도 발생")["관서명"],
            "거기 폭력 발생은 몇건?": lambda d: top(d, "절도 발생")["폭력 발생"],
            "그 서 폭력 검거율은 몇 퍼센트야?": lambda d: (
                100 * top(d, "절도 발생")["폭력 검거"] / top(d, "절도 발생")["폭력 발생"]
            ),
        },
    ),
    Case(
        "public-10",
        [CRIME],
        {
            "살인 발생 건수 전체 합계 부탁드립니다.": lambda d: d["살인 발생"].sum(),
            "강도는요?": lambda d: d["강도 발생"].sum(),
            "강도 검거가 발생보다 많은 관서를 목록으로 주세요.": lambda d: d[d["강도 검거"] > d["강도 발생"]][
                "관서명"
            ],
        },
    ),
    Case(
        "public-11",
        [CRIME],
        {
            "폭력 발생 3천건 넘는 서": lambda d: d[d["폭력 발생"] > 3000]["관서명"],
            "그중에 절도 검거 제일 적은 데는?": lambda d: bottom(d[d["폭력 발생"] > 3000], "절도 검거")[
                "관서명"
            ],
            "마포 절도 발생은 몇건이야": lambda d: d.query("관서명 == '마포서'")["절도 발생"],
        },
    ),
    Case(
        "public-13",
        [AGES],
        {
            "인구 50만 넘는 구 알려주세요": lambda d: d.query("성별 == '계' and 계 > 500_000")["자치구"],
            "그중 25~29세 인구가 가장 많은 구는요?": lambda d: top(
                d.query("성별 == '계' and 계 > 500_000"), "25~29세"
            )["자치구"],
            "서울 전체 남자 인구는 몇 명이죠?": lambda d: d.query("성별 == '남자'")["계"].sum(),
        },
    ),
    Case(
        "public-15",
        [HOUSEHOLDS],
        {
            "외국인 수 많은 구 top3": lambda d: top(d, "인구 등록외국인 계", 3)["자치구"],
            "그 세 곳 외국인 합치면?": lambda d: top(d, "인구 등록외국인 계", 3)["인구 등록외국인 계"].sum(),
            "세대수 제일 적은 구는 어디야": lambda d: bottom(d, "세대")["자치구"],
        },
    ),
    Case(
        "public-16",
        [HOUSEHOLDS],
        {
            "전체 인구 기준으로 남자가 여자보다 많은 구가 어디어디야?": lambda d: d[
                d["인구 합계 남자"] > d["인구 합계 여자"]
            ]["자치구"],
            "그중 고령자 수 제일 많은 데는": lambda d: top(
                d[d["인구 합계 남자"] > d["인구 합계 여자"]], "65세이상고령자"
            )["자치구"],
            "거기 세대당 인구는?": lambda d: top(
                d[d["인구 합계 남자"] > d["인구 합계 여자"]], "65세이상고령자"
            )["세대당인구"],
        },
    ),
    Case(
        "public-17",
        [HOUSEHOLDS],
        {
            "강남에 65세 이상 어르신이 몇 분이나 계신가요?": lambda d: d.query("자치구 == '강남구'")[
                "65세이상고령자"
            ],
            "그 구 전체 인구의 몇 %인가요?": lambda d: (100 * d["65세이상고령자"] / d["인구 합계 계"])[
                d["자치구"] == "강남구"
            ],
            "세대수가 20만 이상인 자치구는 몇 곳인가요?": lambda d: d["세대"].ge(200_000).sum(),
        },
    ),
    Case(
        "public-18",
        [FUEL],
        {
            "휘발유 제일 싼 주유소 이름이 뭐야": lambda d: bottom(d, "휘발유")["상호"],
            "거기 전화번호": lambda d: bottom(d, "휘발유")["전화번호"],
            "전체에서 경유 1400원 안 되는 데는 몇 군데야?": lambda d: d["경유"].lt(1400).sum(),
        },
    ),
    Case(
        "public-20",
        [FUEL],
        {
            "역삼동에 주유소 몇개있어?": lambda d: d["주소"].str.contains("역삼동").sum(),
            "그중 칼텍스만 상호 보여줘": lambda d: d[d["주소"].str.contains("역삼동")].query(
                "상표 == 'GS칼텍스'"
            )["상호"],
            "거기서 고급휘발유 제일 비싼 집은?": lambda d: top(
                d[d["주소"].str.contains("역삼동")].query("상표 == 'GS칼텍스'"), "고급휘발유"
            )["상호"],
        },
    ),
    Case(
        "shop-01",
        [STOCK],
        {
            "키보드 몇 개 남았어요?": lambda d: d.query("상품명 == '기계식키보드'")["현재고"],
            "마우스는요?": lambda d: d.query("상품명 == '무선마우스'")["현재고"],
            "그거 하나에 얼마에 팔아요?": lambda d: d.query("상품명 == '무선마우스'")["판매가"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-04",
        [ORDERS],
        {
            "지난달 완료된 주문 결제금액 합계 얼마야?": lambda d: completed(during(d, "2026-10"))[
                "결제금액"
            ].sum(),
            "그럼 9월은?": lambda d: completed(during(d, "2026-09"))["결제금액"].sum(),
            "그 달에 취소는 몇 건이었어": lambda d: len(during(d, "2026-09").query("상태 == '취소'")),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-06",
        [ORDERS],
        {
            "어제 들어온 주문이 취소, 반품 포함해서 몇 건인가요?": lambda d: len(during(d, "2026-11-15")),
            "그중 결제금액 10만원 이상인 건 몇 건이에요?": lambda d: (
                during(d, "2026-11-15")["결제금액"].ge(100_000).sum()
            ),
            "주문번호 202609010000000003 결제금액 확인 부탁드려요": lambda d: d.query(
                "주문번호 == '202609010000000003'"
            )["결제금액"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-08",
        [ORDERS],
        {
            "이번달 완료건 중에 쿠폰 쓴 주문 몇건임": lambda d: (
                completed(during(d, "2026-11"))["쿠폰할인"].gt(0).sum()
            ),
            "그 주문들 할인액 총 얼마": lambda d: completed(during(d, "2026-11"))["쿠폰할인"].sum(),
            "전체 기간에 상태 상관없이 주문 횟수 제일 많은 고객번호는?": lambda d: top(
                d["고객번호"].value_counts().reset_index(), "count"
            )["고객번호"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-10",
        [SUPPLIERS],
        {
            "00003 제일 싸게 주는 공급사가 어디야?": lambda d: bottom(
                d.query("Artikel == '00003'"), "Preis_EUR"
            )["Lieferant"],
            "거기서 받는 품목은 총 몇 가지야?": lambda d: d.query("Lieferant == 'Müller GmbH'")[
                "Artikel"
            ].nunique(),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-11",
        [WAREHOUSES],
        {
            "이천 창고 11월 출고 총 몇 개야?": lambda t: t["이천창고"]["11월 출고"].sum(),
            "김해는?": lambda t: t["김해창고"]["11월 출고"].sum(),
            "거기서 전자만 치면?": lambda t: t["김해창고"].query("카테고리 == '전자'")["11월 출고"].sum(),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-14",
        [ORDERS, STOCK],
        {
            "완료 주문 기준으로 판매 수량 많은 상품 3개, 상품명으로 알려줘": lambda t: top(
                sums(completed(with_products(t)), "상품명", "수량"), "수량", 3
            )["상품명"],
            "수량 말고 결제금액 기준으로는?": lambda t: top(
                sums(completed(with_products(t)), "상품명", "결제금액"), "결제금액", 3
            )["상품명"],
            "그중 1등 상품은 지금 재고 몇 개야?": lambda t: top(
                sums(completed(with_products(t)), "상품명", "결제금액"), "결제금액"
            ).merge(t["재고현황"])["현재고"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-15",
        [ORDERS, CUSTOMERS],
        {
            "김서연 고객님 주문이 취소나 반품까지 다 해서 몇 건이죠?": lambda t: len(
                with_customers(t).query("고객명 == '김서연'")
            ),
            "그중 완료된 것만 결제금액 합계 내주세요": lambda t: (
                completed(with_customers(t)).query("고객명 == '김서연'")["결제금액"].sum()
            ),
            "최도윤 님은요?": lambda t: (
                completed(with_customers(t)).query("고객명 == '최도윤'")["결제금액"].sum()
            ),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-17",
        [SHOP],
        {
            "10월에 이어폰 몇 개 팔렸어? 완료된 것만": lambda t: (
                completed(during(with_products(t), "2026-10")).query("상품명 == '무선이어폰'")["수량"].sum()
            ),
            "스피커는?": lambda t: (
                completed(during(with_products(t), "2026-10"))
                .query("상품명 == '블루투스스피커'")["수량"]
                .sum()
            ),
            "가습기 판매가 얼마더라": lambda t: t["재고현황"].query("상품명 == '가습기'")["판매가"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-20",
        [SHOP],
        {
            "지난달에 취소된 주문 몇건이에여?": lambda t: len(
                during(t["주문내역"], "2026-10").query("상태 == '취소'")
            ),
            "그 건들 결제금액은 평균 얼마예요?": lambda t: (
                during(t["주문내역"], "2026-10").query("상태 == '취소'")["결제금액"].mean()
            ),
            "요가 매트 공급 단가는 몇 유로예요?": lambda t: (
                t["재고현황"]
                .query("상품명 == '요가매트'")
                .merge(t["supplier_prices"], left_on="상품코드", right_on="Artikel")["Preis_EUR"]
            ),
        },
        today=SHOP_TODAY,
    ),
]
