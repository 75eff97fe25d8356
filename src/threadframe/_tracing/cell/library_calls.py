"""Describes what the functions of pandas, NumPy and Python do with the numbers passed to them."""

from __future__ import annotations

import builtins
import sys
from dataclasses import replace

from threadframe._tracing.cell.provenance import (
    DATA,
    DRAWING,
    NEUTRAL,
    UNKNOWN,
    Provenance,
    as_table,
    computed_provenance,
    item_provenance,
    merged_provenance,
)

PRINTERS = {"print", "display", "pprint", "write"}
DATES_AND_COUNTERS = {
    "Timestamp",
    "Timedelta",
    "DateOffset",
    "Period",
    "date",
    "datetime",
    "timedelta",
    "relativedelta",
    "date_range",
    "period_range",
    "to_datetime",
    "to_timedelta",
    "range",
    "arange",
}
"""Functions whose arguments are parts of a date or bounds of a count, and so claim nothing."""
CRITICAL_VALUES = {"ppf", "isf"}
"""Functions that look up a constant, as `norm.ppf(0.975)` does."""
VALUE_INSERTING_METHODS = {
    "assign",
    "fillna",
    "replace",
    "where",
    "mask",
    "combine_first",
    "merge",
    "join",
    "format",
    "get",
    "map",
    "apply",
    "transform",
    "pipe",
    "agg",
    "aggregate",
}
"""Methods that put their arguments into the result. To any other, an argument is a setting, as in head(3)."""
MUTATING_METHODS = {"append", "extend", "insert", "add", "update", "setdefault"}
"""Methods that put their arguments into their object."""

_PRELOADED_NAMES = {"pd", "np", "plt", "display", "timedelta", "date", "Counter", "defaultdict"}
_TABLE_CONSTRUCTORS = {"DataFrame", "read_csv", "read_json", "read_table", "from_records", "from_dict"}
# These give back their first argument's numbers as they were.
_CONVERTERS = {
    "str",
    "repr",
    "int",
    "float",
    "round",
    "format",
    "dumps",
    "StringIO",
    "list",
    "tuple",
    "set",
    "sorted",
    "reversed",
    "enumerate",
    "Series",
    "array",
}
# Any argument of these may turn up in the result. Other functions take data first and settings after it.
_COMBINERS = {"where", "select", "max", "min", "maximum", "minimum", "zip", "dict", "append", "concat", "map"}


def import_provenance(path: str) -> Provenance:
    """The provenance of a module, or of something from one, by its dotted path."""
    parts = path.split(".")
    if "random" in parts:
        return UNKNOWN
    return DRAWING if parts[0] in ("plt", "matplotlib", "seaborn") else NEUTRAL


def unassigned_name_provenance(name: str) -> Provenance:
    """The provenance of a name that is not grounded, and that the cell did not assign."""
    is_library = name in _PRELOADED_NAMES or name in sys.stdlib_module_names or hasattr(builtins, name)
    return import_provenance(name) if is_library else UNKNOWN


def library_call_provenance(name: str, arguments: list[Provenance]) -> Provenance:
    """The provenance of what a library's function returns for these arguments."""
    if not arguments:
        return Provenance(is_container=name in ("list", "dict", "set", "Counter", "DataFrame", "Series"))
    first = arguments[0]
    if name in _TABLE_CONSTRUCTORS:
        return (
            as_table(first) if first.hardcoded else Provenance(any(origin.has_data for origin in arguments))
        )
    if name in _COMBINERS:
        # The 0 of max(0, gap) is a floor.
        return merged_provenance(*(origin for origin in arguments if origin.constant != 0))
    if name in ("defaultdict", "Counter"):
        return replace(item_provenance(first), is_container=True)
    if name == "len":
        counts_data = first.has_data and not any(number.in_table for number in first.hardcoded)
        return DATA if counts_data else computed_provenance(first)
    if name in _CONVERTERS:
        return replace(item_provenance(first), is_container=first.is_container or name in ("str", "format"))
    return (
        replace(item_provenance(first), is_container=False)
        if first.has_data
        else computed_provenance(*arguments)
    )
