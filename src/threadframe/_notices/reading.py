"""Templates for what is said while a file is read: its encoding, layout, totals and column types.

A template of the kind "phrase" is only ever nested in another notice.
"""

from threadframe._notices.notice import Template

# Files that cannot be read. In English, each continues the sentence "NAME cannot be read: ".

NOT_A_FILE = Template(
    "reading.not_a_file",
    "error",
    en="it is a broken link or not an ordinary file. Point to the file itself.",
    ko="끊어진 링크이거나 일반 파일이 아닙니다. 실제 파일을 지정해 주십시오.",
)
CANNOT_OPEN = Template(
    "reading.cannot_open",
    "error",
    en="it cannot be opened ({cause:whole}). Check its permissions, and close any program that holds it.",
    ko="파일을 열 수 없습니다({cause:whole}). 권한을 확인하고, 이 파일을 사용 중인 프로그램을 닫아 주십시오.",
)
CANNOT_DECOMPRESS = Template(
    "reading.cannot_decompress",
    "error",
    en="it cannot be unpacked ({cause:80}). Download or export it again.",
    ko="압축을 풀 수 없습니다({cause:80}). 다시 내려받거나 내보내 주십시오.",
)
EMPTY_FILE = Template(
    "reading.empty_file",
    "error",
    en="it is empty, or holds no table. Export it again.",
    ko="파일이 비어 있거나 표가 없습니다. 다시 내보내 주십시오.",
)
UNSUPPORTED_FORMAT = Template(
    "reading.unsupported_format",
    "error",
    en="it is not in a format that holds readable tables. Unpack it, or export it as CSV.",
    ko="표를 읽을 수 있는 형식이 아닙니다. 압축을 풀거나 CSV로 내보내 주십시오.",
)
NOT_TEXT = Template(
    "reading.not_text",
    "error",
    en="it is not text or a known table format. Save it as CSV or xlsx.",
    ko="텍스트도 아니고 알려진 표 형식도 아닙니다. CSV나 xlsx로 저장해 주십시오.",
)
UNKNOWN_ENCODING = Template(
    "reading.unknown_encoding",
    "error",
    en=(
        "it is not text in an encoding that can be detected. Set encoding in threadframe.toml, "
        "or save it as xlsx or as CSV in UTF-8."
    ),
    ko=(
        "텍스트가 아니거나 인코딩을 알아낼 수 없습니다. threadframe.toml에 encoding을 지정하거나, "
        "xlsx 또는 UTF-8 CSV로 저장해 주십시오."
    ),
    setting="encoding",
)
WRONG_ENCODING = Template(
    "reading.wrong_encoding",
    "error",
    en=(
        "line {rows} is not valid {encoding}. Set the right encoding in threadframe.toml, "
        "or save the file as UTF-8."
    ),
    ko=(
        "{rows}번째 줄은 {encoding} 인코딩에 맞지 않습니다. threadframe.toml에 올바른 encoding을 지정하거나, "
        "파일을 UTF-8로 저장해 주십시오."
    ),
    setting="encoding",
)
FILE_TOO_LARGE = Template(
    "reading.file_too_large",
    "error",
    en=(
        "it is over the limit of {limit} MB, counted after unpacking. Split it, "
        "or raise THREADFRAME_MAX_FILE_MB."
    ),
    ko=(
        "압축을 푼 크기가 한도인 {limit} MB를 넘습니다. "
        "파일을 나누거나 THREADFRAME_MAX_FILE_MB 값을 높여 주십시오."
    ),
    setting="max_file_mb",
)
TOO_MANY_COLUMNS = Template(
    "reading.too_many_columns",
    "error",
    en="it has more than the limit of {limit} columns. Remove some, or raise THREADFRAME_MAX_COLUMNS.",
    ko="열이 한도인 {limit}개보다 많습니다. 일부를 지우거나 THREADFRAME_MAX_COLUMNS 값을 높여 주십시오.",
    setting="max_columns",
)
TOO_MANY_CELLS = Template(
    "reading.too_many_cells",
    "error",
    en=(
        "its {height} rows by {width} columns would unpack past the limit of {limit} MB. Remove stray cells, "
        "or raise THREADFRAME_MAX_FILE_MB."
    ),
    ko=(
        "{height}행 {width}열을 펼치면 한도인 {limit} MB를 넘습니다. "
        "동떨어진 셀을 지우거나 THREADFRAME_MAX_FILE_MB 값을 높여 주십시오."
    ),
    setting="max_file_mb",
)
EMPTY_HEADER_ROW = Template(
    "reading.empty_header_row",
    "error",
    en="row {number} is empty. Correct header_row in threadframe.toml.",
    ko="{number}행은 비어 있습니다. threadframe.toml의 header_row를 고쳐 주십시오.",
    setting="header_row",
)
LOCKED_WORKBOOK = Template(
    "reading.locked_workbook",
    "error",
    en="it is password-protected. Save a copy without the password and load that.",
    ko="암호가 걸려 있습니다. 암호 없이 사본을 저장한 뒤 그 파일을 불러와 주십시오.",
)
NOT_A_WORKBOOK = Template(
    "reading.not_a_workbook",
    "error",
    en=(
        "it is damaged or not a workbook ({cause:80}). Save it again as xlsx or CSV; if it is an archive, "
        "unpack it first."
    ),
    ko=(
        "손상되었거나 통합 문서가 아닙니다({cause:80}). xlsx나 CSV로 다시 저장해 주십시오. "
        "압축 파일이라면 먼저 압축을 풀어 주십시오."
    ),
)
DAMAGED_WORKBOOK = Template(
    "reading.damaged_workbook",
    "error",
    en="it is a damaged workbook. Save it again as xlsx or CSV.",
    ko="손상된 통합 문서입니다. xlsx나 CSV로 다시 저장해 주십시오.",
)
DAMAGED_XML_WORKBOOK = Template(
    "reading.damaged_xml_workbook",
    "error",
    en="it is a damaged XML workbook ({cause:80}). Open it in a spreadsheet and save it as xlsx.",
    ko="손상된 XML 통합 문서입니다({cause:80}). 스프레드시트에서 열어 xlsx로 저장해 주십시오.",
)
NO_HTML_TABLE = Template(
    "reading.no_html_table",
    "error",
    en="it is a web page or XML with no HTML table in it. Export it again as CSV or xlsx.",
    ko="HTML 표가 없는 웹 페이지 또는 XML입니다. CSV나 xlsx로 다시 내보내 주십시오.",
)
DAMAGED_PARQUET = Template(
    "reading.damaged_parquet",
    "error",
    en="it is not a whole Parquet file ({cause:80}). Export it again.",
    ko="온전한 Parquet 파일이 아닙니다({cause:80}). 다시 내보내 주십시오.",
)
DAMAGED_SQLITE = Template(
    "reading.damaged_sqlite",
    "error",
    en="SQLite cannot read it ({cause:80}). Load a fresh copy of it.",
    ko="SQLite가 이 파일을 읽지 못합니다({cause:80}). 새 사본을 불러와 주십시오.",
)
INVALID_JSON = Template(
    "reading.invalid_json",
    "error",
    en="it is not valid JSON at line {line}, column {position} ({cause:whole}). Correct it there.",
    ko=(
        "{line}번째 줄 {position}번째 글자에서 JSON 문법이 틀렸습니다({cause:whole}). "
        "그 부분을 고쳐 주십시오."
    ),
)
JSON_COMMENT = Template(
    "reading.json_comment",
    "phrase",
    en="JSON allows no comments",
    ko="JSON에는 주석을 쓸 수 없음",
)
JSON_TRAILING_COMMA = Template(
    "reading.json_trailing_comma",
    "phrase",
    en="a comma follows the last item",
    ko="마지막 항목 뒤에 쉼표가 있음",
)

