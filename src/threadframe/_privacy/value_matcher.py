"""Find any of a great many known values in a text, in time that does not depend on how many."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cached_property

from threadframe._privacy.redaction import PLACEHOLDERS, RedactionSpan, to_halfwidth
from threadframe._text import PSEUDONYM_PATTERN

_FOLDED_PSEUDONYM = PSEUDONYM_PATTERN.replace("_", "[_ ]")
MIN_NUMBER_DIGITS = 5
"""A shorter number in a text is far likelier to be a count, a price or a year than a private value."""
_ANCHOR_CHARS = 4

# Letters of the scripts that put spaces between words, and digits. An underscore parts words, as in a label.
_SPACED = r"0-9a-zß-öø-ɏͰ-ӿḀ-ỿ"
_PARTICLES = (
    "은 는 이 가 을 를 의 에 께 와 과 도 만 로 으로 랑 하고 한테 부터 까지 보다 처럼 라 나 "
    "야 아 요 예요 였 인 입니 님 씨 고객 회원 대리 부장 팀장 차장 사원"
)
_SAME_LENGTH = str.maketrans("ς\n\r\t’‘ʼ`´′", "σ   ''''''") | {
    code: ord(unicodedata.normalize("NFD", chr(code))[0])
    for code in (*range(0xE0, 0x250), *range(0x1E00, 0x1F00))
}
# What parts a value's words may be typed in many ways, or be turned into an underscore in a name.
_GAP = re.compile(r"(?<=[^\W\d_])(?:[ _\u200b\xad-]|%20)+(?![\W\d])| {2,}")
_WRITTEN_DATE = re.compile(
    r"(\d{4}|\d\d?) ?[-./년] ?(\d\d?) ?[-./월] ?(\d{4}|\d\d?)(?:일|(?!\d))|(\d{4})(\d\d)(\d\d)"
)
_LEAST_CLIPPED_BYTES = 5
_LEAST_JOINED_CHARS = 5
_CAPITAL_INSIDE_A_WORD = re.compile(r"(?<=[a-z])[A-Z]")


def is_too_common(value: str) -> bool:
    """Whether `value` is too common a string to say anything about a person when it turns up elsewhere."""
    if len(value) < 2 or value.lower() in ("true", "false", "yes", "no", "nan", "none", "null", "n/a"):
        return True
    return (
        len(value) < 8
        and not any(map(str.isalpha, value))
        and sum(map(str.isdigit, value)) < MIN_NUMBER_DIGITS
    )


class PrivateValueMatcher:
    """Finds values and gives their pseudonyms: the longest first, as whole words, in any case."""

    def __init__(self, pseudonyms: Mapping[str, str]) -> None:
        self._exact = pseudonyms
        self._folded: dict[str, str] = {}
        self._by_digits: dict[str, str] = {}
        lengths: defaultdict[str, set[int]] = defaultdict(set)
        number = re.compile(r"(?!\d{4}-\d\d-\d\d$)\d+(?:[ -]\d+)*").fullmatch
        is_date, self._has_dates = re.compile(r"\d{4}-\d\d-\d\d").fullmatch, False
        for value, pseudonym in pseudonyms.items():
            key = _fold(value)[0].strip()
            if is_too_common(key):
                continue
            self._folded.setdefault(key, pseudonym)
            self._has_dates = self._has_dates or bool(is_date(key))
            if number(key):
                self._by_digits.setdefault(key.replace("-", "").replace(" ", ""), pseudonym)
        for key, pseudonym in list(self._folded.items()):
            for spelling in _respaced(key):
                self._folded.setdefault(spelling, pseudonym)
        for key in self._folded:
            lengths[key[:_ANCHOR_CHARS]].add(len(key))
        self._lengths = {anchor: sorted(found, reverse=True) for anchor, found in lengths.items()}
        self._most_chars = max(map(len, self._folded), default=0)
        self._anchor_sizes = sorted({len(anchor) for anchor in lengths}, reverse=True)
        openers = re.escape("".join({anchor[0] for anchor in lengths})) + "0-9" * bool(
            self._by_digits or self._has_dates
        )
        kept = "|".join([_FOLDED_PSEUDONYM, *map(re.escape, PLACEHOLDERS)])
        opening = rf"|[{openers}](?<![{_SPACED}]{{2}})" if openers else ""
        self._starts = re.compile(f"({kept}){opening}")
        self._inside_word = re.compile(rf"(?<=[{_SPACED}])[{_SPACED}]").match
        self._inside_number = re.compile(r"(?<=\d)(?:[.-]\d|,\d{3}(?!\d))|(?<=\d[.-])\d|(?<=\d,)\d{3},").match
        self._written_number = re.compile(
            r"\d{1,3}(?:,\d{3})+|\d{2,4}[ .]\d{3,4}[ .]\d{4}|\d+(?:-\d+)*"
        ).match
        self._word_before = re.compile(rf"(?<=[가-힣])|(?<={_FOLDED_PSEUDONYM})").match
        particles = "|".join(_PARTICLES.split())
        self._word_after = re.compile(rf"(?!{particles})[가-힣]|{_FOLDED_PSEUDONYM}").match

    def spans(self, text: str, spared: Container[str] = ()) -> list[RedactionSpan]:
        """Each value in a text, which is in NFC, unless it is spelt as one of `spared`. They may overlap."""
        folded, places = _fold(text)
        found, position = [], 0

        def ends_a_word(end: int) -> bool:
            """As in the name of a file: Brandt2026, BrandtOrders."""
            last, following = text[places[end] - 1], text[places[end] : places[end] + 1]
            return last.isalpha() and (following.isdigit() or (last.islower() and following.isupper()))

        while start := self._starts.search(folded, position):
            span = None if start[1] else self._longest(folded, start.start(), ends_a_word)
            found.append(span)
            position = span.end if span else start.end()

        def ends_any_word(end: int) -> bool:
            return ends_a_word(end) or not self._inside_word(folded, end)

        # As in OrdersZeldaQuark.
        for capital in _CAPITAL_INSIDE_A_WORD.finditer(text):
            found.append(self._longest(folded, bisect_left(places, capital.start()), ends_any_word))
        return [
            RedactionSpan(places[start], places[end], pseudonym and self._exact.get(written, pseudonym))
            for start, end, pseudonym in filter(None, found)
            if (written := text[places[start] : places[end]]) not in spared
        ]

    def unfinished_value_start(self, text: str) -> int:
        """Where the text's end may be the beginning of a value; its length if that is nowhere."""
        folded, places = _fold(text)
        for start in self._starts.finditer(folded, max(0, len(folded) - max(self._most_chars, 16))):
            rest = folded[start.start() :]
            if self._begins_a_value(rest) or (self._has_dates and re.fullmatch(r"\d[-\d./년월 ]*", rest)):
                return places[start.start()]
        return len(text)

    def _begins_a_value(self, text: str) -> bool:
        place = bisect_left(self._sorted, text)
        return place < len(self._sorted) and self._sorted[place].startswith(text)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._folded)

    def _longest(self, folded: str, start: int, ends_a_word: Callable[[int], bool]) -> RedactionSpan | None:
        for size in self._anchor_sizes:
            for length in self._lengths.get(folded[start : start + size], ()):
                key = folded[start : start + length]
                if key in self._folded and (
                    self._is_whole(folded, start, start + len(key))
                    or (len(key) >= _LEAST_JOINED_CHARS and ends_a_word(start + len(key)))
                ):
                    return RedactionSpan(start, start + len(key), self._folded[key])
        # What is left of a value that a message has shortened is dropped: it may be any of several.
        if (end := folded.find("…", start, start + self._most_chars)) > 0:
            rest = folded[start:end]
            if len(rest.encode(errors="replace")) >= _LEAST_CLIPPED_BYTES and self._begins_a_value(rest):
                return RedactionSpan(start, end, "")
        if self._has_dates and (date := _WRITTEN_DATE.match(folded, start)):
            a, b, c = map(int, filter(None, date.groups()))
            readings = (f"{y}-{m:02}-{d:02}" for y, m, d in ((a, b, c), (c, b, a), (c, a, b)))
            pseudonym = next(filter(None, map(self._folded.get, readings)), None)
            if pseudonym and self._is_whole(folded, start, date.end()):
                return RedactionSpan(start, date.end(), pseudonym)
        # 52,000 for 52000, or 01012345678 for 010-1234-5678.
        if self._by_digits and (number := self._written_number(folded, start)):
            pseudonym = self._by_digits.get(re.sub(r"\D", "", number[0]))
            if pseudonym and self._is_whole(folded, start, number.end()):
                return RedactionSpan(start, number.end(), pseudonym)
        return None

    def _is_whole(self, folded: str, start: int, end: int) -> bool:
        if self._inside_word(folded, start) or self._inside_word(folded, end):
            return False
        if self._inside_number(folded, start) or self._inside_number(folded, end):
            # 52000 is not in 0.52000, but kim7 is in kim7.2026.
            return any(map(str.isalpha, folded[start:end]))
        # Two syllables are often part of another word; three rarely are.
        if end - start == 2 and "가" <= folded[start] <= "힣":
            return not (self._word_before(folded, start) or self._word_after(folded, end))
        return True


def _respaced(key: str) -> list[str]:
    """Korean names are typed with or without a space after the surname, and others run together."""
    if len(key) == 3 and all("가" <= letter <= "힣" for letter in key):
        return [f"{key[0]} {key[1:]}"]
    joined = key.replace(" ", "").replace("'", "")
    together = joined != key and joined.isalpha() and len(joined.encode()) >= 8 and key.count(" ") < 3
    return [joined, key.replace("'", ""), key.replace(" ", "")] if together else []


def _fold(text: str) -> tuple[str, Sequence[int]]:
    """Lower case, narrow and without accents, with one space for a gap. Also where each place was."""
    plain = text.isascii() and text.isprintable() and "`" not in text
    text = text.lower() if plain else to_halfwidth(text).replace("İ", "i").lower().translate(_SAME_LENGTH)
    folded = _GAP.sub(" ", text)
    if len(folded) == len(text):
        return folded, range(len(text) + 1)
    inside = {place for gap in _GAP.finditer(text) for place in range(gap.start() + 1, gap.end())}
    return folded, [place for place in range(len(text) + 1) if place not in inside]
