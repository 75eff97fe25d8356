"""Templates for what is said about the model: choosing, fetching and calling it."""

from threadframe._notices.notice import Template


def _error(name: str, *, en: str, ko: str, setting: str = "") -> Template:
    return Template(f"models.{name}", "error", en=en, ko=ko, setting=setting)


# Downloading and running the local model

HUB_OFFLINE = _error(
    "hub_offline",
    en="{repository:whole} is not in the cache, and HF_HUB_OFFLINE is set. Unset it once.",
    ko="{repository:whole} 모델이 캐시에 없는데 HF_HUB_OFFLINE이 설정되어 있습니다. 한 번만 해제해 주십시오.",
)
HUB_REFUSED = _error(
    "hub_refused",
    en="The model hub refused {repository:whole} (HTTP {status}). "
    "Check the name, and set HF_TOKEN if the model is gated or private.",
    ko="모델 허브가 {repository:whole} 모델의 요청을 거부했습니다(HTTP {status}). "
    "이름을 확인하고, 승인이 필요하거나 비공개인 모델이면 HF_TOKEN을 설정해 주십시오.",
)
DOWNLOAD_FAILED = _error(
    "download_failed",
    en="{repository:whole} could not be downloaded ({detail:whole}). Check the network and try again.",
    ko="{repository:whole} 모델을 내려받지 못했습니다({detail:whole}). "
    "네트워크를 확인하고 다시 시도해 주십시오.",
)
DOWNLOAD_DAMAGED = _error(
    "download_damaged",
    en="{file:whole} of {repository:whole} was damaged on its way here. Try again.",
    ko="{repository:whole} 모델의 {file:whole} 파일이 내려받는 중에 손상되었습니다. 다시 시도해 주십시오.",
)
NO_SPACE = _error(
    "no_space",
    en="{repository:whole} needs another {gigabytes} GB in {folder:whole}. "
    "Free some space, or set THREADFRAME_CACHE to a folder on another disk.",
    ko="{repository:whole} 모델을 받으려면 {folder:whole} 폴더에 {gigabytes}GB가 더 필요합니다. "
    "공간을 확보하거나 THREADFRAME_CACHE를 다른 디스크의 폴더로 지정해 주십시오.",
)
OFFLINE = _error(
    "offline",
    en="{repository:whole} is not in {folder:whole}, and THREADFRAME_OFFLINE is set. "
    "Unset it once, or name a file with local:PATH.",
    ko="{repository:whole} 모델이 {folder:whole} 폴더에 없는데 THREADFRAME_OFFLINE이 설정되어 있습니다. "
    "한 번만 해제하거나 local:PATH 형식으로 파일을 지정해 주십시오.",
)
CACHE_UNUSABLE = _error(
    "cache_unusable",
    en="{model:whole} cannot be prepared ({detail:whole}: {path:whole}). "
    "Check the space and permissions there, or set THREADFRAME_CACHE.",
    ko="{model:whole} 모델을 준비하지 못했습니다({detail:whole}: {path:whole}). "
    "그 위치의 공간과 권한을 확인하거나 THREADFRAME_CACHE를 설정해 주십시오.",
)
LOCAL_NOT_FOUND = _error(
    "local_not_found",
    en="The local model {model!r:whole} was not found. "
    "Give a GGUF file, a model's folder, or a repository such as owner/name.",
    ko="로컬 모델을 찾지 못했습니다({model!r:whole}). "
    "GGUF 파일, 모델 폴더 또는 owner/name 형식의 저장소를 지정해 주십시오.",
)
LOCAL_NEEDS_VISUAL_CPP = _error(
    "local_needs_visual_cpp",
    en="The local model needs the Microsoft Visual C++ Redistributable. Install it from "
    "https://aka.ms/vs/17/release/vc_redist.x64.exe, and start threadframe again.",
    ko="로컬 모델을 쓰려면 Microsoft Visual C++ 재배포 가능 패키지가 필요합니다. "
    "https://aka.ms/vs/17/release/vc_redist.x64.exe 에서 설치한 뒤 threadframe을 다시 시작해 주십시오.",
)
LOCAL_NOT_LOADED = _error(
    "local_not_loaded",
    en="{path:whole} could not be loaded: it is damaged, of an unknown kind, or too large for the memory. "
    "Download it again, or use a smaller model.",
    ko="{path:whole} 파일을 불러오지 못했습니다. 손상되었거나, 알 수 없는 형식이거나, 메모리보다 큽니다. "
    "다시 내려받거나 더 작은 모델을 사용해 주십시오.",
)
LOCAL_CONTEXT_EXCEEDED = _error(
    "local_context_exceeded",
    en="The request is too long for the local model's context of {tokens} tokens. "
    "Lower budget_tokens (THREADFRAME_BUDGET_TOKENS), or shorten the question.",
    ko="요청이 로컬 모델의 컨텍스트({tokens}토큰)보다 깁니다. "
    "budget_tokens(THREADFRAME_BUDGET_TOKENS) 값을 낮추거나 질문을 줄여 주십시오.",
    setting="budget_tokens",
)
LOCAL_STOPPED = _error(
    "local_stopped",
    en="The local model stopped before it had answered. Ask again.",
    ko="로컬 모델이 답하기 전에 멈췄습니다. 다시 질문해 주십시오.",
)

