"""Reads the words around a number, which say what it counts or measures."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from threadframe._language.words import WORD_PATTERN, extract_name_terms, extract_terms, noun_candidates

# The end of a clause: a stop, a comma, "and", or a Korean verb ending as in "3건이고 ".
_CLAUSE_BOUNDARY = re.compile(r"[.;!?,](?:\s|$)|\b(?:and|but|while|whereas|against)\b|(?<=[가-힣][고며])\s")
# Words before a number that make it the whole: "all 12", "out of 12", "전체 주문 12건".
_ALL_BEFORE = r"(?:\b(?:all|the|your|out of)|(?<![은는이가] )전체(?: [가-힣]+)?) \**$"
_IN_ALL = r"\b(?:overall|altogether|in all|in total)\b|전체|모두|전부"
# A number that is not the end of an id such as A1.
_NUMBER_START = r"(?<![\w-])\d"
_NEAR_WORDS = 2
# Words of any statement about a table's size, and the verb endings that Korean sentences share.
_GENERIC_WORDS = """
    total altogether overall contain hold include list table file sheet data dataset row record entry column
    currently approximately roughly around together consist loaded
    총 약 모두 전체 전부 현재 표 테이블 파일 시트 데이터 자료 목록 행 열 컬럼 개 건 명 곳 가지 종 종류
    있습니다 있어요 있고 있으며 됩니다 합니다 었습니다 였습니다 들어 담겨 포함 등록 구성 되어
""".split()  # noqa: SIM905
_GENERIC_TERMS = frozenset(extract_terms(" ".join(_GENERIC_WORDS)))
_COPULA = re.compile("(?:이며|이었습니다|였습니다|이었어요|였어요)$")
SMALL_NUMBER_LIMIT = 100
"""A whole number below this is found in many texts, so it counts only where the words fit too."""


@dataclass(frozen=True)
class NumberContext:
    """What comes before and after a number on its line, in lower case."""

    before: str = ""
    after: str = ""

    @cached_property
    def line(self) -> str:
        return f"{self.before} {self.after}"

    @cached_property
    def clause(self) -> str:
        """The part of the line that is about this number."""
        return f"{_CLAUSE_BOUNDARY.split(self.before)[-1]} {_CLAUSE_BOUNDARY.split(self.after)[0]}"

    @cached_property
    def numberless_clauses(self) -> str:
        """The line's other clauses that have no number, as "A" in "A and B have 3 and 5"."""
        others = [*_CLAUSE_BOUNDARY.split(self.before)[:-1], *_CLAUSE_BOUNDARY.split(self.after)[1:]]
        return " ".join(clause for clause in others if not re.search(_NUMBER_START, clause))

    @cached_property
    def nearest_terms(self) -> frozenset[str]:
        """The terms right beside the number, as in "5 returns" and "반품은 5건"."""
        before = WORD_PATTERN.findall(_CLAUSE_BOUNDARY.split(self.before)[-1])[-_NEAR_WORDS:]
        after = WORD_PATTERN.findall(_CLAUSE_BOUNDARY.split(self.after)[0].partition(" (")[0])[
            : _NEAR_WORDS + 1
        ]
        return topic_terms(" ".join([*before, *after]))

    @cached_property
    def unit(self) -> str:
        """The start of the word that follows the number, with its blank: " hou" or "개"."""
        found = re.match(r" [a-z]{3}|[가-힣]", self.after)
        return found[0] if found else ""

    @cached_property
    def is_a_total(self) -> bool:
        """Whether it is said of all rows together."""
        return bool(re.search(_IN_ALL, self.line))

    @cached_property
    def is_the_whole(self) -> bool:
        """Whether it is said to be all that there are, as in "of the 12" and "전체 12건 중"."""
        return bool(re.search(_ALL_BEFORE, self.before) or re.match(r"[가-힣] 중", self.after))


def topic_terms(text: str) -> frozenset[str]:
    """The search terms of a text that say what it is about, without numbers and generic words."""
    words = (_COPULA.sub("", word) for word in WORD_PATTERN.findall(text))
    specific = (word for word in words if set(noun_candidates(word)).isdisjoint(_GENERIC_WORDS))
    terms = frozenset(term for term in extract_terms(" ".join(specific)) if not term[0].isdigit())
    return terms - _GENERIC_TERMS


def name_topic_terms(name: str) -> frozenset[str]:
    """The topic terms in the name of a table or a column."""
    return frozenset(extract_name_terms(name)) - _GENERIC_TERMS


def last_word_position(name: str, text: str) -> int:
    """Where `text` last has `name` as a word, or with a Korean particle after it. -1 if nowhere."""
    found = re.finditer(rf"(?<![^\W_]){re.escape(name.casefold())}(?![a-z\d])", text)
    return max((match.start() for match in found), default=-1)
