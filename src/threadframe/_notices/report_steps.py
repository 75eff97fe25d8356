"""Templates for what the terminal and the page say while they run a thread again or write its report."""

from __future__ import annotations

from threadframe._notices.notice import Template

CHECKING_FILES = Template(
    "report_steps.checking_files", "caption", en="Checking the files", ko="파일을 확인하는 중"
)
RUNNING = Template(
    "report_steps.running", "caption", en="Running the thread's cells", ko="대화의 계산을 실행하는 중"
)
STORED = Template(
    "report_steps.stored",
    "caption",
    en="Stored {count:turn}. No model was called.",
    ko="질문 {count}개를 저장했습니다. 모델은 호출하지 않았습니다.",
)
RUNNING_STEP = Template(
    "report_steps.running_step",
    "caption",
    en="Running step {step} of {total}",
    ko="{total}단계 중 {step}단계를 실행하는 중",
)
COMMENTING = Template(
    "report_steps.commenting",
    "caption",
    en="Writing commentary on section {step} of {total}",
    ko="{total}개 항목 중 {step}번째 항목의 해설을 쓰는 중",
)
CHOOSE = Template(
    "report_steps.choose",
    "caption",
    en="Type a number, or press Enter to leave it open:",
    ko="번호를 입력해 주세요. 그대로 두려면 Enter 키를 눌러 주세요:",
)
SETTLE_ON_A_TERMINAL = Template(
    "report_steps.settle_on_a_terminal",
    "caption",
    en="To choose, run this in a terminal. Your choices are kept for later runs.",
    ko="선택하려면 터미널에서 실행해 주세요. 선택한 내용은 다음 실행에도 적용됩니다.",
)
STOPPED_AT_UNREAD_FILE = Template(
    "report_steps.stopped_at_unread_file",
    "error",
    en="Nothing was run, because no step would read a new file. Rename it, remove it, or choose to go on "
    "without it.",
    ko="어느 단계도 읽지 않는 새 파일이 있어 실행하지 않았습니다. 파일 이름을 바꾸거나, 파일을 빼거나, "
    "그 파일 없이 계속하도록 선택해 주세요.",
)
UNREADABLE_FILE = Template(
    "report_steps.unreadable_file",
    "error",
    en="A new file cannot be read. Replace it or remove it. {cause}",
    ko="읽을 수 없는 새 파일이 있습니다. 다른 파일로 바꾸거나 빼 주세요. {cause}",
)
STEPS_WITHOUT_RESULT = Template(
    "report_steps.steps_without_result",
    "caption",
    en="No result for {count} of {total:step}.",
    ko="{total}단계 중 {count}단계는 결과가 없습니다.",
)
NOTHING_TO_RERUN = Template(
    "report_steps.nothing_to_rerun",
    "error",
    en="This thread has nothing to run again yet.",
    ko="이 대화에는 아직 다시 실행할 내용이 없습니다.",
)
COMMENTARY_WITH_TURNS = Template(
    "report_steps.commentary_with_turns",
    "error",
    en="Commentary is written for the thread's outline. Leave out either the turns or --commentary.",
    ko="해설은 대화의 보고서 구성에 맞춰 작성됩니다. 질문 번호나 --commentary 중 하나를 빼 주세요.",
)
