"""What the grammar of a question says about it, in Korean and English.

Only closed classes of words are listed here, such as pronouns and quantifiers. None is about any one field.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from threadframe._language.column_labels import split_words
from threadframe._language.words import extract_terms, fold_text, is_korean, noun_candidates, stem

_REFERS_TO_SEVERAL = re.compile(
    r"\b(?:those|these|them|ones|both|the (?:two|three|above))\b"
    r"|(?<![가-힣])(?:[그이저] ?(?:중|가운데)|[그이]들|둘|셋)"
)
_REFERS_TO_ONE = re.compile(
    r"\b(?:its?|they|their|s?he|him|his|her|same|earlier)\b"
    r"|\bthis\b(?! (?:week|month|quarter|year))"
    # Not as in "the vans that are late", or "how many are there".
    r"|(?:^|\b(?:is|was|does|did|has|of|for|in|on|at|to|by|than|from|about|with|and|during) )that\b"
    r"|\bthat(?: one|'s|\W*$)|(?<!\bis )(?<!are )(?<!was )(?<!ere )\bthere\b(?! (?:is|are|was|were))"
    r"|(?<![가-힣])(?:[그이저](?: |[거건것걸게곳분쪽때날]|보다|사람)|그[달해])"
    r"|(?<![가-힣])(?:거기|여기|[걔얘]|해당|아까|방금)"
)
_GOES_ON = re.compile(
    r"^(?:and|but|also|then|so|now|only|just|(?:what|how) about)\b|\b(?:too|instead|as well|only)\W*$"
    r"|^(?:그럼|그러면|그래서)|[^\W\d]만(?:\W*$| )"
)
_EVERYTHING = re.compile(
    r"(?<!\bin )\ball\b|\b(?:in all \w|overall|every(?:thing)?\b|whole|entire)|전체|모든|통틀어"
    r"|\b(?:of|among) our\b|(?:우리|저희) \S+ 중"
)
_WHICH = re.compile(r"(?:\b(?:which|what)|어느|어떤|무슨) (\w+)")
_SHARE = re.compile(r"percent|\b(?:share|proportion|fraction)\b|%|퍼센트|몇 ?프로|비[율중]")
_RANKS = re.compile(r"\b(?:most|least|fewest|best|worst|top|\w{3,}(?<!ter|equ|arv|gg.|inv)est)\b|가장|제일")
_COMPARES = re.compile(
    r"\b(?:than|more|less|fewer|over|under|above|below|enough)\b"
    r"|보다|(?<![가-힣])[더덜] |넘|이상|이하|초과|미만"
)
_COMPARES_WITH_IT = re.compile(
    r"\bthan (?:it|this|that|him|her|them)\b|(?<![가-힣])(?:[그이저](?:[거것]| [가-힣]+)?|[걔얘])보다"
)
_NEGATES = re.compile(
    r"\b(?:not|no|never|other|differ\w*|(?:un|non)-?\w+ed)\b|n't"
    r"|(?<![가-힣])[안못] |않|아[니닌닐]|없|[다달][르른라]"
)
_TOTALS = re.compile(r"\b(?:total|sum|average|mean)\b|합계|평균|(?<![가-힣])총")
_OPEN_QUESTION = re.compile(
    r"\b(?:what|which|who|whom|whose|when|where|why|how|or)\b"
    r"|몇|얼마|뭐|뭘|뭔|무엇|무슨|어디|언제|누[구가]|어[느떤떻때땠]|며칠|왜"
)
_ASKS_WHETHER = re.compile(
    r"(?:^|[.,;!] )(?:(?:and|so|but|then|ok) )?"
    r"(?:(?:is|are|am|was|were|do|does|did|has|have|had|should|must|will)\b(?! you)|need (?:to|we|i)\b)"
    r"|\b(?:whether|you (?:say|think))\b|여부"
    # A Korean verb's question ending, unless the verb only asks for a favour.
    r"|(?<![줄실])(?<!수 있)(?<!수 있을)"
    r"(?:[야어니냐까돼됨해네죠]|(?<!알)아|[있없했았었되하]나|[인한는은]가|[맞있없]지|거지|이에|예(?=요))요?\?\s*$"
    r"|야 (?:하나|되나|할까|될까)요?\W*$"
)
_HOW_MUCH = re.compile(r"\bhow (?:many|much|far)\b|몇|얼마")
_COUNTER = re.compile(r"몇 ?(개|명|건|곳|대|번|권|회|점)(?![월호])")


def has_back_reference(question: str) -> bool:
    """Whether it has a pronoun or a demonstrative, such as "its", "of those" or 그거."""
    return has_plural_reference(question) or has_singular_reference(question)


def has_singular_reference(question: str) -> bool:
    return bool(_REFERS_TO_ONE.search(fold_text(question)))


def has_plural_reference(question: str) -> bool:
    return bool(_REFERS_TO_SEVERAL.search(fold_text(question)))


def is_continuation(question: str) -> bool:
    """Whether it adds to the question before it, as "And in May?" and "완료만" do."""
    return bool(_GOES_ON.search(fold_text(question).strip()))


def is_about_everything(question: str) -> bool:
    return bool(_EVERYTHING.search(fold_text(question)))


def is_asking_for_column(question: str, column: str) -> bool:
    """Whether it asks for a column's value, as "Which depot is busiest?" does of `depot`."""
    asked = {reading for noun in _WHICH.findall(fold_text(question)) for reading in _readings(noun)}
    return bool(asked & set(map(stem, split_words(column)[-1:])))


