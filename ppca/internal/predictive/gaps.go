package predictive

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Gap says that hardly a row of the fit had one of Features with one of Apart. How
// they covary is then the model's guess, so what Apart adds to the fill of one of
// Features counts as error. No feature is among the Features of two gaps.
type Gap struct {
	Features []int `json:"features"`
	Apart    []int `json:"apart"`
}

// mostGaps bounds the work, since a row is conditioned again for each.
const mostGaps = 32

// Two sets of features are apart if they share no more than rowsPerParameter rows for
// each of a feature's parameters, and those are at most mostShared of either's rows.
// With more, the usual bars of one block filled from another cover about 90%.
const rowsPerParameter, mostShared = 2, 0.125

// rareFeatures returns the features that are missing so often that some other might be
// seen with them in rows of no more than the weight few.
func rareFeatures(c *data.Marginals, few float64) (features []int) {
	rarest := slices.Min(c.Seen)
	for j, seen := range c.Seen {
		if seen+rarest <= c.Weight*(1+1e-9)+min(few, mostShared*rarest) {
			features = append(features, j)
		}
	}
	return features
}

// findGaps returns the gaps, of at most few rows, among some features. Two features that
// miss each other by chance, as many do in sparse data, are linked through the
// rest, and make no gap.
func findGaps(rows data.Chunk, workers int, features []int, few float64) (gaps []Gap) {
	const (
		// Words of masks to compare: a few milliseconds' worth, or about an iteration's. Beyond
		// that only some features are probed, and a gap is missed if both its sides are small.
		leastBudget, budgetPerCell = 1 << 22, 2

		falseAlarm = 0.1 // the chance of any gap where holes fall at random
	)
	masks, n := data.Presence(rows, workers, features)
	counts, order := make([]int, len(masks)), make([]int, len(masks))
	for m, mask := range masks {
		counts[m], order[m] = mask.Shared(mask), m
	}
	// The rarest come first, since they are apart from the most.
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(counts[a], counts[b]) })
	bar := math.Log(falseAlarm) - 2*math.Log(float64(len(masks)))
	beyondChance := func(a, b int) bool {
		shared, choose := masks[a].Shared(masks[b]), func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
		return shared*n < counts[a]*counts[b] && choose(counts[a], shared)+choose(n-counts[a], counts[b]-shared)-choose(n, counts[b]) < bar
	}
	// missed returns the features that are apart from the rows that have one of those given.
	missed := func(given []int) (rest []int) {
		union := make(data.Mask, len(masks[0]))
		for _, m := range given {
			for w, word := range masks[m] {
				union[w] |= word
			}
		}
		size := union.Shared(union)
		for m, mask := range masks {
			if counts[m] > 0 && float64(mask.Shared(union)) <= min(few, mostShared*float64(min(counts[m], size))) {
				rest = append(rest, m)
			}
		}
		return rest
	}

	stride := 1 + len(masks)*len(masks)*len(masks[0])/max(leastBudget, budgetPerCell*n*len(masks))
	isolated := make([]bool, (len(order)+stride-1)/stride)
	parallel.Each(lingauss.Share(workers, len(isolated)*len(masks)*len(masks[0])*lingauss.ScalarCost), len(isolated), func(i int) {
		probe := order[i*stride]
		if apart := missed([]int{probe}); counts[probe] > 0 && len(apart) > 0 {
			isolated[i] = beyondChance(probe, slices.MaxFunc(apart, func(a, b int) int { return cmp.Compare(counts[a], counts[b]) }))
		}
	})
	placed := make([]bool, len(masks))
	for i := 0; i < len(isolated) && len(gaps) < mostGaps; i++ {
		probe := order[i*stride]
		if placed[probe] || !isolated[i] {
			continue
		}
		side := missed(slices.DeleteFunc(missed([]int{probe}), func(m int) bool { return !beyondChance(probe, m) }))
		var gap Gap
		for _, m := range missed(side) {
			gap.Apart = append(gap.Apart, features[m])
		}
		for _, m := range side {
			if !placed[m] {
				gap.Features, placed[m] = append(gap.Features, features[m]), true
			}
		}
		gaps = append(gaps, gap)
	}
	return gaps
}
