"""The FastAPI example runs as it is printed."""

import re
from pathlib import Path
from typing import Annotated

import pytest
from fastapi import Header
from fastapi.testclient import TestClient
from scripted import one_cell, scripted

pytestmark = pytest.mark.usefixtures("both_stores")

PAGE = Path(__file__).parents[2] / "docs" / "service.md"


def test_the_fastapi_example_serves_two_users(stock, store):
    example = {}
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], example)

    def signed_in_user(x_user: Annotated[str, Header()]):
        return x_user

    model = scripted(script=one_cell("stock.qty.sum()", "101개입니다."))
    ann, bob = {"X-User": "ann"}, {"X-User": "bob"}
    with TestClient(example["create_app"](signed_in_user, {"stock": stock}, model=model, store=store)) as web:
        reply = web.post("/threads/재고", json={"question": "모두 몇 개야?"}, headers=ann)
        assert reply.json() == {"answer": "101개입니다.", "code": ["stock.qty.sum()"], "untraced": []}
        assert web.get("/threads/재고", headers=ann).json() == [["모두 몇 개야?", "101개입니다."]]
        assert web.get("/threads/재고", headers=bob).json() == []

        model.say(RuntimeError("down"))
        assert web.post("/threads/재고", json={"question": "또?"}, headers=ann).status_code == 503
        assert web.post("/threads/재고", json={"question": ""}, headers=ann).status_code == 422

        assert web.delete("/me", headers=ann).json() == {"threads": 1}
        assert web.get("/threads/재고", headers=ann).json() == []
