"""How many real files load with the right shape and header, beside plain pandas.

    python benchmarks/public_files.py FOLDER

FOLDER holds the files and expected.jsonl, whose lines give `file`, `rows`, `cols`, `header`
(null where there is none, or several rows) and, for a workbook, `sheet`.
"""

import argparse
import json
import re
import warnings
from pathlib import Path

import pandas as pd

from threadframe._errors import DataError
from threadframe._readers.names import make_table_name
from threadframe._settings import Limits
from threadframe._sources.catalog import load_catalog


def with_threadframe(path, sheet):
    """The table, and the number of total rows that were set aside."""
    tables = load_catalog(path, Limits()).tables
    table = tables.get(make_table_name(sheet or "")) or next(iter(tables.values()))
    counts = (re.match(r"Set aside (\d+) total row", notice.message) for notice in table.notices)
    return table.frame, sum(int(found[1]) for found in counts if found)


def with_pandas(path, sheet):
    with warnings.catch_warnings(action="ignore"):
        return (pd.read_excel(path, sheet, engine="calamine") if sheet else pd.read_csv(path)), 0


def same_label(label, wanted):
    """Spacing is ignored; a blank label may get any name, and a repeated one a number."""
    label, wanted = (" ".join(str(text).split()) for text in (label, wanted))
    return not wanted or re.fullmatch(re.escape(wanted) + r"([._]\d+)?", label)


def fault(read, folder, case):
    try:
        frame, totals = read(folder / case["file"], case.get("sheet"))
    except (DataError, ValueError) as error:
        return f"{type(error).__name__}: {error}"
    rows, columns = frame.shape
    if columns != case["cols"] or not rows <= case["rows"] <= rows + totals:
        return f"{rows} x {columns}, expected {case['rows']} x {case['cols']}"
    for label, wanted in zip(frame.columns, case["header"] or (), strict=False):
        if not same_label(label, wanted):
            return f"column {label!r}, expected {wanted!r}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    cases = [json.loads(line) for line in (folder / "expected.jsonl").read_text("utf-8").splitlines()]
    for name, read in (("threadframe", with_threadframe), ("plain pandas", with_pandas)):
        faults = {case["file"]: found for case in cases if (found := fault(read, folder, case))}
        right = len(cases) - len(faults)
        print(f"{name}: {right} of {len(cases)} ({right / len(cases):.0%})")
        if read is with_threadframe:
            for file, found in faults.items():
                print(f"  {file}: {found}")


if __name__ == "__main__":
    main()
