#!/bin/sh
# Builds both images with buildah and runs them. The base images are made here,
# from this machine's Debian mirror, Go toolchain and certificates. Needs root,
# buildah and debootstrap, and leaves no image behind.
set -eu
cd "$(dirname "$0")/.."

suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # apt expands it
mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $suite" | head -n 1)}
[ -n "$mirror" ] || { echo "check.sh: apt knows no Debian mirror: run apt-get update, or set MIRROR" >&2; exit 2; }

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 2' INT TERM
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }

debootstrap --variant=minbase "$suite" "$work/root" "$mirror" >&2
base=$(buildah from scratch)
buildah add -q "$base" "$work/root" /
buildah add -q "$base" /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
buildah config --env PATH=/usr/local/go/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
buildah commit -q "$base" localhost/debian
buildah run "$base" -- sh -c 'apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev' >&2
buildah add -q "$base" "$(realpath "$(go env GOROOT)")" /usr/local/go
buildah config --env "GOPROXY=$(go env GOPROXY)" "$base"
buildah commit -q --rm "$base" localhost/golang

# The builds share this machine's Go caches, which saves compiling everything twice.
mkdir -p "$(go env GOCACHE)" "$(go env GOMODCACHE)"
for target in ppca bench; do
	buildah build --pull-never -f docker/Dockerfile --target $target -t localhost/$target \
		-v "$(go env GOCACHE):/root/.cache/go-build" -v "$(go env GOMODCACHE):/root/go/pkg/mod" \
		--build-arg GO_IMAGE=localhost/golang --build-arg RUNTIME_IMAGE=localhost/debian .
done

set -x
static=$(buildah from --pull-never localhost/ppca)
buildah add -q "$static" examples/digits.csv /digits.csv
buildah run "$static" -- /ppca fit /digits.csv -k 10 --drop digit -o model.json
[ "$(stat -c %u "$(buildah mount "$static")/data/model.json")" = 65532 ]

bench=$(buildah from --pull-never localhost/bench)
[ "$(buildah run "$bench" -- id -u)" = 65532 ]
buildah run "$bench" -- bench -test.run '^$' -test.bench 'Fit/method=auto' -test.benchtime 1x -test.short -backends simd,gonum,openblas
buildah run "$bench" -- study -n 60 -k 2 -min-d 8 -max-d 32 -budget 0
echo "Both images work."
