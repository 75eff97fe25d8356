"""Templates for what is said about the user's tables: finding, loading, combining and using them."""

from threadframe._notices.notice import Template

COMBINED_NOTICE = "combined"
"""The kind of a warning about how several files were made one table."""
OVERLAP_NOTICE = "overlap"
"""The kind of a warning about rows that several files share."""
UNREADABLE_NOTICE = "unreadable"
"""The kind of a warning about a file that gave no table."""

# Finding the files

PATH_NOT_FOUND = Template(
    "tables.path_not_found",
    "error",
    en="{source!r:whole} does not exist or cannot be reached. Check the path.",
    ko="{source!r:whole} 경로가 없거나 접근할 수 없습니다. 경로를 확인해 주세요.",
)
URL_AS_PATH = Template(
    "tables.url_as_path",
    "error",
    en="A URL can name a database ({schemes}), given as text to the analyst. "
    "Other data must be local files: download it, and give the file's path.",
    ko="URL로는 데이터베이스({schemes})만 지정할 수 있으며, 문자열로 전달해야 합니다. "
    "그 밖의 자료는 이 컴퓨터에 내려받은 뒤 파일 경로를 지정해 주세요.",
)
TOO_MANY_FILES = Template(
    "tables.too_many_files",
    "error",
    en="{source:whole} holds more than {count} data files or {entries} entries in all. "
    "Give a smaller folder, or the files themselves.",
    ko="{source:whole} 폴더에 데이터 파일이 {count}개를 넘거나 전체 항목이 {entries}개를 넘습니다. "
    "더 작은 폴더나 파일을 직접 지정해 주세요.",
)
TOO_MANY_PARTS = Template(
    "tables.too_many_parts",
    "error",
    en="{source:whole} holds more than {count} parts. Give one of its folders.",
    ko="{source:whole} 폴더에 분할 파일이 {count}개를 넘습니다. 하위 폴더 하나를 지정해 주세요.",
)
_GIVE_FILES_EN = "Give CSV, Excel, Parquet, JSON, SQLite or DuckDB files, or a folder of them."
_GIVE_FILES_KO = "CSV, Excel, Parquet, JSON, SQLite, DuckDB 파일이나 그런 파일이 든 폴더를 지정해 주세요."
NO_TABLE_AT_PATH = Template(
    "tables.no_table_at_path",
    "error",
    en="There is no table in {source!r:whole}. " + _GIVE_FILES_EN,
    ko="{source!r:whole} 경로에 표가 없습니다. " + _GIVE_FILES_KO,
)
NO_TABLE_IN_DATA = Template(
    "tables.no_table_in_data",
    "error",
    en="There is no table in the data given. " + _GIVE_FILES_EN,
    ko="지정한 자료에 표가 없습니다. " + _GIVE_FILES_KO,
)
NOTHING_READABLE = Template("tables.nothing_readable", "error", en="{problems}", ko="{problems}")
MORE_UNREADABLE = Template(
    "tables.more_unreadable",
    UNREADABLE_NOTICE,
    en="{count} more files cannot be read.",
    ko="그 밖에 파일 {count}개를 읽을 수 없습니다.",
)

# A file that cannot be read. Each template after the first is a cause that it may hold.