def is_asking_for_share(question: str) -> bool:
    return bool(_SHARE.search(fold_text(question)))


def has_superlative(question: str) -> bool:
    """Whether it has a superlative."""
    return bool(_RANKS.search(fold_text(question)))


def has_comparative(question: str) -> bool:
    """Whether it has a comparative, and so sets one figure against another."""
    return bool(_COMPARES.search(fold_text(question)))


def is_comparison_with_subject(question: str) -> bool:
    """Whether it asks for the others that beat the subject, as "Which are cheaper than that?" does."""
    return bool(_COMPARES_WITH_IT.search(fold_text(question))) and not is_yes_or_no(question)


def has_negation(question: str) -> bool:
    return bool(_NEGATES.search(fold_text(question)))


def is_asking_for_sum_or_mean(question: str) -> bool:
    """Whether it asks for a sum or a mean."""
    return bool(_TOTALS.search(fold_text(question)))


def is_yes_or_no(question: str) -> bool:
    text = fold_text(question).strip()
    return bool(_ASKS_WHETHER.search(text)) and not _OPEN_QUESTION.search(text)


def find_quantity_phrase(question: str) -> str:
    """The words with which it asks for an amount, or a blank."""
    found = _HOW_MUCH.search(fold_text(question))
    return found[0] if found else ""


def find_korean_counter(question: str) -> str:
    """The Korean word that it counts in, such as 명 in "몇 명이야?", or a blank."""
    found = _COUNTER.search(question)
    return found[1] if found else ""


def has_generic_mention(question: str, names: Collection[str], columns: Collection[str]) -> bool:
    """Whether it speaks of things of a kind in general, as "Which van?" does, and "the van's depot" does not.

    `names` are what the tables call the kind. Before one of the `columns`, a name only says whose that is.
    """
    nouns = {stem(word) for name in names for word in split_words(name)[-1:]}
    attributes = {stem(word) for column in columns for word in split_words(column)[:1]} - nouns
    asked = split_words(fold_text(question))
    for before, word, after in zip(["", *asked], asked, [*asked[1:], ""], strict=False):
        is_the_one = before == "the" and not word.endswith("s")
        is_bare = word in nouns
        if nouns & _readings(word) and not is_the_one and not (is_bare and attributes & _readings(after)):
            return True
    return False


def find_names_by_unique_word(question: str, names: Collection[str]) -> list[str]:
    """The names that it has a word of, which no other name has: "renewed" points to `renewal_fee` alone."""
    asked = {
        reading
        for word in split_words(fold_text(question))
        if extract_terms(word)
        for reading in _readings(word)
    }
    holders = ([name for name in names if word in map(stem, split_words(name))] for word in sorted(asked))
    return list(dict.fromkeys(each[0] for each in holders if len(each) == 1))


def _readings(word: str) -> set[str]:
    return set(noun_candidates(word)) if is_korean(word) else {stem(word)}
