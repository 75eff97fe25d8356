"""Templates for what is said about definitions: why one cannot run, what it did, and that it has changed."""

from __future__ import annotations

from threadframe._notices.notice import Template

# Why a definition is refused or left out.

INCOMPLETE = Template(
    "definitions.incomplete",
    "error",
    en="A definition needs a name and its SQL, both as text.",
    ko="정의에는 이름과 SQL이 모두 필요합니다.",
)
TOO_LONG = Template(
    "definitions.too_long",
    "error",
    en="A definition's name may have {name_limit} characters, its meaning {meaning_limit} and its SQL "
    "{sql_limit}. Shorten it, or put a long list of values in a file and look them up there.",
    ko="정의의 이름은 {name_limit}자, 뜻은 {meaning_limit}자, SQL은 {sql_limit}자까지 쓸 수 있습니다. "
    "줄이거나, 긴 값 목록은 파일로 만들어 그 표에서 찾도록 해 주세요.",
)
NO_SUCH_TABLE = Template(
    "definitions.no_such_table",
    "error",
    en="There is no table {table!r}. The tables are: {tables:12}.",
    ko="{table!r} 테이블이 없습니다. 있는 테이블: {tables:12}.",
)
READS_NO_TABLE = Template(
    "definitions.reads_no_table",
    "error",
    en="With no table given, the SQL must be one whole SELECT from the tables: {tables:12}. "
    "For a column, give its table.",
    ko="테이블을 지정하지 않으면 SQL은 다음 테이블을 읽는 SELECT 문 하나여야 합니다: {tables:12}. "
    "열을 정의하려면 테이블을 지정해 주세요.",
)
NOT_A_SELECT = Template(
    "definitions.not_a_select",
    "error",
    en="A table's definition must be one whole SELECT. For a column, give its table.",
    ko="테이블의 정의는 SELECT 문 하나여야 합니다. 열을 정의하려면 테이블을 지정해 주세요.",
)
NOT_AN_EXPRESSION = Template(
    "definitions.not_an_expression",
    "error",
    en="A column's definition must be one SQL expression, such as price * quantity, with no SELECT or AS. "
    "Check its quotes and brackets.",
    ko="열의 정의는 단가 * 수량처럼 SELECT나 AS가 없는 SQL 식 하나여야 합니다. "
    "따옴표와 괄호도 확인해 주세요.",
)
NOT_ROW_BY_ROW = Template(
    "definitions.not_row_by_row",
    "error",
    en="A column must have one value for each row. Leave out the sum or the count, or define a table with "
    "a whole SELECT.",
    ko="열에는 행마다 값이 하나씩 있어야 합니다. 합계나 개수 계산을 빼거나, "
    "SELECT 문으로 테이블을 정의해 주세요.",
)
CIRCLE = Template(
    "definitions.circle",
    "error",
    en="These definitions would build on each other in a circle: {names}. "
    "Write one with the source's columns.",
    ko="다음 정의가 서로를 순환 참조합니다: {names}. 그중 하나를 원본 열로 다시 써 주세요.",
)
TABLE_NAME_TAKEN = Template(
    "definitions.table_name_taken",
    "error",
    en="The data has a table {table!r} already. Choose another name.",
    ko="데이터에 이미 {table!r} 테이블이 있습니다. 다른 이름을 써 주세요.",
)
BAD_TABLE_NAME = Template(
    "definitions.bad_table_name",
    "error",
    en="A table cannot be called {table!r}, since code could not use that name. Try {suggestion!r}.",
    ko="{table!r} 이름은 코드에서 쓸 수 없어 테이블 이름이 될 수 없습니다. 예: {suggestion!r}.",
)
COLUMN_NAME_TAKEN = Template(
    "definitions.column_name_taken",
    "error",
    en="{table} has a column {column!r} already. To clean it, use it in the SQL. "
    "Otherwise choose another name.",
    ko="{table} 테이블에 이미 {column!r} 열이 있습니다. 그 열을 정리하려면 SQL에 그 열을 쓰고, "
    "아니면 다른 이름을 써 주세요.",
)
MISSING_COLUMNS = Template(
    "definitions.missing_columns",
    "error",
    en="{table} has no column {columns}. Correct the definition, or the file.",
    ko="{table} 테이블에 {columns} 열이 없습니다. 정의나 파일을 고쳐 주세요.",
)
DOES_NOT_RUN = Template(
    "definitions.does_not_run",
    "error",
    en="Its SQL does not run: {cause}",
    ko="SQL을 실행할 수 없습니다: {cause}",
)
NEEDS_LEFT_OUT = Template(
    "definitions.needs_left_out",
    "error",
    en="It builds on {name}, which cannot run.",
    ko="이 정의가 쓰는 {name} 정의를 실행할 수 없습니다.",
)
UNKNOWN_PRIVATE_VALUE = Template(
    "definitions.unknown_private_value",
    "error",
    en="It names a private value that can no longer be looked up. Define it again.",
    ko="더 이상 찾을 수 없는 개인정보 값이 들어 있습니다. 다시 정의해 주세요.",
)
BREAKS_OTHER = Template(
    "definitions.breaks_other",
    "error",
    en="The definition of {name} would no longer run. {cause} Change or remove that one first.",
    ko="그러면 {name} 정의를 실행할 수 없게 됩니다. {cause} 그 정의를 먼저 고치거나 지워 주세요.",
)
REFUSED = Template(
    "definitions.refused",
    "error",
    en="{name} was not defined. {cause}",
    ko="{name} 정의를 저장하지 않았습니다. {cause}",
)
NOT_THE_USERS = Template(
    "definitions.not_the_users",
    "error",
    en="You have no definition {name!r}. One that comes with the data is changed in its threadframe.toml.",
    ko="직접 만든 {name!r} 정의가 없습니다. 데이터에 딸린 정의는 threadframe.toml에서 고칠 수 있습니다.",
)
LEFT_OUT = Template(
    "definitions.left_out",
    "definition",
    en="The definition of {name} is left out. {cause}",
    ko="{name} 정의를 적용하지 못했습니다. {cause}",
)