# Zip archives that cannot be read. They continue the same sentence.

CANNOT_OPEN_ARCHIVE = Template(
    "reading.cannot_open_archive",
    "error",
    en="it cannot be opened ({cause:whole}). Check its permissions.",
    ko="파일을 열 수 없습니다({cause:whole}). 권한을 확인해 주십시오.",
)
DAMAGED_ARCHIVE = Template(
    "reading.damaged_archive",
    "error",
    en="it is not a whole zip archive ({cause:80}). Download or export it again.",
    ko="온전한 zip 파일이 아닙니다({cause:80}). 다시 내려받거나 내보내 주십시오.",
)
EMPTY_ARCHIVE = Template(
    "reading.empty_archive",
    "error",
    en="it holds no table or document. Zip CSV, Excel, Parquet or JSON files.",
    ko="표나 문서가 들어 있지 않습니다. CSV, Excel, Parquet 또는 JSON 파일을 압축해 주십시오.",
)
LOCKED_ARCHIVE = Template(
    "reading.locked_archive",
    "error",
    en="it is password-protected. Unpack it with its password, and load the files.",
    ko="암호가 걸려 있습니다. 암호로 압축을 푼 뒤 파일을 불러와 주십시오.",
)
NESTED_ARCHIVE = Template(
    "reading.nested_archive",
    "error",
    en="it is an archive inside an archive. Unpack the outer one.",
    ko="압축 파일 안에 든 압축 파일입니다. 바깥쪽 압축을 풀어 주십시오.",
)
UNSUPPORTED_ZIP_METHOD = Template(
    "reading.unsupported_zip_method",
    "error",
    en="it is packed by a method other than Deflate. Unpack the archive.",
    ko="Deflate가 아닌 방식으로 압축되어 있습니다. 압축을 풀어 주십시오.",
)
DAMAGED_ARCHIVE_MEMBER = Template(
    "reading.damaged_archive_member",
    "error",
    en="it is damaged in the archive. Download or export that again.",
    ko="압축 파일 안에서 손상되었습니다. 압축 파일을 다시 내려받거나 내보내 주십시오.",
)
SQLITE_IN_ARCHIVE = Template(
    "reading.sqlite_in_archive",
    "error",
    en="a SQLite database cannot be opened inside an archive. Unpack it.",
    ko="압축 파일 안의 SQLite 데이터베이스는 열 수 없습니다. 압축을 풀어 주십시오.",
)

# Files that are too large for memory, and cannot be read in parts either. They continue the same sentence.

CANNOT_STREAM_FORMAT = Template(
    "reading.cannot_stream_format",
    "error",
    en=(
        "it is too large for memory, and only CSV, Parquet and SQLite files can be read in parts. "
        "Export it as one of those, or raise THREADFRAME_IN_MEMORY_MB."
    ),
    ko=(
        "메모리에 올리기에는 너무 크고, 나누어 읽을 수 있는 형식은 CSV, Parquet, SQLite뿐입니다. "
        "이 중 하나로 내보내거나 THREADFRAME_IN_MEMORY_MB 값을 높여 주십시오."
    ),
    setting="in_memory_mb",
)
CANNOT_STREAM_TWO_TABLES = Template(
    "reading.cannot_stream_two_tables",
    "error",
    en=(
        "it is too large for memory, and holds a second table at {location}. Save each as a file of its own, "
        "or set header_row in threadframe.toml to read them as one."
    ),
    ko=(
        "메모리에 올리기에는 너무 크고, {location} 위치에 두 번째 표가 있습니다. 표마다 따로 저장하거나, "
        "하나의 표로 읽으려면 threadframe.toml에 header_row를 지정해 주십시오."
    ),
    setting="header_row",
)
ROW_NUMBER = Template("reading.row_number", "phrase", en="row {rows}", ko="{rows}행")
INCONSISTENT_COLUMN = Template(
    "reading.inconsistent_column",
    "error",
    en=(
        "the parts of column {column} disagree on how it is written. "
        'Set its type to "text" in threadframe.toml, or set decimal or day_first.'
    ),
    ko=(
        "{column} 열의 표기 방식이 부분마다 다릅니다. "
        'threadframe.toml에서 이 열의 형식을 "text"로 지정하거나, decimal 또는 day_first를 지정해 주십시오.'
    ),
    setting="types",
)
CANNOT_WRITE_COPY = Template(
    "reading.cannot_write_copy",
    "error",
    en=(
        "its copy cannot be written in {folder:whole} ({cause:80}). Make room there, "
        "or set THREADFRAME_HOME to another folder."
    ),
    ko=(
        "{folder:whole} 폴더에 사본을 쓸 수 없습니다({cause:80}). "
        "공간을 확보하거나 THREADFRAME_HOME을 다른 폴더로 지정해 주십시오."
    ),
    setting="home",
)

