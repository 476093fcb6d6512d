# Copy to .github/workflows/ to fail a pull request that slows a benchmark down.
name: Benchmarks
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Compare with the base
        shell: bash # sets pipefail, so that tee does not hide the verdict
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: make -s bench-compare GATE_ARGS='-format markdown' | tee -a "$GITHUB_STEP_SUMMARY"
