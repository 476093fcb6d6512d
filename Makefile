# make setup test   installs OpenBLAS if it is missing, and tests all three backends
# make check        runs every other check that CI does
# make dist         writes the release archives to dist/

MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod */go.mod */*/go.mod))
PYTHON_FILES = $(shell git ls-files '*.py')
QEMU ?= qemu-aarch64-static

# $(call each-module,COMMAND) runs COMMAND in every Go module.
each-module = set -e; for module in $(MODULES); do (set -x; cd $$module; $(1)); done

.NOTPARALLEL:
.PHONY: test setup check test-pure test-race test-arm64 lint lint-python check-generated

# With cgo forced on, a missing compiler or library fails the build rather than
# leaving the OpenBLAS tests out.
test:
	@$(call each-module,CGO_ENABLED=1 go test -tags openblas ./...)

setup:
	@sh backend/openblas/setup.sh

check: lint lint-python check-generated test-pure test-race test-arm64

# Only the backends differ without cgo, and make test has run the rest on each.
test-pure:
	CGO_ENABLED=0 go build ./...
	CGO_ENABLED=0 go test -short ./backend/... ./cmd/ppca
	CGO_ENABLED=0 go test -short -run 'Invariants|RandomCases' ./ppca
	CGO_ENABLED=0 go vet -tags noasm ./blas/... ./internal/isa/... ./internal/vec/... ./internal/narrow/...

# Most of package ppca's tests judge estimates, on code that these also run.
CONCURRENT_TESTS = Concurren|Worker|Invariants|Cancellation|Monitor|Stream|ClusterWithHoles|ARace|Views|Calibrat|Select|Diagnos|RandomCases

test-race:
	CGO_ENABLED=1 go test -race -short -tags openblas $$(go list ./... | grep -v -e /bench -e /goppca/ppca$$)
	CGO_ENABLED=1 go test -race -short -tags openblas -run '$(CONCURRENT_TESTS)' ./ppca

test-arm64:
	CGO_ENABLED=0 GOARCH=arm64 go test -short -exec $(QEMU) ./blas/... ./internal/vec/... ./internal/narrow/...
	CGO_ENABLED=0 GOARCH=arm64 go test -short -exec $(QEMU) -run TestSIMD ./backend

# staticcheck and govet would analyse all of Beam's dependencies, at five times
# the cost of the other linters. go test still vets that module.
lint:
	@$(call each-module,golangci-lint run $$(test $$module != beam || echo --disable staticcheck --disable govet) ./...)

lint-python:
	ruff check $(PYTHON_FILES)
	ruff format --check $(PYTHON_FILES)
	mypy --strict --ignore-missing-imports $(PYTHON_FILES)

check-generated:
	@sums() { find blas internal -type f -exec cksum {} + | sort; }; \
	before=$$(sums) && go generate ./blas && test "$$before" = "$$(sums)" || \
	{ echo "The kernels do not match blas/_gen: commit what go generate ./blas writes." >&2; exit 1; }

include bench/bench.mk cmd/ppca/cmd.mk release/release.mk
