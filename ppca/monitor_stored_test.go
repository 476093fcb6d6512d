package ppca_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca"
)

func TestMonitorResumesExactly(t *testing.T) {
	eachKind(t, 7, func(t *testing.T, p *plant, opt ppca.Options) {
		whole, resumed := p.monitor(t, 200, 2, 100, opt), new(ppca.Monitor)
		for i := range 600 {
			if i%37 == 0 {
				data, err := json.Marshal(whole)
				require.NoError(t, err)
				resumed = new(ppca.Monitor)
				require.NoError(t, json.Unmarshal(data, resumed))
			}
			if i == 200 {
				p.noise = 20
			}
			row := p.row()
			require.Equal(t, observe(t, whole, row), observe(t, resumed, row), "row %d", i)
		}
		assert.EqualValues(t, 600, resumed.Rows())
		assert.Greater(t, floats.Sum(resumed.Model().NoiseVariances()), 1000.0, "the change was learnt")
	})
}

func TestStoredMonitor(t *testing.T) {
	p := newPlant(1, 5, 1)
	p.edit = func(row []float64) { row[4] = 1 }
	p.holes = 0.1
	x := p.rows(700)
	// The file is from the middle of an incident that lasts.
	x.Apply(func(i, j int, v float64) float64 { return v + float64(i/350*j*j*5) }, x)
	data := stored(t, "monitor-v1.bin", func() ([]byte, error) {
		m, err := ppca.NewMonitor(calibrate(t, rowsOf(x, 0, 200), 1, ppca.CalibrateOptions{Options: ppca.Options{Scale: true}}), 100)
		require.NoError(t, err)
		for i := 200; i < 400; i++ {
			observe(t, m, x.RawRowView(i))
		}
		return m.MarshalBinary()
	})
	var m ppca.Monitor
	require.NoError(t, m.UnmarshalBinary(data))
	assert.EqualValues(t, 200, m.Rows())
	got := []float64{calibrationOf(t, m.Model()).Threshold}
	for i := 400; i < 700; i++ {
		if a := observe(t, &m, x.RawRowView(i)); i%30 == 0 {
			got = append(got, a.LogProb, a.T2+a.Residual)
		}
	}
	requireRecorded(t, "monitor-v1", got)
}

func TestMonitorRefusals(t *testing.T) {
	p := newPlant(1, 5, 1)
	m := p.monitor(t, 100, 1, 50, ppca.Options{})
	_, err := ppca.NewMonitor(fit(t, p.rows(50), 1, ppca.Options{}), 100)
	assert.ErrorContains(t, err, "not calibrated")
	for _, halfLife := range []float64{0, 15, nan, math.Inf(1)} {
		_, err = ppca.NewMonitor(m.Model(), halfLife)
		assert.ErrorContains(t, err, "at least 16")
	}
	_, err = new(ppca.Monitor).Observe(p.row())
	assert.ErrorContains(t, err, "NewMonitor")

	before, err := m.MarshalBinary()
	require.NoError(t, err)
	_, err = m.Observe32([]float32{1})
	assert.ErrorContains(t, err, "the model takes 5")
	for _, x := range []float64{math.Inf(-1), 1e146} {
		_, err = m.Observe([]float64{0, 0, x, 0, 0})
		var cell *ppca.CellError
		require.ErrorAs(t, err, &cell)
		assert.Equal(t, 2, cell.Column)
	}
	later, flipped := bytes.Clone(before), bytes.Clone(before)
	later[len("goppca monitor\n")], flipped[len(before)/2] = 99, ^before[len(before)/2]
	for want, data := range map[string][]byte{"version 99": later, "damaged": flipped, "cut short": before[:200], "another kind": saved(t, m.Model())} {
		assert.ErrorContains(t, m.UnmarshalBinary(data), want)
	}
	after, err := m.MarshalBinary()
	require.NoError(t, err)
	assert.Equal(t, before, after, "a failure changes nothing")
	assert.Equal(t, 1.0, observe(t, m, []float64{nan, nan, nan, nan, nan}).PValue)
}

// A state that loads, however it was altered, takes rows without a panic.
func FuzzMonitorState(f *testing.F) {
	sound, err := os.ReadFile("testdata/monitor-v1.bin")
	require.NoError(f, err)
	f.Add(uint16(0), []byte{})
	f.Add(uint16(len(sound)-20), []byte{0xfe, 0xf0, 0x7f})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		data := bytes.Clone(sound[:len(sound)-crc32.Size])
		copy(data[int(at)%len(data):], patch)
		var m ppca.Monitor
		if m.UnmarshalBinary(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))) != nil {
			return
		}
		p := newPlant(1, 5, 1)
		for range 150 {
			if _, err := m.Observe(p.row()); err != nil {
				require.NotContains(t, err.Error(), "panic")
			}
		}
		require.NotNil(t, m.Model())
	})
}