# The settings file.

UNREADABLE_SETTINGS = Template(
    "reading.unreadable_settings",
    "error",
    en="{source:whole} cannot be read: {cause:200}. Correct or remove it.",
    ko="{source:whole} 파일을 읽을 수 없습니다: {cause:200}. 파일을 고치거나 지워 주십시오.",
)
UNKNOWN_SETTING = Template(
    "reading.unknown_setting",
    "error",
    en="{section:whole}: unknown key {key!r}. {advice}",
    ko="{section:whole}: {key!r} 키는 없는 설정입니다. {advice}",
)
CLOSEST_SETTING = Template(
    "reading.closest_setting",
    "phrase",
    en="Did you mean {key}?",
    ko="{key} 키를 쓰려고 하셨습니까?",
)
KNOWN_SETTINGS = Template(
    "reading.known_settings",
    "phrase",
    en="The keys are: {keys:whole}.",
    ko="쓸 수 있는 키는 다음과 같습니다: {keys:whole}.",
)
FILE_SECTION_SYNTAX = Template(
    "reading.file_section_syntax",
    "phrase",
    en='A file\'s section is written [files."orders.csv"], with the quotes.',
    ko='파일별 섹션은 [files."orders.csv"]처럼 따옴표를 넣어 씁니다.',
)
UNMATCHED_SETTINGS = Template(
    "reading.unmatched_settings",
    "settings",
    en="threadframe.toml names {names}, but the file has no such column or sheet.",
    ko="threadframe.toml에 적힌 다음 열이나 시트가 파일에 없습니다: {names}.",
)

# Encodings and delimited text.

ENCODING = Template(
    "reading.encoding",
    "read",
    en="Read as {encoding}.",
    ko="{encoding} 인코딩으로 읽었습니다.",
    setting="encoding",
)
GUESSED_ENCODING = Template(
    "reading.guessed_encoding",
    "ambiguous",
    en=(
        "The encoding was guessed to be {encoding}. If the text looks wrong, "
        "set encoding in threadframe.toml."
    ),
    ko=(
        "{encoding} 인코딩으로 추정하여 읽었습니다. "
        "글자가 깨져 보이면 threadframe.toml에 encoding을 지정해 주십시오."
    ),
    setting="encoding",
)
SEPARATOR = Template(
    "reading.separator",
    "read",
    en="Columns are separated by {separator}.",
    ko="열을 나누는 문자는 {separator}입니다.",
    setting="separator",
)
TABS = Template("reading.tabs", "phrase", en="tabs", ko="탭")
SEMICOLONS = Template("reading.semicolons", "phrase", en="semicolons", ko="세미콜론")
BARS = Template("reading.bars", "phrase", en="bars", ko="세로 막대")
COMMAS = Template("reading.commas", "phrase", en="commas", ko="쉼표")
UNIT_SEPARATORS = Template("reading.unit_separators", "phrase", en="unit separators", ko="단위 구분 문자")
CARETS = Template("reading.carets", "phrase", en="carets", ko="캐럿")
RUNS_OF_SPACES = Template("reading.runs_of_spaces", "phrase", en="runs of spaces", ko="연속된 공백")
SPACES = Template("reading.spaces", "phrase", en="spaces", ko="공백")
UNCLOSED_QUOTES = Template(
    "reading.unclosed_quotes",
    "quotes",
    en=(
        "{count:row} had a quote that never closes, first row {rows}. It was kept as text; "
        "check that the file is complete."
    ),
    ko=(
        "{count}개 행에 닫히지 않은 따옴표가 있으며, 첫 번째는 {rows}행입니다. "
        "따옴표는 글자로 남겼으니 파일이 온전한지 확인해 주십시오."
    ),
)

# Workbooks, databases, JSON and DataFrames.

HIDDEN_SHEET = Template(
    "reading.hidden_sheet",
    "read",
    en="This sheet is hidden in the workbook.",
    ko="이 시트는 통합 문서에서 숨겨져 있습니다.",
)
HIDDEN_ROWS = Template(
    "reading.hidden_rows",
    "hidden",
    en="{count:row} that the sheet hides or filters out were read too.",
    ko="시트에서 숨겼거나 필터로 가린 {count}개 행도 함께 읽었습니다.",
)
ERROR_CELLS = Template(
    "reading.error_cells",
    "missing",
    en=(
        "{count:cell} held an error such as #DIV/0! in place of a value. Correct the formulas, "
        "or save the workbook as xlsx to see which columns have them."
    ),
    ko=(
        "셀 {count}개에 값 대신 #DIV/0! 같은 오류가 있습니다. 수식을 고치거나, "
        "어느 열인지 보려면 통합 문서를 xlsx로 저장해 주십시오."
    ),
)
UNCALCULATED_FORMULAS = Template(
    "reading.uncalculated_formulas",
    "missing",
    en=(
        "{count:formula} had no saved result, which reads as missing. Open the workbook in a spreadsheet, "
        "have it calculate them, and save it."
    ),
    ko=(
        "수식 {count}개에 저장된 결과가 없어 빈 값으로 읽었습니다. "
        "통합 문서를 스프레드시트에서 열어 계산한 뒤 저장해 주십시오."
    ),
)
UNCALCULATED_XML_FORMULAS = Template(
    "reading.uncalculated_xml_formulas",
    "missing",
    en="{count:formula} had no saved result. Open it in a spreadsheet and save it as xlsx.",
    ko="수식 {count}개에 저장된 결과가 없습니다. 스프레드시트에서 열어 xlsx로 저장해 주십시오.",
)
ZERO_FORMULAS = Template(
    "reading.zero_formulas",
    "ambiguous",
    en=(
        "{count} formulas all gave 0, first in row {rows}. They may never have been calculated. "
        "Open the workbook in a spreadsheet, have it calculate them, and save it."
    ),
    ko=(
        "수식 {count}개의 결과가 모두 0이며, 첫 번째는 {rows}행입니다. 한 번도 계산되지 않았을 수 있습니다. "
        "통합 문서를 스프레드시트에서 열어 계산한 뒤 저장해 주십시오."
    ),
)
NOTES_SHEETS = Template(
    "reading.notes_sheets",
    "read",
    en="Read as notes, not as a table: sheet {sheets}.",
    ko="다음 시트는 표가 아닌 메모로 읽었습니다: {sheets}.",
)
SKIPPED_VIEWS = Template(
    "reading.skipped_views",
    "read",
    en="Left out, as virtual tables, or as views that fail or take too long: {tables}.",
    ko="가상 테이블이거나, 실패하거나 너무 오래 걸리는 뷰여서 제외했습니다: {tables}.",
)
REPEATED_JSON_KEYS = Template(
    "reading.repeated_json_keys",
    "ambiguous",
    en="Some objects give a key twice, and the last value was used: {keys}.",
    ko="일부 객체에 같은 키가 두 번 나와 마지막 값을 사용했습니다: {keys}.",
)
JSON_LISTS = Template(
    "reading.json_lists",
    "read",
    en="Lists were kept as JSON text: {columns}.",
    ko="목록은 JSON 텍스트로 남겼습니다: {columns}.",
)
INDEX_COLUMNS = Template(
    "reading.index_columns",
    "read",
    en="The index became a column: {columns}.",
    ko="인덱스를 열로 바꾸었습니다: {columns}.",
)

