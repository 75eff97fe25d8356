"""Finds and replaces emails, phone numbers, Korean resident numbers and card numbers in free text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

EMAIL = "[email]"
PHONE = "[phone]"
RESIDENT_NUMBER = "[resident number]"
CARD = "[card]"
PLACEHOLDERS = (EMAIL, PHONE, RESIDENT_NUMBER, CARD)
KEYWORD_CHARS = 24
"""How near a word such as "card" must be to settle what a doubtful number is."""
MAX_LOCAL_PART_CHARS = 256

# One character for one, so that a position in the plain text is a position in the original.
_TO_HALFWIDTH = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "‐‑‒–—−ㅡ"), ord("-")),
    **dict.fromkeys(map(ord, "\u00a0\u2009\u202f\u3000"), ord(" ")),
}
_LETTER = r"A-Za-z0-9À-ɏͰ-ӿ"
# @example.co.kr, @회사.한국
_DOMAIN = rf"@(?:(?:[{_LETTER}-]{{1,63}}+|[가-힣]{{1,63}}+)\.){{1,8}}(?:[A-Za-z]{{2,24}}|한국)"
# Both are matched against the text before the @, reversed.
# An apostrophe counts only between letters, so that the quotes of a cell's code stay.
_LOCAL_PART = rf"(?:[{_LETTER}._%+-]|(?<=[{_LETTER}])'(?=[{_LETTER}]))*[{_LETTER}_]"
_HANGUL_LOCAL_PART = r"[가-힣]+"

_GAP = r"(?: ?- ?|[ .])"
# The date of birth that opens a resident number: 900102.
_BIRTH = r"\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_CARD_WORDS = r"(?i)card|visa|amex|카드|결제"
_PHONE_WORDS = r"(?i)phone|\btel|\bcall|mobile|fax|전화|연락|휴대폰|핸드폰|팩스"
_RESIDENT_WORDS = r"(?i)resident|\brrn|주민|등록번호"
# The first digits and the lengths of real cards: a Visa opens with 4, and an Amex with 34 or 37.
_ISSUERS = r"4\d{15}|(?:5[1-5]|2[2-7]|35|6\d|9\d)\d{14}|3[47]\d{13}|3[068]\d{12}|(?:4\d|62)\d{17}"


may_be_sensitive = re.compile(r"[@＠]|\d(?:\W{0,3}\d){6}|ㅡ").search
"""A quick test for an @ or seven digits, which most texts fail."""

_ANY_GAP = "[ ().‐‑‒–—−ㅡ\u00a0\u2009\u202f\u3000-]"
_NEXT_DIGIT = f"({_ANY_GAP}{{0,3}}[0-9])"
_ROUGH_SHAPES = (
    # +82 10 1234 5678, 010-1234-5678
    f"([+][1-9]|0[1-9]|0082|82-){_NEXT_DIGIT}{{7}}",
    # 212-555-0123
    f"[0-9]{{3}}{_ANY_GAP}{{1,2}}[0-9]{{3}}{_ANY_GAP}[0-9]{{4}}",
    # The first three groups of a card.
    f"[0-9]{{4}}{_ANY_GAP}{{1,3}}[0-9]{{4,6}}{_ANY_GAP}{{1,3}}[0-9]{{4}}",
    # 900102-1234567, 900102-1******
    f"[0-9]{{2}}[01][0-9][0-3][0-9]{_ANY_GAP}{{0,3}}[1-8]([0-9]{{6}}([^0-9]|$)|[*])",
    # A card with no separators.
    "(2[2-7]|[3-69][0-9])[0-9]{12}",
)
# Every keyword in either case, as [cC][aA][rR][dD], since not every database has (?i) and \b.
_ANY_KEYWORD = re.sub(
    "[a-z]",
    lambda letter: f"[{letter[0]}{letter[0].upper()}]",
    re.sub(r"\(\?i\)|\\b", "", f"{_CARD_WORDS}|{_PHONE_WORDS}|{_RESIDENT_WORDS}|hp"),
)
MAYBE_SENSITIVE_PATTERN = (
    f"[@＠０-９]|(^|[^0-9A-Z])({'|'.join(_ROUGH_SHAPES)})"
    f"|({_ANY_KEYWORD})[^0-9]*[0-9]{_NEXT_DIGIT}{{6}}|[0-9]{_NEXT_DIGIT}{{6}}[^0-9]*({_ANY_KEYWORD})"
)
"""A closer test, written so that Arrow and every database can run it over a whole column."""


class RedactionSpan(NamedTuple):
    """A part of a text, and what is to replace it."""

    start: int
    end: int
    placeholder: str


def redact(text: str) -> str:
    """`text` with each contact detail or identity number replaced by a placeholder such as [email]."""
    # A replacement can free its neighbour, as in "a@b.com01012345678".
    while spans := find_sensitive(text):
        text = replace_spans(text, spans)
    return text


def unfinished_number_start(text: str, end: int) -> int:
    """Where a number begins that more digits at `end` would belong to; `end` itself if there is none."""
    # The word that a number begins in may itself begin with the end of another.
    while backwards := re.match(r"[\d ().,+*-]*\d", to_halfwidth(text[:end])[::-1]):
        end = word_start(text, end - backwards.end())
    return end


def undecided_number_start(text: str) -> int:
    """Where the first number begins that a word yet to come, such as "card", could still make sensitive."""
    numbers = re.finditer(r"\d(?:[ .()*-]{0,3}\d){6,}\**", to_halfwidth(text))
    first = next((found for found in numbers if found.end() > len(text) - KEYWORD_CHARS), None)
    return word_start(text, first.start()) if first else len(text)


def word_start(text: str, position: int) -> int:
    """Where the run of non-blank characters that ends at `position` begins."""
    while position and not text[position - 1].isspace():
        position -= 1
    return position


def replace_spans(text: str, spans: list[RedactionSpan]) -> str:
    """`text` with each of the ordered `spans` replaced."""
    pieces = []
    position = 0
    for start, end, placeholder in spans:
        pieces += [text[position:start], placeholder]
        position = end
    return "".join(pieces) + text[position:]


def to_halfwidth(text: str) -> str:
    """`text` with full-width characters, dashes and spaces as ASCII, at the same length."""
    return text if text.isascii() else text.translate(_TO_HALFWIDTH)


def find_sensitive(text: str) -> list[RedactionSpan]:
    """Finds the spans that `redact` replaces, in order and without overlaps."""
    text = to_halfwidth(text)
    return merge_spans([*_find_emails(text), *_find_numbers(text)])


def merge_spans(found: Iterable[RedactionSpan]) -> list[RedactionSpan]:
    """The spans in order. Where they overlap, the first and longest grows to cover the others."""
    spans: list[RedactionSpan] = []
    for span in sorted(found, key=lambda span: (span.start, -span.end)):
        if not spans or span.start >= spans[-1].end:
            spans.append(span)
        elif span.end > spans[-1].end:
            spans[-1] = spans[-1]._replace(end=span.end)
    return spans


def _find_emails(text: str) -> Iterator[RedactionSpan]:
    # Working outwards from each @ keeps the time linear, whatever precedes it.
    for domain in re.finditer(_DOMAIN, text):
        before = text[max(0, domain.start() - MAX_LOCAL_PART_CHARS) : domain.start()][::-1]
        if local := re.match(_LOCAL_PART, before) or re.match(_HANGUL_LOCAL_PART, before):
            yield RedactionSpan(domain.start() - local.end(), domain.end(), EMAIL)


def _find_numbers(text: str) -> Iterator[RedactionSpan]:
    if not re.search(r"\d(?:[ .()-]{0,3}\d){6}", text):
        return
    for placeholder, shape, accepts in _SHAPES:
        pattern = re.compile(rf"(?<!\d)(?:{shape})(?!\d)")
        position = 0
        while match := pattern.search(text, position):
            if _stands_alone(match) and accepts(match):
                yield RedactionSpan(match.start(), match.end(), placeholder)
                position = match.end()
            else:
                position = match.start() + 1


def _stands_alone(match: re.Match[str]) -> bool:
    """Whether a number is not a piece of a longer code, a decimal or an amount."""
    before, after = _text_around(match)
    if re.search(r"\d-$", before) or re.match(r"-\d|원(?![가-힣])|원[을이은의입에]", after):
        return False
    if re.search(r"[A-Z]-?$", before) and not re.search(r"(?i)(?:tel|fax|hp|phone|card|rrn)-?$", before):
        return False
    if re.search("[ -]", match[0]):
        return True
    return not (re.search(r"\d\.$|[a-z$₩€£]$", before) or re.match(r"\.\d", after))


def _text_around(match: re.Match[str]) -> tuple[str, str]:
    text = match.string
    start, end = match.span()
    return text[max(0, start - KEYWORD_CHARS) : start], text[end : end + KEYWORD_CHARS]


def _has_keyword_near(words: str, match: re.Match[str]) -> bool:
    return any(re.search(words, side) for side in _text_around(match))


def _digits(match: re.Match[str]) -> str:
    return "".join(str(int(character)) for character in match[0] if character.isdecimal())


def _is_card(match: re.Match[str]) -> bool:
    digits = _digits(match)
    if re.fullmatch(r"(?:(?:19|20)\d\d)+", digits):
        return False  # A row of years.
    if _passes_luhn(digits) and re.fullmatch(_ISSUERS, digits):
        return True
    # A mistyped card is still private, but four numbers in a row of a table are not a card.
    return len(digits) < 19 and ("-" in match[0] or _has_keyword_near(_CARD_WORDS, match))


def _passes_luhn(digits: str) -> bool:
    """Whether a card's check digit is right."""
    backwards = [int(digit) for digit in reversed(digits)]
    doubled = [sum(divmod(2 * digit, 10)) for digit in backwards[1::2]]
    return (sum(backwards[::2]) + sum(doubled)) % 10 == 0


