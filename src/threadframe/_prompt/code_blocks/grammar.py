"""Builds the grammar, in llama.cpp's GBNF, that a small model's reply must follow."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence

from threadframe._language.questions import has_comparative, has_negation, is_yes_or_no
from threadframe._sources.dataset import Dataset
from threadframe._sources.profile.sql_guide import sql_name
from threadframe._tracing.answer.quantities import read_quantities

# A name in quotes must be a real one, unless it is being made up or sorted by.
_COMMON = r"""
query ::= ([^`'"] | text | name | ("AS " | "BY ") any)+
text ::= "'" [^'`]* "'"
any ::= ["] [^"`]+ ["] | "`" [^`\n]+ "`"
"""
_ANY_REPLY = r"""
root ::= ("```sql\n" ("SELECT" | "WITH") query | "```python\n" [^`]+ | "```text\n" [^`0-9]+) "```"
"""
# Left free, the model selects the figures behind a yes or a no, or retypes one of them from the last result.
_ONE_COMPARISON = r"""
root ::= "```sql\nSELECT " test (" AS " (word | any))? [ \n] "FROM " query "```"
sum ::= term ((" - " | " + " | " * " | " / ") (term | number))?
term ::= column | function "(" column ")" | ("count" | "COUNT") "(*)" | "(SELECT " query ")" | "current_date"
function ::= "sum" | "avg" | "min" | "max" | "SUM" | "AVG" | "MIN" | "MAX"
column ::= (known ".")? known
known ::= name | bare
word ::= [a-zA-Z_가-힣]+
"""
_MAX_NAMES = 400


def build_grammar(question: str, dataset: Dataset) -> str:
    """Builds the grammar for one question. A yes-or-no question may have one comparison or flag."""
    quoted = dataset.profiler.quoted_names
    if len(quoted) > _MAX_NAMES:
        return f"{_ANY_REPLY}{_COMMON}name ::= any"
    names = _choice_rule("name", quoted)
    if not is_yes_or_no(question):
        return f"{_ANY_REPLY}{_COMMON}{names}"
    flags = [
        sql_name(label, table)
        for table in dataset.shown.values()
        for label, type_name in table.schema.items()
        if type_name.lower().startswith("bool")
    ]
    return "\n".join([*_comparison_rules(question, quoted, flags), _COMMON, names])


def _comparison_rules(question: str, quoted: Iterable[str], flags: Sequence[str]) -> list[str]:
    """Rules for one comparison, or for one of the `flags`, which are columns that hold true or false.

    A comparison's numbers are the question's own, or the 0 of "Is there any?".
    """
    bare = [name[1:-1] if name[1:-1].isidentifier() else name for name in quoted]
    numbers = re.findall(r"(?<![A-Za-z\d])\d+(?:\.\d+)?", question)
    numbers += [f"{amount.size.normalize():f}" for amount in read_quantities(question)]
    endings = ["sign sum", "sign text", "sign number"]
    if not has_comparative(question):
        endings += ['" > 0"', '" = 0"']
    signs = ["<", "<=", ">", ">=", "="]
    flag_rules = [_choice_rule("flag", flags)] if flags else []
    tests = ['(known ".")? flag'] if flags else []
    # Offered "<>" for "Has it been paid?", the model may take it, and turn the answer round.
    if has_negation(question):
        signs.append("<>")
        tests += [f'"NOT " {test}' for test in tests]
    tests.append(f"sum ({' | '.join(endings)})")
    return [
        _ONE_COMPARISON,
        _choice_rule("sign", (f" {sign} " for sign in signs)),
        f"test ::= {' | '.join(tests)}",
        *flag_rules,
        _choice_rule("bare", bare),
        _choice_rule("number", numbers) if numbers else "number ::= term",
    ]


def _choice_rule(name: str, choices: Iterable[str]) -> str:
    literals = [json.dumps(choice, ensure_ascii=False) for choice in dict.fromkeys(choices)]
    return f"{name} ::= {' | '.join(literals)}"
