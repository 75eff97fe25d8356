"""A small shop's monthly exports, and the terms that its analyst uses."""

import pandas as pd

NET = "CASE WHEN 상태 = '완료' THEN 결제금액 ELSE 0 END"
NET_OF_COUPONS = "CASE WHEN 상태 = '완료' THEN 결제금액 - 쿠폰할인 ELSE 0 END"
CHANNELS = "CASE WHEN 채널 IN ('N스토어', 'naver') THEN '네이버' ELSE 채널 END"


def month(number):
    return pd.DataFrame(
        {
            "주문번호": [f"A{number}-{n}" for n in range(6)],
            "주문일": [f"2025-{number:02}-{day:02}" for day in (2, 5, 9, 14, 21, 27)],
            "고객": ["김하늘", "Orla O'Marrick", "김하늘", "박바다", "박바다", "최구름"],
            "채널": ["네이버", "N스토어", "쿠팡", "naver", "쿠팡", "N스토어"],
            "상태": ["완료", "완료", "취소", "완료", "완료", "반품"],
            "결제금액": [amount + number for amount in (31_200, 8_450, 77_000, 12_930, 56_100, 4_700)],
            "쿠폰할인": [1_150, 0, 500, 300, 0, 200],
        }
    )


def save(folder, *numbers):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        month(number).to_csv(folder / f"주문_2025-{number:02}.csv", index=False)
    return folder


def net(*numbers, coupons=False):
    done = pd.concat(map(month, numbers)).query("상태 == '완료'")
    return done.결제금액.sum() - (done.쿠폰할인.sum() if coupons else 0)
