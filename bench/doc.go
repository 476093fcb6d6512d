// Package bench holds the Go benchmarks of kernels, fits and model verbs.
//
//	go test -run '^$' -bench . ./bench -backends all -workloads tall,holes
//
// With -short every size is tiny. docs/harness.md describes the make targets.
package bench
