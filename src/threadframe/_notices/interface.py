"""Templates for the captions and errors of the page, the terminal and reports."""

from threadframe._notices.notice import Template


def _caption(name: str, en: str, ko: str) -> Template:
    return Template(f"interface.{name}", "caption", en=en, ko=ko)


def _error(name: str, en: str, ko: str, setting: str = "") -> Template:
    return Template(f"interface.{name}", "error", en=en, ko=ko, setting=setting)


# What goes with an answer, wherever it is shown

SUBJECT = _caption("subject", "About: {subject:whole}", "대상: {subject:whole}")
UNTRACED = _caption(
    "untraced",
    "No computation supports: {numbers:whole}",
    "계산으로 확인되지 않은 숫자: {numbers:whole}",
)
NOT_COMPUTED = _caption(
    "not_computed", "Not computed: {quotes:whole}", "계산하지 않고 인용한 숫자: {quotes:whole}"
)
QUOTED_FROM = _caption(
    "quoted_from", "{number:whole} is from {origin:whole}", "{number:whole}(출처: {origin:whole})"
)
A_NOTE = _caption("a_note", "a note", "메모")
THE_INSTRUCTIONS = _caption("the_instructions", "the instructions", "지침")
THE_TABLE_DESCRIPTIONS = _caption("the_table_descriptions", "the tables' description", "표 설명")
SOURCE_READ_AT = _caption("source_read_at", "{source:whole} (read {time})", "{source:whole} ({time} 조회)")
TOKENS = _caption("tokens", "{sent} tokens in, {received} out", "입력 {sent}토큰, 출력 {received}토큰")
TOKENS_WITH_CACHE = _caption(
    "tokens_with_cache",
    "{sent} tokens in ({cached} cached), {received} out",
    "입력 {sent}토큰(캐시 {cached}), 출력 {received}토큰",
)
ESTIMATED = _caption("estimated", "{tokens} (estimated)", "{tokens} (추정치)")
MODEL_CALLS = _caption("model_calls", "{count:call}", "호출 {count}회")
CHART = _caption("chart", "Chart", "그래프")
FILE = _caption("file", "File", "파일")
CODE = _caption("code", "Code", "코드")
WARNING = _caption("warning", "Warning", "주의")
ERROR = _caption("error", "Error", "오류")
CHART_NEEDS_KEY = Template(
    "interface.chart_needs_key",
    "privacy",
    en="A chart with private values is left out, since this home lacks the {key_file} that it was stored "
    "with. Copy that file here, or ask again.",
    ko="저장할 때 쓴 {key_file} 파일이 이 홈 폴더에 없어 비공개 값이 담긴 그래프를 뺐습니다. "
    "그 파일을 여기로 복사하거나 다시 질문해 주세요.",
)

# What a table leaves out

NO_ROWS = _caption("no_rows", "No rows", "해당하는 행이 없습니다")
ROWS_SHOWN = _caption("rows_shown", "{count} of {total} rows shown", "전체 {total}행 중 {count}행 표시")
COLUMNS_SHOWN = _caption(
    "columns_shown", "{count} of {total} columns shown", "전체 {total}열 중 {count}열 표시"
)
FIRST_ROWS_KEPT = _caption(
    "first_rows_kept", "only the first {count} rows are kept", "처음 {count}행만 보관되어 있습니다"
)

# Reports and exports

