"""Records where a value in a cell came from: the data, numbers that the model hardcoded, or both."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from threadframe._tracing.answer.quantities import read_quantities

UNIT_CONSTANTS = frozenset(
    Decimal(number) for number in (7, 24, 60, 365, 1024, 3600, *(10**p for p in range(13)))
)
"""Factors that convert a unit, and so need no source."""
CONTEXT_CHARS = 6
"""How much of the text on each side of a hardcoded number is kept."""
# Where the fixed text of a format string ends: at a {field}, a %s or a new line.
_FORMAT_BREAK = re.compile(r"[{}%\n]")


@dataclass(frozen=True)
class HardcodedNumber:
    """A number that the model wrote in its code, or worked out from nothing but such numbers."""

    literals: frozenset[Decimal] | None
    """The literals that it is made of, which must all have evidence. With None, it is never supported."""
    size: Decimal | None = None
    """Its absolute value, where that can be told without running the cell."""
    before: str = ""
    after: str = ""
    """The text around it in a string, by which it is told from an equal number in a result."""
    in_table: bool = False
    """Whether it is part of a table that was written out in the code."""

    @property
    def is_bare(self) -> bool:
        """Whether it is a literal, and not the result of arithmetic."""
        return self.size is not None and self.literals == frozenset({self.size})


@dataclass(frozen=True)
class Provenance:
    """What is known, without running a cell, of where one of its values came from."""

    has_data: bool = False
    """Whether any of it derives from the user's tables."""
    hardcoded: frozenset[HardcodedNumber] = frozenset()
    constant: object = None
    """The value itself, for a plain number or string."""
    is_container: bool = False
    """Whether it is a list, dict or formatted string, whose parts are held but not computed together."""
    parts: Mapping[object, Provenance] = field(default_factory=dict)
    """The items and columns whose own provenance is known."""
    function: ast.FunctionDef | ast.Lambda | None = None


NEUTRAL = Provenance()
"""A value with neither data nor numbers in it, such as a library or None."""
DATA = Provenance(has_data=True)
UNKNOWN = Provenance(hardcoded=frozenset({HardcodedNumber(None)}))
"""A random number, or a variable of an earlier cell that was not grounded."""
DRAWING = Provenance(constant=Ellipsis)
"""A chart or a part of one. Its sizes and angles are hardcoded, and are never shown as numbers."""


