// Package ppcabeam fits and applies [ppca] models on Apache Beam.
//
// Rows travel as a PCollection of [Block], from [Read] or from your own
// transforms. [Fit] and [Score] go into your pipeline. Data with holes needs a
// job for each iteration, so [Driver] builds and runs pipelines of its own.
//
// The program must call beam.Init, and import the runner and the file systems
// that it uses. docs/beam.md is the manual.
package ppcabeam