# Layout: tables, headers, and rows that are not data.

STACKED_TABLES = Template(
    "reading.stacked_tables",
    "layout",
    en=(
        "{count} tables lie one below another; this is rows {first} to {last}. To read them as one, "
        "set header_row in threadframe.toml."
    ),
    ko=(
        "표 {count}개가 위아래로 놓여 있으며, 이 표는 {first}행부터 {last}행까지입니다. "
        "하나의 표로 읽으려면 threadframe.toml에 header_row를 지정해 주십시오."
    ),
    setting="header_row",
)
ADJACENT_TABLES = Template(
    "reading.adjacent_tables",
    "layout",
    en=(
        "{count} tables lie side by side; this is {cell_range}. To read them as one, "
        "set header_row in threadframe.toml."
    ),
    ko=(
        "표 {count}개가 나란히 놓여 있으며, 이 표는 {cell_range} 범위입니다. "
        "하나의 표로 읽으려면 threadframe.toml에 header_row를 지정해 주십시오."
    ),
    setting="header_row",
)
BLANK_COLUMN_INSIDE = Template(
    "reading.blank_column_inside",
    "layout",
    en=(
        "Both sides of the blank column {letters} were read as one table. If they are two, "
        "its rows join unrelated records: move one to a sheet of its own."
    ),
    ko=(
        "비어 있는 {letters} 열의 양쪽을 하나의 표로 읽었습니다. "
        "서로 다른 표라면 관계없는 기록이 한 행에 묶이므로, 하나를 별도의 시트로 옮겨 주십시오."
    ),
)
NO_HEADER = Template(
    "reading.no_header",
    "ambiguous",
    en=(
        "The first row looks like data, so the columns are named column_1 and so on. If there is a header, "
        "set header_row in threadframe.toml."
    ),
    ko=(
        "첫 행이 데이터로 보여 열 이름을 column_1 등으로 붙였습니다. "
        "머리글이 있다면 threadframe.toml에 header_row를 지정해 주십시오."
    ),
    setting="header_row",
)
JOINED_HEADER_ROWS = Template(
    "reading.joined_header_rows",
    "read",
    en="Joined the header's rows {first} to {last} into one name a column.",
    ko="머리글 {first}행부터 {last}행까지를 합쳐 열마다 하나의 이름으로 만들었습니다.",
    setting="header_rows",
)
TRANSLATED_HEADER_ROWS = Template(
    "reading.translated_header_rows",
    "read",
    en="Rows {first} to {last} were read as the header in other words.",
    ko="{first}행부터 {last}행까지는 머리글을 달리 표현한 것으로 읽었습니다.",
    setting="header_rows",
)
UNCERTAIN_HEADER_ROWS = Template(
    "reading.uncertain_header_rows",
    "ambiguous",
    en="{cause} If only the first is the header, set header_rows = 1 in threadframe.toml.",
    ko="{cause} 첫 행만 머리글이라면 threadframe.toml에 header_rows = 1 설정을 넣어 주십시오.",
    setting="header_rows",
)
UNITS_ROW = Template(
    "reading.units_row",
    "read",
    en="The row below the header was read as the columns' units.",
    ko="머리글 아래 행을 각 열의 단위로 읽었습니다.",
    setting="header_rows",
)
UNCERTAIN_UNITS_ROW = Template(
    "reading.uncertain_units_row",
    "ambiguous",
    en=(
        "The row below the header was read as the columns' units. If it is data, "
        "set header_rows = {count} in threadframe.toml."
    ),
    ko=(
        "머리글 아래 행을 각 열의 단위로 읽었습니다. "
        "데이터라면 threadframe.toml에 header_rows = {count} 설정을 넣어 주십시오."
    ),
    setting="header_rows",
)
RENAMED_COLUMNS = Template(
    "reading.renamed_columns",
    "read",
    en="Columns with a blank or repeated name became {columns}.",
    ko="이름이 없거나 겹치는 열의 이름을 다음과 같이 바꾸었습니다: {columns}.",
)
ROW_NAMES = Template(
    "reading.row_names",
    "ambiguous",
    en="The header is one name short, so the first column was taken to hold the rows' names.",
    ko="머리글에 이름이 하나 모자라서 첫 열을 행 이름으로 보았습니다.",
)
SKIPPED_ROWS_ABOVE = Template(
    "reading.skipped_rows_above",
    "read",
    en="Skipped {count:row} above the table, from row {rows}: {line!r}.",
    ko="표 위의 {count}개 행을 {rows}행부터 건너뛰었습니다: {line!r}.",
)
SKIPPED_ROWS_BELOW_HEADER = Template(
    "reading.skipped_rows_below_header",
    "read",
    en="Skipped {count:row} below the header of the table, from row {rows}: {line!r}.",
    ko="머리글 아래의 {count}개 행을 {rows}행부터 건너뛰었습니다: {line!r}.",
)
SKIPPED_ROWS_BELOW = Template(
    "reading.skipped_rows_below",
    "read",
    en="Skipped {count:row} below the table, from row {rows}: {line!r}.",
    ko="표 아래의 {count}개 행을 {rows}행부터 건너뛰었습니다: {line!r}.",
    setting="footnotes",
)
SKIPPED_HEADER_REPEATS = Template(
    "reading.skipped_header_repeats",
    "read",
    en="Skipped {count:repeat} of the header.",
    ko="되풀이된 머리글 {count}개를 건너뛰었습니다.",
)
SKIPPED_CLOSING_LABELS = Template(
    "reading.skipped_closing_labels",
    "ambiguous",
    en=(
        "Skipped {count:row} that seemed to name the columns again, from row {rows}. If that is data, "
        'set footnotes = "keep" in threadframe.toml.'
    ),
    ko=(
        "열 이름을 다시 적은 것으로 보이는 {count}개 행을 {rows}행부터 건너뛰었습니다. "
        '데이터라면 threadframe.toml에 footnotes = "keep" 설정을 넣어 주십시오.'
    ),
    setting="footnotes",
)
LONG_ROWS = Template(
    "reading.long_rows",
    "ragged",
    en=(
        "{count:row} had more cells than the header, perhaps from a separator inside a value. "
        "Check row {rows}: its values may be in the wrong columns."
    ),
    ko=(
        "{count}개 행은 셀이 머리글보다 많습니다. 값 안에 구분 문자가 들어 있을 수 있습니다. "
        "값이 다른 열에 들어갔을 수 있으니 {rows}행을 확인해 주십시오."
    ),
)
SHORT_ROWS = Template(
    "reading.short_rows",
    "ragged",
    en=(
        "{count:row} had fewer cells than the header; the last columns were left empty. Check row {rows}: "
        "its values may be in the wrong columns."
    ),
    ko=(
        "{count}개 행은 셀이 머리글보다 적어 마지막 열들을 비워 두었습니다. "
        "값이 다른 열에 들어갔을 수 있으니 {rows}행을 확인해 주십시오."
    ),
)
FILLED_DOWN = Template(
    "reading.filled_down",
    "ambiguous",
    en=(
        "Column {column}: blank cells were filled from the label above. To leave them, "
        "set fill_down = [] in threadframe.toml."
    ),
    ko=(
        "{column} 열의 빈 셀을 바로 위의 값으로 채웠습니다. "
        "비워 두려면 threadframe.toml에 fill_down = [] 설정을 넣어 주십시오."
    ),
    setting="fill_down",
)
MOSTLY_BLANK = Template(
    "reading.mostly_blank",
    "ambiguous",
    en=(
        'Column {column}: most cells are blank. If they mean "as above", '
        'set fill_down = ["{column}"] in threadframe.toml.'
    ),
    ko=(
        "{column} 열은 대부분 비어 있습니다. "
        '"위와 같음"이라는 뜻이라면 threadframe.toml에 fill_down = ["{column}"] 설정을 넣어 주십시오.'
    ),
    setting="fill_down",
)
REPEATED_MERGED_CELLS = Template(
    "reading.repeated_merged_cells",
    "read",
    en="Repeated merged cells on each of their rows: {columns}.",
    ko="병합된 셀의 값을 해당하는 행마다 채웠습니다: {columns}.",
)
MERGED_NUMBERS = Template(
    "reading.merged_numbers",
    "read",
    en="Merged numbers stay on their first row only, so that sums count them once: {columns}.",
    ko="병합된 숫자는 합계에 한 번만 들어가도록 첫 행에만 남겼습니다: {columns}.",
)
NO_ROWS = Template(
    "reading.no_rows",
    "empty",
    en="The table has column names but no rows.",
    ko="표에 열 이름만 있고 행이 없습니다.",
)