UNREADABLE = Template(
    "tables.unreadable",
    UNREADABLE_NOTICE,
    en="{source:200} cannot be read: {cause}",
    ko="{source:200} 자료를 읽을 수 없습니다: {cause}",
)
FOLDER_TOO_DEEP = Template(
    "tables.folder_too_deep",
    "error",
    en="it lies more than {count} folders deep. Give its path directly.",
    ko="폴더 깊이가 {count}단계를 넘습니다. 경로를 직접 지정해 주세요.",
)
FOLDER_NOT_LISTED = Template(
    "tables.folder_not_listed",
    "error",
    en="it cannot be listed ({reason:whole}). Check its permissions.",
    ko="폴더의 내용을 볼 수 없습니다({reason:whole}). 권한을 확인해 주세요.",
)
FORMAT_NOT_OPENED = Template(
    "tables.format_not_opened",
    "error",
    en="{suffix} files are not opened. Export it as CSV or xlsx.",
    ko="{suffix} 파일은 열 수 없습니다. CSV나 xlsx로 내보내 주세요.",
)
OUT_OF_MEMORY = Template(
    "tables.out_of_memory",
    "error",
    en="it does not fit in memory. Split it, or save fewer columns as Parquet.",
    ko="메모리가 부족합니다. 파일을 나누거나, 열을 줄여 Parquet으로 저장해 주세요.",
)
READER_FAILED = Template(
    "tables.reader_failed",
    "error",
    en="the reader failed on it ({exception:whole}: {reason:100}). Save it again as plain CSV or xlsx.",
    ko="읽는 중에 오류가 났습니다({exception:whole}: {reason:100}). 일반 CSV나 xlsx로 다시 저장해 주세요.",
)
NOT_LOADED = Template(
    "tables.not_loaded",
    "error",
    en="it is not loaded, as no DuckDB file is, nor a table over {megabytes} MB (THREADFRAME_IN_MEMORY_MB). "
    "Ask the analyst, which queries it in place, or raise the limit.",
    ko="DuckDB 파일과 {megabytes}MB(THREADFRAME_IN_MEMORY_MB)를 넘는 표는 메모리에 불러오지 않습니다. "
    "파일을 그대로 조회하는 분석가에게 질문하거나, 한도를 늘려 주세요.",
    setting="in_memory_mb",
)
PART_UNREADABLE = Template(
    "tables.part_unreadable",
    "error",
    en="it would lack the rows of {part:80}. Mend that file.",
    ko="{part:80} 파일의 행이 빠지게 됩니다. 그 파일을 고쳐 주세요.",
)
IN_PART = Template(
    "tables.in_part",
    "error",
    en="in its part {part:80}, {cause}",
    ko="분할 파일 {part:80}: {cause}",
)
PARTS_DIFFER = Template(
    "tables.parts_differ",
    "error",
    en="its files do not have the same columns. Give each table's files by themselves.",
    ko="파일마다 열이 다릅니다. 표마다 파일을 따로 지정해 주세요.",
)
TOO_MANY_DIFFERENT_PARTS = Template(
    "tables.too_many_different_parts",
    "error",
    en="it holds more than {count} files, whose columns differ. Give one of its folders.",
    ko="열이 서로 다른 파일이 {count}개를 넘습니다. 하위 폴더 하나를 지정해 주세요.",
)
HAS_TRANSACTION_LOG = Template(
    "tables.has_transaction_log",
    "error",
    en="the files of this {format} table may hold rows that were changed or deleted. Export it as Parquet.",
    ko="이 {format} 표의 파일에는 수정되거나 삭제된 행이 남아 있을 수 있습니다. Parquet으로 내보내 주세요.",
)
DAMAGED_PARQUET_PART = Template(
    "tables.damaged_parquet_part",
    "error",
    en="its part {part:80} is not a whole Parquet file ({reason:80}). Export it again.",
    ko="분할 파일 중 {part:80} 파일이 온전한 Parquet 파일이 아닙니다({reason:80}). 다시 내보내 주세요.",
)
PARQUET_REJECTED = Template(
    "tables.parquet_rejected",
    "error",
    en="DuckDB cannot read it ({reason:160}). Export it again.",
    ko="DuckDB가 읽지 못합니다({reason:160}). 다시 내보내 주세요.",
)
DATABASE_REJECTED = Template(
    "tables.database_rejected",
    "error",
    en="DuckDB cannot read it ({reason:160}). Load a fresh copy of it.",
    ko="DuckDB가 읽지 못합니다({reason:160}). 파일을 새로 복사해 불러와 주세요.",
)
DATABASE_WITHOUT_TABLES = Template(
    "tables.database_without_tables",
    "error",
    en="it holds no table that can be read. Export it again.",
    ko="읽을 수 있는 표가 없습니다. 다시 내보내 주세요.",
)
CHANGED_WHILE_READ = Template(
    "tables.changed_while_read",
    "error",
    en="it changed while it was being read. Ask again once it is complete.",
    ko="읽는 도중에 파일이 바뀌었습니다. 저장이 끝난 뒤 다시 질문해 주세요.",
)
COPY_REMOVED = Template(
    "tables.copy_removed",
    "error",
    en="its copy was removed as soon as it was made. Open it again.",
    ko="사본이 만들어지자마자 삭제되었습니다. 다시 열어 주세요.",
)
TEMPORARY_COPY_NOT_WRITTEN = Template(
    "tables.temporary_copy_not_written",
    "error",
    en="its copy cannot be written in {folder:whole} ({cause:80}). "
    "Make room there, or set TMPDIR to another folder.",
    ko="{folder:whole} 폴더에 사본을 쓸 수 없습니다({cause:80}). "
    "공간을 확보하거나 TMPDIR을 다른 폴더로 설정해 주세요.",
)