# Choosing a model

FALLBACK_IN_USE = Template(
    "models.fallback_in_use",
    "model_fallback",
    en="The cache holds {model:whole}, a small model that often makes mistakes. "
    "To download a better one, use the model local:{better:whole} once.",
    ko="캐시에 있는 {model:whole} 모델은 크기가 작아 자주 틀립니다. "
    "더 나은 모델을 내려받으려면 local:{better:whole} 모델을 한 번 사용해 주십시오.",
    setting="model",
)
DEPRECATED = Template(
    "models.deprecated",
    "model_deprecated",
    en="Google has deprecated {model:whole}, and may answer with another model. Use {better:whole}.",
    ko="Google이 {model:whole} 모델의 지원을 중단하여 다른 모델이 답할 수 있습니다. "
    "{better:whole} 모델을 사용해 주십시오.",
    setting="model",
)
NONE_SET_UP = _error(
    "none_set_up",
    en='No model is set up. Set GOOGLE_API_KEY to use Gemini, or run `pip install ".[local]"` in a checkout '
    "of threadframe to use the local model.",
    ko="설정된 모델이 없습니다. Gemini를 쓰려면 GOOGLE_API_KEY를 설정하고, 로컬 모델을 쓰려면 "
    'threadframe 소스 폴더에서 `pip install ".[local]"` 명령을 실행해 주십시오.',
    setting="model",
)
LOCAL_NOT_INSTALLED = _error(
    "local_not_installed",
    en='The local model is not installed. To add it, run `pip install ".[local]"` in a checkout of '
    "threadframe.",
    ko="로컬 모델이 설치되어 있지 않습니다. "
    'threadframe 소스 폴더에서 `pip install ".[local]"` 명령을 실행해 주십시오.',
)
NAME_CHOICES = _error(
    "name_choices",
    en='Use "{gemini}", "provider:name" (such as "ollama:qwen3:4b-instruct-2507-q4_K_M") or "local".',
    ko='"{gemini}", "provider:name"(예: "ollama:qwen3:4b-instruct-2507-q4_K_M"), "local" 중 하나를 '
    "사용해 주십시오.",
)
NAME_INCOMPLETE = _error(
    "name_incomplete",
    en="The model name {model!r:whole} is incomplete. {choices}",
    ko="모델 이름이 완전하지 않습니다({model!r:whole}). {choices}",
    setting="model",
)
UNKNOWN_MODEL = _error(
    "unknown_model",
    en="Unknown model {model!r:whole}. {choices}",
    ko="알 수 없는 모델입니다({model!r:whole}). {choices}",
    setting="model",
)
UNKNOWN_PROVIDER = _error(
    "unknown_provider",
    en="Unknown provider {provider!r:whole} in {model!r:whole}. {choices}",
    ko="{model!r:whole}의 제공자({provider!r:whole})를 알 수 없습니다. {choices}",
    setting="model",
)
KEY_MISSING = _error(
    "key_missing",
    en="{model:whole} needs an API key. Set GOOGLE_API_KEY, or GOOGLE_GENAI_USE_VERTEXAI=true for Vertex AI, "
    'or use the model "local".',
    ko="{model:whole} 모델에는 API 키가 필요합니다. GOOGLE_API_KEY를 설정하거나, Vertex AI를 쓴다면 "
    'GOOGLE_GENAI_USE_VERTEXAI=true로 설정하거나, "local" 모델을 사용해 주십시오.',
)
KEY_MALFORMED = _error(
    "key_malformed",
    en="GOOGLE_API_KEY (or GEMINI_API_KEY) holds a space or a stray character. Copy it again.",
    ko="GOOGLE_API_KEY(또는 GEMINI_API_KEY)에 공백이나 잘못된 문자가 있습니다. 키를 다시 복사해 주십시오.",
)
VERTEX_NOT_SET_UP = _error(
    "vertex_not_set_up",
    en="Vertex AI cannot be set up ({detail:whole}). {sign_in}, and set GOOGLE_CLOUD_PROJECT.",
    ko="Vertex AI를 설정하지 못했습니다({detail:whole}). {sign_in}. GOOGLE_CLOUD_PROJECT도 설정해 주십시오.",
)
CLIENT_NOT_SET_UP = _error(
    "client_not_set_up",
    en="{model:whole} cannot be set up ({detail:whole}). Check its key and address.",
    ko="{model:whole} 모델을 설정하지 못했습니다({detail:whole}). 키와 주소를 확인해 주십시오.",
)