REPORT_TITLE = _caption("report_title", "Analysis report", "분석 보고서")
AS_OF = _caption("as_of", "As of {days}", "{days} 기준")
SUMMARY = _caption("summary", "Summary", "요약")
TABLE_NUMBER = _caption("table_number", "Table {number}", "표 {number}")
SOURCES = _caption("sources", "Sources", "출처")
WARNINGS = _caption("warnings", "Warnings", "주의 사항")
SEE_WARNINGS = _caption("see_warnings", "See the warnings at the end.", "끝에 있는 주의 사항을 확인하세요.")
FIRST_ROWS = _caption("first_rows", "The first {count} of {total} rows", "전체 {total}행 중 처음 {count}행")
FIRST_COLUMNS = _caption(
    "first_columns", "The first {count} of {total} columns", "전체 {total}열 중 처음 {count}열"
)
TURNS_ON_DAY = _caption("turns_on_day", "{count:turn}, {day}", "질문 {count}개, {day}")
TURNS_OVER_DAYS = _caption(
    "turns_over_days", "{count:turn}, {first} to {last}", "질문 {count}개, {first} – {last}"
)
NOTEBOOK_INTRO = _caption(
    "notebook_intro",
    "{period}. The answers are as they were given. The cells work on the files as they are now.",
    "{period}. 답변은 당시 그대로이고, 셀은 지금의 파일로 실행됩니다.",
)
NOTEBOOK_HAS_NO_SANDBOX = _caption(
    "notebook_has_no_sandbox",
    "**A language model wrote the code below, and here it runs outside threadframe's sandbox**, with your "
    "files, network and keys in reach. Read it before you run it. `threadframe rerun` runs the same cells "
    "in the sandbox.",
    "**아래 코드는 언어 모델이 작성했으며, 여기서는 threadframe 샌드박스 밖에서 실행됩니다**. "
    "파일, 네트워크, 키에 접근할 수 있으니 실행하기 전에 읽어 보세요. "
    "`threadframe rerun` 명령은 같은 셀을 샌드박스 안에서 실행합니다.",
)
NOTEBOOK_READS_REAL_VALUES = _caption(
    "notebook_reads_real_values",
    "This thread ran on pseudonyms of its private values, and this notebook reads the real ones. "
    "A cell that sorts by them or takes them apart can give another result.",
    "이 대화는 비공개 값을 가명으로 바꿔 실행했지만, 이 노트북은 실제 값을 읽습니다. "
    "그 값으로 정렬하거나 값을 쪼개는 셀은 결과가 달라질 수 있습니다.",
)
NOTEBOOK_NEEDS_PASSWORD = _caption(
    "notebook_needs_password",
    "A database's password is not stored. Put it where its driver looks: `PGPASSWORD` or `~/.pgpass`, "
    "`MYSQL_PWD` or `~/.my.cnf`, or `SPARK_CONNECT_AUTHENTICATE_TOKEN`.",
    "데이터베이스 비밀번호는 저장되지 않습니다. 드라이버가 찾는 곳에 넣어 주세요: `PGPASSWORD` 또는 "
    "`~/.pgpass`, `MYSQL_PWD` 또는 `~/.my.cnf`, `SPARK_CONNECT_AUTHENTICATE_TOKEN`.",
)
NOTEBOOK_NEEDS_FRAMES = _caption(
    "notebook_needs_frames",
    "This thread ran on DataFrames in memory, which are not stored. Before the next cell, assign a "
    "DataFrame or a file's path to each of: {names:whole}.",
    "이 대화는 메모리에 있던 DataFrame으로 실행했고, 그 데이터는 저장되지 않습니다. "
    "다음 셀을 실행하기 전에 각 변수에 DataFrame이나 파일 경로를 넣어 주세요: {names:whole}.",
)
NOTEBOOK_SOURCE_CHANGED = _caption(
    "notebook_source_changed",
    "{source:whole} changed later, so the cell may give another result.",
    "{source:whole} 데이터가 나중에 바뀌어 셀의 결과가 달라질 수 있습니다.",
)
UNKNOWN_FORMAT = _error(
    "unknown_format",
    "Cannot tell a format from the name {name!r:whole}. End it with one of: {suffixes:whole}.",
    "{name!r:whole} 이름으로는 형식을 알 수 없습니다. 다음 확장자 중 하나를 붙여 주세요: {suffixes:whole}.",
)
NO_SUCH_TURN = _error(
    "no_such_turn",
    "The thread {thread!r:whole} has no turn {number}. Its turns are 1 to {last}.",
    "{thread!r:whole} 대화에는 {number}번 질문이 없습니다. 질문은 1번부터 {last}번까지입니다.",
)
LAST_RESULT_NOT_KEPT = _error(
    "last_result_not_kept",
    "The last result, {name}, was too large to keep, or could not be stored. Ask for it as a file or in "
    "parts, or raise THREADFRAME_MAX_VARIABLES_MB.",
    "마지막 결과({name})는 너무 크거나 저장할 수 없어 보관하지 못했습니다. 파일로 또는 나누어서 "
    "요청하거나, THREADFRAME_MAX_VARIABLES_MB 값을 올려 주세요.",
    setting="max_variables_mb",
)
NO_RESULT_TO_EXPORT = _error(
    "no_result_to_export",
    "The thread {thread!r:whole} has no result to export. Ask for a table first, or export the conversation "
    "as .md or .html.",
    "{thread!r:whole} 대화에는 내보낼 결과가 없습니다. 먼저 표를 요청하거나, "
    "대화를 .md 또는 .html 파일로 내보내 주세요.",
)
CSV_HOLDS_ONE_TABLE = _error(
    "csv_holds_one_table",
    "A .csv holds one table, and this is {count}. Export to .xlsx, or name one of: {names:whole}.",
    ".csv 파일에는 표를 하나만 담을 수 있는데 표가 {count}개입니다. "
    ".xlsx 파일로 내보내거나 하나를 골라 주세요: {names:whole}.",
)
RESULT_UNREADABLE = _error(
    "result_unreadable",
    "{name:whole} can no longer be read. Ask for it again.",
    "{name:whole} 결과를 더 이상 읽을 수 없습니다. 다시 질문해 주세요.",
)
CUT_RESULT_NOT_EXPORTED = _error(
    "cut_result_not_exported",
    "Of {name:whole}, {kept}, and this file would pass for the whole. "
    "Ask for it again, or export the conversation as .html.",
    "{name:whole} 결과는 {kept}. 파일로 내보내면 전체인 것처럼 보일 수 있으니, "
    "다시 질문하거나 대화를 .html 파일로 내보내 주세요.",
)
WOULD_OVERWRITE_SOURCE = _error(
    "would_overwrite_source",
    "{source:whole} is among the source files of the thread {thread!r:whole}, so it was not overwritten. "
    "Export to another folder, or under another name.",
    "{source:whole} 파일은 {thread!r:whole} 대화의 원본 파일이어서 덮어쓰지 않았습니다. "
    "다른 폴더나 다른 이름으로 내보내 주세요.",
)
TOO_MANY_ROWS_FOR_EXCEL = _error(
    "too_many_rows_for_excel",
    "The result has {count} rows, and Excel holds {limit}. Export to .csv.",
    "결과가 {count}행인데 엑셀에는 {limit}행까지만 들어갑니다. .csv 파일로 내보내 주세요.",
)
TOO_MANY_COLUMNS_FOR_EXCEL = _error(
    "too_many_columns_for_excel",
    "The result has {count} columns, and Excel holds {limit}. Export to .csv.",
    "결과가 {count}열인데 엑셀에는 {limit}열까지만 들어갑니다. .csv 파일로 내보내 주세요.",
)
TEXT_TOO_LONG_FOR_EXCEL = _error(
    "text_too_long_for_excel",
    "Row {rows}, column {column_number} has {count} characters, and a cell in Excel holds {limit}. "
    "Export to .csv.",
    "{rows}행 {column_number}열의 값이 {count}자인데 엑셀 셀에는 {limit}자까지만 들어갑니다. "
    ".csv 파일로 내보내 주세요.",
)

