"""Templates for the warnings and common errors about a turn or a rerun as a whole."""

from __future__ import annotations

from threadframe._notices.notice import Template

# Warnings about an answer.

UNTRACED_NUMBERS = Template(
    "turns.untraced_numbers",
    "untraced",
    en="No computation supports: {numbers:whole}",
    ko="계산으로 확인되지 않은 숫자가 있습니다: {numbers:whole}",
)
CODE_NOT_RUN = Template(
    "turns.code_not_run",
    "not_run",
    en="The code in this answer was not run, so nothing in it was computed.",
    ko="이 답변의 코드는 실행되지 않았으므로, 그 내용은 계산된 결과가 아닙니다.",
)
STALE_RESULT = Template(
    "turns.stale_result",
    "stale",
    en="This uses a result computed before {source:whole} changed.",
    ko="{source:whole} 데이터가 바뀌기 전에 계산한 결과를 사용했습니다.",
)
MODEL_CALL_LIMIT = Template(
    "turns.model_call_limit",
    "limit",
    en="I stopped at the limit of {calls} model calls a turn, before reaching an answer. "
    "Ask a narrower question, or raise THREADFRAME_MAX_MODEL_CALLS.",
    ko="답을 구하기 전에 턴당 모델 호출 한도(limit) {calls}회에 도달해 멈췄습니다. "
    "질문을 좁히거나 THREADFRAME_MAX_MODEL_CALLS를 늘려 주세요.",
    setting="max_model_calls",
)
BUDGET_LIMIT = Template(
    "turns.budget_limit",
    "limit",
    en="I stopped because this turn's steps no longer fit the limit of budget_tokens={budget}. "
    "Ask a narrower question, or raise the budget.",
    ko="이 턴의 작업이 한도(limit) budget_tokens={budget}에 더는 들어가지 않아 멈췄습니다. "
    "질문을 좁히거나 한도를 늘려 주세요.",
    setting="budget_tokens",
)
SUMMARY_POSTPONED = Template(
    "turns.summary_postponed",
    "summary",
    en="Older turns were not summarised yet, but can be recalled. {cause}",
    ko="이전 대화를 아직 요약하지 못했지만, 검색해서 찾을 수는 있습니다. {cause}",
)
TOOL_STATE_NOT_JSON = Template(
    "turns.tool_state_not_json",
    "tool_state",
    en="The state that {tool:whole} wrote was not kept, because it is not JSON ({cause:whole}).",
    ko="{tool:whole} 도구가 기록한 상태는 JSON이 아니어서 저장하지 않았습니다({cause:whole}).",
)
TOOL_STATE_TOO_LONG = Template(
    "turns.tool_state_too_long",
    "tool_state",
    en="The state that {tool:whole} wrote was not kept, because it is over {limit} characters.",
    ko="{tool:whole} 도구가 기록한 상태는 {limit}자를 넘어서 저장하지 않았습니다.",
)

# Warnings about a thread's variables.

CONTACTS_REPLACED = Template(
    "turns.contacts_replaced",
    "masked",
    en="Contact details that the cell made were replaced by placeholders such as [email], because of redact.",
    ko="redact 설정에 따라, 코드가 만든 연락처를 [email] 같은 표시로 바꿨습니다.",
    setting="redact",
)
VARIABLE_WITH_CONTACTS = Template(
    "turns.variable_with_contacts",
    "masked",
    en="The variable {name:whole} was not saved: it holds contact details, which redact keeps out of the "
    "store.",
    ko="{name:whole} 변수에는 연락처가 들어 있어, redact 설정에 따라 저장하지 않았습니다.",
    setting="redact",
)

# Warnings about a rerun.

ROWS_NOT_COMPARED = Template(
    "turns.rows_not_compared",
    "cut",
    en="The whole of {name:whole} is no longer kept, so its rows were not compared.",
    ko="{name:whole} 결과는 일부만 남아 있어 행을 비교하지 못했습니다.",
    setting="max_variables_mb",
)

# What a rerun writes in place of an answer.

RERUN_DONE = Template(
    "turns.rerun_done",
    "caption",
    en="Computed again for {today}, with no model.",
    ko="{today} 기준으로 모델 없이 다시 계산했습니다.",
)
RERUN_INCOMPLETE = Template(
    "turns.rerun_incomplete",
    "caption",
    en="Not all of this could be computed again.",
    ko="다시 계산하지 못한 부분이 있습니다.",
)
RERUN_HAS_NO_CODE = Template(
    "turns.rerun_has_no_code",
    "caption",
    en="This turn ran no code, so there is nothing to compute again.",
    ko="다시 계산할 코드가 없는 턴입니다.",
)

