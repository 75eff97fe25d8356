#!/usr/bin/env bash
# Runs a command beside throw-away PostgreSQL, MariaDB and Spark servers.
#
#     scripts/with_servers.sh make test
set -euo pipefail
here=$(dirname "$0")
source "$here/server_steps.sh"

exec bash "$here/with_postgres.sh" bash "$here/with_mariadb.sh" bash "$here/with_spark.sh" "$@"
