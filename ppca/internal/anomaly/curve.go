package anomaly

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A Distance is the squared Mahalanobis distance of a row that has cells.
type Distance struct{ Value, Cells, Weight float64 }

// A Curve gives the share of ordinary rows that lie further out than a given
// one. First rows of any number of cells m are put on one scale,
//
//	score = −log P(F(m, Degrees) > distance / (Inflation·m))
//
// which is exact for multivariate t rows. Then the score is looked up among
// those of the sample, so the result does not depend on that law being true.
type Curve struct {
	Inflation float64 `json:"inflation"`
	Degrees   float64 `json:"degrees"`

	// Scores rise and PValues fall. Between them, log p is linear in the score.
	Scores  []float64 `json:"scores"`
	PValues []float64 `json:"p_values"`

	// Past the last score by y, p falls by (1 + y/TailScale)^−TailShape. That is
	// an exponential tail averaged over the uncertainty of its rate.
	TailScale float64 `json:"tail_scale"`
	TailShape float64 `json:"tail_shape"`
}

const (
	mostDegrees = 1 << 24 // as good as Gaussian
	tailRows    = 30      // the largest scores, which set the tail
)

// NewCurve returns the curve of a sample of at least two rows.
func NewCurve(sample []Distance) Curve {
	var c Curve
	c.Inflation, c.Degrees = fitStudent(sample)

	ranked := slices.Clone(sample)
	var total, squares float64
	for i, row := range sample {
		ranked[i].Value = c.Score(row.Value, row.Cells)
		total, squares = total+row.Weight, squares+row.Weight*row.Weight
	}
	slices.SortFunc(ranked, func(a, b Distance) int { return cmp.Compare(b.Value, a.Value) })

	// A new row is as likely to take any rank as another, so it passes the r-th
	// largest of n with probability r/(n+1).
	total += squares / total
	above, next := 0.0, 0
	for i, row := range ranked {
		above += row.Weight
		tied := i+1 < len(ranked) && ranked[i+1].Value == row.Value
		if p := above / total; i >= next && !tied && row.Value > 0 && p > 0 {
			c.Scores, c.PValues = append(c.Scores, row.Value), append(c.PValues, p)
			next = i + 1 + i/16
		}
	}
	c.Scores, c.PValues = append(c.Scores, 0), append(c.PValues, 1)
	slices.Reverse(c.Scores)
	slices.Reverse(c.PValues)

	top := min(tailRows, len(ranked)/2)
	excess := 0.0
	for _, row := range ranked[:top] {
		excess += row.Value - ranked[top].Value
	}
	// The tail is never lighter than that of the fitted law, whose rate is 1.
	c.TailShape = float64(top)
	c.TailScale = max(excess, c.TailShape) + ranked[0].Value - ranked[top].Value
	return c
}

// fitStudent returns the scale and the degrees of freedom of the multivariate t
// law under which the distances are likeliest.
func fitStudent(sample []Distance) (scale, degrees float64) {
	const enough, steps = 4096, 50
	var few []Distance
	for i := 0; i < len(sample); i += 1 + len(sample)/enough {
		few = append(few, sample[i])
	}
	best, c := math.Inf(-1), 1.0
	scale, degrees = 1, mostDegrees
	for nu := 2.0; nu <= mostDegrees; nu *= 1.5 {
		for range steps {
			var distance, cells float64
			for _, row := range few {
				w := row.Weight * (nu + row.Cells) / (nu + row.Value/c)
				distance, cells = distance+w*row.Value, cells+w*row.Cells
			}
			before := c
			if c = min(max(distance/cells, 1e-6), 1e100); math.Abs(c-before) < 1e-6*c {
				break
			}
		}
		sum := 0.0
		prior, _ := math.Lgamma(nu / 2)
		for _, row := range few {
			posterior, _ := math.Lgamma((nu + row.Cells) / 2)
			sum += row.Weight * (posterior - prior - row.Cells/2*math.Log(nu*c) - (nu+row.Cells)/2*math.Log1p(row.Value/(nu*c)))
		}
		if sum > best {
			best, scale, degrees = sum, c, nu
		}
	}
	return scale, degrees
}

// Score puts the distance of a row on the curve's scale.
func (c *Curve) Score(distance, cells float64) float64 {
	return -LogF(distance/(c.Inflation*cells), cells, c.Degrees)
}

// PValue returns the share of ordinary rows that lie at least as far out. It is
// 1 for a row with no cells.
func (c *Curve) PValue(distance, cells float64) float64 {
	score, last := c.Score(distance, cells), len(c.Scores)-1
	i, exact := slices.BinarySearch(c.Scores, max(score, 0))
	switch {
	case exact:
		return c.PValues[i]
	case i > last:
		return c.PValues[last] * math.Pow(1+(score-c.Scores[last])/c.TailScale, -c.TailShape)
	}
	along := (score - c.Scores[i-1]) / (c.Scores[i] - c.Scores[i-1])
	return c.PValues[i-1] * math.Pow(c.PValues[i]/c.PValues[i-1], along)
}

// Resolution returns the least p-value that needs no extrapolation.
func (c *Curve) Resolution() float64 { return c.PValues[len(c.PValues)-1] }

// Threshold returns the distance at which the p-value falls to alpha, or +Inf
// if it never does.
func (c *Curve) Threshold(alpha, cells float64) float64 {
	lo, hi := -690.0, 690.0 // logarithms
	if c.PValue(math.Exp(hi), cells) > alpha {
		return math.Inf(1)
	}
	for range 64 {
		if mid := (lo + hi) / 2; c.PValue(math.Exp(mid), cells) > alpha {
			lo = mid
		} else {
			hi = mid
		}
	}
	return math.Exp(hi)
}

// SerialCorrelation returns the correlation between the log p-values of
// neighbours in the sample, or 0 where that is undefined.
func (c *Curve) SerialCorrelation(sample []Distance) float64 {
	const enough = 1 << 14
	logs := make([]float64, min(len(sample), enough))
	for i := range logs {
		logs[i] = math.Log(c.PValue(sample[i].Value, sample[i].Cells))
	}
	if r := stat.Correlation(logs[1:], logs[:len(logs)-1], nil); !math.IsNaN(r) {
		return max(-1, min(r, 1))
	}
	return 0
}

// Check reports what is wrong with a curve that comes from outside.
func (c *Curve) Check() error {
	switch {
	case !(c.Inflation >= 1e-6 && c.Inflation <= 1e100):
		return errors.New("inflation must be between 1e-6 and 1e100")
	case !(c.Degrees >= 1 && c.Degrees <= mostDegrees):
		return errors.New("degrees must be between 1 and 2^24")
	case !(c.TailScale > 0 && c.TailShape > 0):
		return errors.New("tail_scale and tail_shape must be positive")
	case len(c.Scores) == 0 || len(c.Scores) != len(c.PValues) || c.Scores[0] != 0 || c.PValues[0] != 1:
		return errors.New("scores and p_values must be equally long, and start at 0 and 1")
	}
	for i := 1; i < len(c.Scores); i++ {
		if !(c.Scores[i] > c.Scores[i-1] && c.PValues[i] <= c.PValues[i-1] && c.PValues[i] > 0) {
			return errors.New("scores must rise, and p_values must fall and stay positive")
		}
	}
	return nil
}
