"""Templates for a rerun: what it finds in the new files, how that is settled, and why a step stops."""

from __future__ import annotations

from threadframe._notices.notice import Template

# What is found in the new files.

FILE_RENEWED = Template(
    "reruns.file_renewed",
    "file",
    en="{source:100} has changed since last time.",
    ko="{source:100} 파일이 지난번과 달라졌습니다.",
)
FILE_REPLACES = Template(
    "reruns.file_replaces",
    "replaced",
    en="{source:100} is read in place of {old}.",
    ko="{old} 대신 {source:100} 파일을 읽습니다.",
)
FILES_ADDED = Template(
    "reruns.files_added",
    "file",
    en="{table} now also has {files}.",
    ko="{table} 테이블에 {files} 파일이 더해졌습니다.",
)
FILES_JOINED = Template(
    "reruns.files_joined",
    "replaced",
    en="{old} is now read together with {files}, as {table}.",
    ko="{old} 테이블에 {files} 파일을 합쳐 {table} 테이블로 읽습니다.",
)
UNREAD_FILE = Template(
    "reruns.unread_file",
    "unread_file",
    en="{source:100} is new, but no step would read it. If it replaces a file, give it that file's name.",
    ko="새 파일 {source:100}: 어느 단계도 이 파일을 읽지 않습니다. "
    "다른 파일을 대신한다면 그 파일과 같은 이름으로 바꿔 주세요.",
)
FILE_IS_OLD = Template(
    "reruns.file_is_old",
    "old_file",
    en="{source:100} has not changed since {day}, so these figures are as of then.",
    ko="{source:100} 파일은 {day} 뒤로 바뀌지 않았으므로, 이 값은 그때 기준입니다.",
)
COLUMN_RENAMED = Template(
    "reruns.column_renamed",
    "missing_column",
    en="{source:100} has no column {column!r}. It may now be called {new!r}.",
    ko="{source:100} 파일에 {column!r} 열이 없습니다. {new!r} 열로 이름이 바뀐 것 같습니다.",
    setting="rename",
)
COLUMN_GONE = Template(
    "reruns.column_gone",
    "missing_column",
    en="{source:100} has no column {column!r}. Export the file with that column.",
    ko="{source:100} 파일에 {column!r} 열이 없습니다. 그 열을 넣어 다시 내보내 주세요.",
)
NEW_VALUE = Template(
    "reruns.new_value",
    "new_value",
    en="{column} has a new value, {value!r}, in {count:row}. It may be another spelling of an old one.",
    ko="{column} 열에 새 값 {value!r}({count}행)이 있습니다. 기존 값의 다른 표기일 수 있습니다.",
)
ROWS_UNMATCHED = Template(
    "reruns.rows_unmatched",
    "unmatched",
    en="A join would drop {count:row} of {table}, whose {column} is not in {other}: {values}.",
    ko="{table} 테이블의 {count}행은 {column} 값이 {other} 테이블에 없어 조인에서 빠집니다: {values}.",
)
MONTH_CHANGED = Template(
    "reruns.month_changed",
    "period_changed",
    en="The total of {column} for {month} was {before}, and is now {after}.",
    ko="{month}의 {column} 합계가 지난번과 다릅니다: {before} → {after}.",
)
OVERLAP = Template(
    "reruns.overlap", "overlap", en="{source:100}: {cause}", ko="{source:100}: {cause}", setting="key"
)

# The choices that settle a finding.

LEAVE_IT_OUT = Template("reruns.leave_it_out", "caption", en="Go on without it", ko="이 파일 없이 계속")
IS_NOW_CALLED = Template(
    "reruns.is_now_called",
    "caption",
    en="{new!r} is the old {column!r}",
    ko="{new!r} 열이 예전의 {column!r} 열입니다",
)
SAME_AS = Template(
    "reruns.same_as", "caption", en="{value!r} means {other!r}", ko="{value!r}: {other!r}의 다른 표기"
)
REALLY_NEW = Template(
    "reruns.really_new", "caption", en="{value!r} is really new", ko="{value!r}: 정말 새 값입니다"
)
GO_ON_WITHOUT = Template(
    "reruns.go_on_without", "caption", en="Go on without those rows", ko="그 행을 빼고 계속"
)
SAME_KEY = Template(
    "reruns.same_key",
    "caption",
    en="Rows with the same {column} are one record",
    ko="{column} 값이 같으면 같은 기록입니다",
)
ALL_ROWS_COUNT = Template(
    "reruns.all_rows_count", "caption", en="Every row counts", ko="모든 행이 서로 다른 기록입니다"
)
FINDING_GONE = Template(
    "reruns.finding_gone",
    "error",
    en="The files have changed since they were checked. Check them again.",
    ko="확인한 뒤에 파일이 바뀌었습니다. 다시 확인해 주세요.",
)

