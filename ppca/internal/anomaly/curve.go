package anomaly

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A Distance is the squared Mahalanobis distance of a row that has cells.
type Distance struct {
	Value, Weight float64
	Cells         int
}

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

	scorer *scorer
	slopes []float64 // of log p, from each score to the next
}

const (
	mostDegrees = 1 << 24 // as good as Gaussian
	tailRows    = 30      // the largest independent scores, which set the tail

	leastInflation, mostInflation = 1e-6, 1e100 // which keep scores in range
)

// NewCurve returns the curve of a sample of at least two rows, of up to d cells.
// If they are serial, each run of neighbours that are alike counts as one row.
func NewCurve(sample []Distance, d int, serial bool) Curve {
	var c Curve
	c.Inflation, c.Degrees = fitStudent(sample)
	c.scorer = newScorer(c.Degrees, d)

	ranked := slices.Clone(sample)
	var total, squares float64
	for i, row := range sample {
		ranked[i].Value = c.Score(row.Value, row.Cells)
		total, squares = total+row.Weight, squares+row.Weight*row.Weight
	}
	run := 1.0
	if serial {
		run = runLength(ranked)
	}
	slices.SortFunc(ranked, func(a, b Distance) int { return cmp.Compare(b.Value, a.Value) })

	// A new row is as likely to take any rank as another, so it passes the r-th
	// largest of n with probability r/(n+1). A new run takes all its ranks at once.
	total += run * squares / total
	above, next := (run-1)*ranked[0].Weight, 0
	for i, row := range ranked {
		above += row.Weight
		tied := i+1 < len(ranked) && ranked[i+1].Value == row.Value
		if p := above / total; i >= next && !tied && row.Value > 0 && p > 0 {
			c.Scores, c.PValues = append(c.Scores, row.Value), append(c.PValues, min(p, 1))
			next = i + 1 + i/16
		}
	}
	c.Scores, c.PValues = append(c.Scores, 0), append(c.PValues, 1)
	slices.Reverse(c.Scores)
	slices.Reverse(c.PValues)

	top := min(int(tailRows*run), len(ranked)/2)
	excess := 0.0
	for _, row := range ranked[:top] {
		excess += row.Value - ranked[top].Value
	}
	// The tail is never lighter than that of the fitted law, whose rate is 1.
	c.TailShape = float64(top) / run
	c.TailScale = max(excess/run, c.TailShape) + ranked[0].Value - ranked[top].Value
	c.findSlopes()
	return c
}

func (c *Curve) findSlopes() {
	c.slopes = make([]float64, len(c.Scores)-1)
	for i := range c.slopes {
		c.slopes[i] = math.Log(c.PValues[i+1]/c.PValues[i]) / (c.Scores[i+1] - c.Scores[i])
	}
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
				w := row.Weight * (nu + float64(row.Cells)) / (nu + row.Value/c)
				distance, cells = distance+w*row.Value, cells+w*float64(row.Cells)
			}
			before := c
			if c = min(max(distance/cells, leastInflation), mostInflation); math.Abs(c-before) < 1e-6*c {
				break
			}
		}
		sum := 0.0
		prior, _ := math.Lgamma(nu / 2)
		for _, row := range few {
			cells := float64(row.Cells)
			posterior, _ := math.Lgamma((nu + cells) / 2)
			sum += row.Weight * (posterior - prior - cells/2*math.Log(nu*c) - (nu+cells)/2*math.Log1p(row.Value/(nu*c)))
		}
		if sum > best {
			best, scale, degrees = sum, c, nu
		}
	}
	return scale, degrees
}

// Score puts the distance of a row on the curve's scale.
func (c *Curve) Score(distance float64, cells int) float64 {
	return c.scorer.score(distance/(c.Inflation*float64(cells)), cells)
}

// PValue returns the share of ordinary rows that lie at least as far out. It is
// 1 for a row with no cells.
func (c *Curve) PValue(distance float64, cells int) float64 {
	return c.beyond(c.Score(distance, cells))
}

// beyond returns the share of ordinary rows that have at least the score.
func (c *Curve) beyond(score float64) float64 {
	score = max(score, 0)
	i := c.knot(score)
	if i == len(c.slopes) {
		return c.PValues[i] * math.Pow(1+(score-c.Scores[i])/c.TailScale, -c.TailShape)
	}
	return c.PValues[i] * math.Exp(c.slopes[i]*(score-c.Scores[i]))
}

// knot returns the last of the Scores that is at most score, or the first.
func (c *Curve) knot(score float64) (i int) {
	for n := len(c.Scores); n > 1; n -= n / 2 {
		step := 0 // chosen without a branch, which no processor could predict
		if c.Scores[i+n/2] <= score {
			step = 1
		}
		i += step * (n / 2)
	}
	return i
}

// Resolution returns the least p-value that needs no extrapolation.
func (c *Curve) Resolution() float64 { return c.PValues[len(c.PValues)-1] }

// Threshold returns the distance at which the p-value falls to alpha, or +Inf
// if it never does.
func (c *Curve) Threshold(alpha float64, cells int) float64 {
	return fallsTo(alpha, func(distance float64) float64 { return c.PValue(distance, cells) })
}

// fallsTo returns the positive x at which a falling p(x) reaches alpha, or +Inf.
func fallsTo(alpha float64, p func(float64) float64) float64 {
	lo, hi := -690.0, 690.0 // logarithms
	if p(math.Exp(hi)) > alpha {
		return math.Inf(1)
	}
	for range 64 {
		if mid := (lo + hi) / 2; p(math.Exp(mid)) > alpha {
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

// restore checks a curve that comes from outside, and readies it for rows of up
// to d cells.
func (c *Curve) restore(d int) error {
	switch {
	case !(c.Inflation >= leastInflation && c.Inflation <= mostInflation):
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
	c.scorer = newScorer(c.Degrees, d)
	c.findSlopes()
	return nil
}
