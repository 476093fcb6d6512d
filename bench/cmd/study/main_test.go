package main

import (
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func runTiny(t *testing.T, flags string) (report, dir string, err error) {
	dir = t.TempDir()
	var out strings.Builder
	args := append(strings.Fields("-n=60 -k=2 -min-d=8 -max-d=32 -budget=0 -rounds=3 -backends=simd "+flags), "-out="+dir)
	err = (&study{share: func() float64 { return 0.5 }}).run(t.Context(), args, &out, io.Discard)
	return out.String(), dir, err
}

func readRows(t *testing.T, dir, name string) [][]string {
	f, err := os.Open(filepath.Join(dir, name))
	require.NoError(t, err)
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	require.NoError(t, err)
	return rows[1:]
}

func TestEveryMethodReachesTheMaximum(t *testing.T) {
	for flags, count := range map[string]int{"": 3*7 + 2*4, "-missing=0.1": 3 * 3} { // the map has 15 × 8 and 15 × 32
		report, dir, err := runTiny(t, "-cap=1h "+flags)
		require.NoError(t, err)
		assert.Contains(t, report, "got 50% of its processors")
		assert.FileExists(t, filepath.Join(dir, "time.png"))
		points := readRows(t, dir, "points.csv")
		if flags == "" {
			assert.FileExists(t, filepath.Join(dir, "map.png"))
			points = append(points, readRows(t, dir, "map.csv")...)
		}
		require.Len(t, points, count)
		for _, p := range points {
			require.Equal(t, "ok", p[8], p)
			shortfall, err := strconv.ParseFloat(p[11], 64)
			require.NoError(t, err)
			assert.LessOrEqual(t, shortfall, 1e-6)
		}
	}
}

func TestCapStopsAMethod(t *testing.T) {
	report, dir, err := runTiny(t, "-cap=1ns")
	require.NoError(t, err)
	assert.Contains(t, report, "could not be compared within the cap")
	points := readRows(t, dir, "points.csv")
	assert.Equal(t, []string{"capped", "capped", "skipped"}, []string{points[3][8], points[10][8], points[17][8]})
}

func TestRefusals(t *testing.T) {
	for flag, want := range map[string]string{
		"-k=16": "below -min-d", "-step=1": "-step", "-n=999999999": "cells", "-missing=1": "share missing", "-backends=gpu": "gpu", "-rounds=1": "at least 3",
	} {
		_, _, err := runTiny(t, flag)
		assert.ErrorContains(t, err, want)
	}
}
