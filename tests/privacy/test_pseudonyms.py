import re
import unicodedata
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from threadframe._errors import SettingsError
from threadframe._privacy.guard import Guard
from threadframe._privacy.pseudonyms import Pseudonyms
from threadframe._privacy.redaction import redact
from threadframe._settings import PrivacySettings
from threadframe._tracing.answer.tracer import untraced_numbers

KEY = b"a key for tests"
NAMES = ["김철수", "김민", "Al", "Mary Ann", "Mary"]


class Guarded(Pseudonyms):
    """Pseudonyms, with a guard over them whose store holds nothing."""

    def __init__(self, tables, columns, key=KEY, redact=False):
        privacy = PrivacySettings(tuple(columns), redact)
        super().__init__(tables, privacy, key)
        guard = Guard(privacy, SimpleNamespace(values=lambda _: {}), self, sees_all=True)
        self.reveal, self.reveal_frame = guard.reveal, guard.reveal_frame


@pytest.fixture
def shop():
    customers = {
        "customer_id": [1, 2, 3, 4, 5, 6],
        "Name": [*NAMES, None],
        "sex": list("MMMFFF"),
        "salary": [52000, 61000, 52000, 700, 88000, 93000],
        "born": pd.to_datetime(["1990-01-02"] * 5 + [None]),
        "phone": ["010-1234-5678", None, "", "010-2222-3333", None, None],
    }
    orders = {
        "customer_id": [1, 1, 3, 4],
        "buyer": ["김철수", "김철수", "Al", "guest"],
        "size": list("MLMS"),
        "amount": [10, 20, 30, 52000],
        "review": ["김철수님께 선물", "Also good", "ask AL or x@example.com", None],
    }
    return {
        "customers": pd.DataFrame(customers),
        "orders": pd.DataFrame(orders),
        "products": pd.DataFrame({"name": ["컵", "pot"]}),
    }


def everything(tables):
    return "\n".join(frame.to_csv() + repr(frame.dtypes.tolist()) for frame in tables.values())


def guard_for(values):
    return Guarded({"t": pd.DataFrame({"v": values})}, ["v"])


def test_with_nothing_private_nothing_is_touched(shop):
    guard = Guarded(shop, [])
    assert guard.tables is shop
    assert guard.columns == frozenset()
    assert guard.hide("김철수") == guard.reveal("김철수") == "김철수"
    assert guard.reveal_frame(shop["orders"]) is shop["orders"]


def test_private_values_are_in_no_table_and_the_originals_are_unchanged(shop):
    before = everything(shop)
    guard = Guarded(shop, ["customers.name"])
    assert not re.search(r"김철수|김민|\bA[lL]\b|Mary", everything(guard.tables))
    assert guard.columns == {"Name"}
    assert guard.tables["orders"]["review"][1] == "Also good"
    assert guard.tables["products"] is shop["products"]
    assert everything(shop) == before


def test_a_bare_name_covers_every_table_in_any_case_or_unicode_form(shop):
    shop["명단"] = pd.DataFrame({"고객 이름": ["박영희"]})
    guard = Guarded(shop, ["NAME", unicodedata.normalize("NFD", "명단.고객_이름")])
    assert guard.columns == {"Name", "name", "고객 이름"}
    assert not re.search("컵|박영희", everything(guard.tables))


@pytest.mark.parametrize(("entry", "near"), [("phnoe", "'phone'"), ("custmers.phone", "'customers.phone'")])
def test_a_typo_is_refused_with_near_columns(shop, entry, near):
    with pytest.raises(SettingsError, match=f"{entry}.*nearest are: {near}"):
        Guarded(shop, ["name", entry])


def test_joins_counts_and_groupings_still_work(shop):
    guard = Guarded(shop, ["customers.name", "customers.customer_id"])
    customers, orders = guard.tables["customers"], guard.tables["orders"]
    assert customers["Name"].nunique() == 5
    assert len(orders.merge(customers, on="customer_id")) == 4
    totals = orders.merge(customers, left_on="buyer", right_on="Name").groupby("Name")[["amount"]].sum()
    assert guard.reveal_frame(totals)["amount"].to_dict() == {"김철수": 30, "Al": 30}


def test_a_pseudonym_depends_only_on_the_key_and_the_value():
    pseudonym = guard_for(["김철수"]).hide("김철수")
    # Stored conversations hold pseudonyms, so the way they are made must never change.
    assert pseudonym == "anon_vucxlzstpx6i"
    assert guard_for(["Al", unicodedata.normalize("NFD", "김철수")]).hide("김철수") == pseudonym
    assert Guarded({"t": pd.DataFrame({"v": ["김철수"]})}, ["v"], key=b"other").hide("김철수") != pseudonym
    assert len({guard_for(v).tables["t"]["v"][0] for v in ([1042], [1042.0, None], ["1042"])}) == 1


def test_pseudonyms_are_distinct_and_read_as_neither_numbers_nor_contact_details():
    pseudonyms = guard_for(range(2000)).tables["t"]["v"]
    text = " ".join(pseudonyms)
    assert pseudonyms.is_unique
    assert untraced_numbers(text, []) == []
    assert redact(text) == text


def test_every_kind_of_column_becomes_text_and_comes_back(shop):
    guard = Guarded({"customers": shop["customers"]}, list(shop["customers"]))
    hidden = guard.tables["customers"]
    assert (hidden.dtypes == "str").all()
    assert_frame_equal(hidden.isna(), shop["customers"].isna())
    assert_frame_equal(guard.reveal_frame(hidden), shop["customers"])


