package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/goppca/goppca/bench/internal/markdown"
)

// quietShare is the share of the processors below which a run calls the machine busy.
const quietShare = 0.9

func (s *study) crossover(w *sweep, challenger, incumbent method) crossover {
	return findCrossover(w.series(s.base.N, challenger), w.series(s.base.N, incumbent))
}

// answer says in sentences what a sweep found.
func (s *study) answer(w *sweep) (sentences []string) {
	if w.share() < quietShare {
		sentences = append(sentences, fmt.Sprintf("The machine was busy: the study got %.0f%% of its processors, and every interval is widened to match.", 100*w.share()))
	}
	if s.base.Missing > 0 {
		return append(sentences, "With holes there is no closed form. "+s.crossoverSentence(w, textbookEM, "textbook EM"))
	}
	return append(sentences, strings.TrimSpace(s.crossoverSentence(w, svd, "the SVD")+" "+s.againstTheSVD(w)), s.crossoverSentence(w, covariance, "the textbook d×d covariance route"), againstTheBest(w))
}

// crossoverSentence says from which d EM beats a rival.
func (s *study) crossoverSentence(w *sweep, rival method, name string) string {
	switch c := s.crossover(w, em, rival); {
	case c.last == 0:
		return fmt.Sprintf("EM and %s could not be compared within the cap.", name)
	case c.always():
		return fmt.Sprintf("At n = %d, EM beats %s at every d from %d to %d.", s.base.N, name, c.first, c.last)
	case c.never():
		return fmt.Sprintf("At n = %d, EM has not overtaken %s by d = %d.", s.base.N, name, c.last)
	case c.found():
		return fmt.Sprintf("At n = %d, EM beats %s from d = %s.", s.base.N, name, c)
	case c.high <= float64(c.last):
		return fmt.Sprintf("At n = %d, EM beats %s by d = %.0f; below that the times are %s to tell.", s.base.N, name, c.high, tooNoisy)
	case c.steady:
		return fmt.Sprintf("At n = %d, EM and %s are level at d = %d, the largest compared.", s.base.N, name, c.last)
	}
	return fmt.Sprintf("At n = %d, the times are %s to tell whether EM overtakes %s.", s.base.N, tooNoisy, name)
}

// againstTheSVD says in what corner of the map EM beats the SVD.
func (s *study) againstTheSVD(w *sweep) string {
	if !s.withMap {
		return ""
	}
	wins := w.where(func(p *point) bool { return p.method == em && p.seconds.below(w.point(p.shape, svd).seconds) })
	if len(wins) == 0 {
		return "It is not seen to beat the SVD at any n."
	}
	least := wins[0].shape
	for _, p := range wins {
		least = shape{min(least.n, p.n), min(least.d, p.d)}
	}
	return fmt.Sprintf("Over all n, its clear wins against the SVD have n ≥ %d and d ≥ %d.", least.n, least.d)
}

func (w *sweep) closedFormsAt(size shape) []*point {
	return slices.DeleteFunc(w.at(size), func(p *point) bool { return !slices.Contains(closedForms, p.method) })
}

// againstTheBest says whether EM beats the best closed form at any n and d.
func againstTheBest(w *sweep) string {
	var wins []string
	var losses, unclear int
	nearest, nearestBy := "", math.Inf(1)
	for _, p := range w.where(func(p *point) bool { return p.method == em }) {
		rivals := w.closedFormsAt(p.shape)
		switch best := fastest(rivals); {
		case !slices.ContainsFunc(rivals, func(q *point) bool { return !p.seconds.below(q.seconds) }):
			wins = append(wins, fmt.Sprintf("%d × %d", p.n, p.d))
		case best == nil || !rankable(p, best):
		case !best.seconds.below(p.seconds):
			unclear++
		default:
			losses++
			if by := p.seconds.over(best.seconds); by.mid < nearestBy {
				nearestBy = by.mid
				nearest = fmt.Sprintf(" It comes nearest at %d × %d, taking %.1f (%.1f to %.1f) times as long as %s.", p.n, p.d, by.mid, by.low, by.high, best.ran)
			}
		}
	}
	shapes := len(wins) + losses + unclear
	switch {
	case shapes == 0:
		return "EM and the closed forms could not be compared within the cap."
	case wins != nil:
		return fmt.Sprintf("EM beats the best closed form at %d of %d shapes (%s), and loses at %d.", len(wins), shapes, strings.Join(wins, ", "), losses)
	case unclear > 0:
		return fmt.Sprintf("EM is not seen to beat the best closed form: it loses at %d of %d shapes, and the other %d are too close or %s to tell.", losses, shapes, unclear, tooNoisy)
	}
	return fmt.Sprintf("EM never beats the best closed form, at any of %d shapes.%s", shapes, nearest)
}

// reason explains the answer by counting operations, with the iterations seen at
// the largest d that EM and a closed form finished.
func (s *study) reason(w *sweep) string {
	for _, p := range slices.Backward(onlyMeasured(w.series(s.base.N, em))) {
		if fastest(w.closedFormsAt(p.shape)) == nil {
			continue
		}
		short, perPass := min(p.n, p.d), 4*s.base.K
		text := fmt.Sprintf("For each cell of the data, an EM iteration costs about 4k = %d operations at any size. "+
			"The SVD costs 2·min(n, d) and then a cubic step, and the covariance route d + 4d²/3n, so those two fall behind as the matrix grows. "+
			"At %d × %d that is %d operations for EM's %d iterations, against over %d and %s. ",
			perPass, p.n, p.d, perPass*p.iterations, p.iterations, 2*short, markdown.Number(float64(p.d)*(1+4*float64(p.d)/3/float64(p.n)), ""))
		text += fmt.Sprintf("But a closed form need do neither. gram takes min(n, d) = %d in one pass, as one large product, which runs far nearer the processor's peak than EM's thin ones. "+
			"krylov makes passes like EM's, but keeps every direction that it has found where EM keeps k", short)
		for _, q := range slices.Backward(w.series(p.n, krylov)) {
			if rival := w.point(q.shape, em); q.status == measured && q.ran == krylov && rival.status == measured {
				return text + fmt.Sprintf(": at d = %d it took %d steps to EM's %d.", q.d, q.iterations, rival.iterations)
			}
		}
		return text + "."
	}
	return ""
}
