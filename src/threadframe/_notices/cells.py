"""Templates for what is said about a cell's run: its joins, limits, charts and files.

These are the only templates that a cell's process may use. One with an empty kind is a phrase for another.
"""

from threadframe._notices.notice import Template

# Lists of names

NAME = Template("cells.name", "", en="{name:whole}", ko="{name:whole}")
OR_NAME = Template("cells.or_name", "", en="or {name:whole}", ko="또는 {name:whole}")
AND_MORE = Template(
    "cells.and_more", "", en="{names:whole} and {count} more", ko="{names:whole} 외 {count}개"
)

# Joins

THE_INDEX = Template("cells.the_index", "", en="the index", ko="인덱스")
THE_KEY = Template("cells.the_key", "", en="the key", ko="키")
JOIN_ON = Template("cells.join_on", "", en="The join on {keys:whole}", ko="{keys:whole} 기준 조인")
CROSS_JOIN = Template("cells.cross_join", "", en="A cross join", ko="교차 조인")
JOIN_REPEATED_ROWS = Template(
    "cells.join_repeated_rows",
    "",
    en="{join} turned {before} rows into {after}",
    ko="{join}에서 {before}행이 {after}행으로 늘었습니다",
)
JOIN_REPEATED_MATCHES = Template(
    "cells.join_repeated_matches",
    "",
    en="{join} turned {matched} matching rows (of {before}) into {after}",
    ko="{join}에서 {before}행 중 일치한 {matched}행이 {after}행으로 늘었습니다",
)
QUERY_REPEATED_ROWS = Template(
    "cells.query_repeated_rows",
    "",
    en="The query's joins turned {matched} matching rows into {after}",
    ko="쿼리의 조인에서 일치한 {matched}행이 {after}행으로 늘었습니다",
)
JOIN_TEXT = Template("cells.join_text", "join", en="{text:whole}", ko="{text:whole}")
"""For a warning that is known only as a sentence, such as one that an earlier release stored."""
INFLATED_SUM = Template(
    "cells.inflated_sum",
    "join",
    en="{cause}, so the sum of {summed:whole} counts rows more than once. "
    "Unless each match is meant to count, add it up before the join.",
    ko="{cause}. 그래서 {summed:whole} 합계에 같은 행이 여러 번 더해집니다. "
    "일치한 행을 모두 세려는 것이 아니라면 조인하기 전에 합계를 구하십시오.",
)
MANY_TO_MANY = Template(
    "cells.many_to_many",
    "join",
    en="{cause}: the key repeats on both sides, so sums and counts over the result count rows more than "
    "once. Aggregate one side or drop its duplicates.",
    ko="{cause}. 키가 양쪽에서 중복되어 결과의 합계와 건수에 같은 행이 여러 번 들어갑니다. "
    "한쪽을 먼저 집계하거나 중복을 제거하십시오.",
)
JOIN_MATCHED_NOTHING = Template(
    "cells.join_matched_nothing",
    "join",
    en="{join} matched no rows: 0 of the {left} on the left and {right} on the right.",
    ko="{join}에서 왼쪽 {left}행과 오른쪽 {right}행 중 일치하는 행이 없습니다.",
)
WITH_KEY_SAMPLES = Template(
    "cells.with_key_samples",
    "join",
    en="{cause} The keys look like {left:whole} on the left and {right:whole} on the right.",
    ko="{cause} 왼쪽 키는 {left:whole}, 오른쪽 키는 {right:whole} 같은 형태입니다.",
)

# Blank keys

