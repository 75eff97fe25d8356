"""The five-question conversation with the embedded model, through the command line."""

import json
import subprocess
import sys

import pytest

MODEL = "local:HuggingFaceTB/SmolLM3-3B"
CONVERSATIONS = {
    "ko": [
        "P0003 스마트워치 지금 몇 개 남아 있어?",
        "그거 재주문 기준은 얼마야?",
        "그러면 발주가 필요한 상황이야?",
        "얼마나 주문하면 돼?",
        "그 제품 평균 평점도 알려줘",
    ],
    "en": [
        "How many P0003 smartwatches are left?",
        "What is its reorder point?",
        "So do we need to order?",
        "How many?",
        "And that product's average rating?",
    ],
}


def chat(folder, questions):
    command = [sys.executable, "-m", "threadframe", "chat", "--sample", "--thread", "a", "--json"]
    done = subprocess.run(
        [*command, "--model", MODEL],
        input="\n".join(questions).encode(),
        cwd=folder,
        capture_output=True,
        timeout=2_400,
    )
    assert done.returncode == 0, done.stderr.decode()
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.real_model
@pytest.mark.parametrize(
    ("language", "product", "yes"), [("ko", "스마트워치", "네."), ("en", "smartwatch", "Yes.")]
)
def test_the_conversation_keeps_its_product_across_a_restart(tmp_path, language, product, yes):
    questions = CONVERSATIONS[language]
    turns = chat(tmp_path, questions[:2]) + chat(tmp_path, questions[2:])

    stock, reorder_point, whether, how_many, rating = (turn["table"]["rows"] for turn in turns)
    assert stock == [[3]]
    assert reorder_point == [[30]]
    assert whether == [[True, 3, 30]]
    assert how_many == [[27, 30, 3]]
    assert rating == [[pytest.approx(3.8)]]
    assert turns[2]["answer"].startswith(yes)
    assert [turn["subject"] for turn in turns] == [f"{product} (P0003)"] * 5
    assert [turn["untraced"] for turn in turns] == [[]] * 5
