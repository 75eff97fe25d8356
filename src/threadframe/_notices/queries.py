"""Templates for what is said about SQL queries and the databases that run them."""

from threadframe._notices.notice import Template

# Sources that cannot be read. No field may hold a password.

CANNOT_READ_SERVER = Template(
    "queries.cannot_read_server",
    "error",
    en="Cannot read {source:whole}: {reason:whole}. {step}",
    ko="{source:whole} 데이터베이스를 읽을 수 없습니다: {reason:whole}. {step}",
)
MISSING_EXTRA = Template(
    "queries.missing_extra",
    "error",
    en='{source:whole} needs the {extra} extra. Run `pip install ".[{extra}]"` in a checkout of threadframe.',
    ko="{source:whole} 데이터베이스를 읽으려면 {extra} 추가 패키지가 필요합니다. "
    'threadframe 소스 폴더에서 `pip install ".[{extra}]"` 명령을 실행해 주십시오.',
)
NO_READABLE_TABLE = Template(
    "queries.no_readable_table",
    "error",
    en="{source:whole} has no table that this account may read. Check the database's name, "
    "and the account's privileges.",
    ko="{source:whole} 데이터베이스에는 이 계정으로 읽을 수 있는 테이블이 없습니다. "
    "데이터베이스 이름과 계정 권한을 확인해 주십시오.",
)
FILE_LOCKED = Template(
    "queries.file_locked",
    "error",
    en="Another program has {source:whole} open for writing. "
    "Close it there, or open it there as read-only, and try again.",
    ko="다른 프로그램이 {source:whole} 파일을 쓰기 모드로 열고 있습니다. "
    "그 프로그램에서 파일을 닫거나 읽기 전용으로 연 뒤 다시 시도해 주십시오.",
)

# The `reason` of CANNOT_READ_SERVER, unless that is the driver's own message.

NO_ANSWER = Template(
    "queries.no_answer",
    "error",
    en="it did not answer within {seconds} s",
    ko="{seconds}초 안에 응답하지 않았습니다",
)
NO_TABLE_LIST = Template(
    "queries.no_table_list",
    "error",
    en="it did not list its tables within {seconds} s",
    ko="{seconds}초 안에 테이블 목록을 보내지 않았습니다",
)
CONNECTION_LOST = Template(
    "queries.connection_lost",
    "error",
    en="the connection was lost",
    ko="연결이 끊어졌습니다",
)
TOKEN_REFUSED = Template(
    "queries.token_refused",
    "error",
    en="it refused the token",
    ko="토큰이 거부되었습니다",
)
NO_SUCH_DATABASE = Template(
    "queries.no_such_database",
    "error",
    en="it has no database {database:whole}",
    ko="서버에 {database:whole} 데이터베이스가 없습니다",
)
INVALID_URL = Template(
    "queries.invalid_url",
    "error",
    en="the URL is not valid",
    ko="URL이 올바르지 않습니다",
)
UNKNOWN_OPTION = Template(
    "queries.unknown_option",
    "error",
    en="the option {option:whole} is not one of {choices:20}",
    ko="{option:whole} 옵션은 쓸 수 없습니다(쓸 수 있는 옵션: {choices:20})",
)
OPTION_NOT_BOOLEAN = Template(
    "queries.option_not_boolean",
    "error",
    en="{option} must be true or false",
    ko="{option} 값은 true 또는 false여야 합니다",
)
OPTION_NOT_A_CHOICE = Template(
    "queries.option_not_a_choice",
    "error",
    en="{option} must be one of {choices:20}",
    ko="{option} 값은 {choices:20} 중 하나여야 합니다",
)
CERTIFICATE_NOT_LOADED = Template(
    "queries.certificate_not_loaded",
    "error",
    en="ssl_ca, ssl_cert or ssl_key could not be loaded ({cause:whole})",
    ko="ssl_ca, ssl_cert 또는 ssl_key 파일을 불러오지 못했습니다({cause:whole})",
)

# The `step` of CANNOT_READ_SERVER.