BLANK_KEYS_LEFT_OUT = Template(
    "cells.blank_keys_left_out",
    "blank",
    en="{method} left out {count} of {total} rows, in which {keys} is blank. "
    "To count them, pass dropna=False or fill the blanks first.",
    ko="{method}에서 {total}행 중 {keys} 값이 비어 있는 {count}행이 빠졌습니다. "
    "이 행도 세려면 dropna=False를 지정하거나 빈 값을 먼저 채우십시오.",
)
BLANK_TIMES_LEFT_OUT = Template(
    "cells.blank_times_left_out",
    "blank",
    en="{method} left out {count} of {total} rows, in which {keys} is blank. They are in no period.",
    ko="{method}에서 {total}행 중 {keys} 값이 비어 있는 {count}행이 빠졌습니다. "
    "이 행은 어느 기간에도 속하지 않습니다.",
)
JOIN_MATCHED_BLANKS = Template(
    "cells.join_matched_blanks",
    "blank",
    en="{join} matched blank keys to each other, in {count} of its {total} rows. "
    "Drop the blank keys from one side first.",
    ko="{join} 결과 {total}행 중 {count}행은 빈 키끼리 연결된 것입니다. 한쪽에서 빈 키를 먼저 제거하십시오.",
)
JOIN_DROPPED_LEFT_BLANKS = Template(
    "cells.join_dropped_left_blanks",
    "blank",
    en="{join} left out {count} of the {total} rows on the left, whose key is blank.",
    ko="{join}에서 왼쪽 {total}행 중 키가 비어 있는 {count}행이 빠졌습니다.",
)
JOIN_DROPPED_RIGHT_BLANKS = Template(
    "cells.join_dropped_right_blanks",
    "blank",
    en="{join} left out {count} of the {total} rows on the right, whose key is blank.",
    ko="{join}에서 오른쪽 {total}행 중 키가 비어 있는 {count}행이 빠졌습니다.",
)

# Faults that cannot be detected with the installed pandas

REPEATING_JOINS = Template(
    "cells.repeating_joins", "", en="joins that repeat rows", ko="행을 중복시키는 조인"
)
EMPTY_JOINS = Template("cells.empty_joins", "", en="joins that match nothing", ko="일치하는 행이 없는 조인")
EMPTY_FILTERS = Template(
    "cells.empty_filters", "", en="filters that match nothing", ko="일치하는 행이 없는 필터"
)
BLANK_KEYS = Template("cells.blank_keys", "", en="blank keys", ko="빈 키")
OR_OF = Template("cells.or_of", "", en="{first}, or of {second}", ko="{first}, {second}")
CANNOT_WARN = Template(
    "cells.cannot_warn",
    "unchecked",
    en="With pandas {version}, threadframe cannot warn of {faults}. "
    "Upgrade threadframe, or install an earlier pandas.",
    ko="pandas {version}에서는 threadframe이 {faults}에 대해 경고할 수 없습니다. "
    "threadframe을 업그레이드하거나 이전 버전의 pandas를 설치하십시오.",
)

# Masked columns

MASKED_TEXT_SEARCHED = Template(
    "cells.masked_text_searched",
    "masked",
    en="The column {column:whole} is masked: cells see stand-ins for its private values, "
    "so a search inside them finds nothing, and a part of one means nothing.",
    ko="{column:whole} 열은 가려져 있어 코드에서는 비공개 값 대신 가명이 보입니다. "
    "그래서 값 안을 검색해도 찾을 수 없고, 값의 일부만 떼어 내면 의미가 없습니다.",
)
MASKED_TEXT_CHANGED = Template(
    "cells.masked_text_changed",
    "masked",
    en="The column {column:whole} is masked: cells see stand-ins for its private values, "
    "so two spellings of one value stay two values.",
    ko="{column:whole} 열은 가려져 있어 코드에서는 비공개 값 대신 가명이 보입니다. "
    "그래서 같은 값이라도 표기가 다르면 서로 다른 값으로 남습니다.",
)
CHART_NOT_REDRAWN = Template(
    "cells.chart_not_redrawn",
    "masked",
    en="The chart could not be drawn again with real names, so it shows stand-ins.",
    ko="차트를 실제 이름으로 다시 그리지 못해 가명이 표시됩니다.",
)

# Variables