# Calling a model

ANSWER_CUT = Template(
    "models.answer_cut",
    "answer_cut",
    en="The reply was cut off at the model's output limit.",
    ko="모델의 출력 한도에 이르러 답변이 잘렸습니다.",
)
REQUEST_FAILED = _error("request_failed", en="{cause}. {next_step}.", ko="{cause}. {next_step}.")

# The causes that REQUEST_FAILED holds

STILL_WRITING = _error(
    "still_writing",
    en="{model:whole} timed out: it was still writing after {seconds} s",
    ko="{model:whole} 모델이 {seconds}초가 지나도록 답변을 끝내지 못했습니다",
)
CREDENTIALS_UNUSABLE = _error(
    "credentials_unusable",
    en="Google's credentials for {model:whole} cannot be used ({detail:whole})",
    ko="{model:whole} 모델의 Google 인증 정보를 사용할 수 없습니다({detail:whole})",
)
KEY_REJECTED = _error(
    "key_rejected",
    en="The API key for {model:whole} was rejected",
    ko="{model:whole} 모델의 API 키가 거부되었습니다",
)
NO_CREDIT = _error(
    "no_credit",
    en="The account behind {model:whole} is out of credit",
    ko="{model:whole} 모델을 쓰는 계정의 크레딧이 소진되었습니다",
)
SPENDING_CAP = _error(
    "spending_cap",
    en="The account behind {model:whole} has reached its spending cap ({detail:whole})",
    ko="{model:whole} 모델을 쓰는 계정이 지출 한도에 이르렀습니다({detail:whole})",
)
NO_QUOTA = _error(
    "no_quota",
    en="This account has no quota for {model:whole} ({detail:whole})",
    ko="이 계정에는 {model:whole} 모델의 할당량이 없습니다({detail:whole})",
)
DAILY_QUOTA = _error(
    "daily_quota",
    en="The daily quota for {model:whole} is used up",
    ko="{model:whole} 모델의 일일 할당량을 모두 썼습니다",
)
RATE_LIMITED = _error(
    "rate_limited",
    en="{model:whole} is over its rate limit",
    ko="{model:whole} 모델의 요청 속도 한도를 넘었습니다",
)
CONTEXT_EXCEEDED = _error(
    "context_exceeded",
    en="The request is too long for the context of {model:whole}",
    ko="요청이 {model:whole} 모델의 컨텍스트보다 깁니다",
)
ACCESS_DENIED = _error(
    "access_denied",
    en="Access to {model:whole} was denied ({detail:whole})",
    ko="{model:whole} 모델에 대한 접근이 거부되었습니다({detail:whole})",
)
NOT_FOUND = _error(
    "not_found",
    en="The model {model:whole} was not found ({detail:whole})",
    ko="{model:whole} 모델을 찾지 못했습니다({detail:whole})",
)
NEEDS_RESPONSES_API = _error(
    "needs_responses_api",
    en="{model:whole} takes tools only on the Responses API ({detail:whole})",
    ko="{model:whole} 모델은 Responses API에서만 도구를 쓸 수 있습니다({detail:whole})",
)
NO_TOOLS = _error(
    "no_tools",
    en="{model:whole} cannot call tools ({detail:whole})",
    ko="{model:whole} 모델은 도구를 호출할 수 없습니다({detail:whole})",
)
NEEDS_REASONING = _error(
    "needs_reasoning",
    en="{model:whole} wants its reasoning back ({detail:whole})",
    ko="{model:whole} 모델이 이전 추론 내용을 다시 요구합니다({detail:whole})",
)
CONVERSATION_REJECTED = _error(
    "conversation_rejected",
    en="{model:whole} rejected the conversation ({detail:whole})",
    ko="{model:whole} 모델이 대화 내용을 거부했습니다({detail:whole})",
)
TIMED_OUT = _error(
    "timed_out", en="{model:whole} timed out", ko="{model:whole} 모델의 응답 시간이 초과되었습니다"
)
SERVER_FAILED = _error(
    "server_failed",
    en="The server of {model:whole} failed ({detail:whole})",
    ko="{model:whole} 모델의 서버에 오류가 났습니다({detail:whole})",
)
BROKE_OFF = _error(
    "broke_off", en="The reply of {model:whole} broke off", ko="{model:whole} 모델의 답변이 중간에 끊겼습니다"
)
UNREACHABLE = _error(
    "unreachable",
    en="{model:whole} could not be reached ({detail:whole})",
    ko="{model:whole} 모델에 연결하지 못했습니다({detail:whole})",
)
UNREADABLE_REPLY = _error(
    "unreadable_reply",
    en="{model:whole} sent a reply that could not be read",
    ko="{model:whole} 모델이 읽을 수 없는 응답을 보냈습니다",
)
FAILED = _error(
    "failed",
    en="{model:whole} failed ({detail:whole})",
    ko="{model:whole} 모델 호출에 실패했습니다({detail:whole})",
)
PROMPT_BLOCKED = _error(
    "prompt_blocked",
    en="{model:whole} blocked the prompt ({reason:whole})",
    ko="{model:whole} 모델이 요청을 차단했습니다({reason:whole})",
)
ANSWER_BLOCKED = _error(
    "answer_blocked",
    en="{model:whole} blocked its answer ({reason:whole})",
    ko="{model:whole} 모델이 답변을 차단했습니다({reason:whole})",
)
MALFORMED_CALL = _error(
    "malformed_call",
    en="{model:whole} wrote a malformed tool call",
    ko="{model:whole} 모델이 형식에 맞지 않는 도구 호출을 보냈습니다",
)
EMPTY_AT_LIMIT = _error(
    "empty_at_limit",
    en="{model:whole} reached its output limit and gave an empty reply",
    ko="{model:whole} 모델이 출력 한도에 이르러 빈 답변을 보냈습니다",
)
EMPTY_REPLY = _error(
    "empty_reply", en="{model:whole} gave an empty reply", ko="{model:whole} 모델이 빈 답변을 보냈습니다"
)
EMPTY_WITH_REASON = _error(
    "empty_with_reason",
    en="{model:whole} gave an empty reply ({reason:whole})",
    ko="{model:whole} 모델이 빈 답변을 보냈습니다({reason:whole})",
)

