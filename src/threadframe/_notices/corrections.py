"""The notices and the buttons for correcting how a file is read."""

from __future__ import annotations

from threadframe._notices.notice import Template

REFUSED = Template(
    "corrections.refused",
    "error",
    en="Nothing was changed. {source:100} cannot be read that way: {cause}",
    ko="아무것도 바꾸지 않았습니다. {source:100} 파일은 그렇게 읽을 수 없습니다: {cause}",
)
IS_UTF8 = Template("corrections.is_utf8", "error", en="it is in UTF-8.", ko="UTF-8로 저장된 파일입니다.")
TOO_LARGE = Template(
    "corrections.too_large",
    "error",
    en="it is too large to be corrected here. Use a threadframe.toml.",
    ko="너무 커서 여기서는 고칠 수 없습니다. threadframe.toml을 사용해 주세요.",
)
NOT_RECOGNISED = Template(
    "corrections.not_recognised",
    "error",
    en="its header was not found again.",
    ko="머리글을 다시 찾지 못했습니다.",
)
NO_SUCH_HEADER = Template(
    "corrections.no_such_header",
    "error",
    en="row {number} is empty, or too far down to be the header.",
    ko="{number}행은 비어 있거나, 머리글로 쓰기에는 너무 아래에 있습니다.",
)
NO_ROWS_LEFT = Template(
    "corrections.no_rows_left", "error", en="no rows would be left.", ko="남는 행이 없습니다."
)
NO_VALUE_FITS = Template(
    "corrections.no_value_fits",
    "error",
    en="no value in the column {column} is of that type.",
    ko="{column} 열에는 그 형식에 맞는 값이 없습니다.",
)
PRIVATE_COLUMN_LOST = Template(
    "corrections.private_column_lost",
    "error",
    en="the private column {column} would lose its name, and its values would no longer be hidden.",
    ko="비공개인 {column} 열의 이름이 없어져서 값을 숨길 수 없게 됩니다.",
)
PRIVATE_NAME = Template(
    "corrections.private_name",
    "error",
    en="That column is named after a private value, so nothing was kept. Check the header row first.",
    ko="열 이름이 비공개 값이어서 저장하지 않았습니다. 머리글 행을 먼저 확인해 주세요.",
)
NOT_FROM_A_FILE = Template(
    "corrections.not_from_a_file",
    "error",
    en="{table} is not read from one of the thread's files, so it cannot be corrected here.",
    ko="{table} 표는 이 대화의 파일에서 읽은 것이 아니어서 여기서 고칠 수 없습니다.",
)


def _button(name: str, en: str, ko: str) -> Template:
    return Template(f"corrections.{name}", "choice", en=en, ko=ko)


PICK_HEADER = _button("pick_header", "Pick the header row", "머리글 행 고르기")
PICK_ENCODING = _button("pick_encoding", "Pick the encoding", "인코딩 고르기")
ONE_HEADER_ROW = _button("one_header_row", "Only the first row is the header", "첫 행만 머리글로 읽기")
ROWS_ARE_DATA = _button("rows_are_data", "Read those rows as data", "그 행을 데이터로 읽기")
ROWS_ARE_TOTALS = _button("rows_are_totals", "Set the totals aside", "합계 행 빼기")
LEAVE_BLANKS = _button("leave_blanks", "Leave the blanks", "빈칸 그대로 두기")
FILL_BLANKS = _button("fill_blanks", "Fill them from above", "위의 값으로 채우기")
DASH_IS_UNKNOWN = _button("dash_is_unknown", "A dash means unknown", "대시를 빈 값으로 읽기")
DASH_IS_ZERO = _button("dash_is_zero", "A dash means 0", "대시를 0으로 읽기")
DECIMAL_MARK = _button("decimal_mark", "The decimal mark is {mark!r}", "소수점을 {mark!r} 기호로 읽기")
AS_TEXT = _button("as_text", "Read as text", "텍스트로 읽기")
AS_NUMBERS = _button("as_numbers", "Read as numbers", "숫자로 읽기")
AS_DATES = _button("as_dates", "Read as dates", "날짜로 읽기")
DAY_FIRST = _button("day_first", "Day first", "일/월/년으로 읽기")
MONTH_FIRST = _button("month_first", "Month first", "월/일/년으로 읽기")
YEAR_FIRST = _button("year_first", "Year first", "년/월/일로 읽기")
