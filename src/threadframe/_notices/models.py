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
