import pytest


def saved(names, encoding):
    return "".join(f"{name};1\n" for name in names).encode(encoding)


def read(load, names, encoding, settings=""):
    table = load(b"name;qty\n" + saved(names, encoding), settings=settings)
    return table.frame["name"].tolist(), [notice.message for notice in table.notices if notice.kind != "read"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        # Both are valid CP949 too.
        ("gbk", ["北京", "上海", "广州", "成都"]),
        ("gbk", ["部门", "工资", "余额"]),
        ("big5", ["臺北市", "營業額", "數量"]),
        ("euc_jp", ["りんご", "売上の合計"]),
        ("cp1250", ["Plzeň", "Třebíč", "Havířov", "Kroměříž"]),
        ("cp1250", ["Łódź", "Wrocław", "Częstochowa"]),
        ("cp1250", ["Győr", "Hódmezővásárhely", "Gödöllő", "Nagykőrös"]),
        ("cp1250", ["Braşov", "Constanţa", "Călăraşi"]),
        ("cp1251", ["Москва", "Самара"]),
        ("koi8_r", ["Москва", "Самара", "Новосибирск"]),
        ("cp1253", ["Αθήνα", "Πάτρα", "Ηράκλειο"]),
        ("cp1254", ["Eskişehir", "Diyarbakır", "Muğla", "Çankırı"]),
        ("cp1255", ["ירושלים", "תל אביב", "באר שבע"]),
        ("cp1256", ["القاهرة", "الرياض"]),
        ("cp1257", ["Klaipėda", "Panevėžys", "Kėdainiai", "Biržų rajonas"]),
        ("cp874", ["กรุงเทพ", "เชียงใหม่"]),
    ],
)
def test_other_encodings_are_read_rightly_and_called_a_guess(load, encoding, names):
    found, (warning,) = read(load, names, encoding)
    assert found == names
    assert "guessed" in warning and "set encoding in threadframe.toml" in warning


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *(
            ("cp949", [name])
            for name in ("쌀", "값", "케첩", "깻잎", "㈜한빛", "T셔츠", "온도 ℃", "小計 합계")
        ),
        *(
            ("cp1252", [name])
            for name in ("Preis in €", "m³", "°C", "Nº 5", "Größe", "DESCRIÇÃO", "d’été", "Škoda")
        ),
        ("cp1252", ["Søren", "Hélène", "José", "Muñoz", "João", "Müller", "Åsa", "Niccolò", "Þóra"]),
        ("cp932", ["東京都", "大阪府", "売上"]),
        ("cp932", ["ｶ)ﾔﾏﾀﾞｼｮｳｼﾞ", "ﾌﾘｺﾐ", "振込"]),
    ],
)
def test_the_usual_encodings_need_no_warning_however_short(load, encoding, names):
    assert read(load, names, encoding) == (names, [])


def test_the_setting_ends_the_guessing(load):
    assert read(load, ["北京"], "gbk", 'encoding = "gbk"') == (["北京"], [])


def test_a_korean_line_appended_to_utf8_is_read_as_korean(load):
    table = load(b"name;qty\n" + saved(["무선 이어폰", "보조 배터리"], "utf-8") + saved(["냄비"], "cp949"))
    assert table.frame["name"].tolist()[-1] == "냄비"