# Threads, and what they hold

NO_SUCH_THREAD = _error(
    "no_such_thread",
    "There is no thread {thread!r:whole}. `threadframe threads` lists them.",
    "{thread!r:whole} 대화가 없습니다. `threadframe threads` 명령으로 목록을 볼 수 있습니다.",
)
THREAD_EXISTS = _error(
    "thread_exists",
    "The thread {thread!r:whole} exists already. Choose another name.",
    "{thread!r:whole} 대화가 이미 있습니다. 다른 이름을 골라 주세요.",
)
NOTHING_TO_UNDO = _error(
    "nothing_to_undo",
    "The thread {thread!r:whole} has no turn to undo.",
    "{thread!r:whole} 대화에는 되돌릴 질문이 없습니다.",
)
NO_THREAD_TO_RESUME = _error(
    "no_thread_to_resume",
    "There is no thread to resume. Start one: threadframe chat PATH, or --sample.",
    "이어 갈 대화가 없습니다. 새로 시작해 주세요: threadframe chat PATH 또는 --sample.",
)
THREAD_DATA_NOT_STORED = _error(
    "thread_data_not_stored",
    "The thread {thread!r:whole} was about DataFrames in Python, which are not stored. "
    "Name the files to go on with.",
    "{thread!r:whole} 대화는 Python의 DataFrame을 다뤘고, 그 데이터는 저장되지 않습니다. "
    "이어서 쓸 파일을 지정해 주세요.",
)
NO_SUCH_RESULT = _error(
    "no_such_result",
    "This thread has no result or variable {name!r:whole}. In the chat, /vars lists them.",
    "이 대화에는 {name!r:whole} 결과나 변수가 없습니다. 채팅에서 /vars 명령으로 목록을 볼 수 있습니다.",
)
TABLE_NOT_LOADED = _error(
    "table_not_loaded",
    "{table:whole} is in {engine}, and is not loaded. Ask for the rows that you want.",
    "{table:whole} 표는 {engine}에 있어 불러오지 않았습니다. 필요한 행을 질문으로 요청해 주세요.",
)
NO_SUCH_NOTE = _error(
    "no_such_note",
    "There is no note {key!r:whole}. `threadframe notes` lists them.",
    "{key!r:whole} 메모가 없습니다. `threadframe notes` 명령으로 목록을 볼 수 있습니다.",
)
COLUMNS_HIDDEN = _caption(
    "columns_hidden",
    "personal values hidden from the model: {names:whole}",
    "모델에게 개인정보를 가리는 열: {names:whole}",
)
CONTACTS_HIDDEN = _caption(
    "contacts_hidden", "contact details hidden from the model", "모델에게 연락처 정보를 가립니다"
)

