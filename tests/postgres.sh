# shellcheck shell=bash
# Starts a temporary Postgres server, which is stopped and deleted when the sourcing script exits.

postgres_dir=

# Postgres does not run as root.
run_unprivileged() {
    if ((EUID == 0)); then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

stop_postgres() {
    [[ -n $postgres_dir ]] || return 0
    if [[ -e $postgres_dir/data/postmaster.pid ]]; then
        run_unprivileged "$(command -v pg_ctl)" stop --silent --pgdata "$postgres_dir/data" --mode immediate || true
    fi
    rm -rf "$postgres_dir"
}

# start_postgres [OPTION…]  sets postgres_url.
# The server listens only on a Unix socket in postgres_dir, so it needs no free port and no password.
start_postgres() {
    postgres_dir=$(mktemp -d /tmp/steadycert-postgres.XXXXXX)
    if ((EUID == 0)); then chown nobody "$postgres_dir"; fi
    run_unprivileged "$(command -v initdb)" --pgdata "$postgres_dir/data" --username steadycert --auth trust \
        --encoding UTF8 --locale C --no-sync >/dev/null
    run_unprivileged "$(command -v pg_ctl)" start --silent --wait --pgdata "$postgres_dir/data" \
        --log "$postgres_dir/log" \
        --options "-k $postgres_dir -p 5432 -c listen_addresses= $*" ||
        { cat "$postgres_dir/log" >&2 && return 1; }
    # shellcheck disable=SC2034
    postgres_url="postgres://steadycert@localhost:5432/postgres?host=$postgres_dir"
}

trap stop_postgres EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
