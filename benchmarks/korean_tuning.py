"""The tuning half of korean_dialogues.py. Model-written and model-labelled."""

from korean_cases import (
    AGES,
    CUSTOMERS,
    DAILY_WEATHER,
    FUEL,
    MONTHLY_WEATHER,
    ORDERS,
    SHOP,
    SHOP_TODAY,
    STOCK,
    SUBWAY,
    WAREHOUSES,
    WEATHER_TODAY,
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
        "public-01",
        [SUBWAY],
        {
            "2호선에서 유임승차 제일 많은 역 세 개만 뽑아줘": lambda d: top(
                d.query("호선명 == '2호선'"), "유임승차", 3
            )["지하철역"],
            "7호선은?": lambda d: top(d.query("호선명 == '7호선'"), "유임승차", 3)["지하철역"],
            "그 세 역 7호선 무임승차 다 합치면 몇명이야": lambda d: top(
                d.query("호선명 == '7호선'"), "유임승차", 3
            )["무임승차"].sum(),
        },
    ),
    Case(
        "public-02",
        [SUBWAY],
        {
            "강남역 유임하차 인원 얼마나 돼요?": lambda d: d.query("지하철역 == '강남'")["유임하차"],
            "거기 무임승차는요?": lambda d: d.query("지하철역 == '강남'")["무임승차"],
            "8호선은 역이 몇 개예요?": lambda d: d.query("호선명 == '8호선'")["지하철역"].nunique(),
        },
    ),
    Case(
        "public-03",
        [SUBWAY],
        {
            "3호선에서 유임승차 70만 넘는 역 어디어디야": lambda d: d.query(
                "호선명 == '3호선' and 유임승차 > 700_000"
            )["지하철역"],
            "그중에 유임하차가 유임승차보다 많은 곳만": lambda d: d.query(
                "호선명 == '3호선' and 유임하차 > 유임승차 > 700_000"
            )["지하철역"],
            "신림선 역들은 무임승차가 평균 몇명이지?": lambda d: d.query("호선명 == '신림선'")[
                "무임승차"
            ].mean(),
        },
    ),
    Case(
        "public-05",
        [DAILY_WEATHER],
        {
            "역대 최고기온 찍은 날이 언제야?": lambda d: top(d, "최고기온(℃)")["날짜"],
            "그날 최저기온은?": lambda d: top(d, "최고기온(℃)")["최저기온(℃)"],
            "그 해에 최고기온 35도 이상인 날 며칠이나 됐어?": lambda d: (
                during(d, "2018")["최고기온(℃)"].ge(35).sum()
            ),
        },
        today=WEATHER_TODAY,
    ),
    Case(
        "public-06",
        [DAILY_WEATHER],
        {
            "지난달 평균기온 평균 내줘": lambda d: during(d, "2025-08")["평균기온(℃)"].mean(),
            "그럼 6월은?": lambda d: during(d, "2025-06")["평균기온(℃)"].mean(),
            "올해 제일 추웠던 날은 언제였어? 최저기온 기준으로": lambda d: bottom(
                during(d, "2025"), "최저기온(℃)"
            )["날짜"],
        },
        today=WEATHER_TODAY,
    ),
    Case(
        "public-07",
        [DAILY_WEATHER],
        {
            "작년에 최저기온이 영하였던 날이 몇일이에요?": lambda d: (
                during(d, "2024")["최저기온(℃)"].lt(0).sum()
            ),
            "2020년은요?": lambda d: during(d, "2020")["최저기온(℃)"].lt(0).sum(),
            "2002년 6월22일 최고기온 좀 찾아주세요": lambda d: during(d, "2002-06-22")["최고기온(℃)"],
            "그날 일교차는요?": lambda d: (
                during(d, "2002-06-22")["최고기온(℃)"] - during(d, "2002-06-22")["최저기온(℃)"]
            ),
        },
        today=WEATHER_TODAY,
    ),
    Case(
        "public-08",
        [MONTHLY_WEATHER],
        {
            "2018년 8월 평균기온 몇도였어": lambda d: d.query("일시 == '2018-08'")["평균기온(℃)"],
            "그 다음 달은?": lambda d: d.query("일시 == '2018-09'")["평균기온(℃)"],
            "2021년에 평균기온 20도 넘은 달은 몇 개야?": lambda d: (
                d[d["일시"].str.startswith("2021")]["평균기온(℃)"].gt(20).sum()
            ),
        },
    ),
    Case(
        "public-12",
        [AGES],
        {
            "송파구 총인구 몇 명이야?": lambda d: d.query("자치구 == '송파구' and 성별 == '계'")["계"],
            "여자만": lambda d: d.query("자치구 == '송파구' and 성별 == '여자'")["계"],
            "노원구 0~4세 남자애는 몇명?": lambda d: d.query("자치구 == '노원구' and 성별 == '남자'")[
                "0~4세"
            ],
        },
    ),
    Case(
        "public-14",
        [AGES],
        {
            "관악구 20대 남녀 합쳐서 총 몇명": lambda d: d.query("자치구 == '관악구' and 성별 == '계'")[
                ["20~24세", "25~29세"]
            ].sum(axis=1),
            "마포는?": lambda d: d.query("자치구 == '마포구' and 성별 == '계'")[["20~24세", "25~29세"]].sum(
                axis=1
            ),
        },
    ),
    Case(
        "public-19",
        [FUEL],
        {
            "브랜드별 휘발유 평균가 보여줘": lambda d: d.groupby("상표", as_index=False)["휘발유"].mean(),
            "셀프 주유소만 놓고 다시": lambda d: (
                d.query("셀프여부 == 'Y'").groupby("상표", as_index=False)["휘발유"].mean()
            ),
            "은마 경유 얼마에요": lambda d: d.query("상호 == '은마주유소'")["경유"],
        },
    ),
    Case(
        "shop-02",
        [STOCK],
        {
            "5만원 넘는 상품 이름 쭉 뽑아봐": lambda d: d.query("판매가 > 50_000")["상품명"],
            "그중에 재고가 재주문기준보다 적은거": lambda d: d.query(
                "판매가 > 50_000 and 현재고 < 재주문기준"
            )["상품명"],
            "전체 상품 재고 수량은 카테고리별로 합치면 어떻게 돼?": lambda d: sums(d, "카테고리", "현재고"),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-03",
        [STOCK],
        {
            "지금 있는 재고를 판매가로 치면 전부 얼마어치인가요?": lambda d: (
                d["현재고"] * d["판매가"]
            ).sum(),
            "1억보다 얼마나 많은 거죠?": lambda d: (d["현재고"] * d["판매가"]).sum() - 100_000_000,
            "생활 카테고리 상품의 평균 판매가도 알려주세요": lambda d: d.query("카테고리 == '생활'")[
                "판매가"
            ].mean(),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-05",
        [ORDERS],
        {
            "주문 상태별 건수 좀": lambda d: d["상태"].value_counts().reset_index(),
            "반품은 전체 건수의 몇 프로야?": lambda d: 100 * d["상태"].eq("반품").mean(),
            "반품 건수 제일 많은 상품코드는?": lambda d: top(
                d.query("상태 == '반품'")["상품코드"].value_counts().reset_index(), "count"
            )["상품코드"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-07",
        [ORDERS],
        {
            "완료 주문만 해서 결제금액 월별로 합계 내줘": lambda d: (
                completed(d).groupby(d["주문일"].dt.month)["결제금액"].sum()
            ),
            "다 더하면?": lambda d: completed(d)["결제금액"].sum(),
            "목표가 1억5천만원인데 얼마 모자라?": lambda d: 150_000_000 - completed(d)["결제금액"].sum(),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-09",
        [CUSTOMERS],
        {
            "우편번호 04524인 고객 몇 명이에요?": lambda d: d["우편번호"].eq("04524").sum(),
            "전체 고객의 몇 퍼센트죠?": lambda d: 100 * d["우편번호"].eq("04524").mean(),
            "박씨 성 가진 고객 이름 전부 보여주세요": lambda d: d[d["고객명"].str.startswith("박")]["고객명"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-12",
        [WAREHOUSES],
        {
            "김해창고에서 10월에 입고보다 출고가 많았던 상품코드 알려주세요": lambda t: t["김해창고"].query(
                "`10월 출고` > `10월 입고`"
            )["상품코드"],
            "그중 10월 출고가 가장 많은 것은요?": lambda t: top(
                t["김해창고"].query("`10월 출고` > `10월 입고`"), "10월 출고"
            )["상품코드"],
            "00001 상품 11월 입고는 두 창고 합쳐서 몇 개인가요?": lambda t: sum(
                t[name].query("상품코드 == '00001'")["11월 입고"].sum() for name in ("이천창고", "김해창고")
            ),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-13",
        [WAREHOUSES, STOCK],
        {
            "이천창고에 지난달 보조배터리 몇개 입고됐어?": lambda t: with_products(t, "이천창고").query(
                "상품명 == '보조배터리'"
            )["10월 입고"],
            "이번달은": lambda t: with_products(t, "이천창고").query("상품명 == '보조배터리'")["11월 입고"],
            "이천에서 이번달 출고 제일 많은 상품 이름은?": lambda t: top(
                with_products(t, "이천창고"), "11월 출고"
            )["상품명"],
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-16",
        [SHOP],
        {
            "현재고가 재주문기준에 못 미치는 상품명 알려줘": lambda t: t["재고현황"].query(
                "현재고 < 재주문기준"
            )["상품명"],
            "그중 부족한 수량이 제일 큰 건?": lambda t: top(
                t["재고현황"].eval("부족 = 재주문기준 - 현재고"), "부족"
            )["상품명"],
            "그거 공급사 MOQ가 몇이야?": lambda t: top(
                t["재고현황"].eval("부족 = 재주문기준 - 현재고"), "부족"
            ).merge(t["supplier_prices"], left_on="상품코드", right_on="Artikel")["MOQ"],
            "아 그리고 우리 등록된 고객 총 몇명이지": lambda t: len(t["고객"]),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-18",
        [SHOP],
        {
            "완료 주문의 결제금액 합계를 카테고리별로 정리해 주세요.": lambda t: sums(
                completed(with_products(t)), "카테고리", "결제금액"
            ),
            "이번 달 것만 보면 어떻게 되나요?": lambda t: sums(
                completed(during(with_products(t), "2026-11")), "카테고리", "결제금액"
            ),
            "김해 창고의 10월 입고 수량은 모두 몇 개입니까?": lambda t: t["김해창고"]["10월 입고"].sum(),
        },
        today=SHOP_TODAY,
    ),
    Case(
        "shop-19",
        [SHOP],
        {
            "완료 주문 결제금액 합이 400만원 넘는 고객 이름좀": lambda t: sums(
                completed(with_customers(t)), "고객명", "결제금액"
            ).query("결제금액 > 4_000_000")["고객명"],
            "그중에 제일 많이 쓴 사람은?": lambda t: top(
                sums(completed(with_customers(t)), "고객명", "결제금액"), "결제금액"
            )["고객명"],
            "그 사람 반품은 몇번 했어?": lambda t: len(
                top(sums(completed(with_customers(t)), "고객명", "결제금액"), "결제금액")[["고객명"]]
                .merge(with_customers(t))
                .query("상태 == '반품'")
            ),
        },
        today=SHOP_TODAY,
    ),
]
