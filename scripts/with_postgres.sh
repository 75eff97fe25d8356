#!/usr/bin/env bash
# Runs a command beside a throw-away PostgreSQL server, whose URL it finds in TEST_POSTGRES_URL.
#
#     scripts/with_postgres.sh pytest tests/service
set -euo pipefail
source "$(dirname "$0")/server_steps.sh"

programs() {
    local initdb
    initdb=$(command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
    [ -x "$initdb" ] && dirname "$(readlink -f "$initdb")"
}

if ! bin=$(programs); then
    install_packages postgresql
    bin=$(programs)
fi

folder=$(mktemp -d /tmp/threadframe-postgres.XXXXXX)
password=$(new_password)
echo "$password" >"$folder/password"
owner=(env)
if [ "$(id -u)" -eq 0 ]; then
    # PostgreSQL refuses to run as root.
    chown -R postgres "$folder"
    owner=(runuser -u postgres --)
fi

server() { (cd "$folder" && "${owner[@]}" "$bin/$1" -D "$folder/data" "${@:2}" >>"$folder/log" 2>&1); }
stop() {
    server pg_ctl stop -m immediate || true
    rm -rf "$folder"
}
trap stop EXIT

server initdb -U threadframe --pwfile "$folder/password" -A scram-sha-256 -E UTF8 --no-locale --no-sync || fail
port=$(free_port)
server pg_ctl start -w -o "-h 127.0.0.1 -p $port -c unix_socket_directories=''" || fail

export TEST_POSTGRES_URL="postgresql://threadframe:$password@127.0.0.1:$port/postgres"
"$@"
