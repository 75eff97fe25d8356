"""How unlikely some bytes are as writing in an encoding, in bits. The right encoding costs the least."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from math import log2

ASCII_BITS = 4.5
SIGN_BITS = 8
ODD_BITS = 15
RARE_CHARACTER_BITS = 21
LOANWORD_BITS = 4
# Each language's letters beyond ASCII, commonest first. Past the bar are the ones that it seldom needs.
_ALPHABETS = (
    "éèàêç|ôîâûùëïœ",  # French
    "üäöß|é",  # German
    "óíáñé|úüºª",  # Spanish
    "ãçáéíó|êõúâôàºª",  # Portuguese
    "àèùòéì",  # Italian
    "äöå|é",  # Swedish, Finnish
    "øåæ|é",  # Danish, Norwegian
    "ëéï|èöü",  # Dutch
    "óàéèíç|òúïü",  # Catalan
    "áíðóúæöé|ýþ",  # Icelandic
    "íáěéřčýžšů|úňťďó",  # Czech
    "áíýčéúžšťľ|ňôóďäĺŕ",  # Slovak
    "łęąóżśćń|ź",  # Polish
    "áéóöőíü|úű",  # Hungarian
    "čšžćđ",  # Croatian, Slovene
    "ăţşîâ",  # Romanian
    "ıüşçğöİ|âî",  # Turkish
    "šėąįųžūč|ę",  # Lithuanian
    "āēīšūņļž|ķģč",  # Latvian
    "äõüö|šž",  # Estonian
    "\u0301\u0323\u0300ê\u0309ôưđàáơâ\u0303ăóíúéù",  # Vietnamese
    "оаеинтрсвлкмдпуяіызбгьчйхжцшю|ъщфэїєёјљњћђўґ",
    "αοιετνσρηςπκμυλίόάέγδωήχύθφώβξ|ζψϊϋΐ",
    "יוהלתמארבנשםעדקפחסכןטגצזךףץ",
    "اليمنورتةبدعسفكهقحجأصشخطإىزضغذثئءظآؤپچگکژ",
    "านรอก่เง้มยลัดวีทสิตหะปบคแืพจชไขใุ็โู์ำึถผซธษศณภญฟฐฉฝๆฮฤ๊๋ฏฑฒฎฆฬฌ",
)
_JOINING = "’‘“”«»´–—…·•×°€£µ\xa0\xad"
_OPENING = _JOINING + "„‚¿¡§©±"
_CLOSING = _JOINING + "®™©²³ºª½"
# Changes of script inside a word: to or from Latin letters, and between Hangul and Chinese characters.
_SEAMS = re.compile(
    r"(?<=[A-Za-z])[^\0-\x7f](?=[A-Za-z])|(?:(?<=[a-z])|(?<=[A-Z]{4}))(?=[^\0-\x7f])|"
    r"(?<=[^\0-\x7f])(?=[a-z])|"
    r"(?<=[가-힣])(?=[\u4e00-\u9fff\uf900-\ufaff])|(?<=[\u4e00-\u9fff\uf900-\ufaff])(?=[가-힣])"
)
# Western letters where no Western language puts them, as when another code page is read as CP1252.
_OUT_OF_PLACE = re.compile(
    r"ã[b-df-hj-np-rt-z]|õ(?!e)|[a-z]þ|[ñç](?![a-zà-ü])|ñ[b-df-hj-np-tv-z]|è[aiou]|[òì][a-z]"
)
_VOWELS = "aeiouyæøœıơư"
# For each double-byte encoding: the codes of its everyday characters, and their bits.
_EVERYDAY = {
    "cp949": ((0xA1A1, 0xA3FE, 9), (0xA7A1, 0xA9FE, 13), (0xA4A1, 0xA6FE, 15), (0xCAA1, 0xFDFE, 18)),
    "gb18030": ((0xB0A1, 0xD7FE, 11.5), (0xA1A1, 0xA3FE, 11), (0xD8A1, 0xF7FE, 17)),
    "cp950": ((0xA440, 0xC67E, 12), (0xA140, 0xA2FE, 11), (0xC940, 0xF9D5, 19)),
    "cp932": ((0x829F, 0x8396, 8), (0x8140, 0x829A, 10), (0x889F, 0x9872, 11.5), (0xA6, 0xDF, 8)),
    "euc_jp": ((0xA4A1, 0xA5F6, 8), (0xA1A1, 0xA3FE, 10), (0xB0A1, 0xCFD3, 11.5), (0xD0A1, 0xF4A6, 18)),
}
# The bits of a Hangul syllable's initial, vowel and final, in Unicode's order. Chinese that is read as
# CP949 also gives syllables, but any of them as often as another.
_INITIALS = "3744744483723855554"
_VOWEL_JAMO = "246934463596636876363"
_FINALS = "1499399949999999459793999999"


def encoding_cost_bits(words: list[bytes], encoding: str) -> float:
    texts = [word.decode(encoding, "ignore") for word in words]
    plain = ASCII_BITS * len("".join(texts).encode("ascii", "ignore"))
    if encoding in _EVERYDAY:
        wide = sum(_character_bits(char, encoding) for text in texts for char in text if not char.isascii())
        return plain + wide + 5 * len(_SEAMS.findall(" ".join(texts)))
    # One language should spell most words, though a list of names may draw on all of them.
    costs = [
        [sum(letters.get(char, ODD_BITS) for char in text if _is_special_letter(char)) for text in texts]
        for letters in _languages(encoding)
    ]
    borrowed = [min(each) + LOANWORD_BITS for each in zip(*costs, strict=True)]
    return plain + min(sum(map(min, own, borrowed)) for own in costs) + sum(map(_shape_bits, texts))


def _character_bits(char: str, encoding: str) -> float:
    raw = char.encode(encoding, "ignore")
    extension = encoding in ("cp949", "gb18030") and min(raw, default=0) < 0xA1
    if encoding == "cp949" and "가" <= char <= "힣":
        initial, rest = divmod(ord(char) - ord("가"), 21 * 28)
        bits = int(_INITIALS[initial]) + int(_VOWEL_JAMO[rest // 28]) + int(_FINALS[rest % 28])
        return RARE_CHARACTER_BITS if extension else min(bits, ODD_BITS)
    ranges = () if extension else _EVERYDAY[encoding]
    return next(
        (bits for low, high, bits in ranges if low <= int.from_bytes(raw) <= high), RARE_CHARACTER_BITS
    )


@cache
def _languages(encoding: str) -> list[dict[str, float]]:
    """The bits of each letter, for the languages that the encoding can write in part."""
    languages = []
    for alphabet in _ALPHABETS:
        usual, _, seldom = alphabet.partition("|")
        if len(usual.encode(encoding, "ignore")) > len(usual) / 4:
            bits = {
                char: log2(3 * rank + 9) + 2 * (char in seldom) for rank, char in enumerate(usual + seldom)
            }
            languages.append({char.upper(): each + 1 for char, each in bits.items()} | bits)
    return languages


@cache
def _is_special_letter(char: str) -> bool:
    return not char.isascii() and char not in "µºª" and unicodedata.category(char)[0] in "LM"


@cache
def _kind(char: str) -> str:
    """v and c for Latin vowels and consonants, x for other letters, a space for the rest."""
    if not (char.isalpha() if char.isascii() else _is_special_letter(char)):
        return " "
    if char > "\u036f":
        return "x"
    return "v" if unicodedata.normalize("NFD", char)[0].lower() in _VOWELS else "c"


def _shape_bits(word: str) -> float:
    """What another code page does to words: signs and capitals inside them, and nothing to pronounce."""
    bits = 4.0 * len(_OUT_OF_PLACE.findall(word.lower()))
    if len(set(word) - {"\xa0"}) > 1 and not any(char.isascii() or _kind(char) == "x" for char in word):
        bits += 8
    for before, char, after in zip(f" {word}", word, f"{word[1:]} ", strict=False):
        if char.isascii():
            continue
        kind, around = _kind(char), _kind(before) + _kind(after)
        crowding = (not before.isascii()) + (not after.isascii())
        if kind == " ":
            misplaced = (around[0] != " " and char not in _CLOSING) or (
                around[1] != " " and char not in _OPENING
            )
            bits += SIGN_BITS - 2 * (char in _OPENING + _CLOSING) + 12 * misplaced + bool(crowding)
        elif kind == "x":
            bits += 6 * ("v" in around or "c" in around)
        else:
            bits += (2, 3, 6)[around.count(kind)] + (0, 0, 4)[crowding]
            bits += 3 * (_kind(before) == kind and not before.isascii() and before.lower() != char.lower())
        bits += 8 * (char.isupper() and before.islower())
    return bits
