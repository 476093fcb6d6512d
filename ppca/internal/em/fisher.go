package em

import (
	"math"

	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// fisherScoring lengthens the steps of p in diagonal noise where EM crawls.
//
// If a feature has the leverage h = |q|², EM moves its noise variance only
// (1−h)² of the way to the maximum along that coordinate (Zhao, Yu and Jiang
// 2008), and h tends to 1 as the variance tends to 0. Taken together the whole
// moves can overshoot, so the plain step is kept to fall back on.
func (o *Likelihood) fisherScoring(p *Point, density *lingauss.Density) {
	const (
		highLeverage      = 0.5     // the leverage from which a step is lengthened
		steepest, tallest = 0.6, 10 // the most that this takes from a variance, and adds to it, as shares of it
		leastRest         = 1e-7    // 1−h, below which its square is lost to rounding
	)
	for g, c := range density.Groups {
		gradient, step := p.Part(p.Gradient, g).LogNoise, p.Part(p.Step, g).LogNoise
		o.leverages = c.Leverages(o.leverages)
		for j, h := range o.leverages {
			if h < highLeverage || gradient[j] == 0 {
				continue
			}
			if len(p.Fallback) == 0 {
				p.Fallback = append(p.Fallback, p.Step...)
			}
			rest := max(1-h, leastRest)
			change := 2 * gradient[j] / (p.Weights[g] * o.Columns.Seen[j]) * (1/(rest*rest) - 1/((1-highLeverage)*(1-highLeverage)))
			step[j] = max(step[j]+math.Log1p(min(max(change, -steepest), tallest)), math.Log(o.MStep.Floor[j]/c.Noise[j]))
		}
	}
	if len(p.Fallback) > 0 {
		p.Slope = vec.Dot(p.Gradient, p.Step)
	}
}