# The terminal: the state of the thread

CHAT_GREETING = _caption(
    "chat_greeting",
    "Ask in Korean or English. /help lists the commands, and Ctrl-D leaves.",
    "한국어나 영어로 물어보세요. 명령 목록은 /help, 종료는 Ctrl-D입니다.",
)
NEW_THREAD = _caption("new_thread", "New thread {thread:whole}", "새 대화 {thread:whole}")
OPEN_THREAD = _caption(
    "open_thread", "Thread {thread:whole} ({count:turn})", "대화 {thread:whole} (질문 {count}개)"
)
TODAY_IS = _caption("today_is", "today is {day}", "오늘 날짜 {day}")
MODEL_CHANGED = _caption(
    "model_changed",
    "The last answer came from {earlier:whole}. From here on, this thread is sent to {model:whole}.",
    "마지막 답변은 {earlier:whole} 모델이 했습니다. 지금부터 이 대화는 {model:whole} 모델로 전송됩니다.",
)
MODEL_NOT_FETCHED = _caption(
    "model_not_fetched",
    "{wanted:whole} could not be fetched. Answers come from {model:whole}.",
    "{wanted:whole} 모델을 받지 못했습니다. {model:whole} 모델이 대신 답합니다.",
)
RECAP = _caption("recap", "Where you were, on {time}:", "지난 대화({time}):")
UNTRACED_IN_RECAP = _caption(
    "untraced_in_recap", "Untraced: {numbers:whole}", "확인되지 않은 숫자: {numbers:whole}"
)
HOW_TO_RESUME = _caption(
    "how_to_resume",
    "To go on: threadframe chat {flags:whole}",
    "이어서 하려면: threadframe chat {flags:whole}",
)
UNDONE = _caption(
    "undone", "Undid turn {number}: {question:whole}", "{number}번 질문을 되돌렸습니다: {question:whole}"
)
WROTE = _caption("wrote", "Wrote {path:whole}", "저장했습니다: {path:whole}")
PRIVATE_VALUES_MISSING = _caption(
    "private_values_missing",
    "Some private values may be left out. {cause}",
    "일부 비공개 값이 빠질 수 있습니다. {cause}",
)