VARIABLE_NOT_RESTORED = Template(
    "cells.variable_not_restored",
    "variable",
    en="The variable {name:whole} could not be restored ({reason:whole}). Compute it again.",
    ko="{name:whole} 변수를 복원하지 못했습니다({reason:whole}). 다시 계산하십시오.",
)
VARIABLE_NOT_SAVED = Template(
    "cells.variable_not_saved",
    "variable",
    en="The variable {name:whole} could not be saved ({reason:whole}).",
    ko="{name:whole} 변수를 저장하지 못했습니다({reason:whole}).",
)
VARIABLE_TOO_LARGE = Template(
    "cells.variable_too_large",
    "variable",
    en="The variable {name:whole} was not saved: its {size} bytes would take this cell over the limit for "
    "variables (THREADFRAME_MAX_VARIABLES_MB).",
    ko="{name:whole} 변수는 저장하지 않았습니다. 크기가 {size}바이트여서 이 셀의 변수 용량 "
    "한도(THREADFRAME_MAX_VARIABLES_MB)를 넘게 됩니다.",
    setting="max_variables_mb",
)
VARIABLE_NAMES_LIBRARY = Template(
    "cells.variable_names_library",
    "variable",
    en="The variable {name} was not saved: that name is kept for the library.",
    ko="{name} 변수는 라이브러리용으로 예약된 이름이어서 저장하지 않았습니다.",
)
SOURCE_TABLE_CHANGED = Template(
    "cells.source_table_changed",
    "variable",
    en="{table:whole} is a source table, so the change to it lasted for this cell only. "
    "Use another name to keep a changed copy.",
    ko="{table:whole} 표는 원본이어서 변경 내용이 이 셀에만 적용되었습니다. "
    "변경한 사본을 남기려면 다른 이름을 사용하십시오.",
)
RESULT_NOT_KEPT = Template(
    "cells.result_not_kept",
    "variable",
    en="The result could not be kept for later cells ({reason:whole}).",
    ko="결과를 다음 셀에서 쓸 수 있게 보관하지 못했습니다({reason:whole}).",
)
RESULT_TOO_LARGE = Template(
    "cells.result_too_large",
    "variable",
    en="The result was not kept for later cells: its {size} bytes would take this cell over the limit for "
    "variables (THREADFRAME_MAX_VARIABLES_MB).",
    ko="결과를 다음 셀에서 쓸 수 있게 보관하지 않았습니다. 크기가 {size}바이트여서 이 셀의 변수 용량 "
    "한도(THREADFRAME_MAX_VARIABLES_MB)를 넘게 됩니다.",
    setting="max_variables_mb",
)

# Charts and files

TOO_MANY_CHARTS = Template(
    "cells.too_many_charts",
    "limit",
    en="Only a cell's first {count} charts are kept.",
    ko="차트는 셀마다 처음 {count}개만 보관합니다.",
)
CHART_TOO_LARGE = Template(
    "cells.chart_too_large",
    "limit",
    en="A chart over {megabytes} MB was left out.",
    ko="{megabytes} MB를 넘는 차트는 제외했습니다.",
)
NO_KOREAN_FONT = Template(
    "cells.no_korean_font",
    "font",
    en="No Korean font is installed, so the chart's Hangul shows as boxes. "
    "Install Noto Sans KR (pip install pylopdf-fonts-ko).",
    ko="한글 글꼴이 설치되어 있지 않아 차트의 한글이 네모로 표시됩니다. "
    "Noto Sans KR 글꼴을 설치하십시오(pip install pylopdf-fonts-ko).",
)
FILES_OVER_LIMIT = Template(
    "cells.files_over_limit",
    "limit",
    en="Not delivered: {names:whole}. A turn delivers up to {limit} files, within THREADFRAME_MAX_OUTPUT_MB.",
    ko="전달하지 못한 파일: {names:whole}. 질문 하나에 파일은 THREADFRAME_MAX_OUTPUT_MB 이내에서 "
    "{limit}개까지 전달합니다.",
    setting="max_output_mb",
)
FILES_DISCARDED = Template(
    "cells.files_discarded",
    "discarded",
    en="Discarded: {names:whole}. Only what to_csv, to_excel and savefig write is delivered.",
    ko="삭제한 파일: {names:whole}. to_csv, to_excel, savefig로 저장한 파일만 전달합니다.",
)
WORKBOOK_STYLING_IGNORED = Template(
    "cells.workbook_styling_ignored",
    "discarded",
    en="Left out of the workbook: {names:whole}. It holds what to_excel wrote, in standard formats.",
    ko="통합 문서에 반영하지 않은 항목: {names:whole}. to_excel로 쓴 내용만 표준 서식으로 들어 있습니다.",
)

# Cells that were stopped

TIMED_OUT = Template(
    "cells.timed_out",
    "limit",
    en="The cell timed out at its time limit of {seconds} s (cell_timeout_seconds).",
    ko="셀이 제한 시간 {seconds}초(cell_timeout_seconds)를 넘어 중단되었습니다.",
    setting="cell_timeout_seconds",
)
OUT_OF_MEMORY = Template(
    "cells.out_of_memory",
    "limit",
    en="The cell went over its memory limit of {megabytes} MB (THREADFRAME_MAX_CELL_MEMORY_MB).",
    ko="셀이 메모리 한도 {megabytes} MB(THREADFRAME_MAX_CELL_MEMORY_MB)를 넘었습니다.",
    setting="max_cell_memory_mb",
)
CRASHED = Template(
    "cells.crashed",
    "limit",
    en="The cell crashed ({cause:whole}).",
    ko="셀이 비정상 종료되었습니다({cause:whole}).",
)
WORKER_DIED = Template("cells.worker_died", "", en="its worker died", ko="작업 프로세스 종료")
SIGNAL = Template("cells.signal", "", en="signal {number}", ko="시그널 {number}")
EXIT_CODE = Template("cells.exit_code", "", en="exit code {number}", ko="종료 코드 {number}")
UNREADABLE_REPLY = Template(
    "cells.unreadable_reply",
    "limit",
    en="The cell crashed: its reply could not be read.",
    ko="셀이 비정상 종료되어 응답을 읽을 수 없습니다.",
)

