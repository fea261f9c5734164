# shellcheck shell=bash
# Tests as shell commands, reported in TAP. A script that uses this runs in the source tree, and has a scratch
# folder.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
scratch=$(mktemp -d)
checks=0
failures=0
trap 'rm -rf "$scratch"; echo "1..$checks"; exit $((failures != 0))' EXIT

# check NAME COMMAND...: the first command that fails inside a function fails the test.
check() {
    local name=$1 status
    shift
    (
        set -e
        "$@"
    ) >"$scratch/.output" 2>&1
    status=$?
    checks=$((checks + 1))
    if [ $status = 0 ]; then
        echo "ok $checks - $name"
    else
        failures=$((failures + 1))
        echo "not ok $checks - $name"
        tail -n 200 "$scratch/.output" | sed 's/^/# /'
    fi
}

# Fails, and shows them, if a command prints any lines.
prints_nothing() {
    local output
    output=$("$@" || true)
    printf '%s\n' "$output"
    [ -z "$output" ]
}
