# Two images, built from the root of the repository:
#
#   docker build -f docker/Dockerfile --target ppca  -t goppca .
#   docker build -f docker/Dockerfile --target bench -t goppca-bench .
#
# GO_IMAGE and RUNTIME_IMAGE must be the same release of Debian, since the
# benchmarks are linked in one and run in the other.
ARG GO_IMAGE=docker.io/library/golang:1.26-bookworm
ARG RUNTIME_IMAGE=docker.io/library/debian:bookworm-slim
ARG STATIC_IMAGE=scratch

FROM ${GO_IMAGE} AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-static
RUN mkdir -p /image/data && mkdir -m 1777 /image/tmp && chown 65532:65532 /image/data \
 && CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /image/ppca ./cmd/ppca

FROM source AS build-openblas
RUN apt-get update && apt-get install -y --no-install-recommends libopenblas-dev liblapacke-dev
RUN export CGO_ENABLED=1 \
 && go build -trimpath -tags openblas -o /out/ ./cmd/ppca ./bench/cmd/... golang.org/x/perf/cmd/benchstat \
 && go test -c -trimpath -tags openblas -o /out/bench ./bench

# The benchmarks, their tools and the command, with all three backends.
FROM ${RUNTIME_IMAGE} AS bench
RUN apt-get update && apt-get install -y --no-install-recommends libopenblas0-pthread liblapacke \
 && rm -rf /var/lib/apt/lists/* && install -d -o 65532 -g 65532 /data
COPY --from=build-openblas /out/ /usr/local/bin/
USER 65532:65532
WORKDIR /data
CMD ["bench", "-test.run=^$", "-test.bench=.", "-test.benchtime=100ms", "-backends=simd,openblas"]

# The static command. It comes last, which makes it the default target.
FROM ${STATIC_IMAGE} AS ppca
COPY --from=build-static /image/ /
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["/ppca"]
CMD ["--help"]
