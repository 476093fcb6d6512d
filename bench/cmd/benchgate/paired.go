package main

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// signTest returns the p-value of the hypothesis that values fall above bound no
// more often than below it. Unlike a fixed-size test's, it may be read after
// every new value, and sampling stopped on what it says.
//
// With k values above and l below, it is the reciprocal of the likelihood ratio
// against a fair coin, averaged over a uniform chance q of falling above:
//
//	2 ∫ (2q)^k (2-2q)^l dq,  over ½ ≤ q ≤ 1
//
// Under the hypothesis that is a supermartingale, so by Ville's inequality it
// ever reaches 1/α with a probability of at most α.
func signTest(values []float64, bound float64) float64 {
	var k, l float64
	for _, v := range values {
		if v > bound {
			k++
		} else if v < bound {
			l++
		}
	}
	logRatio := (k+l+1)*math.Ln2 + mathext.Lbeta(k+1, l+1) + math.Log(mathext.RegIncBeta(l+1, k+1, 0.5))
	return min(1, math.Exp(-logRatio))
}

// sequential compares samples that were taken in pairs, by the median of the
// pairs' losses. A load that falls on both runs of a pair cancels, and one that
// falls on either is as likely to help as to hurt.
//
// The metric is one of count, and shares the chance of a false alarm with them
// (Bonferroni). Doubt is 0 once more pairs are not needed, and otherwise rises
// to 1 with the suspicion of a change.
func (g *gate) sequential(m *metric, count int) (c comparison, doubt float64) {
	n := len(m.old)
	changes, losses, gains, unanimous := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		changes[i], losses[i], unanimous[i] = change(m.old[i], m.new[i]), m.loss(m.old[i], m.new[i]), 1
		gains[i] = -losses[i]
	}
	loss, moves := median(losses), losses
	if loss < 0 {
		moves = gains
	}
	c = comparison{change: median(changes), p: signTest(moves, 0), verdict: same}
	level := g.alpha / float64(count)
	switch {
	case !(math.Abs(loss) > g.limit()):
		if doubt = signTest(gains, -g.limit()); doubt < g.alpha {
			doubt = 0
		}
		return c, doubt
	case c.p < level:
		if c.verdict = direction(loss); loss < 0 || signTest(losses, g.limit()) < g.alpha {
			return c, 0
		}
	case loss < 0:
		return c, g.alpha // an improvement is worth confirming, but last
	case signTest(unanimous, 0) >= level:
		c.verdict = fewSamples
	default:
		c.verdict = noisy
	}
	return c, 1
}
