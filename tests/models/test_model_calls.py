"""Calls to a developer's own chat model."""

import enum
import json
import threading
from datetime import date

import numpy as np
import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from model_support import QUESTION, ask, results, run_pandas

from threadframe._errors import Cancelled, ModelError
from threadframe._models.prices import cost_usd
from threadframe._models.selection import choose_model
from threadframe._records import Usage
from threadframe._settings import read_settings


class Scripted(BaseChatModel):
    replies: list
    options: list = []  # noqa: RUF012 - pydantic copies defaults
    _llm_type = "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.options.append(kwargs)
        reply = self.replies.pop(0)
        if isinstance(reply, BaseException):
            raise reply
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Binding(Scripted):
    def bind_tools(self, tools, **_):
        self.options.append([tool.name for tool in tools])
        return self


def scripted(*replies, kind=Scripted):
    return choose_model(kind(replies=list(replies)), read_settings())


def calling(*ids, **args):
    return AIMessage("", tool_calls=[{"name": "run_pandas", "args": args, "id": each} for each in ids])


def test_a_model_without_tools_or_usage_is_estimated():
    model = scripted(AIMessage("세 개"))
    assert ask(model, tools=[run_pandas], flavour=1).calls == (Usage(11, 3, 0, 1, None, True),)
    assert model.chat.options == [{"flavour": 1}]


@pytest.mark.parametrize(
    ("status", "text", "korean"),
    [
        (401, "no", "Scripted 모델의 API 키가 거부되었습니다. 제공자의 API 키를 확인해 주십시오."),
        (429, "requests per day", "Scripted 모델의 일일 할당량을 모두 썼습니다. 초기화될 때까지"),
        (403, "권한 없음 {x}", "Scripted 모델에 대한 접근이 거부되었습니다(권한 없음 {x}). 키나 계정의"),
    ],
)
def test_a_failure_is_explained_in_korean_too(status, text, korean):
    refusal = RuntimeError(text)
    refusal.status_code = status
    with pytest.raises(ModelError) as failure:
        ask(scripted(refusal))
    assert failure.value.text("ko").startswith(korean)


def test_a_developers_bind_tools_gets_the_tools_themselves():
    model = scripted(AIMessage("네"), kind=Binding)
    ask(model, tools=[run_pandas])
    assert model.chat.options[0] == ["run_pandas"]


def test_ids_are_unique_whatever_the_model_gives():
    model = scripted(calling("a"), calling("a", None, "", "b", "b"))
    first = ask(model).message
    second = ask(model, [QUESTION, first, *results(first, "3")]).message
    ids = [call["id"] for call in first.tool_calls + second.tool_calls]
    assert all(ids) and len(set(ids)) == 6
    assert (ids[0], ids[4]) == ("a", "b")


def test_one_message_object_given_twice_becomes_two_messages():
    same = AIMessage("네", id="fixed")
    model = scripted(same, same)
    assert ask(model).message.id != ask(model).message.id


def test_only_plain_json_is_kept():
    reply = calling("a", code="재\ud800고", nan=float("nan"), big=10**30, n=np.int64(3), x=np.float64(1.5))
    reply.response_metadata = {"rating": enum.Enum("Rating", "LOW").LOW, "logprobs": [0.1] * 1000}
    reply.additional_kwargs = {"raw": object()}
    message = ask(scripted(reply)).message
    assert len(json.dumps(message.model_dump(), allow_nan=False, ensure_ascii=False).encode()) < 600
    assert message.tool_calls[0]["args"] == {
        "code": "재?고",
        "nan": "nan",
        "big": str(10**30),
        "n": 3,
        "x": 1.5,
    }


def test_any_exception_becomes_a_chained_model_error():
    error = RuntimeError("고장\nat https://me:hunter22@example.com/?key=abcdef")
    with pytest.raises(ModelError, match="고장") as raised:
        ask(scripted(error))
    assert raised.value.__cause__ is error
    assert not any(word in str(raised.value) for word in ("hunter22", "abcdef", "\n"))


def test_ctrl_c_passes_through():
    with pytest.raises(KeyboardInterrupt):
        ask(scripted(KeyboardInterrupt()))


def test_a_cancelled_turn_makes_no_request():
    model, cancel = scripted(AIMessage("네")), threading.Event()
    cancel.set()
    with pytest.raises(Cancelled):
        ask(model, cancel=cancel)
    assert model.chat.options == []


@pytest.mark.parametrize("model", ["gemini-3.6-flash", "gemini-3.8-flash"])
def test_a_price_changes_on_its_day(model):
    days = (date(2026, 12, 31), date(2027, 1, 1))
    uses = [(10**6, 0, 0), (10**6, 10**6, 0), (0, 0, 10**6)]
    prices = [[cost_usd(model, *used, on=day) for used in uses] for day in days]
    assert prices == [[0.75, 0.075, 3.75], [1.5, 0.15, 7.5]]
