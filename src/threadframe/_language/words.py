"""Splits Korean and English text into words and search terms."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from threadframe._language.column_labels import split_words
from threadframe._notices.notice import Language

# Hangul, kana and Chinese characters.
_SYLLABLES = "가-힣\u3040-\u30ff\u4e00-\u9fff"
# A run of those syllables, a number such as 1,200.5, or a run of other letters and digits.
WORD_PATTERN = re.compile(rf"[{_SYLLABLES}]+|\d+(?:[.,]\d+)+|[^\W_{_SYLLABLES}]+")
_SYLLABIC = re.compile(f"[{_SYLLABLES}]")
_HANGUL = re.compile("[가-힣]")
_MAX_TERM_CHARS = 40
# Hangul syllables come in runs of 28 final consonants, of which the first is none and the ninth is ㄹ.
_FINALS = 28
_FINAL_RIEUL = 8
# How a digit, or the last letter of an English word, ends when it is read in Korean.
_READ_AS = dict(zip("013678lmngk", "영일삼육칠팔엘엠엔잉악", strict=True))

# Up to three may follow a noun: 서울에서는, 제품들만의.
_PARTICLES = re.compile(
    "(?:이었어|이었지|이에요|입니다|인가요|이라고|이라는|에서|에게|한테|으로|부터|까지|보다|처럼|마다|밖에|조차|하고"
    "|이랑|이나|이야|이고|이면|이란|이다|인데|인지|인가|예요|였어|였지|라고|라는|별|은|는|이|가|을|를|의|에|도|만"
    "|과|와|로|랑|나|야|요|들|란|인|면|님|씨|께){1,3}"
)
# The position at the end of a word, or of its closing mark: tea|가, 10%|가, 'tea'|가; but not 등급'|가'.
_END_OF_WORD = re.compile(r"""(?<=[^\W_])|(?<=[^\W_][%)\]”’])|(?<=[^\W_]['"])(?![가-힣]+['"])""")
STOP_WORDS = frozenset(
    """a about again all also am an and any are as at be been but by can could did do does each for from give
    had has have he her here him his how i if in into is it its just list many may me much my no not now of
    on one only or our please s she should show so some t tell than that the their them then there these they
    this those to too us was we were what when where which who whom whose why will with would you your
    그 이 저 것 거 수 좀 몇 개 더 또 왜 뭐 그거 그건 그것 이거 이건 그럼 그러면 그리고
    얼마 얼마나 얼마야 어떤 어떻게 뭐야 뭐였지 뭐지 있어 있는 있나 알려줘 보여줘 해줘 주세요
    알려 보여 줘 돼 지금""".split()  # noqa: SIM905
)


def fold_text(text: str) -> str:
    """The text in the form in which it is compared: NFKC, and without case."""
    return unicodedata.normalize("NFKC", text).casefold()


def language_of(text: str) -> Language:
    """The language in which to answer someone who wrote `text`."""
    return "ko" if is_korean(text) else "en"


def is_korean(text: str) -> bool:
    """Whether the text has any Hangul syllable."""
    return bool(_HANGUL.search(text))


def noun_candidates(word: str) -> list[str]:
    """Each way to read a word as a noun and its particles, longest noun first: 고양이가, 고양이, 고양."""
    cuts = range(len(word) - 1, max(0, len(word) - 10), -1)
    return [word, *(word[:cut] for cut in cuts if _PARTICLES.fullmatch(word, cut))]


def is_attached_particle(word: re.Match[str]) -> bool:
    """Whether a match of `WORD_PATTERN` is only the particle of the word before it, as 가 is in "tea가"."""
    return bool(_PARTICLES.fullmatch(word[0]) and _END_OF_WORD.match(word.string, word.start()))


def choose_particle(word: str, after_a_consonant: str, after_a_vowel: str) -> str:
    """Picks the form of a Korean particle, such as 은 or 는, that follows a word. Brackets are not read."""
    last = re.sub(r"(?<=.)\(.*\)$", "", word)[-1:].lower()
    last = _READ_AS.get(last, last)
    final = (ord(last) - ord("가")) % _FINALS if is_korean(last) else 0
    takes_vowel_form = final == 0 or (final == _FINAL_RIEUL and after_a_vowel == "로")
    return after_a_vowel if takes_vowel_form else after_a_consonant


def extract_terms(text: str) -> list[str]:
    """Extracts a text's search terms: English stems, and pairs of Korean syllables.

    So 재고 is found in 재고가, and `ship` in `shipping`. The index stores these terms, so a change to them
    needs a migration that indexes old turns again.
    """
    found: list[str] = []
    for word in WORD_PATTERN.findall(fold_text(text)):
        if word in STOP_WORDS:
            continue
        if _SYLLABIC.match(word):
            found += _syllable_pairs(word)
        else:
            found.append(stem(word.replace(",", "")[:_MAX_TERM_CHARS]))
    return found


def extract_name_terms(name: str) -> list[str]:
    """Extracts the search terms of a table's or a column's name, which may be in camelCase."""
    return extract_terms(" ".join(split_words(name)))


def _syllable_pairs(word: str) -> list[str]:
    if len(word) == 1:
        return [] if _PARTICLES.fullmatch(word) else [word]
    readings = noun_candidates(word)
    noun = [reading for reading in readings if len(reading) > 1][-1]
    pairs = [noun[i : i + 2] for i in range(len(noun) - 1)]
    # 컵은 is 컵 and a particle, but 평가 is one word. Without a dictionary, keep both readings.
    syllables = [reading for reading in readings if len(reading) == 1]
    return [term for term in (*pairs, *syllables) if term not in STOP_WORDS]


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    """The English stem of a word: "ship" for "shipping". A word with digits stays as it is."""
    import snowballstemmer

    # A stemmer keeps its work in its own fields, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word)) if word.isalpha() else word