# What a definition did.

KEPT = Template(
    "definitions.kept",
    "defined",
    en="Defined {label:100} as {sql:400}. {effects}",
    ko="{label:100} 정의를 저장했습니다: {sql:400}. {effects}",
)
REMOVED = Template(
    "definitions.removed",
    "defined",
    en="Removed the definition of {label:100}.",
    ko="{label:100} 정의를 지웠습니다.",
)
HAS_ROWS = Template("definitions.has_rows", "defined", en="It has {count:row}.", ko="모두 {count}행입니다.")
ROWS_CHANGE = Template(
    "definitions.rows_change",
    "defined",
    en="It changes {count:row} of {total}.",
    ko="{total}행 중 {count}행이 바뀝니다.",
)
VALUES_BECOME = Template(
    "definitions.values_become",
    "defined",
    en="{value!r} replaces {count:value} in {total:row}.",
    ko="값 {count}개({total}행) → {value!r}.",
)
VALUE_COUNT = Template(
    "definitions.value_count", "defined", en="{value!r}: {count:row}.", ko="{value!r}: {count}행."
)
BLANK_ROWS = Template(
    "definitions.blank_rows", "defined", en="It is blank in {count:row}.", ko="{count}행은 빈 값입니다."
)
TOTAL = Template("definitions.total", "defined", en="Its total is {after}.", ko="합계는 {after}입니다.")
TOTAL_CHANGES = Template(
    "definitions.total_changes",
    "defined",
    en="Its total goes from {before} to {after}.",
    ko="합계: {before} → {after}.",
)

# Following a change through.

NOW_DIFFERS = Template(
    "definitions.now_differs",
    "changed",
    en="These definitions were added, changed or removed since the last question: {names:12}.",
    ko="지난 질문 뒤에 다음 정의가 추가되거나 바뀌거나 지워졌습니다: {names:12}.",
)
ANSWER_OUTDATED = Template(
    "definitions.answer_outdated",
    "definition_changed",
    en="The definition of {names} has changed since this answer. For today's figure, ask or run it again.",
    ko="이 답변 뒤에 {names} 정의가 바뀌었습니다. 지금 기준의 값은 다시 묻거나 다시 실행해 주세요.",
)
STALE_RESULT = Template(
    "definitions.stale_result",
    "stale",
    en="This uses a result computed before the definitions of {table} changed.",
    ko="{table} 테이블의 정의가 바뀌기 전에 계산한 결과를 사용했습니다.",
)
USED = Template("definitions.used", "caption", en="Definitions: {names:20}", ko="사용한 정의: {names:20}")
HEADING = Template("definitions.heading", "caption", en="Definitions", ko="사용한 정의")
ERASED = Template("definitions.erased", "caption", en="(since erased)", ko="(지금은 삭제됨)")

# Handing them over.

NOT_EXPORTED = Template(
    "definitions.not_exported",
    "private",
    en="These hold private values, and were left out: {names:20}.",
    ko="다음 항목은 개인정보가 들어 있어 내보내지 않았습니다: {names:20}.",
)
EXPORT_NEEDS_TOML = Template(
    "definitions.export_needs_toml",
    "error",
    en="Definitions are written as TOML. Name a folder, or a file such as threadframe.toml, not {name!r}.",
    ko="정의는 TOML 파일로 내보냅니다. {name!r} 대신 폴더나 threadframe.toml 같은 파일 이름을 적어 주세요.",
)
EXPORT_WOULD_LOSE = Template(
    "definitions.export_would_lose",
    "error",
    en="{source:whole} is in use, and would lose what holds private values. Write to another folder.",
    ko="{source:whole} 파일은 사용 중이며, 덮어쓰면 개인정보가 든 항목이 사라집니다. "
    "다른 폴더에 내보내 주세요.",
)
