"""The test server is only worth something if it refuses what Google refuses."""

import base64
import http.client
import json
from contextlib import closing

import gemini_server as gemini
import pytest

FUNCTION = {"functionCall": {"name": "f", "args": {}}}
SIGNED = FUNCTION | {"thoughtSignature": base64.b64encode(gemini.BYPASS).decode()}
RESPONSE = {"functionResponse": {"name": "f", "response": {"output": "3"}}}


def user(*parts):
    return {"role": "user", "parts": list(parts)}


def model(*parts):
    return {"role": "model", "parts": list(parts)}


ASK, SAY = user({"text": "재고는?"}), model({"text": "3개"})
CONST = [{"functionDeclarations": [{"name": "f", "parameters": {"properties": {"a": {"const": 1}}}}]}]


def post(server, contents, headers=None, **fields):
    with closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        body = json.dumps({"contents": contents, **fields})
        headers = {"x-goog-api-key": server.key, **(headers or {})}
        connection.request("POST", "/v1beta/models/gemini-3.6-flash:generateContent", body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    ("contents", "extra", "words"),
    [
        ([model(SIGNED), user(RESPONSE)], {}, "function call turn comes immediately"),
        ([ASK, SAY, model(SIGNED), user(RESPONSE)], {}, "function call turn comes immediately"),
        ([ASK, SAY, user(RESPONSE)], {}, "function response turn comes immediately"),
        ([ASK, model(SIGNED, FUNCTION), user(RESPONSE)], {}, "number of function response parts"),
        ([ASK, model(SIGNED), ASK], {}, "number of function response parts"),
        ([ASK, model(SIGNED), user(RESPONSE), model(FUNCTION), user(RESPONSE)], {}, "missing a thought_sig"),
        ([ASK, model(FUNCTION | {"thoughtSignature": "YWJj"}), user(RESPONSE)], {}, "Corrupted"),
        ([ASK, SAY], {}, "ending with a model turn"),
        ([], {}, "must not be empty"),
        ([user()], {}, "must not be empty"),
        ([user({"text": float("nan")})], {}, "Unexpected token"),
        ([ASK], {"tools": CONST}, "Cannot find field"),
        ([ASK], {"headers": {"X-Server-Timeout": "9"}}, "Minimum allowed deadline"),
        ([user({"text": "가" * 200})], {}, "exceeds the maximum number"),
    ],
)
def test_a_broken_rule_gets_a_400_and_fails_the_test(contents, extra, words):
    server = gemini.GeminiServer(gemini.text("ok"), max_input_tokens=100)
    with pytest.raises(AssertionError, match="would have refused"), server:
        status, body = post(server, contents, **extra)
    assert status == 400
    assert words in body


def test_earlier_turns_need_no_signature():
    with gemini.GeminiServer(gemini.text("ok")) as server:
        assert post(server, [ASK, model(FUNCTION), user(RESPONSE), ASK])[0] == 200


def test_the_bypass_is_accepted_but_fails_the_test():
    with pytest.raises(AssertionError, match="lost"), gemini.GeminiServer(gemini.text("ok")) as server:
        status, _ = post(server, [ASK, model(SIGNED), user(RESPONSE)])
    assert status == 200