def literal_provenance(value: object) -> Provenance:
    """The provenance of a literal. Each number inside a string counts as hardcoded."""
    if isinstance(value, str):
        numbers = set()
        for quantity in read_quantities(value):
            before = _FORMAT_BREAK.split(value[max(0, quantity.start - CONTEXT_CHARS) : quantity.start])[-1]
            after = _FORMAT_BREAK.split(value[quantity.end : quantity.end + CONTEXT_CHARS])[0]
            numbers.add(HardcodedNumber(frozenset({quantity.size}), quantity.size, before, after))
        return Provenance(hardcoded=frozenset(numbers), constant=value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return NEUTRAL
    size = _size_of(value)
    if size is None:
        return NEUTRAL
    return Provenance(hardcoded=frozenset({HardcodedNumber(frozenset({size}), size)}), constant=value)


def _size_of(number: float) -> Decimal | None:
    """A number's absolute value, or None if it is not finite."""
    size = abs(Decimal(number if isinstance(number, int) else repr(number)))
    return size if size.is_finite() else None


def collection_provenance(origins: Iterable[Provenance]) -> Provenance:
    """The provenance of values that are shown or held together. Their hardcoded numbers stay so."""
    origins = list(origins)
    numbers = frozenset(number for origin in origins for number in origin.hardcoded)
    return Provenance(any(origin.has_data for origin in origins), numbers, is_container=True)


def item_provenance(origin: Provenance) -> Provenance:
    """The provenance of some item, attribute or selection of a value."""
    if origin is NEUTRAL or origin is DRAWING:
        return origin
    return Provenance(origin.has_data, origin.hardcoded, is_container=origin.is_container)


def merged_provenance(*origins: Provenance) -> Provenance:
    """The provenance of one value that is made from several.

    Beside data, a hardcoded 0 or 1 is a default, a flag or a count of one, and needs no evidence.
    """
    whole = collection_provenance(origins)
    numbers = whole.hardcoded
    if whole.has_data:
        numbers = frozenset(number for number in numbers if number.in_table or number.size not in (0, 1))
    return Provenance(whole.has_data, numbers, is_container=any(origin.is_container for origin in origins))


def computed_provenance(*origins: Provenance) -> Provenance:
    """The provenance of a calculation's result.

    With data in the calculation, a hardcoded number is only a parameter. A hardcoded table never is.
    """
    whole = collection_provenance(origins)
    in_tables = frozenset(number for number in whole.hardcoded if number.in_table)
    if whole.has_data:
        return Provenance(has_data=True, hardcoded=in_tables)
    if not whole.hardcoded:
        return NEUTRAL
    known = [number.literals for number in whole.hardcoded if number.literals is not None]
    literals = frozenset[Decimal]().union(*known) if len(known) == len(whole.hardcoded) else None
    return Provenance(hardcoded=frozenset({HardcodedNumber(literals, in_table=bool(in_tables))}))


def as_table(origin: Provenance) -> Provenance:
    """The provenance of a table that is built from a value."""
    if origin.has_data:
        return origin
    # Arithmetic on known numbers may be laid out as a table; only bare literals make it a hardcoded one.
    numbers = frozenset(
        HardcodedNumber(number.literals, in_table=number.is_bare or number.in_table)
        for number in origin.hardcoded
    )
    return Provenance(hardcoded=numbers, is_container=True)


def rate_table_provenance(table: Provenance, column: Provenance) -> Provenance | None:
    """The provenance of a hardcoded table of rates, once a new column applies them to the data.

    Only the rates are still hardcoded. For any other table or column, the result is None.
    """
    sizes = {size for number in table.hardcoded for size in number.literals or ()}
    has_rates = any(size < 2 and size % 1 != 0 for size in sizes)
    is_applied = column.has_data and any(number.in_table for number in column.hardcoded)
    if table.has_data or not (has_rates and is_applied):
        return None
    rates = frozenset(HardcodedNumber(frozenset({size}), size) for size in sizes)
    return Provenance(has_data=True, hardcoded=rates, is_container=True)


def as_label(key: Provenance) -> Provenance:
    """The provenance of a dict's key, such as 2025, which is shown before a colon and is not a value."""
    return replace(
        key, hardcoded=frozenset(replace(number, after=number.after or ":") for number in key.hardcoded)
    )


def arithmetic_provenance(left: Provenance, operator: ast.operator, right: Provenance) -> Provenance:
    """The provenance of a binary operation, which may also repeat or join strings and lists."""
    if isinstance(operator, ast.Mult):
        for factor, other in ((left, right), (right, left)):
            is_one_item_list = set(factor.parts) == {0} and not factor.has_data
            if isinstance(factor.constant, str) or is_one_item_list:
                # "-" * 40 and [0] * len(rows) repeat something; they do not multiply it.
                return replace(factor, constant=None, parts={})
            if factor.constant == 0 and other.has_data:
                return factor
    concatenates = any(isinstance(side.constant, str) for side in (left, right)) or (
        left.is_container and right.is_container
    )
    if concatenates and isinstance(operator, ast.Add | ast.Mod | ast.BitOr):
        return collection_provenance([left, right])
    is_scaling = isinstance(operator, ast.Mult | ast.Div | ast.FloorDiv)
    sides = [side for side in (left, right) if not _is_unit(side, is_scaling)]
    result = computed_provenance(*(sides or (left, right)))
    value = _fold_constants(left.constant, operator, right.constant)
    if value is None or result.has_data:
        return result
    return Provenance(
        hardcoded=frozenset(replace(number, size=_size_of(value)) for number in result.hardcoded),
        constant=value,
    )


def _is_unit(origin: Provenance, is_scaling: bool) -> bool:
    """Whether an operand needs no evidence: a unit's factor in a product or quotient, and otherwise 1."""
    if not isinstance(origin.constant, int | float):
        return False
    size = _size_of(origin.constant)
    is_bare = all(number.is_bare for number in origin.hardcoded)
    return is_bare and (size in UNIT_CONSTANTS if is_scaling else size == 1)


def _fold_constants(left: object, operator: ast.operator, right: object) -> float | None:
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


def query_provenance(gave_data: bool, literals: Iterable[Sequence[object]]) -> Provenance:
    """The provenance of what a cell's calls of `sql` returned.

    Each item of `literals` is one literal in a result, or the several that one value is computed from.
    """
    origins = []
    for group in literals:
        operands = [literal_provenance(literal) for literal in group]
        origins.append(computed_provenance(*operands) if len(operands) > 1 else operands[0])
    return Provenance(gave_data, collection_provenance(origins).hardcoded)
