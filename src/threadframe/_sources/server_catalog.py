"""A database server's tables, as the catalog lists them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

import pandas as pd

from threadframe._errors import DataError
from threadframe._locations import DatabaseAddress
from threadframe._readers.names import make_table_name
from threadframe._records import Source
from threadframe._sources.routing import build_select
from threadframe._sources.tables import SAMPLE_ROWS, ExternalTable, Table, version_hash
from threadframe._sql.backends.registry import open_server
from threadframe._sql.engine import QueryError, QueryLimits, Relation, ServerSchema
from threadframe._sql.result_frames import arrow_to_frame

_SAMPLING_SECONDS = 3
_SAMPLED_ROWS = 100_000
_LEAST_SAMPLE_ROWS = 50
_SAMPLE_BYTES = 16 << 20
_IDLE_SHARE = 50
"""A schema is read again once this many times as long has passed as its reading took."""
_MOST_IDLE_SECONDS = 300


class ServerCatalog:
    """`guarded` means that a privacy guard needs to see some rows of every table, views too."""

    def __init__(self, address: DatabaseAddress, *, guarded: bool) -> None:
        self.address, self._guarded = address, guarded
        self._samples: dict[Relation, tuple[pd.DataFrame, bool]] = {}
        try:
            self.server = open_server(address)
        except QueryError as error:
            raise DataError(str(error)) from None
        try:
            self.schema = self._describe()
            if not self.schema.relations:
                raise QueryError(
                    f"{address.name} has no table that this account may read. Check the database's name, "
                    "and the account's privileges."
                )
        except QueryError as error:
            self.server.close()
            raise DataError(str(error)) from None

    def refresh(self) -> None:
        """While the server is away, its tables stay as they were, and a query says what is wrong."""
        if time.monotonic() >= self._due:
            with suppress(QueryError):
                if (schema := self._describe()) != self.schema:
                    self.schema = schema

    def tables(self, taken: Collection[str]) -> Iterator[Table]:
        self._sample()
        names = set(taken)
        holders = Counter(relation.path[-1].casefold() for relation in self.schema.relations)
        for relation in self.schema.relations:
            plain, qualified = make_table_name(relation.path[-1]), "_".join(relation.path[-2:])
            is_shared = plain in names or holders[relation.path[-1].casefold()] > 1
            name = make_table_name(qualified if is_shared else plain, names)
            names.add(name)
            labels = [column.name for column in relation.columns]
            frame, whole = self._samples.get(relation, (pd.DataFrame(columns=labels), False))
            version = version_hash(
                self.address.name, relation.path, [(c.name, c.type) for c in relation.columns]
            )
            yield Table(
                name,
                frame,
                Source(self.address.name, version, name),
                (),
                {column.name: column.comment for column in relation.columns if column.comment},
                relation.comment,
                named_after=relation.path[-1],
                external=ExternalTable(relation, self.server, whole),
            )

    def _describe(self) -> ServerSchema:
        start = time.monotonic()
        try:
            return self.server.describe()
        finally:
            now = time.monotonic()
            self._due = now + min(_IDLE_SHARE * (now - start), _MOST_IDLE_SECONDS)

    def _sample(self) -> None:
        """The first rows show what values look like. Even those of a view may cost a scan."""
        relations = self.schema.relations
        self._samples = {each: self._samples[each] for each in relations if each in self._samples}
        rows = max(_LEAST_SAMPLE_ROWS, min(SAMPLE_ROWS, _SAMPLED_ROWS // max(len(relations), 1)))
        deadline = time.monotonic() + _SAMPLING_SECONDS * (5 if self._guarded else 1)
        for relation in sorted(relations, key=lambda each: each.is_view):
            left = min(deadline - time.monotonic(), _SAMPLING_SECONDS)
            if left <= 0 or relation in self._samples or (relation.is_view and not self._guarded):
                continue
            labels = [column.name for column in relation.columns]
            query = build_select(labels, relation.path).limit(rows).sql(self.server.dialect)
            with suppress(QueryError):
                found = self.server.run(query, QueryLimits(rows, _SAMPLE_BYTES, left))
                self._samples[relation] = arrow_to_frame(found, labels)[0], found.num_rows < rows