# The terminal: a turn

STARTING = _caption("starting", "Starting", "시작하는 중")
STARTING_MODEL = _caption("starting_model", "Starting the model", "모델을 시작하는 중")
READING_DATA = _caption("reading_data", "Reading the data", "데이터를 읽는 중")
THINKING = _caption("thinking", "Thinking", "생각하는 중")
SUMMARISING = _caption("summarising", "Summarising older turns", "이전 질문을 요약하는 중")
SEARCHING = _caption("searching", "Searching earlier turns", "이전 질문을 찾아보는 중")
RUNNING = _caption("running", "Running", "계산하는 중")
WRITING = _caption("writing", "Writing", "답변을 쓰는 중")
CELL_FAILED = _caption("cell_failed", "failed: {reason:whole}", "실패: {reason:whole}")
MORE_LINES = _caption("more_lines", "… {count:more line}", "… {count}줄 더 있음")
CANCELLED = _caption("cancelled", "Cancelled.", "취소했습니다.")
FINISHED_BEFORE_CANCEL = _caption(
    "finished_before_cancel",
    "The turn had already finished, and is kept. /undo takes it back.",
    "답변이 이미 끝나 저장되었습니다. /undo 명령으로 되돌릴 수 있습니다.",
)
CHECK_UNTRACED = _caption(
    "check_untraced",
    "Untraced: {numbers:whole}. No computation supports this, so check it.",
    "계산으로 확인되지 않은 숫자: {numbers:whole}. 직접 확인해 주세요.",
)
HOW_TO_OPEN = _caption(
    "how_to_open",
    "/open opens {name:whole}, and /export {name:whole} . copies it here.",
    "/open 명령으로 {name:whole} 파일을 열고, /export {name:whole} . 명령으로 여기에 복사합니다.",
)

# The terminal: /why

TURN_NUMBER = _caption("turn_number", "Turn {number}", "{number}번 질문")
THIS_CELL_FAILED = _caption("this_cell_failed", "This cell failed:", "실패한 셀:")
THIS_CELL_GAVE = _caption("this_cell_gave", "This cell gave {name}:", "{name} 결과를 낸 셀:")
THIS_CELL_GAVE_NOTHING = _caption("this_cell_gave_nothing", "This cell gave no result:", "결과가 없는 셀:")
NO_CELL_RAN = _caption("no_cell_ran", "No cell was run.", "실행한 셀이 없습니다.")
QUERY = _caption("query", "Query", "쿼리")
SOURCE = _caption("source", "Source", "출처")
SANDBOX = _caption("sandbox", "Sandbox", "샌드박스")
SOURCE_AS_TABLE = _caption(
    "source_as_table", "{source:whole} as {table:whole}", "{source:whole}의 {table:whole} 표"
)
READ_ON = _caption("read_on", "read on {time}", "{time} 조회")
VERSION = _caption("version", "version {version:whole}", "버전 {version:whole}")
CHANGED_SINCE = _caption("changed_since", "(changed or gone since)", "(그 뒤 바뀌었거나 없어짐)")
TODAY_WAS = _caption("today_was", "today was {day}", "기준일 {day}")

# The terminal: tables

