#!/bin/sh
# Runs the end-to-end tests and the short conformance subset on a new sandbox of their own, and removes it.
# Arguments go to `go test`, and leave out the subset. With --long first, the long tests run instead; with
# --targets first, the sandbox has a second cluster.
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
if [ "${1-}" = --long ]; then
	shift
	for part in gateway-api oidc-issuer; do go -C hack/parts/$part mod download; done
	bin/sandbox kubernetes
	bin/sandbox exec -- go test -tags e2e,long -count=1 -timeout 2h -v ./test/e2e -run TestLong "$@"
	exit
fi
if [ $# = 0 ]; then
	bin/sandbox exec -- go test -tags e2e -count=1 -timeout 40m ./test/e2e -skip '^TestChaos$'
	make --no-print-directory conformance-quick
	# This comes last, as the other tests count on all nodes being the super cluster's.
	set -- --targets -run '^TestChaos$|^TestTargets$/^a_pod_works_as_at_home$'
fi
tags=e2e
if [ "$1" = --targets ]; then
	shift
	tags=e2e,targets
	bin/sandbox up --targets 1
fi
bin/sandbox exec -- go test -tags $tags -count=1 -timeout 40m ./test/e2e "$@"
