"""What the calls of pandas, NumPy and Python do with the numbers that they are given."""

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
    as_rows,
    computed_provenance,
    item_provenance,
    merged_provenance,
)

PRINTERS = {"print", "display", "pprint", "write"}
DATES_AND_COUNTERS = {
    *("Timestamp", "Timedelta", "DateOffset", "Period", "date", "datetime", "timedelta", "relativedelta"),
    *("date_range", "period_range", "to_datetime", "to_timedelta", "range", "arange"),
}
CRITICAL_VALUES = {"ppf", "isf"}
"""`norm.ppf(0.975)` looks up a constant."""
VALUE_INSERTING_METHODS = {
    *("assign", "fillna", "replace", "where", "mask", "combine_first", "merge", "join", "format", "get"),
    *("map", "apply", "transform", "pipe", "agg", "aggregate"),
}
"""Methods that put their arguments into the result. To any other, an argument is a setting, as in head(3)."""
MUTATING_METHODS = {"append", "extend", "insert", "add", "update", "setdefault"}
"""Methods that put their arguments into their object."""

_READY = {"pd", "np", "display", "timedelta", "date", "Counter", "defaultdict"}
_TABLE_MAKERS = {"DataFrame", "read_csv", "read_json", "read_table", "from_records", "from_dict"}
# These give back their first argument's numbers as they were.
_CONVERTERS = {
    *("str", "repr", "int", "float", "round", "format", "dumps", "StringIO"),
    *("list", "tuple", "set", "sorted", "reversed", "enumerate", "Series", "array"),
}
# Any argument of these may turn up in the result. Other functions take data first and settings after it.
_GATHERERS = {"where", "select", "max", "min", "maximum", "minimum", "zip", "dict", "append", "concat", "map"}


def import_provenance(path: str) -> Provenance:
    """The origin of a module, or of something from one, by its dotted path."""
    parts = path.split(".")
    if "random" in parts:
        return UNKNOWN
    return DRAWING if parts[0] in ("plt", "matplotlib", "seaborn") else NEUTRAL


def unassigned_name_provenance(name: str) -> Provenance:
    """The origin of a name that is not grounded, and that the cell did not assign."""
    library = name in _READY or name == "plt" or name in sys.stdlib_module_names or hasattr(builtins, name)
    return import_provenance(name) if library else UNKNOWN


def library_call_provenance(name: str, given: list[Provenance]) -> Provenance:
    if not given:
        return Provenance(bundle=name in ("list", "dict", "set", "Counter", "DataFrame", "Series"))
    first = given[0]
    if name in _TABLE_MAKERS:
        return as_rows(first) if first.typed else Provenance(any(origin.data for origin in given))
    if name in _GATHERERS:
        # The 0 of max(0, gap) is a floor.
        return merged_provenance(*(origin for origin in given if origin.constant != 0))
    if name in ("defaultdict", "Counter"):
        return replace(item_provenance(first), bundle=True)
    if name == "len":
        return (
            DATA
            if first.data and not any(typed.in_rows for typed in first.typed)
            else computed_provenance(first)
        )
    if name in _CONVERTERS:
        return replace(item_provenance(first), bundle=first.bundle or name in ("str", "format"))
    return replace(item_provenance(first), bundle=False) if first.data else computed_provenance(*given)
