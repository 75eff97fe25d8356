"""Templates for a report's outline, its commentary and its charts."""

from __future__ import annotations

from threadframe._notices.notice import Template

# Why an outline is refused.

MALFORMED = Template(
    "outlines.malformed",
    "error",
    en='An outline is a list of sections, such as {example:whole}. Each needs its "turn".',
    ko='보고서 구성은 {example:whole} 같은 항목의 목록입니다. 항목마다 "turn"이 있어야 합니다.',
)
UNKNOWN_KEY = Template(
    "outlines.unknown_key",
    "error",
    en="A section has no key {key!r}. Its keys are: {keys}.",
    ko="항목에는 {key!r} 키가 없습니다. 쓸 수 있는 키: {keys}.",
)
BAD_HEADING = Template(
    "outlines.bad_heading",
    "error",
    en="A title or a heading must be text of at most {limit} characters.",
    ko="제목은 {limit}자 이내의 글로 입력해 주세요.",
)
NO_SUCH_RESULT = Template(
    "outlines.no_such_result",
    "error",
    en="Turn {turn} has no result {name!r}. It has {count:result}: [{names:12}].",
    ko="{turn}번 질문에는 {name!r} 결과가 없습니다. 있는 결과 {count}개: [{names:12}].",
)
NO_SUCH_CHART = Template(
    "outlines.no_such_chart",
    "error",
    en="Turn {turn} has no chart {position}. It has {count:chart}, counted from 0.",
    ko="{turn}번 질문에는 {position}번 차트가 없습니다. 차트는 {count}개이며, 0번부터 셉니다.",
)
NEEDS_FILES = Template(
    "outlines.needs_files",
    "error",
    en="This thread has private columns. Open its files first, so that a private value in a heading can be "
    "hidden.",
    ko="이 대화에는 비공개 열이 있습니다. 제목에 든 비공개 값을 가릴 수 있도록 대화의 파일을 "
    "먼저 열어 주세요.",
)

# A report that the model was asked for, and commentary.

REPORT_NOT_WRITTEN = Template(
    "outlines.report_not_written",
    "report",
    en="The report's outline is kept, but its file could not be written. Try the page's report button, or "
    "`threadframe report`. {cause:200}",
    ko="보고서 구성은 저장했지만 파일은 만들지 못했습니다. 페이지의 보고서 버튼이나 `threadframe report` "
    "명령으로 다시 시도해 주세요. {cause:200}",
)
COMMENTARY_WITH_TURNS = Template(
    "outlines.commentary_with_turns",
    "error",
    en="Commentary is written for the thread's outline. Choose the turns there, and leave out `turns`.",
    ko="해설은 대화의 보고서 구성에 맞춰 작성됩니다. 질문은 보고서 구성에서 고르고, `turns`는 빼 주세요.",
)
NO_COMMENTARY = Template(
    "outlines.no_commentary",
    "report",
    en="Turn {turn} has no commentary: the model could be shown none of its results, or wrote nothing that "
    "they support.",
    ko="{turn}번 질문에는 해설을 넣지 못했습니다. 모델에 보여 줄 수 있는 결과가 없거나, 모델이 쓴 내용이 "
    "결과로 확인되지 않았습니다.",
)

CHART_TITLE = Template(
    "outlines.chart_title",
    "caption",
    en="{measure:whole} by {group:whole}",
    ko="{group:whole}별 {measure:whole}",
)
