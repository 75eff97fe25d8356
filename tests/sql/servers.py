"""A database of its own for each test, on the servers that scripts/with_servers.sh starts."""

import json
import os
import uuid
import warnings
from contextlib import closing, suppress
from http.client import HTTPConnection
from unittest.mock import patch
from urllib.parse import urlsplit

import pandas as pd
import pyarrow as pa

VARIABLES = {"postgresql": "TEST_POSTGRES_URL", "mysql": "TEST_MYSQL_URL", "spark": "TEST_SPARK_URL"}


def make_server(kind):
    """Call `close` afterwards, which drops all that was made."""
    return {"postgresql": Postgres, "mysql": MySql, "spark": Spark}[kind](os.environ[VARIABLES[kind]])


class _Database:
    """`url` leads to `name` alone, as an account that may write there. `execute` has every right."""

    def __init__(self):
        self.name = f"test_{uuid.uuid4().hex[:16]}"
        self.password = f"pw{uuid.uuid4().hex}"

    def quote(self, name):
        return f"{self.mark}{name.replace(self.mark, self.mark * 2)}{self.mark}"

    def put(self, name, frame):
        """Makes or replaces a table."""
        table = pa.Table.from_pandas(frame, preserve_index=False)
        columns = ", ".join(f"{self.quote(field.name)} {self._type(field.type)}" for field in table.schema)
        self.execute(f"DROP TABLE IF EXISTS {self.quote(name)}")
        self.execute(f"CREATE TABLE {self.quote(name)} ({columns})")
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        self._insert(self.quote(name), [[_plain(value) for value in row] for row in rows])

    def _type(self, kind):
        if pa.types.is_decimal(kind):
            return f"DECIMAL({max(kind.precision, 18)}, {kind.scale})"
        if pa.types.is_timestamp(kind):
            return self.timestamps[bool(kind.tz)]
        plain = {"integer": "BIGINT", "floating": "DOUBLE PRECISION", "boolean": "BOOLEAN", "date": "DATE"}
        return next((sql for name, sql in plain.items() if getattr(pa.types, f"is_{name}")(kind)), "TEXT")


def _plain(value):
    return value.to_pydatetime() if isinstance(value, pd.Timestamp) else value


class Postgres(_Database):
    kind, mark, timestamps = "postgresql", '"', ("TIMESTAMP", "TIMESTAMPTZ")

    def __init__(self, admin_url):
        import psycopg

        super().__init__()
        name, parts = self.name, urlsplit(admin_url)
        path = f"options=-csearch_path%3D{name}"
        self.admin_url = f"{admin_url}{'&' if parts.query else '?'}{path}"
        self.url = f"postgresql://{name}:{self.password}@{parts.hostname}:{parts.port}{parts.path}?{path}"
        self._connection = psycopg.connect(self.admin_url, autocommit=True)
        self.execute(
            f"CREATE ROLE {name} LOGIN PASSWORD '{self.password}'; CREATE SCHEMA {name} AUTHORIZATION {name};"
            f"ALTER DEFAULT PRIVILEGES IN SCHEMA {name} GRANT ALL ON TABLES TO {name};"
            f"ALTER DEFAULT PRIVILEGES IN SCHEMA {name} GRANT ALL ON SEQUENCES TO {name}"
        )

    def execute(self, sql):
        cursor = self._connection.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def running(self, marker):
        active = self.execute("SELECT query FROM pg_stat_activity WHERE state = 'active'")
        return any(marker in query for (query,) in active)

    def disconnect(self):
        """Ends the account's connections, as a restart would, and says how many there were."""
        ending = f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE usename = '{self.name}'"
        return len(self.execute(ending))

    def close(self):
        self.disconnect()
        self.execute(f"DROP SCHEMA {self.name} CASCADE; DROP OWNED BY {self.name}; DROP ROLE {self.name}")
        self._connection.close()

    def _insert(self, name, rows):
        with self._connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


class MySql(_Database):
    kind, mark, timestamps = "mysql", "`", ("DATETIME(6)", "TIMESTAMP(6) NULL")

    def __init__(self, admin_url):
        import pymysql

        super().__init__()
        name, parts = self.name, urlsplit(admin_url)
        self.admin_url = parts._replace(path=f"/{name}").geturl()
        self.url = f"mysql://{name}:{self.password}@{parts.hostname}:{parts.port}/{name}"
        self._connection = pymysql.connect(
            host=parts.hostname,
            port=parts.port,
            user=parts.username,
            password=parts.password,
            autocommit=True,
        )
        self.title = "MariaDB" if "MariaDB" in self._connection.get_server_info() else "MySQL"
        self.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        self.execute(f"CREATE USER {name} IDENTIFIED BY '{self.password}'")
        self.execute(f"GRANT ALL ON {name}.* TO {name}")
        self.execute(f"USE {name}")

    def execute(self, sql):
        with self._connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def running(self, marker):
        return any(marker in (row[7] or "") for row in self.execute("SHOW FULL PROCESSLIST"))

    def disconnect(self):
        import pymysql

        ended = 0
        for number, user, *_ in self.execute("SHOW PROCESSLIST"):
            if user == self.name:
                with suppress(pymysql.OperationalError):
                    self.execute(f"KILL {number}")
                    ended += 1
        return ended

    def close(self):
        self.disconnect()
        self.execute(f"DROP DATABASE {self.name}")
        self.execute(f"DROP USER {self.name}")
        self._connection.close()

    def _insert(self, name, rows):
        if rows:
            marks = ", ".join(["%s"] * len(rows[0]))
            self._connection.cursor().executemany(
                f"INSERT INTO {name.replace('%', '%%')} VALUES ({marks})", rows
            )


class Spark(_Database):
    """The password is the server's token, since Spark has no accounts."""

    kind, mark, timestamps = "spark", "`", ("TIMESTAMP_NTZ", "TIMESTAMP")

    def __init__(self, admin_url):
        # pytest-xdist's workers run under `python -c`, where pyspark exits unless there is a prompt.
        with patch("sys.ps1", ">>> ", create=True), warnings.catch_warnings(action="ignore"):
            from pyspark.sql.connect.session import SparkSession

        super().__init__()
        self.url = self.admin_url = f"{admin_url};database={self.name}"
        self.password = admin_url.partition(";token=")[2].partition(";")[0]
        self.session = SparkSession(admin_url)
        self.execute(f"CREATE DATABASE {self.name}")
        self.execute(f"USE {self.name}")

    def execute(self, sql):
        return [tuple(row) for row in self.session.sql(sql).collect()]

    def put(self, name, frame):
        table = pa.Table.from_pandas(frame, preserve_index=False)
        columns = ", ".join(f"{self.quote(field.name)} {self._type(field.type)}" for field in table.schema)
        rows = self.session.createDataFrame(table, columns).coalesce(1)
        rows.write.mode("overwrite").saveAsTable(self.quote(name))

    def _type(self, kind):
        written = super()._type(kind)
        return {"TEXT": "STRING", "DOUBLE PRECISION": "DOUBLE"}.get(written, written)

    def running(self, marker):
        """By the stages of its jobs, as Spark's own status page lists them."""
        port, application = map(self.session.conf.get, ("spark.ui.port", "spark.app.id"))
        with closing(HTTPConnection("127.0.0.1", int(port), timeout=60)) as page:
            page.request("GET", f"/api/v1/applications/{application}/stages?status=active")
            return any(marker in stage["details"] for stage in json.load(page.getresponse()))

    def close(self):
        self.execute(f"DROP DATABASE {self.name} CASCADE")
        self.session.client.release_session()
        self.session.client.close()