# Tables that stay in their files

BROKEN_TABLES_LEFT_OUT = Template(
    "tables.broken_tables_left_out",
    "left_out",
    en="Left out, as damaged or in need of another file or an extension: {tables}.",
    ko="손상되었거나 다른 파일 또는 확장 기능이 필요해 제외했습니다: {tables}.",
)
TYPES_NOT_APPLIED = Template(
    "tables.types_not_applied",
    "settings",
    en="It is not loaded, so threadframe.toml cannot set the type of {columns}.",
    ko="메모리에 불러오지 않는 표이므로 threadframe.toml로 {columns} 열의 형식을 지정할 수 없습니다.",
    setting="types",
)

# Several files as one table

COMBINES_TABLES = Template(
    "tables.combines_tables",
    "read",
    en="Combines {tables}. Column {file_column:whole} says where each row is from.",
    ko="{tables} 표를 합쳤습니다. 각 행의 출처는 {file_column:whole} 열에 있습니다.",
)
COMBINES_PARTS = Template(
    "tables.combines_parts",
    "read",
    en="Combines {count} files.",
    ko="파일 {count}개를 합쳤습니다.",
)
NOT_COMBINED = Template(
    "tables.not_combined",
    COMBINED_NOTICE,
    en="It could not be combined with the files that are like it ({cause:160}).",
    ko="비슷한 파일들과 합치지 못했습니다({cause:160}).",
)
IN_FILES = Template("tables.in_files", "", en="In {files:3}: {cause}", ko="{files:3} 파일: {cause}")
MORE_FILE_WARNINGS = Template(
    "tables.more_file_warnings",
    COMBINED_NOTICE,
    en="Its files have {count} more warnings, which `threadframe tables` lists.",
    ko="합친 파일에 경고가 {count}개 더 있습니다. `threadframe tables` 명령으로 볼 수 있습니다.",
)
MORE_PART_WARNINGS = Template(
    "tables.more_part_warnings",
    COMBINED_NOTICE,
    en="Its files have {count} more warnings.",
    ko="합친 파일에 경고가 {count}개 더 있습니다.",
)
UNITS_DIFFER = Template(
    "tables.units_differ",
    COMBINED_NOTICE,
    en="Its files state different units: {units}.",
    ko="파일마다 단위가 다릅니다: {units}.",
)
FILES_NOT_INCLUDED = Template(
    "tables.files_not_included",
    COMBINED_NOTICE,
    en="Not included, because of {cause}: {files:3}. A total may need those rows too.",
    ko="{cause} 포함하지 않은 파일이 있습니다: {files:3}. 합계에는 그 파일의 행도 필요할 수 있습니다.",
)
BECAUSE_OF_FORMAT = Template("tables.because_of_format", "", en="its format", ko="파일 형식 때문에")
BECAUSE_OF_UNITS = Template("tables.because_of_units", "", en="other units", ko="단위가 달라")
BECAUSE_OF_COLUMNS = Template(
    "tables.because_of_columns", "", en="other columns ({columns:3})", ko="열이 달라({columns:3})"
)
BECAUSE_OF_ERROR = Template("tables.because_of_error", "", en="an error in reading", ko="읽기 오류로")

