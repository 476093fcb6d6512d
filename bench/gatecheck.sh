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
	"math/rand"
	"slices"
	"testing"
)

var sink any

func BenchmarkTrial(b *testing.B) {
	for i := range 50 {
		repeats := 20
		if i == planted {
			repeats = 23
		}
		b.Run(fmt.Sprint("case=", i, "/", []string{"hash", "sort", "allocate"}[i%3]), func(b *testing.B) {
			text, shuffled := make([]byte, 500+20*i), rand.New(rand.NewSource(1)).Perm(50+i)
			sorted := slices.Clone(shuffled)
			work := []func(){
				func() { fnv.New64a().Write(text) },
				func() { copy(sorted, shuffled); slices.Sort(sorted) },
				func() { sink = slices.Clone(text) },
			}[i%3]
			for b.Loop() {
				for range repeats {
					work()
				}
			}
		})
	}
}
GO
git init -q
git add .
git -c user.name=trial -c user.email=trial@example.com -c commit.gpgsign=false commit -qm trial

compare() {
	GOMAXPROCS=1 "$gate" run -benchtime 300us "$@" >"$work/table" 2>"$work/log" || [ $? = 1 ] || { cat "$work/log" >&2; exit 2; }
	sed '1d; /^$/d; /  ok$/d' "$work/table" >&2
	uptime | sed 's/.*average[s]*: *//; s/[, ].*//' >>"$work/loads"
	awk '$2 == "sec/op" { print $7 + 0 }' "$work/table" >>"$work/rounds"
}

alarms=0 caught=0 bystanders=0
for trial in $(seq "$trials"); do
	plant -1
	compare "$@"
	grep -q '^PASS' "$work/table" || alarms=$((alarms + 1))
	slow=$((trial * 7 % 50))
	plant $slow
	compare "$@"
	! grep -q "^Trial/case=$slow/.*REGRESSED" "$work/table" || caught=$((caught + 1))
	! grep -v "^Trial/case=$slow/" "$work/table" | grep -q REGRESSED || bystanders=$((bystanders + 1))
done

range() { sort -n "$1" | awk '{ v[NR] = $1 } END { printf "%s (%s to %s)", v[int((NR + 1) / 2)], v[1], v[NR] }'; }
cat <<END
| 50 benchmarks, on $(getconf _NPROCESSORS_ONLN) cores | |
|---|---|
| False alarms, with no change | $alarms of $trials comparisons |
| A 15% slowdown of one benchmark caught | $caught of $trials comparisons |
| False alarms among the other 49 | $bystanders of $trials comparisons |
| Load average: median (range) | $(range "$work/loads") |
| Rounds for a benchmark: median (range) | $(range "$work/rounds") |
END
[ $((bystanders * 20)) -le "$trials" ] && [ $((alarms * 20)) -le "$trials" ] && [ $(((trials - caught) * 20)) -le "$trials" ]