# Total rows. These bear on every sum from the table, so they leave `column` empty even where they name one.

TOTALS_SET_ASIDE = Template(
    "reading.totals_set_aside",
    "read",
    en="Set aside {count:total row} (row {numbers}).",
    ko="합계 행 {count}개를 제외했습니다(행 번호 {numbers}).",
    setting="totals",
)
CHECKED_TOTALS_SET_ASIDE = Template(
    "reading.checked_totals_set_aside",
    "read",
    en="Set aside {count:total row} (row {numbers}). The rows add up to it in {columns}.",
    ko="합계 행 {count}개를 제외했습니다(행 번호 {numbers}). {columns} 열에서 행들의 합이 합계와 일치합니다.",
    setting="totals",
)
WRONG_TOTAL = Template(
    "reading.wrong_total",
    "checksum",
    en=(
        "The total in row {rows} gives {stated} for {columns}, but the rows add up to {computed}. "
        "Rows may be missing or misread."
    ),
    ko=(
        "{rows}행에 적힌 {columns} 열의 합계는 {stated}이지만, 행들을 더하면 {computed}입니다. "
        "빠졌거나 잘못 읽은 행이 있을 수 있습니다."
    ),
)
NAMED_LIKE_TOTAL = Template(
    "reading.named_like_total",
    "ambiguous",
    en=(
        "Row {rows} is called {label!r} but does not look like a total, so it was kept. If it is one, "
        'set totals = "drop" in threadframe.toml.'
    ),
    ko=(
        "{rows}행은 이름이 {label!r}이지만 합계로 보이지 않아 남겨 두었습니다. "
        '합계라면 threadframe.toml에 totals = "drop" 설정을 넣어 주십시오.'
    ),
    setting="totals",
)
FOOTER_SET_ASIDE = Template(
    "reading.footer_set_aside",
    "totals",
    en=(
        "Set aside {count:row} below the total, from row {rows}. To read them as data, "
        'set footnotes = "keep" in threadframe.toml.'
    ),
    ko=(
        "합계 아래의 {count}개 행을 {rows}행부터 제외했습니다. "
        '데이터로 읽으려면 threadframe.toml에 footnotes = "keep" 설정을 넣어 주십시오.'
    ),
    setting="footnotes",
)
ROWS_AFTER_TOTAL = Template(
    "reading.rows_after_total",
    "totals",
    en=(
        "More rows follow the total in row {rows}. They were kept; if they break that total down again, "
        "a sum of all rows counts it twice."
    ),
    ko=(
        "{rows}행의 합계 뒤에 행이 더 있어 남겨 두었습니다. 그 합계를 다시 나눈 내역이라면, "
        "모든 행을 더할 때 두 번 계산됩니다."
    ),
)
KEPT_TOTALS = Template(
    "reading.kept_totals",
    "totals",
    en=(
        "Kept {count:total} of other rows, so a sum of all rows in {label} counts some more than once. "
        'Before summing, {advice}, or set totals = "drop" in threadframe.toml.'
    ),
    ko=(
        "다른 행들의 합계인 {count}개 행을 남겨 두었으므로, {label} 열을 모두 더하면 일부가 중복됩니다. "
        '더하기 전에 {advice}하거나, threadframe.toml에 totals = "drop" 설정을 넣어 주십시오.'
    ),
    setting="totals",
)
MORE_TOTALS_POSSIBLE = Template(
    "reading.more_totals_possible",
    "totals",
    en="{cause} Some rows are part of no total, so there may be more totals than were found.",
    ko="{cause} 어느 합계에도 속하지 않는 행이 있어, 찾지 못한 합계가 더 있을 수 있습니다.",
    setting="totals",
)
EXCLUDE_BY_VALUE = Template(
    "reading.exclude_by_value",
    "phrase",
    en="leave out the rows whose {label:whole} is in {values:whole}",
    ko="{label:whole} 열의 값이 {values:whole} 중 하나인 행을 제외",
)
EXCLUDE_BY_INDEX = Template(
    "reading.exclude_by_index",
    "phrase",
    en="use .drop(index={indices:whole}) on the file's own table",
    ko="파일의 원래 표에 .drop(index={indices:whole}) 코드를 적용",
)
EXCLUDE_BY_FLAG = Template(
    "reading.exclude_by_flag",
    "phrase",
    en="leave out the rows where the added column {label:whole} is True",
    ko="추가된 {label:whole} 열이 True인 행을 제외",
)
KEPT_TOTALS_IN_LARGE_FILE = Template(
    "reading.kept_totals_in_large_file",
    "totals",
    en=(
        "Kept {count:total} of other rows (row {numbers}), "
        "so a sum of all rows in {label} counts some more than once. "
        'Set totals = "drop" in threadframe.toml to set them aside.'
    ),
    ko=(
        "다른 행들의 합계인 {count}개 행(행 번호 {numbers})을 남겨 두었으므로, "
        "{label} 열을 모두 더하면 일부가 중복됩니다. "
        '제외하려면 threadframe.toml에 totals = "drop" 설정을 넣어 주십시오.'
    ),
    setting="totals",
)
UNFOUND_TOTALS = Template(
    "reading.unfound_totals",
    "totals",
    en=(
        "Some rows, such as row {rows}, are the sum of their neighbours. "
        "The file is too large to find them all, so they stay, and a sum counts some rows twice."
    ),
    ko=(
        "{rows}행처럼 이웃한 행들의 합인 행이 있습니다. 파일이 너무 커서 모두 찾을 수 없어 남겨 두었으므로, "
        "더하면 일부 행이 두 번 계산됩니다."
    ),
)
UNCHECKED_TOTALS_KEPT = Template(
    "reading.unchecked_totals_kept",
    "totals",
    en=(
        "Kept {count:row} named like totals, first row {rows}: too many to check. "
        'A sum may count some rows twice. Set totals = "drop" in threadframe.toml to set them aside.'
    ),
    ko=(
        "이름이 합계처럼 보이는 {count}개 행은 너무 많아 확인하지 못하고 남겨 두었으며, "
        "첫 번째는 {rows}행입니다. 더하면 일부 행이 두 번 계산될 수 있습니다. "
        '제외하려면 threadframe.toml에 totals = "drop" 설정을 넣어 주십시오.'
    ),
    setting="totals",
)
UNCHECKED_TOTALS_SET_ASIDE = Template(
    "reading.unchecked_totals_set_aside",
    "read",
    en="Set aside {count:row} named like totals, first row {rows}.",
    ko="이름이 합계처럼 보이는 {count}개 행을 제외했으며, 첫 번째는 {rows}행입니다.",
    setting="totals",
)