# Errors.

NO_DATA = Template(
    "turns.no_data",
    "error",
    en="No data was named. Give a file or folder (data=... in Python), set THREADFRAME_DATA, put files "
    "in ./data, or try the sample shop (--sample, or data=sample_data()).",
    ko="분석할 데이터가 지정되지 않았습니다. 파일이나 폴더를 지정하거나(Python에서는 data=...), "
    "THREADFRAME_DATA를 설정하거나, ./data 폴더에 파일을 넣어 주세요. "
    "예제 상점으로 시험해 볼 수도 있습니다(--sample 또는 data=sample_data()).",
    setting="data",
)
INVALID_TODAY = Template(
    "turns.invalid_today",
    "error",
    en="today must be a date such as 2026-11-16, not {value:whole}.",
    ko="today에는 2026-11-16 같은 날짜를 지정해 주세요. 입력한 값: {value:whole}",
    setting="today",
)
EMPTY_QUESTION = Template(
    "turns.empty_question",
    "error",
    en="The question is empty or not text. Ask something about your tables.",
    ko="질문이 비어 있거나 텍스트가 아닙니다. 표에 대해 궁금한 점을 질문해 주세요.",
)
QUESTION_TOO_LONG = Template(
    "turns.question_too_long",
    "error",
    en="The question has {count} characters, over the limit of {limit} "
    "(THREADFRAME_MAX_QUESTION_CHARS). Put long text or data in a file beside your tables.",
    ko="질문이 {count}자로, 한도인 {limit}자를 넘습니다(THREADFRAME_MAX_QUESTION_CHARS). "
    "긴 글이나 데이터는 파일로 만들어 표와 같은 폴더에 넣어 주세요.",
    setting="max_question_chars",
)
QUESTION_OVER_BUDGET = Template(
    "turns.question_over_budget",
    "error",
    en="The question takes about {count} tokens, and {total} with the instructions, tools and "
    "tables, which is over budget_tokens={budget}. Shorten it or raise the budget.",
    ko="질문이 약 {count}토큰이고 지침, 도구, 표 설명까지 합하면 {total}토큰이어서 "
    "한도(budget_tokens={budget})를 넘습니다. 질문을 줄이거나 한도를 늘려 주세요.",
    setting="budget_tokens",
)
NOT_A_SUMMARY = Template(
    "turns.not_a_summary",
    "error",
    en="The model's reply was not a summary.",
    ko="모델이 요약이 아닌 응답을 보냈습니다.",
)
NOTE_INCOMPLETE = Template(
    "turns.note_incomplete",
    "error",
    en="A note needs a key and a text, such as 'low stock' and 'under 10 units'.",
    ko="메모에는 이름과 내용이 모두 필요합니다. 예: '재고 부족', '10개 미만'",
)
NOTE_TOO_LONG = Template(
    "turns.note_too_long",
    "error",
    en="A note's key may have {key_limit} characters and its text {text_limit}. "
    "Put longer text in a Markdown file beside the data.",
    ko="메모의 이름은 {key_limit}자, 내용은 {text_limit}자까지 쓸 수 있습니다. "
    "더 긴 글은 Markdown 파일로 만들어 데이터와 같은 폴더에 넣어 주세요.",
)
UNSUPPORTED_UPLOAD = Template(
    "turns.unsupported_upload",
    "error",
    en="{source!r:whole} is not a kind of file that can be read. Drop CSV, Excel, Parquet, JSON, SQLite or "
    "zip files, or notes in Markdown.",
    ko="{source!r:whole} 파일은 읽을 수 없는 형식입니다. "
    "CSV, Excel, Parquet, JSON, SQLite, zip 파일이나 Markdown 문서를 올려 주세요.",
)
UPLOAD_NAME_CLASH = Template(
    "turns.upload_name_clash",
    "error",
    en="Two of these files would give their tables one name. Rename one, and try again.",
    ko="두 파일의 표 이름이 겹칩니다. 한 파일의 이름을 바꾼 뒤 다시 시도해 주세요.",
)
ERASURE_UNFINISHED = Template(
    "turns.erasure_unfinished",
    "error",
    en="Erasure did not finish, so some of the text may remain. {cause} Erase again.",
    ko="삭제를 끝내지 못해 일부 내용이 남아 있을 수 있습니다. {cause} 다시 삭제해 주세요.",
)
