#!/bin/sh
# Runs each fuzz test for the time in the first argument, as go test takes only one at a time.
set -eu
cd "$(dirname "$0")/.."

# go test -fuzz would compile all of Kubernetes again to instrument it. This instruments only our own packages.
instrument="-gcflags=$(go list -m)/...=-d=libfuzzer"
program=$PWD/bin/tools/fuzz.test corpus=$(go env GOCACHE)/fuzz/nested
git grep --untracked -o '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | while IFS=: read -r file declaration; do
	package=$(dirname "$file")
	echo "$package: ${declaration#func }"
	go test -c "$instrument" -o "$program" "./$package"
	(cd "$package" && "$program" -test.run '^$' -test.fuzz "^${declaration#func }\$" -test.fuzztime "$1" -test.fuzzcachedir "$corpus/$package") </dev/null
done