# Columns that differ between the files

COLUMN_MISSING = Template(
    "tables.column_missing",
    COMBINED_NOTICE,
    en="Column {column} is not in {files:3}, so a figure from it covers only {count} of the {total} files.",
    ko="{column} 열이 {files:3} 파일에 없어, 이 열의 수치에는 파일 {total}개 중 {count}개만 반영됩니다.",
)
COLUMN_TYPES_DISAGREE = Template(
    "tables.column_types_disagree",
    COMBINED_NOTICE,
    en="Its files disagree on the type of {column}. Check the values before use.",
    ko="{column} 열의 형식이 파일마다 다릅니다. 사용하기 전에 값을 확인해 주세요.",
)
MADE_TEXT_FOR_DIGITS = Template(
    "tables.made_text_for_digits",
    COMBINED_NOTICE,
    en="Column {column} was made text, to keep every digit. Convert it before any arithmetic.",
    ko="{column} 열은 모든 자릿수를 보존하려고 텍스트로 바꿨습니다. 계산하기 전에 숫자로 변환해 주세요.",
)
MADE_TEXT_FOR_TYPES = Template(
    "tables.made_text_for_types",
    COMBINED_NOTICE,
    en="Column {column} holds {types}, so it was made text. "
    "Correct the file, or convert the column before use.",
    ko="{column} 열은 파일마다 형식이 달라({types}) 텍스트로 바꿨습니다. "
    "파일을 고치거나, 사용하기 전에 열을 변환해 주세요.",
)
MORE_MADE_TEXT = Template(
    "tables.more_made_text",
    COMBINED_NOTICE,
    en="Also made text, since the files disagree: {columns}.",
    ko="다음 열도 파일마다 형식이 달라 텍스트로 바꿨습니다: {columns}.",
)
ZEROS_MAY_BE_LOST = Template(
    "tables.zeros_may_be_lost",
    COMBINED_NOTICE,
    en="Column {column} may have lost leading zeros in {files:3}. Export it as text there.",
    ko="{column} 열은 {files:3} 파일에서 앞자리 0이 사라졌을 수 있습니다. 이 열을 텍스트로 내보내 주세요.",
)
ZEROS_RESTORED = Template(
    "tables.zeros_restored",
    COMBINED_NOTICE,
    en="Column {column} had no leading zeros in {files:3}, so it was padded to {digits} digits.",
    ko="{column} 열은 {files:3} 파일에 앞자리 0이 없어, 0을 채워 {digits}자리로 맞췄습니다.",
)
TYPE_IN_FILE = Template("tables.type_in_file", "", en="{type} in {source}", ko="{source}에서는 {type}")
TYPE_CONTRAST = Template("tables.type_contrast", "", en="{first} but {second}", ko="{first}, 반면 {second}")
NUMBERS = Template("tables.numbers", "", en="numbers", ko="숫자")
TEXT = Template("tables.text", "", en="text", ko="텍스트")
BOOLEANS = Template("tables.booleans", "", en="true or false", ko="참/거짓")
DATES = Template("tables.dates", "", en="dates", ko="날짜")
ZONED_DATES = Template("tables.zoned_dates", "", en="dates in {zone:whole}", ko="{zone:whole} 시간대의 날짜")

# Rows that several files share. The first four templates make the `shared` that the others open with.

