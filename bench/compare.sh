#!/bin/sh
# Benchmarks a git revision and the working tree in alternation, so that a drift
# in the machine's speed falls on both, and writes OUT/old.txt and OUT/new.txt.
#
# usage: compare.sh BASE PACKAGE_DIR ROUNDS OUT [test binary flags]
# GOFLAGS reaches both builds.
set -eu
base=$1 package=$2 rounds=$3 out=$4
shift 4

commit=$(git rev-parse --quiet --verify "$base^{commit}") || { echo "compare.sh: $base is not a commit" >&2; exit 2; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 2' INT TERM
mkdir -p "$work/old" "$out"
git archive "$commit" | tar -x -C "$work/old"
ln -s "$PWD" "$work/new"

for side in old new; do
	go -C "$work/$side" test -c -trimpath -o "$work/$side.test" "$package"
	[ -f "$work/$side.test" ] || { echo "compare.sh: the $side revision has no benchmarks in $package" >&2; exit 2; }
	: >"$out/$side.txt"
done

order="old new"
for round in $(seq "$rounds"); do
	echo "round $round of $rounds" >&2
	for side in $order; do
		(cd "$work/$side/$package" && "$work/$side.test" -test.run '^$' "$@" 2>&1 || echo FAIL) >>"$out/$side.txt"
	done
	order="${order#* } ${order% *}"
done
