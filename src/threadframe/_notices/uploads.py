"""Templates for what becomes of a file that is dropped on the page."""

from threadframe._notices.notice import Template

NO_ROWS = Template(
    "uploads.no_rows",
    "error",
    en="{source:whole} has no rows, so the file that you already have was kept.",
    ko="{source:whole} 파일에 행이 없어 기존 파일을 그대로 두었습니다.",
)
NOTHING_IN_FILE = Template(
    "uploads.nothing_in_file",
    "error",
    en="{source:whole} has no table and no text in it.",
    ko="{source:whole} 파일에 표나 글이 없습니다.",
)
FILES_CHANGED = Template(
    "uploads.files_changed",
    "error",
    en="The thread's files have changed in another window. Look at them, and try again.",
    ko="다른 창에서 이 대화의 파일이 바뀌었습니다. 파일 목록을 확인하고 다시 시도해 주세요.",
)
