"""An edit to one file redoes only that table, and gives what a fresh start would."""

import pandas as pd
import pytest
from scripted import cell, scripted

from threadframe._language.value_index import ValueIndex
from threadframe._privacy import pseudonyms
from threadframe._sandbox.host import worker_process
from threadframe._sources.masking import catalog_masks
from threadframe._sources.profile import join_keys, profiler

GUARDS = [{}, {"private_columns": ["고객"]}, {"redact": True}]


@pytest.fixture
def shop(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    orders = {"code": ["A1", "A2", "A3"], "고객": ["김하늘", "이도윤", "박서준"]}
    notes = ["최민지 소개", "sky@example.com", "없음"]
    pd.DataFrame(orders | {"메모": notes}).to_csv(folder / "orders.csv", index=False)
    (folder / "goals.csv").write_text("code,지역\nA1,서울\n", "utf-8")
    return folder


def spy(monkeypatch, owner, name, seen):
    real = getattr(owner, name)

    def noting(*arguments, **options):
        for argument in arguments:
            frame = getattr(argument, "frame", argument)
            if isinstance(argument, str):
                seen.add((name, argument == "orders"))
            elif isinstance(frame, pd.DataFrame):
                seen.add((name, "메모" in frame))
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, noting)


@pytest.mark.parametrize("guard", GUARDS)
def test_only_the_edited_table_is_redone(open_analyst, shop, monkeypatch, guard):
    code = "repr([list(tables), goals.지역[0], len(orders)])"
    model = scripted(cell(code), "Done.", cell(code), "Done.", "Done.")
    analyst = open_analyst(model, shop, **guard)
    analyst.ask("A2는?", "before")
    seen = set()
    steps = [
        (profiler, "_table_facts"),
        (join_keys, "_candidate_keys"),
        (ValueIndex, "_index_table"),
        (worker_process, "_plain"),
        (catalog_masks, "find_masks"),
    ]
    if "private_columns" in guard:
        steps.append((pseudonyms, "rewrite_frame"))
    for owner, name in steps:
        spy(monkeypatch, owner, name, seen)
    (shop / "goals.csv").write_text("code,지역\nA2,부산광역시\n", "utf-8")

    turn = analyst.ask("부산광역시와 서울의 A2, A9는?", "after")

    assert seen == {(name, False) for _, name in steps}
    assert turn.df.iloc[0, 0] == "[['goals', 'orders'], '부산광역시', 3]"
    open_analyst(model, shop, **guard).ask("부산광역시와 서울의 A2, A9는?", "fresh")
    assert [m.text for m in model.requests[-3]] == [m.text for m in model.requests[-1]]


def test_a_value_that_an_edit_makes_private_is_hidden_in_the_other_tables(open_analyst, shop):
    (shop / "vip.csv").write_text("이름,등급\n정우성,1\n", "utf-8")
    model = scripted(*[cell("orders.메모[0]"), "Done."] * 3)
    analyst = open_analyst(model, shop, private_columns=["이름"])
    shown = []
    for thread, names in enumerate(["정우성,1", "정우성,1\n최민지,2", "정우성,1"]):
        (shop / "vip.csv").write_text(f"이름,등급\n{names}\n", "utf-8")
        assert analyst.ask("메모", str(thread)).df.iloc[0, 0] == "최민지 소개"
        shown.append("최민지" in model.last_prompt)
    assert shown == [True, False, True]
