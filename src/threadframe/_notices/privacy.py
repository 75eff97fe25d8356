"""Templates for what is said about private columns."""

from threadframe._notices.notice import Template

UNKNOWN_PRIVATE_COLUMN = Template(
    "privacy.unknown_private_column",
    "error",
    en="private_columns names {column!r:whole}, but no table has that column. "
    "Correct it or remove it; the nearest are: {nearest:whole}.",
    ko="private_columns에 적은 {column!r:whole} 열이 어느 표에도 없습니다. "
    "이름을 고치거나 지워 주세요. 가장 비슷한 열은 {nearest:whole}입니다.",
    setting="private_columns",
)
