#!/bin/sh
# install-tool.sh NAME: puts a pinned development tool into bin/tools. It comes from conda-forge where micromamba is
# present, which takes seconds, and is otherwise built from its Go module.
set -eu
cd "$(dirname "$0")/.."

case "$1" in
golangci-lint) package=golangci-lint version=2.12.2 source=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
helm) package=kubernetes-helm version=4.2.0 source=helm.sh/helm/v4/cmd/helm ;;
# Their modules cannot be built by go install.
weed) package=seaweedfs version=4.18 source= ;;
traefik) package=traefik version=3.7.1 source= ;;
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
elif [ -z "$source" ]; then
	echo "$1 comes from conda-forge: install micromamba, or put $package $version at bin/tools/$1" >&2
	exit 1
else
	GOBIN="$PWD/bin/tools" go install "$source@v$version"
fi
