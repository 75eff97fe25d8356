"""Guesses from a column's name what it holds. A name only ever breaks a tie that the values leave open."""

from __future__ import annotations

import re


def split_words(label: str) -> list[str]:
    """The words of snake_case, camelCase or plain text, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold())


def _has_word(label: str, english: str, korean: str) -> bool:
    # Korean compounds have no spaces, so those are searched for; English words must match whole.
    return bool(re.search(korean, label)) or any(re.fullmatch(english, word) for word in split_words(label))


def is_id_label(label: str) -> bool:
    """Whether a label names an id. The last word decides: tax_id is an id, and id_count is not."""
    last = (split_words(label) or [""])[-1]
    return bool(re.search("(^(id|key|code|sku|zip|no)|번호|코드|아이디|[가-힣](id|no|code|sku))$", last))


def is_personal_number_label(label: str) -> bool:
    """Whether a label names a phone, card, account or identity number, in words that no amount would have."""
    text = _without_number(label)
    return bool(
        re.search(r"(^| )(tel|telephone|fax|ssn|rrn)( no| num| number)?$", text)
        or re.search(r"(^| )((cell)?phone|mobile|card|bank account) ?(no|num|number)$", text)
        or re.search("(전화|연락처|팩스|(전화|휴대폰|핸드폰|팩스|카드|계좌|주민|주민등록) ?번호)$", text)
    )


def is_possible_phone_label(label: str) -> bool:
    """Whether a label may name a phone number, though "mobile" may as well name a kind of sales."""
    return bool(re.search(r"(^| )((cell)?phone|mobile)$|휴대폰$|핸드폰$", _without_number(label)))


def _without_number(label: str) -> str:
    """The label's words without any closing number: "phone" for Phone_2."""
    return " ".join(split_words(label)).rstrip("0123456789 ")


def is_code_label(label: str) -> bool:
    """Whether a label names an id, or other digits that are no amount."""
    *first, last = split_words(label) or [""]
    return (
        is_id_label(label)
        or bool(re.fullmatch("zipcode|postcode|phone|tel|isbn|ean|upc|barcode|version|ref|account", last))
        or last.endswith(("전화", "연락처", "사번", "학번", "품번", "버전"))
        or (last in ("number", "num", "nr") and bool(first) and first[0] != "total")
    )


def is_amount_label(label: str) -> bool:
    """Whether a label names something that adds up, so that a gap in it can stand for zero."""
    english = r"(amount|discount|refund|fee|tax|total|sale|revenue|debit|credit|balance|count)s?|qty|quantity"
    korean = "금액|액$|할인|환불|수량|[건대]수|수수료|매출|입고|출고|입금|출금|재고|배송비"
    return _has_word(label, english, korean) and not is_code_label(label) and not is_date_label(label)


def is_measure_label(label: str) -> bool:
    """Whether a label names something that is averaged or compared, which a zero for a gap distorts."""
    english = (
        r"(price|rate|rating|score|ratio|salary|wage|rent)s?|average|avg|mean|median|min|max|age|percent|"
        r"pct|per|growth|indicator"
    )
    korean = "가격|[매단원정종시균]가|[율률%％]|평점|점수|평균|기온|나이|연봉|급여|최[저고소대]|지[수표]|비중"
    # Alone, "index" numbers the rows.
    return _has_word(label, english, korean) or "index" in split_words(label)[1:]


def is_date_label(label: str) -> bool:
    """Whether a label names a date, as "order_date", "shipped_at" and 주문일 do."""
    if _has_word(label, r"date|day|datum|dt|ymd|dob|birthday|created|updated", "날짜|일자|일시|일$"):
        return True
    words = split_words(label)
    return len(words) > 1 and words[-1] in ("on", "at")


def is_name_or_id_label(label: str) -> bool:
    """Whether a label names the name or the id of what a row is about."""
    return is_id_label(label) or bool(re.search(r"(?i)(\bname|_name|이름|[가-힣]명)$", label))


def is_typical_column_label(text: str) -> bool:
    """Whether a text is one that people write above a column, and not in it."""
    return any(
        test(text)
        for test in (is_name_or_id_label, is_code_label, is_amount_label, is_measure_label, is_date_label)
    )


def is_birth_date_label(label: str) -> bool:
    """Whether a label names a date of birth."""
    return _has_word(label, r"birth\w*|born|dob", "생년|생일|출생")


def is_fixed_date_label(label: str) -> bool:
    """Whether a label names a date that stays with a person or a thing in every list that has them."""
    english = r"hire\w*|employ\w*|join\w*|launch\w*|since"
    return (
        is_birth_date_label(label)
        or is_deadline_label(label)
        or _has_word(label, english, "입사|채용|임용|가입|출시")
    )


def is_deadline_label(label: str) -> bool:
    """Whether a label names a date that may lie decades ahead."""
    return _has_word(label, r"due|end|until|expir\w+|matur\w+|retire\w*", "만[기료]|종료|기한|예정|정년")


def is_hours_label(label: str) -> bool:
    """Whether a label names a length of time in which 7:30 is hours and minutes."""
    length = _has_word(label, r"hours|hrs|worked|overtime", "(근[무로]|작업|연장) ?시간")
    return length and not _has_word(label, r"(start|end|open|clos)\w*|from|to|until", "시작|종료")


def is_duration_label(label: str) -> bool:
    """Whether a label names how long something took."""
    return _has_word(
        label, r"duration|elapsed|length|runtime|spent", "(소요|경과|통화|재생|체류|대기|이용) ?시간"
    )


def is_period_label(label: str) -> bool:
    """Whether a label names a date, or a longer period such as a month."""
    return is_date_label(label) or _has_word(
        label, r"year|month|period|quarter", "[연년]도|[연년월]$|기간|시점|분기"
    )