# Routine conversions. Each is reported once, for all the columns that it was applied to.

CONVERTED_COLUMNS = Template(
    "reading.converted_columns",
    "read",
    en="{conversion}: {columns:8}.",
    ko="{conversion}: {columns:8}.",
)
AS_NUMBERS = Template(
    "reading.as_numbers",
    "phrase",
    en="Read as numbers, without their marks and units",
    ko="기호와 단위를 떼고 숫자로 읽은 열",
)
AS_DECIMAL_COMMA_NUMBERS = Template(
    "reading.as_decimal_comma_numbers",
    "phrase",
    en="Read as numbers with a decimal comma, without their marks and units",
    ko="쉼표를 소수점으로 보아, 기호와 단위를 떼고 숫자로 읽은 열",
)
AS_DURATIONS = Template("reading.as_durations", "phrase", en="Read as durations", ko="시간의 길이로 읽은 열")
AS_DATES = Template("reading.as_dates", "phrase", en="Read as dates", ko="날짜로 읽은 열")
AS_ORDERED_DATES = Template(
    "reading.as_ordered_dates",
    "phrase",
    en="Read as dates, {order}",
    ko="{order} 순서의 날짜로 읽은 열",
)
WITH_SHORT_YEARS = Template(
    "reading.with_short_years",
    "phrase",
    en="{conversion}, with two-digit years",
    ko="{conversion}(두 자리 연도)",
)
AS_PADDED_CODES = Template(
    "reading.as_padded_codes",
    "phrase",
    en="Kept as text, to keep leading zeros and signs",
    ko="앞자리의 0과 부호를 지키려고 텍스트로 둔 열",
)
AS_LONG_CODES = Template(
    "reading.as_long_codes",
    "phrase",
    en="Kept as text, to keep every digit",
    ko="모든 자릿수를 지키려고 텍스트로 둔 열",
)
AS_CODES_WITH_E = Template(
    "reading.as_codes_with_e",
    "phrase",
    en="Kept as text, as codes rather than exponents",
    ko="지수가 아닌 코드로 보아 텍스트로 둔 열",
)

# The values of one column.

