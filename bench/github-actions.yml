# Copy to .github/workflows/ in any Go repository, to fail a pull request that
# slows a benchmark down. Set the repository variable GOPPCA_URL to a git URL of
# goppca that the runner can clone.
name: Benchmarks
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    defaults:
      run:
        shell: bash # sets pipefail, so that tee does not hide the verdict
    steps:
      - uses: actions/checkout@v4 # the pull request, merged into its target
        with:
          fetch-depth: 2 # and that merge's parents
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Install benchgate
        env:
          GOPPCA_URL: ${{ vars.GOPPCA_URL }}
          GOTOOLCHAIN: auto # benchgate may need a newer Go than this repository does
        run: |
          git clone --quiet --depth 1 -- "${GOPPCA_URL:?set this repository variable}" "$RUNNER_TEMP/goppca"
          go build -C "$RUNNER_TEMP/goppca" -o "$RUNNER_TEMP/benchgate" ./bench/cmd/benchgate
      - name: Compare with the target branch
        run: |
          "$RUNNER_TEMP/benchgate" run -base HEAD^1 -format markdown ./... | tee -a "$GITHUB_STEP_SUMMARY"
