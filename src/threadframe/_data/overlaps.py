"""Rows that several files of a pile hold. They are dropped only on good evidence, and always reported."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from threadframe._data.facts import names_nothing
from threadframe._language.labels import names_code
from threadframe._readers.grid import Mask, Rows
from threadframe._readers.names import clipped, listed
from threadframe._text import counted

SAME_POPULATION = 0.8
"""Files that share this much of their ids list the same things, as monthly stock lists do."""
MOSTLY_SAME_DATED, MOSTLY_SAME_UNDATED = 0.5, 0.9
"""When this much of what two files share is identical, they are exports of the same records."""


@dataclass
class Overlap:
    dropped: Mask
    remarks: list[str] = field(default_factory=list)
    """For the user and the model alike. They give counts, and never a value."""
    by_design: str = ""
    """All that need be said, if the files only list the same things."""


def settle_overlaps(frame: pd.DataFrame, files: Rows, places: Sequence[str]) -> Overlap:
    """`files` has each row's position in `places`, which run from the oldest file to the newest."""
    pile = _Pile(frame, files, places)
    result = Overlap(np.zeros(len(frame), bool))
    rows = pile.suspects()
    if rows.empty:
        return result
    copies = pile.copies(rows)
    rows = rows[~rows["file"].isin(list(copies))]
    result.dropped[np.isin(files, list(copies))] = True
    if copies:
        pairs = [f"{clipped(places[old], 80)} = {clipped(places[new], 80)}" for old, new in copies.items()]
        rest = f" and {len(pairs) - 2:,} more" if len(pairs) > 2 else ""
        result.remarks.append(
            f"The same file is here twice ({', '.join(pairs[:2])}{rest}), so "
            f"{counted(int(result.dropped.sum()), 'repeated row')} had to be left out. Remove the copy."
        )
    if pile.key is None:
        result.remarks += pile.without_a_key(rows)
    else:
        pile.settle_records(rows, result)
    return result