MIXED_VALUES = Template(
    "reading.mixed_values",
    "mixed",
    en=(
        "Column {column}: {count:value} could not be read as a {expected}, first in row {rows}. "
        "The column was kept as text. Correct the file, "
        'or set its type to "{type_name}" in threadframe.toml to treat such values as missing.'
    ),
    ko=(
        "{column} 열의 값 {count}개를 {expected} 형식으로 읽지 못했으며, 첫 번째는 {rows}행입니다. "
        "이 열은 텍스트로 두었습니다. 파일을 고치거나, "
        '그런 값을 빈 값으로 처리하려면 threadframe.toml에서 열의 형식을 "{type_name}"로 지정해 주십시오.'
    ),
    setting="types",
)
DROPPED_VALUES = Template(
    "reading.dropped_values",
    "missing",
    en=(
        "Column {column}: {count:value} could not be read as a {expected}, first in row {rows}. "
        "Such values are now missing."
    ),
    ko=(
        "{column} 열의 값 {count}개를 {expected} 형식으로 읽지 못했으며, 첫 번째는 {rows}행입니다. "
        "그런 값은 빈 값으로 처리했습니다."
    ),
    setting="types",
)
NUMBER = Template("reading.number", "phrase", en="number", ko="숫자")
DATE = Template("reading.date", "phrase", en="date", ko="날짜")
PLACEHOLDER_CELLS = Template(
    "reading.placeholder_cells",
    "read",
    en="Column {column}: {count:cell} with {placeholders} read as missing.",
    ko="{column} 열에서 {placeholders} 표시가 있는 셀 {count}개를 빈 값으로 읽었습니다.",
)
INCONSISTENT_SPELLING = Template(
    "reading.inconsistent_spelling",
    "spelling",
    en=(
        "Column {column}: the values in rows {first} and {second} differ only in case, width or punctuation, "
        "and were kept apart."
    ),
    ko=(
        "{column} 열의 {first}행과 {second}행 값은 대소문자, "
        "전각·반각 또는 문장 부호만 다르지만 서로 다른 값으로 두었습니다."
    ),
)
DASHES_AS_ZERO = Template(
    "reading.dashes_as_zero",
    "ambiguous",
    en=(
        "Column {column}: {count:dash cell} read as 0. If a dash means unknown, "
        'set dash = "missing" in threadframe.toml.'
    ),
    ko=(
        "{column} 열에서 대시(-)만 있는 셀 {count}개를 0으로 읽었습니다. "
        '알 수 없다는 뜻이라면 threadframe.toml에 dash = "missing" 설정을 넣어 주십시오.'
    ),
    setting="dash",
)
TOTAL_OF_DURATIONS = Template(
    "reading.total_of_durations",
    "totals",
    en="Column {column}: row {rows} looks like the total of the others. It was kept.",
    ko="{column} 열의 {rows}행은 나머지 행의 합계로 보이지만 남겨 두었습니다.",
)
MIXED_UNITS = Template(
    "reading.mixed_units",
    "mixed",
    en="Column {column}: it mixes {mixture}, which cannot be added up. It was kept as text.",
    ko="{column} 열에는 함께 더할 수 없는 값이 섞여 있습니다: {mixture}. 이 열은 텍스트로 두었습니다.",
    setting="types",
)
MIXED_UNITS_DROPPED = Template(
    "reading.mixed_units_dropped",
    "mixed",
    en="Column {column}: it mixes {mixture}, which cannot be added up. Only the numbers were kept.",
    ko="{column} 열에는 함께 더할 수 없는 값이 섞여 있습니다: {mixture}. 숫자만 남겼습니다.",
    setting="types",
)
PERCENTAGES_AND_NUMBERS = Template(
    "reading.percentages_and_numbers",
    "phrase",
    en="percentages and plain numbers",
    ko="백분율과 일반 숫자",
)
DURATIONS_AND_NUMBERS = Template(
    "reading.durations_and_numbers",
    "phrase",
    en="durations and plain numbers",
    ko="시간의 길이와 일반 숫자",
)
SEVERAL_UNITS = Template("reading.several_units", "phrase", en="units ({units})", ko="여러 단위({units})")
MINUS_SIGN = Template(
    "reading.minus_sign",
    "read",
    en="Column {column}: {sign} read as a minus sign.",
    ko="{column} 열의 {sign} 기호를 음수 부호로 읽었습니다.",
)
BOTH_MINUS_SIGNS = Template(
    "reading.both_minus_signs",
    "read",
    en="Column {column}: () and △ read as a minus sign.",
    ko="{column} 열의 () 기호와 △ 기호를 음수 부호로 읽었습니다.",
)
TRIANGLE_AS_RISE = Template(
    "reading.triangle_as_rise",
    "ambiguous",
    en="Column {column}: ▲ was read as a rise. If it means minus, replace it with - in the file.",
    ko="{column} 열의 ▲ 기호를 증가로 읽었습니다. 음수라는 뜻이라면 파일에서 - 기호로 바꿔 주십시오.",
)
AMBIGUOUS_DECIMAL = Template(
    "reading.ambiguous_decimal",
    "ambiguous",
    en=(
        "Column {column}: numbers such as the one in row {rows} have two readings: "
        "{written} would be read as {value}. If that is wrong, "
        'set decimal = "{other_mark}" or the column\'s type in threadframe.toml.'
    ),
    ko=(
        "{column} 열의 {rows}행과 같은 숫자는 두 가지로 읽을 수 있습니다. "
        "{written} 표기를 읽은 값은 {value}입니다. "
        '잘못되었다면 threadframe.toml에 decimal = "{other_mark}" 설정을 넣거나 열의 형식을 지정해 주십시오.'
    ),
    setting="decimal",
)
POSSIBLE_SERIAL_DATES = Template(
    "reading.possible_serial_dates",
    "ambiguous",
    en=(
        "Column {column}: it was read as numbers, but they may be a spreadsheet's serial numbers for dates. "
        'If so, set its type to "date" in threadframe.toml.'
    ),
    ko=(
        "{column} 열은 숫자로 읽었지만 스프레드시트의 날짜 일련번호일 수 있습니다. "
        '그렇다면 threadframe.toml에서 열의 형식을 "date"로 지정해 주십시오.'
    ),
    setting="types",
)
ROUNDED_CODES = Template(
    "reading.rounded_codes",
    "damaged",
    en=(
        "Column {column}: it holds long codes that a spreadsheet has rounded, as in 1.23E+17. "
        "Export them as text."
    ),
    ko="{column} 열에는 스프레드시트가 1.23E+17처럼 반올림한 긴 코드가 있습니다. 텍스트로 내보내 주십시오.",
)
PAST_CENTURY = Template(
    "reading.past_century",
    "ambiguous",
    en=(
        "Column {column}: some two-digit years would lie over {years} years ahead, so all were read as past. "
        "If that is wrong, write the years in full."
    ),
    ko=(
        "{column} 열의 두 자리 연도 일부가 {years}년 넘게 뒤의 날짜가 되어, 모두 과거로 읽었습니다. "
        "잘못되었다면 연도를 네 자리로 적어 주십시오."
    ),
)
TIME_ZONE = Template(
    "reading.time_zone",
    "read",
    en="Column {column}: times are given in {zone}.",
    ko="{column} 열의 시각은 {zone} 기준입니다.",
)
AMBIGUOUS_DATE_ORDER = Template(
    "reading.ambiguous_date_order",
    "ambiguous",
    en=(
        "Column {column}: dates were read {order}, so {written} would be {meaning}. If that is wrong, "
        "set {remedy} in threadframe.toml."
    ),
    ko=(
        "{column} 열의 날짜를 {order} 순서로 읽었으므로, {written} 표기는 {meaning}입니다. "
        "잘못되었다면 threadframe.toml에 {remedy} 설정을 넣어 주십시오."
    ),
    setting="day_first",
)
EITHER_SETTING = Template(
    "reading.either_setting",
    "phrase",
    en="{first} or {second}",
    ko="{first} 또는 {second}",
)
DAY_FIRST = Template("reading.day_first", "phrase", en="day first", ko="일-월-연")
MONTH_FIRST = Template("reading.month_first", "phrase", en="month first", ko="월-일-연")
YEAR_FIRST = Template("reading.year_first", "phrase", en="year first", ko="연-월-일")
DAY_FIRST_EXAMPLE = Template("reading.day_first_example", "phrase", en="1 February 2003", ko="2003년 2월 1일")
MONTH_FIRST_EXAMPLE = Template(
    "reading.month_first_example",
    "phrase",
    en="2 January 2003",
    ko="2003년 1월 2일",
)
YEAR_FIRST_EXAMPLE = Template(
    "reading.year_first_example",
    "phrase",
    en="3 February 2001",
    ko="2001년 2월 3일",
)
SIMILAR_COLUMNS = Template(
    "reading.similar_columns",
    "read",
    en="Similar remarks apply to {columns:20}.",
    ko="다음 열에도 비슷한 사항이 있습니다: {columns:20}.",
)
PRIVATE_COLUMN = Template(
    "reading.private_column",
    "ambiguous",
    en="Column {label} is private, and may have been misread. `threadframe tables` says how.",
    ko=(
        "{label} 열은 비공개 열이며 잘못 읽혔을 수 있습니다. "
        "자세한 내용은 `threadframe tables` 명령으로 확인해 주십시오."
    ),
)
BAD_SETTINGS_ENTRY = Template(
    "reading.bad_settings_entry",
    "error",
    en="{source:whole}: entry {number} of [[{section}]] must have {required}, and may have {optional}. "
    "Write each as text in quotes, and a date as 2026-11-16.",
    ko="{source:whole}: [[{section}]]의 {number}번째 항목에는 {required} 값이 있어야 하고, {optional} 값만 "
    "더할 수 있습니다. 값은 따옴표 안에, 날짜는 2026-11-16처럼 적어 주십시오.",
)