SHARED_ROWS = Template(
    "tables.shared_rows",
    "",
    en="More than one file ({files:3}) has the same {count:row}",
    ko="여러 파일({files:3})에 같은 행이 {count}개 있습니다",
)
SHARED_KEY_VALUE = Template(
    "tables.shared_key_value",
    "",
    en="More than one file ({files:3}) has the same 1 {key} value",
    ko="여러 파일({files:3})에 같은 {key} 값이 1개 있습니다",
)
SHARED_KEY_VALUES = Template(
    "tables.shared_key_values",
    "",
    en="More than one file ({files:3}) has the same {count} {key} values",
    ko="여러 파일({files:3})에 같은 {key} 값이 {count}개 있습니다",
)
WITH_IDENTICAL_ROWS = Template(
    "tables.with_identical_rows",
    "",
    en="{shared}, with {count:identical row}",
    ko="{shared}. 내용까지 같은 행은 {count}개입니다",
)
_COUNTED_ONCE_EN = (
    "had to be left out, so that each counts once, as the later file has it. "
    "For totals, use the combined table."
)
_COUNTED_ONCE_KO = "제외해, 나중 파일 기준으로 한 번씩만 셉니다. 합계는 합친 표에서 구해 주세요."
IDENTICAL_ROWS_DROPPED = Template(
    "tables.identical_rows_dropped",
    OVERLAP_NOTICE,
    en="{shared}. {count:older row} (all identical) " + _COUNTED_ONCE_EN,
    ko="{shared}. 이전 행 {count}개(모두 동일)를 " + _COUNTED_ONCE_KO,
)
CHANGED_ROWS_DROPPED = Template(
    "tables.changed_rows_dropped",
    OVERLAP_NOTICE,
    en="{shared}. {count:older row} ({changed} of them changed) " + _COUNTED_ONCE_EN,
    ko="{shared}. 이전 행 {count}개(그중 {changed}개는 내용이 바뀜)를 " + _COUNTED_ONCE_KO,
)
SNAPSHOTS_KEPT = Template(
    "tables.snapshots_kept",
    OVERLAP_NOTICE,
    en="{shared}. All were kept. If they are snapshots, as stock or balances are, "
    "take one or compare them: do not add them up.",
    ko="{shared}. 모두 그대로 두었습니다. 재고나 잔액처럼 특정 시점의 현황이라면 "
    "더하지 말고, 하나만 쓰거나 서로 비교해 주세요.",
)
_SET_KEY_EN = "If they are the same records, set `key` in threadframe.toml; if not, set key = []."
_SET_KEY_KO = "같은 기록이라면 threadframe.toml에 `key`를 지정하고, 아니라면 key = []로 설정해 주세요."
SIMILAR_ROWS_KEPT = Template(
    "tables.similar_rows_kept",
    OVERLAP_NOTICE,
    en="{shared}. All were kept. " + _SET_KEY_EN,
    ko="{shared}. 모두 그대로 두었습니다. " + _SET_KEY_KO,
    setting="key",
)
UNRESOLVED_WITHOUT_KEY = Template(
    "tables.unresolved_without_key",
    OVERLAP_NOTICE,
    en="{shared}. No column identifies a record, so they may or may not be the same ones. " + _SET_KEY_EN,
    ko="{shared}. 기록을 구별하는 열이 없어 같은 기록인지 알 수 없습니다. " + _SET_KEY_KO,
    setting="key",
)
UNRESOLVED_WITHOUT_DATE = Template(
    "tables.unresolved_without_date",
    OVERLAP_NOTICE,
    en="{shared}. No date of their own shows whether they are the same records. " + _SET_KEY_EN,
    ko="{shared}. 기록 자체의 날짜가 없어 같은 기록인지 알 수 없습니다. " + _SET_KEY_KO,
    setting="key",
)
UNRESOLVED_NUMBERING = Template(
    "tables.unresolved_numbering",
    OVERLAP_NOTICE,
    en="{shared}. They may be the same records, or others that are numbered alike. " + _SET_KEY_EN,
    ko="{shared}. 같은 기록일 수도 있고, 번호만 같은 다른 기록일 수도 있습니다. " + _SET_KEY_KO,
    setting="key",
)
KEY_COLUMNS_MISSING = Template(
    "tables.key_columns_missing",
    OVERLAP_NOTICE,
    en="The key in threadframe.toml has {columns}, which some of its files lack. Correct it.",
    ko="threadframe.toml의 key에 지정한 {columns} 열이 일부 파일에 없습니다. key를 고쳐 주세요.",
    setting="key",
)
ROWS_DROPPED_BY_KEY = Template(
    "tables.rows_dropped_by_key",
    OVERLAP_NOTICE,
    en="{count:older row} had to be left out, since a later file has the same {key}. "
    "For totals, use the combined table.",
    ko="나중 파일에 같은 {key} 값이 있어 이전 행 {count}개를 제외했습니다. 합계는 합친 표에서 구해 주세요.",
)