class _Pile:
    def __init__(self, frame: pd.DataFrame, files: Rows, places: Sequence[str]) -> None:
        self.frame, self.files, self.places = frame, files, places
        self.sizes = np.bincount(files, minlength=len(places))
        # A line number starts again in each file, and says nothing about its row.
        self.labels = [label for label in frame.columns if not self._counts_lines(label)] or [*frame.columns]
        self.date = next((label for label in self.labels if self._dates_rows(label)), None)
        self.key, self.is_unique = self._key()

    def suspects(self) -> pd.DataFrame:
        """Rows that another file may hold. Equal rows get one `content`; `nth` counts them in a file."""
        codes = _codes(self.frame[self.key or self.date or self.labels[0]])
        first, last = np.full(len(codes) + 1, len(self.places)), np.full(len(codes) + 1, -1)
        np.minimum.at(first, codes, self.files)
        np.maximum.at(last, codes, self.files)
        at = np.flatnonzero(first[codes] < last[codes])
        found = self.frame.iloc[at]
        rows = pd.DataFrame({"row": at, "file": self.files[at], "id": codes[at]})
        rows["date"] = _codes(found[self.date]) if self.date else 0
        rows["content"] = found.groupby(self.labels, dropna=False, sort=False).ngroup().to_numpy()
        rows["nth"] = rows.groupby(["file", "content"]).cumcount()
        if self.key:
            # Rows that lack an id are the same record only if they are identical.
            rows["id"] = rows["id"].where(rows["id"] >= 0, -1 - rows["content"])
        return rows

    def copies(self, rows: pd.DataFrame) -> dict[int, int]:
        """Each file that a later one repeats whole, under much the same name."""
        alike: dict[bytes, list[int]] = {}
        copies: dict[int, int] = {}
        for file, positions in rows.groupby("file").indices.items():
            assert isinstance(file, int | np.integer)
            if len(positions) == self.sizes[file]:
                twins = alike.setdefault(np.sort(rows["content"].to_numpy()[positions]).tobytes(), [])
                copies |= {old: int(file) for old in twins if self._is_namesake(old, int(file))}
                twins.append(int(file))
        return copies

    def without_a_key(self, rows: pd.DataFrame) -> list[str]:
        repeats = rows.duplicated(["content", "nth"])
        if not repeats.any():
            return []
        where = self._named(rows.loc[rows["content"].isin(rows.loc[repeats, "content"]), "file"])
        return [
            f"Identical rows are in more than one file ({where}): {counted(int(repeats.sum()), 'repeat')}. "
            "No id shows them to be the same records, so all were kept. "
            "If the exports overlap, drop the repeats before adding up."
        ]

    def settle_records(self, rows: pd.DataFrame, result: Overlap) -> None:
        """Compares each row with the next file that has its id."""
        holders = rows[["id", "file"]].drop_duplicates()
        holders["next"] = holders.groupby("id")["file"].shift(-1, fill_value=-1)
        older = rows.merge(holders[holders["next"] >= 0], on=["id", "file"])
        if older.empty:
            return

        def is_in_next(*columns: str) -> pd.Series[bool]:
            wanted = pd.MultiIndex.from_frame(older[["next", *columns]])
            return pd.Series(wanted.isin(pd.MultiIndex.from_frame(rows[["file", *columns]])))

        older["same"] = is_in_next("content", "nth")
        pairs = older.groupby(["file", "next"])["same"]
        shares = pairs.agg(["size", "mean"]).reset_index().itertuples(index=False)
        lists = any(self._are_lists(*pair) for pair in shares)
        exported_twice = pairs.transform("mean") >= (MOSTLY_SAME_DATED if self.date else MOSTLY_SAME_UNDATED)
        revised = is_in_next("id", "date") & bool(self.date and self.is_unique)
        drop = exported_twice & (older["same"] | revised) & (not lists)
        result.dropped[older.loc[drop, "row"]] = True
        if lists and not result.remarks and older["same"].mean() < MOSTLY_SAME_DATED:
            result.by_design = f"Its parts share {self._ids(older)}; all rows were kept."
        if drop.any():
            changed = int((drop & ~older["same"]).sum())
            which = f"{changed:,} of them changed" if changed else "all identical"
            result.remarks.append(
                f"{self._shared(older[drop])}. {counted(int(drop.sum()), 'older row')} ({which}) had to be "
                "left out, so that each counts once, as the later file has it. "
                "For totals, use the combined table."
            )
        if not drop.all():
            kept = older[~drop]
            advice = (
                "If they are snapshots over time, take one or compare them: do not add them up."
                if lists
                else "If they are the same records, keep the last of each before adding up."
            )
            same = counted(int(kept["same"].sum()), "identical row")
            result.remarks.append(f"{self._shared(kept)}, with {same}. All were kept. {advice}")

    def _are_lists(self, old: int, new: int, shared: int, identical_share: float) -> bool:
        sizes = self.sizes[[old, new]]
        if not self.date:
            return bool(shared >= SAME_POPULATION * sizes.min())
        again = identical_share == 1 or (identical_share >= MOSTLY_SAME_DATED and self._is_namesake(old, new))
        return bool(shared >= SAME_POPULATION * sizes.max()) and not again

    def _is_namesake(self, old: int, new: int) -> bool:
        """One name only adds to the other: a folder, an archive, "copy" or a download's "(1)"."""
        first, second = (
            set(re.findall(r"[^\W_]+", re.sub(r"\(\d{1,3}\)|\.[a-z]\w*", " ", self.places[file].lower())))
            for file in (old, new)
        )
        return first <= second or second <= first

    def _shared(self, older: pd.DataFrame) -> str:
        where = self._named(pd.concat([older["file"], older["next"]]))
        return f"More than one file ({where}) has the same {self._ids(older)}"

    def _ids(self, rows: pd.DataFrame) -> str:
        return counted(rows["id"].nunique(), f"{clipped(self.key)} value")

    def _named(self, files: pd.Series[int]) -> str:
        return listed((self.places[file] for file in sorted(files.unique())), 3)

    def _dates_rows(self, label: str) -> bool:
        """A date that is the same throughout each file dates the file, and not a record."""
        column = self.frame[label]
        if column.dtype.kind != "M":
            return False
        by_file = column.groupby(self.files)
        return bool((by_file.min() < by_file.max()).any())

    def _counts_lines(self, label: str) -> bool:
        column = self.frame[label]
        if column.dtype != np.int64 or not names_nothing(label) or not len(column):
            return False
        lines = np.arange(len(column)) - (np.cumsum(self.sizes) - self.sizes)[self.files]
        return any(np.array_equal(column, way) for way in (lines, lines + 1, self.sizes[self.files] - lines))

    def _key(self) -> tuple[str | None, bool]:
        """The id of a record, and whether each has one row. An order of several lines still has one date."""
        best: tuple[int, str | None, bool] = (0, None, False)
        for label in filter(names_code, self.labels):
            ids = pd.DataFrame({"file": self.files, "id": _codes(self.frame[label])})
            known = ids["id"] >= 0
            count = int((known & ~ids.duplicated()).sum())
            if count <= best[0] or 2 * known.sum() <= len(known):
                continue
            if count == known.sum():
                best = (count, label, True)
            elif self.date:
                dated = ids.assign(date=_codes(self.frame[self.date]))[known].drop_duplicates()
                # A code for the day or the batch has one date too, but no date has two of them.
                if len(dated) == count > dated[["file", "date"]].drop_duplicates().shape[0]:
                    best = (count, label, False)
        return best[1:]


def _codes(column: pd.Series[Any]) -> Rows:
    """A number for each distinct value, and -1 for a gap."""
    return pd.factorize(column)[0]
