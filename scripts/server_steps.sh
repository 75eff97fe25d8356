# Steps that the with_*.sh scripts share.

if [ $# -eq 0 ]; then
    echo "usage: $0 COMMAND [ARGUMENT...]" >&2
    exit 2
fi

install_packages() {
    local admin=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" -eq 0 ] || admin=(sudo "${admin[@]}")
    "${admin[@]}" apt-get update -qq >&2
    "${admin[@]}" apt-get install -y -qq --no-install-recommends "$@" >&2
}

new_password() { od -An -N12 -tx1 /dev/urandom | tr -d ' \n'; }

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

fail() {
    cat "$folder/log" >&2
    exit 1
}

# Waits until the log of the server, whose process is $pid, says this.
wait_for() {
    local deadline=$((SECONDS + 600))
    until grep -qs "$1" "$folder/log"; do
        kill -0 "$pid" 2>/dev/null && [ $SECONDS -lt $deadline ] || fail
        sleep 0.2
    done
}
