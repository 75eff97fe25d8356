"""Templates for what is said about the store and a thread's stored variables."""

from threadframe._notices.notice import Template


def _error(name: str, *, en: str, ko: str, setting: str = "") -> Template:
    return Template(f"storage.{name}", "error", en=en, ko=ko, setting=setting)


# Values that were evicted

RESULT_TRUNCATED = Template(
    "storage.result_truncated",
    "cut",
    en="Only the first rows of {name:whole} are still kept, to make room for newer results. "
    "Ask again for the whole.",
    ko="새 결과를 저장할 공간을 위해 {name:whole} 결과는 앞부분의 행만 남겼습니다. "
    "전체가 필요하면 다시 질문해 주십시오.",
    setting="max_variables_mb",
)
RESULT_DROPPED = Template(
    "storage.result_dropped",
    "cut",
    en="Nothing of {name:whole} is still kept, to make room for newer results. Ask again for the whole.",
    ko="새 결과를 저장할 공간을 위해 {name:whole} 결과를 지웠습니다. 필요하면 다시 질문해 주십시오.",
    setting="max_variables_mb",
)
VARIABLE_EVICTED = Template(
    "storage.variable_evicted",
    "variable",
    en="The whole of {name:whole} is no longer kept: it made way for newer values "
    "(THREADFRAME_MAX_VARIABLES_MB). Compute it again to use it.",
    ko="새 값을 저장하느라 {name:whole} 변수의 전체 값은 더 이상 보관하지 않습니다"
    "(THREADFRAME_MAX_VARIABLES_MB). 사용하려면 다시 계산해 주십시오.",
    setting="max_variables_mb",
)

# Opening the store

HOME_UNUSABLE = _error(
    "home_unusable",
    en="Cannot use {path:whole} as home ({detail:whole}). Set THREADFRAME_HOME to a folder that you own.",
    ko="{path:whole} 폴더를 홈으로 쓸 수 없습니다({detail:whole}). "
    "THREADFRAME_HOME을 본인 소유의 폴더로 지정해 주십시오.",
    setting="home",
)
HOME_ON_NETWORK = _error(
    "home_on_network",
    en="{path:whole} is on a network share, where SQLite cannot keep the store safely. "
    "Set THREADFRAME_HOME to a folder on this computer, or use a postgresql:// store.",
    ko="{path:whole} 폴더는 네트워크 공유에 있어 SQLite가 저장소를 안전하게 유지할 수 없습니다. "
    "THREADFRAME_HOME을 이 컴퓨터의 폴더로 지정하거나 postgresql:// 저장소를 사용해 주십시오.",
    setting="home",
)
NEWER_FORMAT = _error(
    "newer_format",
    en="This store was written by a newer threadframe (format {found}; this one reads up to {supported}). "
    "Upgrade threadframe. The store was not changed.",
    ko="더 새로운 threadframe으로 기록한 저장소입니다(형식 {found}, 이 버전은 {supported}까지 읽습니다). "
    "threadframe을 업그레이드해 주십시오. 저장소는 바뀌지 않았습니다.",
)
STORE_DAMAGED = _error(
    "store_damaged",
    en="{path:whole} is damaged ({detail:whole}), and was left as it is. "
    "Restore it from a backup, or move it away to start afresh.",
    ko="{path:whole} 파일이 손상되어({detail:whole}) 그대로 두었습니다. "
    "백업에서 복원하거나, 새로 시작하려면 파일을 다른 곳으로 옮겨 주십시오.",
)
INTEGRITY_CHECK_FAILED = _error(
    "integrity_check_failed", en="its integrity check failed", ko="무결성 검사 실패"
)

# A database that cannot be used

TURNS_KEPT = _error(
    "turns_kept", en="{cause} Finished turns are kept.", ko="{cause} 완료된 대화는 보관되어 있습니다."
)
SQLITE_UNUSABLE = _error(
    "sqlite_unusable",
    en="Cannot use {path:whole} ({detail:whole}). {next_step}, then try again.",
    ko="{path:whole} 파일을 사용할 수 없습니다({detail:whole}). {next_step} 다시 시도해 주십시오.",
)
POSTGRES_UNUSABLE = _error(
    "postgres_unusable",
    en="Cannot use the PostgreSQL store ({detail:whole}). {next_step}, then try again.",
    ko="PostgreSQL 저장소를 사용할 수 없습니다({detail:whole}). {next_step} 다시 시도해 주십시오.",
)
DISK_NEARLY_FULL = _error("disk_nearly_full", en="the disk is nearly full", ko="디스크가 거의 찼습니다")
FREE_DISK_SPACE = _error(
    "free_disk_space",
    en="Free some disk space, or erase a thread",
    ko="디스크 공간을 확보하거나 대화를 삭제한 뒤",
)
CLOSE_OTHER_PROGRAM = _error(
    "close_other_program",
    en="Close the other program that is using it",
    ko="이 파일을 쓰는 다른 프로그램을 닫은 뒤",
)
CHECK_FILE = _error("check_file", en="Check the file and its permissions", ko="파일과 권한을 확인한 뒤")
FREE_SERVER_SPACE = _error(
    "free_server_space", en="Free some space on the server", ko="서버의 공간을 확보한 뒤"
)
CHECK_SERVER = _error(
    "check_server",
    en="Check that the server is up and that the store's URL is right",
    ko="서버가 켜져 있는지, 저장소 URL이 맞는지 확인한 뒤",
)
CHECK_RIGHTS = _error(
    "check_rights",
    en="Check the database and this role's rights in it",
    ko="데이터베이스와 이 역할의 권한을 확인한 뒤",
)
POSTGRES_BUSY = _error(
    "postgres_busy",
    en="PostgreSQL has been busy for {seconds} s. Check its load and try again.",
    ko="PostgreSQL 연결이 {seconds}초 동안 모두 사용 중입니다. 부하를 확인하고 다시 시도해 주십시오.",
)
STILL_BEING_READ = _error(
    "still_being_read",
    en="Another program is still reading {path:whole}. Close it.",
    ko="다른 프로그램이 아직 {path:whole} 파일을 읽고 있습니다. 그 프로그램을 닫아 주십시오.",
)

