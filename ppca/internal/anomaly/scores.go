package anomaly

import (
	"math"
	"sync/atomic"
)

// A scorer gives −log P(F(cells, degrees) > x). LogF costs several times as much
// as conditioning a short row, so the scorer interpolates it, to 1e-9,
// from a table for each number of cells that it has met.
type scorer struct {
	degrees float64
	tables  []atomic.Pointer[scoreTable] // by cells
}

const (
	// mostTabled is the most cells that get a table. A longer row costs more than LogF.
	mostTabled = 4096

	// A table has pieces one standard deviation of log x wide, from piecesBelow of
	// them under x = 1. Beyond them LogF needs few terms.
	pieces, piecesBelow = 16, 5

	nodesPerPiece = 12
)

// A scoreTable is a piecewise polynomial in log x, in Newton's form.
type scoreTable struct {
	perLog       float64 // pieces in a unit of log x
	coefficients [pieces][nodesPerPiece]float64
}

// nodes are the Chebyshev points of [0, 1].
var nodes = func() (t [nodesPerPiece]float64) {
	for i := range t {
		t[i] = (1 + math.Cos(math.Pi*(float64(i)+0.5)/nodesPerPiece)) / 2
	}
	return t
}()

// newScorer returns a scorer for rows of up to d cells.
func newScorer(degrees float64, d int) *scorer {
	return &scorer{degrees, make([]atomic.Pointer[scoreTable], 1+min(d, mostTabled))}
}

func (s *scorer) score(x float64, cells int) float64 {
	if 0 < cells && cells < len(s.tables) {
		table := s.tables[cells].Load()
		if table == nil {
			table = s.tabulate(float64(cells))
			s.tables[cells].Store(table)
		}
		if at := math.Log(x)*table.perLog + piecesBelow; 0 <= at && at < pieces {
			piece := int(at)
			c, t := &table.coefficients[piece], at-float64(piece)
			sum := c[nodesPerPiece-1]
			for i := nodesPerPiece - 2; i >= 0; i-- {
				sum = sum*(t-nodes[i]) + c[i]
			}
			return sum
		}
	}
	return -LogF(x, float64(cells), s.degrees)
}

func (s *scorer) tabulate(cells float64) *scoreTable {
	table := &scoreTable{perLog: 1 / math.Sqrt(2/cells+2/s.degrees)}
	for piece := range table.coefficients {
		c := &table.coefficients[piece]
		for i, t := range nodes {
			c[i] = -LogF(math.Exp((float64(piece-piecesBelow)+t)/table.perLog), cells, s.degrees)
			for j := range i {
				c[i] = (c[i] - c[j]) / (t - nodes[j])
			}
		}
	}
	return table
}
