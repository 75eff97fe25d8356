"""What differs between the databases that can run a query, with one record for each.

To add a database, add its record to `DIALECTS` and write its driver's module in `_sql/backends`. This module
imports neither a driver nor sqlglot, so a URL can be recognised without them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class SqlDialect:
    """The facts about one kind of database. The defaults suit one that follows standard SQL."""

    name: str
    """sqlglot's name for the dialect."""
    title: str
    """The name that people know the database by."""
    advice: str
    """What the model is told about writing this dialect."""

    # How a server is reached. DuckDB is no server, and leaves these empty.
    schemes: tuple[str, ...] = ()
    """The schemes that its URLs may have. The first is the one that is shown and stored."""
    options_start: str = "?"
    """The character before a URL's first option."""
    options_separator: str = "&"
    has_password_option: bool = True
    """Whether a URL's `password` option means the same as the password before its `@`."""
    backend: str = ""
    """The module in `_sql/backends` and the `DatabaseServer` class in it, as "module.Class"."""
    extra: str = ""
    """The extra of this package that installs its driver."""
    password_variable: str = ""
    """The environment variable in which its driver looks for a password or token."""
    password_file: str = ""
    """The file in which its driver looks for a password."""

    # What the check and the tracing of private columns must know.
    calls_functions_as_fields: bool = False
    """Whether `value.f` can mean the call `f(value)`."""
    window_sees_output_names: bool = False
    """Whether a bare name in a window means the SELECT's output, where a table has such a column too."""

    # What the rewrites must know.
    timestamp_type: str = "TIMESTAMP"
    """The type of a parameter that is a time with no zone."""
    zoned_timestamp_type: str | None = "TIMESTAMPTZ"
    """The type of a parameter that is a time with a zone. If there is none, it is sent as local time."""
    null_order: Literal["last", "smallest", "largest"]
    """Where NULLs sort if a query does not say: always last, or as the smallest or the largest value."""
    has_nulls_last: bool = True
    """Whether ORDER BY takes NULLS FIRST and NULLS LAST."""
    has_full_join: bool = True
    has_fetch_options: bool = True
    """Whether WITH TIES and PERCENT may be sent."""
    has_radix_literals: bool = True
    """Whether hexadecimal and binary literals may be sent."""
    has_regexp_like: bool = True
    """Whether sqlglot's way of writing a regular expression's test works. If not, REGEXP is used."""
    log_function_bases: tuple[str, ...] = ("10", "2")
    """The bases that have a function of their own, such as LOG10."""
    truncates_integer_division: bool = False
    rounds_intervals: bool = False
    """Whether it rounds an interval such as 1.5 days to a whole number."""
    has_short_float: bool = False
    """Whether a cast to FLOAT, which is how sqlglot writes REAL, loses digits that REAL would keep."""
    needs_quotes_beyond_ascii: bool = False
    """Whether a name such as a Korean one must be quoted."""
    verbatim_functions: tuple[str, ...] = ()
    """The functions that are sent as they were written, though sqlglot would translate them."""

    # What threadframe's own queries must know.
    row_number: str = "row_number() OVER ()"
    """An expression that gives each row a different number."""
    alphanumeric_class: str = "[:alnum:]"
    """The lower-case letters and the digits, as written between a regular expression's brackets."""


DUCKDB = SqlDialect(
    name="duckdb",
    title="DuckDB",
    advice="it can also join the loaded tables",
    null_order="last",
)
POSTGRES = SqlDialect(
    name="postgres",
    title="PostgreSQL",
    advice="here 7 / 2 is 3.5, so use div or floor for a whole number",
    schemes=("postgresql", "postgres"),
    backend="postgres.Postgres",
    extra="postgres",
    password_variable="PGPASSWORD",
    password_file="~/.pgpass",
    calls_functions_as_fields=True,
    null_order="largest",
    log_function_bases=("10",),
    truncates_integer_division=True,
)
MYSQL = SqlDialect(
    name="mysql",
    title="MySQL",
    advice="quote names with backticks",
    schemes=("mysql", "mariadb"),
    backend="mysql.MySql",
    extra="mysql",
    password_variable="MYSQL_PWD",
    password_file="~/.my.cnf",
    window_sees_output_names=True,
    timestamp_type="DATETIME(6)",
    zoned_timestamp_type=None,
    null_order="smallest",
    has_nulls_last=False,
    has_full_join=False,
    has_fetch_options=False,
    has_radix_literals=False,
    has_regexp_like=False,
    rounds_intervals=True,
    has_short_float=True,
    # All but the first are MariaDB's alone.
    verbatim_functions=("UTC_DATE", "MEDIAN", "PERCENTILE_CONT", "PERCENTILE_DISC", "TO_CHAR"),
)
SPARK = SqlDialect(
    name="spark",
    title="Spark",
    advice="quote names with backticks",
    schemes=("sc",),
    options_start=";",
    options_separator=";",
    has_password_option=False,
    backend="spark.Spark",
    extra="spark",
    password_variable="SPARK_CONNECT_AUTHENTICATE_TOKEN",
    # Its TIMESTAMP is read in the session's zone, as its columns are.
    zoned_timestamp_type="TIMESTAMP",
    null_order="smallest",
    needs_quotes_beyond_ascii=True,
    row_number="monotonically_increasing_id()",
    alphanumeric_class="a-z0-9",
)

DIALECTS = {dialect.name: dialect for dialect in (DUCKDB, POSTGRES, MYSQL, SPARK)}
"""Every dialect, by sqlglot's name for it."""
DIALECTS_BY_SCHEME = {scheme: dialect for dialect in DIALECTS.values() for scheme in dialect.schemes}
