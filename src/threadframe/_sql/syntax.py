"""Small helpers for the syntax trees that sqlglot makes."""

from __future__ import annotations

from sqlglot import exp


def conjuncts(clause: exp.Expr | None) -> list[exp.Expr]:
    """The parts of a WHERE, a HAVING or an ON that AND joins."""
    if clause is None:
        return []
    test = (clause.this if isinstance(clause, exp.Where | exp.Having) else clause).unnest()
    return [*conjuncts(test.this), *conjuncts(test.expression)] if isinstance(test, exp.And) else [test]