def test_long_ids_beside_a_missing_value_keep_their_digits():
    guard = guard_for(pd.array([202611150101234567, None], dtype="Int64"))
    assert guard.reveal_frame(guard.tables["t"])["v"].tolist() == [202611150101234567, pd.NA]


def test_indexes_labels_categories_and_nested_values_are_covered():
    people = pd.DataFrame({"age": [30, 40]}, index=pd.Index(["김철수", "Mary"], name="who"))
    other = pd.DataFrame(
        {
            "sales_Mary": [1, 2],
            "kind": pd.Categorical(["a", "b"], categories=["a", "b", "김철수"]),
            "tags": [["김철수", 1], {"by": "Mary"}],
        },
        index=pd.MultiIndex.from_tuples([("김철수", 1), ("x", 2)]),
    )
    other.attrs["owner"] = "Mary"
    guard = Guarded({"people": people, "other": other}, ["who"])
    assert not re.search("김철수|Mary", everything(guard.tables) + repr(guard.tables["other"].attrs))
    assert_frame_equal(guard.reveal_frame(guard.tables["people"]), people)
    assert guard.reveal_frame(guard.tables["other"]).to_csv() == other.to_csv()


def test_repeated_labels_and_empty_tables():
    twice = pd.DataFrame([["김철수", "Mary"]], columns=["v", "v"])
    guard = Guarded({"twice": twice, "empty": twice.iloc[:0]}, ["v"])
    assert not re.search("김철수|Mary", everything(guard.tables))
    assert guard.tables["empty"].shape == (0, 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("김철수가 산 것과 고객김철수님", "#가 산 것과 고객#님"),
        (unicodedata.normalize("NFD", "김철수는?"), "#는?"),
        ("김민은 김민수가 아니다", "#은 김민수가 아니다"),
        ("Also ask al, AL's friend, or Ａｌ이", "Also ask #, #'s friend, or #이"),
        ("Mary Ann and Mary\nAnn, not Maryland", "# and #, not Maryland"),
        ("KeyError: 'Mary'", "KeyError: '#'"),
        ("52000, 52,000원, not 152000, 0.52000 or 1,052,000", "#, #원, not 152000, 0.52000 or 1,052,000"),
        ("010-1234-5678, 01012345678, 010 1234 5678", "#, #, #"),
        ("born 1990-01-02", "born #"),
        ("top 3 in size M over 700", "top 3 in size M over 700"),
    ],
)
def test_hiding_in_text(shop, text, expected):
    guard = Guarded({"customers": shop["customers"]}, list(shop["customers"]))
    assert re.sub(r"anon_[a-z2-7]{12}", "#", guard.hide(text)) == expected


def test_tiny_values_are_replaced_only_in_their_own_column(shop):
    guard = Guarded(shop, ["sex", "salary"])
    assert guard.tables["customers"]["sex"].str.startswith("anon_").all()
    assert guard.tables["orders"] is shop["orders"]


def test_values_that_differ_in_case_stay_apart():
    guard = guard_for(["Kim", "KIM"])
    assert guard.hide("Kim KIM").split() == guard.tables["t"]["v"].tolist()
    assert guard.reveal(guard.hide("Kim KIM")) == "Kim KIM"


def test_revealing_tolerates_a_models_spelling_and_says_that_an_unknown_value_is_gone():
    guard = guard_for(["김철수"])
    name = guard.hide("김철수")
    escaped = name.replace("_", "\\_")
    text = f"{name}님, {name.capitalize()}, {escaped}, anon_aaaaaaaaaaaa"
    assert guard.reveal(text) == "김철수님, 김철수, 김철수, (no longer in the files)"


def test_with_redact_contact_details_in_any_column_get_pseudonyms(shop):
    guard = Guarded(shop, [], redact=True)
    assert redact(everything(guard.tables)) == everything(guard.tables) != everything(shop)
    assert guard.columns == frozenset()
    assert guard.hide("010-1234-5678로") == guard.tables["customers"]["phone"][0] + "로"
    for name, frame in shop.items():
        assert_frame_equal(guard.reveal_frame(guard.tables[name]), frame)


PIECES = [*NAMES, "anon", "email", "52000", "a.b", "이민", "(주)한빛"]


@pytest.fixture(scope="module")
def pieces_guard():
    return guard_for(PIECES)


@settings(max_examples=300)
@given(text=st.lists(st.sampled_from([*PIECES, *" .,-_1x은İ", "[email]"]), max_size=8).map("".join))
def test_hiding_is_idempotent_and_reversible(pieces_guard, text):
    hidden = pieces_guard.hide(text)
    assert pieces_guard.hide(hidden) == hidden
    assert pieces_guard.reveal(hidden) == text


def test_a_misspelt_private_column_is_reported_in_both_languages():
    with pytest.raises(SettingsError) as raised:
        Guarded({"고객": pd.DataFrame({"이름": NAMES})}, ["이룸"])
    assert str(raised.value) == (
        "private_columns names '이룸', but no table has that column. "
        "Correct it or remove it; the nearest are: '이름'."
    )
    assert "'이룸' 열이 어느 표에도 없습니다" in raised.value.text("ko")
    assert (raised.value.notice.column, raised.value.notice.setting) == ("이룸", "private_columns")
