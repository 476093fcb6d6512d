package table

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func randomBlock(n, d int) *Block {
	rng := rand.New(rand.NewPCG(1, 1))
	b := &Block{Rows: n, Width: d, Values: make([]float64, n*d)}
	for i := range b.Values {
		b.Values[i] = 5 * rng.NormFloat64()
	}
	return b
}

func featureColumns(d int) []Column {
	columns := make([]Column, d)
	for j := range columns {
		columns[j] = Column{Name: defaultName(j), Index: j}
	}
	return columns
}

func BenchmarkReadText(b *testing.B) {
	for _, c := range []struct {
		name         string
		n, d, digits int
		quote        string
	}{{"short", 40000, 100, 5, ""}, {"full", 40000, 100, -1, ""}, {"quoted", 40000, 100, 5, `"`}, {"narrow", 1000000, 4, 5, ""}, {"wide", 200, 50000, 5, ""}} {
		b.Run(c.name, func(b *testing.B) {
			var text []byte
			for j := range c.d {
				text = append(append(text, defaultName(j)...), ',')
			}
			for i, x := range randomBlock(c.n, c.d).Values {
				if i%c.d == 0 {
					text[len(text)-1] = '\n'
				}
				text = append(strconv.AppendFloat(append(text, c.quote...), x, 'f', c.digits, 64), c.quote+","...)
			}
			text[len(text)-1] = '\n'
			b.SetBytes(int64(len(text)))
			var block Block
			for b.Loop() {
				r, err := Open([]Input{Stream("text", bytes.NewReader(text))}, Options{})
				for err == nil {
					err = r.Read(&block)
				}
				require.ErrorIs(b, err, io.EOF)
			}
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	block := randomBlock(5000, 100)
	for _, name := range []string{"out.csv", "out.parquet"} {
		b.Run(name, func(b *testing.B) {
			w, err := NewWriter(io.Discard, name, featureColumns(block.Width), WriteOptions{})
			require.NoError(b, err)
			b.SetBytes(int64(8 * len(block.Values)))
			for b.Loop() {
				require.NoError(b, w.Write(block))
			}
			require.NoError(b, w.Close())
		})
	}
}
