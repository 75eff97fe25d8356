#!/usr/bin/env bash
# Runs a command beside a throw-away MariaDB server, whose URL it finds in TEST_MYSQL_URL.
#
#     scripts/with_mariadb.sh pytest tests/sql
set -euo pipefail
source "$(dirname "$0")/server_steps.sh"

PATH=$PATH:/usr/sbin
# The core package has the programs without a service that would start by itself.
command -v mariadbd >/dev/null || install_packages mariadb-server-core mariadb-client-core

folder=$(mktemp -d /tmp/threadframe-mariadb.XXXXXX)
pid=
stop() {
    [ -z "$pid" ] || { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
    rm -rf "$folder"
}
trap stop EXIT

password=$(new_password)
cat >"$folder/accounts.sql" <<SQL
DELETE FROM mysql.global_priv WHERE user = '';
FLUSH PRIVILEGES;
CREATE USER threadframe IDENTIFIED BY '$password';
GRANT ALL ON *.* TO threadframe WITH GRANT OPTION;
SQL
options=(--no-defaults --datadir="$folder/data" --user="$(id -un)" --innodb-log-file-size=16M)
mariadb-install-db "${options[@]}" --skip-test-db --skip-name-resolve >>"$folder/setup" 2>&1 ||
    { mv "$folder/setup" "$folder/log" && fail; }

port=$(free_port)
mariadbd "${options[@]}" --bind-address=127.0.0.1 --port="$port" --socket="$folder/socket" --tmpdir="$folder" \
    --skip-name-resolve --init-file="$folder/accounts.sql" --innodb-flush-log-at-trx-commit=0 \
    >"$folder/log" 2>&1 &
pid=$!
wait_for "ready for connections"

export TEST_MYSQL_URL="mysql://threadframe:$password@127.0.0.1:$port"
"$@"