def _is_korean_barcode(digits: str) -> bool:
    """Whether 13 digits have Korea's EAN prefix, and the right check digit."""
    checksum = sum(map(int, digits[::2])) + 3 * sum(map(int, digits[1::2]))
    return digits.startswith("880") and checksum % 10 == 0


def _is_resident_number(match: re.Match[str]) -> bool:
    """Tests only the date of birth, since numbers issued from 2020 on have no check digit."""
    if "-" in match[0] or _has_keyword_near(_RESIDENT_WORDS, match):
        return True
    digits = _digits(match)
    if " " in match[0] or _is_korean_barcode(digits):
        return False
    year = int(digits[:2])
    born_this_century = digits[6] in "3478"
    return year < 40 if born_this_century else year >= 20


def _is_international(match: re.Match[str]) -> bool:
    digits = _digits(match)
    groups = re.findall(r"\d+", match[0])
    if re.search(r"(?:19|20)\d\d-\d\d-\d\d", match[0]) or (len(groups) == 2 and "." in match[0]):
        return False
    if len(groups) == 1:
        # +15000000000 is a rise in some amount.
        return 11 <= len(digits) <= 15 and not digits.endswith("00000")
    return 9 <= len(digits) <= 15 and not re.fullmatch(r"\+\d{1,3}(?:[ .]\d{3})*[ .]000", match[0])


