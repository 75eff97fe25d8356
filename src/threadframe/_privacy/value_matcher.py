"""Finds any of a great many known values in a text, in time that does not depend on how many."""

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
_WORD_CHARS = r"0-9a-zß-öø-ɏͰ-ӿḀ-ỿ"
# What may follow a Korean name with no space: a particle or a title.
_PARTICLES = (
    "은 는 이 가 을 를 의 에 께 와 과 도 만 로 으로 랑 하고 한테 부터 까지 보다 처럼 라 나 "
    "야 아 요 예요 였 인 입니 님 씨 고객 회원 대리 부장 팀장 차장 사원"
)
# Drops accents, and unifies blanks and apostrophes, one character for one.
_SAME_LENGTH = str.maketrans("ς\n\r\t’‘ʼ`´′", "σ   ''''''") | {
    code: ord(unicodedata.normalize("NFD", chr(code))[0])
    for code in (*range(0xE0, 0x250), *range(0x1E00, 0x1F00))
}
# What parts a value's words may be typed in many ways, or be turned into an underscore in a name.
_GAP = re.compile(r"(?<=[^\W\d_])(?:[ _\u200b\xad-]|%20)+(?![\W\d])| {2,}")
# A date in any order: 1990-01-02, 2/1/1990, 1990년 1월 2일, 19900102.
_WRITTEN_DATE = re.compile(
    r"(\d{4}|\d\d?) ?[-./년] ?(\d\d?) ?[-./월] ?(\d{4}|\d\d?)(?:일|(?!\d))|(\d{4})(\d\d)(\d\d)"
)
_MIN_CLIPPED_BYTES = 5
_MIN_JOINED_CHARS = 5
_CAPITAL_INSIDE_A_WORD = re.compile(r"(?<=[a-z])[A-Z]")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# A private value that is a number, and no date: 52000, 010-1234-5678.
_NUMBER_VALUE = re.compile(r"(?!\d{4}-\d\d-\d\d$)\d+(?:[ -]\d+)*")
# A number as a text may write it: 52,000, 010 1234 5678, 010-1234-5678.
_WRITTEN_NUMBER = re.compile(r"\d{1,3}(?:,\d{3})+|\d{2,4}[ .]\d{3,4}[ .]\d{4}|\d+(?:-\d+)*")
# These four match at a position. It is inside a word, or inside a number such as 0.52 or 52,000.
_INSIDE_WORD = re.compile(rf"(?<=[{_WORD_CHARS}])[{_WORD_CHARS}]")
_INSIDE_NUMBER = re.compile(r"(?<=\d)(?:[.-]\d|,\d{3}(?!\d))|(?<=\d[.-])\d|(?<=\d,)\d{3},")
# It has more of a Korean word, or a pseudonym, just before it or just after it.
_WORD_BEFORE = re.compile(rf"(?<=[가-힣])|(?<={_FOLDED_PSEUDONYM})")
_WORD_AFTER = re.compile(rf"(?!{'|'.join(_PARTICLES.split())})[가-힣]|{_FOLDED_PSEUDONYM}")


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
        self._has_dates = False
        for value, pseudonym in pseudonyms.items():
            key = _fold(value)[0].strip()
            if is_too_common(key):
                continue
            self._folded.setdefault(key, pseudonym)
            if _ISO_DATE.fullmatch(key):
                self._has_dates = True
            if _NUMBER_VALUE.fullmatch(key):
                self._by_digits.setdefault(key.replace("-", "").replace(" ", ""), pseudonym)
        for key, pseudonym in list(self._folded.items()):
            for spelling in _respaced(key):
                self._folded.setdefault(spelling, pseudonym)
        # A value's first few characters are its anchor. Only the lengths that an anchor has are tried there.
        lengths: defaultdict[str, set[int]] = defaultdict(set)
        for key in self._folded:
            lengths[key[:_ANCHOR_CHARS]].add(len(key))
        self._lengths = {anchor: sorted(found, reverse=True) for anchor, found in lengths.items()}
        self._anchor_sizes = sorted({len(anchor) for anchor in lengths}, reverse=True)
        self._max_chars = max(map(len, self._folded), default=0)
        self._starts = self._compile_starts()

    def spans(self, text: str, spared: Container[str] = ()) -> list[RedactionSpan]:
        """Finds each value in a text, which is in NFC, unless it is spelt as one of `spared`.

        The spans may overlap.
        """
        folded, offsets = _fold(text)

        def ends_a_word(end: int) -> bool:
            """Whether a digit or a capital follows, as in a file's name: Brandt2026, BrandtOrders."""
            last = text[offsets[end] - 1]
            following = text[offsets[end] : offsets[end] + 1]
            return last.isalpha() and (following.isdigit() or (last.islower() and following.isupper()))

        def ends_any_word(end: int) -> bool:
            return ends_a_word(end) or not _INSIDE_WORD.match(folded, end)

        found = []
        position = 0
        while candidate := self._starts.search(folded, position):
            position = candidate.end()
            is_hidden_already = candidate[1] is not None
            if not is_hidden_already and (
                span := self._match_longest(folded, candidate.start(), ends_a_word)
            ):
                found.append(span)
                position = span.end
        # As in OrdersZeldaQuark.
        for capital in _CAPITAL_INSIDE_A_WORD.finditer(text):
            if span := self._match_longest(folded, bisect_left(offsets, capital.start()), ends_any_word):
                found.append(span)

        spans = []
        for start, end, pseudonym in found:
            written = text[offsets[start] : offsets[end]]
            if written not in spared:
                # Two values may fold alike, and then the one that is spelt so has its own pseudonym.
                replacement = self._exact.get(written, pseudonym) if pseudonym else ""
                spans.append(RedactionSpan(offsets[start], offsets[end], replacement))
        return spans

    def unfinished_value_start(self, text: str) -> int:
        """Where the text's end may be the beginning of a value; its length if that is nowhere."""
        folded, offsets = _fold(text)
        for start in self._starts.finditer(folded, max(0, len(folded) - max(self._max_chars, 16))):
            rest = folded[start.start() :]
            if self._begins_a_value(rest) or (self._has_dates and re.fullmatch(r"\d[-\d./년월 ]*", rest)):
                return offsets[start.start()]
        return len(text)

    def _compile_starts(self) -> re.Pattern[str]:
        """A pattern for where a value may begin. Its group matches a pseudonym or a placeholder, to skip."""
        hidden = "|".join([_FOLDED_PSEUDONYM, *map(re.escape, PLACEHOLDERS)])
        first_characters = re.escape("".join({anchor[0] for anchor in self._lengths}))
        if self._by_digits or self._has_dates:
            first_characters += "0-9"
        if not first_characters:
            return re.compile(f"({hidden})")
        return re.compile(rf"({hidden})|[{first_characters}](?<![{_WORD_CHARS}]{{2}})")

    def _begins_a_value(self, text: str) -> bool:
        position = bisect_left(self._sorted, text)
        return position < len(self._sorted) and self._sorted[position].startswith(text)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._folded)

    def _match_longest(
        self, folded: str, start: int, ends_a_word: Callable[[int], bool]
    ) -> RedactionSpan | None:
        """The longest value that begins at `start`, in any of the forms in which it may be written."""
        for size in self._anchor_sizes:
            for length in self._lengths.get(folded[start : start + size], ()):
                key = folded[start : start + length]
                if key not in self._folded:
                    continue
                end = start + len(key)
                if _is_whole(folded, start, end) or (len(key) >= _MIN_JOINED_CHARS and ends_a_word(end)):
                    return RedactionSpan(start, end, self._folded[key])
        return (
            self._match_clipped(folded, start)
            or self._match_date(folded, start)
            or self._match_number(folded, start)
        )

    def _match_clipped(self, folded: str, start: int) -> RedactionSpan | None:
        """Matches what is left of a value that a message shortened. It may be any of several, so it goes."""
        end = folded.find("…", start, start + self._max_chars)
        if end <= 0:
            return None
        rest = folded[start:end]
        if len(rest.encode(errors="replace")) >= _MIN_CLIPPED_BYTES and self._begins_a_value(rest):
            return RedactionSpan(start, end, "")
        return None

    def _match_date(self, folded: str, start: int) -> RedactionSpan | None:
        date = _WRITTEN_DATE.match(folded, start) if self._has_dates else None
        if not date or not _is_whole(folded, start, date.end()):
            return None
        first, second, third = map(int, filter(None, date.groups()))
        for year, month, day in ((first, second, third), (third, second, first), (third, first, second)):
            if pseudonym := self._folded.get(f"{year}-{month:02}-{day:02}"):
                return RedactionSpan(start, date.end(), pseudonym)
        return None

    def _match_number(self, folded: str, start: int) -> RedactionSpan | None:
        """Matches 52,000 for 52000, or 01012345678 for 010-1234-5678."""
        number = _WRITTEN_NUMBER.match(folded, start) if self._by_digits else None
        if not number:
            return None
        pseudonym = self._by_digits.get(re.sub(r"\D", "", number[0]))
        if pseudonym and _is_whole(folded, start, number.end()):
            return RedactionSpan(start, number.end(), pseudonym)
        return None


