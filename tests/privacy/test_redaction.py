import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadframe._privacy.redaction import redact

PRIVATE = {
    "[email]": [
        "x@example.com",
        "first.last+tag@mail.example.co.kr",
        "o'neil@example.org",
        "josé@example.es",
        "홍길동@example.com",
        "kim@회사.한국",
        "ｘ＠ｅｘａｍｐｌｅ．ｃｏｍ",
        "01012345678@example.com",
    ],
    "[phone]": [
        "010-1234-5678",
        "01012345678",
        "010 1234 5678",
        "010.1234.5678",
        "010 - 1234 - 5678",
        "010–1234–5678",
        "０１０－１２３４－５６７８",
        "011-123-4567",
        "02-123-4567",
        "(031) 123-4567",
        "02)1234-5678",
        "0505-123-4567",
        "+82-10-1234-5678",
        "+82 (0)10 1234 5678",
        "+821012345678",
        "+82 2 123 4567",
        "+1 (415) 555-2671",
        "+14155552671",
        "(415) 555-2671",
        "1-800-555-0199",
        "+44 20 7946 0958",
        "+33 6 12 34 56 78",
        "+91 98765 43210",
    ],
    "[resident number]": [
        "900101-1234567",
        "900101 - 2234567",
        "9001011234567",
        "050315-4123456",
        "900101-1******",
        "９００１０１－１２３４５６７",
    ],
    "[card]": [
        "4111-1111-1111-1111",
        "4111 1111 1111 1111",
        "4111111111111111",
        "1234-5678-9012-3456",
        "3782 822463 10005",
        "378282246310005",
        "５５５５ ５５５５ ５５５５ ４４４４",
    ],
}
VALUES = [(value, label) for label, values in PRIVATE.items() for value in values]
ORDINARY = [
    "2026-11-15 09:30:00",
    "2026.11.15",
    "20261115093000",
    "11/15/2026",
    "2023 2024 2025 2026",
    "47,719,200원",
    "1201011000000원",
    "+15000000000",
    "+1234567.89",
    "+12 2026-11-15",
    "411111111111111118",
    "202611150101234567",
    "0.01012345678",
    "0.4111111111111111",
    "4111111111111111.5",
    "1763199000123",
    "8801051234565",
    "P0003",
    "SKU-010-1234-5678",
    "A01012345678",
    "0012345678",
    "1200 3400 5600 7800",
    "120315 1250000",
    "192.168.100.200",
    "3개 @ 1,200원",
    "anon_k3fq7xw2mzpa",
]


@pytest.mark.parametrize(
    "sentence", ["{}", "Use {}.", "{}으로 보내줘", "연락처: {}입니다", "['{}', 3]", "{} 20개"]
)
def test_private_details_are_replaced(sentence):
    assert [redact(sentence.format(value)) for value, _ in VALUES] == [sentence.format(x) for _, x in VALUES]


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_numbers_stay(text):
    assert redact(text) == text
    assert redact(f"값은 {text}입니다") == f"값은 {text}입니다"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("메일은x@example.com이고 번호는010-1234-5678이야", "메일은[email]이고 번호는[phone]이야"),
        ("010-1234-5678/010-2222-3333,01033334444", "[phone]/[phone],[phone]"),
        ("010-1234-5678 010-2222-3333", "[phone] [phone]"),
        ("(010-1234-5678)", "([phone])"),
        ("010-1234-5678 원해요", "[phone] 원해요"),
        ("TEL010-1234-5678", "TEL[phone]"),
        ("a@b.com01012345678", "[email][phone]"),
        ("전화 0212345678", "전화 [phone]"),
        ("카드 1234 5678 9012 3456으로", "카드 [card]으로"),
        ("주민번호 900101 1234567", "주민번호 [resident number]"),
        ("４개 x@example.com", "４개 [email]"),
    ],
)
def test_the_rest_of_the_text_is_kept(text, expected):
    assert redact(text) == expected


@settings(max_examples=200)
@given(st.lists(st.sampled_from([value for value, _ in VALUES] + ORDINARY + list("-. @+1a카")), max_size=6))
def test_redacting_twice_changes_nothing(pieces):
    once = redact("".join(pieces))
    assert redact(once) == once


@pytest.mark.parametrize("piece", ["a", "1", "a@", "a.", "@a.", "1-", "+1 ", "가", "010-"])
def test_a_long_hostile_text_is_handled(piece):
    filler = piece * (100_000 // len(piece))
    assert redact(f"{filler}\nx@example.com") == f"{filler}\n[email]"
