package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// NewPrior returns the prior for a fit of data with holes, in which a row of
// weight 1 counts as unit rows.
//
// Complete data has the maximum-likelihood fit, and one hole must not change that
// abruptly. So the prior's strength rises from 0 to 1 with the share of the cells
// that is missing, and sooner in a feature that lacks many itself. Both come sooner
// where k uses up the rows, since that fit is then too poor to stay near.
func (p *Problem) NewPrior(unit float64) *lingauss.Prior {
	const (
		fullInTable   = 0.05 // the missing share of the table at which every feature has the whole prior
		fullInFeature = 0.25 // the same for one feature

		// Λ is learnt from the features in proportion to their strengths. This share
		// of the features' own is spread over them all, so that a few cannot set it.
		spread = 0.5
	)
	c, missing := p.Columns, p.missing()
	unit = c.RowsPerWeight(unit)
	prior := &lingauss.Prior{Mean: c.Mean, Strength: make([]float64, len(c.Seen)), Unit: unit, Diagonal: p.Diagonal}

	// spent is a feature's parameters for each degree of freedom that they leave. Its
	// cube leaves k up to half the rows alone, and by five sixths gives the whole prior to the fewest holes.
	parameters := float64(p.Groups * (p.K + 1))
	spent := parameters / max(c.Weight*unit-parameters, 1)
	own := func(missing float64) float64 { return (1 + spent) * missing / fullInFeature }
	common := math.Pow(missing/fullInTable*max(1, spent*spent*spent), 2) + spread*own(max(missing, 0x1p-52))
	for j, seen := range c.Seen {
		prior.Strength[j] = min(1, common+own(max(0, 1-seen/c.Weight))) / unit
	}
	if p.UnitFree() {
		scale := c.Scale()
		prior.Units = floats.MulTo(scale, scale, scale)
	} else {
		prior.Units = slices.Repeat([]float64{floats.Sum(c.Variance) / float64(len(c.Seen))}, len(c.Seen))
	}
	return prior
}
