package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/markdown"
	"github.com/goppca/goppca/ppca"
)

func (s *study) csv() [][]string {
	rows := [][]string{strings.Fields("backend method n d k noise decay missing status seconds extra_bytes shortfall iterations method_run")}
	for _, p := range s.points {
		row := []any{p.backend, p.method, s.base.N, p.d, s.base.K, s.base.Noise, s.base.Decay, s.base.Missing, p.status, "", "", "", "", ""}
		if p.status == measured || p.status == inaccurate {
			copy(row[9:], []any{p.seconds, fmt.Sprintf("%.0f", p.memory), p.shortfall, p.summary.Iterations, p.summary.Method})
		}
		cells := make([]string, len(row))
		for i, v := range row {
			cells[i] = fmt.Sprint(v)
		}
		rows = append(rows, cells)
	}
	return rows
}

func onlyMeasured(series []point) []point {
	return slices.DeleteFunc(slices.Clone(series), func(p point) bool { return p.status != measured })
}

// exponent fits value ∝ d^e to the last four measured points, where fixed costs
// matter least. It is NaN without three.
func exponent(series []point, value func(point) float64) float64 {
	var x, y []float64
	for _, p := range slices.Backward(onlyMeasured(series)) {
		if len(x) < 4 && value(p) > 0 {
			x, y = append(x, math.Log(float64(p.d))), append(y, math.Log(value(p)))
		}
	}
	if len(x) < 3 {
		return math.NaN()
	}
	_, slope := stat.LinearRegression(x, y, nil, false)
	return slope
}

func seconds(p point) float64 { return p.seconds }
func memory(p point) float64  { return p.memory }

// crossover says from which d the challenger stays faster than the incumbent, up
// to the last d at which the two can be compared. The series share their d.
func crossover(challenger, incumbent []point) string {
	from, last, always := 0.0, 0, true
	var lostAt, lostBy float64 // the latest loss: log d, and the log of the ratio
	for i, c := range challenger {
		margin := math.Log(c.cost() / incumbent[i].cost())
		if math.IsNaN(margin) { // neither finished
			continue
		}
		last = c.d
		at := math.Log(float64(c.d))
		switch {
		case margin >= 0:
			from, always, lostAt, lostBy = 0, false, at, margin
		case from > 0:
		case always || math.IsInf(margin, 0) || math.IsInf(lostBy, 0):
			from = float64(c.d)
		default:
			from = math.Exp(lostAt + (at-lostAt)*lostBy/(lostBy-margin))
		}
	}
	switch {
	case last == 0:
		return "-"
	case always:
		return "always"
	case from == 0:
		return fmt.Sprintf("not by %d", last)
	}
	return markdown.Number(from, "")
}

// cost is the time of a measured point, and infinite for any other.
func (p point) cost() float64 {
	if p.status != measured {
		return math.Inf(1)
	}
	return p.seconds
}

func (s *study) report() string {
	return fmt.Sprintf(`n = %d, k = %d, noise %g, decay %g, %.3g%% missing; every fit within %g per cell of the maximum, capped at %v. Measured on %s.

**Growth with d**, over the last four sizes that each method finished

%s
**Crossovers**: the d from which the method on the left stays faster

%s
**MethodAuto** against the fastest other method

%s`, s.base.N, s.base.K, s.base.Noise, s.base.Decay, 100*s.base.Missing, s.tol, s.limit, markdown.Escape(machine.Describe()),
		s.growthTable(), s.crossoverTable(), s.autoTable())
}

// byBackend returns a table with a row for each label and a column for each backend.
func (s *study) byBackend(corner string, labels []string, cell func(backend string, row int) string) string {
	header, rows := []string{corner}, make([][]string, len(labels))
	for i, label := range labels {
		rows[i] = []string{label}
	}
	for _, be := range s.backends {
		header = append(header, be.Info().Name)
		for i := range rows {
			rows[i] = append(rows[i], cell(be.Info().Name, i))
		}
	}
	return markdown.Table(header, rows)
}

func power(e float64) string {
	if math.IsNaN(e) {
		return "-"
	}
	return fmt.Sprintf("d^%.2f", e)
}

func (s *study) growthTable() string {
	var labels []string
	for _, method := range s.methods() {
		labels = append(labels, method.String())
	}
	return s.byBackend("time, memory", labels, func(backend string, row int) string {
		series := onlyMeasured(s.series(backend, s.methods()[row]))
		if len(series) == 0 {
			return "never finished"
		}
		return fmt.Sprintf("%s, %s (to %d)", power(exponent(series, seconds)), power(exponent(series, memory)), series[len(series)-1].d)
	})
}

func (s *study) crossoverTable() string {
	pairs := [][2]ppca.Method{{ppca.MethodEM, ppca.MethodTextbookEM}}
	if s.base.Missing == 0 {
		for _, closed := range closedForms {
			pairs = append(pairs, [2]ppca.Method{ppca.MethodEM, closed})
		}
		pairs = append(pairs, [2]ppca.Method{ppca.MethodTextbookEM, ppca.MethodSVD}, [2]ppca.Method{ppca.MethodKrylov, ppca.MethodGram})
	}
	var labels []string
	for _, pair := range pairs {
		labels = append(labels, fmt.Sprintf("%s over %s", pair[0], pair[1]))
	}
	return s.byBackend("", labels, func(backend string, row int) string {
		return crossover(s.series(backend, pairs[row][0]), s.series(backend, pairs[row][1]))
	})
}

// autoTable gives Auto's choice and its time over the best at each d, and names
// the best where Auto is more than a quarter slower.
func (s *study) autoTable() string {
	const allowed = 1.25
	var labels []string
	for _, p := range s.series(s.backends[0].Info().Name, ppca.MethodAuto) {
		labels = append(labels, fmt.Sprint(p.d))
	}
	var compared, within int
	table := s.byBackend("d", labels, func(backend string, row int) string {
		auto, best := s.series(backend, ppca.MethodAuto)[row], point{}
		for _, method := range s.methods() {
			if p := s.series(backend, method)[row]; method != ppca.MethodAuto && p.cost() < best.cost() {
				best = p
			}
		}
		if best.status != measured {
			return "-"
		}
		compared++
		if auto.status != measured {
			return fmt.Sprintf("%s (best: %s)", auto.status, best.method)
		}
		cell := fmt.Sprintf("%s %.2f×", auto.summary.Method, auto.seconds/best.seconds)
		if auto.seconds > allowed*best.seconds {
			return fmt.Sprintf("%s (best: %s)", cell, best.method)
		}
		within++
		return cell
	})
	return fmt.Sprintf("%s\nWithin 25%% of the best at %d of %d points.\n", table, within, compared)
}
