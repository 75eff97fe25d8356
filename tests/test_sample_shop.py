import runpy
import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from frontends.command_line import opened_shell
from gemini_server import text

from threadframe import AnalystError, _sample_shop, sample_data
from threadframe._evaluation.dialogues import BUILT_IN_DIALOGUES, read_dialogues

SCRIPT = Path(__file__).parents[1] / "scripts" / "make_sample.py"


def table(name):
    return pd.read_csv(sample_data() / f"{name}.csv")


def contents(folder):
    # Read as text, since git may change the line ends in a checkout.
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


def test_the_script_reproduces_the_committed_files(tmp_path):
    subprocess.run([sys.executable, SCRIPT, tmp_path / "shop"], check=True)
    assert contents(tmp_path / "shop") == contents(sample_data())


def test_the_built_in_answers_are_what_the_data_gives(tmp_path):
    script = runpy.run_path(str(SCRIPT.with_name("make_dialogues.py")))
    script["main"](tmp_path / "set.jsonl")
    assert (tmp_path / "set.jsonl").read_bytes() == BUILT_IN_DIALOGUES.read_bytes()
    assert [turn.answer for turn in read_dialogues(BUILT_IN_DIALOGUES)[0].turns[:4]] == [
        [[3]],
        [[30]],
        [[True]],
        [[27]],
    ]


def test_the_reference_products_have_their_own_figures():
    shop = table("products").merge(table("inventory")).set_index("product_id")
    shop["rating"] = table("reviews").groupby("product_id")["rating"].mean()
    columns = ["name", "name_en", "stock", "reorder_point", "rating"]
    assert shop.loc["P0003", columns].tolist() == ["스마트워치", "smartwatch", 3, 30, 3.8]
    assert shop.loc["P0009", columns].tolist() == ["러닝화", "running shoes", 11, 45, 4.6]
    assert shop["rating"].is_unique


def test_orders_agree_with_the_price_list():
    orders = table("orders").merge(table("products"), how="left")
    assert (orders["amount"] == orders["quantity"] * orders["price"]).all()


def test_today_is_the_day_after_the_last_order(tmp_path, monkeypatch, capsys):
    assert table("orders")["order_date"].max() == "2026-11-15"
    with opened_shell(tmp_path, monkeypatch, capsys) as shell:
        shell.server.add(text("Hello."))
        shell("ask", "Hello?", "--sample")
    assert "Today is 2026-11-16." in shell.server.requests[0].text


def test_an_installed_package_uses_its_own_copy(tmp_path, monkeypatch):
    package = tmp_path.resolve() / "site-packages" / "threadframe"
    monkeypatch.setattr(_sample_shop, "__file__", str(package / "_sample_shop.py"))
    with pytest.raises(AnalystError, match="Reinstall"):
        sample_data()
    (package / "_sample").mkdir(parents=True)
    (package / "_sample" / "orders.csv").write_text("order_date\n2026-01-31\n2026-01-02\n")
    assert sample_data() == package / "_sample"
    assert _sample_shop.sample_today() == date(2026, 2, 1)
