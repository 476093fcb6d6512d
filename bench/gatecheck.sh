#!/bin/sh
# Tries the regression gate in a scratch clone: ten comparisons of HEAD with
# itself must pass, and one with Fit made 20% slower must fail.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 2' INT TERM
go build -o "$work/benchgate" ./bench/cmd/benchgate
git clone -q . "$work/clone"
cd "$work/clone"

compare() {
	sh bench/compare.sh HEAD ./bench 10 "$work" -test.bench 'Fit/method=(auto|em)' -test.benchtime 30ms -workloads small \
		2>"$work/log" || { cat "$work/log" >&2; exit 2; }
	"$work/benchgate" -format markdown "$work/old.txt" "$work/new.txt" >"$work/table"
}

alarms=0
for _ in $(seq 10); do
	compare || { alarms=$((alarms + 1)); cat "$work/table" >&2; }
done

cat >ppca/planted.go <<'GO'
package ppca

import "time"

func planted() func() {
	start := time.Now()
	return func() {
		for end := time.Since(start) * 6 / 5; time.Since(start) < end; {
		}
	}
}
GO
awk '{ print } /^func Fit\(/ { print "defer planted()()" }' ppca/fit.go >"$work/fit.go"
mv "$work/fit.go" ppca/fit.go
compare || true

echo "Alarms in ten comparisons of a revision with itself: $alarms. With \`Fit\` made 20% slower:"
echo
cat "$work/table"
[ $alarms = 0 ] && grep -q REGRESSED "$work/table"
