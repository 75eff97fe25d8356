"""Customers whose names and contact details occur nowhere else, so that even a piece of one is a leak."""

from pathlib import Path

import pandas as pd

FILE = Path(__file__).parents[1] / "fixtures" / "store-4-contacts" / "people.csv"
PEOPLE = pd.read_csv(FILE)
NAMES = ["햇솔", "Quimby", "퓨름"]
DETAILS = ["zqorn", "vexley", "quinjo", "wyvern", "4821-7", "9903-1", "5512-6"]


def leaks(text, pieces=DETAILS):
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return [piece for piece in pieces if piece in text]
