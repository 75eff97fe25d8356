"""Where a value in a cell came from: the data, numbers that the model typed, or both."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from threadframe._tracing.answer.quantities import read_quantities

UNIT_CONSTANTS = frozenset(Decimal(n) for n in (7, 24, 60, 365, 1024, 3600, *(10**p for p in range(13))))
"""Factors that convert a unit, and so need no source."""
_CONTEXT_CHARS = 6


@dataclass(frozen=True)
class HardcodedNumber:
    """A number that the model typed, or worked out from nothing but typed numbers."""

    needs: frozenset[Decimal] | None
    """The literals that must all be known for it to count. None: it never counts."""
    size: Decimal | None = None
    """What it is, where that can be told without running the cell."""
    before: str = ""
    after: str = ""
    """The text around it in a string, by which it is told from an equal number in a result."""
    in_rows: bool = False
    """It is part of a table that was typed in."""

    @property
    def is_bare(self) -> bool:
        """It is the literal itself."""
        return self.size is not None and self.needs == frozenset({self.size})


@dataclass(frozen=True)
class Provenance:
    data: bool = False
    typed: frozenset[HardcodedNumber] = frozenset()
    constant: object = None
    """The value itself, for a plain number or string."""
    bundle: bool = False
    """A list, dict or formatted string, whose parts lie side by side and are not computed together."""
    parts: Mapping[object, Provenance] = field(default_factory=dict)
    """Items and columns whose own origin is known."""
    function: ast.FunctionDef | ast.Lambda | None = None


NEUTRAL = Provenance()
DATA = Provenance(data=True)
UNKNOWN = Provenance(typed=frozenset({HardcodedNumber(None)}))
"""A random number, or a variable of an earlier cell that was not grounded."""
DRAWING = Provenance(constant=Ellipsis)
"""A chart or a part of one. Its sizes and angles are typed, and are never shown as numbers."""


def literal_provenance(value: object) -> Provenance:
    if isinstance(value, str):
        typed = set()
        for quantity in read_quantities(value):
            before = re.split(r"[{}%\n]", value[max(0, quantity.start - _CONTEXT_CHARS) : quantity.start])[-1]
            after = re.split(r"[{}%\n]", value[quantity.end : quantity.end + _CONTEXT_CHARS])[0]
            typed.add(HardcodedNumber(frozenset({quantity.size}), quantity.size, before, after))
        return Provenance(typed=frozenset(typed), constant=value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return NEUTRAL
    size = size_of(value)
    if size is None:
        return NEUTRAL
    return Provenance(typed=frozenset({HardcodedNumber(frozenset({size}), size)}), constant=value)


def size_of(number: float) -> Decimal | None:
    size = abs(Decimal(number if isinstance(number, int) else repr(number)))
    return size if size.is_finite() else None


def collection_provenance(origins: Iterable[Provenance]) -> Provenance:
    """Values shown or held together. Each typed number in them is still just typed."""
    origins = list(origins)
    typed = frozenset(number for origin in origins for number in origin.typed)
    return Provenance(any(origin.data for origin in origins), typed, bundle=True)


def item_provenance(origin: Provenance) -> Provenance:
    """Some item, attribute or selection of a value."""
    if origin is NEUTRAL or origin is DRAWING:
        return origin
    return Provenance(origin.data, origin.typed, bundle=origin.bundle)


def merged_provenance(*origins: Provenance) -> Provenance:
    """One value made from several. Beside data, a typed 0 or 1 is a default, a flag or a count of one."""
    whole = collection_provenance(origins)
    typed = (n for n in whole.typed if not (whole.data and n.size in (0, 1) and not n.in_rows))
    return Provenance(whole.data, frozenset(typed), bundle=any(origin.bundle for origin in origins))


def computed_provenance(*origins: Provenance) -> Provenance:
    """The result of arithmetic. With data in it, a typed number is a parameter; typed rows never are."""
    whole = collection_provenance(origins)
    if whole.data:
        return Provenance(True, frozenset(number for number in whole.typed if number.in_rows))
    if not whole.typed:
        return NEUTRAL
    needs = [number.needs for number in whole.typed if number.needs is not None]
    together = frozenset[Decimal]().union(*needs) if len(needs) == len(whole.typed) else None
    return Provenance(
        typed=frozenset({HardcodedNumber(together, in_rows=any(number.in_rows for number in whole.typed))})
    )


def as_rows(origin: Provenance) -> Provenance:
    if origin.data:
        return origin
    # Arithmetic on known numbers may be laid out as a table; only bare literals make it a typed one.
    typed = (HardcodedNumber(n.needs, in_rows=n.is_bare or n.in_rows) for n in origin.typed)
    return Provenance(typed=frozenset(typed), bundle=True)


def as_scenarios(table: Provenance, column: Provenance) -> Provenance | None:
    """A typed table of rates, once a column applies them to the data. Only the rates are still typed."""
    sizes = {size for number in table.typed for size in number.needs or ()}
    applied = column.data and not table.data and any(number.in_rows for number in column.typed)
    if not (applied and any(size < 2 and size % 1 for size in sizes)):
        return None
    return Provenance(
        True, frozenset(HardcodedNumber(frozenset({size}), size) for size in sizes), bundle=True
    )


def as_label(key: Provenance) -> Provenance:
    """A dict's key, such as 2025, which is shown before a colon and is none of the dict's values."""
    return replace(key, typed=frozenset(replace(n, after=n.after or ":") for n in key.typed))


def arithmetic_provenance(left: Provenance, operator: ast.operator, right: Provenance) -> Provenance:
    if isinstance(operator, ast.Mult):
        for factor, other in ((left, right), (right, left)):
            if isinstance(factor.constant, str) or (set(factor.parts) == {0} and not factor.data):
                # "-" * 40 and [0] * len(rows) repeat something; they do not multiply it.
                return replace(factor, constant=None, parts={})
            if factor.constant == 0 and other.data:
                return factor
    joins = any(isinstance(side.constant, str) for side in (left, right)) or (left.bundle and right.bundle)
    if joins and isinstance(operator, ast.Add | ast.Mod | ast.BitOr):
        return collection_provenance([left, right])
    scaling = isinstance(operator, ast.Mult | ast.Div | ast.FloorDiv)
    sides = [side for side in (left, right) if not _is_unit(side, scaling)]
    result = computed_provenance(*(sides or (left, right)))
    value = _fold(left.constant, operator, right.constant)
    if value is None or result.data:
        return result
    return Provenance(typed=frozenset(replace(n, size=size_of(value)) for n in result.typed), constant=value)


def _is_unit(origin: Provenance, scaling: bool) -> bool:
    if not isinstance(origin.constant, int | float):
        return False
    size = size_of(origin.constant)
    bare = all(number.is_bare for number in origin.typed)
    return bare and (size in UNIT_CONSTANTS if scaling else size == 1)


def _fold(left: object, operator: ast.operator, right: object) -> float | None:
    if not (isinstance(left, int | float) and isinstance(right, int | float)):
        return None
    try:
        match operator:
            case ast.Add():
                return float(left) + right
            case ast.Sub():
                return float(left) - right
            case ast.Mult():
                return float(left) * right
            case ast.Div():
                return float(left) / right
    except ArithmeticError:
        return None
    return None


def query_provenance(gave_data: bool, typed: Iterable[Sequence[object]]) -> Provenance:
    """What `sql` gives. Each of `typed` is a literal in a result, or the literals that a value is made of."""
    origins = (
        computed_provenance(*map(literal_provenance, each)) if each[1:] else literal_provenance(each[0])
        for each in typed
    )
    return Provenance(gave_data, collection_provenance(origins).typed)
