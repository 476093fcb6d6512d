package main

import (
	"encoding/csv"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// timed returns points at d = 16, 32, … with the given times; 0 means capped.
func timed(times ...float64) (series []point) {
	for i, t := range times {
		series = append(series, point{d: 16 << i, status: measured, seconds: t})
		if t == 0 {
			series[i].status = capped
		}
	}
	return series
}

func TestExponentIgnoresSmallSizes(t *testing.T) {
	assert.InDelta(t, 2, exponent(timed(5, 5, 1, 4, 16, 64, 0), seconds), 1e-12)
	assert.True(t, math.IsNaN(exponent(timed(1, 2, 0), seconds)))
}

func TestCrossover(t *testing.T) {
	flat := timed(4, 4, 4, 4)
	assert.Equal(t, "45.3", crossover(timed(1, 8, 2, 1), flat)) // midway from 32 to 64, on a log scale
	assert.Equal(t, "always", crossover(timed(1, 1, 1, 1), flat))
	assert.Equal(t, "not by 128", crossover(timed(1, 1, 1, 0), flat))
	assert.Equal(t, "64", crossover(timed(9, 9, 9, 0), timed(4, 4, 0, 0)))
	assert.Equal(t, "-", crossover(timed(0), timed(0)))
}

func runTiny(t *testing.T, flags string) (report string, points [][]string) {
	t.Helper()
	dir := t.TempDir()
	var out strings.Builder
	args := append(strings.Fields("-n=60 -k=2 -min-d=8 -max-d=32 -budget=0 -backends=simd "+flags), "-out="+dir)
	require.NoError(t, run(t.Context(), args, &out, io.Discard))
	assert.FileExists(t, filepath.Join(dir, "time.png"))
	f, err := os.Open(filepath.Join(dir, "points.csv"))
	require.NoError(t, err)
	defer f.Close()
	points, err = csv.NewReader(f).ReadAll()
	require.NoError(t, err)
	return out.String(), points[1:]
}

func TestEveryMethodReachesTheMaximum(t *testing.T) {
	for flags, methods := range map[string]int{"": 6, "-missing=0.1": 3} {
		report, points := runTiny(t, "-cap=1h "+flags)
		assert.Contains(t, report, "of 3 points")
		require.Len(t, points, 3*methods)
		for _, p := range points {
			require.Equal(t, "ok", p[8], p)
			shortfall, err := strconv.ParseFloat(p[11], 64)
			require.NoError(t, err)
			assert.LessOrEqual(t, shortfall, 1e-6)
		}
	}
}

func TestCapStopsAMethod(t *testing.T) {
	report, points := runTiny(t, "-cap=1ns")
	assert.Contains(t, report, "never finished")
	assert.Equal(t, []string{"capped", "capped", "skipped"}, []string{points[3][8], points[9][8], points[15][8]})
}

func TestRefusals(t *testing.T) {
	for flag, want := range map[string]string{"-k=16": "below -min-d", "-step=1": "-step", "-n=9999999": "cells", "-missing=1": "share missing", "-backends=gpu": "gpu"} {
		assert.ErrorContains(t, run(t.Context(), []string{flag, "-out=" + t.TempDir()}, io.Discard, io.Discard), want)
	}
}
