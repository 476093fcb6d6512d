package anomaly

import (
	"math"
	"slices"

	"github.com/goppca/goppca/ppca/internal/fitted"
)

// Causes returns the n observed cells of the judge's row that the others predict
// worst, the worst first.
func (j *Judge) Causes(n int) (causes []fitted.Cause) {
	b := j.Block()
	z, sd := j.in.Groups[j.group].Conditionals(b, j.at)
	for f, x := range b.Row(j.at) {
		c := fitted.Cause{Feature: f, Seen: x, Expected: x - z[f]*sd[f], Z: z[f]}
		if j.seen != nil && j.seen[f] != x {
			c.Seen, c.Expected, c.Z = j.seen[f], x, math.Copysign(math.Sqrt(j.of.Rule.Jump), j.seen[f]-x)
		}
		if !math.IsNaN(x) {
			causes = KeepLargest(causes, n, c, func(c fitted.Cause) float64 { return math.Abs(c.Z) })
		}
	}
	return causes
}

// KeepLargest adds x to a list of at most n items in descending order of size.
// Of equal items the earliest comes first.
func KeepLargest[T any](list []T, n int, x T, size func(T) float64) []T {
	at := len(list)
	for at > 0 && size(list[at-1]) < size(x) {
		at--
	}
	if at >= n {
		return list
	}
	return slices.Insert(list[:min(len(list), n-1)], at, x)
}
