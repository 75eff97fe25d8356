"""Templates for setting a model up on the page."""

from threadframe._notices.notice import Template


def _error(name: str, *, en: str, ko: str) -> Template:
    return Template(f"model_setup.{name}", "error", en=en, ko=ko)


NONE_CHOSEN = _error(
    "none_chosen",
    en="No model is chosen yet. Press Model at the top of the page, choose one, and ask again.",
    ko="아직 모델을 선택하지 않았습니다. 페이지 위쪽의 모델 버튼을 눌러 선택한 뒤 다시 질문해 주세요.",
)
KEY_NEEDED = _error(
    "key_needed",
    en="Gemini needs a key. Paste yours in the key box under Model.",
    ko="Gemini를 쓰려면 키가 필요합니다. 모델 설정의 키 입력란에 붙여 넣어 주세요.",
)
KEY_MALFORMED = _error(
    "key_malformed",
    en="The key holds a space or a stray character. Copy it again.",
    ko="키에 공백이나 잘못된 문자가 있습니다. 다시 복사해 주세요.",
)
KEY_NOT_REMOVED = _error(
    "key_not_removed",
    en="The key could not be removed from this computer's keyring. Unlock the keyring, and try again.",
    ko="이 컴퓨터의 암호 보관함에서 키를 지우지 못했습니다. 보관함의 잠금을 풀고 다시 시도해 주세요.",
)
ADDRESS_MALFORMED = _error(
    "address_malformed",
    en="Give the server's address, starting with http:// or https://. Leave any password or key out of it.",
    ko="http:// 또는 https://로 시작하는 서버 주소를 입력해 주세요. 주소에 암호나 키는 넣지 말아 주세요.",
)
NAME_NEEDED = _error(
    "name_needed",
    en="Give the name that the model has on that server.",
    ko="그 서버에서 쓰는 모델 이름을 입력해 주세요.",
)
STILL_IN_USE = _error(
    "still_in_use",
    en="A question is being answered. Wait for it or stop it, and then change the model.",
    ko="답변 중인 질문이 있습니다. 끝나기를 기다리거나 중지한 뒤 모델을 바꿔 주세요.",
)