# Why a step has no result.

NO_RESULT = Template(
    "reruns.no_result", "rerun", en="No figure is given. {cause}", ko="값을 내지 않았습니다. {cause}"
)
VALUE_HAS_NO_PLACE = Template(
    "reruns.value_has_no_place",
    "rerun",
    en="It was about {value!r} from an earlier answer, which has changed, and it is not clear what takes its "
    "place. Ask the question again.",
    ko="앞선 답변의 {value!r} 값을 쓰는 단계인데, 그 답변이 달라져 무엇으로 바꿔야 할지 분명하지 않습니다. "
    "다시 질문해 주세요.",
)
SOURCE_HAS_NO_RESULT = Template(
    "reruns.source_has_no_result",
    "rerun",
    en="It took {value!r} from an earlier step, which now has no result.",
    ko="앞 단계에서 가져온 {value!r} 값을 쓰는데, 이번에는 그 단계의 결과가 없습니다.",
)
NEEDS_LOST_STEP = Template(
    "reruns.needs_lost_step",
    "rerun",
    en="It builds on question {turn}, which now has no result. {cause}",
    ko="{turn}번째 질문의 결과를 쓰는데, 이번에는 그 결과가 없습니다. {cause}",
)
HAD_NO_RESULT = Template(
    "reruns.had_no_result",
    "rerun",
    en="This step had none last time. Ask the question again, or run the thread {thread!r} again.",
    ko="지난번에도 결과가 없던 단계입니다. 다시 질문하거나 {thread!r} 대화를 다시 실행해 주세요.",
)
DATES_NOT_MOVED = Template(
    "reruns.dates_not_moved",
    "rerun",
    en="It was worked out for a fixed date ({dates:60}), and it is not clear which is meant today. "
    "Ask the question again.",
    ko="고정된 날짜({dates:60})로 계산한 단계여서, 지금은 어느 기간인지 분명하지 않습니다. "
    "다시 질문해 주세요.",
)
PERIOD_NOT_FOLLOWED = Template(
    "reruns.period_not_followed",
    "rerun",
    en="The question's period has moved, but the calculation does not move with it. Ask the question again.",
    ko="질문의 기간은 바뀌었지만 계산이 그에 맞춰 바뀌지 않습니다. 다시 질문해 주세요.",
)
NAMED_PERIOD_MOVED = Template(
    "reruns.named_period_moved",
    "rerun",
    en="The question names a date, but the calculation moves with today's. Ask the question again.",
    ko="질문에는 날짜가 정해져 있는데 계산은 오늘 날짜에 따라 바뀝니다. 다시 질문해 주세요.",
)
PERIOD_HAS_NO_ROWS = Template(
    "reruns.period_has_no_rows",
    "rerun",
    en="{source:100} has no rows for {period}. Add the export that covers it.",
    ko="{source:100} 데이터에 {period} 기간의 행이 없습니다. 그 기간의 파일을 넣어 주세요.",
)
FILE_NOT_RENEWED = Template(
    "reruns.file_not_renewed",
    "rerun",
    en="{source:100} has not been renewed: it ends on {last}, and the question is about {period}.",
    ko="{source:100} 파일이 새것으로 바뀌지 않았습니다. {last}까지만 있는데 질문의 기간은 {period}입니다.",
)
TABLE_GONE = Template(
    "reruns.table_gone",
    "rerun",
    en="The table {table} is no longer in the data, and no file clearly takes its place.",
    ko="{table} 테이블이 더 이상 없고, 그것을 대신할 파일도 분명하지 않습니다.",
)
MAY_BE_REPLACED = Template(
    "reruns.may_be_replaced",
    "rerun",
    en="It is not clear whether {source:100} replaces {table} or adds to it. Name it as that file is named.",
    ko="{source:100} 파일이 {table} 테이블을 대신하는지 거기에 더해지는지 분명하지 않습니다. "
    "기존 파일과 같은 방식으로 이름을 붙여 주세요.",
)
NOTHING_MATCHES = Template(
    "reruns.nothing_matches",
    "rerun",
    en="No row now has the values that it looks for: {values}.",
    ko="찾는 값에 해당하는 행이 이제 없습니다: {values}.",
)
NO_ROWS_MATCH = Template(
    "reruns.no_rows_match",
    "rerun",
    en="No row now has a value that it looks for.",
    ko="찾는 값에 해당하는 행이 이제 없습니다.",
)
CODE_FAILED = Template(
    "reruns.code_failed",
    "rerun",
    en="The calculation does not work on the new data. Ask the question again.",
    ko="새 데이터에서는 이 계산이 되지 않습니다. 다시 질문해 주세요.",
)
