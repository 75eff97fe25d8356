"""Reads what an answer says of a p-value, and finds the p-values in a result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from threadframe._tracing.answer.assumed_numbers import CRITERION_PATTERN, SIGNIFICANCE_LEVELS
from threadframe._tracing.answer.quantities import Quantity

PValueRelation = Literal["=", "<", ">"]

# A name for the p-value: p, p-value, p값, 유의확률.
_P = r"(?i)(?:(?<![A-Za-z0-9%])p(?:[-_ ]?val(?:ue)?s?|[-_ ]?값)?(?![A-Za-z0-9])|유의 ?확률)"
# A p-value's label in a result: pvalue, p_adj, P>|t|, PR(>F).
_LABEL = rf"{_P}[\w-]*(?:>\|?\w+\|?)?|\bPR\(>\w+\)|\bProb \(F-statistic\)"
# The value or values after a label: "=0.03", ": np.float64(0.03)", "=array([0.1, 0.2])".
# Not "[0.025 0.975]", which is the next heading of a statsmodels table.
_VALUE_AFTER_LABEL = r"['\" :=|]*(?:np\.float\d+\(|array\()?(\[(?!0\.\d+ {4})[^\]]*\]|\{[^}]*\}|[\d.]+)"
_SYMBOLS: dict[PValueRelation, str] = {"<": r"<=?|≤|&lt;|leq?", ">": r">=?|≥|&gt;|geq?"}
# For each relation, the English words before the number and the Korean words after it.
_WORDS: dict[PValueRelation, tuple[str, str]] = {
    "<": (r"below|under|(?:less|smaller|lower) than", r" ?(?:미만|이하|보다 (?:\S+ )?[작낮])"),
    ">": (
        r"above|over|exceed\w*|(?:more|greater|larger|higher) than",
        r" ?(?:이상|초과|보다 (?:\S+ )?[크커큽높])",
    ),
}
# Words that deny or suppose a comparison, or state it as a rule: "not", "if", "significant means".
_NOT_ASSERTED = (
    r"(?i)\b(?:no|not|none|neither|if|when|whether|unless|us(?:ed?|ing)|will|would|shall|should|must|can"
    r"|requires?|needs?|usual(?:ly)?|convention\w*|typically"
    r"|(?:considered|deemed|called|as) (?:\w+ )?signif\w+)\b"
    r"|n't|'ll|\bsignificance (?:means|is|level)|\d\s+(?:means|indicates)\b"
    rf"|않|못|없|겠|[어여아]야|보통|일반적|간주|여부|인지|{CRITERION_PATTERN}"
)
# What follows a level in a Korean condition: "0.05 미만이면", "0.05 미만일 때".
_KOREAN_CONDITION = r" ?[가-힣]*(?:면|경우|때)|\w* (?:경우|때)"
_CLAUSE_BREAK = r"[,;]| but "


def relation_to_p(quantity: Quantity, before: str, after: str) -> PValueRelation | None:
    """How the sentence relates a p-value to this number, if it does: "<" for "p < 0.05"."""
    if quantity.size > 1 or quantity.readings[0].percent:
        return None
    is_a_level = quantity.size in SIGNIFICANCE_LEVELS
    for relation, symbols in _SYMBOLS.items():
        # As in "p < 0.05" and "p = 0.03 (< 0.05)".
        if re.search(rf"{_P}(?: ?[=:] ?\S+|[은는이가:]| is| are)? ?\(?(?:{symbols}) ?$", before):
            return relation
        # In a table, the p is in the heading.
        if is_a_level and re.search(rf"\| *(?:{symbols}) ?$", before):
            return relation
    # Words leave more doubt about what is compared, unless they follow at once.
    gap = r"[^;]{0,40}" if is_a_level else r"[가-힣]? ?(?:[a-z]+ ){0,2}"
    for relation, (english, korean) in _WORDS.items():
        # As in "p is below the usual 0.05".
        if re.search(rf"{_P}{gap}\b(?:{english}) (?:the (?:\w+ )?)?$", before):
            return relation
        # As in "p값이 0.05보다 작다".
        if re.search(rf"{_P}{gap}$", before) and re.match(korean, after):
            return relation
    return "=" if re.search(rf"{_P}(?:[은는이가]| is| was| of)?[ :=≈(]*$", before) else None


def is_criterion(quantity: Quantity, before: str, after: str) -> bool:
    """Whether a significance level is only named, and no p-value is said to be below it.

    So it is in "not significant at p < 0.05", and in a legend of stars.
    """
    if quantity.size not in SIGNIFICANCE_LEVELS:
        return False
    clause = re.split(_CLAUSE_BREAK, before)[-1] + "0" + re.split(_CLAUSE_BREAK, after)[0]
    sentence = before + after
    is_legend = sentence.count("p <") > 2 and not re.search(r"[A-Za-z가-힣]{2}", sentence)
    return is_legend or bool(re.match(_KOREAN_CONDITION, after) or re.search(_NOT_ASSERTED, clause))


def find_p_values(text: str, quantities: Sequence[Quantity]) -> list[Decimal]:
    """Finds the numbers beside or under a label such as pvalue or P>|t|.

    With no such label, any number from 0.0 to 1.0 may be a p-value.
    """
    candidates = [quantity for quantity in quantities if quantity.size <= 1 and quantity.sign >= 0]
    if not candidates:
        return []
    spans = [span for label in re.finditer(_LABEL, text) for span in _value_spans(text, label)]
    labelled = [
        quantity.size
        for quantity in candidates
        if any(quantity.start < end and start < quantity.end for start, end in spans)
    ]
    return labelled or [quantity.size for quantity in candidates if quantity.readings[0].step < 1]


def _value_spans(text: str, label: re.Match[str]) -> list[tuple[int, int]]:
    """Where a label's values are: right after it, or else in its column."""
    if value := re.compile(_VALUE_AFTER_LABEL).match(text, label.end()):
        return [value.span(1)]
    start = text.rfind("\n", 0, label.start()) + 1
    heading, *rows = text[start:].partition("\n\n")[0].split("\n")
    left, right = label.start() - start, label.end() - start
    column = heading.count(" | ", 0, left)
    spans: list[tuple[int, int]] = []
    start += len(heading) + 1
    for row in rows:
        if row.startswith("==") and spans:
            break
        if " | " in heading and len(cells := row.split(" | ")) > column:
            left = sum(len(cell) + 3 for cell in cells[:column])
            right = left + len(cells[column])
        spans.append((start + left, start + min(right, len(row))))
        start += len(row) + 1
    return spans
