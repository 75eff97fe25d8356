import pandas as pd
import pytest
from scripted import scripted

from threadframe import Progress


@pytest.fixture
def large(tmp_path):
    pd.DataFrame({"이름": "가나다라마바사" * 8, "n": range(30_000)}).to_csv(
        tmp_path / "large.csv", index=False
    )
    return tmp_path / "large.csv"


def copies(home):
    return list((home / "tables").glob("*"))


def test_a_copy_goes_on_request_and_when_its_file_is_replaced(open_analyst, large, home):
    analyst = open_analyst(scripted("Yes.", "Yes."), large)
    assert [analyst.clear_cache(), copies(home)] == [1, []]
    with large.open("a", encoding="utf-8") as file:
        file.write("끝,1\n")
    assert any(isinstance(event, Progress) and event.total for event in analyst.stream("New?", "a"))
    assert len(copies(home)) == 1
    large.write_text("n\n1\n")
    analyst.ask("New?", "a")
    assert copies(home) == []


def test_no_copy_is_made_under_a_privacy_guard(open_analyst, large, home):
    open_analyst(scripted(), large, private_columns=["이름"])
    assert copies(home) == []
