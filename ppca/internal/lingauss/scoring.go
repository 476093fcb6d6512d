package lingauss

import (
	"math"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// embolden lengthens the steps of p in diagonal noise where EM crawls.
//
// If a feature has the leverage h = |q|², EM moves its noise variance only
// (1−h)² of the way to the maximum along that coordinate (Zhao, Yu and Jiang
// 2008), and h tends to 1 as the variance tends to 0. Taken together the whole
// moves can overshoot, so the plain step is kept to fall back on.
func (l *loop) embolden(p *point, density *Density) {
	const crawling, steepest, tallest = 0.5, 0.6, 10
	d, k := p.Dims()
	leverage := make([]float64, d)
	for g, c := range density.Groups {
		clear(leverage)
		for i := range k {
			for j, q := range dense.Row(c.Q, i) {
				leverage[j] += q * q
			}
		}
		gradient, step := partOf(p.gradient, g, d, k).logNoise, partOf(p.step, g, d, k).logNoise
		for j, h := range leverage {
			if h < crawling || gradient[j] == 0 {
				continue
			}
			if len(p.plain) == 0 {
				p.plain = append(p.plain, p.step...)
			}
			rest := max(1-h, 1e-7)
			change := 2 * gradient[j] / (p.Weights[g] * l.Columns.Seen[j]) * (1/(rest*rest) - 1/((1-crawling)*(1-crawling)))
			step[j] = max(step[j]+math.Log1p(min(max(change, -steepest), tallest)), math.Log(l.Floor[j]/c.Noise[j]))
		}
	}
	if len(p.plain) > 0 {
		p.slope = vec.Dot(p.gradient, p.step)
	}
}
