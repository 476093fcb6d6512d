#!/bin/sh
# Runs the shell steps of bench/github-actions.yml in another repository, checked
# out as GitHub checks out a pull request.
#
# usage: workflow.sh GOPPCA_URL
set -eu
workflow=$(realpath "$(dirname "$0")/../bench/github-actions.yml")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 2' INT TERM
export GOPPCA_URL="$1" RUNNER_TEMP="$work" GITHUB_STEP_SUMMARY="$work/summary"
git() { command git -c user.name=check -c user.email=check@example.com -c commit.gpgsign=false "$@"; }

# report NAME NANOSECONDS commits a benchmark that reports that time.
report() {
	printf 'package other\n\nimport "testing"\n\nfunc Benchmark%s(b *testing.B) { b.ReportMetric(%s, "ns/op") }\n' "$1" "$2" >"$1_test.go"
	git add .
	git commit -qm "$1"
}

# After the branches part, the pull request slows A and its target slows B.
git init -q -b main "$work/origin"
cd "$work/origin"
go mod init example.com/other
report A 100
report B 100
git checkout -qb pull
report A 150
git checkout -q main
report B 300
git merge -q --no-ff -m merge pull
git clone -q --depth 2 "file://$work/origin" "$work/checkout"
cd "$work/checkout"

awk '!/^          / { inside = 0 } inside; /run: \|$/ { inside = 1 }' "$workflow" >"$work/steps"
status=0
bash -e -o pipefail "$work/steps" || status=$?
[ $status = 1 ] && grep -q '1 regressed, 1 ok' "$work/summary" && grep -q '^| A.*+50.0%' "$work/summary" ||
	{ echo "workflow.sh: want status 1 with A alone regressed, got status $status" >&2; exit 1; }
