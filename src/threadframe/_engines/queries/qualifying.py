"""Spells out which table each column of a query is from."""

from __future__ import annotations

import re

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, traverse_scope
from sqlglot.schema import MappingSchema

from threadframe._engines.engine import QueryError
from threadframe._engines.queries.checking import Checked, stand_in


def qualified(query: Checked) -> tuple[exp.Query, list[Scope]]:
    """A copy of the tree with no `*`, USING or bare column, and its scopes, innermost first.

    Raises QueryError with sqlglot's reason.
    """

    def quoted(name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(query.dialect)

    schema: dict[str, object] = {
        quoted(stand_in(place)): {quoted(label): "UNKNOWN" for label in table.columns}
        for place, table in enumerate(query.tables)
    }
    tree = query.tree.copy()
    try:
        qualify(tree, dialect=query.dialect, schema=MappingSchema(schema, dialect=query.dialect))
        return tree, traverse_scope(tree)
    except (SqlglotError, RecursionError, AssertionError, LookupError, TypeError, AttributeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise QueryError(re.sub(r"\.? Line: \d+, Col: \d+\.?|\.$", "", cause)) from None