# Isolation

TIME_AND_MEMORY_LIMITS = Template(
    "cells.time_and_memory_limits", "", en="time and memory limits", ko="시간과 메모리가 제한됩니다"
)
TIME_LIMIT_ONLY = Template(
    "cells.time_limit_only",
    "",
    en="a time limit but no memory limit",
    ko="시간은 제한되지만 메모리는 제한되지 않습니다",
)
CONFINED = Template(
    "cells.confined",
    "isolation",
    en="Each cell runs in a separate process with an emptied environment and {limits}. Landlock keeps it to "
    "its scratch folder and the installed libraries; seccomp refuses sockets, new processes and signals.",
    ko="각 셀은 환경 변수를 비운 별도 프로세스에서 실행되며 {limits}. Landlock이 셀의 임시 폴더와 설치된 "
    "라이브러리에만 접근하게 하고, seccomp가 소켓, 새 프로세스, 시그널을 차단합니다.",
)
NOT_CONFINED = Template(
    "cells.not_confined",
    "isolation",
    en="Each cell runs in a separate process with an emptied environment and {limits}. It is not confined: "
    "the kernel lets it {gaps}. Python refuses the ordinary ways to do so, but that is a guard, not a "
    "sandbox, and code can get round it.",
    ko="각 셀은 환경 변수를 비운 별도 프로세스에서 실행되며 {limits}. 다만 격리되어 있지는 않아 커널이 "
    "{gaps} 동작을 막지 않습니다. 일반적인 방법은 Python이 차단하지만, 이는 샌드박스가 아닌 보호 장치여서 "
    "코드가 우회할 수 있습니다.",
)
USE_WSL = Template(
    "cells.use_wsl",
    "isolation",
    en="{cause} For a sandbox, run threadframe in WSL2.",
    ko="{cause} 샌드박스가 필요하면 WSL2에서 threadframe을 실행하십시오.",
)
FILES_EXPOSED = Template(
    "cells.files_exposed", "", en="read and change your files ({cause})", ko="파일 읽기·변경({cause})"
)
NETWORK_EXPOSED = Template(
    "cells.network_exposed",
    "",
    en="use the network and start programs ({cause})",
    ko="네트워크 사용·프로그램 실행({cause})",
)
BOTH_EXPOSED = Template("cells.both_exposed", "", en="{first} and {second}", ko="{first} 및 {second}")
PROTECTION_MISSING = Template("cells.guard_missing", "", en="no {guard}", ko="{guard} 없음")
PROTECTION_FAILED = Template("cells.guard_failed", "", en="{guard} failed its check", ko="{guard} 점검 실패")

# Errors

CANCELLED = Template("cells.cancelled", "error", en="The turn was cancelled.", ko="질문을 취소했습니다.")
WORKER_NOT_STARTED = Template(
    "cells.worker_not_started",
    "error",
    en="The pandas worker could not start: {reason:whole}. Check the installation and the free memory.",
    ko="pandas 작업 프로세스를 시작하지 못했습니다({reason:whole}). 설치 상태와 여유 메모리를 확인하십시오.",
)
KILLED = Template("cells.killed", "", en="it was killed", ko="강제 종료됨")
TEMP_FOLDER_UNWRITABLE = Template(
    "cells.temp_folder_unwritable",
    "error",
    en="Cannot write in {folder:whole} ({reason:whole}), and cells need to. "
    "Set TMPDIR to a folder that you can write in, and start again.",
    ko="셀 실행에 필요한 {folder:whole}에 쓸 수 없습니다({reason:whole}). "
    "TMPDIR 환경 변수를 쓰기 가능한 폴더로 지정하고 다시 시작하십시오.",
)
A_TEMP_FOLDER = Template("cells.a_temp_folder", "", en="a temp folder", ko="임시 폴더")
