#!/bin/sh
# Runs each fuzz test for the time in the first argument, as go test takes only one at a time.
set -eu
cd "$(dirname "$0")/.."

git grep --untracked -o '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | while IFS=: read -r file declaration; do
	go test -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1" "./$(dirname "$file")" </dev/null
done