# The next steps that REQUEST_FAILED holds

ASK_AGAIN = _error("ask_again", en="Ask again", ko="다시 질문해 주십시오")
ASK_LATER = _error("ask_later", en="Ask again in a while", ko="잠시 후 다시 질문해 주십시오")
ASK_IN_A_MINUTE = _error("ask_in_a_minute", en="Ask again in a minute", ko="1분 후 다시 질문해 주십시오")
ASK_IN_SECONDS = _error(
    "ask_in_seconds", en="Ask again in {seconds} s", ko="{seconds}초 후 다시 질문해 주십시오"
)
ASK_OR_SWITCH = _error(
    "ask_or_switch", en="Ask again, or use another model", ko="다시 질문하거나 다른 모델을 사용해 주십시오"
)
ASK_OR_REWORD = _error(
    "ask_or_reword", en="Ask again, or reword the question", ko="다시 질문하거나 질문을 바꿔 주십시오"
)
ASK_OR_ALLOW_TIME = _error(
    "ask_or_allow_time",
    en="Ask again, or allow more time with THREADFRAME_MODEL_TIMEOUT_SECONDS",
    ko="다시 질문하거나 THREADFRAME_MODEL_TIMEOUT_SECONDS 값을 늘려 주십시오",
    setting="model_timeout_seconds",
)
ASK_AND_CHECK_PROXY = _error(
    "ask_and_check_proxy",
    en="Ask again, and check the server's address and any proxy",
    ko="서버 주소와 프록시를 확인하고 다시 질문해 주십시오",
)
REWORD = _error("reword", en="Reword the question", ko="질문을 바꿔 주십시오")
NARROW = _error("narrow", en="Ask a narrower question", ko="질문의 범위를 좁혀 주십시오")
NARROW_OR_ALLOW_TIME = _error(
    "narrow_or_allow_time",
    en="Ask a narrower question, or allow more time with THREADFRAME_MODEL_TIMEOUT_SECONDS",
    ko="질문의 범위를 좁히거나 THREADFRAME_MODEL_TIMEOUT_SECONDS 값을 늘려 주십시오",
    setting="model_timeout_seconds",
)
LOWER_BUDGET = _error(
    "lower_budget",
    en="Lower budget_tokens (THREADFRAME_BUDGET_TOKENS)",
    ko="budget_tokens(THREADFRAME_BUDGET_TOKENS) 값을 낮춰 주십시오",
    setting="budget_tokens",
)
SWITCH_MODEL = _error("switch_model", en="Use another model", ko="다른 모델을 사용해 주십시오")
SWITCH_TO_TOOL_MODEL = _error(
    "switch_to_tool_model",
    en='Use a model that can, or "local"',
    ko='도구를 호출할 수 있는 모델이나 "local" 모델을 사용해 주십시오',
)
SIGN_IN_TO_GOOGLE = _error(
    "sign_in_to_google",
    en="Run `gcloud auth application-default login` or set GOOGLE_APPLICATION_CREDENTIALS",
    ko="`gcloud auth application-default login` 명령을 실행하거나 "
    "GOOGLE_APPLICATION_CREDENTIALS를 설정해 주십시오",
)
CHECK_GOOGLE_KEY = _error(
    "check_google_key",
    en="Check GOOGLE_API_KEY (or GEMINI_API_KEY), or on the page press Model and paste the key again",
    ko="GOOGLE_API_KEY(또는 GEMINI_API_KEY)를 확인하거나, 웹 페이지에서는 모델 버튼을 눌러 키를 다시 "
    "붙여 넣어 주십시오",
)
CHECK_PROVIDER_KEY = _error(
    "check_provider_key", en="Check the provider's API key", ko="제공자의 API 키를 확인해 주십시오"
)
CHECK_ACCESS = _error(
    "check_access", en="Check what the key or account may use", ko="키나 계정의 사용 권한을 확인해 주십시오"
)
CHECK_BILLING = _error(
    "check_billing",
    en="Check its billing, or use another model",
    ko="결제 상태를 확인하거나 다른 모델을 사용해 주십시오",
)
CHECK_NAME = _error(
    "check_name", en="Check its name and the server's address", ko="모델 이름과 서버 주소를 확인해 주십시오"
)
CHECK_NAME_OR_PULL = _error(
    "check_name_or_pull",
    en="Check its name and the server's address, or run `ollama pull {model:whole}`",
    ko="모델 이름과 서버 주소를 확인하거나 `ollama pull {model:whole}` 명령을 실행해 주십시오",
)
CHECK_NETWORK = _error(
    "check_network",
    en="Check the network, and that the server is up at its address",
    ko="네트워크 상태와 해당 주소의 서버가 켜져 있는지 확인해 주십시오",
)
CHECK_OLLAMA = _error(
    "check_ollama",
    en="Check that Ollama is running, and OLLAMA_HOST",
    ko="Ollama가 실행 중인지, OLLAMA_HOST가 맞는지 확인해 주십시오",
)
RAISE_CAP = _error(
    "raise_cap", en="Raise the cap, or use another model", ko="한도를 올리거나 다른 모델을 사용해 주십시오"
)
TURN_ON_BILLING = _error(
    "turn_on_billing",
    en="Turn on billing, or use another model",
    ko="결제를 사용 설정하거나 다른 모델을 사용해 주십시오",
)
WAIT_FOR_MIDNIGHT = _error(
    "wait_for_midnight",
    en='Wait until midnight Pacific time, raise the quota, or use another model such as "local"',
    ko='태평양 시간 자정까지 기다리거나, 할당량을 늘리거나, "local" 같은 다른 모델을 사용해 주십시오',
)
WAIT_FOR_RESET = _error(
    "wait_for_reset",
    en='Wait until it resets, raise the quota, or use another model such as "local"',
    ko='초기화될 때까지 기다리거나, 할당량을 늘리거나, "local" 같은 다른 모델을 사용해 주십시오',
)
