"""The few facts about a column that help a model write the right code."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from pandas.api import types

from threadframe._language.column_labels import is_amount_label, is_code_label, split_words
from threadframe._sources.profile.sql_guide import sql_name
from threadframe._sources.tables import Table
from threadframe._sql.engine import RelationColumn
from threadframe._text import PSEUDONYM_PATTERN, clip_line

SAMPLE_ROWS = 2_000
MAX_CATEGORIES = 12
MAX_VALUE_CHARS = 40
MAX_DESCRIPTION_CHARS = 160
CHECKED_VALUES = 50
SAMPLES = 2
MAX_SAMPLE_CHARS = 28
MIN_VALUES_IN_A_RANGE = 3
"""The range of fewer would be a copy of the rows."""
GENERIC_LABELS = {"id", "no", "key", "code", "index", "번호", "순번", "연번", "코드", "name", "이름"}


@dataclass(frozen=True)
class ColumnFacts:
    table: str
    label: str
    type: str
    description: str = ""
    private: bool = False
    has_gaps: bool = False
    span: str = ""
    """The range of a column of dates, or the first and last of a combined table's files."""
    categories: tuple[str, ...] = ()
    code_pattern: str = ""
    """What a column of codes looks like, with # for each digit."""
    number_range: str = ""
    """The range of a column of numbers."""
    sign: str = ""
    """Said only of numbers that go below zero."""
    in_sql: str = ""
    """How a query writes it, if its table is not loaded. Its categories may then be only some."""
    is_key: bool = False
    samples: tuple[str, ...] = ()
    """A few of a text's values, which only a model on this machine is shown."""


