#!/bin/sh
# Usage: dist.sh FOLDER OS/ARCH...
# Writes an archive of the static command for each platform, and their checksums.
set -eu
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 2' INT TERM

fail() {
	echo "dist: $1" >&2
	exit 1
}

# notice TITLE FOLDER... prints the licences, notices and patent grants in the folders.
notice() {
	title=$1
	shift
	find "$@" -maxdepth 1 -type f ! -name '*.go' \
		\( -iname '*licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) | sort -u >"$work/found"
	[ -s "$work/found" ] || fail "$title has no licence file"
	while read -r file; do
		printf '\n==== %s: %s ====\n\n' "$title" "${file#"$1"/}"
		cat "$file"
	done <"$work/found"
}

# notices prints those of Go and of each linked module, with any that stand
# between a linked package and its module's root.
notices() {
	echo "The ppca command contains the following software."
	notice "Go $(go env GOVERSION)" "$(go env GOROOT)"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' ./cmd/ppca >"$work/packages"
	cut -d'|' -f1,2 "$work/packages" | sort -u | while IFS='|' read -r module root; do
		set -- "$root"
		[ ! -d "$root/THIRD_PARTY_LICENSES" ] || set -- "$@" "$root/THIRD_PARTY_LICENSES"
		while IFS='|' read -r owner _ folder; do
			while [ "$owner" = "$module" ] && [ "$folder" != "$root" ]; do
				set -- "$@" "$folder"
				folder=${folder%/*}
			done
		done <"$work/packages"
		notice "$module" "$@"
	done
}

# pack OS ARCH builds one archive and adds its name to the list.
pack() (
	export CGO_ENABLED=0 GOOS="$1" GOARCH="$2"
	program=$work/ppca$(go env GOEXE)
	go build -trimpath -buildvcs=true -ldflags='-s -w' -o "$program" ./cmd/ppca
	version=$(go version -m "$program" | awk '$1 == "mod" { print $3 }')
	[ "$version" != "(devel)" ] || fail "the version comes from git: build in a clone"
	notices >"$work/THIRD-PARTY-NOTICES"

	name=goppca-$version-$GOOS-$GOARCH
	archive=$name.tar.gz
	[ "$GOOS" != windows ] || archive=$name.zip
	git -c tar.umask=022 archive -o "$out/$archive" --prefix="$name/" \
		--add-file="$program" --add-file="$work/THIRD-PARTY-NOTICES" HEAD LICENSE README.md CHANGELOG.md docs examples
	echo "$archive" >>"$work/archives"
)

for platform; do
	pack "${platform%/*}" "${platform#*/}"
done
cd "$out"
sum=$(command -v sha256sum || echo shasum -a 256)
xargs $sum <"$work/archives" >SHA256SUMS
cat SHA256SUMS
