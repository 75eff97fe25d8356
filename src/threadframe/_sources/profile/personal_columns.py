"""Guesses whether a column is about people, so that its values stay out of the tables' description."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from threadframe._language.column_labels import split_words
from threadframe._text import PSEUDONYM_PATTERN

MIN_NAME_SHARE = 0.75
"""The share of a column's values that must look like people's names."""
_PERSONAL_WORD = re.compile(
    r"(e?mail|phone|tel|telephone|mobile|fax|address|addr|street|zip|zipcode|postcode|postal|ssn|passport|"
    r"birth\w*|dob|born|password|pwd|secret|token|iban|ip|licen[cs]e|diagnosis|salary|wage|surname|nickname|login|"
    r"(first|last|full|user|middle|sur|f|l|vor|nach)name)(e?s)?\d*"
)
_ROLE_WORD = re.compile(
    r"(customer|client|user|employee|staff|member|patient|student|teacher|owner|manager|author|buyer|contact|"
    r"recipient|sender|person|people|driver|agent|rep|salesperson|reviewer|assignee|guest|doctor|kunde)s?|by"
)
_KOREAN_PERSONAL_LABEL = re.compile(
    "이름|성명|성함|닉네임|아이디|메일|전화|연락처|휴대|핸드폰|팩스|주소|배송지|거주지|우편|주민|여권|생년|생일|출생|"
    "비밀번호|계좌|카드 ?번호|차량 ?번호|진단|병명|연봉|급여|월급|시급|임금|소득|예금주|"
    "(고객|회원|직원|사원|학생|환자|담당|대표|사용|작성|구매|주문|수령|수취|신청|보호)[자인]? ?(명|번호|ID|$)"
)
_THING_WORD = re.compile(
    r"(product|item|categor(y|ie)|brand|store|shop|cit(y|ie)|countr(y|ie)|region|department|team|course|"
    r"warehouse|inventory|stock|model|project|plan|campaign|channel)s?"
)
_KOREAN_THING_LABEL = re.compile("상품|제품|품목|카테고리|분류|상태|지역")
_PSEUDONYM = re.compile(PSEUDONYM_PATTERN)
_SENSITIVE_VALUE = re.compile(
    r"\S@\S+\.\w|\d{2,4}[-. )]+\d{3,4}[-. ]\d{4}|\d{6}-[1-8][\d*]{6}|\d{3}-\d\d-\d{4}|^\+?\d{10,16}$|"
    r"\d+\.\d+\.\d+\.\d+|[가-힣](로|길|동) ?\d+|^\d+ .* (St|Street|Ave|Avenue|Rd|Road|Lane|Drive|Blvd)\b"
)
_SURNAMES = "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나"
_PERSON_NAME = re.compile(
    rf"[{_SURNAMES}][가-힣*○][^\W시군구도동점팀부과료품류중]|"
    r"[A-Z][a-zà-ÿ]+,? ([A-Z]\. )?(?!(GmbH|AG|Inc|Ltd|LLC|Co|Corp)$)[A-Z][\w'-]+"
)


def looks_personal(table: str, label: str, values: Sequence[str]) -> bool:
    """Whether a column's label, or some of its distinct `values`, suggest that it is about people."""
    words = split_words(label)
    if _KOREAN_PERSONAL_LABEL.search(label) or any(map(_PERSONAL_WORD.fullmatch, words)):
        return True
    nouns = [word for word in words if word not in ("id", "no", "number", "code")]
    if nouns and _ROLE_WORD.fullmatch(nouns[-1]):
        return True
    if any(_SENSITIVE_VALUE.search(value[:200]) or _PSEUDONYM.search(value) for value in values):
        return True
    if "name" in words or "names" in words:
        # A bare "name" names whatever its table is about.
        return not _names_a_thing(words if len(words) > 1 else split_words(table))
    if not values or _names_a_thing(words) or _KOREAN_THING_LABEL.search(label):
        return False
    names = [value for value in values if _PERSON_NAME.fullmatch(value)]
    return len(names) >= MIN_NAME_SHARE * len(values)


def _names_a_thing(words: Iterable[str]) -> bool:
    return any(map(_THING_WORD.fullmatch, words))
