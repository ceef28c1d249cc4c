#!/bin/sh
# Puts promtool into bin/tools: the one on PATH, or else Debian's. Its module cannot be built by go install, and
# conda-forge's Prometheus lacks it. The package is only unpacked, as installing it would start a server.
set -eu
cd "$(dirname "$0")/.."
mkdir -p bin/tools
target=$PWD/bin/tools/promtool

if found=$(command -v promtool); then
	exec install "$found" "$target"
fi
if ! command -v apt-get >/dev/null; then
	echo "put promtool, from Prometheus, on PATH" >&2
	exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir -p lists/partial cache
apt() { apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o "APT::Sandbox::User=$(id -un)" "$@"; }
# One unreachable source fails the update, and the package may still be had from another.
apt update || true
# It has a package of its own from Debian 13.
apt download promtool 2>/dev/null || apt download prometheus
dpkg-deb --extract ./*.deb files
install files/usr/bin/promtool "$target"
