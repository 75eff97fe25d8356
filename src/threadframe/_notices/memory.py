"""Templates for what is said about notes, and about figures from other conversations."""

from threadframe._notices.notice import Template

NOTES_LEFT_OUT = Template(
    "memory.notes_left_out",
    "notes",
    en=(
        "There is room for only {sent} of your {total} notes. Each of the others is used only when a "
        "question has its words. Delete those that you no longer need, or raise the budget."
    ),
    ko=(
        "메모 {total}개 중 {sent}개만 모델에 항상 전달됩니다. 나머지는 질문에 같은 단어가 있을 때만 "
        "쓰입니다. 필요 없는 메모를 지우거나 토큰 예산을 늘려 주세요."
    ),
)
ANOTHER_CONVERSATION = Template(
    "memory.another_conversation", "caption", en="another conversation, on {day}", ko="{day}의 다른 대화"
)
