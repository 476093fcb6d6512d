package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/markdown"
)

// csv returns the points of the sweep over d, or the others, which fill the map.
func (s *study) csv(ofMap bool) [][]string {
	header := strings.Fields("backend method n d k noise decay missing status seconds extra_bytes shortfall iterations method_run seconds_low seconds_high")
	rows := [][]string{header}
	for _, w := range s.sweeps {
		for _, p := range w.where(func(p *point) bool { return p.status != "" && (p.n != s.base.N) == ofMap }) {
			row := []any{w.name(), p.method, p.n, p.d, s.base.K, s.base.Noise, s.base.Decay, s.base.Missing, p.status}
			switch p.status {
			case measured:
				row = append(row, p.seconds.mid, fmt.Sprintf("%.0f", p.memory.mid), p.shortfall, p.iterations, p.ran, p.seconds.low, p.seconds.high)
			case inaccurate:
				row = append(row, "", "", p.shortfall, p.iterations, p.ran)
			}
			cells := make([]string, len(header))
			for i, v := range row {
				cells[i] = fmt.Sprint(v)
			}
			rows = append(rows, cells)
		}
	}
	return rows
}

// report returns the answer with the tables that it rests on, and then the other tables.
func (s *study) report() (answer, details string) {
	var text strings.Builder
	first := s.sweeps[0]
	fmt.Fprintf(&text, "**The answer**, on %s with k = %d\n\n- %s\n\n", first.name(), s.base.K, strings.Join(s.answer(first), "\n- "))
	if why := s.reason(first); why != "" {
		fmt.Fprintf(&text, "**Why.** %s\n\n", why)
	}
	var shares []string
	for _, w := range s.sweeps {
		shares = append(shares, fmt.Sprintf("%.0f%% (%s)", 100*w.share(), w.name()))
	}
	fmt.Fprintf(&text, "n = %d, k = %d, noise %g, decay %g, %.3g%% missing; every fit within %g per cell of the maximum, capped at %v; %d rounds. Measured on %s. Share of the processors: %s.\n",
		s.base.N, s.base.K, s.base.Noise, s.base.Decay, 100*s.base.Missing, s.tol, s.limit, s.rounds, markdown.Escape(machine.Describe()), strings.Join(shares, ", "))
	section := func(title, table string) string { return fmt.Sprintf("\n%s\n\n%s", title, table) }
	answer = text.String() + section("**Crossovers**: the d from which the method on the left stays faster", s.crossoverTable()) +
		section("**Growth of time**: the exponent of d, over the last four sizes that each method finished", s.growthTable(seconds))
	return answer, section("**Growth of extra memory**, likewise", s.growthTable(megabytes)) + section("**MethodAuto** against the fastest other method", s.autoTable())
}

// byBackend returns a table with a row for each item and a column for each sweep.
func byBackend[T any](sweeps []*sweep, corner string, items []T, cell func(*sweep, T) string) string {
	header, rows := []string{corner}, make([][]string, len(items))
	for _, w := range sweeps {
		header = append(header, w.name())
	}
	for i, item := range items {
		rows[i] = []string{fmt.Sprint(item)}
		for _, w := range sweeps {
			rows[i] = append(rows[i], cell(w, item))
		}
	}
	return markdown.Table(header, rows)
}

func (s *study) growthTable(value quantity) string {
	return byBackend(s.sweeps, "", s.methods(), func(w *sweep, m method) string {
		series := onlyMeasured(w.series(s.base.N, m))
		if len(series) == 0 {
			return "never finished"
		}
		return fmt.Sprintf("%s, up to %d", describeExponent(exponent(series, value)), series[len(series)-1].d)
	})
}

type pair struct{ challenger, incumbent method }

func (p pair) String() string { return fmt.Sprintf("%s over %s", p.challenger, p.incumbent) }

func (s *study) pairs() []pair {
	if s.base.Missing > 0 {
		return []pair{{em, textbookEM}}
	}
	return []pair{{em, svd}, {em, covariance}, {em, gram}, {em, krylov}, {em, textbookEM}, {textbookEM, svd}, {textbookEM, covariance}}
}

func (s *study) crossoverTable() string {
	return byBackend(s.sweeps, "", s.pairs(), func(w *sweep, p pair) string { return s.crossover(w, p.challenger, p.incumbent).String() })
}

// autoTable gives Auto's choice and its time over the best at each d, and names
// the best where Auto chose otherwise and is surely slower.
func (s *study) autoTable() string {
	const allowed = 1.25
	var compared, within, noisy int
	table := byBackend(s.sweeps, "d", s.sizes(), func(w *sweep, d int) string {
		size := shape{s.base.N, d}
		chosen, best := w.point(size, auto), fastest(slices.DeleteFunc(w.at(size), func(p *point) bool { return p.method == auto }))
		switch {
		case best == nil:
			return "-"
		case chosen.status != measured:
			compared++
			return fmt.Sprintf("%s (best: %s)", chosen.status, best.ran)
		case !chosen.seconds.steady() || !best.seconds.steady():
			noisy++
			return fmt.Sprintf("%s, %s", chosen.ran, tooNoisy)
		}
		compared++
		ratio := chosen.seconds.over(best.seconds)
		cell := fmt.Sprintf("%s %.2f×", chosen.ran, ratio.mid)
		if ratio.mid <= allowed {
			within++
		} else if ratio.low > 1 && best.ran != chosen.ran {
			cell += fmt.Sprintf(" (best: %s)", best.ran)
		}
		return cell
	})
	table += fmt.Sprintf("\nWithin 25%% of the best at %d of %d points", within, compared)
	if noisy > 0 {
		table += fmt.Sprintf("; %d more are %s", noisy, tooNoisy)
	}
	return table + ".\n"
}
