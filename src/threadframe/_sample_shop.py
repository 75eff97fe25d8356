"""The sample shop that ships with the package."""

from __future__ import annotations

import csv
from datetime import date, timedelta
from pathlib import Path

from threadframe._errors import DataError


def sample_data() -> Path:
    """Returns the folder of the sample shop, which `Analyst` takes as its `data`.

    It holds products, inventory, orders, reviews and a policy note.
    """
    package = Path(__file__).resolve().parent
    # A wheel carries the folder inside the package; a checkout has it beside src/.
    for folder in (package / "_sample", package.parent.parent / "data"):
        if (folder / "orders.csv").is_file():
            return folder
    raise DataError("The sample shop is missing from this installation. Reinstall threadframe.")


def sample_today() -> date:
    """Returns the day after the sample shop's last order."""
    with (sample_data() / "orders.csv").open(encoding="utf-8", newline="") as file:
        last = max(date.fromisoformat(order["order_date"]) for order in csv.DictReader(file))
    return last + timedelta(days=1)