def _is_called_a_phone(match: re.Match[str]) -> bool:
    return _has_keyword_near(_PHONE_WORDS, match)


def _always(match: re.Match[str]) -> bool:
    return True


# Each kind of number: its placeholder, its pattern, and a further test of a match.
_SHAPES: tuple[tuple[str, str, Callable[[re.Match[str]], bool]], ...] = (
    (CARD, rf"\d{{4}}(?:{_GAP}\d{{4}}){{3}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}|\d{{14,16}}", _is_card),
    (CARD, rf"\d{{4}}(?:{_GAP}\d{{4}}){{3}}{_GAP}\d{{3}}|\d{{19}}", _is_card),
    (RESIDENT_NUMBER, rf"{_BIRTH}(?: ?- ?| )?[1-8](?:\d{{6}}|\*{{6}})", _is_resident_number),
    # Korean mobiles, with or without separators or the country code.
    (
        PHONE,
        rf"(?:(?:\+|00)82{_GAP}?(?:\(0\) ?|0)?|82-|\(0(?=\d\d\))|0)"
        rf"1[016789](?:\) ?|{_GAP})?\d{{3,4}}{_GAP}?\d{{4}}",
        _always,
    ),
    # National numbers that open with 0: 02-123-4567, (031) 123-4567, 020 7946 0958, 06 12 34 56 78.
    (PHONE, rf"(?:\(0[1-9]\d{{0,2}}\) ?|0[1-9]\d{{0,2}}(?:\) ?|{_GAP}))\d{{3,4}}{_GAP}\d{{4}}", _always),
    (PHONE, r"0[1-9]\d{3} \d{6}|0[1-9](?:[ .]\d\d){4}|0[2-9]\d{7,10}", _is_called_a_phone),
    # North America.
    (PHONE, r"(?:1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}", _always),
    (PHONE, r"[2-9]\d\d ?\d{3} ?\d{4}|1[5-8]\d\d-\d{4}", _is_called_a_phone),
    # The usual groupings come first, so that a quantity after the number is not taken for part of it.
    (
        PHONE,
        r"\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?)?"
        r"(?:(?:\d{1,5}[ .-]|(?<=\))|(?<=\) ))\d{2,4}[ .-]\d{4,5}|\d{4,5}[ .-]\d{4,6}"
        r"|(?:\d{1,5}[ .-]){0,4}\d{2,12})",
        _is_international,
    ),
)
