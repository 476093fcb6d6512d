# The container images. docs/docker.md describes them.

ENGINE ?= docker

.PHONY: docker docker-check

docker: ## Build the images goppca and goppca-bench
	$(ENGINE) build -f docker/Dockerfile $(DOCKER_ARGS) --target ppca -t goppca .
	$(ENGINE) build -f docker/Dockerfile $(DOCKER_ARGS) --target bench -t goppca-bench .

docker-check: ## Build and run both images with buildah, with no daemon or image registry
	sh docker/check.sh
