"""What an answer says of a p-value, and which numbers in a result are p-values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from threadframe._tracing.answer.assumed_numbers import CRITERION_PATTERN, SIGNIFICANCE_LEVELS
from threadframe._tracing.answer.quantities import Quantity

PValueRelation = Literal["=", "<", ">"]

_P = r"(?i)(?:(?<![A-Za-z0-9%])p(?:[-_ ]?val(?:ue)?s?|[-_ ]?값)?(?![A-Za-z0-9])|유의 ?확률)"
_LABEL = rf"{_P}[\w-]*(?:>\|?\w+\|?)?|\bPR\(>\w+\)|\bProb \(F-statistic\)"
# Not "[0.025 0.975]", which is the next heading of a statsmodels table.
_BESIDE = r"['\" :=|]*(?:np\.float\d+\(|array\()?(\[(?!0\.\d+ {4})[^\]]*\]|\{[^}]*\}|[\d.]+)"
_SYMBOLS: dict[PValueRelation, str] = {"<": r"<=?|≤|&lt;|leq?", ">": r">=?|≥|&gt;|geq?"}
_WORDS: dict[PValueRelation, tuple[str, str]] = {
    "<": (r"below|under|(?:less|smaller|lower) than", r" ?(?:미만|이하|보다 (?:\S+ )?[작낮])"),
    ">": (
        r"above|over|exceed\w*|(?:more|greater|larger|higher) than",
        r" ?(?:이상|초과|보다 (?:\S+ )?[크커큽높])",
    ),
}
_NOT_ASSERTED = (
    r"(?i)\b(?:no|not|none|neither|if|when|whether|unless|us(?:ed?|ing)|will|would|shall|should|must|can"
    r"|requires?|needs?|usual(?:ly)?|convention\w*|typically"
    r"|(?:considered|deemed|called|as) (?:\w+ )?signif\w+)\b"
    r"|n't|'ll|\bsignificance (?:means|is|level)|\d\s+(?:means|indicates)\b"
    rf"|않|못|없|겠|[어여아]야|보통|일반적|간주|여부|인지|{CRITERION_PATTERN}"
)


def relation_to_p(quantity: Quantity, before: str, after: str) -> PValueRelation | None:
    """How a p-value is said to stand to this number, if it is."""
    if quantity.size > 1 or quantity.readings[0].percent:
        return None
    for relation, symbols in _SYMBOLS.items():
        if re.search(rf"{_P}(?: ?[=:] ?\S+|[은는이가:]| is| are)? ?\(?(?:{symbols}) ?$", before):
            return relation
        # In a table, the p is in the heading.
        if quantity.size in SIGNIFICANCE_LEVELS and re.search(rf"\| *(?:{symbols}) ?$", before):
            return relation
    for relation, (english, korean) in _WORDS.items():
        # Words leave more doubt about what is compared, unless they follow at once.
        gap = r"[^;]{0,40}" if quantity.size in SIGNIFICANCE_LEVELS else r"[가-힣]? ?(?:[a-z]+ ){0,2}"
        if re.search(rf"{_P}{gap}\b(?:{english}) (?:the (?:\w+ )?)?$", before) or (
            re.search(rf"{_P}{gap}$", before) and re.match(korean, after)
        ):
            return relation
    return "=" if re.search(rf"{_P}(?:[은는이가]| is| was| of)?[ :=≈(]*$", before) else None


def is_criterion(quantity: Quantity, before: str, after: str) -> bool:
    """In "not significant at p < 0.05", or in a legend of stars, nothing is said to be below it."""
    clause = re.split(r"[,;]| but ", before)[-1] + "0" + re.split(r"[,;]| but ", after)[0]
    conditional = re.match(r" ?[가-힣]*(?:면|경우|때)|\w* (?:경우|때)", after)
    legend = f"{before}{after}".count("p <") > 2 and not re.search(r"[A-Za-z가-힣]{2}", before + after)
    return quantity.size in SIGNIFICANCE_LEVELS and bool(
        conditional or legend or re.search(_NOT_ASSERTED, clause)
    )


def find_p_values(text: str, quantities: Sequence[Quantity]) -> list[Decimal]:
    """Those beside or under a label such as pvalue or P>|t|. With no label, any number from 0.0 to 1.0."""
    possible = [q for q in quantities if q.size <= 1 and q.sign >= 0]
    spans = (
        [span for label in re.finditer(_LABEL, text) for span in _labelled(text, label)] if possible else []
    )
    labelled = [q for q in possible if any(q.start < end and start < q.end for start, end in spans)]
    return [quantity.size for quantity in labelled or [q for q in possible if q.readings[0].step < 1]]


def _labelled(text: str, label: re.Match[str]) -> list[tuple[int, int]]:
    """Where a label's values are: right after it, or else in its column."""
    if value := re.compile(_BESIDE).match(text, label.end()):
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
