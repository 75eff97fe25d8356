// Every label, in English and in Korean. "a|b" is the singular and the plural.
const WORDS = {
  otherLanguage: ["한국어", "English"],
  theme: ["Light/dark", "밝게/어둡게"],
  skip: ["Go to the question box", "질문 입력란으로 이동"],
  close: ["Close", "닫기"],
  loading: ["Loading…", "불러오는 중…"],
  check: ["Check:", "확인 필요:"],
  problem: ["Problem:", "문제:"],
  unreachable: [
    "The server does not answer. Start threadframe web again, and open the link that it prints. Finished answers are kept.",
    "서버가 응답하지 않습니다. threadframe web을 다시 실행하고, 출력된 링크를 열어 주세요. 끝난 답변은 저장되어 있습니다.",
  ],
  signedOut: [
    "The server has restarted. Open the new link that it printed. Finished answers are kept.",
    "서버가 다시 시작되었습니다. 새로 출력된 링크를 열어 주세요. 끝난 답변은 저장되어 있습니다.",
  ],
  serverFault: ["The server failed. Its terminal has the details.", "서버에 오류가 생겼습니다. 터미널에서 내용을 확인해 주세요."],

  threads: ["Threads", "대화 목록"],
  newThread: ["New thread", "새 대화"],
  search: ["Search threads", "대화 검색"],
  noThreads: ["No threads yet.", "아직 대화가 없습니다."],
  noMatch: ["Nothing matches.", "검색 결과가 없습니다."],
  moreThreads: ["Search to find {n} older ones.", "이전 대화 {n}개는 검색으로 찾을 수 있습니다."],
  turns: ["{n} question|{n} questions", "질문 {n}개"],
  earlier: ["Show earlier questions", "이전 질문 보기"],
  later: ["Show later questions", "다음 질문 보기"],
  fork: ["Fork", "복제"],
  forked: ["This is a copy. The original stays as it was.", "복제한 대화입니다. 원래 대화는 그대로 있습니다."],
  undo: ["Undo", "되돌리기"],
  sureUndo: ["Take back “{question}” and its answer?", "“{question}” 질문과 답변을 되돌릴까요?"],
  erase: ["Erase", "삭제"],
  sureErase: [
    "This erases the thread, its results, the notes and definitions made in it, and the uploads that no other thread uses. It cannot be undone.",
    "이 대화와 결과, 여기서 만든 메모와 정의, 다른 대화가 쓰지 않는 업로드 파일을 삭제합니다. 되돌릴 수 없습니다.",
  ],
  erased: ["The thread is erased.", "대화를 삭제했습니다."],

  staysHere: ["Your data stays on this computer.", "데이터는 이 컴퓨터 밖으로 나가지 않습니다."],
  leaves: ["Questions, column details and results are sent to:", "질문, 열 정보, 계산 결과를 보내는 곳:"],
  noModel: ["No model is set up.", "설정된 모델이 없습니다."],
  setUpModel: [
    "You can still look at tables and earlier threads. To ask, set up a Gemini key or the local model as it says above, and start threadframe web again.",
    "표와 이전 대화는 볼 수 있습니다. 질문하려면 Gemini 키(GOOGLE_API_KEY)를 설정하거나 로컬 모델을 설치한 뒤 threadframe web을 다시 실행해 주세요.",
  ],
  preparingModel: ["Getting the model ready. The first time, it is downloaded.", "모델을 준비하고 있습니다. 처음 한 번은 내려받습니다."],
  smallModel: [
    "A model on this computer is slow, and often misreads a question. Look at the table and the code with each answer.",
    "이 컴퓨터에서 실행하는 모델은 느리고, 질문을 잘못 이해할 때가 많습니다. 답변과 함께 표와 코드를 확인해 주세요.",
  ],
  mayTrain: [
    "If your Gemini key is a free one, Google may train on what is sent, and people there may read it.",
    "무료 Gemini 키를 쓰면 보낸 내용을 Google이 학습에 쓰거나 담당자가 읽을 수 있습니다.",
  ],

  welcome: ["Ask about your own tables", "내 표에 대해 물어보세요"],
  promise: [
    "Answers are computed from your files. Click a number to see where it came from.",
    "답변은 내 파일로 직접 계산합니다. 숫자를 누르면 어디서 나온 값인지 보여 드립니다.",
  ],
  dropHere: ["Drop your files here", "파일을 여기에 끌어다 놓으세요"],
  chooseFiles: ["Choose files", "파일 선택"],
  addFiles: ["Add files", "파일 추가"],
  trySample: ["Try the sample shop", "예제 쇼핑몰로 해 보기"],
  sampleShop: ["Sample shop", "예제 쇼핑몰"],
  kinds: ["Excel, CSV, Parquet, JSON, SQLite, or a zip of them", "엑셀, CSV, Parquet, JSON, SQLite 또는 이를 묶은 zip"],
  uploading: ["Copying {name}…", "{name} 올리는 중…"],
  reading: ["Reading the data…", "데이터를 읽는 중…"],
  tooLarge: [
    "These files are over the limit of {mb} MB. Give their path to threadframe web instead.",
    "파일이 한도 {mb}MB를 넘습니다. threadframe web에 파일 경로를 직접 지정해 주세요.",
  ],
  notAFile: [
    "{name} cannot be opened. If it is a folder, drop its files, or a zip of it.",
    "열 수 없습니다: {name}. 폴더라면 안의 파일이나 zip을 올려 주세요.",
  ],
  data: ["Data", "데이터"],
  readAs: ["This is how your data was read", "데이터를 이렇게 읽었습니다"],
  remove: ["Stop using {name}", "{name} 빼기"],
  today: ["“Today” is taken to be {day}.", "“오늘”은 {day} 기준입니다."],
  private: ["Personal values hidden from the model: {columns}", "모델에게 개인정보를 가리는 열: {columns}"],
  documents: ["Documents: {names}", "문서: {names}"],
  inPlace: ["It stays in {engine}. Only its first rows are shown.", "{engine}에서 직접 조회합니다. 처음 몇 행만 보여 줍니다."],
  "type.date": ["date", "날짜"],
  "type.number": ["number", "숫자"],
  "type.yesNo": ["yes/no", "예/아니요"],
  "type.text": ["text", "텍스트"],
  "starter.total": ["What is the total {number} for each {group} in {table}?", "{table}에서 {group}별 {number} 합계를 보여줘"],
  "starter.average": ["What is the average {number} for each {group} in {table}?", "{table}에서 {group}별 {number} 평균을 보여줘"],
  "starter.trend": ["Draw the monthly total of {number} in {table}.", "{table}의 월별 {number} 합계를 그래프로 그려줘"],
  "starter.monthly": ["Draw the number of rows in {table} by month.", "{table}의 월별 건수를 그래프로 그려줘"],
  "starter.top": ["Which 5 rows of {table} have the highest {number}?", "{table}에서 {number} 상위 5개를 보여줘"],
  "starter.count": ["How many rows does {table} have for each {group}?", "{table}에서 {group}별 건수를 보여줘"],
  "starter.size": ["How many rows does {table} have?", "{table} 표는 모두 몇 행이야?"],

  question: ["Question", "질문"],
  askHere: ["Ask in English or Korean", "한국어나 영어로 물어보세요"],
  send: ["Ask", "묻기"],
  stop: ["Stop", "중지"],
  starting: ["Getting ready…", "준비하는 중…"],
  thinking: ["Thinking…", "생각하는 중…"],
  summarising: ["Summarising earlier questions…", "이전 질문을 요약하는 중…"],
  computing: ["Computing…", "계산하는 중…"],
  looking: ["Looking it up…", "찾아보는 중…"],
  stopped: ["Stopped. Nothing was stored.", "중지했습니다. 저장된 내용은 없습니다."],
  askAgain: ["Ask again", "다시 묻기"],
  code: ["Code", "코드"],
  cellFailed: ["This code failed.", "실행에 실패한 코드입니다."],
  chartFor: ["Chart for: {question}", "그래프: {question}"],
  untraced: ["No computation supports {numbers}. Do not rely on it.", "계산으로 확인되지 않은 숫자입니다: {numbers}. 그대로 믿지 마세요."],

  findOrigin: ["Where did this come from?", "어디서 나온 숫자인가요?"],
  quoted: ["Quoted, not computed. Where from?", "계산한 값이 아니라 인용한 숫자입니다. 출처 보기"],
  originOf: ["Where {number} came from", "{number}의 출처"],
  "origin.value": ["It is this value in the result of question {turn}.", "{turn}번 질문의 결과에 있는 이 값입니다."],
  "origin.rows": ["It is the number of rows in the result of question {turn}.", "{turn}번 질문의 결과에 있는 행의 개수입니다."],
  "origin.output": ["The code of question {turn} gave it here.", "{turn}번 질문의 코드가 출력한 내용입니다."],
  "origin.question": ["You wrote it in question {turn}. It was not computed.", "{turn}번 질문에 직접 쓰신 숫자이며, 계산한 값이 아닙니다."],
  "origin.note": ["It is from this note. It was not computed.", "이 메모에 있는 숫자이며, 계산한 값이 아닙니다."],
  "origin.forgotten": [
    "It was from a note that has since been changed or forgotten. It was not computed.",
    "지금은 바뀌었거나 지워진 메모에 있던 숫자이며, 계산한 값이 아닙니다.",
  ],
  "origin.thread": [
    "It is from this answer in another conversation, on {day}. It was not computed again.",
    "{day}의 다른 대화에서 나온 숫자이며, 다시 계산한 값이 아닙니다.",
  ],
  "origin.erased": [
    "It was from another conversation, on {day}. That answer has since been erased.",
    "{day}의 다른 대화에서 나온 숫자이며, 그 답변은 지금은 지워졌습니다.",
  ],
  "origin.document": ["It is from this document. It was not computed.", "이 문서에 있는 숫자이며, 계산한 값이 아닙니다."],
  "origin.instructions": [
    "It is from the instructions that the analyst was given. It was not computed.",
    "분석기에 준 지침에 있는 숫자이며, 계산한 값이 아닙니다.",
  ],
  "origin.tables": [
    "It is from the description of your tables. No code ran for it.",
    "표 설명에 있는 숫자이며, 코드로 계산한 값이 아닙니다.",
  ],
  "origin.elsewhere": [
    "No recent code computed it. It was found in a note, a document, the tables' description or a much earlier answer.",
    "최근에 계산한 값이 아닙니다. 메모, 문서, 표 설명 또는 오래전 답변에 있는 숫자입니다.",
  ],
  "origin.untraced": [
    "No computation on your data gave this number. The model may have made it up, so ask for it to be computed.",
    "데이터로 계산한 결과에 없는 숫자입니다. 모델이 지어냈을 수 있으니 다시 계산해 달라고 요청하세요.",
  ],
  checkCode: [
    "A traced number can still come from the wrong calculation.",
    "출처가 확인된 숫자라도 계산 방법이 질문과 다를 수 있습니다.",
  ],

  rows: ["{n} row|{n} rows", "{n}행"],
  rowsOf: ["{first}–{last} of {total} rows", "{total}행 중 {first}–{last}"],
  unshown: ["{n} more columns in the download", "나머지 {n}개 열은 내려받아 볼 수 있습니다"],
  sort: ["Sort by this column", "이 열로 정렬"],
  firstPage: ["First page", "첫 페이지"],
  previousPage: ["Previous page", "이전 페이지"],
  nextPage: ["Next page", "다음 페이지"],
  lastPage: ["Last page", "마지막 페이지"],
  copy: ["Copy", "복사"],
  copied: ["Copied", "복사됨"],
  noClipboard: ["The browser does not allow copying here. Download the table.", "여기서는 복사할 수 없습니다. 표를 내려받아 주세요."],

  tick: ["Use question {n} in a report or a rerun", "{n}번 질문을 보고서나 다시 실행에 포함"],
  allTurns: [
    "All questions ({n}). To choose, tick some in the conversation.",
    "전체 질문({n}개)을 포함합니다. 일부만 고르려면 대화에서 체크하세요.",
  ],
  report: ["Report", "보고서"],
  aboutReport: ["One file with the answers, tables and charts, to send on.", "답변, 표, 그래프를 파일 하나로 만들어 보낼 수 있습니다."],
  title: ["Title", "제목"],
  asPage: ["Download as a page", "웹 문서로 받기"],
  asExcel: ["Download for Excel", "엑셀로 받기"],
  rerun: ["Run again", "다시 실행"],
  aboutRerun: [
    "The same calculations run on your newest files and today's date, in a new thread. No model is asked.",
    "같은 계산을 최신 파일과 오늘 날짜로 다시 해서 새 대화에 담습니다. 모델은 쓰지 않습니다.",
  ],
  dropNewer: ["Drop next month's files here", "다음 달 파일을 여기에 놓으세요"],
  replacing: [
    "A file replaces the one with its name, or the only one with its columns. Any other is added.",
    "이름이 같은 파일이나, 열이 같은 파일이 하나뿐이면 그것을 대체합니다. 그 밖의 파일은 추가됩니다.",
  ],
  run: ["Run", "실행"],
  reran: ["Run again on: {names}", "다시 실행에 쓴 데이터: {names}"],

  notes: ["Notes", "메모"],
  aboutNotes: ["The analyst keeps these in mind in all your threads.", "모든 대화에서 기억하는 내용입니다."],
  noteName: ["Topic", "주제"],
  noteText: ["Note", "내용"],
  noteNameHint: ["net sales", "실매출"],
  noteTextHint: ["Paid amount less coupons and refunds", "결제금액에서 쿠폰과 환불을 뺀 금액"],
  addNote: ["Add the note", "메모 추가"],
  save: ["Save", "저장"],
  saved: ["The notes are updated.", "메모에 반영했습니다."],

  definitions: ["Definitions", "정의"],
  aboutDefinitions: [
    "What your terms mean, as columns and tables. They hold in all your threads. You can also teach one in a question.",
    "용어의 뜻을 열이나 표로 저장해 모든 대화에 적용합니다. 질문하면서 말로 알려 주셔도 됩니다.",
  ],
  addDefinition: ["Add a definition", "정의 추가"],
  "definition.name": ["Name", "이름"],
  "definition.table": ["It makes", "만들 대상"],
  "definition.sql": ["SQL", "SQL"],
  "definition.meaning": ["Meaning", "뜻"],
  definitionNameHint: ["net_sales", "순매출"],
  columnOf: ["A column of {table}", "{table} 표의 열"],
  newTable: ["A new table", "새 표"],
  columnHint: [
    "One expression, such as price * quantity. To clean a column, give the definition that column's name.",
    "단가 * 수량 같은 식 하나를 적어 주세요. 기존 열을 정리하려면 정의 이름을 그 열과 같게 해 주세요.",
  ],
  columnsAre: ["Columns: {names}", "열: {names}"],
  tableHint: ["One whole SELECT. Tables: {names}", "SELECT 문 하나를 적어 주세요. 표: {names}"],
  preview: ["Preview", "미리 보기"],
  notSavedYet: ["Nothing is saved yet.", "아직 저장하지 않았습니다."],
  cancel: ["Cancel", "취소"],
  edit: ["Edit", "수정"],
  override: ["Make my own version", "내 정의로 바꾸기"],
  replace: ["Replace", "바꾸기"],
  sureReplace: ["{label} is defined already. Replace it?", "{label} 정의가 이미 있습니다. 바꿀까요?"],
  definitionSaved: ["Saved {label}.", "{label} 정의를 저장했습니다."],
  sureEraseDefinition: [
    "This erases {label}, with its earlier wordings. What builds on it stops working. It cannot be undone.",
    "{label} 정의와 이전 내용을 모두 삭제합니다. 이 정의를 쓰는 다른 정의도 적용되지 않으며, 되돌릴 수 없습니다.",
  ],
  definitionErased: ["Erased {label}.", "{label} 정의를 삭제했습니다."],
  leftOut: ["It is left out.", "적용하지 못했습니다."],
  outdated: [
    "{n} answer used a definition that has changed since|{n} answers used a definition that has changed since",
    "바뀌기 전의 정의를 쓴 답변 {n}개",
  ],
  handOver: ["Hand over", "동료에게 전달"],
  aboutHandOver: [
    "One file with your definitions, your notes and how the files are read. A colleague drops it on their page.",
    "정의, 메모, 파일 읽기 설정을 파일 하나에 담습니다. 동료가 자기 화면에 끌어다 놓으면 적용됩니다.",
  ],
  withPrivate: ["Include private values", "개인정보 포함"],
  downloadSettings: ["Download threadframe.toml", "threadframe.toml 받기"],
  settingsWait: ["These settings apply once you add data files.", "데이터 파일을 추가하면 이 설정을 적용합니다."],
  usedDefinitions: ["Definitions: {names}", "사용한 정의: {names}"],
  asTheyWere: ["As they were when this was answered.", "답변할 당시의 내용입니다."],
  sinceErased: ["(since erased)", "(지금은 삭제됨)"],

  usage: ["Usage", "사용량"],
  usageTotal: [
    "This thread sent {sent} tokens and received {got}. Cost: {cost}.",
    "이 대화에서 토큰 {sent}개를 보내고 {got}개를 받았습니다. 비용: {cost}.",
  ],
  estimated: ["Some counts are estimates.", "일부는 추정치입니다."],
  largest: ["Largest request, in tokens", "가장 큰 요청(토큰)"],
  budget: ["Budget for one request: {n}", "요청 한 번의 한도: {n}"],
  costUpTo: ["Cost of each question, up to {cost}", "질문별 비용(최대 {cost})"],
  figures: ["The figures", "수치 보기"],
  turn: ["Question", "질문"],
  sent: ["Sent", "보냄"],
  got: ["Received", "받음"],
  cost: ["Cost", "비용"],
};

const preferred = navigator.languages.map((tag) => tag.slice(0, 2)).find((tag) => ["en", "ko"].includes(tag));
export let language = localStorage.getItem("language") ?? preferred ?? "en";

export function switchLanguage() {
  language = language === "ko" ? "en" : "ko";
  localStorage.setItem("language", language);
}

/** Returns a label in the page's language, with `values` filled in. `n` picks the singular or the plural. */
export function t(key, values = {}) {
  const [english, korean] = WORDS[key];
  const [singular, plural = singular] = (language === "ko" ? korean : english).split("|");
  const label = values.n === 1 ? singular : plural;
  return label.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(language));
}
