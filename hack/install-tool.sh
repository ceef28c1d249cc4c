#!/bin/sh
# install-tool.sh NAME: puts a pinned development tool into bin/tools. It comes from conda-forge where micromamba is
# present, which takes seconds, and is otherwise built from its Go module.
set -eu
cd "$(dirname "$0")/.."

case "$1" in
golangci-lint) package=golangci-lint version=2.12.2 source=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
helm) package=kubernetes-helm version=4.2.0 source=helm.sh/helm/v4/cmd/helm ;;
*)
	echo "unknown tool: $1" >&2
	exit 2
	;;
esac

mkdir -p bin/tools
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
if command -v micromamba >/dev/null &&
	micromamba create --quiet --yes --prefix "$prefix/env" --override-channels --channel conda-forge --no-deps "$package=$version"; then
	install "$prefix/env/bin/$1" "bin/tools/$1"
else
	GOBIN="$PWD/bin/tools" go install "$source@v$version"
fi
