#!/bin/sh
# Installs what the openblas backend links against, unless it is already there.
set -eu

packages="gcc libc6-dev libopenblas-dev liblapacke-dev"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

links() {
	echo 'char openblas_get_config(), LAPACKE_dsyevr_work();
int main(void) { return openblas_get_config() + LAPACKE_dsyevr_work(); }' >"$scratch/probe.c"
	${CC:-cc} "$scratch/probe.c" -o "$scratch/probe" ${CGO_LDFLAGS:-} -llapacke -lopenblas 2>"$scratch/log"
}

fail() {
	cat "$scratch/log" >&2
	echo "setup: $1" >&2
	echo "Without OpenBLAS, 'go test ./...' tests the other two backends." >&2
	exit 1
}

links && exit 0

command -v apt-get >/dev/null ||
	fail "install a C compiler, OpenBLAS and LAPACKE, and name their directory in CGO_LDFLAGS (see docs/backends.md)"
sudo=
if [ "$(id -u)" -ne 0 ]; then
	command -v sudo >/dev/null || fail "as root, run: apt-get install $packages"
	sudo=sudo
fi
$sudo apt-get update
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $packages
links || fail "OpenBLAS and LAPACKE are installed, but do not link"
