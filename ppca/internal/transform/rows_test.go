package transform

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca/internal/data"
)

func TestARowEntersAsItsCellsDo(t *testing.T) {
	kinds := []Map{{Curve: Log}, {Curve: Log, Shift: 1}, {Curve: Log, From: 0.5, To: 2}, {Curve: Sqrt}, {Curve: Asinh}, {Shift: 3}, {}}
	rng := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		d := 1 + rng.IntN(300)
		maps, row := make([]Map, d), make([]float64, d)
		decades, lean := math.Pow(140, rng.Float64()), float64(rng.IntN(3)) // products of slopes overflow and underflow
		for j := range row {
			maps[j], row[j] = kinds[rng.IntN(len(kinds))], math.Pow(10, decades*(rng.Float64()-lean/2))
			if rng.IntN(10) == 0 {
				row[j] = []float64{math.NaN(), 1, 1e-308}[rng.IntN(3)]
			}
		}
		set, err := NewSet(maps, d)
		if err != nil {
			t.Fatal(err)
		}
		entered := slices.Clone(row)
		if err := set.Enter(entered, 0); err != nil {
			t.Fatal(err)
		}
		var jacobian, size float64
		for j, x := range row {
			if math.IsNaN(x) != math.IsNaN(entered[j]) {
				t.Fatalf("%+v takes %g to %g", maps[j], x, entered[j])
			} else if math.IsNaN(x) {
				continue
			}
			if want := maps[j].Apply(x); !(math.Abs(entered[j]-want) <= 1e-15*math.Abs(want)) {
				t.Fatalf("%+v takes %g to %g, want %g", maps[j], x, entered[j], want)
			}
			term := math.Log(maps[j].Slope(x))
			jacobian, size = jacobian+term, size+1+math.Abs(term)
		}
		if got := set.LogJacobian(row); !(math.Abs(got-jacobian) <= 1e-14*size) {
			t.Fatalf("the log of the Jacobian is %g, want %g", got, jacobian)
		}
	}
}

func TestOnlyAMapThatMovesZeroMakesRowsDense(t *testing.T) {
	x, err := matrix.CSR(2, 3, []int{0, 1, 1}, []int{2}, []float32{3})
	if err != nil {
		t.Fatal(err)
	}
	for shift, sparse := range map[float64]bool{1: true, 2: false} {
		set, _ := NewSet([]Map{{Curve: Log, Shift: shift}}, 3)
		rows, jacobian, err := set.Rows(context.Background(), data.Wrap(x, nil, 0), 2)
		want := -math.Log(3+shift) - 5*math.Log(shift)
		if err != nil || rows.IsSparse() != sparse || !(math.Abs(jacobian-want) < 1e-14) {
			t.Errorf("shift %g: error %v, sparse %v, log of the Jacobian %g, want %g", shift, err, rows.IsSparse(), jacobian, want)
		}
	}
}

func BenchmarkEnter(b *testing.B) {
	const d = 100
	set, err := NewSet([]Map{{Curve: Log}}, d)
	if err != nil {
		b.Fatal(err)
	}
	row := make([]float64, d)
	b.ReportAllocs()
	for b.Loop() {
		for j := range row {
			row[j] = float64(1 + j)
		}
		if set.LogJacobian(row) >= 0 || set.Enter(row, 0) != nil {
			b.Fatal("the row did not enter")
		}
	}
}

func TestOnlyIntegersAreLookedUp(t *testing.T) {
	const n, d = 1000001, 500 // at which n·d squared is rounded down
	set, err := NewSet([]Map{{Curve: Sqrt}}, d)
	if err != nil {
		t.Fatal(err)
	}
	x, err := matrix.Rows(slices.Repeat([][]float64{slices.Repeat([]float64{2.25}, d)}, n))
	if err != nil {
		t.Fatal(err)
	}
	if view, lazy := set.view(data.Wrap(x, nil, 0)); lazy {
		t.Errorf("float64 cells were taken for narrow ones, and the root of 2.25 is %g", view.Tile(0, 1, 0, 1, new([]float64)).Data[0])
	}
}