ROW_COUNT = _caption("row_count", "{count:row}", "{count}행")
ESTIMATED_ROW_COUNT = _caption("estimated_row_count", "about {count:row}", "약 {count}행")
COLUMN_COUNT = _caption("column_count", "{count:column}", "{count}열")
QUERIED_IN_PLACE = _caption("queried_in_place", "queried in place", "파일에서 직접 조회")
MORE_COLUMNS = _caption("more_columns", "and {count} more", "외 {count}개")
MORE_TABLES = _caption(
    "more_tables",
    "… and {count:more table}, which /tables lists",
    "… 그 밖의 표 {count}개는 /tables 명령으로 볼 수 있습니다",
)
DOCUMENTS = _caption("documents", "Documents", "문서")
COLUMN_HEADING = _caption("column_heading", "column", "열")
TYPE_HEADING = _caption("type_heading", "type", "형식")
MISSING_HEADING = _caption("missing_heading", "missing", "빈 값")
DESCRIPTION_HEADING = _caption("description_heading", "description", "설명")
EMPTY_TABLE = _caption("empty_table", "no rows", "행 없음")
NO_COLUMNS = _caption("no_columns", "{count:row}, no columns", "{count}행, 열 없음")
ROWS_NOT_SHOWN = _caption("rows_not_shown", "{total:row}, {count} not shown", "{total}행 중 {count}행 생략")
COLUMNS_NOT_SHOWN = _caption("columns_not_shown", "{count:column} not shown", "{count}열 생략")
DECIMALS_ROUNDED = _caption("decimals_rounded", "long decimals are rounded", "긴 소수는 반올림했습니다")
HOW_TO_SHOW_ALL = _caption(
    "how_to_show_all", "/show {name:whole} has it all", "전체 보기: /show {name:whole}"
)
ROW_RANGE = _caption("row_range", "rows {first} to {last} of {total}", "{total}행 중 {first}–{last}행")
LAST_PAGE = _caption("last_page", "Page {page} of {count}.", "{count}쪽 중 {page}쪽입니다.")
PAGE = _caption(
    "page",
    "Page {page} of {count}. /show goes on, and /show {name:whole} N goes to page N.",
    "{count}쪽 중 {page}쪽입니다. 다음 쪽은 /show, N쪽은 /show {name:whole} N 명령으로 봅니다.",
)
CUT_RESULT = _caption(
    "cut_result",
    "Of {name:whole}, {kept}. Ask again for the whole.",
    "{name:whole} 결과는 {kept}. 전체가 필요하면 다시 질문해 주세요.",
)

# The terminal: mistakes

EMPTY_QUESTION = _error(
    "empty_question",
    'The question is empty. Try: threadframe ask "What sold best?" --sample',
    '질문이 비어 있습니다. 예: threadframe ask "가장 많이 팔린 상품은?" --sample',
)
INPUT_IN_OTHER_ENCODING = _error(
    "input_in_other_encoding",
    "The input is not valid {encoding} text. Convert it and try again.",
    "입력이 올바른 {encoding} 텍스트가 아닙니다. 인코딩을 바꾼 뒤 다시 시도해 주세요.",
)
UNKNOWN_COMMAND = _error(
    "unknown_command",
    "There is no command {name:whole}. /help lists the commands.",
    "{name:whole} 명령은 없습니다. /help 명령으로 목록을 볼 수 있습니다.",
)
MISTYPED_COMMAND = _error(
    "mistyped_command",
    "There is no command {name:whole}. Did you mean {suggestion}?",
    "{name:whole} 명령은 없습니다. {suggestion} 명령을 찾으시나요?",
)
COMMAND_TAKES_NOTHING = _error(
    "command_takes_nothing", "{name} takes nothing after it.", "{name} 명령 뒤에는 아무것도 쓰지 않습니다."
)
COMMAND_USAGE = _error("command_usage", "Write it as: {usage:whole}", "이렇게 입력해 주세요: {usage:whole}")
UNREADABLE_TURN_LIST = _error(
    "unreadable_turn_list",
    "Cannot read the turns {text!r:whole}. Write them as 2,5-7.",
    "{text!r:whole} 질문 번호를 읽을 수 없습니다. 2,5-7처럼 입력해 주세요.",
)
NO_SUCH_TABLE = _error(
    "no_such_table",
    "There is no table {table!r:whole}. /tables lists them.",
    "{table!r:whole} 표가 없습니다. /tables 명령으로 목록을 볼 수 있습니다.",
)
NO_SUCH_PAGE = _error(
    "no_such_page", "{name:whole} has {count:page}.", "{name:whole} 표는 모두 {count}쪽입니다."
)
NO_SUCH_FILE = _error(
    "no_such_file",
    "This thread has no file or chart named {name!r:whole}.",
    "이 대화에는 {name!r:whole} 파일이나 그래프가 없습니다.",
)
NO_FILE_YET = _error(
    "no_file_yet", "This thread has made no chart or file.", "이 대화에서 만든 그래프나 파일이 없습니다."
)
FILE_NOT_OPENED = _error(
    "file_not_opened",
    "No program opened the file ({cause:whole}). It is at {path:whole}",
    "파일을 열 프로그램을 찾지 못했습니다({cause:whole}). 파일 위치: {path:whole}",
)
NO_ANSWER_YET = _error(
    "no_answer_yet", "There is no answer in this thread yet.", "이 대화에는 아직 답변이 없습니다."
)
NOTHING_TO_EXPORT = _error(
    "nothing_to_export", "This thread has nothing to export yet.", "이 대화에는 아직 내보낼 내용이 없습니다."
)
NOTHING_TO_REPORT = _error(
    "nothing_to_report",
    "This thread has nothing to report yet.",
    "이 대화에는 아직 보고서에 담을 내용이 없습니다.",
)
NOTHING_TO_FORK = _error(
    "nothing_to_fork", "This thread has nothing to fork yet.", "이 대화에는 아직 복제할 내용이 없습니다."
)
NOTHING_TO_ERASE = _error(
    "nothing_to_erase", "This thread has nothing to erase yet.", "이 대화에는 아직 삭제할 내용이 없습니다."
)
NOTHING_TO_LOAD = _error(
    "nothing_to_load",
    "Name a file, a folder or a database's URL to load.",
    "불러올 파일, 폴더 또는 데이터베이스 URL을 입력해 주세요.",
)
SWITCH_TO_EXISTING_THREAD = _error(
    "switch_to_existing_thread",
    "The thread {thread!r:whole} exists already. /switch goes to it.",
    "{thread!r:whole} 대화가 이미 있습니다. /switch 명령으로 이동할 수 있습니다.",
)