# What has changed since a thread's last turn

NEW_SOURCES = Template(
    "tables.new_sources",
    "changed",
    en="New since the last turn: {sources:10}.",
    ko="지난 질문 이후 새로 들어온 자료: {sources:10}.",
)
_STALE_EN = "Older results from it are stale."
_STALE_KO = "여기서 나온 이전 결과는 최신이 아닙니다."
FILE_CHANGED = Template(
    "tables.file_changed",
    "changed",
    en="{source:whole} has changed since the last turn, and was reloaded. " + _STALE_EN,
    ko="지난 질문 이후 {source:whole} 자료가 바뀌어 다시 불러왔습니다. " + _STALE_KO,
)
COLUMNS_CHANGED = Template(
    "tables.columns_changed",
    "changed",
    en="The columns of {table:whole} have changed since the last turn. " + _STALE_EN,
    ko="지난 질문 이후 {table:whole} 표의 열이 바뀌었습니다. " + _STALE_KO,
)
TABLE_GONE = Template(
    "tables.table_gone",
    "changed",
    en="The table {table:whole} is no longer among the data. " + _STALE_EN,
    ko="{table:whole} 표는 이제 자료에 없습니다. " + _STALE_KO,
)
_NOW_COMBINES_EN = "The table {table:whole} now combines {source:whole}."
_NOW_COMBINES_KO = "{table:whole} 표는 이제 {source:whole} 파일을 합친 것입니다."
COMBINED_TABLE_NEW = Template(
    "tables.combined_table_new", "changed", en=_NOW_COMBINES_EN, ko=_NOW_COMBINES_KO
)
COMBINED_TABLE_CHANGED = Template(
    "tables.combined_table_changed",
    "changed",
    en=f"{_NOW_COMBINES_EN} {_STALE_EN}",
    ko=f"{_NOW_COMBINES_KO} {_STALE_KO}",
)
COMBINED_TABLE_EXTENDS = Template(
    "tables.combined_table_extends",
    "changed",
    en=_NOW_COMBINES_EN + " Results from {members:3} cover only part of it.",
    ko=_NOW_COMBINES_KO + " {members:3} 표에서 나온 결과에는 그 일부만 반영되어 있습니다.",
)

# Warnings that go with an answer

FROM_SOURCE = Template("tables.from_source", "", en="{source:whole}: {cause}", ko="{source:whole}: {cause}")
READ_A_WHILE_AGO = Template(
    "tables.read_a_while_ago",
    "stale",
    en="This uses rows that were read from {source:whole} on {day} at {time}. They may have changed.",
    ko="{day} {time}에 {source:whole}에서 읽은 행을 사용했습니다. 그 뒤에 바뀌었을 수 있습니다.",
)
ONLY_SOME_EXPORTS = Template(
    "tables.only_some_exports",
    "part",
    en="This uses {files:3} alone, of the {count} exports in {table:whole}. "
    "For all of them, ask about {table:whole}.",
    ko="{table:whole} 표에 합친 파일 {count}개 중 {files:3}만 사용했습니다. "
    "전체를 보려면 {table:whole} 표에 대해 질문해 주세요.",
)
MASKED_COLUMN_SUMMED = Template(
    "tables.masked_column_summed",
    "masked",
    en="A masked column was added up, which joins its stand-ins and gives no sum.",
    ko="가려진 열을 더했습니다. 대체 값이 이어 붙을 뿐, 합계는 나오지 않습니다.",
)
PRIVATE_COLUMNS_MISSING = Template(
    "tables.private_columns_missing",
    "error",
    en="This thread keeps {columns:whole} private, and the data lacks such a column. "
    "Go on with the thread's own data, or start a new thread.",
    ko="이 대화는 {columns:whole} 열을 비공개로 다루는데, 자료에 그런 열이 없습니다. "
    "이 대화의 원래 자료로 계속하거나 새 대화를 시작해 주세요.",
)
