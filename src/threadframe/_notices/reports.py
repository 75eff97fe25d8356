"""Templates for the headings and sentences of a report."""

from threadframe._notices.notice import Template


def _caption(name: str, en: str, ko: str) -> Template:
    return Template(f"reports.{name}", "caption", en=en, ko=ko)


KEY_FIGURES = _caption("key_figures", "Key figures", "주요 수치")
FILE_MADE = _caption("file_made", "Saved as a file: {name:whole}", "저장한 파일: {name:whole}")
NO_RESULT = _caption("no_result", "This section has no table or chart.", "이 항목에는 표나 차트가 없습니다.")
NOT_COMPUTED = _caption(
    "not_computed",
    "A figure of this section could not be computed from the new data.",
    "이 항목에는 새 데이터로 계산하지 못한 수치가 있습니다.",
)

# What is measured

MEASURED_BY = _caption("measured_by", "{figures:whole} by {label:whole}", "{label:whole}별 {figures:whole}")
VALUE = _caption("value", "Value", "값")
ROW_COUNT = _caption("row_count", "Count", "건수")
TOTAL = _caption("total", "Total {column}", "{column} 합계")
AVERAGE = _caption("average", "Average {column}", "{column} 평균")
MEDIAN = _caption("median", "Median {column}", "{column} 중앙값")
LOWEST = _caption("lowest", "Lowest {column}", "{column} 최솟값")
HIGHEST = _caption("highest", "Highest {column}", "{column} 최댓값")
COUNT = _caption("count", "Count of {column}", "{column} 개수")

# Beside last time's figures

COMPARED_WITH = _caption("compared_with", "Last time: {days}", "지난번: {days} 기준")
LAST_TIME = _caption("last_time", "Last time: {value:whole}", "지난번: {value:whole}")
LAST_TIME_AND_CHANGE = _caption(
    "last_time_and_change",
    "Last time: {value:whole}\nChange: {change:whole}",
    "지난번: {value:whole}\n증감: {change:whole}",
)
LAST_TIME_ANOTHER = _caption(
    "last_time_another",
    "Last time it was {label:whole}: {value:whole}",
    "지난번에는 대상이 달랐습니다. {label:whole}: {value:whole}",
)
LAST_TIME_COLUMN = _caption("last_time_column", "{column:whole} last time", "{column:whole} 지난번")
CHANGE_COLUMN = _caption("change_column", "{column:whole} change", "{column:whole} 증감")
PERCENT_COLUMN = _caption("percent_column", "{column:whole} change (%)", "{column:whole} 증감률(%)")
STATUS_COLUMN = _caption("status_column", "Since last time", "지난번 대비")
NEW_ROW = _caption("new_row", "New", "신규")
GONE_ROW = _caption("gone_row", "Gone", "빠짐")
DEFINITION_CHANGED = _caption(
    "definition_changed",
    "Last time's figures used other definitions of: {names}. Part of the change may come from that.",
    "지난번 수치는 다른 정의로 계산했습니다({names}). 증감에 그 차이가 포함될 수 있습니다.",
)
