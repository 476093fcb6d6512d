#!/bin/sh
# Installs the last commit in each way that docs/install.md gives, outside the
# checkout, and checks that each finds the known maximum of one likelihood.
# Needs linux/amd64, OpenBLAS and qemu-user-static.
set -eu
cd "$(dirname "$0")/.."

module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 2' INT TERM

fail() {
	echo "check.sh: $1" >&2
	exit 1
}

git clone -q . "$work/goppca"
cd "$work"

# These rows have the variances 3, 4/3 and 1/3, so at k = 1 the noise is 5/6.
printf 'a,b,c\n3,0,0\n-3,0,0\n0,2,0\n0,-2,0\n0,0,1\n0,0,-1\n' >axes.csv

# job BACKEND EXAMPLES COMMAND... fits and applies models with an installed command.
job() {
	backend=$1 examples=$2
	shift 2
	"$@" --version
	"$@" fit axes.csv -k 1 --backend "$backend" --json | tr -d ' \n' >summary.json
	grep -q "\"backend\":\"$backend\".*\"noise_variance\":0.8333333333" summary.json || fail "$*: $(cat summary.json)"
	"$@" fit "$examples/digits.csv" -k 10 --drop digit --backend "$backend" -q -o model.json >/dev/null
	[ "$("$@" transform model.json "$examples/digits.csv" -q | wc -l)" -eq 1798 ] || fail "$*: rows are lost"
}

echo "== From the archives"
make -s -C goppca dist PLATFORMS='linux/amd64 linux/arm64'
(cd goppca/dist && sha256sum -c SHA256SUMS)
for arch in amd64 arm64; do
	mkdir $arch
	tar -xzf goppca/dist/*-linux-$arch.tar.gz -C $arch --strip-components 1
	grep -q '^==== gonum.org/v1/gonum@' $arch/THIRD-PARTY-NOTICES || fail "$arch: gonum's licence is missing"
	! ldd $arch/ppca >/dev/null 2>&1 || fail "$arch: the command is not static"
done
amd64/ppca --version | grep -q '^ppca v[0-9]' || fail "the version is not stamped"
job simd amd64/examples amd64/ppca
job simd arm64/examples "${QEMU:-qemu-aarch64-static}" arm64/ppca

echo "== With go install, in a clone"
GOBIN=$work/clone go install -C goppca ./cmd/ppca
job simd goppca/examples clone/ppca

# A module cache of its own keeps this commit out of the user's, which supplies
# the dependencies.
from_git_url() {
	GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
	export GOPROXY GOPRIVATE="$module" GOMODCACHE="$work/modules" GOFLAGS='-modcacherw -trimpath'
	export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$work/goppca.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
}

echo "== With go install, from a git URL"
(
	from_git_url
	CGO_ENABLED=0 GOBIN=$work/pure go install "$module/cmd/ppca@latest"
	CGO_ENABLED=1 GOBIN=$work/openblas go install -tags openblas "$module/cmd/ppca@latest"
)
job simd goppca/examples pure/ppca
job openblas goppca/examples openblas/ppca

echo "== As a library"
mkdir app
cd app
cat >main.go <<END
package main

import (
	"context"
	"fmt"
	"log"

	"$module/ppca"
	"gonum.org/v1/gonum/mat"
)

func main() {
	x := mat.NewDense(6, 3, []float64{3, 0, 0, -3, 0, 0, 0, 2, 0, 0, -2, 0, 0, 0, 1, 0, 0, -1})
	m, err := ppca.Fit(context.Background(), x, 1, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.10f\n", m.NoiseVariances()[0])
}
END
go mod init example.com/app
go mod edit -replace "$module=../goppca"
go mod tidy
CGO_ENABLED=0 go build -trimpath
[ "$(./app)" = 0.8333333333 ] || fail "the library gives $(./app)"
linked=$(go version -m app | awk '$1 == "dep" { printf "%s ", $2 }')
[ "$linked" = "$module golang.org/x/sys gonum.org/v1/gonum " ] || fail "the library links $linked"

cd "$work"
mkdir pipeline tmp
cat >pipeline/main.go <<END
package main

import ppcabeam "$module/beam"

var _ = ppcabeam.Fit

func main() {}
END

# beam_job COMMAND fits the rows on Prism.
beam_job() {
	TMPDIR=$work/tmp "$1" --input "$work/axes.csv" --k 1 --output beam.json
	tr -d ' \n' <beam.json | grep -q '"noise_variance":\[*0.8333333333' || fail "$1: $(cat beam.json)"
	[ -z "$(ls -A "$work/tmp")" ] || fail "$1 leaves temporary files"
}

echo "== Beam, beside a clone"
cp -r pipeline beside
(
	cd beside
	export GOFLAGS=-trimpath # so that the next route can reuse what this one compiles
	go mod init example.com/pipeline
	go mod edit -replace "$module=../goppca" -replace "$module/beam=../goppca/beam"
	go mod tidy
	go build
	GOBIN=$PWD go install -C ../goppca/beam ./cmd/ppca-beam
	beam_job ./ppca-beam
)

echo "== Beam, from a git URL"
(
	from_git_url
	cd pipeline
	go mod init example.com/pipeline
	go mod edit -exclude "$module@v0.0.0"
	go get "$module@latest" "$module/beam/...@latest"
	go build
	GOBIN=$PWD go install "$module/beam/cmd/ppca-beam"
	beam_job ./ppca-beam
)

echo "== The gate's workflow, in another repository"
sh goppca/release/workflow.sh "file://$work/goppca"
echo "Every way to install works."