# %%ask

ANSWERED_BY = _caption(
    "answered_by",
    "Thread {thread:whole}, answered by {model:whole}",
    "대화 {thread:whole}, 답변 모델 {model:whole}",
)
ASKING_MODEL = _caption("asking_model", "Asking the model…", "모델에 묻는 중…")
RUNNING_CELL = _caption("running_cell", "Running a cell…", "계산하는 중…")
NO_SUCH_DATAFRAME = _error(
    "no_such_dataframe",
    "The notebook has no DataFrame named {table:whole}. Give --tables again.",
    "노트북에 {table:whole} DataFrame이 없습니다. --tables 옵션을 다시 지정해 주세요.",
)
NO_DATAFRAME_YET = _error(
    "no_dataframe_yet",
    "The notebook has no DataFrame yet. Make one, as in df = pd.read_csv(...).",
    "노트북에 아직 DataFrame이 없습니다. df = pd.read_csv(...)처럼 하나 만들어 주세요.",
)

# The page

OPEN_THE_LINK = _caption(
    "open_the_link",
    "Open this link, which signs you in. Ctrl-C stops the server.",
    "이 링크를 열면 로그인됩니다. 서버를 멈추려면 Ctrl-C를 누르세요.",
)
REACHABLE_FROM_OUTSIDE = _caption(
    "reachable_from_outside",
    "Other machines can reach {host:whole}. The page has one user and no TLS: whoever has the link, or "
    "watches the network, can read and erase your threads. For many users, see docs/service.md.",
    "다른 컴퓨터에서도 {host:whole} 주소에 접속할 수 있습니다. 이 페이지는 1인용이고 TLS를 쓰지 않으므로, "
    "링크를 알거나 네트워크를 엿보는 사람은 누구나 대화를 읽고 삭제할 수 있습니다. "
    "여러 사람이 쓰려면 docs/service.md 문서를 참고해 주세요.",
)
PAGE_NOT_INSTALLED = _error(
    "page_not_installed",
    'The page is not installed. Run `pip install ".[web]"` in a checkout of threadframe.',
    '웹 페이지가 설치되어 있지 않습니다. threadframe 폴더에서 `pip install ".[web]"` 명령을 실행해 주세요.',
)
CANNOT_LISTEN = _error(
    "cannot_listen",
    "Cannot listen on {host:whole}, port {port} ({cause:whole}). Check --host, or try --port 0.",
    "{host:whole} 주소의 {port} 포트를 열 수 없습니다({cause:whole}). "
    "--host 값을 확인하거나 --port 0 옵션을 써 보세요.",
)
BAD_REQUEST = _error(
    "bad_request",
    "The server did not understand the request. Reload the page.",
    "서버가 요청을 이해하지 못했습니다. 페이지를 새로 고쳐 주세요.",
)
UNEXPECTED_FAILURE = _error(
    "unexpected_failure",
    "threadframe failed ({cause:whole}). The terminal has the details.",
    "threadframe에 오류가 생겼습니다({cause:whole}). 터미널에서 내용을 확인해 주세요.",
)
NO_DATA_YET = _error(
    "no_data_yet",
    "This thread has no data yet. Add some files first.",
    "이 대화에는 아직 데이터가 없습니다. 먼저 파일을 추가해 주세요.",
)
STILL_ANSWERING = _error(
    "still_answering",
    "This thread is still answering. Wait for that, or stop it.",
    "이 대화는 아직 답변 중입니다. 끝날 때까지 기다리거나 중지해 주세요.",
)
CHANGED_IN_OTHER_WINDOW = _error(
    "changed_in_other_window",
    "The thread has changed in another window. Look at its last turn, and try again.",
    "다른 창에서 대화가 바뀌었습니다. 마지막 질문을 확인하고 다시 시도해 주세요.",
)
ANSWER_CHANGED = _error(
    "answer_changed",
    "That answer has changed. Reload the page.",
    "그 답변이 바뀌었습니다. 페이지를 새로 고쳐 주세요.",
)
NO_LONGER_IN_THREAD = _error(
    "no_longer_in_thread",
    "That is no longer in the thread. Reload the page.",
    "대화에 더 이상 없는 내용입니다. 페이지를 새로 고쳐 주세요.",
)
TOO_MANY_ROWS_TO_COPY = _error(
    "too_many_rows_to_copy",
    "Only {count} rows can be copied. Download the table instead.",
    "{count}행까지만 복사할 수 있습니다. 표를 내려받아 주세요.",
)
TOO_MANY_UPLOADS = _error(
    "too_many_uploads",
    "That is over {count} files. Put them in a zip.",
    "파일이 {count}개를 넘습니다. zip 파일로 묶어 주세요.",
)
DUPLICATE_UPLOAD = _error(
    "duplicate_upload",
    "Two of the files are called {source:whole}. Rename one, and drop them again.",
    "이름이 {source:whole}인 파일이 두 개입니다. 하나의 이름을 바꾼 뒤 다시 올려 주세요.",
)
UPLOAD_TOO_LARGE = _error(
    "upload_too_large",
    "These files are over the limit of {limit} MB (THREADFRAME_MAX_FILE_MB). "
    "Give their path to `threadframe web` instead.",
    "파일이 한도 {limit}MB(THREADFRAME_MAX_FILE_MB)를 넘습니다. "
    "`threadframe web` 명령에 파일 경로를 직접 지정해 주세요.",
    setting="max_file_mb",
)
UPLOAD_BROKE_OFF = _error(
    "upload_broke_off",
    "The upload broke off. Drop the files again.",
    "업로드가 중간에 끊겼습니다. 파일을 다시 올려 주세요.",
)
BAD_TITLE = _error(
    "bad_title",
    "A thread's name must have 1 to {count} characters.",
    "대화 이름은 1자 이상 {count}자 이하로 적어 주세요.",
)
FILE_DAMAGED = _error(
    "file_damaged",
    "The file {name:whole} is damaged. Ask for it again.",
    "{name:whole} 파일이 손상되었습니다. 다시 요청해 주세요.",
)
