"""Templates for the commands that list, change and export definitions."""

from __future__ import annotations

from threadframe._notices.notice import Template

NONE_YET = Template(
    "definition_editor.none_yet",
    "caption",
    en="There are no definitions yet. Say what a term means in a question, and it is kept.",
    ko="아직 정의가 없습니다. 질문할 때 용어의 뜻을 알려 주시면 저장합니다.",
)
FROM_TURN = Template(
    "definition_editor.from_turn",
    "caption",
    en="thread {thread:100}, turn {count}, {day}",
    ko="{thread:100} 대화의 {count}번 질문, {day}",
)
SET_DIRECTLY = Template(
    "definition_editor.set_directly", "caption", en="set by you, {day}", ko="직접 입력, {day}"
)
FROM_FILE = Template(
    "definition_editor.from_file", "caption", en="from threadframe.toml", ko="threadframe.toml의 정의"
)
BEFORE = Template("definition_editor.before", "caption", en="before", ko="적용 전")
AFTER = Template("definition_editor.after", "caption", en="after", ko="적용 후")
NONE_OUTDATED = Template(
    "definition_editor.none_outdated",
    "caption",
    en="No answer used a definition that has changed since.",
    ko="바뀌기 전의 정의를 쓴 답변이 없습니다.",
)
OUTDATED_ANSWER = Template(
    "definition_editor.outdated_answer",
    "caption",
    en="thread {thread:100}, turn {count}; changed: {names}",
    ko="{thread:100} 대화의 {count}번 질문, 바뀐 정의: {names}",
)
SOME_OUTDATED = Template(
    "definition_editor.some_outdated",
    "definition_changed",
    en="{count:answer} used a definition that has changed since. To list them: {command}",
    ko="답변 {count}개가 바뀌기 전의 정의를 썼습니다. 목록 보기: {command}",
)
WITHOUT_DATA = Template(
    "definition_editor.without_data",
    "definition",
    en="The data could not be opened, so what is in its threadframe.toml is missing. {cause}",
    ko="데이터를 열지 못해 threadframe.toml의 내용은 빠졌습니다. {cause}",
)
AMBIGUOUS = Template(
    "definition_editor.ambiguous",
    "error",
    en="Several definitions are called {name!r}. Name one of these: {labels:whole}.",
    ko="이름이 {name!r}인 정의가 여러 개입니다. 다음 중 하나를 적어 주세요: {labels:whole}.",
)