def _is_whole(folded: str, start: int, end: int) -> bool:
    """Whether a span is not a part of a longer word or number."""
    if _INSIDE_WORD.match(folded, start) or _INSIDE_WORD.match(folded, end):
        return False
    if _INSIDE_NUMBER.match(folded, start) or _INSIDE_NUMBER.match(folded, end):
        # 52000 is not in 0.52000, but kim7 is in kim7.2026.
        return any(map(str.isalpha, folded[start:end]))
    # Two syllables are often part of another word; three rarely are.
    if end - start == 2 and "가" <= folded[start] <= "힣":
        return not (_WORD_BEFORE.match(folded, start) or _WORD_AFTER.match(folded, end))
    return True


def _respaced(key: str) -> list[str]:
    """Other spellings of a name: a Korean one with a space after the surname, and others run together."""
    if len(key) == 3 and all("가" <= letter <= "힣" for letter in key):
        return [f"{key[0]} {key[1:]}"]
    joined = key.replace(" ", "").replace("'", "")
    if joined != key and joined.isalpha() and len(joined.encode()) >= 8 and key.count(" ") < 3:
        return [joined, key.replace("'", ""), key.replace(" ", "")]
    return []


def _fold(text: str) -> tuple[str, Sequence[int]]:
    """Folds a text to lower case, half width and no accents, with one space for each gap.

    It also returns the offset in `text` of each position in the folded text.
    """
    is_plain = text.isascii() and text.isprintable() and "`" not in text
    text = text.lower() if is_plain else to_halfwidth(text).replace("İ", "i").lower().translate(_SAME_LENGTH)
    folded = _GAP.sub(" ", text)
    if len(folded) == len(text):
        return folded, range(len(text) + 1)
    inside = {position for gap in _GAP.finditer(text) for position in range(gap.start() + 1, gap.end())}
    return folded, [position for position in range(len(text) + 1) if position not in inside]