# Locks

LOCK_TIMEOUT = _error(
    "lock_timeout",
    en="Another turn has held this thread for {seconds} s. "
    "Let it finish, or raise THREADFRAME_LOCK_TIMEOUT_SECONDS.",
    ko="다른 질문이 {seconds}초 동안 이 대화를 사용하고 있습니다. "
    "끝날 때까지 기다리거나 THREADFRAME_LOCK_TIMEOUT_SECONDS 값을 늘려 주십시오.",
    setting="lock_timeout_seconds",
)
CANCELLED_WHILE_WAITING = _error(
    "cancelled_while_waiting",
    en="The turn was cancelled while it waited for the one before it.",
    ko="앞선 질문이 끝나기를 기다리는 중에 취소되었습니다.",
)
LOCKS_UNWRITABLE = _error(
    "locks_unwritable",
    en="Cannot write in {path:whole} ({detail:whole}). Check its free space and permissions.",
    ko="{path:whole} 폴더에 쓸 수 없습니다({detail:whole}). 남은 공간과 권한을 확인해 주십시오.",
)

# Files beside the store

FILE_UNWRITABLE = _error(
    "file_unwritable",
    en="Cannot write {path:whole} ({detail:whole}). Close it if it is open, or choose another path.",
    ko="{path:whole} 파일을 쓸 수 없습니다({detail:whole}). 열려 있다면 닫거나 다른 경로를 지정해 주십시오.",
)
ATTACHMENTS_UNWRITABLE = _error(
    "attachments_unwritable",
    en="Cannot write the turn's files in {path:whole} ({detail:whole}). They are stored, so make room there "
    "and ask for them again.",
    ko="{path:whole} 폴더에 답변의 파일을 쓸 수 없습니다({detail:whole}). "
    "파일은 저장소에 있으니 공간을 확보한 뒤 다시 요청해 주십시오.",
)
CANNOT_REMOVE = _error(
    "cannot_remove",
    en="Cannot remove {path:whole} ({detail:whole}). Remove it by hand.",
    ko="{path:whole} 항목을 지우지 못했습니다({detail:whole}). 직접 지워 주십시오.",
)
UPLOADS_UNWRITABLE = _error(
    "uploads_unwritable",
    en="Cannot change {path:whole} ({detail:whole}). Check its space and permissions.",
    ko="{path:whole} 폴더를 바꿀 수 없습니다({detail:whole}). 공간과 권한을 확인해 주십시오.",
)
UPLOAD_OVER = _error(
    "upload_over",
    en="This upload is over. Drop the files again.",
    ko="이미 끝난 업로드입니다. 파일을 다시 끌어다 놓아 주십시오.",
)

# Threads that are damaged, or that changed meanwhile

TURN_DAMAGED = _error(
    "turn_damaged",
    en="Turn {number} of this thread is damaged. Restore the store from a backup, or use a new thread.",
    ko="이 대화의 {number}번 질문이 손상되었습니다. 백업에서 복원하거나 새 대화를 시작해 주세요.",
)
ERASED_WHILE_READ = _error(
    "erased_while_read",
    en="The thread {thread!r:whole} was erased while it was being read.",
    ko="읽는 동안 {thread!r:whole} 대화가 삭제되었습니다.",
)
ERASED_DURING_TURN = _error(
    "erased_during_turn",
    en="This user's data was erased during the turn, so the turn was not stored.",
    ko="답변하는 동안 사용자 데이터가 삭제되어 답변을 저장하지 않았습니다.",
)
LOCK_LOST = _error(
    "lock_lost",
    en="This thread's lock was lost, and another process changed the thread meanwhile. "
    "Nothing was stored. Try again.",
    ko="대화의 잠금이 풀린 사이에 다른 프로세스가 대화를 바꾸었습니다. 저장된 내용은 없습니다. "
    "다시 시도해 주세요.",
)
