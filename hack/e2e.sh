#!/bin/sh
# Runs the end-to-end tests and the short conformance subset on a new sandbox of their own, and removes it.
# Arguments go to `go test`, and leave out the subset.
set -eu
cd "$(dirname "$0")/.."

# The name is this checkout's own, and the same on every run, so that a run clears up after one that was killed.
NESTED_SANDBOX=e2e-$(pwd | cksum | cut -d ' ' -f 1)
export NESTED_SANDBOX PATH="$PWD/bin/tools:$PATH"
trap 'bin/sandbox down' EXIT
trap 'exit 130' INT TERM

bin/sandbox down
# An unusual domain shows that nothing assumes cluster.local of the super cluster.
bin/sandbox up --domain super.test
# There is no route to a module proxy from inside.
go mod download
bin/sandbox exec -- go test -tags e2e -count=1 -timeout 40m ./test/e2e "$@"
[ $# -gt 0 ] || make --no-print-directory conformance-quick