def normalize_label(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip()


def is_generic_label(label: str) -> bool:
    """A label that any table might have, or one that stands for a missing header."""
    return re.sub(r"^column\d+$", "", "".join(split_words(label))) in {"", *GENERIC_LABELS}


def sample_column(column: pd.Series[Any], rows: int = SAMPLE_ROWS) -> pd.Series[Any]:
    return column.iloc[:: max(1, len(column) // rows)].dropna()


def column_facts(table: Table, label: str, private_columns: Collection[str]) -> ColumnFacts:
    """`private_columns` are folded names, bare or as table.column."""
    column = table.frame[label]
    kind = _type_name(column)
    description = clip_line(table.descriptions.get(label, ""), MAX_DESCRIPTION_CHARS)
    if (
        normalize_label(label) in private_columns
        or normalize_label(f"{table.name}.{label}") in private_columns
    ):
        return ColumnFacts(table.name, label, kind, description, private=True)
    if table.members and label == table.file_column:
        names = column.unique().tolist()
        if len(names) <= MAX_CATEGORIES:
            return ColumnFacts(table.name, label, kind, categories=tuple(names))
        return ColumnFacts(table.name, label, kind, span=f"{names[0]!r} to {names[-1]!r}")
    if kind in ("int", "float"):
        ends, sign = _ends_and_sign(table.name, label, column)
        return ColumnFacts(
            table.name, label, kind, description, False, column.hasnans, number_range=ends, sign=sign
        )
    distinct = sample_column(column).unique().tolist() if kind in ("str", "category") else []
    texts = [value for value in distinct if isinstance(value, str)]
    span = form = ""
    categories: tuple[str, ...] = ()
    if (texts or kind.startswith("date")) and not looks_personal(table.name, label, texts[:CHECKED_VALUES]):
        span = _span(column) if kind.startswith("date") else ""
        categories = _categories(table, column) if 0 < len(texts) <= MAX_CATEGORIES else ()
    if len(texts) > 1 and not categories:
        form = _form(texts)
    facts = ColumnFacts(table.name, label, kind, description, False, column.hasnans, span, categories, form)
    return replace(facts, samples=tuple(clip_line(text, MAX_SAMPLE_CHARS) for text in texts[:SAMPLES]))


def external_column_facts(table: Table, column: RelationColumn) -> ColumnFacts:
    """From the engine's statistics and the table's first rows, which say nothing of its ranges."""
    label, is_whole = column.name, bool(table.external and table.external.is_fully_sampled)
    facts = ColumnFacts(
        table.name,
        label,
        clip_line(column.type),
        clip_line(table.descriptions.get(label, ""), MAX_DESCRIPTION_CHARS),
        private=label in table.masked,
        in_sql=sql_name(label, table),
        is_key=column.primary or column.unique,
    )
    if facts.private:
        return facts
    if (column.may_be_text or is_whole) and len(table.frame) and label in table.frame:
        seen = column_facts(table, label, ())
        facts = replace(
            facts,
            categories=seen.categories,
            code_pattern=seen.code_pattern,
            samples=seen.samples,
            has_gaps=seen.has_gaps,
        )
        if is_whole:
            return replace(facts, span=seen.span, number_range=seen.number_range, sign=seen.sign)
    if looks_personal(
        table.name, label, [*column.common_values, *(() if is_amount_label(label) else column.value_range)]
    ):
        return facts
    if column.may_be_text:
        common = tuple(clip_line(value, MAX_VALUE_CHARS) for value in column.common_values[:MAX_CATEGORIES])
        return replace(facts, categories=common or facts.categories)
    if not column.value_range or is_code_label(label) or is_generic_label(label):
        return facts
    if re.match(r"\d{4}-\d\d-\d\d", column.value_range[0]):
        return replace(facts, span=" to ".join(end[:10] for end in column.value_range))
    try:
        low, high = map(float, column.value_range)
    except ValueError:
        return facts
    return replace(facts, number_range=f"{_number(low)} to {_number(high)}", sign="some negative" * (low < 0))


def _type_name(column: pd.Series[Any]) -> str:
    dtype = column.dtype
    if isinstance(dtype, pd.DatetimeTZDtype):
        return f"datetime[{dtype.tz}]"
    if types.is_object_dtype(dtype):
        return "str" if types.infer_dtype(sample_column(column)) == "string" else "object"
    for name, test in (
        ("category", lambda each: isinstance(each, pd.CategoricalDtype)),
        ("bool", types.is_bool_dtype),
        ("int", types.is_integer_dtype),
        ("float", types.is_float_dtype),
        ("datetime", types.is_datetime64_any_dtype),
        ("str", types.is_string_dtype),
    ):
        if test(dtype):
            return name
    return clip_line(dtype)


def _span(column: pd.Series[Any]) -> str:
    first, last = column.min(), column.max()
    return "" if pd.isna(first) else f"{str(first)[:10]} to {str(last)[:10]}"


def _ends_and_sign(table: str, label: str, column: pd.Series[Any]) -> tuple[str, str]:
    low, high = column.min(), column.max()
    if pd.isna(low):
        return "", ""
    sign = "" if low >= 0 else "some negative" if high > 0 else "stored negative"
    ends = [_number(low), _number(high)]
    # Long digits may be a phone's or a card's, unless the name says that they are an amount.
    personal = looks_personal(table, label, [] if is_amount_label(label) else ends)
    if personal or is_code_label(label) or is_generic_label(label) or column.count() < MIN_VALUES_IN_A_RANGE:
        return "", sign
    return " to ".join(dict.fromkeys(ends)), sign


def _number(value: float) -> str:
    return f"{value:.0f}" if 1_000 <= abs(value) < 1e16 else f"{value + 0:.4g}"


def _categories(table: Table, column: pd.Series[Any]) -> tuple[str, ...]:
    """Values that repeat within a file. A list of values that never do would be a copy of the rows."""
    try:
        distinct = column.dropna().unique().tolist()
    except TypeError:
        return ()
    repeats = column.count() - len(distinct)
    if table.file_column:
        repeats = table.frame[[table.file_column, str(column.name)]].dropna().duplicated().sum()
    if len(distinct) > MAX_CATEGORIES or repeats < max(1, len(distinct) // 2):
        return ()
    texts = sorted(map(str, distinct))
    # The sample may have missed a rare value, and that one may be an address.
    if looks_personal(table.name, str(column.name), texts) or min(map(len, texts)) > MAX_VALUE_CHARS:
        return ()
    return tuple(
        text if len(text) <= MAX_VALUE_CHARS else text[: MAX_VALUE_CHARS - 1] + "…" for text in texts
    )


def _form(texts: list[str]) -> str:
    forms = {
        re.sub(r"\d", "#", text[:MAX_VALUE_CHARS]) for text in texts[:: max(1, len(texts) // CHECKED_VALUES)]
    }
    form = min(forms)
    return form if len(forms) == 1 and re.fullmatch(r"[A-Za-z]{0,4}[-_]?#[-#./:]*", form) else ""


_ENGLISH = re.compile(
    r"(e?mail|phone|tel|telephone|mobile|fax|address|addr|street|zip|zipcode|postcode|postal|ssn|passport|"
    r"birth\w*|dob|born|password|pwd|secret|token|iban|ip|licen[cs]e|diagnosis|salary|wage|surname|nickname|login|"
    r"(first|last|full|user|middle|sur|f|l|vor|nach)name)(e?s)?\d*"
)
_ROLE = re.compile(
    r"(customer|client|user|employee|staff|member|patient|student|teacher|owner|manager|author|buyer|contact|"
    r"recipient|sender|person|people|driver|agent|rep|salesperson|reviewer|assignee|guest|doctor|kunde)s?|by"
)
_KOREAN = re.compile(
    "이름|성명|성함|닉네임|아이디|메일|전화|연락처|휴대|핸드폰|팩스|주소|배송지|거주지|우편|주민|여권|생년|생일|출생|"
    "비밀번호|계좌|카드 ?번호|차량 ?번호|진단|병명|연봉|급여|월급|시급|임금|소득|예금주|"
    "(고객|회원|직원|사원|학생|환자|담당|대표|사용|작성|구매|주문|수령|수취|신청|보호)[자인]? ?(명|번호|ID|$)"
)
_THING = re.compile(
    r"(product|item|categor(y|ie)|brand|store|shop|cit(y|ie)|countr(y|ie)|region|department|team|course|"
    r"warehouse|inventory|stock|model|project|plan|campaign|channel)s?"
)
_SENSITIVE_VALUE = re.compile(
    r"\S@\S+\.\w|\d{2,4}[-. )]+\d{3,4}[-. ]\d{4}|\d{6}-[1-8][\d*]{6}|\d{3}-\d\d-\d{4}|^\+?\d{10,16}$|"
    r"\d+\.\d+\.\d+\.\d+|[가-힣](로|길|동) ?\d+|^\d+ .* (St|Street|Ave|Avenue|Rd|Road|Lane|Drive|Blvd)\b"
)
_SURNAMES = "김이박최정강조윤장임한오서신권황안송류전홍고문양손배백허유남심노하곽성차주우구민진나"
_PERSON = re.compile(
    rf"[{_SURNAMES}][가-힣*○][^\W시군구도동점팀부과료품류중]|"
    r"[A-Z][a-zà-ÿ]+,? ([A-Z]\. )?(?!(GmbH|AG|Inc|Ltd|LLC|Co|Corp)$)[A-Z][\w'-]+"
)
MIN_NAME_SHARE = 0.75


def looks_personal(table: str, label: str, values: Sequence[str]) -> bool:
    """`values` are some of the column's distinct values, if it holds text."""
    parts = split_words(label)
    if _KOREAN.search(label) or any(_ENGLISH.fullmatch(part) for part in parts):
        return True
    named = [part for part in parts if part not in ("id", "no", "number", "code")]
    if named and _ROLE.fullmatch(named[-1]):
        return True
    if any(_SENSITIVE_VALUE.search(value[:200]) or re.search(PSEUDONYM_PATTERN, value) for value in values):
        return True
    if {"name", "names"} & set(parts):
        return not any(_THING.fullmatch(part) for part in (parts if len(parts) > 1 else split_words(table)))
    if any(_THING.fullmatch(part) for part in parts) or re.search(
        "상품|제품|품목|카테고리|분류|상태|지역", label
    ):
        return False
    return bool(values) and sum(bool(_PERSON.fullmatch(value)) for value in values) >= MIN_NAME_SHARE * len(
        values
    )
