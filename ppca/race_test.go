//go:build race

package ppca_test

const raceDetector = true