# Each of these follows "FILE cannot be read:".

SETTINGS_IN_ARCHIVE = Template(
    "reading.settings_in_archive",
    "error",
    en="settings inside an archive are not used. Put them beside it.",
    ko="압축 파일 안의 설정은 쓰지 않습니다. 압축 파일과 따로 넣어 주세요.",
)
TOO_MANY_MEMBERS = Template(
    "reading.too_many_members",
    "error",
    en="it holds more than {count} data files. Unpack those that you need.",
    ko="데이터 파일이 {count}개보다 많습니다. 필요한 파일만 압축을 풀어 주세요.",
)
NAMESAKE_MEMBERS = Template(
    "reading.namesake_members",
    "error",
    en="it holds two files of the same name. Unpack it, and keep the right one.",
    ko="이름이 같은 파일이 두 개 들어 있습니다. 압축을 풀고 맞는 파일만 남겨 주세요.",
)
JSON_TOO_DEEP = Template(
    "reading.json_too_deep",
    "error",
    en="it is nested deeper than the limit of {count} levels. "
    "Flatten it, or raise THREADFRAME_MAX_JSON_DEPTH.",
    ko="중첩이 한도인 {count}단계보다 깊습니다. 구조를 펴거나 THREADFRAME_MAX_JSON_DEPTH 값을 늘려 주세요.",
)
JSON_TOO_LARGE = Template(
    "reading.json_too_large",
    "error",
    en="it holds a number or a nesting too large to read. Export it again as CSV.",
    ko="숫자가 너무 크거나 중첩이 너무 깊습니다. CSV 파일로 다시 내보내 주세요.",
)
XML_ENTITIES = Template(
    "reading.xml_entities",
    "error",
    en="it defines XML entities, which can unpack without limit. "
    "Open it in a spreadsheet and save it as xlsx.",
    ko="끝없이 커질 수 있는 XML 엔터티가 들어 있습니다. 스프레드시트에서 열어 xlsx 파일로 저장해 주세요.",
)
LINE_TOO_LONG = Template(
    "reading.line_too_long",
    "error",
    en="it has a line of over {count} MB. Export it as CSV.",
    ko="{count}MB가 넘는 줄이 있습니다. CSV 파일로 내보내 주세요.",
)
TOTALS_UNCLEAR = Template(
    "reading.totals_unclear",
    "error",
    en='its total rows cannot be told from its records. Set totals = "keep" in threadframe.toml.',
    ko='합계 행과 일반 행을 구분할 수 없습니다. threadframe.toml에 totals = "keep" 설정을 넣어 주세요.',
)