CHECK_SERVER = Template(
    "queries.check_server",
    "error",
    en="Check that it is running, and the URL.",
    ko="서버가 실행 중인지, URL이 맞는지 확인해 주십시오.",
)
CHECK_LOAD = Template(
    "queries.check_load",
    "error",
    en="Check its load and try again.",
    ko="서버 부하를 확인한 뒤 다시 시도해 주십시오.",
)
CHECK_URL = Template(
    "queries.check_url",
    "error",
    en="Check the URL.",
    ko="URL을 확인해 주십시오.",
)
CHECK_DATABASE_NAME = Template(
    "queries.check_database_name",
    "error",
    en="Check the database's name in the URL.",
    ko="URL에 적힌 데이터베이스 이름을 확인해 주십시오.",
)
CHECK_PASSWORD = Template(
    "queries.check_password",
    "error",
    en="Check the user, and put the right password in the URL, {variable} or {file}.",
    ko="사용자 이름을 확인하고, 올바른 비밀번호를 URL, {variable} 환경 변수 또는 {file} 파일에 "
    "넣어 주십시오.",
)
CHECK_TOKEN = Template(
    "queries.check_token",
    "error",
    en="Put the right token in the URL, as ;token=..., or in {variable}.",
    ko="올바른 토큰을 URL에 ;token=... 형식으로 넣거나 {variable} 환경 변수에 넣어 주십시오.",
)
WRITE_URL_WITH_PASSWORD = Template(
    "queries.write_url_with_password",
    "error",
    en="Write {scheme}://user:password@host/database.",
    ko="{scheme}://user:password@host/database 형식으로 적어 주십시오.",
)
WRITE_URL_WITH_TOKEN = Template(
    "queries.write_url_with_token",
    "error",
    en="Write {scheme}://host:port/;token=...;database=...",
    ko="{scheme}://host:port/;token=...;database=... 형식으로 적어 주십시오.",
)

# Accounts that may do more than read.

_SAFER_EN = "Queries are checked and run read-only, but an account that may only SELECT is safer."
_SAFER_KO = "쿼리는 검사를 거쳐 읽기 전용으로 실행되지만, SELECT 권한만 있는 계정이 더 안전합니다."
SUPERUSER_ACCOUNT = Template(
    "queries.superuser_account",
    "privileged",
    en="The account for {source:whole} is a superuser. " + _SAFER_EN,
    ko="{source:whole} 접속 계정은 슈퍼유저입니다. " + _SAFER_KO,
)
FILE_OR_SUPER_ACCOUNT = Template(
    "queries.file_or_super_account",
    "privileged",
    en="The account for {source:whole} has the FILE or SUPER right. " + _SAFER_EN,
    ko="{source:whole} 접속 계정에는 FILE 또는 SUPER 권한이 있습니다. " + _SAFER_KO,
)

# A query's result.

KEPT_AS_DECIMAL = Template(
    "queries.kept_as_decimal",
    "decimal",
    en="{columns} has more than {digits} digits, so it is kept exact, as Decimal. "
    "To mix it with floats, use .astype(float), which rounds it.",
    ko="{columns} 열은 {digits}자리를 넘어 Decimal로 정확하게 보관합니다. "
    "실수(float)와 함께 계산하려면 .astype(float)를 쓰십시오. 이때 값은 반올림됩니다.",
)
JOINS_UNCHECKED = Template(
    "queries.joins_unchecked",
    "unchecked",
    en="It could not be checked whether the query's joins repeat the rows that it adds up. "
    "To be sure, add them up before the join.",
    ko="쿼리의 조인 때문에 합산하는 행이 중복되는지 확인하지 못했습니다. "
    "확실히 하려면 조인하기 전에 합산해 주십시오.",
)

# Private columns of tables that are not loaded.

UNCLEAR_VIEW = Template(
    "queries.unclear_view",
    "privacy",
    en="It is not clear what the view {table:whole} is made from, so columns of it are kept private. "
    "If this account cannot read the view's definition, grant that (SHOW VIEW in MySQL).",
    ko="{table:whole} 뷰가 어떤 데이터로 만들어졌는지 알 수 없어 이 뷰의 열을 비공개로 처리합니다. "
    "이 계정이 뷰의 정의를 읽을 수 없다면 그 권한(MySQL에서는 SHOW VIEW)을 부여해 주십시오.",
)
PRIVATE_VALUES_UNREAD = Template(
    "queries.private_values_unread",
    "privacy",
    en="Not all values of the private column {table:whole}.{column:whole} could be read beforehand. The "
    "column itself stays private, but one of the other values may be missed in a document, or in "
    "the text of a long result.",
    ko="비공개 {table:whole}.{column:whole} 열의 값을 미리 모두 읽지는 못했습니다. 열 자체는 계속 "
    "비공개이지만, 읽지 못한 값이 문서나 긴 결과의 텍스트에 나오면 가려지지 않을 수 있습니다.",
)
