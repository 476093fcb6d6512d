# The benchmark harness. docs/harness.md describes each target and variable.

PYTHON ?= $(firstword $(wildcard $(PEERS_ENV)/bin/python) python3)
PEERS_ENV ?= out/peers
RSCRIPTS ?= $(PEERS_ENV)/bin/Rscript,Rscript
BENCH_OUT ?= out/bench
BENCH ?= .
BENCH_TIME ?= 100ms
BENCH_COUNT ?= 10
BENCH_PACKAGE ?= ./bench
BENCH_HISTORY ?= out/history.csv
BENCH_THREADS ?= $(shell n=$$(getconf _NPROCESSORS_ONLN); t=1; while [ $$t -lt $$n ]; do echo $$t; t=$$((2 * t)); done; echo $$n)
TRIALS ?= 20
SUITES ?= fit

# The openblas backend joins in wherever a C compiler finds its libraries.
BENCH_TAGS ?= $(shell echo 'int main(){}' | $(CC) -x c - -o /dev/null -llapacke -lopenblas 2>/dev/null && echo openblas)

bench_time = -test.bench '$(value BENCH)' -test.benchtime $(BENCH_TIME) -test.timeout 0
bench_choice = $(if $(WORKLOADS),-workloads '$(WORKLOADS)') $(if $(BACKENDS),-backends '$(BACKENDS)')
bench_run = out/bin/bench.test -test.run '^$$' -test.count $(BENCH_COUNT) $(bench_time) $(bench_choice)
bench_gate = out/bin/benchgate run -base '$(BASE)' -tags '$(BENCH_TAGS)' -bench '$(value BENCH)' -benchtime $(BENCH_TIME) -rounds $(BENCH_COUNT) -out $(BENCH_OUT)
bench_gated = $(GATE_ARGS) $(BENCH_PACKAGE) -args $(bench_choice) $(BENCH_ARGS)
bench_peers = out/bin/peers -python '$(PYTHON)'

# $(call bench_save,FILE,COMMAND) shows what COMMAND prints, and keeps it only if it succeeds.
bench_save = mkdir -p $(BENCH_OUT); f=$(BENCH_OUT)/$(1); { $(2) || rm $$f.new; } | tee $$f.new && mv $$f.new $$f

.PHONY: bench bench-backends bench-threads bench-kernels bench-row bench-blas64 bench-compare \
	bench-gate-check bench-history bench-study bench-cores bench-outliers bench-peers bench-imputers bench-peers-setup bench-docs bench-publish bench-smoke bench-tools bench-gate-tools

bench-tools:
	go test -c -tags '$(BENCH_TAGS)' -o out/bin/bench.test ./bench
	go build -tags '$(BENCH_TAGS)' -o out/bin/ ./bench/cmd/study ./bench/cmd/peers ./bench/cmd/cores ./bench/cmd/imputers ./bench/cmd/outliers

bench-gate-tools:
	go build -o out/bin/ ./bench/cmd/benchgate ./bench/cmd/benchhistory

bench: bench-tools ## Run the quick set of Go benchmarks
	$(call bench_save,quick.txt,$(bench_run) $(BENCH_ARGS))
	go tool benchstat $(BENCH_OUT)/quick.txt

bench-backends: BENCH = Fit/method=(auto|em)
bench-backends: BENCH_COUNT = 6
bench-backends: BACKENDS = all
bench-backends: bench-tools ## Compare the backends
	$(call bench_save,backends.txt,$(bench_run) $(BENCH_ARGS))
	go tool benchstat -col /backend -filter .unit:sec/op $(BENCH_OUT)/backends.txt

# Each count has its own process: under -test.cpu, b.Loop takes its first sample before the count is set.
bench-threads: BENCH = Fit/method=(auto|em)
bench-threads: BENCH_COUNT = 6
bench-threads: bench-tools ## Compare thread counts from 1 to all cores
	$(call bench_save,threads.txt,(for t in $(BENCH_THREADS); do GOMAXPROCS=$$t $(bench_run) $(BENCH_ARGS) || exit; done))
	go tool benchstat -col threads -ignore /gomaxprocs -filter .unit:sec/op $(BENCH_OUT)/threads.txt

bench-kernels: BENCH = Gemm|Syrk|Eigen|SVD
bench-kernels: BENCH_COUNT = 6
bench-kernels: BACKENDS = openblas,simd
bench-kernels: bench-tools ## Compare our kernels with OpenBLAS's; KERNEL=avx2 holds both to AVX2
	$(call bench_save,kernels$(KERNEL:%=-%).txt,$(KERNEL:avx2=GOPPCA_KERNEL=avx2 OPENBLAS_CORETYPE=Haswell) $(bench_run))
	$(call bench_save,kernels$(KERNEL:%=-%).md,$(call bench_fenced,-col /backend -filter .unit:GFLOPS $(BENCH_OUT)/kernels$(KERNEL:%=-%).txt))

