"""Tells from its grammar what kind of question was asked, in Korean or English.

Only closed classes of words are listed here, such as pronouns and quantifiers. None is about any one field.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from threadframe._language.column_labels import split_words
from threadframe._language.words import extract_terms, fold_text, is_korean, noun_candidates, stem

# "those", "both", 그중
_REFERS_TO_SEVERAL = re.compile(
    r"\b(?:those|these|them|ones|both|the (?:two|three|above))\b"
    r"|(?<![가-힣])(?:[그이저] ?(?:중|가운데)|[그이]들|둘|셋)"
)
# "its", "that one", 그거, 아까
_REFERS_TO_ONE = re.compile(
    r"\b(?:its?|they|their|s?he|him|his|her|same|earlier)\b"
    r"|\bthis\b(?! (?:week|month|quarter|year))"
    # Not as in "the vans that are late", or "how many are there".
    r"|(?:^|\b(?:is|was|does|did|has|of|for|in|on|at|to|by|than|from|about|with|and|during) )that\b"
    r"|\bthat(?: one|'s|\W*$)|(?<!\bis )(?<!are )(?<!was )(?<!ere )\bthere\b(?! (?:is|are|was|were))"
    r"|(?<![가-힣])(?:[그이저](?: |[거건것걸게곳분쪽때날]|보다|사람)|그[달해])"
    r"|(?<![가-힣])(?:거기|여기|[걔얘]|해당|아까|방금)"
)
# "And in May?", "… instead", 그럼, 완료만
_CONTINUATION = re.compile(
    r"^(?:and|but|also|then|so|now|only|just|(?:what|how) about)\b|\b(?:too|instead|as well|only)\W*$"
    r"|^(?:그럼|그러면|그래서)|[^\W\d]만(?:\W*$| )"
)
# "all", "overall", 전체, "우리 매장 중"
_EVERYTHING = re.compile(
    r"(?<!\bin )\ball\b|\b(?:in all \w|overall|every(?:thing)?\b|whole|entire)|전체|모든|통틀어"
    r"|\b(?:of|among) our\b|(?:우리|저희) \S+ 중"
)
# The noun that is asked for: "which depot", "어느 지점".
_WHICH = re.compile(r"(?:\b(?:which|what)|어느|어떤|무슨) (\w+)")
_SHARE = re.compile(r"percent|\b(?:share|proportion|fraction)\b|%|퍼센트|몇 ?프로|비[율중]")
# "most", "cheapest", 가장; but not "interest", "request", "harvest", "suggest" or "invest".
_SUPERLATIVE = re.compile(
    r"\b(?:most|least|fewest|best|worst|top|\w{3,}(?<!ter|equ|arv|gg.|inv)est)\b|가장|제일"
)
_COMPARATIVE = re.compile(
    r"\b(?:than|more|less|fewer|over|under|above|below|enough)\b"
    r"|보다|(?<![가-힣])[더덜] |넘|이상|이하|초과|미만"
)
# "than that", 그것보다
_COMPARES_WITH_IT = re.compile(
    r"\bthan (?:it|this|that|him|her|them)\b|(?<![가-힣])(?:[그이저](?:[거것]| [가-힣]+)?|[걔얘])보다"
)
# "not", "unpaid", 안, 아닌
_NEGATION = re.compile(
    r"\b(?:not|no|never|other|differ\w*|(?:un|non)-?\w+ed)\b|n't"
    r"|(?<![가-힣])[안못] |않|아[니닌닐]|없|[다달][르른라]"
)
_SUM_OR_MEAN = re.compile(r"\b(?:total|sum|average|mean)\b|합계|평균|(?<![가-힣])총")
# A word that asks for more than a yes or a no: "which", "or", 몇.
_OPEN_QUESTION = re.compile(
    r"\b(?:what|which|who|whom|whose|when|where|why|how|or)\b"
    r"|몇|얼마|뭐|뭘|뭔|무엇|무슨|어디|언제|누[구가]|어[느떤떻때땠]|며칠|왜"
)
# "Is it paid?", "whether", "충분해?", "주문해야 할까"
_ASKS_WHETHER = re.compile(
    r"(?:^|[.,;!] )(?:(?:and|so|but|then|ok) )?"
    r"(?:(?:is|are|am|was|were|do|does|did|has|have|had|should|must|will)\b(?! you)|need (?:to|we|i)\b)"
    r"|\b(?:whether|you (?:say|think))\b|여부"
    # A Korean verb's question ending, unless the verb only asks for a favour.
    r"|(?<![줄실])(?<!수 있)(?<!수 있을)"
    r"(?:[야어니냐까돼됨해네죠]|(?<!알)아|[있없했았었되하]나|[인한는은]가|[맞있없]지|거지|이에|예(?=요))요?\?\s*$"
    r"|야 (?:하나|되나|할까|될까)요?\W*$"
)
_ORDINAL = re.compile(r"\b(?:first|second|third|fourth|fifth|\d+(?:st|nd|rd|th))\b|번 ?째|\d ?[위등]")
_LATEST = re.compile(r"\b(?:latest|newest|recent)\b|최근|최신|마지막")
_HOW_MUCH = re.compile(r"\bhow (?:many|much|far)\b|몇|얼마")
# The counter in "몇 명", but not in "몇 개월" or "몇 번호".
_COUNTER = re.compile(r"몇 ?(개|명|건|곳|대|번|권|회|점)(?![월호])")


def has_ordinal(question: str) -> bool:
    """Whether the question points at a place in a list, as "the second one" and 두 번째 do."""
    return bool(_ORDINAL.search(fold_text(question)))


def is_asking_for_latest(question: str) -> bool:
    """Whether the question is about the newest rows that there are, whatever their date."""
    return bool(_LATEST.search(fold_text(question)))


def has_back_reference(question: str) -> bool:
    """Whether the question has a pronoun or a demonstrative, such as "its", "of those" or 그거."""
    return has_plural_reference(question) or has_singular_reference(question)


def has_singular_reference(question: str) -> bool:
    """Whether the question refers back to one thing, as "its" and 그거 do."""
    return bool(_REFERS_TO_ONE.search(fold_text(question)))


def has_plural_reference(question: str) -> bool:
    """Whether the question refers back to several things, as "those" and 그중 do."""
    return bool(_REFERS_TO_SEVERAL.search(fold_text(question)))


def is_continuation(question: str) -> bool:
    """Whether the question adds to the one before it, as "And in May?" and "완료만" do."""
    return bool(_CONTINUATION.search(fold_text(question).strip()))


def is_about_everything(question: str) -> bool:
    """Whether the question is about all rows, as those with "overall" or 전체 are."""
    return bool(_EVERYTHING.search(fold_text(question)))


def is_asking_for_column(question: str, column: str) -> bool:
    """Whether the question asks for a column's value, as "Which depot is busiest?" does of `depot`."""
    asked = {form for noun in _WHICH.findall(fold_text(question)) for form in _base_forms(noun)}
    words = split_words(column)
    return bool(words) and stem(words[-1]) in asked


