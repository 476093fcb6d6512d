package ensemble

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A survey is what the columns say, each on its own.
type survey struct {
	holes  int
	fences []Fence
	seen   []int     // cells within the fence
	tied   []bool    // mostly
	skews  []float64 // their skewness, in standard errors
	spread []float64 // their standard deviation; a stand-in if they are all the same

	// Each option has a map for each column, with its limits. The first has no curves.
	options [][]transform.Map
}

// The options: the curves that suit the columns one by one, and the same for them all,
// which keeps a relation between powers or products linear.
const (
	straight = iota
	ownCurves
	allLogs
	allRoots
	optionCount
)

func newSurvey(ctx context.Context, x data.Chunk, workers int) (*survey, error) {
	missing, err := x.Check(0, x.N)
	if err != nil {
		return nil, err
	}
	s := &survey{holes: missing, fences: make([]Fence, x.D), seen: make([]int, x.D), tied: make([]bool, x.D), skews: make([]float64, x.D), spread: make([]float64, x.D)}
	for range optionCount {
		s.options = append(s.options, make([]transform.Map, x.D))
	}
	if err := x.EachColumn(ctx, workers, s.read); err != nil {
		return nil, err
	}
	// Curves for all are worth a trial where the usual column leans to the right.
	const leaning = 1 // standard error
	if slices.Sort(s.skews); s.skews[x.D/2] < leaning {
		s.options = s.options[:allLogs]
	}
	// Roots lie between logs and no curve, so they are no use where every column asks for a log.
	if len(s.options) > allLogs && slices.Equal(s.options[ownCurves], s.options[allLogs]) {
		s.options = s.options[:allLogs]
	}
	s.options = slices.CompactFunc(s.options, func(a, b []transform.Map) bool { return slices.Equal(a, b) })
	return s, nil
}

// read takes the observed cells of column j.
func (s *survey) read(j int, cells []float64) error {
	if s.fences[j] = noFence; len(cells) == 0 {
		return nil
	}
	slices.Sort(cells)
	s.fences[j], s.tied[j] = newFence(cells), mostlyTied(cells)
	cells = slices.DeleteFunc(cells, s.fences[j].excludes)
	const least = 1e-140 // whose square does not underflow
	s.seen[j], s.spread[j] = len(cells), max(math.Abs(cells[0]), 1)
	if cells[0] < cells[len(cells)-1] {
		if s.spread[j] = stat.StdDev(cells, nil); !(s.spread[j] > least) {
			return &data.ColumnError{Column: j, Cause: "varies so little that its variance underflows; change its units"}
		}
	}
	limits := transform.Limits(cells)
	for _, maps := range s.options {
		maps[j] = limits
	}
	s.skews[j], _ = transform.Skew(&limits, cells)
	// Among d symmetric columns, the most skewed is about √(2·log d) standard errors out.
	s.options[ownCurves][j] = transform.Straightest(limits, cells, max(2, math.Sqrt(2*math.Log(float64(len(s.seen))))))
	if cells[0] >= 0 {
		s.options[allRoots][j], s.options[allLogs][j] = transform.Bent(limits, transform.Sqrt, cells), transform.Bent(limits, transform.Log, cells)
	}
	return nil
}

// sample returns so many rows of x in random order, and more where a column would
// otherwise have few of its cells. It leaves out empty rows and unfit cells.
func (s *survey) sample(x data.Chunk, order []int, size int) blas64.General {
	const few = 100 // cells
	var (
		tile  []float64
		list  []int
		cells = make([]float64, 0, min(size, x.N)*x.D)
		seen  = make([]int, x.D)
		short = x.D // columns with few so far
	)
	for _, i := range order {
		if len(cells) >= size*x.D && short == 0 {
			break
		}
		cells = append(cells, dense.Row(x.Tile(i, i+1, 0, x.D, &tile), 0)...)
		row, wanted := cells[len(cells)-x.D:], false
		for _, j := range unfit(list[:0], row, s.fences) {
			row[j] = math.NaN()
		}
		for j, v := range row {
			if math.IsNaN(v) {
				continue
			}
			wanted = wanted || len(cells) <= size*x.D || seen[j] < few
			if seen[j]++; seen[j] == min(few, s.seen[j]) {
				short--
			}
		}
		if !wanted {
			cells = cells[:len(cells)-x.D]
		}
	}
	return dense.Of(len(cells)/x.D, x.D, cells)
}

// stream returns the random numbers for one use.
func stream(seed uint64, use int) *rand.Rand { return rand.New(rand.NewPCG(seed, uint64(use))) }
