"""Lists a database server's tables for the catalog, each with a sample of its rows."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

import pandas as pd

from threadframe._errors import DataError
from threadframe._locations import DatabaseAddress
from threadframe._notices import queries
from threadframe._readers.names import make_table_name
from threadframe._records import Source
from threadframe._sources.tables import SAMPLE_ROWS, ExternalTable, Table, version_hash
from threadframe._sql.backends.registry import open_server
from threadframe._sql.engine import QueryError, QueryLimits, Relation, ServerSchema
from threadframe._sql.result_frames import arrow_to_frame
from threadframe._sql.syntax import build_select

_SAMPLING_SECONDS = 3
_MAX_TOTAL_SAMPLE_ROWS = 100_000
_MIN_SAMPLE_ROWS = 50
_MAX_SAMPLE_BYTES = 16 << 20
_REFRESH_FACTOR = 50
"""A schema is read again once this many times as long has passed as its reading took."""
_MAX_REFRESH_SECONDS = 300


class ServerCatalog:
    """One database server, with its schema and the first rows of its tables.

    `guarded` means that a privacy guard needs to see some rows of every table, views too. The constructor
    connects, and raises DataError if the server cannot be read.
    """

    def __init__(self, address: DatabaseAddress, *, guarded: bool) -> None:
        self.address = address
        self._guarded = guarded
        self._samples: dict[Relation, tuple[pd.DataFrame, bool]] = {}
        try:
            self.server = open_server(address)
        except QueryError as error:
            raise DataError(error.notice) from None
        try:
            self.schema = self._describe()
            if not self.schema.relations:
                raise QueryError(queries.NO_READABLE_TABLE(source=address.name))
        except QueryError as error:
            self.server.close()
            raise DataError(error.notice) from None

    def refresh(self) -> None:
        """Reads the schema again, if that is due. An unchanged schema stays the same object.

        While the server is away, its tables stay as they were, and a query says what is wrong.
        """
        if time.monotonic() < self._next_refresh:
            return
        with suppress(QueryError):
            schema = self._describe()
            if schema != self.schema:
                self.schema = schema

    def tables(self, taken: Collection[str]) -> Iterator[Table]:
        """Yields the server's tables. A name that is taken, or is in two schemas, gets its schema's too."""
        self._take_samples()
        names = set(taken)
        name_counts = Counter(relation.path[-1].casefold() for relation in self.schema.relations)
        for relation in self.schema.relations:
            plain = make_table_name(relation.path[-1])
            qualified = "_".join(relation.path[-2:])
            is_shared = plain in names or name_counts[relation.path[-1].casefold()] > 1
            name = make_table_name(qualified if is_shared else plain, names)
            names.add(name)
            labels = [column.name for column in relation.columns]
            frame, is_fully_sampled = self._samples.get(relation, (pd.DataFrame(columns=labels), False))
            column_types = [(column.name, column.type) for column in relation.columns]
            version = version_hash(self.address.name, relation.path, column_types)
            yield Table(
                name,
                frame,
                Source(self.address.name, version, name),
                (),
                {column.name: column.comment for column in relation.columns if column.comment},
                relation.comment,
                named_after=relation.path[-1],
                external=ExternalTable(relation, self.server, is_fully_sampled),
            )

    def _describe(self) -> ServerSchema:
        start = time.monotonic()
        try:
            return self.server.describe()
        finally:
            now = time.monotonic()
            self._next_refresh = now + min(_REFRESH_FACTOR * (now - start), _MAX_REFRESH_SECONDS)

    def _take_samples(self) -> None:
        """Reads the first rows of each new table, for a bounded time, to show what its values look like.

        Even the first rows of a view may cost a scan, so views are read last, and only for a guard.
        """
        relations = self.schema.relations
        self._samples = {
            relation: self._samples[relation] for relation in relations if relation in self._samples
        }
        rows = max(_MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, _MAX_TOTAL_SAMPLE_ROWS // max(len(relations), 1)))
        deadline = time.monotonic() + _SAMPLING_SECONDS * (5 if self._guarded else 1)
        for relation in sorted(relations, key=lambda relation: relation.is_view):
            seconds = min(deadline - time.monotonic(), _SAMPLING_SECONDS)
            if seconds <= 0 or relation in self._samples or (relation.is_view and not self._guarded):
                continue
            labels = [column.name for column in relation.columns]
            query = build_select(labels, relation.path).limit(rows).sql(self.server.dialect.name)
            with suppress(QueryError):
                found = self.server.run(query, QueryLimits(rows, _MAX_SAMPLE_BYTES, seconds))
                self._samples[relation] = arrow_to_frame(found, labels)[0], found.num_rows < rows
