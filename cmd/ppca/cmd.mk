PYTHON ?= python3

# Times the whole `ppca fit` process against pandas and scikit-learn. PYTHON
# needs NumPy, pandas, pyarrow and scikit-learn; TABLES picks some of the cases.
.PHONY: bench-command
bench-command:
	@dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && \
	go build -o "$$dir/ppca" ./cmd/ppca && \
	{ $(call bench_save,command.md,$(PYTHON) cmd/ppca/versus_pandas.py "$$dir/ppca" "$$dir" $(TABLES)); }

# Times streamed fits of 3 GB of .npy shards, which it writes under TMPDIR.
.PHONY: bench-stream
bench-stream:
	go test -run '^$$' -bench Shards -benchtime 1x ./cmd/ppca
