#!/usr/bin/env bash
# Runs a command beside a throw-away PostgreSQL server, whose URL it finds in TEST_POSTGRES_URL.
#
#     scripts/with_postgres.sh pytest tests/service
set -euo pipefail

if [ $# -eq 0 ]; then
    echo "usage: $0 COMMAND [ARGUMENT...]" >&2
    exit 2
fi

programs() {
    local initdb
    initdb=$(command -v initdb || printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
    [ -x "$initdb" ] && dirname "$(readlink -f "$initdb")"
}

if ! bin=$(programs); then
    admin=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" -eq 0 ] || admin=(sudo "${admin[@]}")
    "${admin[@]}" apt-get update -qq >&2
    "${admin[@]}" apt-get install -y -qq --no-install-recommends postgresql >&2
    bin=$(programs)
fi

folder=$(mktemp -d /tmp/threadframe-postgres.XXXXXX)
password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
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
fail() {
    cat "$folder/log" >&2
    exit 1
}

server initdb -U threadframe --pwfile "$folder/password" -A scram-sha-256 -E UTF8 --no-locale --no-sync || fail
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
server pg_ctl start -w -o "-h 127.0.0.1 -p $port -c unix_socket_directories=''" || fail

export TEST_POSTGRES_URL="postgresql://threadframe:$password@127.0.0.1:$port/postgres"
"$@"
