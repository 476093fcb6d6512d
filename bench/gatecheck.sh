#!/bin/sh
# Tries benchgate on a scratch project of 50 benchmarks. Each trial compares a
# commit with itself, and then with one benchmark given 15% more work. The check
# passes with at most one false alarm, and at most one miss, in 20.
#
# usage: gatecheck.sh BENCHGATE TRIALS [BENCHGATE FLAGS]
# It adds no load of its own: run it beside whatever makes the machine busy.
set -eu
gate=$(realpath "$1") trials=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 2' INT TERM
mkdir "$work/project"
cd "$work/project"

plant() { printf 'package trial\n\nvar planted = %d\n' "$1" >planted.go; }
go mod init trial 2>/dev/null
plant -1
cat >trial_test.go <<'GO'
package trial

import (
	"fmt"
	"hash/fnv"
	"testing"
)

func BenchmarkHash(b *testing.B) {
	for i := range 50 {
		size := 2000 + 200*i
		if i == planted {
			size = size * 115 / 100
		}
		data := make([]byte, size)
		b.Run(fmt.Sprint("case=", i, "/fnv"), func(b *testing.B) {
			for b.Loop() {
				fnv.New64a().Write(data)
			}
		})
	}
}
GO
git init -q
git add .
git -c user.name=trial -c user.email=trial@example.com -c commit.gpgsign=false commit -qm trial

compare() {
	"$gate" run -benchtime 2ms "$@" -args -test.cpu=1 >"$work/table" 2>"$work/log" || [ $? = 1 ] || { cat "$work/log" >&2; exit 2; }
	{ grep -v ' ok$' "$work/table" | sed '1d; /^$/d'; uptime; } >&2
	uptime | sed 's/.*average[s]*: *//; s/[, ].*//' >>"$work/loads"
	awk '$2 == "sec/op" { print $7 + 0 }' "$work/table" >>"$work/rounds"
}

alarms=0 caught=0
for trial in $(seq "$trials"); do
	plant -1
	compare "$@"
	grep -q '^PASS' "$work/table" || alarms=$((alarms + 1))
	slow=$((trial * 7 % 50))
	plant $slow
	compare "$@"
	! grep -q "^Hash/case=$slow/.*REGRESSED" "$work/table" || caught=$((caught + 1))
done

range() { sort -n "$1" | awk '{ v[NR] = $1 } END { printf "%s (%s to %s)", v[int((NR + 1) / 2)], v[1], v[NR] }'; }
cat <<END
| 50 benchmarks, on $(getconf _NPROCESSORS_ONLN) cores | |
|---|---|
| False alarms | $alarms of $trials comparisons |
| A 15% slowdown of one benchmark caught | $caught of $trials comparisons |
| Load average: median (range) | $(range "$work/loads") |
| Rounds for a benchmark: median (range) | $(range "$work/rounds") |
END
[ $((alarms * 20)) -le "$trials" ] && [ $(((trials - caught) * 20)) -le "$trials" ]
