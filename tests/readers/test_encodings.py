import pytest

from threadframe import AnalystError


def saved(names, encoding):
    return "".join(f"{name};1\n" for name in names).encode(encoding)


def read(load, names, encoding, settings=""):
    """The names as they were read, and the notice about the encoding."""
    table = load(b"name;qty\n" + saved(names, encoding), settings=settings)
    return table.frame["name"].tolist(), table.notices[0]


REFUSED = [
    ("gbk", ["北京", "上海", "广州", "成都"]),
    ("big5", ["臺北市", "營業額", "數量"]),
    ("koi8_r", ["Москва", "Самара", "Новосибирск"]),
    ("cp1253", ["Αθήνα", "Πάτρα", "Ηράκλειο"]),
    ("cp1255", ["ירושלים", "תל אביב", "באר שבע"]),
    ("cp1256", ["القاهرة", "الرياض"]),
    ("cp874", ["กรุงเทพ", "เชียงใหม่"]),
    ("cp932", ["東京都", "大阪府", "売上"]),
    ("cp932", ["ｶ)ﾔﾏﾀﾞｼｮｳｼﾞ", "ﾌﾘｺﾐ", "振込"]),
    ("cp932", ["りんごジュース"]),
]
# A few words of these are also plausible in CP949 or cp1252.
LOOKALIKES = [
    ("gbk", ["部门", "工资", "余额"]),
    ("euc_jp", ["りんご", "売上の合計"]),
    ("cp1250", ["Plzeň", "Třebíč", "Havířov", "Kroměříž"]),
    ("cp1250", ["Łódź", "Wrocław", "Częstochowa"]),
    ("cp1250", ["Győr", "Hódmezővásárhely", "Gödöllő", "Nagykőrös"]),
    ("cp1250", ["Braşov", "Constanţa", "Călăraşi"]),
    ("cp1251", ["Москва", "Самара"]),
    ("cp1254", ["Eskişehir", "Diyarbakır", "Muğla", "Çankırı"]),
    ("cp1257", ["Klaipėda", "Panevėžys", "Kėdainiai", "Biržų rajonas"]),
]


@pytest.mark.parametrize(("encoding", "names"), REFUSED)
def test_another_encoding_is_refused_with_the_setting_to_use(load, encoding, names):
    with pytest.raises(AnalystError, match=r"Set encoding in threadframe\.toml"):
        read(load, names, encoding)


@pytest.mark.parametrize(("encoding", "names"), LOOKALIKES)
def test_a_file_that_passes_for_korean_or_western_says_what_it_was_read_as(load, encoding, names):
    assert read(load, names, encoding)[1].message in ("Read as CP949.", "Read as CP1252.")


@pytest.mark.parametrize(("encoding", "names"), [*REFUSED, *LOOKALIKES, ("cp1252", ["°C"])])
def test_the_setting_reads_any_encoding(load, encoding, names):
    found, notice = read(load, names, encoding, f'encoding = "{encoding}"')
    assert (found, notice.message) == (names, f"Read as {encoding.upper()}.")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(("cp949", [name]) for name in ("케첩", "깻잎", "㈜한빛", "T셔츠", "온도 ℃", "小計 합계")),
        *(
            ("cp1252", [name])
            for name in ("Preis in €", "m³", "Nº 5", "Größe", "DESCRIÇÃO", "d’été", "Škoda")
        ),
        ("cp1252", ["Søren", "Hélène", "José", "Muñoz", "João", "Müller", "Åsa", "Niccolò", "Þóra"]),
    ],
)
def test_short_korean_and_western_files_need_no_warning(load, encoding, names):
    found, notice = read(load, names, encoding)
    assert (found, notice.kind, notice.message) == (names, "read", f"Read as {encoding.upper()}.")


@pytest.mark.parametrize("name", ["쌀", "값"])
def test_one_syllable_that_fits_two_encodings_is_read_rightly_and_called_a_guess(load, name):
    found, notice = read(load, [name], "cp949")
    assert (found, notice.kind) == ([name], "ambiguous")
    assert "guessed to be CP949" in notice.message and "set encoding" in notice.message


def test_a_guess_that_may_be_wrong_is_a_warning(load):
    # These two bytes are also a Hangul syllable.
    _, notice = read(load, ["°C"], "cp1252")
    assert notice.kind == "ambiguous" and "set encoding in threadframe.toml" in notice.message


@pytest.mark.parametrize("name", ["DESCRIÇÃO", "△300 ±2℃", "shirt\0", "무선 이어폰"])
def test_utf8_is_never_taken_for_anything_else(load, name):
    table = load(f"name,qty\n{name},1\nsocks,2\n")
    assert (table.frame["name"][0], table.notices) == (name.strip("\0"), [])


def test_a_korean_line_appended_to_utf8_is_refused(load):
    with pytest.raises(AnalystError, match=r"encoding in threadframe\.toml"):
        load(b"name;qty\n" + saved(["무선 이어폰", "보조 배터리"], "utf-8") + saved(["냄비"], "cp949"))


def test_windows_punctuation_that_was_saved_as_control_codes_is_restored(load):
    table = load("\x91품목\x92,price\nMen\x92s \x96 셔츠,\x805\nsocks,\x807\n")
    assert table.frame.to_dict("list") == {"‘품목’": ["Men’s – 셔츠", "socks"], "price": [5, 7]}