def is_asking_for_share(question: str) -> bool:
    """Whether the question asks for a percentage or a proportion."""
    return bool(_SHARE.search(fold_text(question)))


def has_superlative(question: str) -> bool:
    """Whether the question has a superlative, and so asks for a ranking."""
    return bool(_SUPERLATIVE.search(fold_text(question)))


def has_comparative(question: str) -> bool:
    """Whether the question has a comparative, and so sets one figure against another."""
    return bool(_COMPARATIVE.search(fold_text(question)))


def is_comparison_with_subject(question: str) -> bool:
    """Whether the question asks what beats the subject, as "Which are cheaper than that?" does."""
    return bool(_COMPARES_WITH_IT.search(fold_text(question))) and not is_yes_or_no(question)


def has_negation(question: str) -> bool:
    """Whether the question has a word that denies or excludes, such as "not", "other" or 아닌."""
    return bool(_NEGATION.search(fold_text(question)))


def is_asking_for_sum_or_mean(question: str) -> bool:
    """Whether the question has a word such as "total", "average" or 합계."""
    return bool(_SUM_OR_MEAN.search(fold_text(question)))


def is_yes_or_no(question: str) -> bool:
    """Whether the question can be answered with a yes or a no."""
    text = fold_text(question).strip()
    return bool(_ASKS_WHETHER.search(text)) and not _OPEN_QUESTION.search(text)


def find_quantity_phrase(question: str) -> str:
    """The words with which the question asks for an amount, such as "how many", or a blank."""
    found = _HOW_MUCH.search(fold_text(question))
    return found[0] if found else ""


def find_korean_counter(question: str) -> str:
    """The Korean word that the question counts in, such as 명 in "몇 명이야?", or a blank."""
    found = _COUNTER.search(question)
    return found[1] if found else ""


def has_generic_mention(question: str, names: Collection[str], columns: Collection[str]) -> bool:
    """Whether the question speaks of a kind of thing in general: "Which van?", but not "the van's depot".

    `names` are what the tables call the kind. Before one of the `columns`, a name only says whose that is.
    """
    nouns = {stem(word) for name in names for word in split_words(name)[-1:]}
    attributes = {stem(word) for column in columns for word in split_words(column)[:1]} - nouns
    words = split_words(fold_text(question))
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        is_definite = before == "the" and not word.endswith("s")
        is_owner = word in nouns and bool(attributes & _base_forms(after))
        if nouns & _base_forms(word) and not (is_definite or is_owner):
            return True
    return False


def find_names_by_unique_word(question: str, names: Collection[str]) -> list[str]:
    """Finds each name that alone shares some word with the question: "renewed" points to `renewal_fee`."""
    words = [word for word in split_words(fold_text(question)) if extract_terms(word)]
    found = []
    for form in sorted({form for word in words for form in _base_forms(word)}):
        sharing = [name for name in names if form in map(stem, split_words(name))]
        if len(sharing) == 1 and sharing[0] not in found:
            found.append(sharing[0])
    return found


def _base_forms(word: str) -> set[str]:
    return set(noun_candidates(word)) if is_korean(word) else {stem(word)}