bench-row: BENCH = Row
bench-row: bench-tools ## Compare one row's LogProb with its two matrix-vector products
	$(call bench_save,row.txt,$(bench_run))
	$(call bench_save,row.md,$(call bench_fenced,-col /op -filter '.unit:(sec/op OR allocs/op)' $(BENCH_OUT)/row.txt))

bench-blas64: ## Time gonum's own mat.Dense.Mul before and after blas64.Use
	$(call bench_save,blas64.txt,go test ./blas -run '^$$' -bench DenseMul -count 6 -benchtime $(BENCH_TIME))
	$(call bench_save,blas64.md,$(call bench_fenced,-filter .unit:sec/op $(BENCH_OUT)/blas64.txt))

bench_fenced = (echo '```' && go tool benchstat $(1) && echo '```')

bench-compare: bench-gate-tools ## Gate the working tree against the revision BASE
	$(bench_gate) $(bench_gated)

bench-gate-check: bench-gate-tools ## Count the gate's false alarms, and its catches of a planted slowdown
	$(call bench_save,gate.md,sh bench/gatecheck.sh out/bin/benchgate $(TRIALS) $(GATE_ARGS))

# A regression, which is status 1, is recorded like any other result.
bench-history: bench-gate-tools ## Record this commit against the last one recorded, and plot the trend
	$(bench_gate) -history $(BENCH_HISTORY) $(bench_gated) || [ $$? = 1 ]
	out/bin/benchhistory -plot $(BENCH_OUT)/history.png $(BENCH_HISTORY)

bench-study: bench-tools ## Find out when EM beats the closed forms
	out/bin/study -out $(BENCH_OUT) $(BACKENDS:%=-backends %) $(STUDY_ARGS)

bench-cores: bench-tools ## Measure the serial share and load balance with 16 and 64 workers
	$(call bench_save,cores.md,out/bin/cores $(if $(WORKLOADS),-workloads '$(WORKLOADS)') $(CORES_ARGS))

bench-peers: NAME = $(SUITES)
bench-peers: bench-tools ## Time goppca beside its peers
	$(call bench_save,$(NAME).md,$(bench_peers) -suites '$(SUITES)' $(bench_choice) $(PEERS_ARGS))

bench-imputers: bench-tools ## Compare the fills of ppca impute with its peers'
	$(call bench_save,imputers.md,out/bin/imputers -python '$(PYTHON)' -rscript '$(RSCRIPTS)' $(IMPUTERS_ARGS))

bench-outliers: bench-tools ## Compare robust fits with ROBPCA
	$(call bench_save,outliers.md,out/bin/outliers $(OUTLIERS_ARGS))

bench-peers-setup: ## Install the peers from conda-forge and Debian
	[ -x $(PEERS_ENV)/bin/python ] || $(or $(shell command -v micromamba || command -v mamba || command -v conda),$(error install micromamba or conda first)) \
		create -y -p $(abspath $(PEERS_ENV)) --override-channels -c conda-forge scikit-learn pandas pyarrow \
		r-softimpute r-missforest r-pls r-mass 'libblas=*=*openblas'
	dpkg -s r-bioc-pcamethods r-cran-rrcov dataset-fashion-mnist >/dev/null 2>&1 || \
		$(if $(filter 0,$(shell id -u)),,sudo) sh -c 'apt-get update && apt-get install -y --no-install-recommends r-bioc-pcamethods r-cran-rrcov dataset-fashion-mnist'

bench-docs: ## Copy the tables and plots measured so far into docs/
	sh bench/publish.sh docs/benchmarks.md $(wildcard $(BENCH_OUT)/*.md)
	mkdir -p docs/img
	for plot in $(filter-out %/history.png,$(wildcard $(BENCH_OUT)/*.png)); do cp $$plot docs/img/ || exit; done

# The page is the list: a line that is one command in backquotes makes the table below it.
bench-publish: ## Measure every table of docs/benchmarks.md again
	sh -exc "$$(sed -n 's/^`\(make bench-[^`]*\)`$$/\1/p' docs/benchmarks.md)"
	$(MAKE) bench-docs

bench-smoke: BENCH_OUT = out/smoke
bench-smoke: bench-tools ## Run each benchmark once, and each tool, at a tiny size
	$(call bench_save,once.txt,out/bin/bench.test -test.run '^$$' -test.bench . -test.benchtime 1x -test.short -backends all)
	out/bin/study -out $(BENCH_OUT) -n 60 -k 2 -min-d 8 -max-d 64 -budget 0 -rounds 3
	out/bin/peers -suites all -workloads 200x24x3,200x24x3:missing=0.2 -budget 0 -stream 1 -python '' -rscript ''
	out/bin/outliers -draws 1 -unseen 2 -rscript ''

include docker/docker.mk
