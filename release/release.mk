# Releases. docs/install.md describes them.

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: dist install-check

dist: ## Write an archive for each platform, and their checksums, to dist/
	sh release/dist.sh dist $(PLATFORMS)

install-check: ## Try each way to install the last commit, from outside the checkout
	QEMU='$(QEMU)' sh release/check.sh
