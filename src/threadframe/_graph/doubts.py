"""What user and model must know of the tables that a cell has used."""

from __future__ import annotations

import re
import uuid
from collections.abc import Collection, Iterator

from threadframe._data.dataset import Dataset
from threadframe._readers.names import listed
from threadframe._records import Notice, timeless
from threadframe._sandbox.cells import masked_notice
from threadframe._sandbox.names import undefined_in
from threadframe._text import PSEUDONYM
from threadframe._turns import Versions

# What takes a text apart in plain Python, and so gives nonsense on a pseudonym. The worker watches `.str`.
_LOOKS_INSIDE = re.compile(
    r"""\.apply\(|(?<!\.str)\.(split|(starts|ends)with)\(|\bre\.|['"] (not )?in\b|to_(datetime|numeric)\("""
)


def about_reading(dataset: Dataset, used: Collection[tuple[str, str]]) -> dict[str, Notice]:
    """Each doubt about how these versions of tables were read, under a mark that tells if it was given."""
    used = {(name, timeless(version)) for name, version in used}
    return {
        mark_of(
            doubt := Notice(notice.kind, f"{table.source.name}: {notice.message}"), table.source.version
        ): doubt
        for name, table in dataset.tables.items()
        if (name, table.source.version) in used
        for notice in table.notices
        if notice.kind != "read"
    }


def mark_of(doubt: Notice, version: str = "") -> str:
    return uuid.uuid5(uuid.NAMESPACE_OID, ascii(doubt) + version).hex[:12]


def about_a_cell(code: str, output: str, used: Versions, dataset: Dataset) -> Iterator[Notice]:
    for pile in dataset.shown.values():
        # An old name still means its own file, though more exports have come since.
        read = [member.name for member in pile.members if member.table in used]
        if read and pile.name not in used and len(read) < len(pile.members):
            yield Notice(
                "part",
                f"This uses {listed(read, 3)} alone, of the {len(pile.members):,} exports in {pile.name}. "
                f"For all of them, ask about {pile.name}.",
            )
    suspect = [line for line in code.splitlines() if _LOOKS_INSIDE.search(line)]
    loaded = [table for table in used if table in dataset.frames] if suspect else []
    for table in loaded:
        for label in dataset.masked_throughout(table):
            named = re.compile(rf"""['"`]{re.escape(label)}['"`]|\.{re.escape(label)}\b""")
            if any(map(named.search, suspect)):
                yield masked_notice(label)
    if dataset.hidden_columns and re.search(PSEUDONYM * 2, output):
        yield Notice("masked", "A masked column was added up, which joins its stand-ins and gives no sum.")


def about_a_failure(code: str, output: str, dataset: Dataset) -> Iterator[str]:
    missing = undefined_in(output) or "".join(
        re.findall(r"^KeyError: '(\w+)'", output)[:1] * ("tables[" in code)
    )
    if (table := dataset.tables.get(missing)) and table.place:
        yield f"{missing} is in {table.engine}, and no variable. Use sql('SELECT ... FROM {missing}')."
